--- Adds an agent file to a settings file of Claude Code, as a command hook, and keeps all else there.
local cli = require "luagent.options.cli"
local core = require "luagent.core"
local environment = require "luagent.system.environment"
local errors = require "luagent.base.errors"
local events = require "luagent.claude.hook_events"
local exec = require "luagent.system.exec"
local files = require "luagent.system.files"
local hook = require "luagent.kit.serve.hook"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local log = require "luagent.base.log"
local tables = require "luagent.base.tables"
local text = require "luagent.base.text"
local typecheck = require "luagent.base.typecheck"
local uv = require "luv"

local policies = lazy "luagent.policy"
local projects = lazy "luagent.kit.project"
local cli_settings = lazy "luagent.options.settings"

local M = {}

-- The time limit of a hook that waits for a person, or whose lateness would let a tool's output through.
local A_DAY = 24 * 3600

-- An event that no hook is for: the agent file is loaded, and none of its code is called.
local TRIAL_EVENT = '{"hook_event_name":"Trial"}'

--- What an install has written into a settings file beside its hooks. It is kept in the user's state folder, as a
--- settings file has no room for it, so that the next install can take it out again.
---@class luagent.Installed
---@field command? string
---@field deny string[]
---@field disables_skill_commands? boolean

--- What a settings file is to have for an agent file.
---@class luagent.Installation: luagent.Installed
---@field needs table<string, luagent.Need>

---@param path string
---@return string
local function real_path(path) return uv.fs_realpath(path) or files.absolute(path) end

---@param path string
---@param settings_path string
---@return string
local function record_path(path, settings_path)
  local name = core.hash(real_path(settings_path) .. "\0" .. real_path(path))
  return ("%s/%s.json"):format(projects.state_folder "hook", name)
end

---@param path string
---@param settings_path string
---@return luagent.Installed
local function installed(path, settings_path)
  local ok, record = pcall(function() return files.read_json(record_path(path, settings_path)) end)
  return ok and record or { deny = {} }
end

--- The version of Claude Code here, if there is one. Raises if it is too old: it would ignore `onFailure`.
---@return string?
local function cli_version()
  local found, program = pcall(cli.find)
  local version = found and cli.version_of { argv = { program }, env = environment.current() } or nil
  local too_old = cli.version_error(version)
  if too_old then error(too_old, 0) end
  if not version then log.warn("no Claude Code was found; the hook needs version %s or later", cli.OLDEST) end
  return version
end

---@param guard luagent.Guard
---@return table<string, luagent.Need>
local function needs_of(guard)
  local needs = guard:needs()
  -- Here the CLI runs SessionStart hooks itself, so they need no prompt to ride on.
  if not guard.chains.UserPromptSubmit then needs.UserPromptSubmit = nil end
  if hook.answers(guard.options) then needs.PermissionRequest = { timeout = A_DAY } end
  for _, name in ipairs(guard.audit and { "PostToolUse", "PostToolUseFailure" } or {}) do
    needs[name] = { timeout = (needs[name] or { timeout = 0 }).timeout + hook.LOAD_SECONDS }
  end
  if guard.chains.PostToolUse then needs.PostToolUse.timeout = A_DAY end
  return needs
end

--- The rules that keep the CLI from reading a denied file for an @mention, which is no tool call.
---@param options luagent.Options
---@param settings_path string
---@return string[]
local function denials_of(options, settings_path)
  local folder = files.parent(real_path(settings_path))
  local is_users_own = folder == real_path(cli_settings.config_folder(environment.current()))
  local project = not is_users_own and folder:match "^(.+)/%.claude$" or nil
  local rules = tables.map(options.disallowed_tools or {}, function(rule) return rule:match "^Read%(.*" end)
  local place = { root = project, in_any_project = not project }
  local from_policy = options.policy and options.policy:unreadable(place)
  return tables.join(from_policy, policies.new({ deny = rules }):unreadable(place))
end

---@param path string
---@param settings_path string
---@return luagent.Installation
local function plan(path, settings_path)
  local guard = hook.guard(path)
  local needs = needs_of(guard)
  if not next(needs) then errors.raise("options", "%s has no hooks, policy or other guard to install", path) end
  local version = cli_version() or cli.OLDEST
  for name in pairs(needs) do
    if cli.is_older(version, events[name].since or cli.OLDEST) then
      errors.raise("options", "the %s hook needs Claude Code %s; run `claude update`", name, events[name].since)
    end
  end
  local can_judge_skills = not cli.is_older(version, events.PreSkillShellCommand.since --[[@as string]])
  if can_judge_skills then needs.PreSkillShellCommand = needs.PreSkillShellCommand or needs.PreToolUse end
  return {
    command = text.quote(uv.exepath()) .. " hook " .. text.quote(real_path(path)),
    needs = needs,
    deny = denials_of(guard.options, settings_path),
    disables_skill_commands = needs.PreToolUse ~= nil and not can_judge_skills,
  }
end

--- The program and the agent file of a command that an install has written.
---@param command any
---@return string? program, string? file
local function parse_command(command)
  local program, file = tostring(command):match "^(.*luagent'?) hook (.+)$"
  local function unquoted(word) return word and (word:match "^'(/[^']+)'$" or word:match "^/[^%s'\"$]+$") end
  if not (unquoted(program) and unquoted(file)) then return nil end
  return unquoted(program), unquoted(file)
end

--- The groups of an event, without the hooks that run this file, or one of ours that is gone and so blocks every call.
---@param groups table[]
---@param path string
---@return table[]
local function without(groups, path)
  local suffix = " hook " .. text.quote(real_path(path))
  local function stays(each)
    local _, file = parse_command(each.command)
    local is_gone = file and not files.kind(file)
    return tostring(each.command):sub(-#suffix) ~= suffix and not is_gone and each or nil
  end
  return json.array(tables.map(groups, function(group)
    if not json.is_list(group.hooks) or not group.hooks[1] then return group end
    group.hooks = tables.map(group.hooks, stays)
    return group.hooks[1] and group
  end))
end

---@param settings table
---@param path string
---@param wanted luagent.Installation
local function replace_hooks(settings, path, wanted)
  settings.hooks = json.object(settings.hooks)
  for name, groups in pairs(settings.hooks) do
    local kept = without(groups, path)
    settings.hooks[name] = (kept[1] or not groups[1]) and kept or nil
  end
  for name, need in pairs(wanted.needs) do
    local command = { type = "command", command = wanted.command, timeout = need.timeout + hook.LOAD_SECONDS }
    command.onFailure = events[name].gate and "block" or nil
    -- No matcher, so that a hook that is added to the file later fires too.
    local group = { matcher = name == "FileChanged" and need.matcher or nil, hooks = { command } }
    settings.hooks[name] = tables.join(settings.hooks[name], { group })
  end
end

--- Replaces what an earlier install added, and returns what is ours now. What the user had already stays theirs.
---@param settings table
---@param before luagent.Installed
---@param wanted luagent.Installation
---@return luagent.Installed
local function replace_restrictions(settings, before, wanted)
  local was_ours = tables.set(before.deny)
  local permissions = json.object(settings.permissions)
  local users = tables.map(permissions.deny or {}, function(rule) return not was_ours[rule] and rule or nil end)
  local is_users = tables.set(users)
  local added = tables.map(wanted.deny, function(rule) return not is_users[rule] and rule or nil end)
  if added[1] or next(was_ours) then
    local all = tables.join(users, added)
    permissions.deny = all[1] and all or nil
    settings.permissions = next(permissions) and permissions or nil
  end

  if before.disables_skill_commands then settings.disableSkillShellExecution = nil end
  local disables = wanted.disables_skill_commands and not settings.disableSkillShellExecution
  if disables then settings.disableSkillShellExecution = true end
  return { command = wanted.command, deny = json.array(added), disables_skill_commands = disables or nil }
end

--- The agent files that hooks of ours name, and that are not there any more.
---@param hooks table
---@return string[]
local function gone_files(hooks)
  local gone = {}
  for _, groups in pairs(hooks) do
    for _, group in ipairs(groups) do
      for _, each in ipairs(json.is_list(group.hooks) and group.hooks or {}) do
        local _, file = parse_command(each.command)
        if file and not files.kind(file) then gone[file] = true end
      end
    end
  end
  return tables.keys(gone)
end

---@param path string
---@param settings_path string
---@param wanted luagent.Installation
local function register(path, settings_path, wanted)
  local before = files.kind(settings_path) and files.read_text(settings_path) or ""
  local settings = before:find "%S" and files.read_json(settings_path) or {}
  typecheck.check(settings, "luagent.Object", settings_path)
  if settings.disableAllHooks == true and next(wanted.needs) then
    errors.raise("options", "%s has disableAllHooks, so the hook would never run; take that out first", settings_path)
  end
  typecheck.check(settings.hooks or {}, "table<string, table[]>", "hooks in " .. settings_path)
  typecheck.check(settings.permissions or {}, "luagent.Object", "permissions in " .. settings_path)
  typecheck.check((settings.permissions or {}).deny or {}, "string[]", "permissions.deny in " .. settings_path)

  for _, file in ipairs(gone_files(settings.hooks or {})) do
    replace_restrictions(settings, installed(file, settings_path), { needs = {}, deny = {} })
  end
  replace_hooks(settings, path, wanted)
  local ours = replace_restrictions(settings, installed(path, settings_path), wanted)
  files.make_folder(files.parent(settings_path))
  files.write(settings_path, json.pretty(settings, before) .. "\n")
  files.write(record_path(path, settings_path), json.encode(ours))
end

--- Runs a hook's command once, as the CLI would. Returns what is wrong.
---@param command string
---@return string?
local function try_command(command)
  local ran = exec({ "sh", "-c", command }, { stdin = TRIAL_EVENT, timeout = 2 * hook.LOAD_SECONDS })
  if ran.ok and json.try_decode(ran.stdout) then return nil end
  return ("`%s` exits with %d: %s"):format(command, ran.code, text.trim(ran.stderr))
end

---@param path string
---@param settings_path string
---@return string[] events
function M.install(path, settings_path)
  local wanted = plan(path, settings_path)
  local problem = try_command(wanted.command --[[@as string]])
  if problem then errors.raise("io", "the hook would not work, so it is not installed: %s", problem) end
  register(path, settings_path, wanted)
  return tables.keys(wanted.needs)
end

---@param path string
---@param settings_path string
function M.uninstall(path, settings_path)
  if not files.kind(settings_path) then errors.raise("io", "there is no file %s", settings_path) end
  register(path, settings_path, { needs = {}, deny = {} })
end

--- What an agent file needs today, and its settings file lacks.
---@param path string
---@param settings_path string
---@return string? problem
local function missing_part(path, settings_path)
  local wanted = plan(path, settings_path)
  local settings = files.read_json(settings_path)
  local denied = tables.set((settings.permissions or {}).deny or {})
  for _, rule in ipairs(wanted.deny) do
    if not denied[rule] then return ("%s has a denial that the settings lack, %s"):format(path, rule) end
  end
  for _, name in ipairs(tables.keys(wanted.needs)) do
    local is_registered = json.encode(settings.hooks[name] or {}):find(json.encode(path):sub(2, -2), 1, true)
    if not is_registered then return ("%s is not run on %s"):format(path, name) end
  end
end

--- What is wrong with a hook's command, if it is one of ours. It is run only if this user installed it: a settings
--- file may have come with a checkout.
---@param command string
---@param settings_path string
---@return string?
function M.check(command, settings_path)
  local program, file = parse_command(command)
  if not (program and file) then return nil end
  if not environment.is_program(program) then return program .. " is not there any more" end
  if not files.kind(file) then return file .. " is not there any more" end
  if installed(file, settings_path).command ~= command then return nil end
  return try_command(command) or missing_part(file, settings_path)
end

return M
