--- Sets of path patterns, each with the rule that it comes from.
---
--- A set is a tree of the patterns' segments, so that the time to match does not grow with their number. A path is
--- matched one name at a time. The "states" are the nodes of the tree that the names so far lead to.
local lazy = require "luagent.base.lazy"
local paths = require "luagent.system.paths"
local tables = require "luagent.base.tables"

local files = lazy "luagent.system.files"

local M = {}

-- No file has a longer name, and matching a glob against one could be slow.
local MOST_NAME_BYTES = 255
local WEAK_VALUES = { __mode = "v" }

--- A node of the tree. The top one stands for the whole set.
---@class luagent.PathSet
---@field names table<string, luagent.PathSet> The nodes after each literal name.
---@field globs table<string, luagent.PathSet> The nodes after each segment with a wildcard.
---@field any_depth? luagent.PathSet The node after a **.
---@field pattern? string The Lua pattern of the glob that leads here.
---@field is_any_depth? boolean A ** leads here, so any name leads here again.
---@field rule? any Of the first pattern that ends here.
---@field cache? table<string, luagent.PathStates> At the top: the states for the folders of recent paths.
local Set = {}
Set.__index = Set

---@alias luagent.PathStates table<luagent.PathSet, true>

---@return luagent.PathSet
function M.new() return setmetatable({ names = {}, globs = {} }, Set) end

--- The node under a key, which is made if there is none.
---@param branches table<string, luagent.PathSet>
---@param key string
---@return luagent.PathSet
local function branch(branches, key)
  branches[key] = branches[key] or M.new()
  return branches[key]
end

--- Adds a pattern.
---@param folder string Absolute, and taken literally.
---@param pattern string Relative to that.
---@param rule any What a match returns.
function Set:add(folder, pattern, rule)
  self.cache = nil
  local node = self
  for segment in folder:gmatch "[^/]+" do
    node = branch(node.names, segment)
  end
  for segment in pattern:gmatch "[^/]+" do
    if segment == "**" then
      local after_stars = node.any_depth or M.new()
      after_stars.is_any_depth = true
      node.any_depth = after_stars
      node = after_stars
    elseif segment:find "[*?[\\]" then
      node = branch(node.globs, segment)
      node.pattern = paths.segment(segment)
    else
      node = branch(node.names, segment)
    end
  end
  node.rule = node.rule or rule
end

--- Adds a node to the states, and each ** that follows it, since that also matches no name at all.
---@param states luagent.PathStates
---@param node? luagent.PathSet
local function add_state(states, node)
  while node do
    states[node] = true
    node = node.any_depth
  end
end

--- The states after one more name.
---@param states luagent.PathStates
---@param name string
---@return luagent.PathStates
local function step(states, name)
  local following = {}
  for node in pairs(states) do
    if node.is_any_depth then add_state(following, node) end
    add_state(following, node.names[name])
    for _, after_glob in pairs(node.globs) do
      if #name <= MOST_NAME_BYTES and name:find(after_glob.pattern) then add_state(following, after_glob) end
    end
  end
  return following
end

--- The rule of any pattern that ends in one of the states.
---@param states luagent.PathStates
---@return any
local function rule_of(states)
  for node in pairs(states) do
    if node.rule then return node.rule end
  end
  return nil
end

--- The states after a whole path.
---@param path string Absolute.
---@return luagent.PathStates
function Set:states(path)
  local folder, last = path:match "^(.*)/([^/]*)$"
  self.cache = self.cache or setmetatable({}, WEAK_VALUES)
  local states = self.cache[folder]
  if not states then
    states = {}
    add_state(states, self)
    for name in folder:gmatch "[^/]+" do
      states = step(states, name)
    end
    self.cache[folder] = states
  end
  if last == "" then return states end
  return step(states, last)
end

--- The rule of a pattern that matches.
---@param path string
---@return any
function Set:match(path) return rule_of(self:states(path)) end

--- The rule of a pattern that matches a folder and all that could be in it.
---@param folder string
---@return any
function Set:match_whole(folder)
  for node in pairs(self:states(folder)) do
    if node.is_any_depth and node.rule then return node.rule end
  end
  return nil
end

--- The outcome of a search. It is empty if nothing matches.
---@class luagent.PathSearch
---@field rule? any Of the pattern that matched.
---@field path? string What it matched.
---@field gave_up? boolean There was too much to look through.

---@class luagent.PathSearchOptions
---@field budget luagent.Budget
---@field wanted? luagent.Wanted Which entries count, and which folders are not entered.
---@field from? string Another folder, whose contents are taken as being in the one that is searched.

--- Asks a filter about an entry of a folder. An entry of an unusual kind always counts.
---@param wanted? luagent.Wanted
---@param name string
---@param kind? string
---@return boolean counts
---@return boolean? is_pruned It is a folder that is not entered.
local function apply_filter(wanted, name, kind)
  local is_usual = kind == "file" or kind == "directory" or kind == "link"
  if not (wanted and is_usual) then return true, false end
  return wanted(name, kind --[[@as string]])
end

--- Looks under a folder, breadth first, for the first entry that a pattern matches.
---@param folder string
---@param options luagent.PathSearchOptions
---@return luagent.PathSearch
function Set:search(folder, options)
  local budget = options.budget
  if budget.left < 0 then return { gave_up = true } end
  local top_states = self:states(folder)
  if not next(top_states) then return {} end

  local source = options.from or folder
  local queue = { { subpath = "", states = top_states } }
  for _, visit in ipairs(queue) do
    for name, kind in files.readable_entries(source .. visit.subpath) do
      budget.left = budget.left - 1
      local counts, is_pruned = apply_filter(options.wanted, name, kind)
      local may_enter = kind == "directory" and not is_pruned
      if counts or may_enter then
        local subpath = visit.subpath .. "/" .. name
        local states = step(visit.states, name)
        local rule = counts and rule_of(states)
        if rule then return { rule = rule, path = folder .. subpath } end
        if may_enter and next(states) then table.insert(queue, { subpath = subpath, states = states }) end
      end
      if budget.left < 0 then return { gave_up = true } end
    end
  end
  return {}
end

--- All that is under a folder and matches a pattern; of a folder that matches, only that. Nil if there is too much to
--- look through.
---@param folder string
---@return string[]?
function Set:find_under(folder)
  local found = {}
  local budget = paths.budget()
  local queue = { { path = folder, states = self:states(folder) } }
  for _, visit in ipairs(queue) do
    for name, kind in files.readable_entries(visit.path) do
      budget.left = budget.left - 1
      if budget.left < 0 then return nil end
      local path = visit.path .. "/" .. name
      local states = step(visit.states, name)
      if rule_of(states) then
        table.insert(found, path)
      elseif kind == "directory" and next(states) then
        table.insert(queue, { path = path, states = states })
      end
    end
  end
  return found
end

--- Adds a glob for each pattern that ends at a node or below it.
---@param found table<string, true>
---@param node luagent.PathSet
---@param prefix string The segments that lead to the node, each with a slash after it.
local function collect_globs(found, node, prefix)
  if node.rule then
    -- A glob for a folder takes in its contents, so it needs no /** at its end.
    local glob = prefix:gsub("/%*%*/$", "/"):sub(1, -2)
    found[glob] = true
  end
  for segment, after in pairs(node.names) do
    collect_globs(found, after, prefix .. segment .. "/")
  end
  for segment, after in pairs(node.globs) do
    collect_globs(found, after, prefix .. segment .. "/")
  end
  -- A ** at the very start is a state of its own, and is collected from there.
  if node.any_depth and prefix ~= "" then collect_globs(found, node.any_depth, prefix .. "**/") end
end

--- Globs, relative to a folder, for all that the patterns match under it. One for any depth starts with **/.
---@param folder string
---@return string[]
function Set:globs_under(folder)
  local found = {}
  for node in pairs(self:states(folder)) do
    collect_globs(found, node, node.is_any_depth and "**/" or "")
  end
  return tables.keys(found)
end

return M
