-- Stored conversations: name one, fork it, and go on from the fork.
local agent = require "luagent"

local id = agent.run("Suggest a name for a cat.", { tools = {} }).session_id
agent.sessions.rename(id, "Cat names")

local fork_id = agent.sessions.fork(id)
agent.run("Now one for a dog.", { tools = {}, resume = fork_id })

local info = agent.sessions.info(fork_id)
local messages = agent.sessions.messages(fork_id)
print(("%s has %d messages"):format(info.summary, #messages))
