--- A pool whose jobs are run by workers on other machines.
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
local typecheck = require "luagent.base.typecheck"

local prompts = lazy "luagent.claude.prompt"
local schemas = lazy "luagent.schema"
local streams = lazy "luagent.session.stream"

local PATIENCE, CHECK_SECONDS, LONELY_SECONDS = 120, 2, 15

---@class luagent.QueuePool: luagent.Pool
---@field queue luagent.Queue
---@field flights table<luagent.QueueFlight, true>
local Pool = { __name = "luagent.Pool" }
Pool.__index = Pool

---@class luagent.QueueFlight: luagent.Flight
---@field pool luagent.QueuePool
---@field queue luagent.Queue
---@field batch string
---@field out table<string, { job: luagent.Job, index: integer, text: string }> By field.
---@field done table[] Each an outcome, and its field.
---@field taken? string The field of the outcome that was last handed out. It is forgotten at the next.
---@field submitting? string The field of the job that is on its way to Redis.
---@field purse? string
---@field allowance? number What was left of the budget at its start.
---@field checked number
---@field quiet_since? number
local Flight = {}
Flight.__index = Flight

---@param field string
---@param text string|false
function Flight:arrived(field, text)
  local sent = self.out[field]
  if not (sent and text and text:find "^{") then return end
  local stored = json.decode(text)
  if stored.v ~= queues.FORMAT then
    errors.raise(
      "protocol",
      "a worker writes format %s, and this luagent reads %d; upgrade it",
      stored.v,
      queues.FORMAT
    )
  end
  local outcome = tables.merge(
    jobs.unstarted(sent.job, sent.index),
    { ok = stored.ok, attempts = stored.attempts, cost_usd = stored.cost_usd, worker = stored.worker }
  )
  outcome.result = stored.result and message.new(stored.result)
  outcome.error = stored.error and errors.new(stored.error.kind, stored.error.message, stored.error)
  self.out[field], self.pool.spent, self.quiet_since = nil, self.pool.spent + stored.cost_usd, nil
  table.insert(self.done, { outcome, field })
end

function Flight:settle(outcome) table.insert(self.done, { outcome }) end

--- Submits a job. While Redis is full it waits for as long as there are jobs of ours whose end will make room.
---@param field string
---@return string|false outcome If an earlier run has left one.
function Flight:submit(field)
  while true do
    local ok, reply = pcall(self.queue.change, self.queue, "submit", self.batch, field, self.out[field].text)
    if ok then return reply end
    local has_others = next(self.out, (next(self.out))) ~= nil
    if not (has_others and tostring(reply):find "OOM") or task.current().cancelled then error(reply, 0) end
  end
end

function Flight:add(job, index)
  local ok, text = pcall(function()
    prompts.frame(job.prompt)
    local schema = job.schema and select(2, schemas.compile(job.schema))
    return json.encode { id = job.id, prompt = job.prompt, data = job.data, schema = schema }
  end)
  local err = not ok and errors.new("options", errors.text(text)) or self:over_budget()
  if err then return self:settle(tables.merge(jobs.unstarted(job, index, err), { fatal = ok or nil })) end
  local field = core.hash(text)
  while self.out[field] or self.taken == field do
    field = core.hash(field)
  end
  text = json.encode {
    v = queues.FORMAT,
    batch = self.batch,
    field = field,
    retries = self.pool.settings.retries,
    purse = self.purse,
    budget = self.allowance,
    job = json.decode(text),
  }
  self.out[field] = { job = job, index = index, text = text }
  self.submitting = field
  local submitted, earlier = pcall(self.submit, self, field)
  self.submitting = nil
  if submitted then return self:arrived(field, earlier) end
  if task.current().cancelled then error(earlier, 0) end
  self.out[field] = nil
  self:settle(tables.merge(jobs.unstarted(job, index, earlier), { fatal = true }))
end

---@return luagent.Error?
function Flight:over_budget()
  local budget = self.pool.settings.budget
  return budget and self.pool.spent >= budget and jobs.budget_error(budget) or nil
end

--- Makes up for whatever was lost with a connection, or with Redis's memory.
function Flight:check()
  local fields = tables.keys(self.out)
  for i, state in ipairs(self.queue.redis:call(tables.join({ "HMGET", (self.queue:keys(self.batch)) }, fields))) do
    local field = fields[i]
    local was_lost = not state and self.out[field] and field ~= self.submitting
    self:arrived(field, state or was_lost and self.queue:change("resubmit", self.batch, field, self.out[field].text))
    if state and not state:find " 0$" then self.quiet_since = nil end
  end
  self.checked, self.quiet_since = core.now(), self.quiet_since or core.now()
  if core.now() - self.quiet_since > LONELY_SECONDS then
    log.warn("no worker has begun a job of ours on %s for %d s", self.queue.redis.name, LONELY_SECONDS)
    self.quiet_since = math.huge
  end
end

function Flight:forget()
  if self.taken then self.queue.redis:call { "HDEL", (self.queue:keys(self.batch)), self.taken } end
  self.taken = nil
end

function Flight:take()
  local hash, ended = self.queue:keys(self.batch)
  self:forget()
  local refusal = not self.halted and self:over_budget()
  if refusal then self:halt(refusal) end
  while not self.done[1] do
    if self.closed then errors.raise("cancelled", "the pool is closed") end
    local popped = self.queue.redis:call { "BLPOP", ended, 1 }
    if popped then self:arrived(popped[2], self.queue.redis:call { "HGET", hash, popped[2] }) end
    if next(self.out) and core.now() - self.checked > CHECK_SECONDS then self:check() end
  end
  local outcome, field = table.unpack(table.remove(self.done, 1))
  self.taken = field
  return outcome
end

function Flight:halt(err)
  self.halted = true
  for _, field in
    ipairs(next(self.out) and self.queue:change("withdraw", self.batch, table.unpack(tables.keys(self.out))) or {})
  do
    local sent = field ~= self.submitting and self.out[field]
    if sent then
      self.out[field] = nil
      self:settle(tables.merge(jobs.unstarted(sent.job, sent.index, err), { fatal = true }))
    end
  end
end

--- Jobs that have not begun are taken back. Outcomes that were not handed out stay, for a later run.
function Flight:close()
  if self.closed then return end
  self.closed = true
  self.pool.flights[self] = nil
  local tidied = task.shield(task.attempt_within, 5, function()
    if not (next(self.out) or self.done[1]) then self:forget() end
    self:halt(errors.new("cancelled", "the batch was stopped"))
    self.queue.redis:call { "DEL", select(2, self.queue:keys(self.batch)) }
    if self.purse then self.queue.redis:call { "HDEL", (self.queue:keys(self.batch)), self.purse } end
  end)
  if not tidied.ok and next(self.out) then
    log.warn("jobs could not be taken back, and workers may still run them: %s", tidied.error)
  end
end

function Pool:each(list)
  typecheck.check(list, "any[]|function", "the jobs")
  local flight = {
    pool = self,
    queue = self.queue,
    batch = self.settings.batch or core.uuid(),
    room = self.settings.size,
    out = {},
    done = {},
    checked = core.now(),
  }
  local budget = self.settings.budget
  flight.purse, flight.allowance, self.flights[flight] =
    budget and "spent:" .. core.uuid(), budget and budget - self.spent, true
  return jobs.each(setmetatable(flight, Flight), list)
end

--- Drops what an earlier run under the same `batch` name has left.
function Pool:forget() self.queue.redis:call { "DEL", self.queue:keys(self.settings.batch or "") } end

Pool.map, Pool.run = jobs.map, jobs.run

--- Workers send only the result, so that is all that the stream has.
function Pool:query(job, ...)
  local result = self:run(job, ...)
  local stream = streams.ended(result)
  return stream, nil, nil, stream
end

function Pool:close()
  self.disown()
  while next(self.flights) do
    next(self.flights):close()
  end
  self.queue.redis:close()
end
Pool.__close = Pool.close

---@param options? luagent.Options
---@param settings luagent.PoolSettings
---@return luagent.Pool
return function(options, settings)
  if next(options or {}) then errors.raise("options", "with a queue, the options are the workers' own: pass nil") end
  local self =
    setmetatable({ settings = settings, spent = 0, flights = {}, queue = queues.open(settings.queue, PATIENCE) }, Pool)
  self.queue.redis:call { "PING" }
  self.disown = settings.detached and function() end or task.own(self)
  return self
end
