--- Reads and copies whole conversations, between stores and within one.
local core = require "luagent.core"
local descriptions = require "luagent.store.description"
local format = require "luagent.store.format"
local json = require "luagent.base.json"
local log = require "luagent.base.log"
local tables = require "luagent.base.tables"

local M = {}

--- Where one conversation is kept.
---@class luagent.StoredCopy
---@field store luagent.AnyStore
---@field key luagent.StoreKey
---@field hold? luagent.Hold

-- A subagent's metadata gives its type, and so the limits on its tools. The CLI keeps it in a sidecar with this suffix.
-- In a store, and in the CLI's frames, it is a line of the subagent's transcript, with this type.
local METADATA_SUFFIX = ".meta.json"
local METADATA_TYPE = "agent_metadata"

--- The entries that a store has for an id.
---@param store luagent.AnyStore
---@param id string
---@param project? string For a store that has no `find`: the only project that needs listing.
---@return luagent.StoreEntry[]
function M.entries_with_id(store, id, project)
  local candidates = store.find and store:find(id) or store:list(project)
  local entries = {}
  for _, entry in ipairs(candidates) do
    if entry.session_id == id then table.insert(entries, entry) end
  end
  return entries
end

--- The keys under which a store has pieces of a conversation, oldest first. There are several if it was resumed in
--- another folder, or was stored under each worktree that it entered.
---@param copy luagent.StoredCopy
---@return luagent.StoreKey[]
function M.pieces(copy)
  local id = copy.key.session_id
  local entries = M.entries_with_id(copy.store, id)
  if not entries[1] then return { copy.key } end
  table.sort(entries, function(a, b) return (a.modified or 0) < (b.modified or 0) end)
  return tables.map(entries, function(entry) return { project = entry.project, session_id = id } end)
end

---@param key luagent.StoreKey
---@param subpath? string
---@return luagent.StoreKey
local function with_subpath(key, subpath) return tables.merge(key, { subpath = subpath }) end

--- What makes two lines the same: the uuid, or else the content, however its JSON is spaced and ordered.
---@param line string
---@return string
local function identity_of(line)
  local entry = json.try_decode(line)
  if type(entry) ~= "table" then return line end
  return entry.uuid or json.encode(entry)
end

--- Those of `lines` that `others` lacks, each once.
---@param lines string[]
---@param others string[]
---@return string[]
local function missing_from(lines, others)
  local seen = {}
  for _, line in ipairs(others) do
    seen[identity_of(line)] = true
  end
  local missing = {}
  for _, line in ipairs(lines) do
    local identity = identity_of(line)
    if not seen[identity] then table.insert(missing, line) end
    seen[identity] = true
  end
  return missing
end

--- The subpaths of a conversation, from all its pieces.
---@param copy luagent.StoredCopy
---@return string[] subpaths Sorted.
function M.subpaths(copy)
  local found = {}
  for _, key in ipairs(M.pieces(copy)) do
    found = tables.merge(found, tables.set(copy.store:subpaths(key)))
  end
  return tables.keys(found)
end

--- The lines of one transcript. If a subagent's metadata is in a sidecar, that is added as a last line.
---@param store luagent.AnyStore
---@param key luagent.StoreKey
---@return string[]?
local function load_with_metadata(store, key)
  local lines = store:load(key)
  if not (lines and key.subpath and store.sidecar) then return lines end
  local metadata = store:sidecar(key, key.subpath .. METADATA_SUFFIX)
  if metadata then table.insert(lines, format.line(tables.merge(metadata, { type = METADATA_TYPE }))) end
  return lines
end

--- The lines of a conversation's main transcript, or of one of its subpaths, from all its pieces.
---@param copy luagent.StoredCopy
---@param subpath? string
---@return string[]? lines Nil if no piece has that transcript.
function M.load(copy, subpath)
  local whole
  for _, key in ipairs(M.pieces(copy)) do
    local lines = load_with_metadata(copy.store, with_subpath(key, subpath))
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
  local store = copy.store
  store:append(with_subpath(copy.key, subpath), lines, copy.hold)
  if not (subpath and store.set_sidecar) then return end
  local metadata = format.last_entry(lines, METADATA_TYPE)
  if metadata then
    metadata.type = nil
    store:set_sidecar(copy.key, subpath .. METADATA_SUFFIX, metadata)
  end
end

--- Adds to a transcript those of `lines` that it lacks.
---@param copy luagent.StoredCopy
---@param subpath? string
---@param lines string[]
local function add_missing(copy, subpath, lines)
  local present = copy.store:load(with_subpath(copy.key, subpath)) or {}
  append(copy, subpath, missing_from(lines, present))
end

--- Copies a conversation under a new id.
---@param copy luagent.StoredCopy
---@param lines string[] Its main transcript, or the part of that which is to be copied.
---@param title string
---@return string new_id
function M.fork(copy, lines, title)
  local old_id = copy.key.session_id
  local new_id = core.uuid()
  local fork = { store = copy.store, key = { project = copy.key.project, session_id = new_id } }
  for _, subpath in ipairs(M.subpaths(copy)) do
    append(fork, subpath, format.fork(M.load(copy, subpath) or {}, old_id, new_id))
  end
  -- The main transcript comes last, since it is what makes the fork exist.
  local main_lines = format.fork(lines, old_id, new_id)
  table.insert(main_lines, format.title_line(new_id, title))
  append(fork, nil, main_lines)
  return new_id
end

--- Whether the conversation in `lines` has a message that `others` lacks.
---@param lines string[]
---@param others string[]
---@return boolean
local function has_own_messages(lines, others)
  local known = format.uuids(others)
  for _, entry in ipairs(format.conversation(lines)) do
    if format.is_message(entry) and not known[entry.uuid] then return true end
  end
  return false
end

--- Moves a local transcript that has diverged from the store's to a conversation of its own. If the two were merged,
--- one of the two branches would be hidden.
---@param here luagent.StoredCopy
---@param lines string[]
local function set_aside(here, lines)
  local id = M.fork(here, lines, descriptions.title_for_copy(lines, "set aside"))
  for _, key in ipairs(M.pieces(here)) do
    here.store:delete(key)
  end
  log.warn("conversation %s went on both here and in the store; what was said here is now %s", here.key.session_id, id)
end

--- Gives a store and the CLI's folder each the lines that it lacks. The store may lack what was said here without
--- it, or while it was down.
---@param stored luagent.StoredCopy The conversation in the store.
---@param here luagent.StoredCopy The conversation in the CLI's folder.
---@return string[] lines Of the main transcript.
function M.both_ways(stored, here)
  local stored_lines = M.load(stored) or {}
  local local_lines = M.load(here) or {}
  local have_diverged = has_own_messages(local_lines, stored_lines) and has_own_messages(stored_lines, local_lines)
  if have_diverged then
    set_aside(here, local_lines)
    local_lines = {}
  end

  local subpaths = tables.set(tables.join(M.subpaths(stored), M.subpaths(here)))
  for _, subpath in ipairs(tables.keys(subpaths)) do
    local lines = tables.join(M.load(stored, subpath), M.load(here, subpath))
    add_missing(here, subpath, lines)
    add_missing(stored, subpath, lines)
  end

  local main_lines = tables.join(stored_lines, local_lines)
  add_missing(here, nil, main_lines)
  add_missing(stored, nil, main_lines)
  return main_lines
end

return M
