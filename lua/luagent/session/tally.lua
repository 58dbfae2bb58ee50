--- Attributes a query's tokens and cost to its subagents.
---
--- The CLI reports cost for each model, not for each agent. Claude's prices for the four kinds of token keep
--- the same ratios from model to model, so an agent's share of a model's cost is its share of the weighted tokens.
local json = require "luagent.json"

local M = {}

-- { name in a message's usage, name in the result's modelUsage, price relative to input }
local kinds = {
  { "input_tokens", "inputTokens", 1 },
  { "output_tokens", "outputTokens", 5 },
  { "cache_read_input_tokens", "cacheReadInputTokens", 0.1 },
  { "cache_creation_input_tokens", "cacheCreationInputTokens", 1.25 },
}

---@class luagent.Tally
---@field agents table[]
---@field by_call table<string, table> By the id of the tool call that started the agent.
local Tally = {}
Tally.__index = Tally

---@return luagent.Tally
function M.new() return setmetatable({ agents = {}, by_call = {} }, Tally) end

--- Counts a subagent's assistant message. One reply comes as several, and the last has its final usage.
---@param msg table
function Tally:count(msg)
  local id, reply = msg.parent_tool_use_id, msg.message or {}
  if not self.by_call[id] then
    self.by_call[id] = {
      tool_use_id = id,
      agent_id = msg.agent_id,
      agent_type = msg.subagent_type,
      description = msg.task_description,
      replies = {},
    }
    table.insert(self.agents, self.by_call[id])
  end
  if reply.id then self.by_call[id].replies[reply.id] = { model = reply.model, usage = reply.usage or {} } end
end

--- The price of one input token of a model, from the result's totals.
---@param totals? table
---@return number
local function unit_price(totals)
  local weight = 0
  for _, kind in ipairs(kinds) do
    weight = weight + (totals and totals[kind[2]] or 0) * kind[3]
  end
  return totals and weight > 0 and (totals.costUSD or 0) / weight or 0
end

---@param result table
---@return luagent.SubagentUsage[]
function Tally:report(result)
  local models = {}
  for name, totals in pairs(result.modelUsage or {}) do
    models[name:gsub("%[.*", "")] = totals
  end
  for _, agent in ipairs(self.agents) do
    agent.usage, agent.cost_usd = {}, 0
    for _, reply in pairs(agent.replies) do
      for _, kind in ipairs(kinds) do
        local tokens = reply.usage[kind[1]] or 0
        agent.usage[kind[1]] = (agent.usage[kind[1]] or 0) + tokens
        agent.cost_usd = agent.cost_usd + tokens * kind[3] * unit_price(models[reply.model or ""])
      end
    end
    agent.replies = nil
  end
  return json.array(self.agents)
end

return M
