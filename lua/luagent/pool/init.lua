--- `agent.pool`: many separate conversations on few CLI processes.
local builtin = require "luagent.claude.tools"
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local failures = require "luagent.claude.failures"
local jobs = require "luagent.pool.jobs"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local ledgers = require "luagent.task.ledger"
local log = require "luagent.base.log"
local prompts = require "luagent.claude.prompt"
local reset = require "luagent.session.reset"
local sessions = require "luagent.session"
local streams = require "luagent.session.stream"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local typecheck = require "luagent.base.typecheck"

local connections = lazy "luagent.session.connection"
local option_rules = lazy "luagent.options"
local policies = lazy "luagent.policy"
local presets = lazy "luagent.policy.presets"
local probes = lazy "luagent.pool.probe"
local process_sets = lazy "luagent.pool.processes"
local query = lazy "luagent.session.query"
local queue_pools = lazy "luagent.pool.queue.pool"
local schemas = lazy "luagent.schema"

local M = {}

local SETTINGS = typecheck.record("luagent.PoolSettings", {
  {
    "size",
    "luagent.Count?",
    "How many jobs run at once. With a `queue`, how many are submitted ahead, and 1000 by default.",
    default = 4,
  },
  { "budget", "luagent.Dollars?", "Dollars for all its jobs together. Once that is spent, no more model calls begin." },
  { "retries", "luagent.Size?", "How often a job may be begun again.", default = 2 },
  { "wait_for_reset", "boolean?", "At a subscription's usage limit, it waits until that resets, and does not stop." },
  { "idle_timeout", "luagent.Seconds?", "Seconds until an unused process is stopped.", default = 60 },
  { "max_memory_mb", "luagent.Count?", "A process that has grown past this is replaced.", default = 600 },
  { "detached", "boolean?", "It outlasts the task that made it." },
  { "queue", "string?", "A redis:// URL: workers run the jobs." },
  {
    "batch",
    "string?",
    "With a `queue`: a name under which a later run finds the jobs that this one left unfinished.",
  },
})

local LONGEST_PAUSE, MOST_FALSE_STARTS = 60, 3

local GO_ON = "The usage limit that stopped you has reset. Go on from where you were."

--- What a job is run with.
---@class luagent.JobRun
---@field ledger luagent.Ledger The job's, under the pool's.
---@field halted? fun(): luagent.Error? Why it must not begin any more.
---@field nested? boolean It was begun from within another job.
---@field tried_elsewhere? boolean If it fails, its caller may have it tried again.

---@class luagent.Pool
---@field spent number Dollars so far.
---@field options luagent.Options
---@field settings luagent.PoolSettings
---@field processes luagent.Processes
---@field paused_until number
---@field pause number The length of the next pause.
---@field count integer
---@field ledger luagent.Ledger
---@field probe? luagent.Task The latest.
---@field reading table<luagent.Stream, true> Those that `query` has handed out, until they are over.
---@field disown fun()
local Pool = { __name = "luagent.Pool" }
Pool.__index = Pool

local read_only ---@type luagent.Policy?

--- Whether /clear removes all that a call may have left in the process.
---@param session luagent.Session
---@param call table
---@return boolean
local function harmless(session, call)
  local name, input = tostring(call.name), type(call.input) == "table" and call.input or {}
  for server in pairs(session.servers) do
    if name:find(("mcp__%s__"):format(server), 1, true) == 1 then return true end
  end
  if name ~= "Bash" then return (builtin.tools[name] or {}).stateless == true end
  read_only = read_only or policies.new(presets.changes_nothing)
  local detaches = input.run_in_background or tostring(input.command):gsub("&&", ""):gsub(">&", ""):find("&", 1, true)
  return not detaches and read_only:check(name, input, { cwd = session.options.cwd, remote = true }) == "allow"
end

---@param stream luagent.Stream
---@return boolean
local function left_clean(stream)
  local session, result = stream.session, stream.result
  if
    not result
    or session.altered
    or session.has_start_hook
    or session.active
    or session.queue[1]
    or session.connection.failure
  then
    return false
  end
  local main = (session.options.agents or {})[session.options.agent] or {} ---@type any
  if
    stream.interrupted
    or main.initial_prompt -- it goes only with a process's first prompt
    or main.initialPrompt
    or result.local_command
    or result.deferred
    or select(2, session.connection.native:background())
  then
    return false
  end
  for _, call in pairs(stream.calls) do
    if not harmless(session, call) then return false end
  end
  return true
end

--- Holds back every job that has not begun.
---@param seconds number
function Pool:back_off(seconds)
  self.paused_until = math.max(self.paused_until, core.now() + math.min(seconds, LONGEST_PAUSE))
end

--- A job that is begun by a callback of another, or by the task that reads another, would wait for ever for the process
--- which that holds. So the pool has one more, until what this returns is called.
---@return fun()?
function Pool:widen_if_nested()
  local nested = false
  for waiter in pairs(connections.waiters()) do
    for _, slot in ipairs(waiter.holds_up and self.processes.slots or {}) do
      nested = nested or slot.state == "lent" and slot.session.connection == waiter.holds_up
    end
    for resource in pairs(waiter.owned or {}) do
      nested = nested or self.reading[resource]
    end
  end
  return nested and self.processes:widen() or nil
end

--- Waits until the pool is not paused. Raises if the job must not begin then.
---@param run luagent.JobRun
function Pool:await_clearance(run)
  while core.now() < self.paused_until and not self.processes.closed do
    task.sleep(math.min(self.paused_until - core.now(), 1))
  end
  local refusal = run.halted and run.halted() or run.ledger:refusal()
  if refusal then error(refusal, 0) end
end

---@param job luagent.Job
---@param run luagent.JobRun
---@return luagent.Stream
function Pool:begin(job, run)
  local frame, asked_at = prompts.frame(job.prompt, self.options.verbatim_prompts), core.now()
  local kind = job.schema and json.encode(select(2, schemas.compile(job.schema))) or ""
  local slot = self.processes:borrow(kind, run.nested)
  local session, stream = slot.session, nil
  local _ <close> = task.defer(function()
    if stream then return end
    slot.state = "idle"
    if not self.processes.closed then self.processes:dispatch() end
  end)
  local was_paused = core.now() < self.paused_until
  self:await_clearance(run)
  local is_new_for_this_job = slot.started_at >= asked_at and slot.jobs == 0 and not was_paused
  if not is_new_for_this_job and not pcall(reset.refresh, session, slot.jobs > 0) then
    session.connection:abort(errors.new("process", "the CLI could not read the project again"))
  end

  local disown
  local function release(ended)
    disown()
    self.processes:give_back(slot, { left_clean = left_clean(ended), prompt_uuid = ended.uuid })
  end
  session.job = job
  stream = session:enqueue { frame = frame, release = release, parent_ledger = run.ledger }
  disown = task.own(stream)
  return stream
end

--- Goes on, in a process of its own, with a job that had used tools when a usage limit stopped it.
---@param job luagent.Job
---@param run luagent.JobRun
---@param session_id string
---@return luagent.Stream
function Pool:resume(job, run, session_id)
  self:await_clearance(run)
  local options = tables.merge(self.options, { resume = session_id, output_schema = job.schema })
  if job.schema then options.output_format = nil end
  local session = sessions.start(options, tables.merge(self.processes.session_settings, { detached = false }))
  session.job = job
  return session:enqueue { frame = prompts.frame(GO_ON), parent_ledger = run.ledger }
end

--- Runs a job on the next free process, and returns the stream of its messages. It is never begun again.
---@param job luagent.Prompt|luagent.Job
---@return luagent.Stream, nil, nil, luagent.Stream
function Pool:query(job, ...)
  if ... ~= nil then errors.raise("options", "a pool's options are fixed when it is made") end
  typecheck.method(self, "Pool")
  self.count = self.count + 1
  local narrow, stream = self:widen_if_nested(), nil
  local _ <close> = task.defer(function() return not stream and narrow and narrow() end)
  stream = self:begin(jobs.job(job, self.count), { ledger = self.ledger, nested = narrow ~= nil })
  local release = stream.release --[[@as function]]
  function stream.release()
    self.reading[stream] = nil
    if narrow then narrow() end
    release(stream)
  end
  self.reading[stream] = true
  return streams.iterate(stream)
end

--- Whether the API fails a probe as well. Jobs that fail together share one.
---@param err luagent.Error What a job failed with.
---@return boolean
function Pool:fails_for_everyone(err)
  -- A recording has the processes of jobs alone. Gateways answer 403 for what is in a request.
  if self.options.record or self.options.replay then return not err.retryable and err.status ~= 403 end
  if not self.probe or self.probe.done then
    self.probe = self.processes:chore(function() return probes.fails(self.options, self.ledger) end)
  end
  local probe = self.probe --[[@as luagent.Task]]
  probe:join()
  return probe.ok == true and probe.value
end

--- Whether every other job would fail as one has.
---@param job luagent.Job
---@param err luagent.Error
---@param failure { begun: boolean, is_last_try: boolean }
---@return boolean
function Pool:is_everyones(job, err, failure)
  if err.kind == "budget" then return err.owner == self.ledger.owner end
  if not failure.begun then return err.kind ~= "options" end
  if err.kind == "options" then return not job.schema end
  local scope = failures.scope(err)
  local api_stays_down = scope == "passing" and err.kind == "api" and failure.is_last_try
  if scope == "suspect" or api_stays_down then return self:fails_for_everyone(err) end
  return scope == "everyone"
end

--- Holds back every job until a subscription's usage limit has reset.
---@param err luagent.Error
function Pool:pause_until_reset(err)
  local resumes_at = core.now() + math.max(err.resets_at - os.time(), 0) + 1
  if resumes_at > self.paused_until + 5 then log.warn("the pool is waiting: %s", err.message) end
  self.paused_until = math.max(self.paused_until, resumes_at)
end

--- Whether it is certain that no tool has run.
---@param stream luagent.Stream
---@param err luagent.Error
---@return boolean
local function ran_no_tool(stream, err)
  for _, call in pairs(stream.calls) do
    if call.name ~= "StructuredOutput" then return false end
  end
  -- A CLI that died may have run a tool that it never told us of.
  return not (err.kind == "process" and stream.may_use_tools)
end

--- Runs a job once. Returns its stream, if it began, and its result or its error.
---@param job luagent.Job
---@param run luagent.JobRun
---@param resume_id? string
---@return luagent.Stream?, luagent.Result?, luagent.Error?
function Pool:try(job, run, resume_id)
  local stream
  local attempt = task.attempt(function()
    stream = resume_id and self:resume(job, run, resume_id) or self:begin(job, run)
    return stream:wait()
  end)
  if attempt.ok then return stream, attempt.value end
  if errors.is(attempt.error) then return stream, nil, attempt.error end
  return stream, nil, errors.new("options", errors.text(attempt.error))
end

--- Runs a job to its end. It is begun again only if it is certain that no tool has run.
---@param job luagent.Job
---@param run luagent.JobRun
---@return luagent.Outcome
function Pool:attempt(job, run)
  local outcome, false_starts, resume_id = jobs.unstarted(job, 1), 0, nil
  while true do
    local stream, result, err = self:try(job, run, resume_id)
    outcome.ok = result ~= nil
    outcome.result = result
    outcome.error = err
    outcome.cost_usd = run.ledger.spent
    if stream and not resume_id then outcome.attempts = outcome.attempts + 1 end
    if not err then
      self.pause = 1
      return outcome
    end
    if stream and not resume_id then outcome.untouched = ran_no_tool(stream, err) end

    local can_go_on = outcome.untouched or self.options.persist_session ~= false
    if err.resets_at and self.settings.wait_for_reset and can_go_on then
      self:pause_until_reset(err)
      if outcome.untouched then outcome.attempts = outcome.attempts - 1 end
      if not outcome.untouched then resume_id = err.session_id end
    else
      if not stream then false_starts = false_starts + 1 end
      local is_passing = err.retryable or err.kind == "process" and not err.version
      local may_repeat = is_passing and (outcome.untouched or not stream)
      local has_tries = stream and outcome.attempts <= self.settings.retries
        or not stream and false_starts < MOST_FALSE_STARTS
      local is_last_try = not (may_repeat and (has_tries or run.tried_elsewhere))
      outcome.fatal = self:is_everyones(job, err, { begun = stream ~= nil, is_last_try = is_last_try }) or nil
      if err.retryable and core.now() >= self.paused_until then
        self:back_off(self.pause)
        self.pause = self.pause * 2
      end
      if not (may_repeat and has_tries) or stream and outcome.fatal then return outcome end
      outcome.fatal = nil
    end
  end
end

---@param pool luagent.Pool
---@return luagent.Flight
local function flight(pool)
  local running, done, arrived, halted = {}, {}, {}, nil
  local asker, narrow = task.current(), pool:widen_if_nested()
  local self = { room = pool.settings.size * 2 }

  function self.settle(_, outcome)
    table.insert(done, outcome)
    task.notify(arrived)
  end

  function self.add(_, job, index)
    local function on_done(ended)
      running[ended] = nil
      self:settle(tables.merge(ended.ok and ended.value or jobs.unstarted(job, index, ended.error), { index = index }))
    end
    local run = { ledger = ledgers.new { parent = pool.ledger }, nested = narrow ~= nil }
    function run.halted() return halted end
    local started =
      task.start({ origin = asker.origin, on_done = on_done, asker = asker }, pool.attempt, pool, job, run)
    running[started] = not started.done or nil
  end

  function self.take()
    while not done[1] do
      task.wait(arrived)
    end
    return table.remove(done, 1)
  end

  function self.halt(_, err) halted = err end

  function self.close()
    for each in pairs(running) do
      each:cancel()
    end
    while next(running) do
      task.shield(task.wait, arrived)
    end
    if narrow then narrow() end
  end

  return self
end

--- Runs jobs from a list or an iterator, and yields each outcome as it comes. Few jobs are taken ahead.
---@param list luagent.Jobs
---@return (fun(): luagent.Outcome?), nil, nil, table
function Pool:each(list)
  typecheck.check(list, "any[]|function", "the jobs")
  return jobs.each(flight(self), list)
end

Pool.map, Pool.run = jobs.map, jobs.run

--- Stops its processes, and so any jobs that still run. May be called more than once.
function Pool:close()
  self.disown()
  self.processes:close()
end
Pool.__close = Pool.close

--- A pool of processes on this machine.
---@param options? luagent.Options
---@param settings luagent.PoolSettings
---@param jobs_have { budgets: boolean } Whether the ledgers that its jobs come with may have limits.
---@return luagent.Pool
function M.on_this_machine(options, settings, jobs_have)
  options = option_rules.resolve(options)
  settings = tables.merge(SETTINGS.defaults, settings)
  for _, name in ipairs { "resume", "continue_conversation", "session_id" } do
    if options[name] then errors.raise("options", "a pool's conversations are all new, so it cannot take %s", name) end
  end
  if settings.budget then options.run_budget_usd = math.min(settings.budget, options.run_budget_usd or math.huge) end
  -- Which process gets which job must not depend on timing.
  if options.record or options.replay then
    settings.size, settings.max_memory_mb, settings.idle_timeout = 1, math.huge, 1e9
  end

  local self = setmetatable({
    options = options,
    settings = settings,
    spent = 0,
    paused_until = 0,
    pause = 1,
    count = 0,
    reading = {},
    ledger = ledgers.new { limit = settings.budget, owner = "the pool" },
  }, Pool)
  function self.ledger.on_charge(spent) self.spent = spent end
  self.processes = process_sets.new(options, settings, {
    detached = true,
    pooled = true,
    background_timeout = query.BACKGROUND_SECONDS,
    ledger = self.ledger,
    checks_budget = settings.budget ~= nil or jobs_have.budgets,
  })
  self.disown = settings.detached and function() end or task.own(self)
  function self.processes.on_retry(notice)
    if notice.error_status == 429 or notice.error_status == 529 then
      self:back_off((notice.retry_delay_ms or 1000) / 1000)
    end
  end
  local _ <close> = task.defer(function() return self.processes.started < settings.size and self:close() end)
  for _ = 1, settings.size do
    self.processes:start ""
  end
  return self
end

--- Makes a pool, which is closed when the current task ends unless it is `detached`.
---@param options? luagent.Options
---@param settings? luagent.PoolSettings
---@return luagent.Pool
function M.new(options, settings)
  settings = typecheck.settings(settings, SETTINGS.fields, "the pool's settings")
  if not settings.queue then return M.on_this_machine(options, settings, { budgets = false }) end
  if settings.wait_for_reset then
    errors.raise("options", "with a queue, wait_for_reset is a setting of the workers")
  end
  return queue_pools(options, tables.merge(SETTINGS.defaults, { size = 1000 }, settings))
end

return M
