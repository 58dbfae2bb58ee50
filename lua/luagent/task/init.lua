--- Tasks: each is a scope. It ends after its children, closes what it owns, and stays cancelled once it is.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local scheduler = require "luagent.task.scheduler"
local timers = require "luagent.task.timers"

local M = {}

local wake, run, create = scheduler.wake, scheduler.run, coroutine.create
local next, select, setmetatable, xpcall = next, select, setmetatable, xpcall

--- The tasks that wait for something. Any empty table will do.
---@alias luagent.Signal luagent.Task[]

---@class luagent.Task: luagent.Strand
---@field done? boolean
---@field ok? boolean Once it is done: whether it returned.
---@field error? any What it raised, or why it was cancelled.
---@field traceback? string
---@field value? any The first that it returned.
---@field values? table All of them, unless there was just one.
---@field origin? any The script that it works for; its children inherit this.
---@field on_done? fun(task: luagent.Task)
---@field parent? luagent.Task
---@field children? table<luagent.Task, true>
---@field owned? table<any, integer> What it closes when it ends, and in which order it got them.
---@field failed_child? luagent.Task One whose failure its next wait raises.
---@field watchers integer How many will deal with its failure themselves.
---@field shield integer
---@field ending? boolean
---@field finished? luagent.Signal
local Task = {}
Task.__index = Task

--- Set by a host, where nothing waits outside a task: is told of a failure in a task that a luv callback spawned.
---@type fun(err: any, traceback: string?)?
M.on_stray_failure = nil

---@return luagent.Task
function M.current() return scheduler.current end

---@param task luagent.Task
local function raise_pending(task)
  if task.shield > 0 then return end
  if task.cancelled then error(task.cancelled, 0) end
  local child = task.failed_child
  if not child then return end
  task.failed_child = nil
  task.traceback = child.traceback
  error(child.error, 0)
end

--- Waits until the signal is notified, or the time comes, or for no reason: call it in a loop.
---@param signal? luagent.Signal
---@param deadline? number
function M.wait(signal, deadline)
  local task = scheduler.current
  raise_pending(task)
  if signal and signal[#signal] ~= task then signal[#signal + 1] = task end
  if deadline ~= deadline then errors.raise("options", "a time limit must be a number, not NaN") end
  local due = deadline and deadline <= core.now()
  local timer = deadline and not due and timers.add(deadline, wake, task)
  scheduler.suspend(due)
  if timer then timers.remove(timer) end
  raise_pending(task)
end

---@param signal luagent.Signal
function M.notify(signal)
  for i = 1, #signal do
    wake(signal[i])
    signal[i] = nil
  end
end

--- Lets other tasks run for a while.
---@param seconds number
function M.sleep(seconds)
  if type(seconds) ~= "number" or seconds ~= seconds then errors.raise("options", "sleep needs a number of seconds") end
  local deadline = core.now() + seconds
  repeat
    M.wait(nil, deadline)
  until core.now() >= deadline
end

--- Returns something to hold in a <close> variable, which calls `fn` when it goes out of scope.
---@param fn function
---@return table
function M.defer(fn)
  return setmetatable({}, { __close = function() fn() end })
end

--- Calls a function whose waits neither cancellation nor a child's failure cuts short: clean-up that is bounded.
---@param fn function
---@return any ...
function M.shield(fn, ...)
  local task = scheduler.current
  local _ <close> = M.defer(function() task.shield = task.shield - 1 end)
  task.shield = task.shield + 1
  return fn(...)
end

--- Closes a luv handle. Outside any task it also lets the loop finish that, as luv crashes if the state closes first.
---@param handle any
function M.close_handle(handle)
  handle:close()
  if scheduler.current == scheduler.root then pcall(scheduler.suspend, true) end
end

local serial = 0

--- Has the current task close a resource when it ends. Returns the function that undoes this.
---@param resource any Anything with a `close` method.
---@return fun()
function M.own(resource)
  local task = scheduler.current
  local owned = task.owned or {}
  serial = serial + 1
  task.owned, owned[resource] = owned, serial
  return function() owned[resource] = nil end
end

---@param task luagent.Task
---@param reason any
local function cancel_children(task, reason)
  for child in pairs(task.children or {}) do
    child:cancel(reason)
  end
end

--- Asks the task to stop: each of its waits raises from now on, and its <close> variables run.
---@param reason? any What they raise; by default, a `cancelled` error.
function Task:cancel(reason)
  if self.done or self.cancelled then return end
  self.cancelled = reason or errors.new("cancelled", "the task was cancelled")
  cancel_children(self, self.cancelled)
  wake(self)
end

--- Waits for the task to end, without raising what it raised.
function Task:join()
  if not self.done then
    self.finished, self.watchers = self.finished or {}, self.watchers + 1
    local _ <close> = M.defer(function() self.watchers = self.watchers - 1 end)
    repeat
      M.wait(self.finished)
    until self.done
  end
  if self.parent and self.parent.failed_child == self then self.parent.failed_child = nil end
end

--- Waits for the task, and returns what it returned or raises what it raised.
---@return any ...
function Task:await()
  self:join()
  if self.ok and self.values then return table.unpack(self.values, 1, self.values.n) end
  if self.ok then return self.value end
  scheduler.current.traceback = self.traceback
  error(self.error, 0)
end

function Task:__close()
  self:cancel()
  M.shield(self.join, self)
end

---@param task luagent.Task
local function finish(task)
  if task.cancelled and task.ok then
    task.ok, task.error = false, task.cancelled
  end
  task.done, task.co = true, nil
  if task.finished then M.notify(task.finished) end
  local parent = task.parent
  if parent then
    parent.children[task] = nil
    local failed_unseen = not task.ok and task.error ~= task.cancelled and task.watchers == 0
    if failed_unseen and parent == scheduler.root and M.on_stray_failure then
      M.on_stray_failure(task.error, task.traceback)
    elseif failed_unseen then
      parent.failed_child = parent.failed_child or task
      cancel_children(parent, errors.new("cancelled", "a task beside it failed"))
    end
    if parent.ending or parent.failed_child then wake(parent) end
  end
  if task.on_done then task.on_done(task) end
end

--- Closes what a task owns, newest first. Returns the first error.
---@param task luagent.Task
---@return any
function M.close_owned(task)
  local owned, resources, failure = task.owned or {}, {}, nil
  for resource in pairs(owned) do
    resources[#resources + 1] = resource
  end
  table.sort(resources, function(a, b) return owned[a] > owned[b] end)
  task.owned = nil
  for _, resource in ipairs(resources) do
    local ok, err = pcall(resource.close, resource)
    failure = failure or not ok and err or nil
  end
  return failure
end

--- What a task does after its body, in a coroutine of its own, since the body's may have been stopped.
---@param task luagent.Task
local function wind_down(task)
  if not task.ok then cancel_children(task, errors.new("cancelled", "the task that started it failed")) end
  while task.children and next(task.children) do
    M.wait()
  end
  local failure, child = M.close_owned(task), task.failed_child
  if task.ok and (child or failure) then
    task.ok, task.error, task.traceback = false, child and child.error or failure, child and child.traceback
  end
end

---@param alive boolean
---@param ok any
function Task:returned(alive, ok, ...)
  if self.ending then return finish(self) end
  self.ok = alive and ok
  if self.ok then
    self.value = ...
    if select("#", ...) ~= 1 then self.values = table.pack(...) end
  elseif alive then
    self.error = ...
  else
    self.error = ok
  end
  if not (self.children and next(self.children) or self.owned or self.failed_child) then return finish(self) end
  self.ending, self.shield, self.deadline, self.co = true, 1, nil, create(wind_down)
  return run(self, self)
end

---@param err any
local function keep_traceback(err)
  local task = scheduler.current
  if not (errors.is(err) or task.traceback and task.error == err) then task.traceback = debug.traceback(nil, 2) end
  return err
end

--- Makes a task of a table of its fields, and runs it now, until it first waits.
---@param fields { parent?: luagent.Task, origin?: any, deadline?: number, watchers?: integer, on_done?: function }
---@param fn function
---@return luagent.Task
function M.start(fields, fn, ...)
  local task = setmetatable(fields, Task) --[[@as luagent.Task]]
  local parent = task.parent
  task.co, task.shield, task.watchers = create(xpcall), 0, task.watchers or 0
  if parent then
    if parent.children then
      parent.children[task] = true
    else
      parent.children = { [task] = true }
    end
    task.origin, task.deadline = parent.origin, task.deadline or parent.deadline
    task.cancelled = parent.shield == 0 and parent.cancelled or nil
  end
  run(task, fn, keep_traceback, ...)
  return task
end

--- Calls a function after the current task has had its turn. For the body of a task that must not run yet.
---@param fn function
---@return any ...
function M.later(fn, ...)
  M.wait(nil, 0)
  return fn(...)
end

--- Starts a child of the current task. It first runs when the current task next waits. If it fails while
--- nobody awaits it, its siblings are cancelled and the parent's next wait raises its error.
---@param fn function
---@return luagent.Task
function M.spawn(fn, ...)
  if type(fn) ~= "function" then errors.raise("options", "spawn needs a function, not %s", type(fn)) end
  return M.start({ parent = scheduler.current }, M.later, fn, ...)
end

---@param task luagent.Task
---@param seconds number
local function time_out(task, seconds) task:cancel(errors.new("timeout", ("no answer within %g s"):format(seconds))) end

---@param seconds? number
---@param stops "waits"|"computing" What the time limit cuts short: only waits, or computing too.
---@param fn function
---@return luagent.Task
local function attempt(seconds, stops, fn, ...)
  local deadline = seconds and core.now() + seconds
  local watchdog = stops == "computing"
  -- With room for all that it will hold, as one is made for every callback.
  local fields = {
    parent = scheduler.current,
    watchers = 1,
    deadline = watchdog and deadline or nil,
    co = nil,
    shield = 0,
    origin = nil,
    ok = nil,
    value = nil,
    done = nil,
  }
  local task = M.start(fields, fn, ...)
  if not task.done then
    local timer = deadline and timers.add(deadline, function() time_out(task, seconds or 0) end)
    local _ <close> = M.defer(function()
      if timer then timers.remove(timer) end
      task:__close()
    end)
    task:join()
  end
  if task.cancelled then raise_pending(scheduler.current) end
  if watchdog and deadline and task.ok and core.now() > deadline then
    task.ok, task.error = false, errors.new("timeout", ("no answer within %g s"):format(seconds))
  end
  return task
end

--- Calls a function in a child task, and returns that task once it has ended, in whatever way.
---@param fn function
---@return luagent.Task
function M.attempt(fn, ...) return attempt(nil, "waits", fn, ...) end

--- Like `attempt`, but the task is cancelled after a time.
---@param seconds? number
---@param fn function
---@return luagent.Task
function M.attempt_within(seconds, fn, ...) return attempt(seconds, "waits", fn, ...) end

--- Like `attempt_within`, but the watchdog also stops Lua code that never waits. That halves the code's speed.
---@param seconds? number
---@param fn function
---@return luagent.Task
function M.attempt_watched(seconds, fn, ...) return attempt(seconds, "computing", fn, ...) end

return M
