--- Loads the Lua files that people bring: scripts, agent files and scripted models.
require "luagent.core" -- it brings luv, which would otherwise be searched for
local errors = require "luagent.base.errors"
local lazy = require "luagent.base.lazy"
local uv = require "luv"

local files = lazy "luagent.system.files"

local M = {}

--- Takes the working directory out of `require`'s paths: agents run in checkouts that nobody has vetted.
function M.distrust_working_directory()
  for _, name in ipairs { "path", "cpath" } do
    rawset(package, name, ((";" .. package[name]):gsub(";[^/;][^;]*", ""):gsub("^;+", "")))
  end
end

-- The libraries that luagent itself loads late. A file that an agent wrote beside its guard must not pass for one.
local libraries = { lpeg = true, argparse = true, rex_pcre2 = true, mime = true, ltn12 = true, luagent = true }

--- The search path of the main script's folder.
local script_path ---@type string?

--- The modules that files other than the main script have required, by real path.
---@type table<string, any>
local modules = {}

--- The search path for the modules beside a file; nil if it has no folder, as a pipe has none.
---@param path string
---@return string?
local function path_beside(path)
  local folder = (uv.fs_realpath(path) or ""):match "^(/[^;?]*)/"
  if not folder or folder:find "^/proc/" then return nil end
  return ("%s/?.lua;%s/?/init.lua"):format(folder, folder)
end

---@param name string
---@param search_path? string
---@return string? file, string? tried
local function find_module(name, search_path)
  if not search_path or libraries[name:match "^[^.]*"] then return nil end
  return package.searchpath(name, search_path)
end

---@param name string
local function search_beside_script(name)
  local file, tried = find_module(name, script_path)
  return file and assert(loadfile(file, "t")) or tried, file
end

---@param path string
---@param env table
---@return function
local function compile(path, env)
  local chunk, problem = loadfile(path, "t", env)
  if chunk then return chunk end
  -- Lua would complain of an odd symbol in a file that is not UTF-8; this names the cause.
  if uv.fs_access(path, "R") then files.read_text(path) end
  error(errors.new("options", problem --[[@as string]]), 0)
end

--- Whether Lua's own `require` would give this very file for a name, or has been told what to give.
---@param name string
---@param file string
---@return boolean
local function is_shared(name, file)
  local usual = find_module(name, script_path) or package.searchpath(name, package.path)
  if usual then return uv.fs_realpath(usual) == uv.fs_realpath(file) end
  return package.loaded[name] ~= nil or package.preload[name] ~= nil
end

--- Globals for a file, with a `require` that looks beside it first. Two folders can each have a module of one name.
---@param search_path? string
---@return table
local function globals_for(search_path)
  local env = setmetatable({}, { __index = _G, __newindex = _G })
  rawset(env, "require", function(name)
    local file = type(name) == "string" and find_module(name, search_path)
    if not file or is_shared(name, file) then return require(name) end
    if modules[file] == nil then
      local module = compile(file, env)(name, file)
      modules[file] = module == nil or module
    end
    return modules[file], file
  end)
  return env
end

--- Compiles the main script, and lets `require` find the modules beside it.
---@param path string
---@return function
function M.load_script(path)
  local chunk = compile(path, _G)
  if not script_path then table.insert(package.searchers, 3, search_beside_script) end
  script_path = path_beside(path)
  return chunk
end

--- Compiles any other file. Only that file's own `require` finds the modules beside it.
---@param path string
---@return function
function M.load_apart(path) return compile(path, globals_for(path_beside(path))) end

--- Runs a file, and returns what it returns.
---@param path string
---@return any
function M.run(path) return (M.load_apart(path)()) end

--- Runs an agent file, and returns its options.
---@param path string
---@return luagent.Options
function M.agent_file(path)
  local options = M.run(path)
  if type(options) ~= "table" then errors.raise("options", "%s must return a table of options", path) end
  return options
end

return M
