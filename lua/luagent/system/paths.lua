--- Paths as the system would resolve them, and sets of path patterns.
local lazy = require "luagent.base.lazy"
local read_link = require("luagent.system.links").read
local tables = require "luagent.base.tables"
local uv = require "luv"

local files = lazy "luagent.system.files"

local M = {}

local MOST_LINKS, MOST_ENTRIES = 40, 150000
local WEAK_VALUES = { __mode = "v" }

--- Names that are not files, and are always fine to use.
M.streams = tables.set "/dev/null /dev/stdin /dev/stdout /dev/stderr /dev/zero /dev/urandom"

--- A path with the home folder in place of a leading `~`. Another user's `~name` is left as it is.
---@param path string
---@param home? string With none, the path is left as it is.
---@return string
function M.expand_home(path, home)
  local starts_at_home = path == "~" or path:sub(1, 2) == "~/"
  if not (starts_at_home and home) then return path end
  return home .. path:sub(2)
end

--- An absolute path without ".", ".." or doubled slashes, by its text alone.
---@param path string
---@return string
function M.normal(path)
  if not (path:find("/.", 1, true) or path:find("//", 1, true) or path:sub(-1) == "/") then return path end
  local kept = {}
  for segment in path:gmatch "[^/]+" do
    if segment == ".." then
      kept[#kept] = nil
    elseif segment ~= "." then
      kept[#kept + 1] = segment
    end
  end
  return "/" .. table.concat(kept, "/")
end

--- Where an absolute path leads, through links, also if its end does not exist yet. Nil if that depends on the
--- process that opens it, or if it never ends.
---@param path string
---@param links? table<string, string|false> What is known already of which names are links; "" if one is not there.
---@param visit? fun(name: string, is_link: boolean) Is told each name on the way.
---@return string?
function M.real(path, links, visit)
  local real, at, followed, missing = "", 1, 0, 0
  links = links or {}
  while #path <= 8192 do
    local segment, after = path:match("([^/]+)()", at)
    if not segment then return real == "" and "/" or real end
    at = after
    if segment == ".." then
      real, missing = real:match "^(.*)/" or "", math.max(missing - 1, 0)
    elseif segment ~= "." then
      local name = real .. "/" .. segment
      if missing == 0 and links[name] == nil then links[name] = read_link(name) end
      missing = missing + ((missing > 0 or links[name] == "") and 1 or 0)
      local target = missing == 0 and links[name]
      if visit then visit(name, target ~= false) end
      if target and (followed == MOST_LINKS or name:find "^/proc/") then return nil end
      if target then
        path, at, followed = target .. "/" .. path:sub(at), 1, followed + 1
        real = target:sub(1, 1) == "/" and "" or real
      else
        real = name
      end
    end
  end
end

--- How many more entries of folders may be looked at.
---@alias luagent.Budget { left: integer }

---@return luagent.Budget
function M.budget() return { left = MOST_ENTRIES } end

--- Whether a path is a link, or a folder with one somewhere in it; or has too much in it to tell.
---@param path string
---@param budget luagent.Budget
---@param wanted? luagent.Wanted Which links count.
---@return boolean
function M.holds_link(path, budget, wanted)
  if budget.left < 0 then return true end
  local queue = { path }
  for _, folder in ipairs(queue) do
    for name, kind in files.entries(folder, true) do
      budget.left, queue[#queue + 1] = budget.left - 1, kind == "directory" and folder .. "/" .. name or nil
      local odd = kind ~= "file" and kind ~= "directory" and (not wanted or kind ~= "link" or wanted(name, kind))
      if odd or budget.left < 0 then return true end
    end
  end
  return uv.fs_readlink(path) ~= nil
end

--- The last name in a path.
---@param path string
---@return string
function M.base(path) return (path:match "^.*[^/]" or ""):match "^.*/(.*)$" or path:match "^[^/]*" end

--- Whether a path is a folder or is inside it.
---@param path string
---@param folder string
---@return boolean
function M.inside(path, folder) return folder == "/" or path == folder or path:sub(1, #folder + 1) == folder .. "/" end

--- The Lua pattern for one segment of a glob.
---@param glob string
---@return string
function M.segment(glob)
  local parts, at = { "^" }, 1
  while at <= #glob do
    local negated, class, after = glob:match("^%[([!^]?)(%]?[^]]*)%]()", at)
    local character = glob:sub(at, at)
    if class and class ~= "" then
      parts[#parts + 1], at =
        ("[%s%s]"):format(negated == "" and "" or "^", class:gsub("\\(.)", "%1"):gsub("[%%%]^]", "%%%0")), after
    elseif character == "*" then
      parts[#parts + 1], at = ".*", glob:match("^%*+()", at)
    elseif character == "?" then
      parts[#parts + 1], at = ".[\x80-\xBF]*", at + 1
    else
      at = at + (character == "\\" and 2 or 1)
      parts[#parts + 1] = glob:sub(at - 1, at - 1):gsub("%p", "%%%0")
    end
  end
  return table.concat(parts) .. "$"
end

--- Patterns, as a tree of their segments, so that the time to match does not grow with their number.
---@class luagent.PathSet
---@field names table<string, luagent.PathSet>
---@field globs table<string, luagent.PathSet>
---@field pattern? string Of the glob that leads here.
---@field deep? luagent.PathSet What follows a **.
---@field loops? boolean
---@field rule? any Of the pattern that ends here.
---@field visited? table<string, table> At the top: where matching stood in the folders of recent paths.
local Set = {}
Set.__index = Set

---@return luagent.PathSet
function M.set() return setmetatable({ names = {}, globs = {} }, Set) end

---@param folder string Absolute, and taken literally.
---@param pattern string Relative to that.
---@param rule any
function Set:add(folder, pattern, rule)
  local node = self
  self.visited = nil
  local function follow(branches, key)
    branches[key] = branches[key] or M.set()
    node = branches[key]
  end
  for segment in folder:gmatch "[^/]+" do
    follow(node.names, segment)
  end
  for segment in pattern:gmatch "[^/]+" do
    if segment == "**" then
      follow(node, "deep")
      node.loops = true
    elseif segment:find "[*?[\\]" then
      follow(node.globs, segment)
      node.pattern = M.segment(segment)
    else
      follow(node.names, segment)
    end
  end
  node.rule = node.rule or rule
end

---@param states table<luagent.PathSet, true>
---@param node? luagent.PathSet
local function reach(states, node)
  while node do
    states[node], node = true, node.deep
  end
end

local function step(states, name)
  local following = {}
  for node in pairs(states) do
    reach(following, node.loops and node or nil)
    reach(following, node.names[name])
    for _, branch in pairs(node.globs) do
      reach(following, #name <= 255 and name:find(branch.pattern) and branch or nil)
    end
  end
  return following
end

local function rule_of(states)
  for node in pairs(states) do
    if node.rule then return node.rule end
  end
end

---@param path string Absolute.
---@return table<luagent.PathSet, true>
function Set:states(path)
  local folder, last = path:match "^(.*)/([^/]*)$"
  self.visited = self.visited or setmetatable({}, WEAK_VALUES)
  local states = self.visited[folder]
  if not states then
    states = {}
    reach(states, self)
    for name in folder:gmatch "[^/]+" do
      states = step(states, name)
    end
    self.visited[folder] = states
  end
  return last == "" and states or step(states, last)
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
    if node.loops and node.rule then return node.rule end
  end
end

--- The rule of a pattern that matches something that is under a folder, and that path. With too much to look
--- through, just true.
---@param folder string
---@param budget luagent.Budget
---@param wanted? luagent.Wanted
---@param from? string Another folder, whose contents are taken as being in this one.
---@return any, string?
function Set:match_under(folder, budget, wanted, from)
  if budget.left < 0 then return true end
  local queue = { { "", self:states(folder) } }
  for _, entry in ipairs(queue) do
    for name, kind in files.entries(next(entry[2]) and (from or folder) .. entry[1] or "", true) do
      local taken, pruned = true, false ---@type boolean, boolean?
      if wanted and (kind == "file" or kind == "directory" or kind == "link") then
        taken, pruned = wanted(name, kind --[[@as string]])
      end
      local path, states = entry[1] .. "/" .. name, (taken or kind == "directory") and step(entry[2], name) or {}
      budget.left = budget.left - 1
      if taken and rule_of(states) then return rule_of(states), folder .. path end
      if budget.left < 0 then return true end
      if kind == "directory" and not pruned and next(states) then queue[#queue + 1] = { path, states } end
    end
  end
end

--- All that is under a folder now and matches a pattern; of a folder that matches, only that. Nil if there is too much
--- to look through.
---@param folder string
---@return string[]?
function Set:find_under(folder)
  local found, budget = {}, M.budget()
  local queue = { { path = folder, states = self:states(folder) } }
  for _, visit in ipairs(queue) do
    for name, kind in files.entries(visit.path, true) do
      local path, states = visit.path .. "/" .. name, step(visit.states, name)
      budget.left = budget.left - 1
      if budget.left < 0 then return nil end
      if rule_of(states) then
        table.insert(found, path)
      elseif kind == "directory" and next(states) then
        table.insert(queue, { path = path, states = states })
      end
    end
  end
  return found
end

--- Globs, relative to a folder, for all that the patterns match under it. One for any depth starts with **/.
---@param folder string
---@return string[]
function Set:globs_under(folder)
  local found = {}
  local function collect(node, prefix)
    if node.rule then found[prefix:gsub("/%*%*/$", "/"):sub(1, -2)] = true end
    for _, branches in ipairs { node.names, node.globs, { ["**"] = prefix ~= "" and node.deep or nil } } do
      for segment, branch in pairs(branches) do
        collect(branch, prefix .. segment .. "/")
      end
    end
  end
  for node in pairs(self:states(folder)) do
    collect(node, node.loops and "**/" or "")
  end
  return tables.keys(found)
end

return M
