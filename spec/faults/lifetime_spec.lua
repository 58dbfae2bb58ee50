local agent = require "luagent"
local h = require "spec.support.helpers"
local uv = require "luv"

-- Starts the program, and gives it signals once `ready` exists in its folder.
local function signalled(code, model, signals)
  local folder, pid = h.folder(), nil
  local run = agent.spawn(
    h.program,
    { "-e", code },
    { cwd = folder, on_start = function(started) pid = started end },
    model
  )
  h.eventually(function() return h.exists(folder .. "/ready") end, 60)
  for _, signal in ipairs(signals) do
    uv.kill(pid, signal)
    agent.sleep(0.2)
  end
  return run:await(), folder
end

local AGENT = [[
  local _ <close> = setmetatable({}, { __close = function() print "unwound" end })
  local session = require("luagent").session { allowed_tools = { "Bash" } }
  io.open("cli", "w"):write(session.pid):close()
  session:run "go"]]
local SLOW = [[return { { tool = "Bash", input = { command = "echo $$ > shell; touch ready; tail -f /dev/null" } } }]]

local function gone(folder)
  return not h.alive(tonumber(h.read(folder .. "/cli"))) and not h.alive(tonumber(h.read(folder .. "/shell")))
end

describe("the child's life", function()
  it("ends with the host's, even on SIGKILL", function()
    local _, folder = signalled(AGENT, SLOW, { "sigkill" })
    h.eventually(function() return not h.alive(tonumber(h.read(folder .. "/shell"))) end, 3)
    h.eventually(function() return gone(folder) end, 10)
  end)

  it("ends in order on Ctrl-C, with exit 130", function()
    local ran, folder = signalled(AGENT, SLOW, { "sigint" })
    assert.same({ 130, "unwound\n", "", true }, { ran.code, ran.stdout, ran.stderr, gone(folder) })
  end)

  it(
    "ends at once on a second Ctrl-C",
    function()
      assert.equal(130, signalled("io.open('ready', 'w'):close() while true do end", nil, { "sigint", "sigint" }).code)
    end
  )

  it(
    "is ended when it ignores EOF and SIGTERM, with its children, even if the script is cancelled meanwhile",
    function()
      local options, folder = h.fake [[
      local uv = require "luv"
      uv.new_signal():start("sigterm", print)
      local _, pid = uv.spawn("sleep", { args = { "600" }, detached = true }, print)
      cli.note("child", tostring(pid))
      cli.greet()
      cli.greet()
      while true do cli.sleep(600) end]]
      local session = agent.session(options, { detached = true })
      local closing = agent.spawn(session.close, session)
      agent.sleep(0.1)
      closing:cancel()
      pcall(closing.await, closing)
      assert.is_false(h.exists("/proc/" .. session.pid))
      h.eventually(function() return not h.alive(tonumber(h.read(folder .. "/child"))) end, 3)
      session:close()
    end
  )

  it(
    "fails only its own query when it is not a CLI at all",
    function()
      assert.equal(
        1,
        h.raises("process", "code 1", agent.run, ("x"):rep(1 << 20), { cli_path = "/bin/false" }).exit_code
      )
    end
  )

  it("fails its query when it dies while a callback waits", function()
    local unwound = false
    local options = h.fake(
      [[cli.prompt() cli.request { subtype = "can_use_tool", tool_name = "T", input = { a = 1 } } cli.sleep(0.2) os.exit(7)]],
      {
        can_use_tool = function()
          local _ <close> = setmetatable({}, { __close = function() unwound = true end })
          agent.sleep(600)
        end,
      }
    )
    assert.equal(7, h.raises("process", "code 7", agent.run, "go", options).exit_code)
    h.eventually(function() return unwound end)
  end)
end)

describe("nothing is left running", function()
  local function pid_in(path)
    h.eventually(function() return h.exists(path) and h.read(path):find "\n" end, 60)
    return tonumber(h.read(path))
  end

  it("when the CLI is killed", function()
    local world = h.world { h.bash "echo $$ > shell; (setsid sh -c 'echo $$ > daemon; exec sleep 99' &); sleep 9" }
    local everything = h.root .. "/tools/node_modules/@modelcontextprotocol/server-everything/dist/index.js"
    local line = ("trap '' TERM; echo $$ > server; node %s; exec sleep 99"):format(everything)
    local servers = { e = { command = "sh", args = { "-c", line } } }
    local session = world:session { allowed_tools = { "Bash" }, mcp_servers = servers }
    local running = agent.spawn(pcall, session.run, session, "go")
    local pids = agent.map({ "shell", "daemon", "server" }, function(name) return pid_in(world.dir .. "/" .. name) end)
    uv.kill(session.pid, "sigkill")
    assert.equal(9, select(2, running:await()).signal)
    assert.same({ false, false, false }, agent.map(pids, h.alive))
    session:close()
  end)

  it("when the host is killed while its CLI is stopped", function()
    local code = AGENT:gsub(
      'session:run "go"',
      [[require("luv").kill(session.pid, "sigstop")
      io.open("ready", "w"):close()
      session:run "go"]]
    )
    local _, folder = signalled(code, SLOW, { "sigkill" })
    h.eventually(function() return not h.alive(tonumber(h.read(folder .. "/cli"))) end, 10)
  end)

  it("when the host is killed while a command's children run", function()
    local line = "sh -c 'trap \\\"\\\" TERM; echo $$ > child; touch ready; sleep 99'; true"
    local _, folder = signalled(('require("luagent").exec { "sh", "-c", "%s" }'):format(line), nil, { "sigkill" })
    h.eventually(function() return not h.alive(pid_in(folder .. "/child")) end, 10)
  end)

  it("but what a command leaves when it ends by itself", function()
    local pid = tonumber(agent.exec({ "sh", "-c", "sleep 99 > /dev/null 2>&1 & echo $!" }).stdout)
    agent.sleep(0.1)
    assert.is_true(h.alive(pid))
    uv.kill(pid, "sigkill")
  end)
end)

describe("the program", function()
  it("reports a failure in a luv callback, or in a task that one spawned, and exits with 1", function()
    for _, callback in ipairs { "function() agent.spawn(error, 'boom') end", "function() error 'boom' end" } do
      local code = "local agent = require 'luagent' require('luv').new_timer():start(1, 0, %s) agent.sleep(20)"
      local ran = h.program { "-e", code:format(callback) }
      assert.equal(1, ran.code)
      h.contains(ran.stderr, "boom")
    end
  end)

  it("runs a script with its arguments, also from a #! line", function()
    local script = h.write(h.folder() .. "/s", "#!" .. h.luagent .. "\nprint(arg[0]:match '%a+$', ...)")
    uv.fs_chmod(script, tonumber("755", 8))
    assert.equal("s\ta\t--mock\n", agent.exec({ script, "a", "--mock" }).stdout)
    assert.equal("x\n", h.program({ "-e", "print(...)", "x" }).stdout)
  end)

  it("exits with 0, 1, 2 or what the script says", function()
    assert.equal(0, h.program({ "-e", "" }).code)
    assert.equal(7, h.program({ "-e", "pcall(os.exit, 7) require('luagent').sleep(60)" }).code)
    assert.same({ 2, 2, 2 }, { h.program({}).code, h.program({ "--nope" }).code, h.program({ "missing.lua" }).code })
    local failed = h.program { "-e", "error 'boom'" }
    assert.same({ 1, "" }, { failed.code, failed.stdout })
    h.contains(failed.stderr, "boom\nstack traceback")
  end)

  it("stops when nobody reads its output", function()
    local code = "while true do print 'x' io.stdout:flush() require('luagent').sleep(0.01) end"
    assert.equal(
      "x\n",
      agent.exec({ "sh", "-c", '"$0" -e "$1" | head -n 1', h.luagent, code }, { timeout = 30 }).stdout
    )
  end)

  it("runs the demo", function()
    local ran = h.program { "--mock", "examples/demo.model.lua", "examples/demo.lua" }
    h.contains(ran.stdout, "Lua tool: 2 + 3")
    h.contains(ran.stdout, "Bash             reject  user_reject")
    h.contains(ran.stdout, "The folder holds: answer.txt notes.txt")
  end)
end)
