--- Transcripts in a folder, laid out as the CLI does it: PROJECT/ID.jsonl, and PROJECT/ID/SUBPATH.jsonl.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local json = require "luagent.base.json"
local uv = require "luv"

local M = {}

-- The CLI cuts a longer project name to this length, and adds a hash of the whole path.
local LONGEST_PROJECT_NAME = 200
local BASE36_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"

--- A folder's path with its links resolved. If it does not exist here, its absolute path without a final slash.
---@param dir string
---@return string
function M.real_path(dir)
  local resolved = uv.fs_realpath(dir)
  if resolved then return resolved end
  return (files.absolute(dir):gsub("(.)/+$", "%1"))
end

---@param text string Valid UTF-8.
---@return integer[]
local function utf16_units(text)
  local units = {}
  for _, code_point in utf8.codes(text) do
    if code_point > 0xFFFF then
      units[#units + 1] = 0xD7C0 + (code_point >> 10)
      units[#units + 1] = 0xDC00 + (code_point & 0x3FF)
    else
      units[#units + 1] = code_point
    end
  end
  return units
end

--- The CLI's hash of a path: the absolute value of a signed 32-bit hash, in base 36.
---@param units integer[]
---@return string
local function path_hash(units)
  local hash = 0
  for _, unit in ipairs(units) do
    hash = (hash * 31 + unit) & 0xFFFFFFFF
  end
  local is_negative = hash >= 1 << 31
  if is_negative then hash = (1 << 32) - hash end

  local digits = ""
  repeat
    local position = hash % 36 + 1
    digits = BASE36_DIGITS:sub(position, position) .. digits
    hash = hash // 36
  until hash == 0
  return digits
end

--- The CLI's name for the folder of a project's transcripts: the project's path, with a dash for all but ASCII letters
--- and digits. The CLI counts characters in UTF-16 units, as JavaScript does.
---@param dir string
---@return string
function M.project_of(dir)
  local units = utf16_units(core.scrub(M.real_path(dir)))
  local characters = {}
  for position, unit in ipairs(units) do
    local is_kept = unit < 128 and string.char(unit):find "[a-zA-Z0-9]"
    characters[position] = is_kept and string.char(unit) or "-"
  end
  local name = table.concat(characters)
  if #name <= LONGEST_PROJECT_NAME then return name end
  return name:sub(1, LONGEST_PROJECT_NAME) .. "-" .. path_hash(units)
end

---@class luagent.FolderStore: luagent.Store
---@field root string Internal. The folder's absolute path.
local Folder = {}
Folder.__index = Folder

---@param root string
---@return luagent.FolderStore
function M.new(root) return setmetatable({ root = files.absolute(root) }, Folder) end

--- The folder that holds a conversation's subpaths and sidecars.
---@param key luagent.StoreKey
---@return string
---@nodoc
function Folder:conversation_folder(key)
  local relative = ("/%s/%s"):format(key.project, key.session_id)
  local all_parts = relative .. "/" .. (key.subpath or "") .. "/"
  if all_parts:find("/../", 1, true) then errors.raise("options", "a store's key cannot hold ..") end
  return self.root .. relative
end

--- The file that holds a transcript.
---@param key luagent.StoreKey
---@return string
---@nodoc
function Folder:path(key)
  local folder = self:conversation_folder(key)
  if key.subpath then return folder .. "/" .. key.subpath .. ".jsonl" end
  return folder .. ".jsonl"
end

---@param path string
local function make_parent_folder(path) files.make_folder(files.parent(path), files.PRIVATE_FOLDER) end

--- Adds lines to a transcript. A new transcript appears whole or not at all. An existing one is only ever added to, in
--- one write, which starts on a new line even if the last line was cut off.
---@param key luagent.StoreKey
---@param lines string[]
function Folder:append(key, lines)
  if not lines[1] then return end
  local path = self:path(key)
  local data = table.concat(lines, "\n") .. "\n"
  if files.kind(path) then
    local file <close> = files.appender(path)
    file:add(data)
  else
    make_parent_folder(path)
    files.write(path, data, files.PRIVATE_FILE)
  end
end

--- Locks the main transcript, which is made if it is not there yet.
---@param key luagent.StoreKey
---@return luagent.Hold? hold Nil if another writer has the conversation.
function Folder:hold(key)
  local path = self:path(key)
  make_parent_folder(path)
  return files.lock(path) --[[@as luagent.Hold?]]
end

--- Reads a transcript, without its blank lines.
---@param key luagent.StoreKey
---@return string[]? lines Nil if the file is missing or empty.
function Folder:load(key)
  local path = self:path(key)
  if not files.kind(path) then return nil end
  local lines = {}
  local file <close> = files.must(io.open(path, "rb"))
  for line in file:lines() do
    if line:find "%S" then lines[#lines + 1] = line end
  end
  if not lines[1] then return nil end
  return lines
end

--- Adds the main transcripts of one project to a list.
---@param found luagent.StoreEntry[]
---@param root string
---@param project string
local function add_transcripts(found, root, project)
  for file in files.entries(root .. "/" .. project) do
    local id = file:match "^(%x+%-%x+%-%x+%-%x+%-%x+)%.jsonl$"
    if id then table.insert(found, { project = project, session_id = id }) end
  end
end

--- The main transcripts, of one project or of all.
---@param project? string
---@return luagent.StoreEntry[]
function Folder:list(project)
  local found = {}
  if project then
    add_transcripts(found, self.root, project)
  else
    for name in files.entries(self.root) do
      add_transcripts(found, self.root, name)
    end
  end
  return found
end

--- The main transcripts with an id, from every project. This is quicker than `list`, as it lists no project's files.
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

---@param text string Each of its lines ends with a newline.
---@return string[]
local function split_lines(text)
  local lines = {}
  local start = 1
  while start <= #text do
    local newline = text:find("\n", start, true)
    lines[#lines + 1] = text:sub(start, newline - 1)
    start = newline + 1
  end
  return lines
end

--- The lines that describe a conversation, from the two ends of its file. Sets the entry's `size` and `modified`.
---@param entry luagent.StoreEntry
---@return string[]? lines Nil if there is no such file.
---@nodoc
function Folder:skim(entry)
  local path = self:path(entry)
  local text, size, modified = core.skim(path)
  if not text then
    local problem, code = size, modified -- a failure returns these instead
    if code == "ENOENT" or code == "EISDIR" then return nil end
    errors.raise("io", "%s: %s", path, problem)
  end
  entry.size = size
  entry.modified = modified
  return split_lines(text)
end

--- The subpaths of a conversation's other transcripts, such as its subagents'.
---@param key luagent.StoreKey
---@return string[]
function Folder:subpaths(key)
  local folder = self:conversation_folder(key)
  local found = {}
  ---@param prefix string
  local function walk(prefix)
    for name, kind in files.entries(folder .. "/" .. prefix) do
      if kind == "directory" then
        walk(prefix .. name .. "/")
      elseif kind == "file" then
        local subpath = (prefix .. name):match "^(.*)%.jsonl$"
        if subpath then table.insert(found, subpath) end
      end
    end
  end
  walk ""
  return found
end

--- Removes a conversation with its subpaths.
---@param key luagent.StoreKey
function Folder:delete(key)
  files.remove(self:path(key))
  files.remove(self:conversation_folder(key))
end

--- Reads a sidecar: a small JSON file beside a transcript. The CLI keeps the archive mark and a subagent's metadata in
--- such files.
---@param key luagent.StoreKey
---@param name string
---@return table? value Nil if the file is missing or damaged.
---@nodoc
function Folder:sidecar(key, name)
  local path = self:conversation_folder(key) .. "/" .. name
  if not uv.fs_access(path, "R") then return nil end
  local value = json.try_decode(files.read(path))
  if type(value) ~= "table" then return nil end
  return value
end

---@param key luagent.StoreKey
---@param name string
---@param value table
---@nodoc
function Folder:set_sidecar(key, name, value)
  local path = self:conversation_folder(key) .. "/" .. name
  make_parent_folder(path)
  files.write(path, json.encode(value), files.PRIVATE_FILE)
end

return M
