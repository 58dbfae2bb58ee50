--- The ways in which the CLI says that a turn failed, as errors, and whose failure each one is.
local errors = require "luagent.base.errors"

local M = {}

--- Whose failure an error is, among the jobs of a pool.
---@alias luagent.FailureScope
---| "job" # this job's own
---| "passing" # a later try may work
---| "suspect" # it may be every job's, or this one may have been singled out
---| "everyone" # certainly every job's

--- Each value of an assistant message's `error`. A spec holds this table against the official SDK's types.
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

-- The HTTP statuses that find fault with what one request holds.
local ABOUT_THE_REQUEST = { [400] = true, [413] = true, [422] = true }

local KIND_BY_SUBTYPE = {
  error_max_turns = "max_turns",
  error_max_budget_usd = "budget",
  error_max_structured_output_retries = "structured_output",
}

local HOW_TO_SIGN_IN = "Run `claude auth login`, or set ANTHROPIC_API_KEY to a valid key"

---@param detail string
---@param status? integer
---@return luagent.Error
function M.auth_error(detail, status)
  local message = ("Claude Code cannot sign in (%s). %s"):format(detail, HOW_TO_SIGN_IN)
  if status == 403 then
    message = ("the API forbids this request (%s). If it forbids every one: %s"):format(detail, HOW_TO_SIGN_IN)
  end
  return errors.new("auth", message, { status = status, retryable = false, reason = "authentication_failed" })
end

---@param status? integer
---@param reason? string
---@return boolean
local function is_retryable(status, reason)
  if status then return status == 408 or status == 429 or status >= 500 end
  return M.SCOPE_BY_REASON[reason or "unknown"] == "passing"
end

--- When a subscription's usage limit resets, in seconds since 1970, if that limit is what a message reports.
---@param report table
---@return number?
local function reset_time(report)
  local limit = (report.api_error_params or {}).rate_limit_info or {}
  return limit.status == "rejected" and limit.resetsAt or nil
end

---@param text string
---@param status? integer
---@param report table
---@return luagent.Error
local function api_error(text, status, report)
  local resets_at = reset_time(report)
  if resets_at then
    text = ("%s (the usage limit resets at %s)"):format(text, os.date("!%Y-%m-%d %H:%M UTC", math.ceil(resets_at)))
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
  if KIND_BY_SUBTYPE[result.subtype] then return errors.new(KIND_BY_SUBTYPE[result.subtype], text) end
  if status or report.error or result.terminal_reason == "api_error" then return api_error(text, status, report) end
  return errors.new("execution", text)
end

--- Whose failure it is when a job that has begun ends with this error.
---@param err luagent.Error
---@return luagent.FailureScope
function M.scope(err)
  if err.resets_at then return "everyone" end
  if err.unreachable or err.kind == "auth" then return "suspect" end
  if err.kind == "process" or err.retryable then return "passing" end
  if err.kind ~= "api" then return "job" end
  local is_about_request = not err.status or ABOUT_THE_REQUEST[err.status]
  return is_about_request and M.SCOPE_BY_REASON[err.reason] ~= "suspect" and "job" or "suspect"
end

return M
