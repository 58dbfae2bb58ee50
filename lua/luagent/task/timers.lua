--- The scheduler's timers, in a binary heap. The earliest fires first; timers for the same time fire in the order
--- that they were added.
local M = {}

---@class luagent.Timer
---@field at number When it is due, on the clock of `core.now`.
---@field fire fun(argument: any)
---@field argument any
---@field serial integer Orders timers that are due at the same time.
---@field index? integer Its place in the heap, until it fires or is removed.

--- The timer at index i fires before its children, which are at 2i and 2i + 1.
---@type luagent.Timer[]
local heap = {}
local last_serial = 0

---@param a luagent.Timer
---@param b luagent.Timer
---@return boolean
local function fires_before(a, b)
  if a.at == b.at then return a.serial < b.serial end
  return a.at < b.at
end

--- Fills a gap in the heap with a timer. The gap first moves up or down to where the timer belongs.
---@param timer luagent.Timer
---@param gap integer An index of the heap, or the one after its end.
local function place(timer, gap)
  while gap > 1 and fires_before(timer, heap[gap // 2]) do
    local parent = gap // 2
    heap[gap] = heap[parent]
    heap[gap].index = gap
    gap = parent
  end
  while heap[2 * gap] do
    local child = 2 * gap
    if heap[child + 1] and fires_before(heap[child + 1], heap[child]) then child = child + 1 end
    if not fires_before(heap[child], timer) then break end
    heap[gap] = heap[child]
    heap[gap].index = gap
    gap = child
  end
  heap[gap] = timer
  timer.index = gap
end

--- Has the scheduler call `fire(argument)` once, when the time comes. It runs outside any task, and must not wait.
---@param at number A time on the clock of `core.now`.
---@param fire fun(argument: any)
---@param argument any
---@return luagent.Timer
function M.add(at, fire, argument)
  last_serial = last_serial + 1
  local timer = { at = at, fire = fire, argument = argument, serial = last_serial, index = #heap + 1 }
  place(timer, timer.index)
  return timer
end

--- Stops a timer. Does nothing if it has already fired or been removed.
---@param timer luagent.Timer
function M.remove(timer)
  local gap = timer.index
  if not gap then return end
  local last = table.remove(heap)
  timer.index = nil
  if last ~= timer then place(last, gap) end
end

---@return number? at When the next timer is due; nil if there is none.
function M.earliest() return heap[1] and heap[1].at end

--- Fires and removes each timer that is due by `now`.
---@param now number
function M.fire_due(now)
  while heap[1] and heap[1].at <= now do
    local timer = heap[1]
    M.remove(timer)
    timer.fire(timer.argument)
  end
end

return M
