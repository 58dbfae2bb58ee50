--- The effects of one simple command, whose words have been expanded.
---
--- Every command gives a "run" effect. Its name then picks a handler for what else it does. A command that runs
--- another (env, sh -c, eval, find -exec) has that one judged in turn, with itself as the `by`. Most of these are
--- marked `needs_no_rule`: they need no rule, since the inner command does. Ordinary programs go to arguments.lua.
local Sink = require "luagent.shell.sink"
local builtins = require "luagent.shell.builtins"
local folder_sets = require "luagent.shell.folders"
local lazy = require "luagent.base.lazy"
local paths = require "luagent.system.paths"
local report_arguments = require "luagent.shell.arguments"
local words = require "luagent.shell.words"
local wrappers = require "luagent.shell.wrappers"

local report_find = lazy "luagent.shell.find"

local M = {}

local MOST_WRAPPERS = 12

---@class luagent.ShellCommand
---@field argv string[]
---@field name string The program's name, without its folder.
---@field cwd string|false
---@field run luagent.Effect
---@field sink luagent.ShellSink

--- A handler that may change folder returns where the shell is after the command has worked, and after it has failed.
---@alias luagent.CommandHandler fun(walk: luagent.ShellWalk, command: luagent.ShellCommand): luagent.Folders?, luagent.Folders?

--- Whether a command is the system's program of that name. ./env is analysed as env, but may be anything, and so
--- needs a rule.
---@param command luagent.ShellCommand
---@return boolean
local function is_system_program(command)
  local program = command.argv[1]
  return program == command.name or program == "/bin/" .. command.name or program == "/usr/bin/" .. command.name
end

---@param command luagent.ShellCommand
---@return boolean
local function is_source(command) return command.name == "source" or command.argv[1] == "." end

--- `command -v` only looks a name up.
---@type luagent.CommandHandler
local function run_lookup(_, command) command.run.needs_no_rule = is_system_program(command) end

--- `git -C FOLDER status` is judged as `git status` in that folder, so that rules for the subcommand match it.
---@type luagent.CommandHandler
local function run_git_with_global_option(walk, command)
  local inner, folder = wrappers.strip_git_option(command.argv)
  ---@cast inner -nil
  local cwd = command.cwd
  if folder then
    cwd = words.absolute(folder, cwd)
    walk:add { kind = "enter", path = cwd, by = command.run }
  end
  command.run.needs_no_rule = true
  M.run(walk, inner, cwd, command.run)
end

---@type luagent.CommandHandler
local function run_wrapper(walk, command)
  local wrapper = wrappers.BY_NAME[command.name]
  local inner, assignments = wrappers.unwrap(command.name, command.argv)
  if not inner then return walk:unknown(("%s has options that are not understood"):format(command.name)) end
  -- With no command, a wrapper does something of its own: env prints the environment. exec only redirects.
  local only_wraps = inner[1] ~= nil or command.name == "exec"
  command.run.needs_no_rule = is_system_program(command) and not wrapper.needs_rule and only_wraps
  for _, assignment in ipairs(assignments or {}) do
    walk:set(assignment, inner, command.cwd)
  end
  local ok, failed = M.run(walk, inner, command.cwd, command.run)
  -- Whether a cd inside lasts depends on the shell, so both outcomes are kept.
  if wrapper.same_shell and ok then return folder_sets.union(ok, { [command.cwd] = true }), failed end
end

--- A shell or `source` whose commands come from a place that cannot be read here, such as standard input.
---@type luagent.CommandHandler
local function refuse_hidden_commands(walk, command)
  walk:unknown(command.name .. " would run commands that are not in view")
end

--- A shell that is not given a script file: sh -c TEXT.
---@type luagent.CommandHandler
local function run_shell(walk, command)
  local argv = command.argv
  local input, text_index = wrappers.shell_input(argv)
  if input ~= "text" then return refuse_hidden_commands(walk, command) end
  for i = text_index + 1, #argv do
    command.sink:file("name", argv[i])
  end
  command.run.needs_no_rule = is_system_program(command)
  local outer_posix = walk.posix
  if command.name ~= "bash" and command.name ~= "zsh" then walk.posix = true end
  walk:text(argv[text_index], command.cwd, command.run)
  walk.posix = outer_posix
end

---@type luagent.CommandHandler
local function run_eval(walk, command)
  local text = table.concat(command.argv, " ", 2)
  if not words.is_known(text) or text:find "^%-" then
    return walk:unknown "eval would run text that is only known then"
  end
  command.run.needs_no_rule = true
  local after = walk:text(text, command.cwd, command.run)
  return after, after
end

---@type luagent.CommandHandler
local function run_find(walk, command)
  for _, action in ipairs(report_find(command.argv, command.sink, walk.found)) do
    -- A shell is run once for each file, so its last command may come before its first.
    if wrappers.SHELLS[paths.base(action.argv[1] or "")] then walk.unordered = true end
    M.run(walk, action.argv, not action.changes_folder and command.cwd, command.run)
  end
end

--- cd, pushd and popd.
---@type luagent.CommandHandler
local function run_cd(walk, command)
  local argv = command.argv
  local default_target = argv[1] == "cd" and walk.place.home or words.UNKNOWN
  local target = argv[2] or default_target
  -- Options, "-", "+1" and zsh's `cd OLD NEW` lead to a folder that is not known here.
  local is_plain = not argv[3] and not target:find "^[-+]"
  local path = is_plain and words.absolute(target, command.cwd)
  command.run.needs_no_rule = true
  walk:add { kind = "enter", path = path, by = command.run }

  local unchanged = { [command.cwd] = true }
  if not path then return folder_sets.ANYWHERE, unchanged end
  -- The shell resolves ".." by the text alone. If that fails, it resolves it through links, as the system does.
  local entered = { [paths.normal(path)] = true }
  local through_links = target:find("..", 1, true) and paths.real(path)
  if through_links then entered[through_links] = true end
  return entered, unchanged
end

---@type luagent.CommandHandler
local function refuse_opaque(walk, command) walk:unknown(("%s can be made to run anything"):format(command.name)) end

--- A builtin that needs no rule, though the variables that it sets may.
---@type luagent.CommandHandler
local function run_builtin(walk, command)
  command.run.needs_no_rule = true
  for _, assignment in ipairs(builtins.assignments(command.argv)) do
    walk:set(assignment, nil, command.cwd)
  end
end

---@type luagent.CommandHandler
local function run_program(walk, command)
  -- cat with no argument only passes its input on, as in `cat <<END`.
  command.run.needs_no_rule = command.argv[1] == "cat" and not command.argv[2]
  -- A sourced file may set any variable.
  if is_source(command) and next(walk.bound) then walk.rebound = true end
  report_arguments(command.name, command.argv, command.sink)
end

--- The first test that fits decides. Those on `program` are for builtins, which a path such as ./cd does not name.
---@param command luagent.ShellCommand
---@return luagent.CommandHandler
local function handler_for(command)
  local argv = command.argv
  local name = command.name
  local program = argv[1]
  if name == "command" and (argv[2] == "-v" or argv[2] == "-V") then return run_lookup end
  if name == "git" and wrappers.strip_git_option(argv) then return run_git_with_global_option end
  if wrappers.BY_NAME[name] then return run_wrapper end
  if wrappers.SHELLS[name] and wrappers.shell_input(argv) ~= "file" then return run_shell end
  if program == "eval" then return run_eval end
  if name == "find" then return run_find end
  if program == "cd" or program == "pushd" or program == "popd" then return run_cd end
  local builtin_use = builtins.classify_command(argv)
  if wrappers.OPAQUE[name] or builtin_use == "opaque" then return refuse_opaque end
  if builtin_use == "inert" then return run_builtin end
  if is_source(command) and wrappers.shell_input(argv) ~= "file" then return refuse_hidden_commands end
  return run_program
end

--- Adds the effects of one program with its arguments. Returns nothing if the command cannot change folder.
---@param walk luagent.ShellWalk
---@param argv string[]
---@param cwd string|false
---@param by? luagent.Effect The wrapper that runs it.
---@return luagent.Folders? ok Where the shell may be after the command has worked.
---@return luagent.Folders? failed And after it has failed.
function M.run(walk, argv, cwd, by)
  if not argv[1] then return end
  if not words.is_known(argv[1]) then return walk:unknown "the program to run is only known when it runs" end
  if argv[1]:find "^[^/]*=" then return walk:unknown "the shell may take its first word for an assignment" end
  walk.work_left = walk.work_left - 1
  if walk.work_left < 0 then return walk:unknown "it has too many parts" end

  local run = walk:add { kind = "run", argv = argv, by = by, position = walk.place.position }
  run.depth = run.by and run.by.depth + 1 or 0
  if run.depth > MOST_WRAPPERS then return walk:unknown "it is nested too deeply" end

  local command = { argv = argv, name = paths.base(argv[1]), cwd = cwd, run = run, sink = Sink.new(walk, cwd, run) }
  local handle = handler_for(command)
  return handle(walk, command)
end

return M
