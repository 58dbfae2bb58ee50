--- `luagent.testing`: helpers for the specs of your own agents.
local testing = require "luagent.kit.testing"

return {
  tool = testing.tool,
  hook = testing.hook,
  decide = testing.decide,
  run = testing.run,
  check_store = testing.check_store,
}
