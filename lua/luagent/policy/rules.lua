--- One list of a policy (allow, ask or deny), compiled for matching.
local builtin = require "luagent.claude.tools"
local commands = require "luagent.policy.commands"
local errors = require "luagent.base.errors"
local links = require "luagent.system.links"
local paths = require "luagent.system.paths"
local worktrees = require "luagent.system.worktrees"

local M = {}

---@class luagent.Rule
---@field text string As it was written.
---@field exact? boolean It is one command, with no star.
---@field access? string For a rule on paths: "Read", "Edit", or the one tool that it is for.
---@field path? string

---@class luagent.Rules
---@field strict boolean They forbid, so when in doubt they match.
---@field tools table<string, luagent.Rule> Rules that are only a tool's name.
---@field tests { rule: luagent.Rule, test: fun(tool: string, input: table, ctx: table): any }[]
---@field lines table<string, luagent.Rule> Rules on commands that have no star, by their whole text.
---@field plain luagent.CommandSet
---@field homely { text: string, rule: luagent.Rule }[] Rules on commands that may name the home folder.
---@field by_home table<string, luagent.CommandSet>
---@field has_commands? boolean
---@field path_rules luagent.Rule[]
---@field accesses table<string, true> Those that some rule on paths is for.
---@field anchored? { key: string, sets: table, is_current: fun(): boolean } The latest sets of paths.
local Rules = {}
Rules.__index = Rules

---@param text string With * for any text.
---@return string pattern
local function wildcard(text)
  return "^" .. text:gsub("%p", function(mark) return mark == "*" and ".*" or "%" .. mark end) .. "$"
end

--- The host of a URL, if every reader would agree on it.
---@param url any
---@return string?
local function host_of(url)
  local host = type(url) == "string" and (url .. "/"):lower():match "^https?://([%w.-]+):?%d*[/?#]"
  return host and host:gsub("%.+$", "") or nil
end

-- For the tools whose rules name something else than a path or a command: how to get that from the input.
local subjects = {
  Agent = function(input) return input.subagent_type or "general-purpose" end,
  Skill = function(input) return type(input.skill) == "string" and input.skill:match "^%s*/?(.-)%s*$" end,
  WebFetch = function(input) return host_of(input.url) and "domain:" .. host_of(input.url) end,
}

--- What is between a rule's parentheses, as the CLI reads it: there, `\\(` and `\\)` are parentheses.
---@param inside string
---@return string
local function unescaped(inside) return (inside:gsub("\\([()\\])", "%1")) end

--- Adds one reading of a rule on commands. Returns whether it could ever match.
---@param self luagent.Rules
---@param inside string
---@param rule luagent.Rule
---@return boolean
local function add_command(self, inside, rule)
  local is_whole_line = not inside:find("*", 1, true) and inside:find "%S" ~= nil
  if is_whole_line then self.lines[inside] = rule end
  if inside:find("$", 1, true) then
    inside = inside:gsub("%f[^%s%z]%${HOME}", "~"):gsub("%f[^%s%z]%$HOME%f[^%w_]", "~")
  end
  local names_home = inside:find("~", 1, true)
  -- As it is written, a rule with ~ would also allow what is in a folder of that name.
  local set = names_home and not self.strict and commands.set() or self.plain
  local is_plain = set:add(inside, rule)
  if names_home then table.insert(self.homely, { text = inside, rule = rule }) end
  return is_plain or is_whole_line
end

---@param self luagent.Rules
---@param text string
---@return string? problem
local function add(self, text)
  local rule = { text = text }
  local name, inside = builtin.parse_rule(text)
  if not name then return "write a tool's name, or a rule such as Bash(git diff *)" end
  name = builtin.aliases[name] or name
  local tool = builtin.tools[name] or {}
  if not name:find "%*" and builtin.slip(name) then return builtin.slip(name) end

  if not inside or inside == "*" and not (tool.reads or tool.writes) then
    local server = name:find "^mcp__" and not name:find "^mcp__.+__." and not name:find "%*" and name .. "__*"
    local pattern = (server or name:find "%*") and wildcard(server or name)
    self.tools[name] = rule
    self.tests[#self.tests + 1] = pattern and { rule = rule, test = function(used) return used:find(pattern) end }
      or nil
  elseif tool.runs then
    self.has_commands = true
    if inside:find ":%*%s+$" or inside:find "^%s*[%w_.-]+ ?:%*%s" then
      return ":* only works at the very end of a rule"
    end
    local as_written = add_command(self, inside, rule)
    local as_in_cli = inside:find "\\[()]" and add_command(self, unescaped(inside), rule)
    if not (as_written or as_in_cli) then
      return "with a *, a rule is for one plain command; each part of a command line is judged alone"
    end
  elseif tool.reads or tool.writes then
    if inside:find "^%$" then return "variables are not expanded; write ~/ for the home folder" end
    if inside == "" or inside:find "^[!\"'%s]" or inside:find "%s$" or inside:find "{.*,.*}" or inside:find ", " then
      return "write one path pattern, with * and **, and no quotes or spaces around it"
    end
    rule.access, rule.path = self.strict and (tool.writes and "Edit" or "Read") or name, inside:gsub("\\+([()])", "%1")
    table.insert(self.path_rules, rule)
    self.accesses[rule.access] = true
  elseif subjects[name] and (name ~= "WebFetch" or inside:find "^domain:[%w.*-]+$") then
    local pattern = wildcard(inside:lower():gsub("[: ]%*$", name == "Skill" and "*" or "%0") .. "")
    table.insert(self.tests, {
      rule = rule,
      test = function(used, input)
        local subject = used == name and subjects[name](input)
        return used == name
          and (type(subject) == "string" and subject:lower():find(pattern) or not subject and self.strict)
      end,
    })
  else
    return name == "WebFetch" and "write WebFetch(domain:example.com)"
      or "this tool's input can only be judged by a function"
  end
end

---@param list? (string|function)[]
---@param name string
---@return luagent.Rules
function M.compile(list, name)
  local self = setmetatable({
    strict = name ~= "allow",
    tools = {},
    tests = {},
    lines = {},
    plain = commands.set(),
    homely = {},
    by_home = {},
    path_rules = {},
    accesses = {},
  }, Rules)
  for i, item in ipairs(list or {}) do
    if type(item) == "function" then
      local source = debug.getinfo(item, "S")
      table.insert(
        self.tests,
        { rule = { text = ("%s[%d] (%s:%d)"):format(name, i, source.short_src, source.linedefined) }, test = item }
      )
    else
      local problem = type(item) ~= "string" and "a rule is a string or a function" or add(self, item)
      if problem then
        errors.raise("options", "the policy's %s[%d], %s, could never match: %s", name, i, item, problem)
      end
    end
  end
  return self
end

--- A rule that matches a call as a whole.
---@param tool string
---@param input table
---@param ctx table
---@return luagent.Rule?
function Rules:whole(tool, input, ctx)
  if self.tools[tool] then return self.tools[tool] end
  for _, each in ipairs(self.tests) do
    local answer = each.test(tool, input, ctx)
    if type(answer) == "table" then
      errors.raise("options", "%s must return true or false, not a verdict", each.rule.text)
    end
    if answer then return each.rule end
  end
end

--- The rules on commands, with ~ standing for this folder.
---@param home string
---@return luagent.CommandSet
function Rules:commands(home)
  if not self.homely[1] then return self.plain end
  if not self.by_home[home] then
    local set = self.plain:copy()
    for _, each in ipairs(self.homely) do
      set:add(each.text, each.rule, home)
    end
    self.by_home = { [home] = set }
  end
  return self.by_home[home]
end

--- Where a rule's pattern starts, and the rest of it. `floats` if it is for any folder.
---@param pattern string
---@param root string
---@param home string
---@param strict boolean
---@return string folder, string rest, boolean floats
function M.anchor(pattern, root, home, strict)
  if strict and not pattern:find "/." and not pattern:find "^[~.]%.?/?$" and pattern ~= "/" then
    pattern = "**/" .. pattern
  end
  local literal = pattern:match "^[^*?[\\]*$" or pattern:match "^([^*?[\\]*/)" or ""
  local folder = literal:find "^//" and literal
    or (literal == "~" or literal:find "^~/") and home .. literal:sub(2)
    or root .. "/" .. literal
  local rest = pattern:sub(#literal + 1)
  -- A pattern that matches a folder matches what is in it.
  if (strict or not rest:find "[*?[][^/]*$") and not rest:find "%*%*$" then rest = rest .. "/**" end
  return paths.normal(folder), rest, strict and pattern:find "^%*%*/" ~= nil
end

--- The folders in which a rule's pattern holds: its own and, if it forbids, that folder in each other worktree.
---@param folder string
---@param top? string Of the checkout.
---@param others string[]
---@return string[]
local function in_each_worktree(folder, top, others)
  local folders = { folder }
  for _, other in ipairs(top and paths.inside(folder, top) and others or {}) do
    table.insert(folders, other .. folder:sub(#top + 1))
  end
  return folders
end

--- The sets of path patterns, by access, for the links and the worktrees that there are now. Under "outside ACCESS"
--- are those that hold beyond the root too.
---@param root string
---@param home string
---@return table<string, luagent.PathSet>
function Rules:paths(root, home)
  local top = self.strict and self.path_rules[1] and worktrees.top_of(root) or nil
  local others = top and worktrees.others(top) or {}
  local key = root .. "\0" .. home .. "\0" .. table.concat(others, "\0")
  if self.anchored and self.anchored.key == key and self.anchored.is_current() then return self.anchored.sets end

  local sets, found_links = {}, {}
  local function put(access, folder, rest, rule)
    sets[access] = sets[access] or paths.set()
    sets[access]:add(folder, rest, rule)
  end
  -- What a forbidden name links to is forbidden too. A link in the project allows nothing.
  local function put_target(folder, rest, rule)
    local name, inside = rest:match "^%*%*/([^*?[/]+)(/.*)$"
    local named = name and self.strict and folder .. "/" .. name or folder
    local real = (self.strict or not paths.inside(folder, root)) and paths.real(named, found_links)
    if real and real ~= named then put(rule.access, real, named == folder and rest or inside, rule) end
  end
  for _, rule in ipairs(self.path_rules) do
    local anchor, rest, floats = M.anchor(rule.path, root, home, self.strict)
    for _, folder in ipairs(in_each_worktree(anchor, top, others)) do
      put(rule.access, folder, rest, rule)
      put_target(folder, rest, rule)
    end
    -- People take one slash for the start of an absolute path; where that forbids more, it is both.
    local also = self.strict and rule.path:find "^/[^/]" and M.anchor("/" .. rule.path, root, home, true)
    if also then put(rule.access, also, rest, rule) end
    if floats then put("outside " .. rule.access, "/", rest, rule) end
  end
  self.anchored = { key = key, sets = sets, is_current = links.watch(found_links) }
  return sets
end

return M
