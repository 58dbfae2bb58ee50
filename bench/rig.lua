-- What the benchmarks share: a scripted model, lines of the real CLI's, and ways to time things.
local agent = require "luagent"
local files = require "luagent.system.files"
local uv = require "luv"

local rig = { root = uv.cwd(), luagent = uv.exepath(), folder = files.scratch_folder "bench" }
rig.standin = rig.root .. "/bench/standin.lua"
rig.model = require("luagent.mock").start(function() return "An answer." end, { keep = false })
require("luagent.task").own { close = function() files.remove(rig.folder) end }

function rig.median(samples)
  table.sort(samples)
  return (samples[(#samples + 1) // 2] + samples[#samples // 2 + 1]) / 2
end

function rig.write(name, text)
  files.make_folder(files.parent(rig.folder .. "/" .. name))
  io.open(rig.folder .. "/" .. name, "wb"):write(text):close()
  return rig.folder .. "/" .. name
end

function rig.settings(env, more)
  return agent.merge({
    cwd = rig.folder,
    clear_env = true,
    env = agent.merge(rig.model.env, { LUAGENT_CLI = os.getenv "LUAGENT_CLI" }, env),
  }, more)
end

-- Runs a command. Returns the JSON that it printed, with the `seconds` that it took.
function rig.time(argv, env, stdin)
  local started = agent.now()
  local ran = agent.exec(argv, rig.settings(env, { stdin = stdin }))
  local seconds = agent.now() - started
  assert(ran.ok, ran.stderr)
  local report = agent.json.try_decode(ran.stdout)
  return agent.merge(type(report) == "table" and report or nil, { seconds = seconds })
end

-- The medians of what each function returns, with their runs taken in turns.
function rig.medians(runs, ...)
  local sides, samples = { ... }, {}
  for run = 1, runs do
    for i, measure in ipairs(sides) do
      samples[i] = samples[i] or {}
      samples[i][run] = measure()
    end
  end
  return table.unpack(agent.map(samples, rig.median))
end

-- Two long replies and one of each callback, on the real CLI. Returns the first raw line with each pattern, as files.
local captured
function rig.line(pattern)
  if not captured then
    local prose = ('The parser reads "a line", then\n\treturns it; naïve callers free(it) twice. '):rep(110)
    local tools = {
      { tool = "Bash", input = { command = "touch build/stamp", description = "Mark the build" } },
      { tool = "mcp__u__add", input = { a = 2, b = 3 } },
    }
    local model <close> = require("luagent.mock").start {
      { text = { "A few ", "words" }, tools = tools },
      { text = prose, tool = "mcp__u__add" },
      (prose:gsub("ï", "i")),
    }
    local tee =
      rig.write("tee", ('#!/bin/sh\n"%s" "$@" | tee "%s/captured"\n'):format(os.getenv "LUAGENT_CLI", rig.folder))
    uv.fs_chmod(tee, tonumber("755", 8))
    agent.run("go", {
      mock = model,
      cwd = rig.folder,
      cli_path = tee,
      include_partial_messages = true,
      hooks = { PreToolUse = function() end },
      can_use_tool = function() return agent.allow() end,
      mcp_servers = {
        u = agent.create_sdk_mcp_server { name = "u", tools = { agent.tool("add", "", {}, function() return 5 end) } },
      },
    })
    captured = files.read(rig.folder .. "/captured")
  end
  for line in captured:gmatch "[^\n]+\n" do
    if line:find(pattern) then return rig.write(agent.hash(pattern), line), line end
  end
  error("the CLI wrote no line with " .. pattern)
end

function rig.row(what, unit, theirs, ours)
  print(
    ("| %s | %.4g %s | %.4g %s | %.2fx |"):format(
      what,
      theirs,
      unit,
      ours,
      unit,
      unit == "jobs/s" and ours / theirs or theirs / ours
    )
  )
  io.stdout:flush()
end

return rig
