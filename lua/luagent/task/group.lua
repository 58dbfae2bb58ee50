--- Ways to run several things at once.
local errors = require "luagent.base.errors"
local task = require "luagent.task"
local typecheck = require "luagent.base.typecheck"

local M = {}

--- A function to call, or a task to await.
---@alias luagent.Work (fun(): any)|luagent.Task

--- Runs a function as a scope of its own: tasks that it starts have ended when it returns.
---@param fn function
---@return any ...
local function in_scope(fn) return task.attempt(fn):await() end

--- Calls a function, or awaits a task. If the caller is cancelled, so is that task.
---@param work luagent.Work
---@return any ...
local function call_or_await(work)
  if type(work) == "function" then return work() end
  if type(work) ~= "table" or not work.await then
    errors.raise("options", "each must be a function or a task, not %s", type(work))
  end
  local awaited <close> = work
  return awaited:await()
end

--- Calls `fn(item, index)` for each item, several at once. Raises the first failure, and cancels the other calls.
---@generic T, U
---@param items T[]
---@param fn fun(item: T, index: integer): U Each call is a task of its own.
---@param settings? { limit?: integer } `limit` is how many calls may run at a time; by default, all.
---@return U[] results In the order of the items.
function M.map(items, fn, settings)
  typecheck.check(items, "any[]", "the items of map")
  local limit = typecheck.settings(settings, { limit = "luagent.Count?" }, "map's settings").limit
  local results = {}
  local taken = 0
  -- Each worker takes the next item that no other has taken, until none is left.
  local function worker()
    while taken < #items do
      taken = taken + 1
      local index = taken
      results[index] = in_scope(function() return fn(items[index], index) end)
    end
  end
  in_scope(function()
    for _ = 1, math.min(limit or #items, #items) do
      task.spawn(worker)
    end
  end)
  return results
end

--- Runs functions, or awaits tasks, all at once. Raises the first failure, and cancels the rest.
---@param works luagent.Work[] Functions and tasks.
---@return any[] results The first result of each, in the order given.
function M.all(works)
  typecheck.check(works, "any[]", "the argument of all")
  return M.map(works, call_or_await)
end

--- Runs functions, or awaits tasks, all at once, until one ends. The rest are cancelled. Raises the error of the
--- first to end, if it failed.
---@param works luagent.Work[] Functions and tasks; at least one.
---@return any value The result of the first to end.
---@return integer index Its position in the list.
function M.race(works)
  typecheck.check(works, "any[]", "the list of race")
  if not works[1] then errors.raise("options", "race needs at least one function or task") end
  return in_scope(function()
    local runners = {}
    local one_ended = {} ---@type luagent.Signal
    local winning_value, winning_index
    for index, work in ipairs(works) do
      runners[index] = task.spawn(function()
        local value = call_or_await(work)
        if not winning_index then
          winning_value = value
          winning_index = index
        end
        task.notify(one_ended)
      end)
    end
    while not winning_index do
      task.wait(one_ended) -- raises the error of a runner that fails
    end
    for _, runner in ipairs(runners) do
      runner:cancel()
    end
    return winning_value, winning_index
  end)
end

--- Calls a function, and cancels it if it is still waiting after a time. Raises a `timeout` error then, and otherwise
--- whatever the function raises.
---@param seconds number The time limit.
---@param fn function
---@param ... any Arguments for `fn`.
---@return any ... What `fn` returns.
function M.timeout(seconds, fn, ...)
  typecheck.check(seconds, "number", "the time limit")
  return task.attempt_within(seconds, fn, ...):await()
end

return M
