--- Sets of the folders that the shell may be in. After `cd a; ls`, it is in a if cd worked, and has stayed if not.
local tables = require "luagent.base.tables"

local M = {}

--- A set of absolute paths. A folder that is not known is `false`. A set is never changed once it is made.
---@alias luagent.Folders table<string|false, true>

-- Each command is judged once for each folder, so a larger set is given up for ANYWHERE.
local MOST_FOLDERS = 8

---@type luagent.Folders
M.ANYWHERE = { [false] = true }

---@param folders luagent.Folders
---@return integer
function M.count(folders)
  local count = 0
  for _ in pairs(folders) do
    count = count + 1
  end
  return count
end

--- The union of a set with itself is that same table, so `==` tells whether a part of a line has changed folder.
---@param a luagent.Folders
---@param b luagent.Folders
---@return luagent.Folders
function M.union(a, b)
  if a == b then return a end
  local both = tables.merge(a, b)
  return M.count(both) > MOST_FOLDERS and M.ANYWHERE or both
end

return M
