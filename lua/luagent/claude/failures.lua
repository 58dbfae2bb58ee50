--- Turns the CLI's reports of a failed turn into errors, and tells a pool how many of its jobs an error affects.
local errors = require "luagent.base.errors"

local M = {}

--- Which of a pool's jobs an error affects.
---@alias luagent.FailureScope
---| "job" # only this job
---| "passing" # the failure is transient, so a later try may work
---| "suspect" # perhaps every job, or perhaps the API refuses this one alone
---| "everyone" # certainly every job

--- The scope for each value of an assistant message's `error`. A spec compares the keys with the official SDK's types.
---@type table<string, luagent.FailureScope>
M.SCOPE_BY_REASON = {
  authentication_failed = "suspect",
  oauth_org_not_allowed = "suspect",
  account_on_hold = "suspect",
  verification_required = "suspect",
  billing_error = "suspect",
  cloud_credential_error = "suspect",
  model_not_found = "suspect",
  rate_limit = "passing",
  overloaded = "passing",
  server_error = "passing",
  unknown = "passing",
  invalid_request = "job",
  max_output_tokens = "job",
}

-- The HTTP statuses that blame the contents of one request.
local BAD_REQUEST_STATUSES = { [400] = true, [413] = true, [422] = true }

-- The error kind for each subtype of result that has a kind of its own.
local KIND_BY_SUBTYPE = {
  error_max_turns = "max_turns",
  error_max_budget_usd = "budget",
  error_max_structured_output_retries = "structured_output",
}

local HOW_TO_SIGN_IN = "Run `claude auth login`, or set ANTHROPIC_API_KEY to a valid key"

--- The `auth` error, with advice on how to sign in.
---@param detail string What the CLI said.
---@param status? integer The HTTP status.
---@return luagent.Error
function M.auth_error(detail, status)
  local message = ("Claude Code cannot sign in (%s). %s"):format(detail, HOW_TO_SIGN_IN)
  if status == 403 then
    message = ("the API forbids this request (%s). If it forbids every one: %s"):format(detail, HOW_TO_SIGN_IN)
  end
  return errors.new("auth", message, { status = status, retryable = false, reason = "authentication_failed" })
end

---@param status? integer The HTTP status.
---@param reason? string An assistant message's `error`.
---@return boolean
local function is_retryable(status, reason)
  if status then return status == 408 or status == 429 or status >= 500 end
  return M.SCOPE_BY_REASON[reason or "unknown"] == "passing"
end

--- When a subscription's usage limit resets, in seconds since 1970, if that limit is what a message reports.
---@param report table The assistant message in which the CLI reported an error of the API.
---@return number?
local function reset_time(report)
  local params = report.api_error_params or {}
  local limit = params.rate_limit_info or {}
  if limit.status ~= "rejected" then return nil end
  return limit.resetsAt
end

---@param text string
---@param status? integer The HTTP status.
---@param report table The assistant message in which the CLI reported the error.
---@return luagent.Error
local function api_error(text, status, report)
  local resets_at = reset_time(report)
  if resets_at then
    local date = os.date("!%Y-%m-%d %H:%M UTC", math.ceil(resets_at))
    text = ("%s (the usage limit resets at %s)"):format(text, date)
  end
  return errors.new("api", text, {
    status = status,
    reason = report.error,
    resets_at = resets_at,
    retryable = not resets_at and is_retryable(status, report.error),
    unreachable = report.api_error == "connection_failed" or nil,
  })
end

--- The error for a result that the CLI marks as failed.
---@param result table
---@param report? table The assistant message in which the CLI reported an error of the API.
---@return luagent.Error
function M.from_result(result, report)
  report = report or {}
  local status = result.api_error_status
  local text = result.result or result.subtype or "the turn failed"
  if result.errors and result.errors[1] then text = table.concat(result.errors, "; ") end

  if status == 401 or report.error == "authentication_failed" then return M.auth_error(text, status) end

  local kind = KIND_BY_SUBTYPE[result.subtype]
  if kind then return errors.new(kind, text) end

  local is_from_api = status or report.error or result.terminal_reason == "api_error"
  if is_from_api then return api_error(text, status, report) end
  return errors.new("execution", text)
end

--- Which jobs are affected when a job that has begun ends with this error.
---@param err luagent.Error
---@return luagent.FailureScope
function M.scope(err)
  if err.resets_at then return "everyone" end
  if err.unreachable or err.kind == "auth" then return "suspect" end
  if err.kind == "process" or err.retryable then return "passing" end
  if err.kind ~= "api" then return "job" end
  if err.status and not BAD_REQUEST_STATUSES[err.status] then return "suspect" end
  if M.SCOPE_BY_REASON[err.reason] == "suspect" then return "suspect" end
  return "job"
end

return M
