--- The way of a tool call through the stages. The CLI asks about it once before it may run, and again if it would
--- prompt a person:
---
---     PreToolUse          hooks, the verdict on a deferred call, gates, audit
---     PermissionRequest   hooks, approval, the gates again on an input that was rewritten, audit
local builtin = require "luagent.claude.tools"
local json = require "luagent.base.json"
local pipeline = require "luagent.guard.pipeline"
local tables = require "luagent.base.tables"
local verdicts = require "luagent.claude.verdict"

local M = {}

--- What PreToolUse made of a call that may yet prompt.
---@class luagent.PendingCall
---@field event table
---@field input table
---@field behavior? string
---@field is_forced? boolean It prompts only so that we see its final input.

--- The verdict on a call that was deferred in an earlier query.
---@class luagent.Resuming
---@field tool_use_id string
---@field verdict luagent.Verdict
---@field seen? boolean The CLI has brought that call up.

--- Puts the verdict on a deferred call in the place of the hooks' `defer`. Returns whether this is that call.
---@param resuming luagent.Resuming
---@param case luagent.GuardCase
---@return boolean
local function apply_deferred_verdict(resuming, case)
  local verdict = case.verdict
  if resuming.tool_use_id ~= case.ctx.tool_use_id then
    -- The verdict is for another call, so this one goes on waiting.
    if not resuming.seen and verdict.behavior ~= "deny" then verdict.behavior = "defer" end
    return false
  end
  resuming.seen = true
  if verdict.behavior ~= "deny" then verdict.behavior = nil end
  -- The verdict belongs on the trail even when a hook's deny beats it.
  local stage = { name = "resume_deferred", runs_after_deny = true, run = function() return resuming.verdict end }
  pipeline.run({ stage }, case)
  return true
end

--- Keeps what the prompt will need to know of a call.
---@param guard luagent.Guard
---@param case luagent.GuardCase
local function prepare_prompt(guard, case)
  local event, verdict = case.event, case.verdict
  -- Only the prompt sees the input that hooks from settings files leave, so with those every call is decided there.
  local is_forced = guard.gates and guard.has_other_hooks and guard.has_other_hooks(event)
  local may_prompt = is_forced or verdict.behavior ~= "allow" or event.tool_name == builtin.QUESTION
  if not may_prompt then return end
  guard.pending[event.tool_use_id or ""] = {
    event = event,
    input = verdict.updated_input or event.tool_input,
    behavior = verdict.behavior,
    is_forced = is_forced,
  }
  if is_forced then verdict.behavior = "ask" end
end

--- What follows the PreToolUse hooks.
---@param guard luagent.Guard
---@param case luagent.GuardCase
function M.before_call(guard, case)
  local verdict = case.verdict
  local was_deferred = guard.resuming and apply_deferred_verdict(guard.resuming, case)
  if guard.gates and verdict.behavior ~= "deny" then
    local judged = guard.gates:judge(case, { input = verdict.updated_input or case.event.tool_input })
    -- The verdict on a deferred call is the answer to the policy's ask.
    if was_deferred and judged.behavior == "ask" then judged.behavior = nil end
    verdicts.add(verdict, judged)
  end
  if guard.audit then pipeline.run(guard.audit.before_stages, case) end

  local is_stopped = verdict.behavior == "deny" or verdict.behavior == "defer"
  if (guard.gates or guard.audit) and not is_stopped then prepare_prompt(guard, case) end
end

--- What follows the PreSkillShellCommand hooks. The command is judged as a call of its tool would be, but nobody can be
--- asked about it.
---@param guard luagent.Guard
---@param case luagent.GuardCase
function M.before_skill_command(guard, case)
  if case.verdict.behavior == "deny" then return end
  local as_call = guard:decide(tables.merge(case.event, { hook_event_name = "PreToolUse" }), case.ctx, case.trail)
  local would_wait = as_call.behavior == "ask" or as_call.behavior == "defer"
  if as_call.behavior == "deny" then
    verdicts.add(case.verdict, verdicts.make.deny(as_call.message))
  elseif would_wait or as_call.updated_input then
    verdicts.add(
      case.verdict,
      verdicts.make.deny "A command in a skill's text cannot wait for approval, or be rewritten."
    )
  end
end

--- An input that was rewritten at the prompt meets the gates again. Only their denials count by then.
---@param guard luagent.Guard
---@param case luagent.GuardCase
function M.recheck(guard, case)
  local verdict = case.verdict
  if not (guard.gates and verdict.updated_input and verdict.behavior == "allow") then return end
  -- Nobody has approved an input that has changed, so that is denied if it cannot be judged.
  local has_changed = json.encode(verdict.updated_input) ~= json.encode(case.event.tool_input)
  local judged = guard.gates:judge(case, { input = verdict.updated_input, prompt_is_over = has_changed })
  if judged.behavior ~= "deny" then judged = verdicts.new { updated_input = judged.updated_input } end
  verdicts.add(verdict, judged)
end

--- For a call that prompts only so that we see its final input: what would have been decided without that prompt.
---@param guard luagent.Guard
---@param case luagent.GuardCase
---@param pending luagent.PendingCall
---@return luagent.Verdict
local function decide_forced(guard, case, pending)
  local input = case.event.tool_input
  local verdict = verdicts.new { behavior = pending.behavior }
  if json.encode(input) ~= json.encode(pending.input) then
    verdict = guard.gates:judge(case, { event = pending.event, input = input })
    if pending.behavior == "ask" and verdict.behavior ~= "deny" then verdict.behavior = "ask" end
  end
  if not verdict.behavior and guard.gates:would_not_prompt(pending.event, input, case.ctx) then
    verdict.behavior = "allow"
  end
  -- A question or a plan needs an answer, however the call is approved.
  local needs_answer = verdict.behavior == "allow" and case.ctx.requires_user_interaction
  -- With no decision, the call goes on to the hooks and `can_use_tool`.
  if verdict.behavior == "ask" or needs_answer then verdict.behavior = nil end
  return verdict
end

--- A `can_use_tool` request as a PermissionRequest event.
---@param guard luagent.Guard
---@param request table
---@param ctx table
---@return table
function M.prompt_event(guard, request, ctx)
  local event = { hook_event_name = nil, tool_name = request.tool_name, tool_input = nil }
  local needs_all_fields = guard.gates or guard.audit or guard.chains.PermissionRequest
  if needs_all_fields then
    local pending = guard.pending[request.tool_use_id or ""]
    event = tables.merge({ session_id = ctx.session and ctx.session.id }, pending and pending.event, request)
    event.subtype = nil
    event.input = nil
    event.session = nil
    event.job = nil
  end
  event.hook_event_name = "PermissionRequest"
  event.tool_input = request.input
  return event
end

--- Decides a call that would prompt a person.
---@param guard luagent.Guard
---@param event table From `prompt_event`.
---@param ctx table
---@return luagent.Verdict
function M.at_prompt(guard, event, ctx)
  local case = guard:new_case(event, ctx)
  local pending = guard.pending[event.tool_use_id or ""]
  if pending and pending.is_forced then case.verdict = decide_forced(guard, case, pending) end
  if not case.verdict.behavior and guard.chains.PermissionRequest then
    verdicts.add(case.verdict, guard:decide(event, ctx, case.trail))
  end
  if not case.verdict.behavior then
    pipeline.run(guard:approval_stages(), case)
    M.recheck(guard, case)
  end
  if guard.audit then pipeline.run(guard.audit.prompt_stages, case) end
  return case.verdict
end

return M
