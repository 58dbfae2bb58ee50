-- luagent manual: the man page and shell completion, from what the scripts declare.
local agent = require "luagent"

local args = agent.args.parse {
  name = "manual",
  summary = "Print the man page, or completion for a shell.",
  { "kind", "Which of them.", choices = { "man", "bash", "zsh", "fish" } },
}

if args.kind == "man" then
  io.write(agent.bundled.manual())
else
  io.write(agent.bundled.completion(args.kind))
end
