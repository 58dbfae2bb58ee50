--- Tasks. Each is a scope: it ends after its children, closes what it owns, and stays cancelled once it is.
---
--- `start` runs a task's body in a coroutine. When that ends, the scheduler calls `Task:returned`. If children or
--- resources are left, `wind_down` deals with them in a second coroutine. Then `finish` marks the task done.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local resources = require "luagent.task.resources"
local scheduler = require "luagent.task.scheduler"
local timers = require "luagent.task.timers"
local waiting = require "luagent.task.waiting"

local M = {}

M.wait = waiting.wait
M.notify = waiting.notify
M.defer = resources.defer
M.own = resources.own
M.close_owned = resources.close_owned
M.close_handle = resources.close_handle

-- These are locals for speed.
local wake = scheduler.wake
local run = scheduler.run
local create = coroutine.create
local next, select, setmetatable, xpcall = next, select, setmetatable, xpcall

--- A function that runs while others do. `agent.spawn` makes one.
---@class luagent.Task: luagent.Schedulable
---@field done? boolean Whether it has ended.
---@field ok? boolean Once it is done: whether it returned.
---@field error? any What it raised, or why it was cancelled.
---@field traceback? string Internal. Where its error was raised.
---@field traced_error? any Internal. The error of another task's that `traceback` was copied for.
---@field value? any Internal. The first value that it returned.
---@field values? table Internal. All of them, packed, unless there was just one.
---@field origin? any Internal. The script that it works for; its children inherit this.
---@field on_done? fun(task: luagent.Task) Internal. Is called once it is done, and must not wait.
---@field parent? luagent.Task Internal.
---@field children? table<luagent.Task, true> Internal. Those that are not done yet.
---@field owned? table<any, integer> Internal. What it closes when it ends, and in which order it got them.
---@field failed_child? luagent.Task Internal. The child whose error its next wait raises.
---@field watchers integer Internal. How many will handle its failure. With none, the failure goes to its parent.
---@field shield integer Internal. While this is above 0, its waits raise neither a cancellation nor a child's error.
---@field ending? boolean Internal. Its body has ended, and `wind_down` is running.
---@field finished? luagent.Signal Internal. Is notified when it is done.
local Task = {}
Task.__index = Task

--- Is told when a task that a luv callback spawned fails. A host sets it: in a host nothing waits outside a task, so
--- no wait would raise that error.
---@type fun(err: any, traceback: string?)?
M.on_stray_failure = nil

--- The task that is running; outside any, the scheduler's root.
---@return luagent.Task
function M.current() return scheduler.current end

--- Waits for a time, while other tasks run. Raises a `cancelled` or `timeout` error if the task is cancelled.
---@param seconds number With 0, other tasks get one turn.
function M.sleep(seconds)
  local is_nan = seconds ~= seconds
  if type(seconds) ~= "number" or is_nan then errors.raise("options", "sleep needs a number of seconds") end
  local deadline = core.now() + seconds
  repeat
    M.wait(nil, deadline)
  until core.now() >= deadline
end

--- Calls a function whose waits are cut short neither by cancellation nor by a child's failure. It is for clean-up
--- that is sure to end soon.
---@param fn function
---@param ... any Arguments for `fn`.
---@return any ... What `fn` returns.
function M.shield(fn, ...)
  local task = scheduler.current
  -- The undo comes first: making it can fail for want of memory, which must not leave the task shielded.
  local _ <close> = M.defer(function() task.shield = task.shield - 1 end)
  task.shield = task.shield + 1
  return fn(...)
end

---@param task luagent.Task
---@param reason any
local function cancel_children(task, reason)
  if not task.children then return end
  for child in pairs(task.children) do
    child:cancel(reason)
  end
end

--- Asks the task and its children to stop, and returns at once. Each of their waits raises from now on, so their
--- `<close>` variables run.
---@param reason? any What the waits raise; by default, a `cancelled` error.
function Task:cancel(reason)
  if self.done or self.cancelled then return end
  self.cancelled = reason or errors.new("cancelled", "the task was cancelled")
  cancel_children(self, self.cancelled)
  wake(self)
end

--- Waits for the task to end, without raising what it raised. Its failure then counts as handled.
---@nodoc
function Task:join()
  if not self.done then
    self.finished = self.finished or {}
    self.watchers = self.watchers + 1
    local _ <close> = M.defer(function() self.watchers = self.watchers - 1 end)
    repeat
      M.wait(self.finished)
    until self.done
  end
  local parent = self.parent
  if parent and parent.failed_child == self then parent.failed_child = nil end
end

--- Waits for the task to end. Raises what the task raised, or the reason for which it was cancelled.
---@return any ... What the task's function returned.
function Task:await()
  self:join()
  if not self.ok then
    -- The error keeps the traceback of the task that raised it. See keep_traceback.
    scheduler.current.traceback = self.traceback
    scheduler.current.traced_error = self.error
    error(self.error, 0)
  end
  if self.values then return table.unpack(self.values, 1, self.values.n) end
  return self.value
end

--- A task in a <close> variable is cancelled when that goes out of scope, and waited for.
---@nodoc
function Task:__close()
  self:cancel()
  M.shield(self.join, self)
end

--- Takes a task that is done from its parent. A failure that nobody is watching for becomes the parent's.
---@param task luagent.Task
---@param parent luagent.Task
local function leave_parent(task, parent)
  parent.children[task] = nil
  local has_failed = not task.ok and task.error ~= task.cancelled
  local is_unhandled = has_failed and task.watchers == 0
  if is_unhandled and parent == scheduler.root and M.on_stray_failure then
    M.on_stray_failure(task.error, task.traceback)
  elseif is_unhandled then
    parent.failed_child = parent.failed_child or task
    cancel_children(parent, errors.new("cancelled", "a task beside it failed"))
  end
  -- The parent is waiting for its children to end, or has an error to raise.
  if parent.ending or parent.failed_child then wake(parent) end
end

--- Marks a task as done, and tells all that wait for it.
---@param task luagent.Task
local function finish(task)
  -- A body that caught its cancellation and returned has still been cancelled.
  if task.cancelled and task.ok then
    task.ok = false
    task.error = task.cancelled
  end
  task.done = true
  task.co = nil
  if task.finished then M.notify(task.finished) end
  if task.parent then leave_parent(task, task.parent) end
  if task.on_done then task.on_done(task) end
end

--- Waits for a task's children, and closes what it owns. A failure in either fails a task whose body succeeded.
--- This runs in a coroutine of its own, since the body's may have been killed.
---@param task luagent.Task
local function wind_down(task)
  if not task.ok then cancel_children(task, errors.new("cancelled", "the task that started it failed")) end
  while task.children and next(task.children) do
    M.wait() -- each child wakes us as it leaves
  end
  local close_error = M.close_owned(task)
  if not task.ok then return end

  local child = task.failed_child
  if not child and not close_error then return end
  task.ok = false
  task.error = child and child.error or close_error
  task.traceback = child and child.traceback
end

--- Is called by the scheduler when the task's coroutine ends: first that of its body, then that of `wind_down`, if any.
---@param resumed boolean False if the coroutine was killed, so that its `xpcall` never returned.
---@param status any Whether the body returned; or, if the coroutine was killed, the error that did it.
---@param ... any What the body returned, or its error.
---@nodoc
function Task:returned(resumed, status, ...)
  if self.ending then return finish(self) end

  self.ok = resumed and status
  if self.ok then
    self.value = ...
    if select("#", ...) ~= 1 then self.values = table.pack(...) end
  elseif resumed then
    self.error = ...
  else
    self.error = status
  end

  local has_children = self.children and next(self.children)
  local needs_wind_down = has_children or self.owned or self.failed_child
  if not needs_wind_down then return finish(self) end
  -- Neither a cancellation nor the body's time limit may cut the clean-up short.
  self.co = create(wind_down)
  self.deadline = nil
  self.shield = 1
  self.ending = true
  return run(self, self)
end

--- The message handler of a task's body. It notes where an error was raised, unless that is one of luagent's own.
---@param err any
---@return any err
local function keep_traceback(err)
  local task = scheduler.current
  local is_noted = task.traceback and task.traced_error == err
  if not errors.is(err) and not is_noted then task.traceback = debug.traceback(nil, 2) end
  return err
end

--- Makes a task from a table of its fields, and runs it now, until it first waits. The table itself becomes the task.
--- A task with no `parent` is detached: nothing cancels it or waits for it, and only `on_done` hears of its failure.
---@param fields { parent?: luagent.Task, origin?: any, deadline?: number, watchers?: integer, on_done?: function }
---@param fn function
---@param ... any Arguments for `fn`.
---@return luagent.Task
function M.start(fields, fn, ...)
  local task = setmetatable(fields, Task) --[[@as luagent.Task]]
  task.co = create(xpcall) -- without an xpcall, an error would leave the body's <close> variables open
  task.shield = 0
  task.watchers = task.watchers or 0
  local parent = task.parent
  if parent then
    if parent.children then
      parent.children[task] = true
    else
      parent.children = { [task] = true }
    end
    task.origin = parent.origin
    task.deadline = task.deadline or parent.deadline
    if parent.shield == 0 then task.cancelled = parent.cancelled end
  end
  run(task, fn, keep_traceback, ...)
  return task
end

--- Waits for the next round, then calls a function. `start(fields, later, fn)` makes a task that does not run yet.
---@param fn function
---@param ... any Arguments for `fn`.
---@return any ...
function M.later(fn, ...)
  M.wait(nil, 0)
  return fn(...)
end

--- Starts a child of the current task. It first runs when the current task next waits. If it fails while
--- nobody awaits it, its siblings are cancelled and the parent's next wait raises its error.
---@param fn function What the task runs.
---@param ... any Arguments for `fn`.
---@return luagent.Task task The child, to await or cancel.
function M.spawn(fn, ...)
  if type(fn) ~= "function" then errors.raise("options", "spawn needs a function, not %s", type(fn)) end
  return M.start({ parent = scheduler.current }, M.later, fn, ...)
end

---@param seconds? number
---@return luagent.Error
local function timeout_error(seconds) return errors.new("timeout", ("no answer within %g s"):format(seconds)) end

--- Calls a function in a child task, and returns that task once it has ended.
---@param seconds? number The time limit, if any.
---@param stops "waits"|"computing" What the time limit cuts short: only waits, or computing too.
---@param fn function
---@param ... any Arguments for `fn`.
---@return luagent.Task
local function attempt(seconds, stops, fn, ...)
  local deadline = seconds and core.now() + seconds
  local watchdog_deadline = stops == "computing" and deadline or nil
  -- One of these is made for every callback. The nil fields reserve room, so that the table need not grow.
  local fields = {
    parent = scheduler.current,
    watchers = 1, -- the caller, so a failure does not go to the parent
    deadline = watchdog_deadline,
    co = nil,
    shield = 0,
    origin = nil,
    ok = nil,
    value = nil,
    done = nil,
  }
  local task = M.start(fields, fn, ...)
  if not task.done then
    local timer
    if deadline then timer = timers.add(deadline, function() task:cancel(timeout_error(seconds)) end) end
    -- The child must not outlive this call, even if the join raises.
    local _ <close> = M.defer(function()
      if timer then timers.remove(timer) end
      task:__close()
    end)
    task:join()
  end
  -- The child may have been cancelled because the caller was, or because a sibling failed. The caller must raise that.
  if task.cancelled then waiting.raise_pending(scheduler.current) end
  -- The watchdog cannot stop a slow C call, so a body can return late.
  local returned_late = watchdog_deadline and task.ok and core.now() > watchdog_deadline
  if returned_late then
    task.error = timeout_error(seconds)
    task.ok = false
  end
  return task
end

--- Calls a function in a child task, and returns that task once it has ended, in whatever way.
---@param fn function
---@param ... any Arguments for `fn`.
---@return luagent.Task
function M.attempt(fn, ...) return attempt(nil, "waits", fn, ...) end

--- Like `attempt`, but the task is cancelled with a `timeout` error after a time.
---@param seconds? number
---@param fn function
---@param ... any Arguments for `fn`.
---@return luagent.Task
function M.attempt_within(seconds, fn, ...) return attempt(seconds, "waits", fn, ...) end

--- Like `attempt_within`, but the watchdog also stops Lua code that never waits. That halves the code's speed.
---@param seconds? number
---@param fn function
---@param ... any Arguments for `fn`.
---@return luagent.Task
function M.attempt_watched(seconds, fn, ...) return attempt(seconds, "computing", fn, ...) end

return M
