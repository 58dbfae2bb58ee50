-- External servers, with the MCP project's own test server.
local agent = require "luagent"
local h = require "spec.support.helpers"

local SERVER = h.root .. "/tools/node_modules/@modelcontextprotocol/server-everything/dist/index.js"
local STDIO = { command = "node", args = { SERVER, "stdio" } }
local ECHO = { tool = "mcp__e__echo", input = { message = "hello" } }

local function connected(session, status)
  h.eventually(function() return session:mcp_status()[1].status == (status or "connected") end, 40)
  return session
end

describe("an external server", function()
  it("works over stdio, also from a file", function()
    local world = h.world({ ECHO, "done" }, { ["servers.json"] = agent.json.encode { mcpServers = { e = STDIO } } })
    local session <close> = connected(world:session { mcp_servers = "servers.json", allowed_tools = { "mcp__e" } })
    session:run "go"
    assert.equal("Echo: hello", world:told().text)
  end)

  for kind, mode in pairs { http = { "streamableHttp", "/mcp" }, sse = { "sse", "/sse" } } do
    it("works over " .. kind, function()
      local port, listening = h.free_port(), false
      local _ <close> = agent.spawn(
        agent.exec,
        { "node", SERVER, mode[1] },
        { env = { PORT = tostring(port) }, on_output = function(text) listening = listening or text:find(port) end }
      )
      h.eventually(function() return listening end, 40)
      local world = h.world { ECHO, "done" }
      local config = {
        type = kind,
        url = "http://127.0.0.1:" .. port .. mode[2],
        headers = { Authorization = "Bearer hunter2-header" },
      }
      h.lacks(
        h.logs("debug", function()
          local session <close> =
            connected(world:session { mcp_servers = { e = config }, allowed_tools = { "mcp__e" } })
          session:run "go"
        end),
        "hunter2"
      )
      assert.equal("Echo: hello", world:told().text)
    end)
  end

  it("is called, read, switched off and on, and connected again", function()
    local session <close> = connected(h.world({}):session { mcp_servers = { e = STDIO } })
    h.contains(agent.json.encode(session:mcp_call("mcp__e__echo", { message = "direct" })), "Echo: direct")
    h.raises(
      "protocol",
      "ui://",
      session.mcp_read_resource,
      session,
      "e",
      "demo://resource/static/document/features.md"
    )
    session:mcp_toggle("e", false)
    connected(session, "disabled"):mcp_toggle("e", true)
    connected(session):mcp_reconnect "e"
    assert.is_true(#connected(session):mcp_status()[1].tools > 5)
  end)

  it("asks for input, which hooks see on the way there and back", function()
    local asked, answered
    local world = h.world {
      { tool = "mcp__e__trigger-elicitation-request" },
      { tool = "mcp__e__trigger-elicitation-request" },
      "done",
    }
    local session <close> = connected(world:session {
      mcp_servers = { e = STDIO },
      allowed_tools = { "mcp__e" },
      on_elicitation = function(request)
        return { action = "accept", content = { name = "For " .. request.mcp_server_name } }
      end,
      hooks = {
        Elicitation = function(event)
          if asked then return agent.deny() end
          asked = event.mcp_server_name
        end,
        ElicitationResult = function(event) answered = answered or event.action end,
      },
    })
    session:run "go"
    assert.same({ "e", "accept" }, { asked, answered })
    h.contains(world:told().text, "For e")
    h.contains(world:told(3).text, "declined")
  end)
end)

describe("a session's servers", function()
  local function tool(name)
    return agent.tool("t", "", {}, function() return name end)
  end

  it("are replaced while it runs", function()
    local world = h.world { { tool = "mcp__new__t" }, "done" }
    local session <close> = world:session { mcp_servers = h.server("old", tool "old"), allowed_tools = { "mcp__new" } }
    local changes = session:mcp_set_servers(h.server("new", tool "new"))
    assert.same({ { "new" }, { "old" } }, { changes.added, changes.removed })
    connected(session):run "go"
    assert.equal("new", world:told().text)
  end)

  it("can be made to ask in spite of the mode", function()
    local world, asked = h.world { { tool = "mcp__u__t" }, "done" }, false
    local session <close> = world:session(world:unprivileged {
      permission_mode = "bypassPermissions",
      mcp_servers = h.server("u", tool "ran"),
      can_use_tool = function()
        asked = true
        return agent.deny()
      end,
    })
    session:set_mcp_permission_mode_override("u", "default")
    session:run "go"
    assert.same({ true, true }, { asked, world:told().is_error })
  end)
end)

it("a server that takes another's place under the same name has its own tools offered", function()
  local function server(name)
    return h.server("x", agent.tool(name, "", {}, function() return "from " .. name end))
  end
  local world = h.world { "first", { tool = "mcp__x__new" }, "done" }
  local session <close> = world:session { mcp_servers = server "old", allowed_tools = { "mcp__x" } }
  session:run "a"
  session:mcp_set_servers(server "new")
  h.eventually(function() return agent.json.encode(session:mcp_status()):find '"new"' end)
  session:run "b"
  h.contains(world:told(3).text, "from new")
end)

for kind, servers in pairs {
  ["an in-process"] = h.server("u", agent.tool("now", "", {}, function() return "12:00 UTC" end)),
  ["an external"] = { u = { command = h.luagent, args = { "mcp", h.root .. "/examples/agent.lua" } } },
} do
  it("a deferred call of " .. kind .. " tool runs once it is approved", function()
    local world = h.world { { tool = "mcp__u__now" }, "done" }
    local options =
      world:options { mcp_servers = servers, hooks = { PreToolUse = function() return agent.defer() end } }
    assert.equal("done", agent.resume_deferred(agent.run("go", options).deferred, agent.allow(), options).text)
    h.contains(world:told().text, "UTC")
  end)
end
