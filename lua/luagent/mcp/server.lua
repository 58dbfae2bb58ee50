--- An in-process MCP server. It holds no state of any conversation, so many can share it.
local api_rules = require "luagent.claude.api_rules"
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local results = require "luagent.mcp.result"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local tool = require "luagent.mcp.tool"
local typecheck = require "luagent.base.typecheck"

local content = lazy "luagent.claude.content"

local M = {}

--- One client of a server: how to set fixed answers for it, and how to tell it something.
---@class luagent.McpClient
---@field set_answer fun(method: string, result: table?)
---@field notify fun(message: table)
---@field is_cli? boolean
---@field needs_whole_results? boolean Its model could not read the rest of a result that had been cut.

---@class luagent.Server: luagent.ServerSettings
---@field tools luagent.Tool[]
---@field by_name table<string, luagent.Tool>
---@field clients table<luagent.McpClient, true>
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

---@param settings luagent.ServerSettings
---@return luagent.Server
function M.new(settings)
  local server = setmetatable(
    tables.merge({ clients = {} }, typecheck.settings(settings or {}, SETTINGS.fields, "the server")),
    Server
  )
  tool.check_name(server.name, "a server's name")
  for _, resource in ipairs(server.resources or {}) do
    if not (resource.text or resource.read) then
      errors.raise("options", "resource %s needs text or read", resource.uri)
    end
  end
  server:set_tools(server.tools or {})
  return server
end

--- Replaces the tools. Conversations that are running see the new ones from their next model call.
---@param tools luagent.Tool[]
function Server:set_tools(tools)
  typecheck.check(tools, "luagent.Tool[]", "tools")
  local by_name = {}
  for _, each in ipairs(tools) do
    if by_name[each.name] then errors.raise("options", "server %s has two tools named %s", self.name, each.name) end
    local problem = api_rules.tool_name_problem(("mcp__%s__%s"):format(self.name, each.name))
    if problem then errors.raise("options", "tool %s would never be offered to the model: %s", each.name, problem) end
    by_name[each.name] = each
  end
  self.tools, self.by_name = tables.join(tools), by_name
  for client in pairs(tables.merge(self.clients)) do
    client.set_answer("tools/list", self:answers(client)["tools/list"])
    client.notify { jsonrpc = "2.0", method = "notifications/tools/list_changed" }
  end
end

---@param added luagent.Tool
function Server:add_tool(added) self:set_tools(tables.join(self.tools, { added })) end

---@param name string
function Server:remove_tool(name)
  self:set_tools(tables.map(self.tools, function(each) return each.name ~= name and each or nil end))
end

--- The names that the model sees, as `allowed_tools` wants them.
---@return string[]
function Server:tool_names()
  return tables.map(self.tools, function(each) return ("mcp__%s__%s"):format(self.name, each.name) end)
end

--- The results that need no Lua when they are asked for, by method.
---@param client { needs_whole_results?: boolean }
---@return table<string, table>
function Server:answers(client)
  local function list_tool(each)
    local loaded = each.always_load or each.always_load == nil and self.always_load ~= false
    local meta = tables.merge(each.listing._meta, { ["anthropic/alwaysLoad"] = loaded })
    if client.needs_whole_results then meta[results.SIZE_KEY] = results.MOST_CHARACTERS end
    return tables.merge(each.listing, { _meta = meta })
  end
  local function list_resource(each)
    return { uri = each.uri, name = each.name or each.uri, description = each.description, mimeType = each.mime_type }
  end
  return {
    initialize = {
      serverInfo = { name = self.name, version = self.version or "1.0.0" },
      capabilities = { tools = { listChanged = true }, resources = self.resources and {} },
      instructions = self.instructions,
    },
    ["tools/list"] = { tools = json.array(tables.map(self.tools, list_tool)) },
    ["resources/list"] = self.resources and { resources = json.array(tables.map(self.resources, list_resource)) },
    ["resources/templates/list"] = self.resources and { resourceTemplates = json.array() },
  }
end

--- What lets the CLI skip the handshake.
---@param client { needs_whole_results?: boolean }
---@return table
function Server:manifest(client)
  local answers = self:answers(client)
  return {
    initializeResult = tables.merge(answers.initialize, { protocolVersion = "2025-11-25" }),
    toolsListResult = answers["tools/list"],
  }
end

--- The CLI's own limit for a call is a backstop behind ours.
---@return table
function Server:config()
  local longest = self.timeout
  for _, each in ipairs(self.tools) do
    longest = longest and math.max(longest, each.timeout or 0)
  end
  return { timeout = longest and math.ceil(math.min(longest, 1e6) * 1000) + 5000 }
end

--- What stands for it among the configurations of external servers.
---@return table
function Server:entry() return tables.merge(self:config(), { type = "sdk", name = self.name }) end

--- Starts serving a client. Returns the function that stops.
---@param client luagent.McpClient
---@return fun()
function Server:attach(client)
  self.clients[client] = true
  for method, result in pairs(self:answers(client)) do
    client.set_answer(method, result)
  end
  return function() self.clients[client] = nil end
end

---@param resource luagent.Resource
---@param ctx table
---@return table
local function read(resource, ctx)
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

--- Answers a call of a tool or a read of a resource.
---@param message table The JSON-RPC request.
---@param client luagent.McpClient
---@param ctx table
---@param report luagent.Report
---@return boolean ok, table result_or_error, table[]? documents
function Server:handle(message, client, ctx, report)
  local params = type(message.params) == "table" and message.params or {}
  local meta = type(params._meta) == "table" and params._meta or {}
  ctx.tool_use_id = meta["claudecode/toolUseId"]
  function ctx.progress(done, total, text)
    typecheck.check(done, "number", "progress")
    if meta.progressToken == nil then return end
    local progress = { progressToken = meta.progressToken, progress = done, total = total, message = text }
    client.notify { jsonrpc = "2.0", method = "notifications/progress", params = progress }
  end

  if message.method == "tools/call" then
    local found = self.by_name[params.name or ""]
    if not found then return false, { code = -32602, message = "Unknown tool: " .. tostring(params.name) } end
    local result = found:call(params.arguments, ctx, report, self.timeout)
    if client.is_cli then return true, results.for_cli(result, client) end
    return true, result
  end
  for _, resource in ipairs(self.resources or {}) do
    if resource.uri == params.uri then
      local attempt = task.attempt_watched(self.timeout, read, resource, ctx)
      if attempt.ok then return true, attempt.value end
      report("resource " .. resource.uri, attempt.error, attempt.traceback)
      return false, { code = -32603, message = errors.text(attempt.error) }
    end
  end
  return false, { code = -32002, message = "Unknown resource: " .. tostring(params.uri) }
end

return M
