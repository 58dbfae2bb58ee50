--- The parts that the keywords' checks are made of.
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local tables = require "luagent.base.tables"

local regex = lazy "luagent.system.regex"

local M = {}

--- The keys of an object, or the indexes of an array, that some keyword has checked. `unevaluatedProperties` and
--- `unevaluatedItems` apply to the rest. The set is kept only under a schema that has one of those two.
---@alias luagent.SchemaEvaluated table<string|integer, true>

--- Returns nothing for a valid value. Otherwise it returns the problem and, if that is inside the value, a path such as
--- `.name[0]`. It adds the keys that it has checked to `evaluated`, if given.
---@alias luagent.SchemaCheck fun(value: any, evaluated: luagent.SchemaEvaluated?): string?, string?

--- Gives the check for a subschema.
---@alias luagent.SchemaCompile fun(schema: table|boolean): luagent.SchemaCheck

---@param evaluated luagent.SchemaEvaluated Is changed in place.
---@param more luagent.SchemaEvaluated
function M.add_evaluated(evaluated, more)
  for key in pairs(more) do
    evaluated[key] = true
  end
end

--- An object's members, null ones included.
---@param object table
---@return table
function M.members(object)
  local nulls = json.nulls(object) ---@type table?
  if not nulls then return object end
  for name in pairs(nulls) do
    nulls[name] = json.null
  end
  return tables.merge(object, nulls)
end

--- Compiles a schema's regular expression. Raises `options` if it is not supported.
---@param source string
---@return fun(text: string): boolean
function M.matcher(source)
  local matches, problem = regex.compile(source)
  if not matches then errors.raise("options", "the pattern %s is not supported: %s", source, problem) end
  return matches --[[@as fun(text: string): boolean]]
end

--- Runs a check on a child: a member of an object, or an item of an array.
---@param check luagent.SchemaCheck
---@param key string|integer
---@param child any
---@param evaluated? luagent.SchemaEvaluated The parent's.
---@return string? problem
---@return string? path From the parent. Items count from 0, as in JSON.
function M.check_child(check, key, child, evaluated)
  local problem, path = check(child)
  if problem then
    local step = type(key) == "string" and "." .. key or ("[%d]"):format(key - 1)
    return problem, step .. (path or "")
  end
  if evaluated then evaluated[key] = true end
  return nil
end

--- Tries a check whose failure is not a failure of the whole. The keys that it checks count only if it passes.
---@param check luagent.SchemaCheck
---@param value any
---@param evaluated? luagent.SchemaEvaluated
---@return boolean
function M.passes(check, value, evaluated)
  if not evaluated then return not check(value) end
  local tentative = {}
  if check(value, tentative) then return false end
  M.add_evaluated(evaluated, tentative)
  return true
end

--- A check of each child for which `check_for` gives a check.
---@param check_for fun(key: any, evaluated: any): luagent.SchemaCheck?
---@return luagent.SchemaCheck
function M.each_child(check_for)
  return function(parent, evaluated)
    for key, child in pairs(M.members(parent)) do
      local check = check_for(key, evaluated)
      if check then
        local problem, path = M.check_child(check, key, child, evaluated)
        if problem then return problem, path end
      end
    end
  end
end

--- A check that passes if all of these do.
---@param checks luagent.SchemaCheck[]
---@return luagent.SchemaCheck
function M.all(checks)
  return function(value, evaluated)
    for _, check in ipairs(checks) do
      local problem, path = check(value, evaluated)
      if problem then return problem, path end
    end
  end
end

return M
