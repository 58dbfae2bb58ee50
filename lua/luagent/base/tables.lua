--- The operations on tables that Lua's own library lacks.
local M = {}

--- A new table with the members of each argument; later ones win, and nil is skipped.
---@param ... table?
---@return table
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

---@generic K
---@param map table<K, any>
---@return K[] sorted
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
