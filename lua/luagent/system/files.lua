--- Reading and writing whole files. Failures are `io` errors that name the file.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local uv = require "luv"

local M = {}

--- The mode of a file that only its owner may read and write.
M.PRIVATE_FILE = tonumber("600", 8)

local ALL_PERMISSIONS = tonumber("777", 8)

--- The mode of a folder that only its owner may use, for `make_folder`.
---@type integer
M.PRIVATE_FOLDER = tonumber("700", 8)

-- The umask narrows these.
local DEFAULT_FILE_MODE = tonumber("666", 8)
local DEFAULT_FOLDER_MODE = tonumber("777", 8)

local BYTE_ORDER_MARK = "\xEF\xBB\xBF"

--- Passes on the result of a luv or io call, or raises its failure.
---@generic T
---@param value T?
---@param problem? string
---@return T
function M.must(value, problem)
  if not value then errors.raise("io", "%s", problem) end
  return value
end

--- Reads a whole file. Raises `io` if it cannot be read.
---@param path string
---@return string data Its bytes, as they are.
function M.read(path)
  local file <close> = M.must(io.open(path, "rb"))
  local data, problem = file:read "a"
  if not data then errors.raise("io", "%s: %s", path, problem) end
  return data
end

--- Checks that data is UTF-8 text, and returns it without the byte order mark that some editors add.
---@param data string
---@param name string What the error calls it.
---@return string
function M.as_text(data, name)
  local _, invalid_at = utf8.len(data)
  local bad_byte_at = invalid_at or data:find("\0", 1, true)
  if bad_byte_at then
    local _, line_breaks = data:sub(1, bad_byte_at):gsub("\n", "")
    errors.raise("io", "%s, line %d: this is not UTF-8 text; save the file as UTF-8", name, line_breaks + 1)
  end
  if data:sub(1, #BYTE_ORDER_MARK) == BYTE_ORDER_MARK then return data:sub(#BYTE_ORDER_MARK + 1) end
  return data
end

--- Reads a whole text file. Raises `io` if it cannot be read, or is not UTF-8 text.
---@param path string
---@return string text Without a byte order mark.
function M.read_text(path) return M.as_text(M.read(path), path) end

--- Reads and decodes a JSON file. Raises `io` if it cannot be read, or is not JSON.
---@param path string
---@return any value An empty object if the file is empty or blank.
function M.read_json(path)
  local text = M.read_text(path)
  if not text:find "%S" then text = "{}" end
  local value, problem = json.try_decode(text)
  if value == nil then errors.raise("io", "%s: %s", path, problem) end
  return value
end

--- Says what is at a path, following links.
---@param path string
---@return string? kind "file", "directory" and so on; nil if there is nothing there.
function M.kind(path)
  local stat = uv.fs_stat(path)
  return stat and stat.type
end

--- Makes a path absolute, without resolving links or "..". Raises `io` if it needs the working directory, and that
--- is gone.
---@param path string
---@param base? string The folder that a relative path starts from; by default, the working directory.
---@return string
function M.absolute(path, base)
  if path:sub(1, 1) == "/" then return path end
  base = base or M.must(uv.cwd())
  return base .. "/" .. path
end

--- Gives a path up to its last slash: the folder that it is in, from its text alone.
---@param path string
---@return string folder "." for a name with no slash.
function M.parent(path)
  local folder = path:match "^(.+)/[^/]*$"
  if folder then return folder end
  return path:sub(1, 1) == "/" and "/" or "."
end

--- Makes a folder and any that are missing above it, unless it exists. Raises `io` if it cannot.
---@param path string
---@param mode? integer The permissions of each new folder, such as `PRIVATE_FOLDER`.
function M.make_folder(path, mode)
  if M.kind(path) == "directory" then return end
  M.make_folder(M.parent(path), mode)
  local made, problem = uv.fs_mkdir(path, mode or DEFAULT_FOLDER_MODE)
  -- Another process may have made it meanwhile.
  M.must(made or M.kind(path) == "directory", problem)
end

--- Writes all of `data` to a descriptor.
---@param fd integer
---@param data string
function M.write_all(fd, data)
  while #data > 0 do
    local written, problem, code = uv.fs_write(fd, data, -1)
    if code == "EAGAIN" then
      uv.sleep(1) -- a non-blocking descriptor is full; this is a millisecond
    else
      M.must(written, problem)
      data = data:sub(written + 1)
    end
  end
end

--- Writes a whole file. It is replaced in one step, so that a crash leaves the old content or the new. An existing
--- file keeps its mode, and symbolic links to it still lead to it. Raises `io` if it cannot be written.
---@param path string Its folder must exist.
---@param data string
---@param mode? integer The permissions of a new file, such as `tonumber("600", 8)`.
function M.write(path, data, mode)
  if type(data) ~= "string" then errors.raise("options", "the data for %s must be text, not a %s", path, type(data)) end
  local is_mode = math.type(mode) == "integer" and mode >= 0 and mode <= ALL_PERMISSIONS
  if mode and not is_mode then errors.raise("options", 'a mode is octal: write tonumber("600", 8), not %s', mode) end
  path = uv.fs_realpath(path) or path
  local old = uv.fs_stat(path)
  local draft = ("%s/.%s.tmp"):format(M.parent(path), core.uuid())
  local fd, problem = uv.fs_open(draft, "wx", mode or DEFAULT_FILE_MODE)
  if not fd then
    -- luv says "CODE: reason: path", and that path is the draft's, which would mean nothing to the caller.
    local reason = problem:match "^[^:]*: ([^:]*)"
    errors.raise("io", "cannot write %s: %s", path, reason)
  end
  local ok, err = pcall(function()
    if old then uv.fs_fchmod(fd, old.mode) end
    M.write_all(fd, data)
    M.must(uv.fs_fsync(fd))
    M.must(uv.fs_rename(draft, path))
  end)
  uv.fs_close(fd)
  if ok then return end
  uv.fs_unlink(draft)
  error(err, 0)
end

--- An open file, such as `files.lock` gives. A `<close>` variable closes it.
---@class luagent.Appender
---@field fd? integer Internal. Nil once it is closed.
local Appender = {}
Appender.__index = Appender

--- Adds whole lines in one write, so that processes can share the file. They start on a line of their own
--- even if a crash cut the last one off.
---@param lines string
---@nodoc
function Appender:add(lines)
  local size = M.must(uv.fs_fstat(self.fd)).size
  local is_cut_off = size > 0 and uv.fs_read(self.fd, 1, size - 1) ~= "\n"
  if is_cut_off then lines = "\n" .. lines end
  M.write_all(self.fd, lines)
end

--- Closes the file, which releases any lock on it. Closing it again does nothing.
function Appender:close()
  if self.fd then uv.fs_close(self.fd) end
  self.fd = nil
end
Appender.__close = Appender.close
Appender.__gc = Appender.close

--- Opens a file of lines to add to. A new one is private.
---@param path string
---@return luagent.Appender
function M.appender(path)
  local fd = M.must(uv.fs_open(path, "a+", M.PRIVATE_FILE))
  return setmetatable({ fd = fd }, Appender)
end

--- Takes an exclusive lock on a file, without waiting. Raises `io` if the file cannot be opened.
---@param path string The file is made if it does not exist.
---@return luagent.Appender? lock Holds the lock until it is closed; nil if the file is locked already.
function M.lock(path)
  local file = M.appender(path)
  if core.lock(file.fd) then return file end
  file:close()
end

local function no_entries() end

---@param scan userdata
---@return fun(): string?, string?
local function entries_of(scan)
  -- Read to the end at once: libuv leaks the rest of a scan that is abandoned.
  local names = {}
  local kinds = {}
  for name, kind in uv.fs_scandir_next, scan do
    names[#names + 1] = name
    kinds[#names] = kind
  end
  local index = 0
  return function()
    index = index + 1
    return names[index], kinds[index]
  end
end

--- Iterates over a folder: `for name, kind in files.entries(path)`. What does not exist, or is a file, has no entries.
--- Raises `io` if it cannot be read.
---@param path string
---@return fun(): string?, string? iterator Gives each name and its kind, such as "file", "directory" or "link".
function M.entries(path)
  local scan, problem, code = uv.fs_scandir(path)
  local is_missing = code == "ENOENT" or code == "ENOTDIR"
  if is_missing then return no_entries end
  return entries_of(M.must(scan, problem))
end

--- Like `entries`, but a folder that cannot be read has none.
---@param path string
---@return fun(): string?, string?
function M.readable_entries(path)
  local scan = uv.fs_scandir(path)
  return scan and entries_of(scan) or no_entries
end

--- Removes a file, or a folder with all that is in it, if it is there. A link is removed, and not followed. Raises
--- `io` if something cannot be removed.
---@param path string
function M.remove(path)
  local stat = uv.fs_lstat(path)
  if not stat then return end
  if stat.type == "directory" then
    for name in M.entries(path) do
      M.remove(path .. "/" .. name)
    end
    M.must(uv.fs_rmdir(path))
  else
    M.must(uv.fs_unlink(path))
  end
end

--- Makes a new private folder among the temporary files.
---@param label string A part of its name.
---@return string real_path
function M.scratch_folder(label)
  local template = ("%s/luagent-%s-XXXXXX"):format(uv.os_tmpdir(), label)
  local folder = M.must(uv.fs_mkdtemp(template))
  return M.must(uv.fs_realpath(folder))
end

return M
