-- Text as it is written, and what the query cost.
local agent = require "luagent"

for msg in agent.query("Describe Lua in one sentence.", { include_partial_messages = true, tools = {} }) do
  if msg.delta then io.write(msg.delta):flush() end
  if msg.type == "result" then print(("\nCost: $%.4f"):format(msg.cost_usd)) end
end
