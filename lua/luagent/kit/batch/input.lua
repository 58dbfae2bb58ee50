--- The rows of a batch's input: lines, JSON Lines, or CSV.
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local text = require "luagent.base.text"
local uv = require "luv"

local csv_input = lazy "luagent.kit.batch.csv_input"
local project = lazy "luagent.kit.project"

local M = {}

local MOST_BYTES = 1 << 30

-- A whole number of this many digits may not fit in 64 bits.
local LONG_NUMBER = ("%d"):rep(19)

local FORMAT_BY_EXTENSION = { csv = "csv", tsv = "csv", jsonl = "jsonl", ndjson = "jsonl", json = "jsonl" }

--- Gives each row's fields and the number of its line.
---@alias luagent.Rows fun(): table?, integer

--- Raises an error about a line of the input. `why` is a format.
---@alias luagent.RefuseLine fun(line: integer, why: string, ...: any)

---@class luagent.BatchInput
---@field name string
---@field rows fun(): luagent.Rows From the start, each time.
---@field columns? string[] If every row has the same fields.

--- The `rows` of an input in which each line that is not blank is one row.
---@param data string
---@param row_of fun(line: string, number: integer): table
---@return fun(): luagent.Rows
local function rows_by_line(data, row_of)
  return function()
    local position = 1
    local number = 0
    return function()
      while position <= #data do
        local line_end = data:find("\n", position, true) or #data + 1
        local line = text.trim(data:sub(position, line_end - 1))
        position = line_end + 1
        number = number + 1
        if line ~= "" then return row_of(line, number), number end
      end
      return nil, number
    end
  end
end

--- Whether each long whole number in a line is still there once its value is written out again.
---@param line string
---@param value table
---@return boolean
local function keeps_digits(line, value)
  if not line:find(LONG_NUMBER) then return true end
  local written = json.encode(value)
  for digits in line:gmatch("[:,[]%s*%-?(" .. LONG_NUMBER .. "%d*)%s*%f[^%d%s.eE]") do
    if not written:find(digits, 1, true) then return false end
  end
  return true
end

--- By format. Each returns the `rows` of the input and, if it has them, its `columns`.
---@type table<string, fun(data: string, refuse: luagent.RefuseLine, path: string): function, string[]?>
local readers = {}

function readers.lines(data)
  return rows_by_line(data, function(line) return { line = line } end), { "line" }
end

function readers.jsonl(data, refuse)
  return rows_by_line(data, function(line, number)
    local value, problem = json.try_decode(line)
    if json.type(value) ~= "object" then
      local detail = problem and problem:gsub("line 1, ", "") or "this is " .. json.type(value)
      refuse(number, "each line must be one JSON object (%s)", detail)
    end
    if not keeps_digits(line, value) then
      refuse(number, "a whole number is too long to keep exactly; put it in quotes")
    end
    return value
  end)
end

function readers.csv(data, refuse, path) return csv_input.read(data, refuse, path) end

--- The text of the input, with LF for line ends.
---@param path string
---@return string
local function read_text(path)
  local data
  if path == "-" then
    data = project.stdin(MOST_BYTES) or ""
  elseif files.must(uv.fs_stat(path)).size > MOST_BYTES then
    errors.raise("limit", "%s is over 1 GiB; split it", path)
  else
    data = files.read_text(path)
  end
  if not data:find("\r", 1, true) then return data end
  return (data:gsub("\r*\n", "\n"):gsub("\r", "\n"))
end

---@param path string "-" is stdin.
---@param format? "lines"|"jsonl"|"csv" By default, from the extension.
---@return luagent.BatchInput
function M.open(path, format)
  local name = path == "-" and "stdin" or path
  local function refuse(line, why, ...) errors.raise("options", "%s, line %d: %s", name, line, why:format(...)) end
  local extension = path:lower():match "%.(%w+)$" or ""
  local read = readers[format or FORMAT_BY_EXTENSION[extension] or "lines"]
  local rows, columns = read(read_text(path), refuse, path)
  return { name = name, rows = rows, columns = columns }
end

return M
