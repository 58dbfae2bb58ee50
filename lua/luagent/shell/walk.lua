--- The effects that a line has so far, and what one command adds to them. effects.lua leads it through the line.
local arguments = require "luagent.shell.arguments"
local builtins = require "luagent.shell.builtins"
local grammar = require "luagent.shell.grammar"
local lazy = require "luagent.base.lazy"
local paths = require "luagent.system.paths"
local tables = require "luagent.base.tables"
local uv = require "luv"
local words = require "luagent.shell.words"
local wrappers = require "luagent.shell.wrappers"

local find = lazy "luagent.shell.find"
local shell_variables = lazy "luagent.shell.variables"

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

local MOST_FOLDERS, MOST_DEPTH = 8, 12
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
---@field rebound? boolean One of them may have been given another value.
---@field unordered? boolean Its parts may not run in the order in which they are written.
---@field pipelines integer How many it is inside.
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
Walk.either = either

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
  local function kind(text) return (absolute(text) and uv.fs_lstat(absolute(text)) or {}).type end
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
  if self.rebound or not (words.known(value) and shell_variables.steady(name)) then return end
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
    for _, command in ipairs(find(argv, sink, self.found)) do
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

return Walk
