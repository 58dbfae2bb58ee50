-- An external MCP server: here luagent itself, serving examples/agent.lua.
local agent = require "luagent"

local server = {
  command = require("luv").exepath(),
  args = { "mcp", arg[0]:gsub("mcp%.lua$", "agent.lua") .. "" },
  always_load = true,
}
print(agent.run("What is the time?", { mcp_servers = { clock = server }, allowed_tools = { "mcp__clock" } }).text)
