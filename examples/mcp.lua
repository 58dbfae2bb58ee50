-- An external MCP server: here luagent itself, serving examples/agent.lua.
local agent = require "luagent"
local uv = require "luv"

local agent_file = arg[0]:gsub("mcp%.lua$", "agent.lua")
local server = { command = uv.exepath(), args = { "mcp", agent_file }, always_load = true }

local result = agent.run("What is the time?", { mcp_servers = { clock = server }, allowed_tools = { "mcp__clock" } })
print(result.text)
