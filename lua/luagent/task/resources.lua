--- Clean-up: what is closed when a block or a task ends. Other layers use these functions through `luagent.task`.
local scheduler = require "luagent.task.scheduler"

local M = {}

-- Numbers resources in the order that tasks come to own them.
local last_serial = 0

--- Returns something to hold in a <close> variable, which calls `fn` when it goes out of scope.
---@param fn function
---@return table
function M.defer(fn)
  return setmetatable({}, { __close = function() fn() end })
end

--- Closes a luv handle. Outside any task it also lets the loop finish that, as luv crashes if the state closes first.
---@param handle any
function M.close_handle(handle)
  handle:close()
  -- The pcall is for a luv callback, which cannot turn the loop.
  if scheduler.current == scheduler.root then pcall(scheduler.suspend, "next round") end
end

--- Has the current task close a resource when it ends.
---@param resource any Anything with a `close` method.
---@return fun() disown Undoes this.
function M.own(resource)
  local task = scheduler.current
  local owned = task.owned or {}
  last_serial = last_serial + 1
  owned[resource] = last_serial
  task.owned = owned
  return function() owned[resource] = nil end
end

--- Closes all that a task owns, newest first, even if some fail to close.
---@param task luagent.Task
---@return any first_error
function M.close_owned(task)
  local owned = task.owned
  if not owned then return nil end
  local newest_first = {}
  for resource in pairs(owned) do
    newest_first[#newest_first + 1] = resource
  end
  table.sort(newest_first, function(a, b) return owned[a] > owned[b] end)
  task.owned = nil

  local first_error
  for _, resource in ipairs(newest_first) do
    local ok, err = pcall(resource.close, resource)
    if not ok and err and not first_error then first_error = err end
  end
  return first_error
end

return M
