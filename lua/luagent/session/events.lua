--- What a session does about the events of its connection. None of this waits.
local cli = require "luagent.options.cli"
local errors = require "luagent.base.errors"
local failures = require "luagent.claude.failures"
local log = require "luagent.base.log"
local task = require "luagent.task"
local text = require "luagent.base.text"

local M = {}

-- How much of the end of the CLI's stderr goes into an error.
local STDERR_KEPT = 4096

-- A longer line of stderr is passed on in pieces.
local LONGEST_STDERR_LINE = 1 << 20

--- What the events of one session have to remember.
---@class luagent.EventState
---@field session luagent.Session
---@field stderr_tail string
---@field unfinished_line string Of stderr.
---@field stray_result? table The latest result that belonged to no query.

--- By event. Each is given the state, and the event's id and value.
---@type table<string, fun(state: luagent.EventState, id: integer, value: any)>
local on = {}

---@param session luagent.Session
---@param line string
local function pass_on_stderr(session, line)
  if log.enabled "debug" then log.debug("stderr: %s", session:redactor():text(line)) end
  if not session.options.stderr then return end
  task.start({ origin = session.origin }, function()
    local attempt = task.attempt(session.options.stderr, line)
    if not attempt.ok then session.guard.report("stderr", attempt.error, attempt.traceback) end
  end)
end

function on.stderr(state, _, chunk)
  state.stderr_tail = (state.stderr_tail .. chunk):sub(-STDERR_KEPT)
  if not (state.session.options.stderr or log.enabled "debug") then return end
  local lines = state.unfinished_line .. chunk
  local last_break = lines:match "^.*()\n" or 0
  if #lines > LONGEST_STDERR_LINE then last_break = #lines end
  state.unfinished_line = lines:sub(last_break + 1)
  for line in lines:sub(1, last_break):gmatch "[^\n]+" do
    pass_on_stderr(state.session, line)
  end
end

---@param exit luagent.Exit
---@return string
local function how_it_ended(exit)
  if exit.signal ~= 0 then return ("was killed by signal %d"):format(exit.signal) end
  if exit.code == 0 then return "exited without a result" end
  if exit.code < 0 then return "exited" end
  return ("exited with code %d"):format(exit.code)
end

---@param state luagent.EventState
---@param exit luagent.Exit
---@return luagent.Error
local function exit_error(state, exit)
  local result = state.stray_result
  local says_why_it_cannot_start = not state.session.info and result and result.is_error
  if result and says_why_it_cannot_start then
    local err = failures.from_result(result)
    err.result = result
    err.exit_code = exit.code
    return err
  end
  local stderr = text.trim(state.session:redactor():text(exit.stderr))
  return errors.new("process", ("the CLI %s%s"):format(how_it_ended(exit), stderr ~= "" and ": " .. stderr or ""), {
    exit_code = exit.code >= 0 and exit.code or nil,
    signal = exit.signal ~= 0 and exit.signal or nil,
    stderr = stderr,
  })
end

function on.exit(state, code, signal)
  local session = state.session
  local connection = session.connection
  if state.unfinished_line ~= "" then pass_on_stderr(session, state.unfinished_line) end
  if connection.failure then return end
  local exit = session.transport:on_exit { code = code, signal = signal, stderr = state.stderr_tail }
  local err = exit_error(state, exit)

  -- A CLI that refuses one of our flags is most likely too old. Only asking for its version can tell.
  local program = session.transport.program
  local refuses_flag = not session.info and exit.stderr:find "unknown option"
  if not (refuses_flag and program) then return connection:fail(err) end
  local function fail_with_version() connection:fail(cli.version_error(cli.version_of(program)) or err) end
  task.start({ on_done = function() connection:fail(err) end }, fail_with_version)
end

--- A turn that belongs to no query is charged to the session, even while a query is waiting for the CLI to begin it.
---@param state luagent.EventState
---@param result table
local function on_stray_result(state, result)
  local session = state.session
  local function charge(usd) session.ledger:charge(usd) end
  session.stray_costs[result.uuid or ""] = session.meter:on_result(result, charge)
  state.stray_result = result
end

function on.turn_end(state, turn, result)
  local session = state.session
  local ends_query = turn ~= 0 and session.turns.running ~= nil
  if result and ends_query then
    session.meter:on_result(result)
  elseif result then
    on_stray_result(state, result)
  end
  session.id = result and result.session_id or session.id
  if ends_query then session.turns:on_end() end
end

function on.model_replied(state)
  local session = state.session
  local stream = session.turns.running
  if not stream then return end
  -- A new conversation has a transcript to hold once the model has spoken.
  if not stream.has_reply then session.conversation:hold_transcript(session.id) end
  stream.has_reply = true
  stream.is_retrying = false
  session.meter:on_reply()
end

function on.retry(state, _, notice)
  local session = state.session
  if session.settings.on_retry then session.settings.on_retry(notice) end
  local stream = session.turns.running
  if not stream then return end
  stream.is_retrying = true
  -- The CLI would try a bad key for minutes. One retry is enough for it to renew a token.
  local key_is_refused = notice.error_status == 401 and (notice.attempt or 2) >= 2
  if key_is_refused then session.turns:fail(stream, failures.auth_error("the API refuses its key or token", 401)) end
end

--- Acts on a time limit that has passed, now or when a recording was made.
---@param session luagent.Session
---@param which string "turn", "start", "idle" or "stop".
function M.expire(session, which)
  local options = session.options
  if which == "turn" then
    local message = ("the query did not finish within %g s (timeout)"):format(options.timeout)
    if session.turns.running then session.turns:fail(session.turns.running, errors.new("timeout", message)) end
    return
  end
  local messages = {
    start = ("the CLI did not start within %g s (start_timeout)"):format(options.start_timeout),
    idle = ("the CLI was silent for %g s (idle_timeout)"):format(options.idle_timeout),
    stop = "the CLI did not stop when it was interrupted",
  }
  session.connection:fail(errors.new("timeout", messages[which]))
end

function on.timeout(state, _, which)
  state.session.transport:on_timeout(which)
  M.expire(state.session, which)
end

function on.outcome(state, _, msg)
  local session = state.session
  if msg then
    task.start({ origin = session.origin }, session.guard.on_outcome, session.guard, msg, { job = session.job })
  end
end

function on.mirror(state, _, frame)
  if frame then state.session.conversation:on_mirror_frame(frame) end
end

function on.junk(state, _, line) state.session:log_junk(line) end

function on.read(state, _, line)
  if log.enabled "debug" then log.debug("< %s", state.session:redactor():line(line, "read")) end
  state.session.transport:on_line(line, "read")
end

function on.write(state, _, line)
  if log.enabled "debug" then log.debug("> %s", state.session:redactor():line(line, "sent")) end
  state.session.transport:on_line(line, "sent")
end

--- The `events` of a session's connection.
---@param session luagent.Session
---@return table<string, fun(id: integer, value: any)>
function M.of(session)
  local state = { session = session, stderr_tail = "", unfinished_line = "" }
  local events = {}
  for name, handle in pairs(on) do
    events[name] = function(id, value) handle(state, id, value) end
  end
  return events
end

return M
