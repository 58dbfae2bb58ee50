--- Keeps a session store in step with the CLI's transcripts, and brings a conversation back from it.
local errors = require "luagent.base.errors"
local format = require "luagent.store.format"
local json = require "luagent.base.json"
local sync = require "luagent.store.sync"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local transcripts = require "luagent.store.sessions"

local M = {}

-- How often a write is tried, and for how many seconds each time.
local TRIES = 3
local TIMEOUT = 60

---@class luagent.Mirror
---@field store luagent.Store
---@field exclusive boolean Whether it sees to it that it is a conversation's only writer.
---@field projects table<string, string> By conversation: the project that it is stored under, wherever the CLI moves it.
---@field unsent { key: luagent.StoreKey, lines: string[] }[]
---@field known table<string, true> The uuids of the main transcript's entries that this writer has seen.
---@field hold? luagent.Hold
---@field held_id? string
---@field checked? boolean In this turn, it has looked for another writer's entries.
---@field writer? luagent.Task
---@field failure? any Why the latest write failed.
local Mirror = {}
Mirror.__index = Mirror

---@param store luagent.Store
---@param settings { exclusive: boolean }
---@return luagent.Mirror
function M.new(store, settings)
  local mirror = { store = store, exclusive = settings.exclusive, projects = {}, unsent = {}, known = {} }
  mirror.checked = true
  return setmetatable(mirror, Mirror)
end

function Mirror:release()
  local hold = self.hold
  self.hold = nil
  self.held_id = nil
  -- A hold that cannot be given back ends with its lease.
  if hold then task.shield(pcall, hold.close, hold) end
end

--- Becomes the only writer of a conversation, if the store has a way to say so.
---@param key luagent.StoreKey
function Mirror:take_hold(key)
  if not (self.exclusive and self.store.hold) or self.held_id == key.session_id then return end
  self:release()
  self.hold = self.store:hold(key) or error(errors.conflict(key.session_id), 0)
  self.held_id = key.session_id
end

--- Gives the store and the CLI's folder each what it lacks of a conversation.
---@param cli_store luagent.FolderStore
---@param local_key luagent.StoreKey
---@param settings { writes_it: boolean } Otherwise the session forks it.
function Mirror:restore(cli_store, local_key, settings)
  local id = local_key.session_id
  local stored = transcripts.locate(self.store, id)
  if not stored and not cli_store:load(local_key) then return end
  local key = { project = (stored or local_key).project, session_id = id }
  self.projects[id] = key.project
  if settings.writes_it then self:take_hold(key) end
  local lines = sync.both_ways(
    { store = self.store, key = key, hold = self.hold },
    { store = cli_store, key = local_key }
  )
  self.known = format.uuids(lines)
  self.checked = not settings.writes_it
end

--- With a store that has no holds, raises if somebody else has gone on with the conversation.
---@param key luagent.StoreKey
function Mirror:check_alone(key)
  if self.checked or self.store.hold or not self.exclusive or key.subpath then return end
  for uuid in pairs(format.uuids(self.store:load(key) or {})) do
    if not self.known[uuid] then error(errors.conflict(key.session_id), 0) end
  end
  self.checked = true
end

---@param batch { key: luagent.StoreKey, lines: string[] }
function Mirror:write_batch(batch)
  local main = { project = batch.key.project, session_id = batch.key.session_id }
  if not batch.key.subpath then self:take_hold(main) end
  self:check_alone(batch.key)
  self.store:append(batch.key, batch.lines, self.held_id == main.session_id and self.hold or nil)
end

function Mirror:write_unsent()
  local tries = 0
  while self.unsent[1] do
    local attempt = task.attempt_within(TIMEOUT, self.write_batch, self, self.unsent[1])
    self.failure = attempt.error
    if attempt.ok then
      table.remove(self.unsent, 1)
      tries = 0
    else
      tries = tries + 1
      if tries == TRIES or errors.is(attempt.error, "conflict") then return end
      task.sleep(0.1 * tries)
    end
  end
end

function Mirror:start_writing()
  if not self.writer or self.writer.done then self.writer = task.start({}, task.later, self.write_unsent, self) end
end

--- Takes a transcript_mirror frame.
---@param frame table
function Mirror:add(frame)
  local project, rest = tostring(frame.filePath):match "^.*/projects/([^/]+)/(%x+%-[%x-]+.*)%.jsonl$"
  if not project or not json.is_list(frame.entries) or not frame.entries[1] then return end
  local id, subpath = rest:match "^([^/]+)/?(.*)$"
  self.projects[id] = self.projects[id] or project
  local key = { project = self.projects[id], session_id = id, subpath = subpath ~= "" and subpath or nil }
  for _, entry in ipairs(frame.entries) do
    if entry.uuid and not key.subpath then self.known[entry.uuid] = true end
  end
  table.insert(self.unsent, { key = key, lines = tables.map(frame.entries, format.line) })
  if not self.failure then self:start_writing() end
end

--- Adds a line for which the CLI sends no frame.
---@param id string
---@param line string
function Mirror:add_line(id, line)
  local has_lost_it = errors.is(self.failure, "conflict")
  if has_lost_it or not self.projects[id] then return end
  table.insert(self.unsent, { key = { project = self.projects[id], session_id = id }, lines = { line } })
end

--- Waits until the store has all so far. If it has not, returns why; those lines are tried again next time.
---@return luagent.Error?
function Mirror:flush()
  if not self.unsent[1] then return nil end
  self:start_writing()
  self.writer:join()
  if not self.unsent[1] then return nil end
  if errors.is(self.failure, "conflict") then return self.failure end
  return errors.new("io", "the session store failed: " .. errors.text(self.failure or "cancelled"))
end

--- Flushes at the end of a turn. The CLI sends only what it could write to its own transcript.
---@param last_uuid? string The turn's last message.
---@return luagent.Error?
function Mirror:finish_turn(last_uuid)
  local failure = self:flush()
  self.checked = false
  -- Only the check for other writers needs what earlier turns wrote.
  local known = self.known
  if self.store.hold or not self.exclusive then self.known = {} end
  if failure or not last_uuid or known[last_uuid] then return failure end
  return errors.new(
    "io",
    "the session store lacks this turn, as the CLI could not write its own transcript; is its config folder read-only or full?"
  )
end

return M
