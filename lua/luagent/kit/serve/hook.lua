--- An agent file as a command hook of Claude Code. There, only exit code 2 or a refusal on stdout blocks.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local events = require "luagent.claude.hook_events"
local files = require "luagent.system.files"
local guards = require "luagent.guard"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local loader = require "luagent.system.loader"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local text = require "luagent.base.text"
local uv = require "luv"
local wire = require "luagent.claude.hook_wire"

local builtin = lazy "luagent.claude.tools"
local pipeline = lazy "luagent.guard.pipeline"
local option_rules = lazy "luagent.options"
local shell_effects = lazy "luagent.shell.effects"

local M = {}

--- The default time limit for reading the event, and for loading the agent file.
M.LOAD_SECONDS = 30

--- The exit code that blocks.
M.BLOCK = 2

-- The exit code of a failure that the CLI only reports.
local FAILED = 1

-- The exit timer is a last resort, so it fires this long after the time limit that it backs up.
local EXIT_GRACE_SECONDS = 1

-- The hook gives up this long before the CLI would, so that its own exit code decides.
local CLI_MARGIN_SECONDS = 5

local NO_LIMIT_SECONDS = 1e6

local TOOL_CALL_EVENTS = tables.set "PreToolUse PermissionRequest PreSkillShellCommand"

-- Guards that only whoever starts the CLI can set up.
local UNENFORCEABLE_OPTIONS =
  { "sandbox", "managed_settings", "permission_prompts", "permission_prompt_tool_name", "settings", "user", "command" }

--- The guard of an agent file. Raises if the file asks for what a command hook cannot do.
---@param path string
---@return luagent.Guard
function M.guard(path)
  local options = option_rules.resolve(loader.agent_file(path))
  for _, name in ipairs(UNENFORCEABLE_OPTIONS) do
    if options[name] then errors.raise("options", "%s sets %s, which a command hook cannot enforce", path, name) end
  end
  if options.permission_mode ~= "default" then
    errors.raise("options", "%s sets permission_mode, which a command hook cannot enforce", path)
  end
  options.cwd = os.getenv "CLAUDE_PROJECT_DIR"
  -- The person can switch to bypassPermissions at any time.
  options.allow_dangerously_skip_permissions = true
  return guards.standalone(options)
end

--- Whether the file answers a permission prompt. If not, the person does.
---@param options luagent.Options
---@param tool_name? string Without one, whether it answers the prompts of any tool.
---@return boolean
function M.answers(options, tool_name)
  if options.can_use_tool then return true end
  local may_be_question = not tool_name or tool_name == builtin.QUESTION
  return may_be_question and options.on_question ~= nil
end

--- Whether an event is a permission prompt that the file answers.
---@param guard luagent.Guard
---@param event table
---@return boolean
local function is_our_prompt(guard, event)
  return event.hook_event_name == "PermissionRequest" and M.answers(guard.options, event.tool_name)
end

---@param guard luagent.Guard
---@param event table
---@return table output
local function answer(guard, event)
  local name = event.hook_event_name
  if guard.audit and (name == "PostToolUse" or name == "PostToolUseFailure") then guard.audit:ran(event) end
  if is_our_prompt(guard, event) then
    local request = tables.merge(event, { input = event.tool_input })
    local _, verdict = guard:on_permission(request, request)
    return wire.write(name, verdict)
  end
  local output = guard:on_hook(event, { tool_use_id = event.tool_use_id })
  return output
end

--- An answer as the CLI reads it from a command: JSON, but for a new worktree the bare path.
---@param event table
---@param output table
---@return string
local function format_output(event, output)
  if event.hook_event_name ~= "WorktreeCreate" then return json.encode(output) .. "\n" end
  local path = (output.hookSpecificOutput or {}).worktreePath
  if not path then errors.raise("options", "the WorktreeCreate hook gave no worktreePath") end
  return path .. "\n"
end

---@return table
local function read_event()
  local event, problem = json.try_decode(files.as_text(io.stdin:read "a" or "", "stdin"))
  if json.type(event) ~= "object" or type(event.hook_event_name) ~= "string" then
    errors.raise("protocol", "stdin is not a hook event: %s", problem or "it has no hook_event_name")
  end
  local has_call = type(event.tool_name) == "string" and json.type(event.tool_input) == "object"
  if TOOL_CALL_EVENTS[event.hook_event_name] and not has_call then
    errors.raise("protocol", "the event has no tool_name or no tool_input")
  end
  return event
end

--- One run of the hook.
---@class luagent.HookRun
---@field path string The agent file.
---@field timeout number Seconds for reading the event, and for loading the file.
---@field stdout integer The descriptor that the CLI reads the answer from.
---@field event? table Nil until it has been read.
---@field exit_timer? any Ends the process from another thread, wherever the hook is stuck.

--- The exit code for a failure. It blocks if the event gates something, or is not known yet.
---@param run luagent.HookRun
---@return integer
local function failure_code(run)
  if not run.event then return M.BLOCK end
  local known = events[run.event.hook_event_name]
  if known and known.gate then return M.BLOCK end
  return FAILED
end

--- The output for a failure, if it needs one. After PostToolUse, only an answer keeps the tool's output from the model.
---@param run luagent.HookRun
---@return string?
local function failure_output(run)
  if not run.event or run.event.hook_event_name ~= "PostToolUse" then return nil end
  local verdict = pipeline.fallback("PostToolUse", run.event, run.path) --[[@as luagent.Verdict]]
  return json.encode(wire.write("PostToolUse", verdict)) .. "\n"
end

---@param run luagent.HookRun
local function stop_exit_timer(run)
  if run.exit_timer then run.exit_timer:free() end
end

--- Gives the hook this long from now, after which the process ends as for a failure.
---@param run luagent.HookRun
---@param seconds number
local function set_exit_timer(run, seconds)
  stop_exit_timer(run)
  local delay = seconds + EXIT_GRACE_SECONDS
  run.exit_timer = files.must(core.exit_timer(delay, failure_code(run), run.stdout, failure_output(run)))
end

---@param run luagent.HookRun
---@return luagent.Guard
local function load_guard(run)
  -- The CLI starts a hook wherever the agent has gone, and the file's relative paths must not follow it.
  run.path = files.absolute(run.path)
  local project = os.getenv "CLAUDE_PROJECT_DIR"
  if project then files.must(uv.chdir(project)) end
  -- The watchdog halves the speed of what it watches, so it is left off where the exit timer would block anyway.
  local attempt = failure_code(run) == M.BLOCK and task.attempt_within or task.attempt_watched
  return attempt(run.timeout, M.guard, run.path):await()
end

--- How long the guard may take over an event.
---@param guard luagent.Guard
---@param event table
---@return number? seconds Nil if the file has nothing for the event.
local function answer_seconds(guard, event)
  local needs = guard:needs()
  if is_our_prompt(guard, event) then return NO_LIMIT_SECONDS end
  local need = needs[event.hook_event_name]
  if not need and event.hook_event_name == "PreSkillShellCommand" then need = needs.PreToolUse end
  if not need then return nil end
  return need.timeout - CLI_MARGIN_SECONDS
end

--- Reads the event, loads the agent file, and returns what to print.
---@param run luagent.HookRun
---@return string
local function handle_event(run)
  set_exit_timer(run, run.timeout)
  local event = read_event()
  run.event = event
  -- The first timer would block, which is wrong for an event that gates nothing.
  if failure_code(run) ~= M.BLOCK then set_exit_timer(run, run.timeout) end
  local guard = load_guard(run)
  if guard.gates and event.tool_name == builtin.SHELL then lazy.load(shell_effects) end
  set_exit_timer(run, answer_seconds(guard, event) or run.timeout)
  return format_output(event, answer(guard, event))
end

--- Answers the event on stdin.
---@param path string
---@param timeout? number
---@return integer exit_code
function M.run(path, timeout)
  ---@type luagent.HookRun
  local run = { path = path, timeout = timeout or M.LOAD_SECONDS, stdout = files.must(core.claim(1)) }
  local _ <close> = task.defer(function() stop_exit_timer(run) end)
  -- An exit with 0 and no answer would let the call through.
  rawset(os, "exit", function() error("os.exit was called; return a verdict instead", 2) end)

  local attempt = task.attempt(handle_event, run)
  local output ---@type string?
  if attempt.ok then
    output = attempt.value
  else
    io.stderr:write("luagent hook: ", text.printable(errors.text(attempt.error)), "\n")
    output = failure_output(run)
  end
  if not output then return failure_code(run) end
  local written = pcall(files.write_all, run.stdout, output)
  if not written then return failure_code(run) end
  return 0
end

return M
