--- What is kept of the user's own Claude Code settings when `setting_sources` leaves them out: how to reach the model,
--- and every restriction.
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"

local builtin = lazy "luagent.claude.tools"

local M = {}

local REACHING_THE_MODEL = [[apiKeyHelper proxyAuthHelper awsAuthRefresh awsCredentialExport gcpAuthRefresh env model
  modelOverrides]]

-- cleanupPeriodDays keeps the CLI from deleting transcripts sooner than the user wants.
local RESTRICTIONS = [[deniedMcpServers allowedMcpServers availableModels deniedModels disableSkillShellExecution
  disableAutoMode cleanupPeriodDays]]

local KEPT = tables.set(REACHING_THE_MODEL .. " " .. RESTRICTIONS)

local KEPT_PERMISSIONS = tables.set [[disableBypassPermissionsMode disableAutoMode blockReadsOutsideWorkingDirectories
  blockWritesOutsideWorkingDirectories]]

local TOOLS_WITH_PATHS = tables.set "Read Edit Write"

--- A new table with only these keys.
---@param record table
---@param keys table<string, true>
---@return table
local function pick(record, keys)
  local picked = {}
  for key in pairs(keys) do
    picked[key] = record[key]
  end
  return picked
end

--- In a settings file, a rule's path with one leading slash starts at that file's folder. This rewrites such a rule
--- with an absolute path, which has two, so that it means the same outside the file.
---@param rule string
---@param folder string
---@return string
local function absolute_rule(rule, folder)
  local tool, path = builtin.parse_rule(rule)
  local starts_at_folder = TOOLS_WITH_PATHS[tool] and path and path:find "^/[^/]"
  if not starts_at_folder then return rule end
  return builtin.rule(tool --[[@as string]], "/" .. folder .. path)
end

--- The restrictions among the user's `permissions`. Allow rules are left out.
---@param permissions table
---@param path string Of the settings file.
---@return table
local function kept_permissions(permissions, path)
  local kept = pick(permissions, KEPT_PERMISSIONS)
  for _, list in ipairs { "deny", "ask" } do
    if permissions[list] then
      typecheck.check(permissions[list], "string[]", ("permissions.%s in %s"):format(list, path))
      kept[list] = tables.map(permissions[list], function(rule) return absolute_rule(rule, files.parent(path)) end)
    end
  end
  return kept
end

--- A list from the sandbox's `filesystem`, with each relative path made absolute.
---@param list any[]
---@param folder string Where relative paths start.
---@return any[]
local function absolute_paths(list, folder)
  return tables.map(list, function(path)
    local is_relative = type(path) == "string" and not path:find "^[/~]"
    if is_relative then return folder .. "/" .. path end
    return path
  end)
end

--- The user's sandbox confines commands here too, but approves none: that is for the script's guards.
---@param sandbox table
---@param folder string Where its relative paths start.
---@return table
local function kept_sandbox(sandbox, folder)
  local kept = tables.merge(sandbox, { autoAllowBashIfSandboxed = false })
  if json.type(sandbox.filesystem) ~= "object" then return kept end
  kept.filesystem = tables.merge(sandbox.filesystem)
  for key, value in pairs(sandbox.filesystem) do
    if json.type(value) == "array" then kept.filesystem[key] = absolute_paths(value, folder) end
  end
  return kept
end

--- Raises `options` if the file cannot be read as a JSON object.
---@param path string
---@return table
local function read_settings_file(path)
  local ok, result = pcall(files.read_json, path)
  if not ok then errors.raise("options", "cannot use your Claude Code settings: %s", errors.text(result)) end
  typecheck.check(result, "luagent.Object", "your Claude Code settings")
  return result
end

--- The settings to keep, from the user's settings.json. Raises `options` if that file cannot be used.
---@param folder string Claude Code's config folder.
---@param is_set fun(name: string): boolean Whether the script sets an environment variable itself, which then wins.
---@return table
function M.read(folder, is_set)
  local path = folder .. "/settings.json"
  if not files.kind(path) then return {} end
  local user = read_settings_file(path)

  -- The CLI takes this helper from the user's own file alone, and a gateway may refuse or misbill calls without it.
  if user.customHeadersHelper and not is_set "ANTHROPIC_CUSTOM_HEADERS" then
    errors.raise(
      "options",
      'customHeadersHelper in %s works only with setting_sources = { "user" }: set that, or ANTHROPIC_CUSTOM_HEADERS in env',
      path
    )
  end

  local kept = pick(user, KEPT)
  if kept.env then
    typecheck.check(kept.env, "luagent.Object", "env in " .. path)
    for name in pairs(kept.env) do
      if is_set(name) then kept.env[name] = nil end
    end
  end
  if type(user.permissions) == "table" then kept.permissions = kept_permissions(user.permissions, path) end
  if json.type(user.sandbox) == "object" then kept.sandbox = kept_sandbox(user.sandbox, folder) end
  return kept
end

return M
