--- A batch's prompt, in which {{field}} stands for a value of the row.
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local names = require "luagent.base.names"
local tables = require "luagent.base.tables"
local text = require "luagent.base.text"

local M = {}

local PLACEHOLDER = "{{([^{}\n]+)}}"

--- Raises unless a prompt has a placeholder.
---@param template string
function M.check(template)
  if template:find '{{%s*[^{}"%s][^{}\n]*}}' then return end
  errors.raise("options", "the prompt has no {{field}}, so every row would ask the same; a plain line is {{line}}")
end

--- A member of an object, with "" for one that is null.
---@param object any
---@param name string
---@return any
local function member(object, name)
  if type(object) ~= "table" then return nil end
  local is_null = object[name] == nil and (json.nulls(object) or {})[name]
  if is_null then return "" end
  return object[name]
end

--- The value at a path such as a.b. A null on the way gives "".
---@param row table
---@param path string
---@return any
local function at_path(row, path)
  local value = row ---@type any
  for step in path:gmatch "[^.]+" do
    if type(value) ~= "table" then return nil end
    if (json.nulls(value) or {})[step] then return "" end
    value = value[step]
  end
  return value
end

--- The value of the only field whose name differs from this one in case alone.
---@param row table
---@param name string
---@return any
local function in_other_case(row, name)
  local matches = {}
  for key in pairs(row) do
    if key:lower() == name:lower() then table.insert(matches, key) end
  end
  if #matches == 1 then return row[matches[1]] end
end

---@param row table
---@param name string
---@return any
local function look_up(row, name)
  local value = member(row, name)
  if value == nil then value = at_path(row, name) end
  if value == nil then value = in_other_case(row, name) end
  return value
end

--- A row's prompt. It is made in one pass over the template, so that the row's own text is never expanded.
---@param template string
---@param row table
---@param where string The row's place, for errors.
---@return string
function M.fill(template, row, where)
  local has_content = false
  local function replacement(inside)
    local name = text.trim(inside)
    local value = look_up(row, name)
    local is_json_in_prompt = value == nil and name:find '^"'
    if is_json_in_prompt then return nil end
    if value == nil then
      local fields = text.head(table.concat(tables.keys(row), ", "), 300)
      errors.raise("options", "%s has no %s, only %s%s", where, name, fields, names.suggest(name, row))
    end
    if type(value) ~= "string" then value = json.encode(value) end
    if value:find "%S" then has_content = true end
    return value
  end
  local prompt = template:gsub(PLACEHOLDER, replacement)
  if not has_content then
    errors.raise("options", "%s has nothing in the fields that the prompt uses; remove that row", where)
  end
  return prompt
end

return M
