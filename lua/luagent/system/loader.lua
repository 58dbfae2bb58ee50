--- Loads the Lua files that people bring: scripts, agent files and scripted models.
require "luagent.core" -- this provides luv, which `require` would otherwise search for
local errors = require "luagent.base.errors"
local lazy = require "luagent.base.lazy"
local uv = require "luv"

local files = lazy "luagent.system.files"

local M = {}

--- Takes the working directory out of `require`'s paths: agents run in checkouts that nobody has vetted.
function M.distrust_working_directory()
  for _, name in ipairs { "path", "cpath" } do
    -- With a ";" before every entry, one pattern drops all that do not start with "/".
    local absolute_entries = (";" .. package[name]):gsub(";[^/;][^;]*", "")
    local search_path = absolute_entries:gsub("^;+", "")
    rawset(package, name, search_path)
  end
end

-- The libraries that luagent itself loads late. They are never looked for beside a script: an agent could write a file
-- of that name beside the script that guards it, and so have its own code run.
local RESERVED_NAMES = { lpeg = true, argparse = true, rex_pcre2 = true, mime = true, ltn12 = true, luagent = true }

--- The search path of the main script's folder.
---@type string?
local script_search_path

--- The modules that files other than the main script have required, by real path.
---@type table<string, any>
local modules = {}

--- The search path for the modules beside a file; nil if it has no folder, as a pipe has none.
---@param path string
---@return string?
local function search_path_beside(path)
  local real_path = uv.fs_realpath(path) or ""
  -- A search path cannot hold a folder with ";" or "?" in its name.
  local folder = real_path:match "^(/[^;?]*)/"
  if not folder or folder:find "^/proc/" then return nil end
  return ("%s/?.lua;%s/?/init.lua"):format(folder, folder)
end

--- Looks for a module's file, unless its name is reserved.
---@param name string
---@param search_path? string
---@return string? file
---@return string? tried The files that were looked for, if none was found.
local function find_module(name, search_path)
  local top_name = name:match "^[^.]*"
  if not search_path or RESERVED_NAMES[top_name] then return nil end
  return package.searchpath(name, search_path)
end

--- An entry of `package.searchers`, which finds the modules beside the main script.
---@param name string
---@return function|string|nil loader_or_tried
---@return string? file
local function search_beside_script(name)
  local file, tried = find_module(name, script_search_path)
  if not file then return tried end
  local chunk = assert(loadfile(file, "t"))
  return chunk, file
end

--- Compiles a file of Lua source, or raises an error that says why it cannot.
---@param path string
---@param env table Its globals.
---@return function
local function compile(path, env)
  local chunk, problem = loadfile(path, "t", env)
  if chunk then return chunk end
  -- Lua would complain of an odd symbol in a file that is not UTF-8; `read_text` raises an error that names the cause.
  if uv.fs_access(path, "R") then files.read_text(path) end
  error(errors.new("options", problem --[[@as string]]), 0)
end

--- Whether a name is to be left to Lua's own `require`: that would load this very file, or it would find no file but
--- has the module loaded or preloaded.
---@param name string
---@param file string
---@return boolean
local function is_shared(name, file)
  local usual_file = find_module(name, script_search_path) or package.searchpath(name, package.path)
  if usual_file then return uv.fs_realpath(usual_file) == uv.fs_realpath(file) end
  return package.loaded[name] ~= nil or package.preload[name] ~= nil
end

--- Globals for a file, with a `require` that looks beside it first. Two folders can each have a module of one name.
---@param search_path? string
---@return table
local function globals_for(search_path)
  local env = setmetatable({}, { __index = _G, __newindex = _G })
  local function require_beside(name)
    local file = type(name) == "string" and find_module(name, search_path)
    if not file or is_shared(name, file) then return require(name) end
    if modules[file] == nil then
      local chunk = compile(file, env)
      local module = chunk(name, file)
      if module == nil then module = true end -- as Lua's own `require` does
      modules[file] = module
    end
    return modules[file], file
  end
  rawset(env, "require", require_beside)
  return env
end

--- Compiles the main script, and lets `require` find the modules beside it.
---@param path string
---@return function
function M.load_script(path)
  local chunk = compile(path, _G)
  if not script_search_path then table.insert(package.searchers, 3, search_beside_script) end
  script_search_path = search_path_beside(path)
  return chunk
end

--- Compiles any other file. Only that file's own `require` finds the modules beside it.
---@param path string
---@return function
function M.load_apart(path) return compile(path, globals_for(search_path_beside(path))) end

--- Runs a file, and returns the first value that it returns.
---@param path string
---@return any
function M.run(path)
  local chunk = M.load_apart(path)
  return (chunk())
end

--- Runs an agent file: a Lua file that returns a table of options. Its `require` finds the modules beside it. Raises
--- `options` if it cannot be loaded or returns no table, `io` if it is not UTF-8 text, and whatever the file raises.
---@param path string
---@return luagent.Options options The table that the file returned.
function M.agent_file(path)
  local options = M.run(path)
  if type(options) ~= "table" then errors.raise("options", "%s must return a table of options", path) end
  return options
end

return M
