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

describe("the program", function()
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
