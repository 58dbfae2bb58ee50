--- The audit log: a record before each tool call may run, and one after.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local pipeline = require "luagent.guard.pipeline"
local tables = require "luagent.base.tables"
local text = require "luagent.base.text"
local uv = require "luv"

local messages = lazy "luagent.claude.message"

local M = {}

local FORMAT = 1

-- The bits of a file's mode that give its group, or anyone else, access.
local OTHERS = tonumber("077", 8)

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
---@field guards? { guard: string, decision?: string, message?: string, failure?: string }[] What each said; a decision may also be "rewrite".
---@field decision? string allow, deny, ask, defer, or pass if the CLI's own rules decide.
---@field permission_decision? table The CLI's.
---@field ran? boolean Unset if the CLI ended before it said.
---@field is_error? boolean
---@field duration_ms? integer From the last decision to the result.

---@class luagent.Audit
---@field sink fun(record: luagent.AuditRecord)
---@field file? luagent.Appender
---@field open table<string, { who: table, since: number, refused: boolean }> The calls that have not ended, by id.
---@field before_stages luagent.Stage[] Record the decision before a call.
---@field prompt_stages luagent.Stage[] Record the decision at a prompt.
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

--- The stage that records a decision. If it cannot, the runner denies the call.
---@param audit luagent.Audit
---@param kind "before"|"prompt"
---@return luagent.Stage
local function stage_of(audit, kind)
  return {
    name = "audit",
    title = "the audit log",
    observes = true,
    runs_after_deny = true,
    run = function(_, _, case) audit:decided(kind, case) end,
  }
end

---@param target string|fun(record: luagent.AuditRecord)
---@return luagent.Audit
function M.open(target)
  local self = setmetatable({ open = {} }, Audit)
  self.before_stages = { stage_of(self, "before") }
  self.prompt_stages = { stage_of(self, "prompt") }
  if type(target) == "function" then
    self.sink = function(record) pipeline.tell(target, record) end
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

--- What one stage said, as the log has it.
---@param entry luagent.TrailEntry
---@return table
local function guard_record(entry)
  local verdict = entry.verdict or {}
  local decision = verdict.behavior or verdict.updated_input and "rewrite" or "pass"
  return { guard = entry.guard, decision = decision, message = verdict.message, failure = entry.failure }
end

--- Records a decision. Raises if it cannot.
---@param kind "before"|"prompt"
---@param case luagent.GuardCase
function Audit:decided(kind, case)
  local event, verdict = case.event, case.verdict
  -- The call counts as refused until its record is written, since it is denied if that fails.
  local call = { who = who_asked(event, case.ctx), refused = true, since = core.now() }
  self.open[event.tool_use_id or ""] = call
  self:write(kind, call.who, {
    input = event.tool_input,
    final_input = verdict.updated_input,
    decision = verdict.behavior or "pass",
    guards = json.array(tables.map(case.trail or {}, guard_record)),
  })
  call.refused = verdict.behavior == "deny" or verdict.behavior == "defer"
end

--- Whether a tool ran. Nil if that cannot be known: a call that we let through, with an error and no decision of the
--- CLI's, was cut short either before it began or after.
---@param result table Its tool_result block.
---@param cli_decision? table
---@param call? { refused: boolean }
---@return boolean?
local function has_run(result, cli_decision, call)
  if cli_decision then return cli_decision.decision == "accept" end
  if not result.is_error then return true end
  if call and not call.refused then return nil end
  return false
end

--- Records how calls ended, from the message with their results.
---@param msg table
---@param ctx table
function Audit:finished(msg, ctx)
  local cli_decisions = {}
  for _, meta in ipairs(msg.tool_result_meta or {}) do
    cli_decisions[meta.id or ""] = meta.permission_decision
  end
  for _, result in ipairs(messages.blocks(msg, "tool_result")) do
    local id = result.tool_use_id or ""
    local call = self.open[id]
    self.open[id] = nil
    local who = call and call.who or who_asked({ session_id = msg.session_id, tool_use_id = id }, ctx)
    self:write("after", who, {
      permission_decision = cli_decisions[id],
      is_error = result.is_error == true,
      duration_ms = call and math.floor((core.now() - call.since) * 1000),
      ran = has_run(result, cli_decisions[id], call),
    })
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
