--- An agent file's in-process servers, as one MCP server on stdin and stdout.
local connections = require "luagent.session.connection"
local core = require "luagent.core"
local errors = require "luagent.errors"
local files = require "luagent.files"
local tables = require "luagent.tables"
local task = require "luagent.task"

-- How long calls that are running may go on after the input has ended.
local LAST_SECONDS = 10

---@param path string
---@param options table
---@param only? string
---@return luagent.Server
local function server_of(path, options, only)
  local ours =
    require("luagent.options.launch").split_servers(type(options.mcp_servers) == "table" and options.mcp_servers or {})
  local names = only and { only } or tables.keys(ours)
  if not ours[names[1] or ""] then
    errors.raise("options", "%s has no server %sfrom agent.create_sdk_mcp_server", path, only and only .. " " or "")
  end
  if not names[2] then return ours[names[1]] end
  local all = { name = table.concat(names, "-"), tools = {} }
  for _, name in ipairs(names) do
    local server = ours[name]
    for _, tool in ipairs(server.tools) do
      table.insert(all.tools, setmetatable(tables.merge({ timeout = server.timeout }, tool), getmetatable(tool)))
    end
    all.resources = (all.resources or server.resources) and tables.join(all.resources, server.resources)
    all.instructions = server.instructions
        and (all.instructions and all.instructions .. "\n\n" or "") .. server.instructions
      or all.instructions
  end
  return require("luagent.mcp.server").new(all)
end

---@param path string
---@param only? string
return function(path, only)
  local stdout = files.must(core.claim(1))
  local stdin <close> = require "luagent.reader"(files.must(core.claim(0)))
  local options = require("luagent.options").resolve(require("luagent.loader").agent_file(path))
  local server, report = server_of(path, options, only), require("luagent.guard").reporter(options)

  local connection ---@type luagent.Connection
  local client = {
    set_answer = function(method, result) connection.native:set_answer("", method, result) end,
    notify = function(message) connection.native:send(message) end,
  }
  connection = connections.open(
    { mcp_only = true, max_line = options.max_buffer_size, max_queued = options.max_queued_bytes },
    {
      origin = task.current().origin,
      events = { write = function(_, line) files.write_all(stdout, line) end },
      serve = function(message) return server:handle(message, client, {}, report) end,
      refusal = function(why) return { code = -32603, message = why } end,
    }
  )
  local _ <close> = task.defer(function() connection:close(0) end)
  local _ <close> = task.defer(server:attach(client))

  repeat
    local bytes = stdin:read()
    connection.native:feed(bytes or "\n")
    connection:drain()
    if connection.failure then error(connection.failure, 0) end
  until not bytes
  local deadline = core.now() + LAST_SECONDS
  while next(connection.calls) and core.now() < deadline do
    task.wait(connection.changed, deadline)
  end
end
