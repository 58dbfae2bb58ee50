--- Waiting for a signal or a time. A wait is also where a task learns that it is cancelled, or that a child has failed.
--- Other layers use these functions through `luagent.task`.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local scheduler = require "luagent.task.scheduler"
local timers = require "luagent.task.timers"

local M = {}

local wake = scheduler.wake

--- A condition variable: the list of the tasks that wait for something. Any empty table is a new one.
---@alias luagent.Signal luagent.Task[]

--- Raises a task's cancellation, or else the error of its failed child, unless the task is shielded. A cancellation
--- is raised every time, and a child's error only once.
---@param task luagent.Task
local function raise_pending(task)
  if task.shield > 0 then return end
  if task.cancelled then error(task.cancelled, 0) end
  local child = task.failed_child
  if not child then return end
  task.failed_child = nil
  task.traceback = child.traceback
  task.traced_error = child.error
  error(child.error, 0)
end
M.raise_pending = raise_pending

--- Suspends the current task until the signal is notified or the deadline comes. It may also return for no reason, so
--- call it in a loop. Raises if the task is cancelled, or a child of it has failed.
---@param signal? luagent.Signal
---@param deadline? number A time on the clock of `core.now`. If it has passed, other tasks still get one turn.
function M.wait(signal, deadline)
  local task = scheduler.current
  raise_pending(task)
  -- A task that waits again in its loop may still be on the list.
  if signal and signal[#signal] ~= task then signal[#signal + 1] = task end
  local is_nan = deadline ~= deadline
  if is_nan then errors.raise("options", "a time limit must be a number, not NaN") end

  if not deadline then
    scheduler.suspend "woken"
  elseif deadline <= core.now() then
    scheduler.suspend "next round"
  else
    local timer = timers.add(deadline, wake, task)
    scheduler.suspend "woken"
    timers.remove(timer)
  end
  raise_pending(task)
end

--- Wakes every task that waits for the signal. A task that begins to wait afterwards is not woken.
---@param signal luagent.Signal
function M.notify(signal)
  for i = 1, #signal do
    wake(signal[i])
    signal[i] = nil
  end
end

return M
