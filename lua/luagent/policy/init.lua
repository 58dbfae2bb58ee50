--- `agent.policy`: rules that see every tool call. To follow how a call is judged, read judge.lua first.
---
---     judge.lua        the order in which the lists decide
---     calls.lua        takes a call apart into effects: what it runs, reads and writes (shell/ does so for commands)
---     forbidding.lua   holds those against the deny and ask lists
---     allowing.lua     holds those against the allow list
---     rules.lua        one list, compiled
---     rule_kinds.lua   reads the text of each kind of rule; a new kind goes here
---     commands.lua     matches rules on commands, with spellings.lua
---     path_rules.lua   says which paths a rule on paths is for
---     presets.lua      the rules of the ready-made policies
---     exports.lua      a policy's denials, in forms that the CLI enforces
local exports = require "luagent.policy.exports"
local files = require "luagent.system.files"
local judge = require("luagent.policy.judge").judge
local lazy = require "luagent.base.lazy"
local paths = require "luagent.system.paths"
local rules = require "luagent.policy.rules"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"

local builtin = lazy "luagent.claude.tools"
local presets = lazy "luagent.policy.presets"

---@alias luagent.Decision "allow"|"ask"|"deny"|"pass"
---@alias luagent.PolicyRule string|fun(tool_name: string, input: table, ctx: table): any

--- Rules that decide which tool calls run, which need approval and which never run.
---@class luagent.Policy
---@field settings luagent.PolicySettings Internal. What it was made from.
---@field allow luagent.Rules Internal.
---@field ask luagent.Rules Internal.
---@field deny luagent.Rules Internal.
---@field default "deny"|"ask"|"pass" The decision for a call that no rule decides.
---@field root? string Where relative paths in rules start, as an absolute path, if the settings gave one.
---@field has_paths boolean Internal. Some rule is on paths.
---@field restricts_commands boolean Internal. Some rule could be broken by a part of a command line.
local Policy = { __name = "luagent.Policy" }
Policy.__index = Policy

local SETTINGS = typecheck.record("luagent.PolicySettings", {
  { "allow", "luagent.PolicyRule[]?", "Calls that run without a prompt.", check = "any[]" },
  { "ask", "luagent.PolicyRule[]?", "Calls that need approval, even if a rule allows them.", check = "any[]" },
  { "deny", "luagent.PolicyRule[]?", "Calls that never run.", check = "any[]" },
  {
    "default",
    "'deny'|'ask'|'pass'?",
    'For a call that no rule decides: "deny" if there is an allow list, else "pass".',
  },
  { "root", "string?", "Where relative paths in rules start; by default, the folder that the run started in." },
})

local LISTS = { "allow", "ask", "deny" }

--- A caller's `ctx`, with its folders filled in.
---@class luagent.PolicyPlace: luagent.RulePlace
---@field cwd string
---@field remote? boolean The files are on another machine.
---@field in_any_project? boolean For `unreadable`: paths under the root are to be relative.

local M = {}

---@param settings luagent.PolicySettings
---@return "deny"|"ask"|"pass"
local function default_of(settings)
  if settings.default then return settings.default end
  return settings.allow and "deny" or "pass"
end

--- Whether a deny list or an ask list has a rule, other than one on paths, that a part of a command line could break.
---@param list luagent.Rules
---@return boolean
local function forbids_commands(list) return list.has_commands or list.tools.Edit ~= nil or list.tools.Read ~= nil end

--- Makes a policy from lists of rules. A deny rule beats an ask rule, which beats an allow rule.
--- Raises an `options` error for a rule that could never match.
---@param settings luagent.PolicySettings
---@return luagent.Policy
function M.new(settings)
  settings = typecheck.settings(settings, SETTINGS.fields, "the policy")
  local root = settings.root and files.absolute(settings.root)
  local allow = rules.compile(settings.allow, "allow")
  local ask = rules.compile(settings.ask, "ask")
  local deny = rules.compile(settings.deny, "deny")
  local has_paths = #allow.path_rules + #ask.path_rules + #deny.path_rules > 0
  return setmetatable({
    settings = settings,
    root = root,
    default = default_of(settings),
    allow = allow,
    ask = ask,
    deny = deny,
    has_paths = has_paths,
    restricts_commands = has_paths or forbids_commands(ask) or forbids_commands(deny),
  }, Policy)
end

--- A copy of `ctx` in which `cwd`, `root` and `home` are all given.
---@param policy luagent.Policy
---@param ctx? table
---@return luagent.PolicyPlace
local function place_of(policy, ctx)
  local place = tables.merge(ctx)
  local root = files.absolute(policy.root or place.root or place.cwd or ".")
  place.cwd = paths.normal(files.absolute(place.cwd or root))
  place.home = place.home or os.getenv "HOME" or "/"
  -- The links of this machine say nothing about the files of another.
  local real_root = not place.remote and paths.real(root)
  place.root = real_root or paths.normal(root)
  return place
end

--- What the policy says about a call, and why. It does not run the call.
--- Raises an `options` error if a function in the policy returns a table, and whatever such a function raises.
---@param tool_name string
---@param input? table The tool's input, as the model would give it.
---@param ctx? { cwd?: string, root?: string, home?: string } Where it is made. The policy's functions get this.
---@return luagent.Decision decision "pass" leaves the call to the CLI's own permissions.
---@return string reason The rule that decided, or the part of the call that no rule allows.
---@return boolean? unclear True if it asks because it cannot judge the call.
function Policy:check(tool_name, input, ctx)
  typecheck.check(tool_name, "string", "the tool's name")
  return judge(self, builtin.aliases[tool_name] or tool_name, input or {}, place_of(self, ctx))
end

--- A new policy with more rules, or another default or root. This one does not change.
---@param more? luagent.PolicySettings Its lists are added to this policy's; `default` and `root` are replaced.
---@return luagent.Policy
function Policy:with(more)
  local checked = typecheck.settings(more, SETTINGS.fields, "the policy")
  local settings = tables.merge(self.settings, { default = self.default }, checked)
  for _, name in ipairs(LISTS) do
    settings[name] = tables.join(self.settings[name], more and more[name])
  end
  return M.new(settings)
end

--- The input of a Grep call, changed to leave out the files that may not be read; nil if there are none.
---@param input table
---@param ctx table
---@return table?
---@nodoc
function Policy:narrow_search(input, ctx) return exports.narrow_search(self, input, place_of(self, ctx)) end

--- The policy's denials of reading, as rules for the CLI's settings: the CLI also reads files without a tool call.
---@param ctx table
---@return string[]
---@nodoc
function Policy:unreadable(ctx) return exports.unreadable(self, place_of(self, ctx)) end

--- The policy's denials of editing, as paths for the CLI's sandbox.
---@param ctx table
---@return string[]
---@nodoc
function Policy:unwritable(ctx) return exports.unwritable(self, place_of(self, ctx)) end

--- Whether an allow list has a rule for some tool that writes files.
---@param allow luagent.Rules
---@return boolean
local function allows_writing(allow)
  for name, tool in pairs(builtin.tools) do
    if tool.writes and (allow.accesses[name] or allow.tools[name]) then return true end
  end
  return false
end

--- A policy that lets an agent look and change nothing. It has no network, and reads only under the root.
---@param more? luagent.PolicySettings More rules, as for `policy:with`. They may allow some edits.
---@return luagent.Policy
function M.read_only(more)
  -- The preset's denial of all edits would beat an allow rule, so it gives way to the denials of `confined`.
  local deny = presets.read_only.deny
  if allows_writing(M.new(more or {}).allow) then deny = presets.confined.deny end
  return M.new({ allow = presets.read_only.allow, deny = deny }):with(more)
end

--- A policy that lets an agent read, edit and move files in one folder, and nowhere else.
---@param folder? string By default, the folder that the run started in.
---@param more? luagent.PolicySettings More rules, as for `policy:with`.
---@return luagent.Policy
function M.confined(folder, more)
  typecheck.check(folder or ".", "string", "the folder")
  return M.new(presets.confined):with(tables.merge(more, { root = folder }))
end

return M
