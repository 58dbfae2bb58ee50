--- JSON for people to read and edit.
local json = require "luagent.base.json"
local tables = require "luagent.base.tables"

local INDENT = "  "

--- The keys of an object, null members included, in the order that they have in an earlier text. Keys that are not in
--- that text come last, sorted by name.
---@param object table
---@param like string The earlier text.
---@param from integer Where the object starts in that text.
---@return string[] keys
---@return table<string, integer> positions Where each member's value starts in that text; past its end for a new one.
local function ordered_keys(object, like, from)
  local keys = {}
  local positions = {}
  for key in pairs(tables.merge(object, json.nulls(object))) do
    local escaped_key = json.encode(key):gsub("%p", "%%%0")
    local _, colon = like:find(escaped_key .. "%s*:", from)
    keys[#keys + 1] = key
    positions[key] = colon or #like + 1
  end
  table.sort(keys, function(a, b)
    if positions[a] == positions[b] then return a < b end
    return positions[a] < positions[b]
  end)
  return keys, positions
end

--- Adds the text of a value to `out`.
---@param out string[]
---@param value any
---@param indent string That of the line on which the value starts.
---@param like string The earlier text.
---@param from integer Where the value starts in that text.
local function write(out, value, indent, like, from)
  local kind = json.type(value)
  local inner_indent = indent .. INDENT
  if kind == "array" and next(value) then
    for i, item in ipairs(value) do
      table.insert(out, (i == 1 and "[\n" or ",\n") .. inner_indent)
      write(out, item, inner_indent, like, from)
    end
    table.insert(out, "\n" .. indent .. "]")
  elseif kind == "object" and (next(value) or json.nulls(value)) then
    local keys, positions = ordered_keys(value, like, from)
    for i, key in ipairs(keys) do
      table.insert(out, (i == 1 and "{\n" or ",\n") .. inner_indent .. json.encode(key) .. ": ")
      write(out, value[key], inner_indent, like, positions[key])
    end
    table.insert(out, "\n" .. indent .. "}")
  else
    table.insert(out, json.encode(value))
  end
end

--- Indents by two spaces. Members keep the order that they have in `like`, an earlier text of the same value.
---@param value any
---@param like? string
---@return string
local function pretty(value, like)
  json.encode(value) -- raises for what is not JSON, such as a cycle, so `write` need not check
  local out = {}
  write(out, value, "", like or "", 1)
  return table.concat(out)
end

return pretty
