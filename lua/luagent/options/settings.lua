--- The settings that a CLI is started with: the guards' over the script's, over what is kept of the user's own.
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local names = require "luagent.base.names"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"
local unasked = require "luagent.claude.unasked"
local user_settings = require "luagent.options.user_settings"

local builtin = lazy "luagent.claude.tools"

local M = {}

--- Lays settings over others as the CLI does: objects merge and lists add up. An empty table that may be
--- either is left out, which means the same and cannot be the wrong one.
---@param base table
---@param over table
---@return table
function M.overlay(base, over)
  local merged = tables.merge(base)
  for key, value in pairs(over) do
    local kind, below = json.type(value), json.type(merged[key])
    if kind == "object" and (next(value) or getmetatable(value)) then
      merged[key] = M.overlay(below == "object" and merged[key] or {}, value)
    elseif kind == "array" and below == "array" then
      merged[key] = json.array(tables.join(merged[key], value))
    elseif kind ~= "object" then
      merged[key] = value
    end
  end
  return merged
end

---@param text string JSON text, or the path of a JSON file.
---@param cwd? string
---@return any
local function read_json(text, cwd)
  if text:find "^%s*{" then return json.decode(text) end
  return files.read_json(files.absolute(text, cwd))
end

--- An option that is a table, JSON text or the path of a JSON file.
---@param name string
---@param value table|string
---@param cwd? string
---@return table
function M.table_or_file(name, value, cwd)
  if type(value) == "table" then return value end
  local ok, object = pcall(read_json, value, cwd)
  if not ok then errors.raise("options", "cannot use %s: %s", name, errors.text(object)) end
  typecheck.check(object, "luagent.Object", name)
  return object
end

--- What is kept of the user's own settings, unless the CLI loads those itself or runs elsewhere.
---@param options luagent.Options
---@param environment luagent.CliEnvironment
---@return table
local function from_user(options, environment)
  if options.command or tables.set(options.setting_sources).user then return {} end
  return user_settings.read(environment.config_folder, function(name) return environment.chosen[name] ~= nil end)
end

--- The settings that shut out what the CLI would load unasked.
---@return table
local function shut_out()
  local settings = {}
  for _, row in ipairs(unasked) do
    settings[row.setting] = row.value
  end
  return settings
end

--- The `sandbox` option as settings.
---@param given luagent.Sandbox
---@return table
local function sandbox_settings(given)
  local camel_keys = names.camel_keys
  local sandbox = tables.merge({ failIfUnavailable = given.enabled }, camel_keys(given))
  sandbox.network = camel_keys(sandbox.network or {})
  sandbox.filesystem = camel_keys(sandbox.filesystem or {})
  return sandbox
end

--- Raises for an ask or deny rule in some settings that the CLI would drop, or never match.
---@param settings table
---@param name string
function M.check_rules(settings, name)
  if type(settings.permissions) ~= "table" then return end
  for _, list in ipairs { "ask", "deny" } do
    builtin.check_rules(settings.permissions[list] or {}, ("%s.permissions.%s"):format(name, list))
  end
end

---@param options luagent.Options
---@param environment luagent.CliEnvironment
---@param guard luagent.Guard What it needs wins.
---@return table
function M.build(options, environment, guard)
  local own = M.table_or_file("settings", options.settings or {}, options.cwd)
  M.check_rules(own, "settings")
  if options.sandbox then own = M.overlay(own, { sandbox = sandbox_settings(options.sandbox) }) end
  local user = from_user(options, environment)
  -- A script that asks for a sandbox itself gets the CLI's default, by which sandboxed commands need no approval.
  if user.sandbox and (own.sandbox or {}).enabled then user.sandbox.autoAllowBashIfSandboxed = nil end
  local settings = M.overlay(M.overlay(shut_out(), user), own)
  if (settings.sandbox or {}).enabled then settings = M.overlay(settings, guard:sandbox_settings()) end
  return M.overlay(settings, guard:required_settings())
end

return M
