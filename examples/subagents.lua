-- A subagent on a cheaper model, and what it cost.
local agent = require "luagent"

local scout =
  { description = "Finds things", prompt = "Look, and report briefly.", tools = { "Read" }, model = "haiku" }
for _, each in ipairs(agent.run("Have the scout look around.", { agents = { scout = scout } }).subagents) do
  print(("%s cost $%.4f"):format(each.agent_type, each.cost_usd))
end
