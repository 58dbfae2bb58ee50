--- The ways to start a conversation.
local core = require "luagent.core"
local environments = require "luagent.options.environment"
local errors = require "luagent.base.errors"
local option_rules = require "luagent.options"
local prompts = require "luagent.claude.prompt"
local sessions = require "luagent.session"
local streams = require "luagent.session.stream"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local typecheck = require "luagent.base.typecheck"
local verdicts = require "luagent.claude.verdict"

local M = {}

--- How long a lone query waits for background shells before it stops them.
M.BACKGROUND_SECONDS = 5

-- How long a resumed CLI has to bring up its deferred call, and how often that is looked for.
local DEFERRED_SECONDS = 10
local DEFERRED_POLL_SECONDS = 0.1

-- The options that picked the conversation for an earlier query. A deferred call is in the one that they led to.
local PICKING_OPTIONS =
  { "continue_conversation", "fork_session", "session_id", "resume_session_at", "resume_drops_turn" }

local SESSION_SETTINGS = typecheck.record("luagent.OpenSettings", {
  { "detached", "boolean?", "It outlasts the task that made it." },
})

--- A tool call that waits for `agent.resume_deferred`. It is plain data, which may be stored.
local DEFERRED = typecheck.record("luagent.Deferred", {
  { "session_id", "string", "The conversation." },
  { "tool_use_id", "string", "The call." },
  { "tool_name", "string?", "Its tool." },
  { "input", "table?", "Its input." },
})

--- Starts a session in the environment that its options ask for.
---@param options luagent.Options Already resolved.
---@param settings table Of a `luagent.SessionSettings`, but for the environment.
---@return luagent.Session
function M.start(options, settings)
  settings.environment = environments.of(options)
  return sessions.start(options, settings)
end

---@param stream luagent.Stream
local function close_session(stream) stream.session:close() end

--- Asks one thing of a new CLI process. Raises `cli_not_found` if there is no CLI, and `conflict` if the conversation has
--- another writer; reading the stream raises whatever else goes wrong.
---@param prompt luagent.Prompt|{ prompt: luagent.Prompt, options?: luagent.Options } Text, or a list of content blocks.
---@param options? luagent.Options
---@return luagent.Stream stream For a `for` loop, which closes it when it is left.
---@return nil, nil, luagent.Stream
function M.query(prompt, options)
  prompt, options = prompts.arguments(prompt, options)
  options = option_rules.resolve(options)
  local frame = prompts.frame(prompt, options.verbatim_prompts)
  local session = M.start(options, { background_timeout = M.BACKGROUND_SECONDS, first_prompt = frame })
  if session:failure() then session:close() end
  return streams.iterate(session:submit { frame = frame, on_close = close_session })
end

--- Asks one thing of a new CLI process, and waits for the result. Raises if the query fails, with any of the kinds of a
--- query's errors.
---@param prompt luagent.Prompt|{ prompt: luagent.Prompt, options?: luagent.Options } Text, or a list of content blocks.
---@param options? luagent.Options
---@return luagent.Result
function M.run(prompt, options) return M.query(prompt, options):wait() end

--- Starts a CLI for many queries, and waits until it is ready. It is closed when the current task ends. Raises
--- `cli_not_found`, `process` or `timeout` if the CLI does not start, and `conflict` if the conversation has another writer.
---@param options? luagent.Options
---@param settings? luagent.OpenSettings
---@return luagent.Session
function M.session(options, settings)
  settings = typecheck.settings(settings, SESSION_SETTINGS.fields, "the session's settings")
  options = option_rules.resolve(options)
  local session = M.start(options, { detached = settings.detached, checks_budget = options.run_budget_usd ~= nil })
  local _ <close> = task.defer(function()
    if not session:is_ready() then session:close() end
  end)
  session:wait_ready()
  return session
end

--- Waits until a resumed CLI asks about its deferred call. Raises if it does not.
---@param stream luagent.Stream
---@param resuming luagent.Resuming
local function wait_for_deferred_call(stream, resuming)
  local session = stream.session
  session:wait_ready()
  local deadline = core.now() + DEFERRED_SECONDS
  while not (resuming.seen or session:failure()) do
    local has_ended = session.turns:has_ended(stream)
    -- This raises what the CLI has to say, if anything.
    if has_ended then stream:wait() end
    if has_ended or core.now() >= deadline then
      local message = "conversation %s has no deferred call %s any more"
      errors.raise("execution", message, session.options.resume, resuming.tool_use_id)
    end
    session:wait_for_news(math.min(deadline, core.now() + DEFERRED_POLL_SECONDS))
  end
end

--- Decides a tool call that a hook deferred, in this process or another, and runs the rest of its turn. The verdict takes
--- the place of the hook's `defer`; a deny from any guard still holds. Raises `execution` if the call is not waiting any
--- more, and otherwise as `agent.run` does.
---@param deferred luagent.Deferred The `deferred` field of the earlier result.
---@param verdict luagent.Verdict From `agent.allow` or `agent.deny`.
---@param options? luagent.Options The same as for the earlier query.
---@return luagent.Result
function M.resume_deferred(deferred, verdict, options)
  typecheck.settings(deferred or {}, DEFERRED.fields, "the deferred call")
  local resuming = { tool_use_id = deferred.tool_use_id, verdict = verdicts.coerce(verdict) }
  if not (resuming.verdict or {}).behavior then
    errors.raise("options", "the verdict must be agent.allow() or agent.deny()")
  end
  options = tables.merge(options, { resume = deferred.session_id })
  for _, name in ipairs(PICKING_OPTIONS) do
    options[name] = nil
  end

  local settings = { background_timeout = M.BACKGROUND_SECONDS, resuming = resuming }
  local session <close> = M.start(option_rules.resolve(options), settings)
  local stream = session:submit {}
  stream.calls[deferred.tool_use_id] = { name = deferred.tool_name }
  wait_for_deferred_call(stream, resuming)
  return stream:wait()
end

return M
