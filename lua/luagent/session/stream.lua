--- The messages of one query. The module, a session and a pool all hand out this one kind.
local answers = require "luagent.session.answer"
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local ledgers = require "luagent.task.ledger"
local log = require "luagent.base.log"
local message = require "luagent.claude.message"
local results = require "luagent.session.result"
local tables = require "luagent.base.tables"
local task = require "luagent.task"

local tallies = lazy "luagent.session.tally"

local M = {}

-- After this many messages in a row, other tasks get a turn and the CLI's pipe is emptied.
local BURST = 1024

-- How long a query that has failed waits for its turn to end, and so say what it cost.
local COST_SECONDS = 3

local DEADLOCK = "a callback cannot wait for a query of its own session, even by way of other sessions: that session is"
  .. " waiting for the callback; use session:steer, or agent.run"

---@class luagent.Stream
---@field session luagent.Session
---@field connection luagent.Connection
---@field uuid? string The prompt's, as `session:rewind_files` wants it.
---@field frame? table The message to send.
---@field is_command? boolean
---@field release? fun(stream: luagent.Stream) Called once, when it is over.
---@field asker? luagent.Task
---@field turn? integer Once it has been sent.
---@field ended? boolean The CLI has finished with it, though messages may be unread.
---@field over? boolean
---@field failure? luagent.Error
---@field result? luagent.Result
---@field interrupted? boolean The script asked for it to end early, in whatever way.
---@field told_to_stop? boolean
---@field cut_short? boolean It was interrupted when the CLI had a result, but not the last.
---@field blocked? luagent.Verdict
---@field stopped_by? luagent.Error The budget for which it was interrupted.
---@field error_report? table The assistant message in which the CLI reported an error of the API.
---@field answer luagent.Answer
---@field ledger luagent.Ledger
---@field last_uuid? string Of the model's latest message.
---@field replied? boolean The model has sent something.
---@field output_refusals? integer
---@field main_model? string
---@field usage_before? table The CLI's totals by model when it was sent.
---@field retrying? boolean The CLI has got no answer from the API, and is trying again.
---@field may_use_tools? boolean The CLI has begun the turn, with tools on offer.
---@field calls table<string, { name: string, input?: table }> By tool use id. Only a command keeps its input.
---@field relayed? boolean Its reader wants JSON, so `line` is kept.
---@field line? string The latest message as the CLI wrote it, unless we have changed it.
---@field decisions table[]
---@field tally? luagent.Tally
---@field alias string|false See `job_alias` of the session.
---@field burst integer
---@overload fun(): luagent.Message?
local Stream = {}
Stream.__index = Stream

---@param session luagent.Session
---@param fields table `parent_ledger` is charged for it too; by default, the session's.
---@return luagent.Stream
function M.new(session, fields)
  fields.session = session
  fields.connection = session.connection
  fields.answer =
    answers.new { streamed = session.options.include_partial_messages, structured = session.validate ~= nil }
  fields.ledger = ledgers.new { parent = fields.parent_ledger or session.ledger }
  fields.alias = session.job_alias or false
  fields.calls = {}
  fields.decisions = json.array()
  fields.burst = 0
  fields.over = false
  return setmetatable(fields, Stream --[[@as table]])
end

--- Stops reading. A turn that is still running is interrupted. May be called more than once.
function Stream:close()
  if self.over then return end
  self.over = true
  self.session:abandon(self)
  if self.release then self.release(self) end
end
Stream.__close = Stream.close

--- Asks the agent to stop. The stream goes on to its result, whose status is "interrupted".
function Stream:interrupt() self.session:interrupt_stream(self) end

--- Ends the stream with an error, which says which conversation it was and what it cost.
---@param stream luagent.Stream
---@param cause luagent.Error
local function raise(stream, cause)
  local err = errors.new(cause.kind, cause.message, tables.merge(cause))
  local _ <close> = stream
  stream.failure = err
  stream.session:abandon(stream)
  local deadline = core.now() + COST_SECONDS
  while not (stream.ended or stream.connection.failure) and core.now() < deadline do
    task.wait(stream.connection.changed, deadline)
  end
  err.session_id = (stream.result or {}).session_id or stream.alias or stream.session.id
  err.cost_usd = stream.ledger.spent
  if err.kind == "timeout" and stream.retrying then err.unreachable = true end
  error(err, 0)
end

--- Each notes what the result must report of a message, and returns true if the script is not to see it.
---@type table<string, fun(stream: luagent.Stream, msg: table): any>
local observers = {}

function observers.stream_event(stream, msg)
  local event = msg.event
  if type(event) ~= "table" or msg.parent_tool_use_id then return end
  local text = event.delta and event.delta.text
  if text then
    local draft = stream.answer.draft
    draft[#draft + 1] = text
  elseif not (stream.interrupted and event.type == "message_stop") then
    stream.answer:on_event(msg, event)
  end
end

function observers.assistant(stream, msg)
  local calls = message.blocks(msg, "tool_use")
  for _, call in ipairs(calls) do
    stream.calls[call.id or ""] = { name = call.name, input = call.name == "Bash" and call.input or nil }
  end
  if msg.parent_tool_use_id then
    stream.tally = stream.tally or tallies.new()
    stream.tally:count(msg)
    return not calls[1] and not stream.session.options.forward_subagent_text
  end
  stream.error_report = msg.error and msg or nil
  if not msg.error then
    stream.last_uuid = msg.uuid
    stream.main_model = type(msg.message) == "table" and msg.message.model or nil
  end
  stream.answer:on_assistant(msg)
end

---@param stream luagent.Stream
---@param init table
local function observe_init(stream, init)
  stream.session:warn_of_failed_parts(init)
  local tools = type(init.tools) == "table" and tables.set(init.tools)
  if tools and stream.session.validate and not stream.is_command and not tools.StructuredOutput then
    local hint = "look for a pattern that is not JavaScript's"
    raise(stream, errors.new("options", "the CLI does not take this output schema: " .. hint))
  end
  if tools then tools.StructuredOutput = nil end
  stream.may_use_tools = not tools or next(tools) ~= nil
end

function observers.system(stream, msg)
  if msg.subtype == "init" then
    observe_init(stream, msg)
  elseif msg.key == "stop-hook-error" then
    -- On CLI 2.1.328, only this tells a Stop hook's objection from a request to go on.
    stream.answer:close()
  elseif msg.subtype == "model_refusal_fallback" then
    stream.session.altered = true -- it may stay with the other model
  elseif msg.subtype == "session_writes_lost" then
    log.warn("the CLI could not write its transcript (%s), so a resume will lack part of it", msg.error_code)
  end
end

function observers.user(stream, msg)
  if not msg.parent_tool_use_id then stream.answer:on_user(msg) end
  if not msg.tool_result_meta then return end
  for _, decision in ipairs(msg.permission_decisions) do
    decision.tool_name = (stream.calls[decision.tool_use_id] or {}).name
    table.insert(stream.decisions, decision)
  end
end

function observers.interim_result(stream, msg)
  stream.tally = stream.tally or tallies.new()
  stream.tally:count_result(msg)
  msg.text = stream.answer:text_of(msg)
  stream.answer:close()
end

---@param stream luagent.Stream
---@param result table
---@return luagent.Result
local function conclude(stream, result)
  local session = stream.session
  while not (stream.ended or session.connection.failure) do
    task.wait(session.connection.changed)
  end
  result.cost_usd = stream.ledger.spent
  result.permission_decisions = stream.decisions
  result.prompt_uuid = stream.uuid
  result.subagents = stream.tally and stream.tally:report(result, stream) or json.array()
  stream.result = result
  local err = results.judge(result, stream, session.validate)
  local is_answer = result.status == "completed" and not stream.is_command
  if is_answer and not err then err = session:spent_budget() end
  local unstored = session.conversation:save_turn(session.id, result.status == "completed" and stream.last_uuid or nil)
  err = err or unstored
  if result.status == "deferred" then
    local call = result.deferred_tool_use or {}
    result.deferred =
      { session_id = result.session_id, tool_use_id = call.id, tool_name = call.name, input = call.input }
  end
  if err then
    err.result = result
    result.status = nil
    raise(stream, err)
  end
  stream:close()
  return result
end

--- The result of a turn that was interrupted before the CLI began it.
---@param stream luagent.Stream
---@return luagent.Result
local function never_ran(stream)
  stream.cut_short = true
  local fields = {
    type = "result",
    subtype = "success",
    is_error = false,
    result = "",
    num_turns = 0,
    session_id = stream.session.id,
  }
  return conclude(stream, message.new(fields))
end

--- Waits for news, unless the query is queued behind one that waits for this very task.
---@param stream luagent.Stream
local function await_news(stream)
  local connection = stream.connection
  stream.burst = 0
  if stream.turn or not stream.session.active then return task.wait(connection.changed) end
  if connection:waits_for_this_task() then raise(stream, errors.new("options", DEADLOCK)) end
  connection:wait_in_line()
end

--- The next message, waiting for it if need be; nil after the result. Raises if the query fails.
---@return luagent.Message?
function Stream:next()
  local connection, notices = self.connection, self.answer.notices
  while not self.over do
    if notices[1] then
      self.line = nil
      return table.remove(notices, 1)
    end
    local burst, native, turn, msg, kind, detail = self.burst, connection.native, self.turn, nil, nil, nil
    if turn and native and burst < BURST then
      msg, kind, detail = native:message(turn, self.relayed)
    end
    if burst == BURST then
      self.burst = 0
      task.wait(nil, 0)
    elseif msg then
      self.burst = burst + 1
      if self.alias and msg.session_id then msg.session_id = self.alias end
      if kind == "result" then return conclude(self, msg) end
      if kind then msg.type = "interim_result" end
      local observe = observers[msg.type]
      local is_hidden = observe and observe(self, msg)
      if notices[1] then
        table.insert(notices, msg)
      elseif not is_hidden then
        self.line = detail
        return msg
      end
    elseif detail then
      raise(self, errors.new("limit", detail))
    elseif msg == false then
      self.session:log_junk(kind or "")
    elseif self.failure or connection.failure then
      raise(self, self.failure or connection.failure --[[@as luagent.Error]])
    elseif self.ended then
      if not self.interrupted then
        raise(self, errors.new("execution", "the CLI dropped the prompt without running it"))
      end
      return never_ran(self)
    elseif not self.over then
      await_news(self)
    end
  end
end
Stream.__call = Stream.next

--- Reads to the end, and returns the result.
---@return luagent.Result
function Stream:wait()
  local _ <close> = self
  repeat
  until not self:next()
  if self.failure or not self.result then error(self.failure or errors.new("cancelled", "the stream was closed"), 0) end
  return self.result
end

--- A stream that has nothing but a result.
---@param result luagent.Result
---@return luagent.Stream
function M.ended(result)
  local unread = { result }
  local function take() return table.remove(unread) end
  local stream = { over = true, result = result, next = take, interrupt = function() end }
  return setmetatable(stream, { __index = Stream, __call = take, __close = Stream.close })
end

--- What `query` returns: `for` then closes the stream when the loop is left.
---@param stream luagent.Stream
---@return luagent.Stream, nil, nil, luagent.Stream
function M.iterate(stream) return stream, nil, nil, stream end

return M
