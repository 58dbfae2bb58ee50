--- The rows of a batch's input: lines, JSON Lines, or CSV.
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local tables = require "luagent.base.tables"
local trim = require("luagent.base.text").trim
local uv = require "luv"

local csv = lazy "luagent.kit.batch.csv"
local project = lazy "luagent.kit.project"

local M = {}

local MOST_BYTES = 1 << 30
local LONG_NUMBER = ("%d"):rep(19)

--- Gives each row's fields and the number of its line.
---@alias luagent.Rows fun(): table?, integer

---@class luagent.BatchInput
---@field name string
---@field rows fun(): luagent.Rows From the start, each time.
---@field columns? string[] If every row has the same fields.

---@param data string
---@param row fun(line: string, number: integer): table
---@return fun(): luagent.Rows
local function by_line(data, row)
  return function()
    local at, number = 1, 0
    return function()
      while at <= #data do
        local stop = data:find("\n", at, true) or #data + 1
        local line = trim(data:sub(at, stop - 1))
        at, number = stop + 1, number + 1
        if line ~= "" then return row(line, number), number end
      end
      return nil, number
    end
  end
end

--- Each is given the text and a way to refuse a line, and returns the `rows` and `columns` of the input.
---@type table<string, function>
local readers = {}

function readers.lines(data)
  return by_line(data, function(line) return { line = line } end), { "line" }
end

--- Whether each long run of digits in a line is still there once its value is written out again.
---@param line string
---@param value table
---@return boolean
local function keeps_digits(line, value)
  local again = json.encode(value)
  for digits in line:gmatch("[:,[]%s*%-?(" .. LONG_NUMBER .. "%d*)%s*%f[^%d%s.eE]") do
    if not again:find(digits, 1, true) then return false end
  end
  return true
end

function readers.jsonl(data, refuse)
  return by_line(data, function(line, number)
    local value, problem = json.try_decode(line)
    if json.type(value) ~= "object" then
      refuse(
        number,
        "each line must be one JSON object (%s)",
        problem and problem:gsub("line 1, ", "") or "this is " .. json.type(value)
      )
    end
    if line:find(LONG_NUMBER) and not keeps_digits(line, value) then
      refuse(number, "a whole number is too long to keep exactly; put it in quotes")
    end
    return value
  end)
end

---@param data string
---@param refuse fun(line: integer, why: string, ...: any)
---@return string
local function separator_of(data, refuse)
  local best, most, tie = ",", 1, nil
  for _, separator in ipairs { ",", ";", "\t", "|" } do
    for cells in csv.records(data, separator) do
      local count = cells and #cells or 0
      if count > most then
        best, most, tie = separator, count, nil
      elseif count == most and count > 1 then
        tie = separator
      end
      if not cells or cells[2] or cells[1] ~= "" then break end
    end
  end
  if tie then
    refuse(1, "the header splits equally well at %q and at %q; put a line such as sep=; above it", best, tie)
  end
  return best
end

function readers.csv(data, refuse, path)
  local named = data:match '^"?sep=(.)"?\n'
  data = named and data:gsub("^[^\n]*", "") or data
  local tabbed = path:lower():find "%.tsv$" and data:find "^%s*[^\n]*\t" and "\t"
  local separator = named or tabbed or separator_of(data, refuse)
  local function records()
    local take = csv.records(data, separator)
    return function()
      for cells, line in take do
        if not cells then
          refuse(line, 'a quoted cell does not end where it should; a quote inside one is written ""')
        end
        for _, cell in ipairs(separator == "\t" and cells or {}) do
          if cell:find "\n" and cell:find "\t" then
            refuse(
              line,
              "a quote opens a cell that takes in tabs and lines after it; save the file as CSV, or remove that quote"
            )
          end
        end
        if
          table.concat(cells --[[@as string[] ]]) ~= ""
        then
          return cells, line
        end
      end
    end
  end
  local header, header_line = records()()
  local needed = #(header or {})
  while needed > 0 and header[needed] == "" do
    needed = needed - 1
  end
  -- A column without a name, such as an index, is kept if it holds anything.
  local titles = table.move(header or {}, 1, needed, 1, {})
  for cells in tables.set(titles)[""] and records() or function() end do
    for i = 1, needed do
      if header[i] == "" and (cells[i] or "") ~= "" then titles[i] = "column_" .. i end
    end
  end
  local columns, seen = {}, {}
  for _, name in ipairs(titles) do
    if seen[name] then refuse(header_line, "two columns are named %q", name) end
    seen[name], columns[#columns + 1] = name ~= "" or nil, name ~= "" and name or nil
  end

  return function()
    local take = records()
    take()
    return function()
      local cells, line = take()
      if not cells then return nil, 0 end
      if #cells < needed or table.concat(cells, "", needed + 1) ~= "" then
        refuse(
          line,
          "it has %d cells, and the header on line %d names %d; the header must be the first row and name the last column, and a cell with a %q must be quoted",
          #cells,
          header_line,
          needed,
          separator
        )
      end
      if needed > 1 and table.concat(cells, "\0") == table.concat(header, "\0") then
        refuse(line, "it repeats the header; remove it")
      end
      local row = {}
      for i = 1, needed do
        if titles[i] ~= "" then row[titles[i]] = cells[i] end
      end
      return row, line
    end
  end,
    columns
end

local by_extension = { csv = "csv", tsv = "csv", jsonl = "jsonl", ndjson = "jsonl", json = "jsonl" }

---@param path string "-" is stdin.
---@param format? "lines"|"jsonl"|"csv" By default, from the extension.
---@return luagent.BatchInput
function M.open(path, format)
  if path ~= "-" and files.must(uv.fs_stat(path)).size > MOST_BYTES then
    errors.raise("limit", "%s is over 1 GiB; split it", path)
  end
  local name = path == "-" and "stdin" or path
  local data = path == "-" and (project.stdin(MOST_BYTES) or "") or files.read_text(path)
  local function refuse(line, why, ...) errors.raise("options", "%s, line %d: %s", name, line, why:format(...)) end
  data = data:find("\r", 1, true) and data:gsub("\r*\n", "\n"):gsub("\r", "\n") or data
  local rows, columns =
    readers[format or by_extension[path:lower():match "%.(%w+)$" or ""] or "lines"](data, refuse, path)
  return { name = name, rows = rows, columns = columns }
end

return M
