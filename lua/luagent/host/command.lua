--- The `luagent` program: its own options, and running a script.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local lazy = require "luagent.base.lazy"
local loader = require "luagent.system.loader"
local task = require "luagent.task"
local uv = require "luv"

local bundled_scripts = lazy "luagent.kit.bundled"
local mocks = lazy "luagent.kit.mock"
local names = lazy "luagent.base.names"
local option_rules = lazy "luagent.options"
local recordings = lazy "luagent.session.transport.recordings"
local tables = lazy "luagent.base.tables"
local texts = lazy "luagent.base.text"

local takes_value = { ["--mock"] = "mock", ["--record"] = "record", ["--replay"] = "replay", ["-e"] = "code" }

---@param text string
local function complain(text) io.stderr:write("luagent: ", texts.printable(text), "\n") end

---@param problem string
---@return integer
local function usage_error(problem)
  complain(problem .. "\nTry luagent --help.")
  return 2
end

---@param chosen table<string, string>
local function run(chosen)
  if chosen.mock then mocks.install(chosen.mock) end
  if chosen.record or chosen.replay then recordings.install(chosen.record, chosen.replay) end
  local chunk = chosen.code and assert(load(chosen.code, chosen.name or "=(command line)", "t"))
    or loader.load_script(arg[0])
  chunk(table.unpack(arg))
end

---@param script luagent.Task
---@return string
local function failure_text(script)
  if errors.is(script.error) then return tostring(script.error) end
  return errors.text(script.error)
    .. (script.traceback and "\n" .. script.traceback:gsub("\n[^\n]*%[luagent%]/host/command.lua.*", "") or "")
end

---@param argv string[] The program's name is at 0.
---@return integer exit_code
return function(argv)
  local chosen, at = {}, 1
  while argv[at] and argv[at]:find "^%-" and not chosen.code do
    local flag, value = argv[at]:match "^([^=]*)=?(.*)$"
    if flag == "-h" or flag == "--help" then return io.write(bundled_scripts.usage()) and 0 or 1 end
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
  if chosen.replay and (chosen.record or chosen.mock) then
    return usage_error "--replay runs no CLI, so it goes without --record and --mock"
  end

  -- A bundled name wins over a file: the working directory may be a checkout that nobody has vetted.
  local bundled = not chosen.code and core.file(("scripts/%s.lua"):format(argv[at]))
  if bundled then
    chosen.code, chosen.name = bundled, ("@scripts/%s.lua"):format(argv[at])
  elseif not (chosen.code or uv.fs_stat(argv[at])) then
    return usage_error(
      "there is no script " .. argv[at] .. names.suggest(argv[at], tables.set(bundled_scripts.names()))
    )
  end

  -- As in the stock interpreter: the script is at 0, and the program at the lowest index.
  rawset(_G, "arg", table.move(argv, 0, #argv, -at, {}))
  -- A host's runtime goes on after the command.
  local ambient = (chosen.mock or chosen.record or chosen.replay) and option_rules.ambient or {}
  local mock, record, replay = ambient.mock, ambient.record, ambient.replay
  local _ <close> = task.defer(function()
    ambient.mock, ambient.record, ambient.replay = mock, record, replay
  end)
  local script = task.attempt(run, chosen)
  if script.ok then return io.stdout:flush() and 0 or 1 end
  complain(failure_text(script))
  return 1
end
