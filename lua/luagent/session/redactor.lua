--- The wire as text that is safe to log or to keep.
local json = require "luagent.base.json"
local tables = require "luagent.base.tables"

local M = {}

local HIDDEN = "[redacted]"
local SHORTEST_SECRET = 8

-- Members that hold configuration, in which any text may be a credential.
local CONFIGURATION = tables.set "env headers args settings effective managedSettings account apiKeyHelper"

-- Words that mark a credential in a name such as GITHUB_PAT.
local SECRET_WORDS = tables.set "KEY TOKEN PAT PASS PWD AUTH DSN"

-- Patterns that mark one in any name, in lower case; and names that match these and hold none.
local SECRET_PATTERNS = {
  "secret",
  "passw",
  "api.?key$",
  "access.?key",
  "authorization",
  "cookie",
  "credential",
  "webhook",
  "pass$",
  "token$",
}
local HARMLESS_NAMES = tables.set "bypass progresstoken"

--- Whether a member or a variable is named like a credential.
---@param key any
---@return boolean
local function names_secret(key)
  local name = tostring(key)
  local is_in_capitals = name:find "^[%u%d]+_[%u%d_]+$"
  for word in (is_in_capitals and name or ""):gmatch "%u+" do
    if SECRET_WORDS[word] then return true end
  end
  name = name:lower()
  if HARMLESS_NAMES[name] then return false end
  for _, pattern in ipairs(SECRET_PATTERNS) do
    if name:find(pattern) then return true end
  end
  return false
end

--- Notes a credential under the first of its names, in alphabetical order.
---@param found table<string, string> Names, by credential.
---@param secret? string
---@param key any
local function note_secret(found, secret, key)
  if not secret or #secret < SHORTEST_SECRET then return end
  local name = tostring(key):gsub("[^%w_-]", "_")
  if not found[secret] or name < found[secret] then found[secret] = name end
end

--- Finds the credentials in some configuration.
---@param record table
---@param found table<string, string> Is added to.
---@param within { secret?: boolean } Whether all of the record is one.
local function find_secrets(record, found, within)
  for key, value in pairs(record) do
    local is_secret = within.secret or names_secret(key) or key == "headers"
    if type(value) == "table" then
      find_secrets(value, found, { secret = is_secret })
    elseif type(value) == "string" then
      local password_in_url = value:match "^[%w+]+://[^/:@]*:([^/]+)@"
      note_secret(found, password_in_url, key)
      if is_secret then
        local token_after_scheme = value:match "^%a+ (%S+)$"
        note_secret(found, token_after_scheme, key)
        note_secret(found, value, key)
      end
    end
  end
end

--- A copy of a value in which every string is hidden.
---@param value any
---@return any
local function all_hidden(value)
  if type(value) == "string" then return HIDDEN end
  if type(value) ~= "table" then return value end
  local copy = setmetatable({}, getmetatable(value))
  for key, member in pairs(value) do
    copy[key] = all_hidden(member)
  end
  return copy
end

--- A copy of a frame without its configuration, and without the parts of URLs that may hold a credential.
---@param value any
---@return any
local function without_configuration(value)
  if type(value) ~= "table" then return value end
  local copy = setmetatable({}, getmetatable(value))
  for key, member in pairs(value) do
    if CONFIGURATION[key] or names_secret(key) then
      copy[key] = all_hidden(member)
    elseif key == "url" and type(member) == "string" then
      copy[key] = member:gsub("//[^/@]*@", "//" .. HIDDEN .. "@"):gsub("%?.*", "?" .. HIDDEN)
    else
      copy[key] = without_configuration(member)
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
function M.new(...)
  local found = {}
  find_secrets({ ... }, found, {})
  local longest_first = tables.keys(found)
  table.sort(longest_first, function(a, b) return #a > #b or #a == #b and a < b end)

  local self = setmetatable({ secrets = {}, by_mark = {} }, Redactor)
  for _, secret in ipairs(longest_first) do
    local mark = ("[redacted %s]"):format(found[secret])
    while self.by_mark[mark] do
      mark = mark:sub(1, -2) .. "+]"
    end
    local as_in_json = json.encode(secret):sub(2, -2)
    self.by_mark[mark] = as_in_json
    local forms = as_in_json == secret and { secret } or { as_in_json, secret }
    for _, form in ipairs(forms) do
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
---@param direction "sent"|"read"
---@return string
function Redactor:line(line, direction)
  local frame = json.try_decode(line)
  if type(frame) ~= "table" then
    -- The only line that we send and that is not JSON is the environment for a remote command.
    if direction == "sent" then return ("(%d bytes for the command)"):format(#line) end
    return self:text(line)
  end
  local may_hold_configuration = frame.type == (direction == "sent" and "control_request" or "control_response")
  if may_hold_configuration then line = json.encode(without_configuration(frame)) end
  -- A credential may be split between deltas. Their text comes again, whole, with the finished block.
  local delta = frame.type == "stream_event" and type(frame.event) == "table" and frame.event.delta
  if delta and frame.event.type == "content_block_delta" then return ("(a delta, in %d bytes)"):format(#line) end
  line = line:gsub("\n$", "")
  if self:text(line) == line then return line end
  -- A credential may also read as a number, so only strings are redacted.
  return json.encode(self:strings(json.decode(line)))
end

return M
