--- Ways to run several things at once.
local errors = require "luagent.base.errors"
local task = require "luagent.task"
local typecheck = require "luagent.base.typecheck"

local M = {}

---@alias luagent.Work (fun(): any)|luagent.Task

--- Runs a function as a scope of its own: tasks that it starts have ended when it returns.
---@param fn function
local function scope(fn) return task.attempt(fn):await() end

---@param work luagent.Work
local function perform(work)
  if type(work) == "function" then return work() end
  if type(work) ~= "table" or not work.await then
    errors.raise("options", "each must be a function or a task, not %s", type(work))
  end
  local started <close> = work
  return started:await()
end

--- Calls `fn(item, index)` for each item, at most `limit` at a time, and returns the results in order.
--- The first failure cancels the rest and is raised.
---@generic T, U
---@param items T[]
---@param fn fun(item: T, index: integer): U
---@param settings? { limit?: integer }
---@return U[]
function M.map(items, fn, settings)
  typecheck.check(items, "any[]", "the items of map")
  local limit = typecheck.settings(settings, { limit = "luagent.Count?" }, "map's settings").limit
  local results, taken = {}, 0
  local function work()
    while taken < #items do
      taken = taken + 1
      local index = taken
      results[index] = scope(function() return fn(items[index], index) end)
    end
  end
  scope(function()
    for _ = 1, math.min(limit or #items, #items) do
      task.spawn(work)
    end
  end)
  return results
end

--- Runs functions, or awaits tasks, all at once, and returns their results in order.
---@param works luagent.Work[]
---@return any[]
function M.all(works)
  typecheck.check(works, "any[]", "the argument of all")
  return M.map(works, perform)
end

--- Returns the result and the position of whichever ends first, or raises its error. The rest are cancelled.
---@param works luagent.Work[]
---@return any value, integer index
function M.race(works)
  typecheck.check(works, "any[]", "the list of race")
  if not works[1] then errors.raise("options", "race needs at least one function or task") end
  return scope(function()
    local runners, ended, value, winner = {}, {}, nil, nil
    for index, work in ipairs(works) do
      runners[index] = task.spawn(function()
        local result = perform(work)
        if not winner then
          value, winner = result, index
        end
        task.notify(ended)
      end)
    end
    while not winner do
      task.wait(ended)
    end
    for _, runner in ipairs(runners) do
      runner:cancel()
    end
    return value, winner
  end)
end

--- Calls a function, and cancels it with a `timeout` error if it is still waiting after `seconds`.
---@param seconds number
---@param fn function
---@return any ...
function M.timeout(seconds, fn, ...)
  typecheck.check(seconds, "number", "the time limit")
  return task.attempt_within(seconds, fn, ...):await()
end

return M
