--- A batch's output file, which is also its record of what is done.
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local formats = require "luagent.kit.batch.formats"
local uv = require "luv"

local M = {}

local FORMAT = 1

--- One row of a batch's output.
---@class luagent.BatchRecord
---@field v integer The version of the format.
---@field row integer Its position in the input, blank rows aside.
---@field key string A hash of its input and prompt, by which a later run knows it.
---@field input table The row's fields.
---@field ok boolean Whether it has an answer.
---@field text? string The answer, if there is no schema.
---@field output? table The structured output.
---@field error? { kind: string, message: string } Why it has no answer.
---@field cost_usd number Of all its attempts.
---@field attempts integer How often it was begun.
---@field session_id? string Its conversation.

---@class luagent.BatchOutput
---@field path string
---@field format luagent.BatchFormat
---@field file luagent.Appender
---@field is_new boolean There was no such file.
---@field done table<integer, { key: string, ok: boolean, cost_usd: number }> By row.
---@field row_count integer How many it has.
---@field last_stat table Its state after our last write.
---@field tidied? string What the file should hold, if that is not what it does.
local Output = {}
Output.__index = Output

function Output:lock()
  local file = files.must(files.lock(self.path), "another batch is writing to " .. self.path)
  if self.file then self.file:close() end
  self.file = file
end

---@param why string
function Output:refuse(why) errors.raise("options", "%s %s; name another output file", self.path, why) end

--- Reads which rows are done. Raises if the file has anything but records, and at its end one that a crash cut off.
---@param settings { retry_failed?: boolean } With that, failed rows do not count as done.
function Output:read(settings)
  local saved, header = files.read(self.path), self.format.header
  local whole = saved:gsub("\r\n", "\n")
  if whole:sub(1, #header) ~= header:sub(1, #whole) then self:refuse "is not the output of this batch" end

  local data = whole:sub(#header + 1)
  local kept = {}
  local position = 1
  for record, after in self.format.records(data) do
    local text = data:sub(position, after - 1)
    if record and (tonumber(record.v) or 0) > FORMAT then
      self:refuse(("has format %s, which needs a newer luagent"):format(record.v))
    end
    local is_ours = record and math.type(record.row) == "integer" and type(record.key) == "string"
    local is_cut_off = not record and after > #data and self.format.may_be_cut_off(text)
    if not is_ours and not is_cut_off then
      local _, breaks = (header .. data:sub(1, position)):gsub("\n", "")
      self:refuse(("has something that is not a batch's record, on line %d"):format(breaks + 1))
    end
    if record and (record.ok or not settings.retry_failed) then
      self.done[record.row] = { key = record.key, ok = record.ok, cost_usd = record.cost_usd or 0 }
      table.insert(kept, (text:gsub("([^\n])$", "%1\n")))
    end
    position = after
  end

  self.row_count = #kept
  local tidied = header .. table.concat(kept)
  self.tidied = tidied ~= saved and tidied or nil
end

--- Drops what is to be done again. Until this is called, the file is as it was.
function Output:begin()
  if self.tidied then
    files.write(self.path, self.tidied)
    self:lock()
  end
  self.tidied = nil
  self.last_stat = uv.fs_fstat(self.file.fd)
end

--- An editor saves by putting another file in this one's place, so this goes on with that file. Returns whether all rows
--- so far are still there.
---@return boolean
function Output:follow_replacement()
  local stat = uv.fs_stat(self.path) or {}
  if stat.ino == self.last_stat.ino and stat.size == self.last_stat.size then return true end
  local count_before = self.row_count
  self.file:close()
  self:lock()
  self:read {}
  self:begin()
  return self.row_count >= count_before
end

---@param record luagent.BatchRecord
function Output:add(record)
  record.v = FORMAT
  local has_all_rows = self:follow_replacement()
  self.file:add(self.format.line(record))
  self.row_count = self.row_count + 1
  self.last_stat = uv.fs_fstat(self.file.fd)
  if not has_all_rows then errors.raise("io", "rows were taken out of %s while the batch ran", self.path) end
end

function Output:__close() self.file:close() end

---@param path string
---@param columns string[]
---@return luagent.BatchFormat
local function format_for(path, columns)
  local extension = path:lower():match "%.(%w+)$"
  if extension == "tsv" or extension == "xls" or extension == "xlsx" then
    errors.raise("options", "the output is JSON Lines or CSV; name it .jsonl or .csv")
  end
  return extension == "csv" and formats.csv(columns) or formats.json_lines
end

--- Takes the file for this process, and reads which rows it has.
---@param path string
---@param settings { columns: string[], retry_failed?: boolean } The columns are the input's, for CSV.
---@return luagent.BatchOutput
function M.open(path, settings)
  local kind = files.kind(path)
  if kind and kind ~= "file" then
    errors.raise("options", "the output must be a file, since a later run reads it; %s is not", path)
  end
  local self =
    setmetatable({ path = path, format = format_for(path, settings.columns), is_new = not kind, done = {} }, Output)
  self:lock()
  local ok, err = pcall(self.read, self, settings)
  if ok then return self end
  self.file:close()
  error(err, 0)
end

return M
