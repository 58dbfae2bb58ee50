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
local launches = lazy "luagent.session.launch"
local loader = lazy "luagent.system.loader"
local option_rules = lazy "luagent.options"
local readers = lazy "luagent.system.reader"
local servers = lazy "luagent.mcp.server"

-- How long calls that are running may go on after the input has ended.
local LAST_SECONDS = 10

---@param path string
---@param options table
---@param only? string
---@return luagent.Server
local function server_of(path, options, only)
  local ours = launches.split_servers(type(options.mcp_servers) == "table" and options.mcp_servers or {})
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
  return servers.new(all)
end

-- What MCP 2026-07-28 wants in each result, and in each that a client may cache. Earlier revisions ignore both.
local COMPLETE = { resultType = "complete" }
local CACHEABLE = { resultType = "complete", ttlMs = 0, cacheScope = "private" }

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

--- Answers a JSON-RPC batch, which MCP 2025-03-26 allows: its messages are served one by one, and the replies go
--- out together.
---@param connection luagent.Connection
---@param messages any[]
---@param replies table<string, string|false> By id, as JSON; false while one is awaited for a batch.
---@return string? reply
local function answer_batch(connection, messages, replies)
  local ids, answers = {}, {}
  for _, message in ipairs(messages) do
    if json.type(message) ~= "object" or not message.method then
      table.insert(answers, '{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"Invalid request"}}')
    else
      local id = message.id ~= nil and json.encode(message.id)
      if id then
        table.insert(ids, id)
        replies[id] = false
      end
      connection.native:feed(json.encode(message) .. "\n")
    end
  end
  connection:drain()
  for _, id in ipairs(ids) do
    -- A call that was cancelled gets no reply.
    while replies[id] == false and next(connection.calls) do
      task.wait(connection.changed, core.now() + 0.1)
    end
    connection:drain()
    if replies[id] then table.insert(answers, replies[id]) end
    replies[id] = nil
  end
  return answers[1] and "[" .. table.concat(answers, ",") .. "]\n"
end

---@param path string
---@param only? string
return function(path, only)
  local stdout = files.must(core.claim(1))
  local stdin <close> = readers(files.must(core.claim(0)))
  local options = option_rules.resolve(loader.agent_file(path))
  local server, report = server_of(path, options, only), guards.reporter(options)

  local connection ---@type luagent.Connection
  local client = {}
  function client.set_answer(method, result)
    if method == "initialize" then connection.native:set_answer("", "server/discover", discovery(result)) end
    connection.native:set_answer("", method, method == "initialize" and result or tables.merge(result, CACHEABLE))
  end
  function client.notify(message) connection.native:send(message) end

  local function serve(message)
    local ok, answer = server:handle(message, client, {}, report)
    if not ok then return false, answer end
    return true, tables.merge(answer, message.method == "tools/call" and COMPLETE or CACHEABLE)
  end

  local events, batch_replies, batches = {}, {}, {}
  function events.write(_, line)
    local reply = next(batch_replies) and json.decode(line)
    local id = reply and not reply.method and json.encode(reply.id) or ""
    if batch_replies[id] ~= false then return files.write_all(stdout, line) end
    batch_replies[id] = line:sub(1, -2)
  end
  function events.batch(_, messages)
    local function answer() files.write_all(stdout, answer_batch(connection, messages, batch_replies) or "") end
    local function on_done(done)
      batches[done] = nil
      task.notify(connection.changed)
    end
    batches[task.start({ on_done = on_done }, task.later, answer)] = true
  end

  connection = connections.open(
    { mcp_only = true, max_line = options.max_buffer_size, max_queued = options.max_queued_bytes },
    {
      origin = task.current().origin,
      events = events,
      serve = serve,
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
  while (next(connection.calls) or next(batches)) and core.now() < deadline do
    task.wait(connection.changed, deadline)
  end
end
