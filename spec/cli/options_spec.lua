-- The effect of each option that no other spec shows. spec/coverage_check.lua checks that none is left out.
local agent = require "luagent"
local h = require "spec.support.helpers"

local OLD_MODEL = "claude-sonnet-4-5"
local SKILLS = {
  [".claude/skills/alpha/SKILL.md"] = "---\nname: alpha\ndescription: ALPHA-SKILL\n---\nALPHA-BODY",
  [".claude/skills/beta/SKILL.md"] = "---\nname: beta\ndescription: BETA-SKILL\n---\nBETA-BODY",
}

-- The request that the model gets under some options.
local function request(options, contents)
  local world = h.world({ "done" }, contents)
  world:run(options)
  return world.model.requests[1], world
end

-- The command line and the initialize request, for what cannot be provoked offline.
local function wire(options)
  local faked, folder = h.fake(
    [[cli.prompt() cli.note("wire", table.concat(arg, " ") .. cli.json.encode(cli.initialize)) cli.result "" cli.finish()]],
    options
  )
  agent.run("go", faked)
  return h.read(folder .. "/wire")
end

describe("the model's options:", function()
  it("model, effort, betas and task_budget", function()
    local sent = request {
      model = "claude-opus-5-5",
      effort = "low",
      betas = { "context-1m-2025-08-07" },
      task_budget = { total = 54321 },
    }
    assert.same(
      { "claude-opus-5-5", "low", 54321 },
      { sent.model, sent.body.output_config.effort, sent.body.output_config.task_budget.total }
    )
    h.contains(
      request({ model = OLD_MODEL, betas = { "context-1m-2025-08-07" } }).headers["anthropic-beta"],
      "context-1m"
    )
  end)

  it("fallback_model", function()
    local world = h.world(function(sent) return sent.model == OLD_MODEL and "fell back" or { status = 529 } end)
    assert.equal("fell back", world:run({ fallback_model = OLD_MODEL }).text)
  end)

  it("thinking", function()
    assert.equal(
      2048,
      request({ model = OLD_MODEL, thinking = { type = "enabled", budget_tokens = 2048 } }).body.thinking.budget_tokens
    )
    assert.not_equal(
      "enabled",
      (request({ model = OLD_MODEL, thinking = { type = "disabled" } }).body.thinking or {}).type
    )
    assert.equal(
      "summarized",
      request({ thinking = { type = "adaptive", display = "summarized" } }).body.thinking.display
    )
  end)

  it("system_prompt, in each form", function()
    local own, appended =
      request({ system_prompt = { "ONE", "TWO" } }).system, request({ system_prompt = { append = "MORE" } }).system
    h.contains(own, "ONE\n\nTWO")
    h.contains(appended, "MORE")
    assert.same({ true, true, true }, { #own < 500, #appended > 3000, #request({ system_prompt = "" }).system < 500 })
    h.contains(
      request({ system_prompt = { path = "p.md" } }, { ["p.md"] = "\xEF\xBB\xBFFROM-FILE" }).system,
      "\nFROM-FILE"
    )
  end)

  it("a system prompt and agents of 300 KB each", function()
    local long = ("é "):rep(100000) .. "END"
    local world = h.world { h.subagent("go", { subagent_type = "big" }), "done" }
    world:run { system_prompt = long, agents = { big = { description = "d", prompt = long } } }
    h.contains(world.model.requests[1].system, long)
    h.contains(world.model.requests[2].system, long)
  end)
end)

describe("the tools' options:", function()
  it("tools: unset, empty and filled are three things", function()
    assert.same({}, request({ tools = {} }).tools)
    local some = request({ tools = { "Read", "Glob" } }).tools
    assert.same({ "Glob", "Read" }, { some.Glob.name, some.Read.name, some.Bash })
    assert.is_table(request({ tools = { type = "preset", preset = "claude_code" } }).tools.Bash)
  end)

  it("disallowed_tools", function()
    local world =
      h.call(h.bash "touch made", { allowed_tools = { "Bash" }, disallowed_tools = { "Write", "Bash(touch *)" } })
    assert.same({ false }, { world:has "made", world.model.requests[1].tools.Write })
  end)

  it("tool_aliases", function()
    local options = {
      tool_aliases = { Bash = "mcp__u__sh" },
      allowed_tools = { "mcp__u" },
      mcp_servers = h.server("u", agent.tool("sh", "", {}, function() return "aliased" end)),
    }
    assert.equal("aliased", h.call(h.bash "touch made", options):told().text)
  end)

  it(
    "tool_config",
    function()
      h.contains(
        request({ on_question = print, tool_config = { ask_user_question = { preview_format = "html" } } }).tools.AskUserQuestion.description,
        "HTML"
      )
    end
  )

  it("allow_dangerously_skip_permissions", function()
    local world = h.world { h.bash "touch made", "done" }
    local strict <close> = world:session(world:unprivileged {})
    h.raises("protocol", "", strict.set_permission_mode, strict, "bypassPermissions")
    local session <close> = world:session(world:unprivileged { allow_dangerously_skip_permissions = true })
    session:set_permission_mode "bypassPermissions"
    session:run "go"
    assert.is_true(world:has "made")
  end)

  it("permission_prompt_tool_name", function()
    local tool = agent.tool(
      "judge",
      "",
      {},
      function(args) return { behavior = "allow", updatedInput = args.input } end
    )
    assert.is_true(
      h.call(h.bash "touch made", { permission_prompt_tool_name = "mcp__u__judge", mcp_servers = h.server("u", tool) })
        :has "made"
    )
  end)

  it("permission_prompts", function()
    assert.is_false(
      h.call(h.bash "touch made", { permission_prompts = "none", can_use_tool = function() return agent.allow() end })
        :has "made"
    )
  end)

  it(
    "plan_mode_instructions",
    function()
      h.contains(request({ permission_mode = "plan", plan_mode_instructions = "PLAN-THIS-WAY" }).raw, "PLAN-THIS-WAY")
    end
  )

  it("add_dirs", function()
    local other = h.folder { ["a.txt"] = "elsewhere" }
    local read = { tool = "Read", input = { file_path = other .. "/a.txt" } }
    assert.is_true(h.call(read):told().is_error)
    h.contains(h.call(read, { add_dirs = { other } }):told().text, "elsewhere")
  end)

  it("sandbox never lets a command run outside it", function()
    local outside = h.folder()
    pcall(
      h.call,
      h.bash("touch " .. outside .. "/made"),
      { sandbox = { enabled = true, allowUnsandboxedCommands = false }, allowed_tools = { "Bash" } }
    )
    assert.is_false(h.exists(outside .. "/made"))
    h.contains(wire { sandbox = { enabled = true } }, '"failIfUnavailable":true')
  end)

  it("skills", function()
    local world = h.call(
      { tool = "Skill", input = { skill = "alpha" } },
      { skills = { "alpha" }, setting_sources = { "project" } },
      SKILLS
    )
    assert.same({ true, false }, { world.model:saw "ALPHA-BODY", world.model:saw "BETA-SKILL" })
  end)

  it("plugins", function()
    local plugin = h.folder {
      [".claude-plugin/plugin.json"] = '{"name":"p"}',
      ["skills/s/SKILL.md"] = "---\ndescription: PLUGIN-SKILL\n---\nx",
    }
    h.contains(request({ plugins = { plugin } }).raw, "PLUGIN-SKILL")
  end)

  it("strict_mcp_config", function()
    local contents = { [".mcp.json"] = '{"mcpServers":{"x":{"command":"true"}}}' }
    assert.equal(
      1,
      #select(2, request({ setting_sources = { "project" } }, contents)):find("system", "init").mcp_servers
    )
    assert.equal(
      0,
      #select(2, request({ setting_sources = { "project" }, strict_mcp_config = true }, contents)):find(
        "system",
        "init"
      ).mcp_servers
    )
  end)

  it(
    "agent",
    function()
      h.contains(
        request({ agent = "poet", agents = { poet = { description = "d", prompt = "RHYME" } } }).system,
        "RHYME"
      )
    end
  )
end)

describe("the settings' options:", function()
  it("settings, as a table, as JSON and as a file", function()
    for _, settings in ipairs {
      { model = OLD_MODEL, permissions = { allow = {} } },
      '{"model":"claude-sonnet-4-5"}',
      "s.json",
    } do
      assert.equal(OLD_MODEL, request({ settings = settings }, { ["s.json"] = '{"model":"claude-sonnet-4-5"}' }).model)
    end
  end)

  it(
    "managed_settings",
    function()
      assert.is_false(
        h.call(
          h.bash "touch made",
          { allowed_tools = { "Bash" }, managed_settings = { permissions = { deny = { "Bash(touch *)" } } } }
        ):has "made"
      )
    end
  )

  it("setting_sources: empty is none", function()
    h.lacks(request({ setting_sources = {} }, { ["CLAUDE.md"] = "HOUSE-RULES" }).raw, "HOUSE-RULES")
    h.contains(request({ setting_sources = { "project" } }, { ["CLAUDE.md"] = "HOUSE-RULES" }).raw, "HOUSE-RULES")
  end)

  it("project_config_root", function()
    local root = h.folder { [".claude/settings.json"] = '{"model":"claude-sonnet-4-5"}' }
    assert.equal(OLD_MODEL, request({ project_config_root = root, setting_sources = { "project" } }).model)
  end)

  it("include_hook_events", function()
    local hooks = { UserPromptSubmit = { { hooks = { { type = "command", command = "echo HOOKED" } } } } }
    h.contains(
      select(2, request { include_hook_events = true, settings = { hooks = hooks } }):find("system", "hook_response").stdout,
      "HOOKED"
    )
  end)
end)

describe("the process's options:", function()
  it("env overlays and removes, and the CLI's own variables are in order", function()
    local code =
      [[print(require("luagent").run("go", { allowed_tools = { "Bash" }, env = { A = "a b", LANG = false } }).text)]]
    local model =
      [[return { { tool = "Bash", input = { command = 'echo "$A|$LANG|$CLAUDE_CODE_ENTRYPOINT"' } }, function(r) return r.tool_results[1].text end }]]
    assert.equal("a b||sdk-lua\n", h.program({ "-e", code }, nil, model).stdout)
  end)

  it("the host itself runs under Claude Code, and in a trace", function()
    local model, parent = h.world({ "done" }).model, "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
    local code =
      [[local s = require("luagent").session() print(io.open("/proc/" .. s.pid .. "/environ"):read "a", s:run("go").text)]]
    local ran = h.program(
      { "-e", code },
      { env = h.merge(model.env, { CLAUDECODE = "1", TRACEPARENT = parent }), cwd = h.folder() }
    )
    h.contains(ran.stdout, "TRACEPARENT=" .. parent)
    h.contains(ran.stdout, "\tdone")
    h.lacks(ran.stdout, "CLAUDECODE=")
  end)

  it(
    "executable_args",
    function()
      assert.equal(
        OLD_MODEL,
        request({ cli_path = "env", executable_args = { "ANTHROPIC_MODEL=" .. OLD_MODEL, os.getenv "LUAGENT_CLI" } }).model
      )
    end
  )

  it("stderr", function()
    local lines = {}
    pcall(request, { extra_args = { nonsense = true }, stderr = function(line) table.insert(lines, line) end })
    h.contains(lines[1], "nonsense")
  end)

  it("debug and debug_file", function()
    local _, world = request { debug = true }
    assert.is_true(h.exists(("%s/.claude/debug/%s.txt"):format(world.model.home, world.result.session_id)))
    assert.is_true(#select(2, request { debug_file = "log.txt" }):read "log.txt" > 100)
  end)

  it("a value is one value, or is refused", function()
    local world = h.world { "done" }
    h.raises("execution", "--version", world.run, world, { resume = "--version" })
    h.raises("options", "not the name of a skill", world.run, world, { skills = { "a),Bash" } })
    h.raises("options", "one rule", world.run, world, { allowed_tools = { "Read(a),Bash(b)" } })
    h.raises("options", "NUL", world.run, world, { model = "a\0b" })
    h.raises("options", "env cannot hold", world.run, world, { env = { A = "a\0b" } })
  end)

  it("a token reaches no log", function()
    local logged = h.logs("debug", function()
      local session <close> = h.world({ h.bash "echo $MY_TOKEN", "done" }):session {
        allowed_tools = { "Bash" },
        settings = { env = { MY_TOKEN = "hunter2-settings", PLAIN = "hunter2-plain" } },
        mcp_servers = { e = { command = "true", args = { "--key=hunter2-args" }, env = { K = "hunter2-env" } } },
      }
      session:run "go"
      session:mcp_status()
      session:get_settings()
    end)
    h.contains(logged, '"subtype":"initialize"')
    h.lacks(logged, "hunter2")
  end)
end)

describe("command", function()
  local ODD = 'it\'s "odd"\n$(touch x) \\n `y`'
  local function through(command, more)
    local world = h.world({ h.bash 'printf %s "$ODD" > odd', "done" }, { ["a 'b'/keep"] = "" })
    local session <close> = world:session(h.merge({
      command = command,
      cli_path = os.getenv "LUAGENT_CLI",
      cwd = world.dir .. "/a 'b'",
      env = { ODD = ODD },
      allowed_tools = { "Bash" },
    }, more))
    session:run "go"
    return world:read "a 'b'/odd"
  end

  it("runs the CLI through another command, which sees no variable", function()
    local seen
    assert.equal(
      ODD,
      through(function(launch)
        seen = agent.remote.exec { "env", "-i" }(launch)
        return seen
      end)
    )
    h.lacks(table.concat(seen, " "), "dummy")
  end)

  it("quotes for the shell at the far end of ssh", function()
    local ssh =
      h.write(h.folder() .. "/ssh", '#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done\nshift 2\nexec sh -c "$*"\n')
    require("luv").fs_chmod(ssh, tonumber("755", 8))
    assert.equal(ODD, through(function(launch) return h.merge(agent.remote.ssh "far"(launch), { ssh }) end))
  end)
end)

it("prompts hold images and PDF files", function()
  local folder = h.folder {
    ["dot.jpg"] = require("mime").unb64 "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==",
    ["a.pdf"] = "%PDF-1.4\n%%EOF",
    ["a.png"] = "text",
  }
  local world = h.world { "done" }
  world:run(
    nil,
    { "What are these?", agent.content.file(folder .. "/dot.jpg"), agent.content.file(folder .. "/a.pdf") }
  )
  assert.same(
    { true, true, true },
    { world.model:saw "What are these?", world.model:saw "image/png", world.model:saw "application/pdf" }
  )
  h.raises("options", "a.png is not a PNG", agent.content.file, folder .. "/a.png")
end)

it("prompt_suggestions and agent_progress_summaries reach the wire", function()
  h.contains(wire { prompt_suggestions = true }, '"promptSuggestions":true')
  h.contains(wire { agent_progress_summaries = true }, '"agentProgressSummaries":true')
end)
