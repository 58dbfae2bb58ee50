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

--- The groups of an event, without the hooks whose command ends in `suffix`.
---@param groups table[]
---@param suffix string
---@return table[]
local function without(groups, suffix)
  return json.array(tables.map(groups, function(group)
    if not json.is_list(group.hooks) or not group.hooks[1] then return group end
    group.hooks = tables.map(
      group.hooks,
      function(each) return tostring(each.command):sub(-#suffix) ~= suffix and each or nil end
    )
    return group.hooks[1] and group
  end))
end

---@param path string
---@param settings_path string
---@return string[] events
return function(path, settings_path)
  local guard = hook.guard(path)
  local needs = needs_of(guard)
  if not next(needs) then errors.raise("options", "%s has no hooks, policy or other guard to install", path) end
  local before = files.kind(settings_path) and files.read_text(settings_path) or ""
  local settings = before:find "%S" and files.read_json(settings_path) or {}
  typecheck.check(settings, "luagent.Object", settings_path)
  settings.hooks = settings.hooks or {}
  typecheck.check(settings.hooks, "table<string, table[]>", "hooks in " .. settings_path)

  local suffix = " hook " .. quote(files.must(uv.fs_realpath(path)))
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
  return tables.keys(needs)
end
