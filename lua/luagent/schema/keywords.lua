--- What each keyword of JSON Schema 2020-12 checks, and the forms of draft 7 that differ.
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local tables = require "luagent.base.tables"

local regexes = lazy "luagent.system.regex"

local M = {}

--- { keyword, the JSON type that it applies to, builder }, in the order in which they run.
---@type [string, string, fun(argument: any, schema: table, compile: fun(schema: any): luagent.SchemaCheck): luagent.SchemaCheck?][]
M.list = {}

local function define(name, applies_to, build) M.list[#M.list + 1] = { name, applies_to, build } end

---@param seen table
---@param more? table
function M.record(seen, more)
  for key in pairs(more or {}) do
    seen[key] = true
  end
end

--- An object's members, null ones included.
---@param object table
---@return table
local function members(object)
  local nulls = json.nulls(object) ---@type table?
  if not nulls then return object end
  for name in pairs(nulls) do
    nulls[name] = json.null
  end
  return tables.merge(object, nulls)
end

--- Equal values, and only those, have equal fingerprints.
local function fingerprint(value) return json.encode(value == 0 and 0 or value) end

local function regex(source)
  local matches, problem = regexes.compile(source)
  if not matches then errors.raise("options", "the pattern %s is not supported: %s", source, problem) end
  return matches --[[@as fun(text: string): boolean]]
end

--- Checks one member or item, and says where a problem is.
---@param check luagent.SchemaCheck
local function inside(check, key, value, seen)
  local problem, path = check(value)
  if problem then return problem, (type(key) == "string" and "." .. key or ("[%d]"):format(key - 1)) .. (path or "") end
  if seen then seen[key] = true end
end

--- Tries a schema whose failure is no failure of the whole.
---@param check luagent.SchemaCheck
local function passes(check, value, seen)
  local own = seen and {}
  if check(value, own) then return false end
  if seen then M.record(seen, own) end
  return true
end

define("type", "any", function(types)
  types = type(types) == "table" and types or { types }
  local allowed = tables.set(types)
  return function(value)
    local kind = json.type(value)
    if allowed[kind] or (allowed.integer and kind == "number" and value % 1 == 0) then return end
    if not (allowed.array and json.is_list(value)) then
      return ("must be %s, not %s"):format(table.concat(types, " or "), kind)
    end
  end
end)

local function one_of(values)
  local prints = tables.map(values, fingerprint)
  local allowed, problem =
    tables.set(prints), (#values == 1 and "must be " or "must be one of ") .. table.concat(prints, ", ")
  return function(value) return not allowed[fingerprint(value)] and problem or nil end
end
define("enum", "any", one_of)
define("const", "any", function(value) return one_of { value } end)

local function itself(value) return value end
local function characters(text) return utf8.len(text, 1, -1, true) or #text end
local function member_count(object) return #tables.keys(members(object)) end
local comparisons = {
  ["at least"] = function(a, b) return a >= b end,
  ["at most"] = function(a, b) return a <= b end,
  ["more than"] = function(a, b) return a > b end,
  ["less than"] = function(a, b) return a < b end,
}
for _, bound in ipairs {
  { "minimum", "number", itself, "at least", "must be %s %s" },
  { "maximum", "number", itself, "at most", "must be %s %s" },
  { "exclusiveMinimum", "number", itself, "more than", "must be %s %s" },
  { "exclusiveMaximum", "number", itself, "less than", "must be %s %s" },
  { "minLength", "string", characters, "at least", "must have %s %s characters" },
  { "maxLength", "string", characters, "at most", "must have %s %s characters" },
  { "minItems", "array", rawlen, "at least", "must have %s %s items" },
  { "maxItems", "array", rawlen, "at most", "must have %s %s items" },
  { "minProperties", "object", member_count, "at least", "must have %s %s properties" },
  { "maxProperties", "object", member_count, "at most", "must have %s %s properties" },
} do
  local name, applies_to, measure, relation, format = table.unpack(bound --[[@as any[] ]])
  define(name, applies_to, function(limit)
    local holds, problem = comparisons[relation], format:format(relation, limit)
    return function(value) return not holds(measure(value), limit) and problem or nil end
  end)
end

define("multipleOf", "number", function(step)
  return function(value)
    local ratio = value / step
    local exact = math.type(value) == "integer" and math.type(step) == "integer"
    -- Decimal fractions are not exact in binary: 0.3 / 0.1 is a hair under 3.
    if exact and value % step == 0 or not exact and math.abs(ratio - (ratio + 0.5) // 1) <= math.abs(ratio) * 1e-15 then
      return
    end
    return "must be a multiple of " .. step
  end
end)

define("pattern", "string", function(source)
  local matches = regex(source)
  return function(text) return not matches(text) and "must match " .. source or nil end
end)

define("uniqueItems", "array", function(unique)
  return unique
    and function(items)
      local met = {}
      for _, item in ipairs(items) do
        local key = fingerprint(item)
        if met[key] then return "must not hold the same item twice" end
        met[key] = true
      end
    end
end)

--- Checks each member for which `pick(key, seen)` gives a check.
local function each(pick)
  return function(container, seen)
    for key, value in pairs(members(container)) do
      local check = pick(key, seen)
      if check then
        local problem, path = inside(check, key, value, seen)
        if problem then return problem, path end
      end
    end
  end
end

local function by_key(schemas, _, compile)
  local checks = {}
  for key, schema in pairs(schemas) do
    checks[key] = compile(schema)
  end
  return each(function(key) return checks[key] end)
end

local function after(count, check)
  return each(function(index) return index > count and check end)
end

define("prefixItems", "array", by_key)
define("items", "array", function(items, schema, compile)
  if json.type(items) == "array" then return by_key(items, schema, compile) end
  return after(#(schema.prefixItems or {}), compile(items))
end)
define(
  "additionalItems",
  "array",
  function(rest, schema, compile)
    return json.type(schema.items) == "array" and after(#schema.items, compile(rest)) or nil
  end
)

define("contains", "array", function(wanted, schema, compile)
  local check, least, most = compile(wanted), schema.minContains or 1, schema.maxContains or math.huge
  return function(items, seen)
    local count = 0
    for index, item in ipairs(items) do
      count = count + (inside(check, index, item, seen) and 0 or 1)
    end
    if count < least or count > most then
      return ("has too %s items that match `contains`"):format(count < least and "few" or "many")
    end
  end
end)

local function required(names)
  return function(object)
    object = members(object)
    for _, name in ipairs(names) do
      if object[name] == nil then return "is required", "." .. name end
    end
  end
end
define("required", "object", required)
define("properties", "object", by_key)

--- Passes if all of the checks do.
local function every(checks)
  return function(value, seen)
    for _, check in ipairs(checks) do
      local problem, path = check(value, seen)
      if problem then return problem, path end
    end
  end
end

define("patternProperties", "object", function(schemas, _, compile)
  return every(tables.map(tables.keys(schemas), function(source)
    local matches, check = regex(source), compile(schemas[source])
    return each(function(name) return matches(name) and check end)
  end))
end)

define("additionalProperties", "object", function(rest, schema, compile)
  local check, named = compile(rest), schema.properties or {}
  local patterns = tables.map(tables.keys(schema.patternProperties or {}), regex)
  return each(function(name)
    for _, matches in ipairs(patterns) do
      if matches(name) then return end
    end
    return named[name] == nil and check
  end)
end)

define("propertyNames", "object", function(schema, _, compile)
  local check = compile(schema)
  return function(object)
    for name in pairs(members(object)) do
      local problem = check(name)
      if problem then return "has a name that " .. problem, "." .. name end
    end
  end
end)

local function dependent(needs, _, compile)
  return every(tables.map(tables.keys(needs), function(name)
    ---@type function
    local check = json.type(needs[name]) == "array" and required(needs[name]) or compile(needs[name])
    return function(object, seen)
      if members(object)[name] ~= nil then return check(object, seen) end
    end
  end))
end
define("dependentRequired", "object", dependent)
define("dependentSchemas", "object", dependent)
define("dependencies", "object", dependent)

define("allOf", "any", function(schemas, _, compile) return every(tables.map(schemas, compile)) end)

local function alternatives(most, wording)
  return function(schemas, _, compile)
    local checks = tables.map(schemas, compile)
    return function(value, seen)
      local count = 0
      for _, check in ipairs(checks) do
        count = count + (passes(check, value, seen) and 1 or 0)
        if count > 0 and most > 1 and not seen then return end
      end
      if count < 1 or count > most then return ("must match %s of its %d alternatives"):format(wording, #checks) end
    end
  end
end
define("anyOf", "any", alternatives(math.huge, "one"))
define("oneOf", "any", alternatives(1, "exactly one"))

define("not", "any", function(schema, _, compile)
  local check = compile(schema)
  return function(value) return not check(value) and "matches what it must not" or nil end
end)

define("if", "any", function(condition, schema, compile)
  local test = compile(condition)
  local yes, no = compile(schema["then"] == nil or schema["then"]), compile(schema["else"] == nil or schema["else"])
  return function(value, seen) return (passes(test, value, seen) and yes or no)(value, seen) end
end)

local function unevaluated(schema, _, compile)
  local check = compile(schema)
  return each(function(key, seen) return not seen[key] and check end)
end
define("unevaluatedItems", "array", unevaluated)
define("unevaluatedProperties", "object", unevaluated)

return M
