--- `agent.worker`: takes jobs from a queue, and runs them through a pool of its own.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local jobs = require "luagent.pool.jobs"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local ledgers = require "luagent.task.ledger"
local log = require "luagent.base.log"
local queues = require "luagent.pool.queue"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local typecheck = require "luagent.base.typecheck"
local uv = require "luv"

local pools = lazy "luagent.pool"

local SETTINGS = typecheck.record("luagent.WorkerSettings", {
  { "queue", "string", "A redis:// URL." },
  { "size", "luagent.Count?", "How many jobs run at once.", default = 4 },
  { "budget", "luagent.Dollars?", "Dollars; once they are spent, it stops." },
  { "retries", "luagent.Size?", "The most that it begins a job again, whatever the job allows.", default = 2 },
  { "wait_for_reset", "boolean?", "At a subscription's usage limit, it waits until that resets, and does not stop." },
  { "lease", "luagent.Seconds?", "Seconds of silence after which a worker is taken for dead.", default = 30 },
  { "on_outcome", "fun(outcome: luagent.Outcome)?", "Is told how each job ended." },
})

-- How long a worker that is stopping waits for a lost Redis, to hand in its results.
local DRAIN_SECONDS = 60

-- After how many leases of silence a worker's name is removed from Redis.
local SWEEP_LEASES = 100

-- The `owner` of the error for a budget that the submitter set.
local BATCH_BUDGET_OWNER = "the batch"

--- One attempt at a job of the queue.
---@class luagent.QueueAttempt
---@field queue luagent.Queue
---@field entry string The job's entry in the stream.
---@field envelope luagent.Envelope
---@field number integer 1 for the job's first attempt.
---@field most integer How many attempts the job may have.
---@field budget? number Dollars that the job's run may spend.
---@field run_spent_field string The field that counts what the run has spent; empty if there is none.
---@field attempt_spent_field string The field that counts what this attempt has spent.
local Attempt = {}
Attempt.__index = Attempt

--- Counts an attempt at a job in Redis.
---@param queue luagent.Queue
---@param entry string
---@param envelope luagent.Envelope
---@param most_retries integer The worker's own limit.
---@return luagent.QueueAttempt? attempt Nil if the job must not run. Redis has then dropped the entry.
local function begin_attempt(queue, entry, envelope, most_retries)
  local token = core.uuid()
  local run_spent_field = type(envelope.purse) == "string" and envelope.purse or ""
  local budget
  if run_spent_field ~= "" then budget = tonumber(envelope.budget) end
  local number = queue:change("begin", envelope.batch, envelope.field, entry, token, run_spent_field, budget or "")
  if not number then return nil end
  local retries = math.min(math.tointeger(envelope.retries) or 0, most_retries)
  return setmetatable({
    queue = queue,
    entry = entry,
    envelope = envelope,
    number = number,
    most = 1 + retries,
    budget = budget,
    run_spent_field = run_spent_field,
    attempt_spent_field = run_spent_field .. ":" .. token,
  }, Attempt)
end

--- Runs one of the queue's scripts on this attempt's job.
---@param name luagent.QueueChange
---@param ... string|number The script's arguments after the entry.
---@return any reply
function Attempt:change(name, ...)
  return self.queue:change(name, self.envelope.batch, self.envelope.field, self.entry, ...)
end

--- Tells Redis what this attempt has spent so far.
---@param ledger luagent.Ledger
---@return number? dollars What the whole run has spent.
function Attempt:report_spending(ledger)
  return tonumber(self:change("spend", self.run_spent_field, self.attempt_spent_field, ledger.spent))
end

--- Runs the job in a pool, unless the job is not valid or has had all its attempts.
---@param pool luagent.Pool
---@param ledger luagent.Ledger
---@return luagent.Outcome
function Attempt:run_job(pool, ledger)
  local is_valid, job_or_error = pcall(jobs.job, self.envelope.job, 1)
  if not is_valid then return jobs.unstarted({ prompt = "" }, 1, job_or_error) end
  local job = job_or_error
  if self.number > self.most then
    local problem = ("its worker was lost in attempt %d, which was its last"):format(self.number - 1)
    return jobs.unstarted(job, 1, errors.new("process", problem))
  end
  return pool:attempt(job, { ledger = ledger, tried_elsewhere = self.number < self.most })
end

--- Runs the job under its run's budget, if that has one.
---@param pool luagent.Pool
---@return luagent.Outcome
function Attempt:run(pool)
  local sync
  if self.budget then sync = function(ledger) return self:report_spending(ledger) end end
  local ledger = ledgers.new { parent = pool.ledger, limit = self.budget, owner = BATCH_BUDGET_OWNER, sync = sync }
  local outcome = self:run_job(pool, ledger)
  if self.budget then self:report_spending(ledger) end
  return outcome
end

--- Whether the job goes back to the queue as if this attempt had not been made.
---@param outcome luagent.Outcome
---@return boolean
function Attempt:is_void(outcome)
  -- A job that the batch's budget stopped before it began is dropped when it is next taken.
  local err = outcome.error
  if err and err.owner == BATCH_BUDGET_OWNER and outcome.attempts == 0 then return true end
  return jobs.is_postponed(outcome, self.most - 1)
end

--- Whether the job failed in a way that another attempt may mend, and may have one.
---@param outcome luagent.Outcome
---@return boolean
function Attempt:may_retry(outcome)
  local err = outcome.error
  if not (err and outcome.untouched) or self.number >= self.most then return false end
  return err.retryable or err.kind == "process"
end

--- What this attempt and the job's earlier ones cost.
---@param outcome luagent.Outcome
---@return number
function Attempt:total_cost(outcome) return outcome.cost_usd + (tonumber(self.envelope.cost_usd) or 0) end

--- Puts the job back in the queue.
---@param outcome luagent.Outcome
---@param attempts_counted integer
function Attempt:requeue(outcome, attempts_counted)
  local envelope = tables.merge(self.envelope, { cost_usd = self:total_cost(outcome) })
  self:change("requeue", json.encode(envelope), attempts_counted, self.attempt_spent_field)
end

--- Stores the job's outcome for its submitter.
---@param outcome luagent.Outcome
---@param worker_name string
function Attempt:finish(outcome, worker_name)
  local stored = {
    v = queues.FORMAT,
    ok = outcome.ok,
    result = outcome.result,
    error = outcome.error and errors.data(outcome.error),
    attempts = outcome.attempts,
    cost_usd = self:total_cost(outcome),
    worker = worker_name,
  }
  self:change("finish", json.encode(stored), self.attempt_spent_field)
end

--- Runs the jobs of a queue, as made by `agent.worker`.
---@class luagent.Worker
---@field name string Its host, its process id and a random part. Outcomes have this as their `worker`.
---@field settings luagent.WorkerSettings Its settings, with the defaults filled in.
---@field queue luagent.Queue Internal. The queue in Redis.
---@field pool luagent.Pool Internal. It runs the jobs.
---@field running table<string, luagent.Task> Internal. The task of each job, by entry.
---@field finishing table<string, true> Internal. The entries whose outcomes are being stored, so that their claims no longer matter.
---@field changed luagent.Signal Internal. A job has ended, or `drain` was called.
---@field next_claim_at number Internal. When it next looks for dead workers' jobs.
---@field draining? boolean Internal. `drain` was called.
---@field fatal? luagent.Error Internal. The error that stops it.
local Worker = {}
Worker.__index = Worker

---@param value any
---@return boolean
local function has_newer_format(value) return type(value) == "table" and (tonumber(value.v) or 0) > queues.FORMAT end

---@param value any
---@return boolean
local function is_envelope(value)
  return type(value) == "table" and type(value.batch) == "string" and type(value.field) == "string"
end

--- Makes one attempt at a job. Then it stores the outcome, or puts the job back in the queue.
---@param taken luagent.QueueEntry
---@nodoc
function Worker:work(taken)
  local envelope = taken.job
  if has_newer_format(envelope) then
    local problem = ("a job has format %s, and this luagent reads %d; upgrade it"):format(envelope.v, queues.FORMAT)
    self.fatal = errors.new("protocol", problem)
    return
  end
  if not is_envelope(envelope) then
    log.warn("entry %s of the queue is not a job, and is dropped", taken.entry)
    -- No batch has this field, so `begin_attempt` drops the entry as stale.
    envelope = { batch = "", field = "" }
  end
  local attempt = begin_attempt(self.queue, taken.entry, envelope, self.settings.retries)
  if not attempt then return end

  local outcome = attempt:run(self.pool)
  if outcome.fatal and not self.fatal then self.fatal = outcome.error end
  if attempt:is_void(outcome) then
    attempt:requeue(outcome, attempt.number - 1)
  elseif attempt:may_retry(outcome) then
    attempt:requeue(outcome, attempt.number)
  else
    outcome.attempts = math.min(attempt.number, attempt.most)
    self.finishing[taken.entry] = true
    attempt:finish(outcome, self.name)
    if self.settings.on_outcome then self.settings.on_outcome(outcome) end
  end
end

--- Starts a task for a job, unless this worker is running the job already.
---@param taken luagent.QueueEntry
---@nodoc
function Worker:start_job(taken)
  local entry = taken.entry
  if self.running[entry] then return end
  local function on_end()
    self.running[entry] = nil
    self.finishing[entry] = nil
    task.notify(self.changed)
  end
  self.running[entry] = task.spawn(function()
    local _ <close> = task.defer(on_end)
    self:work(taken)
  end)
end

--- Renews the claims on its jobs, and stops each job that another worker has taken over.
---@nodoc
function Worker:renew_claims()
  if not next(self.running) then return end
  local lost = self.queue:renew(self.name, tables.keys(self.running))
  for _, entry in ipairs(lost) do
    if self.running[entry] and not self.finishing[entry] then self.running[entry]:cancel() end
  end
end

--- Renews the claims several times in each lease, until its task is cancelled.
---@nodoc
function Worker:keep_renewing()
  while true do
    task.sleep(self.settings.lease / 4)
    self:renew_claims()
  end
end

--- Whether it is time to look for dead workers' jobs.
---@return boolean
---@nodoc
function Worker:is_claim_due()
  local now = core.now()
  -- After an outage every claim looks old, until its worker has had time to renew it.
  local lost_at = self.queue.redis.lost_at
  if lost_at and now < lost_at + self.settings.lease then return false end
  return now >= self.next_claim_at
end

--- Takes over dead workers' jobs. Once a whole search has found none, the next is put off.
---@param count integer The most to take.
---@return luagent.QueueEntry[]
---@nodoc
function Worker:claim_abandoned(count)
  local lease = self.settings.lease --[[@as number]]
  local claimed = self.queue:claim(self.name, count, lease)
  if not claimed[1] and self.queue:has_searched_all() then
    self.next_claim_at = core.now() + lease / 2
    self.queue:sweep(lease * SWEEP_LEASES)
  end
  return claimed
end

--- Takes dead workers' jobs if there are any, and otherwise new jobs.
---@param count integer The most to take.
---@return luagent.QueueEntry[]
---@nodoc
function Worker:take_jobs(count)
  if self:is_claim_due() then
    local claimed = self:claim_abandoned(count)
    if claimed[1] then return claimed end
  end
  return self.queue:read(self.name, count)
end

--- Takes and starts jobs until it must stop, and then waits for those that are running.
---@nodoc
function Worker:work_until_stopped()
  local _ <close> = task.spawn(self.keep_renewing, self)
  while not (self.draining or self.fatal) do
    local room = self.settings.size - #tables.keys(self.running)
    if room > 0 then
      for _, taken in ipairs(self:take_jobs(room)) do
        self:start_job(taken)
      end
    else
      task.wait(self.changed)
    end
  end
  while next(self.running) do
    task.wait(self.changed)
  end
end

--- Runs jobs until `drain` is called, and then closes the worker. Raises an error that would fail every job, such as
--- `auth` or `budget`, after giving back its jobs; `protocol` for a job in a newer format; and `io` if Redis refuses a
--- command.
function Worker:run()
  local _ <close> = task.defer(function() self.queue.redis:close() end)
  local _ <close> = self.pool
  -- The work has a task of its own, so that the tasks of its jobs end before the pool and the connections are closed.
  task.attempt(self.work_until_stopped, self):await()
  if self.fatal then error(self.fatal, 0) end
end

--- Makes `run` take no more jobs, and return once those that it has are done.
function Worker:drain()
  self.draining = true
  local has_jobs = next(self.running) ~= nil
  self.queue.redis.patience = has_jobs and DRAIN_SECONDS or 0
  task.notify(self.changed)
end

--- Makes a worker, which runs the jobs that pools submit to a queue. It takes none until its `run` is called.
--- Raises `io` if Redis cannot be reached, and `cli_not_found` if there is no CLI.
---@param options? luagent.Options The options of every job that it runs.
---@param settings luagent.WorkerSettings Its queue, and its limits.
---@return luagent.Worker worker Call its `run`.
return function(options, settings)
  local given = typecheck.settings(settings or {}, SETTINGS.fields, "the worker's settings")
  settings = tables.merge(SETTINGS.defaults, given)
  local queue = queues.open(settings.queue, math.huge)
  queue.redis:call { "PING" }
  local pool_settings = {
    size = settings.size,
    budget = settings.budget,
    retries = 0, -- a job is retried through the queue
    wait_for_reset = settings.wait_for_reset,
  }
  return setmetatable({
    name = ("%s-%d-%s"):format(uv.os_gethostname(), uv.os_getpid(), core.uuid():sub(1, 4)),
    settings = settings,
    queue = queue,
    pool = pools.on_this_machine(options, pool_settings, { budgets = true }),
    running = {},
    finishing = {},
    changed = {},
    next_claim_at = 0,
  }, Worker)
end
