--- Text that came from elsewhere, made fit for where it goes.
local core = require "luagent.core"
local uv = require "luv"

local M = {}

--- Makes text safe to show in a terminal. Control characters other than tab and newline are shown as escapes, and so
--- are the characters that reorder text.
---@type fun(text: string): string
M.printable = core.printable

--- The text without the white space at its ends.
---@param text string
---@return string
function M.trim(text)
  local first = text:find "%S"
  if not first then return "" end
  return text:match(".*%S", first)
end

--- At most `max_bytes` of the start, and an ellipsis if there was more. Never cuts a character.
---@param text string
---@param max_bytes integer
---@return string
function M.head(text, max_bytes)
  if #text <= max_bytes then return text end
  -- Take one byte too many, then drop the last UTF-8 character, whether it is whole or not.
  local kept = text:sub(1, max_bytes + 1):gsub("[^\x80-\xBF][\x80-\xBF]*$", "")
  return kept .. "…"
end

--- Quotes one word for a POSIX shell.
---@param word string
---@return string quoted The word itself, if it needs no quotes.
function M.quote(word)
  local is_plain = word:find "^[%w_./:,+@%%-]+$"
  if is_plain then return word end
  local escaped = word:gsub("'", [['\'']])
  return "'" .. escaped .. "'"
end

--- The current time in UTC, in ISO 8601 with milliseconds.
---@return string
function M.timestamp()
  local seconds, microseconds = uv.gettimeofday()
  return os.date("!%Y-%m-%dT%H:%M:%S", math.tointeger(seconds)) .. (".%03dZ"):format(microseconds // 1000)
end

return M
