--- `agent.stores`: places to keep transcripts, for `session_store` and `agent.sessions`.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local typecheck = require "luagent.base.typecheck"
local uv = require "luv"

local folder_stores = lazy "luagent.store.folder"
local redis = lazy "luagent.system.redis"

---@class luagent.stores
local M = {}

--- Transcripts in a folder, such as a shared mount.
---@param path string
---@return luagent.Store
function M.folder(path)
  typecheck.check(path, "string", "the folder")
  return folder_stores.new(path)
end

--- A list for each transcript, a set of subpaths for each conversation, and an index: of all, and by id.
---@class luagent.RedisStore: luagent.Store
---@field redis luagent.Redis
local Redis = {}
Redis.__index = Redis

-- How long a writer that has gone silent keeps a conversation from others.
local LEASE_SECONDS = 30

-- A hold is a hash with its writer's token and the end of its lease. A writer whose lease has run out keeps the
-- conversation unless another has taken it meanwhile.
-- KEYS: the hold. ARGV: the token, the lease in seconds, and "take" or "renew".
local HOLD = [[
  local now = tonumber(redis.call("TIME")[1])
  local token, lease_end = unpack(redis.call("HMGET", KEYS[1], "token", "lease_end"))
  local is_free = ARGV[3] == "take" and (not token or tonumber(lease_end) < now)
  if token ~= ARGV[1] and not is_free then return false end
  redis.call("HSET", KEYS[1], "token", ARGV[1], "lease_end", now + ARGV[2])
  return redis.call("EXPIRE", KEYS[1], 7 * 24 * 3600)]]

local RELEASE = [[if redis.call("HGET", KEYS[1], "token") == ARGV[1] then redis.call("DEL", KEYS[1]) end]]

-- KEYS: the list, the subpaths, the index, the projects of this id, a mark of this write, the hold.
-- ARGV: the project, the id, the subpath, the time, the writer's token, and then the lines.
local APPEND = [[
  if ARGV[5] ~= "" and redis.call("HGET", KEYS[6], "token") ~= ARGV[5] then return "lost" end
  if not redis.call("SET", KEYS[5], 1, "NX", "EX", 600) then return end
  for i = 6, #ARGV do redis.call("RPUSH", KEYS[1], ARGV[i]) end
  if ARGV[3] ~= "" then return redis.call("SADD", KEYS[2], ARGV[3]) end
  redis.call("HSET", KEYS[3], ARGV[1] .. "/" .. ARGV[2], ARGV[4])
  redis.call("HSET", KEYS[4], ARGV[1] .. "/" .. ARGV[2], ARGV[4])]]

---@param ... string
---@return string
function Redis:key(...) return ("luagent:{%s}:store:1:%s"):format(self.redis.name, table.concat({ ... }, ":")) end

---@param key luagent.StoreKey
---@param subpath? string
---@return string
function Redis:lines_key(key, subpath) return self:key("lines", json.encode { key.project, key.session_id, subpath }) end

--- The same list, tried again after a failure, has the same mark and is not written twice.
local marks = setmetatable({}, { __mode = "k" })

function Redis:append(key, lines, hold)
  if not lines[1] then return end
  marks[lines] = marks[lines] or core.uuid()
  local seconds, microseconds = uv.gettimeofday()
  local keys = {
    self:lines_key(key, key.subpath),
    self:key("subpaths", key.project, key.session_id),
    self:key "index",
    self:key("id", key.session_id),
    self:key("write", marks[lines], self:lines_key(key, key.subpath)),
    self:key("hold", key.session_id),
  }
  local time = ("%d.%06d"):format(seconds, microseconds)
  local token = hold and (hold --[[@as table]]).token or ""
  local arguments = { key.project, key.session_id, key.subpath or "", time, token }
  local reply = self.redis:call(tables.join({ "EVAL", APPEND, #keys }, keys, arguments, lines))
  if reply == "lost" then error(errors.conflict(key.session_id), 0) end
  marks[lines] = nil
end

function Redis:hold(key)
  local hold_key, token = self:key("hold", key.session_id), core.uuid()
  local function claim(how) return self.redis:call { "EVAL", HOLD, 1, hold_key, token, LEASE_SECONDS, how } end
  if not claim "take" then return nil end
  local renewal = task.start({}, function()
    repeat
      task.sleep(LEASE_SECONDS / 4)
      local reached, kept = pcall(claim, "renew")
    until reached and not kept
  end)
  local function close()
    renewal:cancel()
    self.redis:call { "EVAL", RELEASE, 1, hold_key, token }
  end
  return { token = token, close = close }
end

function Redis:load(key)
  local lines = self.redis:call { "LRANGE", self:lines_key(key, key.subpath), 0, -1 }
  return lines[1] and lines
end

---@param index string
---@param project? string
---@return luagent.StoreEntry[]
function Redis:entries(index, project)
  local flat, found = self.redis:call { "HGETALL", index }, {}
  for i = 1, #flat, 2 do
    local its, id = flat[i]:match "^(.*)/(.*)$"
    found[#found + 1] = (project or its) == its
        and { project = its, session_id = id, modified = json.decode(flat[i + 1]) }
      or nil
  end
  return found
end

function Redis:list(project) return self:entries(self:key "index", project) end

---@param session_id string
---@return luagent.StoreEntry[]
function Redis:find(session_id) return self:entries(self:key("id", session_id)) end

function Redis:subpaths(key) return self.redis:call { "SMEMBERS", self:key("subpaths", key.project, key.session_id) } end

function Redis:delete(key)
  for _, index in ipairs { self:key "index", self:key("id", key.session_id) } do
    self.redis:call { "HDEL", index, key.project .. "/" .. key.session_id }
  end
  local parts = tables.map(self:subpaths(key), function(subpath) return self:lines_key(key, subpath) end)
  self.redis:call(tables.join({ "DEL", self:lines_key(key), self:key("subpaths", key.project, key.session_id) }, parts))
end

--- By URL: a store is never closed, so those of one URL share their connections.
---@type table<string, luagent.Redis>
local clients = {}

--- Transcripts in Redis, under the name in the URL. They do not expire.
---@param url string
---@return luagent.Store
function M.redis(url)
  clients[url] = clients[url] or redis.open(url, 5)
  return setmetatable({ redis = clients[url] }, Redis)
end

return M
