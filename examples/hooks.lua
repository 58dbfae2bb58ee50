-- A hook that keeps card numbers from the model. If it failed, the whole output would be withheld.
local agent = require "luagent"

local function redact(event) return agent.replace_output((event.tool_response.stdout:gsub(("%d"):rep(16), "[card]"))) end

print(
  agent.run(
    "Run `echo 4111111111111111` and repeat its output.",
    { hooks = { PostToolUse = { matcher = "Bash", run = redact } } }
  ).text
)
