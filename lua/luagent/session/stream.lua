--- The messages of one query. The module, a session and a pool all hand out this one kind.
local errors = require "luagent.errors"
local json = require "luagent.json"
local message = require "luagent.message"
local results = require "luagent.session.result"
local task = require "luagent.task"

local M = {}

-- After this many messages in a row, other tasks get a turn and the CLI's pipe is emptied.
local BURST = 1024

local OWN_SESSION = "a callback cannot wait for another query of its own session, whose running query waits for it;"
  .. " use session:steer, or agent.run"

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
---@field api_error? string
---@field said? string The latest text of the main agent's reply.
---@field cut_off? string The start of an answer that met the output limit, which the CLI had the model go on with.
---@field cost? number
---@field calls table<string, { name: string, input?: table }> By tool use id. Only a command keeps its input.
---@field relayed? boolean Its reader wants JSON, so `line` is kept.
---@field line? string The latest message as the CLI wrote it, unless we have changed it.
---@field heard? boolean Some message has come.
---@field decisions table[]
---@field tally? luagent.Tally
---@field burst integer
---@overload fun(): luagent.Message?
local Stream = {}
Stream.__index = Stream

---@param session luagent.Session
---@param fields table
---@return luagent.Stream
function M.new(session, fields)
  fields.session, fields.calls, fields.decisions, fields.burst = session, {}, json.array(), 0
  fields.connection, fields.over = session.connection, false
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

---@param stream luagent.Stream
---@param err luagent.Error
local function raise(stream, err)
  stream.failure = err
  stream:close()
  error(err, 0)
end

--- Each notes what the result must report of a message, and returns true if the script is not to see it.
---@type table<string, fun(stream: luagent.Stream, msg: table): any>
local observers = {}

function observers.assistant(stream, msg)
  local body, calls = msg.message, false
  if msg.parent_tool_use_id then
    stream.tally = stream.tally or require("luagent.session.tally").new()
    stream.tally:count(msg)
  else
    stream.api_error = msg.error
  end
  for _, block in ipairs(type(body) == "table" and type(body.content) == "table" and body.content or {}) do
    if block.type == "text" and not msg.parent_tool_use_id then
      stream.said = block.text
    elseif block.type == "tool_use" and block.id then
      stream.calls[block.id], calls = { name = block.name, input = block.name == "Bash" and block.input or nil }, true
    end
  end
  return msg.parent_tool_use_id and not calls and not stream.session.options.forward_subagent_text
end

function observers.system(stream, msg)
  stream.heard = true
  if msg.subtype == "init" then stream.session:warn_of_failed_parts(msg) end
  local tools = msg.subtype == "init" and stream.session.validate and not stream.is_command and msg.tools
  if type(tools) == "table" and not require("luagent.tables").set(tools).StructuredOutput then
    raise(
      stream,
      errors.new(
        "options",
        "the CLI does not take this output schema: look for a keyword or a format that is not standard, or a pattern that is not JavaScript's"
      )
    )
  end
end

function observers.user(stream, msg)
  if not msg.parent_tool_use_id then
    local goes_on = msg.isSynthetic and msg.text:find "^Output token limit hit"
    stream.cut_off, stream.said = goes_on and (stream.cut_off or "") .. (stream.said or "") or nil, nil
  end
  if not msg.tool_result_meta then return end
  for _, decision in ipairs(msg.permission_decisions) do
    decision.tool_name = (stream.calls[decision.tool_use_id] or {}).name
    table.insert(stream.decisions, decision)
  end
end

---@param stream luagent.Stream
---@param result table
---@return luagent.Result
local function conclude(stream, result)
  local connection = stream.session.connection
  while not (stream.ended or connection.failure) do
    task.wait(connection.changed)
  end
  result.cost_usd, result.permission_decisions, result.prompt_uuid = stream.cost or 0, stream.decisions, stream.uuid
  result.subagents = stream.tally and stream.tally:report(result) or json.array()
  stream.result = result
  if stream.cut_off and not result.is_error then result.text = stream.cut_off .. result.text end
  local err = results.judge(result, stream, stream.session.validate)
  local unstored = stream.session.mirror and stream.session.mirror:flush()
  err = err or unstored
  if result.status == "deferred" then
    local call = result.deferred_tool_use or {}
    result.deferred =
      { session_id = result.session_id, tool_use_id = call.id, tool_name = call.name, input = call.input }
  end
  if err then
    err.result, result.status = result, nil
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

--- The next message, waiting for it if need be; nil after the result. Raises if the query fails.
---@return luagent.Message?
function Stream:next()
  local connection = self.connection
  while not self.over do
    local burst, native, turn, msg, kind, detail = self.burst, connection.native, self.turn, nil, nil, nil
    if turn and native and burst < BURST then
      msg, kind, detail = native:message(turn, self.relayed)
    end
    if burst == BURST then
      self.burst = 0
      task.wait(nil, 0)
    elseif msg then
      self.burst = burst + 1
      if kind == "result" then return conclude(self, msg) end
      if kind then
        msg.type, self.cut_off = "interim_result", nil
      end
      local observe = observers[msg.type]
      if not (observe and observe(self, msg)) then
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
    elseif not turn and self.session.active and connection:waits_for_this_task() then
      raise(self, errors.new("options", OWN_SESSION))
    elseif not self.over then
      self.burst = 0
      task.wait(connection.changed)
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
