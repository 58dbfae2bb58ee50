--- Reads the URL of a Redis server: redis://[[USER]:PASSWORD@]HOST[:PORT]/NAME[?db=N].
local errors = require "luagent.base.errors"

local M = {}

local DEFAULT_PORT = 6379
local MAX_PORT = 65535

---@class luagent.RedisUrl
---@field host string
---@field port integer
---@field name string The path, which names a queue or a store.
---@field user? string
---@field password? string
---@field db? string The number of the database.

--- Undoes percent-encoding.
---@param text string
---@return string? decoded Nil if the text is empty.
local function percent_decode(text)
  if text == "" then return nil end
  return (text:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end))
end

--- Reads HOST[:PORT], where an IPv6 host is in brackets.
---@param address string
---@return string? host Nil if the address is malformed.
---@return integer? port
local function parse_address(address)
  local host, digits = address:match "^%[([%x:]+)%]:?(%d*)$"
  if not host then
    host, digits = address:match "^([%w_.-]+):?(%d*)$"
  end
  if not host then return nil end
  local port = tonumber(digits) or DEFAULT_PORT
  if port > MAX_PORT then return nil end
  return host, math.tointeger(port)
end

---@param url string
---@return luagent.RedisUrl? parts Nil if the URL is malformed.
local function split(url)
  local authority, name, query = url:match "^redis://(.*)/([%w_.-]+)(%??[%w=]*)$"
  if not authority then return nil end
  local db = query:match "^%?db=(%d+)$"
  if query ~= "" and not db then return nil end

  local login, address = authority:match "^(.*)@(.*)$"
  local host, port = parse_address(address or authority)
  if not host then return nil end
  local user, password = (login or ""):match "^([^:]*):?(.*)$"
  return {
    host = host,
    port = port,
    name = name,
    user = percent_decode(user),
    password = percent_decode(password),
    db = db,
  }
end

--- The parts of a URL. Raises an `options` error if it is wrong; that never quotes the URL, which may hold a password.
---@param url string
---@return luagent.RedisUrl
function M.parse(url)
  url = tostring(url)
  if url:find "^rediss:" then
    errors.raise(
      "options",
      "rediss:// is not supported: reach Redis through a TLS tunnel such as stunnel, with redis://"
    )
  end
  local parts = split(url)
  if not parts then
    errors.raise("options", "the Redis URL must look like redis://[[USER]:PASSWORD@]HOST[:PORT]/NAME[?db=N]")
  end
  ---@cast parts -nil
  -- Other clients read redis://HOST/3 as database 3.
  local name = parts.name
  if name:find "^%d+$" and not parts.db then
    errors.raise("options", "in the Redis URL, /%s would be a name, not a database: write /NAME?db=%s", name, name)
  end
  return parts
end

return M
