-- The script that recording.jsonl is a recording of.
local agent = require "luagent"

local SMALL = { disableBundledSkills = true }

local add = agent.tool(
  "add",
  "Adds one",
  agent.schema.object { n = agent.schema.integer() },
  function(args) return args.n + 1 end
)
local options = {
  tools = {},
  system_prompt = "Be brief.",
  mcp_servers = { sums = agent.create_sdk_mcp_server { name = "sums", tools = { add } } },
  allowed_tools = { "mcp__sums" },
  hooks = { PostToolUse = function() return agent.add_context "Checked." end },
  max_budget_usd = 1,
  settings = SMALL,
}
local first = agent.run("add", options)
print(first.text)
print(agent.run("again", agent.merge(options, { continue_conversation = true })).text)

local pool <close> = agent.pool(
  { tools = {}, system_prompt = "Be brief.", persist_session = false, settings = SMALL },
  { budget = 1 }
)
for _, outcome in ipairs(pool:map { "one", "two" }) do
  print(outcome.result.text)
end
