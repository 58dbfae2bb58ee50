--- Reads symbolic links, and tells whether any of some names has since become one, stopped being one, or been changed.
local uv = require "luv"

local M = {}

-- With more names than this in a folder, it is quicker to ask first whether the folder has changed.
local FEW_NAMES = 4

-- A folder's time has the grain of the kernel's clock, so a change within this many seconds of the last may not show.
local GRAIN_SECONDS = 2

--- What `read` gives for a name that does not exist. No link has an empty target.
M.MISSING = ""

--- What a name links to; `MISSING` if there is no such name, and false if it is no link.
---@param name string
---@return string|false
function M.read(name)
  local target, _, code = uv.fs_readlink(name)
  if target then return target end
  if code == "ENOENT" then return M.MISSING end
  return false
end

--- A text that changes whenever a folder's entries do. Nil if the folder has changed too recently to tell.
---@param folder string
---@return string?
local function stamp_of(folder)
  local stat = uv.fs_stat(folder .. "/")
  if not stat or os.time() - stat.ctime.sec < GRAIN_SECONDS then return nil end
  return ("%d %d %d"):format(stat.ino, stat.ctime.sec, stat.ctime.nsec)
end

--- The watched names in one folder.
---@class luagent.WatchedFolder
---@field names string[]
---@field stamp? string The folder's, when its names were last found unchanged.

--- Whether the watched names in a folder are still as they were found.
---@param path string
---@param folder luagent.WatchedFolder
---@param found table<string, string|false>
---@return boolean
local function is_unchanged(path, folder, found)
  local stamp
  if #folder.names > FEW_NAMES then stamp = stamp_of(path) end
  if stamp and stamp == folder.stamp then return true end
  for _, name in ipairs(folder.names) do
    if M.read(name) ~= found[name] then return false end
  end
  folder.stamp = stamp
  return true
end

--- Returns a function that says whether the names are still as they were found.
---@param found table<string, string|false> What `read` gave for each name.
---@return fun(): boolean
function M.watch(found)
  local folders = {}
  for name in pairs(found) do
    local folder = name:match "^(.*)/"
    folders[folder] = folders[folder] or { names = {} }
    table.insert(folders[folder].names, name)
  end
  return function()
    for path, folder in pairs(folders) do
      if not is_unchanged(path, folder, found) then return false end
    end
    return true
  end
end

return M
