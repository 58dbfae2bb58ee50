--- `agent.permission`.
local names = require "luagent.names"

require "luagent.options.shapes"

local modes = {}
for mode in require("luagent.typecheck").named["luagent.Mode"].is:gmatch "%a+" do
  modes[mode], modes[names.snake(mode):upper()] = mode, mode
end

return { coerce = require("luagent.verdict").coerce, modes = modes }
