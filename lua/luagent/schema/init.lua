--- JSON Schema: short constructors that return plain schemas, and validation.
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local tables = require "luagent.base.tables"

local compile = lazy "luagent.schema.compile"

---@class luagent.schema
local M = {}

--- A description, or a table of more keywords.
---@alias luagent.SchemaExtra string|table|nil

--- Returns whether a value matches and, if not, where and why. If it is given the set `empty_lists`, it adds to that
--- each empty table in the value that passes as a list.
---@alias luagent.SchemaValidate fun(value: any, empty_lists?: table): boolean, string?

-- The schemas that `optional` has returned. The mark is kept here so that a schema stays plain JSON.
local is_optional = setmetatable({}, { __mode = "k" })

---@param base table
---@param extra luagent.SchemaExtra
---@return table
local function with_extra(base, extra)
  if type(extra) == "string" then return tables.merge(base, { description = extra }) end
  return tables.merge(base, extra)
end

--- The schema of a string.
---@param extra? luagent.SchemaExtra A description, or more keywords, such as `{ maxLength = 80 }`.
---@return table schema
function M.string(extra) return with_extra({ type = "string" }, extra) end

--- The schema of a number.
---@param extra? luagent.SchemaExtra A description, or more keywords, such as `{ minimum = 0 }`.
---@return table schema
function M.number(extra) return with_extra({ type = "number" }, extra) end

--- The schema of a whole number.
---@param extra? luagent.SchemaExtra A description, or more keywords, such as `{ minimum = 1 }`.
---@return table schema
function M.integer(extra) return with_extra({ type = "integer" }, extra) end

--- The schema of a boolean.
---@param extra? luagent.SchemaExtra A description, or more keywords.
---@return table schema
function M.boolean(extra) return with_extra({ type = "boolean" }, extra) end

--- The schema of a value that is one of a fixed list.
---@param values any[] If the first is a string, the schema also has the type `string`.
---@param extra? luagent.SchemaExtra A description, or more keywords.
---@return table schema
function M.enum(values, extra)
  local schema = { enum = values }
  if type(values[1]) == "string" then schema.type = "string" end
  return with_extra(schema, extra)
end

--- The schema of a list.
---@param items table The schema of each item.
---@param extra? luagent.SchemaExtra A description, or more keywords, such as `{ minItems = 1 }`.
---@return table schema
function M.array(items, extra) return with_extra({ type = "array", items = items }, extra) end

--- Marks a property of `object` as one that may be left out.
---@param schema table
---@return table marked A copy, to give to `object` as it is. A further copy does not have the mark.
function M.optional(schema)
  local copy = tables.merge(schema)
  is_optional[copy] = true
  return copy
end

--- The schema of a value that matches `schema` or is null.
---@param schema table
---@return table nullable
function M.nullable(schema)
  local either = { anyOf = { schema, { type = "null" } } }
  is_optional[either] = is_optional[schema]
  return either
end

--- The schema of an object with these properties and no others, each required unless it is `optional`.
---@param properties table<string, table> The schema of each property, by name.
---@param extra? luagent.SchemaExtra A description, or more keywords.
---@return table schema
function M.object(properties, extra)
  local required = json.array()
  for _, name in ipairs(tables.keys(properties)) do
    if not is_optional[properties[name]] then table.insert(required, name) end
  end
  local schema = { type = "object", properties = properties, required = required, additionalProperties = false }
  return with_extra(schema, extra)
end

--- Prepares a schema for many values. Raises `options` if it is malformed, or uses what is not supported.
---@param schema table|boolean
---@return luagent.SchemaValidate validate
---@return any normal The schema with each empty table marked as the list or object that it must be.
function M.compile(schema) return compile(schema) end

--- Checks a value against a JSON Schema. Raises `options` if the schema is malformed, or uses what is not supported.
---@param schema table|boolean
---@param value any Nil counts as null.
---@return boolean matches
---@return string? problem Where and why it does not match, such as `$.age must be at least 0`.
function M.validate(schema, value)
  local validate = M.compile(schema)
  return validate(value)
end

return M
