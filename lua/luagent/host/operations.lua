--- The operations that a host has started. Each is a task, which runs when the host turns the loop, and whose end is
--- reported to the host exactly once.
local errors = require "luagent.base.errors"
local lazy = require "luagent.base.lazy"
local task = require "luagent.task"

local json = lazy "luagent.base.json"

local M = {}

local NO_MEMORY = '{"kind":"limit","message":"not enough memory"}'

--- The way back to the host, and the statuses of luagent.h. See operation_push_callbacks in src/api/operation.c.
---@class luagent.NativeHost
---@field finish fun(id: integer, status: integer, json: string)
---@field message fun(id: integer, json: string)
---@field log fun(level: string, text: string)
---@field OK integer
---@field FAILED integer
---@field CANCELLED integer

---@type luagent.NativeHost
M.native = nil

---@class luagent.Operation
---@field task luagent.Task
---@field is_command? boolean Any exit code is its value, and not a failure.
---@field exit_code? integer Once it has been told to exit.
---@field session? luagent.Session Once an operation that is a session has opened.
---@field changed luagent.Signal Its session has opened, or it has ended.

--- Those that have not ended, by id.
---@type table<integer, luagent.Operation>
M.running = {}

---@param operation luagent.Operation
---@param ended luagent.Task
---@return integer status, string json
local function outcome_of(operation, ended)
  local native, code = M.native, operation.exit_code
  if code and operation.is_command then return native.OK, tostring(code) end
  if code == 0 then return native.OK, "null" end
  if ended.ok then return native.OK, ended.value or "null" end
  if code then
    return native.FAILED, json.encode { kind = "script", message = "the script exited with " .. code, exit_code = code }
  end

  local failure = errors.data(ended.error)
  failure.traceback = ended.traceback
  local was_cancelled = ended.cancelled or errors.is(ended.error, "cancelled")
  return was_cancelled and native.CANCELLED or native.FAILED, json.encode(failure)
end

---@param id integer
---@param body fun(): string? Returns JSON text.
---@return luagent.Operation
function M.start(id, body)
  local operation = { changed = {} }
  local function on_done(ended)
    M.running[id] = nil
    local has_memory, status, text = pcall(outcome_of, operation, ended)
    if has_memory then
      M.native.finish(id, status, text)
    else
      M.native.finish(id, M.native.FAILED, NO_MEMORY)
    end
    task.notify(operation.changed)
  end
  M.running[id] = operation
  operation.task = task.start({ origin = operation, on_done = on_done }, task.later, body)
  return operation
end

--- Starts an operation on a session, which may still be opening.
---@param id integer
---@param session_id integer The operation that is that session.
---@param body fun(session: luagent.Session): string
function M.start_on_session(id, session_id, body)
  local holder = M.running[session_id]
  if not holder then error("no such session is open", 0) end
  M.start(id, function()
    while not holder.session do
      if holder.task.done then error(holder.task.error or "that operation is not a session", 0) end
      task.wait(holder.changed)
    end
    return body(holder.session)
  end)
end

--- Ends an operation in an orderly way, with an exit code. The first code that it is given counts.
---@param operation luagent.Operation
---@param code integer
---@param reason luagent.Error
function M.exit(operation, code, reason)
  operation.exit_code = operation.exit_code or code
  operation.task:cancel(reason)
end

return M
