--- Recording files, which all the sessions of a script share.
---
--- A file is JSON lines: a header, then entries. Each has `process`, the number of its CLI, and one of `flags` (with
--- `cwd` and `session_id`; a process's first entry), `sent`, `read`, `timeout` or `exit`.
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local json = require "luagent.base.json"
local option_rules = require "luagent.options"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local uv = require "luv"

local M = {}

local FORMAT = 1

---@class luagent.Recording
---@field path string
---@field key string
---@field file? luagent.Appender When recording.
---@field count integer When recording: how many processes have been started.
---@field processes table[][] When replaying: the entries of each.
---@field played table<integer, true> When replaying: the numbers of those that have been taken.
---@field is_held? boolean It is for a whole script or spec, not for single queries.
---@field difference? luagent.Error The first way in which the script has left it.
local Recording = {}
Recording.__index = Recording

--- By mode and path.
---@type table<string, luagent.Recording>
local open_recordings = {}

---@param path string
---@param line? string
local function check_header(path, line)
  local header = json.try_decode(line or "")
  local version = type(header) == "table" and header.luagent_recording
  if not version then errors.raise("options", "%s is not a recording", path) end
  if version ~= FORMAT then
    errors.raise("options", "%s has format %s, and this luagent reads %d; upgrade it", path, version, FORMAT)
  end
end

---@param path string
---@return table[][]
local function read_processes(path)
  local next_line = files.read_text(path):gmatch "[^\n]+"
  check_header(path, next_line())
  local processes = {}
  local number = 1
  for line in next_line do
    number = number + 1
    if line:find "%S" then
      local entry = json.try_decode(line)
      local is_entry = type(entry) == "table" and math.type(entry.process)
      if not is_entry then errors.raise("options", "%s, line %d: the recording is damaged", path, number) end
      processes[entry.process] = processes[entry.process] or {}
      table.insert(processes[entry.process], entry)
    end
  end
  return processes
end

---@param path string
local function refuse_other_file(path)
  local text = files.kind(path) and files.read(path) or ""
  if text ~= "" and not text:find '^{"luagent_recording":' then
    errors.raise("options", "%s is not a recording, and is left as it is", path)
  end
end

---@param mode "record"|"replay"
---@param path string
---@return luagent.Recording
local function open(mode, path)
  local key = mode .. files.absolute(path)
  if open_recordings[key] then return open_recordings[key] end
  local recording = setmetatable({ path = path, key = key, count = 0, played = {}, processes = {} }, Recording)
  if mode == "replay" then
    recording.processes = read_processes(path)
  else
    refuse_other_file(path)
  end
  open_recordings[key] = recording
  return recording
end

--- A recorded value as JSON, as if it had been recorded in another folder, such as another checkout.
---@param value any
---@param recorded_cwd? string
---@param cwd? string
---@return string
local function moved(value, recorded_cwd, cwd)
  local text = json.encode(value)
  if not (recorded_cwd and cwd) or recorded_cwd == cwd or recorded_cwd == "/" then return text end
  local function as_in_json(path) return json.encode(path):sub(2, -2) end
  local whole_name = as_in_json(recorded_cwd):gsub("%p", "%%%0") .. "%f[^%w_.-]"
  local function replacement(position)
    local before = text:sub(math.max(position - 2, 1), position - 1)
    local begins_a_path = not before:find "[%w_.-]$" or before:find "^\\[nrt]"
    return begins_a_path and as_in_json(cwd)
  end
  return (text:gsub("()" .. whole_name, replacement))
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
function Recording:close()
  open_recordings[self.key] = nil
  if self.file then return self.file:close() end
  if self.difference then error(self.difference, 0) end
  for number, entries in ipairs(self.processes) do
    if not self.played[number] and first_prompt(entries) then
      errors.raise("replay", "%s has a conversation that the script never began", self.path)
    end
  end
end

--- The number of the process to play: the next that began with this prompt, or else the next. Tasks that run side by
--- side reach their queries in another order when nothing takes time.
---@param prompt? string As JSON.
---@param cwd? string
---@return integer?
function Recording:choose(prompt, cwd)
  local first_unplayed, unplayed_match, played_match
  for number, entries in ipairs(self.processes) do
    local match = prompt and first_prompt(entries, cwd) == prompt and number or nil
    if self.played[number] then
      played_match = played_match or match
    else
      first_unplayed = first_unplayed or number
      unplayed_match = unplayed_match or match
    end
  end
  if self.is_held then return unplayed_match or first_unplayed end

  -- Single queries may play the same recording any number of times.
  if not first_unplayed then
    self.played = {}
    first_unplayed = 1
  end
  return unplayed_match or played_match or first_unplayed
end

--- The flags and variables that say what was asked for, without what differs from run to run or by the user's settings.
---@param request luagent.TransportRequest
---@return string[]
function M.flags_of(request)
  local options, launch = request.options, request.launch
  local flags = json.array()
  for _, flag in ipairs(launch.flags) do
    local varies = flag:find "^%-%-session%-id=" or flag:find "^%-%-initialize%-fields=" or flag == "--await-initialize"
    if request.continues_latest and flag == ("--resume=%s"):format(options.resume) then
      table.insert(flags, "--continue")
    elseif not varies then
      table.insert(flags, request.redactor():text(flag))
    end
  end
  for _, name in ipairs(tables.keys(launch.vars)) do
    local is_ours = launch.vars[name] and name:find "^CLAUDE_CODE_" and (options.env or {})[name] == nil
    if is_ours then table.insert(flags, request.redactor():text(name .. "=" .. launch.vars[name])) end
  end
  return flags
end

--- Takes the recorded process that a session is to replay.
---@param request luagent.TransportRequest
---@return luagent.Recording, table[] entries
function M.take_process(request)
  local recording = open("replay", request.options.replay --[[@as string]])
  local cwd = uv.fs_realpath(request.options.cwd or ".")
  local frame = request.first_prompt
  local prompt = frame and json.encode(request.redactor():strings(json.copy(frame.message)))
  local number = recording:choose(prompt, cwd) or 0
  local entries = recording.processes[number]
  if not entries then errors.raise("replay", "the script starts more conversations than %s has", recording.path) end
  recording.played[number] = true
  if entries[1].cwd ~= cwd then entries = json.decode(moved(entries, entries[1].cwd, cwd)) end
  return recording, entries
end

--- Adds a process to the recording of the `record` option. Returns the function that writes its entries.
---@param request luagent.TransportRequest
---@return fun(entry: table)
function M.begin_process(request)
  local recording = open("record", request.options.record --[[@as string]])
  -- The file is replaced only now, so a script that never starts a CLI leaves the last recording alone.
  if not recording.file then
    files.write(recording.path, json.encode { luagent_recording = FORMAT } .. "\n", files.PRIVATE_FILE)
    recording.file = files.appender(recording.path)
  end
  recording.count = recording.count + 1
  local number = recording.count
  local function write(entry)
    local is_open = recording.file.fd ~= nil
    if is_open then recording.file:add(json.encode(tables.merge(entry, { process = number })) .. "\n") end
  end
  local cwd = uv.fs_realpath(request.options.cwd or ".")
  write { flags = M.flags_of(request), session_id = request.launch.session_id, cwd = cwd }
  return write
end

--- Opens a recording until the current task ends, which then fails if a replay has differed.
---@param record? string
---@param replay? string
function M.hold(record, replay)
  local recording = replay and open("replay", replay) or open("record", record --[[@as string]])
  recording.is_held = true
  recording.played = {}
  recording.difference = nil
  task.own(recording)
end

--- Has every query from now on be recorded, or replayed.
---@param record? string
---@param replay? string
function M.install(record, replay)
  M.hold(record, replay)
  option_rules.ambient.record = record
  option_rules.ambient.replay = replay
end

return M
