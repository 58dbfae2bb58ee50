--- Takes a command line apart into the things that it would do.
local arguments = require "luagent.shell.arguments"
local builtins = require "luagent.shell.builtins"
local grammar = require "luagent.shell.grammar"
local paths = require "luagent.policy.paths"
local tables = require "luagent.tables"
local words = require "luagent.shell.words"
local wrappers = require "luagent.shell.wrappers"

---@class luagent.Effect
---@field kind "run"|"set"|"read"|"write"|"name"|"enter"|"unknown" "name" is an argument that may be a file.
---@field argv? string[] What is run; for "set", the assignment and the command that it is for.
---@field inert? boolean It needs no rule, though one may forbid it.
---@field by? luagent.Effect The command that does this.
---@field position? integer See luagent.ShellPlace.
---@field depth? integer How many wrappers a command is inside.
---@field path? string|false Absolute; false if it is not known.
---@field recursive? boolean
---@field implied? boolean A write that allowing the program does not allow: a redirect, or an option's.
---@field perhaps? boolean A write that may not happen, and so needs no rule, though one may forbid it.
---@field relinks? boolean It may put links at that path.
---@field pours? boolean A write into what is at that path, which stays what it is.
---@field removes? boolean It may take away what is at that path.
---@field shows? boolean A write that reads the files too, and may show them.
---@field follows? boolean It would follow links under that path, where there are none now.
---@field glances? boolean It reads what a folder says of its entries, and no contents.
---@field from? string The folder whose contents it puts at that path.
---@field wanted? luagent.Wanted What the recursion takes.
---@field why? string

--- The folders that the shell may be in, as a set. One that is not known is `false`.
---@alias luagent.Folders table<string|false, true>

local MOST_FOLDERS, MOST_DEPTH, MOST_REPEATED = 8, 12, 1 << 17
local BEYOND_POSIX = { "&>", "%[%[", "%$'", "|&", "<<<", "[<>]%(", "{[^%s}]*,", "%+=", ">&%s*[^%s%d-]" }
local ANYWHERE, NONE = { [false] = true }, {}

---@class luagent.ShellWalk
---@field effects luagent.Effect[]
---@field place luagent.ShellPlace
---@field by? luagent.Effect
---@field posix? boolean The text is for sh.
---@field room integer How much more text may be parsed, and how many more commands judged.
---@field budget luagent.Budget
---@field repeats integer How much more may be gone through again, for another turn of a loop.
---@field bound table<string, true> The variables whose value is being relied on.
---@field unordered? boolean Its parts may not run in the order in which they are written.
---@field pipelines integer How many it is inside.
---@field rebound? boolean One of them may have been given another value.
---@field found table<string|integer, luagent.Found>
local Walk = {}
Walk.__index = Walk

---@param a luagent.Folders
---@param b luagent.Folders
---@return luagent.Folders
local function either(a, b)
  if a == b then return a end
  local both, count = tables.merge(a, b), 0
  for _ in pairs(both) do
    count = count + 1
  end
  return count > MOST_FOLDERS and ANYWHERE or both
end

---@param effect luagent.Effect
---@return luagent.Effect
function Walk:add(effect)
  effect.by = effect.by or self.by
  self.unordered = self.unordered or effect.removes and self.pipelines > 0
  self.effects[#self.effects + 1] = effect
  return effect
end

---@param why string
function Walk:unknown(why) self:add { kind = "unknown", why = why } end

---@param cwd string|false
---@param by? luagent.Effect
---@return luagent.ShellSink
function Walk:sink(cwd, by)
  local function absolute(path)
    return words.known(path) and (path:sub(1, 1) == "/" and path or cwd and cwd .. "/" .. path)
  end
  local function kind(text) return (absolute(text) and require("luv").fs_lstat(absolute(text)) or {}).type end
  local function holds_link(text, wanted)
    return not absolute(text) or paths.holds_link(absolute(text) or "", self.budget, wanted)
  end
  local function file(access, text, how)
    local found, program = self.found[text], by and by.argv[1]
    how = how or {}
    if found then
      -- A program that goes into folders itself takes all that is in one that was found.
      local wanted = not how.recursive and found.wanted or nil
      how = tables.merge(how, { recursive = true, follows = true, shows = not how.recursive or nil })
      if found.linked == nil then found.linked = holds_link(found.root, found.wanted) end
      how.wanted, text = wanted, found.linked and words.UNKNOWN or found.root
    end
    local path = absolute(text)
    -- Opening /dev/stdin again to write would write the file that it reads.
    local pours = how.pours and path ~= "/dev/stdin"
    if
      paths.streams[path] and (access ~= "write" or pours)
      or text == ""
      or text == "-" and by and (access ~= "write" and not kind(text) or program == "curl" or program == "wget")
      or access == "name" and not words.known(text)
    then
      return
    end
    local effect = self:add(tables.merge(how, { kind = access, path = path, by = by }))
    effect.from = effect.from and absolute(effect.from) or nil
    -- Many programs expand this themselves.
    if access == "name" and text:find "^~/" and self.place.home then
      file(access, self.place.home .. text:sub(2), how)
    end
  end
  return {
    file = file,
    kind = kind,
    holds_link = holds_link,
    unknown = function(why) self:unknown(why) end,
    run = by,
    among_many = self.place.among_many or NONE,
  }
end

--- Relies on the value of a variable from here on, until `self.bound` and the place's variables are put back.
---@param name string
---@param value string
function Walk:bind(name, value)
  if self.rebound or not (words.known(value) and require("luagent.shell.variables").steady(name)) then return end
  self.bound, self.place.variables =
    tables.merge(self.bound, { [name] = true }), tables.merge(self.place.variables, { [name] = value })
end

---@param assignment string NAME or NAME=VALUE.
---@param argv? string[] The command that it is for.
---@param cwd string|false
function Walk:set(assignment, argv, cwd)
  local name, value = assignment:match "^([^=]*)=?(.*)$"
  local sort = builtins.variable(name)
  self.rebound = self.rebound or self.bound[name]
  if name == "IFS" and argv and argv[1] == "read" or builtins.quieting[assignment] then return end
  if sort == "magic" or value:find "^%(" or not sort and value:find "%[.*[$`]" then
    return self:unknown(("it sets %s, which changes how the shell works"):format(name))
  end
  if not sort then self:add { kind = "set", argv = tables.join({ name .. "=" .. value }, argv) } end
  if #value <= 4096 and cwd then self:sink(cwd).file("name", (value:gsub("%z$", ""))) end
end

---@param text string
---@param cwd string|false
---@param by? luagent.Effect
---@return luagent.Folders
function Walk:text(text, cwd, by)
  self.room = self.room - #text
  local tree, why
  for _, pattern in ipairs(self.posix and BEYOND_POSIX or {}) do
    why = why or text:find(pattern) and "sh may read it differently from bash" or nil
  end
  if self.room >= 0 and not why then
    tree, why = grammar.parse(text)
  end
  if not tree then
    self:unknown(why or "it is nested too deeply")
    return ANYWHERE
  end
  local outer, variables = self.by, self.place.variables
  self.by, self.place.variables = by, by and {} or variables
  local after = either(self:node(tree, { [cwd] = true }))
  self.by, self.place.variables = outer, variables
  return after
end

--- The folders that `cd` leads to if it works. The shell reads ".." from the text, unless that fails.
---@param run luagent.Effect
---@param cwd string|false
---@return luagent.Folders
function Walk:enter(run, cwd)
  local argv = run.argv --[[@as string[] ]]
  local target = argv[2] or argv[1] == "cd" and self.place.home or words.UNKNOWN
  local path = not argv[3]
    and words.known(target)
    and not target:find "^[-+]"
    and (target:find "^/" and target or cwd and cwd .. "/" .. target)
  self:add { kind = "enter", path = path, by = run }
  return path
      and { [paths.normal(path)] = true, [target:find("..", 1, true) and paths.real(path) or paths.normal(path)] = true }
    or ANYWHERE
end

--- One program with its arguments. Returns the folders after it has worked, and after it has failed.
---@param argv string[]
---@param cwd string|false
---@param by? luagent.Effect The wrapper that runs it.
---@return luagent.Folders?, luagent.Folders?
function Walk:run(argv, cwd, by)
  if not argv[1] then return end
  if not words.known(argv[1]) then return self:unknown "the program to run is only known when it runs" end
  if argv[1]:find "^[^/]*=" then return self:unknown "the shell may take its first word for an assignment" end
  self.room = self.room - 1
  if self.room < 0 then return self:unknown "it has too many parts" end
  local run = self:add { kind = "run", argv = argv, by = by, position = self.place.position }
  local name = paths.base(argv[1])
  -- ./env may be any program. It is taken for what it is called, but needs a rule.
  local usual = argv[1] == name or argv[1] == "/bin/" .. name or argv[1] == "/usr/bin/" .. name
  local sink, wrapper, assigned = self:sink(cwd, run), wrappers.known[name], builtins.assigned(argv)

  run.depth = run.by and run.by.depth + 1 or 0
  if run.depth > MOST_DEPTH then return self:unknown "it is nested too deeply" end

  if name == "command" and (argv[2] == "-v" or argv[2] == "-V") then
    run.inert = usual
  elseif name == "git" and wrappers.git(argv) then
    local inner, target = wrappers.git(argv)
    local folder = target and words.known(target) and (target:find "^/" and target or cwd and cwd .. "/" .. target)
    if target then self:add { kind = "enter", path = folder, by = run } end
    run.inert = true
    self:run(inner --[[@as string[] ]], not target and cwd or folder or false, run)
  elseif wrapper then
    local inner, variables = wrappers.unwrap(name, argv)
    if not inner then return self:unknown(("%s has options that are not understood"):format(name)) end
    run.inert = usual and not wrapper.own and (inner[1] ~= nil or name == "exec")
    for _, variable in ipairs(variables or {}) do
      self:set(variable, inner, cwd)
    end
    local ok, failed = self:run(inner, cwd, run)
    if wrapper.same_shell and ok then return either(ok, { [cwd] = true }), failed end
  elseif wrappers.shells[name] and wrappers.shell_text(argv) ~= true then
    local text, rest = wrappers.shell_text(argv)
    if not text then return self:unknown(name .. " would run commands that are not in view") end
    for i = rest, #argv do
      sink.file("name", argv[i])
    end
    run.inert = usual
    local outer = self.posix
    self.posix = outer or name ~= "bash" and name ~= "zsh"
    self:text(text --[[@as string]], cwd, run)
    self.posix = outer
  elseif argv[1] == "eval" then
    local text = table.concat(argv, " ", 2)
    if not words.known(text) or text:find "^%-" then
      return self:unknown "eval would run text that is only known then"
    end
    run.inert = true
    local after = self:text(text, cwd, run)
    return after, after
  elseif name == "find" then
    for _, command in ipairs(require "luagent.shell.find"(argv, sink, self.found)) do
      self.unordered = self.unordered or wrappers.shells[paths.base(command.argv[1] or "")]
      self:run(command.argv, not command.moves and cwd, run)
    end
  elseif argv[1] == "cd" or argv[1] == "pushd" or argv[1] == "popd" then
    run.inert = true
    return self:enter(run, cwd), { [cwd] = true }
  elseif
    wrappers.opaque[name]
    or assigned == false
    or builtins.inert[argv[1]] and not builtins.inert[argv[1]](argv)
  then
    self:unknown(("%s can be made to run anything"):format(name))
  elseif assigned or builtins.inert[argv[1]] then
    run.inert = true
    for _, assignment in ipairs(assigned or {}) do
      self:set(assignment, nil, cwd)
    end
  elseif (name == "source" or argv[1] == ".") and wrappers.shell_text(argv) ~= true then
    self:unknown(name .. " would run commands that are not in view")
  else
    run.inert = argv[1] == "cat" and not argv[2]
    self.rebound = self.rebound or (name == "source" or argv[1] == ".") and next(self.bound) ~= nil
    arguments(name, argv, sink)
  end
end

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
      local why = require "luagent.shell.changes"(walk.effects, walk.place, walk.unordered)
      if why then walk:unknown(why) end
      break
    end
  end
  return walk.effects
end
