--- `luagent.ui`: output and questions for scripts. No text that goes through here can control the terminal.
local core = require "luagent.core"
local lazy = require "luagent.base.lazy"
local questions = require "luagent.kit.terminal.questions"
local screen = require "luagent.kit.terminal.screen"
local tables = require "luagent.base.tables"
local task = require "luagent.task"

local preview = lazy "luagent.claude.preview"

---@class luagent.ui: luagent.ui.questions
local M = tables.merge(questions)

M.fit, M.columns = screen.fit, screen.columns

--- Writes a line of the answer, to stdout.
---@param line any
---@param style? "bold"|"dim"|"red"|"green"|"yellow"|"cyan"
function M.print(line, style) screen.put("stdout", screen.paint(style, line) .. "\n") end

--- Writes a line that is not the answer, to stderr.
---@param line any
---@param style? "bold"|"dim"|"red"|"green"|"yellow"|"cyan"
function M.note(line, style) screen.put("stderr", screen.paint(style, line, "stderr") .. "\n") end

--- Writes a value to stdout, as one line of JSON.
---@param value any
function M.json(value)
  local function escape(character) return ("\\u%04x"):format(utf8.codepoint(character)) end
  screen.put("stdout", core.encode(value):gsub("\xC2[\x80-\x9F]", escape):gsub("\127", escape) .. "\n")
end

--- Ends the script with a message and exit code 1.
---@param problem any
function M.fail(problem)
  M.note(("luagent %s: %s"):format(arg and arg[0] or "", problem), "red")
  os.exit(1)
end

---@param usd number
---@return string
function M.dollars(usd) return (usd > 0 and usd < 0.1 and "$%.4f" or "$%.2f"):format(usd) end

---@param seconds number
---@return string
function M.duration(seconds)
  seconds = math.ceil(seconds)
  if seconds < 60 then return seconds .. "s" end
  return seconds < 3600 and ("%dm%02ds"):format(seconds // 60, seconds % 60)
    or ("%dh%02dm"):format(seconds // 3600, seconds // 60 % 60)
end

--- Something on the status line, until it is closed. It shows only on a terminal.
---@class luagent.Indicator
---@field label string
---@field done integer For a progress bar; set it, or use `advance`.
---@field cost_usd? number
---@field ticker? luagent.Task
---@field disown fun()
local Indicator = {}
Indicator.__index = Indicator

function Indicator:close()
  if self.ticker then self.ticker:cancel() end
  self.ticker = nil
  self.disown()
  screen.status(nil)
end
Indicator.__close = Indicator.close

--- Counts one more as done.
---@param cost_usd? number
function Indicator:advance(cost_usd)
  self.done, self.cost_usd = self.done + 1, cost_usd and (self.cost_usd or 0) + cost_usd or self.cost_usd
end

---@param fields table
---@param render fun(self: luagent.Indicator, tick: integer): string
---@return luagent.Indicator
local function indicator(fields, render)
  local self = setmetatable(fields, Indicator)
  self.disown = task.own(self)
  self.ticker = screen.is_terminal "stderr"
      and task.start({}, function()
        for tick = 0, math.maxinteger do
          screen.status(render(self, tick))
          task.sleep(0.1)
        end
      end)
    or nil
  return self
end

local frames = { "⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏" }

--- A spinner, whose `label` may be changed.
---@param label string
---@return luagent.Indicator
function M.spinner(label)
  return indicator({ label = label }, function(self, tick) return frames[tick % #frames + 1] .. " " .. self.label end)
end

--- A progress bar, with the cost and the time left.
---@param total integer
---@param done? integer How many were done before, which say nothing about the pace.
---@return luagent.Indicator
function M.progress(total, done)
  local started, first = core.now(), done or 0
  return indicator({ label = "", done = first }, function(self)
    local parts = { ("%d/%d"):format(self.done, total) }
    parts[#parts + 1] = self.cost_usd and M.dollars(self.cost_usd)
    parts[#parts + 1] = self.done > first
        and M.duration((core.now() - started) / (self.done - first) * (total - self.done)) .. " left"
      or nil
    parts[#parts + 1] = self.label ~= "" and self.label or nil
    local line = table.concat(parts, "  ")
    local room = math.min(
      (screen.columns "stderr" or 80) - math.max(select(2, screen.fit(line)), 2 * #tostring(total) + 22) - 3,
      40
    )
    local full = total > 0 and room * math.min(self.done, total) // total or room
    return room < 5 and line or ("█"):rep(full) .. ("░"):rep(room - full) .. "  " .. line
  end)
end

--- Prints rows in columns. On a terminal, the last column is cut to fit.
---@param rows any[][]
---@param header? string[]
function M.table(rows, header)
  local widths = {}
  rows = tables.map(tables.join({ header }, rows), function(row)
    local cells = {}
    for i = 1, math.max(0, table.unpack(tables.keys(row))) do
      cells[i] = row[i] == nil and "" or tostring(row[i])
    end
    return cells
  end)
  for _, row in ipairs(rows) do
    for i, cell in ipairs(row) do
      widths[i] = math.max(widths[i] or 0, select(2, screen.fit(cell)))
    end
  end
  for number, row in ipairs(rows) do
    local cells = {}
    for i, cell in ipairs(row) do
      local shown, width = screen.fit(cell)
      cells[i] = shown .. (" "):rep(i < #row and widths[i] - width or 0)
    end
    M.print(screen.fit(table.concat(cells, "  "), screen.columns()), header and number == 1 and "bold" or nil)
  end
end

--- Writes a query's text to stdout, so that what is there ends with exactly its answer.
---@class luagent.AnswerWriter
---@field shown string[] The answer so far.
---@field live boolean Whether it writes deltas. A pipe could not be told that one is withdrawn, so it gets whole blocks.
---@field mid_line boolean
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
---@param kept string What still holds of it.
function AnswerWriter:start_over(kept)
  self:end_line()
  M.note("(The reply was cut off or replaced. The answer starts again here.)", "yellow")
  self.shown = {}
  self:write(kept)
end

--- Makes what was written end with this.
---@param answer string
function AnswerWriter:catch_up(answer)
  local shown = table.concat(self.shown)
  if answer:sub(1, #shown) ~= shown then return self:start_over(answer) end
  self:write(answer:sub(#shown + 1))
end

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
  elseif msg.type == "result" and msg.status == "completed" and msg.structured_output == nil and msg.text ~= "" then
    self:catch_up(msg.text)
  end
  if msg.type == "assistant" and msg.tool_uses[1] then self:end_line() end
end

--- Tells on stderr of a message's tool calls, failed tools and retries.
---@param msg luagent.Message
local function show_activity(msg)
  local function aside(line, style) M.note(screen.fit(line, (screen.columns "stderr" or 200) - 1), style) end
  if msg.type == "assistant" then
    for _, call in ipairs(msg.tool_uses) do
      local bullet = msg.parent_tool_use_id and "  • " or "• "
      if call.name ~= "StructuredOutput" then aside(bullet .. preview.brief(call.name, call.input or {}), "cyan") end
    end
  elseif msg.type == "user" then
    for _, told in ipairs(msg.tool_results) do
      local why = type(told.content) == "string" and told.content:gsub("^PreToolUse:%S+ hook error: ", "")
        or "it failed"
      if told.is_error then aside("  ✗ " .. why, "red") end
    end
  elseif msg.subtype == "api_retry" then
    local reason = msg.error ~= "unknown" and msg.error or msg.error_status
    aside(
      reason and ("The API says %s; trying again."):format(reason) or "The connection broke; trying again.",
      "yellow"
    )
  end
end

--- Shows a query as it runs: the agent's text on stdout, and its tool calls on stderr. Returns the result.
---@param stream luagent.Stream
---@param settings? { text?: boolean } `text = false` shows only the tool calls.
---@return luagent.Result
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
