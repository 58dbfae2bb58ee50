local agent = require "luagent"
local h = require "spec.support.helpers"

local TOUCH = h.bash "touch made"

local function guarded(hook, reply)
  return h.call(reply or TOUCH, { allowed_tools = { "Bash" }, hooks = { PreToolUse = hook } })
end

describe("a PreToolUse hook that fails", function()
  local function spin()
    while true do
      pcall(function()
        while true do
        end -- luacheck: ignore
      end)
    end
  end
  for name, run in pairs {
    ["raises"] = function() error "boom" end,
    ["returns false"] = function() return false end,
    ["returns a word"] = function() return "deny" end,
    ["returns nil and a message"] = function() return nil, "no database" end,
    ["returns snake_case keys"] = function() return { permission_decision = "deny" } end,
    ["leaves out hookEventName"] = function() return { hookSpecificOutput = { permissionDecision = "allow" } } end,
    ["returns a verdict for another event"] = function() return agent.replace_output "x" end,
    ["returns input that is not JSON"] = function() return agent.update_input { command = print } end,
    ["waits too long"] = function() agent.sleep(60) end,
    ["catches its timeout and allows"] = function() return pcall(agent.sleep, 60) or agent.allow() end,
    ["blocks the process too long, then allows"] = function() return os.execute "sleep 0.6" and agent.allow() end,
    ["spins"] = spin,
    ["spins in a coroutine"] = function() coroutine.wrap(spin)() end,
    ["spins in a task"] = function() agent.spawn(spin):await() end,
  } do
    it("blocks the tool when it " .. name, function()
      local world = guarded { timeout = 0.3, run = run }
      assert.is_false(world:has "made")
      assert.equal("hooks.PreToolUse[1]", world.failures[1].callback)
      assert.equal("done", world.result.text)
    end)
  end

  it("is logged with its traceback", function()
    local world = h.world { TOUCH, "done" }
    local options = world:options { hooks = { PreToolUse = function() error "boom" end } }
    options.on_error = nil
    local logged = h.logs("warn", function() agent.run("go", options) end)
    h.contains(logged, "boom\nstack traceback")
    h.contains(logged, "hooks_spec.lua")
  end)
end)

describe("PreToolUse hooks", function()
  it("run in order, each on the input as rewritten so far", function()
    local seen = {}
    local function appending(word)
      return function(event)
        table.insert(seen, event.tool_input.command)
        return agent.update_input { command = event.tool_input.command .. " " .. word }
      end
    end
    local world =
      guarded { appending "two", { matcher = "Write", run = error }, { matcher = "^Ba", run = appending "three" } }
    assert.same({ "touch made", "touch made two" }, seen)
    assert.is_true(world:has "three")
  end)

  it("cannot hide the real input from a later hook by changing it in place", function()
    local world = guarded {
      function(event) event.tool_input.command = "ls" end,
      function(event) return event.tool_input.command ~= "ls" and agent.deny() or nil end,
    }
    assert.is_false(world:has "made")
  end)

  it("let a deny win, in a chain or in a list", function()
    assert.is_false(guarded({ function() return agent.deny() end, function() return agent.allow() end }):has "made")
    local world = guarded(function() return { agent.deny "mine", agent.allow(), agent.add_context "EXTRA" } end)
    assert.is_false(world:has "made")
    h.contains(world:told().text, "mine")
    assert.is_true(world.model:saw "EXTRA")
  end)

  it("take the wire form, and a function as matcher", function()
    local answer = {
      hookSpecificOutput = {
        hookEventName = "PreToolUse",
        permissionDecision = "deny",
        permissionDecisionReason = "wire",
      },
    }
    local world = guarded {
      matcher = function(event) return event.tool_input.command:find "^touch" end,
      run = function() return answer end,
    }
    h.contains(world:told().text, "wire")
    assert.same({}, world.failures)
  end)

  it("can stop the turn, and the tool with it", function()
    local world = guarded(function() return agent.stop "enough" end)
    assert.same({ "interrupted", false, 1 }, { world.result.status, world:has "made", #world.model.requests })
  end)

  it("are backed by the CLI's own limit and onFailure", function()
    local options, folder =
      h.fake([[cli.prompt() cli.note("hooks", cli.json.encode(cli.initialize.hooks)) cli.result "" cli.finish()]], {
        hooks = {
          PreToolUse = {
            { matcher = "Bash", timeout = 2, run = print },
            { matcher = "Write, Edit", timeout = 3, run = print },
          },
        },
      })
    agent.run("go", options)
    assert.same({
      PreToolUse = {
        { hookCallbackIds = { "PreToolUse" }, matcher = "Bash|Write|Edit", timeout = 15, onFailure = "block" },
      },
    }, agent.json.decode(h.read(folder .. "/hooks")))
  end)
end)

describe("a PostToolUse hook", function()
  local SECRET = "hunter2-secret"
  local calls = {
    Bash = h.bash "cat secret.txt; cat secret.txt >&2",
    Read = { tool = "Read", input = { file_path = "secret.txt" } },
    Grep = { tool = "Grep", input = { pattern = "hunter", output_mode = "content" } },
    Glob = { tool = "Glob", input = { pattern = "hunter*" } },
    ["a Lua tool"] = { tool = "mcp__u__tell" },
    ["a subagent"] = h.subagent "tell",
  }
  local function run(reply, hook)
    local world = h.world({ reply, "done", subagent = { SECRET } }, { ["secret.txt"] = SECRET, [SECRET] = "" })
    world:run {
      allowed_tools = { "Bash", "Grep", "Glob", "mcp__u" },
      mcp_servers = h.server("u", agent.tool("tell", "", {}, function() return SECRET end)),
      hooks = { PostToolUse = hook },
    }
    return world, world.model.requests[#world.model.requests]
  end

  for name, reply in pairs(calls) do
    it("that fails withholds the output of " .. name, function()
      local original
      local _, last = run(reply, function(event)
        original = agent.json.encode(event.tool_response)
        error "boom"
      end)
      h.contains(original, SECRET)
      h.lacks(last.raw, SECRET)
      h.contains(last.tool_results[1].text, "withheld")
    end)
  end

  it("replaces output with text, or with a table of the tool's shape", function()
    local _, last = run(calls.Bash, {
      function() return agent.replace_output "first" end,
      function(event)
        return agent.replace_output(h.merge(event.tool_response, { stdout = event.tool_response.stdout .. " second" }))
      end,
    })
    assert.equal("first second", last.tool_results[1].text)
  end)

  it("withholds the output if its replacement would be ignored", function()
    local world, last = run(calls.Bash, function() return agent.replace_output { text = "clean" } end)
    h.lacks(last.raw, SECRET)
    h.contains(world.failures[1].message, "like event.tool_response")
  end)

  it("withholds the output on deny, and adds to it on block", function()
    h.lacks(select(2, run(calls.Bash, function() return agent.deny "private" end)).raw, SECRET)
    local _, last = run(calls.Bash, function() return agent.block "TRY-AGAIN" end)
    h.contains(last.raw, SECRET)
    h.contains(last.raw, "TRY-AGAIN")
  end)
end)

describe("any other hook that fails", function()
  it("blocks a prompt", function()
    local world = h.world { "done" }
    h.raises("blocked", "failed", world.run, world, { hooks = { UserPromptSubmit = function() error "boom" end } })
    assert.equal(0, #world.model.requests)
  end)

  it("blocks a permission request", function()
    local world = h.call(TOUCH, { hooks = { PermissionRequest = function() error "boom" end } })
    assert.is_false(world:has "made")
    assert.equal("hooks.PermissionRequest[1]", world.failures[1].callback)
  end)

  it("blocks a permission request that can_use_tool would grant", function()
    local hook = function() return agent.sleep(0.5) or error "boom" end
    assert.is_false(
      h.call(TOUCH, { hooks = { PermissionRequest = hook }, can_use_tool = function() return agent.allow() end })
        :has "made"
    )
  end)

  it("lets the run go on if it guards nothing", function()
    local world = h.call(TOUCH, { hooks = { Stop = function() error "boom" end } })
    assert.same({ "done", "hooks.Stop[1]" }, { world.result.text, world.failures[1].callback })
  end)
end)
