--- A batch's output, which is also its record of what is done: JSON Lines, or CSV if the name says so.
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local tables = require "luagent.base.tables"
local uv = require "luv"

local csv = lazy "luagent.kit.batch.csv"

local M = {}

local FORMAT = 1

---@class luagent.BatchRecord
---@field v integer The version of the format.
---@field row integer Its position in the input, blank rows aside.
---@field key string A hash of its input and prompt, by which a later run knows it.
---@field input table
---@field ok boolean
---@field text? string
---@field output? table The structured output.
---@field error? { kind: string, message: string }
---@field cost_usd number
---@field attempts integer
---@field session_id? string

---@class luagent.BatchFormat
---@field header string
---@field line fun(record: luagent.BatchRecord): string
---@field records fun(data: string): fun(): table|false|nil, integer Each record (false if damaged), and where the next starts.

---@type luagent.BatchFormat
local json_lines = {
  header = "",
  line = function(record) return json.encode(record) .. "\n" end,
  records = function(data)
    local take = data:gmatch "%s*([^\n]+)\n?()"
    return function()
      local line, after = take()
      local record = line and json.try_decode(line)
      return line and type(record) == "table" and record, after
    end
  end,
}

---@param columns string[]
---@return luagent.BatchFormat
local function spreadsheet(columns)
  local ours = tables.set "row answer error cost_usd attempts key"
  local titles = tables.map(columns, function(name) return ours[name] and "input_" .. name or name end)
  local function cell(value) return type(value) == "table" and json.encode(value) or value == nil and "" or value end
  return {
    -- With the mark, spreadsheets read the file as UTF-8.
    header = "\xEF\xBB\xBF"
      .. csv.line(tables.join({ "row" }, titles, { "answer", "error", "cost_usd", "attempts", "key" })),
    line = function(record)
      local inputs = tables.map(columns, function(name) return tostring(cell(record.input[name])) end)
      local problem = record.error and record.error.kind .. ": " .. record.error.message or ""
      local key = ("v%d-%s"):format(record.v, record.key)
      return csv.line(
        tables.join(
          { record.row },
          inputs,
          { cell(record.output or record.text), problem, ("%.6f"):format(record.cost_usd), record.attempts, key }
        )
      )
    end,
    records = function(data)
      local take = csv.records(data, ",")
      return function()
        local cells, _, after = take()
        local version, key = (cells and #cells == #columns + 6 and cells[#cells] or ""):match "^v(%d+)-(%x+)%s*$"
        if not (cells and key and #key == 16) then return cells and false, after end
        return {
          v = tonumber(version),
          key = key,
          row = math.tointeger(tonumber(cells[1])),
          ok = cells[#cells - 3] == "",
          cost_usd = tonumber(cells[#cells - 2]),
        },
          after
      end
    end,
  }
end

---@class luagent.BatchOutput
---@field done table<integer, { key: string, ok: boolean, cost_usd: number }> By row.
---@field format luagent.BatchFormat
---@field file luagent.Appender
---@field path string
---@field new boolean There was no such file.
---@field rows integer How many it has.
---@field seen table Its state after our last write.
---@field tidy? string What the file should hold, if that is not what it does.
local Output = {}
Output.__index = Output

function Output:lock()
  local file = files.must(files.lock(self.path), "another batch is writing to " .. self.path)
  if self.file then self.file:close() end
  self.file = file
end

---@param retry_failed? boolean
function Output:read(retry_failed)
  local saved, header = files.read(self.path), self.format.header
  local whole = saved:gsub("\r\n", "\n")
  local function refuse(why, ...) errors.raise("options", "%s %s; name another output file", self.path, why:format(...)) end
  if whole:sub(1, #header) ~= header:sub(1, #whole) then refuse "is not the output of this batch" end
  local data, kept, at = whole:sub(#header + 1), { header }, 1
  for record, after in self.format.records(data) do
    local line = data:sub(at, after - 1)
    if record and (tonumber(record.v) or 0) > FORMAT then
      refuse("has format %s, which needs a newer luagent", record.v)
    end
    if record and math.type(record.row) == "integer" and type(record.key) == "string" then
      if record.ok or not retry_failed then
        self.done[record.row], kept[#kept + 1] =
          { key = record.key, ok = record.ok, cost_usd = record.cost_usd or 0 }, line:gsub("([^\n])$", "%1\n")
      end
    elseif
      record
      or line:find("v%d+%-" .. ("%x"):rep(16))
      or after <= #data
      or header == "" and (line:find "\n$" or line:sub(1, 12) ~= ('{"attempts":'):sub(1, #line))
    then
      -- Only the last record can be one of ours that a crash cut off.
      refuse(
        "has something that is not a batch's record, on line %d",
        select(2, (header .. data:sub(1, at)):gsub("\n", "")) + 1
      )
    end
    at = after
  end
  self.rows = #kept - 1
  self.tidy = table.concat(kept) ~= saved and table.concat(kept) or nil
end

--- Drops what is to be done again. Until this is called, the file is as it was.
function Output:begin()
  if self.tidy then
    files.write(self.path, self.tidy)
    self:lock()
  end
  self.tidy, self.seen = nil, uv.fs_fstat(self.file.fd)
end

--- An editor saves by putting another file in this one's place. Returns whether all rows so far are still there.
---@return boolean
function Output:follow()
  local now, rows = uv.fs_stat(self.path) or {}, self.rows
  if now.ino == self.seen.ino and now.size == self.seen.size then return true end
  self.file:close()
  self:lock()
  self:read()
  self:begin()
  return self.rows >= rows
end

---@param record luagent.BatchRecord
function Output:add(record)
  record.v = FORMAT
  local whole = self:follow()
  self.file:add(self.format.line(record))
  self.rows, self.seen = self.rows + 1, uv.fs_fstat(self.file.fd)
  if not whole then errors.raise("io", "rows were taken out of %s while the batch ran", self.path) end
end

function Output:__close() self.file:close() end

--- Takes the file for this process, and reads which rows it has.
---@param path string
---@param columns string[] Of the input, for CSV.
---@param retry_failed? boolean
---@return luagent.BatchOutput
function M.open(path, columns, retry_failed)
  if (files.kind(path) or "file") ~= "file" then
    errors.raise("options", "the output must be a file, since a later run reads it; %s is not", path)
  end
  if path:lower():find "%.tsv$" or path:lower():find "%.xlsx?$" then
    errors.raise("options", "the output is JSON Lines or CSV; name it .jsonl or .csv")
  end
  local self = setmetatable(
    { path = path, done = {}, format = path:lower():find "%.csv$" and spreadsheet(columns) or json_lines },
    Output
  )
  self.new = not files.kind(path)
  self:lock()
  local ok, err = pcall(self.read, self, retry_failed)
  if ok then return self end
  self.file:close()
  error(err, 0)
end

return M
