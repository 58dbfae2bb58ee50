--- What every kind of pool shares: jobs, their outcomes, and the ways to run many.
local errors = require "luagent.errors"
local json = require "luagent.json"
local tables = require "luagent.tables"
local task = require "luagent.task"
local typecheck = require "luagent.typecheck"

local M = {}

---@class luagent.Job
---@field id? string|integer Its position, by default.
---@field prompt luagent.Prompt
---@field data? any For callbacks, in `ctx.job.data`.
---@field schema? table An output schema for this job alone.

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

local fields = { id = "string|number?", prompt = "any", data = "any?", schema = "table?" }

--- Raises if it is neither a prompt nor a job.
---@param given any
---@param index integer
---@return luagent.Job
function M.job(given, index)
  if type(given) ~= "table" or json.is_list(given) then return { id = index, prompt = given } end
  if given.options then errors.raise("options", "a pool's options are fixed when it is made") end
  return tables.merge({ id = index }, typecheck.settings(given, fields, "the job"))
end

--- Jobs that are under way, as `each` sees them.
---@class luagent.Flight
---@field room integer How many it takes at once.
---@field done table[] Has an item if `take` would not wait.
---@field add fun(self: luagent.Flight, job: luagent.Job, index: integer)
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

--- Yields outcomes as they come. After an error that no job could escape, the rest of a list get that error;
--- an iterator is read no further, and the error is raised.
---@param flight luagent.Flight
---@param jobs luagent.Jobs
---@return (fun(): luagent.Outcome?), nil, nil, table
function M.each(flight, jobs)
  local taken, flying, fatal, drained, disown = 0, 0, nil, false, task.own(flight)
  local iterates = type(jobs) == "function"
  local function close()
    drained, flying, fatal = true, 0, nil
    disown()
    flight:close()
  end
  local function next_given()
    if not iterates then return jobs[taken + 1] end
    local ok, given = pcall(jobs --[[@as function]])
    if ok then return given end
    if task.current().cancelled then error(given, 0) end
    fatal = given -- the jobs that are under way are paid for, so their outcomes come first
  end
  local function step()
    -- An iterator may wait, and what has finished should not wait with it.
    while not drained and flying < flight.room and not (iterates and (fatal or flight.done[1])) do
      local given = next_given()
      drained = not given and (iterates and not fatal or not iterates and taken >= #jobs)
      if drained or iterates and fatal then break end
      taken = taken + 1
      local valid, job = pcall(M.job, given, taken)
      if not valid or fatal then
        local shown = valid and job or type(given) == "table" and given or {}
        return M.unstarted(tables.merge({ id = taken, prompt = "" }, shown), taken, fatal or job)
      end
      flight:add(job, taken)
      flying = flying + 1
    end
    if flying == 0 then
      local raised = not drained and fatal
      close()
      return raised and error(raised, 0) or nil
    end
    local outcome = flight:take()
    flying = flying - 1
    if outcome.fatal and not fatal then
      fatal = outcome.error
      flight:halt(fatal --[[@as luagent.Error]])
    end
    return outcome
  end
  return step, nil, nil, task.defer(close)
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
