--- The terminal: colour, width, and one line of status that stays below all else that is written.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local log = require "luagent.base.log"
local text = require "luagent.base.text"
local uv = require "luv"

local M = {}

local STYLE_CODES = { bold = 1, dim = 2, red = 31, green = 32, yellow = 33, cyan = 36 }
local DESCRIPTORS = { stdout = 1, stderr = 2 }
local CLEAR_LINE = "\r\27[K"

--- The width to assume where the terminal gives none.
M.DEFAULT_COLUMNS = 80

--- Whether a stream is a terminal that takes escape sequences.
---@param stream "stdout"|"stderr"
---@return boolean
function M.is_terminal(stream) return uv.guess_handle(DESCRIPTORS[stream]) == "tty" and os.getenv "TERM" ~= "dumb" end

local has_status_line = M.is_terminal "stderr"
local status ---@type string?
local is_status_drawn = false

--- The stream whose last line on the terminal is not finished.
---@type string?
local mid_line_stream

--- The output that waits while a question is on the screen; nil when none is.
---@type { stream: "stdout"|"stderr", bytes: string }[]?
local held

--- The width of the terminal.
---@param stream? "stdout"|"stderr" By default, stdout.
---@return integer? columns Nil if the stream is not a terminal.
function M.columns(stream) return core.columns(DESCRIPTORS[stream or "stdout"]) end

--- Text made safe for a terminal, and coloured if the stream is one.
---@param style? "bold"|"dim"|"red"|"green"|"yellow"|"cyan"
---@param content any
---@param stream? "stdout"|"stderr"
---@return string
function M.paint(style, content, stream)
  content = text.printable(tostring(content))
  local coloured = style and (os.getenv "NO_COLOR" or "") == "" and M.is_terminal(stream or "stdout")
  if not coloured then return content end
  return ("\27[%dm"):format(STYLE_CODES[style]) .. content .. "\27[0m"
end

--- Makes text into one line that is safe for a terminal, and cuts it to fit.
---@param content any Converted with `tostring`.
---@param columns? integer The most that it may take; no limit by default.
---@return string line Ends in an ellipsis if it was cut.
---@return integer width The columns that it takes.
function M.fit(content, columns)
  local line = text.printable(tostring(content)):gsub("[\t\n]+", " ")
  local kept, width = core.fit(line, columns or math.maxinteger)
  if #kept == #line then return kept, width end
  kept, width = core.fit(line, math.max((columns or 1) - 1, 0))
  return kept .. "…", width + 1
end

local function erase_status()
  if is_status_drawn then io.stderr:write(CLEAR_LINE) end
  is_status_drawn = false
end

--- Draws the status, or erases it if there is none or its line is in use.
local function draw_status()
  local can_draw = has_status_line and not held and not mid_line_stream
  if not (can_draw and status) then return erase_status() end
  local line = M.fit(status, (M.columns "stderr" or M.DEFAULT_COLUMNS) - 1)
  io.stderr:write(CLEAR_LINE, line)
  is_status_drawn = true
end

--- Sets the status line.
---@param line? string Nil clears it.
function M.status(line)
  status = line
  draw_status()
end

--- Writes bytes as they are, above the status.
---@param stream "stdout"|"stderr"
---@param bytes string
function M.put(stream, bytes)
  if bytes == "" then return end
  local is_terminal = M.is_terminal(stream)
  if held and is_terminal then
    table.insert(held, { stream = stream, bytes = bytes })
    return
  end
  erase_status()
  if is_terminal and mid_line_stream and mid_line_stream ~= stream then io.stderr:write "\n" end
  local ok, problem = io[stream]:write(bytes)
  if ok then
    ok, problem = io[stream]:flush()
  end
  if is_terminal then mid_line_stream = bytes:sub(-1) ~= "\n" and stream or nil end
  if not ok and stream == "stdout" then errors.raise("io", "cannot write to stdout: %s", problem) end
  draw_status()
end

--- Holds back all output to the terminal, so that a question has the screen to itself.
---@return fun() release Writes what was held back.
function M.hold()
  if mid_line_stream then io.stderr:write "\n" end
  mid_line_stream = nil
  held = {}
  draw_status()
  return function()
    local waiting = held or {}
    held = nil
    for _, output in ipairs(waiting) do
      M.put(output.stream, output.bytes)
    end
    draw_status()
  end
end

-- Log lines go to stderr too, so the status is erased before each.
local write_log = log.sink

---@param level string
---@param message string
local function log_above_status(level, message)
  erase_status()
  write_log(level, message)
end
log.sink = log_above_status

return M
