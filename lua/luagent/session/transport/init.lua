--- A transport is where a session's lines come from and go to. There are three: a CLI process, a process whose lines are
--- recorded, and a replay of such a recording.
---
--- To add one, write a module in this folder that makes a `luagent.Transport`, and pick it in `open`. `process.lua` has
--- every method, and most of them do nothing there.
local lazy = require "luagent.base.lazy"
local process = require "luagent.session.transport.process"

local recording = lazy "luagent.session.transport.recording"
local replay = lazy "luagent.session.transport.replay"

local M = {}

--- What a transport is made from.
---@class luagent.TransportRequest
---@field options luagent.Options
---@field environment luagent.CliEnvironment
---@field launch luagent.Launch
---@field redactor fun(): luagent.Redactor
---@field continues_latest? boolean The conversation was chosen as the latest one, and not by its id.
---@field first_prompt? table The frame of the session's first prompt, if that is known.

--- How the other side ended.
---@class luagent.Exit
---@field code integer
---@field signal integer
---@field stderr string

---@class luagent.Transport
---@field settings table Laid over the settings of `core.connect`: what to start, and any limits of its own.
---@field has_cli boolean A real CLI answers, so it can be asked what a recording would not have.
---@field is_repeatable boolean What is sent must be the same in every run, so it may not depend on timing.
---@field session_id? string The conversation's id, if the transport dictates it.
---@field program? luagent.CliProgram How the CLI was started, if on this machine.
---@field attach fun(self: luagent.Transport, connection: luagent.Connection, expire: fun(which: string)) Called once connected.
---@field on_line fun(self: luagent.Transport, line: string, direction: "sent"|"read") Only if `settings.trace` is set.
---@field on_timeout fun(self: luagent.Transport, which: string) A time limit of the connection has passed.
---@field on_exit fun(self: luagent.Transport, exit: luagent.Exit): luagent.Exit Returns the exit to report.
---@field leave_out fun(self: luagent.Transport, request_id: integer) A request is the runtime's, and not the script's.
---@field before_close fun(self: luagent.Transport)
---@field after_close fun(self: luagent.Transport)

---@param request luagent.TransportRequest
---@return luagent.Transport
function M.open(request)
  if request.options.replay then return replay.new(request) end
  if request.options.record then return recording.new(request) end
  return process.new(request)
end

return M
