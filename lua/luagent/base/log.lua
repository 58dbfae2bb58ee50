--- The runtime's own messages. $LUAGENT_LOG sets the level; the host decides where they go.
local lazy = require "luagent.base.lazy"

local texts = lazy "luagent.base.text"

local M = {}

local ranks = { debug = 1, info = 2, warn = 3, error = 4, off = 5 }
local threshold = ranks[os.getenv "LUAGENT_LOG"] or ranks.warn

---@param level string
---@param text string
function M.sink(level, text) io.stderr:write("luagent: ", level, ": ", text, "\n") end

---@param level string
---@return boolean known
function M.set_level(level)
  threshold = ranks[level] or threshold
  return ranks[level] ~= nil
end

---@param level string
---@return boolean
function M.enabled(level) return ranks[level] >= threshold end

---@param level string
---@return fun(format: string, ...: any)
local function writer(level)
  return function(format, ...)
    if M.enabled(level) then M.sink(level, texts.printable(format:format(...))) end
  end
end

M.debug, M.info, M.warn, M.error = writer "debug", writer "info", writer "warn", writer "error"

return M
