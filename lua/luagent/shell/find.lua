--- What `find` touches, and the commands that it runs.
---
--- In the CLI's shell find is bfs, which takes folders and flags anywhere among its arguments, and has more actions.
--- So any word that is not part of the expression is a root, and only the primaries that are listed here are accepted.
---
--- The search is not carried out. In the command of an -exec, `{}` becomes a marker, and sink.lua reports an access to
--- that marker as one to everything under the root that may pass the leading -name and -type tests.
local paths = require "luagent.system.paths"
local tables = require "luagent.base.tables"
local words = require "luagent.shell.words"

-- Actions that are followed by a command, up to ";" or "{} +".
local RUNS_COMMAND = tables.set "-exec -execdir -ok -okdir"

-- Actions that are followed by a file to write.
local WRITES_FILE = tables.set "-fprint -fprint0 -fls"

-- Operators, flags, tests and actions that stand alone. Of these, only -delete changes anything.
local TAKES_NO_VALUE = tables.set [[
  ( ) ! , -not -a -and -o -or -H -P -L -follow -depth -xdev -mount -daystart -noleaf -empty -executable -readable
  -writable -true -false -nouser -nogroup -print -print0 -ls -prune -quit -delete --version --help]]

-- Those that are followed by one value, and change nothing.
local TAKES_VALUE = tables.set [[
  -name -iname -path -ipath -wholename -iwholename -lname -ilname -regex -iregex -regextype -type -xtype -maxdepth
  -mindepth -size -perm -user -group -uid -gid -links -inum -fstype -samefile -newer -anewer -cnewer -newermt -newerct
  -newerat -mtime -ctime -atime -mmin -cmin -amin -printf]]

-- A command is judged once for each root. With more roots than this, it is judged once, for an unknown one.
local MOST_ROOTS = 8

-- "{} +" gives any number of files. This many more markers are more than any option takes, so some stay operands.
local EXTRA_MARKERS = 3

-- A path that find gives. It is not known, but cannot be an option.
local FOUND_PATH = "./" .. words.UNKNOWN

--- What `{}` stands for in a command: something in or under `root`.
---@class luagent.Found
---@field root string
---@field wanted? luagent.Wanted
---@field may_be_link? boolean Unset until it has been looked up.

--- One operator, flag, test or action of the expression.
---@class luagent.FindStep
---@field name string
---@field value? string
---@field command? string[]
---@field takes_many? boolean The command gets many files at once.

--- Reads the command of an action such as -exec into its step.
---@param argv string[]
---@param at integer The index of the action.
---@param step luagent.FindStep
---@return integer? last The index of the word that ends the command. Nil if an unknown word might be the ";".
local function read_command(argv, at, step)
  step.command = {}
  for i = at + 1, #argv do
    local word = argv[i]
    if not words.is_known(word) then return nil end
    step.takes_many = word == "+" and argv[i - 1] == "{}" and step.name:find "^%-exec" ~= nil
    if word == ";" or step.takes_many then return i end
    table.insert(step.command, word)
  end
  return #argv
end

--- Sorts the arguments into roots and the steps of the expression. At a problem, it returns what it has so far.
---@param argv string[]
---@return string[] roots
---@return luagent.FindStep[] steps
---@return string? problem
local function parse(argv)
  local roots = {}
  local steps = {}
  local at = 2
  while argv[at] do
    local word = argv[at]
    local step = { name = word }
    if RUNS_COMMAND[word] then
      local last = read_command(argv, at, step)
      if not last then return roots, steps, "an argument could end its command early" end
      at = last
    elseif TAKES_VALUE[word] or WRITES_FILE[word] then
      at = at + 1
      step.value = argv[at] or ""
    elseif word:find "^%-" and not TAKES_NO_VALUE[word] and words.is_known(word) then
      return roots, steps, word .. " may do more than it shows"
    end
    if words.may_be_option(word) or words.may_split(step.value or "") then
      return roots, steps, "an argument is only known when it runs, and could be an action; write it out"
    end
    if step.command or step.value or TAKES_NO_VALUE[word] then
      table.insert(steps, step)
    else
      table.insert(roots, word)
    end
    at = at + 1
  end
  return roots, steps
end

--- A filter that takes at least what reaches the actions: a simple -name and a -type f among the tests that come first.
---@param steps luagent.FindStep[]
---@return luagent.Wanted
local function leading_tests(steps)
  local name_pattern = ""
  local only_files = false
  local is_negated = false
  for _, step in ipairs(steps) do
    local negates_next = step.name == "!" or step.name == "-not"
    if not (negates_next or TAKES_VALUE[step.name]) then break end
    if not is_negated then
      local is_simple_name = step.name == "-name" and step.value:find "^%*?[%w._-]*%*?$"
      if is_simple_name then name_pattern = paths.segment(step.value) end
      if step.name == "-type" and step.value == "f" then only_files = true end
    end
    is_negated = negates_next
  end
  return function(name, kind) return (kind == "file" or not only_files) and name:find(name_pattern) ~= nil end
end

--- Registers what a `{}` stands for, and returns the argument to put in its place. A command line cannot hold the
--- byte 1, so it cannot forge a marker. The policy's messages show a marker as {}.
---@param found table<string|integer, luagent.Found>
---@param entry luagent.Found
---@return string
local function new_marker(found, entry)
  table.insert(found, entry)
  local marker = FOUND_PATH .. "\1" .. #found
  found[marker] = entry
  return marker
end

--- The command of a step, with a marker for each `{}`. Inside a longer word, `{}` is only an unknown path.
---@param step luagent.FindStep
---@param marker string
---@return string[]
local function command_with_marker(step, marker)
  local argv = {}
  for i, word in ipairs(step.command) do
    argv[i] = word == "{}" and marker or word:gsub("{}", FOUND_PATH)
  end
  if step.takes_many then
    for _ = 1, EXTRA_MARKERS do
      table.insert(argv, marker)
    end
  end
  return argv
end

--- Reports the files that find itself touches, and returns the commands that it runs.
---@param argv string[]
---@param sink luagent.ShellSink
---@param found table<string|integer, luagent.Found> The markers are added to this.
---@return { argv: string[], changes_folder: boolean }[]
return function(argv, sink, found)
  local roots, steps, problem = parse(argv)
  if problem then sink:unknown("for find, " .. problem) end
  local given = {}
  for _, step in ipairs(steps) do
    given[step.name] = true
  end
  if #roots == 0 then table.insert(roots, ".") end
  local follows_links = given["-L"] or given["-follow"]
  if follows_links then table.insert(roots, words.UNKNOWN) end
  -- With an alternative, a file may reach an action without passing the leading tests.
  local has_alternative = given["-o"] or given["-or"] or given[","]
  local wanted = not has_alternative and leading_tests(steps) or nil

  for _, root in ipairs(roots) do
    sink:file("read", root)
    if given["-delete"] then
      sink:file("write", root, { recursive = true, needs_path_rule = true, removes = true, wanted = wanted })
    end
  end

  local commands = {}
  for _, step in ipairs(steps) do
    if WRITES_FILE[step.name] then sink:file("write", step.value, { needs_path_rule = true, writes_through = true }) end
    if step.command then
      -- -execdir and -okdir run the command in the folder of each file.
      local changes_folder = step.name:find "dir$" ~= nil
      local command_roots = (changes_folder or #roots > MOST_ROOTS) and { words.UNKNOWN } or roots
      for _, root in ipairs(command_roots) do
        local marker = new_marker(found, { root = root, wanted = wanted })
        table.insert(commands, { argv = command_with_marker(step, marker), changes_folder = changes_folder })
      end
    end
  end
  return commands
end
