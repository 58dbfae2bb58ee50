--- An agent file's in-process servers, as one MCP server on stdin and stdout.
local connections = require "luagent.session.connection"
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local tables = require "luagent.base.tables"
local task = require "luagent.task"

local guards = lazy "luagent.guard"
local mcp_servers = lazy "luagent.options.mcp_servers"
local loader = lazy "luagent.system.loader"
local option_rules = lazy "luagent.options"
local readers = lazy "luagent.system.reader"
local servers = lazy "luagent.mcp.server"

-- How long calls that are running may go on after the input has ended.
local SHUTDOWN_SECONDS = 10

-- How often a batch looks for its replies.
local BATCH_POLL_SECONDS = 0.1

local INTERNAL_ERROR = -32603
local INVALID_REQUEST_REPLY = '{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"Invalid request"}}'

-- What MCP 2026-07-28 wants in each result, and in each that a client may cache. Earlier revisions ignore both.
local COMPLETE = { resultType = "complete" }
local CACHEABLE = { resultType = "complete", ttlMs = 0, cacheScope = "private" }

--- One server with the tools, resources and instructions of several.
---@param by_name table<string, luagent.Server>
---@param names string[]
---@return luagent.Server
local function merge_servers(by_name, names)
  local merged = { name = table.concat(names, "-"), tools = {} }
  local instructions = {}
  for _, name in ipairs(names) do
    local server = by_name[name]
    for _, tool in ipairs(server.tools) do
      -- A tool with no timeout of its own keeps that of its server.
      local copy = tables.merge({ timeout = server.timeout }, tool)
      table.insert(merged.tools, setmetatable(copy, getmetatable(tool)))
    end
    if server.resources then merged.resources = tables.join(merged.resources, server.resources) end
    if server.instructions then table.insert(instructions, server.instructions) end
  end
  if instructions[1] then merged.instructions = table.concat(instructions, "\n\n") end
  return servers.new(merged)
end

--- The server to serve for an agent file.
---@param path string
---@param options table
---@param only? string The name of the one server that is wanted.
---@return luagent.Server
local function server_of(path, options, only)
  local configured = type(options.mcp_servers) == "table" and options.mcp_servers or {}
  local in_process = mcp_servers.split(configured)
  if only then
    if in_process[only] then return in_process[only] end
    errors.raise("options", "%s has no server %s from agent.create_sdk_mcp_server", path, only)
  end
  local names = tables.keys(in_process)
  if #names == 0 then errors.raise("options", "%s has no server from agent.create_sdk_mcp_server", path) end
  if #names == 1 then return in_process[names[1]] end
  return merge_servers(in_process, names)
end

--- The answer to `server/discover`, which MCP 2026-07-28 has in place of `initialize`. Its clients are told of no
--- change of the tools, and do not need to be, as they cache no list.
---@param greeting table The answer to `initialize`.
---@return table
local function discovery(greeting)
  return tables.merge(CACHEABLE, {
    supportedVersions = { "2026-07-28" },
    capabilities = tables.merge(greeting.capabilities, { tools = json.object() }),
    instructions = greeting.instructions,
    _meta = { ["io.modelcontextprotocol/serverInfo"] = greeting.serverInfo },
  })
end

--- The state of the server on stdin and stdout.
---@class luagent.StdioService
---@field stdout integer The descriptor that the client reads.
---@field connection luagent.Connection
---@field batches table<luagent.Task, true> The tasks that are answering a batch.
---@field batch_replies table<string, string|false> By id, as JSON; false while a batch waits for that reply.

--- Waits for the reply to one request of a batch.
---@param service luagent.StdioService
---@param id string As JSON.
---@return string? reply Nil for a call that was cancelled, which gets no reply.
local function await_reply(service, id)
  local connection = service.connection
  while service.batch_replies[id] == false and next(connection.calls) do
    task.wait(connection.changed, core.now() + BATCH_POLL_SECONDS)
  end
  connection:drain()
  local reply = service.batch_replies[id]
  service.batch_replies[id] = nil
  return reply or nil
end

--- Answers a JSON-RPC batch, which MCP 2025-03-26 allows: its messages are served one by one, and the replies go
--- out together.
---@param service luagent.StdioService
---@param messages any[]
local function answer_batch(service, messages)
  local ids = {}
  local replies = {}
  for _, message in ipairs(messages) do
    if json.type(message) ~= "object" or not message.method then
      table.insert(replies, INVALID_REQUEST_REPLY)
    else
      if message.id ~= nil then
        local id = json.encode(message.id)
        table.insert(ids, id)
        service.batch_replies[id] = false
      end
      service.connection.native:feed(json.encode(message) .. "\n")
    end
  end
  service.connection:drain()
  for _, id in ipairs(ids) do
    local reply = await_reply(service, id)
    if reply then table.insert(replies, reply) end
  end
  if replies[1] then files.write_all(service.stdout, "[" .. table.concat(replies, ",") .. "]\n") end
end

--- The id of an outgoing line, if it is a reply that a batch waits for.
---@param service luagent.StdioService
---@param line string
---@return string? id As JSON.
local function awaited_id(service, line)
  if not next(service.batch_replies) then return nil end
  local message = json.decode(line)
  if message.method then return nil end
  local id = json.encode(message.id)
  if service.batch_replies[id] == false then return id end
  return nil
end

--- The handlers of the connection's events.
---@param service luagent.StdioService
---@return table
local function event_handlers(service)
  local handlers = {}
  function handlers.write(_, line)
    local id = awaited_id(service, line)
    if id then
      service.batch_replies[id] = line:sub(1, -2)
    else
      files.write_all(service.stdout, line)
    end
  end
  function handlers.batch(_, messages)
    local function on_done(done)
      service.batches[done] = nil
      task.notify(service.connection.changed)
    end
    local answering = task.start({ on_done = on_done }, task.later, answer_batch, service, messages)
    service.batches[answering] = true
  end
  return handlers
end

--- The client as a server sees it: it takes answers that are known ahead, and notifications.
---@param service luagent.StdioService
---@return table
local function new_client(service)
  local client = {}
  function client.set_answer(method, result)
    local native = service.connection.native
    if method == "initialize" then
      native:set_answer("", "server/discover", discovery(result))
      native:set_answer("", method, result)
    else
      native:set_answer("", method, tables.merge(result, CACHEABLE))
    end
  end
  function client.notify(message) service.connection.native:send(message) end
  return client
end

--- Feeds the connection until the input ends, and then gives running calls some time to finish.
---@param service luagent.StdioService
---@param stdin any A reader.
local function serve_until_end(service, stdin)
  local connection = service.connection
  repeat
    local bytes = stdin:read()
    -- The newline ends a last line that has none.
    connection.native:feed(bytes or "\n")
    connection:drain()
    if connection.failure then error(connection.failure, 0) end
  until not bytes
  local deadline = core.now() + SHUTDOWN_SECONDS
  while (next(connection.calls) or next(service.batches)) and core.now() < deadline do
    task.wait(connection.changed, deadline)
  end
end

---@param path string An agent file.
---@param only? string The name of the one server to serve.
return function(path, only)
  local stdout = files.must(core.claim(1))
  local stdin <close> = readers(files.must(core.claim(0)))
  local options = option_rules.resolve(loader.agent_file(path))
  local server = server_of(path, options, only)
  local report = guards.reporter(options)
  local service = { stdout = stdout, batches = {}, batch_replies = {} }
  local client = new_client(service)

  local function serve(message)
    local ok, answer = server:handle(message, client, {}, report)
    if not ok then return false, answer end
    return true, tables.merge(answer, message.method == "tools/call" and COMPLETE or CACHEABLE)
  end

  service.connection = connections.open(
    { mcp_only = true, max_line = options.max_buffer_size, max_queued = options.max_queued_bytes },
    {
      origin = task.current().origin,
      events = event_handlers(service),
      serve = serve,
      refusal = function(why) return { code = INTERNAL_ERROR, message = why } end,
    }
  )
  local _ <close> = task.defer(function() service.connection:close(0) end)
  local _ <close> = task.defer(server:attach(client))
  serve_until_end(service, stdin)
end
