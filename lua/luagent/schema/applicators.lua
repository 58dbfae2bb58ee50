--- Builds the checks of the keywords that apply subschemas, to a value or to its children. keywords.lua lists them.
local assertions = require "luagent.schema.assertions"
local checks = require "luagent.schema.checks"
local json = require "luagent.base.json"
local tables = require "luagent.base.tables"

local M = {}

--- `properties` and `prefixItems`: a schema for each key.
---@param subschemas table
---@param compile luagent.SchemaCompile
---@return luagent.SchemaCheck
function M.by_key(subschemas, compile)
  local check_by_key = {}
  for key, subschema in pairs(subschemas) do
    check_by_key[key] = compile(subschema)
  end
  return checks.each_child(function(key) return check_by_key[key] end)
end

--- A check of each item after the first `count`.
---@param count integer
---@param check luagent.SchemaCheck
---@return luagent.SchemaCheck
local function items_after(count, check)
  return checks.each_child(function(index)
    if index > count then return check end
  end)
end

--- In draft 7, `items` may be a list, which means what `prefixItems` does.
---@param items table|boolean
---@param compile luagent.SchemaCompile
---@param schema table
---@return luagent.SchemaCheck
function M.items(items, compile, schema)
  if json.type(items) == "array" then
    return M.by_key(items --[[@as table]], compile)
  end
  return items_after(#(schema.prefixItems or {}), compile(items))
end

--- Draft 7's keyword for the items after those that a list in `items` covers. It means nothing without that list.
---@param subschema table|boolean
---@param compile luagent.SchemaCompile
---@param schema table
---@return luagent.SchemaCheck?
function M.additional_items(subschema, compile, schema)
  if json.type(schema.items) ~= "array" then return nil end
  return items_after(#schema.items, compile(subschema))
end

--- `contains`, with `minContains` and `maxContains`.
---@param subschema table|boolean
---@param compile luagent.SchemaCompile
---@param schema table
---@return luagent.SchemaCheck
function M.contains(subschema, compile, schema)
  local check = compile(subschema)
  local least = schema.minContains or 1
  local most = schema.maxContains or math.huge
  return function(items, evaluated)
    local count = 0
    for index, item in ipairs(items) do
      local problem = checks.check_child(check, index, item, evaluated)
      if not problem then count = count + 1 end
    end
    if count < least then return "has too few items that match `contains`" end
    if count > most then return "has too many items that match `contains`" end
  end
end

---@param subschemas table<string, table|boolean> By regular expression.
---@param compile luagent.SchemaCompile
---@return luagent.SchemaCheck
function M.pattern_properties(subschemas, compile)
  local pattern_checks = {}
  for i, source in ipairs(tables.keys(subschemas)) do
    local matches = checks.matcher(source)
    local check = compile(subschemas[source])
    pattern_checks[i] = checks.each_child(function(name)
      if matches(name) then return check end
    end)
  end
  return checks.all(pattern_checks)
end

--- Applies to the members that neither `properties` nor `patternProperties` covers.
---@param subschema table|boolean
---@param compile luagent.SchemaCompile
---@param schema table
---@return luagent.SchemaCheck
function M.additional_properties(subschema, compile, schema)
  local check = compile(subschema)
  local properties = schema.properties or {}
  local matchers = tables.map(tables.keys(schema.patternProperties or {}), checks.matcher)
  return checks.each_child(function(name)
    for _, matches in ipairs(matchers) do
      if matches(name) then return nil end
    end
    if properties[name] == nil then return check end
  end)
end

---@param subschema table|boolean
---@param compile luagent.SchemaCompile
---@return luagent.SchemaCheck
function M.property_names(subschema, compile)
  local check = compile(subschema)
  return function(object)
    for name in pairs(checks.members(object)) do
      local problem = check(name)
      if problem then return "has a name that " .. problem, "." .. name end
    end
  end
end

--- `dependentRequired`, `dependentSchemas`, and draft 7's `dependencies`, which takes the values of both.
---@param dependencies table<string, any> If an object has this member: the others that it needs, or a schema for it.
---@param compile luagent.SchemaCompile
---@return luagent.SchemaCheck
function M.dependencies(dependencies, compile)
  local member_checks = {}
  for i, name in ipairs(tables.keys(dependencies)) do
    local dependency = dependencies[name]
    local is_list_of_names = json.type(dependency) == "array"
    local check = is_list_of_names and assertions.required(dependency) or compile(dependency)
    member_checks[i] = function(object, evaluated)
      if checks.members(object)[name] ~= nil then return check(object, evaluated) end
    end
  end
  return checks.all(member_checks)
end

---@param subschemas (table|boolean)[]
---@param compile luagent.SchemaCompile
---@return luagent.SchemaCheck
function M.all_of(subschemas, compile) return checks.all(tables.map(subschemas, compile)) end

---@param subschemas (table|boolean)[]
---@param compile luagent.SchemaCompile
---@return luagent.SchemaCheck
function M.any_of(subschemas, compile)
  local alternatives = tables.map(subschemas, compile)
  return function(value, evaluated)
    local has_match = false
    for _, check in ipairs(alternatives) do
      if checks.passes(check, value, evaluated) then
        has_match = true
        -- Each alternative that matches adds to `evaluated`, so the rest can be skipped only if that is not kept.
        if not evaluated then break end
      end
    end
    if not has_match then return ("must match one of its %d alternatives"):format(#alternatives) end
  end
end

---@param subschemas (table|boolean)[]
---@param compile luagent.SchemaCompile
---@return luagent.SchemaCheck
function M.one_of(subschemas, compile)
  local alternatives = tables.map(subschemas, compile)
  return function(value, evaluated)
    local count = 0
    for _, check in ipairs(alternatives) do
      if checks.passes(check, value, evaluated) then count = count + 1 end
    end
    if count ~= 1 then return ("must match exactly one of its %d alternatives"):format(#alternatives) end
  end
end

--- `not`.
---@param subschema table|boolean
---@param compile luagent.SchemaCompile
---@return luagent.SchemaCheck
function M.negation(subschema, compile)
  local check = compile(subschema)
  return function(value)
    local problem = check(value)
    if not problem then return "matches what it must not" end
  end
end

--- The check for `then` or `else`. A branch that is left out accepts every value.
---@param subschema? table|boolean
---@param compile luagent.SchemaCompile
---@return luagent.SchemaCheck
local function compile_branch(subschema, compile)
  if subschema == nil then return compile(true) end
  return compile(subschema)
end

--- `if`, with `then` and `else`.
---@param condition table|boolean
---@param compile luagent.SchemaCompile
---@param schema table
---@return luagent.SchemaCheck
function M.conditional(condition, compile, schema)
  local check_if = compile(condition)
  local check_then = compile_branch(schema["then"], compile)
  local check_else = compile_branch(schema["else"], compile)
  return function(value, evaluated)
    if checks.passes(check_if, value, evaluated) then return check_then(value, evaluated) end
    return check_else(value, evaluated)
  end
end

--- `unevaluatedItems` and `unevaluatedProperties`.
---@param subschema table|boolean
---@param compile luagent.SchemaCompile
---@return luagent.SchemaCheck
function M.unevaluated(subschema, compile)
  local check = compile(subschema)
  return checks.each_child(function(key, evaluated)
    if not evaluated[key] then return check end
  end)
end

return M
