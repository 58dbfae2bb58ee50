--- Turns a schema into a function that validates.
local checks = require "luagent.schema.checks"
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local keywords = require "luagent.schema.keywords"
local normalize = require "luagent.schema.normalize"
local references = require "luagent.schema.references"
local tables = require "luagent.base.tables"

--- What the checks of one schema document share.
---@class luagent.SchemaDocument
---@field index luagent.SchemaIndex
---@field compiled table<table|boolean, luagent.SchemaCheck> The check for each subschema that has been met.
---@field empty_lists? table<table, true> Where the current validation notes the empty tables that pass as lists.

--- The check of one keyword in one schema.
---@class luagent.SchemaStep
---@field applies_to string A JSON type, or "any".
---@field check luagent.SchemaCheck

--- The check for the schema `true`.
local function accept() end

--- The check for the schema `false`.
---@return string problem
local function refuse() return "is not allowed here" end

--- Wraps the check that a $ref points to. Reaching the same $ref again with the same value would never end, so that
--- raises `options`.
---@param target luagent.SchemaCheck
---@return luagent.SchemaCheck
local function guard_loop(target)
  local in_progress = {}
  return function(value, evaluated)
    if in_progress[value] then errors.raise("options", "a $ref that leads back to itself is not supported") end
    in_progress[value] = true
    local ok, problem, path = pcall(target, value, evaluated)
    in_progress[value] = nil
    if not ok then error(problem, 0) end
    return problem, path
  end
end

--- Whether a schema takes an empty table for a list. In Lua, an empty list and an empty object look alike.
---@param schema table
---@return boolean
local function prefers_list(schema)
  local types = tables.set(type(schema.type) == "table" and schema.type or { schema.type })
  return types.array ~= nil and types.object == nil
end

--- The check for one schema object.
---@param document luagent.SchemaDocument
---@param schema table
---@param steps luagent.SchemaStep[] May be filled in later, before the check first runs.
---@return luagent.SchemaCheck
local function new_check(document, schema, steps)
  local wants_list = prefers_list(schema)
  -- The `unevaluated` keywords must see only what this schema has checked, not what the schemas around it have.
  local needs_own_set = schema.unevaluatedItems ~= nil or schema.unevaluatedProperties ~= nil

  return function(value, outer_evaluated)
    local kind = json.type(value)
    if kind == "object" and wants_list and json.is_list(value) then kind = "array" end
    local evaluated = needs_own_set and {} or outer_evaluated

    for i = 1, #steps do
      local step = steps[i]
      if step.applies_to == "any" or step.applies_to == kind then
        local problem, path = step.check(value, evaluated)
        if problem then return problem, path end
      end
    end

    local is_empty_list = wants_list and kind == "array" and value[1] == nil
    if is_empty_list and document.empty_lists then document.empty_lists[value] = true end
    if needs_own_set and outer_evaluated then
      checks.add_evaluated(outer_evaluated, evaluated --[[@as table]])
    end
  end
end

--- The function that compiles the subschemas of a document, each one once.
---@param document luagent.SchemaDocument
---@return luagent.SchemaCompile
local function new_compiler(document)
  ---@param schema table|boolean
  ---@return luagent.SchemaCheck
  local function compile(schema)
    if document.compiled[schema] then return document.compiled[schema] end
    ---@cast schema table

    -- The check is stored before its steps are built, so that a $ref inside the schema can point back to it.
    local steps = {}
    document.compiled[schema] = new_check(document, schema, steps)

    if schema["$ref"] then
      local target = compile(document.index:follow(schema))
      table.insert(steps, { applies_to = "any", check = guard_loop(target) })
    end
    for _, keyword in ipairs(keywords) do
      local argument = schema[keyword.name]
      if argument ~= nil then
        local check = keyword.build(argument, compile, schema)
        if check then table.insert(steps, { applies_to = keyword.applies_to, check = check }) end
      end
    end
    return document.compiled[schema]
  end
  return compile
end

---@param root table|boolean
---@return luagent.SchemaValidate validate
---@return any normal The schema as normalize.lua copies it.
return function(root)
  local index = references.new_index()
  local normal = normalize(root, "schema", function(schema, parent) index:add(schema, parent) end)

  ---@type luagent.SchemaDocument
  local document = { index = index, compiled = { [true] = accept, [false] = refuse } }
  local compile = new_compiler(document)
  local check = compile(normal)

  ---@type luagent.SchemaValidate
  local function validate(value, empty_lists)
    if value == nil then value = json.null end
    document.empty_lists = empty_lists
    local problem, path = check(value)
    if problem then return false, ("$%s %s"):format(path or "", problem) end
    return true
  end
  return validate, normal
end
