--- The messages of one query. `agent.query`, a session and a pool all hand out this one kind.
local answers = require "luagent.session.answer"
local builtin = require "luagent.claude.tools"
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local ledgers = require "luagent.task.ledger"
local messages = require "luagent.claude.message"
local observers = require "luagent.session.observers"
local results = require "luagent.session.result"
local tables = require "luagent.base.tables"
local task = require "luagent.task"

local M = {}

-- After this many messages in a row, other tasks get a turn and the CLI's pipe is emptied.
local LONGEST_BURST = 1024

-- How long a query that has failed waits for its turn to end, and so to learn what it cost.
local COST_SECONDS = 3

local DEADLOCK = "a callback cannot wait for a query of its own session, even by way of other sessions: that session is"
  .. " waiting for the callback; use session:steer, or agent.run"

--- A query, as it is given to `Session:submit`.
---@class luagent.Submission
---@field frame? table Internal. The message to send. With none, the query only follows a turn that the CLI begins itself.
---@field is_command? boolean Internal.
---@field job? luagent.Job Internal. What callbacks get as `ctx.job`.
---@field parent_ledger? luagent.Ledger Internal. Is charged for it too; by default, the session's.
---@field on_close? fun(stream: luagent.Stream) Internal. Called once, when the stream is over.
---@nodoc

--- The messages of one query. Calling it is the same as `next`, so it works in a `for` loop.
---@class luagent.Stream: luagent.Submission
---@field uuid? string The prompt's, as `session:rewind_files` wants it.
---@field result? luagent.Result Once it has been read.
---@field session luagent.Session The session that runs it.
---@field connection luagent.Connection Internal.
---@field asker luagent.Task Internal. The task that submitted it.
---@field turn? integer Internal. The protocol's id for it, once it has been sent and until it is abandoned.
---@field is_closed boolean Internal. Its reader is done with it.
---@field failure? luagent.Error Internal.
---@field stop_requested? boolean Internal. The script, a guard or a budget asked for it to end early.
---@field lacks_last_result? boolean Internal. It was stopped before the CLI had the result that would have ended it.
---@field stopped_by? luagent.Error Internal. The budget for which it was stopped.
---@field blocked_by? luagent.Verdict Internal. The verdict that dropped its prompt.
---@field error_report? table Internal. The assistant message in which the CLI reported an error of the API.
---@field is_retrying? boolean Internal. The CLI has got no answer from the API, and is trying again.
---@field has_reply? boolean Internal. The model has sent something.
---@field may_use_tools? boolean Internal. The CLI has begun the turn, with tools on offer.
---@field answer luagent.Answer Internal.
---@field last_uuid? string Internal. Of the model's latest message.
---@field calls table<string, { name: string, input?: table }> Internal. By tool use id. Only a command keeps its input.
---@field decisions luagent.PermissionDecision[] Internal.
---@field output_refusals? integer Internal.
---@field ledger luagent.Ledger Internal.
---@field tally? luagent.Tally Internal.
---@field main_model? string Internal.
---@field usage_before? table Internal. The CLI's totals by model when it was sent.
---@field id_alias string|false Internal. See the session's.
---@field keeps_lines boolean Internal. Its reader wants JSON, so `line` is kept.
---@field line? string Internal. The latest message as the CLI wrote it, unless it is one of ours.
---@field burst integer Internal. How many messages have been read without a wait.
---@overload fun(): luagent.Message?
local Stream = {}
Stream.__index = Stream

---@param session luagent.Session
---@param query luagent.Submission
---@return luagent.Stream
function M.new(session, query)
  local stream = tables.merge(query, {
    session = session,
    connection = session.connection,
    uuid = query.frame and query.frame.uuid,
    asker = task.current(),
    answer = answers.new {
      streamed = session.options.include_partial_messages,
      structured = session.launch.validate ~= nil,
    },
    ledger = ledgers.new { parent = query.parent_ledger or session.ledger },
    id_alias = session.id_alias or false,
    calls = {},
    decisions = json.array(),
    burst = 0,
    keeps_lines = false,
    is_closed = false,
  })
  return setmetatable(stream, Stream --[[@as table]])
end

--- Stops reading. A turn that is still running is interrupted. May be called more than once.
function Stream:close()
  if self.is_closed then return end
  self.is_closed = true
  self.session.turns:abandon(self)
  if self.on_close then self.on_close(self) end
end
Stream.__close = Stream.close

--- Asks the agent to stop. The stream goes on to its result, whose status is "interrupted".
function Stream:interrupt() self.session.turns:interrupt(self) end

--- Waits until the CLI has finished with the query, or never will.
---@param stream luagent.Stream
---@param deadline? number
local function wait_for_end(stream, deadline)
  local session = stream.session
  while not (session.turns:has_ended(stream) or session:failure()) and core.now() < (deadline or math.huge) do
    session:wait_for_news(deadline)
  end
end

--- Ends the stream with an error, which says which conversation it was and what it cost.
---@param cause luagent.Error
---@nodoc
function Stream:raise(cause)
  local _ <close> = self
  -- The cause may be shared with other queries, so this one gets a copy.
  local err = errors.new(cause.kind, cause.message, tables.merge(cause))
  self.failure = err
  self.session.turns:abandon(self)
  wait_for_end(self, core.now() + COST_SECONDS)
  err.session_id = (self.result or {}).session_id or self.id_alias or self.session.id
  err.cost_usd = self.ledger.spent
  if err.kind == "timeout" and self.is_retrying then err.unreachable = true end
  error(err, 0)
end

--- Whether it is certain that no tool ran in a query that has failed.
---@param err luagent.Error
---@return boolean
---@nodoc
function Stream:ran_no_tool(err)
  for _, call in pairs(self.calls) do
    if call.name ~= builtin.OUTPUT then return false end
  end
  -- A CLI that died may have run a tool that it never told us of.
  return not (err.kind == "process" and self.may_use_tools)
end

--- Completes the query's result and closes the stream. Raises if that result is a failure.
---@param stream luagent.Stream
---@param result table
---@return luagent.Result
local function conclude(stream, result)
  local session = stream.session
  -- The end of the turn is what counts its cost.
  wait_for_end(stream)
  results.add_totals(result, stream)
  stream.result = result
  local err = results.judge(result, stream, session.launch.validate)

  local is_completed = result.status == "completed"
  if is_completed and not stream.is_command and not err then err = session:spent_budget() end
  local store_failure = session.conversation:save_turn(session.id, is_completed and stream.last_uuid or nil)
  err = err or store_failure
  if err then
    err.result = result
    result.status = nil
    stream:raise(err)
  end
  stream:close()
  return result
end

--- Ends a query that the CLI has finished with, and gave no result for.
---@param stream luagent.Stream
---@return luagent.Result
local function conclude_without_result(stream)
  if not stream.stop_requested then
    stream:raise(errors.new("execution", "the CLI dropped the prompt without running it"))
  end
  stream.lacks_last_result = true
  local fields = { type = "result", subtype = "success", is_error = false, result = "", num_turns = 0 }
  fields.session_id = stream.session.id
  return conclude(stream, messages.new(fields))
end

--- Waits for news, unless the query is in line behind one that waits for this very task.
---@param stream luagent.Stream
local function wait_for_message(stream)
  local connection = stream.connection
  stream.burst = 0
  local is_behind_another = not stream.turn and stream.session.turns.running
  if not is_behind_another then return task.wait(connection.changed) end
  if connection:waits_for_this_task() then stream:raise(errors.new("options", DEADLOCK)) end
  connection:wait_in_line()
end

--- What to do when no message is ready. Returns a result if the query ends without one of the CLI's.
---@param stream luagent.Stream
---@return luagent.Result?
local function on_no_message(stream)
  local failure = stream.failure or stream.connection.failure
  if failure then stream:raise(failure) end
  if stream.session.turns:has_ended(stream) then return conclude_without_result(stream) end
  wait_for_message(stream)
end

--- Waits for the next message. Raises if the query fails, with any of the kinds of a query's errors.
---@return luagent.Message? message Nil after the result.
function Stream:next()
  -- This runs for every streamed piece of text, so its usual way makes no call that it can do without.
  local connection, answer = self.connection, self.answer
  local notices, draft = answer.notices, answer.draft
  while not self.is_closed do
    if notices[1] then
      self.line = nil
      return table.remove(notices, 1)
    end

    local native, turn = connection.native, self.turn
    local msg, kind, line
    if turn and native and self.burst < LONGEST_BURST then
      msg, kind, line = native:message(turn, self.keeps_lines)
    end

    if msg then
      self.burst = self.burst + 1
      if self.id_alias and msg.session_id then msg.session_id = self.id_alias end
      if kind == "result" then return conclude(self, msg) end
      if kind then msg.type = "interim_result" end
      if msg.type == "stream_event" and draft:add_delta(msg) then
        self.line = line
        return msg
      end
      local observe = observers[msg.type]
      local is_hidden = observe and observe(self, msg)
      if notices[1] then
        -- What the message makes us say, such as that text is withdrawn, comes before it.
        table.insert(notices, msg)
      elseif not is_hidden then
        self.line = line
        return msg
      end
    elseif msg == false then
      local junk, passed_limit = kind, line
      if passed_limit then self:raise(errors.new("limit", passed_limit)) end
      self.session:log_junk(junk or "")
    elseif self.burst == LONGEST_BURST then
      self.burst = 0
      task.wait(nil, 0)
    else
      local result = on_no_message(self)
      if result then return result end
    end
  end
end
Stream.__call = Stream.next

--- Reads to the end. Raises if the query fails, and `cancelled` if the stream was closed first.
---@return luagent.Result
function Stream:wait()
  local _ <close> = self
  repeat
    local msg = self:next()
  until not msg
  if self.failure then error(self.failure, 0) end
  if not self.result then error(errors.new("cancelled", "the stream was closed"), 0) end
  return self.result
end

--- A stream that has nothing but a result.
---@param result luagent.Result
---@return luagent.Stream
function M.ended(result)
  local unread = { result }
  local function take() return table.remove(unread) end
  local stream = { is_closed = true, result = result, next = take, interrupt = function() end }
  return setmetatable(stream, { __index = Stream, __call = take, __close = Stream.close })
end

--- What `query` returns: `for` then closes the stream when the loop is left.
---@param stream luagent.Stream
---@return luagent.Stream, nil, nil, luagent.Stream
function M.iterate(stream) return stream, nil, nil, stream end

return M
