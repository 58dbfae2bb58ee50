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

---@class luagent.Worker
---@field name string
---@field settings luagent.WorkerSettings
---@field queue luagent.Queue
---@field pool luagent.Pool
---@field running table<string, luagent.Task> By entry.
---@field finishing table<string, true> Those of them whose claims no longer matter.
---@field changed luagent.Signal
---@field draining? boolean
---@field fatal? luagent.Error
local Worker = {}
Worker.__index = Worker

---@param envelope table
---@param attempt integer
---@param most integer
---@param ledger luagent.Ledger
---@return luagent.Outcome
function Worker:perform(envelope, attempt, most, ledger)
  local valid, job = pcall(jobs.job, envelope.job, 1)
  if not valid then return jobs.unstarted({ prompt = "" }, 1, job) end
  if attempt <= most then return self.pool:attempt(job, { ledger = ledger, tried_elsewhere = attempt < most }) end
  return jobs.unstarted(
    job,
    1,
    errors.new("process", ("its worker was lost in attempt %d, which was its last"):format(attempt - 1))
  )
end

---@param taken { entry: string, text: string, job: any }
function Worker:work(taken)
  local envelope, queue = taken.job, self.queue
  if type(envelope) == "table" and (tonumber(envelope.v) or 0) > queues.FORMAT then
    self.fatal = errors.new(
      "protocol",
      ("a job has format %s, and this luagent reads %d; upgrade it"):format(envelope.v, queues.FORMAT)
    )
    return
  end
  if type(envelope) ~= "table" or type(envelope.batch) ~= "string" or type(envelope.field) ~= "string" then
    log.warn("entry %s of the queue is not a job, and is dropped", taken.entry)
    envelope = { batch = "", field = "" }
  end
  local function change(name, ...) return queue:change(name, envelope.batch, envelope.field, taken.entry, ...) end
  local purse = type(envelope.purse) == "string" and envelope.purse or ""
  local token, budget = core.uuid(), purse ~= "" and tonumber(envelope.budget) or nil
  local attempt = change("begin", token, purse, budget or "")
  if not attempt then return end
  local most = 1 + math.min(math.tointeger(envelope.retries) or 0, self.settings.retries)
  local spent_field = purse .. ":" .. token
  local function spend(ledger) return tonumber(change("spend", purse, spent_field, ledger.spent)) end
  local ledger = ledgers.new { parent = self.pool.ledger, limit = budget, owner = "the batch", sync = budget and spend }
  local outcome = self:perform(envelope, attempt, most, ledger)
  if budget then spend(ledger) end
  local err, cost = outcome.error, outcome.cost_usd + (tonumber(envelope.cost_usd) or 0)
  local function again(attempts)
    change("again", json.encode(tables.merge(envelope, { cost_usd = cost })), attempts, spent_field)
  end

  if outcome.fatal then self.fatal = self.fatal or err end
  -- A job that the batch's budget stopped before it began is dropped when it is next taken.
  local is_over_budget = err and err.owner == ledger.owner and outcome.attempts == 0
  if is_over_budget or jobs.is_postponed(outcome, most - 1) then return again(attempt - 1) end
  if err and attempt < most and outcome.untouched and (err.retryable or err.kind == "process") then
    return again(attempt)
  end
  outcome.attempts, self.finishing[taken.entry] = math.min(attempt, most), true
  change(
    "finish",
    json.encode {
      v = queues.FORMAT,
      ok = outcome.ok,
      result = outcome.result,
      error = err and errors.data(err),
      attempts = outcome.attempts,
      cost_usd = cost,
      worker = self.name,
    },
    spent_field
  )
  if self.settings.on_outcome then self.settings.on_outcome(outcome) end
end

--- Keeps the claims on its jobs fresh, and stops a job that another worker has taken over.
function Worker:renew()
  while true do
    task.sleep(self.settings.lease / 4)
    for _, entry in ipairs(next(self.running) and self.queue:renew(self.name, tables.keys(self.running)) or {}) do
      if self.running[entry] and not self.finishing[entry] then self.running[entry]:cancel() end
    end
  end
end

--- Works until `drain` is called. Raises what would fail every job, such as a bad key, after giving back its jobs.
function Worker:run()
  local settings, next_claim = self.settings, 0
  local _ <close> = task.defer(function() self.queue.redis:close() end)
  local _ <close> = self.pool
  task
    .attempt(function()
      local _ <close> = task.spawn(self.renew, self)
      while not (self.draining or self.fatal) do
        local room, found = settings.size - #tables.keys(self.running), {}
        -- After an outage every claim looks old, until its worker has had time to renew it.
        if
          room > 0 and core.now() >= math.max(next_claim, (self.queue.redis.lost_at or -math.huge) + settings.lease)
        then
          found = self.queue:claim(self.name, room, settings.lease)
          next_claim = (found[1] or self.queue.cursor ~= "0-0") and 0 or core.now() + settings.lease / 2
          if next_claim > 0 then self.queue:sweep(settings.lease * 100) end
        end
        for _, taken in ipairs(room > 0 and not found[1] and self.queue:read(self.name, room) or found) do
          self.running[taken.entry] = self.running[taken.entry]
            or task.spawn(function()
              local _ <close> = task.defer(function()
                self.running[taken.entry], self.finishing[taken.entry] = nil, nil
                task.notify(self.changed)
              end)
              self:work(taken)
            end)
        end
        if room == 0 then task.wait(self.changed) end
      end
      while next(self.running) do
        task.wait(self.changed)
      end
    end)
    :await()
  if self.fatal then error(self.fatal, 0) end
end

--- Has `run` take no more jobs, and return once those that it has are done.
function Worker:drain()
  self.draining, self.queue.redis.patience = true, DRAIN_SECONDS
  if not next(self.running) then self.queue.redis.patience = 0 end
  task.notify(self.changed)
end

---@param options? luagent.Options
---@param settings luagent.WorkerSettings
---@return luagent.Worker
return function(options, settings)
  settings =
    tables.merge(SETTINGS.defaults, typecheck.settings(settings or {}, SETTINGS.fields, "the worker's settings"))
  local queue = queues.open(settings.queue, math.huge)
  queue.redis:call { "PING" }
  local name = ("%s-%d-%s"):format(uv.os_gethostname(), uv.os_getpid(), core.uuid():sub(1, 4))
  local pool = pools.on_this_machine(
    options,
    { size = settings.size, budget = settings.budget, retries = 0, wait_for_reset = settings.wait_for_reset },
    { budgets = true }
  )
  return setmetatable(
    { name = name, settings = settings, queue = queue, pool = pool, running = {}, finishing = {}, changed = {} },
    Worker
  )
end
