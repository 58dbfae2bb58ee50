--- Turns rules on paths, such as Read(src/**), into sets of absolute patterns. A rule that forbids is read broadly, and
--- one that allows is read narrowly.
local path_set = require "luagent.system.path_set"
local paths = require "luagent.system.paths"

local M = {}

---@class luagent.PathRule: luagent.Rule
---@field access string In a list that forbids, "Read" or "Edit". In an allow list, the tool that the rule names.
---@field pattern string What is between its parentheses.
---@field forbids boolean It is in a deny list or an ask list.

--- What rules are relative to.
---@class luagent.RulePlace
---@field root string
---@field home string
---@field session_id? string

--- A rule's pattern, split where its wildcards start.
---@class luagent.PathAnchor
---@field folder string Absolute, and taken literally.
---@field rest string A glob, relative to the folder.
---@field holds_anywhere boolean It holds in any folder, outside the root too.

--- A list's rules on paths. Both tables are keyed by access.
---@class luagent.PathSets
---@field anchored table<string, luagent.PathSet> Every rule, from the folder in which it starts.
---@field outside_root table<string, luagent.PathSet> The rules that hold anywhere, for paths outside the root.

--- The git checkout that the root is in, if the rules are to hold in its other worktrees.
---@class luagent.RuleCheckout
---@field top? string
---@field others string[] The tops of the other worktrees.

--- Whether a pattern is only a name, such as .env or *.pem, and says nothing of where it is.
---@param pattern string
---@return boolean
local function is_bare_name(pattern)
  local has_folder = pattern:find "/."
  local names_a_place = pattern == "/" or pattern:find "^[~.]%.?/?$" -- such as ~, . and ..
  return not (has_folder or names_a_place)
end

--- The folder that the literal start of a pattern names. As in the CLI, only two slashes start an absolute path.
---@param literal string
---@param place luagent.RulePlace
---@return string
local function folder_of(literal, place)
  if literal:find "^//" then return literal end
  if literal == "~" or literal:find "^~/" then return paths.expand_home(literal, place.home) end
  return place.root .. "/" .. literal
end

--- Where a rule's pattern starts, and the rest of it.
---@param rule { pattern: string, forbids: boolean }
---@param place luagent.RulePlace
---@return luagent.PathAnchor
function M.anchor(rule, place)
  local pattern = rule.pattern
  if rule.forbids and is_bare_name(pattern) then pattern = "**/" .. pattern end
  local literal = pattern:match "^[^*?[\\]*$" or pattern:match "^([^*?[\\]*/)" or ""
  local rest = pattern:sub(#literal + 1)

  -- A pattern that matches a folder matches what is in it, unless it allows and has a wildcard in its last name.
  local takes_in_contents = rule.forbids or not rest:find "[*?[][^/]*$"
  if takes_in_contents and not rest:find "%*%*$" then rest = rest .. "/**" end
  return {
    folder = paths.normal(folder_of(literal, place)),
    rest = rest,
    holds_anywhere = rule.forbids and pattern:find "^%*%*/" ~= nil,
  }
end

--- A folder, and the same folder in each other worktree.
---@param folder string
---@param checkout luagent.RuleCheckout
---@return string[]
local function in_each_worktree(folder, checkout)
  local folders = { folder }
  if not (checkout.top and paths.inside(folder, checkout.top)) then return folders end
  for _, other in ipairs(checkout.others) do
    table.insert(folders, other .. folder:sub(#checkout.top + 1))
  end
  return folders
end

--- Adds a pattern to the set for a rule's access.
---@param by_access table<string, luagent.PathSet>
---@param rule luagent.PathRule
---@param folder string
---@param rest string
local function add_pattern(by_access, rule, folder, rest)
  by_access[rule.access] = by_access[rule.access] or path_set.new()
  by_access[rule.access]:add(folder, rest, rule)
end

--- Adds a pattern again where its start leads, if that is through a link.
---@param by_access table<string, luagent.PathSet>
---@param rule luagent.PathRule
---@param folder string
---@param rest string
---@param links_read table<string, string|false> Is added to.
local function add_link_target(by_access, rule, folder, rest, links_read)
  -- In a rule such as Read(.env), the link may be the name itself, in the folder where the pattern starts.
  local name, after_name = rest:match "^%*%*/([^*?[/]+)(/.*)$"
  if name and rule.forbids then
    folder = folder .. "/" .. name
    rest = after_name
  end
  local real = paths.real(folder, links_read)
  if real and real ~= folder then add_pattern(by_access, rule, real, rest) end
end

--- Builds the sets for a list's rules, with links and worktrees as they are at present.
---@param rules luagent.PathRule[]
---@param place luagent.RulePlace
---@param checkout luagent.RuleCheckout
---@return luagent.PathSets sets
---@return table<string, string|false> links_read The names that the sets depend on, for `links.watch`.
function M.build_sets(rules, place, checkout)
  local sets = { anchored = {}, outside_root = {} }
  local links_read = {}
  for _, rule in ipairs(rules) do
    local anchor = M.anchor(rule, place)
    for _, folder in ipairs(in_each_worktree(anchor.folder, checkout)) do
      add_pattern(sets.anchored, rule, folder, anchor.rest)
      -- What a forbidden name links to is forbidden too. A link in the project allows nothing.
      local follows_links = rule.forbids or not paths.inside(folder, place.root)
      if follows_links then add_link_target(sets.anchored, rule, folder, anchor.rest, links_read) end
    end
    -- People take one slash for the start of an absolute path, so a rule that forbids is read in both ways.
    if rule.forbids and rule.pattern:find "^/[^/]" then
      local absolute = M.anchor({ pattern = "/" .. rule.pattern, forbids = true }, place)
      add_pattern(sets.anchored, rule, absolute.folder, anchor.rest)
    end
    if anchor.holds_anywhere then add_pattern(sets.outside_root, rule, "/", anchor.rest) end
  end
  return sets, links_read
end

return M
