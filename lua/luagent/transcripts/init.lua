--- `agent.sessions`: stored conversations, with no CLI process.
local core = require "luagent.core"
local errors = require "luagent.errors"
local folders = require "luagent.transcripts.folder"
local format = require "luagent.transcripts.format"
local json = require "luagent.json"
local tables = require "luagent.tables"
local text = require "luagent.text"
local typecheck = require "luagent.typecheck"

---@class luagent.sessions
local M = {}

---@class luagent.Where
---@field dir? string Only the conversations of the project in this folder.
---@field config_dir? string Claude Code's folder, if it is not $CLAUDE_CONFIG_DIR or ~/.claude.
---@field store? luagent.Store A session store to use in its place.

---@class luagent.Page: luagent.Where
---@field limit? integer
---@field offset? integer

---@class luagent.SessionInfo
---@field session_id string
---@field summary string The title, or else the latest prompt.
---@field last_modified number Seconds since 1970.
---@field created_at? number
---@field file_size? integer
---@field custom_title? string
---@field first_prompt? string
---@field tag? string
---@field cwd? string
---@field git_branch? string
---@field cost_usd? number As of when its CLI last exited.
---@field archived boolean

local WHERE = { dir = "string?", config_dir = "string?", store = "table?" }
local PAGE = { limit = "luagent.Count?", offset = "integer?" }
local ARCHIVE_MARK = "archived.json"

--- The CLI's own transcripts.
---@param config_dir? string
---@return luagent.FolderStore
function M.local_store(config_dir)
  local mock = require("luagent.options").ambient.mock
  local env = mock and mock.env or require("luagent.environment").current()
  return folders.new((config_dir or require("luagent.options.settings").config_folder(env)) .. "/projects")
end

---@param where any
---@param more? table<string, string>
---@return any store, table where
local function open(where, more)
  where = typecheck.settings(where, tables.merge(WHERE, more), "the settings")
  return where.store or M.local_store(where.config_dir), where
end

---@param store any
---@param id string
---@param dir? string
---@return luagent.StoreEntry?
function M.locate(store, id, dir)
  if type(id) ~= "string" or not id:find "^%x+%-%x+%-%x+%-%x+%-%x+$" then
    errors.raise("options", "%q is not the id of a conversation", tostring(id))
  end
  local project, newest = dir and folders.project_of(dir), nil
  for _, entry in ipairs(store.find and store:find(id) or store:list(project)) do
    local fits = entry.session_id == id and (not project or entry.project == project)
    if fits and (not newest or (entry.modified or 0) > (newest.modified or 0)) then newest = entry end
  end
  return newest
end

---@param id string
---@param where any
---@param more? table<string, string>
---@return any store, luagent.StoreEntry key, table where
local function require_session(id, where, more)
  local store, checked = open(where, more)
  return store,
    M.locate(store, id, checked.dir) or error(
      errors.new("options", "there is no stored conversation " .. id .. (store.root and " in " .. store.root or "")),
      0
    ),
    checked
end

---@param store any
---@param entry luagent.StoreEntry
---@return luagent.SessionInfo?
local function describe(store, entry)
  local info = format.describe(store.skim and store:skim(entry) or not store.skim and store:load(entry) or {})
  if not info then return nil end
  local mark = store.sidecar and store:sidecar(entry, ARCHIVE_MARK) or info.archive_mark or {}
  -- A prompt that was sent later takes it out of the archive.
  if mark.archived and store.skim and (entry.modified or 0) > (format.seconds(mark.at) or 0) then
    info.prompted_at = (format.describe(store:load(entry) or {}) or {}).prompted_at
  end
  info.archived = mark.archived == true and (format.seconds(info.prompted_at) or 0) <= (format.seconds(mark.at) or 0)
  info.session_id, info.last_modified, info.file_size = entry.session_id, entry.modified or 0, entry.size
  info.prompted_at, info.archive_mark = nil, nil
  return info
end

---@generic T
---@param list T[]
---@param page table
---@return T[]
local function slice(list, page)
  local first = math.max(page.offset or 0, 0) + 1
  return table.move(list, first, math.min(#list, first - 1 + (page.limit or #list)), 1, json.array())
end

---@param dir string
---@return string[]
local function worktrees(dir)
  local dirs = { dir }
  for path in
    require "luagent.exec"({ "git", "worktree", "list", "--porcelain", "-z" }, { cwd = dir }).stdout:gmatch "%f[%Z]worktree (%Z+)"
  do
    dirs[#dirs + 1] = path
  end
  return dirs
end

--- Stored conversations, newest first. Of a file, only the two ends are read.
---@param where? luagent.Page|{ worktrees?: boolean } `worktrees` adds those of the other git worktrees of `dir`.
---@return luagent.SessionInfo[]
function M.list(where)
  local store, page = open(where, tables.merge(PAGE, { worktrees = "boolean?" }))
  local entries = not page.dir and store:list() or {}
  for project in
    pairs(
      tables.set(tables.map(page.dir and page.worktrees and worktrees(page.dir) or { page.dir }, folders.project_of))
    )
  do
    entries = tables.join(entries, store:list(project))
  end
  local infos = tables.map(entries, function(entry) return describe(store, entry) end)
  table.sort(
    infos,
    function(a, b)
      return a.last_modified > b.last_modified or a.last_modified == b.last_modified and a.session_id > b.session_id
    end
  )
  return slice(infos, page)
end

--- Nil if there is no such conversation.
---@param id string
---@param where? luagent.Where
---@return luagent.SessionInfo?
function M.info(id, where)
  local store, checked = open(where)
  local entry = M.locate(store, id, checked.dir)
  return entry and describe(store, entry)
end

---@param store any
---@param key luagent.StoreKey
---@param page table
---@return luagent.Message[]
local function read(store, key, page)
  local lines = store:load(key)
  if not lines then
    errors.raise("options", "conversation %s has no %s", key.session_id, key.subpath or "transcript")
  end
  return slice(
    tables.map(format.conversation(lines, key.subpath ~= nil), function(entry)
      entry.session_id = key.session_id
      local spoken = (entry.type == "user" or entry.type == "assistant") and not entry.isMeta
      return (spoken or page.system and entry.type == "system") and entry or nil
    end),
    page
  )
end

--- The user and assistant messages, with the same derived fields as live ones.
---@param id string
---@param where? luagent.Page|{ system?: boolean } `system` adds system messages.
---@return luagent.Message[]
function M.messages(id, where) return read(require_session(id, where, tables.merge(PAGE, { system = "boolean?" }))) end

--- The ids of its subagents.
---@param id string
---@param where? luagent.Where
---@return string[]
function M.subagents(id, where)
  local store, key = require_session(id, where)
  local ids = tables.map(store:subpaths(key), function(subpath) return subpath:match "^subagents/.-agent%-([^/]+)$" end)
  table.sort(ids)
  return ids
end

---@param id string
---@param agent_id string
---@param where? luagent.Page
---@return luagent.Message[]
function M.subagent_messages(id, agent_id, where)
  local store, key, page = require_session(id, where, PAGE)
  for _, subpath in ipairs(store:subpaths(key)) do
    if subpath:match "agent%-([^/]+)$" == agent_id then
      return read(store, tables.merge(key, { subpath = subpath }), page)
    end
  end
  error(errors.new("options", ("conversation %s has no subagent %s"):format(id, agent_id)), 0)
end

---@param id string
---@param title string
---@return string
local function title_line(id, title)
  if type(title) ~= "string" or not title:find "%S" or #title > 2000 then
    errors.raise("options", "a title must be 1 to 2000 bytes of text")
  end
  return format.line { type = "custom-title", customTitle = text.trim(title), sessionId = id }
end

---@param id string
---@param title string
---@param where? luagent.Where
function M.rename(id, title, where)
  local store, key = require_session(id, where)
  store:append(key, { title_line(id, title) })
end

---@param id string
---@param tag string? Nil removes it.
---@param where? luagent.Where
function M.tag(id, tag, where)
  if tag ~= nil and (type(tag) ~= "string" or not tag:find "%S" or #tag > 2000) then
    errors.raise("options", "a tag must be 1 to 2000 bytes of text, or nil")
  end
  local store, key = require_session(id, where)
  store:append(key, { format.line { type = "tag", tag = text.trim(tag or ""), sessionId = id } })
end

--- Copies a conversation, whole or up to a message, and returns the new id.
---@param id string
---@param where? luagent.Where|{ up_to?: string, title?: string }
---@return string
function M.fork(id, where)
  local store, key, settings = require_session(id, where, { up_to = "string?", title = "string?" })
  local new_id, original = core.uuid(), store:load(key) or {}
  local lines = format.fork(original, id, new_id, settings.up_to)
  if not lines then
    error(errors.new("options", ("conversation %s has no message %s"):format(id, settings.up_to)), 0)
  end
  table.insert(
    lines,
    title_line(
      new_id,
      settings.title or text.head((format.describe(original) or {}).summary or "Conversation", 200) .. " (fork)"
    )
  )
  -- The main transcript comes last, since it is what makes the fork exist.
  for _, subpath in ipairs(store:subpaths(key)) do
    local from = tables.merge(key, { subpath = subpath })
    store:append(tables.merge(from, { session_id = new_id }), format.fork(store:load(from) or {}, id, new_id))
  end
  store:append({ project = key.project, session_id = new_id }, lines)
  return new_id
end

---@param archived boolean
---@return fun(id: string, where?: luagent.Where)
local function marker(archived)
  return function(id, where)
    local store, key = require_session(id, where)
    local mark = { archived = archived, at = text.timestamp() }
    if store.set_sidecar then return store:set_sidecar(key, ARCHIVE_MARK, mark) end
    store:append(key, { format.line { type = "archived", mark = mark, sessionId = id } })
  end
end

--- Marks a conversation as archived, until `unarchive` or its next prompt.
M.archive = marker(true)
M.unarchive = marker(false)

--- Removes a conversation and its subagents' transcripts.
---@param id string
---@param where? luagent.Where
function M.delete(id, where)
  local store, key = require_session(id, where)
  store:delete { project = key.project, session_id = id }
end

return M
