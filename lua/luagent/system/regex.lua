--- Regular expressions as JavaScript and JSON Schema write them, on PCRE2.
local core = require "luagent.core"
local lazy = require "luagent.base.lazy"

local pcre = lazy "rex_pcre2"

local M = {}

-- PCRE2's options UTF, DOLLAR_ENDONLY, ALT_BSUX (\uXXXX) and ALLOW_EMPTY_CLASS.
local FLAGS = 0x80000 | 0x10 | 0x2 | 0x1

--- A function that says whether the expression matches somewhere in a text; or nil and what is wrong with it.
---@param source string
---@return (fun(text: string): boolean)?, string?
function M.compile(source)
  local ok, regex = pcall(pcre.new, source, FLAGS)
  if not ok then return nil, regex end
  return function(text) return regex:find(core.scrub(text)) ~= nil end
end

return M
