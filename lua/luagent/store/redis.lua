--- Transcripts in Redis. Each key starts with `luagent:{NAME}:store:1:`, and goes on:
---
---     lines:[PROJECT,ID,SUBPATH]   a list: the lines of one transcript
---     subpaths:PROJECT:ID          a set: the subpaths of one conversation
---     index                        a hash: when each main transcript was last written, by PROJECT/ID
---     id:ID                        a hash: the same, for one id
---     hold:ID                      a hash: the writer's token, and the end of its lease
---     write:WRITE_ID:LINES_KEY     a string that expires: this write has been done
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local redis_clients = require "luagent.system.redis"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local uv = require "luv"

local M = {}

-- How long a writer that has gone silent keeps a conversation from others.
local LEASE_SECONDS = 30

-- How long a command waits for a Redis that has been lost.
local PATIENCE_SECONDS = 5

-- Takes or renews a hold, and returns false if it is another writer's. A writer whose lease has run out keeps the
-- conversation unless another has taken it meanwhile.
local HOLD = [[
  local hold = KEYS[1]
  local token, lease_seconds, action = unpack(ARGV)
  local now = tonumber(redis.call("TIME")[1])
  local holder, lease_end = unpack(redis.call("HMGET", hold, "token", "lease_end"))
  local may_take = action == "take" and (not holder or tonumber(lease_end) < now)
  if holder ~= token and not may_take then return false end
  redis.call("HSET", hold, "token", token, "lease_end", now + lease_seconds)
  return redis.call("EXPIRE", hold, 7 * 24 * 3600)]]

-- Removes a hold, unless another writer has taken it.
local RELEASE = [[
  local hold = KEYS[1]
  local token = ARGV[1]
  if redis.call("HGET", hold, "token") == token then redis.call("DEL", hold) end]]

-- Adds the lines that follow the five named arguments. Returns "lost" if another writer has taken the hold.
local APPEND = [[
  local lines, subpaths, index, id_index, write_done, hold = unpack(KEYS)
  local project, id, subpath, time, token = unpack(ARGV, 1, 5)
  if token ~= "" and redis.call("HGET", hold, "token") ~= token then return "lost" end
  local is_first_try = redis.call("SET", write_done, 1, "NX", "EX", 600)
  if not is_first_try then return end
  for i = 6, #ARGV do redis.call("RPUSH", lines, ARGV[i]) end
  if subpath ~= "" then return redis.call("SADD", subpaths, subpath) end
  redis.call("HSET", index, project .. "/" .. id, time)
  redis.call("HSET", id_index, project .. "/" .. id, time)]]

---@class luagent.RedisHold: luagent.Hold
---@field token string Internal. It tells this writer from others.

---@class luagent.RedisStore: luagent.Store
---@field redis luagent.Redis Internal. The client.
local Redis = {}
Redis.__index = Redis

--- By URL. A store is never closed, so the stores of one URL share their connections.
---@type table<string, luagent.Redis>
local clients = {}

---@param url string
---@return luagent.RedisStore
function M.new(url)
  if not clients[url] then clients[url] = redis_clients.open(url, PATIENCE_SECONDS) end
  return setmetatable({ redis = clients[url] }, Redis)
end

--- The name of one of this store's keys in Redis.
---@param ... string The parts after the store's prefix.
---@return string
---@nodoc
function Redis:key(...) return ("luagent:{%s}:store:1:%s"):format(self.redis.name, table.concat({ ... }, ":")) end

---@param key luagent.StoreKey
---@param subpath? string
---@return string
---@nodoc
function Redis:lines_key(key, subpath) return self:key("lines", json.encode { key.project, key.session_id, subpath }) end

---@param key luagent.StoreKey
---@return string
---@nodoc
function Redis:subpaths_key(key) return self:key("subpaths", key.project, key.session_id) end

--- The id of each write that has not succeeded yet, by its list of lines. The same list, tried again after a failure,
--- has the same id and so is not written twice.
---@type table<string[], string>
local write_ids = setmetatable({}, { __mode = "k" })

--- Adds lines to a transcript. Raises `conflict` if another writer has taken the hold.
---@param key luagent.StoreKey
---@param lines string[]
---@param hold? luagent.RedisHold
function Redis:append(key, lines, hold)
  if not lines[1] then return end
  if not write_ids[lines] then write_ids[lines] = core.uuid() end
  local lines_key = self:lines_key(key, key.subpath)
  local keys = {
    lines_key,
    self:subpaths_key(key),
    self:key "index",
    self:key("id", key.session_id),
    self:key("write", write_ids[lines], lines_key),
    self:key("hold", key.session_id),
  }
  local seconds, microseconds = uv.gettimeofday()
  local time = ("%d.%06d"):format(seconds, microseconds)
  local token = hold and hold.token or ""
  local arguments = { key.project, key.session_id, key.subpath or "", time, token }
  local reply = self.redis:call(tables.join({ "EVAL", APPEND, #keys }, keys, arguments, lines))
  if reply == "lost" then error(errors.conflict(key.session_id), 0) end
  write_ids[lines] = nil
end

--- Takes a lease on a conversation, and renews it until the hold is closed.
---@param key luagent.StoreKey
---@return luagent.RedisHold? hold Nil if another writer has the conversation.
function Redis:hold(key)
  local hold_key = self:key("hold", key.session_id)
  local token = core.uuid()

  ---@param action "take"|"renew"
  ---@return any is_ours
  local function claim(action) return self.redis:call { "EVAL", HOLD, 1, hold_key, token, LEASE_SECONDS, action } end

  local function renew_until_lost()
    repeat
      task.sleep(LEASE_SECONDS / 4)
      local reached_redis, is_ours = pcall(claim, "renew")
    until reached_redis and not is_ours
  end

  if not claim "take" then return nil end
  local renewal = task.start({}, renew_until_lost)
  local function close()
    renewal:cancel()
    self.redis:call { "EVAL", RELEASE, 1, hold_key, token }
  end
  return { token = token, close = close }
end

--- Reads a transcript.
---@param key luagent.StoreKey
---@return string[]? lines Nil if there is no such transcript.
function Redis:load(key)
  local lines = self.redis:call { "LRANGE", self:lines_key(key, key.subpath), 0, -1 }
  if not lines[1] then return nil end
  return lines
end

---@param index_key string
---@param only_project? string
---@return luagent.StoreEntry[]
---@nodoc
function Redis:read_index(index_key, only_project)
  local names_and_times = self.redis:call { "HGETALL", index_key }
  local found = {}
  for i = 1, #names_and_times, 2 do
    local project, id = names_and_times[i]:match "^(.*)/(.*)$"
    if not only_project or project == only_project then
      table.insert(found, { project = project, session_id = id, modified = json.decode(names_and_times[i + 1]) })
    end
  end
  return found
end

--- The main transcripts, of one project or of all.
---@param project? string
---@return luagent.StoreEntry[]
function Redis:list(project) return self:read_index(self:key "index", project) end

--- The main transcripts with an id, from every project.
---@param session_id string
---@return luagent.StoreEntry[]
function Redis:find(session_id) return self:read_index(self:key("id", session_id)) end

--- The subpaths of a conversation's other transcripts, such as its subagents'.
---@param key luagent.StoreKey
---@return string[]
function Redis:subpaths(key) return self.redis:call { "SMEMBERS", self:subpaths_key(key) } end

--- Removes a conversation with its subpaths.
---@param key luagent.StoreKey
function Redis:delete(key)
  local name_in_index = key.project .. "/" .. key.session_id
  self.redis:call { "HDEL", self:key "index", name_in_index }
  self.redis:call { "HDEL", self:key("id", key.session_id), name_in_index }
  local command = { "DEL", self:lines_key(key), self:subpaths_key(key) }
  for _, subpath in ipairs(self:subpaths(key)) do
    table.insert(command, self:lines_key(key, subpath))
  end
  self.redis:call(command)
end

return M
