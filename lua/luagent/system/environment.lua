--- Environments for child processes, and finding programs in them.
local files = require "luagent.system.files"
local tables = require "luagent.base.tables"
local uv = require "luv"

local M = {}

--- A set of variables laid over another; `false` removes one.
---@alias luagent.Env table<string, string|false>

---@return table<string, string>
function M.current() return uv.os_environ() end

--- The "NAME=value" list that a process is started with.
---@param env luagent.Env
---@return string[]
function M.list(env)
  return tables.map(tables.keys(env), function(name) return env[name] and name .. "=" .. env[name] or nil end)
end

---@param path string
---@return boolean
function M.is_program(path) return files.kind(path) == "file" and uv.fs_access(path, "X") end

--- The absolute path of a program. Relative entries of PATH are not searched: the working directory may be a
--- checkout that nobody has vetted.
---@param name string
---@param search_path string|false|nil
---@return string?
function M.which(name, search_path)
  if name:find("/", 1, true) then return files.absolute(name) end
  for folder in (search_path or "/usr/local/bin:/usr/bin:/bin"):gmatch "[^:]+" do
    if folder:sub(1, 1) == "/" and M.is_program(folder .. "/" .. name) then return folder .. "/" .. name end
  end
end

return M
