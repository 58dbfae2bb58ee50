--- The operations on tables that Lua's own library lacks.
local M = {}

--- Makes a new table with the members of each argument. Where several have the same key, the last wins.
---@param ... table? A nil is skipped.
---@return table merged A shallow copy: nested tables are shared, and not merged.
function M.merge(...)
  local merged = {}
  for i = 1, select("#", ...) do
    for key, value in pairs(select(i, ...) or {}) do
      merged[key] = value
    end
  end
  return merged
end

--- A new list with the items of each argument; nil is skipped.
---@param ... any[]?
---@return any[]
function M.join(...)
  local joined = {}
  for i = 1, select("#", ...) do
    local list = select(i, ...) or {}
    table.move(list, 1, #list, #joined + 1, joined)
  end
  return joined
end

--- Lists the keys of a table, in a fixed order.
---@generic K
---@param map table<K, any>
---@return K[] keys Sorted as text, so 10 comes before 2.
function M.keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys, function(a, b) return tostring(a) < tostring(b) end)
  return keys
end

--- The set of a list's items, or of a string's words.
---@param items any[]|string
---@return table<any, true>
function M.set(items)
  local set = {}
  if type(items) == "string" then
    for word in items:gmatch "%S+" do
      set[word] = true
    end
  else
    for _, item in ipairs(items) do
      set[item] = true
    end
  end
  return set
end

--- A new list of what a function returns for each item.
---@generic T, U
---@param list T[]
---@param fn fun(item: T): U? Items for which it returns nil are left out.
---@return U[]
function M.map(list, fn)
  local mapped = {}
  for _, item in ipairs(list) do
    mapped[#mapped + 1] = fn(item)
  end
  return mapped
end

return M
