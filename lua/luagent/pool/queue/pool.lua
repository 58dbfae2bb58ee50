--- A pool whose jobs are run by workers on other machines.
local errors = require "luagent.base.errors"
local jobs = require "luagent.pool.jobs"
local lazy = require "luagent.base.lazy"
local queues = require "luagent.pool.queue"
local runners = require "luagent.pool.queue.runner"
local task = require "luagent.task"
local typecheck = require "luagent.base.typecheck"

local streams = lazy "luagent.session.stream"

-- How long the pool waits for a Redis that has been lost.
local PATIENCE_SECONDS = 120

--- A pool that was made with a `queue`.
---@class luagent.QueuePool: luagent.Pool
---@field queue luagent.Queue Internal. The queue in Redis.
---@field runners table<luagent.QueueRunner, true> Internal. One for each call of `each` that is under way.
local Pool = { __name = "luagent.Pool" }
Pool.__index = Pool

--- Submits jobs to the queue, and yields each outcome as it comes. Raises `io` if Redis stays out of reach, `protocol`
--- if a worker writes another format, and `cancelled` if the pool is closed meanwhile.
---@param list luagent.Jobs A list of prompts and jobs, or a function that returns the next one.
---@return (fun(): luagent.Outcome?), nil, nil, table
function Pool:each(list)
  typecheck.check(list, "any[]|function", "the jobs")
  return jobs.each(runners.new(self), list)
end

Pool.map = jobs.map
Pool.run = jobs.run

--- Drops what an earlier run under the same `batch` name has left. Raises `io` if Redis stays out of reach.
function Pool:forget()
  local batch = self.settings.batch or ""
  self.queue.redis:call { "DEL", self.queue:batch_key(batch), self.queue:ended_key(batch) }
end

--- Runs one job, and returns a stream. Workers send only the result, so that is the stream's only message.
--- Raises the job's error, as `run` does.
---@param job luagent.Prompt|luagent.Job A prompt, or a job that has one.
---@param ... nil Nothing more: a pool's options are fixed when it is made.
---@return luagent.Stream, nil, nil, luagent.Stream
function Pool:query(job, ...)
  local result = self:run(job, ...)
  local stream = streams.ended(result)
  return stream, nil, nil, stream
end

--- Takes back the jobs that no worker has begun, and closes the connections. May be called more than once.
function Pool:close()
  self.disown()
  while next(self.runners) do
    local runner = next(self.runners) --[[@as luagent.QueueRunner]]
    runner:close() -- which removes it from the set
  end
  self.queue.redis:close()
end
Pool.__close = Pool.close

--- Makes a pool on a queue.
---@param options? luagent.Options Must be nil or empty.
---@param settings luagent.PoolSettings
---@return luagent.Pool
return function(options, settings)
  if next(options or {}) then errors.raise("options", "with a queue, the options are the workers' own: pass nil") end
  local queue = queues.open(settings.queue, PATIENCE_SECONDS)
  queue.redis:call { "PING" }
  local pool = setmetatable({ settings = settings, spent = 0, runners = {}, queue = queue }, Pool)
  if settings.detached then
    pool.disown = function() end
  else
    pool.disown = task.own(pool)
  end
  return pool
end
