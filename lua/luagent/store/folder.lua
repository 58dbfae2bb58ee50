--- Transcripts in a folder, laid out as the CLI does it: PROJECT/ID.jsonl, and PROJECT/ID/SUBPATH.jsonl.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local json = require "luagent.base.json"
local uv = require "luv"

local M = {}

---@class luagent.StoreKey
---@field project string
---@field session_id string
---@field subpath? string Such as "subagents/agent-ID"; none for the main transcript.

---@class luagent.StoreEntry: luagent.StoreKey
---@field modified? number Seconds since 1970.
---@field size? integer

--- The right to write a conversation, until it is closed or its process dies.
---@class luagent.Hold
---@field close fun(self: luagent.Hold)

--- Where transcripts are kept. Lines are JSON text without a newline. A method that fails raises.
---@class luagent.Store
---@field append fun(self: luagent.Store, key: luagent.StoreKey, lines: string[], hold?: luagent.Hold)
---@field load fun(self: luagent.Store, key: luagent.StoreKey): string[]? Nil if there is no such transcript.
---@field list fun(self: luagent.Store, project: string?): luagent.StoreEntry[] The main transcripts, of one project or all.
---@field subpaths fun(self: luagent.Store, key: luagent.StoreKey): string[]
---@field delete fun(self: luagent.Store, key: luagent.StoreKey) Removes a conversation with its subpaths.
---@field hold? fun(self: luagent.Store, key: luagent.StoreKey): luagent.Hold? Nil if another writer has the conversation.
---@field find? fun(self: luagent.Store, session_id: string): luagent.StoreEntry[] Quicker than `list`, for one id.

---@class luagent.FolderStore: luagent.Store
---@field root string
local Folder = {}
Folder.__index = Folder

---@param root string
---@return luagent.FolderStore
function M.new(root) return setmetatable({ root = files.absolute(root) }, Folder) end

--- A folder's path through its links, if it exists here.
---@param dir string
---@return string
function M.real_path(dir) return uv.fs_realpath(dir) or (files.absolute(dir):gsub("(.)/+$", "%1")) end

--- The CLI's name for the folder of a project's transcripts.
---@param dir string
---@return string
function M.project_of(dir)
  local path, name, hash = core.scrub(M.real_path(dir)), {}, 0
  for _, point in utf8.codes(path) do
    -- It counts in UTF-16 units, as JavaScript does.
    for _, unit in ipairs(point > 0xFFFF and { 0xD7C0 + (point >> 10), 0xDC00 + (point & 0x3FF) } or { point }) do
      name[#name + 1] = unit < 128 and string.char(unit):match "[a-zA-Z0-9]" or "-"
      hash = (hash * 31 + unit) & 0xFFFFFFFF
    end
  end
  if #name <= 200 then return table.concat(name) end
  local digits = ""
  hash = hash < 1 << 31 and hash or (1 << 32) - hash
  repeat
    digits, hash = ("0123456789abcdefghijklmnopqrstuvwxyz"):sub(hash % 36 + 1, hash % 36 + 1) .. digits, hash // 36
  until hash == 0
  return table.concat(name, "", 1, 200) .. "-" .. digits
end

---@param key luagent.StoreKey
---@return string
function Folder:base(key)
  local path = ("/%s/%s"):format(key.project, key.session_id)
  if (path .. "/" .. (key.subpath or "") .. "/"):find "/%.%./" then
    errors.raise("options", "a store's key cannot hold ..")
  end
  return self.root .. path
end

---@param key luagent.StoreKey
---@return string
function Folder:path(key) return self:base(key) .. (key.subpath and "/" .. key.subpath or "") .. ".jsonl" end

--- A new transcript appears whole or not at all. An old one is only ever added to, in one write, on a line of
--- its own even if the last was cut off.
---@param key luagent.StoreKey
---@param lines string[]
function Folder:append(key, lines)
  if not lines[1] then return end
  local path, data = self:path(key), table.concat(lines, "\n") .. "\n"
  if not files.kind(path) then
    files.make_folder(files.parent(path), files.PRIVATE_FOLDER)
    return files.write(path, data, files.PRIVATE_FILE)
  end
  local file <close> = files.appender(path)
  file:add(data)
end

--- The hold is a lock on the main transcript, which is made if it is not there yet.
---@param key luagent.StoreKey
---@return luagent.Hold?
function Folder:hold(key)
  local path = self:path(key)
  files.make_folder(files.parent(path), files.PRIVATE_FOLDER)
  return files.lock(path) --[[@as luagent.Hold?]]
end

---@param key luagent.StoreKey
---@return string[]?
function Folder:load(key)
  if not files.kind(self:path(key)) then return nil end
  local lines = {}
  local file <close> = files.must(io.open(self:path(key), "rb"))
  for line in file:lines() do
    lines[#lines + 1] = line:find "%S" and line or nil
  end
  return lines[1] and lines
end

---@param project? string
---@return luagent.StoreEntry[]
function Folder:list(project)
  local found = {}
  local function add(name)
    for file in files.entries(self.root .. "/" .. name) do
      local id = file:match "^(%x+%-%x+%-%x+%-%x+%-%x+)%.jsonl$"
      found[#found + 1] = id and { project = name, session_id = id }
    end
  end
  if project then add(project) end
  for name in project and function() end or files.entries(self.root) do
    add(name)
  end
  return found
end

--- The projects that have a conversation, without listing all that they hold.
---@param session_id string
---@return luagent.StoreEntry[]
function Folder:find(session_id)
  local found = {}
  for project in files.entries(self.root) do
    local stat = uv.fs_stat(self:path { project = project, session_id = session_id })
    if stat then
      local modified = stat.mtime.sec + stat.mtime.nsec / 1e9
      table.insert(found, { project = project, session_id = session_id, modified = modified })
    end
  end
  return found
end

--- The lines that describe a conversation, from the two ends of its file. Sets `size` and `modified`.
---@param entry luagent.StoreEntry
---@return string[]?
function Folder:skim(entry)
  local text, size, modified = core.skim(self:path(entry))
  if not text and (modified == "ENOENT" or modified == "EISDIR") then return nil end
  files.must(text, not text and ("%s: %s"):format(self:path(entry), size) or nil)
  local lines, at = {}, 1
  while at <= #text do
    local stop = text:find("\n", at, true)
    lines[#lines + 1], at = text:sub(at, stop - 1), stop + 1
  end
  entry.size, entry.modified = size, modified
  return lines
end

---@param key luagent.StoreKey
---@return string[]
function Folder:subpaths(key)
  local found = {}
  local function walk(prefix)
    for name, kind in files.entries(self:base(key) .. "/" .. prefix) do
      if kind == "directory" then walk(prefix .. name .. "/") end
      found[#found + 1] = kind == "file" and (prefix .. name):match "^(.*)%.jsonl$" or nil
    end
  end
  walk ""
  return found
end

---@param key luagent.StoreKey
function Folder:delete(key)
  files.remove(self:path(key))
  files.remove(self:base(key))
end

--- A small JSON file beside a transcript, as the CLI keeps the archive mark and a subagent's details.
---@param key luagent.StoreKey
---@param name string
---@return table?
function Folder:sidecar(key, name)
  local path = self:base(key) .. "/" .. name
  local value = uv.fs_access(path, "R") and json.try_decode(files.read(path))
  return type(value) == "table" and value or nil
end

---@param key luagent.StoreKey
---@param name string
---@param value table
function Folder:set_sidecar(key, name, value)
  local path = self:base(key) .. "/" .. name
  files.make_folder(files.parent(path), files.PRIVATE_FOLDER)
  files.write(path, json.encode(value), files.PRIVATE_FILE)
end

return M
