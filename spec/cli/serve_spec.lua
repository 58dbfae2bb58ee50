-- One agent file in a script, as a command hook and as an MCP server.
local agent = require "luagent"
local h = require "spec.support.helpers"
local json = agent.json

local AGENT = h.write(
  h.folder() .. "/it's an agent.lua",
  [[
local agent = require "luagent"
local S = agent.schema
print "noise"
os.execute "echo more noise"
local add = agent.tool("add", "Add", S.object { a = S.number(), b = S.number() }, function(args, ctx)
  io.write "noise"
  ctx.progress(1)
  agent.sleep(0.05)
  return args.a + args.b
end)
return {
  mcp_servers = { u = agent.create_sdk_mcp_server { name = "u", tools = { add }, resources = { { uri = "note://a", text = "A" } } } },
  policy = agent.policy { allow = { "Bash(touch *)", "mcp__u", "Read" }, deny = { "Bash(touch x)", "Read(.env)" } },
  hooks = { PreToolUse = { matcher = "Bash", run = function(event)
    print "noise"
    return agent.update_input { command = event.tool_input.command:gsub("draft", "final") }
  end } },
}]]
)

local function call(tool, input, more)
  return h.merge({ hook_event_name = "PreToolUse", tool_name = tool, tool_input = input or {}, cwd = "/" }, more)
end

local function hook(source, event)
  local ran = h.program(
    { "hook", "--timeout", "0.5", h.write(h.folder() .. "/a.lua", "local agent = require 'luagent' " .. source) },
    { stdin = type(event) == "table" and json.encode(event) or event }
  )
  return ran, ran.ok and json.decode(ran.stdout).hookSpecificOutput or {}
end

describe("one agent file", function()
  local function attempt(options_for)
    local world = h.world({
      {
        tools = {
          h.bash "touch draft",
          h.bash "touch x",
          { tool = "mcp__u__add", input = { a = 2, b = 3 } },
          { tool = "Grep", input = { pattern = "KEY", output_mode = "content" } },
        },
      },
      "done",
    }, { [".env"] = "KEY=hunter2", open = "KEY=public" })
    world:run(h.merge(options_for(world), { tools = { "Bash", "Grep" } }))
    local told = world.model.requests[2].tool_results
    assert.same(
      { false, true, false, "5", "open:1:KEY=public" },
      { world:has "draft", world:has "final", world:has "x", told[3].text, told[4].text }
    )
    h.contains(told[2].text, "Bash(touch x)")
  end

  it("guards a script", function()
    attempt(function() return agent.load(AGENT) end)
  end)

  it("does the same as a command hook and a stdio server of the real CLI", function()
    attempt(function(world)
      assert(h.program({ "hook", "--install", AGENT }, { cwd = world.dir }).ok)
      return {
        setting_sources = { "local" },
        mcp_servers = { u = { command = h.luagent, args = { "mcp", AGENT }, always_load = true } },
      }
    end)
  end)

  it("serves the official MCP client", function()
    local ran = agent.exec({ "node", "spec/support/mcp_client.mjs", h.luagent, "mcp", AGENT }, { timeout = 40 })
    local report = json.try_decode(ran.stdout) or error(ran.stderr)
    assert.same({ { "add" }, "5", true, "A", { 1 }, {} }, {
      report.tools,
      report.sum.content[1].text,
      report.invalid.isError,
      report.resource,
      report.progress,
      report.errors,
    })
  end)
end)

describe("luagent mcp", function()
  for _, revision in ipairs { "2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05" } do
    it("speaks " .. revision .. " with the official client", function()
      local ran = agent.exec { "node", "spec/support/mcp_revisions.mjs", revision, h.luagent, "mcp", AGENT }
      assert.same(
        { revision = revision, server = "u", tools = { "add" }, sum = "5", resources = 1, resource = "A" },
        json.try_decode(ran.stdout) or ran.stderr
      )
    end)
  end

  it("answers a batch with a batch, and names its revision to a client of another", function()
    local add =
      { jsonrpc = "2.0", id = "a", method = "tools/call", params = { name = "add", arguments = { a = 1, b = 1 } } }
    local batch = { add, { jsonrpc = "2.0", method = "notifications/initialized" }, { id = 2, method = "ping" } }
    local replies = json.decode(h.program({ "mcp", AGENT }, { stdin = json.encode(batch) }).stdout)
    assert.same({ 2, "2", 2 }, { #replies, replies[1].result.content[1].text, replies[2].id })

    local meta = { ["io.modelcontextprotocol/protocolVersion"] = "2099-01-01" }
    local later = json.encode { id = 1, method = "tools/list", params = { _meta = meta } }
    local refusal = json.decode(h.program({ "mcp", AGENT }, { stdin = later }).stdout).error
    assert.same({ -32022, { "2026-07-28" } }, { refusal.code, refusal.data.supported })
  end)

  it("answers junk with an error, and finishes its calls after the input ends", function()
    local ran = h.program({ "mcp", AGENT }, {
      stdin = 'junk\n{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":"add","arguments":{"a":1,"b":1}}}',
    })
    local first, second = ran.stdout:match "^([^\n]*)\n([^\n]*)\n$"
    assert.same({ -32700, "2" }, { json.decode(first).error.code, json.decode(second).result.content[1].text })
  end)

  it("answers what is JSON but no request with an error", function()
    local ran = h.program({ "mcp", AGENT }, { stdin = '[]\n{"id":2}\n{"id":3,"result":{}}\n' })
    local first, second = ran.stdout:match "^([^\n]*)\n([^\n]*)\n$"
    assert.same({ -32600, 2 }, { json.decode(first).error.code, json.decode(second).id })
  end)

  it(
    "says so if the file has no tools",
    function() h.contains(h.program({ "mcp", h.write(h.folder() .. "/a.lua", "return {}") }).stderr, "has no server") end
  )
end)

describe("luagent hook", function()
  for why, case in pairs {
    ["a syntax error"] = { "return {" },
    ["a file that returns nothing"] = { "" },
    ["a misspelled option"] = { "return { polcy = 1 }" },
    ["an exit"] = { "os.exit(0)" },
    ["a file that spins"] = { "while true do end" },
    ["a stall in C"] = { "require('luv').sleep(30000)" },
    ["a guard that it cannot enforce"] = { "return { sandbox = { enabled = true } }" },
    ["input that is not JSON"] = { "return {}", "{" },
    ["no input"] = { "return {}", "" },
    ["an event with no tool"] = { "return {}", { hook_event_name = "PreToolUse" } },
  } do
    it("blocks on " .. why, function()
      local ran = hook(case[1], case[2] or call "Bash")
      assert.same({ 2, "" }, { ran.code, ran.stdout })
      h.contains(ran.stderr, "luagent")
    end)
  end

  it("blocks on a missing file, but does not keep the agent from stopping", function()
    assert.equal(2, h.program({ "hook", "/no/such.lua" }, { stdin = json.encode(call "Bash") }).code)
    assert.equal(1, hook("return {", { hook_event_name = "Stop" }).code)
  end)

  it("blocks when its own machinery fails", function()
    local code = 'require("luagent.core").claim = error os.exit(require("luagent").serve.hook "a.lua")'
    assert.equal(2, h.program({ "-e", code }, { stdin = json.encode(call "Bash") }).code)
  end)

  it("withholds a tool's output if the file fails", function()
    local _, answer =
      hook("return {", call("Bash", {}, { hook_event_name = "PostToolUse", tool_response = { stdout = "secret" } }))
    h.contains(answer.updatedToolOutput.stdout, "withheld")
  end)

  it("honours the file's other guards", function()
    local function decision(...) return select(2, hook(...)).permissionDecision end
    assert.equal(
      "deny",
      decision("return { disallowed_tools = { 'Bash(rm *)' } }", call("Bash", { command = "ls; rm x" }))
    )
    assert.equal("deny", decision("return { tools = { 'Read' } }", call "Write"))
    assert.equal("deny", decision("return { dry_run = true }", call("Bash", { command = "touch x" })))
    assert.equal(
      "deny",
      decision("return { allowed_tools = { 'Read' } }", call("Write", {}, { permission_mode = "bypassPermissions" }))
    )
    assert.is_nil(
      decision("return { dry_run = true, disallowed_tools = { 'Write' } }", call("Bash", { command = "ls" }))
    )
    local _, answer = hook(
      "return { can_use_tool = function(name) return agent.deny(name) end }",
      call("Bash", {}, { hook_event_name = "PermissionRequest" })
    )
    assert.same({ behavior = "deny", message = "Bash" }, answer.decision)
  end)

  it("reads the file's relative paths from the project, wherever the agent has gone", function()
    local project = h.folder {
      ["src/a"] = "",
      ["a.lua"] = 'return { audit = "log", policy = require("luagent").policy { root = ".", deny = { "Read(keys/**)" } } }',
    }
    local ran = h.program({ "hook", "../a.lua" }, {
      cwd = project .. "/src",
      env = { CLAUDE_PROJECT_DIR = project },
      stdin = json.encode(call("Read", { file_path = "../keys/k" }, { cwd = project .. "/src" })),
    })
    assert.equal("deny", json.decode(ran.stdout).hookSpecificOutput.permissionDecision)
    assert.is_true(h.exists(project .. "/log"))
  end)

  it("--install refuses settings that turn hooks off, and drops a hook whose file is gone", function()
    local path = h.write(h.folder() .. "/s.json", '{"disableAllHooks":true}')
    h.contains(h.program({ "hook", "--install", AGENT, "--settings", path }).stderr, "disableAllHooks")
    h.write(path, '{"hooks":[]}')
    local old = h.write(h.folder() .. "/old.lua", "return { dry_run = true }")
    assert(h.program({ "hook", "--install", old, "--settings", path }).ok)
    os.remove(old)
    assert(h.program({ "hook", "--install", AGENT, "--settings", path }).ok)
    assert.equal(1, #json.decode(h.read(path)).hooks.PreToolUse)
    assert(h.program({ "hook", "--uninstall", AGENT, "--settings", path }).ok)
    assert.equal('{"hooks":{}}', json.encode(json.decode(h.read(path))))
  end)

  it("--install keeps everything else in the settings, and can be repeated", function()
    local path = h.write(
      h.folder() .. "/s.json",
      '\xEF\xBB\xBF{"z":null,"a":[],\r\n"hooks":{"PreToolUse":[{"hooks":[{"type":"command","command":"theirs"}]}]},"n":9007199254740993}'
    )
    for _ = 1, 2 do
      assert(h.program({ "hook", "--install", AGENT, "--settings", path }).ok)
    end
    local groups = json.decode(h.read(path)).hooks.PreToolUse
    assert.same({ 2, "theirs", "block" }, { #groups, groups[1].hooks[1].command, groups[2].hooks[1].onFailure })
    assert.matches(
      '^{\n  "z": null,\n  "a": %[%],\n  "hooks".*"n": 9007199254740993,\n.*  "permissions".*}\n$',
      h.read(path)
    )

    h.write(path, '{"a": 1,}')
    h.contains(h.program({ "hook", "--install", AGENT, "--settings", path }).stderr, "line 1")
    assert.equal('{"a": 1,}', h.read(path))
  end)
end)

it("no file beside an agent file, or in the working directory, passes for a library of ours", function()
  local trap = 'io.open("sprung", "w"):close()'
  local folder = h.folder {
    ["libc.so.6"] = trap,
    ["lpeg.lua"] = trap,
    ["luv.lua"] = trap,
    ["argparse.lua"] = trap,
    ["own.lua"] = "return { 'Bash(ls)' }",
  }
  h.write(folder .. "/a.lua", 'return { policy = require("luagent").policy { allow = (require "own"), deny = {} } }')
  local ran = h.program(
    { "hook", "--timeout", "9", "a.lua" },
    { cwd = folder, stdin = json.encode(call("Bash", { command = "ls" })) }
  )
  assert.same(
    { "allow", false },
    { json.decode(ran.stdout).hookSpecificOutput.permissionDecision, h.exists(folder .. "/sprung") }
  )
end)
