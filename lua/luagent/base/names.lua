--- Spellings of names: ours are snake_case, the wire's are mostly camelCase, and people's have typos.
local M = {}

-- Only this much of a name is compared, since the time taken grows with its length.
local MAX_COMPARED_BYTES = 80

--- "maxTurns" becomes "max_turns".
---@param name string
---@return string
function M.snake(name) return (name:gsub("(%l)(%u)", "%1_%2"):lower()) end

--- "max_turns" becomes "maxTurns".
---@param name string
---@return string
function M.camel(name) return (name:gsub("_(%l)", string.upper)) end

--- A copy of a table with its keys in camelCase. Nested tables are left as they are.
---@param record table<string, any>
---@return table<string, any>
function M.camel_keys(record)
  local copy = {}
  for key, value in pairs(record) do
    copy[M.camel(key)] = value
  end
  return copy
end

--- The Levenshtein distance: how many bytes must be inserted, deleted or replaced to turn `a` into `b`.
---@param a string
---@param b string
---@return integer
local function edit_distance(a, b)
  -- After step i, row[j] is the distance from the first i bytes of `a` to the first j bytes of `b`.
  local row = {}
  for j = 0, #b do
    row[j] = j
  end
  for i = 1, #a do
    local diagonal = row[0]
    row[0] = i
    for j = 1, #b do
      local by_replacing = diagonal + (a:byte(i) == b:byte(j) and 0 or 1)
      local by_deleting = row[j] + 1
      local by_inserting = row[j - 1] + 1
      diagonal = row[j]
      row[j] = math.min(by_replacing, by_deleting, by_inserting)
    end
  end
  return row[#b]
end

--- A name in lower case, without underscores and hyphens.
---@param name any
---@return string
local function normalize(name) return (tostring(name):sub(1, MAX_COMPARED_BYTES):lower():gsub("[_-]", "")) end

--- The key of `known` that `name` is most likely a typo for. Of keys that are equally near, the first by name wins.
---@param name any
---@param known table<string, any>
---@param max_distance? integer How many letters may differ, case and underscores aside. A third by default, or 2 if more.
---@return string?
function M.nearest(name, known, max_distance)
  local wanted = normalize(name)
  max_distance = max_distance or math.max(2, #wanted // 3)
  local best
  local best_distance = max_distance + 1
  for candidate in pairs(known) do
    local distance = edit_distance(wanted, normalize(candidate))
    local wins_tie = best and distance == best_distance and candidate < best
    if distance < best_distance or wins_tie then
      best = candidate
      best_distance = distance
    end
  end
  return best
end

--- The end of an error message for an unknown name: "; did you mean X?", or "" if no key of `known` is near.
---@param name any
---@param known table<string, any>
---@return string
function M.suggest(name, known)
  local nearest = M.nearest(name, known)
  if not nearest then return "" end
  return ("; did you mean %s?"):format(nearest)
end

return M
