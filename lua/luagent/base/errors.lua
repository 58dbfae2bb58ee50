--- Errors are tables, so that a script can tell their kinds apart.
local lazy = require "luagent.base.lazy"

local json = lazy "luagent.base.json"

local M = {}

---@alias luagent.ErrorKind
---| "options" # a mistake in what the script passed
---| "cli_not_found" # there is no CLI, or it is too old
---| "process" # the CLI died
---| "protocol" # the CLI refused a request, or said something that makes no sense
---| "timeout" # a time limit passed
---| "cancelled" # the task or the query was cancelled
---| "auth" # the credentials are missing or were refused
---| "api" # a call of the API failed
---| "blocked" # a hook refused the prompt
---| "execution" # the CLI failed during a turn
---| "max_turns" # the query reached its limit on turns
---| "budget" # a budget is spent
---| "structured_output" # the model gave no answer that fits the schema
---| "limit" # something passed a limit, such as one on size
---| "conflict" # the conversation has another writer
---| "replay" # the script did something other than what was recorded
---| "io" # a file, a command or a connection of the script's own

--- What luagent raises. `tostring` and `..` give "KIND: MESSAGE".
---@class luagent.Error
---@field kind luagent.ErrorKind What sort of failure it is.
---@field message string What went wrong, for a person to read.
---@field result? luagent.Result The failed result, if the CLI sent one.
---@field status? integer The HTTP status.
---@field retryable? boolean Whether trying again later may work.
---@field reason? string The CLI's word for an error of the API, such as "billing_error".
---@field resets_at? number When a subscription's usage limit resets, in seconds since 1970.
---@field unreachable? boolean The API could not be reached.
---@field owner? string Whose budget is spent, if not the conversation's.
---@field session_id? string The session of the query that failed.
---@field cost_usd? number What that query cost.
---@field version? string The version of a CLI that is too old.
---@field exit_code? integer The exit code of a CLI that died.
---@field signal? integer The signal that killed it.
---@field stderr? string The end of the CLI's stderr.
local Error = {}

---@return string
---@nodoc
function Error:__tostring() return self.kind .. ": " .. self.message end

---@param a any
---@param b any
---@return string
---@nodoc
function Error.__concat(a, b) return tostring(a) .. tostring(b) end

---@param kind luagent.ErrorKind
---@param message string
---@param fields? table Other fields. This table itself becomes the error.
---@return luagent.Error
function M.new(kind, message, fields)
  fields = fields or {}
  fields.kind = kind
  fields.message = message
  return setmetatable(fields, Error)
end

--- Raises an error whose message is made by `string.format`.
---@param kind luagent.ErrorKind
---@param format string
---@param ... any
function M.raise(kind, format, ...) error(M.new(kind, format:format(...)), 0) end

--- The error for a conversation that has another writer.
---@param id string
---@return luagent.Error
function M.conflict(id)
  local advice = "close that session first, or go on with fork_session"
  local message = ("another session is writing conversation %s, or has gone on with it; %s"):format(id, advice)
  return M.new("conflict", message)
end

--- Whether a value is one of luagent's errors.
---@param value any Such as what `pcall` caught.
---@param kind? luagent.ErrorKind Only an error of this kind counts.
---@return boolean
function M.is(value, kind)
  if getmetatable(value) ~= Error then return false end
  return kind == nil or value.kind == kind
end

--- The text of anything that was raised.
---@param err any
---@return string
function M.text(err)
  local to_text = tostring
  if type(err) == "table" then
    if type(rawget(err, "message")) == "string" then return err.message end
    local meta = getmetatable(err)
    if not (meta and meta.__tostring) then to_text = json.encode end
  end
  local ok, text = pcall(to_text, err)
  if not ok then return "an error that cannot be shown" end
  return text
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
