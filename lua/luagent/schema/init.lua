--- JSON Schema: short constructors that return plain schemas, and validation.
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local tables = require "luagent.base.tables"

local compiler = lazy "luagent.schema.compile"

---@class luagent.schema
local M = {}

--- A description, or more keywords.
---@alias luagent.SchemaExtra string|table|nil

---@param base table
---@param extra luagent.SchemaExtra
---@return table
local function with(base, extra) return tables.merge(base, type(extra) == "string" and { description = extra } or extra) end

---@param name string
---@return fun(extra?: string|table): table
local function scalar(name)
  return function(extra) return with({ type = name }, extra) end
end

M.string, M.number, M.integer, M.boolean = scalar "string", scalar "number", scalar "integer", scalar "boolean"

---@param values any[]
---@param extra? luagent.SchemaExtra
---@return table
function M.enum(values, extra)
  return with({ type = type(values[1]) == "string" and "string" or nil, enum = values }, extra)
end

---@param items table
---@param extra? luagent.SchemaExtra
---@return table
function M.array(items, extra) return with({ type = "array", items = items }, extra) end

local optional = setmetatable({}, { __mode = "k" })

--- Marks a property of `object` as one that may be left out.
---@param schema table
---@return table
function M.optional(schema)
  local copy = tables.merge(schema)
  optional[copy] = true
  return copy
end

---@param schema table
---@return table
function M.nullable(schema) return { anyOf = { schema, { type = "null" } } } end

--- An object with these properties and no others, each required unless it is `optional`.
---@param properties table<string, table>
---@param extra? luagent.SchemaExtra
---@return table
function M.object(properties, extra)
  local required = tables.map(
    tables.keys(properties),
    function(name) return not optional[properties[name]] and name or nil end
  )
  return with(
    { type = "object", properties = properties, required = json.array(required), additionalProperties = false },
    extra
  )
end

--- Prepares a schema for many values. Raises an `options` error if it is broken, or uses what is not supported.
---@param schema table|boolean
---@return fun(value: any): boolean, string? validate
---@return any normal The schema with each empty table marked as the list or object that it must be.
function M.compile(schema) return compiler(schema) end

--- Whether a value matches a schema and, if not, where and why.
---@param schema table|boolean
---@param value any
---@return boolean, string?
function M.validate(schema, value) return M.compile(schema)(value) end

return M
