--- A pool's CLI processes: started ahead of need, lent to one job at a time, and cleared or replaced after it.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local reset = require "luagent.session.reset"
local sessions = require "luagent.session"
local tables = require "luagent.base.tables"
local task = require "luagent.task"

local launches = lazy "luagent.session.launch"
local transcripts = lazy "luagent.store.sessions"

local M = {}

local COST_SECONDS, MOST_EXTRA = 3, 8

---@class luagent.Slot
---@field kind string Its output schema as text; "" for that of the options.
---@field state "coming"|"idle"|"lent"
---@field session luagent.Session
---@field jobs integer
---@field started_at number
---@field idle_since number
---@field last_id? string The conversation of its latest job.

---@class luagent.Processes
---@field options luagent.Options
---@field settings luagent.PoolSettings
---@field session_settings luagent.SessionSettings
---@field slots luagent.Slot[]
---@field line table Those who wait, at the positions from `first` to `last`.
---@field chores table<luagent.Task, true>
---@field idled luagent.Signal
---@field started integer
---@field size integer How many there may be now.
---@field on_retry? fun(notice: table)
---@field origin any
---@field closed? boolean
local Processes = {}
Processes.__index = Processes

--- Starts a task that the pool's close cancels.
---@param fn function
---@return luagent.Task
function Processes:chore(fn)
  local function on_done(done) self.chores[done] = nil end
  local chore = task.start({ origin = self.origin, on_done = on_done }, task.later, fn)
  self.chores[chore] = true
  return chore
end

--- /clear begins a transcript. If no job came, it would be the newest, and the one that `continue_conversation` takes.
---@param session luagent.Session
local function forget(session)
  local options = session.options
  if options.persist_session == false or options.replay then return end
  local folder = launches.config_folder(options)
  local function delete_if_empty(where)
    -- Another query may have continued it meanwhile.
    for _, msg in ipairs(transcripts.messages(session.id, where)) do
      if not (msg.text:find "^<command%-name>/clear<" or msg.text:find "^<local%-command%-") then return end
    end
    transcripts.delete(session.id, where)
  end
  pcall(delete_if_empty, { config_dir = folder, dir = options.cwd or "." })
  if options.session_store then pcall(delete_if_empty, { store = options.session_store }) end
end

---@param slot luagent.Slot
local function close_slot(slot)
  -- An interrupted turn still says what it cost, and a /clear which conversation it began.
  local session, deadline = slot.session, core.now() + COST_SECONDS
  local unused = slot.last_id and slot.state ~= "lent"
  while slot.last_id and session.active and not session.connection.failure and core.now() < deadline do
    task.wait(session.connection.changed, deadline)
  end
  session:close()
  if unused and session.id ~= slot.last_id then forget(session) end
end

---@param slot luagent.Slot
function Processes:retire(slot)
  self.slots = tables.map(self.slots, function(other) return other ~= slot and other or nil end)
  local function on_done(done) self.chores[done] = nil end
  local closing = task.start({ origin = self.origin, on_done = on_done }, task.shield, close_slot, slot)
  self.chores[closing] = not closing.done or nil
end

---@param kind string
---@param slot? luagent.Slot
---@param err? any
---@return boolean served
function Processes:serve(kind, slot, err)
  local waiter = self.line[self.line.first]
  if not waiter or waiter.kind ~= kind then return false end
  self.line[self.line.first], self.line.first = nil, self.line.first + 1
  waiter.slot, waiter.error = slot, err
  task.notify(waiter.served)
  return true
end

--- Does what makes a process ready, off any caller's path.
---@param slot luagent.Slot
---@param work function
function Processes:prepare(slot, work)
  slot.state = "coming"
  self:chore(function()
    local ok, err = pcall(work, slot.session)
    if self.closed then return end
    slot.state, slot.idle_since = "idle", core.now()
    if not ok or #self.slots > self.size then self:retire(slot) end
    if not ok and slot.jobs == 0 then self:serve(slot.kind, nil, err) end
    -- With nobody waiting, this has the CLI gather now what its next prompt needs. It calls no model. What it gathers
    -- from a project would be out of date by then.
    local is_idle = ok and not (self.line[self.line.first] or slot.session.deck or slot.session.closing)
    if is_idle and not reset.reads_project(slot.session) then
      slot.session.connection:send_request { subtype = "get_context_usage", detail = "summary" }
    end
    task.notify(self.idled)
    self:dispatch()
  end)
end

--- Raises if the options cannot start a CLI.
---@param kind string
function Processes:start(kind)
  local options = tables.merge(self.options)
  if kind ~= "" then
    options.output_schema, options.output_format = json.decode(kind), nil
  end
  local started_at = core.now()
  local session = sessions.start(options, self.session_settings)
  local slot = { kind = kind, session = session, jobs = 0, started_at = started_at }
  session.on_retry = self.on_retry
  self.started = self.started + 1
  table.insert(self.slots, slot)
  self:prepare(slot, session.wait_ready)
end

---@param state string
---@param test fun(slot: luagent.Slot): any
---@return luagent.Slot?
function Processes:find(state, test)
  for _, slot in ipairs(self.slots) do
    if slot.state == state and test(slot) then return slot end
  end
end

--- Hands idle processes to those who wait, in order, and starts the ones that they will need.
function Processes:dispatch()
  local line = self.line
  for _, slot in ipairs(self.slots) do
    if slot.state == "idle" and slot.session.connection.failure then self:retire(slot) end
  end
  while line[line.first] do
    local waiter = line[line.first]
    local slot = not waiter.gone and self:find("idle", function(each) return each.kind == waiter.kind end) or nil
    if not (slot or waiter.gone) then break end
    if slot then slot.state = "lent" end
    self:serve(waiter.kind, slot)
  end

  local promised = {}
  for at = line.first, math.min(line.last, line.first + self.size - 1) do
    local kind = line[at].kind
    local function fits(slot) return slot.kind == kind and not promised[slot] end
    local slot = self:find("coming", fits) or self:find("idle", fits)
    local spare = not slot
      and #self.slots >= self.size
      and self:find("idle", function(other) return not promised[other] end)
    if spare then self:retire(spare) end
    if not slot and #self.slots < self.size then
      local ok, err = pcall(self.start, self, kind)
      if not ok then return self:serve(kind, nil, err) and self:dispatch() end
      slot = self.slots[#self.slots]
    end
    promised[slot or false] = true
  end
end

--- Makes room for one more process. Returns the function that takes it back.
---@return fun()
function Processes:widen()
  if self.size >= 2 * self.settings.size + MOST_EXTRA then
    errors.raise(
      "limit",
      "too many of the pool's jobs are begun from within others, or by a task that has not read the last"
    )
  end
  local step = 1
  self.size = self.size + step
  return function()
    self.size, step = self.size - step, 0
    local spare = not self.closed and #self.slots > self.size and self:find("idle", function() return true end)
    if spare then self:retire(spare) end
  end
end

--- Waits for a process that is ready and clean.
---@param kind string
---@param first? boolean Ahead of all others who wait.
---@return luagent.Slot
function Processes:borrow(kind, first)
  local waiter, line = { kind = kind, served = {} }, self.line
  local _ <close> = task.defer(function()
    if waiter.gone or self.closed then return end
    waiter.gone = true
    if waiter.slot then waiter.slot.state = "idle" end
    self:dispatch()
  end)
  if first then
    line.first, line[line.first - 1] = line.first - 1, waiter
  else
    line.last, line[line.last + 1] = line.last + 1, waiter
  end
  if not self.closed then self:dispatch() end
  while not (waiter.slot or waiter.error or self.closed) do
    task.wait(waiter.served)
  end
  waiter.gone = true
  if self.closed or waiter.error then error(waiter.error or errors.new("cancelled", "the pool is closed"), 0) end
  return waiter.slot
end

---@param slot luagent.Slot
---@param most_mb number
---@return boolean
local function has_grown(slot, most_mb)
  return slot.session.pid ~= nil and core.resident(slot.session.pid) > most_mb * (1 << 20)
end

--- Takes a process back. It is cleared if its job left it clean, and otherwise replaced.
---@param slot luagent.Slot
---@param job { left_clean: boolean, prompt_uuid?: string }
function Processes:give_back(slot, job)
  slot.jobs = slot.jobs + 1
  slot.last_id = slot.session.id
  if self.closed then return end
  if job.left_clean and #self.slots <= self.size and not has_grown(slot, self.settings.max_memory_mb) then
    return self:prepare(slot, function(session)
      reset.clear(session, job.prompt_uuid)
      session.job = nil
    end)
  end
  self:retire(slot)
  self:dispatch()
  if #self.slots < self.settings.size then pcall(self.start, self, slot.kind) end
end

function Processes:retire_idle()
  while true do
    local soonest
    for _, slot in ipairs(self.slots) do
      local due = slot.state == "idle" and slot.idle_since + self.settings.idle_timeout
      if due and due <= core.now() then
        self:retire(slot)
      elseif due then
        soonest = math.min(soonest or due, due)
      end
    end
    if soonest then
      task.sleep(soonest - core.now())
    else
      task.wait(self.idled)
    end
  end
end

function Processes:close()
  self.closed = true
  for at = self.line.first, self.line.last do
    task.notify(self.line[at].served)
  end
  for chore in pairs(self.chores) do
    chore:cancel()
  end
  for _, slot in ipairs(self.slots) do
    self:retire(slot)
  end
  while next(self.chores) do
    task.shield(next(self.chores).join, (next(self.chores)))
  end
end

---@param options luagent.Options Already resolved.
---@param settings luagent.PoolSettings With its defaults.
---@param session_settings luagent.SessionSettings
---@return luagent.Processes
function M.new(options, settings, session_settings)
  local fields = {
    session_settings = session_settings,
    options = options,
    settings = settings,
    slots = {},
    line = { first = 1, last = 0 },
    chores = {},
    idled = {},
    started = 0,
    size = settings.size,
  }
  local self = setmetatable(tables.merge(fields, { origin = task.current().origin }), Processes)
  self:chore(function() self:retire_idle() end)
  return self
end

return M
