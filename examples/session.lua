-- Several turns in one process, with a change of model between them.
local agent = require "luagent"

local session <close> = agent.session { tools = {} }
session:run "Remember the number 7."
session:set_model "haiku"
print(session:run("Which number was it?").text)
