-- A tool call that waits for approval. `deferred` is plain data, so another process could approve it.
local agent = require "luagent"

local options = {
  hooks = { PreToolUse = { matcher = "Bash", run = function() return agent.defer() end } },
}
local deferred = agent.run("Run `echo deployed`.", options).deferred
print("Waiting: " .. deferred.input.command)

local result = agent.resume_deferred(deferred, agent.allow(), options)
print(result.text)
