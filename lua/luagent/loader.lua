--- Loads the Lua files that people bring: scripts, agent files and scripted models.
require "luagent.core" -- it brings luv, which would otherwise be searched for
local errors = require "luagent.errors"
local uv = require "luv"

local M = {}

--- Takes the working directory out of `require`'s paths: agents run in checkouts that nobody has vetted.
function M.distrust_working_directory()
  for _, name in ipairs { "path", "cpath" } do
    rawset(package, name, ((";" .. package[name]):gsub(";[^/;][^;]*", ""):gsub("^;+", "")))
  end
end

-- The libraries that luagent itself loads late. A file that an agent wrote beside its guard must not pass for one.
local libraries = { lpeg = true, argparse = true, rex_pcre2 = true, mime = true, ltn12 = true, luagent = true }

local beside = ""

---@param name string
local function search_beside(name)
  if libraries[name:match "^[^.]*"] then return nil end
  local path, tried = package.searchpath(name, beside:sub(2))
  return path and assert(loadfile(path, "t")) or tried, path
end

---@param folder string
local function search_in(folder)
  local patterns = (";%s/?.lua;%s/?/init.lua"):format(folder, folder)
  if beside == "" then table.insert(package.searchers, 3, search_beside) end
  if not beside:find(patterns, 1, true) then beside = patterns .. beside end
end

--- Compiles a file, and lets `require` find the modules beside it.
---@param path string
---@return function
function M.load(path)
  local chunk, problem = loadfile(path, "t")
  if not chunk then
    -- Lua would complain of an odd symbol in a file that is not UTF-8; this names the cause.
    if uv.fs_access(path, "R") then require("luagent.files").read_text(path) end
    error(errors.new("options", problem --[[@as string]]), 0)
  end
  local folder = (uv.fs_realpath(path) or ""):match "^(/[^;?]*)/" or ""
  if folder ~= "" and not folder:find "^/proc/" then search_in(folder) end
  return chunk
end

--- Runs a file, and returns what it returns.
---@param path string
---@return any
function M.run(path) return (M.load(path)()) end

--- Runs an agent file, and returns its options.
---@param path string
---@return luagent.Options
function M.agent_file(path)
  local options = M.run(path)
  if type(options) ~= "table" then errors.raise("options", "%s must return a table of options", path) end
  return options
end

return M
