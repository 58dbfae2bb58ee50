--- `agent.on_signal`, for scripts that are programs of their own.
local log = require "luagent.base.log"
local task = require "luagent.task"
local typecheck = require "luagent.base.typecheck"
local uv = require "luv"

--- Calls a function, in a task, on each signal, until the value that it returns is closed. From then on that
--- signal ends the process at once.
---@param name "sigint"|"sigterm"|"sighup"|"sigwinch"|"sigusr1"|"sigusr2"
---@param callback fun()
---@return table
return function(name, callback)
  local signals = "'sigint'|'sigterm'|'sighup'|'sigwinch'|'sigusr1'|'sigusr2'"
  typecheck.check(name, signals, "the signal")
  local handle, origin = uv.new_signal(), task.current().origin
  local function on_done(done)
    if not done.ok and not done.cancelled then log.error("the handler of %s failed: %s", name, done.error) end
  end
  handle:start(name, function() task.start({ origin = origin, on_done = on_done }, task.later, callback) end)
  return task.defer(function() return handle:is_closing() or handle:close() end)
end
