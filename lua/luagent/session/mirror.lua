--- Keeps a session store in step with the CLI's transcripts, and brings a conversation back from it.
local errors = require "luagent.errors"
local folders = require "luagent.transcripts.folder"
local format = require "luagent.transcripts.format"
local json = require "luagent.json"
local tables = require "luagent.tables"
local task = require "luagent.task"
local transcripts = require "luagent.transcripts"

local M = {}

local TRIES, TIMEOUT, TAIL_BYTES = 3, 60, 16384

---@class luagent.Mirror
---@field store luagent.Store
---@field projects table<string, string> The project that a resumed conversation is stored under, by its id.
---@field unsent { key: luagent.StoreKey, lines: string[] }[]
---@field latest? { key: luagent.StoreKey, path: string } The main transcript.
---@field writer? luagent.Task
---@field failure? string Why the latest write failed.
local Mirror = {}
Mirror.__index = Mirror

--- Adds to a transcript the lines that it lacks, and so never loses any that only it has.
---@param target luagent.Store
---@param key luagent.StoreKey
---@param lines string[]
local function merge_into(target, key, lines)
  local seen = {}
  local function is_new(line)
    local entry = json.try_decode(line)
    local identity = type(entry) == "table" and (entry.uuid or json.encode(entry)) or line
    local new = not seen[identity]
    seen[identity] = true
    return new and line or nil
  end
  tables.map(target:load(key) or {}, is_new)
  target:append(key, tables.map(lines, is_new))
end

--- Puts the conversation that the options resume where the CLI will look for it. May change the options.
---@param options luagent.Options
function Mirror:restore(options)
  local project, store = folders.project_of(options.cwd or "."), self.store
  if options.command then
    errors.raise("options", "a conversation cannot be brought from session_store to a CLI that `command` runs")
  end
  if options.continue_conversation then
    local newest = transcripts.list({ store = store, dir = options.cwd or ".", limit = 1 })[1]
    options.resume, options.continue_conversation = newest and newest.session_id, not newest or nil
  end
  if not (options.resume or ""):find "^[%x-]+$" then return end
  local here = transcripts.local_store(require("luagent.options.launch").config_folder(options))
  local stored, kept = transcripts.locate(store, options.resume), { project = project, session_id = options.resume }
  stored = stored and { project = stored.project, session_id = options.resume } or kept
  self.projects[options.resume] = stored.project

  -- Both ways: the store may lack what was said here without it, or while it was down.
  for _, way in ipairs { { store, stored, here, kept }, { here, kept, store, stored } } do
    local from, from_key, to, to_key = table.unpack(way --[[@as any[] ]])
    for _, subpath in ipairs(tables.join(from:subpaths(from_key), { false })) do
      local part = { subpath = subpath or nil }
      local lines = from:load(tables.merge(from_key, part))
      if lines then merge_into(to, tables.merge(to_key, part), lines) end
    end
  end
end

function Mirror:write()
  local tries = 0
  while self.unsent[1] do
    local batch = self.unsent[1]
    local attempt = task.attempt(TIMEOUT, false, self.store.append, self.store, batch.key, batch.lines)
    tries, self.failure = attempt.ok and 0 or tries + 1, not attempt.ok and errors.text(attempt.error) or nil
    if tries == TRIES then return end
    if attempt.ok then
      table.remove(self.unsent, 1)
    else
      task.sleep(0.1 * tries)
    end
  end
end

function Mirror:start()
  if not self.writer or self.writer.done then self.writer = task.start({}, task.later, self.write, self) end
end

--- Takes a transcript_mirror frame.
---@param frame table
function Mirror:add(frame)
  local project, rest = tostring(frame.filePath):match "^.*/projects/([^/]+)/(%x+%-[%x-]+.*)%.jsonl$"
  if not project or not json.is_list(frame.entries) or not frame.entries[1] then return end
  local id, subpath = rest:match "^([^/]+)/?(.*)$"
  local key = { project = self.projects[id] or project, session_id = id, subpath = subpath ~= "" and subpath or nil }
  self.latest = not key.subpath and { key = key, path = frame.filePath } or self.latest
  table.insert(self.unsent, { key = key, lines = tables.map(frame.entries, format.line) })
  if not self.failure then self:start() end
end

--- The CLI writes a conversation's cost as it exits, and sends no frame for that.
function Mirror:add_cost()
  local file <close> = self.latest and io.open(self.latest.path, "rb") or nil
  if not file then return end
  file:seek("set", math.max(file:seek "end" - TAIL_BYTES, 0))
  local line = ("\n" .. file:read "a"):match '.*\n({"type":"cost%-state"[^\n]*)\n'
  if line then table.insert(self.unsent, { key = self.latest.key, lines = { line } }) end
end

--- Waits until the store has all so far. If it has not, returns why; those lines are tried again next time.
---@return luagent.Error?
function Mirror:flush()
  if not self.unsent[1] then return nil end
  self:start()
  self.writer:join()
  return self.unsent[1] and errors.new("io", "the session store failed: " .. (self.failure or "cancelled"))
end

---@param options luagent.Options Already resolved.
---@return luagent.Mirror
function M.new(options)
  local self = setmetatable({ store = options.session_store, projects = {}, unsent = {} }, Mirror)
  if options.resume or options.continue_conversation then self:restore(options) end
  return self
end

return M
