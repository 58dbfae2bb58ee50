--- `luagent.mock`: a scripted model that the real CLI talks to.
local mock = require "luagent.kit.mock"

return {
  start = mock.start,
}
