--- The `mcp_servers` option: servers of our own, and the configurations of others, given as a table or in a file.
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local names = require "luagent.base.names"
local settings = require "luagent.options.settings"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"

require "luagent.options.shapes"

local M = {}

local SHORTEST_TIMEOUT_MS = 1000

--- The configurations that came from a file. They go to the CLI as they are, with any field that it may know.
local from_file = setmetatable({}, { __mode = "k" })

--- The fields of a server's configuration that luagent can check.
---@param server table
---@return table
local function known_fields(server)
  local shape = typecheck.named[typecheck.named["luagent.McpServer"].pick(server)]
  local known = {}
  for key, value in pairs(server) do
    if value and shape.fields[names.snake(tostring(key))] then known[key] = value end
  end
  return known
end

--- The option as a checked table.
---@param servers any
---@param cwd? string
---@return table<string, luagent.McpServer>
function M.read(servers, cwd)
  local is_file = type(servers) == "string"
  if is_file then
    local file = settings.table_or_file("mcp_servers", servers, cwd)
    servers = file.mcpServers or file
  end
  typecheck.check(servers, "table<string, table>", "mcp_servers")
  for name, server in pairs(servers) do
    if is_file then from_file[server] = true end
    local known = from_file[server] and known_fields(server) or server
    typecheck.check(known, "luagent.McpServer", "mcp_servers." .. name)
  end
  return servers
end

--- An external server's configuration, as the CLI takes it.
---@param name string
---@param server table
---@return table
local function configuration(name, server)
  if from_file[server] then return server end
  if server.timeout and server.timeout < SHORTEST_TIMEOUT_MS then
    local message = "the timeout of the server %s is in milliseconds, as in .mcp.json, and at least %d"
    errors.raise("options", message, name, SHORTEST_TIMEOUT_MS)
  end
  local copy = names.camel_keys(server)
  copy.args = copy.args and json.array(tables.join(copy.args))
  copy.tools = copy.tools and json.array(tables.join(copy.tools))
  return copy
end

--- Splits servers into ours and the configurations of the others.
---@param servers table<string, any>
---@return table<string, luagent.Server> ours, table<string, table> external
function M.split(servers)
  local ours, external = {}, {}
  for name, server in pairs(servers) do
    local is_ours = server.answers ~= nil
    if not is_ours then
      external[name] = configuration(name, server)
    elseif server.name == name then
      ours[name] = server
    else
      errors.raise(
        "options",
        "the server named %s is under mcp_servers.%s: the two must be the same",
        server.name,
        name
      )
    end
  end
  return ours, external
end

return M
