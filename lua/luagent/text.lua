--- Text that came from elsewhere, made fit for where it goes.
local core = require "luagent.core"

local M = {}

--- Text that cannot control a terminal: control characters but for tab and newline, and those that reorder
--- text, are shown as escapes.
---@param text string
---@return string
function M.printable(text)
  ---@param character string
  local function escape(character) return ("\\u{%x}"):format(utf8.codepoint(character)) end
  text = core.scrub(text):gsub("\r\n", "\n"):gsub("[\0-\8\11-\31\127]", escape):gsub("\xC2[\x80-\x9F]", escape)
  return (text:gsub("\xE2\x80[\xAA-\xAE]", escape):gsub("\xE2\x81[\xA6-\xA9]", escape))
end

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
  local seconds, microseconds = require("luv").gettimeofday()
  return os.date("!%Y-%m-%dT%H:%M:%S", math.tointeger(seconds)) .. (".%03dZ"):format(microseconds // 1000)
end

return M
