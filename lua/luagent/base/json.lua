--- JSON, without loss: what is decoded and encoded again is the same value.
local core = require "luagent.core"
local lazy = require "luagent.base.lazy"

local pretty = lazy "luagent.base.json_pretty"

---@class luagent.json
local M = {}

--- Null in a list. A null member of an object reads as nil, and is still there when the object is encoded.
---@type userdata
M.null = core.null

--- Raises an error that names the path to any part that is not JSON. Members are sorted by name.
---@type fun(value: any): string
M.encode = core.encode

--- The set of an object's members that are null, if it has any.
---@type fun(object: table): table<string, true>?
M.nulls = core.nulls

--- Like `decode`, but returns nil and the reason.
---@param text string
---@return any value
---@return string? problem
function M.try_decode(text)
  local value, offset = core.decode(text)
  if value ~= nil then return value end
  local before = text:sub(1, offset)
  local _, breaks = before:gsub("\n", "")
  local column = (before:reverse():find("\n", 1, true) or #before + 1)
  return nil, ("invalid JSON at line %d, column %d"):format(breaks + 1, column)
end

---@param text string
---@return any
function M.decode(text)
  local value, problem = M.try_decode(text)
  if value == nil then error(problem, 2) end
  return value
end

--- Indented text. Members keep the order that they have in `like`, an earlier text of the same value.
---@param value any
---@param like? string
---@return string
function M.pretty(value, like) return pretty(value, like) end

--- Marks a table as a list, which matters when it is empty.
---@generic T: table
---@param items? T
---@return T
function M.array(items) return setmetatable(items or {}, core.array_meta) end

--- Marks a table as an object.
---@generic T: table
---@param members? T
---@return T
function M.object(members)
  members = members or {}
  return M.nulls(members) and members or setmetatable(members, core.object_meta)
end

--- The JSON type that a value is encoded as; for anything else, its Lua type.
---@param value any
---@return string
function M.type(value)
  local kind = type(value)
  if kind == "table" then
    return (rawget(value, 1) ~= nil or getmetatable(value) == core.array_meta) and "array" or "object"
  end
  return (value == nil or value == M.null) and "null" or kind
end

--- Whether a value is a list, or an empty table that nothing marks as an object.
---@param value any
---@return boolean
function M.is_list(value)
  if type(value) ~= "table" then return false end
  local count = 0
  for _ in next, value do
    count = count + 1
  end
  local meta = getmetatable(value)
  return count == #value and (count > 0 or meta == nil or meta == core.array_meta)
end

--- A deep copy that keeps empty lists and null members.
---@generic T
---@param value T
---@return T
function M.copy(value)
  if type(value) ~= "table" then return value end
  local copy = {}
  for key, member in next, value do
    copy[key] = type(member) == "table" and M.copy(member) or member
  end
  return setmetatable(copy, getmetatable(value))
end

return M
