--- Holds a call against an allow list. Every effect must be covered, and matching is strict: a path counts only where
--- it really leads, and a command only as the rule spells it.
local builtin = require "luagent.claude.tools"
local calls = require "luagent.policy.calls"
local files = require "luagent.system.files"
local paths = require "luagent.system.paths"
local tables = require "luagent.base.tables"
local uv = require "luv"

local M = {}

--- What an allow list says of a call. It has either `allowed_by` or `uncovered`.
---@class luagent.Allowance
---@field allowed_by? string The rules that cover the call, in words.
---@field uncovered? string The first part of the call that no rule covers, in words.
---@field is_for_exact_line? boolean A rule spells out the whole command line.
---@field is_for_any_input? boolean A rule matches the call as a whole, as a bare Bash does.

--- The state of one check.
---@class luagent.AllowCheck
---@field rules luagent.Rules
---@field call luagent.JudgedCall
---@field blanket? luagent.Rule One that matches the call as a whole: a tool's name, a wildcard or a function.
---@field command_rules table<luagent.Effect, luagent.Rule> The rule on commands that covered each command so far.
local Check = {}
Check.__index = Check

local MOST_RULES_NAMED = 8

-- Stands in for a rule, where the agent reads a file in which the CLI has put output for it.
local OWN_OUTPUT = { text = "the CLI, whose output it is" }
local OUTPUT_FOLDERS = tables.set "tool-results tasks subagents"

-- The tools whose rules govern the files that a command uses.
local FOR_COMMAND_READS = { "Read" }
local FOR_COMMAND_WRITES = { "Edit", "Write" }

-- Files, for tools and commands alike ---------------------------------------------------------------------------------

--- The tools whose rules can allow an effect on a file.
---@param effect luagent.Effect
---@return string[]
function Check:governing_tools(effect)
  if not self.call.line then return { calls.ACCESS[effect.kind], self.call.tool_name } end
  return effect.kind == "write" and FOR_COMMAND_WRITES or FOR_COMMAND_READS
end

--- Whether the list limits this kind of effect to some paths, as Edit(src/**) does for writes.
---@param effect luagent.Effect
---@return boolean
function Check:is_limited(effect)
  for _, tool_name in ipairs(self:governing_tools(effect)) do
    if self.rules.accesses[tool_name] then return true end
  end
  return false
end

--- Whether a write stays in a set by its name, and not only by where it leads. A write may replace a link instead of
--- its target, and mkdir makes each folder on the way, even one that a later ".." leaves.
---@param set luagent.PathSet
---@param path string
---@return boolean
function Check:write_stays_within(set, path)
  local folder = self.call:real_path(path:match "^(.*)/[^/]" or "/")
  if not folder then return false end
  local before_dots = path:match "^(.*)/%.%.%f[/%z]"
  local leaves_missing_folder = before_dots and before_dots ~= "" and not uv.fs_stat(before_dots)
  if leaves_missing_folder then return false end
  return set:match(paths.normal(folder .. "/" .. paths.base(path))) ~= nil
end

--- Whether it is a file in which the CLI keeps this conversation's long outputs, or those of its background tasks.
---@param path string
---@return boolean
function Check:is_own_output(path)
  local session_id, folder = path:match "/([%x-]+)/([%a-]+)/[^/]+$"
  return OUTPUT_FOLDERS[folder] ~= nil and session_id == self.call.place.session_id
end

--- The rule of a set that covers all that an effect touches.
---@param set luagent.PathSet
---@param effect luagent.Effect
---@return luagent.Rule?
function Check:rule_in_set(set, effect)
  local real = self.call:real_path(effect.path)
  if not real then return nil end
  local rule = set:match(real)
  local recurses = effect.recursive or self.call.tool_name == builtin.SEARCH
  if rule and recurses and files.kind(effect.from or real) == "directory" then rule = set:match_whole(real) end

  if effect.kind == "write" then
    if
      rule and self:write_stays_within(set, effect.path --[[@as string]])
    then
      return rule
    end
    return nil
  end
  if not rule and self:is_own_output(real) then return OWN_OUTPUT end
  return rule
end

--- The rule that allows an effect on a file: a bare Read or Edit, say, or one on paths.
---@param effect luagent.Effect
---@return luagent.Rule?
function Check:rule_for_file(effect)
  for _, tool_name in ipairs(self:governing_tools(effect)) do
    if self.rules.tools[tool_name] then return self.rules.tools[tool_name] end
    if self.rules.accesses[tool_name] then
      local rule = self:rule_in_set(self.call:path_sets(self.rules).anchored[tool_name], effect)
      if rule then return rule end
    end
  end
  return nil
end

--- Whether an effect's path really leads to somewhere under the root.
---@param effect luagent.Effect
---@return boolean
function Check:is_under_root(effect)
  local real = self.call:real_path(effect.path)
  return real ~= nil and paths.inside(real, self.call.place.root)
end

-- One function for each kind of effect. Each returns whether it is covered, and the rule to name in the reason, if any.

--- Setting a variable needs a rule that names it, with the command that it is for or alone.
---@param effect luagent.Effect
---@return boolean is_covered
---@return luagent.Rule? rule
function Check:covers_assignment(effect)
  if self.blanket then return true, self.blanket end
  local commands = self.rules:commands(self.call.place.home)
  local assignment = effect.argv[1]
  local naming = " " .. assignment:match "^[^=]*="
  local rule = commands:covering(effect.argv, naming) or commands:covering({ assignment }, naming)
  return rule ~= nil, rule
end

--- A command needs a rule of its own, or a rule for a command around it that names it. So Bash(sudo apt update) covers
--- apt, and Bash(sudo *) does not.
---@param effect luagent.Effect
---@return boolean is_covered
---@return luagent.Rule? rule
function Check:covers_command(effect)
  local commands = self.rules:commands(self.call.place.home)
  local rule = commands:covering(effect.argv)
  local wrapper = effect.by
  while wrapper and not rule do
    rule = commands:covering(wrapper.argv, " " .. effect.argv[1] .. " ")
    wrapper = wrapper.by
  end
  self.command_rules[effect] = rule
  rule = rule or self.blanket
  if rule then return true, rule end
  if effect.needs_no_rule then return true end
  return false
end

--- A command's read or write, which no rule on files allows. Allowing a program allows what it does with its operands,
--- unless the list limits that to some paths. A redirect, or an option that writes, is not part of that.
---@param effect luagent.Effect
---@return boolean is_covered
function Check:covers_read_or_write(effect)
  if self:is_limited(effect) then return false end
  return self.blanket ~= nil or not effect.needs_path_rule
end

--- A change of folder, which no rule on files allows. Outside the root, it needs a rule for the command.
---@param effect luagent.Effect
---@return boolean is_covered
---@return luagent.Rule? rule
function Check:covers_entering(effect)
  if self:is_under_root(effect) then return true end
  if self:is_limited(effect) then return false end
  local rule = self.blanket or self.command_rules[effect.by]
  return rule ~= nil, rule
end

--- An argument that may be a file, which no rule on files allows. Where reading is limited, it must not be a way to a
--- file outside the root.
---@param effect luagent.Effect
---@return boolean is_covered
function Check:covers_argument(effect)
  if not self:is_limited(effect) then return true end
  local real = self.call:real_path(effect.path)
  if not real then return false end
  if paths.inside(real, self.call.place.root) then return true end
  if uv.fs_lstat(real) then return false end

  -- It is no file yet. If it could become one, the program may be about to write it.
  local folder = real:match "^(.+)/"
  if not (folder and uv.fs_stat(folder)) then return true end
  local write = { kind = "write", path = real }
  return self:rule_for_file(write) ~= nil or not self:is_limited(write)
end

--- Any effect of a command line.
---@param effect luagent.Effect
---@return boolean is_covered
---@return luagent.Rule? rule
function Check:covers_shell_effect(effect)
  -- No rule can cover what is not understood. judge.lua refuses the line for it, where that matters.
  if effect.kind == "unknown" then return true end
  if effect.kind == "set" then return self:covers_assignment(effect) end
  if effect.kind == "run" then return self:covers_command(effect) end

  if effect.may_not_happen then return true end
  -- A rule with no star spells out the command's files too.
  local command_rule = self.command_rules[effect.by]
  if command_rule and command_rule.exact then return true end
  if self:rule_for_file(effect) then return true end

  if effect.kind == "read" or effect.kind == "write" then return self:covers_read_or_write(effect) end
  if effect.kind == "enter" then return self:covers_entering(effect) end
  return self:covers_argument(effect)
end

--- Any effect of a call that has no command line. It is always on a file.
---@param effect luagent.Effect
---@return boolean is_covered
---@return luagent.Rule? rule
function Check:covers_tool_effect(effect)
  local rule = self:rule_for_file(effect)
  if rule then return true, rule end
  return self.blanket ~= nil and not self:is_limited(effect)
end

-- The call as a whole -------------------------------------------------------------------------------------------------

--- Whether a call does nothing besides its effects, so that rules for those can allow it. A tool that reads a file in
--- order to send it somewhere, or to run it, needs a rule of its own.
---@param call luagent.JudgedCall
---@return boolean
local function is_only_its_effects(call)
  if not call.effects[1] then return false end
  if call.line or call.tool.writes then return true end
  return call.tool.reads ~= nil and call.tool.looks == true
end

--- Goes through the effects in order, and stops at the first that is not covered.
---@return luagent.Allowance
function Check:each_effect()
  local covers = self.call.line and Check.covers_shell_effect or Check.covers_tool_effect
  local names = {}
  local is_named = {}
  for _, effect in ipairs(self.call.effects) do
    local is_covered, rule = covers(self, effect)
    if not is_covered then return { uncovered = calls.describe(effect) } end
    if rule and not is_named[rule] and #names < MOST_RULES_NAMED then
      is_named[rule] = true
      table.insert(names, rule.text)
    end
  end
  if names[1] then return { allowed_by = table.concat(names, ", ") } end
  if self.blanket then return { allowed_by = self.blanket.text } end
  -- No effect needed a rule. That allows the line only if the list allows some commands.
  if self.rules.has_commands then return { allowed_by = "the shell's own commands" } end
  return { uncovered = self.call.tool_name }
end

--- Says whether a list allows a call.
---@param rules luagent.Rules An allow list.
---@param call luagent.JudgedCall
---@return luagent.Allowance
function M.check(rules, call)
  local blanket = rules:for_call(call)
  local exact = rules:for_exact_line(call)
  if exact then return { allowed_by = exact.text, is_for_exact_line = true } end
  if not blanket and not is_only_its_effects(call) then return { uncovered = call.tool_name } end

  -- A blanket rule is enough, unless a command or an @mention uses files, which rules on paths may limit.
  local touches_other_files = call.line or call.tool.mentions
  if blanket and not touches_other_files then return { allowed_by = blanket.text, is_for_any_input = true } end

  local check = setmetatable({ rules = rules, call = call, blanket = blanket, command_rules = {} }, Check)
  local allowance = check:each_effect()
  allowance.is_for_any_input = blanket ~= nil
  return allowance
end

return M
