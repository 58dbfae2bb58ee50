--- Checks values against LuaCATS type expressions, so that one declaration serves validation, the editor and
--- the reference. It knows Lua's types, 'literals', A|B, T[], table<string, T> and the names in `M.named`.
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local names = require "luagent.base.names"

local M = {}

--- A type that expressions can name. It is defined by one of `fields`, `is`, `pick` and `test`.
---@class luagent.NamedType
---@field fields? table<string, string> A record: each field's type, which ends in "?" if it may be left out.
---@field specs? luagent.FieldSpec[] Those fields as `M.record` was given them.
---@field camel? boolean The record's keys may also be in camelCase.
---@field is? string The type that this name stands for.
---@field pick? fun(value: any): string Which of its alternatives a value is meant to be.
---@field test? fun(value: any): boolean Whether a value is of the type.
---@field says? string What an error message calls it.

--- The named types. Other modules add their own.
---@type table<string, luagent.NamedType>
M.named = {
  any = { test = function() return true end },
  number = { test = function(v) return type(v) == "number" and v == v end }, -- NaN is not equal to itself
  integer = { says = "a whole number", test = function(v) return type(v) == "number" and math.tointeger(v) ~= nil end },
  ["true"] = { test = function(v) return v == true end },
  ["false"] = { test = function(v) return v == false end },
  ["luagent.Object"] = { says = "a table with named members", test = function(v) return json.type(v) == "object" end },
  ["luagent.Seconds"] = {
    says = "a number of seconds above 0",
    test = function(v) return type(v) == "number" and v > 0 end,
  },
  ["luagent.Dollars"] = {
    says = "an amount above 0",
    test = function(v) return type(v) == "number" and v > 0 and v < math.huge end,
  },
  ["luagent.Size"] = {
    says = "a whole number, 0 or more",
    test = function(v) return type(v) == "number" and v >= 0 and v % 1 == 0 end,
  },
  ["luagent.Count"] = {
    says = "a whole number above 0",
    test = function(v) return type(v) == "number" and math.tointeger(v) ~= nil and v > 0 end,
  },
}

-- A message quotes a wrong string only if it is no longer than this.
local MAX_SHOWN_BYTES = 40

---@type table<string, string[]>
local alternatives_cache = {}

--- Splits "A|B" into its alternatives. A "|" between angle brackets, as in table<string, A|B>, does not split.
---@param expression string
---@return string[]
local function alternatives_of(expression)
  local alternatives = alternatives_cache[expression]
  if alternatives then return alternatives end
  alternatives = {}
  local masked = expression:gsub("%b<>", function(bracketed) return (bracketed:gsub("|", "\0")) end)
  for part in masked:gmatch "[^|]+" do
    alternatives[#alternatives + 1] = part:gsub("\0", "|")
  end
  alternatives_cache[expression] = alternatives
  return alternatives
end

--- What an error message calls a value.
---@param value any
---@return string
local function describe_value(value)
  if type(value) == "string" then return #value <= MAX_SHOWN_BYTES and ("%q"):format(value) or "a string" end
  if json.type(value) == "array" then
    return json.is_list(value) and "a list" or "a list with holes or named members"
  end
  if type(value) == "table" or type(value) == "function" then return "a " .. type(value) end
  return tostring(value)
end

--- What an error message calls a type.
---@param alternative string
---@return string
local function describe_type(alternative)
  local named = M.named[alternative] or {}
  if named.says then return named.says end
  if named.is then return named.is end
  if named.fields then return "a table" end
  if alternative == "any[]" then return "a list" end
  local item_type = alternative:match "^(.*)%[%]$"
  if item_type then return "a list of " .. item_type end
  return alternative
end

--- The message for a value that has the shape of none of an expression's alternatives.
---@param value any
---@param expression string
---@param path string
---@return string
local function describe_mismatch(value, expression, path)
  local descriptions = {}
  local literals = {}
  for i, alternative in ipairs(alternatives_of(expression)) do
    descriptions[i] = describe_type(alternative)
    for literal in descriptions[i]:gmatch "'(.-)'" do
      literals[literal] = true
    end
  end
  local wanted = table.concat(descriptions, " or "):gsub("|", " or ")
  local hint = type(value) == "string" and names.suggest(value, literals) or ""
  return ("%s must be %s, not %s%s"):format(path, wanted, describe_value(value), hint)
end

--- What is wrong with a table as a record, if anything: an unknown field, a wrong one or a missing one.
---@param value table
---@param record luagent.NamedType
---@param path string
---@return string?
local function record_problem(value, record, path)
  local fields = record.fields or {}
  local given = {}
  for key, member in pairs(value) do
    local name = key
    if record.camel and type(key) == "string" and not fields[key] then name = names.snake(key) end
    if not fields[name] then return ("%s has no field %s%s"):format(path, key, names.suggest(key, fields)) end
    local field_type = fields[name]:gsub("%?$", "")
    local problem = M.problem(member, field_type, path .. "." .. key)
    if problem then return problem end
    given[name] = true
  end
  for name, field_type in pairs(fields) do
    local is_missing = not given[name] and field_type:sub(-1) ~= "?"
    if is_missing then return ("%s needs %s"):format(path, name) end
  end
end

--- Checks a table against T[].
---@param value table
---@param item_type string
---@param path string
---@return boolean has_shape
---@return string? inner_problem
local function check_list(value, item_type, path)
  if not json.is_list(value) then return false end
  for index, item in pairs(value) do
    local problem = M.problem(item, item_type, ("%s[%d]"):format(path, index))
    if problem then return true, problem end
  end
  return true
end

--- Checks a table against table<string, T>.
---@param value table
---@param member_type string
---@param path string
---@return boolean has_shape
---@return string? inner_problem
local function check_map(value, member_type, path)
  for key, member in pairs(value) do
    if type(key) ~= "string" then return false end
    local problem = M.problem(member, member_type, ("%s.%s"):format(path, key))
    if problem then return true, problem end
  end
  return true
end

--- Checks a value against one alternative of an expression.
---@param value any
---@param alternative string
---@param path string
---@return boolean has_shape Whether the value is of this sort at all, such as a list for T[].
---@return string? inner_problem If so, what is wrong inside it.
local function check_alternative(value, alternative, path)
  local named = M.named[alternative]
  if named and named.test then return named.test(value) end
  if named and named.pick then return true, M.problem(value, named.pick(value), path) end
  if named and named.is then return not M.problem(value, named.is, path) end

  if type(value) == alternative then return true end
  if type(value) ~= "table" then
    local literal = alternative:match "^'(.*)'$"
    return value == literal
  end

  if named then
    if json.type(value) ~= "object" then return false end
    return true, record_problem(value, named, path)
  end
  local item_type = alternative:match "^(.*)%[%]$"
  if item_type then return check_list(value, item_type, path) end
  local member_type = alternative:match "^table<string, (.*)>$"
  if member_type then return check_map(value, member_type, path) end
  return false
end

--- What is wrong with a value, if anything. Nil is of no type, not even `any`.
---@param value any
---@param expression string
---@param path string What to call the value.
---@return string?
function M.problem(value, expression, path)
  -- A problem inside a value of the right shape says more than a list of the alternatives does.
  local first_inner_problem
  for _, alternative in ipairs(alternatives_of(expression)) do
    local has_shape, inner_problem = check_alternative(value, alternative, path)
    if has_shape and inner_problem then
      first_inner_problem = first_inner_problem or inner_problem
    elseif has_shape and value ~= nil then
      return nil
    end
  end
  return first_inner_problem or describe_mismatch(value, expression, path)
end

--- Raises an `options` error unless the value is of the type.
---@param value any
---@param expression string
---@param path string What to call the value.
function M.check(value, expression, path)
  local problem = M.problem(value, expression, path)
  if problem then errors.raise("options", "%s", problem) end
end

--- A field of a record.
---@class luagent.FieldSpec
---@field [1] string Its name.
---@field [2] string Its type, which ends in "?" if it may be left out.
---@field [3] string What it means.
---@field check? string A type to check at once in place of that one, where the rest is checked when the value is used.
---@field default? any

--- The type that a field is checked against, with its "?" if it has one. Of a function, the signature is not checked.
---@param spec luagent.FieldSpec
---@return string
local function checked_type(spec)
  local declared = spec[2]
  local optional_mark = declared:match "%??$"
  if spec.check then return spec.check .. optional_mark end
  if declared:find "^fun%(" then return "function" .. optional_mark end
  return declared
end

--- Declares a record of settings. Its check, its annotation and its entry in the reference all come from this.
---@param name string
---@param specs luagent.FieldSpec[]
---@return { fields: table<string, string>, defaults: table }
function M.record(name, specs)
  local record = { fields = {}, defaults = {}, specs = specs }
  for _, spec in ipairs(specs) do
    local field = spec[1]
    record.fields[field] = checked_type(spec)
    record.defaults[field] = spec.default
  end
  M.named[name] = record
  return record
end

--- Raises an `options` error if a method was called with a dot.
---@param self any The method's first argument.
---@param class string Such as "Pool", for a metatable whose `__name` is "luagent.Pool".
function M.method(self, class)
  local meta = type(self) == "table" and getmetatable(self)
  if meta and meta.__name == "luagent." .. class then return end
  errors.raise("options", "call a %s's methods with a colon, as in %s:run(...)", class:lower(), class:lower())
end

--- Checks an optional table of settings against its fields, and returns it or an empty one.
---@param value any
---@param fields table<string, string>
---@param path string
---@return table
function M.settings(value, fields, path)
  if value == nil then return {} end
  M.check(value, "table", path)
  local problem = record_problem(value, { fields = fields }, path)
  if problem then errors.raise("options", "%s", problem) end
  return value
end

return M
