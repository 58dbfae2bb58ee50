--- What every kind of pool shares: jobs, their outcomes, and the ways to run many.
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local typecheck = require "luagent.base.typecheck"

local M = {}

---@class luagent.Outcome
---@field id string|integer
---@field ok boolean
---@field result? luagent.Result
---@field error? luagent.Error
---@field attempts integer How often it was begun; 0 if the pool had stopped before its turn.
---@field cost_usd number Of all those attempts.
---@field index integer Its position among the jobs.
---@field job luagent.Job
---@field worker? string With a queue, who ran it.
---@field untouched? boolean It failed before any tool could run.
---@field fatal? boolean Its error would be every other job's too.

---@alias luagent.Jobs (luagent.Prompt|luagent.Job)[]|fun(): luagent.Prompt|luagent.Job|nil

local JOB = typecheck.record("luagent.Job", {
  { "id", "string|integer?", "Its position, by default.", check = "string|number" },
  { "prompt", "luagent.Prompt", "What to ask.", check = "any" },
  { "data", "any?", "For callbacks, in `ctx.job.data`." },
  { "schema", "table?", "An output schema for this job alone." },
})

--- Raises if it is neither a prompt nor a job.
---@param given any
---@param index integer
---@return luagent.Job
function M.job(given, index)
  if type(given) ~= "table" or json.is_list(given) then return { id = index, prompt = given } end
  if given.options then errors.raise("options", "a pool's options are fixed when it is made") end
  return tables.merge({ id = index }, typecheck.settings(given, JOB.fields, "the job"))
end

--- Jobs that are under way, as `each` sees them.
---@class luagent.Flight
---@field room integer How many it takes at once.
---@field add fun(self: luagent.Flight, job: luagent.Job, index: integer) Each job that is added gets an outcome.
---@field settle fun(self: luagent.Flight, outcome: luagent.Outcome) Adds one that has ended without being run.
---@field take fun(self: luagent.Flight): luagent.Outcome Waits for one to end.
---@field halt fun(self: luagent.Flight, err: luagent.Error) Those that have not begun end at once, with this error.
---@field close fun(self: luagent.Flight)

---@param job luagent.Job
---@param index integer
---@param err any
---@return luagent.Outcome
function M.unstarted(job, index, err)
  return { id = job.id, index = index, job = job, ok = false, error = err, attempts = 0, cost_usd = 0 }
end

--- Whether an outcome is no verdict on its job, which should be left for a later run: every job would have failed,
--- and this one had used no tool, or was stopped by a usage limit and may be run twice.
---@param outcome luagent.Outcome
---@param retries integer
---@return boolean
function M.is_postponed(outcome, retries)
  if not outcome.fatal then return false end
  return outcome.attempts == 0 or outcome.untouched == true or outcome.error.resets_at ~= nil and retries > 0
end

--- One job's error as that of jobs that never ran, which have no conversation and no cost.
---@param err luagent.Error
---@return luagent.Error
local function for_other_jobs(err)
  local fields_kept = tables.merge(err)
  fields_kept.session_id = nil
  fields_kept.cost_usd = nil
  fields_kept.result = nil
  return errors.new(err.kind, err.message, fields_kept)
end

--- Hands the jobs of a list or an iterator to a flight, as that has room. It is a task of its own, since an iterator
--- may wait, even for an outcome.
---@class luagent.Feeder
---@field flight luagent.Flight
---@field jobs luagent.Jobs
---@field taken integer
---@field pending integer Jobs that it has taken, and whose outcomes have not been dealt with.
---@field fatal? luagent.Error An error that no job could escape.
---@field cut_short? boolean It left an iterator because of that error.
---@field changed luagent.Signal
local Feeder = {}
Feeder.__index = Feeder

--- Returns whether there is another job, and that job.
---@return boolean, any
function Feeder:next_job()
  local list = self.jobs
  if type(list) ~= "function" then return self.taken < #list, list[self.taken + 1] end
  self.cut_short = self.fatal ~= nil
  local given = not self.cut_short and list()
  return given and true or false, given
end

function Feeder:run()
  while true do
    while self.pending >= self.flight.room and not self.fatal do
      task.wait(self.changed)
    end
    local has_next, given = self:next_job()
    if not has_next then return end
    self.taken = self.taken + 1
    self.pending = self.pending + 1
    task.notify(self.changed)
    local valid, job = pcall(M.job, given, self.taken)
    if valid and not self.fatal then
      self.flight:add(job, self.taken)
    else
      local shown =
        tables.merge({ id = self.taken, prompt = "" }, valid and job or type(given) == "table" and given or nil)
      self.flight:settle(tables.merge(M.unstarted(shown, self.taken, self.fatal or job), { fatal = valid or nil }))
    end
  end
end

--- Yields outcomes as they come. After an error that no job could escape, the rest of a list get that error;
--- an iterator is read no further, and the error is raised.
---@param flight luagent.Flight
---@param jobs luagent.Jobs
---@return (fun(): luagent.Outcome?), nil, nil, table
function M.each(flight, jobs)
  local feeder = setmetatable({ flight = flight, jobs = jobs, taken = 0, pending = 0, changed = {} }, Feeder)
  local reader = task.current()
  local feeding ---@type luagent.Task
  local has_yielded, closed = false, false
  local loop = {}
  local disown = task.own(loop)

  function loop.close()
    if closed then return end
    closed = true
    disown()
    if feeding then feeding:__close() end
    flight:close()
  end

  local function start_feeding()
    local function on_done() task.notify(feeder.changed) end
    feeding = task.start({ origin = reader.origin, asker = reader, on_done = on_done }, feeder.run, feeder)
  end

  local function step()
    if closed then return nil end
    if not feeding then start_feeding() end
    if has_yielded then feeder.pending = feeder.pending - 1 end
    has_yielded = false
    task.notify(feeder.changed)
    while feeder.pending == 0 and not feeding.done do
      -- An iterator that is waiting may never give another job.
      if feeder.fatal and type(jobs) == "function" then
        feeder.cut_short = true
        break
      end
      task.wait(feeder.changed)
    end
    if feeder.pending == 0 then
      -- The jobs that were under way are paid for, so their outcomes came before an iterator's error.
      local failure = feeder.cut_short and feeder.fatal or feeding.error
      loop.close()
      return failure and error(failure, 0) or nil
    end
    local outcome = flight:take()
    has_yielded = true
    if outcome.fatal and not feeder.fatal then
      feeder.fatal = for_other_jobs(outcome.error)
      flight:halt(feeder.fatal)
    end
    return outcome
  end
  return step, nil, nil, task.defer(loop.close)
end

--- One outcome for each job, in order.
---@param pool { each: function }
---@param jobs luagent.Jobs
---@return luagent.Outcome[]
function M.map(pool, jobs)
  typecheck.method(pool, "Pool")
  local outcomes = {}
  for outcome in pool:each(jobs) do
    outcomes[outcome.index] = outcome
  end
  return outcomes
end

--- Runs one job, and returns its result or raises its error.
---@param pool { each: function }
---@param job luagent.Prompt|luagent.Job
---@return luagent.Result
function M.run(pool, job, ...)
  if ... ~= nil then errors.raise("options", "a pool's options are fixed when it is made") end
  local outcome = M.map(pool, { job or false })[1]
  return outcome.result or error(outcome.error, 0)
end

---@param budget number
---@return luagent.Error
function M.budget_error(budget) return errors.new("budget", ("the pool has spent its budget of $%g"):format(budget)) end

return M
