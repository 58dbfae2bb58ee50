--- Runs one job of a local pool to its end: when it is tried again, and when its error stops the whole pool.
local errors = require "luagent.base.errors"
local failures = require "luagent.claude.failures"
local jobs = require "luagent.pool.jobs"
local task = require "luagent.task"

local M = {}

-- How often a job may fail to get a process, before that is its outcome.
local MOST_FALSE_STARTS = 3

--- One try at a job.
---@class luagent.Try
---@field stream? luagent.Stream None if the job never began.
---@field result? luagent.Result
---@field error? luagent.Error

---@param pool luagent.Pool
---@param job luagent.Job
---@param run luagent.JobRun
---@param resume_id? string The conversation in which it goes on, if it does not begin anew.
---@return luagent.Try
local function try_once(pool, job, run, resume_id)
  local try = {}
  local attempt = task.attempt(function()
    try.stream = resume_id and pool:resume(job, run, resume_id) or pool:begin(job, run)
    return try.stream:wait()
  end)
  if attempt.ok then
    try.result = attempt.value
  elseif errors.is(attempt.error) then
    try.error = attempt.error
  else
    try.error = errors.new("options", errors.text(attempt.error))
  end
  return try
end

--- Whether every other job would fail as this one has.
---@param pool luagent.Pool
---@param job luagent.Job
---@param err luagent.Error
---@param failure { has_begun: boolean, is_last_try: boolean }
---@return boolean
local function would_fail_every_job(pool, job, err, failure)
  if err.kind == "budget" then return err.owner == pool.ledger.owner end
  -- Before a job begins, only its own prompt or schema can be wrong. Any other error is a process that does not start.
  if not failure.has_begun then return err.kind ~= "options" end
  -- Once it has, an options error is about an output schema.
  if err.kind == "options" then return not job.schema end
  local scope = failures.scope(err)
  local api_stays_down = scope == "passing" and err.kind == "api" and failure.is_last_try
  if scope == "suspect" or api_stays_down then return pool:probe_fails(err) end
  return scope == "everyone"
end

--- Whether a later try may work, and it is certain that this one ran no tool.
---@param try luagent.Try
---@param outcome luagent.Outcome
---@return boolean
local function is_safe_to_repeat(try, outcome)
  local err = try.error --[[@as luagent.Error]]
  local cli_died = err.kind == "process" and not err.version
  if not (err.retryable or cli_died) then return false end
  return not try.stream or outcome.untouched == true
end

--- Decides whether a job that has failed is tried again. If not, notes in its outcome whether the pool must stop.
---@param pool luagent.Pool
---@param run luagent.JobRun
---@param try luagent.Try
---@param outcome luagent.Outcome
---@param false_starts integer
---@return boolean
local function should_retry(pool, run, try, outcome, false_starts)
  local err = try.error --[[@as luagent.Error]]
  local has_begun = try.stream ~= nil
  local has_tries = false_starts < MOST_FALSE_STARTS
  if has_begun then has_tries = outcome.attempts <= pool.settings.retries end
  local may_repeat = is_safe_to_repeat(try, outcome)
  local is_last_try = not (may_repeat and (has_tries or run.tried_elsewhere))

  local is_fatal = would_fail_every_job(pool, outcome.job, err, { has_begun = has_begun, is_last_try = is_last_try })
  if err.retryable then pool.pacing:on_passing_failure() end
  -- A process that does not start is everyone's trouble, but only once it has had all its tries.
  local will_retry = may_repeat and has_tries and not (has_begun and is_fatal)
  if is_fatal and not will_retry then outcome.fatal = true end
  return will_retry
end

--- Whether a job waits out the usage limit that stopped it. One that has used tools needs its transcript to go on.
---@param pool luagent.Pool
---@param outcome luagent.Outcome
---@return boolean
local function waits_for_reset(pool, outcome)
  if not (outcome.error.resets_at and pool.settings.wait_for_reset) then return false end
  return outcome.untouched or pool.options.persist_session ~= false
end

--- Runs a job until it has an outcome. It is begun again only if it is certain that no tool has run.
---@param pool luagent.Pool
---@param job luagent.Job
---@param run luagent.JobRun
---@return luagent.Outcome
function M.run(pool, job, run)
  local outcome = jobs.unstarted(job, 1)
  local false_starts = 0
  local resume_id
  while true do
    local try = try_once(pool, job, run, resume_id)
    local began_anew = try.stream and not resume_id
    outcome.ok = try.result ~= nil
    outcome.result = try.result
    outcome.error = try.error
    outcome.cost_usd = run.ledger.spent
    if began_anew then outcome.attempts = outcome.attempts + 1 end
    if outcome.ok then
      pool.pacing:on_success()
      return outcome
    end

    if began_anew then outcome.untouched = try.stream:ran_no_tool(try.error) end
    if not waits_for_reset(pool, outcome) then
      if not try.stream then false_starts = false_starts + 1 end
      if not should_retry(pool, run, try, outcome, false_starts) then return outcome end
    elseif outcome.untouched then
      -- A usage limit uses up none of the job's tries.
      pool.pacing:pause_until_reset(try.error)
      outcome.attempts = outcome.attempts - 1
    else
      pool.pacing:pause_until_reset(try.error)
      resume_id = try.error.session_id
    end
  end
end

return M
