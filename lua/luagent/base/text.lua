--- Text that came from elsewhere, made fit for where it goes.
local core = require "luagent.core"
local uv = require "luv"

local M = {}

--- Text that cannot control a terminal: control characters but for tab and newline, and those that reorder
--- text, are shown as escapes.
---@type fun(text: string): string
M.printable = core.printable

---@param text string
---@return string
function M.trim(text)
  local first = text:find "%S"
  return first and text:match(".*%S", first) or ""
end

--- At most `most` bytes of the start, and an ellipsis if there was more. Never cuts a character.
---@param text string
---@param most integer
---@return string
function M.head(text, most)
  if #text <= most then return text end
  return text:sub(1, most + 1):gsub("[^\x80-\xBF][\x80-\xBF]*$", "") .. "…"
end

--- One word for a POSIX shell.
---@param word string
---@return string
function M.quote(word) return word:find "^[%w_./:,+@%%-]+$" and word or "'" .. word:gsub("'", [['\'']]) .. "'" end

--- Now, in ISO 8601 with milliseconds.
---@return string
function M.timestamp()
  local seconds, microseconds = uv.gettimeofday()
  return os.date("!%Y-%m-%dT%H:%M:%S", math.tointeger(seconds)) .. (".%03dZ"):format(microseconds // 1000)
end

return M
