--- Finds the names, in rules and matchers, that seem meant for an in-process tool and would never match it.
local builtin = require "luagent.claude.tools"
local errors = require "luagent.base.errors"
local events = require "luagent.claude.hook_events"
local log = require "luagent.base.log"
local names = require "luagent.base.names"
local tables = require "luagent.base.tables"

---@param options luagent.Options
---@param chains table<string, luagent.Chain>
---@return table<string, string[]> By where they are written.
local function written(options, chains)
  local lists = { allowed_tools = options.allowed_tools, disallowed_tools = options.disallowed_tools }
  for event, chain in pairs(chains) do
    for _, link in ipairs(events[event].match == "tool_name" and chain.links or {}) do
      lists["the matcher of " .. link.name] = link.names
    end
  end
  for _, list in ipairs(options.policy and { "allow", "ask", "deny" } or {}) do
    lists["the policy's " .. list] = tables.keys(options.policy[list].tools)
  end
  return lists
end

---@param options luagent.Options
---@param chains table<string, luagent.Chain>
---@param servers table<string, luagent.Server>
return function(options, chains, servers)
  for where, list in pairs(written(options, chains)) do
    for _, name in ipairs(list) do
      local of, short = name:match "^mcp__(.-)__([%w_-]+)$"
      for _, server in pairs(servers) do
        if server.by_name[name] and not (builtin.tools[name] or (options.tool_aliases or {})[name]) then
          errors.raise("options", "%s has %s; did you mean mcp__%s__%s?", where, name, server.name, name)
        end
        -- It may also be a tool that is added later.
        local near = of == server.name and not server.by_name[short] and names.nearest(short, server.by_name, 1)
        if near then log.warn("%s has %s, and that server has only %s", where, name, near) end
      end
    end
  end
end
