--- The settings that a CLI is started with: the script's, over the little that is kept of the user's own.
local errors = require "luagent.errors"
local files = require "luagent.files"
local json = require "luagent.json"
local tables = require "luagent.tables"
local typecheck = require "luagent.typecheck"

local M = {}

-- What says how to reach the model.
local carried =
  { "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "env", "model", "modelOverrides" }

--- Where the CLI keeps its settings and transcripts.
---@param env luagent.Env
---@return string
function M.config_folder(env) return env.CLAUDE_CONFIG_DIR or (env.HOME or require("luv").os_homedir()) .. "/.claude" end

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
  local folder = M.config_folder(env)
  local path = folder .. "/settings.json"
  if options.command or tables.set(options.setting_sources).user or not files.kind(path) then return {} end
  local user, kept = load_object("your Claude Code settings", function() return files.read_json(path) end), {}
  for _, key in ipairs(carried) do
    kept[key] = user[key]
  end
  typecheck.check(kept.env or {}, "luagent.Object", "env in " .. path)
  for name in pairs(kept.env or {}) do
    if (options.env or {})[name] ~= nil or options.mock and options.mock.env[name] then kept.env[name] = nil end
  end
  local deny = type(user.permissions) == "table" and user.permissions.deny
  if deny then
    typecheck.check(deny, "string[]", "permissions.deny in " .. path)
    -- In a settings file, a path with one leading slash starts at that file's folder.
    local function anchor(rule)
      return (
        rule:gsub(
          "^(%a+)%(/([^/])",
          function(tool, first)
            return (tool == "Read" or tool == "Edit" or tool == "Write") and ("%s(/%s/%s"):format(tool, folder, first)
          end
        )
      )
    end
    kept.permissions = { deny = tables.map(deny, anchor) }
  end
  return kept
end

---@param settings table
---@param name string
function M.check_rules(settings, name)
  for _, list in ipairs(type(settings.permissions) == "table" and { "ask", "deny" } or {}) do
    require("luagent.builtin").check_rules(settings.permissions[list] or {}, ("%s.permissions.%s"):format(name, list))
  end
end

---@param options luagent.Options
---@param env luagent.Env The CLI's environment.
---@param required table What the guards need, which wins.
---@return table
function M.build(options, env, required)
  local own = M.table_or_file("settings", options.settings or {}, options.cwd)
  M.check_rules(own, "settings")
  local settings = M.overlay(M.overlay({}, from_user(options, env)), own)
  if options.sandbox then
    local camel_keys = require("luagent.names").camel_keys
    local sandbox = tables.merge({ failIfUnavailable = options.sandbox.enabled }, camel_keys(options.sandbox))
    sandbox.network, sandbox.filesystem = camel_keys(sandbox.network or {}), camel_keys(sandbox.filesystem or {})
    settings = M.overlay(settings, { sandbox = sandbox })
  end
  return M.overlay(settings, required)
end

return M
