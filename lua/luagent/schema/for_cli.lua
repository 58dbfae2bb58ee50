--- An output schema as the CLI and the API take it. The CLI drops a schema with any keyword beyond draft 7, and the API
--- refuses one with alternatives at its top. So they get a looser schema, whose descriptions tell the model what was
--- left out, and the answer is checked by luagent against the full schema.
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

-- The keywords that the CLI does not know and that restrict a value. Any other that it does not know, such as
-- `discriminator`, only annotates a value, and is dropped.
local RESTRICTING_UNKNOWN_TO_CLI = tables.set [[prefixItems additionalItems minContains maxContains dependentRequired
  dependentSchemas unevaluatedItems unevaluatedProperties]]

-- Under these keywords, a subschema that accepts more can make the whole schema accept less.
local INVERTING = { "not", "if", "then", "else", "oneOf" }

--- Takes keywords out of a schema, and quotes them in its description for the model to read.
---@param part table The root or a subschema. It is changed in place.
---@param keywords string[]
---@return boolean moved Whether it had any of them.
local function move_to_description(part, keywords)
  local moved = {}
  for _, keyword in ipairs(keywords) do
    moved[keyword] = part[keyword]
    part[keyword] = nil
  end
  if not next(moved) then return false end
  local note = "It must also match this JSON Schema: " .. json.encode(moved)
  if part.description then note = part.description .. "\n" .. note end
  part.description = note
  return true
end

--- Whether a $ref still has its target in the looser schema. Anchors are dropped, and lists of items and the
--- alternatives at the top are moved to descriptions.
---@param reference string
---@return boolean
local function keeps_its_target(reference)
  if reference == "#" then return true end
  local is_pointer = reference:find "^#/" ~= nil
  local is_into_item_list = reference:find "/%a*[Ii]tems/%d"
  local is_into_top_alternatives = reference:find "^#/%a+Of/"
  return is_pointer and not is_into_item_list and not is_into_top_alternatives
end

--- The keywords to take out of a schema, since they restrict a value in a way that the CLI does not follow.
---@param part table
---@return string[]
local function keywords_to_move(part)
  local keywords = tables.keys(RESTRICTING_UNKNOWN_TO_CLI)
  if part.prefixItems or json.type(part.items) == "array" then table.insert(keywords, "items") end
  if part.minContains then table.insert(keywords, "contains") end
  if part.format and not FORMATS_KNOWN_TO_CLI[part.format] then table.insert(keywords, "format") end
  if part["$ref"] and not keeps_its_target(part["$ref"]) then table.insert(keywords, "$ref") end
  return keywords
end

--- Takes the INVERTING keywords out, so that a loosened schema never refuses what the full one accepts. Where it can,
--- `oneOf` stays as `anyOf`.
---@param part table
local function remove_inverting(part)
  if part.oneOf and not part.anyOf then
    part.anyOf = part.oneOf
    part.oneOf = nil
  end
  move_to_description(part, INVERTING)
end

--- The schema to send to the CLI. Raises `options` if no form of it would be taken.
---@param schema table Already normalised.
---@return table sent
---@return boolean loosened Whether `sent` accepts more than `schema` does.
function M.for_cli(schema)
  if schema.type ~= nil and schema.type ~= "object" then
    errors.raise("options", "an output schema must have the type object: put the value in one of its properties")
  end
  local problem = api_rules.property_name_problem(schema)
  if problem then errors.raise("options", "the API would refuse the output schema: %s", problem) end

  local loosened = false
  local sent = normalize(schema, "schema", function(part, parent)
    if not parent and move_to_description(part, api_rules.COMBINATORS) then loosened = true end
    if move_to_description(part, keywords_to_move(part)) then loosened = true end
    for keyword in pairs(part) do
      if not KNOWN_TO_CLI[keyword] then part[keyword] = nil end
    end
  end)
  if loosened then sent = normalize(sent, "schema", remove_inverting) end
  return tables.merge(sent, { type = "object" }), loosened
end

return M
