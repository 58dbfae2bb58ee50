--- The environment that a CLI is given. It is this process's, another user's, or one that a scripted model has built
--- from nothing; whoever gets it need not know which.
local core = require "luagent.core"
local environment = require "luagent.system.environment"
local tables = require "luagent.base.tables"
local uv = require "luv"

local M = {}

---@class luagent.CliEnvironment
---@field inherited table<string, string> The variables that the CLI starts from.
---@field chosen luagent.Env Those that were set for it on purpose. They win over the user's settings.
---@field forwarded? table<string, string> Those of `inherited` that a CLI on another machine gets too.
---@field home? string Its home folder, if that is not this process's.
---@field config_folder string Where it keeps its settings and transcripts.

--- Where a CLI with these variables keeps its settings and transcripts.
---@param env luagent.Env
---@return string
function M.config_folder(env) return env.CLAUDE_CONFIG_DIR or (env.HOME or uv.os_homedir()) .. "/.claude" end

---@param options luagent.Options
---@return luagent.CliEnvironment
function M.of(options)
  local result = {}
  if options.mock then
    result.inherited = options.mock.env
    result.forwarded = options.mock.env
    result.home = options.mock.home
  elseif options.user then
    local _, _, home = core.user(options.user)
    result.inherited = tables.merge(environment.current(), { USER = options.user, LOGNAME = options.user })
    result.inherited.HOME = home
    result.home = home
  else
    result.inherited = environment.current()
  end
  result.chosen = tables.merge(result.forwarded, options.env)
  result.home = (options.env or {}).HOME or result.home
  result.config_folder = M.config_folder(tables.merge(result.inherited, options.env))
  return result
end

return M
