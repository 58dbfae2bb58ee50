--- A queue of jobs in Redis: a stream with one consumer group and, for each batch, a hash and a list.
---
--- The stream has an entry for each job that waits or runs. The batch's hash has a field for each job, whose value is
--- "ENTRY ATTEMPTS TOKEN" until it becomes the job's outcome, as JSON. The batch's list has the fields of the jobs that
--- have ended. A run that has a budget also has a field in the hash, which counts what the run has spent.
---
--- Each change is one script, which takes effect only for the entry that the job's field names. So one outcome is
--- kept, however often a job runs.
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local tables = require "luagent.base.tables"

local redis_clients = lazy "luagent.system.redis"

local M = {}

--- The version of the stored form of jobs and outcomes.
M.FORMAT = 1

local GROUP = "workers"

-- How long a batch is kept after its last change.
local KEEP_SECONDS = 7 * 24 * 3600

-- How long a worker's read waits for a new job.
local READ_WAIT_MS = 500

--- A job as the stream has it. The names of the fields are part of the stored form.
---@class luagent.Envelope
---@field v? integer The version of that form.
---@field batch string
---@field field string The job's field in the batch's hash.
---@field job? luagent.Job
---@field retries? integer How often the job may be begun again.
---@field budget? number Dollars that the job's run may spend.
---@field purse? string The field of the batch's hash that counts what the run has spent.
---@field cost_usd? number What the job's earlier attempts cost.

--- An entry of the stream that a worker has taken.
---@class luagent.QueueEntry
---@field entry string Its id in the stream.
---@field text string
---@field job any The text decoded, which should be a luagent.Envelope.

-- The first line of a script that may write when Redis is full. A full Redis refuses new jobs, but all that moves a job
-- towards its end must be let through, as only that makes room.
local ALLOW_WHEN_FULL = "#!lua flags=allow-oom\n"

local CONSTANTS = ([[
  local GROUP = "%s"
  local KEEP_SECONDS = %d
]]):format(GROUP, KEEP_SECONDS)

-- The start of each script that changes a job. The first argument is the job's field.
local PRELUDE = CONSTANTS
  .. [[
  local stream, batch, ended = unpack(KEYS)
  local field = ARGV[1]
  local state = redis.call("HGET", batch, field) or ""
  local current_entry, attempts, current_token = state:match "^([%d-]+) (%d+) ?(.*)$"
  local function set_state(value)
    redis.call("HSET", batch, field, value)
    redis.call("EXPIRE", batch, KEEP_SECONDS)
  end
  local function add_entry(envelope) return redis.call("XADD", stream, "*", "job", envelope) end
  local function remove_entry(entry)
    redis.pcall("XACK", stream, GROUP, entry)
    redis.call("XDEL", stream, entry)
  end
]]

-- Adds a job, unless the batch has it already. Returns the job's outcome if it has one, and otherwise false.
local SUBMIT = [[
  local envelope = ARGV[2]
  if state == "" then set_state(add_entry(envelope) .. " 0") end
  local is_outcome = state:sub(1, 1) == "{"
  return is_outcome and state]]

-- Takes back the jobs that have not begun, among the fields that are its arguments. Returns their fields, and those
-- that the batch does not have.
local WITHDRAW = [[
  local gone = {}
  for _, job_field in ipairs(ARGV) do
    local job_state = redis.call("HGET", batch, job_field)
    local waiting_entry = job_state and job_state:match "^([%d-]+) 0$"
    if waiting_entry then
      redis.call("HDEL", batch, job_field)
      remove_entry(waiting_entry)
    end
    if waiting_entry or not job_state then table.insert(gone, job_field) end
  end
  return gone]]

-- Counts an attempt, and returns its number. The token makes it count once if the command is sent twice. Returns false
-- if the entry is stale, or if the job has never begun and its run's budget is spent.
local BEGIN = [[
  local entry, token, run_spent_field, budget = unpack(ARGV, 2)
  if entry ~= current_entry then
    remove_entry(entry)
    return false
  end
  if token == current_token then return tonumber(attempts) end
  if attempts == "0" then
    local spent = tonumber(redis.call("HGET", batch, run_spent_field) or 0)
    if spent >= (tonumber(budget) or math.huge) then
      remove_entry(entry)
      redis.call("HDEL", batch, field)
      return false
    end
  end
  local attempt = attempts + 1
  set_state(entry .. " " .. attempt .. " " .. token)
  return attempt]]

-- Records what an attempt has spent so far, and returns what its whole run has. The attempt's amount has a field of
-- its own, so that it counts once if the command is sent twice.
local SPEND = [[
  local run_spent_field, attempt_spent_field, attempt_spent = unpack(ARGV, 3)
  local increase = attempt_spent - (redis.call("HGET", batch, attempt_spent_field) or 0)
  redis.call("HSET", batch, attempt_spent_field, attempt_spent)
  return redis.call("HINCRBYFLOAT", batch, run_spent_field, increase)]]

-- Puts a job back at the end of the stream.
local REQUEUE = [[
  local entry, envelope, attempts_counted, attempt_spent_field = unpack(ARGV, 2)
  if entry == current_entry then set_state(add_entry(envelope) .. " " .. attempts_counted) end
  redis.call("HDEL", batch, attempt_spent_field)
  remove_entry(entry)]]

-- Stores a job's outcome.
local FINISH = [[
  local entry, outcome, attempt_spent_field = unpack(ARGV, 2)
  if entry == current_entry then
    set_state(outcome)
    redis.call("RPUSH", ended, field)
    redis.call("EXPIRE", ended, KEEP_SECONDS)
  end
  redis.call("HDEL", batch, attempt_spent_field)
  remove_entry(entry)]]

---@alias luagent.QueueChange "submit"|"resubmit"|"withdraw"|"begin"|"spend"|"requeue"|"finish"

---@type table<luagent.QueueChange, string>
local CHANGES = {
  submit = PRELUDE .. SUBMIT,
  resubmit = ALLOW_WHEN_FULL .. PRELUDE .. SUBMIT,
  withdraw = ALLOW_WHEN_FULL .. PRELUDE .. WITHDRAW,
  begin = ALLOW_WHEN_FULL .. PRELUDE .. BEGIN,
  spend = ALLOW_WHEN_FULL .. PRELUDE .. SPEND,
  requeue = ALLOW_WHEN_FULL .. PRELUDE .. REQUEUE,
  finish = ALLOW_WHEN_FULL .. PRELUDE .. FINISH,
}

local CREATE_GROUP = ALLOW_WHEN_FULL .. 'return redis.call("XGROUP", "CREATE", KEYS[1], ARGV[1], 0, "MKSTREAM")'

-- Renews the claim on each entry that is still this worker's, and returns the others. The entries follow the two named
-- arguments.
local RENEW = ALLOW_WHEN_FULL
  .. [[
  local stream = KEYS[1]
  local group, consumer = unpack(ARGV, 1, 2)
  local lost = {}
  for i = 3, #ARGV do
    local entry = ARGV[i]
    local pending = redis.pcall("XPENDING", stream, group, entry, entry, 1)[1]
    local owner = pending and pending[2]
    if owner == consumer then
      redis.call("XCLAIM", stream, group, consumer, 0, entry, "JUSTID")
    else
      table.insert(lost, entry)
    end
  end
  return lost]]

-- Removes the consumers that hold no entry and have been idle for long.
local SWEEP = ALLOW_WHEN_FULL
  .. [[
  local stream = KEYS[1]
  local group, longest_idle_ms = unpack(ARGV)
  for _, consumer in ipairs(redis.call("XINFO", "CONSUMERS", stream, group)) do
    local _, name, _, pending, _, idle_ms = unpack(consumer)
    if pending == 0 and idle_ms >= tonumber(longest_idle_ms) then
      redis.call("XGROUP", "DELCONSUMER", stream, group, name)
    end
  end]]

---@class luagent.Queue
---@field redis luagent.Redis
---@field stream string The stream's key.
---@field cursor string Where the search for dead workers' jobs goes on.
local Queue = {}
Queue.__index = Queue

---@param url string
---@param patience number Seconds for which a lost Redis is waited for.
---@return luagent.Queue
function M.open(url, patience)
  local redis = redis_clients.open(url, patience)
  return setmetatable({ redis = redis, stream = ("luagent:{%s}:jobs"):format(redis.name), cursor = "0" }, Queue)
end

--- The key of a batch's hash.
---@param batch string
---@return string
function Queue:batch_key(batch) return ("luagent:{%s}:batch:%s"):format(self.redis.name, batch) end

--- The key of a batch's list of jobs that have ended.
---@param batch string
---@return string
function Queue:ended_key(batch) return self:batch_key(batch) .. ":ended" end

--- Runs one of the scripts that change a job.
---@param name luagent.QueueChange
---@param batch string
---@param field string The job's field.
---@param ... string|number The script's other arguments.
---@return any reply
function Queue:change(name, batch, field, ...)
  local script = CHANGES[name]
  return self.redis:call { "EVAL", script, 3, self.stream, self:batch_key(batch), self:ended_key(batch), field, ... }
end

--- Makes the consumer group, unless another worker has just done so.
function Queue:create_group()
  local ok, problem = pcall(self.redis.call, self.redis, { "EVAL", CREATE_GROUP, 1, self.stream, GROUP })
  if not ok and not tostring(problem):find "BUSYGROUP" then error(problem, 0) end
end

--- Sends a command that needs the consumer group. If Redis has no group yet, or has lost it, this makes one.
---@param command any[]
---@return any reply
function Queue:call_with_group(command)
  local ok, reply = pcall(self.redis.call, self.redis, command)
  if ok then return reply end
  if not tostring(reply):find "NOGROUP" then error(reply, 0) end
  self:create_group()
  return self.redis:call(command)
end

--- Redis gives an entry as { ID, { "job", TEXT } }. One that was deleted has no fields, and is left out.
---@param replies table[]
---@return luagent.QueueEntry[]
local function decode_entries(replies)
  local entries = {}
  for _, reply in ipairs(replies) do
    local fields = reply and reply[2]
    if fields then
      local text = fields[2]
      table.insert(entries, { entry = reply[1], text = text, job = json.try_decode(text) })
    end
  end
  return entries
end

--- Takes new jobs, after a short wait at most.
---@param consumer string The worker's name.
---@param count integer The most to take.
---@return luagent.QueueEntry[]
function Queue:read(consumer, count)
  local command =
    { "XREADGROUP", "GROUP", GROUP, consumer, "COUNT", count, "BLOCK", READ_WAIT_MS, "STREAMS", self.stream, ">" }
  local streams = self:call_with_group(command)
  if not streams then return {} end
  local name_and_entries = streams[1]
  return decode_entries(name_and_entries[2] or {})
end

--- Takes over jobs whose workers have not renewed them for `lease` seconds.
---@param consumer string The worker's name.
---@param count integer The most to take.
---@param lease number
---@return luagent.QueueEntry[]
function Queue:claim(consumer, count, lease)
  local lease_ms = math.ceil(lease * 1000)
  local reply =
    self:call_with_group { "XAUTOCLAIM", self.stream, GROUP, consumer, lease_ms, self.cursor, "COUNT", count }
  self.cursor = reply[1]
  return decode_entries(reply[2])
end

--- Whether the last `claim` searched to the end of the jobs that workers hold.
---@return boolean
function Queue:has_searched_all() return self.cursor == "0-0" end

--- Renews a worker's claims.
---@param consumer string The worker's name.
---@param entries string[]
---@return string[] lost The entries that are no longer this worker's.
function Queue:renew(consumer, entries)
  return self.redis:call(tables.join({ "EVAL", RENEW, 1, self.stream, GROUP, consumer }, entries))
end

--- Removes the names of workers that hold no job and have been silent for `seconds`.
---@param seconds number
function Queue:sweep(seconds) self:call_with_group { "EVAL", SWEEP, 1, self.stream, GROUP, math.ceil(seconds * 1000) } end

return M
