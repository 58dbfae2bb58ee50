--- Finds the names, in rules and matchers, that seem meant for an in-process tool and would never match it.
local builtin = require "luagent.claude.tools"
local errors = require "luagent.base.errors"
local events = require "luagent.claude.hook_events"
local log = require "luagent.base.log"
local names = require "luagent.base.names"
local tables = require "luagent.base.tables"

--- The lists of tools' names that a script has written.
---@param options luagent.Options
---@param chains table<string, luagent.Chain>
---@return table<string, string[]> By where they are written.
local function written_lists(options, chains)
  local lists = { allowed_tools = options.allowed_tools, disallowed_tools = options.disallowed_tools }
  for event, chain in pairs(chains) do
    if events[event].match == "tool_name" then
      for _, stage in ipairs(chain.stages) do
        lists["the matcher of " .. stage.name] = stage.names
      end
    end
  end
  if options.policy then
    for _, list in ipairs { "allow", "ask", "deny" } do
      lists["the policy's " .. list] = tables.keys(options.policy[list].tools)
    end
  end
  return lists
end

---@param name string
---@param where string
---@param server luagent.Server
---@param aliases table<string, string>
local function check_name(name, where, server, aliases)
  local lacks_prefix = server.by_name[name] and not (builtin.tools[name] or aliases[name])
  if lacks_prefix then
    errors.raise("options", "%s has %s; did you mean %s?", where, name, builtin.mcp_name(server.name, name))
  end

  -- A name that the server lacks gets only a warning, as the tool may be added later.
  local prefix = builtin.mcp_name(server.name, "")
  local tool_name = name:sub(1, #prefix) == prefix and name:sub(#prefix + 1):match "^[%w_-]+$"
  if not tool_name or server.by_name[tool_name] then return end
  local nearest = names.nearest(tool_name, server.by_name, 1)
  if nearest then log.warn("%s has %s, and that server has only %s", where, name, nearest) end
end

---@param options luagent.Options
---@param chains table<string, luagent.Chain>
---@param servers table<string, luagent.Server>
return function(options, chains, servers)
  for where, list in pairs(written_lists(options, chains)) do
    for _, name in ipairs(list) do
      for _, server in pairs(servers) do
        check_name(name, where, server, options.tool_aliases or {})
      end
    end
  end
end
