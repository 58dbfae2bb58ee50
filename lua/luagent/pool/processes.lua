--- A pool's CLI processes: started ahead of need, lent to one job at a time, and cleared or replaced after it.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local reuse = require "luagent.session.reuse"
local tables = require "luagent.base.tables"
local task = require "luagent.task"

local M = {}

-- Jobs that are begun from within others may add as many processes as the pool's size, and this many more.
local MOST_EXTRA = 8

--- One process.
---@class luagent.Slot
---@field session luagent.ReusableSession
---@field schema string Its output schema, as JSON; "" for that of the options. It only serves jobs with the same one.
---@field state "preparing"|"idle"|"lent"
---@field started_at number
---@field idle_since? number

--- A job that waits for a process.
---@class luagent.Borrower
---@field schema string
---@field served luagent.Signal
---@field slot? luagent.Slot
---@field error? any Why no process could be started for it.
---@field has_left? boolean It is not waiting any more.

---@class luagent.Processes
---@field options luagent.Options
---@field settings luagent.PoolSettings
---@field session_settings table
---@field slots luagent.Slot[]
---@field size integer How many there may be now.
---@field started integer How many there have been.
---@field line table<integer|"first"|"last", any> The borrowers, in order, at the positions from `first` to `last`.
---@field background table<luagent.Task, true> The tasks that a close must wait for.
---@field became_idle luagent.Signal
---@field origin any
---@field closed? boolean
local Processes = {}
Processes.__index = Processes

--- Starts a task that belongs to the pool, and not to the caller. The pool's close cancels it and waits for it.
---@param fn function
---@param ... any
---@return luagent.Task
function Processes:in_background(fn, ...)
  local function on_done(done) self.background[done] = nil end
  local started = task.start({ origin = self.origin, on_done = on_done }, fn, ...)
  if not started.done then self.background[started] = true end
  return started
end

--- Takes a process out of the pool, and closes it in the background.
---@param slot luagent.Slot
function Processes:retire(slot)
  -- The list is replaced, not changed, as a caller may be going through it.
  local others = {}
  for _, other in ipairs(self.slots) do
    if other ~= slot then table.insert(others, other) end
  end
  self.slots = others
  self:in_background(task.shield, slot.session.close, slot.session)
end

---@return luagent.Borrower?
function Processes:first_in_line() return self.line[self.line.first] end

--- Takes the first borrower out of the line, and gives it a process or an error.
---@param answer { slot?: luagent.Slot, error?: any }
function Processes:serve_first(answer)
  local line = self.line
  local borrower = line[line.first]
  line[line.first] = nil
  line.first = line.first + 1
  borrower.slot = answer.slot
  borrower.error = answer.error
  task.notify(borrower.served)
end

--- Tells the first borrower that a process could not be started, if it needs one of that schema. Returns whether it does.
---@param schema string
---@param err any
---@return boolean
function Processes:refuse_first(schema, err)
  local borrower = self:first_in_line()
  if not borrower or borrower.schema ~= schema then return false end
  self:serve_first { error = err }
  return true
end

--- Does what makes a process ready, in the background.
---@param slot luagent.Slot
---@param work fun() Raises if the process is of no use.
function Processes:prepare(slot, work)
  slot.state = "preparing"
  self:in_background(task.later, function()
    local ok, err = pcall(work)
    if self.closed then return end
    slot.state = "idle"
    slot.idle_since = core.now()
    if not ok or #self.slots > self.size then self:retire(slot) end
    local failed_to_start = not ok and slot.session.conversations == 0
    if failed_to_start then self:refuse_first(slot.schema, err) end
    if ok and not self:first_in_line() then slot.session:warm_up() end
    task.notify(self.became_idle)
    self:dispatch()
  end)
end

--- Starts a process. Raises if the options cannot start one.
---@param schema string
---@return luagent.Slot
function Processes:start(schema)
  local options = tables.merge(self.options)
  if schema ~= "" then
    options.output_schema = json.decode(schema)
    options.output_format = nil
  end
  local slot = { schema = schema, started_at = core.now() }
  slot.session = reuse.start(options, self.session_settings)
  self.started = self.started + 1
  table.insert(self.slots, slot)
  self:prepare(slot, function() slot.session:wait_ready() end)
  return slot
end

--- The first process that is in a state, and of a schema if one is given.
---@param state "preparing"|"idle"
---@param schema? string
---@param except? table<luagent.Slot, true>
---@return luagent.Slot?
function Processes:find(state, schema, except)
  for _, slot in ipairs(self.slots) do
    local fits = slot.state == state and (not schema or slot.schema == schema)
    if fits and not (except and except[slot]) then return slot end
  end
end

--- Lends idle processes to those who wait, in order, until one finds none that it can use.
function Processes:lend_idle()
  local borrower = self:first_in_line()
  while borrower do
    local slot = not borrower.has_left and self:find("idle", borrower.schema) or nil
    if not slot and not borrower.has_left then return end
    if slot then slot.state = "lent" end
    self:serve_first { slot = slot }
    borrower = self:first_in_line()
  end
end

--- Starts the processes that the next borrowers will need. If the pool is full, an idle process of another schema makes
--- room. Returns the schema and the error of one that could not be started.
---@return string?, any
function Processes:start_needed()
  local line = self.line
  local spoken_for = {}
  for position = line.first, math.min(line.last, line.first + self.size - 1) do
    local schema = line[position].schema
    local slot = self:find("preparing", schema, spoken_for) or self:find("idle", schema, spoken_for)
    if not slot and #self.slots >= self.size then
      local spare = self:find("idle", nil, spoken_for)
      if spare then self:retire(spare) end
    end
    if not slot and #self.slots < self.size then
      local ok, started = pcall(self.start, self, schema)
      if not ok then return schema, started end
      slot = started
    end
    if slot then spoken_for[slot] = true end
  end
end

--- Brings processes and borrowers together. It is called whenever either has changed.
function Processes:dispatch()
  if self.closed then return end
  for _, slot in ipairs(self.slots) do
    if slot.state == "idle" and slot.session:has_failed() then self:retire(slot) end
  end
  self:lend_idle()
  local failed_schema, err = self:start_needed()
  if failed_schema and self:refuse_first(failed_schema, err) then return self:dispatch() end
end

--- Makes room for one more process. Returns the function that takes the room back, which may be called more than once.
---@return fun()
function Processes:widen()
  if self.size >= 2 * self.settings.size + MOST_EXTRA then
    errors.raise(
      "limit",
      "too many of the pool's jobs are begun from within others, or by a task that has not read the last"
    )
  end
  self.size = self.size + 1
  local is_taken_back = false
  return function()
    if not is_taken_back then self.size = self.size - 1 end
    is_taken_back = true
    local spare = not self.closed and #self.slots > self.size and self:find "idle"
    if spare then self:retire(spare) end
  end
end

--- Whether a task is a callback of one of the jobs that are running.
---@param some_task luagent.Task
---@return boolean
function Processes:has_callback(some_task)
  for _, slot in ipairs(self.slots) do
    if slot.state == "lent" and slot.session:is_waiting_for(some_task) then return true end
  end
  return false
end

--- Takes back a process that was lent and not used.
---@param slot luagent.Slot
function Processes:return_unused(slot)
  slot.state = "idle"
  self:dispatch()
end

--- Waits for a process that is ready and clean. Raises if none can be started, or the pool closes.
---@param request { schema: string, goes_first?: boolean }
---@return luagent.Slot
function Processes:borrow(request)
  local borrower = { schema = request.schema, served = {} }
  local _ <close> = task.defer(function()
    local was_cancelled = not borrower.has_left
    if not was_cancelled then return end
    borrower.has_left = true
    if borrower.slot then borrower.slot.state = "idle" end
    self:dispatch()
  end)

  local line = self.line
  if request.goes_first then
    line.first = line.first - 1
    line[line.first] = borrower
  else
    line.last = line.last + 1
    line[line.last] = borrower
  end
  self:dispatch()
  while not (borrower.slot or borrower.error or self.closed) do
    task.wait(borrower.served)
  end
  borrower.has_left = true
  if borrower.error then error(borrower.error, 0) end
  if self.closed then errors.raise("cancelled", "the pool is closed") end
  return borrower.slot
end

--- Takes a process back after its job. It is cleared if it can be, and otherwise replaced.
---@param slot luagent.Slot
---@param stream luagent.Stream The job's.
function Processes:return_after_job(slot, stream)
  local session = slot.session
  session:end_conversation()
  if self.closed then return end
  local has_room = #self.slots <= self.size
  if has_room and session:can_be_cleared_after(stream) and session:resident_mb() <= self.settings.max_memory_mb then
    return self:prepare(slot, function() session:clear(stream.uuid) end)
  end
  self:retire(slot)
  self:dispatch()
  -- If this start fails, the next borrower's own will, and tell it why.
  if #self.slots < self.settings.size then pcall(self.start, self, slot.schema) end
end

--- Retires the processes that have been idle for too long. Returns when the next one is due.
---@return number?
function Processes:retire_overdue()
  local soonest
  for _, slot in ipairs(self.slots) do
    local due = slot.state == "idle" and slot.idle_since + self.settings.idle_timeout
    if due and due <= core.now() then
      self:retire(slot)
    elseif due then
      soonest = math.min(soonest or due, due)
    end
  end
  return soonest
end

function Processes:watch_idle()
  while true do
    local next_due = self:retire_overdue()
    if next_due then
      task.sleep(next_due - core.now())
    else
      task.wait(self.became_idle)
    end
  end
end

function Processes:close()
  self.closed = true
  for position = self.line.first, self.line.last do
    task.notify(self.line[position].served)
  end
  for each in pairs(self.background) do
    each:cancel()
  end
  for _, slot in ipairs(self.slots) do
    self:retire(slot)
  end
  while next(self.background) do
    local each = next(self.background) --[[@as luagent.Task]]
    task.shield(each.join, each)
  end
end

---@param options luagent.Options Already resolved.
---@param settings luagent.PoolSettings With its defaults.
---@param session_settings table
---@return luagent.Processes
function M.new(options, settings, session_settings)
  local self = setmetatable({
    options = options,
    settings = settings,
    session_settings = session_settings,
    slots = {},
    size = settings.size,
    started = 0,
    line = { first = 1, last = 0 },
    background = {},
    became_idle = {},
    origin = task.current().origin,
  }, Processes)
  self:in_background(task.later, self.watch_idle, self)
  return self
end

return M
