--- Accounts for the ways in which one part of a line changes the files that another part relies on.
---
--- The walk looks up links, globs and folders as they are before the line runs. A line that writes can make those
--- answers wrong, in three ways:
---
--- - It writes into a folder, and copies or moves that folder: `touch a/x; mv a b` makes b/x. That write is added.
--- - It changes what a glob matches: `touch ./-f; rm *`. Such a line cannot be judged.
--- - It makes or removes a link on a path that it uses: `ln -s /etc a; cat a/passwd`. That path becomes unknown.
---
--- The order of the commands is ignored, except for a removal that is sure to come after a glob.
local files = require "luagent.system.files"
local globs = require "luagent.shell.globs"
local paths = require "luagent.system.paths"
local tables = require "luagent.base.tables"

--- Effects, by a path of theirs with its links resolved.
---@alias luagent.EffectIndex table<string, luagent.Effect[]>

--- The cache of `paths.real`.
---@alias luagent.LinkCache table<string, string|false>

-- Copies of copies can go on without end, so the derived writes are limited.
local STEPS_PER_EFFECT = 16
local BASE_STEPS = 1024

-- The `by` of the line's own redirects. Every removal and transfer has a command, so to skip this skips none of them.
local NO_COMMAND = nil

---@param path? string|false
---@param links luagent.LinkCache
---@return string?
local function resolve(path, links)
  if not path then return nil end
  return paths.real(path, links)
end

--- Where a path's last name is, without following it if it is a link.
---@param path string
---@param links luagent.LinkCache
---@return string?
local function resolve_parent(path, links)
  local folder = resolve(path:match "^(.*)/[^/]" or "/", links)
  return folder and paths.normal(folder .. "/" .. paths.base(path))
end

---@param index luagent.EffectIndex
---@param path? string With none, the effect is left out.
---@param effect luagent.Effect
local function add_to_index(index, path, effect)
  if not path then return end
  index[path] = index[path] or {}
  table.insert(index[path], effect)
end

--- Calls `visit` with each effect that is at a path or at a folder above it, and the rest of the path from there.
---@param index luagent.EffectIndex
---@param path? string
---@param own_command? luagent.Effect The effects whose `by` is this are skipped.
---@param visit fun(other: luagent.Effect, rest: string)
local function each_at_or_above(index, path, own_command, visit)
  if not (path and next(index)) then return end
  for position in (path .. "/"):gmatch ".()/" do
    local slash = position --[[@as integer]]
    for _, other in ipairs(index[path:sub(1, slash - 1)] or {}) do
      if other.by ~= own_command then visit(other, path:sub(slash)) end
    end
  end
end

--- Adds the writes that follow from copies and moves. What is written into a folder that is copied or moved is written
--- where that lands, too; and a folder that is taken from a copy holds what the original did.
---@param effects luagent.Effect[]
---@param links luagent.LinkCache
---@return boolean finished False if there were too many.
local function add_derived_writes(effects, links)
  local by_source = {}
  local by_target = {}
  for _, effect in ipairs(effects) do
    if effect.path and effect.from then
      add_to_index(by_source, resolve(effect.from, links), effect)
      add_to_index(by_target, resolve(effect.path, links), effect)
    end
  end
  if not next(by_source) then return true end

  local seen = {}
  local steps_left = STEPS_PER_EFFECT * #effects + BASE_STEPS
  local function derive(effect, path, from, by)
    local key = path .. "\0" .. (from or "")
    steps_left = steps_left - 1
    if seen[key] or steps_left < 0 then return end
    seen[key] = true
    table.insert(effects, tables.merge(effect, { path = path, from = from, may_not_happen = true, by = by }))
  end

  -- This loop also reaches the effects that it appends, and so follows a file through several moves.
  for _, effect in ipairs(effects) do
    if effect.kind == "write" then
      each_at_or_above(by_source, resolve(effect.path, links), effect.by, function(transfer, rest)
        if rest ~= "" then derive(effect, transfer.path .. rest, effect.from, transfer.by) end
      end)
    end
    if effect.path then
      each_at_or_above(by_target, resolve(effect.from, links), effect.by, function(transfer, rest)
        local original = transfer.from .. rest
        derive(effect, effect.path, original, effect.by)
      end)
    end
    if steps_left < 0 then return false end
  end
  return true
end

---@param walk luagent.ShellWalk
---@return boolean
local function creates_glob_match(walk)
  for _, effect in ipairs(walk.effects) do
    local path = effect.kind == "write" and effect.path
    if path and globs.would_match(walk.place, path) then return true end
  end
  return false
end

--- Whether a command may remove a file that a glob has matched, before the shell expands that glob.
---@param walk luagent.ShellWalk
---@param links luagent.LinkCache
---@return boolean
local function removes_glob_match(walk, links)
  local removals = {}
  for _, effect in ipairs(walk.effects) do
    local path = effect.removes and not effect.from and effect.path
    if path then add_to_index(removals, resolve_parent(path, links), effect) end
  end
  if not next(removals) then return false end

  local removes_match = false
  for _, match in ipairs(walk.place.matched or {}) do
    each_at_or_above(removals, resolve_parent(match.path, links), NO_COMMAND, function(removal)
      -- At the same position the glob is the remover's own, as in `rm *.o`, and is expanded first.
      local position = removal.by.position or -1
      if position < match.position or (walk.unordered and position > match.position) then removes_match = true end
    end)
  end
  return removes_match
end

--- Whether the line copies or moves a folder to, or above, one in which a glob was matched.
---@param walk luagent.ShellWalk
---@param links luagent.LinkCache
---@return boolean
local function fills_scanned_folder(walk, links)
  local targets = {}
  for _, effect in ipairs(walk.effects) do
    local may_bring_folder = effect.from and files.kind(effect.from) ~= "file"
    if may_bring_folder then add_to_index(targets, resolve(effect.path, links), effect) end
  end
  local fills = false
  for folder in pairs(walk.place.scanned or {}) do
    each_at_or_above(targets, folder, NO_COMMAND, function() fills = true end)
  end
  return fills
end

--- Whether a list has an effect of another command. The effects of one command are adjacent, so the ends tell.
---@param list? luagent.Effect[]
---@param own_command? luagent.Effect
---@return boolean
local function has_other_command(list, own_command)
  if not (list and list[1]) then return false end
  return list[1].by ~= own_command or list[#list].by ~= own_command
end

--- Makes each path unknown that leads through a place where another command may put a link, or through a link that
--- another command may remove.
---@param effects luagent.Effect[]
---@param links luagent.LinkCache
local function forget_paths_through_changed_links(effects, links)
  local link_makers = {}
  local new_links = {}
  local removals = {}
  for _, effect in ipairs(effects) do
    local path = effect.path
    if effect.makes_links then table.insert(link_makers, effect) end
    if path and (effect.makes_links or effect.removes) then
      local index = effect.makes_links and new_links or removals
      add_to_index(index, resolve_parent(path, links), effect)
      add_to_index(index, resolve(path, links), effect)
    end
  end
  if not (link_makers[1] or next(removals)) then return end

  for _, effect in ipairs(effects) do
    local function forget() effect.path = false end
    if effect.follows and has_other_command(link_makers, effect.by) then forget() end
    paths.real(effect.path or "/", links, function(name, is_link)
      if has_other_command(new_links[name], effect.by) then forget() end
      if is_link then each_at_or_above(removals, name, effect.by, forget) end
    end)
  end
end

--- Adds to the effects of a finished walk, and forgets the paths that cannot be trusted.
---@param walk luagent.ShellWalk
---@return string? problem Why the line cannot be judged.
return function(walk)
  local links = {}
  if not add_derived_writes(walk.effects, links) then return "it moves too much about" end
  if creates_glob_match(walk) then return "it makes a file that one of its own patterns would match" end
  if removes_glob_match(walk, links) or fills_scanned_folder(walk, links) then
    return "it changes what one of its own patterns matches"
  end
  forget_paths_through_changed_links(walk.effects, links)
  return nil
end
