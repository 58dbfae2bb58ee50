--- Turns a schema into a function that validates.
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local keywords = require "luagent.schema.keywords"
local new_index = require "luagent.schema.references"
local normalize = require "luagent.schema.normalize"
local tables = require "luagent.base.tables"

--- Returns what is wrong with a value, and where in it. Records the members that it looked at in `seen`, if given.
---@alias luagent.SchemaCheck fun(value: any, seen: table?): string?, string?

local function accept() end

local function refuse() return "is not allowed here" end

--- The values that each $ref is being followed for: meeting one again would never end.
---@param target luagent.SchemaCheck
---@return luagent.SchemaCheck
local function guard_loop(target)
  local active = {}
  return function(value, seen)
    if active[value] then errors.raise("options", "a $ref that leads back to itself is not supported") end
    active[value] = true
    local ok, problem, path = pcall(target, value, seen)
    active[value] = nil
    if not ok then error(problem, 0) end
    return problem, path
  end
end

---@param root table|boolean
---@return fun(value: any, empty_lists?: table): boolean, string? validate Notes the empty tables that pass as lists.
---@return any normal
return function(root)
  local index, compiled = new_index(), { [true] = accept, [false] = refuse }
  local noted ---@type table?
  local normal = normalize(root, "schema", function(schema, parent) index:add(schema, parent) end)

  ---@param schema table|boolean
  ---@return luagent.SchemaCheck
  local function compile(schema)
    if compiled[schema] then return compiled[schema] end
    ---@cast schema table
    local checks = {}
    local own_record = schema.unevaluatedItems ~= nil or schema.unevaluatedProperties ~= nil
    local types = tables.set(type(schema.type) == "table" and schema.type or { schema.type })
    local wants_list = types.array and not types.object
    compiled[schema] = function(value, seen)
      local kind, mine = json.type(value), own_record and {} or seen
      if kind == "object" and wants_list and json.is_list(value) then kind = "array" end
      for i = 1, #checks, 2 do
        if checks[i] == "any" or checks[i] == kind then
          local problem, path = checks[i + 1](value, mine)
          if problem then return problem, path end
        end
      end
      if noted and wants_list and kind == "array" and value[1] == nil then noted[value] = true end
      if own_record and seen then keywords.record(seen, mine) end
    end

    if schema["$ref"] then
      checks[1], checks[2] = "any", guard_loop(compile(index:follow(schema)))
    end
    for _, keyword in ipairs(keywords.list) do
      local name, applies_to, build = table.unpack(keyword)
      local check = schema[name] ~= nil and build(schema[name], schema, compile)
      if check then table.move({ applies_to, check }, 1, 2, #checks + 1, checks) end
    end
    return compiled[schema]
  end

  local check = compile(normal)
  return function(value, empty_lists)
    noted = empty_lists
    local problem, path = check(value == nil and json.null or value)
    if not problem then return true end
    return false, ("$%s %s"):format(path or "", problem)
  end,
    normal
end
