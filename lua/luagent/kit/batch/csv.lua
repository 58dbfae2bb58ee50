--- CSV, as spreadsheets write and read it.
local lpeg = require "lpeg"
local text = require "luagent.base.text"

local P, S, C, Cs, Ct, Cp = lpeg.P, lpeg.S, lpeg.C, lpeg.Cs, lpeg.Ct, lpeg.Cp

local M = {}

--- The LPeg pattern of one record. It gives the list of its cells, and the position after it.
---@param separator string
---@return any
local function record_pattern(separator)
  local space = (S " \t" - separator) ^ 0
  local doubled_quote = P '""' / '"'
  local quoted = space * '"' * Cs(((1 - P '"') ^ 1 + doubled_quote) ^ 0) * '"' * space
  local plain = C((1 - S(separator .. "\n")) ^ 0) / text.trim
  local cell = quoted + -(space * '"') * plain
  if separator == "\t" then
    -- Between tabs a quote is often just text, so a cell counts as quoted only if its quotes are right.
    cell = quoted * #(S "\t\n" + -1) + plain
  end
  return Ct(cell * (separator * cell) ^ 0) * ("\n" + P(-1)) * Cp()
end

--- Yields each record's cells, the number of its first line, and where the next starts. For one whose quotes are
--- wrong, the cells are false, and no record follows.
---@param data string With LF for line ends.
---@param separator string
---@return function
function M.records(data, separator)
  local record = record_pattern(separator)
  local position = 1
  local line = 1
  return function()
    if position > #data then return nil, line, position end
    local first_line = line
    local cells, after = record:match(data, position)
    after = after or #data + 1
    local _, breaks = data:sub(position, after - 1):gsub("\n", "")
    line = line + breaks
    position = after
    return cells or false, first_line, position
  end
end

---@param value any
---@return string
local function written_cell(value)
  local cell = text.printable(tostring(value))
  local is_negative_number = cell:find "^%-%d+%.?%d*$"
  local looks_like_formula = cell:find "^%s*[=+@-]" and not is_negative_number or cell:find "^\t"
  if looks_like_formula then cell = "'" .. cell end
  -- It is quoted for any separator that a spreadsheet may expect where the file is opened.
  local needs_quotes = cell:find '[",;\t\n]' or cell:find "^%s" or cell:find "%s$"
  if not needs_quotes then return cell end
  return '"' .. cell:gsub('"', '""') .. '"'
end

--- One record. Text that a spreadsheet would take for a formula gets an apostrophe in front.
---@param cells any[]
---@return string
function M.line(cells)
  local written = {}
  for position, value in ipairs(cells) do
    written[position] = written_cell(value)
  end
  return table.concat(written, ",") .. "\n"
end

return M
