--- The `luagent` program: its own options, and running a script.
local core = require "luagent.core"
local errors = require "luagent.errors"
local loader = require "luagent.loader"
local task = require "luagent.task"

local USAGE = [[
Usage: luagent [OPTION]... SCRIPT.lua [ARG]...
       luagent [OPTION]... -e CODE [ARG]...

Runs a Claude agent that is written in Lua.

Options:
  --mock MODEL.lua   talk to a scripted model in place of Claude
  -v, --version      print the version
  -h, --help         print this
]]

local takes_value = { ["--mock"] = "mock", ["-e"] = "code" }

---@param text string
local function complain(text) io.stderr:write("luagent: ", require("luagent.text").printable(text), "\n") end

---@param problem string
---@return integer
local function usage_error(problem)
  complain(problem .. "\nTry luagent --help.")
  return 2
end

---@param chosen table<string, string>
---@param chunk function?
local function run(chosen, chunk)
  if chosen.mock then require("luagent.mock").install(chosen.mock) end
  if chosen.code then chunk = assert(load(chosen.code, "=(command line)", "t")) end
  (chunk or loader.load(arg[0]))(table.unpack(arg))
end

---@param argv string[] The program's name is at 0.
---@return integer exit_code
return function(argv)
  local chosen, at = {}, 1
  while argv[at] and argv[at]:find "^%-" and not chosen.code do
    local flag, value = argv[at]:match "^([^=]*)=?(.*)$"
    if flag == "-h" or flag == "--help" then return io.write(USAGE) and 0 or 1 end
    if flag == "-v" or flag == "--version" then return io.write("luagent ", core.version, "\n") and 0 or 1 end
    if not takes_value[flag] then return usage_error("there is no option " .. flag) end
    if flag == argv[at] then
      at, value = at + 1, argv[at + 1]
    end
    if not value then return usage_error(flag .. " needs a value") end
    chosen[takes_value[flag]], at = value, at + 1
  end
  if chosen.code then at = at - 1 end
  if not argv[at] then return usage_error "name a script to run" end
  if not (chosen.code or require("luv").fs_stat(argv[at])) then return usage_error("there is no script " .. argv[at]) end

  -- As in the stock interpreter: the script is at 0, and the program at the lowest index.
  rawset(_G, "arg", table.move(argv, 0, #argv, -at, {}))
  local script = task.attempt(nil, false, run, chosen)
  if script.ok then return io.stdout:flush() and 0 or 1 end
  local traceback = script.traceback and not errors.is(script.error) and script.traceback:gsub("\n[^\n]*luagent/command.lua.*", "")
  complain((errors.is(script.error) and tostring(script.error) or errors.text(script.error)) .. (traceback and "\n" .. traceback or ""))
  return 1
end
