-- A Lua function as a tool. Its arguments have been checked when it runs.
local agent = require "luagent"
local S = agent.schema

local stock = { bolts = 120, nuts = 8 }
local count = agent.tool(
  "count",
  "How many of a part are in stock",
  S.object { part = S.string() },
  function(args) return stock[args.part], "there is no such part" end,
  { read_only_hint = true }
)

local store = agent.create_sdk_mcp_server { name = "store", tools = { count } }
print(
  agent.run("How many nuts are left?", { mcp_servers = { store = store }, allowed_tools = store:tool_names() }).text
)
