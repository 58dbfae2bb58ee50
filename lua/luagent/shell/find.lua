--- What `find` touches, and the commands that it runs.
---
--- In the CLI's shell it is bfs, which takes folders and flags anywhere among its arguments, and has more actions.
local paths = require "luagent.system.paths"
local tables = require "luagent.base.tables"
local words = require "luagent.shell.words"

local runs, writes = tables.set "-exec -execdir -ok -okdir", tables.set "-fprint -fprint0 -fls"
local plain = tables.set [[
  ( ) ! , -not -a -and -o -or -H -P -L -follow -depth -xdev -mount -daystart -noleaf -empty -executable -readable -writable
  -true -false -nouser -nogroup -print -print0 -ls -prune -quit -delete --version --help]]
local valued = tables.set [[
  -name -iname -path -ipath -wholename -iwholename -lname -ilname -regex -iregex -regextype -type -xtype -maxdepth -mindepth
  -size -perm -user -group -uid -gid -links -inum -fstype -samefile -newer -anewer -cnewer -newermt -newerct -newerat
  -mtime -ctime -atime -mmin -cmin -amin -printf]]

--- What `{}` stands for in a command: something in or under `root`.
---@class luagent.Found
---@field root string
---@field wanted? luagent.Wanted
---@field linked? boolean Whether it may be a link, once that has been looked up.

---@class luagent.FindStep
---@field name string
---@field value? string
---@field command? string[]
---@field many? boolean The command gets many files at once.

--- Sorts the arguments into folders and the steps of the expression; or says why that cannot be done.
---@param argv string[]
---@return string[] roots, luagent.FindStep[] steps, string? problem
local function read(argv)
  local roots, steps, at = {}, {}, 2
  while argv[at] do
    local step = { name = argv[at] }
    if runs[step.name] then
      step.command = {}
      repeat
        at = at + 1
        step.many = argv[at] == "+" and argv[at - 1] == "{}" and step.name:find "^%-exec" ~= nil
        if not words.known(argv[at] or "") then return roots, steps, "an argument could end its command early" end
        step.command[#step.command + 1] = argv[at] ~= ";" and not step.many and argv[at] or nil
      until not argv[at] or argv[at] == ";" or step.many
    elseif valued[step.name] or writes[step.name] then
      step.value, at = argv[at + 1] or "", at + 1
    elseif step.name:find "^%-" and not plain[step.name] and words.known(step.name) then
      return roots, steps, step.name .. " may do more than it shows"
    end
    if words.may_be_option(step.name) or (step.value or ""):find "%z%z" then
      return roots, steps, "an argument is only known when it runs, and could be an action; write it out"
    end
    local is_step = step.command or step.value or plain[step.name]
    table.insert(is_step and steps or roots, is_step and step or step.name)
    at = at + 1
  end
  return roots, steps
end

--- What all that an action gets has passed, as far as that is plain: the -name and -type tests that lead.
---@param steps luagent.FindStep[]
---@return luagent.Wanted
local function leading_tests(steps)
  local pattern, only_files, negated = "", false, false
  for _, step in ipairs(steps) do
    local negates = step.name == "!" or step.name == "-not"
    if not (negates or valued[step.name]) then break end
    if not negated and step.name == "-name" and step.value:find "^%*?[%w._-]*%*?$" then
      pattern = paths.segment(step.value)
    end
    only_files, negated = only_files or not negated and step.name == "-type" and step.value == "f", negates
  end
  return function(name, kind) return (kind == "file" or not only_files) and name:find(pattern) ~= nil end
end

--- Returns its commands. The text that it puts for `{}` there becomes a key of `found`.
---@param argv string[]
---@param sink luagent.ShellSink
---@param found table<string|integer, luagent.Found>
---@return { argv: string[], moves: boolean }[]
return function(argv, sink, found)
  local roots, steps, problem = read(argv)
  if problem then sink.unknown("for find, " .. problem) end
  local given, commands = tables.set(tables.map(steps, function(step) return step.name end)), {}
  local follows = given["-L"] or given["-follow"]
  local wanted = not (given["-o"] or given["-or"] or given[","]) and leading_tests(steps) or nil
  roots = tables.join(roots[1] and roots or { "." }, { follows and words.UNKNOWN or nil })
  for _, root in ipairs(roots) do
    sink.file("read", root)
    if given["-delete"] then
      sink.file("write", root, { recursive = true, implied = true, removes = true, wanted = wanted })
    end
  end

  for _, step in ipairs(steps) do
    if writes[step.name] then sink.file("write", step.value, { implied = true, pours = true }) end
    local moves = step.name:find "dir$" ~= nil
    for _, root in ipairs(not step.command and {} or (moves or roots[9]) and { words.UNKNOWN } or roots) do
      local mark = ("./%s\1%d"):format(words.UNKNOWN, #found + 1)
      found[mark] = { root = root, wanted = wanted }
      table.insert(found, found[mark])
      local inner = tables.map(
        step.command,
        function(word) return word == "{}" and mark or (word:gsub("{}", "./" .. words.UNKNOWN)) end
      )
      -- More than any option takes, so that some are left as operands.
      table.move({ mark, mark, mark }, 1, step.many and 3 or 0, #inner + 1, inner)
      commands[#commands + 1] = { argv = inner, moves = moves }
    end
  end
  return commands
end
