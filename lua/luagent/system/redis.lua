--- A Redis client that outlasts a restart of the server. A command may be sent twice, so each must bear that.
local core = require "luagent.core"
local demoted = require("luagent.base.tables").set "READONLY MASTERDOWN UNBLOCKED"
local errors = require "luagent.base.errors"
local lazy = require "luagent.base.lazy"
local log = require "luagent.base.log"
local passing = require("luagent.base.tables").set "LOADING OOM BUSY READONLY MISCONF MASTERDOWN UNBLOCKED"
local task = require "luagent.task"
local uv = require "luv"

local native_redis = lazy "luagent.native.redis"

local M = {}

-- Refusals that a server gets over.

-- Refusals from a server that has become a replica. Its name may lead to the new primary now, so the connection is
-- not used again.

local CLUSTER = "it is a node of a Redis Cluster, which luagent does not support; use a single server"
local NO_RIGHT =
  "its ACL does not let this user do that; luagent needs scripts, streams, lists, sets and hashes on luagent:*"

--- What to add to a refusal, by how it starts.
local causes = { MOVED = CLUSTER, ASK = CLUSTER, CROSSSLOT = CLUSTER, CLUSTERDOWN = CLUSTER, NOPERM = NO_RIGHT }

local SILENCE_SECONDS, MOST_LINKS = 15, 8

---@class luagent.Redis
---@field name string The path of its URL.
---@field where string For messages: it has no password.
---@field host string
---@field port integer
---@field greetings string[][]
---@field patience number Seconds for which a lost server is waited for.
---@field spare table[] Connections that are open and unused. Each serves one command at a time.
---@field busy integer
---@field freed luagent.Signal
---@field reached? boolean
---@field lost_at? number When it was last found to be gone.
local Redis = {}
Redis.__index = Redis

---@param link table
local function drop(link)
  if link.poll then task.close_handle(link.poll) end
  if link.native then link.native:close() end
  link.poll, link.native = nil, nil
end

---@param link table
---@param what "r"|"w"
---@return boolean ready
local function await(link, what)
  local signal, ready, deadline = {}, false, core.now() + SILENCE_SECONDS
  link.poll:start(what, function()
    ready = true
    link.poll:stop()
    task.notify(signal)
  end)
  while not ready and core.now() < deadline do
    task.wait(signal, deadline)
  end
  return ready
end

--- Returns "reply" or "error" and the value; or nil and why the connection is lost.
---@param link table
---@param words (string|number)[]
---@return string?, any
local function exchange(link, words)
  local bytes, sent, kind = link.native:format(words), 0, "more"
  local value
  repeat
    sent, value = link.native:send(bytes, sent)
    if not sent then return nil, value end
    if sent < #bytes and not await(link, "w") then return nil, "it takes nothing" end
  until sent == #bytes
  while kind == "more" do
    if not await(link, "r") then return nil, "it does not answer" end
    kind, value = link.native:receive()
  end
  return kind, value
end

---@param link table
---@return string?, any
function Redis:connect(link)
  local signal, problem, found = {}, nil, nil
  uv.getaddrinfo(self.host, nil, { socktype = "stream" }, function(err, addresses)
    problem, found = err, addresses or {}
    task.notify(signal)
  end)
  while not found do
    task.wait(signal)
  end
  local kind, value = nil, problem
  for _, address in ipairs(found) do
    drop(link)
    link.native, value = native_redis(address.addr, self.port)
    link.poll = link.native and uv.new_poll(value)
    for _, words in ipairs(link.native and self.greetings or {}) do
      kind, value = exchange(link, words)
      if kind ~= "reply" then break end
    end
    if kind then break end
  end
  return kind, value
end

---@param words (string|number)[]
---@return string?, any
function Redis:try(words)
  while self.busy == MOST_LINKS do
    task.wait(self.freed)
  end
  local link, value = table.remove(self.spare) or {}, nil
  local kind = "reply" ---@type string?
  local sound = false
  local _ <close> = task.defer(function()
    self.busy = self.busy - 1
    if sound and not self.closed then
      table.insert(self.spare, link)
    else
      drop(link)
    end
    task.notify(self.freed)
  end)
  self.busy = self.busy + 1
  if not link.native then
    kind, value = self:connect(link)
  end
  if kind ~= "reply" then return kind, value end
  kind, value = exchange(link, words)
  sound = kind == "reply" or kind == "error" and not demoted[value:match "^%u*"]
  return kind, value
end

--- Sends a command and returns the reply, in which nil is false.
---@param words (string|number)[]
---@return any
function Redis:call(words)
  local since, pause = core.now(), 0.02
  while true do
    if self.closed then errors.raise("cancelled", "the connection to Redis is closed") end
    local kind, value = self:try(words)
    self.reached = self.reached or kind ~= nil
    if kind == "reply" then return value end
    if kind and not passing[value:match "^%u*"] then
      local cause = value:find "user executing the script" and NO_RIGHT or causes[value:match "^%u*"]
      errors.raise(
        "io",
        "Redis at %s refused %s: %s%s",
        self.where,
        words[1],
        value,
        cause and " (" .. cause .. ")" or ""
      )
    end
    if not self.reached or core.now() - since > self.patience then
      errors.raise("io", "cannot reach Redis at %s: %s", self.where, value)
    end
    if pause > 0.1 and pause < 0.2 then log.warn("waiting for Redis at %s: %s", self.where, value) end
    self.lost_at = core.now()
    task.sleep(pause)
    pause = math.min(pause * 2, 1)
  end
end

function Redis:close()
  self.closed = true
  while self.spare[1] do
    drop(table.remove(self.spare))
  end
end

---@param text? string
---@return string?
local function unescape(text)
  return text and text ~= "" and text:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end) or nil
end

--- A client for redis://[[USER]:PASSWORD@]HOST[:PORT]/NAME[?db=N]. It connects when it is first used.
---@param url string
---@param patience number
---@return luagent.Redis
function M.open(url, patience)
  if tostring(url):find "^rediss:" then
    errors.raise(
      "options",
      "rediss:// is not supported: reach Redis through a TLS tunnel such as stunnel, with redis://"
    )
  end
  local authority, name, query = tostring(url):match "^redis://(.*)/([%w_.-]+)(%??[%w=]*)$"
  local login, address = (authority or ""):match "^(.*)@(.*)$"
  local host, port = (address or authority or ""):match "^%[([%x:]+)%]:?(%d*)$"
  if not host then
    host, port = (address or authority or ""):match "^([%w_.-]+):?(%d*)$"
  end
  if not host or query ~= "" and not query:find "^%?db=%d+$" or (tonumber(port) or 1) > 65535 then
    errors.raise("options", "the Redis URL must look like redis://[[USER]:PASSWORD@]HOST[:PORT]/NAME[?db=N]")
  end
  if name:find "^%d+$" and query == "" then
    errors.raise("options", "in the Redis URL, /%s would be a name, not a database: write /NAME?db=%s", name, name)
  end
  local user, password = (login or ""):match "^([^:]*):?(.*)$"
  password = unescape(password) or os.getenv "LUAGENT_REDIS_PASSWORD"
  local greetings = { password and password ~= "" and { "AUTH", unescape(user) or "default", password } or { "PING" } }
  greetings[2] = query ~= "" and { "SELECT", query:match "%d+" } or nil
  port = math.tointeger(tonumber(port)) or 6379
  local where = ("%s:%d"):format(host, port)
  return setmetatable({
    name = name,
    host = host,
    port = port,
    where = where,
    greetings = greetings,
    patience = patience,
    spare = {},
    busy = 0,
    freed = {},
  }, Redis)
end

return M
