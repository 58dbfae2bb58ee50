--- A queue of jobs in Redis: a stream with one consumer group, and a hash for each batch.
---
--- In the hash, a job's field is "ENTRY ATTEMPTS TOKEN" until it is its outcome, as JSON. Each change is one script,
--- which holds only for the entry that the field names: so one outcome is kept, however often a job runs.
--- A run that has a budget has a field of its own there too, its purse, which counts what it has spent.
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local tables = require "luagent.base.tables"

local redis_clients = lazy "luagent.system.redis"

local M = {}

M.FORMAT = 1
local GROUP, KEEP_SECONDS = "workers", 7 * 24 * 3600

-- KEYS: the stream, the batch's hash, its list of jobs that have ended. ARGV[1]: the job's field.
local PRELUDE = ([[
  local state = redis.call("HGET", KEYS[2], ARGV[1]) or ""
  local entry, attempts, token = state:match "^([%%d-]+) (%%d+) ?(.*)$"
  local function set(value) redis.call("HSET", KEYS[2], ARGV[1], value) redis.call("EXPIRE", KEYS[2], %d) end
  local function remove(id) redis.pcall("XACK", KEYS[1], "%s", id) redis.call("XDEL", KEYS[1], id) end
]]):format(KEEP_SECONDS, GROUP)

-- A full Redis refuses new jobs. All that moves a job towards its end is let through, as only that makes room.
local WHEN_FULL = "#!lua flags=allow-oom\n"

local SUBMIT = [[
    if state == "" then set(redis.call("XADD", KEYS[1], "*", "job", ARGV[2]) .. " 0") end
    return state:sub(1, 1) == "{" and state]]

local scripts = {
  submit = SUBMIT,
  resubmit = SUBMIT,
  -- ARGV[3] is the purse, ARGV[4] the field that has what this attempt has spent, and ARGV[5] that amount now.
  spend = [[
    local more = ARGV[5] - (redis.call("HGET", KEYS[2], ARGV[4]) or 0)
    redis.call("HSET", KEYS[2], ARGV[4], ARGV[5])
    return redis.call("HINCRBYFLOAT", KEYS[2], ARGV[3], more)]],
  withdraw = [[
    local gone = {}
    for _, field in ipairs(ARGV) do
      local waiting = (redis.call("HGET", KEYS[2], field) or "0-0 0"):match "^([%d-]+) 0$"
      if waiting then redis.call("HDEL", KEYS[2], field) gone[#gone + 1] = field end
      if waiting and waiting ~= "0-0" then remove(waiting) end
    end
    return gone]],
  begin = [[
    if entry ~= ARGV[2] then remove(ARGV[2]) return false end
    if token == ARGV[3] then return tonumber(attempts) end
    if attempts == "0" and tonumber(redis.call("HGET", KEYS[2], ARGV[4]) or 0) >= (tonumber(ARGV[5]) or math.huge) then
      remove(entry) redis.call("HDEL", KEYS[2], ARGV[1]) return false
    end
    set(entry .. " " .. attempts + 1 .. " " .. ARGV[3])
    return attempts + 1]],
  again = [[
    if entry == ARGV[2] then set(redis.call("XADD", KEYS[1], "*", "job", ARGV[3]) .. " " .. ARGV[4]) end
    redis.call("HDEL", KEYS[2], ARGV[5])
    remove(ARGV[2])]],
  finish = ([[
    if entry == ARGV[2] then
      set(ARGV[3])
      redis.call("RPUSH", KEYS[3], ARGV[1])
      redis.call("EXPIRE", KEYS[3], %d)
    end
    redis.call("HDEL", KEYS[2], ARGV[4])
    remove(ARGV[2])]]):format(KEEP_SECONDS),
}

-- Renews the claim on each entry that is still this worker's, and returns the others.
local RENEW = WHEN_FULL
  .. [[
  local lost = {}
  for i = 3, #ARGV do
    local pending = redis.pcall("XPENDING", KEYS[1], ARGV[1], ARGV[i], ARGV[i], 1)[1]
    if pending and pending[2] == ARGV[2] then
      redis.call("XCLAIM", KEYS[1], ARGV[1], ARGV[2], 0, ARGV[i], "JUSTID")
    else
      lost[#lost + 1] = ARGV[i]
    end
  end
  return lost]]

---@class luagent.Queue
---@field redis luagent.Redis
---@field stream string
---@field cursor string Where the search for dead workers' jobs goes on.
local Queue = {}
Queue.__index = Queue

---@param url string
---@param patience number
---@return luagent.Queue
function M.open(url, patience)
  local redis = redis_clients.open(url, patience)
  return setmetatable({ redis = redis, stream = ("luagent:{%s}:jobs"):format(redis.name), cursor = "0" }, Queue)
end

---@param batch string
---@return string hash, string ended
function Queue:keys(batch)
  local hash = ("luagent:{%s}:batch:%s"):format(self.redis.name, batch)
  return hash, hash .. ":ended"
end

---@param name "submit"|"resubmit"|"withdraw"|"begin"|"spend"|"again"|"finish"
---@param batch string
---@param field string
---@return any
function Queue:change(name, batch, field, ...)
  local script = (name == "submit" and "" or WHEN_FULL) .. PRELUDE .. scripts[name]
  return self.redis:call(tables.join({ "EVAL", script, 3, self.stream, self:keys(batch) }, { field, ... }))
end

--- Sends a command of the group, which it makes if Redis has none, or has lost it.
---@param words any[]
---@return any
function Queue:in_group(words)
  local ok, reply = pcall(self.redis.call, self.redis, words)
  if ok then return reply end
  if not tostring(reply):find "NOGROUP" then error(reply, 0) end
  local create = WHEN_FULL .. 'return redis.call("XGROUP", "CREATE", KEYS[1], ARGV[1], 0, "MKSTREAM")'
  local made, problem = pcall(self.redis.call, self.redis, { "EVAL", create, 1, self.stream, GROUP })
  if not made and not tostring(problem):find "BUSYGROUP" then error(problem, 0) end
  return self.redis:call(words)
end

---@param entries table[]
---@return { entry: string, text: string, job: any }[]
local function decode(entries)
  return tables.map(
    entries,
    function(each)
      return each and each[2] and { entry = each[1], text = each[2][2], job = json.try_decode(each[2][2]) } or nil
    end
  )
end

--- New jobs, after a short wait at most.
---@param consumer string
---@param count integer
function Queue:read(consumer, count)
  local reply =
    self:in_group { "XREADGROUP", "GROUP", GROUP, consumer, "COUNT", count, "BLOCK", 500, "STREAMS", self.stream, ">" }
  return decode(reply and reply[1][2] or {})
end

--- Jobs whose workers have not renewed them for `lease` seconds.
---@param consumer string
---@param count integer
---@param lease number
function Queue:claim(consumer, count, lease)
  local reply =
    self:in_group { "XAUTOCLAIM", self.stream, GROUP, consumer, math.ceil(lease * 1000), self.cursor, "COUNT", count }
  self.cursor = reply[1]
  return decode(reply[2])
end

---@param consumer string
---@param entries string[]
---@return string[] lost
function Queue:renew(consumer, entries)
  return self.redis:call(tables.join({ "EVAL", RENEW, 1, self.stream, GROUP, consumer }, entries))
end

--- Removes the names of workers that hold no job and have been silent for `seconds`.
---@param seconds number
function Queue:sweep(seconds)
  self:in_group {
    "EVAL",
    WHEN_FULL
      .. [[
    for _, each in ipairs(redis.call("XINFO", "CONSUMERS", KEYS[1], ARGV[1])) do
      if each[4] == 0 and each[6] >= tonumber(ARGV[2]) then redis.call("XGROUP", "DELCONSUMER", KEYS[1], ARGV[1], each[2]) end
    end]],
    1,
    self.stream,
    GROUP,
    math.ceil(seconds * 1000),
  }
end

return M
