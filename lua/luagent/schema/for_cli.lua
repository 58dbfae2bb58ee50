--- An output schema as the CLI and the API take it. The CLI drops a schema with any keyword beyond draft 7, and the API
--- refuses one with alternatives at its top. So they get a looser schema, whose descriptions tell the model what was
--- left out, and the answer is checked here against the whole.
local api_rules = require "luagent.claude.api_rules"
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local normalize = require "luagent.schema.normalize"
local tables = require "luagent.base.tables"

local M = {}

local KNOWN_TO_CLI = tables.set [[type enum const properties required additionalProperties patternProperties
  propertyNames dependencies items contains minItems maxItems uniqueItems minProperties maxProperties minLength maxLength
  pattern format minimum maximum exclusiveMinimum exclusiveMaximum multipleOf allOf anyOf oneOf not if then else $ref
  $defs definitions $id $comment title description default examples readOnly writeOnly deprecated contentMediaType
  contentEncoding]]

local FORMATS_KNOWN_TO_CLI = tables.set [[date time date-time iso-time iso-date-time duration uri uri-reference
  uri-template url email hostname ipv4 ipv6 regex uuid json-pointer json-pointer-uri-fragment relative-json-pointer byte
  int32 int64 float double password binary]]

-- Those of the others that restrict a value. The rest, such as `discriminator`, only annotate it.
local NEWER = [[prefixItems additionalItems minContains maxContains dependentRequired dependentSchemas unevaluatedItems
  unevaluatedProperties]]

-- Under these, a part that accepts more can make the whole accept less.
local INVERTING = { "not", "if", "then", "else" }

--- Takes keywords out of a schema, and tells of them in its description. Returns whether it had any.
---@param part table
---@param keywords string[]
---@return boolean
local function move_to_description(part, keywords)
  local moved = {}
  for _, keyword in ipairs(keywords) do
    moved[keyword] = part[keyword]
    part[keyword] = nil
  end
  if not next(moved) then return false end
  local note = "It must also match this JSON Schema: " .. json.encode(moved)
  part.description = part.description and part.description .. "\n" .. note or note
  return true
end

--- The keywords of one part that restrict a value in a way that the CLI does not follow.
---@param part table
---@return string[]
local function beyond_the_cli(part)
  local keywords = tables.keys(tables.set(NEWER))
  if part.prefixItems or json.type(part.items) == "array" then table.insert(keywords, "items") end
  if part.minContains then table.insert(keywords, "contains") end
  if not FORMATS_KNOWN_TO_CLI[part.format or "date"] then table.insert(keywords, "format") end
  local reference = part["$ref"] or "#"
  local survives = reference == "#"
    or reference:find "^#/" and not reference:find "/%a*[Ii]tems/%d" and not reference:find "^#/%a+Of/"
  if not survives then table.insert(keywords, "$ref") end
  return keywords
end

--- Keeps a schema that has been loosened from refusing what the whole accepts.
---@param part table
local function stop_inverting(part)
  if part.oneOf and not part.anyOf then
    part.anyOf = part.oneOf
    part.oneOf = nil
  end
  move_to_description(part, tables.join(INVERTING, { "oneOf" }))
end

--- Returns the schema to send, and whether it accepts more than the given one.
---@param schema table Already normalised.
---@return table, boolean
function M.for_cli(schema)
  if schema.type ~= nil and schema.type ~= "object" then
    errors.raise("options", "an output schema must have the type object: put the value in one of its properties")
  end
  local problem = api_rules.property_name_problem(schema)
  if problem then errors.raise("options", "the API would refuse the output schema: %s", problem) end

  local loosened = false
  local sent = normalize(schema, "schema", function(part, parent)
    if not parent and move_to_description(part, api_rules.COMBINATORS) then loosened = true end
    if move_to_description(part, beyond_the_cli(part)) then loosened = true end
    for keyword in pairs(part) do
      if not KNOWN_TO_CLI[keyword] then part[keyword] = nil end
    end
  end)
  if loosened then sent = normalize(sent, "schema", stop_inverting) end
  return tables.merge(sent, { type = "object" }), loosened
end

return M
