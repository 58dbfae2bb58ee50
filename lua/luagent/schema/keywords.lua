--- The keywords of JSON Schema 2020-12 that restrict a value, and the forms of draft 7 that differ. They run in this
--- order, and the first problem is the one reported. `$ref` runs before them all: see compile.lua.
local applicators = require "luagent.schema.applicators"
local assertions = require "luagent.schema.assertions"

--- Makes a keyword's check from the keyword's value. `schema` is the one that holds the keyword. Returns nil if there
--- is nothing to check.
---@alias luagent.SchemaBuild fun(argument: any, compile: luagent.SchemaCompile, schema: table): luagent.SchemaCheck?

---@class luagent.SchemaKeyword
---@field name string
---@field applies_to string A JSON type, or "any". A value of another type passes.
---@field build luagent.SchemaBuild

---@type luagent.SchemaKeyword[]
return {
  { name = "type", applies_to = "any", build = assertions.type },
  { name = "enum", applies_to = "any", build = assertions.enum },
  { name = "const", applies_to = "any", build = assertions.const },
  { name = "minimum", applies_to = "number", build = assertions.bound("value", "at least") },
  { name = "maximum", applies_to = "number", build = assertions.bound("value", "at most") },
  { name = "exclusiveMinimum", applies_to = "number", build = assertions.bound("value", "more than") },
  { name = "exclusiveMaximum", applies_to = "number", build = assertions.bound("value", "less than") },
  { name = "minLength", applies_to = "string", build = assertions.bound("characters", "at least") },
  { name = "maxLength", applies_to = "string", build = assertions.bound("characters", "at most") },
  { name = "minItems", applies_to = "array", build = assertions.bound("items", "at least") },
  { name = "maxItems", applies_to = "array", build = assertions.bound("items", "at most") },
  { name = "minProperties", applies_to = "object", build = assertions.bound("properties", "at least") },
  { name = "maxProperties", applies_to = "object", build = assertions.bound("properties", "at most") },
  { name = "multipleOf", applies_to = "number", build = assertions.multiple_of },
  { name = "pattern", applies_to = "string", build = assertions.pattern },

  { name = "uniqueItems", applies_to = "array", build = assertions.unique_items },
  { name = "prefixItems", applies_to = "array", build = applicators.by_key },
  { name = "items", applies_to = "array", build = applicators.items },
  { name = "additionalItems", applies_to = "array", build = applicators.additional_items },
  { name = "contains", applies_to = "array", build = applicators.contains },

  { name = "required", applies_to = "object", build = assertions.required },
  { name = "properties", applies_to = "object", build = applicators.by_key },
  { name = "patternProperties", applies_to = "object", build = applicators.pattern_properties },
  { name = "additionalProperties", applies_to = "object", build = applicators.additional_properties },
  { name = "propertyNames", applies_to = "object", build = applicators.property_names },
  { name = "dependentRequired", applies_to = "object", build = applicators.dependencies },
  { name = "dependentSchemas", applies_to = "object", build = applicators.dependencies },
  { name = "dependencies", applies_to = "object", build = applicators.dependencies },

  { name = "allOf", applies_to = "any", build = applicators.all_of },
  { name = "anyOf", applies_to = "any", build = applicators.any_of },
  { name = "oneOf", applies_to = "any", build = applicators.one_of },
  { name = "not", applies_to = "any", build = applicators.negation },
  { name = "if", applies_to = "any", build = applicators.conditional },

  -- These come last, since they apply to what the others have left unchecked.
  { name = "unevaluatedItems", applies_to = "array", build = applicators.unevaluated },
  { name = "unevaluatedProperties", applies_to = "object", build = applicators.unevaluated },
}
