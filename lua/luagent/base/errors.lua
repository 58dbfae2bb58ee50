--- Errors are tables, so that a script can tell their kinds apart.
local lazy = require "luagent.base.lazy"

local json = lazy "luagent.base.json"

local M = {}

---@alias luagent.ErrorKind
---| "options" # a mistake in what the script passed
---| "cli_not_found"
---| "process" # the CLI died
---| "protocol" # the CLI refused a request, or said something that makes no sense
---| "timeout"
---| "cancelled"
---| "auth"
---| "api"
---| "blocked" # a hook refused the prompt
---| "execution"
---| "max_turns"
---| "budget"
---| "structured_output"
---| "limit"
---| "conflict" # the conversation has another writer
---| "replay" # the script did something else than was recorded
---| "io" # a file, a command or a connection of the script's own

---@class luagent.Error
---@field kind luagent.ErrorKind
---@field message string
---@field result? luagent.Result The failed result, if the CLI sent one.
---@field status? integer The HTTP status.
---@field retryable? boolean Whether trying again later may work.
---@field reason? string The CLI's word for an error of the API, such as "billing_error".
---@field resets_at? number When a subscription's usage limit resets, in seconds since 1970.
---@field unreachable? boolean The API could not be reached.
---@field owner? string Whose budget is spent, if not the conversation's.
---@field session_id? string Of the query that failed.
---@field cost_usd? number What that query cost.
---@field version? string Of a CLI that is too old.
---@field exit_code? integer
---@field signal? integer
---@field stderr? string The end of the CLI's stderr.
local Error = {}

function Error:__tostring() return self.kind .. ": " .. self.message end

function Error.__concat(a, b) return tostring(a) .. tostring(b) end

---@param kind luagent.ErrorKind
---@param message string
---@param fields? table
---@return luagent.Error
function M.new(kind, message, fields)
  fields = fields or {}
  fields.kind, fields.message = kind, message
  return setmetatable(fields, Error)
end

---@param kind luagent.ErrorKind
---@param format string
function M.raise(kind, format, ...) error(M.new(kind, format:format(...)), 0) end

--- The error for a conversation that has another writer.
---@param id string
---@return luagent.Error
function M.conflict(id)
  local advice = "close that session first, or go on with fork_session"
  return M.new(
    "conflict",
    ("another session is writing conversation %s, or has gone on with it; %s"):format(id, advice)
  )
end

---@param value any
---@param kind? luagent.ErrorKind
---@return boolean
function M.is(value, kind) return getmetatable(value) == Error and (kind == nil or value.kind == kind) end

--- The text of anything that was raised.
---@param err any
---@return string
function M.text(err)
  if type(err) == "table" and type(rawget(err, "message")) == "string" then return err.message end
  local is_data = type(err) == "table" and not (getmetatable(err) or {}).__tostring
  local ok, text = pcall(is_data and json.encode or tostring, err)
  return ok and text or "an error that cannot be shown"
end

--- Anything that was raised, as JSON data. What a script raised itself has the kind "script".
---@param err any
---@return table
function M.data(err)
  local data = { kind = "script", message = M.text(err) }
  if M.is(err) then
    for key, value in pairs(err) do
      data[key] = value
    end
  end
  return data
end

return M
