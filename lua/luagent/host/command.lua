--- The `luagent` program: its own options, and running a script.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local lazy = require "luagent.base.lazy"
local loader = require "luagent.system.loader"
local task = require "luagent.task"
local uv = require "luv"

local bundled = lazy "luagent.kit.bundled"
local mocks = lazy "luagent.kit.mock"
local names = lazy "luagent.base.names"
local option_rules = lazy "luagent.options"
local recordings = lazy "luagent.session.transport.recordings"
local tables = lazy "luagent.base.tables"
local text = lazy "luagent.base.text"

local DONE = 0
local FAILED = 1
local USAGE = 2

-- The options that take a value, and where that goes.
local FIELD_OF_FLAG = { ["--mock"] = "mock", ["--record"] = "record", ["--replay"] = "replay", ["-e"] = "code" }

--- What the command line asks for.
---@class luagent.Invocation
---@field mock? string
---@field record? string
---@field replay? string
---@field code? string Lua source, in place of a file.
---@field chunk_name? string
---@field script_at integer The index of the script's name, which is `arg[0]`.
---@field prints? string Only this is to be printed.

---@param message string
local function complain(message) io.stderr:write("luagent: ", text.printable(message), "\n") end

--- Reads the program's own options, which end at the script's name or after -e.
---@param argv string[]
---@return luagent.Invocation?, string? problem
local function read_options(argv)
  local invocation = {}
  local at = 1
  while argv[at] and argv[at]:find "^%-" do
    local flag, value = argv[at]:match "^([^=]*)=?(.*)$"
    if flag == "-h" or flag == "--help" then return { prints = bundled.usage(), script_at = at } end
    if flag == "-v" or flag == "--version" then
      return { prints = "luagent " .. core.version .. "\n", script_at = at }
    end
    if not FIELD_OF_FLAG[flag] then return nil, "there is no option " .. flag end
    local is_value_next = flag == argv[at]
    if is_value_next then
      at = at + 1
      value = argv[at]
    end
    if not value then return nil, flag .. " needs a value" end
    invocation[FIELD_OF_FLAG[flag]] = value
    if invocation.code then break end
    at = at + 1
  end
  invocation.script_at = at
  if not argv[at] then return nil, "name a script to run" end
  if invocation.replay and (invocation.record or invocation.mock) then
    return nil, "--replay runs no CLI, so it goes without --record and --mock"
  end
  return invocation
end

--- Finds the script. A bundled one wins over a file: the working directory may be a checkout that nobody has vetted.
---@param invocation luagent.Invocation
---@param name string
---@return string? problem
local function find_script(invocation, name)
  if invocation.code then return nil end
  local path = ("scripts/%s.lua"):format(name)
  invocation.code = core.file(path)
  invocation.chunk_name = "@" .. path
  if invocation.code or uv.fs_stat(name) then return nil end
  return "there is no script " .. name .. names.suggest(name, tables.set(bundled.names()))
end

--- Returns what puts the options that every session gets back as they are now. A host's runtime goes on after a command.
---@return table
local function ambient_options_kept()
  local ambient = option_rules.ambient
  local before = tables.merge(ambient)
  return task.defer(function()
    ambient.mock = before.mock
    ambient.record = before.record
    ambient.replay = before.replay
  end)
end

---@param invocation luagent.Invocation
local function run_script(invocation)
  if invocation.mock then mocks.install(invocation.mock) end
  if invocation.record or invocation.replay then recordings.install(invocation.record, invocation.replay) end
  local chunk
  if invocation.code then
    chunk = assert(load(invocation.code, invocation.chunk_name or "=(command line)", "t"))
  else
    chunk = loader.load_script(arg[0])
  end
  chunk(table.unpack(arg))
end

---@param script luagent.Task
---@return string
local function failure_text(script)
  if errors.is(script.error) then return tostring(script.error) end
  if not script.traceback then return errors.text(script.error) end
  local scripts_own_frames = script.traceback:gsub("\n[^\n]*%[luagent%]/host/command.lua.*", "")
  return errors.text(script.error) .. "\n" .. scripts_own_frames
end

---@param argv string[] The program's name is at 0.
---@return integer exit_code
return function(argv)
  local invocation, problem = read_options(argv)
  if invocation and invocation.prints then return io.write(invocation.prints) and DONE or FAILED end
  if invocation then problem = find_script(invocation, argv[invocation.script_at]) end
  if not invocation or problem then
    complain(problem .. "\nTry luagent --help.")
    return USAGE
  end

  -- As in the stock interpreter, the script is at 0 and the program at the lowest index.
  rawset(_G, "arg", table.move(argv, 0, #argv, -invocation.script_at, {}))
  local changes_options = invocation.mock or invocation.record or invocation.replay
  local _ <close> = changes_options and ambient_options_kept()
  local script = task.attempt(run_script, invocation)
  if not script.ok then
    complain(failure_text(script))
    return FAILED
  end
  return io.stdout:flush() and DONE or FAILED
end
