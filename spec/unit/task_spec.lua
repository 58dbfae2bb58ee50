local agent = require "luagent"
local h = require "spec.support.helpers"

local function after(seconds, value)
  return function()
    agent.sleep(seconds)
    return value
  end
end

local function failing(message)
  return function()
    agent.sleep(0.01)
    error(message, 0)
  end
end

-- A task body that sleeps long, and notes when it is unwound.
local function sleeper(log, name)
  return function()
    local _ <close> = setmetatable({}, { __close = function() table.insert(log, name) end })
    agent.sleep(60)
  end
end

describe("tasks", function()
  it("return their values, or raise their errors, when awaited", function()
    assert.same({ 1, nil, 3 }, { agent.spawn(function(a) return a, nil, 3 end, 1):await() })
    local task = agent.spawn(failing "boom")
    assert.same({ false, "boom" }, { pcall(task.await, task) })
  end)

  it("wake in the order of their timers (seeded)", function()
    math.randomseed(2)
    local timers, fired, kept = require "luagent.task.timers", {}, {}
    local made = {}
    for i = 1, 500 do
      local at = math.random()
      made[i] = timers.add(at, function() table.insert(fired, at) end)
    end
    for i, timer in ipairs(made) do
      if i % 3 == 0 then
        timers.remove(timer)
      else
        table.insert(kept, timer.at)
      end
    end
    timers.fire_due(1)
    table.sort(kept)
    assert.same(kept, fired)
  end)

  it("run together in all, map and race", function()
    assert.same({ "a", "b", "c" }, agent.all { after(0.03, "a"), after(0.01, "b"), agent.spawn(after(0, "c")) })
    local log, running, most = {}, 0, 0
    assert.same({ "b", 2 }, { agent.race { sleeper(log, "loser"), after(0.01, "b") } })
    assert.same({ "loser" }, log)
    local doubled = agent.map({ 1, 2, 3, 4, 5 }, function(n)
      running = running + 1
      most = math.max(most, running)
      agent.sleep(0.01)
      running = running - 1
      return n * 2
    end, { limit = 2 })
    assert.same({ { 2, 4, 6, 8, 10 }, 2 }, { doubled, most })
  end)

  it("cancel their siblings when they fail", function()
    local log = {}
    assert.same({ false, "boom" }, { pcall(agent.all, { sleeper(log, "one"), failing "boom" }) })
    local parent = agent.spawn(function()
      agent.spawn(sleeper(log, "two"))
      agent.spawn(failing "bang")
    end)
    assert.same({ false, "bang" }, { pcall(parent.await, parent) })
    assert.same({ "one", "two" }, log)
  end)

  it("end after their children", function()
    local done
    agent
      .spawn(function()
        agent.spawn(function() done = after(0.02, true)() end)
      end)
      :await()
    assert.is_true(done)
  end)

  it("stay cancelled, whatever they catch", function()
    local task = agent.spawn(function()
      while true do
        pcall(agent.sleep, 60)
      end
    end)
    agent.sleep(0.01)
    task:cancel()
    assert.is_false((pcall(task.await, task)))
  end)

  it("time out, and unwind", function()
    local log = {}
    h.raises("timeout", "0.01 s", agent.timeout, 0.01, sleeper(log, "closed"))
    assert.same({ "closed" }, log)
    assert.equal("a", agent.timeout(5, after(0, "a")))
  end)

  it("can wait inside a script's own generator", function()
    local got = {}
    for n in
      coroutine.wrap(function()
        for i = 1, 3 do
          coroutine.yield(after(0.001, i)())
        end
      end)
    do
      table.insert(got, n)
    end
    assert.same({ 1, 2, 3 }, got)
  end)

  it(
    "say what to do where Lua cannot wait",
    function() h.contains(select(2, pcall(string.gsub, "a", ".", after(0))), "cannot wait here") end
  )

  it("share the loop with luv", function()
    local uv, fired = require "luv", false
    local timer = uv.new_timer()
    timer:start(1, 0, function() fired = true end)
    h.eventually(function() return fired end)
    uv.walk(function(handle) assert.equal("userdata", type(handle)) end)
    timer:close()
  end)
end)

describe("exec", function()
  it("passes arguments and input as they are", function()
    local ran = agent.exec(
      { "sh", "-c", 'cat; echo "$1$X" >&2; pwd; exit 3', "-", "$(a b)" },
      { stdin = "in\0", cwd = "/", env = { X = "!" } }
    )
    assert.same({ ok = false, code = 3, stdout = "in\0/\n", stderr = "$(a b)!\n" }, ran)
    assert.equal(9, agent.exec({ "sh", "-c", "kill -9 $$" }).signal)
    assert.equal(8 << 20, #agent.exec({ "cat" }, { stdin = ("x"):rep(8 << 20) }).stdout)
  end)

  it("names the cause when it cannot start", function()
    h.raises("io", "not on PATH", agent.exec, { "no-such-program" })
    h.raises("io", "no folder", agent.exec, { "true" }, { cwd = "/no/such" })
    h.raises("options", "a list", agent.exec, "ls -l")
  end)

  it("stops the command and its children at a limit", function()
    local pid
    local function on_output(text) pid = tonumber(text) end
    h.raises(
      "timeout",
      "did not end",
      agent.exec,
      { "sh", "-c", "sleep 60 & echo $!; wait" },
      { timeout = 0.5, on_output = on_output }
    )
    h.eventually(function() return not h.alive(pid) end, 3)
    h.raises("limit", "max_output", agent.exec, { "yes" }, { max_output = 1000 })
  end)

  it("gives the command no descriptor of ours, and default signals", function()
    assert.equal("0\n1\n2\n3\n", agent.exec({ "ls", "/proc/self/fd" }).stdout)
    assert.equal("", agent.exec({ "sh", "-c", "yes | head -c 0" }).stderr)
  end)
end)

it("a generator that fails can still wait in its clean-up", function()
  local closed
  local ok, err = pcall(coroutine.wrap(function()
    local _ <close> = setmetatable({}, { __close = function() closed = not agent.sleep(0.01) end })
    error("boom", 0)
  end))
  assert.same({ false, "boom", true }, { ok, err, closed })
end)

it("a time limit that is not a number is refused", function()
  h.raises("options", "must be number", agent.timeout, 0 / 0, agent.sleep, 0.01)
  h.raises("options", "background_timeout", agent.run, "go", { background_timeout = 0 / 0 })
end)

it("a failure in a child task is reported with the child's own traceback", function()
  local code = [[local function culprit() error("boom", 0) end
    require("luagent").spawn(function() culprit() end):await()]]
  h.contains(h.program({ "-e", code }).stderr, "culprit")
end)
