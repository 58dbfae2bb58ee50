--- JSON, without loss: what is decoded and encoded again is the same value.
local core = require "luagent.core"
local lazy = require "luagent.base.lazy"

local pretty = lazy "luagent.base.json_pretty"

---@class luagent.json
local M = {}

--- Null in a list. A null member of an object reads as nil, and is still there when the object is encoded.
---@type userdata
M.null = core.null

--- Encodes a value as compact JSON, with the members of each object sorted by name. Raises a plain string, which
--- names the path to it, for any part that JSON cannot hold.
---@type fun(value: any): string
M.encode = core.encode

--- The set of an object's members that are null, if it has any.
---@type fun(object: table): table<string, true>?
M.nulls = core.nulls

--- Like `decode`, but returns nil and the reason for text that is not JSON.
---@param text string
---@return any value Nil if the text is not JSON.
---@return string? problem Where it goes wrong, by line and column.
function M.try_decode(text)
  local value, offset = core.decode(text)
  if value ~= nil then return value end
  local before = text:sub(1, offset)
  local _, line_breaks = before:gsub("\n", "")
  -- The column is the distance back to the last line break, or to the start.
  local column = before:reverse():find("\n", 1, true) or #before + 1
  return nil, ("invalid JSON at line %d, column %d"):format(line_breaks + 1, column)
end

--- Decodes JSON text. Raises a plain string, which names the line and column, if the text is not JSON.
---@param text string
---@return any value
function M.decode(text)
  local value, problem = M.try_decode(text)
  if value == nil then error(problem, 2) end
  return value
end

--- Encodes a value as JSON that is indented by two spaces. Raises as `encode` does.
---@param value any
---@param like? string An earlier text of the same value. Members keep the order that they have there.
---@return string text With no line break at its end.
function M.pretty(value, like) return pretty(value, like) end

--- Marks a table as a list, so that it is encoded as `[]` when it is empty.
---@generic T: table
---@param items? T By default, a new table.
---@return T items The same table.
function M.array(items) return setmetatable(items or {}, core.array_meta) end

--- Marks a table as an object, so that it is not taken for a list when it is empty.
---@generic T: table
---@param members? T By default, a new table.
---@return T members The same table.
function M.object(members)
  members = members or {}
  -- The metatable of a decoded object records its null members, which a new one would lose.
  if M.nulls(members) then return members end
  return setmetatable(members, core.object_meta)
end

--- The JSON type that a value is encoded as; for anything else, its Lua type.
---@param value any
---@return string
function M.type(value)
  local kind = type(value)
  if kind == "table" then
    local is_array = rawget(value, 1) ~= nil or getmetatable(value) == core.array_meta
    return is_array and "array" or "object"
  end
  if value == nil or value == M.null then return "null" end
  return kind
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
  if count ~= #value then return false end
  if count > 0 then return true end
  local meta = getmetatable(value)
  return meta == nil or meta == core.array_meta
end

--- A deep copy that keeps empty lists and null members.
---@type fun(value: any): any
M.copy = core.copy

return M
