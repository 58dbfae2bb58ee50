--- One CLI process, and the turns taken in it one after another.
local connections = require "luagent.session.connection"
local conversations = require "luagent.session.conversation"
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local guards = require "luagent.guard"
local launches = require "luagent.session.launch"
local lazy = require "luagent.base.lazy"
local ledgers = require "luagent.task.ledger"
local lifecycle = require "luagent.session.lifecycle"
local log = require "luagent.base.log"
local meters = require "luagent.session.meter"
local prompts = require "luagent.claude.prompt"
local requests = require "luagent.session.requests"
local serve = require("luagent.session.handlers").serve
local session_events = require "luagent.session.events"
local streams = require "luagent.session.stream"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local texts = require "luagent.base.text"
local typecheck = require "luagent.base.typecheck"

local recordings = lazy "luagent.session.transport.recordings"
local redactors = lazy "luagent.session.redactor"

local M = {}

-- How long the CLI has to exit by itself once its input ends.
local GRACE_SECONDS = 2

-- How long a replay waits for the script to send what was recorded.
local REPLAY_SECONDS = 2

---@class luagent.Session: luagent.SessionRequests
---@field id? string The conversation's id, for `resume`.
---@field info table The CLI's reply to initialize: commands, models, agents, account and more.
---@field pid? integer
---@field options luagent.Options
---@field job? luagent.Job
---@field origin any
---@field launch luagent.Launch
---@field guard luagent.Guard
---@field connection luagent.Connection
---@field servers table<string, { server: luagent.Server, client: luagent.McpClient, detach: fun() }>
---@field validate? fun(value: any): boolean, string?
---@field ready? boolean
---@field queue luagent.Stream[] Queries that wait for their turn.
---@field active? luagent.Stream
---@field ledger luagent.Ledger All that the process has spent.
---@field meter luagent.Meter
---@field stray_costs table<string, number> By the uuid of each result that belongs to no query and is unread.
---@field documents table<string, table[]> By tool use id: the content of each result with a PDF, until the CLI has it.
---@field program? luagent.CliProgram How the CLI was started, if on this machine.
---@field job_alias? string Stands for `id` in the messages of a job that shares it with an earlier one.
---@field pooled? boolean
---@field has_start_hook? boolean A settings file has a SessionStart hook, which can tell a /clear from a start.
---@field altered? boolean Something was changed that /clear does not undo.
---@field on_retry? fun(notice: table)
---@field conversation luagent.Conversation
---@field deck? luagent.Deck
---@field replayed_exit? table
---@field closing? boolean
---@field warned? boolean
---@field disown fun()
---@field known_secrets? luagent.Redactor
local Session = { __name = "luagent.Session" }
Session.__index = Session
requests.install(Session)

--- The sessions that are open, for the host to close when it ends.
---@type table<luagent.Session, true>
M.open = {}

---@class luagent.SessionSettings
---@field detached? boolean
---@field background_timeout? number
---@field prepare? fun(session: luagent.Session)
---@field first? table Its first prompt, if that is known.
---@field ledger? luagent.Ledger Is charged for all that it spends.
---@field checks_budget? boolean Its queries' ledgers may have limits, so the CLI must ask before each further model call.
---@field pooled? boolean

--- Starts the CLI and returns at once.
---@param options luagent.Options Already resolved.
---@param settings luagent.SessionSettings
---@return luagent.Session
function M.start(options, settings)
  local self = setmetatable({
    options = options,
    queue = {},
    servers = {},
    stray_costs = {},
    documents = {},
    -- The CLI's own limit starts again at each /clear. In a pool, where each job has the whole of it, that is right.
    ledger = ledgers.new {
      parent = settings.ledger,
      limit = not settings.pooled and options.run_budget_usd or nil,
      owner = "the session",
    },
    pooled = settings.pooled,
    origin = task.current().origin,
  }, Session)
  self.guard = guards.new(options)
  self.conversation = conversations.new(options, { exclusive = not settings.pooled })
  local _ <close> = task.defer(function()
    if not self.connection then self.conversation:release() end
  end)
  self.conversation:open()
  if settings.prepare then settings.prepare(self) end
  -- The CLI's own limit counts only what this process spends.
  local brings_cost = options.max_budget_usd and (options.resume or options.continue_conversation)
  self.launch = launches.plan(options, self.guard, { checks_budget = settings.checks_budget or brings_cost })
  self.id, self.validate = self.launch.session_id, self.launch.validate
  self.guard:warn_if_unasked()

  local process = not options.replay and self.launch:process(options) or {}
  self.deck = (options.record or options.replay) and recordings.deck(self, settings.first)
  self.connection = connections.open(
    tables.merge(process, {
      max_line = options.max_buffer_size,
      max_queued = options.max_queued_bytes,
      start_timeout = options.replay and REPLAY_SECONDS or options.start_timeout,
      idle_timeout = options.replay and REPLAY_SECONDS or options.idle_timeout,
      timeout = options.timeout,
      background_timeout = options.background_timeout or settings.background_timeout,
      trace = log.enabled "debug" or options.record,
      watch = self.guard.gates or self.guard.audit,
    }),
    {
      origin = self.origin,
      events = session_events(self),
      serve = function(frame) return serve(self, frame) end,
      refusal = tostring,
    }
  )
  self.meter = meters.new {
    connection = self.connection,
    charge = function(usd) (self.active or self).ledger:charge(usd) end,
    watching = not self.deck, -- what is recorded must not depend on timing
  }
  self.program = process.program
  self.pid = self.connection.native:pid()
  M.open[self] = true
  self.disown = settings.detached and function() end or task.own(self)
  if process.preamble then self.connection.native:write(process.preamble) end
  local function on_done(begun) return begun.ok or self.connection:abort(begun.error) end
  task.start({ origin = self.origin, on_done = on_done }, lifecycle.begin, self)
  return self
end

--- Waits until the CLI is ready for a prompt, and raises if it never will be.
function Session:wait_ready()
  while not self.ready do
    if self.connection.failure then error(self.connection.failure, 0) end
    task.wait(self.connection.changed)
  end
end

--- Serves these in-process servers from now on, and no others.
---@param servers table<string, luagent.Server>
function Session:attach_servers(servers)
  local connection = self.connection
  for name, attached in pairs(self.servers) do
    attached.detach()
    attached.client.set_answer("initialize", nil)
    self.servers[name] = nil
  end
  for name, server in pairs(servers) do
    local client = {
      is_cli = true,
      needs_whole_results = self.launch.needs_whole_results,
      set_answer = function(method, result)
        if not connection.failure then connection.native:set_answer(name, method, result) end
      end,
      notify = function(message)
        connection:send_request { subtype = "mcp_message", server_name = name, message = message }
      end,
    }
    self.servers[name] = { server = server, client = client, detach = server:attach(client) }
  end
end

--- The error for a budget of the options that has been spent.
---@return luagent.Error?
function Session:spent_budget()
  return self.meter:refusal(self.options.max_budget_usd) or self.ledger.limit and self.ledger:refusal()
end

--- Sends the next query that waits, if the CLI is free.
function Session:send_next()
  if self.active or not self.ready or not self.queue[1] or self.connection.failure then return end
  local native, stream = self.connection.native, self.queue[1]
  local refusal = stream.frame and not stream.is_command and self:spent_budget()
  if refusal then
    self:fail_stream(stream, refusal)
    return self:send_next()
  end
  stream.turn = native:begin_turn()
  if not stream.turn then return end
  self.active, self.connection.asker = table.remove(self.queue, 1), stream.asker
  stream.usage_before = self.meter.model_usage
  if stream.frame then native:send(stream.frame, stream.uuid) end
  stream.frame = nil
end

---@param fields table For the stream; `frame` is the message to send.
---@return luagent.Stream
function Session:enqueue(fields)
  if self.connection.failure then error(self.connection.failure, 0) end
  fields.uuid, fields.asker = fields.frame and fields.frame.uuid, task.current()
  local stream = streams.new(self, fields)
  table.insert(self.queue, stream)
  self:send_next()
  return stream
end

--- Stops the running query if a budget forbids its next model call. Returns why.
---@return luagent.Error?
function Session:enforce_budget()
  local stream, limit = self.active, self.options.max_budget_usd
  if not stream or not (limit or stream.ledger:is_limited()) then return nil end
  self.meter:read()
  stream.stopped_by = self.meter:refusal(limit) or stream.ledger:refusal()
  if not stream.stopped_by then return nil end
  stream.interrupted = true
  -- A background subagent that stops would set off another turn.
  if self.connection.native:background() > 0 then self:interrupt_stream(stream) end
  return stream.stopped_by
end

--- Counts the cost of a turn that belongs to no query.
---@param result table
function Session:count_stray_result(result)
  local active = self.active
  self.active = nil
  self.stray_costs[result.uuid or ""] = self.meter:on_result(result)
  self.active = active
end

--- Sends a request that the runtime needs and the script did not make. A recording leaves it out.
---@param subtype string
---@param fields table
---@return table? reply None in a replay.
function Session:housekeep(subtype, fields)
  if self.options.replay then return nil end
  local id = self.connection:send_request(tables.merge(fields, { subtype = subtype }), true)
  if self.deck and id then self.deck:omit(id) end
  return self.connection:reply(id, subtype)
end

--- Sends a prompt, after any that are ahead of it, and returns the stream of its messages.
---@param prompt luagent.Prompt
---@return luagent.Stream, nil, nil, luagent.Stream
function Session:query(prompt, ...)
  typecheck.method(self, "Session")
  local text, options = prompts.arguments(prompt, ...)
  if options then errors.raise("options", "a session's options are fixed when it starts") end
  return streams.iterate(self:enqueue { frame = prompts.frame(text, self.options.verbatim_prompts) })
end

--- Sends a prompt, and returns its result.
---@param prompt luagent.Prompt
---@return luagent.Result
function Session:run(prompt, ...) return Session.query(self, prompt, ...):wait() end

--- Runs a slash command, such as "/compact" or a skill's. Its text is expanded as if a person had typed it.
---@param line string
---@return luagent.Result
function Session:command(line)
  if type(line) ~= "string" or not line:find "^/%S" then
    errors.raise("options", "a command starts with /, as in /compact")
  end
  self.altered = self.altered or line ~= "/clear"
  return self:enqueue({ frame = prompts.frame(line), is_command = true }):wait()
end

--- Adds a message to the running query, whose stream then lasts until that is answered too. It joins the turn
--- after the running tool ("next"), ends the turn there and begins its own ("now"), or waits for the turn to end ("later").
---@param prompt luagent.Prompt
---@param settings? { priority?: "now"|"next"|"later" }
---@return string uuid For `cancel_async_message`.
function Session:steer(prompt, settings)
  local frame = prompts.frame(prompt, self.options.verbatim_prompts)
  frame.priority = typecheck.settings(settings, { priority = "'now'|'next'|'later'?" }, "steer's settings").priority
  self:wait_ready()
  if self.connection.failure then error(self.connection.failure, 0) end
  if not self.active then errors.raise("options", "no query is running to steer; use session:query") end
  self.connection.native:send(frame, frame.uuid)
  return frame.uuid
end

--- The next message that belongs to no query, such as the turn that a finished background shell sets off.
---@param timeout? number Seconds to wait for one; none by default.
---@return luagent.Message?
function Session:next_message(timeout)
  local connection, now = self.connection, core.now
  local deadline = now() + (timeout or 0)
  while connection.native do
    local msg, line = connection.native:message(0)
    if msg and msg.type == "result" then
      msg.text = msg.text
      msg.cost_usd = self.stray_costs[msg.uuid or ""]
      self.stray_costs[msg.uuid or ""] = nil
    end
    if msg then return msg end
    if msg == false then
      self:log_junk(line)
    elseif now() >= deadline or connection.failure then
      return nil
    else
      task.wait(connection.changed, deadline)
    end
  end
end

---@param stream luagent.Stream
function Session:interrupt_stream(stream)
  if stream.ended or stream.told_to_stop or self.connection.failure then return end
  stream.interrupted, stream.told_to_stop = true, true
  if stream == self.active then
    self.altered, stream.cut_short = true, self.connection.native:background() > 0
    self.connection:send_request { subtype = "interrupt", cancel_queued = true }
    return self.connection.native:hurry()
  end
  self.queue = tables.map(self.queue, function(other) return other ~= stream and other or nil end)
  stream.ended = true
  task.notify(self.connection.changed)
end

--- Stops the running query, which then ends with a result whose status is "interrupted".
function Session:interrupt()
  local stream = self.active or self.queue[1]
  if stream then return self:interrupt_stream(stream) end
  self:request "interrupt"
end

--- Lets go of a stream that nobody will read further.
---@param stream luagent.Stream
function Session:abandon(stream)
  self:interrupt_stream(stream)
  if stream.turn and self.connection.native then self.connection.native:drop_turn(stream.turn) end
  stream.turn = nil
  task.notify(self.connection.changed)
end

--- Ends one query with an error. The session goes on.
---@param stream luagent.Stream
---@param err luagent.Error
function Session:fail_stream(stream, err)
  stream.failure = stream.failure or err
  self:abandon(stream)
end

--- Sends any control request, and returns the reply.
---@param subtype string
---@param fields? table
---@return table
function Session:request(subtype, fields)
  typecheck.check(subtype, "string", "the subtype")
  self.altered = self.altered or not requests.harmless[subtype]
  if not self.info then self:wait_ready() end
  return self.connection:request(subtype, fields)
end

---@return luagent.Redactor
function Session:redactor()
  self.known_secrets = self.known_secrets
    or redactors.redactor(self.launch.initialize, self.launch.vars, launches.base_environment(self.options))
  return self.known_secrets
end

--- The CLI goes on without a server or a plugin that it cannot start, and says so only in its init message.
---@param init table
function Session:warn_of_failed_parts(init)
  if self.warned then return end
  self.warned = true
  for _, server in ipairs(type(init.mcp_servers) == "table" and init.mcp_servers or {}) do
    if server.status == "failed" then log.warn("the MCP server %s did not start", server.name) end
  end
  for _, problem in ipairs(type(init.plugin_errors) == "table" and init.plugin_errors or {}) do
    log.warn("a plugin did not load: %s", problem.message)
  end
end

---@param line string
function Session:log_junk(line)
  if not line:find "%S" then return log.debug "the CLI wrote an empty line" end
  log.warn("the CLI wrote a line that is not a message: %s", texts.head(self:redactor():text(line), 200))
end

--- Ends the conversation and waits, some seconds at most, until the CLI has gone. May be called more than once.
function Session:close()
  local connection = self.connection
  if not self.closing then
    self.closing = true
    task.shield(lifecycle.finish, self)
  end
  self:attach_servers {}
  connection:close(self.ready and GRACE_SECONDS or 0)
  task.shield(self.guard.close, self.guard)
  self.meter:close()
  if self.options.record then self.deck:finish() end
  local unstored = task.shield(self.conversation.close, self.conversation, self.id, self.meter)
  if unstored then self.guard.report("session_store", unstored) end
  self.disown()
  M.open[self] = nil
end
Session.__close = Session.close

return M
