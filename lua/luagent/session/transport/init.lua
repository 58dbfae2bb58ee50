--- A transport is where a session's lines come from and go to. There are three: a CLI process, a process whose lines are
--- recorded, and a replay of such a recording.
---
--- To add one, write a module in this folder that makes a `luagent.Transport`, and pick it in `open`. `process.lua` has
--- every method, and most of them do nothing there. Two things are settled before there is a transport, and so go by the
--- options: whether the transcript is on this machine (session/conversation.lua), and the size of a pool (pool/init.lua).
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

--- What a connection starts. With no `file` it starts nothing: then the transport gives it bytes with `native:feed`, and
--- gets each line that is sent in `on_line`.
---@class luagent.TransportSettings
---@field file? string The program's path.
---@field argv? string[]
---@field env? string[] Each is NAME=VALUE.
---@field cwd? string
---@field uid? integer
---@field gid? integer
---@field trace? boolean Every line, in either direction, is given to `on_line`.
---@field start_timeout? number In place of the option.
---@field idle_timeout? number In place of the option.

--- No method may wait, except `before_close`.
---@class luagent.Transport
---@field settings luagent.TransportSettings
---@field has_cli boolean A real CLI answers, so it can be asked what a recording would not have.
---@field is_repeatable boolean What is sent must be the same in every run, so it may not depend on timing.
---@field session_id? string The conversation's id, if the transport dictates it.
---@field program? luagent.CliProgram How the CLI was started, if on this machine.
---@field attach fun(self: luagent.Transport, connection: luagent.Connection, expire: fun(which: string)) Comes before the first line is sent. `expire` makes a time limit pass.
---@field on_line fun(self: luagent.Transport, line: string, direction: "sent"|"read") Comes for each line, if they are traced.
---@field on_timeout fun(self: luagent.Transport, which: string) Comes when a time limit passes, before the session acts on it.
---@field on_exit fun(self: luagent.Transport, exit: luagent.Exit): luagent.Exit Comes if the other side ends first. Returns the exit to report.
---@field leave_out fun(self: luagent.Transport, request_id: integer) Says that a request just sent is the runtime's, and not the script's.
---@field before_close fun(self: luagent.Transport) Comes once, when the session begins to close.
---@field after_close fun(self: luagent.Transport) Comes when the connection is gone, perhaps more than once.

---@param request luagent.TransportRequest
---@return luagent.Transport
function M.open(request)
  if request.options.replay then return replay.new(request) end
  if request.options.record then return recording.new(request) end
  return process.new(request)
end

return M
