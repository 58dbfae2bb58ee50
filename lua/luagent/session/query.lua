--- The ways to start a conversation.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local prompts = require "luagent.claude.prompt"
local resolve = require("luagent.options").resolve
local sessions = require "luagent.session"
local streams = require "luagent.session.stream"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local typecheck = require "luagent.base.typecheck"
local verdicts = require "luagent.claude.verdict"

local M = {}

-- How long a lone query waits for background shells before it stops them.
M.BACKGROUND_SECONDS = 5

-- How long a resumed CLI has to bring up its deferred call.
local DEFERRED_SECONDS = 10

---@param stream luagent.Stream
local function close_session(stream) stream.session:close() end

--- Asks one thing of a new CLI process, and returns the stream of messages.
---@param prompt luagent.Prompt|{ prompt: luagent.Prompt, options?: luagent.Options }
---@param options? luagent.Options
---@return luagent.Stream, nil, nil, luagent.Stream
function M.query(prompt, options)
  prompt, options = prompts.arguments(prompt, options)
  options = resolve(options)
  local frame = prompts.frame(prompt, options.verbatim_prompts)
  local session = sessions.start(options, { background_timeout = M.BACKGROUND_SECONDS, first = frame })
  if session.connection.failure then session:close() end
  return streams.iterate(session:enqueue { frame = frame, release = close_session })
end

--- Asks one thing of a new CLI process, and returns the result.
---@param prompt luagent.Prompt|{ prompt: luagent.Prompt, options?: luagent.Options }
---@param options? luagent.Options
---@return luagent.Result
function M.run(prompt, options) return M.query(prompt, options):wait() end

--- Starts a CLI for many turns, and returns when it is ready. It is closed when the current task ends, unless
--- it is `detached`.
---@param options? luagent.Options
---@param settings? { detached?: boolean }
---@return luagent.Session
function M.session(options, settings)
  settings = typecheck.settings(settings, { detached = "boolean?" }, "the session's settings")
  options = resolve(options)
  local session =
    sessions.start(options, { detached = settings.detached, checks_budget = options.run_budget_usd ~= nil })
  local _ <close> = task.defer(function()
    if not session.ready then session:close() end
  end)
  session:wait_ready()
  return session
end

--- Decides a tool call that a hook deferred, in this process or another, and runs the rest of its turn.
--- The verdict takes the place of the hook's `defer`; a deny from any guard still holds.
---@param deferred luagent.Deferred The `deferred` field of the earlier result.
---@param verdict luagent.Verdict
---@param options? luagent.Options The same as for the earlier query.
---@return luagent.Result
function M.resume_deferred(deferred, verdict, options)
  typecheck.settings(
    deferred or {},
    { session_id = "string", tool_use_id = "string", tool_name = "string?", input = "table?" },
    "the deferred call"
  )
  local resuming = { tool_use_id = deferred.tool_use_id, verdict = verdicts.coerce(verdict) }
  if not (resuming.verdict or {}).behavior then
    errors.raise("options", "the verdict must be agent.allow() or agent.deny()")
  end
  options = tables.merge(options, { resume = deferred.session_id })
  -- These picked the conversation for the earlier query. The call is in the one that they led to.
  for name in ("continue_conversation fork_session session_id resume_session_at resume_drops_turn"):gmatch "%S+" do
    options[name] = nil
  end
  local session <close> = sessions.start(resolve(options), {
    background_timeout = M.BACKGROUND_SECONDS,
    prepare = function(starting) starting.guard.resuming = resuming end,
  })
  local stream = session:enqueue {}
  stream.calls[deferred.tool_use_id] = { name = deferred.tool_name }
  session:wait_ready()
  local deadline = core.now() + DEFERRED_SECONDS
  while not (resuming.seen or session.connection.failure) do
    if core.now() >= deadline or stream.ended then
      if stream.ended then stream:wait() end -- raises what the CLI has to say, if anything
      errors.raise(
        "execution",
        "conversation %s has no deferred call %s any more",
        deferred.session_id,
        deferred.tool_use_id
      )
    end
    task.wait(session.connection.changed, math.min(deadline, core.now() + 0.1))
  end
  return stream:wait()
end

return M
