--- What every kind of pool shares: jobs, their outcomes, and the ways to run many.
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local typecheck = require "luagent.base.typecheck"

local M = {}

local OPTIONS_ARE_FIXED = "a pool's options are fixed when it is made"

--- How a job ended.
---@class luagent.Outcome
---@field id string|integer The job's id.
---@field ok boolean Whether it succeeded.
---@field result? luagent.Result Its result, if it succeeded.
---@field error? luagent.Error Its error, if it failed.
---@field attempts integer How often it was begun; 0 if the pool had stopped before its turn.
---@field cost_usd number Dollars, for all those attempts.
---@field index integer Its position among the jobs.
---@field job luagent.Job The job itself.
---@field worker? string With a queue, the name of the worker that ran it.
---@field untouched? boolean It failed before any tool could run.
---@field fatal? boolean Every other job would fail with the same error.

---@alias luagent.Jobs (luagent.Prompt|luagent.Job)[]|fun(): luagent.Prompt|luagent.Job|nil

local JOB = typecheck.record("luagent.Job", {
  { "id", "string|integer?", "Its position, by default.", check = "string|number" },
  { "prompt", "luagent.Prompt", "What to ask.", check = "any" },
  { "data", "any?", "For callbacks, in `ctx.job.data`." },
  { "schema", "table?", "An output schema for this job alone." },
})

--- A job from what a script gave. Raises if that is neither a prompt nor a job.
---@param given any
---@param index integer Its position, which is its id unless it has one.
---@return luagent.Job
function M.job(given, index)
  local is_bare_prompt = type(given) ~= "table" or json.is_list(given)
  if is_bare_prompt then return { id = index, prompt = given } end
  if given.options then errors.raise("options", OPTIONS_ARE_FIXED) end
  return tables.merge({ id = index }, typecheck.settings(given, JOB.fields, "the job"))
end

--- Runs the jobs of one call of `each`. Each kind of pool has its own kind of runner.
---@class luagent.Runner
---@field room integer How many jobs it takes at once.
---@field add fun(self: luagent.Runner, job: luagent.Job, index: integer) Adds a job. Each job that is added gets an outcome.
---@field settle fun(self: luagent.Runner, outcome: luagent.Outcome) Adds the outcome of a job that ended without being run.
---@field take fun(self: luagent.Runner): luagent.Outcome Waits for a job to end.
---@field halt fun(self: luagent.Runner, err: luagent.Error) Ends the jobs that have not begun at once, with this error.
---@field close fun(self: luagent.Runner) Gives up the jobs that are left.

--- The outcome of a job that never began.
---@param job luagent.Job
---@param index integer
---@param err any
---@return luagent.Outcome
function M.unstarted(job, index, err)
  return { id = job.id, index = index, job = job, ok = false, error = err, attempts = 0, cost_usd = 0 }
end

--- The outcome of a job that never began, because of an error that every other job would get too.
---@param job luagent.Job
---@param index integer
---@param err any
---@return luagent.Outcome
function M.halted(job, index, err)
  local outcome = M.unstarted(job, index, err)
  outcome.fatal = true
  return outcome
end

--- Whether a failed job should be left for a later run. That is so if every job would have failed, and this one can be
--- run again: it used no tool, or a usage limit stopped it and it may be run twice.
---@param outcome luagent.Outcome
---@param retries integer How often the job may be begun again.
---@return boolean
function M.is_postponed(outcome, retries)
  if not outcome.fatal then return false end
  if outcome.attempts == 0 or outcome.untouched == true then return true end
  local hit_usage_limit = outcome.error.resets_at ~= nil
  return hit_usage_limit and retries > 0
end

--- A copy of one job's error for the jobs that never ran, which have no conversation and no cost.
---@param err luagent.Error
---@return luagent.Error
local function for_other_jobs(err)
  local fields = tables.merge(err)
  fields.session_id = nil
  fields.cost_usd = nil
  fields.result = nil
  return errors.new(err.kind, err.message, fields)
end

--- Hands the jobs of a list or an iterator to a runner, whenever the runner has room. The feeder runs in a task of its
--- own, since an iterator may wait, even for an outcome.
---@class luagent.Feeder
---@field runner luagent.Runner
---@field jobs luagent.Jobs
---@field taken integer How many jobs it has taken.
---@field pending integer How many of those have an outcome that the script has not dealt with yet.
---@field fatal? luagent.Error An error that every job would get.
---@field cut_short? boolean It stopped reading an iterator because of that error.
---@field changed luagent.Signal
local Feeder = {}
Feeder.__index = Feeder

---@return boolean has_next
---@return any given The next prompt or job, not yet checked.
function Feeder:next_job()
  local jobs = self.jobs
  if type(jobs) ~= "function" then return self.taken < #jobs, jobs[self.taken + 1] end
  if self.fatal then
    self.cut_short = true
    return false
  end
  local given = jobs()
  if not given then return false end
  return true, given
end

--- What an outcome shows as its `job`, when the script gave something that is not a valid job.
---@param given any
---@param index integer
---@return luagent.Job
local function invalid_job(given, index)
  local defaults = { id = index, prompt = "" }
  if type(given) ~= "table" then return defaults end
  return tables.merge(defaults, given)
end

--- Gives the runner a job, or else the outcome of a job that cannot be run.
---@param given any
---@param index integer
function Feeder:hand_over(given, index)
  local is_valid, job_or_error = pcall(M.job, given, index)
  if not is_valid then
    self.runner:settle(M.unstarted(invalid_job(given, index), index, self.fatal or job_or_error))
  elseif self.fatal then
    local job = tables.merge({ prompt = "" }, job_or_error)
    self.runner:settle(M.halted(job, index, self.fatal))
  else
    self.runner:add(job_or_error, index)
  end
end

--- The body of the feeder's task.
function Feeder:run()
  while true do
    while self.pending >= self.runner.room and not self.fatal do
      task.wait(self.changed)
    end
    local has_next, given = self:next_job()
    if not has_next then return end
    self.taken = self.taken + 1
    self.pending = self.pending + 1
    task.notify(self.changed)
    self:hand_over(given, self.taken)
  end
end

--- The state of a script's `for` loop over outcomes.
---@class luagent.OutcomeLoop
---@field runner luagent.Runner
---@field feeder luagent.Feeder
---@field reader luagent.Task The task that made the loop, and owns it.
---@field feeding? luagent.Task The feeder's task, which starts at the first step.
---@field has_yielded? boolean The script has an outcome that still counts as pending.
---@field closed? boolean
---@field disown? fun()
local Loop = {}
Loop.__index = Loop

--- May be called more than once.
function Loop:close()
  if self.closed then return end
  self.closed = true
  self.disown()
  if self.feeding then self.feeding:__close() end
  self.runner:close()
end

--- Starts the feeder's task.
function Loop:start_feeding()
  local feeder = self.feeder
  local function on_done() task.notify(feeder.changed) end
  self.feeding = task.start({ origin = self.reader.origin, asker = self.reader, on_done = on_done }, feeder.run, feeder)
end

--- Waits until a job is pending, or until no more will come.
function Loop:await_job()
  local feeder = self.feeder
  while feeder.pending == 0 and not self.feeding.done do
    -- An iterator that is waiting may never give another job, so a fatal error does not wait for it.
    if feeder.fatal and type(feeder.jobs) == "function" then
      feeder.cut_short = true
      return
    end
    task.wait(feeder.changed)
  end
end

--- Closes the loop after its last outcome. An error that ended an iterator is raised only here: the jobs that were
--- under way are paid for, so their outcomes come first.
function Loop:finish()
  local failure = self.feeding.error
  if self.feeder.cut_short then failure = self.feeder.fatal end
  self:close()
  if failure then error(failure, 0) end
end

---@return luagent.Outcome? outcome Nil after the last.
function Loop:step()
  if self.closed then return nil end
  if not self.feeding then self:start_feeding() end
  local feeder = self.feeder
  if self.has_yielded then
    feeder.pending = feeder.pending - 1
    self.has_yielded = false
  end
  task.notify(feeder.changed)

  self:await_job()
  if feeder.pending == 0 then
    self:finish()
    return nil
  end

  local outcome = self.runner:take()
  self.has_yielded = true
  if outcome.fatal and not feeder.fatal then
    feeder.fatal = for_other_jobs(outcome.error)
    self.runner:halt(feeder.fatal)
  end
  return outcome
end

--- The values for a `for` loop that yields outcomes as they come. After an error that every job would get, the rest of
--- a list get that error; an iterator is read no further, and the error is raised.
---@param runner luagent.Runner
---@param jobs luagent.Jobs
---@return (fun(): luagent.Outcome?), nil, nil, table
function M.each(runner, jobs)
  local feeder = setmetatable({ runner = runner, jobs = jobs, taken = 0, pending = 0, changed = {} }, Feeder)
  local loop = setmetatable({ runner = runner, feeder = feeder, reader = task.current() }, Loop)
  loop.disown = task.own(loop)
  local function step() return loop:step() end
  local function close() loop:close() end
  return step, nil, nil, task.defer(close)
end

--- Runs jobs, and waits for them all. A job that fails has its error in its outcome.
--- Raises only if `jobs` is an iterator: what that raises, or an error that every job would get, such as `auth` or
--- `budget`.
---@param pool { each: function }
---@param jobs luagent.Jobs A list of prompts and jobs, or a function that returns the next one.
---@return luagent.Outcome[] outcomes One for each job, in the order of the jobs.
function M.map(pool, jobs)
  typecheck.method(pool, "Pool")
  local outcomes = {}
  for outcome in pool:each(jobs) do
    outcomes[outcome.index] = outcome
  end
  return outcomes
end

--- Runs one job, and waits for its result. Raises the job's error, which may be of any kind that `agent.run` raises.
---@param pool { each: function }
---@param job luagent.Prompt|luagent.Job A prompt, or a job that has one.
---@param ... nil Nothing more: a pool's options are fixed when it is made.
---@return luagent.Result result The job's result.
function M.run(pool, job, ...)
  local options = ...
  if options ~= nil then errors.raise("options", OPTIONS_ARE_FIXED) end
  -- A nil job would make an empty list. As false, it gets the outcome of any other wrong prompt.
  local outcome = M.map(pool, { job or false })[1]
  if not outcome.result then error(outcome.error, 0) end
  return outcome.result
end

--- The error for a job that does not begin because the pool's budget is spent.
---@param budget number
---@return luagent.Error
function M.budget_error(budget) return errors.new("budget", ("the pool has spent its budget of $%g"):format(budget)) end

return M
