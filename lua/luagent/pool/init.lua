--- `agent.pool`: many separate conversations on few CLI processes.
local builtin = require "luagent.builtin"
local core = require "luagent.core"
local errors = require "luagent.errors"
local jobs = require "luagent.pool.jobs"
local json = require "luagent.json"
local prompts = require "luagent.session.prompt"
local streams = require "luagent.session.stream"
local tables = require "luagent.tables"
local task = require "luagent.task"
local typecheck = require "luagent.typecheck"

local M = {}

---@class luagent.PoolSettings
---@field size? integer How many jobs run at once; 4 by default. With a `queue`, how many are submitted ahead; 1000.
---@field budget? number Dollars for all its jobs together. Once that is spent, no more begin.
---@field retries? integer How often a job may be begun again; 2 by default.
---@field idle_timeout? number Seconds until an unused process is stopped; 60 by default.
---@field max_memory_mb? number A process that has grown past this is replaced; 600 by default.
---@field detached? boolean It outlasts the task that made it.
---@field queue? string A redis:// URL: workers run the jobs.
---@field batch? string With a `queue`: a name under which a later run finds the jobs that this one left unfinished.

local fields = {
  size = "luagent.Count?",
  budget = "luagent.Dollars?",
  retries = "luagent.Size?",
  idle_timeout = "luagent.Seconds?",
  max_memory_mb = "luagent.Count?",
  detached = "boolean?",
  queue = "string?",
  batch = "string?",
}
local defaults = { size = 4, retries = 2, idle_timeout = 60, max_memory_mb = 600 }

local LONGEST_PAUSE, MOST_FALSE_STARTS = 60, 3

---@class luagent.Pool
---@field spent number Dollars so far.
---@field options luagent.Options
---@field settings luagent.PoolSettings
---@field processes luagent.Processes
---@field paused_until number
---@field pause number The length of the next pause.
---@field count integer
---@field uncounted table<luagent.Stream|false, true> Streams that are over, but whose cost is not known yet.
---@field counted luagent.Signal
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
  read_only = read_only or require "luagent.policy"(require("luagent.policy.presets").changes_nothing)
  local detaches = input.run_in_background or tostring(input.command):gsub("&&", ""):gsub(">&", ""):find("&", 1, true)
  return not detaches and read_only:check(name, input, { cwd = session.options.cwd, remote = true }) == "allow"
end

---@param stream luagent.Stream
---@return boolean
local function left_clean(stream)
  local session, result = stream.session, stream.result
  if not result or session.altered or session.active or session.queue[1] or session.connection.failure then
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
  for waiter in pairs(require("luagent.session.connection").waiters()) do
    for _, slot in ipairs(waiter.holds_up and self.processes.slots or {}) do
      nested = nested or slot.state == "lent" and slot.session.connection == waiter.holds_up
    end
    for resource in pairs(waiter.owned or {}) do
      nested = nested or self.reading[resource]
    end
  end
  return nested and self.processes:widen() or nil
end

---@param job luagent.Job
---@param halted? fun(): luagent.Error?
---@param nested? boolean
---@return luagent.Stream
function Pool:begin(job, halted, nested)
  local frame = prompts.frame(job.prompt, self.options.verbatim_prompts)
  local slot = self.processes:borrow(
    job.schema and json.encode(select(2, require("luagent.schema").compile(job.schema))) or "",
    nested
  )
  local session, stream = slot.session, nil
  local _ <close> = task.defer(function()
    if stream then return end
    slot.state = "idle"
    if not self.processes.closed then self.processes:dispatch() end
  end)
  while core.now() < self.paused_until do
    task.sleep(self.paused_until - core.now())
  end
  local budget = self.settings.budget
  while budget and next(self.uncounted) do
    task.wait(self.counted)
  end
  local refusal = halted and halted() or budget and self.spent >= budget and jobs.budget_error(budget)
  if refusal then error(refusal, 0) end

  local disown
  local function release(ended)
    disown()
    self.uncounted[ended] = true
    self.processes:give_back(slot, left_clean(ended), function()
      self.spent, self.uncounted[ended] = self.spent + (ended.cost or 0), nil
      task.notify(self.counted)
    end)
  end
  session.job = job
  stream = session:enqueue { frame = frame, release = release }
  disown = task.own(stream)
  return stream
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
  stream = self:begin(jobs.job(job, self.count), nil, narrow ~= nil)
  local release = stream.release --[[@as function]]
  function stream.release()
    self.reading[stream] = nil
    if narrow then narrow() end
    release(stream)
  end
  self.reading[stream] = true
  return streams.iterate(stream)
end

--- Runs a job to its end. It is begun again only if it is certain that no tool has run.
---@param job luagent.Job
---@param halted? fun(): luagent.Error?
---@param nested? boolean
---@return luagent.Outcome
function Pool:attempt(job, halted, nested)
  local outcome, false_starts = jobs.unstarted(job, 1), 0
  repeat
    local stream
    local attempt = task.attempt(nil, false, function()
      stream = self:begin(job, halted, nested)
      return stream:wait()
    end)
    local err = not attempt.ok
        and (errors.is(attempt.error) and attempt.error or errors.new("options", errors.text(attempt.error)))
      or nil
    while self.uncounted[stream or false] do
      task.wait(self.counted)
    end
    outcome.attempts, outcome.cost_usd =
      outcome.attempts + (stream and 1 or 0), outcome.cost_usd + (stream and stream.cost or 0)
    outcome.ok, outcome.result, outcome.error = attempt.ok, attempt.ok and attempt.value or nil, err
    if not err then
      self.pause = 1
      return outcome
    end
    local unserved = err.kind == "auth" or err.status == 404 or stream and stream.api_error == "billing_error"
    local everyones = stream and (unserved or err.kind == "options" and not job.schema)
      or not stream and err.kind ~= "options"
    outcome.fatal = everyones or nil
    if err.retryable and core.now() >= self.paused_until then
      self:back_off(self.pause)
      self.pause = self.pause * 2
    end
    false_starts = false_starts + (stream and 0 or 1)
    -- A CLI that died may have run a tool that it never told us of.
    outcome.untouched = stream and not next(stream.calls) and not (err.kind == "process" and stream.heard)
    local again = outcome.untouched and outcome.attempts <= self.settings.retries
      or not stream and false_starts < MOST_FALSE_STARTS
  until not (again and (err.retryable or err.kind == "process"))
  return outcome
end

---@param pool luagent.Pool
---@return luagent.Flight
local function flight(pool)
  local running, done, arrived, halted = {}, {}, {}, nil
  local origin, narrow = task.current().origin, pool:widen_if_nested()
  local asker = task.current()
  return {
    room = pool.settings.size * 2,
    done = done,
    add = function(_, job, index)
      local function on_done(ended)
        running[ended] = nil
        table.insert(
          done,
          tables.merge(ended.ok and ended.value or jobs.unstarted(job, index, ended.error), { index = index })
        )
        task.notify(arrived)
      end
      local started = task.start(
        { origin = origin, on_done = on_done, asker = asker },
        pool.attempt,
        pool,
        job,
        function() return halted end,
        narrow ~= nil
      )
      running[started] = not started.done or nil
    end,
    take = function()
      while not done[1] do
        task.wait(arrived)
      end
      return table.remove(done, 1)
    end,
    halt = function(_, err) halted = err end,
    close = function()
      for each in pairs(running) do
        each:cancel()
      end
      while next(running) do
        task.shield(task.wait, arrived)
      end
      if narrow then narrow() end
    end,
  }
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

--- Makes a pool, which is closed when the current task ends unless it is `detached`.
---@param options? luagent.Options
---@param settings? luagent.PoolSettings
---@return luagent.Pool
function M.new(options, settings)
  settings = typecheck.settings(settings, fields, "the pool's settings")
  if settings.queue then
    return require "luagent.queue.pool"(options, tables.merge(defaults, { size = 1000 }, settings))
  end
  options, settings = require("luagent.options").resolve(options), tables.merge(defaults, settings)
  for _, name in ipairs { "resume", "continue_conversation", "session_id" } do
    if options[name] then errors.raise("options", "a pool's conversations are all new, so it cannot take %s", name) end
  end
  options.max_budget_usd = settings.budget and math.min(settings.budget, options.max_budget_usd or math.huge)
    or options.max_budget_usd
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
    uncounted = {},
    counted = {},
    reading = {},
  }, Pool)
  self.processes = require("luagent.pool.processes").new(options, settings)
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

return M
