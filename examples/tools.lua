-- A Lua function as a tool. Its arguments have been checked when it runs.
local agent = require "luagent"
local S = agent.schema

local stock = { bolts = 120, nuts = 8 }

local function count_stock(args)
  if not stock[args.part] then return nil, "there is no such part" end
  return stock[args.part]
end

local schema = S.object { part = S.string() }
local count = agent.tool("count", "How many of a part are in stock", schema, count_stock, { read_only_hint = true })
local store = agent.create_sdk_mcp_server { name = "store", tools = { count } }

local result = agent.run("How many nuts are left?", {
  mcp_servers = { store = store },
  allowed_tools = store:tool_names(),
})
print(result.text)
