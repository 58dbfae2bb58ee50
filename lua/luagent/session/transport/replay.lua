--- The transport that replays: it plays the CLI's side of a recording, as long as the script keeps to its own side.
local comparison = require "luagent.session.transport.comparison"
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local log = require "luagent.base.log"
local recordings = require "luagent.session.transport.recordings"
local task = require "luagent.task"
local text = require "luagent.base.text"

local M = {}

-- How long it waits for the script to send what was recorded.
local WAIT_SECONDS = 2

local SHOWN_BYTES = 600

---@class luagent.Replay: luagent.Transport
---@field recording luagent.Recording
---@field connection luagent.Connection
---@field expire fun(which: string) Makes a time limit pass.
---@field redactor luagent.Redactor
---@field entries table[] One process's.
---@field position integer Of the next entry.
---@field matched table<table, true> The entries that the script has sent again.
---@field renamed table<string, string> Ids, as recorded and as they are now, both as JSON.
---@field flags? string[] Until they have been compared.
---@field exit? luagent.Exit The recorded one, once it has been played.
---@field is_closing? boolean
local Replay = {}
Replay.__index = Replay

---@param value any
---@return string
local function shown(value) return text.head(json.encode(value), SHOWN_BYTES) end

--- Ends the replay, because the script has left the recording.
---@param how string
function Replay:fail(how)
  local err = errors.new("replay", ("the script differs from %s: %s"):format(self.recording.path, how))
  self.recording.difference = self.recording.difference or err
  local nobody_will_raise_it = self.is_closing and not self.recording.is_held
  if nobody_will_raise_it then log.error("%s", err.message) end
  self.connection:fail(err)
  self.connection.native:stop(0)
end

--- Fails the replay unless two values are equal, and returns whether they are.
---@param what string
---@param recorded any
---@param now any
---@return boolean
function Replay:expect_same(what, recorded, now)
  local path, old, new = comparison.difference(recorded, now, "$")
  if not path then return true end
  old = old == nil and "nothing" or shown(old)
  new = new == nil and "nothing" or shown(new)
  self:fail(("%s has changed at %s\n  recorded: %s\n  now:      %s"):format(what, path, old, new))
  return false
end

--- What to call a frame in a message. An answer is named after the callback that gave it.
---@param frame table
---@return string
function Replay:describe(frame)
  if frame.type ~= "control_response" then return comparison.identity(frame) end
  for _, entry in ipairs(self.entries) do
    local request = entry.read and entry.read.request_id == frame.response.request_id and entry.read.request
    if request then
      local callback = request.callback_id or request.message and "the tool" or request.subtype
      local tool = request.tool_name or (request.input or {}).tool_name or ((request.message or {}).params or {}).name
      return ("the answer of %s%s"):format(callback, tool and " (" .. tool .. ")" or "")
    end
  end
  return comparison.identity(frame)
end

--- Feeds what the CLI said, up to the next frame that it waited for.
function Replay:play()
  local connection = self.connection
  while self.entries[self.position] and not connection.failure do
    local entry = self.entries[self.position]
    if entry.sent and not self.matched[entry] then return end
    self.position = self.position + 1
    if entry.read then
      local line = json.encode(entry.read):gsub('"[%w-]+"', self.renamed)
      connection.native:feed(self.redactor:restore(line) .. "\n")
    elseif entry.timeout then
      -- The limit passes later, so that the lines before it are dealt with first, as they were then.
      task.start({}, task.later, self.expire, entry.timeout)
    elseif entry.exit then
      self.exit = entry.exit
      connection.native:stop(0)
    end
  end
end

--- The first entry that the script has yet to send, of those that pass a test.
---@param test fun(frame: table): boolean
---@return table?
function Replay:find_unsent(test)
  for position = self.position, #self.entries do
    local entry = self.entries[position]
    if entry.sent and not self.matched[entry] and test(entry.sent) then return entry end
  end
end

---@param entry table
function Replay:fail_for_unsent(entry)
  self:fail(("it never sends %s: %s"):format(comparison.identity(entry.sent), shown(comparison.content(entry.sent))))
end

function Replay:attach(connection, expire)
  self.connection = connection
  self.expire = expire
end

function Replay:on_line(line, direction)
  if direction ~= "sent" or self.connection.failure then return end
  local flags = self.flags
  self.flags = nil
  if flags and not self:expect_same("the set of options", self.entries[1].flags, flags) then return end

  local frame = json.decode(self.redactor:line(line, direction))
  local identity, content = comparison.identity(frame), comparison.content(frame)
  local entry = self:find_unsent(function(recorded) return comparison.identity(recorded) == identity end)
  if not entry then
    if not self.is_closing then self:fail(("it sends %s, which is not there: %s"):format(identity, shown(content))) end
    return
  end
  if not self:expect_same(self:describe(frame), comparison.content(entry.sent), content) then return end
  local id_field = frame.type == "user" and "uuid" or "request_id"
  self.matched[entry] = true
  self.renamed[json.encode(entry.sent[id_field])] = json.encode(frame[id_field])
  self:play()
end

--- Both sides have been waiting for the other.
function Replay:on_timeout()
  if self.connection.failure then return end
  local awaited = self:find_unsent(function() return true end)
  if awaited then return self:fail_for_unsent(awaited) end
  self:fail "the recording ends before its conversation does"
end

function Replay:on_exit(exit) return self.exit or exit end

function Replay.leave_out() end

function Replay:before_close()
  self.is_closing = true
  if self.connection.failure then return end
  local prompt = self:find_unsent(function(frame) return frame.type == "user" and frame.message.content ~= "/clear" end)
  if prompt then self:fail_for_unsent(prompt) end
end

function Replay.after_close() end

---@param request luagent.TransportRequest
---@return luagent.Replay
function M.new(request)
  local recording, entries = recordings.take_process(request)
  return setmetatable({
    settings = { trace = true, start_timeout = WAIT_SECONDS, idle_timeout = WAIT_SECONDS },
    has_cli = false,
    is_repeatable = true,
    session_id = entries[1].session_id,
    recording = recording,
    redactor = request.redactor(),
    entries = entries,
    position = 2,
    matched = {},
    renamed = {},
    flags = recordings.flags_of(request),
  }, Replay)
end

return M
