--- The runtime's own messages. $LUAGENT_LOG sets the level; the host decides where they go.
local lazy = require "luagent.base.lazy"

local texts = lazy "luagent.base.text"

local M = {}

local RANKS = { debug = 1, info = 2, warn = 3, error = 4, off = 5 }
local threshold = RANKS[os.getenv "LUAGENT_LOG"] or RANKS.warn

--- Where messages go. A host replaces this function.
---@param level string
---@param text string
function M.sink(level, text) io.stderr:write("luagent: ", level, ": ", text, "\n") end

--- Sets the lowest level that is written. An unknown level changes nothing.
---@param level string
---@return boolean known
function M.set_level(level)
  if not RANKS[level] then return false end
  threshold = RANKS[level]
  return true
end

--- Whether messages of a level are written.
---@param level string
---@return boolean
function M.enabled(level) return RANKS[level] >= threshold end

--- Makes the function that logs at a level. It takes the arguments of `string.format`.
---@param level string
---@return fun(format: string, ...: any)
local function writer(level)
  return function(format, ...)
    if M.enabled(level) then M.sink(level, texts.printable(format:format(...))) end
  end
end

M.debug = writer "debug"
M.info = writer "info"
M.warn = writer "warn"
M.error = writer "error"

return M
