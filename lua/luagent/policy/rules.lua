--- One list of a policy (allow, ask or deny), compiled for matching. rule_kinds.lua reads each rule's text into it.
local builtin = require "luagent.claude.tools"
local commands = require "luagent.policy.commands"
local errors = require "luagent.base.errors"
local links = require "luagent.system.links"
local path_rules = require "luagent.policy.path_rules"
local rule_kinds = require "luagent.policy.rule_kinds"
local text = require "luagent.base.text"
local worktrees = require "luagent.system.worktrees"

local M = {}

---@class luagent.Rule
---@field text string As it was written.
---@field exact? boolean It is one command, with no star.

--- A rule that is matched by a function: a user's own, or one made from a wildcard, a domain and the like.
---@class luagent.RuleTest
---@field rule luagent.Rule
---@field test fun(tool_name: string, input: table, ctx: table): any

---@class luagent.Rules
---@field forbids boolean It is a deny list or an ask list, so when in doubt its rules match.
---@field tools table<string, luagent.Rule> Rules that are only a tool's name.
---@field tests luagent.RuleTest[]
---@field has_commands boolean Some rule is on commands.
---@field lines table<string, luagent.Rule> Rules on commands that have no star, by their whole text.
---@field command_set luagent.CommandSet Rules on commands, as they are written.
---@field home_commands { text: string, rule: luagent.Rule }[] Rules on commands that may name the home folder.
---@field path_rules luagent.PathRule[]
---@field accesses table<string, true> The `access` of each rule on paths.
---@field private cached_commands? { home: string, set: luagent.CommandSet }
---@field private cached_paths? { key: string, sets: luagent.PathSets, is_current: fun(): boolean }
local Rules = {}
Rules.__index = Rules

--- Raises an `options` error for a rule that could never match.
---@param list? luagent.PolicyRule[]
---@param list_name "allow"|"ask"|"deny"
---@return luagent.Rules
function M.compile(list, list_name)
  local self = setmetatable({
    forbids = list_name ~= "allow",
    tools = {},
    tests = {},
    has_commands = false,
    lines = {},
    command_set = commands.set(),
    home_commands = {},
    path_rules = {},
    accesses = {},
  }, Rules)
  for i, item in ipairs(list or {}) do
    local problem
    if type(item) == "string" then
      problem = rule_kinds.add(self, item)
    elseif type(item) == "function" then
      local source = debug.getinfo(item, "S")
      local label = ("%s[%d] (%s:%d)"):format(list_name, i, source.short_src, source.linedefined)
      table.insert(self.tests, { rule = { text = label }, test = item })
    else
      problem = "a rule is a string or a function"
    end
    if problem then
      errors.raise("options", "the policy's %s[%d], %s, could never match: %s", list_name, i, item, problem)
    end
  end
  return self
end

--- A rule that matches a call as a whole: the tool's name, or a test.
---@param call luagent.JudgedCall
---@return luagent.Rule?
function Rules:for_call(call)
  if self.tools[call.tool_name] then return self.tools[call.tool_name] end
  for _, each in ipairs(self.tests) do
    local answer = each.test(call.tool_name, call.input, call.ctx)
    if type(answer) == "table" then
      errors.raise("options", "%s must return true or false, not a verdict", each.rule.text)
    end
    if answer then return each.rule end
  end
  -- A bare Bash forbids every tool that runs a command, and allows those that run it in a POSIX shell.
  local counts_as_shell = call.line and (self.forbids or not call.tool.foreign)
  if counts_as_shell then return self.tools[builtin.SHELL] end
  return nil
end

--- A rule that spells out a call's whole command line.
---@param call luagent.JudgedCall
---@return luagent.Rule?
function Rules:for_exact_line(call)
  if not call.line then return nil end
  return self.lines[text.trim(call.line)]
end

--- The rules on commands, with ~ standing for `home`.
---@param home string
---@return luagent.CommandSet
function Rules:commands(home)
  if not self.home_commands[1] then return self.command_set end
  local cached = self.cached_commands
  if cached and cached.home == home then return cached.set end

  local set = self.command_set:copy()
  for _, each in ipairs(self.home_commands) do
    set:add(each.text, each.rule, home)
  end
  self.cached_commands = { home = home, set = set }
  return set
end

--- The rules on paths, as sets of absolute patterns. They are built again when a link or a worktree has changed.
---@param place luagent.RulePlace
---@return luagent.PathSets
function Rules:path_sets(place)
  -- What is forbidden in one worktree is forbidden in all. What is allowed is allowed only where the rule says.
  local checkout = { others = {} }
  if self.forbids and self.path_rules[1] then checkout.top = worktrees.top_of(place.root) end
  if checkout.top then checkout.others = worktrees.others(checkout.top) end

  local key = place.root .. "\0" .. place.home .. "\0" .. table.concat(checkout.others, "\0")
  local cached = self.cached_paths
  if cached and cached.key == key and cached.is_current() then return cached.sets end

  local sets, links_read = path_rules.build_sets(self.path_rules, place, checkout)
  self.cached_paths = { key = key, sets = sets, is_current = links.watch(links_read) }
  return sets
end

return M
