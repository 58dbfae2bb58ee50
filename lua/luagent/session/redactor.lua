--- The wire as text that is safe to log or to keep.
local json = require "luagent.base.json"
local tables = require "luagent.base.tables"

local M = {}

local HIDDEN = "[redacted]"
local SHORTEST_SECRET = 8

-- Members that hold configuration, in which any text may be a credential.
local opaque = tables.set "env headers args settings effective managedSettings account apiKeyHelper"

local SECRET_WORDS = tables.set "KEY TOKEN PAT PASS PWD AUTH DSN"

---@param name any
---@return boolean
local function names_secret(name)
  for word in (tostring(name):match "^[%u%d]+_[%u%d_]+$" or ""):gmatch "%u+" do
    if SECRET_WORDS[word] then return true end
  end
  name = tostring(name):lower()
  return (
    name:find "secret"
    or name:find "passw"
    or name:find "api.?key$"
    or name:find "access.?key"
    or name:find "authorization"
    or name:find "cookie"
    or name:find "credential"
    or name:find "webhook"
    or name:find "pass$" and name ~= "bypass"
    or name:find "token$" and name ~= "progresstoken"
  ) ~= nil
end

--- Notes a credential under the first of its names.
---@param found table<string, string>
---@param secret? string
---@param name any
local function learn(found, secret, name)
  name = tostring(name):gsub("[^%w_-]", "_")
  if secret and #secret >= SHORTEST_SECRET and (not found[secret] or name < found[secret]) then found[secret] = name end
end

---@param value any
---@param hide boolean
---@param found? table<string, string>
---@param name? any
---@return any
local function redact(value, hide, found, name)
  if type(value) == "string" and found then
    learn(found, value:match "^[%w+]+://[^/:@]*:([^/]+)@", name)
    learn(found, hide and value:match "^%a+ (%S+)$" or nil, name)
    learn(found, hide and value or nil, name)
  end
  if type(value) == "string" and hide then return HIDDEN end
  if type(value) ~= "table" then return value end
  local copy = setmetatable({}, getmetatable(value))
  for key, member in pairs(value) do
    local secret = hide or names_secret(key) or key == "headers" or not found and opaque[key]
    copy[key] = redact(member, secret or false, found, key)
    if key == "url" and type(copy[key]) == "string" then
      copy[key] = copy[key]:gsub("//[^/@]*@", "//" .. HIDDEN .. "@"):gsub("%?.*", "?" .. HIDDEN)
    end
  end
  return copy
end

---@class luagent.Redactor
---@field secrets { form: string, pattern: string, mark: string }[] Longest first.
---@field by_mark table<string, string> Each as it is written inside JSON text.
local Redactor = {}
Redactor.__index = Redactor

--- Learns the credentials in some configuration, to hide them wherever else they turn up.
---@param ... table
---@return luagent.Redactor
function M.redactor(...)
  local found = {}
  redact({ ... }, false, found)
  local self, secrets = setmetatable({ secrets = {}, by_mark = {} }, Redactor), tables.keys(found)
  table.sort(secrets, function(a, b) return #a > #b or #a == #b and a < b end)
  for _, secret in ipairs(secrets) do
    local mark, escaped = ("[redacted %s]"):format(found[secret]), json.encode(secret):sub(2, -2)
    while self.by_mark[mark] do
      mark = mark:sub(1, -2) .. "+]"
    end
    self.by_mark[mark] = escaped
    for _, form in ipairs { escaped, escaped ~= secret and secret or nil } do
      table.insert(self.secrets, { form = form, pattern = form:gsub("%p", "%%%0"), mark = mark })
    end
  end
  return self
end

--- JSON text with the credentials put back that go by the same names now.
---@param line string
---@return string
function Redactor:restore(line) return (line:gsub("%[redacted [%w_+-]+%]", self.by_mark)) end

---@param text string
---@return string
function Redactor:text(text)
  for _, secret in ipairs(self.secrets) do
    text = text:gsub(secret.pattern, secret.mark)
  end
  return (text:gsub("sk%-ant%-[%w_-]+", HIDDEN))
end

--- The same, for text that may have been cut off in the middle of a credential.
---@param text string
---@return string
function Redactor:unfinished_text(text)
  text = self:text(text)
  for _, secret in ipairs(self.secrets) do
    for length = #secret.form - 1, SHORTEST_SECRET, -1 do
      if text:sub(-length) == secret.form:sub(1, length) then return text:sub(1, -length - 1) .. HIDDEN end
    end
  end
  return text
end

--- Redacts each string of a decoded value, in place.
---@param value any
---@return any
function Redactor:strings(value)
  for key, member in pairs(type(value) == "table" and value or {}) do
    value[key] = self:strings(member)
  end
  return type(value) == "string" and self:text(value) or value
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
  -- A credential may be split between deltas. Their text comes again, whole, with the finished block.
  local delta = frame.type == "stream_event" and type(frame.event) == "table" and frame.event.delta
  if delta and frame.event.type == "content_block_delta" then return ("(a delta, in %d bytes)"):format(#line) end
  line = line:gsub("\n$", "")
  -- Only inside strings: a credential may also read as a number.
  return self:text(line) == line and line or json.encode(self:strings(json.decode(line)))
end

return M
