-- Stored conversations: name one, fork it, and go on from the fork.
local agent = require "luagent"

local id = agent.run("Suggest a name for a cat.", { tools = {} }).session_id
agent.sessions.rename(id, "Cat names")
local fork = agent.sessions.fork(id)
agent.run("Now one for a dog.", { tools = {}, resume = fork })
print(("%s has %d messages"):format(agent.sessions.info(fork).summary, #agent.sessions.messages(fork)))
