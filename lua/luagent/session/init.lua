--- A session: one CLI, and the queries that take turns in it. Its parts are private to this folder; other layers use
--- its methods.
local attached_servers = require "luagent.session.servers"
local connections = require "luagent.session.connection"
local conversations = require "luagent.session.conversation"
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local guards = require "luagent.guard"
local handlers = require "luagent.session.handlers"
local launches = require "luagent.session.launch"
local lazy = require "luagent.base.lazy"
local ledgers = require "luagent.task.ledger"
local lifecycle = require "luagent.session.lifecycle"
local log = require "luagent.base.log"
local meters = require "luagent.session.meter"
local prompts = require "luagent.claude.prompt"
local requests = require "luagent.session.requests"
local session_events = require "luagent.session.events"
local streams = require "luagent.session.stream"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local text = require "luagent.base.text"
local transports = require "luagent.session.transport"
local turn_lines = require "luagent.session.turns"
local typecheck = require "luagent.base.typecheck"

local redactors = lazy "luagent.session.redactor"

local M = {}

-- How long the CLI has to exit by itself once its input ends.
local GRACE_SECONDS = 2

local STEER_SETTINGS = typecheck.record("luagent.SteerSettings", {
  {
    "priority",
    "'now'|'next'|'later'?",
    "`next`, the default, joins the turn after the running tool. `now` ends the turn there and begins its own. `later` waits for the turn to end.",
  },
})

--- One CLI process, for many queries. It comes from `agent.session`.
---@class luagent.Session: luagent.SessionRequests
---@field id? string The conversation's id, for `resume`.
---@field info table The CLI's reply to initialize: commands, models, agents, account and more.
---@field pid? integer The CLI's process id.
---@field options luagent.Options Those that it was started with, and the defaults.
---@field settings luagent.SessionSettings Internal.
---@field origin any Internal. The script that it works for.
---@field guard luagent.Guard Internal.
---@field conversation luagent.Conversation Internal.
---@field launch luagent.Launch Internal.
---@field transport luagent.Transport Internal.
---@field connection luagent.Connection Internal.
---@field turns luagent.Turns Internal.
---@field servers luagent.AttachedServers Internal.
---@field meter luagent.Meter Internal.
---@field ledger luagent.Ledger Internal. All that the process has spent.
---@field stray_costs table<string, number> Internal. By the uuid of each unread result that belongs to no query.
---@field job? luagent.Job Internal. What callbacks get as `ctx.job`.
---@field id_alias? string Internal. Stands for `id` in the messages of a conversation that shares it with an earlier one.
---@field has_lasting_change? boolean Internal. Something in the process was changed that /clear does not undo.
---@field has_start_hook? boolean Internal. A settings file has a SessionStart hook, which can tell a /clear from a start.
---@field has_warned? boolean Internal. Of servers and plugins that did not start.
---@field is_closing? boolean Internal.
---@field disown? fun() Internal.
---@field cached_redactor? luagent.Redactor Internal.
local Session = { __name = "luagent.Session" }
Session.__index = Session
requests.install(Session)

--- The sessions that are open, for the host to close when it ends.
---@type table<luagent.Session, true>
M.open = {}

---@class luagent.SessionSettings
---@field environment luagent.CliEnvironment
---@field detached? boolean It outlasts the task that started it.
---@field background_timeout? number Unless the options have one.
---@field first_prompt? table Its frame, if that is known.
---@field resuming? luagent.Resuming The verdict on a call that the conversation deferred.
---@field ledger? luagent.Ledger Is charged for all that it spends.
---@field checks_budget? boolean Its ledgers may have limits, so the CLI must ask before each further model call.
---@field reusable? boolean It runs unrelated conversations, with a /clear between them. See session/reuse.lua.
---@field on_retry? fun(notice: table) Is told when the CLI tries the API again.

--- Settles the conversation, and how the CLI is to be started for it.
---@param session luagent.Session
local function plan(session)
  local options, settings = session.options, session.settings
  session.conversation:open()
  -- The CLI's own limit counts only what this process spends, and not what a conversation brings along.
  local brings_cost = options.max_budget_usd and (options.resume or options.continue_conversation)
  session.launch = launches.plan(options, {
    guard = session.guard,
    environment = settings.environment,
    checks_budget = settings.checks_budget or brings_cost ~= nil,
  })
  session.guard:warn_if_unasked()
  session.transport = transports.open {
    options = options,
    environment = settings.environment,
    launch = session.launch,
    redactor = function() return session:redactor() end,
    continues_latest = session.conversation.is_latest,
    first_prompt = settings.first_prompt,
  }
  session.id = session.transport.session_id or session.launch.session_id
end

--- Starts the CLI, and makes the parts that talk to it.
---@param session luagent.Session
local function connect(session)
  local options = session.options
  local limits = {
    max_line = options.max_buffer_size,
    max_queued = options.max_queued_bytes,
    start_timeout = options.start_timeout,
    idle_timeout = options.idle_timeout,
    timeout = options.timeout,
    background_timeout = options.background_timeout or session.settings.background_timeout,
    trace = log.enabled "debug",
    watch = session.guard.gates or session.guard.audit,
  }
  local events = session_events.of(session)
  local connection = connections.open(tables.merge(limits, session.transport.settings), {
    origin = session.origin,
    events = events,
    serve = function(frame) return handlers.serve(session, frame) end,
    refusal = tostring,
  })
  session.connection = connection
  session.pid = connection.native:pid()
  session.servers = attached_servers.new(connection, session.launch)
  session.turns = turn_lines.new(connection, function(stream) return session:admit(stream) end)
  session.meter = meters.new {
    connection = connection,
    charge = function(usd) (session.turns.running or session).ledger:charge(usd) end,
    watching = not session.transport.is_repeatable,
  }
  session.transport:attach(connection, function(which) session_events.expire(session, which) end)
end

--- Starts the CLI and returns at once.
---@param options luagent.Options Already resolved.
---@param settings luagent.SessionSettings
---@return luagent.Session
function M.start(options, settings)
  local self = setmetatable({ options = options, settings = settings, stray_costs = {} }, Session)
  self.origin = task.current().origin
  -- The CLI's own limit starts again at each /clear. That is right only where each conversation is a run of its own.
  local limit = not settings.reusable and options.run_budget_usd or nil
  self.ledger = ledgers.new { parent = settings.ledger, limit = limit, owner = "the session" }
  self.guard = guards.new(options)
  self.guard.resuming = settings.resuming
  self.conversation = conversations.new(options, {
    exclusive = not settings.reusable,
    config_folder = settings.environment.config_folder,
  })
  local _ <close> = task.defer(function()
    if not self.connection then self.conversation:release() end
  end)
  plan(self)
  connect(self)

  M.open[self] = true
  if not settings.detached then self.disown = task.own(self) end
  local function on_done(greeting)
    if not greeting.ok then self.connection:abort(greeting.error) end
  end
  task.start({ origin = self.origin, on_done = on_done }, lifecycle.begin, self)
  return self
end

--- Whether the CLI has become ready for prompts.
---@return boolean
---@nodoc
function Session:is_ready() return self.turns.is_open end

--- The error that ended the session, or false.
---@return luagent.Error|false
---@nodoc
function Session:failure() return self.connection.failure end

--- Waits for any news from the CLI, or until a time.
---@param deadline? number
---@nodoc
function Session:wait_for_news(deadline) task.wait(self.connection.changed, deadline) end

--- Waits until the CLI is ready for a prompt, and raises if it never will be.
---@nodoc
function Session:wait_ready()
  while not self:is_ready() do
    self.connection:raise_failure()
    self:wait_for_news()
  end
end

--- Whether a task is one of this session's callbacks.
---@param some_task luagent.Task
---@return boolean
---@nodoc
function Session:is_waiting_for(some_task) return rawget(some_task, "holds_up") == self.connection end

--- The error for a budget of the options that has been spent.
---@return luagent.Error?
---@nodoc
function Session:spent_budget()
  return self.meter:refusal(self.options.max_budget_usd) or self.ledger.limit and self.ledger:refusal()
end

--- Readies a query that is about to be sent, or says why it must not be.
---@param stream luagent.Stream
---@return luagent.Error?
---@nodoc
function Session:admit(stream)
  stream.usage_before = self.meter.model_usage
  local calls_model = stream.frame and not stream.is_command
  return calls_model and self:spent_budget() or nil
end

--- Stops the running query if a budget forbids its next model call. Returns why.
---@return luagent.Error?
---@nodoc
function Session:enforce_budget()
  local stream, limit = self.turns.running, self.options.max_budget_usd
  if not stream or not (limit or stream.ledger:is_limited()) then return nil end
  self.meter:read()
  stream.stopped_by = self.meter:refusal(limit) or stream.ledger:refusal()
  if not stream.stopped_by then return nil end
  stream.stop_requested = true
  -- A background subagent that stops would set off another turn.
  if self.connection:has_background_tasks() then self.turns:interrupt(stream) end
  return stream.stopped_by
end

--- Puts a query in line, and returns its stream.
---@param query luagent.Submission
---@return luagent.Stream
---@nodoc
function Session:submit(query)
  self.connection:raise_failure()
  self.job = query.job or self.job
  local stream = streams.new(self, query)
  self.turns:add(stream)
  return stream
end

--- Sends a prompt, after any that are ahead of it, and returns the stream of its messages.
---@param prompt luagent.Prompt
---@return luagent.Stream stream For a `for` loop, which closes it when it is left.
---@return nil, nil, luagent.Stream
function Session:query(prompt, ...)
  typecheck.method(self, "Session")
  local content, options = prompts.arguments(prompt, ...)
  if options then errors.raise("options", "a session's options are fixed when it starts") end
  return streams.iterate(self:submit { frame = prompts.frame(content, self.options.verbatim_prompts) })
end

--- Sends a prompt, and waits for its result. Raises if the query fails, with any of the kinds of a query's errors.
---@param prompt luagent.Prompt
---@return luagent.Result
function Session:run(prompt, ...) return Session.query(self, prompt, ...):wait() end

--- Runs a slash command, such as "/compact" or a skill's. Its text is expanded as if a person had typed it. Raises as
--- `run` does.
---@param line string It starts with a slash.
---@return luagent.Result
function Session:command(line)
  if type(line) ~= "string" or not line:find "^/%S" then
    errors.raise("options", "a command starts with /, as in /compact")
  end
  if line ~= "/clear" then self.has_lasting_change = true end
  return self:submit({ frame = prompts.frame(line), is_command = true }):wait()
end

--- Adds a message to the running query, whose stream then lasts until that is answered too. Raises `options` if no query
--- is running.
---@param prompt luagent.Prompt
---@param settings? luagent.SteerSettings
---@return string uuid For `cancel_async_message`.
function Session:steer(prompt, settings)
  local frame = prompts.frame(prompt, self.options.verbatim_prompts)
  frame.priority = typecheck.settings(settings, STEER_SETTINGS.fields, "steer's settings").priority
  self:wait_ready()
  self.connection:raise_failure()
  if not self.turns.running then errors.raise("options", "no query is running to steer; use session:query") end
  self.connection.native:send(frame, frame.uuid)
  return frame.uuid
end

--- Stops the running query, which then ends with a result whose status is "interrupted".
function Session:interrupt()
  local stream = self.turns.running or self.turns.waiting[1]
  if stream then return self.turns:interrupt(stream) end
  self:request "interrupt"
end

--- The next message that belongs to no query, such as one of the turn that a finished background shell sets off.
---@param timeout? number Seconds to wait for one; none by default.
---@return luagent.Message? message Nil if none has come.
function Session:next_message(timeout)
  local connection = self.connection
  local deadline = core.now() + (timeout or 0)
  while connection.native do
    local msg, junk = connection.native:message(0)
    if msg then
      if msg.type == "result" then self:complete_stray_result(msg) end
      return msg
    elseif msg == false then
      self:log_junk(junk)
    elseif core.now() >= deadline or connection.failure then
      return nil
    else
      self:wait_for_news(deadline)
    end
  end
end

--- Gives a result that belongs to no query the plain fields that every result has.
---@param result table
---@nodoc
function Session:complete_stray_result(result)
  rawset(result, "text", result.text)
  result.cost_usd = self.stray_costs[result.uuid or ""]
  self.stray_costs[result.uuid or ""] = nil
end

--- Sends any control request, and waits for the reply. Raises `protocol` if the CLI refuses it.
---@param subtype string
---@param fields? table The rest of the request, spelled as on the wire.
---@return table reply
function Session:request(subtype, fields)
  typecheck.check(subtype, "string", "the subtype")
  if not requests.harmless[subtype] then self.has_lasting_change = true end
  -- A SessionStart hook may make requests before the session is ready, but not before the CLI has answered.
  if not self.info then self:wait_ready() end
  return self.connection:request(subtype, fields)
end

--- Sends a request that the runtime needs and the script did not make. A recording leaves it out.
---@param subtype string
---@param fields table
---@return table? reply None if there is no CLI to ask.
---@nodoc
function Session:own_request(subtype, fields)
  if not self.transport.has_cli then return nil end
  local id = self.connection:ask(tables.merge(fields, { subtype = subtype }))
  if id then self.transport:leave_out(id) end
  return self.connection:reply(id, subtype)
end

--- What hides this session's credentials.
---@return luagent.Redactor
---@nodoc
function Session:redactor()
  self.cached_redactor = self.cached_redactor
    or redactors.new(self.launch.initialize, self.launch.vars, self.settings.environment.inherited)
  return self.cached_redactor
end

---@param line string
---@nodoc
function Session:log_junk(line)
  if not line:find "%S" then return log.debug "the CLI wrote an empty line" end
  log.warn("the CLI wrote a line that is not a message: %s", text.head(self:redactor():text(line), 200))
end

--- Ends the conversation and waits, some seconds at most, until the CLI has gone. May be called more than once.
function Session:close()
  if not self.is_closing then
    self.is_closing = true
    task.shield(lifecycle.finish, self)
  end
  self.servers:replace {}
  self.connection:close(self:is_ready() and GRACE_SECONDS or 0)
  task.shield(self.guard.close, self.guard)
  self.meter:close()
  self.transport:after_close()
  local store_failure = task.shield(self.conversation.close, self.conversation, self.id, self.meter)
  if store_failure then self.guard.report("session_store", store_failure) end
  if self.disown then self.disown() end
  M.open[self] = nil
end
Session.__close = Session.close

return M
