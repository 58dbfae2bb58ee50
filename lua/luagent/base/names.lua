--- Spellings of names: ours are snake_case, the wire's are mostly camelCase, and people's have slips.
local M = {}

---@param name string
---@return string
function M.snake(name) return (name:gsub("(%l)(%u)", "%1_%2"):lower()) end

---@param name string
---@return string
function M.camel(name) return (name:gsub("_(%l)", string.upper)) end

--- A copy of a table with its own keys in camelCase.
---@param record table<string, any>
---@return table<string, any>
function M.camel_keys(record)
  local copy = {}
  for key, value in pairs(record) do
    copy[M.camel(key)] = value
  end
  return copy
end

---@param a string
---@param b string
---@return integer
local function distance(a, b)
  local row = {}
  for j = 0, #b do
    row[j] = j
  end
  for i = 1, #a do
    local diagonal = row[0]
    row[0] = i
    for j = 1, #b do
      local change = diagonal + (a:byte(i) == b:byte(j) and 0 or 1)
      diagonal, row[j] = row[j], math.min(change, row[j] + 1, row[j - 1] + 1)
    end
  end
  return row[#b]
end

---@param name any
---@return string
local function fold(name) return (tostring(name):sub(1, 80):lower():gsub("[_-]", "")) end

--- The key of `known` that `name` is most likely a slip for.
---@param name any
---@param known table<string, any>
---@param most? integer How many letters may differ, case and underscores aside.
---@return string?
function M.nearest(name, known, most)
  local wanted = fold(name)
  local best, least = nil, (most or math.max(2, #wanted // 3)) + 1
  for candidate in pairs(known) do
    local cost = distance(wanted, fold(candidate))
    if cost < least or (cost == least and best and candidate < best) then
      best, least = candidate, cost
    end
  end
  return best
end

--- "; did you mean X?", or nothing.
---@param name any
---@param known table<string, any>
---@return string
function M.suggest(name, known)
  local nearest = M.nearest(name, known)
  return nearest and ("; did you mean %s?"):format(nearest) or ""
end

return M
