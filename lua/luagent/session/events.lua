--- What a session does about the events of its connection. None of this waits.
local errors = require "luagent.base.errors"
local failures = require "luagent.claude.failures"
local lazy = require "luagent.base.lazy"
local log = require "luagent.base.log"
local task = require "luagent.task"
local text = require "luagent.base.text"

local cli = lazy "luagent.options.cli"

local STDERR_KEPT = 4096

---@param session luagent.Session
---@param code integer
---@param signal integer
---@param stderr string
---@return luagent.Error
local function exit_error(session, code, signal, stderr)
  local how = signal ~= 0 and ("was killed by signal %d"):format(signal)
    or code == 0 and "exited without a result"
    or code < 0 and "exited"
    or ("exited with code %d"):format(code)
  stderr = text.trim(session:redactor():text(stderr))
  return errors.new("process", ("the CLI %s%s"):format(how, stderr ~= "" and ": " .. stderr or ""), {
    exit_code = code >= 0 and code or nil,
    signal = signal ~= 0 and signal or nil,
    stderr = stderr,
  })
end

---@param session luagent.Session
---@return table<string, fun(id: integer, value: any)>
return function(session)
  local options, events = session.options, {}
  local tail, partial, last_stray = "", "", nil

  local function pass_on(line)
    if log.enabled "debug" then log.debug("stderr: %s", session:redactor():text(line)) end
    if not options.stderr then return end
    task.start({ origin = session.origin }, function()
      local attempt = task.attempt(options.stderr, line)
      if not attempt.ok then session.guard.report("stderr", attempt.error, attempt.traceback) end
    end)
  end

  function events.stderr(_, chunk)
    tail = (tail .. chunk):sub(-STDERR_KEPT)
    if not (options.stderr or log.enabled "debug") then return end
    local lines = partial .. chunk
    local complete = #lines > 1 << 20 and #lines or lines:match "^.*()\n" or 0
    partial = lines:sub(complete + 1)
    for line in lines:sub(1, complete):gmatch "[^\n]+" do
      pass_on(line)
    end
  end

  function events.exit(code, signal)
    if partial ~= "" then pass_on(partial) end
    if session.connection.failure then return end
    local recorded = session.replayed_exit
    if recorded then
      code, signal, tail = recorded.code, recorded.signal, recorded.stderr
    end
    if session.deck then session.deck:exited(code, signal, tail) end
    local err = exit_error(session, code, signal, tail)
    if not session.info and last_stray and last_stray.is_error then
      err = failures.from_result(last_stray)
      err.result, err.exit_code = last_stray, code
    end
    local refuses_flag = not session.info and tail:find "unknown option"
    if not refuses_flag or not session.program then return session.connection:fail(err) end
    local function explain() session.connection:fail(cli.version_error(cli.version_of(session.program)) or err) end
    task.start({ on_done = function() session.connection:fail(err) end }, explain)
  end

  function events.turn_end(turn, result)
    local stream = turn ~= 0 and session.active
    if result and stream then
      session.meter:on_result(result)
    elseif result then
      session:count_stray_result(result)
    end
    session.id = result and result.session_id or session.id
    if not stream then
      last_stray = result
      return
    end
    stream.ended = true
    session.active = nil
    session.connection.asker = nil
    session:send_next()
  end

  function events.model_replied()
    if not session.active then return end
    -- A new conversation has a transcript to hold once the model has spoken.
    if not session.active.replied then session.conversation:hold_transcript(session.id) end
    session.active.replied = true
    session.active.retrying = false
    session.meter:on_reply()
  end

  -- The CLI would try a bad key for minutes. One retry is enough for it to renew a token.
  function events.retry(_, notice)
    if session.on_retry then session.on_retry(notice) end
    if session.active then session.active.retrying = true end
    if notice.error_status == 401 and (notice.attempt or 2) >= 2 and session.active then
      session:fail_stream(session.active, failures.auth_error("the API refuses its key or token", 401))
    end
  end

  local timeouts = {
    start = ("the CLI did not start within %g s (start_timeout)"):format(options.start_timeout),
    idle = ("the CLI was silent for %g s (idle_timeout)"):format(options.idle_timeout),
    stop = "the CLI did not stop when it was interrupted",
  }
  function events.timeout(_, which)
    if session.deck then session.deck:timed_out(which) end
    events.expire(which)
  end

  -- A time limit has passed, now or when a recording was made.
  function events.expire(which)
    if which ~= "turn" then return session.connection:fail(errors.new("timeout", timeouts[which])) end
    local message = ("the query did not finish within %g s (timeout)"):format(options.timeout)
    if session.active then session:fail_stream(session.active, errors.new("timeout", message)) end
  end

  function events.outcome(_, msg)
    if msg then
      task.start({ origin = session.origin }, session.guard.on_outcome, session.guard, msg, { job = session.job })
    end
  end

  function events.mirror(_, frame)
    if frame then session.conversation:on_mirror_frame(frame) end
  end

  function events.junk(_, line) session:log_junk(line) end

  function events.read(_, line)
    if log.enabled "debug" then log.debug("< %s", session:redactor():line(line, false)) end
    if session.deck then session.deck:line(line, false) end
  end

  function events.write(_, line)
    if log.enabled "debug" then log.debug("> %s", session:redactor():line(line, true)) end
    if session.deck then session.deck:line(line, true) end
  end

  return events
end
