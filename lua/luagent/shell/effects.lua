--- Takes a command line apart into the things that it may do, without running it. Start reading this folder here.
---
--- The result is a list of effects (see walk.lua): programs run, variables set, files read and written. The policy
--- holds each against its rules. The list covers every way that the line may run, in bash and in zsh. What cannot be
--- followed gives an "unknown" effect, or a path of `false`; it is not guessed at.
---
---     grammar.lua, nested.lua    text to a syntax tree; syntax that cannot be judged is refused
---     effects.lua                control flow and redirects, with the state in walk.lua and folders.lua
---     words.lua, globs.lua       words to arguments, with the values that variables.lua knows
---     commands.lua               one command, with builtins.lua, wrappers.lua and find.lua
---     arguments.lua              the files of an ordinary program, by programs.lua; sink.lua records them
---     changes.lua                where one part of the line changes the files that another part relied on
---
--- This file goes through the tree. Each node is given the set of folders that the shell may be in, and gives back
--- two sets: for when it has worked, and for when it has failed. So in `cd a && rm b` the file is a/b, and in
--- `cd a; rm b` it is a/b or b.
---
--- Links, globs and folders are looked up as they are now. What an allowed program does beyond its arguments, and
--- what other processes do before the line runs, is out of view.
local Sink = require "luagent.shell.sink"
local commands = require "luagent.shell.commands"
local folder_sets = require "luagent.shell.folders"
local lazy = require "luagent.base.lazy"
local words = require "luagent.shell.words"

local account_for_changes = lazy "luagent.shell.changes"

---@class luagent.ShellWalk
local Walk = require "luagent.shell.walk"

local union = folder_sets.union

--- Adds the effects of the commands inside a word, as in $(command).
---@param walk luagent.ShellWalk
---@param word luagent.ShellWord
---@param folders luagent.Folders
local function walk_substitutions(walk, word, folders)
  for _, command in ipairs(word) do
    walk:node(command, folders)
  end
end

--- The names that a redirect may open, in one folder.
---@param walk luagent.ShellWalk
---@param target luagent.ShellWord
---@param cwd string|false
---@return string[]
local function redirect_names(walk, target, cwd)
  local names = {}
  walk.place.cwd = cwd
  walk.place.position = #walk.effects
  words.expand(target, walk.place, names)
  -- sh expands no glob and no braces here, and takes the name as it is written.
  if target.pattern:find "[*?[{]" then table.insert(names, words.unescape(target.pattern)) end
  return names
end

---@param sink luagent.ShellSink
---@param operator string
---@param name string
local function report_redirect(sink, operator, name)
  -- bash opens a socket for /dev/tcp/HOST/PORT and /dev/udp/HOST/PORT.
  if name:find "^/dev/[tu][cd]p/" or not words.is_known(name) then
    sink:unknown "it redirects to the network, or to a file that is only known then"
  end
  if operator:find "^<" then
    if sink:is_folder(name) then sink:unknown "it reads from a folder" end
    sink:file("read", name)
  end
  if operator:find ">" then sink:file("write", name, { needs_path_rule = true, writes_through = true }) end
end

---@param walk luagent.ShellWalk
---@param redirect luagent.ShellNode
---@param folders luagent.Folders
local function walk_redirect(walk, redirect, folders)
  local operator = redirect.operator
  local target = redirect.target
  if target then walk_substitutions(walk, target, folders) end
  local is_inline_text = operator:find "^<<"
  if is_inline_text then return end
  local joins_or_closes_output = operator == ">&" and target.pattern:find "^[12-]$"
  if joins_or_closes_output then return end
  if operator:find "&$" then
    local is_descriptor = target.pattern:find "^%d*%-?$"
    -- bash expands the name after >& a second time.
    local may_expand_again = target.pattern:find "[^%w_./-]"
    if is_descriptor or may_expand_again then return walk:unknown "it moves descriptors about" end
  end
  for cwd in pairs(folders) do
    local sink = Sink.new(walk, cwd)
    for _, name in ipairs(redirect_names(walk, target, cwd)) do
      report_redirect(sink, operator, name)
    end
  end
end

--- Expands the words of a simple command, in one folder.
---@param walk luagent.ShellWalk
---@param node luagent.ShellNode
---@param cwd string|false
---@return string[] argv
---@return string[] assignments Those before the program's name, as NAME=VALUE.
local function expand_command(walk, node, cwd)
  local place = walk.place
  place.cwd = cwd
  place.position = #walk.effects
  place.unordered_matches = nil
  local argv = {}
  local assignments = {}
  for _, item in ipairs(node) do
    local is_word = item.pattern ~= nil
    local before_program = argv[1] == nil
    local may_assign = is_word and (before_program or argv[1] == "export")
    if may_assign and words.assignment(item, place) then
      local name, value = words.assignment(item, place)
      table.insert(before_program and assignments or argv, name .. "=" .. value)
    elseif is_word then
      if before_program and item.pattern:find "^[%a_][%w_]*%[" then walk:unknown "it sets a member of an array" end
      words.expand(item, place, argv)
    end
  end
  return argv, assignments
end

--- How to walk each kind of node; grammar.lua gives their shapes. Each function returns the folders that the shell
--- may be in after the node has worked, and after it has failed.
---@type table<string, fun(walk: luagent.ShellWalk, node: luagent.ShellNode, folders: luagent.Folders): luagent.Folders, luagent.Folders>
local visit = {}

function visit.simple(walk, node, folders)
  for _, item in ipairs(node) do
    if item.kind == "redirect" then
      walk_redirect(walk, item, folders)
    else
      walk_substitutions(walk, item, folders)
    end
  end
  local ok, failed
  for cwd in pairs(folders) do
    local argv, assignments = expand_command(walk, node, cwd)
    for _, assignment in ipairs(assignments) do
      walk:set(assignment, argv[1] and argv, cwd)
    end
    local ok_here, failed_here = commands.run(walk, argv, cwd)
    if ok_here then
      ok = union(ok or ok_here, ok_here)
      failed = union(failed or folders, failed_here or folders)
    end
  end
  return ok or folders, failed or folders
end

function visit.list(walk, node, folders)
  local ok = folders
  local failed = folders
  local scope = walk:save_scope()
  for i, chain in ipairs(node) do
    if chain ~= "&" then
      local before = union(ok, failed)
      ok, failed = walk:node(chain, before)
      local in_background = node[i + 1] == "&"
      if in_background then
        walk.unordered = true
        -- zsh puts only the last pipeline of a chain in the background, so a cd in an earlier one lasts.
        ok = #chain > 1 and union(before, union(ok, failed)) or before
        failed = ok
        walk:restore_scope(scope)
      end
    end
  end
  walk:restore_scope(scope)
  return ok, failed
end

--- Relies on a variable for the rest of the list, if the first pipeline of a chain does nothing but assign it. Such an
--- assignment is sure to have been made.
---@param walk luagent.ShellWalk
---@param pipeline luagent.ShellNode
---@param folders luagent.Folders
local function bind_lone_assignment(walk, pipeline, folders)
  local command = pipeline[1]
  local is_one_word = #pipeline == 1 and command.kind == "simple" and #command == 1 and command[1].pattern
  -- The value may use $PWD, so it is only sure in a single folder.
  if not is_one_word or folder_sets.count(folders) > 1 then return end
  local name, value = words.assignment(command[1], walk.place)
  if name and value then walk:bind(name, value) end
end

function visit.chain(walk, node, folders)
  local ok, failed = walk:node(node[1], folders)
  bind_lone_assignment(walk, node[1], folders)
  for i = 2, #node, 2 do
    local pipeline = node[i + 1]
    if node[i] == "&&" then
      local next_ok, next_failed = walk:node(pipeline, ok)
      ok = next_ok
      failed = union(failed, next_failed)
    else
      local next_ok, next_failed = walk:node(pipeline, failed)
      ok = union(ok, next_ok)
      failed = next_failed
    end
  end
  return ok, failed
end

function visit.pipeline(walk, node, folders)
  local has_pipe = #node > 1
  local outer_depth = walk.pipeline_depth
  if has_pipe then walk.pipeline_depth = outer_depth + 1 end
  local ok, failed
  for _, command in ipairs(node) do
    ok, failed = walk:node(command, folders)
  end
  walk.pipeline_depth = outer_depth
  -- zsh runs the last command of a pipeline in the shell itself; bash does not.
  if has_pipe then
    ok = union(folders, union(ok, failed))
    failed = ok
  end
  if node.negated then return failed, ok end
  return ok, failed
end

function visit.group(walk, node, folders) return walk:node(node[1], folders) end

function visit.subshell(walk, node, folders)
  walk:node(node[1], folders)
  return folders, folders
end

-- In `if` and `case`, any of the parts may run or not, and each in the folder that any before it left.
function visit.branches(walk, node, folders)
  for _, item in ipairs(node) do
    if item.kind then
      folders = union(folders, union(walk:node(item, folders)))
    else
      walk_substitutions(walk, item, folders)
    end
  end
  return folders, folders
end

--- Expands the words of a `for` loop, and reports each value as a name that may be a file.
---@param walk luagent.ShellWalk
---@param loop luagent.ShellNode
---@param folders luagent.Folders
---@return string[]
local function expand_loop_values(walk, loop, folders)
  local values = {}
  for cwd in pairs(folders) do
    local first = #values + 1
    walk.place.cwd = cwd
    walk.place.position = nil
    for i = 1, #loop - 1 do
      words.expand(loop[i], walk.place, values)
    end
    local sink = Sink.new(walk, cwd)
    for i = first, #values do
      sink:file("name", values[i])
    end
  end
  return values
end

--- Walks the body of a `for` loop once for each value, if the values are known and not too many.
---@param walk luagent.ShellWalk
---@param loop luagent.ShellNode
---@param folders luagent.Folders
---@return luagent.Folders? after Nil if the loop was not unrolled.
local function unroll(walk, loop, folders)
  local scope = walk:save_scope()
  local values = expand_loop_values(walk, loop, folders)
  walk.unroll_bytes_left = walk.unroll_bytes_left - #values * (loop.body_end - loop.body_start)
  if #values == 0 or walk.unroll_bytes_left < 0 or walk.rebound then return nil end
  if not words.is_known(table.concat(values)) then return nil end

  for i = 1, #loop - 1 do
    walk_substitutions(walk, loop[i], folders)
  end
  local body = loop[#loop]
  local after = folders
  for _, value in ipairs(values) do
    walk:bind(loop.variable, value)
    after = union(after, union(walk:node(body, folders)))
    walk:restore_scope(scope)
  end
  return after
end

function visit.loop(walk, node, folders)
  local after
  if node.variable then
    local unknown_folder = false
    walk:set(node.variable, nil, unknown_folder)
    after = unroll(walk, node, folders)
  end
  if not after then
    -- The body is walked once, with its variable unknown. As it repeats, its end also runs before its start.
    after = visit.branches(walk, node, folders)
    walk.unordered = true
  end
  if after ~= folders then walk:unknown "it changes folder in a loop" end
  return after, after
end

--- Adds the effects of a node of the syntax tree.
---@param node luagent.ShellNode
---@param folders luagent.Folders Where the shell may be before it.
---@return luagent.Folders ok Where it may be after the node has worked.
---@return luagent.Folders failed And after it has failed.
function Walk:node(node, folders)
  local redirects = node.redirects
  if not (redirects and redirects[1]) then return visit[node.kind](self, node, folders) end
  for _, redirect in ipairs(redirects) do
    walk_redirect(self, redirect, folders)
  end
  local ok, failed = visit[node.kind](self, node, folders)
  -- If a redirect fails, the node does not run at all.
  return ok, union(failed, folders)
end

--- Walks a line. If it relied on a variable that it may also set again, walks it anew and relies on none that it sets.
---@param line string
---@param place luagent.ShellPlace
---@return luagent.ShellWalk
local function walk_line(line, place)
  local walk = Walk.new(line, place)
  walk:text(line, place.cwd)
  if not walk.rebound then return walk end

  local cautious_walk = Walk.new(line, place)
  cautious_walk.rebound = true
  cautious_walk:text(line, place.cwd)
  return cautious_walk
end

---@param effects luagent.Effect[]
---@return boolean
local function has_write(effects)
  for _, effect in ipairs(effects) do
    if effect.kind == "write" then return true end
  end
  return false
end

--- All that a command line may do.
---@param line string
---@param place luagent.ShellPlace
---@return luagent.Effect[]
return function(line, place)
  local walk = walk_line(line, place)
  if has_write(walk.effects) then
    local problem = account_for_changes(walk)
    if problem then walk:unknown(problem) end
  end
  return walk.effects
end
