--- CSV, as spreadsheets write and read it.
local lpeg = require "lpeg"
local text = require "luagent.base.text"
local trim = require("luagent.base.text").trim

local P, S, C, Cs, Ct, Cp = lpeg.P, lpeg.S, lpeg.C, lpeg.Cs, lpeg.Ct, lpeg.Cp

local M = {}

--- Yields each record's cells, the number of its first line, and where the next starts. For one whose quotes are
--- wrong, the cells are false.
---@param data string With LF for line ends.
---@param separator string
---@return function
function M.records(data, separator)
  local space = (S " \t" - separator) ^ 0
  local quoted = space * '"' * Cs(((1 - P '"') ^ 1 + P '""' / '"') ^ 0) * '"' * space
  local plain = C((1 - S(separator .. "\n")) ^ 0) / trim
  -- Between tabs, quotes are often just text.
  local cell = separator == "\t" and quoted * #(S "\t\n" + -1) + plain or quoted + -(space * '"') * plain
  local record = Ct(cell * (separator * cell) ^ 0) * ("\n" + P(-1)) * Cp()
  local at, line = 1, 1
  return function()
    if at > #data then return nil, line, at end
    local first, cells, after = line, record:match(data, at)
    after = after or #data + 1
    line, at = line + select(2, data:sub(at, after - 1):gsub("\n", "")), after
    return cells or false, first, at
  end
end

--- One record. Text that a spreadsheet would take for a formula gets an apostrophe in front.
---@param cells any[]
---@return string
function M.line(cells)
  local written = {}
  for i, cell in ipairs(cells) do
    cell = text.printable(tostring(cell))
    if cell:find "^%s*[=+@-]" and not cell:find "^%-%d+%.?%d*$" or cell:find "^\t" then cell = "'" .. cell end
    -- Quoted whatever the separator is where it is opened.
    written[i] = (cell:find '[",;\t\n]' or cell:find "^%s" or cell:find "%s$") and '"' .. cell:gsub('"', '""') .. '"'
      or cell
  end
  return table.concat(written, ",") .. "\n"
end

return M
