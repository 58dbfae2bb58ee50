-- luagent manual: the man page and shell completion, from what the scripts declare.
local agent = require "luagent"

local args = agent.args.parse {
  name = "manual",
  summary = "Print the man page, or completion for a shell.",
  { "kind", "Which of them.", choices = { "man", "bash", "zsh", "fish" } },
}

io.write(args.kind == "man" and agent.bundled.manual() or agent.bundled.completion(args.kind))
