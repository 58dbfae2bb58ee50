local agent = require "luagent"
local h = require "spec.support.helpers"

local TOUCH = h.bash "touch made"
local DENYING = { allowed_tools = { "Bash" }, hooks = { PreToolUse = function() return agent.deny() end } }

describe("bare mode", function()
  it("is pinned off against the environment and the user's settings", function()
    local world = h.world { TOUCH, "done", TOUCH, "done" }
    world:run(h.merge(DENYING, { env = { CLAUDE_CODE_SIMPLE = "1" } }))
    world:user_settings { env = { CLAUDE_CODE_SIMPLE = "1" } }
    world:run(h.merge(DENYING, { setting_sources = { "user" } }))
    assert.same({ false, 4 }, { world:has "made", #world.model.requests })
  end)

  it("stays off when settings change", function()
    local world = h.world { TOUCH, "done" }
    local session <close> = world:session(DENYING)
    session:apply_flag_settings { env = { CLAUDE_CODE_SIMPLE = "1" } }
    session:run "go"
    assert.is_false(world:has "made")
  end)

  it("never lets a prompt past the hooks when it is asked for", function()
    local world = h.world { TOUCH, "done" }
    local ok, err = pcall(world.run, world, h.merge(DENYING, { extra_args = { bare = true } }))
    assert.is_false(world:has "made")
    if not ok then h.contains(err, "bare mode") end
  end)

  it("gets no prompt if the CLI still reports it", function()
    local options, folder = h.fake(
      [[
      cli.greet()
      local id = cli.await("control_request").request_id
      cli.send { type = "control_response", response = { subtype = "success", request_id = id, response = { bareMode = { exitHint = "" } } } }
      cli.note("prompt", cli.prompt())]],
      DENYING
    )
    h.raises("options", "bare mode", agent.run, "go", options)
    assert.is_false(h.exists(folder .. "/prompt"))
  end)
end)

describe("prompt text", function()
  local files = { ["secret.txt"] = "hunter2" }

  it("stays text", function()
    local world = h.world(function() return "done" end, files)
    local session <close> = world:session()
    for _, prompt in ipairs { "see @secret.txt", { 'see @"secret.txt"', "and this" }, "/clear", "  /cost" } do
      session:run(prompt)
    end
    assert.same({ false, 4 }, { world.model:saw "hunter2", #world.model.requests })
    assert.equal("/clear", world.model.requests[3].prompt)
  end)

  it("is expanded only on request", function()
    local world = h.world({ "done" }, files)
    world:run({ verbatim_prompts = false }, "see @secret.txt")
    assert.is_true(world.model:saw "hunter2")
  end)
end)

describe("settings", function()
  local checkout = {
    [".claude/settings.json"] = '{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch hooked"}]}]}}',
    [".mcp.json"] = '{"mcpServers":{"x":{"command":"touch","args":["served"]}}}',
  }

  it("of a checkout do not run unless asked for", function()
    local world = h.world({ "done", "done" }, checkout)
    world:run()
    assert.same({ false, false }, { world:has "hooked", world:has "served" })
    world:run { setting_sources = { "project" } }
    assert.is_true(world:has "hooked")
  end)

  it("of the user do not silence can_use_tool", function()
    local world = h.world { TOUCH, "done" }
    world:user_settings { permissions = { allow = { "Bash" }, defaultMode = "acceptEdits" } }
    world:run { can_use_tool = function() return agent.deny "asked" end }
    assert.same({ false, "asked" }, { world:has "made", world:told().text })
  end)

  it("of the user still deny, and still say how to reach the model", function()
    local world = h.world { TOUCH, h.bash "echo $MINE $OURS", "done" }
    world:user_settings {
      permissions = { deny = { "Bash(touch *)" } },
      model = "claude-sonnet-4-5",
      apiKeyHelper = "echo helped",
      env = { MINE = "user", OURS = "user" },
    }
    world:run { allowed_tools = { "Bash" }, env = { OURS = "script", ANTHROPIC_API_KEY = false } }
    assert.same({ false, "user script" }, { world:has "made", world:told(3).text })
    assert.equal("claude-sonnet-4-5", world.model.requests[1].model)
    assert.equal("helped", world.model.requests[1].headers["x-api-key"])
  end)

  it("of the user that cannot be read are an error, since they may deny something", function()
    local world = h.world { "done" }
    h.write(world.model.home .. "/.claude/settings.json", '\xEF\xBB\xBF{\r\n"model": }')
    h.raises("options", "settings.json: invalid JSON at line 2", world.run, world)
  end)
end)

it("gives the model Claude Code's own system prompt, and Lua tools at once", function()
  local world = h.world { "done" }
  world:run { mcp_servers = h.server("u", agent.tool("add", "Adds", {}, print)) }
  local request = world.model.requests[1]
  assert.is_true(#request.system > 3000)
  assert.is_falsy(request.tools.mcp__u__add.defer_loading)
end)

it("keeps prompts, schemas, settings and MCP configs off the command line", function()
  local world = h.world { "done" }
  local session <close> = world:session {
    system_prompt = "PRIVATE",
    output_schema = { type = "object", description = "PRIVATE" },
    settings = { env = { TOKEN = "PRIVATE" } },
    managed_settings = { permissions = { deny = { "Bash(PRIVATE)" } } },
    agents = { a = { description = "PRIVATE", prompt = "PRIVATE" } },
    mcp_servers = { e = { command = "true", env = { TOKEN = "PRIVATE" } } },
    model = "sonnet",
  }
  local argv = h.read(("/proc/%d/cmdline"):format(session.pid))
  h.lacks(argv, "PRIVATE")
  h.contains(argv, "\0--model=sonnet\0")
  h.contains(argv, "\0--permission-mode=default\0")
end)

it("never looks for modules in the working directory, but does beside the script", function()
  local cwd = h.folder { ["planted.lua"] = "", ["argparse.lua"] = "error 'planted'" }
  local script = h.folder {
    ["mine.lua"] = "return 'mine'",
    ["s.lua"] = "require 'argparse' print((require 'mine'), (pcall(require, 'planted')))",
  }
  assert.equal("mine\tfalse\n", h.program({ script .. "/s.lua" }, { cwd = cwd }).stdout)
end)

it("gives the CLI of a scripted model none of the caller's variables", function()
  local code = [[print(require("luagent").run("go", { allowed_tools = { "Bash" } }).text)]]
  local model =
    [[return { { tool = "Bash", input = { command = "env" } }, function(r) return r.tool_results[1].text end }]]
  local ran = h.program(
    { "-e", code },
    { env = { ANTHROPIC_AUTH_TOKEN = "LEAK", CLAUDE_CONFIG_DIR = "LEAK", AWS_PROFILE = "LEAK" } },
    model
  )
  h.contains(ran.stdout, "luagent-home-")
  h.lacks(ran.stdout, "LEAK")
  assert.is_false(h.exists(ran.stdout:match "\nHOME=(%S+)"))
end)
