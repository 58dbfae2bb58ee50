--- Takes a command line apart into the things that it would do, along every way that it may run.
local lazy = require "luagent.base.lazy"
local paths = require "luagent.system.paths"
local tables = require "luagent.base.tables"
local words = require "luagent.shell.words"

local changes = lazy "luagent.shell.changes"

---@class luagent.ShellWalk
local Walk = require "luagent.shell.walk"
local either = Walk.either

local MOST_REPEATED = 1 << 17

---@param word luagent.ShellWord
---@param folders luagent.Folders
function Walk:substitutions(word, folders)
  for _, command in ipairs(word) do
    self:node(command, folders)
  end
end

---@param redirect table
---@param folders luagent.Folders
function Walk:redirect(redirect, folders)
  local operator, target = redirect.operator, redirect.target
  if target then self:substitutions(target, folders) end
  if operator:find "^<<" or operator == ">&" and target.pattern:find "^[12-]$" then return end
  -- bash expands the name after >& a second time.
  if operator:find "&$" and (target.pattern:find "^%d*%-?$" or target.pattern:find "[^%w_./-]") then
    return self:unknown "it moves descriptors about"
  end
  for cwd in pairs(folders) do
    local names, sink = {}, self:sink(cwd)
    self.place.cwd, self.place.position = cwd, #self.effects
    words.expand(target, self.place, names)
    -- sh takes the name as it is written.
    names[#names + 1] = target.pattern:find "[*?[{]" and target.pattern:gsub("\\(.)", "%1") or nil
    for _, name in ipairs(names) do
      if name:find "^/dev/[tu][cd]p/" or not words.known(name) then
        self:unknown "it redirects to the network, or to a file that is only known then"
      end
      if operator:find "^<" and sink.kind(name .. "/.") == "directory" then self:unknown "it reads from a folder" end
      if operator:find "^<" then sink.file("read", name) end
      if operator:find ">" then sink.file("write", name, { implied = true, pours = true }) end
    end
  end
end

--- Each returns the folders after the node has worked, and after it has failed.
---@type table<string, fun(walk: luagent.ShellWalk, node: luagent.ShellNode, folders: luagent.Folders): luagent.Folders, luagent.Folders>
local kinds = {}

function kinds.simple(walk, node, folders)
  for _, item in ipairs(node) do
    if item.kind then
      walk:redirect(item, folders)
    else
      walk:substitutions(item, folders)
    end
  end
  local ok, failed
  for cwd in pairs(folders) do
    local argv, assignments = {}, {}
    walk.place.cwd, walk.place.position, walk.place.among_many = cwd, #walk.effects, nil
    for _, item in ipairs(node) do
      if item.pattern and (not argv[1] or argv[1] == "export") and words.assignment(item, walk.place) then
        table.insert(argv[1] and argv or assignments, table.concat({ words.assignment(item, walk.place) }, "="))
      elseif item.pattern then
        if not argv[1] and item.pattern:find "^[%a_][%w_]*%[" then walk:unknown "it sets a member of an array" end
        words.expand(item, walk.place, argv)
      end
    end
    for _, assignment in ipairs(assignments) do
      walk:set(assignment, argv[1] and argv, cwd)
    end
    local worked, did_not = walk:run(argv, cwd)
    if worked then
      ok, failed = either(ok or worked, worked), either(failed or folders, did_not or folders)
    end
  end
  return ok or folders, failed or folders
end

function kinds.list(walk, node, folders)
  local ok, failed, bound, variables = folders, folders, walk.bound, walk.place.variables
  for i, item in ipairs(node) do
    if item ~= "&" then
      local before = either(ok, failed)
      ok, failed = walk:node(item, before)
      if node[i + 1] == "&" then
        walk.unordered = true
        -- zsh puts only the last pipeline of a chain in the background.
        ok = item[2] and either(before, either(ok, failed)) or before
        failed, walk.bound, walk.place.variables = ok, bound, variables
      end
    end
  end
  walk.bound, walk.place.variables = bound, variables
  return ok, failed
end

function kinds.chain(walk, node, folders)
  local ok, failed = walk:node(node[1], folders)
  -- An assignment that stands alone here is sure to have been made, for the rest of the list.
  local first = #node[1] == 1 and node[1][1]
  if first and first.kind == "simple" and #first == 1 and first[1].pattern and not next(folders, (next(folders))) then
    local name, value = words.assignment(first[1], walk.place)
    if name and value then walk:bind(name, value) end
  end
  for i = 2, #node, 2 do
    local both = node[i] == "&&"
    local worked, did_not = walk:node(node[i + 1], both and ok or failed)
    ok, failed = both and worked or either(ok, worked), both and either(failed, did_not) or did_not
  end
  return ok, failed
end

function kinds.pipeline(walk, node, folders)
  local outer, ok, failed = walk.pipelines, nil, nil
  walk.pipelines = outer + (node[2] and 1 or 0)
  for _, command in ipairs(node) do
    ok, failed = walk:node(command, folders)
  end
  walk.pipelines = outer
  -- zsh runs the last command of a pipeline in the shell itself; bash does not.
  if node[2] then
    ok = either(folders, either(ok, failed))
    failed = ok
  end
  if node.negated then return failed, ok end
  return ok, failed
end

function kinds.group(walk, node, folders) return walk:node(node[1], folders) end

function kinds.subshell(walk, node, folders)
  walk:node(node[1], folders)
  return folders, folders
end

-- Any of the parts may run or not, and each in the folder that any before it left.
function kinds.branches(walk, node, folders)
  for _, item in ipairs(node) do
    if item.kind then
      folders = either(folders, either(walk:node(item, folders)))
    else
      walk:substitutions(item, folders)
    end
  end
  return folders, folders
end

--- The values of a `for` loop, if it is worth going through its body with each.
---@param node luagent.ShellNode
---@param folders luagent.Folders
---@return string[]?
function Walk:turns(node, folders)
  local values = {}
  for cwd in pairs(folders) do
    local first = #values + 1
    self.place.cwd, self.place.position = cwd, nil
    for i = 1, #node - 1 do
      words.expand(node[i], self.place, values)
    end
    for i = first, #values do
      self:sink(cwd).file("name", values[i])
    end
  end
  self.repeats = self.repeats - #values * (node.to - node.from)
  return values[1] and self.repeats >= 0 and not self.rebound and words.known(table.concat(values)) and values or nil
end

function kinds.loop(walk, node, folders)
  if node.variable then walk:set(node.variable, nil, false) end
  local bound, variables, after = walk.bound, walk.place.variables, folders
  local values = node.variable and walk:turns(node, folders)
  for i = 1, values and #node - 1 or 0 do
    walk:substitutions(node[i], folders)
  end
  for _, value in ipairs(values or {}) do
    walk:bind(node.variable, value)
    after = either(after, either(walk:node(node[#node], folders)))
    walk.bound, walk.place.variables = bound, variables
  end
  if not values then
    after, walk.unordered = kinds.branches(walk, node, folders), true
  end
  if after ~= folders then walk:unknown "it changes folder in a loop" end
  return after, after
end

---@param node luagent.ShellNode
---@param folders luagent.Folders
---@return luagent.Folders, luagent.Folders
function Walk:node(node, folders)
  for _, redirect in ipairs(node.redirects or {}) do
    self:redirect(redirect, folders)
  end
  local ok, failed = kinds[node.kind](self, node, folders)
  return ok, node.redirects and node.redirects[1] and either(failed, folders) or failed
end

---@param command string
---@param place luagent.ShellPlace
---@param rebound? boolean Whether to rely on no variable that the line sets.
---@return luagent.ShellWalk
local function walk_through(command, place, rebound)
  local walk = setmetatable({
    effects = {},
    place = tables.merge(place, { variables = { HOME = not place.remote and place.home or nil } }),
    room = 16 * #command + 8192,
    budget = paths.budget(),
    repeats = MOST_REPEATED,
    bound = {},
    pipelines = 0,
    unordered = command:find "[<>]%(" ~= nil,
    rebound = rebound,
    found = {},
  }, Walk)
  walk:text(command, place.cwd)
  return walk.rebound and not rebound and walk_through(command, place, true) or walk
end

---@param command string
---@param place luagent.ShellPlace
---@return luagent.Effect[]
return function(command, place)
  local walk = walk_through(command, place)
  for _, effect in ipairs(walk.effects) do
    if effect.kind == "write" then
      local why = changes(walk.effects, walk.place, walk.unordered)
      if why then walk:unknown(why) end
      break
    end
  end
  return walk.effects
end
