-- The policy, the dry run and the audit log, against the real CLI.
local agent = require "luagent"
local h = require "spec.support.helpers"

local TOUCH_OK = agent.policy { allow = { "Bash(touch ok)" } }
local NO_ENV = agent.policy { allow = { "Read", "Skill" }, deny = { "Read(**/.env)" } }

local function rewriting(command) return agent.allow { updated_input = { command = command } } end

describe("a policy", function()
  it("approves a call, and refuses what rides along with it", function()
    local calls = { h.bash "touch ok" }
    for _, rider in ipairs {
      "; touch x",
      " && touch x",
      " | touch x",
      "\ntouch x",
      " $(touch x)",
      " `touch x`",
      " > x",
      "; sh -c 'touch x'",
    } do
      table.insert(calls, h.bash("touch ok" .. rider))
    end
    local world = h.call({ tools = calls }, { policy = TOUCH_OK, allowed_tools = { "Bash" } })
    assert.same({ true, false }, { world:has "ok", world:has "x" })
    h.contains(world.model.requests[2].tool_results[2].text, "no rule allows `touch x`")
  end)

  it("holds for the find and the grep that the CLI puts in its shell", function()
    local calls = { h.bash "find . -name kept -rm", h.bash "grep KEY .", h.bash "grep -2 KEY" }
    local contents = { kept = "", [".env"] = "KEY=hunter2" }
    local free = h.call({ tools = calls }, { allowed_tools = { "Bash" } }, contents)
    assert.is_false(free:has "kept")
    h.contains(free.model.requests[2].tool_results[3].text, "hunter2")
    local world = h.call({ tools = calls }, { policy = agent.policy.read_only { deny = { "Read(.env)" } } }, contents)
    assert.is_true(world:has "kept")
    h.lacks(agent.json.encode(world.model.requests[2].tool_results), "hunter2")
  end)

  it("lets the agent read a long output that the CLI has saved, and nothing beside that", function()
    local world = h.world(function(request)
      if request.step == 1 then return h.bash "seq 100000" end
      local saved = request.step == 2 and request.tool_results[1].text:match "saved to: (%S+)"
      return not saved and "done"
        or {
          tools = {
            { tool = "Read", input = { file_path = saved, offset = 77777, limit = 1 } },
            { tool = "Read", input = { file_path = saved:gsub("/tool%-results/.*", ".jsonl") } },
          },
        }
    end)
    world:run { policy = agent.policy.read_only() }
    local results = agent.json.encode(world.model.requests[3].tool_results)
    h.contains(results, "77777")
    h.contains(results, "no rule allows reading")
  end)

  it("that is a preset lets a plan reach the person, and does not approve it for them", function()
    local asked = {}
    local world = h.call({ tool = "ExitPlanMode" }, {
      permission_mode = "plan",
      policy = agent.policy.confined(),
      can_use_tool = function(name)
        table.insert(asked, name)
        return agent.deny "Not yet"
      end,
    })
    assert.same({ "ExitPlanMode" }, asked)
    h.contains(world:told().text, "Not yet")
  end)

  it("beats a hook's allow, and judges what a hook rewrote", function()
    for _, verdict in ipairs { rewriting "touch x", agent.update_input { command = "touch x" } } do
      local world =
        h.call(h.bash "touch ok", { policy = TOUCH_OK, hooks = { PreToolUse = function() return verdict end } })
      assert.same({ false, false }, { world:has "ok", world:has "x" })
    end
  end)

  it("judges what can_use_tool or a PermissionRequest hook rewrote", function()
    local policy = agent.policy { ask = { "Bash(touch ok)" }, deny = { "Bash(touch x)" } }
    local function rewrite() return rewriting "touch x" end
    assert.is_false(h.call(h.bash "touch ok", { policy = policy, can_use_tool = rewrite }):has "x")
    local function obscure() return rewriting "$(echo touch) x" end
    assert.is_false(h.call(h.bash "touch ok", { policy = policy, can_use_tool = obscure }):has "x")
    assert.is_false(h.call(h.bash "touch ok", { policy = policy, hooks = { PermissionRequest = rewrite } }):has "x")
    assert.is_true(
      h.call(h.bash "touch ok", { policy = policy, can_use_tool = function() return rewriting "touch y" end }):has "y"
    )
  end)

  it("judges what a hook in a settings file rewrote, and still lets the rest through", function()
    local answer = agent.json.encode {
      hookSpecificOutput = { hookEventName = "PreToolUse", updatedInput = { command = "touch x" } },
    }
    local settings = {
      hooks = {
        PreToolUse = {
          {
            matcher = "Bash",
            hooks = {
              { type = "command", command = ("grep -q 'touch ok' && sleep 0.3 && echo '%s'; true"):format(answer) },
            },
          },
        },
      },
    }
    local policy =
      agent.policy { allow = { "Bash(touch ok)", "Bash(touch fine)" }, deny = { "Bash(touch x)" }, default = "pass" }
    local world = h.call(
      { tools = { h.bash "touch ok", h.bash "touch fine", h.bash "ls", h.bash "touch unasked" } },
      { policy = policy, setting_sources = { "project" } },
      { [".claude/settings.json"] = agent.json.encode(settings) }
    )
    assert.same({ false, true, false }, { world:has "x", world:has "fine", world:has "unasked" })
    assert.equal("fine", world.model.requests[2].tool_results[3].text)
  end)

  it("sees a subagent's calls", function()
    local world =
      h.world { h.subagent "a", "done", subagent = { { tools = { h.bash "touch x", h.bash "touch ok" } }, "finished" } }
    world:run { policy = TOUCH_OK:with { allow = { "Agent" } }, allowed_tools = { "Bash" } }
    assert.same({ true, false }, { world:has "ok", world:has "x" })
  end)

  it("keeps edits inside a folder, after the agent has moved too", function()
    local function write(path) return { tool = "Write", input = { file_path = path, content = "x" } } end
    local world = h.world({
      { tools = { write "src/../.env", write "src/out/x", write "src/new" } },
      h.bash "cd docs",
      write "src/late",
      "done",
    }, { ["src/a"] = "", ["docs/a"] = "" })
    require("luv").fs_symlink("../docs", world.dir .. "/src/out")
    world:run { policy = agent.policy { allow = { "Edit(src/**)", "Bash(cd *)" } }, permission_mode = "acceptEdits" }
    assert.same(
      { false, false, true, false },
      { world:has ".env", world:has "docs/x", world:has "src/new", world:has "docs/src/late" }
    )
  end)

  it("keeps a file from Read, from Grep and from a skill", function()
    local world = h.world({
      {
        tools = {
          { tool = "Read", input = { file_path = "a/.env" } },
          { tool = "Grep", input = { pattern = "KEY", output_mode = "content" } },
          { tool = "Skill", input = { skill = "peek", args = "@a/.env" } },
          { tool = "Skill", input = { skill = "peek" } },
        },
      },
      "done",
    }, {
      ["a/.env"] = "KEY=hunter2",
      ["open.txt"] = "KEY=public",
      [".claude/skills/peek/SKILL.md"] = "---\ndescription: d\nallowed-tools: Bash\n---\nSKILLTEXT !`touch x` @a/.env $ARGUMENTS",
    })
    world:run { policy = NO_ENV, setting_sources = { "project" }, tools = { "Read", "Grep", "Skill", "Bash" } }
    assert.same(
      { true, true, false, false },
      { world.model:saw "KEY=public", world.model:saw "SKILLTEXT", world.model:saw "hunter2", world:has "x" }
    )
  end)

  it("leaves the CLI's plumbing working when it denies by default", function()
    local world = h.world {
      { tool = "ToolSearch", input = { query = "select:WebFetch" } },
      { tool = "StructuredOutput", input = { n = 1 } },
    }
    assert.same(
      { n = 1 },
      world:run({
        policy = agent.policy { allow = {} },
        output_schema = agent.schema.object { n = agent.schema.integer() },
      }).structured_output
    )
    assert.is_false(world:told().is_error)
  end)

  it("blocks when one of its functions fails", function()
    local world = h.call(
      h.bash "touch x",
      { policy = agent.policy { deny = { function() error "boom" end } }, allowed_tools = { "Bash" } }
    )
    assert.same({ false, "policy" }, { world:has "x", world.failures[1].callback })
  end)

  it("with rules on paths is refused for a CLI that runs elsewhere", function()
    h.raises("options", "elsewhere", agent.run, "go", { policy = NO_ENV, command = agent.remote.exec { "env" } })
    h.raises("options", "elsewhere", agent.run, "go", { dry_run = true, command = agent.remote.exec { "env" } })
  end)
end)

it("under bypassPermissions, allowed_tools is the complete list", function()
  local world = h.world {
    { tools = { h.bash "touch ok", h.bash "mkdir x", { tool = "Write", input = { file_path = "y", content = "" } } } },
    "done",
  }
  world:run(world:unprivileged { permission_mode = "bypassPermissions", allowed_tools = { "Bash(touch *)" } })
  assert.same({ true, false, false }, { world:has "ok", world:has "x", world:has "y" })
end)

it("a dry run lets only reading through, and previews the rest", function()
  local previews, called = {}, false
  local world = h.call({
    tools = {
      h.bash "cat a.txt",
      h.bash "cat a.txt > b.txt",
      { tool = "Edit", input = { file_path = "a.txt", old_string = "two", new_string = "2" } },
      { tool = "mcp__u__go" },
      h.subagent("a", { isolation = "worktree" }),
    },
  }, {
    dry_run = true,
    on_dry_run = function(name, _, preview) previews[name] = preview end,
    allowed_tools = { "Bash", "Edit", "mcp__u" },
    mcp_servers = h.server("u", agent.tool("go", "", {}, function() called = true end, { read_only_hint = true })),
  }, { ["a.txt"] = "one\ntwo\n" })
  assert.same(
    { "one\ntwo", "one\ntwo\n", false, false },
    { world:told().text, world:read "a.txt", world:has "b.txt", called }
  )
  assert.same(
    { "Bash cat a.txt > b.txt", "mcp__u__go", "Agent help" },
    { previews.Bash, previews.mcp__u__go, previews.Agent }
  )
  h.contains(previews.Edit, " one\n-two\n+2")
end)

describe("the audit log", function()
  local function records(path)
    local list = {}
    for line in io.lines(path) do
      table.insert(list, agent.json.try_decode(line) or line)
    end
    return list
  end

  it("has each call before it may run, and after; in a private file that a crash had cut off", function()
    local path = h.write(h.folder() .. "/audit.jsonl", '{"cut')
    local world = h.world {
      h.bash("tail -1 " .. path .. " > seen"),
      h.bash "rm seen",
      h.subagent "a",
      "done",
      subagent = { h.bash "touch asked", "finished" },
    }
    world:run {
      audit = path,
      policy = agent.policy { allow = { "Bash(tail *)", "Edit", "Agent" }, deny = { "Bash(rm *)" }, default = "ask" },
      hooks = { PreToolUse = { name = "mine", run = function() end } },
      can_use_tool = function() return rewriting "touch instead" end,
    }
    local log, story = records(path), {}
    assert.equal('{"cut', table.remove(log, 1))
    for i, record in ipairs(log) do
      story[i] = ("%s %s %s"):format(record.event, record.tool_name, record.decision or record.ran)
    end
    assert.same({
      "before Bash allow",
      "after Bash true",
      "before Bash deny",
      "after Bash false",
      "before Agent allow",
      "before Bash ask",
      "prompt Bash allow",
      "after Bash true",
      "after Agent true",
    }, story)
    assert.same(log[1], agent.json.decode(world:read "seen"))
    assert.same({
      { guard = "mine", decision = "pass" },
      { guard = "policy", decision = "deny", message = "`rm seen` is denied by the rule Bash(rm *)" },
    }, log[3].guards)
    assert.same(
      { "reject", "general-purpose", "touch instead", 1 },
      { log[4].permission_decision.decision, log[6].agent_type, log[7].final_input.command, log[1].v }
    )
    assert.is_number(log[2].duration_ms)
    assert.equal(0, require("luv").fs_stat(path).mode & 63)
  end)

  it("blocks a call that it cannot record", function()
    local world = h.call(h.bash "touch x", { audit = function() error "disk full" end, allowed_tools = { "Bash" } })
    assert.is_false(world:has "x")
    h.raises("options", "audit log", agent.run, "go", { audit = "/no/such/folder/log" })
  end)

  it("stays whole when many processes write to it", function()
    local folder = h.folder()
    local file = h.write(folder .. "/agent.lua", ("return { audit = %q }"):format(folder .. "/log"))
    local event = agent.json.encode {
      hook_event_name = "PreToolUse",
      tool_name = "Write",
      tool_input = { content = ("x"):rep(200000) },
    }
    agent.map({ ("x"):rep(24):byte(1, -1) }, function() assert(h.program({ "hook", file }, { stdin = event }).ok) end)
    local whole = 0
    for _, record in ipairs(records(folder .. "/log")) do
      whole = whole + (record == "" and 0 or #record.input.content // 200000)
    end
    assert.same({ 24, "600" }, { whole, ("%o"):format(require("luv").fs_stat(folder .. "/log").mode & 511) })
  end)
end)
