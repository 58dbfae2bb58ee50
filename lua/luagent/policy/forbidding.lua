--- Holds a call against a deny list or an ask list. One effect that matches is enough, and matching is loose: a path
--- counts both as it is written and where it leads, and a command in any spelling.
local calls = require "luagent.policy.calls"
local files = require "luagent.system.files"
local paths = require "luagent.system.paths"

local M = {}

--- A rule that a call meets, or may meet.
---@class luagent.RuleMatch
---@field rule luagent.Rule
---@field subject string The part of the call that it is about, in words.
---@field is_certain boolean False if that depends on something that is not known.

-- The sets of paths that each access is held against. Edit shows the model what is in the file, so what may not be
-- read may not be edited.
local GOVERNED_BY = { Read = { "Read" }, Edit = { "Edit", "Read" } }

---@param rule luagent.Rule
---@param effect luagent.Effect
---@return luagent.RuleMatch
local function certain(rule, effect) return { rule = rule, subject = calls.describe(effect), is_certain = true } end

---@param rule luagent.Rule
---@param effect luagent.Effect
---@return luagent.RuleMatch
local function possible(rule, effect) return { rule = rule, subject = calls.describe(effect), is_certain = false } end

--- The match that a search of a folder amounts to. If the search gave up, any rule on paths may match.
---@param rules luagent.Rules
---@param effect luagent.Effect
---@param search luagent.PathSearch
---@return luagent.RuleMatch?
local function match_from_search(rules, effect, search)
  if search.gave_up then return possible(rules.path_rules[1], effect) end
  if not search.rule then return nil end
  local subject = ("%s, which takes in %s,"):format(calls.describe(effect), search.path)
  return { rule = search.rule, subject = subject, is_certain = true }
end

--- One form of an effect's path, and what is to be checked besides the path itself.
---@class luagent.PathCheck
---@field path string
---@field with_contents? boolean All that is under it now.
---@field with_copy_of? string A folder whose contents would be put under it.

---@param rules luagent.Rules
---@param call luagent.JudgedCall
---@param effect luagent.Effect
---@param set luagent.PathSet
---@param check luagent.PathCheck
---@return luagent.RuleMatch?
local function match_in_set(rules, call, effect, set, check)
  local rule = set:match(check.path)
  if rule then return certain(rule, effect) end
  if check.with_contents then
    local match = match_from_search(rules, effect, call:search(set, check.path, effect.wanted))
    if match then return match end
  end
  if not check.with_copy_of then return nil end
  return match_from_search(rules, effect, call:search_copy(set, check.path, check.with_copy_of))
end

--- Holds an effect against the rules on paths for one access.
---@param rules luagent.Rules
---@param call luagent.JudgedCall
---@param effect luagent.Effect
---@param access "Read"|"Edit"
---@return luagent.RuleMatch?
local function match_access(rules, call, effect, access)
  local sets = call:path_sets(rules)
  local set = sets.anchored[access]
  if not set then return nil end
  local real = call:real_path(effect.path)
  if not real then return possible(rules.path_rules[1], effect) end

  -- A recursive write is held against the Read rules for what is under its path only if it may show those files.
  local with_contents = effect.recursive and (access == calls.ACCESS[effect.kind] or effect.also_reads)
  local source = access == "Edit" and effect.from or nil
  local checks = { { path = real, with_contents = with_contents, with_copy_of = source } }
  local written = paths.normal(effect.path --[[@as string]])
  if written ~= real then table.insert(checks, { path = written, with_copy_of = source }) end

  local outside_root = sets.outside_root[access]
  for _, check in ipairs(checks) do
    local match = match_in_set(rules, call, effect, set, check)
    if not match and outside_root and not paths.inside(check.path, call.place.root) then
      match = match_in_set(rules, call, effect, outside_root, check)
    end
    if match then return match end
  end
  return nil
end

--- Holds an effect on a file against the rules.
---@param rules luagent.Rules
---@param call luagent.JudgedCall
---@param effect luagent.Effect
---@return luagent.RuleMatch?
local function match_file(rules, call, effect)
  local access = calls.ACCESS[effect.kind]
  -- A bare Read or Edit forbids every read or write, but not an argument that only may be a file, nor a `cd`.
  local uses_contents = effect.kind == "read" or effect.kind == "write"
  if uses_contents and rules.tools[access] then return certain(rules.tools[access], effect) end

  if not rules.path_rules[1] then return nil end
  local sees_only_metadata = effect.metadata_only and effect.path and files.kind(effect.path) == "file"
  if sees_only_metadata then return nil end
  for _, governing in ipairs(GOVERNED_BY[access]) do
    local match = match_access(rules, call, effect, governing)
    if match then return match end
  end
  return nil
end

--- Holds a command, or the setting of a variable, against the rules.
---@param rules luagent.Rules
---@param call luagent.JudgedCall
---@param effect luagent.Effect
---@return luagent.RuleMatch?
local function match_command(rules, call, effect)
  local commands = rules:commands(call.place.home)
  local rule = commands:catching(effect.argv)
  if rule then return certain(rule, effect) end
  rule = commands:possibly_catching(effect.argv)
  return rule and possible(rule, effect)
end

---@param rules luagent.Rules
---@param call luagent.JudgedCall
---@param effect luagent.Effect
---@return luagent.RuleMatch?
local function match_effect(rules, call, effect)
  if effect.argv then return match_command(rules, call, effect) end
  if calls.ACCESS[effect.kind] then return match_file(rules, call, effect) end
  -- An "unknown" effect matches no rule: judge.lua deals with it.
  return nil
end

--- A rule that forbids the call without a look at its effects.
---@param rules luagent.Rules
---@param call luagent.JudgedCall
---@return luagent.Rule?
local function rule_for_whole(rules, call)
  -- The CLI cannot work without such a tool, so a wildcard or a function does not forbid it.
  if call.tool.plumbing then return rules.tools[call.tool_name] end
  return rules:for_call(call) or rules:for_exact_line(call)
end

--- Looks for a rule that forbids a call.
---@param rules luagent.Rules A deny list or an ask list.
---@param call luagent.JudgedCall
---@return luagent.RuleMatch? certain The first rule that the call meets.
---@return luagent.RuleMatch? possible The first that it may turn out to meet, among the effects before that.
function M.check(rules, call)
  local rule = rule_for_whole(rules, call)
  if rule then return { rule = rule, subject = call.tool_name, is_certain = true }, nil end
  local first_possible
  for _, effect in ipairs(call.effects) do
    local match = match_effect(rules, call, effect)
    if match and match.is_certain then return match, first_possible end
    first_possible = first_possible or match
  end
  return nil, first_possible
end

return M
