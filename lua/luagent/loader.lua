--- Loads the Lua files that people bring: scripts, agent files and scripted models.
local errors = require "luagent.errors"
local uv = require "luv"

local M = {}

--- Takes the working directory out of `require`'s paths: agents run in checkouts that nobody has vetted.
function M.distrust_working_directory()
  for _, name in ipairs { "path", "cpath" } do
    rawset(package, name, ((";" .. package[name]):gsub(";[^/;][^;]*", ""):gsub("^;+", "")))
  end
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
  local beside = ("%s/?.lua;%s/?/init.lua;"):format(folder, folder)
  if folder ~= "" and not folder:find "^/proc/" and not package.path:find(beside, 1, true) then package.path = beside .. package.path end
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
