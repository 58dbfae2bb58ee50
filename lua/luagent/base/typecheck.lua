--- Checks values against LuaCATS type expressions, so that one declaration serves validation, the editor and
--- the reference. It knows Lua's types, 'literals', A|B, T[], table<string, T> and the names in `M.named`.
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local names = require "luagent.base.names"

local M = {}

---@class luagent.NamedType
---@field fields? table<string, string> A record: each field's type, which ends in "?" if it may be left out.
---@field specs? luagent.FieldSpec[] Those fields as `M.record` was given them.
---@field camel? boolean The record's keys may also be in camelCase.
---@field is? string The type that this name stands for.
---@field pick? fun(value: any): string Which of its alternatives a value is meant to be.
---@field test? fun(value: any): boolean
---@field says? string What an error calls it.

---@type table<string, luagent.NamedType>
M.named = {
  any = { test = function() return true end },
  number = { test = function(v) return type(v) == "number" and v == v end },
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

---@type table<string, string[]>
local alternatives = setmetatable({}, {
  __index = function(cache, expression)
    local list = {}
    local hidden = expression:gsub("%b<>", function(inner) return (inner:gsub("|", "\0")) end)
    for part in hidden:gmatch "[^|]+" do
      list[#list + 1] = part:gsub("\0", "|")
    end
    cache[expression] = list
    return list
  end,
})

---@param value any
---@return string
local function show(value)
  if type(value) == "string" then return #value <= 40 and ("%q"):format(value) or "a string" end
  if json.type(value) == "array" then
    return json.is_list(value) and "a list" or "a list with holes or named members"
  end
  if type(value) == "table" or type(value) == "function" then return "a " .. type(value) end
  return tostring(value)
end

---@param value table
---@param record luagent.NamedType
---@param path string
---@return string?
local function check_record(value, record, path)
  local fields, given = record.fields or {}, {}
  for key, member in pairs(value) do
    local name = record.camel and not fields[key] and type(key) == "string" and names.snake(key) or key
    if not fields[name] then return ("%s has no field %s%s"):format(path, key, names.suggest(key, fields)) end
    local problem = M.problem(member, (fields[name]:gsub("%?$", "")), path .. "." .. key)
    if problem then return problem end
    given[name] = true
  end
  for name, field in pairs(fields) do
    if not given[name] and field:sub(-1) ~= "?" then return ("%s needs %s"):format(path, name) end
  end
end

--- Whether the value is of this sort at all and, if so, what is wrong inside it.
---@param value any
---@param kind string
---@param path string
---@return boolean, string?
local function check_one(value, kind, path)
  local named = M.named[kind]
  if named and named.test then return named.test(value) end
  if named and named.pick then return true, M.problem(value, named.pick(value), path) end
  if named and named.is then return not M.problem(value, named.is, path) end
  if type(value) ~= "table" or kind == "table" then return type(value) == kind or kind:match "^'(.*)'$" == value end
  if named then return json.type(value) == "object", check_record(value, named, path) end

  local item, member = kind:match "^(.*)%[%]$", kind:match "^table<string, (.*)>$"
  if not (item and json.is_list(value) or member) then return false end
  for key, inner in pairs(value) do
    if member and type(key) ~= "string" then return false end
    local problem = M.problem(inner, item or member, (item and "%s[%d]" or "%s.%s"):format(path, key))
    if problem then return true, problem end
  end
  return true
end

--- What is wrong with a value, if anything.
---@param value any
---@param expression string
---@param path string What to call the value.
---@return string?
function M.problem(value, expression, path)
  local inner
  for _, kind in ipairs(alternatives[expression]) do
    local fits, problem = check_one(value, kind, path)
    if fits and not problem and value ~= nil then return nil end
    inner = inner or fits and problem or nil
  end
  if inner then return inner end

  local wanted, literals = {}, {}
  for i, kind in ipairs(alternatives[expression]) do
    local named = M.named[kind] or {}
    wanted[i] = named.says
      or named.is
      or named.fields and "a table"
      or kind:gsub("^any%[%]$", "a list"):gsub("^(.*)%[%]$", "a list of %1")
    for literal in wanted[i]:gmatch "'(.-)'" do
      literals[literal] = true
    end
  end
  local hint = type(value) == "string" and names.suggest(value, literals) or ""
  return ("%s must be %s, not %s%s"):format(path, table.concat(wanted, " or "):gsub("|", " or "), show(value), hint)
end

--- Raises an `options` error unless the value is of the type.
---@param value any
---@param expression string
---@param path string
function M.check(value, expression, path)
  local problem = M.problem(value, expression, path)
  if problem then errors.raise("options", "%s", problem) end
end

--- A field of a record: its name, its type, which ends in "?" if it may be left out, and what it means.
---@class luagent.FieldSpec
---@field [1] string
---@field [2] string
---@field [3] string
---@field check? string The type that is checked at once, where the rest is checked when the value is used.
---@field default? any

--- Declares a record of settings. Its check, its annotation and its entry in the reference all come from this.
---@param name string
---@param specs luagent.FieldSpec[]
---@return { fields: table<string, string>, defaults: table }
function M.record(name, specs)
  local record = { fields = {}, defaults = {}, specs = specs }
  for _, spec in ipairs(specs) do
    local field, declared = spec[1], spec[2]
    local check = spec.check or declared:find "^fun%(" and "function"
    record.fields[field] = check and check .. declared:match "%??$" or declared
    record.defaults[field] = spec.default
  end
  M.named[name] = record
  return record
end

--- Raises if a method was called with a dot.
---@param self any
---@param class string
function M.method(self, class)
  if type(self) == "table" and (getmetatable(self) or {}).__name == "luagent." .. class then return end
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
  local problem = check_record(value, { fields = fields }, path)
  if problem then errors.raise("options", "%s", problem) end
  return value
end

return M
