--- Environments for child processes, and finding programs in them.
local files = require "luagent.system.files"
local tables = require "luagent.base.tables"
local uv = require "luv"

local M = {}

local DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin"

--- A set of variables laid over another; `false` removes one.
---@alias luagent.Env table<string, string|false>

--- A copy of the environment of this process.
---@return table<string, string>
function M.current() return uv.os_environ() end

--- The "NAME=value" list that a process is started with.
---@param env luagent.Env
---@return string[]
function M.list(env)
  local list = {}
  for _, name in ipairs(tables.keys(env)) do
    if env[name] then list[#list + 1] = name .. "=" .. env[name] end
  end
  return list
end

--- Whether a path leads to a file that we may run.
---@param path string
---@return boolean
function M.is_program(path) return files.kind(path) == "file" and uv.fs_access(path, "X") end

--- The absolute path of a program. Relative entries of PATH are not searched: the working directory may be a
--- checkout that nobody has vetted.
---@param name string
---@param search_path string|false|nil The value of PATH, if it has one.
---@return string?
function M.which(name, search_path)
  if name:find("/", 1, true) then return files.absolute(name) end
  for folder in (search_path or DEFAULT_PATH):gmatch "[^:]+" do
    local is_absolute = folder:sub(1, 1) == "/"
    local candidate = folder .. "/" .. name
    if is_absolute and M.is_program(candidate) then return candidate end
  end
end

return M
