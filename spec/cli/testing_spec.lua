-- The testing kit, and recordings.
local agent = require "luagent"
local h = require "spec.support.helpers"
local testing = require "luagent.testing"

local double = agent.tool(
  "double",
  "",
  agent.schema.object { n = agent.schema.number() },
  function(args) return args.n * 2 end
)

describe("the kit", function()
  local options = {
    mcp_servers = h.server("u", double),
    hooks = {
      PreToolUse = {
        matcher = "Bash",
        run = function(event) return agent.update_input { command = event.tool_input.command .. " b" } end,
      },
    },
    policy = agent.policy { allow = { "Bash(touch *)" }, default = "ask" },
    can_use_tool = function(name) return name == "mcp__u__double" and agent.allow() or agent.deny "no" end,
  }

  it("calls a tool, a hook and the whole guard, with no CLI", function()
    assert.same({ "4", "6", true }, {
      testing.tool(double, { n = 2 }).text,
      testing.tool(options, "double", { n = 3 }).text,
      testing.tool(double, {}).is_error,
    })
    assert.same(
      { "allow", "allowed by Bash(touch *)", { command = "touch a b" } },
      { testing.decide(options, "Bash", { command = "touch a" }) }
    )
    assert.equal("no", (select(2, testing.decide(options, "Bash", { command = "rm a" }))))
    assert.equal("more", testing.hook({ hooks = { Stop = function() return agent.block "more" end } }, "Stop").message)
  end)

  it("does not let a guard's crash pass for a refusal", function()
    assert.error_matches(function()
      testing.decide({ hooks = { PreToolUse = function() error "boom" end } }, "Bash", {})
    end, "boom")
  end)

  it("runs a whole agent", function()
    local run = testing.run {
      options = options,
      files = { ["d/kept"] = "k" },
      model = { h.bash "touch a", h.bash "rm -r d", "done" },
    }
    assert.same({ a = "", b = "", ["d/kept"] = "k" }, run.files)
    assert.same(
      { true, false, "no", "done" },
      { run.calls[1].ran, run.calls[2].ran, run.calls[2].output, run.result.text }
    )
  end)
end)

describe("a recording", function()
  local SCRIPT = [[
    local agent = require "luagent"
    local factor, prompt, turns = tonumber(arg[1]), arg[2], tonumber(arg[3])
    local tool = agent.tool("times", "", {}, function(args) io.write "tool " return args.n * factor end)
    local options = {
      mcp_servers = { u = agent.create_sdk_mcp_server { name = "u", tools = { tool } }, web = { type = "http", url = "http://127.0.0.1:PORT/", headers = { Authorization = "Bearer hunter2hunter2" } } },
      env = { MY_TOKEN = "hunter3hunter3" },
      policy = agent.policy { allow = { "mcp__u", "Bash(echo *)" } },
    }
    local session <close> = agent.session(options)
    for _ = 1, turns do io.write(session:run(prompt).text, " ") end
    for _, outcome in ipairs(agent.pool(options):map { "x", "y" }) do io.write(outcome.result.text, " ") end]]
  local MODEL = [[return function(request)
    if request.step > 1 then return request.tool_results[1].text end
    return { tools = { { tool = "mcp__u__times", input = { n = 21 } }, { tool = "Bash", input = { command = "echo $MY_TOKEN" } } } }
  end]]
  local folder = h.folder { ["s.lua"] = SCRIPT:gsub("PORT", h.free_port()) }
  local script, tape = folder .. "/s.lua", folder .. "/tape"
  local recorded = h.program({ "--record", tape, script, "2", "go", "2" }, nil, MODEL)
  local function replay(...) return h.program({ "--replay", tape, script, ... }, { env = { LUAGENT_CLI = "/no/such" } }) end

  it("plays again with no CLI, and the script's callbacks really run", function()
    assert.equal(("tool 42 "):rep(2) .. "tool tool 42 42 ", recorded.stdout)
    assert.equal(("luagent: warning: the MCP server web did not start\n"):rep(2), recorded.stderr)
    local again = replay("2", "go", "2")
    assert.same({ 0, recorded.stdout, recorded.stderr }, { again.code, again.stdout, again.stderr })
  end)

  it("has a version, and no credentials", function()
    assert.matches('^{"luagent_recording":1}\n', h.read(tape))
    h.lacks(h.read(tape), "hunter")
    h.contains(
      h.program({ "--replay", h.write(folder .. "/new", '{"luagent_recording":2}\n'), script }).stderr,
      "format 2"
    )
  end)

  it("fails with the difference when the script has changed", function()
    local changed = replay("3", "go", "2")
    assert.equal(1, changed.code)
    h.contains(
      changed.stderr,
      'the answer of the tool (times) has changed at $.mcp_response.result.content[1].text\n  recorded: "42"\n  now:      "63"'
    )
    local cut = h.write(folder .. "/cut", h.read(tape):match '^.-"type":"assistant".-\n')
    h.contains(h.program({ "--replay", cut, script, "2", "go", "2" }).stderr, "the recording ends before")
    h.contains(h.program({ "--record", script, script }).stderr, "is not a recording")
    h.contains(replay("2", "stop", "2").stderr, "the prompt has changed")
    h.contains(replay("2", "go", "3").stderr, "it sends the prompt, which is not there")
    h.contains(replay("2", "go", "1").stderr, "it never sends the prompt")
  end)

  it("serves the kit, and replays a failure too", function()
    local path = folder .. "/kit"
    h.call(h.bash "touch x", { record = path })
    assert.is_false(testing.run({ replay = path }).calls[1].ran)
    h.raises(
      "process",
      "code 3: why",
      agent.run,
      "go",
      (h.fake("cli.prompt() io.stderr:write 'why' os.exit(3)", { record = folder .. "/death" }))
    )
    h.raises("process", "code 3: why", testing.run, { replay = folder .. "/death" })
  end)
end)

describe("a spec cannot pass by mistake:", function()
  it("an assertion in a scripted model fails the run", function()
    local function leak() error "LEAK" end
    for _, model in ipairs { { h.bash "true", leak, "b" }, { h.subagent "a", "b", subagent = { leak } } } do
      h.raises("api", "LEAK", testing.run, { model = model, options = { allowed_tools = { "Bash", "Agent" } } })
    end
    h.raises("api", "Not so", testing.run, { model = { { status = 400, message = "Not so" } } })
  end)

  it("a guard that crashes is raised, though the options have on_error", function()
    local options = { on_error = function() end, hooks = { PreToolUse = function() error "crash" end } }
    assert.error_matches(function() testing.run { options = options, model = { h.bash "true", "a" } } end, "crash")
  end)

  it("decide says what the real CLI does", function()
    local asks, allow = agent.policy { ask = { "Write" } }, function() return agent.allow() end
    local allows = agent.policy { allow = { "Write" } }
    local function by_name(event) return event.tool_input.file_path == "made" and agent.deny() or agent.allow() end
    for _, options in ipairs {
      { hooks = { PreToolUse = by_name } },
      { policy = asks, hooks = { PermissionRequest = allow } },
      { policy = asks, can_use_tool = allow, permission_prompts = "none" },
      { policy = allows, disallowed_tools = { "Write" } },
      { policy = allows, tools = {} },
    } do
      local input = { file_path = "made", content = "x" }
      local run = testing.run { options = options, model = { { tool = "Write", input = input }, "done" } }
      assert.equal(run.files.made and "allow" or "deny", (testing.decide(options, "Write", input)))
    end
  end)
end)

describe("the options record and replay", function()
  it("play in another folder, with other settings of the user's, and more than once", function()
    local world = h.world({ { tool = "Read", input = { file_path = "n.txt" } }, "read" }, { ["n.txt"] = "hello" })
    local tape, options = h.folder() .. "/tape", { policy = agent.policy.read_only() }
    world:run(h.merge(options, { record = tape }))
    assert.is_true(testing.run({ options = options, replay = tape }).calls[1].ran)

    world, tape = h.world { "plain" }, h.folder() .. "/tape"
    world:user_settings { permissions = { deny = { "Read(.env)" } } }
    world:run({ record = tape }, "/cost")
    for _ = 1, 2 do
      assert.equal("plain", agent.run("/cost", { replay = tape }).text)
    end
    h.raises("replay", "verbatim", agent.run, "/cost", { replay = tape, verbatim_prompts = false })
    h.raises("replay", "set of options", agent.run, "/cost", { replay = tape, enable_file_checkpointing = true })
  end)

  it("find each query by its prompt", function()
    local world, tape = h.world(function(request) return request.prompt end), h.folder() .. "/tape"
    world:run({ record = tape }, "one")
    world:run({ record = tape }, "two")
    world:run({ record = tape }, ("%s/a, not x%s/a"):format(world.dir, world.dir))
    local elsewhere = h.folder()
    local prompt = ("%s/a, not x%s/a"):format(elsewhere, world.dir)
    assert.equal(prompt, agent.run(prompt, { replay = tape, cwd = elsewhere }).text)
    assert.same(
      { "two", "one" },
      { agent.run("two", { replay = tape }).text, agent.run("one", { replay = tape }).text }
    )
  end)

  it("keep credentials out, and give them back to the script's tools", function()
    local env =
      { STRIPE_KEY = "hunter1hunter", DB_PASS = 'hunter"2hunter', DATABASE_URL = "pg://me:hunter3hunter@db/x" }
    env.API_KEY_2, env.SSHPASS, env.PIN_PASS = "hunter4hunter", "hunter words5words", "12345678"
    local given
    local tool = agent.tool("t", "", {}, function(args) given = args.key end)
    local options = { env = env, mcp_servers = h.server("u", tool), allowed_tools = { "Bash", "mcp__u" } }
    local world = h.world {
      h.bash "printenv STRIPE_KEY DB_PASS DATABASE_URL API_KEY_2 SSHPASS",
      { tool = "mcp__u__t", input = { key = env.DB_PASS, count = 12345678 } },
      "done",
    }
    local tape = h.folder() .. "/tape"
    world:run(h.merge(options, { record = tape }))
    h.lacks(h.read(tape), "hunter")
    given = nil
    agent.run("go", h.merge(options, { replay = tape }))
    assert.equal(env.DB_PASS, given)
  end)
end)
