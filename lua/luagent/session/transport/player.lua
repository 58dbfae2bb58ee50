--- Plays the CLI's side of a recording, as far as the script keeps to its own.
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local log = require "luagent.base.log"
local own_hooks = require "luagent.claude.own_hooks"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local text = require "luagent.base.text"

local tool_results = lazy "luagent.mcp.result"

---@class luagent.Player: luagent.Deck
---@field tape luagent.Tape
---@field session luagent.Session
---@field entries table[]
---@field at integer The next entry.
---@field matched table<table, true>
---@field renamed table<string, string> Ids, as recorded and as they are now, both as JSON.
---@field flags? string[] Until they have been compared.
local Player = {}
Player.__index = Player

--- Where two values first differ, and each of them there.
---@return string?, any, any
local function difference(was, now, path)
  if type(was) == "table" and json.type(was) == json.type(now) then
    for _, key in ipairs(tables.keys(tables.merge(was, now))) do
      local at, old, new = difference(was[key], now[key], (math.type(key) and "%s[%d]" or "%s.%s"):format(path, key))
      if at then return at, old, new end
    end
  elseif was ~= now then
    return path, was, now
  end
end

--- The script's hooks, by event, without the time limits that the runtime works out for them.
---@param hooks? table
---@return table?
local function scripts_hooks(hooks)
  local kept = {}
  for event, groups in pairs(hooks or {}) do
    local first = groups[1]
    if not own_hooks.has(first.hookCallbackIds[1]) then kept[event] = { matcher = first.matcher } end
  end
  return kept
end

--- What an initialize request says of the script. The rest is the runtime's choice, or holds the paths and the habits
--- of one machine.
---@param request table
---@return table
local function scripts_part(request)
  local part = json.copy(request)
  part.settings = nil
  part.systemPromptSnapshot = part.systemPromptSnapshot or nil
  part.hooks = scripts_hooks(part.hooks)
  for _, manifest in pairs(part.sdkMcpServerManifests or {}) do
    for _, tool in ipairs(manifest.toolsListResult.tools) do
      tool._meta[tool_results.SIZE_KEY] = nil
    end
  end
  return part
end

---@param frame table
---@return string identity What tells it from the other frames that may be sent meanwhile.
---@return any content
local function essence(frame)
  if frame.type == "control_response" then
    return "the answer to " .. frame.response.request_id, frame.response.response or frame.response.error
  end
  if frame.type == "user" then
    return "the prompt", tables.merge(frame.message, { verbatim = frame.client_composed })
  end
  if frame.type ~= "control_request" then return frame.type, nil end
  local request = frame.request
  return "the request " .. request.subtype, request.subtype == "initialize" and scripts_part(request) or request
end

--- What the CLI had asked, for a message about the answer.
---@param frame table
---@return string?
function Player:question(frame)
  for _, entry in ipairs(frame.type == "control_response" and self.entries or {}) do
    local request = entry.read and entry.read.request_id == frame.response.request_id and entry.read.request
    if request then
      local tool = request.tool_name or (request.input or {}).tool_name or ((request.message or {}).params or {}).name
      return ("the answer of %s%s"):format(
        request.callback_id or request.message and "the tool" or request.subtype,
        tool and " (" .. tool .. ")" or ""
      )
    end
  end
end

---@param format string
function Player:differ(format, ...)
  local err = errors.new("replay", ("the script differs from %s: "):format(self.tape.path) .. format:format(...))
  self.tape.difference = self.tape.difference or err
  -- With no query to raise it, and no tape that will.
  if self.session.closing and not self.tape.held then log.error("%s", err.message) end
  self.session.connection:fail(err)
  self.session.connection.native:stop(0)
end

---@param what string
---@return boolean
function Player:same(what, was, now)
  local path, old, new = difference(was, now, "$")
  local function show(value) return value == nil and "nothing" or text.head(json.encode(value), 600) end
  if path then self:differ("%s has changed at %s\n  recorded: %s\n  now:      %s", what, path, show(old), show(new)) end
  return not path
end

--- Feeds what the CLI said, up to the next thing that it waited for.
function Player:play()
  local connection = self.session.connection
  while self.entries[self.at] and not connection.failure do
    local entry = self.entries[self.at]
    if entry.sent and not self.matched[entry] then return end
    self.at = self.at + 1
    if entry.read then
      local line = json.encode(entry.read):gsub('"[%w-]+"', self.renamed)
      connection.native:feed(self.session:redactor():restore(line) .. "\n")
    elseif entry.timeout then
      -- After the lines before it have been dealt with, as they had been then.
      task.start({}, task.later, connection.owner.events.expire, entry.timeout)
    elseif entry.exit then
      self.session.replayed_exit = entry.exit
      connection.native:stop(0)
    end
  end
end

function Player:line(line, outgoing)
  local session, flags = self.session, self.flags
  if not outgoing or session.connection.failure then return end
  self.flags = nil
  if flags and not self:same("the set of options", self.entries[1].flags, flags) then return end

  local frame = json.decode(session:redactor():line(line, true))
  local identity, content = essence(frame)
  for at = self.at, #self.entries do
    local entry = self.entries[at]
    if entry.sent and not self.matched[entry] and essence(entry.sent) == identity then
      if not self:same(self:question(frame) or identity, select(2, essence(entry.sent)), content) then return end
      local id = frame.type == "user" and "uuid" or "request_id"
      self.matched[entry], self.renamed[json.encode(entry.sent[id])] = true, json.encode(frame[id])
      return self:play()
    end
  end
  if not session.closing then
    self:differ("it sends %s, which is not there: %s", identity, text.head(json.encode(content), 600))
  end
end

function Player.exited() end

function Player.omit() end

function Player:timed_out() self:finish(true) end

--- What the recording waits for, if it is a prompt or `anything`.
---@param anything? boolean
function Player:finish(anything)
  for at = self.at, self.session.connection.failure and 0 or #self.entries do
    local frame = not self.matched[self.entries[at]] and self.entries[at].sent
    if frame and (anything or frame.type == "user" and frame.message.content ~= "/clear") then
      local identity, content = essence(frame)
      return self:differ("it never sends %s: %s", identity, text.head(json.encode(content), 600))
    end
  end
  if anything and not self.session.connection.failure then
    self:differ "the recording ends before its conversation does"
  end
end

---@param tape luagent.Tape
---@param session luagent.Session
---@param entries table[]
---@param flags string[]
---@return luagent.Player
return function(tape, session, entries, flags)
  session.id = entries[1].session_id
  return setmetatable(
    { tape = tape, session = session, entries = entries, at = 2, matched = {}, renamed = {}, flags = flags },
    Player
  )
end
