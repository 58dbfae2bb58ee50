--- A guard answers the CLI's hook and permission requests from a script's options. It knows no session, so the same
--- object serves a script, a command hook and a spec.
local calls = require "luagent.guard.calls"
local environments = require "luagent.options.environment"
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local hooks = require "luagent.guard.hooks"
local lazy = require "luagent.base.lazy"
local log = require "luagent.base.log"
local pipeline = require "luagent.guard.pipeline"
local registration = require "luagent.guard.registration"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local verdicts = require "luagent.claude.verdict"
local wire = require "luagent.claude.hook_wire"

local approval = lazy "luagent.guard.approval"
local audit_logs = lazy "luagent.guard.audit"
local builtin = lazy "luagent.claude.tools"
local gates = lazy "luagent.guard.gates"
local messages = lazy "luagent.claude.message"

local M = {}

---@class luagent.Guard
---@field options luagent.Options
---@field chains table<string, luagent.Chain> The script's hooks, by event.
---@field gates? luagent.Gates
---@field audit? luagent.Audit
---@field approval? luagent.Stage[]
---@field report luagent.Report
---@field pending table<string, luagent.PendingCall> By tool use id.
---@field has_other_hooks? fun(event: table): boolean Whether hooks that are not ours may rewrite a call that we have judged.
---@field opening? luagent.Verdict What SessionStart hooks said, which goes with the first prompt.
---@field resuming? luagent.Resuming
local Guard = {}
Guard.__index = Guard

--- Tells `on_error` of a callback that failed or, if there is none or that fails too, the log.
---@param options luagent.Options
---@return luagent.Report
function M.reporter(options)
  return function(who, err, traceback)
    local failure = { callback = who, message = errors.text(err), error = err, traceback = traceback }
    local was_told = options.on_error and task.attempt_watched(pipeline.DEFAULT_TIMEOUT, options.on_error, failure).ok
    if not was_told then log.error("%s failed: %s%s", who, failure.message, traceback and "\n" .. traceback or "") end
  end
end

---@param options luagent.Options
---@param enforce luagent.EnforcedLists
---@return luagent.Gates?
local function gates_for(options, enforce)
  local may_bypass = options.permission_mode == "bypassPermissions" or options.allow_dangerously_skip_permissions
  local lists = { allowed_tools = may_bypass and options.allowed_tools ~= nil, left_out_tools = enforce.left_out_tools }
  if not (options.policy or options.dry_run or lists.allowed_tools or lists.left_out_tools) then return nil end
  local place = {
    root = files.absolute(options.cwd or "."),
    home = environments.of(options).home,
    remote = options.command ~= nil,
  }
  return gates.new(options, place, lists)
end

---@param options luagent.Options
---@param enforce luagent.EnforcedLists
---@return luagent.Guard
local function new(options, enforce)
  local self = setmetatable({ options = options, report = M.reporter(options), pending = {} }, Guard)
  self.chains = hooks.compile(options.hooks)
  self.gates = gates_for(options, enforce)
  self.audit = options.audit and audit_logs.open(options.audit)
  return self
end

--- A guard for a CLI that we start with these options.
---@param options luagent.Options Already resolved.
---@return luagent.Guard
function M.new(options) return new(options, {}) end

--- A guard that also refuses what `tools` and `disallowed_tools` leave out, for where no CLI of ours does that.
---@param options luagent.Options Already resolved.
---@return luagent.Guard
function M.standalone(options)
  local lists_tools = options.tools ~= nil and not options.tools.preset
  return new(options, { left_out_tools = lists_tools or options.disallowed_tools ~= nil })
end

Guard.needs = registration.needs
Guard.registration = registration.hooks
Guard.required_settings = registration.settings

--- Settings by which the CLI's sandbox enforces the policy's denials of editing.
---@return table
function Guard:sandbox_settings() return self.gates and self.gates:sandbox_settings() or {} end

--- Whether the CLI calls the script's hooks of an event for a tool.
---@param event_name string
---@param tool_name string
---@return boolean
function Guard:is_called_for(event_name, tool_name)
  local chain = self.chains[event_name]
  if not chain then return false end
  local takes_any_name = not (chain.names and chain.names[1])
  return takes_any_name or tables.set(chain.names)[tool_name] == true
end

--- Whether the CLI should send us what would prompt a person.
---@return boolean
function Guard:answers_prompts()
  local options = self.options
  if options.permission_prompt_tool_name then return false end
  return (options.can_use_tool or options.on_question or self.chains.PermissionRequest or self.gates) ~= nil
end

--- The commands or edits that run without a prompt, in words.
---@param options luagent.Options
---@return string?
local function unprompted_changes(options)
  if options.permission_mode == "bypassPermissions" then return "any tool under bypassPermissions" end
  for _, name in ipairs(options.allowed_tools or {}) do
    local tool = builtin.tools[name] or {}
    if tool.runs or tool.writes then return name .. ", which allowed_tools approves" end
  end
end

--- Warns a script that counts on `can_use_tool` alone, if commands or edits would never reach that.
function Guard:warn_if_unasked()
  local options = self.options
  local sees_every_call = options.policy or options.dry_run or self.chains.PreToolUse
  if not options.can_use_tool or sees_every_call then return end
  local what = unprompted_changes(options)
  if what then log.warn("can_use_tool is not asked about %s; a PreToolUse hook or a policy sees every call", what) end
end

---@param event table
---@param ctx table
---@param trail? luagent.TrailEntry[] That of the case which this one is part of.
---@return luagent.GuardCase
function Guard:new_case(event, ctx, trail)
  return {
    event = event,
    ctx = ctx,
    report = self.report,
    verdict = verdicts.new { behavior = nil, message = nil }, -- with room for a decision
    trail = trail or self.audit and {},
  }
end

---@return luagent.Stage[]
function Guard:approval_stages()
  self.approval = self.approval or { approval.stage(self.options) }
  return self.approval
end

--- Adds what the SessionStart hooks said to the verdict on the first prompt that goes through.
---@param guard luagent.Guard
---@param case luagent.GuardCase
local function add_opening(guard, case)
  if not guard.opening or case.verdict.behavior == "deny" then return end
  local verdict = verdicts.new(tables.merge(guard.opening))
  verdicts.add(verdict, case.verdict)
  case.verdict = verdict
  guard.opening = nil
end

--- By event: what follows its hooks.
---@type table<string, fun(guard: luagent.Guard, case: luagent.GuardCase)>
local AFTER_HOOKS = {
  PreToolUse = calls.before_call,
  PreSkillShellCommand = calls.before_skill_command,
  PermissionRequest = calls.recheck,
  UserPromptSubmit = add_opening,
}

--- Runs an event's hooks, and all that follows them.
---@param event table
---@param ctx table
---@param trail? luagent.TrailEntry[]
---@return luagent.Verdict
function Guard:decide(event, ctx, trail)
  local case = self:new_case(event, ctx, trail)
  local chain = self.chains[event.hook_event_name]
  if chain then pipeline.run(chain.stages, case) end
  local after_hooks = AFTER_HOOKS[event.hook_event_name]
  if after_hooks then after_hooks(self, case) end
  return case.verdict
end

--- The hook output for an event, whatever goes wrong.
---@param event table
---@param ctx table
---@return table output, luagent.Verdict verdict
function Guard:on_hook(event, ctx)
  local verdict = pipeline.decide_or_fail_closed(self.decide, self, event, ctx)
  return wire.write(event.hook_event_name, verdict), verdict
end

--- The answer to a `can_use_tool` request, whatever goes wrong.
---@param request table
---@param ctx table
---@return table answer, luagent.Verdict verdict
function Guard:on_permission(request, ctx)
  local event = calls.prompt_event(self, request, ctx)
  local verdict = pipeline.decide_or_fail_closed(calls.at_prompt, self, event, ctx)
  if verdict.stop then verdict.interrupt = true end
  return verdicts.permission(verdict), verdict
end

--- Is given each message with the results of tools.
---@param msg table
---@param ctx table
function Guard:on_outcome(msg, ctx)
  for _, result in ipairs(messages.blocks(msg, "tool_result")) do
    self.pending[result.tool_use_id or ""] = nil
  end
  if not self.audit then return end
  local ok, err = pcall(self.audit.finished, self.audit, msg, ctx)
  if not ok then self.report("audit", err) end
end

function Guard:close()
  if not self.audit then return end
  local ok, err = pcall(self.audit.close, self.audit)
  if not ok then self.report("audit", err) end
end

return M
