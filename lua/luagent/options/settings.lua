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
local uv = require "luv"

local builtin = lazy "luagent.claude.tools"

local M = {}

--- Where the CLI keeps its settings and transcripts.
---@param env luagent.Env
---@return string
function M.config_folder(env) return env.CLAUDE_CONFIG_DIR or (env.HOME or uv.os_homedir()) .. "/.claude" end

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

---@param what string
---@param read fun(): any
---@return table
local function load_object(what, read)
  local ok, value = pcall(read)
  if not ok then errors.raise("options", "cannot use %s: %s", what, errors.text(value)) end
  typecheck.check(value, "luagent.Object", what)
  return value
end

--- An option that is a table, JSON text or the path of a JSON file.
---@param name string
---@param value table|string
---@param cwd? string
---@return table
function M.table_or_file(name, value, cwd)
  if type(value) == "table" then return value end
  return load_object(
    name,
    function() return value:find "^%s*{" and json.decode(value) or files.read_json(files.absolute(value, cwd)) end
  )
end

---@param options luagent.Options
---@param env luagent.Env
---@return table
local function from_user(options, env)
  if options.command or tables.set(options.setting_sources).user then return {} end
  local function is_set(name) return (options.env or {})[name] ~= nil or (options.mock or { env = {} }).env[name] ~= nil end
  return user_settings.read(M.config_folder(env), is_set)
end

--- The settings that shut out what the CLI would load unasked.
---@return table
local function closed()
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

---@param settings table
---@param name string
function M.check_rules(settings, name)
  for _, list in ipairs(type(settings.permissions) == "table" and { "ask", "deny" } or {}) do
    builtin.check_rules(settings.permissions[list] or {}, ("%s.permissions.%s"):format(name, list))
  end
end

---@param options luagent.Options
---@param env luagent.Env The CLI's environment.
---@param guard luagent.Guard What it needs wins.
---@return table
function M.build(options, env, guard)
  local own = M.table_or_file("settings", options.settings or {}, options.cwd)
  M.check_rules(own, "settings")
  if options.sandbox then own = M.overlay(own, { sandbox = sandbox_settings(options.sandbox) }) end
  local user = from_user(options, env)
  -- A script that asks for a sandbox itself gets the CLI's default, by which sandboxed commands need no approval.
  if user.sandbox and (own.sandbox or {}).enabled then user.sandbox.autoAllowBashIfSandboxed = nil end
  local settings = M.overlay(M.overlay(closed(), user), own)
  if (settings.sandbox or {}).enabled then settings = M.overlay(settings, guard:sandbox_settings()) end
  return M.overlay(settings, guard:required_settings())
end

return M
