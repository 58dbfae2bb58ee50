--- Reading and writing whole files. Failures are `io` errors that name the file.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local uv = require "luv"

local M = {}

M.PRIVATE_FILE, M.PRIVATE_FOLDER = tonumber("600", 8), tonumber("700", 8)

--- Passes on the result of a luv or io call, or raises its failure.
---@generic T
---@param value T?
---@param problem? string
---@return T
function M.must(value, problem)
  if not value then errors.raise("io", "%s", problem) end
  return value
end

---@param path string
---@return string
function M.read(path)
  local file <close> = M.must(io.open(path, "rb"))
  local data, problem = file:read "a"
  return M.must(data, problem and path .. ": " .. problem)
end

--- What an editor saved as UTF-8, without the byte order mark that some add.
---@param data string
---@param name string
---@return string
function M.as_text(data, name)
  local valid, position = utf8.len(data)
  if not valid or data:find("\0", 1, true) then
    local _, breaks = data:sub(1, position or data:find("\0", 1, true)):gsub("\n", "")
    errors.raise("io", "%s, line %d: this is not UTF-8 text; save the file as UTF-8", name, breaks + 1)
  end
  return data:sub(1, 3) == "\xEF\xBB\xBF" and data:sub(4) or data
end

---@param path string
---@return string
function M.read_text(path) return M.as_text(M.read(path), path) end

--- An empty file counts as an empty object.
---@param path string
---@return any
function M.read_json(path)
  local data = M.read_text(path)
  local value, problem = json.try_decode(data:find "%S" and data or "{}")
  if value == nil then errors.raise("io", "%s: %s", path, problem) end
  return value
end

--- "file", "directory" and so on, following links; nil if there is nothing there.
---@param path string
---@return string?
function M.kind(path) return (uv.fs_stat(path) or {}).type end

---@param path string
---@param base? string The working directory by default.
---@return string
function M.absolute(path, base) return path:sub(1, 1) == "/" and path or (base or M.must(uv.cwd())) .. "/" .. path end

---@param path string
---@return string
function M.parent(path) return path:match "^(.+)/[^/]*$" or path:match "^/" or "." end

---@param path string
---@param mode? integer
function M.make_folder(path, mode)
  if M.kind(path) == "directory" then return end
  M.make_folder(M.parent(path), mode)
  local made, problem = uv.fs_mkdir(path, mode or tonumber("777", 8))
  M.must(made or M.kind(path) == "directory", problem)
end

--- Writes all of `data` to a descriptor.
---@param fd integer
---@param data string
function M.write_all(fd, data)
  while #data > 0 do
    local written, problem, code = uv.fs_write(fd, data, -1)
    if code == "EAGAIN" then
      uv.sleep(1)
    else
      data = data:sub(M.must(written, problem) + 1)
    end
  end
end

--- Replaces a file in one step, so that a crash leaves the old or the new. Keeps its mode, and links to it.
---@param path string
---@param data string
---@param mode? integer For a new file.
function M.write(path, data, mode)
  path = uv.fs_realpath(path) or path
  local old, draft = uv.fs_stat(path), ("%s/.%s.tmp"):format(M.parent(path), core.uuid())
  local fd, problem = uv.fs_open(draft, "wx", mode or tonumber("666", 8))
  M.must(fd, problem and ("cannot write %s: %s"):format(path, problem:match "^[^:]*: ([^:]*)"))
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

---@class luagent.Appender
---@field fd? integer
local Appender = {}
Appender.__index = Appender

--- Adds whole lines in one write, so that processes can share the file. They start on a line of their own
--- even if a crash cut the last one off.
---@param lines string
function Appender:add(lines)
  local size = M.must(uv.fs_fstat(self.fd)).size
  local cut_off = size > 0 and uv.fs_read(self.fd, 1, size - 1) ~= "\n"
  M.write_all(self.fd, cut_off and "\n" .. lines or lines)
end

function Appender:close()
  if self.fd then uv.fs_close(self.fd) end
  self.fd = nil
end
Appender.__close, Appender.__gc = Appender.close, Appender.close

--- Opens a file of lines to add to. A new one is private.
---@param path string
---@return luagent.Appender
function M.appender(path) return setmetatable({ fd = M.must(uv.fs_open(path, "a+", M.PRIVATE_FILE)) }, Appender) end

--- Takes a file for this process, until what is returned is closed. Nil if another process has it.
---@param path string
---@return luagent.Appender?
function M.lock(path)
  local file = M.appender(path)
  if core.lock(file.fd) then return file end
  file:close()
end

--- The names in a folder, with their kinds; none if it does not exist.
---@param path string
---@param lenient? boolean Also none if it cannot be read.
---@return fun(): string?, string?
function M.entries(path, lenient)
  local scan, problem, code = uv.fs_scandir(path)
  if code == "ENOENT" or code == "ENOTDIR" or code and lenient then
    return function() end
  end
  M.must(scan, problem)
  -- Read to the end at once: libuv leaks the rest of a scan that is left.
  local found, at = {}, 0
  for name, kind in function() return uv.fs_scandir_next(scan) end do
    found[#found + 1] = { name, kind }
  end
  return function()
    at = at + 1
    local entry = found[at] or {}
    return entry[1], entry[2]
  end
end

--- Removes a file or a tree, if it is there. Follows no links.
---@param path string
function M.remove(path)
  local stat = uv.fs_lstat(path)
  if stat and stat.type == "directory" then
    for name in M.entries(path) do
      M.remove(path .. "/" .. name)
    end
    M.must(uv.fs_rmdir(path))
  elseif stat then
    M.must(uv.fs_unlink(path))
  end
end

--- A new private folder among the temporary files.
---@param label string
---@return string
function M.scratch_folder(label)
  return M.must(uv.fs_realpath(M.must(uv.fs_mkdtemp(("%s/luagent-%s-XXXXXX"):format(uv.os_tmpdir(), label)))))
end

return M
