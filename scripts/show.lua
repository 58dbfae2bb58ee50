-- luagent show: a bundled script's source.
local agent = require "luagent"

local args = agent.args.parse {
  name = "show",
  summary = "Print a bundled script's source, to read or to copy.",
  { "name", "The script.", choices = agent.bundled.names() },
}

io.write(agent.bundled.source(args.name) or "")
