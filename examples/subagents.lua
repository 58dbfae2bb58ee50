-- A subagent on a cheaper model, and what it cost.
local agent = require "luagent"

local scout = {
  description = "Finds things",
  prompt = "Look, and report briefly.",
  tools = { "Read" },
  model = "haiku",
}

local result = agent.run("Have the scout look around.", { agents = { scout = scout } })
for _, subagent in ipairs(result.subagents) do
  print(("%s cost $%.4f"):format(subagent.agent_type, subagent.cost_usd))
end
