--- Recordings: every line between the host and its CLIs, with credentials left out.
---
--- A file is JSON lines: a header, then { process = N, flags and cwd | sent | read | timeout | exit }.
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local uv = require "luv"

local option_rules = lazy "luagent.options"
local players = lazy "luagent.session.transport.player"
local recorders = lazy "luagent.session.transport.recorder"

local M = {}

local FORMAT = 1

---@class luagent.Tape
---@field path string
---@field key string
---@field file? luagent.Appender When recording.
---@field processes table[][] When replaying: the entries of each.
---@field count integer When recording: how many processes have been started.
---@field played table<integer, true> When replaying: which have.
---@field held? boolean It is for a whole script or spec, not for single queries.
---@field difference? luagent.Error The first way in which the script has left the recording.
local Tape = {}
Tape.__index = Tape

--- By mode and path.
---@type table<string, luagent.Tape>
local open = {}

---@param path string
---@return table[][]
local function read(path)
  local next_line, processes = files.read_text(path):gmatch "[^\n]+", {}
  local header = json.try_decode(next_line() or "")
  local version = type(header) == "table" and header.luagent_recording
  if not version then errors.raise("options", "%s is not a recording", path) end
  if version ~= FORMAT then
    errors.raise("options", "%s has format %s, and this luagent reads %d; upgrade it", path, version, FORMAT)
  end
  local number = 1
  for line in next_line do
    local entry = line:find "%S" and json.try_decode(line)
    number = number + 1
    if line:find "%S" and (type(entry) ~= "table" or not math.type(entry.process)) then
      errors.raise("options", "%s, line %d: the recording is damaged", path, number)
    end
    if entry then
      processes[entry.process] = processes[entry.process] or {}
      table.insert(processes[entry.process], entry)
    end
  end
  return processes
end

---@param mode "record"|"replay"
---@param path string
---@return luagent.Tape
local function tape_for(mode, path)
  local key = mode .. files.absolute(path)
  if open[key] then return open[key] end
  local tape = setmetatable(
    { path = path, count = 0, played = {}, key = key, processes = mode == "replay" and read(path) or {} },
    Tape
  )
  local there = mode == "record" and files.kind(path) and files.read(path) or ""
  if there ~= "" and not there:find '^{"luagent_recording":' then
    errors.raise("options", "%s is not a recording, and is left as it is", path)
  end
  open[key] = tape
  return tape
end

--- Part of a process's entries, as JSON, as if they had been recorded in another folder, such as another checkout.
---@param part any
---@param was? string
---@param cwd? string
---@return string
local function moved(part, was, cwd)
  local text = json.encode(part)
  if not (was and cwd) or was == cwd or was == "/" then return text end
  local pattern, now = json.encode(was):sub(2, -2):gsub("%p", "%%%0") .. "%f[^%w_.-]", json.encode(cwd):sub(2, -2)
  return (
    text:gsub("()" .. pattern, function(at)
      local before = text:sub(math.max(at - 2, 1), at - 1)
      return (not before:find "[%w_.-]$" or before:find "^\\[nrt]") and now
    end)
  )
end

---@param entries table[]
---@param cwd? string
---@return string? json
local function first_prompt(entries, cwd)
  for _, entry in ipairs(entries) do
    if entry.sent and entry.sent.type == "user" then return moved(entry.sent.message, entries[1].cwd, cwd) end
  end
end

--- Raises if the script has left the recording, even where it caught that error; or has not used all of it.
function Tape:close()
  open[self.key] = nil
  if self.file then return self.file:close() end
  if self.difference then error(self.difference, 0) end
  for number, entries in ipairs(self.processes) do
    if not self.played[number] and first_prompt(entries) then
      errors.raise("replay", "%s has a conversation that the script never began", self.path)
    end
  end
end

--- The entries of the process to play: the next that began with this prompt, or else the next. Tasks that run side by
--- side reach their queries in another order when nothing takes time.
---@param prompt? string As JSON.
---@param cwd? string
---@return table[]
function Tape:take(prompt, cwd)
  local fresh, alike, again
  for number, entries in ipairs(self.processes) do
    local matches = prompt and first_prompt(entries, cwd) == prompt and number or nil
    if self.played[number] then
      again = again or matches
    else
      fresh, alike = fresh or number, alike or matches
    end
  end
  if not (fresh or self.held) then
    self.played, fresh = {}, 1
  end
  local number = alike or not self.held and again or fresh or 0
  self.played[number] = true
  local entries = self.processes[number]
    or errors.raise("replay", "the script starts more conversations than %s has", self.path)
  return entries[1].cwd == cwd and entries or json.decode(moved(entries, entries[1].cwd, cwd))
end

--- The flags and variables that say what was asked for, without what differs from run to run or by the user's settings.
---@param session luagent.Session
---@return string[]
local function flags_of(session)
  local vars = session.launch.vars
  local chosen = tables.map(tables.keys(vars), function(name)
    local ours = vars[name] and name:find "^CLAUDE_CODE_" and (session.options.env or {})[name] == nil
    return ours and name .. "=" .. vars[name] or nil
  end)
  local resumed = session.options.resume
  return json.array(tables.map(tables.join(session.launch.flags, chosen), function(flag)
    if session.conversation.is_latest and flag == ("--resume=%s"):format(resumed) then return "--continue" end
    local varies = flag:find "^%-%-session%-id=" or flag:find "^%-%-initialize%-fields=" or flag == "--await-initialize"
    return not varies and session:redactor():text(flag) or nil
  end))
end

--- What a session's lines are told to, or come from.
---@class luagent.Deck
---@field line fun(self: luagent.Deck, line: string, outgoing: boolean)
---@field exited fun(self: luagent.Deck, code: integer, signal: integer, stderr: string)
---@field timed_out fun(self: luagent.Deck, which: string)
---@field omit fun(self: luagent.Deck, request_id: integer) Leaves a request of ours, and its reply, out of a recording.
---@field finish fun(self: luagent.Deck, anything?: boolean)

---@param session luagent.Session
---@param first? table The frame of its first prompt, if that is known.
---@return luagent.Deck
function M.deck(session, first)
  local options = session.options
  local tape = tape_for(options.replay and "replay" or "record", options.replay or options.record --[[@as string]])
  local cwd = uv.fs_realpath(options.cwd or ".")
  if options.replay then
    local entries = tape:take(first and json.encode(session:redactor():strings(json.copy(first.message))), cwd)
    return players(tape, session, entries, flags_of(session))
  end
  tape.count = tape.count + 1
  local number = tape.count
  if not tape.file then -- only now, so that a script that never starts a CLI leaves the last recording alone
    files.write(tape.path, json.encode { luagent_recording = FORMAT } .. "\n", files.PRIVATE_FILE)
    tape.file = files.appender(tape.path)
  end
  local function keep(entry)
    return tape.file.fd and tape.file:add(json.encode(tables.merge(entry, { process = number })) .. "\n")
  end
  keep { flags = flags_of(session), session_id = session.id, cwd = cwd }
  return recorders.new(keep, session:redactor())
end

--- Opens a recording until the current task ends, which then fails if a replay has differed.
---@param record? string
---@param replay? string
function M.hold(record, replay)
  local tape = tape_for(replay and "replay" or "record", replay or record --[[@as string]])
  tape.held, tape.played, tape.difference = true, {}, nil
  task.own(tape)
end

--- Has every query from now on be recorded, or replayed.
---@param record? string
---@param replay? string
function M.install(record, replay)
  M.hold(record, replay)
  local ambient = option_rules.ambient
  ambient.record, ambient.replay = record, replay
end

return M
