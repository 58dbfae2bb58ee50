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

local chains = lazy "luagent.guard.hooks"
local option_rules = lazy "luagent.options"
local shell_effects = lazy "luagent.shell.effects"

local M = {}

M.LOAD_SECONDS = 30
local BLOCK = 2

local ABOUT_A_CALL = tables.set "PreToolUse PermissionRequest PreSkillShellCommand"

-- Guards that only whoever starts the CLI can set up.
local beyond_reach =
  { "sandbox", "managed_settings", "permission_prompts", "permission_prompt_tool_name", "settings", "user", "command" }

--- The guard of an agent file. Raises if the file asks for what a command hook cannot do.
---@param path string
---@return luagent.Guard
function M.guard(path)
  local options = option_rules.resolve(loader.agent_file(path))
  for _, name in ipairs(beyond_reach) do
    if options[name] then errors.raise("options", "%s sets %s, which a command hook cannot enforce", path, name) end
  end
  if options.permission_mode ~= "default" then
    errors.raise("options", "%s sets permission_mode, which a command hook cannot enforce", path)
  end
  -- The person can switch to bypassPermissions at any time.
  options.cwd, options.allow_dangerously_skip_permissions = os.getenv "CLAUDE_PROJECT_DIR", true
  return guards.standalone(options)
end

--- Whether the file answers a permission prompt. If not, the person does.
---@param options luagent.Options
---@param tool_name? string
---@return boolean
function M.answers(options, tool_name)
  return (options.can_use_tool or (tool_name or "AskUserQuestion") == "AskUserQuestion" and options.on_question) ~= nil
end

---@param guard luagent.Guard
---@param event table
---@return table
local function answer(guard, event)
  local name = event.hook_event_name
  if guard.audit and (name == "PostToolUse" or name == "PostToolUseFailure") then guard.audit:ran(event) end
  if name ~= "PermissionRequest" or not M.answers(guard.options, event.tool_name) then
    return (guard:on_hook(event, { tool_use_id = event.tool_use_id }))
  end
  local request = tables.merge(event, { input = event.tool_input })
  return wire.write(name, select(2, guard:on_permission(request, request)))
end

--- An answer as the CLI reads it from a command: JSON, but for a new worktree the bare path.
---@param event table
---@param output table
---@return string
local function printed(event, output)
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
  local about_call = ABOUT_A_CALL[event.hook_event_name]
  if about_call and (type(event.tool_name) ~= "string" or json.type(event.tool_input) ~= "object") then
    errors.raise("protocol", "the event has no tool_name or no tool_input")
  end
  return event
end

--- The answer that keeps a tool's output from the model, if that is what an event is about.
---@param event? table
---@param path string
---@return string?
local function withheld(event, path)
  if not event or event.hook_event_name ~= "PostToolUse" then return nil end
  local verdict = chains.fallback("PostToolUse", event, path) --[[@as luagent.Verdict]]
  return json.encode(wire.write("PostToolUse", verdict)) .. "\n"
end

---@param path string
---@param timeout? number
---@return integer exit_code
function M.run(path, timeout)
  local stdout, event, fuse = files.must(core.claim(1)), nil, nil
  local function failure_code() return (not event or (events[event.hook_event_name] or {}).gate) and BLOCK or 1 end
  local function allow(seconds)
    if fuse then fuse:free() end
    fuse = files.must(core.exit_timer(seconds + 1, failure_code(), stdout, withheld(event, path)))
  end
  local _ <close> = task.defer(function() return fuse and fuse:free() end)
  -- An exit with 0 and no answer would let the call through.
  rawset(os, "exit", function() error("os.exit was called; return a verdict instead", 2) end)

  timeout = timeout or M.LOAD_SECONDS
  local attempt = task.attempt(function()
    allow(timeout)
    event = read_event()
    if failure_code() ~= BLOCK then allow(timeout) end
    -- The CLI starts a hook wherever the agent has gone, and the file's relative paths must not follow it.
    path = files.absolute(path)
    if os.getenv "CLAUDE_PROJECT_DIR" then files.must(uv.chdir(os.getenv "CLAUDE_PROJECT_DIR")) end
    -- The watchdog halves the speed of what it watches, and where the fuse blocks, that is enough.
    local attempt_load = failure_code() == BLOCK and task.attempt_within or task.attempt_watched
    local guard = attempt_load(timeout, M.guard, path):await()
    if guard.gates and event.tool_name == "Bash" then lazy.load(shell_effects) end
    local needs = guard:needs()
    local need = needs[event.hook_event_name] or event.hook_event_name == "PreSkillShellCommand" and needs.PreToolUse
    local asks = event.hook_event_name == "PermissionRequest" and M.answers(guard.options, event.tool_name)
    allow(asks and 1e6 or need and need.timeout - 5 or timeout)
    return printed(event, answer(guard, event))
  end)
  if not attempt.ok then io.stderr:write("luagent hook: ", text.printable(errors.text(attempt.error)), "\n") end
  local output = attempt.ok and attempt.value or withheld(event, path)
  return output and pcall(files.write_all, stdout, output) and 0 or failure_code()
end

return M
