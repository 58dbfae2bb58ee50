--- `agent.permission`.
local lazy = require "luagent.base.lazy"
local names = require "luagent.base.names"
local typecheck = require "luagent.base.typecheck"

local verdicts = lazy "luagent.claude.verdict"

require "luagent.options.shapes"

local modes = {}
for mode in typecheck.named["luagent.Mode"].is:gmatch "%a+" do
  modes[mode], modes[names.snake(mode):upper()] = mode, mode
end

---@class luagent.permission
---@field coerce fun(value: any): luagent.Verdict?
---@field modes table<string, luagent.Mode> Under their own names, and in capitals, as in ACCEPT_EDITS.
local M = { coerce = verdicts.coerce, modes = modes }

return M
