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

local builtin = lazy "luagent.claude.tools"
local environments = lazy "luagent.options.environment"
local policies = lazy "luagent.policy"
local projects = lazy "luagent.kit.project"

local M = {}

-- The time limit of a hook that waits for a person, or whose lateness would let a tool's output through.
local A_DAY = 24 * 3600

-- An event that no hook is for: the agent file is loaded, and none of its code is called.
local TRIAL_EVENT = '{"hook_event_name":"Trial"}'

--- What an install has written into a settings file beside its hooks. It is kept in the user's state folder, as a
--- settings file has no room for it, so that the next install can take it out again.
---@class luagent.Installed
---@field command? string The hook's command.
---@field deny string[] The rules in `permissions.deny`.
---@field disables_skill_commands? boolean Whether it sets `disableSkillShellExecution`.

--- What a settings file is to have for an agent file.
---@class luagent.Installation: luagent.Installed
---@field needs table<string, luagent.Need> The hooks, by event.

--- The installation that an uninstall leaves.
---@type luagent.Installation
local NOTHING = { needs = {}, deny = {} }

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
  if ok and record then return record end
  return { deny = {} }
end

--- The version of Claude Code here, if there is one. Raises if it is too old: it would ignore `onFailure`.
---@return string?
local function cli_version()
  local found, program = pcall(cli.find)
  local version
  if found then version = cli.version_of { argv = { program }, env = environment.current() } end
  local too_old = cli.version_error(version)
  if too_old then error(too_old, 0) end
  if not version then log.warn("no Claude Code was found; the hook needs version %s or later", cli.OLDEST) end
  return version
end

--- The events that a guard needs a command hook for.
---@param guard luagent.Guard
---@return table<string, luagent.Need>
local function needs_of(guard)
  local needs = guard:needs()
  -- In a session, SessionStart hooks run at the first UserPromptSubmit. Here the CLI runs them itself.
  if not guard.chains.UserPromptSubmit then needs.UserPromptSubmit = nil end
  if hook.answers(guard.options) then needs.PermissionRequest = { timeout = A_DAY } end
  if guard.audit then
    for _, name in ipairs { "PostToolUse", "PostToolUseFailure" } do
      local hooks_seconds = needs[name] and needs[name].timeout or 0
      needs[name] = { timeout = hooks_seconds + hook.LOAD_SECONDS }
    end
  end
  if guard.chains.PostToolUse then needs.PostToolUse.timeout = A_DAY end
  return needs
end

--- The project that a settings file belongs to. Nil if the file applies in any project, as the user's own does.
---@param settings_path string
---@return string?
local function project_of(settings_path)
  local folder = files.parent(real_path(settings_path))
  local users_folder = real_path(environments.config_folder(environment.current()))
  if folder == users_folder then return nil end
  return folder:match "^(.+)/%.claude$"
end

--- The rules that keep the CLI from reading a denied file for an @mention, which is no tool call.
---@param options luagent.Options
---@param settings_path string
---@return string[]
local function denials_of(options, settings_path)
  local project = project_of(settings_path)
  local rules = {}
  for _, rule in ipairs(options.disallowed_tools or {}) do
    -- Only the start is matched, so that a malformed rule reaches the policy and is not dropped here.
    if rule:find("^" .. builtin.READ .. "%(") then table.insert(rules, rule) end
  end
  local place = { root = project, in_any_project = not project }
  local from_policy = options.policy and options.policy:unreadable(place)
  return tables.join(from_policy, policies.new({ deny = rules }):unreadable(place))
end

--- The end of the command that runs an agent file as a hook: all but the program.
---@param path string
---@return string
local function command_suffix(path) return " hook " .. text.quote(real_path(path)) end

--- Works out what a settings file is to have for an agent file.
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
    command = text.quote(uv.exepath()) .. command_suffix(path),
    needs = needs,
    deny = denials_of(guard.options, settings_path),
    disables_skill_commands = needs.PreToolUse ~= nil and not can_judge_skills,
  }
end

--- The absolute path that a shell word stands for, if it is plainly one.
---@param word string
---@return string?
local function unquote_path(word) return word:match "^'(/[^']+)'$" or word:match "^/[^%s'\"$]+$" end

--- The program and the agent file of a command, if an install has written it.
---@param command any
---@return string? program
---@return string? file
local function parse_command(command)
  local program_word, file_word = tostring(command):match "^(.*luagent'?) hook (.+)$"
  if not program_word then return nil end
  local program = unquote_path(program_word)
  local file = unquote_path(file_word)
  if not (program and file) then return nil end
  return program, file
end

--- The agent file that a hook of ours names, if that file is gone. Such a hook blocks every call.
---@param entry table One hook of a settings file.
---@return string?
local function gone_file(entry)
  local _, file = parse_command(entry.command)
  if file and not files.kind(file) then return file end
  return nil
end

--- A group's hooks, but for those that run this agent file or one that is gone.
---@param entries table[]
---@param path string
---@return table[]
local function other_hooks(entries, path)
  local suffix = command_suffix(path)
  local kept = {}
  for _, entry in ipairs(entries) do
    local runs_this_file = tostring(entry.command):sub(-#suffix) == suffix
    if not runs_this_file and not gone_file(entry) then table.insert(kept, entry) end
  end
  return kept
end

--- Leaves only `other_hooks` in each group of an event. Returns the groups, without those that this has emptied.
---@param groups table[]
---@param path string
---@return table[]
local function prune_groups(groups, path)
  local kept = json.array()
  for _, group in ipairs(groups) do
    local had_hooks = json.is_list(group.hooks) and group.hooks[1] ~= nil
    if had_hooks then group.hooks = other_hooks(group.hooks, path) end
    if not had_hooks or group.hooks[1] then table.insert(kept, group) end
  end
  return kept
end

--- Replaces the hooks that an earlier install added.
---@param settings table
---@param path string
---@param wanted luagent.Installation
local function replace_hooks(settings, path, wanted)
  settings.hooks = json.object(settings.hooks)
  for name, groups in pairs(settings.hooks) do
    local kept = prune_groups(groups, path)
    local is_emptied = groups[1] and not kept[1]
    if is_emptied then
      settings.hooks[name] = nil
    else
      settings.hooks[name] = kept
    end
  end
  for name, need in pairs(wanted.needs) do
    local entry = { type = "command", command = wanted.command, timeout = need.timeout + hook.LOAD_SECONDS }
    if events[name].gate then entry.onFailure = "block" end
    local group = { hooks = { entry } }
    -- Other events get no matcher, so that a hook that is added to the file later fires too.
    if name == "FileChanged" then group.matcher = need.matcher end
    settings.hooks[name] = tables.join(settings.hooks[name], { group })
  end
end

---@param rules string[]
---@param unwanted string[]
---@return string[]
local function rules_without(rules, unwanted)
  local is_unwanted = tables.set(unwanted)
  local kept = {}
  for _, rule in ipairs(rules) do
    if not is_unwanted[rule] then table.insert(kept, rule) end
  end
  return kept
end

--- Replaces the restrictions that an earlier install added. What the user had already stays theirs.
---@param settings table
---@param before luagent.Installed
---@param wanted luagent.Installation
---@return luagent.Installed ours What this install has added.
local function replace_restrictions(settings, before, wanted)
  local permissions = json.object(settings.permissions)
  local users_rules = rules_without(permissions.deny or {}, before.deny)
  local added = rules_without(wanted.deny, users_rules)
  if added[1] or before.deny[1] then
    local all = tables.join(users_rules, added)
    permissions.deny = all[1] and all or nil
    settings.permissions = next(permissions) and permissions or nil
  end

  local ours = { command = wanted.command, deny = json.array(added) }
  if before.disables_skill_commands then settings.disableSkillShellExecution = nil end
  if wanted.disables_skill_commands and not settings.disableSkillShellExecution then
    settings.disableSkillShellExecution = true
    ours.disables_skill_commands = true
  end
  return ours
end

--- The agent files that hooks of ours name, and that are not there any more.
---@param hooks table
---@return string[]
local function gone_files(hooks)
  local gone = {}
  for _, groups in pairs(hooks) do
    for _, group in ipairs(groups) do
      local entries = json.is_list(group.hooks) and group.hooks or {}
      for _, entry in ipairs(entries) do
        local file = gone_file(entry)
        if file then gone[file] = true end
      end
    end
  end
  return tables.keys(gone)
end

--- Raises unless the settings have a shape that can be edited, and would let the wanted hooks run.
---@param settings any
---@param settings_path string
---@param wanted luagent.Installation
local function check_settings(settings, settings_path, wanted)
  typecheck.check(settings, "luagent.Object", settings_path)
  if settings.disableAllHooks == true and next(wanted.needs) then
    errors.raise("options", "%s has disableAllHooks, so the hook would never run; take that out first", settings_path)
  end
  typecheck.check(settings.hooks or {}, "table<string, table[]>", "hooks in " .. settings_path)
  local permissions = settings.permissions or {}
  typecheck.check(permissions, "luagent.Object", "permissions in " .. settings_path)
  typecheck.check(permissions.deny or {}, "string[]", "permissions.deny in " .. settings_path)
end

--- Writes an installation into a settings file, and records what it added.
---@param path string
---@param settings_path string
---@param wanted luagent.Installation
local function register(path, settings_path, wanted)
  local old_text = ""
  if files.kind(settings_path) then old_text = files.read_text(settings_path) end
  local settings = {}
  if old_text:find "%S" then settings = files.read_json(settings_path) or {} end
  check_settings(settings, settings_path, wanted)

  for _, file in ipairs(gone_files(settings.hooks or {})) do
    replace_restrictions(settings, installed(file, settings_path), NOTHING)
  end
  replace_hooks(settings, path, wanted)
  local ours = replace_restrictions(settings, installed(path, settings_path), wanted)
  files.make_folder(files.parent(settings_path))
  files.write(settings_path, json.pretty(settings, old_text) .. "\n")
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
  register(path, settings_path, NOTHING)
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
  local escaped_path = json.encode(path):sub(2, -2)
  for _, name in ipairs(tables.keys(wanted.needs)) do
    local is_registered = json.encode(settings.hooks[name] or {}):find(escaped_path, 1, true)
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
