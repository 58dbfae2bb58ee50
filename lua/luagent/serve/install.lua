--- Adds an agent file to a settings file of Claude Code, as a command hook, and keeps all else there.
local errors = require "luagent.errors"
local events = require "luagent.hooks.events"
local files = require "luagent.files"
local hook = require "luagent.serve.hook"
local json = require "luagent.json"
local quote = require("luagent.text").quote
local tables = require "luagent.tables"
local typecheck = require "luagent.typecheck"
local uv = require "luv"

local M = {}

local A_PERSON = 24 * 3600

---@param guard luagent.Guard
---@return table<string, luagent.Need>
local function needs_of(guard)
  local needs = guard:needs()
  -- Here the CLI runs SessionStart hooks itself, so they need no prompt to ride on.
  if not guard.chains.UserPromptSubmit then needs.UserPromptSubmit = nil end
  if hook.answers(guard.options) then needs.PermissionRequest = { timeout = A_PERSON } end
  for _, name in ipairs(guard.audit and { "PostToolUse", "PostToolUseFailure" } or {}) do
    needs[name] = { timeout = (needs[name] or { timeout = 0 }).timeout + hook.LOAD_SECONDS }
  end
  return needs
end

--- The groups of an event, without the hooks that run this file, or one of ours that is gone and so blocks every call.
---@param groups table[]
---@param suffix string
---@return table[]
local function without(groups, suffix)
  local function stays(each)
    local command = tostring(each.command)
    local file = command:match "luagent'? hook (/[^%s'\"$]+)$" or command:match "luagent'? hook '(/[^']+)'$"
    return command:sub(-#suffix) ~= suffix and (not file or files.kind(file)) and each or nil
  end
  return json.array(tables.map(groups, function(group)
    if not json.is_list(group.hooks) or not group.hooks[1] then return group end
    group.hooks = tables.map(group.hooks, stays)
    return group.hooks[1] and group
  end))
end

--- Makes a settings file run an agent file on these events, and on no others.
---@param path string
---@param settings_path string
---@param needs table<string, luagent.Need>
local function register(path, settings_path, needs)
  local before = files.kind(settings_path) and files.read_text(settings_path) or ""
  local settings = before:find "%S" and files.read_json(settings_path) or {}
  typecheck.check(settings, "luagent.Object", settings_path)
  if settings.disableAllHooks == true and next(needs) then
    errors.raise("options", "%s has disableAllHooks, so the hook would never run; take that out first", settings_path)
  end
  typecheck.check(settings.hooks or {}, "table<string, table[]>", "hooks in " .. settings_path)
  settings.hooks = json.object(settings.hooks)

  local suffix = " hook " .. quote(uv.fs_realpath(path) or files.absolute(path))
  for name, groups in pairs(settings.hooks) do
    local kept = without(groups, suffix)
    settings.hooks[name] = (kept[1] or not groups[1]) and kept or nil
  end
  for name, need in pairs(needs) do
    local command =
      { type = "command", command = quote(uv.exepath()) .. suffix, timeout = need.timeout + hook.LOAD_SECONDS }
    command.onFailure = events[name].gate and "block" or nil
    -- No matcher, so that a hook that is added to the file later fires too.
    settings.hooks[name] = tables.join(
      settings.hooks[name],
      { { matcher = name == "FileChanged" and need.matcher or nil, hooks = { command } } }
    )
  end
  files.make_folder(files.parent(settings_path))
  files.write(settings_path, json.pretty(settings, before) .. "\n")
end

---@param path string
---@param settings_path string
---@return string[] events
function M.install(path, settings_path)
  local needs = needs_of(hook.guard(path))
  if not next(needs) then errors.raise("options", "%s has no hooks, policy or other guard to install", path) end
  register(path, settings_path, needs)
  return tables.keys(needs)
end

---@param path string
---@param settings_path string
function M.uninstall(path, settings_path)
  if not files.kind(settings_path) then errors.raise("io", "there is no file %s", settings_path) end
  register(path, settings_path, {})
end

return M
