--- The wire as text that is safe to log or to keep.
local json = require "luagent.json"
local tables = require "luagent.tables"

local M = {}

local HIDDEN = "[redacted]"

-- Members that hold configuration, in which any text may be a credential.
local opaque = tables.set "env headers args settings effective managedSettings account apiKeyHelper"

---@param name any
---@return boolean
local function names_secret(name)
  name = tostring(name):lower()
  return (
    name:find "secret"
    or name:find "passw"
    or name:find "api.?key$"
    or name:find "access.?key"
    or name:find "authorization"
    or name:find "cookie"
    or name:find "credential"
    or name:find "token$" and name ~= "progresstoken"
  ) ~= nil
end

---@param value any
---@param hide boolean
---@param found? table<string, true>
---@return any
local function redact(value, hide, found)
  if type(value) == "string" and hide then
    if found and #value >= 8 then
      found[value], found[value:match "^%a+ (%S%S%S%S%S%S%S%S+)$" or value] = true, true
    end
    return HIDDEN
  end
  if type(value) ~= "table" then return value end
  local copy = setmetatable({}, getmetatable(value))
  for key, member in pairs(value) do
    local secret = hide or names_secret(key) or key == "headers" or not found and opaque[key]
    copy[key] = redact(member, secret or false, found)
    if key == "url" and type(copy[key]) == "string" then
      copy[key] = copy[key]:gsub("//[^/@]*@", "//" .. HIDDEN .. "@"):gsub("%?.*", "?" .. HIDDEN)
    end
  end
  return copy
end

---@class luagent.Redactor
---@field secrets string[] Patterns.
local Redactor = {}
Redactor.__index = Redactor

--- Learns the credentials in some configuration, to hide them wherever else they turn up.
---@param ... table
---@return luagent.Redactor
function M.redactor(...)
  local found = {}
  redact({ ... }, false, found)
  local secrets = tables.keys(found)
  table.sort(secrets, function(a, b) return #a > #b end)
  return setmetatable(
    { secrets = tables.map(secrets, function(secret) return (secret:gsub("%p", "%%%0")) end) },
    Redactor
  )
end

---@param text string
---@return string
function Redactor:text(text)
  for _, secret in ipairs(self.secrets) do
    text = text:gsub(secret, HIDDEN)
  end
  return (text:gsub("sk%-ant%-[%w_-]+", HIDDEN))
end

--- A line of the wire. Configuration travels in the host's requests and their replies, so only those lose
--- whole members.
---@param line string
---@param outgoing boolean
---@return string
function Redactor:line(line, outgoing)
  local frame = json.try_decode(line)
  if type(frame) ~= "table" then return outgoing and ("(%d bytes for the command)"):format(#line) or self:text(line) end
  if frame.type == (outgoing and "control_request" or "control_response") then
    line = json.encode(redact(frame, false))
  end
  return (self:text(line):gsub("\n$", ""))
end

return M
