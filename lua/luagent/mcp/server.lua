--- An in-process MCP server. It holds no state of any conversation, so many can share it.
local api_rules = require "luagent.claude.api_rules"
local builtin = require "luagent.claude.tools"
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local lua_tools = require "luagent.mcp.tool"
local results = require "luagent.mcp.result"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local typecheck = require "luagent.base.typecheck"

local content = lazy "luagent.claude.content"

local M = {}

local PROTOCOL_VERSION = "2025-11-25"

-- Error codes of JSON-RPC and MCP.
local INVALID_PARAMS = -32602
local INTERNAL_ERROR = -32603
local RESOURCE_NOT_FOUND = -32002

-- The CLI's own time limit for a call is a backstop, so it is set a little later than ours.
local CLI_TIMEOUT_MARGIN_MS = 5000
local LONGEST_CLI_TIMEOUT_SECONDS = 1e6

--- One client of a server.
---@class luagent.McpClient
---@field set_answer fun(method: string, result: table?) Sets the fixed answer to a method.
---@field notify fun(message: table) Sends the client a notification.
---@field is_cli? boolean
---@field needs_whole_results? boolean Its model could not read the rest of a result that had been cut.

--- An in-process MCP server, for the `mcp_servers` option.
---@class luagent.Server: luagent.ServerSettings
---@field tools luagent.Tool[] Its current tools. Change them with `set_tools`, `add_tool` or `remove_tool`.
---@field by_name table<string, luagent.Tool> Internal. The same tools, by name.
---@field clients table<luagent.McpClient, true> Internal. The clients that are attached.
local Server = { __name = "luagent.Server" }
Server.__index = Server

typecheck.record("luagent.Resource", {
  { "uri", "string", "What a client asks for it by." },
  { "name", "string?", "A name to show." },
  { "description", "string?", "What it holds." },
  { "mime_type", "string?", "Its media type." },
  { "text", "string?", "Its contents, if they are fixed." },
  { "read", "fun(ctx: luagent.ToolContext): string?", "Otherwise, what gives them. Bytes that are not text are fine." },
})
local SETTINGS = typecheck.record("luagent.ServerSettings", {
  { "name", "string", "The same as its key in `mcp_servers`." },
  { "tools", "luagent.Tool[]?", "From `agent.tool`." },
  { "resources", "luagent.Resource[]?", "What a client may read." },
  { "version", "string?", "1.0.0 by default." },
  { "instructions", "string?", "Told to the model." },
  { "timeout", "luagent.Seconds?", "Seconds that each call may take." },
  { "always_load", "boolean?", "`false` hides its tools behind ToolSearch." },
})

--- Makes an MCP server whose tools and resources are Lua functions in this process. Many conversations can share it.
---@param settings luagent.ServerSettings Its name, and what it offers.
---@return luagent.Server server For the `mcp_servers` option.
function M.new(settings)
  settings = typecheck.settings(settings or {}, SETTINGS.fields, "the server")
  local server = setmetatable(tables.merge({ clients = {} }, settings), Server)
  lua_tools.check_name(server.name, "a server's name")
  for _, resource in ipairs(server.resources or {}) do
    if not (resource.text or resource.read) then
      errors.raise("options", "resource %s needs text or read", resource.uri)
    end
  end
  server:set_tools(server.tools or {})
  return server
end

--- Raises if two tools have one name, or if the API would refuse a name.
---@param server_name string
---@param tools luagent.Tool[]
---@return table<string, luagent.Tool>
local function index_by_name(server_name, tools)
  local by_name = {}
  for _, tool in ipairs(tools) do
    if by_name[tool.name] then errors.raise("options", "server %s has two tools named %s", server_name, tool.name) end
    local problem = api_rules.tool_name_problem(builtin.mcp_name(server_name, tool.name))
    if problem then errors.raise("options", "tool %s would never be offered to the model: %s", tool.name, problem) end
    by_name[tool.name] = tool
  end
  return by_name
end

--- Replaces the tools. Conversations that are running see the new ones from their next model call.
---@param tools luagent.Tool[] Each with a name of its own.
function Server:set_tools(tools)
  typecheck.check(tools, "luagent.Tool[]", "tools")
  self.by_name = index_by_name(self.name, tools)
  self.tools = tables.join(tools)
  local clients = tables.merge(self.clients) -- a copy, as the set may change during the loop
  for client in pairs(clients) do
    client.set_answer("tools/list", self:answers(client)["tools/list"])
    client.notify { jsonrpc = "2.0", method = "notifications/tools/list_changed" }
  end
end

--- Adds a tool. Conversations that are running see it from their next model call.
---@param tool luagent.Tool Its name must be new to this server.
function Server:add_tool(tool) self:set_tools(tables.join(self.tools, { tool })) end

--- Removes a tool, if the server has it. Conversations that are running lose it from their next model call.
---@param name string The name that was given to `agent.tool`.
function Server:remove_tool(name)
  local kept = {}
  for _, tool in ipairs(self.tools) do
    if tool.name ~= name then table.insert(kept, tool) end
  end
  self:set_tools(kept)
end

--- The names of its tools as the model sees them, which is how `allowed_tools` wants them.
---@return string[] names Each of the form `mcp__SERVER__TOOL`.
function Server:tool_names()
  return tables.map(self.tools, function(tool) return builtin.mcp_name(self.name, tool.name) end)
end

--- A tool's entry in the answer to tools/list.
---@param server luagent.Server
---@param tool luagent.Tool
---@param client { needs_whole_results?: boolean }
---@return table
local function tool_listing(server, tool, client)
  local always_load = tool.always_load
  if always_load == nil then always_load = server.always_load ~= false end
  local meta = tables.merge(tool.listing._meta, { ["anthropic/alwaysLoad"] = always_load })
  if client.needs_whole_results then meta[results.SIZE_KEY] = results.MOST_CHARACTERS end
  return tables.merge(tool.listing, { _meta = meta })
end

--- A resource's entry in the answer to resources/list.
---@param resource luagent.Resource
---@return table
local function resource_listing(resource)
  return {
    uri = resource.uri,
    name = resource.name or resource.uri,
    description = resource.description,
    mimeType = resource.mime_type,
  }
end

--- The fixed answers, by method. A client gives these without calling into Lua.
---@param client { needs_whole_results?: boolean }
---@return table<string, table>
---@nodoc
function Server:answers(client)
  local capabilities = { tools = { listChanged = true } }
  local tools = tables.map(self.tools, function(tool) return tool_listing(self, tool, client) end)
  local answers = {
    initialize = {
      serverInfo = { name = self.name, version = self.version or "1.0.0" },
      capabilities = capabilities,
      instructions = self.instructions,
    },
    ["tools/list"] = { tools = json.array(tools) },
  }
  if self.resources then
    capabilities.resources = {}
    answers["resources/list"] = { resources = json.array(tables.map(self.resources, resource_listing)) }
    answers["resources/templates/list"] = { resourceTemplates = json.array() }
  end
  return answers
end

--- The answers to the MCP handshake. The CLI skips the handshake if it gets these at its start.
---@param client { needs_whole_results?: boolean }
---@return table
---@nodoc
function Server:manifest(client)
  local answers = self:answers(client)
  return {
    initializeResult = tables.merge(answers.initialize, { protocolVersion = PROTOCOL_VERSION }),
    toolsListResult = answers["tools/list"],
  }
end

--- The CLI's settings for this server: a time limit for calls, if the server has one.
---@return { timeout?: integer }
---@nodoc
function Server:config()
  local longest = self.timeout
  if not longest then return {} end
  for _, tool in ipairs(self.tools) do
    longest = math.max(longest, tool.timeout or 0)
  end
  local milliseconds = math.ceil(math.min(longest, LONGEST_CLI_TIMEOUT_SECONDS) * 1000)
  return { timeout = milliseconds + CLI_TIMEOUT_MARGIN_MS }
end

--- This server's entry in the CLI's table of MCP servers, beside those of external servers.
---@return table
---@nodoc
function Server:entry() return tables.merge(self:config(), { type = "sdk", name = self.name }) end

--- Starts serving a client.
---@param client luagent.McpClient
---@return fun() detach Stops serving it.
---@nodoc
function Server:attach(client)
  self.clients[client] = true
  for method, result in pairs(self:answers(client)) do
    client.set_answer(method, result)
  end
  return function() self.clients[client] = nil end
end

--- The result of resources/read: text if the contents are valid UTF-8, and otherwise base64.
---@param resource luagent.Resource
---@param ctx table
---@return table
local function read_contents(resource, ctx)
  local data = resource.text or resource.read(ctx)
  typecheck.check(data, "string", "what read returned")
  local contents = { uri = resource.uri, mimeType = resource.mime_type }
  if core.scrub(data) == data then
    contents.text = data
  else
    contents.blob = content.base64(data)
  end
  return { contents = { contents } }
end

---@param server luagent.Server
---@param uri any
---@return luagent.Resource?
local function find_resource(server, uri)
  for _, resource in ipairs(server.resources or {}) do
    if resource.uri == uri then return resource end
  end
  return nil
end

--- Answers resources/read.
---@param server luagent.Server
---@param uri any
---@param ctx table
---@param report luagent.Report
---@return boolean ok
---@return table result_or_error
local function read_resource(server, uri, ctx, report)
  local resource = find_resource(server, uri)
  if not resource then return false, { code = RESOURCE_NOT_FOUND, message = "Unknown resource: " .. tostring(uri) } end
  local attempt = task.attempt_watched(server.timeout, read_contents, resource, ctx)
  if attempt.ok then return true, attempt.value end
  report("resource " .. resource.uri, attempt.error, attempt.traceback)
  return false, { code = INTERNAL_ERROR, message = errors.text(attempt.error) }
end

--- Makes `ctx.progress` for one request.
---@param client luagent.McpClient
---@param token any The request's progress token. Without one, the client wants no notifications.
---@return fun(done: number, total?: number, message?: string)
local function progress_notifier(client, token)
  return function(done, total, message)
    typecheck.check(done, "number", "progress")
    if token == nil then return end
    local params = { progressToken = token, progress = done, total = total, message = message }
    client.notify { jsonrpc = "2.0", method = "notifications/progress", params = params }
  end
end

--- Answers a call of a tool or a read of a resource.
---@param message table The JSON-RPC request.
---@param client luagent.McpClient
---@param ctx table For the handler. This adds `tool_use_id` and `progress` to it.
---@param report luagent.Report Is told of an error that the handler raises.
---@return boolean ok
---@return table result_or_error
---@return table[]? documents For the CLI, the content of a result that has a PDF.
---@nodoc
function Server:handle(message, client, ctx, report)
  local params = type(message.params) == "table" and message.params or {}
  local meta = type(params._meta) == "table" and params._meta or {}
  ctx.tool_use_id = meta["claudecode/toolUseId"]
  ctx.progress = progress_notifier(client, meta.progressToken)
  if message.method ~= "tools/call" then return read_resource(self, params.uri, ctx, report) end

  local tool = self.by_name[params.name]
  if not tool then return false, { code = INVALID_PARAMS, message = "Unknown tool: " .. tostring(params.name) } end
  local result = tool:call(params.arguments, ctx, report, self.timeout)
  if client.is_cli then return true, results.for_cli(result, client) end
  return true, result
end

return M
