--- Attributes a query's tokens and cost to its subagents.
---
--- The CLI reports cost for each model, not for each agent. Claude's prices for the four kinds of token keep
--- the same ratios from model to model, so an agent's share of a model's cost is its share of the weighted tokens.
--- A message has its reply's input tokens, but is sent before the output tokens are known. So the output tokens that a
--- model used beyond the main agent's are shared among its subagents, by how much each one wrote.
local json = require "luagent.base.json"

local M = {}

local TOKEN_KINDS = {
  { in_usage = "input_tokens", in_totals = "inputTokens", price = 1 },
  { in_usage = "output_tokens", in_totals = "outputTokens", price = 5 },
  { in_usage = "cache_read_input_tokens", in_totals = "cacheReadInputTokens", price = 0.1 },
  { in_usage = "cache_creation_input_tokens", in_totals = "cacheCreationInputTokens", price = 1.25 },
}

---@class luagent.TalliedReply
---@field agent luagent.SubagentUsage
---@field model string
---@field usage table<string, integer>
---@field bytes integer Of its content.

---@class luagent.Tally
---@field agents luagent.SubagentUsage[]
---@field by_call table<string, luagent.SubagentUsage> By the id of the tool call that started the agent.
---@field replies table<string, luagent.TalliedReply> By id.
---@field main_output integer The main agent's output tokens, in the results so far.
local Tally = {}
Tally.__index = Tally

---@return luagent.Tally
function M.new() return setmetatable({ agents = {}, by_call = {}, replies = {}, main_output = 0 }, Tally) end

--- Counts a subagent's assistant message. One reply comes as several.
---@param msg table
function Tally:count(msg)
  local id, body = msg.parent_tool_use_id, msg.message or {}
  if not self.by_call[id] then
    self.by_call[id] = {
      tool_use_id = id,
      agent_id = msg.agent_id,
      agent_type = msg.subagent_type,
      description = msg.task_description,
      usage = {},
      cost_usd = 0,
    }
    table.insert(self.agents, self.by_call[id])
  end
  if not body.id then return end
  local reply = self.replies[body.id] or { agent = self.by_call[id], model = body.model or "", bytes = 0 }
  reply.usage = json.copy(body.usage or {})
  reply.bytes = reply.bytes + #json.encode(body.content)
  self.replies[body.id] = reply
end

--- Counts the main agent's part of a turn, from an interim result or the last.
---@param result table
function Tally:count_result(result) self.main_output = self.main_output + ((result.usage or {}).output_tokens or 0) end

--- What each model has used between two of the CLI's running totals.
---@param before? table
---@param after? table
---@return table<string, table<string, number>>
local function used_between(before, after)
  local used = {}
  for name, totals in pairs(after or {}) do
    local earlier, model = (before or {})[name] or {}, name:gsub("%[.*", "")
    used[model] = used[model] or {}
    for key, value in pairs(totals) do
      if type(value) == "number" then used[model][key] = (used[model][key] or 0) + value - (earlier[key] or 0) end
    end
  end
  return used
end

--- The price of one input token of a model.
---@param used table<string, number>
---@return number
local function unit_price(used)
  local weight = 0
  for _, kind in ipairs(TOKEN_KINDS) do
    weight = weight + (used[kind.in_totals] or 0) * kind.price
  end
  return weight > 0 and (used.costUSD or 0) / weight or 0
end

--- Gives each reply its share of its model's output tokens.
---@param used table<string, table<string, number>>
---@param main_model? string
function Tally:share_output(used, main_model)
  local bytes_by_model = {}
  for _, reply in pairs(self.replies) do
    bytes_by_model[reply.model] = (bytes_by_model[reply.model] or 0) + reply.bytes
  end
  local tokens_by_model = {}
  for model, totals in pairs(used) do
    tokens_by_model[model] = (totals.outputTokens or 0) - (model == main_model and self.main_output or 0)
  end
  for _, reply in pairs(self.replies) do
    local tokens_left, bytes_left = math.max(tokens_by_model[reply.model] or 0, 0), bytes_by_model[reply.model]
    reply.usage.output_tokens = tokens_left * reply.bytes // bytes_left
    tokens_by_model[reply.model] = tokens_left - reply.usage.output_tokens
    bytes_by_model[reply.model] = bytes_left - reply.bytes
  end
end

---@param result table
---@param query { usage_before?: table, main_model?: string } The CLI's totals by model when it began, and its own model.
---@return luagent.SubagentUsage[]
function Tally:report(result, query)
  local used = used_between(query.usage_before, result.modelUsage)
  self:count_result(result)
  self:share_output(used, query.main_model)
  for _, reply in pairs(self.replies) do
    local agent, price = reply.agent, unit_price(used[reply.model] or {})
    for _, kind in ipairs(TOKEN_KINDS) do
      local tokens = reply.usage[kind.in_usage] or 0
      agent.usage[kind.in_usage] = (agent.usage[kind.in_usage] or 0) + tokens
      agent.cost_usd = agent.cost_usd + tokens * kind.price * price
    end
  end
  return json.array(self.agents)
end

return M
