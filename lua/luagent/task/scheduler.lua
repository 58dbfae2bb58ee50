--- Runs tasks as coroutines on the loop. This is the one place where anything is suspended.
local core = require "luagent.core"
local timers = require "luagent.task.timers"

local M = {}

local resume, running, yield, isyieldable = coroutine.resume, coroutine.running, coroutine.yield, coroutine.isyieldable
local pcall, status, earliest = pcall, coroutine.status, timers.earliest

-- How long a cancelled task may compute without waiting, before it is taken to be ignoring the fact.
local CLEAN_UP_SECONDS = 2

---@class luagent.Strand
---@field co? thread
---@field waiting? boolean
---@field deadline? number When the watchdog stops it.
---@field cancelled? any
---@field returned fun(self: any, ...: any) Given what the coroutine's last resume returned.

--- Stands for code that runs outside any task. It waits by driving the loop itself.
---@type any
M.root = { shield = 0 }
M.current = M.root

--- Set if the scheduler's own work fails, for want of memory. A task may then be lost, so nothing can be waited for.
---@type any
M.broken = false

local queue, spare = {}, {}
local watched, armed ---@type number?, number?
local stepping, polling = false, false

-- The first value of our own yields, which pass through the script's coroutines up to the task's.
local WAIT = {}
---@type table<thread, boolean>
local forwards = setmetatable({}, { __mode = "k" })

---@param strand luagent.Strand
local function after_resume(strand, outer, outer_watch, alive, tag, ...)
  M.current = outer
  if watched ~= outer_watch then
    watched = outer_watch
    core.watch(watched)
  end
  if tag == WAIT then return end
  if alive and status(strand.co) == "suspended" then
    coroutine.close(strand.co)
    return strand:returned(false, "coroutine.yield was called in a task, outside any coroutine of the script's")
  end
  return strand:returned(alive, tag, ...)
end

--- Runs a strand now, until it waits or ends.
---@param strand luagent.Strand
function M.run(strand, ...)
  local outer, outer_watch = M.current, watched
  local deadline = strand.cancelled and core.now() + CLEAN_UP_SECONDS or strand.deadline
  if deadline or watched then
    watched = deadline
    core.watch(deadline, deadline and strand.co)
  end
  M.current = strand
  local ok, err = pcall(after_resume, strand, outer, outer_watch, resume(strand.co, ...))
  if ok then return end
  M.current, M.broken = outer, err
  error(err, 0)
end

--- Makes a waiting strand run in the next round. Anything may wake a strand, so each wait is a loop.
---@param strand luagent.Strand
function M.wake(strand)
  if not strand.waiting then return end
  if strand ~= M.root then queue[#queue + 1] = strand end
  strand.waiting = false
  if polling then core.stir() end
end

local function round(block)
  if M.broken then error(M.broken, 0) end
  polling = true
  local polled, alive = pcall(core.poll, block and not queue[1])
  polling = false
  if not polled then return nil, alive end -- stock Lua's answer to Ctrl-C, which loses nothing here
  for on_ready in core.ready do
    on_ready()
  end
  if earliest() then timers.fire_due(core.now()) end
  local batch = queue
  queue, spare = spare, batch
  for i = 1, #batch do
    local strand = batch[i]
    batch[i] = nil
    M.run(strand)
  end
  return alive
end

---@param when? number
local function arm(when)
  if when or armed then core.alarm(when) end
  armed = when
end

--- Turns the loop once and runs what became ready.
---@param block boolean Whether to wait for an event if nothing is ready.
---@param wake_by? number
---@return boolean runnable Whether a task can go on without an event.
---@return boolean alive Whether anything at all can still happen.
function M.step(block, wake_by)
  local due = earliest()
  arm(wake_by and math.min(wake_by, due or wake_by) or due)
  stepping = true
  local ok, alive, interruption = pcall(round, block)
  stepping = false
  if not ok then
    polling, M.current, M.broken = false, M.root, alive
    error(alive, 0)
  end
  due = earliest()
  arm(due)
  if interruption then error(interruption, 0) end
  return queue[1] ~= nil, alive or queue[1] ~= nil or due ~= nil
end

---@param briefly? boolean
local function drive(briefly)
  if stepping or core.busy() then
    error("cannot wait inside a luv callback: start a task there with agent.spawn, and wait in that", 4)
  end
  if briefly then return M.step(false) end
  M.root.waiting = true
  while M.root.waiting do
    local _, alive = M.step(true, core.now() + 0.2) -- stock Lua only notices Ctrl-C when we return to it
    if M.root.waiting and not alive then error("deadlock: every task waits for another", 0) end
  end
  core.poll(false) -- finishes closing what the tasks have closed
end

--- Suspends the current strand until it is woken.
---@param briefly? boolean Only until the next round.
function M.suspend(briefly)
  local strand, co = M.current, running()
  if strand == M.root then return drive(briefly) end
  if not (isyieldable() and (co == strand.co or forwards[co])) then
    error(
      "cannot wait here: not at the top level of a required module, nor in a function that table.sort or"
        .. " string.gsub calls. Move the call into a function that the script runs itself",
      3
    )
  end
  strand.waiting = true
  if briefly then M.wake(strand) end
  yield(WAIT)
end

local function forward(co, ok, ...)
  if ... == WAIT then
    yield(WAIT)
    return forward(co, resume(co))
  end
  forwards[co] = nil
  return ok, ...
end

local function forwarding_resume(co, ...)
  local here = running()
  if type(co) ~= "thread" or not (isyieldable() and (here == M.current.co or forwards[here])) then
    return resume(co, ...)
  end
  forwards[co] = true
  return forward(co, resume(co, ...))
end

local function unwrap(ok, ...)
  if ok then return ... end
  error(..., 0)
end

-- A script's own coroutines and generators can wait too: their resumers pass our yields on.
rawset(coroutine, "resume", forwarding_resume)
rawset(coroutine, "wrap", function(body)
  -- With the pcall, its <close> variables run inside it, where they can wait.
  local co = coroutine.create(function(...) return unwrap(pcall(body, ...)) end)
  return function(...) return unwrap(forwarding_resume(co, ...)) end
end)

return M
