--- The terminal: colour, width, and one line of status that stays below all else that is written.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local log = require "luagent.base.log"
local text = require "luagent.base.text"
local uv = require "luv"

local M = {}

local styles = { bold = 1, dim = 2, red = 31, green = 32, yellow = 33, cyan = 36 }
local streams = { stdout = 1, stderr = 2 }

---@param stream "stdout"|"stderr"
---@return boolean
function M.is_terminal(stream) return uv.guess_handle(streams[stream]) == "tty" and os.getenv "TERM" ~= "dumb" end

local live = M.is_terminal "stderr"
local status, drawn = nil, false

--- The stream whose last line on the terminal is not finished.
---@type string|false
local mid_line = false

--- What waits to be written while a question is on the screen.
---@type [string, string][]?
local held

---@param stream? "stdout"|"stderr"
---@return integer? Nil if it is not a terminal.
function M.columns(stream) return core.columns(streams[stream or "stdout"]) end

--- Text made safe for a terminal, and coloured if the stream is one.
---@param style? "bold"|"dim"|"red"|"green"|"yellow"|"cyan"
---@param content any
---@param stream? "stdout"|"stderr"
---@return string
function M.paint(style, content, stream)
  content = text.printable(tostring(content))
  local coloured = style and (os.getenv "NO_COLOR" or "") == "" and M.is_terminal(stream or "stdout")
  return coloured and ("\27[%dm"):format(styles[style]) .. content .. "\27[0m" or content
end

--- One safe line of at most this many columns, and how many it takes.
---@param content any
---@param columns? integer
---@return string, integer
function M.fit(content, columns)
  local line = text.printable(tostring(content)):gsub("[\t\n]+", " ")
  local kept, width = core.fit(line, columns or math.maxinteger)
  if #kept == #line then return kept, width end
  kept, width = core.fit(line, math.max((columns or 1) - 1, 0))
  return kept .. "…", width + 1
end

local function draw()
  local shown = live and not held and not mid_line and status and M.fit(status, (M.columns "stderr" or 80) - 1)
  if drawn or shown then io.stderr:write("\r\27[K", shown or "") end
  drawn = shown ~= nil and shown ~= false
end

---@param line? string
function M.status(line)
  status = line
  draw()
end

--- Writes bytes as they are, above the status.
---@param stream "stdout"|"stderr"
---@param bytes string
function M.put(stream, bytes)
  if bytes == "" then return end
  if held and M.is_terminal(stream) then return table.insert(held, { stream, bytes }) end
  if drawn then io.stderr:write "\r\27[K" end
  if mid_line and mid_line ~= stream and M.is_terminal(stream) then io.stderr:write "\n" end
  drawn = false
  local ok, problem = io[stream]:write(bytes)
  if ok then
    ok, problem = io[stream]:flush()
  end
  if M.is_terminal(stream) then mid_line = bytes:sub(-1) ~= "\n" and stream end
  if not ok and stream == "stdout" then errors.raise("io", "cannot write to stdout: %s", problem) end
  draw()
end

--- Keeps the screen for a question, until the function that it returns is called.
---@return fun()
function M.hold()
  if mid_line then io.stderr:write "\n" end
  held, mid_line = {}, false
  draw()
  return function()
    local waiting = held or {}
    held = nil
    for _, each in ipairs(waiting) do
      M.put(each[1], each[2])
    end
    draw()
  end
end

local sink = log.sink
local function above_status(level, message)
  if drawn then io.stderr:write "\r\27[K" end
  drawn = false
  sink(level, message)
end
log.sink = above_status

return M
