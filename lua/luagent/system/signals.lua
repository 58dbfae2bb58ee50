--- `agent.on_signal`, for scripts that are programs of their own.
local log = require "luagent.base.log"
local task = require "luagent.task"
local typecheck = require "luagent.base.typecheck"
local uv = require "luv"

local SIGNAL_TYPE = "'sigint'|'sigterm'|'sighup'|'sigwinch'|'sigusr1'|'sigusr2'"

--- Calls a function each time that the process gets a signal, until the value that this returns is closed. From then
--- on the signal has its default effect, which for all but `sigwinch` is to end the process at once.
---@param name "sigint"|"sigterm"|"sighup"|"sigwinch"|"sigusr1"|"sigusr2" The signal.
---@param callback fun() Runs in a task of its own, so it can wait. An error that it raises is logged.
---@return table registration To hold in a `<close>` variable.
local function on_signal(name, callback)
  typecheck.check(name, SIGNAL_TYPE, "the signal")
  local origin = task.current().origin
  local function log_failure(handler)
    if not handler.ok and not handler.cancelled then log.error("the handler of %s failed: %s", name, handler.error) end
  end
  local handle = uv.new_signal()
  handle:start(name, function() task.start({ origin = origin, on_done = log_failure }, task.later, callback) end)
  return task.defer(function()
    if not handle:is_closing() then handle:close() end
  end)
end

return on_signal
