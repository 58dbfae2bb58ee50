--- `luagent.ui`: output and questions for scripts. No text that goes through here can control the terminal.
local core = require "luagent.core"
local indicators = require "luagent.kit.terminal.indicators"
local lazy = require "luagent.base.lazy"
local questions = require "luagent.kit.terminal.questions"
local screen = require "luagent.kit.terminal.screen"
local tables = require "luagent.base.tables"
local task = require "luagent.task"

local builtin = lazy "luagent.claude.tools"
local preview = lazy "luagent.claude.preview"

---@class luagent.ui: luagent.ui.questions
local M = tables.merge(questions)

M.fit = screen.fit
M.columns = screen.columns
M.dollars = indicators.dollars
M.duration = indicators.duration
M.spinner = indicators.spinner
M.progress = indicators.progress

-- The width that a note on a query's activity is cut to, where stderr is not a terminal.
local ACTIVITY_COLUMNS = 200

--- Writes a line of the answer, to stdout. Raises an `io` error if stdout cannot be written.
---@param line any Converted with `tostring`.
---@param style? "bold"|"dim"|"red"|"green"|"yellow"|"cyan" Used only on a terminal.
function M.print(line, style) screen.put("stdout", screen.paint(style, line) .. "\n") end

--- Writes a line that is not the answer, to stderr.
---@param line any Converted with `tostring`.
---@param style? "bold"|"dim"|"red"|"green"|"yellow"|"cyan" Used only on a terminal.
function M.note(line, style) screen.put("stderr", screen.paint(style, line, "stderr") .. "\n") end

---@param character string
---@return string
local function json_escape(character) return ("\\u%04x"):format(utf8.codepoint(character)) end

--- Writes a value to stdout, as one line of JSON. Raises an `io` error if stdout cannot be written.
---@param value any Anything that `agent.json.encode` takes.
function M.json(value)
  -- JSON allows the C1 controls and DEL unescaped, but a terminal would act on them.
  local line = core.encode(value):gsub("\xC2[\x80-\x9F]", json_escape):gsub("\127", json_escape)
  screen.put("stdout", line .. "\n")
end

--- Ends the script with a message on stderr and exit code 1.
---@param problem any A message, or an error.
function M.fail(problem)
  local script = arg and arg[0] or ""
  M.note(("luagent %s: %s"):format(script, problem), "red")
  os.exit(1)
end

--- A row's cells as strings. A hole is an empty cell.
---@param row any[]
---@return string[]
local function cells_of(row)
  local last = math.max(0, table.unpack(tables.keys(row)))
  local cells = {}
  for i = 1, last do
    cells[i] = row[i] == nil and "" or tostring(row[i])
  end
  return cells
end

---@param rows string[][]
---@return integer[]
local function column_widths(rows)
  local widths = {}
  for _, row in ipairs(rows) do
    for i, cell in ipairs(row) do
      local _, width = screen.fit(cell)
      widths[i] = math.max(widths[i] or 0, width)
    end
  end
  return widths
end

--- Prints rows in columns. On a terminal, the last column is cut to fit.
--- Raises an `io` error if stdout cannot be written.
---@param rows any[][] Each cell is converted with `tostring`; nil is an empty one.
---@param header? string[] The columns' titles.
function M.table(rows, header)
  local lines = tables.map(tables.join({ header }, rows), cells_of)
  local widths = column_widths(lines)
  for number, cells in ipairs(lines) do
    local padded = {}
    for i, cell in ipairs(cells) do
      local shown, width = screen.fit(cell)
      local padding = i < #cells and widths[i] - width or 0
      padded[i] = shown .. (" "):rep(padding)
    end
    local line = screen.fit(table.concat(padded, "  "), screen.columns())
    local is_header = header and number == 1
    M.print(line, is_header and "bold" or nil)
  end
end

--- Writes a query's text to stdout, so that what is there ends with exactly its answer.
---@class luagent.AnswerWriter
---@field shown string[] The answer so far.
---@field live boolean Whether it writes deltas. A pipe could not be told that one is withdrawn, so it gets whole blocks.
---@field mid_line boolean Whether the last line written is not finished.
local AnswerWriter = {}
AnswerWriter.__index = AnswerWriter

---@param piece string
function AnswerWriter:write(piece)
  if piece == "" then return end
  table.insert(self.shown, piece)
  self.mid_line = piece:sub(-1) ~= "\n"
  screen.put("stdout", screen.paint(nil, piece))
end

function AnswerWriter:end_line()
  if self.mid_line then screen.put("stdout", "\n") end
  self.mid_line = false
end

--- Starts the answer again, below what was written.
---@param kept string The start of the answer that is still valid.
function AnswerWriter:start_over(kept)
  self:end_line()
  M.note("(The reply was cut off or replaced. The answer starts again here.)", "yellow")
  self.shown = {}
  self:write(kept)
end

--- Writes whatever is needed for the output to end with the final answer.
---@param answer string
function AnswerWriter:catch_up(answer)
  local shown = table.concat(self.shown)
  if answer:sub(1, #shown) ~= shown then return self:start_over(answer) end
  self:write(answer:sub(#shown + 1))
end

--- Whether a message is the result of a completed turn whose answer is text.
---@param msg luagent.Message
---@return boolean
local function is_text_result(msg)
  return msg.type == "result" and msg.status == "completed" and msg.structured_output == nil and msg.text ~= ""
end

--- Writes what a message adds to the main agent's answer.
---@param msg luagent.Message
function AnswerWriter:take(msg)
  if msg.parent_tool_use_id then return end
  if msg.starts_answer then
    self:end_line()
    self.shown = {}
  end
  if self.live and msg.delta then
    self:write(msg.delta)
  elseif self.live and msg.type == "text_withdrawn" then
    self:start_over(table.concat(self.shown):sub(1, -#msg.text - 1))
  elseif not self.live and msg.type == "assistant" and not msg.error then
    self:write(msg.text)
  elseif is_text_result(msg) then
    self:catch_up(msg.text)
  end
  if msg.type == "assistant" and msg.tool_uses[1] then self:end_line() end
end

--- Writes one line on stderr, cut to fit.
---@param line string
---@param style "red"|"yellow"|"cyan"
local function note_activity(line, style)
  local columns = screen.columns "stderr" or ACTIVITY_COLUMNS
  M.note(screen.fit(line, columns - 1), style)
end

---@param msg luagent.Message
local function show_tool_calls(msg)
  local bullet = msg.parent_tool_use_id and "  • " or "• "
  for _, call in ipairs(msg.tool_uses) do
    if call.name ~= builtin.OUTPUT then note_activity(bullet .. preview.brief(call.name, call.input or {}), "cyan") end
  end
end

---@param content any The content of a tool result that is an error.
---@return string
local function failure_reason(content)
  if type(content) ~= "string" then return "it failed" end
  return (content:gsub("^PreToolUse:%S+ hook error: ", ""))
end

---@param msg luagent.Message
local function show_failed_tools(msg)
  for _, result in ipairs(msg.tool_results) do
    if result.is_error then note_activity("  ✗ " .. failure_reason(result.content), "red") end
  end
end

---@param msg luagent.Message
local function show_retry(msg)
  local reason = msg.error ~= "unknown" and msg.error or msg.error_status
  if reason then
    note_activity(("The API says %s; trying again."):format(reason), "yellow")
  else
    note_activity("The connection broke; trying again.", "yellow")
  end
end

--- Shows a message's tool calls, failed tools and retries on stderr.
---@param msg luagent.Message
local function show_activity(msg)
  if msg.type == "assistant" then
    show_tool_calls(msg)
  elseif msg.type == "user" then
    show_failed_tools(msg)
  elseif msg.subtype == "api_retry" then
    show_retry(msg)
  end
end

--- Shows a query as it runs: the agent's text on stdout, and its tool calls on stderr.
--- Raises whatever the query does, and an `io` error if stdout cannot be written.
---@param stream luagent.Stream It is read to its end, and closed.
---@param settings? { text?: boolean } `text = false` shows only the tool calls.
---@return luagent.Result result The query's result.
function M.render(stream, settings)
  local _ <close> = stream
  local _ <close> = M.spinner "Working"
  local wants_text = not (type(settings) == "table" and settings.text == false)
  local has_deltas = stream.answer ~= nil and stream.answer.streamed
  local writer = { shown = {}, mid_line = false, live = has_deltas and screen.is_terminal "stdout" }
  setmetatable(writer, AnswerWriter)
  local _ <close> = task.defer(function() pcall(writer.end_line, writer) end)
  for msg in stream do
    if wants_text then writer:take(msg) end
    show_activity(msg)
  end
  return stream.result
end

return M
