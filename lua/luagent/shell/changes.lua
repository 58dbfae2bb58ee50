--- Links, patterns and folders are looked up as the files are now, and one part of a line may change them for another.
local files = require "luagent.system.files"
local paths = require "luagent.system.paths"
local tables = require "luagent.base.tables"
local words = require "luagent.shell.words"

local NOBODY = { kind = "run" }

--- Effects by a path of theirs, which is real.
---@alias luagent.EffectIndex table<string, luagent.Effect[]>

---@param index luagent.EffectIndex
---@param path? string
---@param effect luagent.Effect
local function enter(index, path, effect)
  if not path then return end
  index[path] = index[path] or {}
  table.insert(index[path], effect)
end

--- Calls `visit` with each effect of another command that is at a path or above it, and the rest of the path from there.
---@param index luagent.EffectIndex
---@param path? string
---@param own luagent.Effect
---@param visit fun(other: luagent.Effect, rest: string)
local function above(index, path, own, visit)
  if not (path and next(index)) then return end
  for position in (path .. "/"):gmatch ".()/" do
    local stop = position --[[@as integer]]
    for _, other in ipairs(index[path:sub(1, stop - 1)] or {}) do
      if other.by ~= own.by then visit(other, path:sub(stop)) end
    end
  end
end

--- Where a path's last name is, without following it if it is a link.
---@param path string
---@param real fun(path?: string|false): string?
---@return string?
local function location(path, real)
  local folder = real(path:match "^(.*)/[^/]" or "/")
  return folder and paths.normal(folder .. "/" .. paths.base(path))
end

--- What is written into a folder that the line copies or moves is written where that lands, too; and a folder that is
--- taken from a copy holds what the original did.
---@param effects luagent.Effect[]
---@param real fun(path?: string|false): string?
---@return boolean ended
local function carry(effects, real)
  local sources, targets, seen, steps = {}, {}, {}, 16 * #effects + 1024
  for _, effect in ipairs(effects) do
    enter(sources, effect.path and real(effect.from) or nil, effect)
    enter(targets, effect.from and real(effect.path), effect)
  end
  local function add(effect, path, from, by)
    local key = path .. "\0" .. (from or "")
    steps = steps - 1
    if seen[key] or steps < 0 then return end
    seen[key], effects[#effects + 1] = true, tables.merge(effect, { path = path, from = from, perhaps = true, by = by })
  end
  for _, effect in ipairs(next(sources) and effects or {}) do
    above(sources, effect.kind == "write" and real(effect.path) or nil, effect, function(carrier, rest)
      if rest ~= "" then add(effect, carrier.path .. rest, effect.from, carrier.by) end
    end)
    above(
      targets,
      effect.path and real(effect.from) or nil,
      effect,
      function(carrier, rest) add(effect, effect.path, carrier.from .. rest, effect.by) end
    )
    if steps < 0 then return false end
  end
  return true
end

--- Forgets each path that leads through a place where the line may put a link, or through a link that it may remove.
---@param effects luagent.Effect[]
---@param real fun(path?: string|false): string?
---@param links table
local function doubt_links(effects, real, links)
  local made, removed, makers = {}, {}, {}
  for _, effect in ipairs(effects) do
    local index = effect.relinks and made or effect.removes and removed
    if index and effect.path then
      enter(index, location(effect.path --[[@as string]], real), effect)
      enter(index, real(effect.path), effect)
    end
    makers[#makers + 1] = effect.relinks and effect or nil
  end
  for _, effect in ipairs((makers[1] or next(removed)) and effects or {}) do
    local function forget() effect.path = false end
    local function others(list) return list and list[1] and (list[1].by ~= effect.by or list[#list].by ~= effect.by) end
    if effect.follows and others(makers) then forget() end
    paths.real(effect.path or "/", links, function(name, is_link)
      if others(made[name]) then forget() end
      if is_link then above(removed, name, effect, forget) end
    end)
  end
end

--- Whether a command changes what the pattern of another gives, other than by making one file.
---@param effects luagent.Effect[]
---@param place luagent.ShellPlace
---@param real fun(path?: string|false): string?
---@param unordered? boolean
---@return boolean
local function upsets_patterns(effects, place, real, unordered)
  local removed, filled, upset = {}, {}, false
  for _, effect in ipairs(effects) do
    if effect.removes and effect.path and not effect.from then enter(removed, location(effect.path, real), effect) end
    if effect.from and files.kind(effect.from) ~= "file" then enter(filled, real(effect.path), effect) end
  end
  for _, match in ipairs(next(removed) and place.matched or {}) do
    above(removed, location(match.path, real), NOBODY, function(remover)
      local position = remover.by.position or -1
      upset = upset or position < match.position or unordered == true and position > match.position
    end)
  end
  for folder in pairs(place.scanned or {}) do
    above(filled, folder, NOBODY, function() upset = true end)
  end
  return upset
end

--- Adds to the effects, and forgets the paths that cannot be trusted. Returns why the line cannot be judged, if so.
---@param effects luagent.Effect[]
---@param place luagent.ShellPlace
---@param unordered? boolean Whether its parts may run in another order.
---@return string?
return function(effects, place, unordered)
  local links = {}
  local function real(path) return path and paths.real(path, links) or nil end
  if not carry(effects, real) then return "it moves too much about" end
  for _, effect in ipairs(effects) do
    if effect.kind == "write" and effect.path and words.would_match(place, effect.path) then
      return "it makes a file that one of its own patterns would match"
    end
  end
  if upsets_patterns(effects, place, real, unordered) then return "it changes what one of its own patterns matches" end
  doubt_links(effects, real, links)
end
