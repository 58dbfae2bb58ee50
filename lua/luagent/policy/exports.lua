--- A policy's denials, in the forms that the CLI can enforce where we cannot: globs for Grep, rules for its settings,
--- and paths for its sandbox.
local builtin = require "luagent.claude.tools"
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local path_rules = require "luagent.policy.path_rules"
local path_set = require "luagent.system.path_set"
local paths = require "luagent.system.paths"
local tables = require "luagent.base.tables"
local text = require "luagent.base.text"
local worktrees = require "luagent.system.worktrees"

local M = {}

-- The presets deny these to the agent's own edits. git itself must be able to write them.
local WRITTEN_BY_GIT = tables.set ".git HEAD"

---@param path string
---@return string
local function escape_glob(path) return (path:gsub("[*?[%]\\]", "\\%0")) end

--- The globs by which Grep leaves out what a set matches. A leading slash ties one to the folder that is searched.
---@param set luagent.PathSet
---@param folder string
---@param globs table<string, true> Is added to.
local function add_exclusions(set, folder, globs)
  for _, glob in ipairs(set:globs_under(folder)) do
    local is_for_any_depth = glob:find "^%*%*"
    globs[is_for_any_depth and glob or "/" .. glob] = true
  end
end

--- The input of a Grep call, changed to leave out the files that may not be read; nil if there are none.
---@param policy luagent.Policy
---@param input table
---@param ctx luagent.PolicyPlace
---@return table?
function M.narrow_search(policy, input, ctx)
  local given = paths.expand_home(text.trim(tostring(input.path or ".")), ctx.home)
  local folder = paths.real(paths.normal(files.absolute(given, ctx.cwd))) or "/"
  if files.kind(folder) ~= "directory" then return nil end

  local leaves_root = not paths.inside(folder, ctx.root)
  local globs = {}
  for _, list in ipairs { policy.deny, policy.ask } do
    local sets = list:path_sets(ctx)
    if sets.anchored.Read then add_exclusions(sets.anchored.Read, folder, globs) end
    if leaves_root and sets.outside_root.Read then add_exclusions(sets.outside_root.Read, folder, globs) end
  end
  if not next(globs) then return nil end

  local words = { input.glob } -- empty if the call has none
  for _, glob in ipairs(tables.keys(globs)) do
    -- The CLI splits this field at spaces and commas, so a wildcard stands in for those, and for braces.
    local one_word = glob:gsub("[%s,{}]", "?")
    table.insert(words, "!" .. one_word)
  end
  return tables.merge(input, { glob = table.concat(words, " ") })
end

--- A Read rule for the CLI. Doubled slashes go, except the two that start an absolute path, and so does a last /**.
---@param folder string As a glob.
---@param rest string
---@return string
local function read_rule(folder, rest)
  local pattern = (folder .. "/" .. rest):gsub("([^/])/+", "%1/"):gsub("([^*])/%*%*$", "%1")
  return builtin.rule(builtin.READ, pattern)
end

--- Adds the CLI's rules for one denial of reading: for its own folder, and for that folder in the CLI's worktrees.
---@param found string[]
---@param anchor luagent.PathAnchor
---@param top? string Of the checkout.
local function add_absolute_rules(found, anchor, top)
  local folder = escape_glob(anchor.folder):gsub("/$", "")
  table.insert(found, read_rule("/" .. folder, anchor.rest))
  if anchor.holds_anywhere or not top or not paths.inside(anchor.folder, top) then return end
  local from_top = escape_glob(anchor.folder:sub(#top + 1))
  local in_worktree = ("/%s/%s%s"):format(escape_glob(top), worktrees.CLI_PATTERN, from_top)
  table.insert(found, read_rule(in_worktree, anchor.rest))
end

--- A policy's denials of reading, as rules for the CLI's settings.
---@param policy luagent.Policy
---@param ctx luagent.PolicyPlace
---@return string[]
function M.unreadable(policy, ctx)
  local top
  if not ctx.remote then top = worktrees.top_of(ctx.root) end
  local wants_relative = ctx.in_any_project and not policy.root
  local found = {}
  for _, rule in ipairs(policy.deny.path_rules) do
    if rule.access == "Read" then
      local anchor = path_rules.anchor(rule, ctx)
      local starts_at_root = not rule.pattern:find "^~" and not rule.pattern:find "^//"
      if wants_relative and starts_at_root then
        local from_root = escape_glob(anchor.folder:sub(#ctx.root + 1))
        table.insert(found, read_rule("." .. from_root, anchor.rest))
      else
        add_absolute_rules(found, anchor, top)
      end
    end
  end
  return found
end

--- Adds the paths under a folder that match a set at present. Raises a `limit` error if there are too many to search.
---@param found table<string, true>
---@param patterns luagent.PathSet
---@param folder string
local function add_matches(found, patterns, folder)
  local matches = patterns:find_under(folder)
  if not matches then
    errors.raise("limit", "%s has too many files to find those that the sandbox must keep from being edited", folder)
  end
  for _, path in ipairs(matches or {}) do
    found[path] = true
  end
end

--- A policy's denials of editing, as paths for the CLI's sandbox. On Linux that takes no patterns, so a pattern stands
--- for the files that match it at present.
---@param policy luagent.Policy
---@param ctx luagent.PolicyPlace
---@return string[]
function M.unwritable(policy, ctx)
  local found = {}
  if policy.deny.tools.Edit then found[ctx.root] = true end

  local patterns = path_set.new()
  local folders_to_search = {}
  for _, rule in ipairs(policy.deny.path_rules) do
    if rule.access == "Edit" and not WRITTEN_BY_GIT[rule.pattern] then
      local anchor = path_rules.anchor(rule, ctx)
      local is_whole_folder = anchor.rest == "**" or anchor.rest == "/**"
      if is_whole_folder then
        found[anchor.folder] = true
      else
        patterns:add(anchor.folder, anchor.rest, rule)
        folders_to_search[anchor.folder] = true
      end
      -- A rule such as Edit(.env) also keeps that file from being made, in the folder where the pattern starts.
      local bare_name = anchor.rest:match "^%*%*/([^*?[/\\]+)/%*%*$"
      if bare_name then found[anchor.folder .. "/" .. bare_name] = true end
    end
  end
  for folder in pairs(folders_to_search) do
    add_matches(found, patterns, folder)
  end
  return tables.keys(found)
end

return M
