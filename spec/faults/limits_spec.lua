-- Each stated limit: past it, a `limit` error under a cap on memory; below it, the work is done.
local agent = require "luagent"
local h = require "spec.support.helpers"

-- Runs a query in a process that may use 300 MB at most, and returns what it prints.
local function capped(scenario, options)
  local code = ([[
    local agent = require "luagent"
    local options = agent.merge(agent.json.decode(%q), { can_use_tool = function() agent.sleep(0.5) return agent.deny() end })
    local ok, result = pcall(agent.run, "go", options)
    print(ok and result.text or result)]]):format(agent.json.encode((h.fake(scenario, options))))
  return agent.exec(
    { "prlimit", h.sanitized and "--core=0" or "--as=300000000", h.luagent, "-e", code },
    { merge_stderr = true, timeout = 80 }
  ).stdout
end

describe("the limit on", function()
  it(
    "a line",
    function()
      h.contains(
        capped "cli.prompt() local s = ('x'):rep(1 << 16) while true do cli.write(s) end",
        "limit: a line of at least"
      )
    end
  )

  it("callbacks in flight", function()
    local flood =
      "cli.prompt() for _ = 1, %d do cli.request { subtype = 'can_use_tool', tool_name = 'T', input = { a = 1 } } end for _ = 1, %d do cli.read() end cli.result 'all' cli.finish()"
    assert.equal("all\n", capped(flood:format(4000, 4000)))
    h.contains(capped(flood:format(1e6, 1)), "limit: more than 4096 callbacks")
  end)

  it("nesting", function()
    local nested =
      [[cli.prompt() cli.write('{"type":"%s","request_id":"r","x":' .. ("["):rep(%d) .. ("]"):rep(%d) .. '}\n') cli.result "read" cli.finish()]]
    assert.equal("read\n", capped(nested:format("assistant", 990, 990)))
    for _, kind in ipairs { "assistant", "control_request", "other" } do
      h.contains(capped(nested:format(kind, 1e6, 1e6)), "limit: a line from the CLI is nested over 1000 deep")
    end
  end)
end)
