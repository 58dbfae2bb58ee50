--- The rows of a batch's input that is CSV or TSV, with a header.
local csv = require "luagent.kit.batch.csv"

local M = {}

local SEPARATORS = { ",", ";", "\t", "|" }

local WRONG_WIDTH = "it has %d cells, and the header on line %d names %d; the header must be the first row and name the"
  .. " last column, and a cell with a %q must be quoted"

---@class luagent.CsvInput
---@field data string
---@field separator string
---@field refuse luagent.RefuseLine
---@field header string[] Its cells.
---@field header_line integer
---@field width integer How many columns there are, up to the last that has a name.
---@field names string[] Of those; "" for one that is left out.

--- How many cells the first line that is not blank has, with a separator.
---@param data string
---@param separator string
---@return integer
local function header_width(data, separator)
  for cells in csv.records(data, separator) do
    if not cells then return 0 end
    local is_blank = not cells[2] and cells[1] == ""
    if not is_blank then return #cells end
  end
  return 0
end

--- The separator that splits the header into the most cells.
---@param data string
---@param refuse luagent.RefuseLine
---@return string
local function guess_separator(data, refuse)
  local best = ","
  local best_width = 1
  local as_good
  for _, separator in ipairs(SEPARATORS) do
    local width = header_width(data, separator)
    if width > best_width then
      best = separator
      best_width = width
      as_good = nil
    elseif width == best_width and width > 1 then
      as_good = separator
    end
  end
  if as_good then
    refuse(1, "the header splits equally well at %q and at %q; put a line such as sep=; above it", best, as_good)
  end
  return best
end

--- In a file with tabs, a stray quote can swallow the rows after it, and still parse.
---@param input luagent.CsvInput
---@param cells string[]
---@param line integer
local function refuse_runaway_quote(input, cells, line)
  for _, cell in ipairs(cells) do
    if cell:find "\n" and cell:find "\t" then
      input.refuse(
        line,
        "a quote opens a cell that takes in tabs and lines after it; save the file as CSV, or remove that quote"
      )
    end
  end
end

--- Yields the cells and the line of each record that is not blank, the header first.
---@param input luagent.CsvInput
---@return fun(): string[]?, integer
local function records(input)
  local next_record = csv.records(input.data, input.separator)
  return function()
    for cells, line in next_record do
      if not cells then
        input.refuse(line, 'a quoted cell does not end where it should; a quote inside one is written ""')
      end
      if input.separator == "\t" then refuse_runaway_quote(input, cells, line) end
      if table.concat(cells) ~= "" then return cells, line end
    end
    return nil, 0
  end
end

--- A column without a name, such as an index, is kept as column_N if it holds anything.
---@param input luagent.CsvInput
local function name_unnamed_columns(input)
  for cells in records(input) do
    for column = 1, input.width do
      if input.header[column] == "" and (cells[column] or "") ~= "" then input.names[column] = "column_" .. column end
    end
  end
end

---@param input luagent.CsvInput
local function read_header(input)
  local header, line = records(input)()
  input.header = header or {}
  input.header_line = line
  input.width = #input.header
  while input.width > 0 and input.header[input.width] == "" do
    input.width = input.width - 1
  end
  input.names = table.move(input.header, 1, input.width, 1, {})
  for _, name in ipairs(input.names) do
    if name == "" then return name_unnamed_columns(input) end
  end
end

---@param input luagent.CsvInput
---@return string[]
local function columns_of(input)
  local columns, is_taken = {}, {}
  for _, name in ipairs(input.names) do
    if is_taken[name] then input.refuse(input.header_line, "two columns are named %q", name) end
    if name ~= "" then
      is_taken[name] = true
      table.insert(columns, name)
    end
  end
  return columns
end

---@param input luagent.CsvInput
---@param cells string[]
---@param line integer
---@return table<string, string>
local function row_of(input, cells, line)
  local has_extra_cells = table.concat(cells, "", input.width + 1) ~= ""
  if #cells < input.width or has_extra_cells then
    input.refuse(line, WRONG_WIDTH, #cells, input.header_line, input.width, input.separator)
  end
  local repeats_header = input.width > 1 and table.concat(cells, "\0") == table.concat(input.header, "\0")
  if repeats_header then input.refuse(line, "it repeats the header; remove it") end

  local row = {}
  for column, name in ipairs(input.names) do
    if name ~= "" then row[name] = cells[column] end
  end
  return row
end

---@param data string
---@param refuse luagent.RefuseLine
---@param path string
---@return fun(): luagent.Rows rows
---@return string[] columns
function M.read(data, refuse, path)
  local separator = data:match '^"?sep=(.)"?\n'
  -- The line is emptied, not removed, so that the others keep their numbers.
  if separator then data = data:gsub("^[^\n]*", "") end
  local is_tsv = path:lower():find "%.tsv$" and data:find "^%s*[^\n]*\t"
  separator = separator or is_tsv and "\t" or guess_separator(data, refuse)
  local input = { data = data, separator = separator, refuse = refuse }
  read_header(input)

  local function rows()
    local next_record = records(input)
    next_record() -- the header
    return function()
      local cells, line = next_record()
      return cells and row_of(input, cells, line), line
    end
  end
  return rows, columns_of(input)
end

return M
