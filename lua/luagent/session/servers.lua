--- The in-process MCP servers that one CLI is connected to.
local builtin = require "luagent.claude.tools"

local M = {}

---@class luagent.AttachedServers
---@field connection luagent.Connection
---@field needs_whole_results? boolean
---@field by_name table<string, { server: luagent.Server, client: luagent.McpClient, detach: fun() }>
---@field documents table<string, table[]> By tool use id: the content of each result with a PDF, until the CLI has it.
local Servers = {}
Servers.__index = Servers

---@param connection luagent.Connection
---@param launch luagent.Launch
---@return luagent.AttachedServers
function M.new(connection, launch)
  local fields =
    { connection = connection, needs_whole_results = launch.needs_whole_results, by_name = {}, documents = {} }
  return setmetatable(fields, Servers)
end

--- The CLI as a client of the server with this name.
---@param name string
---@return luagent.McpClient
function Servers:client(name)
  local connection = self.connection
  return {
    is_cli = true,
    needs_whole_results = self.needs_whole_results,
    set_answer = function(method, result)
      if not connection.failure then connection.native:set_answer(name, method, result) end
    end,
    notify = function(message)
      connection:send_request { subtype = "mcp_message", server_name = name, message = message }
    end,
  }
end

--- Serves these servers from now on, and no others.
---@param servers table<string, luagent.Server>
function Servers:replace(servers)
  local before = self.by_name
  self.by_name = {}
  for _, attached in pairs(before) do
    attached.detach()
    attached.client.set_answer("initialize", nil)
  end
  for name, server in pairs(servers) do
    local client = self:client(name)
    self.by_name[name] = { server = server, client = client, detach = server:attach(client) }
    -- To the CLI, a server of the same name is the same server, so it must be told that the tools have changed.
    local takes_over_name = before[name] and before[name].server ~= server
    if takes_over_name then client.notify { jsonrpc = "2.0", method = "notifications/tools/list_changed" } end
  end
end

--- Answers an mcp_message request.
---@param request table
---@param ctx table
---@param report luagent.Report
---@return boolean ok, any answer
function Servers:answer(request, ctx, report)
  local attached = self.by_name[request.server_name]
  local ok, answer, documents = attached.server:handle(request.message, attached.client, ctx, report)
  if documents and ctx.tool_use_id then self.documents[ctx.tool_use_id] = documents end
  return ok, answer
end

--- The output of a call with its PDFs back in it, if it had any. MCP has no block for a PDF, but the output that a
--- PostToolUse hook gives may have one.
---@param tool_use_id? string
---@return table[]?
function Servers:take_documents(tool_use_id)
  local content = self.documents[tool_use_id or ""]
  self.documents[tool_use_id or ""] = nil
  return content
end

--- Whether a tool's name is that of a tool of one of these servers.
---@param tool_name string
---@return boolean
function Servers:has_tool(tool_name)
  for name in pairs(self.by_name) do
    local prefix = builtin.mcp_name(name, "")
    if tool_name:sub(1, #prefix) == prefix then return true end
  end
  return false
end

return M
