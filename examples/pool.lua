-- Many separate conversations on two processes.
local agent = require "luagent"

local pool <close> = agent.pool({ tools = {} }, { size = 2, budget = 0.50 })
for _, outcome in ipairs(pool:map { "Say one", "Say two", "Say three" }) do
  local text = outcome.ok and outcome.result.text or outcome.error.message
  print(outcome.id .. ": " .. text)
end
