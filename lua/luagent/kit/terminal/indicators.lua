--- Spinners and progress bars, on the terminal's status line.
local core = require "luagent.core"
local screen = require "luagent.kit.terminal.screen"
local task = require "luagent.task"

local M = {}

local REDRAW_SECONDS = 0.1
local SPINNER_FRAMES = { "⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏" }

local MIN_BAR_COLUMNS = 5
local MAX_BAR_COLUMNS = 40

-- Room that is kept for the cost and the time left, so that the bar does not change its length as they do.
local RESERVED_COLUMNS = 22

-- Two spaces after the bar, and the terminal's last column.
local MARGIN_COLUMNS = 3

--- Formats a cost, such as "$1.25". One between nothing and ten cents gets four decimals.
---@param usd number US dollars.
---@return string
function M.dollars(usd)
  if usd > 0 and usd < 0.1 then return ("$%.4f"):format(usd) end
  return ("$%.2f"):format(usd)
end

--- Formats a length of time, such as "45s", "2m05s" or "1h30m".
---@param seconds number
---@return string
function M.duration(seconds)
  seconds = math.ceil(seconds)
  if seconds < 60 then return seconds .. "s" end
  if seconds < 3600 then return ("%dm%02ds"):format(seconds // 60, seconds % 60) end
  return ("%dh%02dm"):format(seconds // 3600, seconds // 60 % 60)
end

--- A spinner or a progress bar on the status line, until it is closed. It shows only on a terminal.
---@class luagent.Indicator
---@field label string The text beside it, which may be changed.
---@field done integer For a progress bar; set it, or use `advance`.
---@field cost_usd? number The cost so far, which a progress bar shows.
---@field ticker? luagent.Task Internal. The task that redraws it.
---@field disown fun() Internal. Releases it from the task that owns it.
local Indicator = {}
Indicator.__index = Indicator

--- Takes it off the status line. That also happens when the task that made it ends.
function Indicator:close()
  if self.ticker then self.ticker:cancel() end
  self.ticker = nil
  self.disown()
  screen.status(nil)
end
Indicator.__close = Indicator.close

--- Counts one more item of a progress bar as done.
---@param cost_usd? number What that item cost.
function Indicator:advance(cost_usd)
  self.done = self.done + 1
  if cost_usd then self.cost_usd = (self.cost_usd or 0) + cost_usd end
end

---@param fields table
---@param render fun(self: luagent.Indicator, tick: integer): string
---@return luagent.Indicator
local function start_indicator(fields, render)
  local self = setmetatable(fields, Indicator)
  self.disown = task.own(self)
  if not screen.is_terminal "stderr" then return self end
  self.ticker = task.start({}, function()
    for tick = 0, math.maxinteger do
      screen.status(render(self, tick))
      task.sleep(REDRAW_SECONDS)
    end
  end)
  return self
end

---@param spinner luagent.Indicator
---@param tick integer
---@return string
local function render_spinner(spinner, tick) return SPINNER_FRAMES[tick % #SPINNER_FRAMES + 1] .. " " .. spinner.label end

--- Shows a spinner, until it is closed.
---@param label string The text beside it.
---@return luagent.Indicator spinner Its `label` may be changed.
function M.spinner(label) return start_indicator({ label = label }, render_spinner) end

--- A caption with a bar before it, if there is room for one.
---@param caption string
---@param done integer
---@param total integer
---@return string
local function with_bar(caption, done, total)
  local _, caption_width = screen.fit(caption)
  local reserved = math.max(caption_width, 2 * #tostring(total) + RESERVED_COLUMNS)
  local columns = screen.columns "stderr" or screen.DEFAULT_COLUMNS
  local length = math.min(columns - reserved - MARGIN_COLUMNS, MAX_BAR_COLUMNS)
  if length < MIN_BAR_COLUMNS then return caption end
  local filled = length
  if total > 0 then filled = length * math.min(done, total) // total end
  return ("█"):rep(filled) .. ("░"):rep(length - filled) .. "  " .. caption
end

--- Shows a progress bar, with the cost and the time left, until it is closed.
---@param total integer How many items there are.
---@param done? integer How many were done before, which say nothing about the pace.
---@return luagent.Indicator bar Call its `advance` after each item.
function M.progress(total, done)
  local started = core.now()
  local done_before = done or 0
  return start_indicator({ label = "", done = done_before }, function(self)
    local parts = { ("%d/%d"):format(self.done, total) }
    if self.cost_usd then table.insert(parts, M.dollars(self.cost_usd)) end
    if self.done > done_before then
      local seconds_each = (core.now() - started) / (self.done - done_before)
      table.insert(parts, M.duration(seconds_each * (total - self.done)) .. " left")
    end
    if self.label and self.label ~= "" then table.insert(parts, self.label) end
    return with_bar(table.concat(parts, "  "), self.done, total)
  end)
end

return M
