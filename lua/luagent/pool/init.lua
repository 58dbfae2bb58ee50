--- `agent.pool`: many separate conversations on few CLI processes.
local attempts = require "luagent.pool.attempts"
local connections = require "luagent.session.connection"
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local jobs = require "luagent.pool.jobs"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local ledgers = require "luagent.task.ledger"
local option_rules = require "luagent.options"
local pacings = require "luagent.pool.pacing"
local process_sets = require "luagent.pool.processes"
local prompts = require "luagent.claude.prompt"
local queries = require "luagent.session.query"
local runners = require "luagent.pool.runner"
local streams = require "luagent.session.stream"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local typecheck = require "luagent.base.typecheck"

local probes = lazy "luagent.pool.probe"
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

M.DEFAULT_SIZE = SETTINGS.defaults.size

local QUEUE_DEFAULTS = { size = 1000 }

-- With these, which process gets which job does not depend on timing, as a recording needs.
local REPEATABLE_SETTINGS = { size = 1, max_memory_mb = math.huge, idle_timeout = 1e9 }

local GO_ON = "The usage limit that stopped you has reset. Go on from where you were."

--- What a job is run with.
---@class luagent.JobRun
---@field ledger luagent.Ledger The job's, under the pool's.
---@field halted? fun(): luagent.Error? Why it must not begin any more.
---@field nested? boolean It was begun from within another job.
---@field tried_elsewhere? boolean If it fails, its caller may have it tried again.

--- Runs jobs, each as a conversation of its own. It comes from `agent.pool`.
---@class luagent.Pool
---@field spent number Dollars so far.
---@field options luagent.Options Internal.
---@field settings luagent.PoolSettings Internal.
---@field session_settings table Internal.
---@field processes luagent.Processes Internal.
---@field pacing luagent.Pacing Internal.
---@field ledger luagent.Ledger Internal.
---@field query_count integer Internal. For the ids of the jobs of `query`.
---@field open_streams table<luagent.Stream, true> Internal. Those that `query` has handed out, until they are over.
---@field probe? luagent.Task Internal. The latest.
---@field disown? fun() Internal.
local Pool = { __name = "luagent.Pool" }
Pool.__index = Pool

--- Whether one of the pool's jobs cannot end before the current task goes on: this task, or one that waits for it, is a
--- callback of that job or is reading its stream.
---@param pool luagent.Pool
---@return boolean
local function is_within_job(pool)
  for waiter in pairs(connections.waiters()) do
    if pool.processes:has_callback(waiter) then return true end
    for resource in pairs(waiter.owned or {}) do
      if pool.open_streams[resource] then return true end
    end
  end
  return false
end

--- A job that is begun within another could wait for ever for the process that the other holds. So the pool gets one
--- more, until the function that this returns is called.
---@return fun()?
---@nodoc
function Pool:widen_if_nested()
  if is_within_job(self) then return self.processes:widen() end
end

--- Waits until the pool is not paused. Raises if the job must not begin then.
---@param pool luagent.Pool
---@param run luagent.JobRun
local function wait_for_clearance(pool, run)
  pool.pacing:wait()
  local refusal = run.halted and run.halted() or run.ledger:refusal()
  if refusal then error(refusal, 0) end
end

--- A job's own output schema as JSON, or "" if it has none.
---@param job luagent.Job
---@return string
local function schema_text(job)
  if not job.schema then return "" end
  local _, normalized = schemas.compile(job.schema)
  return json.encode(normalized)
end

--- Waits for a process, and begins a job on it.
---@param job luagent.Job
---@param run luagent.JobRun
---@param on_close? fun(stream: luagent.Stream)
---@return luagent.Stream
---@nodoc
function Pool:begin(job, run, on_close)
  local frame = prompts.frame(job.prompt, self.options.verbatim_prompts)
  local asked_at = core.now()
  local slot = self.processes:borrow { schema = schema_text(job), goes_first = run.nested }
  local stream, disown
  local _ <close> = task.defer(function()
    if not stream then self.processes:return_unused(slot) end
  end)

  local is_just_started = slot.started_at >= asked_at
    and slot.session.conversations == 0
    and not self.pacing:is_paused()
  wait_for_clearance(self, run)
  if not is_just_started then slot.session:refresh() end

  local function return_after_job(ended)
    if on_close then on_close(ended) end
    disown()
    self.processes:return_after_job(slot, ended)
  end
  stream = slot.session:submit { frame = frame, job = job, parent_ledger = run.ledger, on_close = return_after_job }
  disown = task.own(stream)
  return stream
end

--- Goes on with a job that had used tools when a usage limit stopped it. Its process closes with the current task.
---@param job luagent.Job
---@param run luagent.JobRun
---@param session_id string
---@return luagent.Stream
---@nodoc
function Pool:resume(job, run, session_id)
  wait_for_clearance(self, run)
  local options = tables.merge(self.options, { resume = session_id, output_schema = job.schema })
  if job.schema then options.output_format = nil end
  local session = queries.start(options, tables.merge(self.session_settings, { detached = false, reusable = true }))
  return session:submit { frame = prompts.frame(GO_ON), job = job, parent_ledger = run.ledger }
end

--- Whether the API fails a probe too, as it has failed a job. Jobs that fail together share one probe.
---@param err luagent.Error The job's.
---@return boolean
---@nodoc
function Pool:probe_fails(err)
  -- A recording may have no process but the jobs', so there we go by the error. Gateways answer 403 to single requests.
  if self.options.record or self.options.replay then return not err.retryable and err.status ~= 403 end
  if not self.probe or self.probe.done then
    self.probe = self.processes:in_background(task.later, probes.fails, self.options, self.ledger)
  end
  local probe = self.probe --[[@as luagent.Task]]
  probe:join()
  return probe.ok == true and probe.value
end

--- Runs a job until it has an outcome.
---@param job luagent.Job
---@param run luagent.JobRun
---@return luagent.Outcome
---@nodoc
function Pool:attempt(job, run) return attempts.run(self, job, run) end

--- Runs a job on the next free process, and returns the stream of its messages. The job is never tried again. Raises
--- `budget` if the pool's is spent; reading the stream raises whatever else goes wrong.
---@param job luagent.Prompt|luagent.Job
---@return luagent.Stream stream For a `for` loop, which closes it when it is left.
---@return nil, nil, luagent.Stream
function Pool:query(job, ...)
  if ... ~= nil then errors.raise("options", "a pool's options are fixed when it is made") end
  typecheck.method(self, "Pool")
  self.query_count = self.query_count + 1
  local narrow = self:widen_if_nested()
  local stream
  local _ <close> = task.defer(function()
    if narrow and not stream then narrow() end
  end)

  local function on_close(ended)
    self.open_streams[ended] = nil
    if narrow then narrow() end
  end
  stream = self:begin(jobs.job(job, self.query_count), { ledger = self.ledger, nested = narrow ~= nil }, on_close)
  self.open_streams[stream] = true
  return streams.iterate(stream)
end

--- Runs jobs from a list or an iterator, and yields each outcome as it comes. Only twice `size` are taken ahead. Raises
--- what an iterator raises, and an error that stops the pool before an iterator's end.
---@param list luagent.Jobs
---@return (fun(): luagent.Outcome?) iterator For a `for` loop. Leaving the loop cancels the jobs that are under way.
---@return nil, nil, table
function Pool:each(list)
  typecheck.check(list, "any[]|function", "the jobs")
  return jobs.each(runners.new(self), list)
end

Pool.map = jobs.map
Pool.run = jobs.run

--- Stops its processes. Jobs that still run, and any later ones, fail with `cancelled`. May be called more than once.
function Pool:close()
  if self.disown then self.disown() end
  self.pacing.is_ended = true
  self.processes:close()
end
Pool.__close = Pool.close

---@param given? luagent.Options
---@param settings luagent.PoolSettings
---@return luagent.Options
local function options_for_jobs(given, settings)
  local options = option_rules.resolve(given)
  for _, name in ipairs { "resume", "continue_conversation", "session_id" } do
    if options[name] then errors.raise("options", "a pool's conversations are all new, so it cannot take %s", name) end
  end
  if settings.budget then options.run_budget_usd = math.min(settings.budget, options.run_budget_usd or math.huge) end
  return options
end

--- A pool of processes on this machine.
---@param options? luagent.Options
---@param settings luagent.PoolSettings
---@param jobs_have { budgets: boolean } Whether the ledgers that its jobs come with may have limits.
---@return luagent.Pool
function M.on_this_machine(options, settings, jobs_have)
  options = options_for_jobs(options, settings)
  settings = tables.merge(SETTINGS.defaults, settings)
  if options.record or options.replay then settings = tables.merge(settings, REPEATABLE_SETTINGS) end

  local self = setmetatable({
    options = options,
    settings = settings,
    spent = 0,
    pacing = pacings.new(),
    ledger = ledgers.new { limit = settings.budget, owner = "the pool" },
    query_count = 0,
    open_streams = {},
  }, Pool)
  function self.ledger.on_charge(spent) self.spent = spent end
  self.session_settings = {
    detached = true,
    background_timeout = queries.BACKGROUND_SECONDS,
    ledger = self.ledger,
    checks_budget = settings.budget ~= nil or jobs_have.budgets,
    on_retry = function(notice) self.pacing:on_retry(notice) end,
  }
  self.processes = process_sets.new(options, settings, self.session_settings)
  if not settings.detached then self.disown = task.own(self) end

  local _ <close> = task.defer(function()
    local could_not_start = self.processes.started < settings.size
    if could_not_start then self:close() end
  end)
  for _ = 1, settings.size do
    self.processes:start ""
  end
  return self
end

--- Makes a pool, and starts its processes. It is closed when the current task ends. Raises `cli_not_found` if there is no
--- CLI.
---@param options? luagent.Options For every job. With a `queue` there are none, as the workers have them.
---@param settings? luagent.PoolSettings
---@return luagent.Pool
function M.new(options, settings)
  settings = typecheck.settings(settings, SETTINGS.fields, "the pool's settings")
  if not settings.queue then return M.on_this_machine(options, settings, { budgets = false }) end
  if settings.wait_for_reset then
    errors.raise("options", "with a queue, wait_for_reset is a setting of the workers")
  end
  return queue_pools(options, tables.merge(SETTINGS.defaults, QUEUE_DEFAULTS, settings))
end

return M
