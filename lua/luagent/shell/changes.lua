--- Links, patterns and folders are looked up as the files are now, and one part of a line may change them for another.
local paths = require "luagent.policy.paths"
local tables = require "luagent.tables"
local words = require "luagent.shell.words"

--- Each folder on the way to a path, and the path itself, with what follows it.
---@param path? string|false
---@return fun(): string?, string?
local function prefixes(path)
  local whole = path and #path <= 8192 and path or ""
  local stops = (whole .. "/"):gmatch ".()/"
  return function()
    local stop = stops() --[[@as integer?]]
    if stop then return paths.normal(whole:sub(1, stop - 1)), whole:sub(stop) end
  end
end

--- What is written into a folder that the line copies or moves is written where that lands, too.
---@param effects luagent.Effect[]
---@param carriers table<string, luagent.Effect[]> By the folder that they take.
---@return boolean ended
local function carry(effects, carriers)
  local most, seen = 4 * #effects + 256, {}
  for _, effect in ipairs(effects) do
    for folder, rest in prefixes(effect.kind == "write" and effect.path) do
      for _, carrier in ipairs(carriers[folder] or {}) do
        local path = carrier.path .. rest
        local key = path .. "\0" .. (effect.from or "")
        if carrier.by ~= effect.by and not seen[key] and (rest ~= "" or effect.from) then
          seen[key], effects[#effects + 1] =
            true, tables.merge(effect, { path = path, perhaps = true, by = carrier.by })
        end
        if #effects > most then return false end
      end
    end
  end
  return true
end

--- Adds to the effects, and forgets the paths that cannot be trusted. Returns why the line cannot be judged, if so.
---@param effects luagent.Effect[]
---@param place luagent.ShellPlace
---@return string?
return function(effects, place)
  local relinked, carriers = {}, {}
  for _, effect in ipairs(effects) do
    if effect.relinks and effect.path then relinked[paths.normal(effect.path)] = effect.by end
    if effect.from and effect.path then
      local folder = paths.normal(effect.from)
      carriers[folder] = carriers[folder] or {}
      table.insert(carriers[folder], effect)
    end
    if effect.kind == "write" and effect.path and words.would_match(place, effect.path) then
      return "it makes a file that one of its own patterns would match"
    end
  end
  if next(carriers) and not carry(effects, carriers) then return "it moves too much about" end
  for _, effect in ipairs(next(relinked) and effects or {}) do
    if effect.follows and relinked[next(relinked)] ~= effect.by then effect.path = false end
    for folder in prefixes(effect.path) do
      if (relinked[folder] or effect.by) ~= effect.by then effect.path = false end
    end
  end
end
