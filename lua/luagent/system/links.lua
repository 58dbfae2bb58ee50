--- Tells whether any of some names has become a link, or stopped being one, or leads elsewhere now.
local uv = require "luv"

local M = {}

-- With more names than this in a folder, it is quicker to ask first whether the folder has changed.
local FEW_NAMES = 4

-- A folder's time has the grain of the kernel's clock, so a change within this many seconds of the last may not show.
local GRAIN_SECONDS = 2

--- What a name links to; "" if there is no such name, and false if it is no link.
---@param name string
---@return string|false
function M.read(name)
  local target, _, code = uv.fs_readlink(name)
  return target or code == "ENOENT" and ""
end

--- Something that differs once a folder's entries do. Nil if it has changed too lately to tell.
---@param folder string
---@return string?
local function stamp_of(folder)
  local stat = uv.fs_stat(folder .. "/")
  if not stat or os.time() - stat.ctime.sec < GRAIN_SECONDS then return nil end
  return ("%d %d %d"):format(stat.ino, stat.ctime.sec, stat.ctime.nsec)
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
      local stamp = #folder.names > FEW_NAMES and stamp_of(path) or nil
      local is_untouched = stamp ~= nil and stamp == folder.stamp
      for _, name in ipairs(is_untouched and {} or folder.names) do
        if M.read(name) ~= found[name] then return false end
      end
      folder.stamp = stamp
    end
    return true
  end
end

return M
