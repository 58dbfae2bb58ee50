--- What a result means. The CLI calls many failures a success.
local errors = require "luagent.errors"
local verdicts = require "luagent.verdict"

local M = {}

local kinds = {
  error_max_turns = "max_turns",
  error_max_budget_usd = "budget",
  error_max_structured_output_retries = "structured_output",
}

---@param detail string
---@param status? integer
---@return luagent.Error
function M.auth_error(detail, status)
  local message = "Claude Code cannot sign in (%s). Run `claude auth login`, or set ANTHROPIC_API_KEY to a valid key"
  return errors.new("auth", message:format(detail), { status = status, retryable = false })
end

--- The error for a result that the CLI marks as failed.
---@param result table
---@param api_error? string The `error` of the last assistant message.
---@return luagent.Error
function M.failure(result, api_error)
  local status = result.api_error_status
  local text = result.errors and result.errors[1] and table.concat(result.errors, "; ")
    or result.result
    or result.subtype
    or "the turn failed"
  if status == 401 or api_error == "authentication_failed" then return M.auth_error(text, status) end
  if kinds[result.subtype] then return errors.new(kinds[result.subtype], text) end
  if status or api_error or result.terminal_reason == "api_error" then
    local retryable = status and (status == 408 or status == 429 or status >= 500)
      or not status
        and (api_error == nil or api_error == "server_error" or api_error == "rate_limit" or api_error == "unknown")
    return errors.new("api", text, { status = status, retryable = retryable })
  end
  return errors.new("execution", text)
end

---@param result table
---@param stream luagent.Stream
---@return string
local function status_of(result, stream)
  local reason = result.terminal_reason or ""
  if reason == "tool_deferred" or result.deferred_tool_use then return "deferred" end
  local cut_short = reason:find "^aborted" or reason == "hook_stopped" or reason == "stop_hook_prevented"
  if stream.cut_short or cut_short and (stream.interrupted or not result.is_error) then return "interrupted" end
  return "completed"
end

--- Sets a result's `status`, and returns the error that it stands for, if any.
---@param result table
---@param stream luagent.Stream
---@param validate? fun(value: any): boolean, string?
---@return luagent.Error?
function M.judge(result, stream, validate)
  result.status = status_of(result, stream)
  if result.num_turns == 0 and (stream.blocked or not result.local_command and result.text:find "blocked by hook") then
    return errors.new("blocked", stream.blocked and verdicts.reason(stream.blocked) or result.text)
  end
  if result.status == "interrupted" then return nil end
  if result.is_error or (result.subtype or "success") ~= "success" then return M.failure(result, stream.api_error) end
  if not validate or result.status ~= "completed" or stream.is_command then return nil end
  if result.structured_output == nil then
    return errors.new("structured_output", "the model answered without the structured output that was asked for")
  end
  local valid, why = validate(result.structured_output)
  if not valid then return errors.new("structured_output", "the output does not match its schema: " .. why) end
end

return M
