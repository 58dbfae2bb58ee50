--- `agent.permission`.
local names = require "luagent.names"

require "luagent.options.shapes"

local modes = {}
for mode in require("luagent.typecheck").named["luagent.Mode"].is:gmatch "%a+" do
  modes[mode], modes[names.snake(mode):upper()] = mode, mode
end

---@class luagent.permission
---@field coerce fun(value: any): luagent.Verdict?
---@field modes table<string, luagent.Mode> Under their own names, and in capitals, as in ACCEPT_EDITS.
local M = { coerce = require("luagent.verdict").coerce, modes = modes }

return M
