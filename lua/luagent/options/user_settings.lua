--- What is kept of the user's own settings when they are not loaded: how to reach the model, and all that restricts.
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local json = require "luagent.base.json"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"

local M = {}

local REACHING_THE_MODEL = [[apiKeyHelper proxyAuthHelper awsAuthRefresh awsCredentialExport gcpAuthRefresh env model
  modelOverrides]]

-- The last keeps the CLI from deleting transcripts sooner than the user wants.
local RESTRICTIONS = [[deniedMcpServers allowedMcpServers availableModels deniedModels disableSkillShellExecution
  disableAutoMode cleanupPeriodDays]]

local KEPT = tables.set(REACHING_THE_MODEL .. " " .. RESTRICTIONS)

local KEPT_PERMISSIONS = tables.set [[disableBypassPermissionsMode disableAutoMode blockReadsOutsideWorkingDirectories
  blockWritesOutsideWorkingDirectories]]

local TOOLS_WITH_PATHS = tables.set "Read Edit Write"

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

--- In a settings file, a rule's path with one leading slash starts at that file's folder.
---@param rule string
---@param folder string
---@return string
local function anchored_rule(rule, folder)
  local tool, path = rule:match "^(%a+)%((/[^/].*)%)$"
  return TOOLS_WITH_PATHS[tool] and ("%s(/%s%s)"):format(tool, folder, path) or rule
end

---@param permissions table
---@param path string Of the settings file.
---@return table
local function kept_permissions(permissions, path)
  local kept = pick(permissions, KEPT_PERMISSIONS)
  for _, list in ipairs { "deny", "ask" } do
    if permissions[list] then
      typecheck.check(permissions[list], "string[]", ("permissions.%s in %s"):format(list, path))
      kept[list] = tables.map(permissions[list], function(rule) return anchored_rule(rule, files.parent(path)) end)
    end
  end
  return kept
end

--- The user's sandbox confines commands here too, but approves none: that is for the script's guards.
---@param sandbox table
---@param folder string Where its relative paths start.
---@return table
local function kept_sandbox(sandbox, folder)
  local kept = tables.merge(sandbox, { autoAllowBashIfSandboxed = false })
  if json.type(sandbox.filesystem) ~= "object" then return kept end
  local function anchored(path)
    local is_relative = type(path) == "string" and not path:find "^[/~]"
    return is_relative and folder .. "/" .. path or path
  end
  kept.filesystem = {}
  for key, value in pairs(sandbox.filesystem) do
    kept.filesystem[key] = json.type(value) == "array" and tables.map(value, anchored) or value
  end
  return kept
end

---@param folder string Claude Code's config folder.
---@param is_set fun(name: string): boolean Whether the script sets a variable itself.
---@return table
function M.read(folder, is_set)
  local path = folder .. "/settings.json"
  if not files.kind(path) then return {} end
  local ok, user = pcall(files.read_json, path)
  if not ok then errors.raise("options", "cannot use your Claude Code settings: %s", errors.text(user)) end
  typecheck.check(user, "luagent.Object", "your Claude Code settings")

  -- The CLI takes this helper from the user's own file alone, and a gateway may refuse or misbill calls without it.
  if user.customHeadersHelper and not is_set "ANTHROPIC_CUSTOM_HEADERS" then
    errors.raise(
      "options",
      'customHeadersHelper in %s works only with setting_sources = { "user" }: set that, or ANTHROPIC_CUSTOM_HEADERS in env',
      path
    )
  end

  local kept = pick(user, KEPT)
  typecheck.check(kept.env or {}, "luagent.Object", "env in " .. path)
  for name in pairs(kept.env or {}) do
    if is_set(name) then kept.env[name] = nil end
  end
  if type(user.permissions) == "table" then kept.permissions = kept_permissions(user.permissions, path) end
  if json.type(user.sandbox) == "object" then kept.sandbox = kept_sandbox(user.sandbox, folder) end
  return kept
end

return M
