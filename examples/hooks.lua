-- A hook that keeps card numbers from the model. If it failed, the whole output would be withheld.
local agent = require "luagent"

local CARD_NUMBER = ("%d"):rep(16)

local function redact(event)
  local redacted = event.tool_response.stdout:gsub(CARD_NUMBER, "[card]")
  return agent.replace_output(redacted)
end

local result = agent.run("Run `echo 4111111111111111` and repeat its output.", {
  hooks = { PostToolUse = { matcher = "Bash", run = redact } },
})
print(result.text)
