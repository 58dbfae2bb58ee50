--- Turns options into a command line, an environment and an initialize request.
--- Whatever may be long or secret goes in the request: a command line is public, and small.
local builders = require "luagent.session.launch.builders"
local core = require "luagent.core"
local definitions = require "luagent.options.definitions"
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local names = require "luagent.base.names"
local own_hooks = require "luagent.claude.own_hooks"
local settings = require "luagent.options.settings"
local tables = require "luagent.base.tables"

local check_tool_names = lazy "luagent.session.launch.tool_names"

local M = {}

---@class luagent.Launch
---@field environment luagent.CliEnvironment
---@field flags string[]
---@field vars luagent.Env What is laid over the environment.
---@field initialize table
---@field confirmations table<string, string> Fields of the reply that must be true, and the option behind each.
---@field servers table<string, luagent.Server>
---@field session_id? string Known unless the CLI picks the conversation.
---@field validate? fun(value: any): boolean, string? For structured output.
---@field needs_whole_results? boolean The model could not read the rest of a tool's result that the CLI had cut.
local Launch = {}
Launch.__index = Launch

--- Adds a flag. `true` gives it no value, and nil or `false` leaves it out.
---@param name string
---@param value any
function Launch:flag(name, value)
  if not value then return end
  if type(value) == "table" then value = table.concat(value, ",") end
  if type(value) == "number" then value = json.encode(value) end
  local flag = "--" .. name
  if value ~= true then flag = flag .. "=" .. value end
  if flag:find("\0", 1, true) then errors.raise("options", "the value for --%s has a NUL byte", name) end
  table.insert(self.flags, flag)
end

--- Sets a field of the initialize request that the CLI takes only if it was told to wait for it. Its reply must confirm
--- that it did.
---@param field string
---@param value any
---@param option string
function Launch:send_confirmed(field, value, option)
  self.initialize[field] = value
  self.confirmations[names.snake(field) .. "_applied"] = option
end

--- Registers one of the runtime's own hooks.
---@param event string
---@param callback_id string
---@param matcher? string
function Launch:own_hook(event, callback_id, matcher)
  local hooks = self.initialize.hooks or {}
  hooks[event] = tables.join(hooks[event], { { hookCallbackIds = { callback_id }, matcher = matcher } })
  self.initialize.hooks = hooks
end

--- Passes an option in the way that its definition says.
---@param launch luagent.Launch
---@param option luagent.OptionSpec
---@param value any
local function route(launch, option, value)
  if option.unless then launch:flag(option.unless, not value) end
  if option.env then launch.vars[option.env] = value and tostring(value) end
  if option.init then
    local is_list = option.type:find "%[%]$"
    launch.initialize[option.init] = is_list and json.array(tables.join(value)) or value
  end
  if not option.flag then return end
  for _, item in ipairs(option.each and value or { value }) do
    launch:flag(option.flag, item)
  end
end

--- What every CLI is started with.
---@param environment luagent.CliEnvironment
---@return luagent.Launch
local function new(environment)
  return setmetatable({
    environment = environment,
    flags = { "--output-format=stream-json", "--verbose", "--input-format=stream-json" },
    vars = {
      CLAUDE_CODE_ENTRYPOINT = "sdk-lua",
      CLAUDE_AGENT_SDK_VERSION = core.version,
      CLAUDE_CODE_SDK_READS_SESSION_STATE = "1",
      CLAUDECODE = false,
      LUAGENT_REDIS_PASSWORD = false,
      TRACEPARENT = os.getenv "TRACEPARENT",
      TRACESTATE = os.getenv "TRACESTATE",
    },
    -- Subagents' last replies are needed for their cost. The stream drops them unless they were asked for.
    initialize = { subtype = "initialize", forwardSubagentText = true },
    confirmations = {},
    servers = {},
  }, Launch)
end

---@param launch luagent.Launch
---@param env? luagent.Env
local function add_variables(launch, env)
  for name, value in pairs(env or {}) do
    local is_possible = name:find "^[^=%z]+$" and not (value or ""):find("\0", 1, true)
    if not is_possible then errors.raise("options", "env cannot hold %q with that value", name) end
    launch.vars[name] = value
  end
end

--- Works out the conversation's id. A new one's is chosen here, so that it is known before the CLI speaks.
---@param launch luagent.Launch
---@param options luagent.Options
local function add_session_id(launch, options)
  local goes_on = (options.resume or options.continue_conversation) and not options.fork_session
  if options.session_id or goes_on then
    launch.session_id = options.session_id or options.resume
    return
  end
  launch.session_id = core.uuid()
  launch:flag("session-id", launch.session_id)
end

--- The CLI takes up a deferred call before it connects in-process servers, unless it is told of them at its start.
---@param launch luagent.Launch
local function announce_servers(launch)
  for name, server in pairs(launch.servers) do
    local servers = tables.merge(launch.initialize.mcpServers, { [name] = server:entry() })
    launch:send_confirmed("mcpServers", servers, "mcp_servers")
  end
end

---@param launch luagent.Launch
---@param options luagent.Options
---@param guard luagent.Guard
local function add_settings(launch, options, guard)
  local fields = { "settings" }
  launch:send_confirmed("settings", settings.build(options, launch.environment, guard), "settings")
  local disallowed = builders.checked_rules("disallowed_tools", options.disallowed_tools or {})
  if disallowed[1] then
    launch:send_confirmed("disallowedTools", disallowed, "disallowed_tools")
    table.insert(fields, "disallowedTools")
  end
  launch:flag("await-initialize", true)
  launch:flag("initialize-fields", fields)
end

--- Raises an `options` error for what the CLI would ignore or misread.
---@param options luagent.Options
---@param with { guard: luagent.Guard, environment: luagent.CliEnvironment, checks_budget?: boolean }
---@return luagent.Launch
function M.plan(options, with)
  local guard = with.guard
  local launch = new(with.environment)
  launch.initialize.hooks = guard:registration()
  if launch.initialize.hooks then launch.confirmations.hooks_applied = "hooks" end

  for _, option in ipairs(definitions) do
    local value, build = options[option.name], builders.by_option[option.name]
    if value ~= nil then route(launch, option, value) end
    if value ~= nil and build then build(launch, value, options) end
  end
  if next(launch.servers) then check_tool_names(options, guard.chains, launch.servers) end
  if guard.resuming then announce_servers(launch) end
  add_variables(launch, options.env)
  add_session_id(launch, options)
  if guard:answers_prompts() then launch:flag("permission-prompt-tool", "stdio") end
  if with.checks_budget then launch:own_hook("PostToolBatch", own_hooks.BUDGET) end
  add_settings(launch, options, guard)
  return launch
end

return M
