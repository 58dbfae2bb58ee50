local agent = require "luagent"
local h = require "spec.support.helpers"

local TOUCH = h.bash "touch made"
local ALLOWED = { "Bash" }

local function decision(world)
  local made = world.result.permission_decisions[1]
  return made and table.concat({ made.decision, made.source, made.reason_type }, " ")
end

local function answering(answer)
  return function() return answer end
end

local function never() error "it was asked" end

describe("who decides a call", function()
  for _, case in ipairs {
    { "an allowed_tools rule", { allowed_tools = ALLOWED, can_use_tool = never }, true, "accept config rule" },
    {
      "a hook's allow",
      { hooks = { PreToolUse = answering(agent.allow()) }, can_use_tool = never },
      true,
      "accept hook hook",
    },
    {
      "a hook's deny",
      { hooks = { PreToolUse = answering(agent.deny()) }, allowed_tools = ALLOWED },
      false,
      "reject hook hook",
    },
    {
      "can_use_tool, after a hook's ask",
      {
        hooks = { PreToolUse = answering(agent.ask_user()) },
        allowed_tools = ALLOWED,
        can_use_tool = answering(agent.deny()),
      },
      false,
      "reject user_reject",
    },
    { "can_use_tool's allow", { can_use_tool = answering(agent.allow()) }, true, "accept user_temporary" },
    {
      "a permanent allow",
      { can_use_tool = answering(agent.allow { classification = "user_permanent" }) },
      true,
      "accept user_permanent",
    },
    {
      "the tool's schema, after a rewrite",
      { can_use_tool = answering(agent.allow { updated_input = { command = 1 } }) },
      false,
      "reject permission_updated_input_invalid",
    },
    {
      "the tool's schema, after an empty rewrite",
      { can_use_tool = answering(agent.allow { updated_input = { cmd = "x" } }) },
      false,
      "reject permission_updated_input_invalid",
    },
    { "can_use_tool's deny, with no message", { can_use_tool = answering(agent.deny()) }, false, "reject user_reject" },
    {
      "a plain table from can_use_tool",
      { can_use_tool = answering { behavior = "allow" } },
      true,
      "accept user_temporary",
    },
    { "dontAsk", { permission_mode = "dontAsk", can_use_tool = never }, false, "reject config mode" },
    { "acceptEdits", { permission_mode = "acceptEdits", can_use_tool = never }, true },
    {
      "manual",
      { permission_mode = "manual", can_use_tool = answering(agent.allow()) },
      true,
      "accept user_temporary",
    },
    { "plan, with nobody to ask", { permission_mode = "plan" }, false },
    {
      "auto, with no classifier to ask",
      { permission_mode = "auto", hooks = { PreToolUse = answering(agent.deny()) } },
      false,
    },
    { "nobody", {}, false },
  } do
    local who, options, runs, expected = table.unpack(case)
    it(who, function()
      local world = h.call(TOUCH, options)
      assert.equal(runs, world:has "made")
      assert.equal(not runs, world:told().is_error)
      assert.same({}, world.failures)
      if expected then assert.equal(expected, decision(world)) end
      assert.equal("Bash", world.result.permission_decisions[1].tool_name)
    end)
  end

  it("nobody, for a command that only reads", function()
    local world = h.call(h.bash "ls", { can_use_tool = never }, { ["here.txt"] = "" })
    assert.equal("here.txt", world:told().text)
    assert.equal("accept config subcommandResults", decision(world))
  end)

  it("bypassPermissions", function()
    local world = h.world { TOUCH, "done" }
    world:run(world:unprivileged { permission_mode = "bypassPermissions" })
    assert.is_true(world:has "made")
    assert.equal("accept config mode", decision(world))
  end)

  it("the CLI, which refuses bypassPermissions to root", function()
    if require("luv").getuid() ~= 0 then return pending "not root" end
    h.raises("process", "root", h.call, TOUCH, { permission_mode = "bypassPermissions" })
  end)
end)

describe("can_use_tool", function()
  it("is told about the call, and its message reaches the model", function()
    local seen
    local world = h.call(TOUCH, {
      can_use_tool = function(name, input, ctx)
        seen = { name, input.command, ctx.tool_use_id, type(ctx.permission_suggestions), ctx.session.pid > 0 }
        return agent.deny "Not on a Sunday"
      end,
    })
    assert.same({ "Bash", "touch made", world:told().id, "table", true }, seen)
    assert.equal("Not on a Sunday", world:told().text)
  end)

  it("rewrites the input only by saying so", function()
    local world = h.world { TOUCH, h.bash "touch second", "done" }
    world:run {
      can_use_tool = function(_, input)
        local first = input.command == "touch made"
        input.command = "touch other"
        return agent.allow { updated_input = first and input or nil }
      end,
    }
    assert.same({ false, true, true }, { world:has "made", world:has "other", world:has "second" })
  end)

  it("can grant a rule for the rest of the session", function()
    local world, asked = h.world { TOUCH, h.bash "touch second", "done" }, 0
    world:run {
      can_use_tool = function()
        asked = asked + 1
        return agent.allow {
          updated_permissions = {
            { type = "addRules", behavior = "allow", rules = { { tool_name = "Bash", rule_content = "touch *" } } },
          },
        }
      end,
    }
    assert.same({ 1, true }, { asked, world:has "second" })
  end)

  it("ends the turn with interrupt, which is no failure", function()
    local world = h.call(TOUCH, { can_use_tool = answering(agent.deny { interrupt = true }) })
    assert.same({ "interrupted", false, 1 }, { world.result.status, world:has "made", #world.model.requests })
  end)

  for name, callback in pairs {
    ["nil"] = answering(nil),
    ["true"] = answering(true),
    ["a string"] = answering "allow",
    ["a rewrite alone"] = answering(agent.update_input { command = "touch made" }),
    ["an error"] = never,
  } do
    it("denies on " .. name .. ", and reports it", function()
      local world = h.call(TOUCH, { can_use_tool = callback })
      assert.is_false(world:has "made")
      assert.equal("can_use_tool", world.failures[1].callback)
    end)
  end

  it("may take longer than the query's own limits", function()
    local world = h.world { "ready", TOUCH, "done" }
    local session <close> = world:session {
      timeout = 4,
      idle_timeout = 4,
      can_use_tool = function()
        agent.sleep(5)
        return agent.allow()
      end,
    }
    session:run "warm up"
    session:run "go"
    assert.is_true(world:has "made")
  end)
end)
