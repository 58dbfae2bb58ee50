--- What a result means. The CLI calls many failures a success, and one kind of success a failure.
local errors = require "luagent.base.errors"
local failures = require "luagent.claude.failures"
local json = require "luagent.base.json"
local tables = require "luagent.base.tables"
local verdicts = require "luagent.claude.verdict"

local M = {}

-- The reasons for which a reply stops before its end.
local UNFINISHED = tables.set "max_tokens model_context_window_exceeded pause_turn refusal"

---@param result table
---@param stream luagent.Stream
---@return string
local function status_of(result, stream)
  local reason = result.terminal_reason or ""
  if reason == "tool_deferred" or result.deferred_tool_use then return "deferred" end
  if stream.lacks_last_result then return "interrupted" end
  local was_stopped = reason:find "^aborted" or reason == "hook_stopped" or reason == "stop_hook_prevented"
  if was_stopped and (stream.stop_requested or not result.is_error) then return "interrupted" end
  return "completed"
end

--- Whether the CLI marks a finished turn as failed only because auto mode could not check some of its calls.
---@param result table
---@return boolean
local function only_has_unchecked_calls(result)
  if result.terminal_reason ~= "completed" or result.subtype ~= "success" then return false end
  for _, denial in ipairs(result.permission_denials or {}) do
    if denial.auto_mode_unchecked then return true end
  end
  return false
end

---@param result table
---@param stream luagent.Stream
---@return luagent.Error?
local function blocked_prompt(result, stream)
  if result.num_turns ~= 0 then return nil end
  if stream.blocked_by then return errors.new("blocked", verdicts.reason(stream.blocked_by)) end
  if not result.local_command and result.text:find "blocked by hook" then return errors.new("blocked", result.text) end
end

---@param result table
---@param validate fun(value: any): boolean, string?
---@return luagent.Error?
local function output_problem(result, validate)
  if result.structured_output == nil then
    return errors.new("structured_output", "the model answered without the structured output that was asked for")
  end
  local valid, why = validate(result.structured_output)
  if not valid then return errors.new("structured_output", "the output does not match its schema: " .. why) end
end

--- Adds to a result what its query has counted along the way.
---@param result table
---@param stream luagent.Stream
function M.add_totals(result, stream)
  result.cost_usd = stream.ledger.spent
  result.permission_decisions = stream.decisions
  result.prompt_uuid = stream.uuid
  result.subagents = stream.tally and stream.tally:report(result, stream) or json.array()
end

---@param result table
---@return luagent.Deferred
local function deferred_call(result)
  local call = result.deferred_tool_use or {}
  return { session_id = result.session_id, tool_use_id = call.id, tool_name = call.name, input = call.input }
end

--- Sets a result's `status`, `text` and `deferred`, and returns the error that it stands for, if any.
---@param result table
---@param stream luagent.Stream
---@param validate? fun(value: any): boolean, string?
---@return luagent.Error?
function M.judge(result, stream, validate)
  if only_has_unchecked_calls(result) then result.is_error = false end
  local failed = result.is_error or (result.subtype or "success") ~= "success"
  result.status = status_of(result, stream)
  local has_answer = result.status == "completed" and not failed
  rawset(result, "text", has_answer and stream.answer:text_of(result) or result.text)
  if result.status == "deferred" then result.deferred = deferred_call(result) end

  local blocked = blocked_prompt(result, stream)
  if blocked then return blocked end
  if result.status == "interrupted" then return stream.stopped_by end
  if failed then return failures.from_result(result, stream.error_report) end
  if result.status ~= "completed" or stream.is_command then return nil end
  if UNFINISHED[result.stop_reason] then
    return errors.new("execution", "the answer is not whole: the model stopped with " .. result.stop_reason)
  end
  return validate and output_problem(result, validate)
end

return M
