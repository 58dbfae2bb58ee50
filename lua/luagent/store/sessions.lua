--- `agent.sessions`: stored conversations, with no CLI process.
local errors = require "luagent.base.errors"
local folders = require "luagent.store.folder"
local format = require "luagent.store.format"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local sync = require "luagent.store.sync"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local text = require "luagent.base.text"
local typecheck = require "luagent.base.typecheck"

local environment = lazy "luagent.system.environment"
local exec = lazy "luagent.system.exec"
local option_rules = lazy "luagent.options"
local cli_settings = lazy "luagent.options.settings"
local stored_cost = lazy "luagent.store.cost"

---@class luagent.sessions
local M = {}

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
---@field inherited_cost_usd? number In a list: the part of that which a fork took over from another in the store.
---@field archived boolean

local WHERE = {
  { "dir", "string?", "Only the conversations of the project in this folder." },
  { "config_dir", "string?", "Claude Code's folder, if it is not $CLAUDE_CONFIG_DIR or ~/.claude." },
  { "store", "luagent.Store?", "A session store to use in its place.", check = "table" },
}
local PAGE = tables.join(WHERE, {
  { "limit", "luagent.Count?", "The most to return." },
  { "offset", "integer?", "How many to skip first." },
})

local WHERE_FIELDS = typecheck.record("luagent.Where", WHERE).fields
local PAGE_FIELDS = typecheck.record("luagent.Page", PAGE).fields

local ARCHIVE_MARK = "archived.json"

--- The CLI's own transcripts.
---@param config_dir? string
---@return luagent.FolderStore
function M.local_store(config_dir)
  local mock = option_rules.ambient.mock
  local env = mock and mock.env or environment.current()
  return folders.new((config_dir or cli_settings.config_folder(env)) .. "/projects")
end

---@param where any
---@param more? table<string, string>
---@return any store, table where
local function open(where, more)
  where = typecheck.settings(where, tables.merge(WHERE_FIELDS, more), "the settings")
  return where.store or M.local_store(where.config_dir), where
end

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

---@param store any
---@param entry luagent.StoreEntry
---@return table?
local function skim(store, entry)
  if store.skim then return format.describe(store:skim(entry) or {}) end
  return format.describe(store:load(entry) or {})
end

--- The newest entry that a store has for a conversation.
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
  if newest and dir and is_of_other_folder(skim(store, newest), dir) then return nil end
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
  local info = skim(store, entry)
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
    exec({ "git", "worktree", "list", "--porcelain", "-z" }, { cwd = dir }).stdout:gmatch "%f[%Z]worktree (%Z+)"
  do
    dirs[#dirs + 1] = path
  end
  return dirs
end

--- Takes out of a description what only this file needs.
---@param info any
---@return luagent.SessionInfo
local function public(info)
  info.first_cwd = nil
  info.cost_origin = nil
  info.project = nil
  return info
end

--- The descriptions of all that a store has, or of the conversations of some folders.
---@param store any
---@param dirs string[]
---@return table[]
local function describe_all(store, dirs)
  local infos = {}
  for _, dir in ipairs(dirs[1] and dirs or { false }) do
    for _, entry in ipairs(store:list(dir and folders.project_of(dir) or nil)) do
      local info = describe(store, entry) ---@type any
      if info and not (dir and is_of_other_folder(info, dir)) then
        info.project = entry.project
        table.insert(infos, info)
      end
    end
  end
  return infos
end

--- One description for each conversation, from a list that is newest first and may have several pieces of one.
---@param infos table[]
---@return table[]
local function join_pieces(infos)
  local by_id = {}
  return tables.map(infos, function(info)
    local newer = by_id[info.session_id]
    if not newer then
      by_id[info.session_id] = info
      return info
    end
    newer.created_at = info.created_at or newer.created_at
    newer.first_prompt = info.first_prompt or newer.first_prompt
    if newer.summary == "(no prompt)" then newer.summary = info.summary end
  end)
end

--- A fork's total goes on from its parent's. Such conversations are known by the time that their totals began.
---@param store any
---@param infos table[]
---@param shown table[] Those of them whose figures are wanted.
local function note_inherited_costs(store, infos, shown)
  local families, wanted = {}, {}
  for _, info in ipairs(infos) do
    local origin = info.cost_origin or info
    families[origin] = families[origin] or {}
    table.insert(families[origin], info)
  end
  for _, info in ipairs(shown) do
    local family = families[info.cost_origin or info]
    if family[2] then wanted[family] = true end
  end
  for family in pairs(wanted) do
    local function load(info) return store:load { project = info.project, session_id = info.session_id } or {} end
    for position, usd in ipairs(stored_cost.inherited(tables.map(family, load))) do
      family[position].inherited_cost_usd = usd > 0 and usd or nil
    end
  end
end

---@param a luagent.SessionInfo
---@param b luagent.SessionInfo
---@return boolean
local function is_newer(a, b)
  if a.last_modified ~= b.last_modified then return a.last_modified > b.last_modified end
  return a.session_id > b.session_id
end

--- Stored conversations, newest first. Of a file, only the two ends are read, unless it has been forked.
---@param where? luagent.Page|{ worktrees?: boolean } `worktrees` adds those of the other git worktrees of `dir`.
---@return luagent.SessionInfo[]
function M.list(where)
  local store, page = open(where, tables.merge(PAGE_FIELDS, { worktrees = "boolean?" }))
  local infos = describe_all(store, page.dir and page.worktrees and worktrees(page.dir) or { page.dir })
  table.sort(infos, is_newer)
  infos = join_pieces(infos)
  local shown = slice(infos, page)
  note_inherited_costs(store, infos, shown)
  return json.array(tables.map(shown, public))
end

--- Nil if there is no such conversation.
---@param id string
---@param where? luagent.Where
---@return luagent.SessionInfo?
function M.info(id, where)
  local store, checked = open(where)
  local entry = M.locate(store, id, checked.dir)
  local info = entry and describe(store, entry)
  return info and public(info)
end

---@param store any
---@param key luagent.StoreKey
---@param page table
---@return luagent.Message[]
local function read(store, key, page)
  local lines = sync.load({ store = store, key = key }, key.subpath)
  if key.subpath and not lines then
    errors.raise("options", "conversation %s has no %s", key.session_id, key.subpath)
  end
  return slice(
    tables.map(format.conversation(lines or {}, key.subpath ~= nil), function(entry)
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
function M.messages(id, where)
  return read(require_session(id, where, tables.merge(PAGE_FIELDS, { system = "boolean?" })))
end

--- The ids of its subagents.
---@param id string
---@param where? luagent.Where
---@return string[]
function M.subagents(id, where)
  local store, key = require_session(id, where)
  local ids = tables.map(
    sync.subpaths { store = store, key = key },
    function(subpath) return subpath:match "^subagents/.-agent%-([^/]+)$" end
  )
  table.sort(ids)
  return ids
end

---@param id string
---@param agent_id string
---@param where? luagent.Page
---@return luagent.Message[]
function M.subagent_messages(id, agent_id, where)
  local store, key, page = require_session(id, where, PAGE_FIELDS)
  for _, subpath in ipairs(sync.subpaths { store = store, key = key }) do
    if subpath:match "agent%-([^/]+)$" == agent_id then
      return read(store, tables.merge(key, { subpath = subpath }), page)
    end
  end
  error(errors.new("options", ("conversation %s has no subagent %s"):format(id, agent_id)), 0)
end

---@param title any
local function check_title(title)
  if type(title) ~= "string" or not title:find "%S" or #title > 2000 then
    errors.raise("options", "a title must be 1 to 2000 bytes of text")
  end
end

---@param id string
---@param title string
---@param where? luagent.Where
function M.rename(id, title, where)
  local store, key = require_session(id, where)
  check_title(title)
  store:append(key, { format.title_line(id, title) })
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
  local copy = { store = store, key = { project = key.project, session_id = id } }
  local lines = sync.load(copy) or {}
  local title = settings.title or text.head((format.describe(lines) or {}).summary or "Conversation", 200) .. " (fork)"
  check_title(title)
  local copied = not settings.up_to and lines or format.up_to(lines, settings.up_to)
  if not copied then
    error(errors.new("options", ("conversation %s has no message %s"):format(id, settings.up_to)), 0)
  end
  return sync.fork(copy, copied, title)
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

--- Removes a conversation and its subagents' transcripts. Raises `conflict` if a session has it open.
---@param id string
---@param where? luagent.Where
function M.delete(id, where)
  local store, key = require_session(id, where)
  for _, piece in ipairs(sync.pieces { store = store, key = key }) do
    local hold = store.hold and store:hold(piece)
    if store.hold and not hold then error(errors.conflict(id), 0) end
    local _ <close> = task.defer(function() return hold and hold:close() end)
    store:delete(piece)
  end
end

return M
