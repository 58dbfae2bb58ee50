--- Regular expressions as JavaScript and JSON Schema write them, on PCRE2.
local core = require "luagent.core"
local lazy = require "luagent.base.lazy"

local pcre = lazy "rex_pcre2"

local M = {}

-- The options of PCRE2 that make it read an expression as JavaScript does.
local UTF = 0x80000
local DOLLAR_ENDONLY = 0x10 -- $ does not match before a last newline
local ALT_BSUX = 0x2 -- \uXXXX is a character
local ALLOW_EMPTY_CLASS = 0x1 -- [] and [^] are classes
local FLAGS = UTF | DOLLAR_ENDONLY | ALT_BSUX | ALLOW_EMPTY_CLASS

--- A function that says whether the expression matches somewhere in a text; or nil and what is wrong with it.
---@param source string
---@return (fun(text: string): boolean)? matches
---@return string? problem
function M.compile(source)
  local ok, regex = pcall(pcre.new, source, FLAGS)
  if not ok then return nil, regex end
  -- PCRE2 refuses a text that is not valid UTF-8, so bad bytes are replaced first.
  return function(text) return regex:find(core.scrub(text)) ~= nil end
end

return M
