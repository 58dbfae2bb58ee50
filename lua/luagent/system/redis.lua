--- A Redis client that outlasts a restart of the server. A command may be sent twice, so each must be safe to repeat.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local lazy = require "luagent.base.lazy"
local log = require "luagent.base.log"
local redis_url = require "luagent.system.redis_url"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local uv = require "luv"

local native_connect = lazy "luagent.native.redis"

local M = {}

-- The codes of refusals that a server gets over, so the command is sent again.
local TRANSIENT_CODES = tables.set "LOADING OOM BUSY READONLY MISCONF MASTERDOWN UNBLOCKED"

-- The codes of refusals from a server that has become a replica. Its name may lead to the new primary by then, so the
-- connection is not used again.
local REPLICA_CODES = tables.set "READONLY MASTERDOWN UNBLOCKED"

local CLUSTER_HINT = "it is a node of a Redis Cluster, which luagent does not support; use a single server"
local ACL_HINT =
  "its ACL does not let this user do that; luagent needs scripts, streams, lists, sets and hashes on luagent:*"

-- What to add to the message of a refusal, by its code.
local HINTS = {
  MOVED = CLUSTER_HINT,
  ASK = CLUSTER_HINT,
  CROSSSLOT = CLUSTER_HINT,
  CLUSTERDOWN = CLUSTER_HINT,
  NOPERM = ACL_HINT,
}

local MAX_CONNECTIONS = 8

-- A connection counts as lost if it takes or gives nothing for this long.
local SILENCE_SECONDS = 15

-- The pause before a command is sent again doubles each time, up to the maximum.
local FIRST_PAUSE_SECONDS = 0.02
local MAX_PAUSE_SECONDS = 1

-- A command warns once, when it has failed this many times.
local FAILURES_BEFORE_WARNING = 4

--- How a command ended. The value that goes with it is the reply; the server's refusal; or why the connection is lost.
---@alias luagent.RedisOutcome "reply"|"error"|"lost"

--- One connection, which serves one command at a time. It is empty while it is not open.
---@class luagent.RedisConnection
---@field native? any From luagent.native.redis.
---@field poll? any The luv handle that watches its descriptor.

---@class luagent.Redis
---@field name string The path of its URL.
---@field where string "HOST:PORT", for messages: it has no password.
---@field host string
---@field port integer
---@field handshake string[][] The commands that each new connection sends first.
---@field patience number Seconds for which a lost server is waited for.
---@field idle luagent.RedisConnection[] Connections that are open and unused.
---@field busy integer How many connections are in use.
---@field freed luagent.Signal Is notified when one of those is given back.
---@field reached? boolean The server has answered at least once. One that never has is not waited for.
---@field lost_at? number When it was last found to be gone.
---@field closed? boolean
local Redis = {}
Redis.__index = Redis

--- The first word of a refusal, such as "NOPERM".
---@param refusal string
---@return string
local function code_of(refusal) return refusal:match "^%u*" end

---@param connection luagent.RedisConnection
local function disconnect(connection)
  if connection.poll then task.close_handle(connection.poll) end
  if connection.native then connection.native:close() end
  connection.poll = nil
  connection.native = nil
end

--- Waits until a connection can be read or written.
---@param connection luagent.RedisConnection
---@param direction "r"|"w"
---@return boolean is_ready False after SILENCE_SECONDS.
local function wait_until_ready(connection, direction)
  local became_ready = {} ---@type luagent.Signal
  local is_ready = false
  local deadline = core.now() + SILENCE_SECONDS
  connection.poll:start(direction, function()
    is_ready = true
    connection.poll:stop()
    task.notify(became_ready)
  end)
  while not is_ready and core.now() < deadline do
    task.wait(became_ready, deadline)
  end
  return is_ready
end

--- Sends a command on an open connection, and reads the answer.
---@param connection luagent.RedisConnection
---@param words (string|number)[]
---@return luagent.RedisOutcome outcome
---@return any value
local function exchange(connection, words)
  local bytes = connection.native:format(words)
  local sent = 0
  while true do
    local total, problem = connection.native:send(bytes, sent)
    if not total then return "lost", problem end
    sent = total
    if sent == #bytes then break end
    if not wait_until_ready(connection, "w") then return "lost", "it takes nothing" end
  end
  while true do
    if not wait_until_ready(connection, "r") then return "lost", "it does not answer" end
    local outcome, value = connection.native:receive()
    if not outcome then return "lost", value end
    if outcome ~= "more" then return outcome, value end
  end
end

--- Looks up a host's addresses, while other tasks go on.
---@param host string
---@return { addr: string }[] addresses Empty on failure.
---@return string? problem
local function resolve(host)
  local resolved = {} ---@type luagent.Signal
  local addresses, problem
  uv.getaddrinfo(host, nil, { socktype = "stream" }, function(err, found)
    problem = err
    addresses = found or {}
    task.notify(resolved)
  end)
  while not addresses do
    task.wait(resolved)
  end
  return addresses, problem
end

--- Opens a connection to one address, and sends the handshake.
---@param connection luagent.RedisConnection
---@param address string
---@return luagent.RedisOutcome outcome "reply" if the connection is ready for commands.
---@return any value
function Redis:connect_to(connection, address)
  local native, fd_or_problem = native_connect(address, self.port)
  if not native then return "lost", fd_or_problem end
  connection.native = native
  connection.poll = uv.new_poll(fd_or_problem)
  for _, words in ipairs(self.handshake) do
    local outcome, value = exchange(connection, words)
    if outcome ~= "reply" then return outcome, value end
  end
  return "reply"
end

--- Opens a connection to the first of the host's addresses at which a server answers.
---@param connection luagent.RedisConnection
---@return luagent.RedisOutcome outcome "reply" if the connection is ready for commands.
---@return any value
function Redis:connect(connection)
  local addresses, problem = resolve(self.host)
  for _, address in ipairs(addresses) do
    disconnect(connection)
    local outcome, value = self:connect_to(connection, address.addr)
    if outcome ~= "lost" then return outcome, value end
    problem = value
  end
  return "lost", problem
end

--- Sends a command once, on an idle connection or a new one.
---@param words (string|number)[]
---@return luagent.RedisOutcome outcome
---@return any value
function Redis:send_once(words)
  while self.busy == MAX_CONNECTIONS do
    task.wait(self.freed)
  end
  local connection = table.remove(self.idle) or {}
  -- This stays false if the task is cancelled midway, when a reply may still be on its way.
  local is_reusable = false
  local _ <close> = task.defer(function()
    self.busy = self.busy - 1
    if is_reusable and not self.closed then
      table.insert(self.idle, connection)
    else
      disconnect(connection)
    end
    task.notify(self.freed)
  end)
  self.busy = self.busy + 1

  if not connection.native then
    local outcome, value = self:connect(connection)
    if outcome ~= "reply" then return outcome, value end
  end
  local outcome, value = exchange(connection, words)
  local is_replica = outcome == "error" and REPLICA_CODES[code_of(value)]
  is_reusable = outcome ~= "lost" and not is_replica
  return outcome, value
end

--- A refusal, with a hint if we know its likely cause.
---@param refusal string
---@return string
local function explain(refusal)
  local hint = HINTS[code_of(refusal)]
  -- When the ACL refuses a command inside a script, the code does not show it.
  if refusal:find "user executing the script" then hint = ACL_HINT end
  if not hint then return refusal end
  return ("%s (%s)"):format(refusal, hint)
end

--- Sends a command and returns the reply, in which nil is false. While the server is lost or refuses for a time, the
--- command is sent again, for up to `patience` seconds. Raises `io` after that, and for any other refusal.
---@param words (string|number)[]
---@return any
function Redis:call(words)
  local started = core.now()
  local pause = FIRST_PAUSE_SECONDS
  local failures = 0
  while true do
    if self.closed then errors.raise("cancelled", "the connection to Redis is closed") end
    local outcome, value = self:send_once(words)
    if outcome ~= "lost" then self.reached = true end
    if outcome == "reply" then return value end
    if outcome == "error" and not TRANSIENT_CODES[code_of(value)] then
      errors.raise("io", "Redis at %s refused %s: %s", self.where, words[1], explain(value))
    end
    if not self.reached or core.now() - started > self.patience then
      errors.raise("io", "cannot reach Redis at %s: %s", self.where, value)
    end

    failures = failures + 1
    if failures == FAILURES_BEFORE_WARNING then log.warn("waiting for Redis at %s: %s", self.where, value) end
    self.lost_at = core.now()
    task.sleep(pause)
    pause = math.min(pause * 2, MAX_PAUSE_SECONDS)
  end
end

--- Closes the idle connections at once, and each of the others when its command ends.
function Redis:close()
  self.closed = true
  while self.idle[1] do
    disconnect(table.remove(self.idle))
  end
end

--- The commands that a new connection sends first. There is always one, to show that the server answers.
---@param url luagent.RedisUrl
---@return string[][]
local function handshake_for(url)
  local commands = {}
  local password = url.password or os.getenv "LUAGENT_REDIS_PASSWORD"
  if password and password ~= "" then
    table.insert(commands, { "AUTH", url.user or "default", password })
  else
    table.insert(commands, { "PING" })
  end
  if url.db then table.insert(commands, { "SELECT", url.db }) end
  return commands
end

--- A client for redis://[[USER]:PASSWORD@]HOST[:PORT]/NAME[?db=N]. It connects when it is first used.
---@param url string
---@param patience number Seconds for which a lost server is waited for.
---@return luagent.Redis
function M.open(url, patience)
  local parts = redis_url.parse(url)
  return setmetatable({
    name = parts.name,
    host = parts.host,
    port = parts.port,
    where = ("%s:%d"):format(parts.host, parts.port),
    handshake = handshake_for(parts),
    patience = patience,
    idle = {},
    busy = 0,
    freed = {},
  }, Redis)
end

return M
