--- `agent.permission`: the names of the permission modes, and a way to turn a plain table into a verdict.
local lazy = require "luagent.base.lazy"
local names = require "luagent.base.names"
local typecheck = require "luagent.base.typecheck"

local verdicts = lazy "luagent.claude.verdict"

require "luagent.options.shapes" -- declares luagent.Mode

local modes = {}
for mode in typecheck.named["luagent.Mode"].is:gmatch "%a+" do
  modes[mode] = mode
  modes[names.snake(mode):upper()] = mode
end

local M = { coerce = verdicts.coerce }

--- Each permission mode under its own name, and in capitals, as in ACCEPT_EDITS.
---@type table<string, luagent.Mode>
M.modes = modes

return M
