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
  local world = h.world({ "done" }, { [".claude/settings.json"] = '{"includeCoAuthoredBy":"no"}' })
  local logged = h.logs("warn", function()
    world:run {
      setting_sources = { "project" },
      mcp_servers = { gone = { command = "/no/such/server" } },
      plugins = { "/no/such/plugin" },
      allowed_tools = { "Bash" },
      can_use_tool = function() return agent.deny() end,
    }
  end)
  for _, part in ipairs { "settings.json: includeCoAuthoredBy", "server gone", "/no/such/plugin", "not asked about Bash" } do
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
