--- The line of a session's queries. The CLI takes one at a time, as a turn. The state of that turn is the protocol's (see
--- src/protocol/turn.c): a query here is only waiting, running or gone.
local task = require "luagent.task"

local M = {}

---@class luagent.Turns
---@field connection luagent.Connection
---@field waiting luagent.Stream[]
---@field running? luagent.Stream
---@field is_open boolean The CLI is ready for prompts.
---@field admit fun(stream: luagent.Stream): luagent.Error? Is asked just before a query is sent, and may refuse it.
local Turns = {}
Turns.__index = Turns

---@param connection luagent.Connection
---@param admit fun(stream: luagent.Stream): luagent.Error?
---@return luagent.Turns
function M.new(connection, admit)
  return setmetatable({ connection = connection, admit = admit, waiting = {}, is_open = false }, Turns)
end

--- Sends the first query that waits, if the CLI is free.
function Turns:send_next()
  local connection, stream = self.connection, self.waiting[1]
  if not stream or self.running or not self.is_open or connection.failure then return end
  local refusal = self.admit(stream)
  if refusal then
    self:fail(stream, refusal)
    return self:send_next()
  end

  stream.turn = connection.native:begin_turn()
  if not stream.turn then return end
  self.running = table.remove(self.waiting, 1)
  connection.asker = stream.asker
  if stream.frame then connection.native:send(stream.frame, stream.uuid) end
  stream.frame = nil
end

--- Lets the first query through.
function Turns:open()
  self.is_open = true
  self:send_next()
end

---@param stream luagent.Stream
function Turns:add(stream)
  table.insert(self.waiting, stream)
  self:send_next()
end

--- The running turn has ended.
function Turns:on_end()
  self.running = nil
  self.connection.asker = nil
  self:send_next()
end

---@param stream luagent.Stream
---@return integer?
function Turns:place_in_line(stream)
  for position, other in ipairs(self.waiting) do
    if other == stream then return position end
  end
end

--- Whether the CLI has finished with a query, or will never get it. Its messages may still be unread.
---@param stream luagent.Stream
---@return boolean
function Turns:has_ended(stream) return self.running ~= stream and not self:place_in_line(stream) end

---@return boolean
function Turns:is_idle() return not self.running and not self.waiting[1] end

--- Interrupts a query that is running, and takes one that is waiting out of the line.
---@param stream luagent.Stream
function Turns:interrupt(stream)
  local connection = self.connection
  if connection.failure or self:has_ended(stream) then return end
  stream.stop_requested = true
  if stream ~= self.running then
    table.remove(self.waiting, self:place_in_line(stream))
    return task.notify(connection.changed)
  end

  local is_first_interrupt = connection.native:mark_interrupted()
  if not is_first_interrupt then return end
  -- With background tasks running, any result that the CLI has is not yet its last word.
  stream.lacks_last_result = connection:has_background_tasks()
  connection:send_request { subtype = "interrupt", cancel_queued = true }
end

--- Lets go of a query that nobody will read further.
---@param stream luagent.Stream
function Turns:abandon(stream)
  self:interrupt(stream)
  if stream.turn and self.connection.native then self.connection.native:drop_turn(stream.turn) end
  stream.turn = nil
  task.notify(self.connection.changed)
end

--- Ends one query with an error. The session goes on.
---@param stream luagent.Stream
---@param err luagent.Error
function Turns:fail(stream, err)
  stream.failure = stream.failure or err
  self:abandon(stream)
end

return M
