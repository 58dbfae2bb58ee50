-- luagent mcp: an agent file's tools and resources, for any MCP client.
local agent = require "luagent"

local args = agent.args.parse {
  name = "mcp",
  summary = "Serve an agent file's tools and resources to an MCP client, on stdin and stdout.",
  details = "The client decides which calls to make, so the file's hooks and policy do not apply.",
  { "file", "The agent file." },
  { "--server NAME", "Serve only this one of its servers." },
}

agent.serve.mcp(args.file, { server = args.server })
