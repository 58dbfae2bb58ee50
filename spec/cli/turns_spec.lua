local agent = require "luagent"
local h = require "spec.support.helpers"

local function echo(request) return { text = "re: " .. request.prompt, delay = request.prompt == "slow" and 60 or nil } end

local function texts(stream)
  local found = {}
  for msg in stream do
    if msg.type == "assistant" or msg.type:find "result" then table.insert(found, msg.type .. " " .. msg.text) end
  end
  return found
end

describe("messages", function()
  it("are plain tables with derived fields, and one result comes last", function()
    local world =
      h.world { h.merge(h.bash "echo hi", { thinking = "hm", text = "Looking" }), { text = { "do", "ne" } } }
    local result = world:run { include_partial_messages = true }
    local deltas, uses, results = {}, {}, 0
    for _, msg in ipairs(world.messages) do
      table.insert(deltas, msg.delta)
      table.insert(uses, msg.tool_uses[1])
      results = results + (msg.type == "result" and 1 or 0)
    end
    assert.same({ { "Looking", "do", "ne" }, "echo hi", 1 }, { deltas, uses[1].input.command, results })
    assert.equal("hi", world:find("user").tool_results[1].content)
    assert.equal(uses[1].id, world:find("user").permission_decisions[1].tool_use_id)
    assert.is_nil(rawget(world:find "assistant", "text"))
    assert.same({ "done", "completed", result.total_cost_usd }, { result.text, result.status, result.cost_usd })
  end)

  it("come from query { prompt, options } and from next() too", function()
    local stream = agent.query { prompt = "a", options = h.world(echo):options() }
    assert.equal("init", stream:next().subtype)
    assert.equal("re: a", stream:wait().text)
    assert.is_nil(stream:next())
  end)
end)

describe("a turn", function()
  it("lasts until a background subagent is done, whose tools and hooks are served", function()
    local hooked, called
    local world = h.world {
      h.subagent("work", { run_in_background = true }),
      "first",
      "last",
      subagent = { { tool = "mcp__u__mark", delay = 2 }, h.bash "touch made", "finished" },
    }
    world:run {
      mcp_servers = h.server("u", agent.tool("mark", "", {}, function() called = true end)),
      allowed_tools = { "mcp__u" },
      hooks = {
        PreToolUse = {
          matcher = "Bash",
          run = function(event)
            hooked = event.agent_type
            return agent.allow()
          end,
        },
      },
    }
    assert.same({ true, "general-purpose", true }, { called, hooked, world:has "made" })
    assert.same({ "first", "last" }, { world:find("interim_result").text, world:find("result").text })
    assert.equal(world.result, world:find "result")
  end)

  it("waits a little for a background shell", function()
    local world = h.world { h.bash("sleep 2; echo ended", { run_in_background = true }), "first", "last" }
    assert.equal("last", world:run({ allowed_tools = { "Bash" } }).text)
  end)

  it("stops a background shell that never ends", function()
    local world = h.world { h.bash("echo $$ > pid; exec sleep 600", { run_in_background = true }), "started" }
    assert.equal("started", world:run({ allowed_tools = { "Bash" }, background_timeout = 1 }).text)
    h.eventually(function() return not h.alive(tonumber(world:read "pid")) end, 3)
  end)

  for name, leave in pairs {
    ["an interrupt"] = function(stream) stream:interrupt() end,
    ["a loop that was left early"] = function(stream) stream:close() end,
  } do
    it("has only its own messages after " .. name, function()
      local world = h.world(echo)
      local session <close> = world:session()
      local first = session:query "slow"
      h.eventually(function() return world.model.requests[1] end)
      leave(first)
      assert.same({ "assistant re: B", "result re: B" }, texts(session:query "B"))
      assert.equal(not first.is_closed and "interrupted" or nil, not first.is_closed and first:wait().status or nil)
    end)
  end

  it("is interrupted whenever that is asked, without harm to the next", function()
    local session <close> = h.world(echo):session()
    for _, delay in ipairs { 0, 0.002, 0.01, 0.03, 0.1 } do
      local stream = session:query "slow"
      agent.sleep(delay)
      stream:interrupt()
      assert.equal("interrupted", stream:wait().status)
      assert.equal("re: B", session:run("B").text)
    end
  end)

  it("is not answered by the result of a task notification", function()
    local world = h.world {
      h.bash("sleep 0.5", { run_in_background = true }),
      "started",
      { text = "noticed", delay = 1.5 },
      "real",
    }
    local session <close> = world:session { allowed_tools = { "Bash" } }
    assert.equal("started", session:run("go").text)
    h.eventually(function() return world.model.requests[3] end)
    assert.same({ "assistant real", "result real" }, texts(session:query "B"))
    assert.same({ "assistant noticed", "result noticed" }, texts(function() return session:next_message() end))
  end)

  it("does not run after an interrupt during start-up", function()
    local world = h.world(echo)
    local stream = agent.query("go", world:options())
    stream:interrupt()
    assert.same({ "interrupted", 0 }, { stream:wait().status, #world.model.requests })
  end)

  it("waits for the one before it, when tasks share a session", function()
    local session <close> = h.world(echo):session()
    assert.same(
      { "re: a", "re: b", "re: c" },
      agent.map({ "a", "b", "c" }, function(prompt) return session:run(prompt).text end)
    )
  end)

  it("times out without ending its session", function()
    local session <close> = h.world(echo):session { timeout = 3 }
    h.raises("timeout", "3 s", session.run, session, "slow")
    assert.equal("re: B", session:run("B").text)
  end)
end)

describe("a session", function()
  it("remembers, and can be resumed when closed straight after a result", function()
    local world = h.world(echo)
    local session = world:session()
    session:run "one"
    session:run "two"
    session:close()
    session:close()
    assert.is_false(h.alive(session.pid))
    h.raises("cancelled", "closed", session.run, session, "three")
    world:run({ resume = session.id }, "three")
    h.contains(world.model.requests[3].raw, "re: one")
    h.contains(world.model.requests[3].raw, "re: two")
  end)

  it("ends with its task, unless it is detached", function()
    local world = h.world(echo)
    local owned, detached = agent
      .spawn(function() return world:session(), agent.session(world:options(), { detached = true }) end)
      :await()
    assert.same({ false, "re: a" }, { h.alive(owned.pid), detached:run("a").text })
    detached:close()
  end)

  it("runs nothing more once the script leaves the loop", function()
    local world = h.world { h.bash "touch first", h.merge(h.bash "touch second", { delay = 1 }), "done" }
    local pid
    local stream = agent.query("go", world:options { allowed_tools = { "Bash" } })
    for msg in stream do
      pid = stream.session.pid
      if msg.type == "user" then break end
    end
    stream:close()
    assert.same({ true, false, false }, { world:has "first", world:has "second", h.alive(pid) })
  end)
end)

it("a result has all parts of an answer that met the output limit, and nothing from before a tool call", function()
  local function cut(text) return { text = text, stop_reason = "max_tokens" } end
  local world = h.world { cut "Earlier ", h.bash "true", cut "One, ", cut "two, ", "three." }
  assert.equal("One, two, three.", world:run({ allowed_tools = { "Bash" } }).text)
end)
