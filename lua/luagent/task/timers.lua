--- The scheduler's timers: a binary heap, earliest first, and in order of making among equals.
local M = {}

---@class luagent.Timer
---@field at number
---@field fire fun(argument: any)
---@field argument any
---@field serial integer
---@field index? integer Its place in the heap, until it fires or is removed.

---@type luagent.Timer[]
local heap = {}
local serial = 0

---@param a luagent.Timer
---@param b luagent.Timer
local function before(a, b) return a.at < b.at or (a.at == b.at and a.serial < b.serial) end

--- Puts a timer into the gap at `i`, or wherever the order then needs it.
---@param timer luagent.Timer
---@param i integer
local function place(timer, i)
  while true do
    local j = i // 2
    if i == 1 or not before(timer, heap[j]) then
      j = heap[2 * i + 1] and before(heap[2 * i + 1], heap[2 * i]) and 2 * i + 1 or 2 * i
      if not (heap[j] and before(heap[j], timer)) then break end
    end
    heap[i], heap[j].index = heap[j], i
    heap[j], i = timer, j
  end
  heap[i], timer.index = timer, i
end

---@param at number A time on the clock of core.now.
---@param fire fun(argument: any)
---@param argument any
---@return luagent.Timer
function M.add(at, fire, argument)
  serial = serial + 1
  local timer = { at = at, fire = fire, argument = argument, serial = serial, index = #heap + 1 }
  place(timer, #heap + 1)
  return timer
end

---@param timer luagent.Timer
function M.remove(timer)
  local i = timer.index
  if not i then return end
  local last = table.remove(heap)
  timer.index = nil
  if last ~= timer then place(last, i) end
end

---@return number?
function M.earliest() return heap[1] and heap[1].at end

---@param now number
function M.fire_due(now)
  while heap[1] and heap[1].at <= now do
    local timer = heap[1]
    M.remove(timer)
    timer.fire(timer.argument)
  end
end

return M
