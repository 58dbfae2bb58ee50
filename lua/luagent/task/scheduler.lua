--- Runs tasks as coroutines on the event loop. This is the one place where anything is suspended.
---
--- A task waits by yielding to `run`. `wake` puts it on the run queue, and each `step` polls for events and then
--- resumes the tasks on that queue. Code outside any task cannot yield, so it waits by calling `step` until it is woken.
local core = require "luagent.core"
local timers = require "luagent.task.timers"

local M = {}

-- These are locals for speed. `resume` is Lua's own: the end of this file replaces the global one.
local resume = coroutine.resume
local running = coroutine.running
local yield = coroutine.yield
local isyieldable = coroutine.isyieldable
local status = coroutine.status
local pcall = pcall
local earliest = timers.earliest

-- How long a cancelled task may compute without waiting, before the watchdog stops it for ignoring the cancellation.
local CLEAN_UP_SECONDS = 2

-- Stock Lua notices Ctrl-C only while Lua code runs, so a wait outside any task returns from the loop this often.
local INTERRUPT_CHECK_SECONDS = 0.2

-- What a waiting task yields. It tells our yields from those of the script's own coroutines.
local WAIT = {}

--- The part of a task that the scheduler uses.
---@class luagent.Schedulable
---@field co? thread Internal. Its coroutine, until it is done.
---@field waiting? boolean Internal. It is suspended, and has not been woken yet.
---@field deadline? number Internal. When the watchdog stops it.
---@field cancelled? any Internal. Once it is cancelled: the error that its waits raise.
---@field returned fun(self: any, ...: any) Internal. Is called when the coroutine ends, with the results of `resume`.
---@nodoc

--- Stands in for a task while code runs outside any.
---@type any
M.root = { shield = 0 }

--- The task that is running, or `root`.
M.current = M.root

--- The error, if the scheduler's own work has failed for want of memory. A task may then be lost, so nothing can be
--- waited for, and every later step raises this.
---@type any
M.broken = false

-- The tasks to resume in the next round. The two lists swap each round, so that a round allocates no list.
local run_queue = {}
local spare_queue = {}

local watchdog_deadline ---@type number? What `core.watch` was last given.
local alarm_at ---@type number? What `core.alarm` was last given.
local is_stepping = false
local is_polling = false

--- The script's own coroutines that can wait, because whatever resumed them passes WAIT on towards the scheduler.
---@type table<thread, boolean>
local is_forwarded = setmetatable({}, { __mode = "k" })

--- Restores the state of the code that resumed a task, and tells the task if its coroutine has ended.
--- The results of `resume` come as arguments, as that takes any number of them without a table.
---@param task luagent.Schedulable
---@param resumer luagent.Schedulable
---@param resumer_deadline? number
---@param resumed boolean False if an error killed the coroutine.
---@param first any The first value that it yielded or returned, or that error.
---@param ... any
local function after_resume(task, resumer, resumer_deadline, resumed, first, ...)
  M.current = resumer
  if watchdog_deadline ~= resumer_deadline then
    watchdog_deadline = resumer_deadline
    core.watch(watchdog_deadline)
  end
  if first == WAIT then return end
  local is_stray_yield = resumed and status(task.co) == "suspended"
  if is_stray_yield then
    coroutine.close(task.co)
    return task:returned(false, "coroutine.yield was called in a task, outside any coroutine of the script's")
  end
  return task:returned(resumed, first, ...)
end

--- Runs a task now, until it waits or ends. One task may run another.
---@param task luagent.Schedulable
---@param ... any The arguments of its coroutine, the first time.
function M.run(task, ...)
  local resumer = M.current
  local resumer_deadline = watchdog_deadline
  local deadline = task.deadline
  if task.cancelled then deadline = core.now() + CLEAN_UP_SECONDS end
  if deadline or watchdog_deadline then
    watchdog_deadline = deadline
    core.watch(deadline, deadline and task.co)
  end
  M.current = task
  -- `resume` catches the task's errors, so this pcall catches only those of the bookkeeping after it.
  local ok, err = pcall(after_resume, task, resumer, resumer_deadline, resume(task.co, ...))
  if ok then return end
  M.current = resumer
  M.broken = err
  error(err, 0)
end

--- Makes a waiting task run in the next round. Anything may wake a task, so each wait must be in a loop.
---@param task luagent.Schedulable
function M.wake(task)
  if not task.waiting then return end
  if task ~= M.root then run_queue[#run_queue + 1] = task end
  task.waiting = false
  -- A luv callback has woken it, so the poll that is under way must not go on to block.
  if is_polling then core.wake_loop() end
end

--- Polls for events, then runs the callbacks, timers and tasks that are ready. A task that is woken by one of those
--- tasks runs in the next round.
---@param may_block boolean
---@return boolean? loop_is_alive Whether any event can still come; nil if the poll was interrupted.
---@return any interruption What the poll raised.
local function run_round(may_block)
  if M.broken then error(M.broken, 0) end
  is_polling = true
  local polled, alive_or_error = pcall(core.poll, may_block and not run_queue[1])
  is_polling = false
  -- Stock Lua raises an error on Ctrl-C. No task is lost here, so that does not break the scheduler.
  if not polled then return nil, alive_or_error end

  for on_ready in core.ready do
    on_ready()
  end
  if earliest() then timers.fire_due(core.now()) end

  local woken = run_queue
  run_queue = spare_queue
  spare_queue = woken
  for i = 1, #woken do
    local task = woken[i]
    woken[i] = nil
    M.run(task)
  end
  return alive_or_error
end

--- Sets the time at which a blocked poll returns.
---@param when? number Nil for no such time.
local function set_alarm(when)
  if when or alarm_at then core.alarm(when) end
  alarm_at = when
end

--- Turns the loop once and runs what became ready.
---@param may_block boolean Whether to wait for an event if nothing is ready.
---@param wake_by? number When to stop waiting for one.
---@return boolean runnable Whether a task can go on without an event.
---@return boolean alive Whether anything at all can still happen.
function M.step(may_block, wake_by)
  local next_timer = earliest()
  if wake_by and next_timer then
    set_alarm(math.min(wake_by, next_timer))
  else
    set_alarm(wake_by or next_timer)
  end

  is_stepping = true
  local ok, alive_or_error, interruption = pcall(run_round, may_block)
  is_stepping = false
  if not ok then
    is_polling = false
    M.current = M.root
    M.broken = alive_or_error
    error(alive_or_error, 0)
  end

  -- A host may wait on the loop's descriptor between steps, and must be woken for the next timer.
  next_timer = earliest()
  set_alarm(next_timer)
  if interruption then error(interruption, 0) end
  local runnable = run_queue[1] ~= nil
  return runnable, alive_or_error or runnable or next_timer ~= nil
end

---@alias luagent.ResumeWhen "woken"|"next round"

--- Waits outside any task, by turning the loop.
---@param resume_when luagent.ResumeWhen
local function drive_loop(resume_when)
  if is_stepping or core.busy() then
    error("cannot wait inside a luv callback: start a task there with agent.spawn, and wait in that", 4)
  end
  if resume_when == "next round" then
    M.step(false)
    return
  end
  M.root.waiting = true
  while M.root.waiting do
    local _, alive = M.step(true, core.now() + INTERRUPT_CHECK_SECONDS)
    if M.root.waiting and not alive then error("deadlock: every task waits for another", 0) end
  end
  core.poll(false) -- finishes closing the handles that the tasks have closed
end

--- Suspends the current task.
---@param resume_when luagent.ResumeWhen
function M.suspend(resume_when)
  local task = M.current
  if task == M.root then return drive_loop(resume_when) end
  local co = running()
  local yield_reaches_scheduler = isyieldable() and (co == task.co or is_forwarded[co])
  if not yield_reaches_scheduler then
    error(
      "cannot wait here: not at the top level of a required module, nor in a function that table.sort or"
        .. " string.gsub calls. Move the call into a function that the script runs itself",
      3
    )
  end
  task.waiting = true
  if resume_when == "next round" then M.wake(task) end
  yield(WAIT)
end

-- A script's own coroutines and generators can wait too. For that, `coroutine.resume` and `coroutine.wrap` are replaced
-- by versions that pass WAIT on to their own resumer, and return only for the script's own yields.

--- Takes the results of resuming a coroutine. For as long as it yields WAIT, waits in its place and resumes it again.
---@param co thread
---@param resumed boolean
---@param ... any
---@return boolean resumed
---@return any ...
local function forward_waits(co, resumed, ...)
  local first = ...
  if first == WAIT then
    yield(WAIT)
    return forward_waits(co, resume(co))
  end
  is_forwarded[co] = nil
  return resumed, ...
end

--- Replaces `coroutine.resume`.
---@param co thread
---@param ... any
---@return boolean resumed
---@return any ...
local function forwarding_resume(co, ...)
  local here = running()
  local yield_reaches_scheduler = isyieldable() and (here == M.current.co or is_forwarded[here])
  if type(co) ~= "thread" or not yield_reaches_scheduler then return resume(co, ...) end
  is_forwarded[co] = true
  return forward_waits(co, resume(co, ...))
end

--- Takes the results of `pcall` or `resume`, and returns the values or raises the error.
---@param ok boolean
---@param ... any
---@return any ...
local function return_or_raise(ok, ...)
  if ok then return ... end
  error(..., 0)
end

--- Replaces `coroutine.wrap`.
---@param body function
---@return function
local function forwarding_wrap(body)
  -- The pcall makes a failing body close its <close> variables inside the coroutine, where they can wait.
  local co = coroutine.create(function(...) return return_or_raise(pcall(body, ...)) end)
  return function(...) return return_or_raise(forwarding_resume(co, ...)) end
end

rawset(coroutine, "resume", forwarding_resume)
rawset(coroutine, "wrap", forwarding_wrap)

return M
