--- A connection as tasks use it: requests that wait, and the peer's requests, each served by a task.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local log = require "luagent.base.log"
local tables = require "luagent.base.tables"
local task = require "luagent.task"

local M = {}

---@class luagent.ConnectionOwner
---@field serve fun(frame: table): boolean, any Answers a request of the peer's.
---@field events table<string, fun(id?: integer, value?: any)> Is given the connection's other events. Must not wait.
---@field origin any
---@field refusal fun(text: string): any The error reply for a request that could not be served.

---@class luagent.Connection
---@field native any
---@field owner luagent.ConnectionOwner
---@field changed luagent.Signal Notified whenever there is news.
---@field replies table<integer, table|boolean> `true` while one is awaited; `false` if none will come.
---@field calls table<integer, luagent.Task>
---@field failure luagent.Error|false Why nothing more can be done.
---@field exited? boolean
---@field asker? luagent.Task The one that sent its running query.
---@field in_line table<luagent.Task, true> Those that wait for a query which is in line behind that one.
local Connection = {}
Connection.__index = Connection

---@param self luagent.Connection
---@param id integer
---@param frame table
local function serve(self, id, frame)
  local call = task.current()
  self.calls[id] = call
  local ok, answer = self.owner.serve(frame)
  if not (self.failure or call.cancelled) then self.native:respond(id, ok, answer) end
  return ok
end

---@param call luagent.Task|{ connection: luagent.Connection, id: integer }
local function on_served(call)
  local self = call.connection
  self.calls[call.id] = nil
  if call.ok or call.cancelled or self.failure then return end
  log.error("a request could not be served: %s\n%s", errors.text(call.error), call.traceback or "")
  self.native:respond(call.id, false, self.owner.refusal(errors.text(call.error)))
end

--- By event; each is given the connection, an id and a value.
local handlers = {}

function handlers.response(self, id, frame)
  if self.replies[id] then self.replies[id] = frame and frame.response or false end
end

function handlers.request(self, id, frame)
  if not frame then return self.native:respond(id, false, self.owner.refusal "the request cannot be read") end
  if self.failure then return end
  -- `holds_up` marks the task as one that this connection's peer is waiting for. The members that are nil or 0 make room
  -- for all that a task will hold, as one is made for every callback.
  task.start({
    connection = self,
    holds_up = self,
    id = id,
    origin = self.owner.origin,
    on_done = on_served,
    co = nil,
    shield = 0,
    watchers = 0,
    children = nil,
    ok = nil,
    value = nil,
    done = nil,
  }, serve, self, id, frame)
end

function handlers.cancel(self, id)
  if self.calls[id] then self.calls[id]:cancel(errors.new("cancelled", "the request was withdrawn")) end
end

function handlers.limit(self, _, why) self:fail(errors.new("limit", why)) end

function handlers.protocol(self, _, why) self:fail(errors.new("protocol", why)) end

function handlers.exit(self) self.exited = true end

--- The tasks that are waiting for the current one, and that one: its parents, whoever asked the query whose
--- callback it is, and whoever waits in line behind that query.
---@return table<any, true>
function M.waiters()
  local found = {}
  local function add(each)
    if not each or found[each] then return end
    found[each] = true
    add(each.parent or each.asker)
    if not each.holds_up then return end
    add(each.holds_up.asker)
    for waiting in pairs(each.holds_up.in_line) do
      add(waiting)
    end
  end
  add(task.current())
  return found
end

--- Waits for news, as a task whose query is queued behind the running one.
function Connection:wait_in_line()
  local current = task.current()
  local _ <close> = task.defer(function() self.in_line[current] = nil end)
  self.in_line[current] = true
  task.wait(self.changed)
end

--- Whether the peer is waiting for the current task, be it by way of other queries.
---@return boolean
function Connection:waits_for_this_task()
  for each in pairs(M.waiters()) do
    if each.holds_up == self then return true end
  end
  return false
end

--- Records the first reason why the connection is of no more use, and cancels what it was serving.
---@param err luagent.Error
function Connection:fail(err)
  self.failure = self.failure or err
  for _, call in pairs(self.calls) do
    call:cancel(errors.new("cancelled", "the connection has ended: " .. self.failure.message))
  end
  task.notify(self.changed)
end

--- Raises the error that ended the connection, if one has.
function Connection:raise_failure()
  if self.failure then error(self.failure, 0) end
end

--- Whether the CLI is running subagents or shells in the background.
---@return boolean
function Connection:has_background_tasks() return self.native:background_tasks() > 0 end

---@return boolean
function Connection:has_had_background_tasks() return self.native:had_background_tasks() end

--- Ends it after a failure of our own, which most likely is for want of memory.
---@param err any
function Connection:abort(err)
  if self.native then self.native:stop(0) end
  self:fail(errors.is(err) and err or errors.new("limit", errors.text(err)))
end

--- Takes the events that are waiting.
function Connection:drain()
  local native, events = self.native, self.owner.events
  while self.native do
    local name, id, value = native:event()
    if not name then
      local has_new_messages, model_replied = id, value
      if has_new_messages then task.notify(self.changed) end
      if model_replied and events.model_replied then events.model_replied() end
      return
    end
    -- A request is news to nobody but the task that serves it.
    if name ~= "request" then task.notify(self.changed) end
    if handlers[name] then handlers[name](self, id, value) end
    if events[name] then events[name](id, value) end
  end
end

---@param settings table For core.connect.
---@param owner luagent.ConnectionOwner
---@return luagent.Connection
function M.open(settings, owner)
  -- Its members are there from the start, so that recording its end needs no memory.
  local self = setmetatable({
    failure = false,
    owner = owner,
    changed = {},
    replies = {},
    calls = {},
    in_line = {},
    exited = false,
    native = false,
  }, Connection)
  local native, problem, code = core.connect(settings, function()
    local ok, err = pcall(self.drain, self)
    if ok then return end
    -- An event was lost, so nothing that follows can be trusted.
    self:abort(err)
    self:drain()
  end)
  if not native then
    errors.raise(code == "ENOENT" and "cli_not_found" or "process", "cannot start %s: %s", settings.file, problem)
  end
  self.native = native
  return self
end

--- Sends a request whose reply is dropped.
---@param request table
---@return integer? id None if the connection has ended.
function Connection:send_request(request)
  if self.failure then return nil end
  return (self.native:request(request))
end

--- Sends a request, and keeps its reply for `reply`.
---@param request table
---@return integer? id None if the connection has ended.
function Connection:ask(request)
  local id = self:send_request(request)
  if id then self.replies[id] = true end
  return id
end

--- Waits for the answer to a request, and raises if it is a refusal or none can come.
---@param id integer?
---@param subtype string
---@return table
function Connection:reply(id, subtype)
  local _ <close> = task.defer(function()
    if id and self.replies[id] == true and not self.failure then self.native:withdraw(id) end
    self.replies[id or 0] = nil
  end)
  while type(self.replies[id or 0]) ~= "table" do
    self:raise_failure()
    task.wait(self.changed)
  end
  local reply = self.replies[id] --[[@as table]]
  if reply.subtype == "error" then errors.raise("protocol", "the CLI refused %s: %s", subtype, reply.error) end
  return reply.response or {}
end

---@param subtype string
---@param fields? table
---@return table
function Connection:request(subtype, fields)
  return self:reply(self:ask(tables.merge(fields, { subtype = subtype })), subtype)
end

--- Stops the peer, waits until it has gone, and lets go of everything. Cannot be cancelled.
---@param grace number Seconds that it has to exit by itself.
function Connection:close(grace)
  if not self.native then return end
  self.native:stop(grace)
  local why = "the session is closed (a script's closes with the task that made it, unless it is detached)"
  self:fail(errors.new("cancelled", why))
  while not self.exited do
    task.shield(task.wait, self.changed)
  end
  if self.native then self.native:free() end
  self.native = nil
end

return M
