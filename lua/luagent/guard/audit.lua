--- The audit log: a record before each tool call may run, and one after.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local text = require "luagent.base.text"
local uv = require "luv"

local messages = lazy "luagent.claude.message"

local M = {}

local FORMAT, TIMEOUT, OTHERS = 1, 30, tonumber("077", 8)

-- The longest wait for another process's write. After it, the worst that can happen is a blank line.
local LOCK_SECONDS = 2

---@class luagent.AuditRecord
---@field v integer The version of the format.
---@field event "before"|"prompt"|"after"
---@field time string
---@field session_id? string
---@field job? any The id of the pool's job.
---@field tool_use_id string
---@field tool_name? string
---@field agent_id? string The subagent that asked; none for the main agent.
---@field agent_type? string
---@field input? table What the model asked for.
---@field final_input? table What it became, if a guard rewrote it.
---@field guards? { guard: string, decision?: string, message?: string, failure?: string }[]
---@field decision? string allow, deny, ask, defer, or pass if the CLI's own rules decide.
---@field permission_decision? table The CLI's.
---@field ran? boolean Unset if the CLI ended before it said.
---@field is_error? boolean
---@field duration_ms? integer From the last decision to the result.

---@class luagent.Audit
---@field sink fun(record: luagent.AuditRecord)
---@field file? luagent.Appender
---@field open table<string, { who: table, since: number, refused: boolean }> By tool use id.
local Audit = {}
Audit.__index = Audit

--- Opens the log, and makes it private if it is a file.
---@param path string
---@return luagent.Appender, boolean is_file
local function open_log(path)
  local file = files.appender(path)
  local stat = uv.fs_fstat(file.fd)
  if stat.type == "file" and stat.mode & OTHERS ~= 0 then uv.fs_fchmod(file.fd, stat.mode & ~OTHERS) end
  return file, stat.type == "file"
end

--- Adds a record to a file, which is opened anew as it may have been rotated or deleted. Without the lock, a record
--- that another process is still writing would look like one that a crash had cut off.
---@param path string
---@param line string
local function add_to_file(path, line)
  local file <close> = open_log(path)
  local deadline = core.now() + LOCK_SECONDS
  while not core.lock(file.fd) and core.now() < deadline do
    uv.sleep(1)
  end
  file:add(line)
end

---@param target string|fun(record: luagent.AuditRecord)
---@return luagent.Audit
function M.open(target)
  local self = setmetatable({ open = {} }, Audit)
  if type(target) == "function" then
    self.sink = function(record) task.attempt_watched(TIMEOUT, target, json.copy(record)):await() end
    return self
  end
  local path = files.absolute(target)
  local ok, file, is_file = pcall(open_log, path)
  if not ok then errors.raise("options", "cannot open the audit log: %s", errors.text(file)) end
  if is_file then
    file:close()
    self.sink = function(record) add_to_file(path, json.encode(record) .. "\n") end
  else
    self.file = file -- a pipe's reader would take a close for the end
    self.sink = function(record) file:add(json.encode(record) .. "\n") end
  end
  return self
end

---@param event table
---@param ctx table
---@return table
local function who_asked(event, ctx)
  local who = { job = ctx.job and ctx.job.id }
  for _, field in ipairs { "session_id", "tool_use_id", "tool_name", "agent_id", "agent_type" } do
    who[field] = event[field]
  end
  return who
end

---@param kind string
---@param who table
---@param fields table
function Audit:write(kind, who, fields)
  self.sink(tables.merge(who, fields, { v = FORMAT, event = kind, time = text.timestamp() }))
end

--- Records a decision. It raises if it cannot, and then the call must not run.
---@param kind "before"|"prompt"
---@param event table
---@param ctx table
---@param verdict luagent.Verdict
---@param trail table[]
function Audit:decided(kind, event, ctx, verdict, trail)
  local call = { who = who_asked(event, ctx), refused = true }
  self.open[event.tool_use_id or ""], call.since = call, core.now()
  self:write(kind, call.who, {
    input = event.tool_input,
    final_input = verdict.updated_input,
    decision = verdict.behavior or "pass",
    guards = json.array(tables.map(trail, function(said)
      local its = said.verdict or {}
      return {
        guard = said.guard,
        decision = its.behavior or its.updated_input and "rewrite" or "pass",
        message = its.message,
        failure = said.failure,
      }
    end)),
  })
  call.refused = verdict.behavior == "deny" or verdict.behavior == "defer"
end

--- Records how calls ended, from the message with their results.
---@param msg table
---@param ctx table
function Audit:finished(msg, ctx)
  local message, decisions = messages, {}
  for _, meta in ipairs(msg.tool_result_meta or {}) do
    decisions[meta.id or ""] = meta.permission_decision
  end
  for _, result in ipairs(message.blocks(msg, "tool_result")) do
    local id = result.tool_use_id or ""
    local call, made = self.open[id], decisions[id]
    local fields = { permission_decision = made, is_error = result.is_error == true }
    self.open[id], fields.duration_ms = nil, call and math.floor((core.now() - call.since) * 1000)
    -- With no decision and an error, it was cut short: before it began, or after.
    if made or not call or call.refused or not result.is_error then
      fields.ran = made and made.decision == "accept" or not made and not result.is_error
    end
    self:write("after", call and call.who or who_asked({ session_id = msg.session_id, tool_use_id = id }, ctx), fields)
  end
end

--- Records how a call ended, from a PostToolUse or PostToolUseFailure event.
---@param event table
function Audit:ran(event)
  self:write(
    "after",
    who_asked(event, {}),
    { ran = true, is_error = event.error ~= nil, duration_ms = event.duration_ms }
  )
end

--- Records the calls whose end was never seen.
function Audit:close()
  local _ <close> = self.file
  for _, id in ipairs(tables.keys(self.open)) do
    local call = self.open[id]
    self.open[id] = nil
    self:write("after", call.who, call.refused and { ran = false } or {})
  end
end

return M
