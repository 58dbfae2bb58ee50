--- The runner of a pool on a queue: it submits jobs to Redis, and collects the outcomes that workers store there.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local jobs = require "luagent.pool.jobs"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local log = require "luagent.base.log"
local message = require "luagent.claude.message"
local queues = require "luagent.pool.queue"
local tables = require "luagent.base.tables"
local task = require "luagent.task"

local prompts = lazy "luagent.claude.prompt"
local schemas = lazy "luagent.schema"

local M = {}

local ROUNDING_USD = 1e-9

-- How often the jobs that are outstanding are compared with what Redis has.
local RECONCILE_SECONDS = 2

-- How long jobs may wait for a worker before a warning.
local NO_WORKER_SECONDS = 15

-- How long `close` may take to tidy up in Redis.
local CLEAN_UP_SECONDS = 5

---@class luagent.OutstandingJob
---@field job luagent.Job
---@field index integer
---@field envelope string Its luagent.Envelope, as JSON.

---@class luagent.QueueRunner: luagent.Runner
---@field pool luagent.QueuePool
---@field queue luagent.Queue
---@field batch string
---@field outstanding table<string, luagent.OutstandingJob> The jobs that have no outcome yet, by field.
---@field ready { outcome: luagent.Outcome, field?: string }[] The outcomes that `take` has not handed out yet.
---@field last_taken? string The field of the outcome that was last handed out. Redis keeps it until the next `take`.
---@field submitting? string The field of the job that is on its way to Redis.
---@field budget_left? number What was left of the pool's budget when this run began.
---@field run_spent_field? string With a budget, the field in which workers count what this run has spent.
---@field reconciled_at number
---@field quiet_since? number Since when no worker has been seen at one of its jobs; infinity once that was warned of.
---@field halted? boolean
---@field closed? boolean
local Runner = {}
Runner.__index = Runner

--- Makes a runner, which is among the pool's `runners` until it is closed.
---@param pool luagent.QueuePool
---@return luagent.QueueRunner
function M.new(pool)
  local settings = pool.settings
  local runner = setmetatable({
    pool = pool,
    queue = pool.queue,
    batch = settings.batch or core.uuid(),
    room = settings.size,
    outstanding = {},
    ready = {},
    reconciled_at = core.now(),
  }, Runner)
  if settings.budget then
    runner.run_spent_field = "spent:" .. core.uuid()
    runner.budget_left = settings.budget - pool.spent
  end
  pool.runners[runner] = true
  return runner
end

---@param outcome luagent.Outcome
function Runner:settle(outcome) table.insert(self.ready, { outcome = outcome }) end

--- The outcome that a worker stored for a job. Raises `protocol` if it has another format.
---@param submitted luagent.OutstandingJob
---@param text string
---@return luagent.Outcome
local function decode_outcome(submitted, text)
  local stored = json.decode(text)
  if stored.v ~= queues.FORMAT then
    local problem = "a worker writes format %s, and this luagent reads %d; upgrade it"
    errors.raise("protocol", problem, stored.v, queues.FORMAT)
  end
  local outcome = tables.merge(jobs.unstarted(submitted.job, submitted.index), {
    ok = stored.ok,
    attempts = stored.attempts,
    worker = stored.worker,
  })
  outcome.cost_usd = stored.cost_usd
  if stored.result then outcome.result = message.new(stored.result) end
  if stored.error then outcome.error = errors.new(stored.error.kind, stored.error.message, stored.error) end
  return outcome
end

--- Collects a job's outcome, if the job is outstanding and its state in Redis is an outcome.
---@param field string
---@param state string|false
function Runner:collect(field, state)
  local submitted = self.outstanding[field]
  local is_outcome = state and state:find "^{"
  if not (submitted and is_outcome) then return end
  local outcome = decode_outcome(submitted, state --[[@as string]])
  self.pool.spent = self.pool.spent + outcome.cost_usd
  self.outstanding[field] = nil
  self.quiet_since = nil
  table.insert(self.ready, { outcome = outcome, field = field })
end

---@return luagent.Error? err Nil unless the pool has spent its budget.
function Runner:budget_error()
  local budget = self.pool.settings.budget
  -- Redis adds the same costs up with other rounding. If it alone found the budget spent, it would drop jobs that we
  -- would then wait for.
  if budget and self.pool.spent >= budget - ROUNDING_USD then return jobs.budget_error(budget) end
  return nil
end

--- A job as JSON. Raises if its prompt or its schema is wrong, or if its data cannot be encoded.
---@param job luagent.Job
---@return string
local function encode_job(job)
  prompts.frame(job.prompt) -- only to check the prompt
  local portable = { id = job.id, prompt = job.prompt, data = job.data }
  if job.schema then
    local _, normalized = schemas.compile(job.schema)
    portable.schema = normalized
  end
  return json.encode(portable)
end

--- A job's field is a hash of the job, so that a later run of the batch finds it. Equal jobs get different fields.
---@param job_text string
---@return string
function Runner:free_field(job_text)
  local field = core.hash(job_text)
  while self.outstanding[field] or field == self.last_taken do
    field = core.hash(field)
  end
  return field
end

--- What a worker is given: a job, with the batch that it is of and what that may still spend.
---@param field string
---@param job_text string
---@return string envelope A luagent.Envelope, as JSON.
function Runner:encode_envelope(field, job_text)
  return json.encode {
    v = queues.FORMAT,
    batch = self.batch,
    field = field,
    retries = self.pool.settings.retries,
    purse = self.run_spent_field,
    budget = self.budget_left,
    job = json.decode(job_text),
  }
end

---@return boolean
function Runner:has_several_outstanding()
  local first = next(self.outstanding)
  return next(self.outstanding, first) ~= nil
end

--- Sends a job to Redis. While Redis is full, this tries again for as long as we have other jobs there, whose end will
--- make room.
---@param field string
---@return string|false outcome The outcome that an earlier run has left, if any.
function Runner:submit(field)
  while true do
    local envelope = self.outstanding[field].envelope
    local ok, reply = pcall(self.queue.change, self.queue, "submit", self.batch, field, envelope)
    if ok then return reply end
    local will_have_room = tostring(reply):find "OOM" and self:has_several_outstanding()
    if not will_have_room or task.current().cancelled then error(reply, 0) end
  end
end

---@param job luagent.Job
---@param index integer
function Runner:add(job, index)
  local is_valid, text_or_error = pcall(encode_job, job)
  if not is_valid then
    self:settle(jobs.unstarted(job, index, errors.new("options", errors.text(text_or_error))))
    return
  end
  local budget_error = self:budget_error()
  if budget_error then
    self:settle(jobs.halted(job, index, budget_error))
    return
  end

  local field = self:free_field(text_or_error)
  self.outstanding[field] = { job = job, index = index, envelope = self:encode_envelope(field, text_or_error) }
  self.submitting = field
  local is_submitted, outcome_or_error = pcall(self.submit, self, field)
  self.submitting = nil
  if is_submitted then
    self:collect(field, outcome_or_error)
  elseif task.current().cancelled then
    error(outcome_or_error, 0)
  else
    self.outstanding[field] = nil
    self:settle(jobs.halted(job, index, outcome_or_error))
  end
end

--- Warns once if no worker has been seen at any of our jobs for a while.
function Runner:warn_if_no_worker()
  self.quiet_since = self.quiet_since or core.now()
  if core.now() - self.quiet_since > NO_WORKER_SECONDS then
    log.warn("no worker has begun a job of ours on %s for %d s", self.queue.redis.name, NO_WORKER_SECONDS)
    self.quiet_since = math.huge
  end
end

--- Submits again a job that Redis does not have, unless the budget is spent. Then it ends here: a worker drops a job
--- that it gave back unstarted, and that can be after `halt` has looked for such jobs.
---@param field string
function Runner:on_missing(field)
  local submitted = self.outstanding[field]
  local budget_error = self:budget_error()
  if budget_error then
    self.outstanding[field] = nil
    self:settle(jobs.halted(submitted.job, submitted.index, budget_error))
  else
    self:collect(field, self.queue:change("resubmit", self.batch, field, submitted.envelope))
  end
end

--- Makes up for whatever was lost with a connection, or with Redis's memory. It collects the outcomes that we were not
--- told of, and submits again the jobs that Redis no longer has.
function Runner:reconcile()
  local fields = tables.keys(self.outstanding)
  local states = self.queue.redis:call(tables.join({ "HMGET", self.queue:batch_key(self.batch) }, fields))
  for position, state in ipairs(states) do
    local field = fields[position]
    if state then
      self:collect(field, state)
      local has_begun = not state:find " 0$"
      if has_begun then self.quiet_since = nil end
    elseif self.outstanding[field] and field ~= self.submitting then
      self:on_missing(field)
    end
  end
  self.reconciled_at = core.now()
  self:warn_if_no_worker()
end

---@param field string
function Runner:delete_field(field) self.queue.redis:call { "HDEL", self.queue:batch_key(self.batch), field } end

--- Removes from Redis the outcome that was last handed out, once the script has dealt with it.
function Runner:forget_last_taken()
  if self.last_taken then self:delete_field(self.last_taken) end
  self.last_taken = nil
end

--- Waits up to a second for a job to end, and collects its outcome.
function Runner:poll()
  local redis = self.queue.redis
  local key_and_field = redis:call { "BLPOP", self.queue:ended_key(self.batch), 1 }
  if key_and_field then
    local field = key_and_field[2]
    self:collect(field, redis:call { "HGET", self.queue:batch_key(self.batch), field })
  end
  if next(self.outstanding) and core.now() - self.reconciled_at > RECONCILE_SECONDS then self:reconcile() end
end

---@return luagent.Outcome
function Runner:take()
  self:forget_last_taken()
  local budget_error = self:budget_error()
  if budget_error and not self.halted then self:halt(budget_error) end
  while not self.ready[1] do
    if self.closed then errors.raise("cancelled", "the pool is closed") end
    self:poll()
  end
  local first = table.remove(self.ready, 1)
  self.last_taken = first.field
  return first.outcome
end

--- Takes back the jobs that no worker has begun, and ends them with an error.
---@param err luagent.Error
function Runner:halt(err)
  self.halted = true
  if not next(self.outstanding) then return end
  local withdrawn = self.queue:change("withdraw", self.batch, table.unpack(tables.keys(self.outstanding)))
  for _, field in ipairs(withdrawn) do
    local submitted = self.outstanding[field]
    if submitted and field ~= self.submitting then
      self.outstanding[field] = nil
      self:settle(jobs.halted(submitted.job, submitted.index, err))
    end
  end
end

--- Takes back the jobs that have not begun. Outcomes that were not handed out stay in Redis, for a later run.
function Runner:clean_up()
  local is_complete = not next(self.outstanding) and not self.ready[1]
  if is_complete then self:forget_last_taken() end
  self:halt(errors.new("cancelled", "the batch was stopped"))
  self.queue.redis:call { "DEL", self.queue:ended_key(self.batch) }
  if self.run_spent_field then self:delete_field(self.run_spent_field) end
end

--- Cleans up in Redis, even in a task that has been cancelled. May be called more than once.
function Runner:close()
  if self.closed then return end
  self.closed = true
  self.pool.runners[self] = nil
  local attempt = task.shield(task.attempt_within, CLEAN_UP_SECONDS, self.clean_up, self)
  if not attempt.ok and next(self.outstanding) then
    log.warn("jobs could not be taken back, and workers may still run them: %s", attempt.error)
  end
end

return M
