--- Reads and copies whole conversations, between stores and within one.
local core = require "luagent.core"
local format = require "luagent.store.format"
local json = require "luagent.base.json"
local log = require "luagent.base.log"
local tables = require "luagent.base.tables"
local text = require "luagent.base.text"

local M = {}

--- Where one conversation is kept.
---@class luagent.StoredCopy
---@field store luagent.Store|luagent.FolderStore
---@field key luagent.StoreKey
---@field hold? luagent.Hold

-- What the CLI keeps beside a subagent's transcript: its type, and so the limits on its tools. In a store, and in
-- the CLI's frames, it is a line of that transcript.
local METADATA_SUFFIX, METADATA_TYPE = ".meta.json", "agent_metadata"

--- The keys under which a store has pieces of a conversation, oldest first. There are several if it was resumed in
--- another folder, or was stored under each worktree that it entered.
---@param copy luagent.StoredCopy
---@return luagent.StoreKey[]
local function pieces(copy)
  local store, id = copy.store, copy.key.session_id
  local entries = {}
  for _, entry in ipairs(store.find and store:find(id) or store:list()) do
    if entry.session_id == id then table.insert(entries, entry) end
  end
  table.sort(entries, function(a, b) return (a.modified or 0) < (b.modified or 0) end)
  if not entries[1] then return { copy.key } end
  return tables.map(entries, function(entry) return { project = entry.project, session_id = id } end)
end

M.pieces = pieces

--- The lines that another list lacks.
---@param lines string[]
---@param others string[]
---@return string[]
local function missing_from(lines, others)
  local seen = {}
  local function is_new(line)
    local entry = json.try_decode(line)
    local identity = type(entry) == "table" and (entry.uuid or json.encode(entry)) or line
    if seen[identity] then return nil end
    seen[identity] = true
    return line
  end
  tables.map(others, is_new)
  return tables.map(lines, is_new)
end

--- The subpaths of a conversation, from all its pieces.
---@param copy luagent.StoredCopy
---@return string[]
function M.subpaths(copy)
  local found = {}
  for _, key in ipairs(pieces(copy)) do
    found = tables.merge(found, tables.set(copy.store:subpaths(key)))
  end
  return tables.keys(found)
end

---@param store any
---@param key luagent.StoreKey
---@return string[]?
local function load_with_metadata(store, key)
  local lines = store:load(key)
  local metadata = lines and key.subpath and store.sidecar and store:sidecar(key, key.subpath .. METADATA_SUFFIX)
  if metadata then table.insert(lines, format.line(tables.merge(metadata, { type = METADATA_TYPE }))) end
  return lines
end

--- The lines of a conversation's main transcript, or of one of its subpaths, from all its pieces.
---@param copy luagent.StoredCopy
---@param subpath? string
---@return string[]?
function M.load(copy, subpath)
  local whole
  for _, key in ipairs(pieces(copy)) do
    local lines = load_with_metadata(copy.store, tables.merge(key, { subpath = subpath }))
    if lines and whole then
      whole = tables.join(whole, missing_from(lines, whole))
    elseif lines then
      whole = lines
    end
  end
  return whole
end

--- Adds lines to a transcript, and puts a subagent's metadata where the CLI looks for it.
---@param copy luagent.StoredCopy
---@param subpath? string
---@param lines string[]
local function append(copy, subpath, lines)
  local store = copy.store ---@type any
  store:append(tables.merge(copy.key, { subpath = subpath }), lines, copy.hold)
  if not (subpath and store.set_sidecar) then return end
  local metadata = format.last_entry(lines, METADATA_TYPE)
  if metadata then
    metadata.type = nil
    store:set_sidecar(copy.key, subpath .. METADATA_SUFFIX, metadata)
  end
end

---@param copy luagent.StoredCopy
---@param subpath? string
---@param lines string[]
local function add_missing(copy, subpath, lines)
  local present = copy.store:load(tables.merge(copy.key, { subpath = subpath })) or {}
  append(copy, subpath, missing_from(lines, present))
end

--- Copies a conversation under a new id, and returns that.
---@param copy luagent.StoredCopy
---@param lines string[] Its main transcript, or the part of it that is to be copied.
---@param title string
---@return string
function M.fork(copy, lines, title)
  local old_id, new_id = copy.key.session_id, core.uuid()
  local fork = { store = copy.store, key = { project = copy.key.project, session_id = new_id } }
  -- The main transcript comes last, since it is what makes the fork exist.
  for _, subpath in ipairs(M.subpaths(copy)) do
    append(fork, subpath, format.fork(M.load(copy, subpath) or {}, old_id, new_id))
  end
  append(fork, nil, tables.join(format.fork(lines, old_id, new_id), { format.title_line(new_id, title) }))
  return new_id
end

--- Whether some lines have a message that others lack.
---@param lines string[]
---@param others string[]
---@return boolean
local function has_own_messages(lines, others)
  local known = format.uuids(others)
  for _, entry in ipairs(format.conversation(lines, false)) do
    local is_spoken = entry.type == "user" or entry.type == "assistant"
    if is_spoken and not known[entry.uuid] then return true end
  end
  return false
end

--- Moves a local transcript that went another way than the store's to a conversation of its own. Merged, one of the
--- two ways would be hidden.
---@param here luagent.StoredCopy
---@param lines string[]
local function set_aside(here, lines)
  local summary = (format.describe(lines) or {}).summary or "Conversation"
  local id = M.fork(here, lines, text.head(summary, 200) .. " (set aside)")
  for _, key in ipairs(pieces(here)) do
    here.store:delete(key)
  end
  log.warn("conversation %s went on both here and in the store; what was said here is now %s", here.key.session_id, id)
end

--- Gives a store and the CLI's folder each the lines that it lacks. The store may lack what was said here without
--- it, or while it was down. Returns the main transcript.
---@param stored luagent.StoredCopy
---@param here luagent.StoredCopy
---@return string[]
function M.both_ways(stored, here)
  local theirs, ours = M.load(stored) or {}, M.load(here) or {}
  if has_own_messages(ours, theirs) and has_own_messages(theirs, ours) then
    set_aside(here, ours)
    ours = {}
  end
  for _, subpath in ipairs(tables.keys(tables.set(tables.join(M.subpaths(stored), M.subpaths(here))))) do
    local lines = tables.join(M.load(stored, subpath), M.load(here, subpath))
    add_missing(here, subpath, lines)
    add_missing(stored, subpath, lines)
  end
  local whole = tables.join(theirs, ours)
  add_missing(here, nil, whole)
  add_missing(stored, nil, whole)
  return whole
end

return M
