-- luagent's side of each benchmark: luagent ours.lua MODE COUNT [plain]. official.mjs does the same work.
local agent = require "luagent"

local mode, count = arg[1], tonumber(arg[2])
local options = arg[3] and { tools = {}, system_prompt = "Answer.", persist_session = false } or {}
local modes = {}

function modes.start() return { version = agent.query and agent.version } end

function modes.query()
  local read = 0
  for msg in agent.query("go", options) do
    if msg.type == "stream_event" then read = read + #(msg.delta or "") end
    if msg.type == "assistant" then read = read + #(msg.message.content[1].text or "") end
  end
  return { read = read }
end

function modes.batch()
  local pool <close> = agent.pool(options, { size = 2 })
  for outcome in pool:each(("g"):rep(count):gmatch ".") do
    assert(outcome.ok, outcome.error)
  end
  return {}
end

function modes.warm()
  local pool <close> = agent.pool(options, { size = 1 })
  local samples = {}
  for i = 1, count do
    agent.sleep(i == 1 and 1.5 or 0.5)
    local started = agent.now()
    pool:run "go"
    samples[i] = agent.now() - started
  end
  return { samples = samples }
end

function modes.callbacks()
  local S, calls = agent.schema, 0
  local add = agent.tool("add", "Add", S.object { a = S.number(), b = S.number() }, function(args)
    calls = calls + 1
    return args.a + args.b
  end)
  options.mcp_servers = { u = agent.create_sdk_mcp_server { name = "u", tools = { add } } }
  options.hooks = {
    PreToolUse = function(event)
      calls = calls + 1
      return event.tool_input.command and agent.allow()
    end,
  }
  function options.can_use_tool()
    calls = calls + 1
    return agent.allow()
  end
  agent.run("go", options)
  return { calls = calls }
end

function modes.list()
  local started = agent.now()
  local listed = #agent.sessions.list()
  return { listed = listed, samples = { agent.now() - started } }
end

local report, usage = modes[mode](), require("luv").getrusage()
report.cpu = usage.utime.sec + usage.utime.usec / 1e6
report.mb = io.open("/proc/self/status"):read("a"):match "VmHWM:%s*(%d+)" / 1024
print(agent.json.encode(report))
