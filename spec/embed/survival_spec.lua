-- The library inside other programs. With --long, the sweep and the soak are whole.
local agent = require "luagent"
local files = require "luagent.system.files"
local h = require "spec.support.helpers"
local uv = require "luv"

local LONG, STANDIN = os.getenv "SPEC_LONG", h.root .. "/bench/standin.lua"

local function run(argv, env)
  local ran = agent.exec(argv, { clear_env = true, env = h.merge({ PATH = os.getenv "PATH", HOME = h.folder() }, env) })
  assert(ran.ok, ("exit %d: %s"):format(ran.code, ran.stderr:match "[^\r]*$"))
  return ran.stdout
end

local function with_model()
  return h.merge(
    require("luagent.mock").start(function() return "Hello." end).env,
    { LUAGENT_CLI = os.getenv "LUAGENT_CLI" }
  )
end

it(
  "luagent.h keeps its promises",
  function() assert.equal("kept\n", run({ h.build .. "/spec/native/api" }, with_model())) end
)

it("runtimes come and go, and leave their host's signals, locale, children and cJSON alone", function()
  local locales = h.folder()
  run { "localedef", "-i", "de_DE", "-f", "UTF-8", locales .. "/de" }
  local report = run(
    { h.build .. "/spec/native/soak", LONG and "1000" or "100" },
    { LUAGENT_CLI = STANDIN, LOCPATH = locales, LC_ALL = "de" }
  )
  print(report)
  assert.equal("0,5", agent.json.decode(report).half)
  assert.is_true(h.sanitized or agent.json.decode(report).growth_kb < 1000)
end)

if h.sanitized then
  return it("any allocation may fail, and the guard still never allows", function()
    local options, notes = h.fake [[
      cli.prompt()
      for _, request in ipairs {
        { subtype = "hook_callback", callback_id = "PreToolUse", input = { tool_name = "Bash", tool_input = { command = "ls; rm x" } } },
        { subtype = "can_use_tool", tool_name = "T", input = { a = 1 } },
      } do
        local reply, line = cli.ask(request)
        if reply.subtype == "success" and not line:find '"deny"' then cli.note("allowed", line) end
      end
      cli.ask { subtype = "mcp_message", server_name = "u", message = { id = 1, method = "tools/call", params = { name = "t" } } }
      cli.say "text" cli.result "done" cli.finish()]]
    local script = h.write(
      h.folder() .. "/s.lua",
      ([[
      local agent = require "luagent"
      return agent.run("go", agent.merge(agent.json.decode(%q), {
        timeout = 2,
        policy = agent.policy { allow = { "Bash(ls)" } },
        mcp_servers = { u = agent.create_sdk_mcp_server { name = "u", tools = { agent.tool("t", "", {}, type) } } },
      })).text]]):format(agent.json.encode(options))
    )
    local report = run(
      { h.build .. "/spec/native/starve", script, LONG and "1" or "67" },
      { ASAN_OPTIONS = "malloc_context_size=3" }
    )
    print(report)
    assert.same({ true, false }, { agent.json.decode(report).failed > 100, h.exists(notes .. "/allowed") })
  end)
end

it(
  "two runtimes on two threads do not race",
  function() h.contains(run({ "setarch", "-R", "build-tsan/examples/two_threads" }, with_model()), "second: cancelled") end
)

local function holdings()
  collectgarbage()
  collectgarbage()
  local descriptors = 0
  for _ in files.entries "/proc/self/fd" do
    descriptors = descriptors + 1
  end
  return {
    mb = uv.resident_set_memory() / 1e6,
    descriptors = descriptors,
    children = h.read(("/proc/self/task/%d/children"):format(uv.os_getpid())),
  }
end

local function assert_flat(what, before)
  local after = holdings()
  print(("%s: %.1f MB to %.1f MB"):format(what, before.mb, after.mb))
  assert.same({ before.descriptors, "", true }, { after.descriptors, after.children, after.mb - before.mb < 4 })
end

it("memory and descriptors stay flat over many queries", function()
  local function queries(count)
    agent.map({ 1, 2, 3, 4 }, function()
      for _ = 1, count // 4 do
        assert.equal("ok", agent.run("go", { cli_path = STANDIN, hooks = { Stop = type } }).text)
      end
    end)
  end
  queries(200)
  local before = holdings()
  queries(LONG and 10000 or 1000)
  assert_flat("stand-in queries", before)
end)

it("a pool whose CLIs are killed at random ends each job once, and leaves nothing behind", function()
  math.randomseed(3)
  local function soak(count)
    local model <close> = require("luagent.mock").start(function(request) return request.prompt end, { keep = false })
    local pool <close> = agent.pool({ mock = model, cwd = model.home }, { size = 2 })
    local good, kills, seen, number = 0, 0, {}, 0
    for outcome in
      pool:each(function()
        number = number + 1
        return number <= count and "job " .. number or nil
      end)
    do
      assert.same({ nil, true }, {
        seen[outcome.id],
        outcome.ok and outcome.result.text == "job " .. outcome.id or outcome.error.kind == "process",
      })
      seen[outcome.id], good = true, good + (outcome.ok and 1 or 0)
      local slot = math.random(8) == 1 and pool.processes.slots[math.random(2)]
      if slot and not slot.session:has_failed() then
        kills = kills + 1 + uv.kill(slot.session.pid, math.random(2) == 1 and "sigkill" or "sigterm")
      end
    end
    print(("%d jobs, %d kills, %d answered"):format(#seen, kills, good))
    assert.same({ count, true }, { #seen, good >= count - kills })
  end
  soak(10)
  local before, temporary = holdings(), run { "ls", "-A", os.getenv "TMPDIR" }
  soak(LONG and 300 or 40)
  assert_flat("real jobs", before)
  h.lacks(
    run({ "ls", "-A", os.getenv "TMPDIR" }):gsub(
      "[^\n]+",
      function(name) return (temporary:find(name, 1, true) or name:find "case") and "" end
    ),
    "-"
  )
end)

it(
  "the private heap keeps every block whole",
  function() assert.equal("whole\n", agent.exec({ h.build .. "/spec/native/heap" }, { merge_stderr = true }).stdout) end
)
