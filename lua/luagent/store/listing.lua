--- Finds and lists the conversations in a store, with a description of each.
local descriptions = require "luagent.store.description"
local folders = require "luagent.store.folder"
local format = require "luagent.store.format"
local lazy = require "luagent.base.lazy"
local sync = require "luagent.store.sync"

local stored_cost = lazy "luagent.store.cost"

local M = {}

--- The name of the sidecar that says whether a conversation is archived, and since when.
M.ARCHIVE_SIDECAR = "archived.json"

--- Whether a conversation that is stored under a folder's project is another folder's. The CLI gives `a/b` and
--- `a-b` one project, as it does any two names that differ only in letters beyond ASCII.
---@param info? { first_cwd?: string }
---@param dir string
---@return boolean
local function is_of_other_folder(info, dir)
  local began_in = info and info.first_cwd
  if not began_in or folders.project_of(began_in) ~= folders.project_of(dir) then return false end
  return folders.real_path(began_in) ~= folders.real_path(dir)
end

--- Describes a conversation from all its lines.
---@param store luagent.AnyStore
---@param entry luagent.StoreEntry
---@return table?
local function describe_whole(store, entry) return descriptions.from_lines(store:load(entry) or {}) end

--- Describes a conversation from the two ends of its transcript, if the store can read just those.
---@param store luagent.AnyStore
---@param entry luagent.StoreEntry
---@return table?
local function describe_quickly(store, entry)
  if not store.skim then return describe_whole(store, entry) end
  return descriptions.from_lines(store:skim(entry) or {})
end

--- The newest entry that a store has for a conversation.
---@param store luagent.AnyStore
---@param id string
---@param dir? string The conversation must be of the project in this folder.
---@return luagent.StoreEntry?
function M.newest_entry(store, id, dir)
  local project = dir and folders.project_of(dir)
  local newest
  for _, entry in ipairs(sync.entries_with_id(store, id, project)) do
    local is_in_project = not project or entry.project == project
    local is_newest = not newest or (entry.modified or 0) > (newest.modified or 0)
    if is_in_project and is_newest then newest = entry end
  end
  if newest and dir and is_of_other_folder(describe_quickly(store, newest), dir) then return nil end
  return newest
end

--- A conversation is archived if it has the mark, and no prompt was sent after that was set.
---@param store luagent.AnyStore
---@param entry luagent.StoreEntry
---@param info table From `describe_quickly`.
---@return boolean
local function is_archived(store, entry, info)
  local sidecar = store.sidecar and store:sidecar(entry, M.ARCHIVE_SIDECAR)
  local mark = sidecar or info.archive_mark
  if not mark or mark.archived ~= true then return false end

  local archived_at = format.seconds(mark.at) or 0
  local prompted_at = info.prompted_at
  local may_have_missed_prompt = store.skim and (entry.modified or 0) > archived_at
  if may_have_missed_prompt then
    local whole = describe_whole(store, entry)
    prompted_at = whole and whole.prompted_at
  end
  return (format.seconds(prompted_at) or 0) <= archived_at
end

--- A conversation's luagent.SessionInfo, with the further fields that `public` removes.
---@param store luagent.AnyStore
---@param entry luagent.StoreEntry
---@return table? info Nil if the transcript is not a main conversation's.
function M.describe(store, entry)
  local info = describe_quickly(store, entry)
  if not info then return nil end
  info.archived = is_archived(store, entry, info)
  info.project = entry.project
  info.session_id = entry.session_id
  info.last_modified = entry.modified or 0
  info.file_size = entry.size
  return info
end

--- Removes from a description the fields that only this file needs.
---@param info table
---@return luagent.SessionInfo
function M.public(info)
  info.archive_mark = nil
  info.cost_origin = nil
  info.first_cwd = nil
  info.project = nil
  info.prompted_at = nil
  return info
end

--- Adds to a list the descriptions of one folder's conversations, or of all that the store has.
---@param infos table[]
---@param store luagent.AnyStore
---@param dir? string
local function add_descriptions(infos, store, dir)
  local project = dir and folders.project_of(dir)
  for _, entry in ipairs(store:list(project)) do
    local info = M.describe(store, entry)
    local is_elsewhere = dir and is_of_other_folder(info, dir)
    if info and not is_elsewhere then table.insert(infos, info) end
  end
end

--- One description for each conversation, from a list that may describe several pieces of one.
---@param infos table[] Newest first.
---@return table[]
local function join_pieces(infos)
  local joined = {}
  local newest_by_id = {}
  for _, info in ipairs(infos) do
    local newest = newest_by_id[info.session_id]
    if newest then
      newest.created_at = info.created_at or newest.created_at
      newest.first_prompt = info.first_prompt or newest.first_prompt
      if newest.summary == descriptions.NO_PROMPT then newest.summary = info.summary end
    else
      newest_by_id[info.session_id] = info
      table.insert(joined, info)
    end
  end
  return joined
end

---@param a luagent.SessionInfo
---@param b luagent.SessionInfo
---@return boolean
local function is_newer(a, b)
  if a.last_modified ~= b.last_modified then return a.last_modified > b.last_modified end
  return a.session_id > b.session_id
end

--- The descriptions of a store's conversations, newest first.
---@param store luagent.AnyStore
---@param dirs? string[] Only the conversations of the projects in these folders.
---@return table[]
function M.describe_all(store, dirs)
  local infos = {}
  if dirs then
    for _, dir in ipairs(dirs) do
      add_descriptions(infos, store, dir)
    end
  else
    add_descriptions(infos, store)
  end
  table.sort(infos, is_newer)
  return join_pieces(infos)
end

--- Groups descriptions by the time that their running totals began. A fork's total goes on from its parent's, so a
--- conversation and its forks are in one group.
---@param infos table[]
---@return table<any, table[]>
local function group_by_cost_origin(infos)
  local groups = {}
  for _, info in ipairs(infos) do
    local origin = info.cost_origin
    if origin then
      groups[origin] = groups[origin] or {}
      table.insert(groups[origin], info)
    end
  end
  return groups
end

---@param store luagent.AnyStore
---@param group table[]
local function set_inherited_costs_in(store, group)
  local transcripts = {}
  for position, info in ipairs(group) do
    transcripts[position] = store:load { project = info.project, session_id = info.session_id } or {}
  end
  for position, dollars in ipairs(stored_cost.inherited(transcripts)) do
    if dollars > 0 then group[position].inherited_cost_usd = dollars end
  end
end

--- Sets `inherited_cost_usd` in the descriptions of forks. This reads whole transcripts, so it is done only for the
--- descriptions that are shown.
---@param store luagent.AnyStore
---@param infos table[] All descriptions, among which the parents are looked for.
---@param shown table[]
function M.set_inherited_costs(store, infos, shown)
  local groups = group_by_cost_origin(infos)
  local groups_with_forks = {}
  for _, info in ipairs(shown) do
    local group = groups[info.cost_origin]
    if group and #group > 1 then groups_with_forks[group] = true end
  end
  for group in pairs(groups_with_forks) do
    set_inherited_costs_in(store, group)
  end
end

return M
