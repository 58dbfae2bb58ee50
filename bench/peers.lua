-- luagent beside its peers. Each row is: the measure, the peer, luagent, the ratio.
local agent = require "luagent"
local files = require "luagent.system.files"
local rig = require "rig"

local SIDES = { { "node", rig.root .. "/bench/official.mjs" }, { rig.luagent, rig.root .. "/bench/ours.lua" } }

local function run(side, args, env) return rig.time(table.move(args, 1, #args, 3, agent.merge(SIDES[side])), env) end

local function compare(what, unit, runs, measure)
  rig.row(what, unit, rig.medians(runs, function() return measure(1) end, function() return measure(2) end))
end

local function standing_in(line, times) return { LUAGENT_CLI = rig.standin, LINE = line, TIMES = tostring(times) } end

local M = {}

function M.batch()
  for _, plain in ipairs { false, "plain" } do
    compare(
      "100 one-turn jobs, 2 at a time, " .. (plain and "no tools" or "default options"),
      "jobs/s",
      3,
      function(side) return 100 / run(side, { "batch", "100", plain or nil }).seconds end
    )
  end
end

function M.warm()
  compare(
    "prompt to result, warm",
    "ms",
    1,
    function(side) return 1000 * rig.median(run(side, { "warm", "41" }).samples) end
  )
end

function M.cold()
  local flags = {
    os.getenv "LUAGENT_CLI",
    "--output-format=stream-json",
    "--verbose",
    "--input-format=stream-json",
    "--setting-sources=",
    "--permission-mode=default",
  }
  local lines =
    '{"type":"control_request","request_id":"1","request":{"subtype":"initialize"}}\n{"type":"user","message":{"role":"user","content":"go"}}\n'
  local function query(side)
    return function() return run(side, { "query" }).seconds * 1000 end
  end
  local alone, official, ours = rig.medians(
    21,
    function() return rig.time(flags, nil, lines).seconds * 1000 end,
    query(1),
    query(2)
  )
  rig.row("one cold query, whole process", "ms", official, ours)
  rig.row("the same, against the CLI driven alone", "ms", alone, ours)
end

function M.start()
  compare(
    "host start-up, with the query code loaded",
    "ms",
    21,
    function(side) return run(side, { "start" }).seconds * 1000 end
  )
  compare(
    "host start-up, against `luagent -e ''`",
    "ms",
    21,
    function(side) return (side == 1 and run(1, { "start" }) or rig.time { rig.luagent, "-e", "" }).seconds * 1000 end
  )
  compare("host memory, with the query code loaded", "MB", 5, function(side) return run(side, { "start" }).mb end)
end

function M.stream()
  local events = rig.line '"text_delta"'
  local accented, text = rig.line '^{"type":"assistant".*naïve'
  local ascii = rig.line '^{"type":"assistant".*naive'
  local count = 84000000 // #text
  for _, case in ipairs {
    { "200,000 small stream events", events, 200000 },
    { "84 MB of whole messages, all ASCII", ascii, count },
    { "the same, with accents", accented, count },
  } do
    compare(case[1] .. ", net of start-up", "s", 7, function(side)
      local full = run(side, { "query" }, standing_in(case[2], case[3]))
      assert(full.read >= case[3] * 6, "not all was read")
      return full.seconds - run(side, { "query" }, standing_in(case[2], 0)).seconds
    end)
  end
end

function M.callbacks()
  for _, case in ipairs {
    { "hook", '"hook_callback"' },
    { "permission", '"can_use_tool"' },
    { "tool call", '"tools/call"' },
  } do
    local line, times = rig.line(case[2]), 30000
    compare("host user CPU per " .. case[1], "µs", 5, function(side)
      local full = run(side, { "callbacks" }, standing_in(line, times))
      assert(full.calls == times, "not every callback ran")
      return (full.cpu - run(side, { "callbacks" }, standing_in(line, 0)).cpu) / times * 1e6
    end)
  end
end

function M.list()
  local model <close> = require("luagent.mock").start(
    function(request)
      return request.step < 12
          and { text = ("Some thoughts. "):rep(200), tool = "Bash", input = { command = "ls /usr/bin" } }
        or "Done."
    end
  )
  local id = agent.run("Look around", { mock = model, cwd = rig.folder, allowed_tools = { "Bash" } }).session_id
  local transcript = files.read(agent.exec({ "find", model.home, "-name", id .. ".jsonl" }).stdout:match "[^\n]+")
  for i = 1, 2000 do
    local copy = ("%08d"):format(i) .. id:sub(9)
    rig.write(("stored/projects/-p%d/%s.jsonl"):format(i % 20, copy), (transcript:gsub(id:gsub("%-", "%%-"), copy)))
  end
  compare(("listing 2,000 stored conversations of %d KB"):format(#transcript // 1000), "ms", 7, function(side)
    local listing = run(side, { "list" }, { CLAUDE_CONFIG_DIR = rig.folder .. "/stored" })
    assert(listing.listed == 2000, listing.listed)
    return listing.samples[1] * 1000
  end)
end

function M.hook()
  local rules = {}
  for i = 1, 16 do
    rules[i] = ('"Bash(tool%d run *)", "Bash(git sub%d *)", "Edit(src/part%d/**)"'):format(i, i, i)
  end
  local file = rig.write(
    "guard.lua",
    ('return { policy = require("luagent").policy { allow = { %s, "Bash(git status *)" }, deny = { "Read(.env)" } } }'):format(
      table.concat(rules, ", ")
    )
  )
  local python = rig.write(
    "guard.py",
    'import json, sys\nevent = json.load(sys.stdin)\nprint(json.dumps({"decision": "block"} if "rm" in event["tool_input"]["command"] else {}))\n'
  )
  local event = agent.json.encode {
    hook_event_name = "PreToolUse",
    cwd = rig.folder,
    tool_name = "Bash",
    tool_input = { command = "git status --short && tool3 run tests" },
  }
  local function timed(argv)
    return function() return rig.time(argv, nil, event).seconds * 1000 end
  end
  rig.row(
    "a command hook with 50 rules, against a minimal one in Python",
    "ms",
    rig.medians(101, timed { "/usr/bin/python3", python }, timed { rig.luagent, "hook", file })
  )
end

function M.workers()
  local socket = require("luv").new_tcp()
  socket:bind("127.0.0.1", 0)
  local port = math.tointeger(socket:getsockname().port)
  socket:close()
  local server <close> = dofile "spec/support/redis.lua"(files.parent(rig.write("redis/x", "")), port)
  local function rate(workers, wait, count, size)
    return agent.timeout(600, function()
      local argv = { rig.luagent, "worker", "--queue", server.url, "--jobs", tostring(size) }
      local running = {}
      for i = 1, workers do
        running[i] = agent.spawn(agent.exec, argv, rig.settings { LUAGENT_CLI = rig.standin, WAIT_MS = wait })
      end
      local pool <close> = agent.pool(nil, { queue = server.url })
      agent.sleep(1)
      local started = agent.now()
      for outcome in pool:each(("g"):rep(count):gmatch ".") do
        assert(outcome.ok, outcome.error)
      end
      local seconds = agent.now() - started
      agent.map(running, function(each) each:cancel() end)
      return count / seconds
    end)
  end
  rig.row("1 worker, against 8, at 200 ms a job", "jobs/s", rate(1, "200", 40, 1), rate(8, "200", 320, 1))
  server:call("CONFIG", "RESETSTAT")
  local function cpu()
    return server:call("INFO", "cpu"):gsub("used_cpu_sys:(%S+)%s+used_cpu_user:(%S+).*", "=%1+%2"):match "=(.*)"
  end
  local before = load("return " .. cpu())()
  local fastest = rate(4, nil, 4000, 8)
  print(
    ("With no wait: %.0f jobs/s; Redis spends %.0f µs of CPU on a job."):format(
      fastest,
      (load("return " .. cpu())() - before) / 4000 * 1e6
    )
  )
end

return M
