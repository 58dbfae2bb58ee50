--- `agent.sessions`: stored conversations, with no CLI process.
local descriptions = require "luagent.store.description"
local errors = require "luagent.base.errors"
local folders = require "luagent.store.folder"
local format = require "luagent.store.format"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local listing = require "luagent.store.listing"
local sync = require "luagent.store.sync"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local text = require "luagent.base.text"
local typecheck = require "luagent.base.typecheck"

local environments = lazy "luagent.options.environment"
local environment = lazy "luagent.system.environment"
local exec = lazy "luagent.system.exec"
local option_rules = lazy "luagent.options"

---@class luagent.sessions
local M = {}

--- What is known of a stored conversation.
---@class luagent.SessionInfo
---@field session_id string Its id, as the `resume` option takes it.
---@field summary string The title, or else the latest prompt.
---@field last_modified number When it was last written, in seconds since 1970.
---@field created_at? number When it began, in seconds since 1970.
---@field file_size? integer The size of its transcript in bytes, if the store tells that.
---@field custom_title? string The title that it was given, or else the one that the CLI made up.
---@field first_prompt? string The start of its first prompt, on one line.
---@field tag? string As set by `agent.sessions.tag`.
---@field cwd? string Its working folder.
---@field git_branch? string The branch on which it began.
---@field cost_usd? number Dollars, as of when its CLI last exited.
---@field inherited_cost_usd? number Only in a list: the part of `cost_usd` that a fork took over from its parent in the store.
---@field archived boolean Whether it was archived, and has had no prompt since.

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
local LIST_FIELDS = tables.merge(PAGE_FIELDS, { worktrees = "boolean?" })
local MESSAGES_FIELDS = tables.merge(PAGE_FIELDS, { system = "boolean?" })
local FORK_FIELDS = tables.merge(WHERE_FIELDS, { up_to = "string?", title = "string?" })

-- The limit for a title or a tag.
local LONGEST_LABEL_BYTES = 2000

--- The store of the CLI's own transcripts.
---@param config_dir? string
---@return luagent.FolderStore
function M.local_store(config_dir)
  local mock = option_rules.ambient.mock
  local env = mock and mock.env or environment.current()
  local folder = config_dir or environments.config_folder(env)
  return folders.new(folder .. "/projects")
end

--- Checks the settings that a script passed, and opens the store that they name.
---@param where any
---@param fields table<string, string> The settings that are allowed.
---@return luagent.AnyStore store
---@return table settings
local function open_store(where, fields)
  local settings = typecheck.settings(where, fields, "the settings")
  return settings.store or M.local_store(settings.config_dir), settings
end

--- The newest entry that a store has for a conversation. Raises if `id` does not look like an id.
---@param store luagent.AnyStore
---@param id string
---@param dir? string The conversation must be of the project in this folder.
---@return luagent.StoreEntry?
function M.locate(store, id, dir)
  if type(id) ~= "string" or not id:find "^%x+%-%x+%-%x+%-%x+%-%x+$" then
    errors.raise("options", "%q is not the id of a conversation", tostring(id))
  end
  return listing.newest_entry(store, id, dir)
end

--- Like `open_store`, but also finds a conversation in the store, and raises if it is not there.
---@param id string
---@param where any
---@param fields table<string, string>
---@return luagent.StoredCopy copy
---@return table settings
local function open_conversation(id, where, fields)
  local store, settings = open_store(where, fields)
  local key = M.locate(store, id, settings.dir)
  if key then return { store = store, key = key }, settings end
  local place = store.root and " in " .. store.root or ""
  error(errors.new("options", "there is no stored conversation " .. id .. place), 0)
end

--- The part of a list that `offset` and `limit` ask for.
---@generic T
---@param list T[]
---@param page { offset?: integer, limit?: integer }
---@return T[]
local function page_of(list, page)
  local skipped = math.max(page.offset or 0, 0)
  local last = math.min(#list, skipped + (page.limit or #list))
  return table.move(list, skipped + 1, last, 1, json.array())
end

--- A folder, and all the git worktrees of its repository.
---@param dir string
---@return string[]
local function with_worktrees(dir)
  local dirs = { dir }
  local git = exec({ "git", "worktree", "list", "--porcelain", "-z" }, { cwd = dir })
  -- Each attribute in the output ends with a NUL. %Z is any other byte.
  for path in git.stdout:gmatch "%f[%Z]worktree (%Z+)" do
    table.insert(dirs, path)
  end
  return dirs
end

--- The folders whose conversations are listed.
---@param settings { dir?: string, worktrees?: boolean }
---@return string[]? dirs Nil for all.
local function dirs_to_list(settings)
  if not settings.dir then return nil end
  if settings.worktrees then return with_worktrees(settings.dir) end
  return { settings.dir }
end

--- Lists stored conversations. Only the two ends of a file are read, unless it has been forked.
--- Raises `io` if the store cannot be read.
---@param where? luagent.Page|{ worktrees?: boolean } `worktrees` adds those of the other git worktrees of `dir`.
---@return luagent.SessionInfo[] conversations Newest first.
function M.list(where)
  local store, settings = open_store(where, LIST_FIELDS)
  local infos = listing.describe_all(store, dirs_to_list(settings))
  local shown = page_of(infos, settings)
  listing.set_inherited_costs(store, infos, shown)
  return json.array(tables.map(shown, listing.public))
end

--- Describes one stored conversation. Raises `io` if the store cannot be read.
---@param id string The conversation's id.
---@param where? luagent.Where Where to look for it.
---@return luagent.SessionInfo? info Nil if there is no such conversation.
function M.info(id, where)
  local store, settings = open_store(where, WHERE_FIELDS)
  local entry = M.locate(store, id, settings.dir)
  if not entry then return nil end
  local info = listing.describe(store, entry)
  if not info then return nil end
  return listing.public(info)
end

--- The messages of a conversation's main transcript, or of one of its subpaths.
---@param copy luagent.StoredCopy
---@param subpath? string
---@param settings { offset?: integer, limit?: integer, system?: boolean }
---@return luagent.Message[]
local function read_messages(copy, subpath, settings)
  local id = copy.key.session_id
  local lines = sync.load(copy, subpath)
  if subpath and not lines then errors.raise("options", "conversation %s has no %s", id, subpath) end
  local messages = {}
  for _, entry in ipairs(format.conversation(lines or {}, subpath)) do
    local is_dialogue = format.is_message(entry) and not entry.isMeta
    local is_wanted_system_message = settings.system and entry.type == "system"
    if is_dialogue or is_wanted_system_message then
      entry.session_id = id
      table.insert(messages, entry)
    end
  end
  return page_of(messages, settings)
end

--- Reads a conversation's user and assistant messages, which have the same derived fields as live ones.
--- Raises `options` if there is no such conversation, and `io` if the store cannot be read.
---@param id string The conversation's id.
---@param where? luagent.Page|{ system?: boolean } `system` adds system messages.
---@return luagent.Message[] messages Oldest first.
function M.messages(id, where)
  local copy, settings = open_conversation(id, where, MESSAGES_FIELDS)
  return read_messages(copy, nil, settings)
end

--- Lists a conversation's subagents.
--- Raises `options` if there is no such conversation, and `io` if the store cannot be read.
---@param id string The conversation's id.
---@param where? luagent.Where Where to look for it.
---@return string[] agent_ids Sorted.
function M.subagents(id, where)
  local copy = open_conversation(id, where, WHERE_FIELDS)
  local agent_ids = {}
  for _, subpath in ipairs(sync.subpaths(copy)) do
    local agent_id = subpath:match "^subagents/.-agent%-([^/]+)$"
    if agent_id then table.insert(agent_ids, agent_id) end
  end
  table.sort(agent_ids)
  return agent_ids
end

--- Reads the user and assistant messages of one of a conversation's subagents.
--- Raises `options` if there is no such conversation or subagent, and `io` if the store cannot be read.
---@param id string The conversation's id.
---@param agent_id string From `agent.sessions.subagents`.
---@param where? luagent.Page Where to look, and which of the messages to return.
---@return luagent.Message[] messages Oldest first.
function M.subagent_messages(id, agent_id, where)
  local copy, settings = open_conversation(id, where, PAGE_FIELDS)
  for _, subpath in ipairs(sync.subpaths(copy)) do
    if subpath:match "agent%-([^/]+)$" == agent_id then return read_messages(copy, subpath, settings) end
  end
  error(errors.new("options", ("conversation %s has no subagent %s"):format(id, agent_id)), 0)
end

--- Whether a value can be a title or a tag.
---@param value any
---@return boolean
local function is_label(value)
  return type(value) == "string" and value:find "%S" ~= nil and #value <= LONGEST_LABEL_BYTES
end

---@param title any
local function check_title(title)
  if not is_label(title) then errors.raise("options", "a title must be 1 to %d bytes of text", LONGEST_LABEL_BYTES) end
end

--- Gives a conversation a title.
--- Raises `options` if there is no such conversation, and `io` if the store cannot be written.
---@param id string The conversation's id.
---@param title string 1 to 2000 bytes.
---@param where? luagent.Where Where to look for it.
function M.rename(id, title, where)
  local copy = open_conversation(id, where, WHERE_FIELDS)
  check_title(title)
  copy.store:append(copy.key, { format.title_line(id, title) })
end

--- Sets a conversation's tag, in place of any that it has.
--- Raises `options` if there is no such conversation, and `io` if the store cannot be written.
---@param id string The conversation's id.
---@param tag string? 1 to 2000 bytes. Nil removes the tag.
---@param where? luagent.Where Where to look for it.
function M.tag(id, tag, where)
  if tag ~= nil and not is_label(tag) then
    errors.raise("options", "a tag must be 1 to %d bytes of text, or nil", LONGEST_LABEL_BYTES)
  end
  local copy = open_conversation(id, where, WHERE_FIELDS)
  copy.store:append(copy.key, { format.line { type = "tag", tag = text.trim(tag or ""), sessionId = id } })
end

--- Copies a conversation, whole or up to a message.
--- Raises `options` if there is no such conversation or message, and `io` if the store cannot be read or written.
---@param id string The conversation's id.
---@param where? luagent.Where|{ up_to?: string, title?: string } `up_to` is the uuid of the last message to copy, and `title` is the copy's.
---@return string id The copy's id.
function M.fork(id, where)
  local copy, settings = open_conversation(id, where, FORK_FIELDS)
  local lines = sync.load(copy) or {}
  local title = settings.title or descriptions.title_for_copy(lines, "fork")
  check_title(title)
  if not settings.up_to then return sync.fork(copy, lines, title) end
  local first_lines = format.up_to(lines, settings.up_to)
  if first_lines then return sync.fork(copy, first_lines, title) end
  error(errors.new("options", ("conversation %s has no message %s"):format(id, settings.up_to)), 0)
end

--- A folder keeps the archive mark in a sidecar, as the CLI does. Any other store keeps it as a line.
---@param copy luagent.StoredCopy
---@param mark { archived: boolean, at: string }
local function write_archive_mark(copy, mark)
  local store = copy.store
  if store.set_sidecar then
    store:set_sidecar(copy.key, listing.ARCHIVE_SIDECAR, mark)
  else
    store:append(copy.key, { format.line { type = "archived", mark = mark, sessionId = copy.key.session_id } })
  end
end

--- Marks a conversation as archived, until `unarchive` or its next prompt. It is still listed, with `archived`.
--- Raises `options` if there is no such conversation, and `io` if the store cannot be written.
---@param id string The conversation's id.
---@param where? luagent.Where Where to look for it.
function M.archive(id, where)
  local copy = open_conversation(id, where, WHERE_FIELDS)
  write_archive_mark(copy, { archived = true, at = text.timestamp() })
end

--- Takes a conversation out of the archive.
--- Raises `options` if there is no such conversation, and `io` if the store cannot be written.
---@param id string The conversation's id.
---@param where? luagent.Where Where to look for it.
function M.unarchive(id, where)
  local copy = open_conversation(id, where, WHERE_FIELDS)
  write_archive_mark(copy, { archived = false, at = text.timestamp() })
end

--- Deletes one piece of a conversation, under a hold if the store has holds.
---@param store luagent.AnyStore
---@param key luagent.StoreKey
local function delete_piece(store, key)
  if not store.hold then
    store:delete(key)
    return
  end
  local hold = store:hold(key)
  if not hold then error(errors.conflict(key.session_id), 0) end
  local _ <close> = task.defer(function() hold:close() end)
  store:delete(key)
end

--- Removes a conversation and its subagents' transcripts. Raises `conflict` if a session has it open, `options` if
--- there is no such conversation, and `io` if the store cannot be written.
---@param id string The conversation's id.
---@param where? luagent.Where Where to look for it.
function M.delete(id, where)
  local copy = open_conversation(id, where, WHERE_FIELDS)
  for _, key in ipairs(sync.pieces(copy)) do
    delete_piece(copy.store, key)
  end
end

return M
