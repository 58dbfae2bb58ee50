-- An agent file, for `ask --agent`, `chat`, `batch`, `worker`, `hook` and `mcp`.
local agent = require "luagent"

local now = agent.tool("now", "The time, in UTC", {}, function() return os.date "!%H:%M UTC" end)

return {
  mcp_servers = { clock = agent.create_sdk_mcp_server { name = "clock", tools = { now } } },
  policy = agent.policy {
    deny = { "Read(.env)", "Bash(git push --force *)" },
    allow = { "mcp__clock" },
    default = "pass",
  },
}
