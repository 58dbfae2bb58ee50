--- Checks of what a CLI says at its start. It would go on in silence after each of these mistakes.
local cli = require "luagent.options.cli"
local errors = require "luagent.base.errors"
local events = require "luagent.claude.hook_events"
local log = require "luagent.base.log"
local names = require "luagent.base.names"

local M = {}

--- Raises if the CLI is too old, for luagent or for one of the script's hooks.
---@param version? string
---@param chains table<string, luagent.Chain>
function M.version(version, chains)
  local too_old = cli.version_error(version)
  if too_old then error(too_old, 0) end
  if not version then return end
  for name in pairs(chains) do
    local since = events[name].since
    if since and cli.is_older(version, since) then
      local message = "the %s hook could never fire: it needs Claude Code %s, and this is %s; run `claude update`"
      errors.raise("options", message, name, since, version)
    end
  end
end

--- Raises unless the CLI says that it applied each field of the initialize request that it might have ignored.
---@param info table Its reply.
---@param confirmations table<string, string> The option behind each field of the reply.
function M.confirmations(info, confirmations)
  for field, option in pairs(confirmations) do
    -- The CLI need not mention hooks that it has applied.
    local is_applied = info[field] or info[field] == nil and option == "hooks"
    if not is_applied then
      local message = "the CLI (version %s) did not apply %s; it may need an update"
      errors.raise("protocol", message, info.claude_code_version or "unknown", option)
    end
  end
end

--- For one mistake in some settings, the CLI drops them all, with the deny rules and what the guards need.
---@param problems? { file?: string, path?: string, message: string }[]
function M.settings(problems)
  for _, problem in ipairs(problems or {}) do
    local place = (problem.path or "") ~= "" and problem.path or "the whole"
    local what = ("%s: %s"):format(place, problem.message)
    local is_in_ours = not problem.file or problem.file:find "/claude%-settings%-%x+%.json$"
    if is_in_ours then
      local message = "the CLI refuses its settings, which are `settings`, `sandbox` and some of your own: %s"
      errors.raise("options", message, what)
    end
    local is_in_settings_file = problem.file:find "/settings[.%l]*%.json$"
    if is_in_settings_file then
      errors.raise("options", "the CLI would ignore %s, with its deny rules: %s", problem.file, what)
    end
    log.warn("the CLI cannot use all of %s: %s", problem.file, what)
  end
end

--- Given a name that it does not know, the CLI runs its default agent, which has every tool.
---@param name? string
---@param agents? { name: string }[]
function M.agent(name, agents)
  if not (name and agents and agents[1]) then return end
  local known = {}
  for _, agent in ipairs(agents) do
    local name_within_plugin = agent.name:match "[^:]*$"
    if agent.name == name or name_within_plugin == name then return end
    known[agent.name] = true
  end
  errors.raise("options", "there is no agent %s%s", name, names.suggest(name, known))
end

--- The CLI goes on without a server or a plugin that it cannot start, and says so only in its init message.
---@param init table
function M.warn_of_failed_parts(init)
  for _, server in ipairs(type(init.mcp_servers) == "table" and init.mcp_servers or {}) do
    if server.status == "failed" then log.warn("the MCP server %s did not start", server.name) end
  end
  for _, problem in ipairs(type(init.plugin_errors) == "table" and init.plugin_errors or {}) do
    log.warn("a plugin did not load: %s", problem.message)
  end
end

return M
