-- Each feature at one size and at ten times that. Each row is: the work, the two times, their ratio.
local agent = require "luagent"
local rig = require "rig"

local function list(count, format)
  local items = {}
  for i = 1, count do
    items[i] = format:gsub("#", i)
  end
  return items
end

local function standin(options, line, times)
  return agent.merge(options, { cli_path = rig.standin, env = { LINE = line, TIMES = tostring(times or 0) } })
end

local function message_of(bytes)
  return rig.write(
    "big",
    ('{"type":"assistant","message":{"content":[{"type":"text","text":"%s"}]}}\n'):format(
      ('a \\"line\\" é\\n'):rep(bytes // 15)
    )
  )
end

local function command_of(bytes) return table.concat(list(bytes // 40, "cat src/f#.c | grep -n x > out/#"), "; ") end
local POLICY = '{ allow = { "Bash(cat *)", "Bash(grep *)", "Edit(out/**)" }, deny = { "Read(.env)" } }'

local function hook(policy, command)
  local file = rig.write("sized.lua", ('return { policy = require("luagent").policy %s }'):format(policy))
  local event = agent.json.encode {
    hook_event_name = "PreToolUse",
    cwd = rig.folder,
    tool_name = "Bash",
    tool_input = { command = command },
  }
  return function()
    assert(rig.time({ rig.luagent, "hook", file }, nil, event).hookSpecificOutput.permissionDecision == "allow")
  end
end

local function host(line, times)
  local program = rig.root .. "/build/examples/smallest"
  return function() rig.time({ program, "go" }, { LUAGENT_CLI = rig.standin, LINE = line, TIMES = tostring(times) }) end
end

-- { what, the larger size, a function from a size to the work }
local cases = {
  {
    "script: a message of 20 MB",
    20e6 // 1,
    function(n)
      local options = standin({}, message_of(n), 1)
      return function() agent.run("go", options) end
    end,
  },
  {
    "command: `ask` prints a message of 20 MB",
    20e6 // 1,
    function(n)
      local env = { LUAGENT_CLI = rig.standin, LINE = message_of(n), TIMES = "1" }
      return function() rig.time({ rig.luagent, "ask", "go" }, env) end
    end,
  },
  { "C API: a message of 20 MB", 20e6 // 1, function(n) return host(message_of(n), 1) end },
  { "C API: 200,000 stream events", 200000, function(n) return host(rig.line '"text_delta"', n) end },
  {
    "script: a policy of 5,000 rules, made and used 1,000 times",
    5000,
    function(n)
      local settings = { allow = list(n // 2, "Bash(git sub# *)"), deny = list(n // 2, "Read(secrets/#/*.key)") }
      return function()
        local policy = agent.policy(settings)
        for _ = 1, 1000 do
          assert(policy:check("Bash", { command = ("git sub%d src/a.c"):format(n // 2) }) == "allow")
        end
      end
    end,
  },
  {
    "command: `hook` with 5,000 rules",
    5000,
    function(n)
      return hook(("{ allow = { %s } }"):format(table.concat(list(n, '"Bash(git sub# *)"'), ",")), "git sub7 x")
    end,
  },
  {
    "command: `hook` on a command of 1 MB, in 50,000 parts",
    1000000,
    function(n) return hook(POLICY, command_of(n)) end,
  },
  {
    "command: `hook` on a here-document of 1 MB",
    1000000,
    function(n) return hook(POLICY, "cat > out/x <<E\n" .. ("some $text here\n"):rep(n // 16) .. "E") end,
  },
  {
    "script: 200 tools, made and offered",
    200,
    function(n)
      return function()
        local S = agent.schema
        local tools = agent.map(
          list(n, "t#"),
          function(name) return agent.tool(name, name, S.object { a = S.string(), b = S.array(S.number()) }, type) end
        )
        agent.run("go", standin { mcp_servers = { u = agent.create_sdk_mcp_server { name = "u", tools = tools } } })
      end
    end,
  },
  {
    "script: 200 stand-in sessions at once",
    200,
    function(n)
      local options = standin({}, rig.line '"text_delta"', 100)
      return function()
        agent.map(list(n, "go"), function(prompt) return agent.run(prompt, options) end)
      end
    end,
  },
  {
    "command: `batch` of 20,000 CSV rows on stand-ins",
    20000,
    function(n)
      local input = rig.write("rows.csv", "id,text\n" .. table.concat(list(n, '#,"row #, with ""quotes"""'), "\n"))
      return function()
        os.remove(rig.folder .. "/rows.jsonl")
        rig.time(
          { rig.luagent, "batch", input, "--prompt", "{{text}}", "--output", "rows.jsonl" },
          { LUAGENT_CLI = rig.standin }
        )
      end
    end,
  },
  {
    "command: `mcp` answers 50,000 calls",
    50000,
    function(n)
      local file = rig.write(
        "tools.lua",
        'local a = require "luagent" return { mcp_servers = { u = a.create_sdk_mcp_server { name = "u", tools = { a.tool("t", "", {}, type) } } } }'
      )
      local calls = table.concat(list(n, '{"jsonrpc":"2.0","id":#,"method":"tools/call","params":{"name":"t"}}\n'))
      return function() rig.time({ rig.luagent, "mcp", file }, nil, calls) end
    end,
  },
}

return function()
  print "\n| work | at a tenth | whole | ratio |\n| --- | --- | --- | --- |"
  for _, case in ipairs(cases) do
    local function timed(size)
      local work = case[3](math.tointeger(size))
      return rig.medians(3, function()
        local started = agent.now()
        work()
        return (agent.now() - started) * 1000
      end)
    end
    local small, large = timed(case[2] // 10), timed(case[2])
    print(("| %s | %.0f ms | %.0f ms | %.1f |"):format(case[1], small, large, large / small))
    io.stdout:flush()
  end
end
