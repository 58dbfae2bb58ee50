--- Checks that a schema is well formed, and copies it. In the copy, each empty table that must be a list is marked as
--- one, since it would otherwise be sent as an object.
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"

typecheck.named["luagent.JsonType"] = { is = "'null'|'boolean'|'object'|'array'|'number'|'integer'|'string'" }
typecheck.named["luagent.Positive"] = { says = "a number above 0", test = typecheck.named["luagent.Seconds"].test }

-- A schema that is nested deeper than this is taken to contain itself.
local MAX_DEPTH = 200

-- The keywords that hold subschemas: one, a list of them, or a map of them. In draft 7, `items` may also be a list.
local HOLDS_SCHEMA = tables.set [[additionalProperties propertyNames contains not if then else unevaluatedItems
  unevaluatedProperties additionalItems items]]
local HOLDS_LIST = tables.set "allOf anyOf oneOf prefixItems"
local HOLDS_MAP = tables.set "properties patternProperties dependentSchemas $defs definitions dependencies"

local UNSUPPORTED = tables.set "$dynamicRef $dynamicAnchor $recursiveRef $recursiveAnchor"

-- The keywords that hold plain values, under the type of their value.
local KEYWORDS_BY_TYPE = {
  ["luagent.JsonType|luagent.JsonType[]"] = "type",
  ["luagent.Size"] = "minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties",
  ["luagent.Positive"] = "multipleOf",
  ["number"] = "minimum maximum exclusiveMinimum exclusiveMaximum",
  ["string"] = "pattern format title description $ref $id $anchor $schema",
  ["boolean"] = "uniqueItems",
  ["string[]"] = "required",
  ["any[]"] = "enum examples",
  ["table<string, string[]>"] = "dependentRequired",
}

---@type table<string, string>
local TYPE_BY_KEYWORD = {}
for value_type, keywords in pairs(KEYWORDS_BY_TYPE) do
  for keyword in keywords:gmatch "%S+" do
    TYPE_BY_KEYWORD[keyword] = value_type
  end
end

--- Is called with the copy of each schema object, which it may change, before the schemas inside that one.
---@alias luagent.SchemaVisit fun(schema: table, parent: table?)

--- Normalises a subschema of the schema in hand.
---@alias luagent.SchemaDescend fun(subschema: any, path: string): any

--- A copy of a keyword's list or map of subschemas.
---@param keyword string
---@param subschemas table
---@param path string
---@param descend luagent.SchemaDescend
---@return table
local function normalize_each(keyword, subschemas, path, descend)
  local copy = {}
  for key, member in pairs(subschemas) do
    local is_list_of_names = keyword == "dependencies" and json.type(member) == "array"
    if is_list_of_names then
      copy[key] = member
    else
      copy[key] = descend(member, path .. "." .. key)
    end
  end
  return copy
end

--- Whether an empty table under a keyword stands for a list.
---@param schema table
---@param keyword string
---@return boolean
local function expects_list(schema, keyword)
  if keyword == "default" or keyword == "const" then return schema.type == "array" end
  local value_type = TYPE_BY_KEYWORD[keyword]
  return value_type ~= nil and value_type:sub(-2) == "[]"
end

--- Checks one keyword of a schema, and returns its value for the copy.
---@param schema table
---@param keyword string
---@param path string Of the keyword.
---@param descend luagent.SchemaDescend
---@return any
local function normalize_keyword(schema, keyword, path, descend)
  local value = schema[keyword]
  if HOLDS_LIST[keyword] or (keyword == "items" and json.type(value) == "array") then
    typecheck.check(value, "any[]", path)
    if value[1] == nil then errors.raise("options", "%s must not be empty", path) end
    return normalize_each(keyword, value, path, descend)
  end
  if HOLDS_MAP[keyword] then
    typecheck.check(value, "table<string, any>", path)
    return normalize_each(keyword, value, path, descend)
  end
  if HOLDS_SCHEMA[keyword] then return descend(value, path) end
  if UNSUPPORTED[keyword] then errors.raise("options", "%s is not supported", path) end

  if TYPE_BY_KEYWORD[keyword] then typecheck.check(value, TYPE_BY_KEYWORD[keyword], path) end
  if expects_list(schema, keyword) and json.is_list(value) and value[1] == nil then return json.array() end
  return value
end

--- A copy of a map of lists, in which each list is marked as one.
---@param lists table<string, any[]>
---@return table<string, any[]>
local function with_marked_lists(lists)
  local copy = {}
  for name, list in pairs(lists) do
    copy[name] = json.array(tables.join(list))
  end
  return copy
end

--- Raises `options` if the schema is malformed, or uses what is not supported.
---@param schema any
---@param path string What an error calls the schema.
---@param visit luagent.SchemaVisit
---@param parent? table Nil for the root.
---@param depth? integer Nil for the root.
---@return any copy
local function normalize(schema, path, visit, parent, depth)
  typecheck.check(schema, "luagent.Object|boolean", path)
  if type(schema) == "boolean" then return schema end
  depth = depth or 1
  if depth > MAX_DEPTH then errors.raise("options", "the schema contains itself; use $ref for that") end

  local copy = tables.merge(schema)
  for name in pairs(json.nulls(schema) or {}) do
    copy[name] = json.null
  end
  visit(copy, parent)

  ---@type luagent.SchemaDescend
  local function descend(subschema, subpath) return normalize(subschema, subpath, visit, copy, depth + 1) end
  for keyword in pairs(copy) do
    copy[keyword] = normalize_keyword(copy, keyword, ("%s.%s"):format(path, keyword), descend)
  end
  if copy.dependentRequired and next(copy.dependentRequired) then
    copy.dependentRequired = with_marked_lists(copy.dependentRequired)
  end
  return copy
end

return normalize
