--- Checks that a schema is well formed, and copies it with its empty tables marked for the wire.
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"

local TYPE = "'null'|'boolean'|'object'|'array'|'number'|'integer'|'string'"
typecheck.named["luagent.JsonType"] = { is = TYPE }
typecheck.named["luagent.Positive"] = { says = "a number above 0", test = typecheck.named["luagent.Seconds"].test }

--- For each keyword, where it holds schemas, or else the type of its value.
---@type table<string, string>
local keywords = {}
for kind, words in pairs {
  schema = "additionalProperties propertyNames contains not if then else unevaluatedItems unevaluatedProperties"
    .. " additionalItems items",
  schemas = "allOf anyOf oneOf prefixItems",
  map = "properties patternProperties dependentSchemas $defs definitions dependencies",
  unsupported = "$dynamicRef $dynamicAnchor $recursiveRef $recursiveAnchor",
  ["luagent.JsonType|luagent.JsonType[]"] = "type",
  ["luagent.Size"] = "minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties",
  ["luagent.Positive"] = "multipleOf",
  ["number"] = "minimum maximum exclusiveMinimum exclusiveMaximum",
  ["string"] = "pattern format title description $ref $id $anchor $schema",
  ["boolean"] = "uniqueItems",
  ["string[]"] = "required",
  ["any[]"] = "enum examples",
  ["table<string, string[]>"] = "dependentRequired",
} do
  for word in words:gmatch "%S+" do
    keywords[word] = kind
  end
end

local MAX_DEPTH = 200

---@alias luagent.SchemaVisit fun(schema: table, parent: table?)

---@param schema any
---@param path string
---@param visit luagent.SchemaVisit Called for each schema object before those inside it.
---@param parent? table
---@param depth? integer
---@return any
local function normalize(schema, path, visit, parent, depth)
  typecheck.check(schema, "luagent.Object|boolean", path)
  if type(schema) == "boolean" then return schema end
  depth = (depth or 0) + 1
  if depth > MAX_DEPTH then errors.raise("options", "the schema contains itself; use $ref for that") end
  local copy = tables.merge(schema)
  for name in pairs(json.nulls(schema) or {}) do
    copy[name] = json.null
  end
  visit(copy, parent)

  ---@param members table
  ---@param at string
  local function each(members, at)
    local normal = {}
    for key, member in pairs(members) do
      local names = at:find "dependencies$" and json.type(member) == "array"
      normal[key] = names and member or normalize(member, at .. "." .. key, visit, copy, depth)
    end
    return normal
  end
  for word, value in pairs(copy) do
    local kind, at = keywords[word], ("%s.%s"):format(path, word)
    if kind == "schemas" or (word == "items" and json.type(value) == "array") then
      typecheck.check(value, "any[]", at)
      if value[1] == nil then errors.raise("options", "%s must not be empty", at) end
      copy[word] = each(value, at)
    elseif kind == "schema" then
      copy[word] = normalize(value, at, visit, copy, depth)
    elseif kind == "map" then
      typecheck.check(value, "table<string, any>", at)
      copy[word] = each(value, at)
    elseif kind == "unsupported" then
      errors.raise("options", "%s is not supported", at)
    elseif kind then
      typecheck.check(value, kind, at)
    end
    local list = kind and kind:find "%[%]$" or (word == "default" or word == "const") and copy.type == "array"
    if list and json.is_list(value) and value[1] == nil then copy[word] = json.array() end
  end
  for name, needed in pairs(copy.dependentRequired or {}) do
    copy.dependentRequired = tables.merge(copy.dependentRequired, { [name] = json.array(tables.join(needed)) })
  end
  return copy
end

return normalize
