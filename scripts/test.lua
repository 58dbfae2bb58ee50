-- luagent test: busted, inside luagent.
local agent = require "luagent"

-- Only --help is handled here. Every other argument is for busted, which reads `arg` itself.
if arg[1] == "--help" then
  agent.args.parse {
    name = "test",
    summary = "Run busted specs, with luagent at hand.",
    { "arguments", "Passed to busted; by default it runs all under spec/.", args = "*" },
  }
end

local found, runner = pcall(require, "busted.runner")
if not found then require("luagent.ui").fail "busted is not installed for Lua 5.4; on Debian, install lua-busted" end
runner { standalone = false }
