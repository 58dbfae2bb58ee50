--- The two formats of a batch's output: how a record is written, and what a later run reads back.
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local tables = require "luagent.base.tables"

local csv = lazy "luagent.kit.batch.csv"

local M = {}

-- With this mark at its start, spreadsheets read a file as UTF-8.
local BYTE_ORDER_MARK = "\xEF\xBB\xBF"

-- The columns of a CSV output that follow `row` and the input's own.
local LAST_COLUMNS = { "answer", "error", "cost_usd", "attempts", "key" }

---@class luagent.BatchFormat
---@field header string
---@field line fun(record: luagent.BatchRecord): string
---@field records fun(data: string): fun(): table|false|nil, integer Each record (false if damaged), and where the next starts.
---@field may_be_cut_off fun(text: string): boolean Whether damaged text at the file's end may be the start of a record.

---@param text string
---@return boolean
local function has_whole_key(text) return text:find("v%d+%-" .. ("%x"):rep(16)) ~= nil end

---@type luagent.BatchFormat
M.json_lines = {
  header = "",
  line = function(record) return json.encode(record) .. "\n" end,
  records = function(data)
    local next_line = data:gmatch "%s*([^\n]+)\n?()"
    return function()
      local line, after = next_line()
      if not line then return nil, after end
      local record = json.try_decode(line)
      return type(record) == "table" and record, after
    end
  end,
  may_be_cut_off = function(text)
    -- Members are written in alphabetical order.
    local start = '{"attempts":'
    local starts_right = text:sub(1, #start) == start:sub(1, #text)
    return starts_right and not text:find "\n$" and not has_whole_key(text)
  end,
}

---@param value any
---@return string
local function cell(value)
  if value == nil then return "" end
  if type(value) == "table" then return json.encode(value) end
  return tostring(value)
end

---@param columns string[]
---@return string
local function csv_header(columns)
  local is_ours = tables.set(tables.join({ "row" }, LAST_COLUMNS))
  local titles = tables.map(columns, function(name) return is_ours[name] and "input_" .. name or name end)
  return BYTE_ORDER_MARK .. csv.line(tables.join({ "row" }, titles, LAST_COLUMNS))
end

---@param record luagent.BatchRecord
---@param columns string[]
---@return string
local function csv_line(record, columns)
  local inputs = tables.map(columns, function(name) return cell(record.input[name]) end)
  local answer = cell(record.output or record.text)
  local problem = record.error and record.error.kind .. ": " .. record.error.message or ""
  local cost = ("%.6f"):format(record.cost_usd)
  local key = ("v%d-%s"):format(record.v, record.key)
  return csv.line(tables.join({ record.row }, inputs, { answer, problem, cost, record.attempts, key }))
end

--- What a later run needs of a record; false if the cells are not one.
---@param cells string[]
---@param columns string[]
---@return table|false
local function csv_record(cells, columns)
  if #cells ~= 1 + #columns + #LAST_COLUMNS then return false end
  local problem, cost, _, versioned_key = table.unpack(cells, #cells - 3)
  local version, key = versioned_key:match "^v(%d+)-(%x+)%s*$"
  if not key or #key ~= 16 then return false end
  local row = math.tointeger(tonumber(cells[1]))
  return { v = tonumber(version), key = key, row = row, ok = problem == "", cost_usd = tonumber(cost) }
end

---@param columns string[] The input's.
---@return luagent.BatchFormat
function M.csv(columns)
  return {
    header = csv_header(columns),
    line = function(record) return csv_line(record, columns) end,
    records = function(data)
      local next_record = csv.records(data, ",")
      return function()
        local cells, _, after = next_record()
        return cells and csv_record(cells, columns), after
      end
    end,
    may_be_cut_off = function(text) return not has_whole_key(text) end,
  }
end

return M
