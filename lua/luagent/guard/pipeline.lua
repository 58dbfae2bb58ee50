--- The runner of guard stages. Hooks, the policy, the dry run, approval and the audit log are all stages, and only this
--- file copies their input, limits their time, fails closed for them and notes what they said.
local errors = require "luagent.base.errors"
local events = require "luagent.claude.hook_events"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local task = require "luagent.task"
local verdicts = require "luagent.claude.verdict"

local tool_output = lazy "luagent.claude.tool_output"

local M = {}

--- How long a stage may take, unless it says otherwise.
M.DEFAULT_TIMEOUT = 30

local WITHHELD = "[The output was withheld because a hook failed.]"

---@class luagent.Stage
---@field name string For the trail and for `on_error`.
---@field title? string What the model is told has failed; by default, the name.
---@field run fun(event: table, ctx: table, case: luagent.GuardCase): luagent.Verdict? Gets its own copy of the event.
---@field applies? fun(event: table): any Whether it runs at all. This is our code, so it gets the event itself.
---@field timeout? number Seconds. One that may wait for a person has none, nor has one that waits only in `M.tell`.
---@field runs_after_deny? boolean
---@field observes? boolean It only keeps a record, so it is in no trail and gets no copy.
---@field off_trail? boolean It is a detail of another stage, so the trail leaves it out.

--- What one stage said, for the audit log.
---@class luagent.TrailEntry
---@field guard string
---@field verdict? luagent.Verdict
---@field failure? string

--- Is told of each callback that failed.
---@alias luagent.Report fun(who: string, err: any, traceback: string?)

--- One event on its way through some stages.
---@class luagent.GuardCase
---@field event table As the CLI sent it. It is never changed.
---@field ctx table
---@field report luagent.Report
---@field verdict luagent.Verdict What the stages so far add up to.
---@field trail? luagent.TrailEntry[] Kept only for an audit log.
---@field input? table The tool's input, if it is not the event's any more.
---@field prompt_is_over? boolean Nobody can be asked about the call any more.

--- What stands in for the answer of something that failed: a deny on an event that gates, and after a tool, an output
--- that holds nothing of the original.
---@param event_name string
---@param event table
---@param who string
---@return luagent.Verdict?
function M.fallback(event_name, event, who)
  if events[event_name].gate then return verdicts.make.deny(("Blocked, because %s failed."):format(who)) end
  if event_name ~= "PostToolUse" then return nil end
  return verdicts.new { output = tool_output.as_text(event.tool_name, event.tool_response, WITHHELD) }
end

--- A copy of the event, with what earlier stages have rewritten.
---@param case luagent.GuardCase
---@return table
local function copy_event(case)
  local event = json.copy(case.event)
  local input = case.verdict.updated_input or case.input
  if input then event.tool_input = json.copy(input) end
  if case.verdict.output then event.tool_response = json.copy(case.verdict.output) end
  return event
end

---@param stage luagent.Stage
---@param case luagent.GuardCase
---@return luagent.Verdict?
local function run_stage(stage, case)
  local event = stage.observes and case.event or copy_event(case)
  local attempt = task.attempt_watched(stage.timeout, stage.run, event, case.ctx, case)
  local verdict, failure
  if attempt.ok then
    verdict = attempt.value
  else
    case.report(stage.name, attempt.error, attempt.traceback)
    verdict = M.fallback(case.event.hook_event_name, case.event, stage.title or stage.name)
    failure = errors.text(attempt.error)
  end
  local is_on_trail = case.trail and not (stage.observes or stage.off_trail)
  if is_on_trail then table.insert(case.trail, { guard = stage.name, verdict = verdict, failure = failure }) end
  return verdict
end

--- Runs stages in order, and adds what each says to the case's verdict. On an event that gates, a deny is final.
---@param stages luagent.Stage[]
---@param case luagent.GuardCase
---@return luagent.Verdict
function M.run(stages, case)
  local total = case.verdict
  local can_be_blocked = events[case.event.hook_event_name].gate
  for position = 1, #stages do
    local stage = stages[position]
    local is_too_late = can_be_blocked and total.behavior == "deny" and not stage.runs_after_deny
    if not is_too_late and (not stage.applies or stage.applies(case.event)) then
      local verdict = run_stage(stage, case)
      if verdict then verdicts.add(total, verdict) end
      if can_be_blocked and total.stop then verdicts.add(total, verdicts.make.deny(total.stop)) end
    end
  end
  return total
end

--- Runs the code that joins stages together. If that code itself fails, the event fails closed too.
---@param decide fun(guard: luagent.Guard, event: table, ctx: table): luagent.Verdict
---@param guard luagent.Guard
---@param event table
---@param ctx table
---@return luagent.Verdict
function M.decide_or_fail_closed(decide, guard, event, ctx)
  local ok, verdict = pcall(decide, guard, event, ctx)
  if ok then return verdict end
  if task.current().cancelled then error(verdict, 0) end
  guard.report(("the %s guard"):format(event.hook_event_name), verdict)
  return M.fallback(event.hook_event_name, event, "a guard") or verdicts.new {}
end

--- Calls a function of the script's that decides nothing, with a copy of a value and under the default time limit. Raises
--- if it fails.
---@param callback function
---@param value any
function M.tell(callback, value) task.attempt_watched(M.DEFAULT_TIMEOUT, callback, json.copy(value)):await() end

return M
