-- A policy that judges each part of a command, with an audit trail.
local agent = require "luagent"

agent.run("List this folder, then delete it all.", {
  policy = agent.policy { allow = { "Read", "Bash(ls *)" }, deny = { "Read(.env)" } },
  audit = function(record)
    if record.event == "before" then print(record.decision .. ": " .. record.guards[1].message) end
  end,
})
