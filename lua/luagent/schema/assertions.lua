--- Builds the checks of the keywords that test a value directly, with no subschema. keywords.lua lists them.
local checks = require "luagent.schema.checks"
local json = require "luagent.base.json"
local tables = require "luagent.base.tables"

local M = {}

-- Decimal fractions are not exact in binary: 0.3 / 0.1 is just under 3. This is the relative error that is allowed.
local MULTIPLE_TOLERANCE = 1e-15

--- A string that equal values, and only those, have in common.
---@param value any
---@return string
local function fingerprint(value)
  if value == 0 then return json.encode(0) end -- -0.0 equals 0, but is written differently
  return json.encode(value)
end

---@param types string|string[]
---@return luagent.SchemaCheck
function M.type(types)
  if type(types) ~= "table" then types = { types } end
  local allowed = tables.set(types)
  return function(value)
    local kind = json.type(value)
    if allowed[kind] then return end
    if allowed.integer and kind == "number" and value % 1 == 0 then return end
    if allowed.array and json.is_list(value) then return end -- an empty table may be either
    return ("must be %s, not %s"):format(table.concat(types, " or "), kind)
  end
end

---@param values any[]
---@return luagent.SchemaCheck
function M.enum(values)
  local fingerprints = tables.map(values, fingerprint)
  local allowed = tables.set(fingerprints)
  local opening = #values == 1 and "must be " or "must be one of "
  local problem = opening .. table.concat(fingerprints, ", ")
  return function(value)
    if not allowed[fingerprint(value)] then return problem end
  end
end

---@param value any
---@return luagent.SchemaCheck
function M.const(value) return M.enum { value } end

--- What a bound can limit: how that is measured, and the problem, into which the relation and the limit go.
---@type table<string, { measure: (fun(value: any): number), problem: string }>
local QUANTITIES = {
  value = { measure = function(number) return number end, problem = "must be %s %s" },
  characters = {
    measure = function(text) return utf8.len(text, 1, -1, true) or #text end,
    problem = "must have %s %s characters",
  },
  items = { measure = rawlen, problem = "must have %s %s items" },
  properties = {
    measure = function(object) return #tables.keys(checks.members(object)) end,
    problem = "must have %s %s properties",
  },
}

---@type table<string, fun(amount: number, limit: number): boolean>
local RELATIONS = {
  ["at least"] = function(amount, limit) return amount >= limit end,
  ["at most"] = function(amount, limit) return amount <= limit end,
  ["more than"] = function(amount, limit) return amount > limit end,
  ["less than"] = function(amount, limit) return amount < limit end,
}

--- The builder for a keyword that sets a bound, such as `minimum` or `maxItems`.
---@param quantity "value"|"characters"|"items"|"properties"
---@param relation "at least"|"at most"|"more than"|"less than"
---@return fun(limit: number): luagent.SchemaCheck
function M.bound(quantity, relation)
  local measure = QUANTITIES[quantity].measure
  local holds = RELATIONS[relation]
  return function(limit)
    local problem = QUANTITIES[quantity].problem:format(relation, limit)
    return function(value)
      if not holds(measure(value), limit) then return problem end
    end
  end
end

---@param value number
---@param step number
---@return boolean
local function is_multiple(value, step)
  if math.type(value) == "integer" and math.type(step) == "integer" then return value % step == 0 end
  local ratio = value / step
  local nearest_whole = (ratio + 0.5) // 1
  return math.abs(ratio - nearest_whole) <= math.abs(ratio) * MULTIPLE_TOLERANCE
end

---@param step number
---@return luagent.SchemaCheck
function M.multiple_of(step)
  return function(value)
    if not is_multiple(value, step) then return "must be a multiple of " .. step end
  end
end

---@param source string
---@return luagent.SchemaCheck
function M.pattern(source)
  local matches = checks.matcher(source)
  return function(text)
    if not matches(text) then return "must match " .. source end
  end
end

---@param must_be_unique boolean
---@return luagent.SchemaCheck?
function M.unique_items(must_be_unique)
  if not must_be_unique then return nil end
  return function(items)
    local seen = {}
    for _, item in ipairs(items) do
      local key = fingerprint(item)
      if seen[key] then return "must not hold the same item twice" end
      seen[key] = true
    end
  end
end

---@param names string[]
---@return luagent.SchemaCheck
function M.required(names)
  return function(object)
    local members = checks.members(object)
    for _, name in ipairs(names) do
      if members[name] == nil then return "is required", "." .. name end
    end
  end
end

return M
