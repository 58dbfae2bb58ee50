-- Slips in a script that the CLI would pass over, or hang on.
local agent = require "luagent"
local h = require "spec.support.helpers"

describe("nothing runs", function()
  it("if the CLI would drop the settings, with their deny rules, for one wrong key", function()
    local world = h.world { h.bash "touch ran" }
    local settings = { permissions = { deny = { "Bash(touch *)" } }, includeCoAuthoredBy = "false" }
    h.raises("options", "includeCoAuthoredBy: Expected boolean", world.run, world, {
      settings = settings,
      allowed_tools = { "Bash" },
    })
    assert.same({ 0, false }, { #world.model.requests, world:has "ran" })
  end)

  it("if that is so of a settings file that is loaded", function()
    local world = h.world({ "done" }, { [".claude/settings.json"] = '{"includeCoAuthoredBy":"no"}' })
    h.raises("options", "settings.json, with its deny rules", world.run, world, { setting_sources = { "project" } })
    assert.equal("done", world:run({ policy = agent.policy.read_only() }).text)
  end)

  it("if a deferred call gets the verdict of another, and nothing runs twice after a fork", function()
    local world = h.world { "hello", h.bash "echo x >> ran", "done" }
    local options = world:options { allowed_tools = { "Bash" } }
    local forking = h.merge(options, {
      resume = agent.run("hi", options).session_id,
      fork_session = true,
      hooks = { PreToolUse = function() return agent.defer() end },
    })
    local deferred = agent.run("go", forking).deferred
    local other = h.merge(deferred, { tool_use_id = "toolu_other" })
    h.raises("execution", "no deferred call", agent.resume_deferred, other, agent.deny(), options)
    assert.is_false(world:has "ran")
    assert.equal("Bash", agent.resume_deferred(deferred, agent.allow(), forking).permission_decisions[1].tool_name)
    h.raises("execution", "no deferred call", agent.resume_deferred, deferred, agent.allow(), forking)
    assert.equal("x\n", world:read "ran")
  end)

  it("if the main agent's name is misspelled", function()
    local world = h.world { h.bash "touch ran" }
    local agents = { reader = { description = "d", prompt = "p", tools = { "Read" } } }
    h.raises("options", "did you mean reader?", world.run, world, { agent = "raeder", agents = agents })
    assert.equal(0, #world.model.requests)
  end)

  it("if a hook's deny is its second value", function()
    for _, first in ipairs { agent.system_message "Blocked", false } do
      local hooks = { PreToolUse = function() return first or nil, agent.deny "Not this" end }
      local world = h.call(h.bash "touch ran", { allowed_tools = { "Bash" }, hooks = hooks })
      assert.is_false(world:has "ran")
      h.contains(world:told().text, "Not this")
    end
  end)
end)

it("a script is warned of what the CLI goes on without", function()
  local world = h.world { "done" }
  local logged = h.logs("warn", function()
    world:run {
      mcp_servers = h.merge(
        { gone = { command = "/no/such/server" } },
        h.server("u", agent.tool("add", "", {}, print))
      ),
      disallowed_tools = { "LS", "mcp__u__ad" },
      plugins = { "/no/such/plugin" },
      allowed_tools = { "Bash" },
      can_use_tool = function() return agent.deny() end,
    }
  end)
  for _, part in ipairs { "has only add", "server gone", "/no/such/plugin", "not asked about Bash" } do
    h.contains(logged, part)
  end
end)

it("a callback that waits for its own session is told so at once", function()
  local tool = agent.tool("t", "", {}, function(_, ctx) return ctx.session:run("inner").text end)
  local world = h.call({ tool = "mcp__u__t" }, { mcp_servers = h.server("u", tool), allowed_tools = { "mcp__u" } })
  h.contains(world:told().text, "its own session")
  assert.same({ "done", 2 }, { world.result.text, #world.model.requests })
end)

it("a method that is called with a dot says so", function()
  local session <close> = h.world({}):session()
  h.raises("options", "with a colon", session.run, "go")
end)

it("a table that a tool fails with reaches the model as JSON", function()
  local tool = agent.tool("t", "", {}, function() return nil, { code = 404 } end)
  local world = h.call({ tool = "mcp__u__t" }, { mcp_servers = h.server("u", tool), allowed_tools = { "mcp__u" } })
  h.contains(world:told().text, '{"code":404}')
end)

it("a hook that the CLI does not wait for can ask its own session", function()
  local answer
  local options = h.fake(
    [[
    cli.prompt()
    cli.request { subtype = "hook_callback", callback_id = "FileChanged", input = { file_path = "a" } }
    cli.sleep(0.3) cli.result "first"
    cli.prompt() cli.result "second" cli.finish()]],
    { hooks = { FileChanged = function(_, ctx) answer = ctx.session:run("next").text end } }
  )
  local session <close> = agent.session(options)
  assert.equal("first", session:run("go").text)
  h.eventually(function() return answer == "second" end)
end)

it("an empty list in apply_flag_settings clears that list", function()
  local session <close> = h.world({}):session()
  session:apply_flag_settings { permissions = { deny = { "Bash" } } }
  h.contains(agent.json.encode(session:get_settings().effective), "Bash")
  session:apply_flag_settings { permissions = { deny = {} } }
  h.lacks(agent.json.encode(session:get_settings().effective), "Bash")
end)

it(
  "a signal is named in lower case",
  function() h.raises("options", "did you mean sigterm?", agent.on_signal, "SIGTERM", print) end
)
