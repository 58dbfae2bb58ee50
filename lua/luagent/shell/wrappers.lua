--- Programs that run another command, and how to find that command among their arguments.
---
--- A wrapper is accepted only with the options that are listed for it. Any other could take a value, and so move the
--- start of the command, or could change the command, as env -S and env -C do.
local tables = require "luagent.base.tables"
local words = require "luagent.shell.words"

local M = {}

--- A wrapper's arguments are, in order: options, operands, assignments, and the command.
---@class luagent.Wrapper
---@field flags? string Its options without a value, with spaces between.
---@field valued? string Those with one.
---@field operands? integer How many arguments of its own follow them.
---@field takes_assignments? boolean NAME=VALUE arguments may follow.
---@field same_shell? boolean A `cd` inside it may last.
---@field needs_rule? boolean It needs a rule of its own, as it changes what the command can do.

---@type table<string, luagent.Wrapper>
M.BY_NAME = {
  command = { flags = "-p", same_shell = true },
  builtin = { same_shell = true },
  time = { flags = "-p -v", same_shell = true, takes_assignments = true },
  exec = {},
  nohup = {},
  setsid = { flags = "-f -w" },
  nice = { valued = "-n --adjustment" },
  ionice = { valued = "-c -n" },
  stdbuf = { valued = "-i -o -e" },
  timeout = { flags = "--foreground --preserve-status -v", valued = "-s -k --signal --kill-after", operands = 1 },
  env = { flags = "-i", valued = "-u --unset", takes_assignments = true },
  xargs = { flags = "-0 -r -t -x --null --no-run-if-empty", valued = "-n -P -L -I -d -s --max-args --max-procs" },
  sudo = { flags = "-n -E -H -k", valued = "-u -g", takes_assignments = true, needs_rule = true },
  doas = { flags = "-n", valued = "-u", needs_rule = true },
  busybox = { needs_rule = true },
}

--- The shells whose -c text grammar.lua can read.
M.SHELLS = tables.set "sh bash dash zsh ksh"

--- Commands that run text, or change what later commands mean, in ways that we do not follow. In order: builtins of
--- bash; builtins of zsh; wrappers and shells that are not described above; and keywords, which are seen as a
--- program's name after `time`.
M.OPAQUE = tables.set [[
  alias bind compgen complete declare enable fc getopts hash history jobs let local mapfile readarray readonly shopt
  trap shift return typeset
  setopt emulate zmodload autoload noglob nocorrect repeat
  su runuser chroot flock watch script strace ltrace nsenter unshare taskset chrt setpriv prlimit parallel fish csh tcsh
  coproc if while until for case function { ! ]]

--- Splits --name=value or -nVALUE. The value is empty if there is none.
---@param word string
---@return string name
---@return string value
local function split_option(word)
  if word:find "^%-%-" then return word:match "^([^=]*)=?(.*)$" end
  return word:match "^(..?)(.*)$"
end

--- Reads a wrapper's options.
---@param wrapper luagent.Wrapper
---@param argv string[]
---@return integer? after The index of the first word after them. Nil if one is not understood.
---@return table<string, string> values The last value of each option.
local function read_options(wrapper, argv)
  local flags = tables.set(wrapper.flags or "")
  local valued = tables.set(wrapper.valued or "")
  local values = {}
  local at = 2
  while argv[at] and argv[at]:find "^%-" do
    local word = argv[at]
    at = at + 1
    if word == "--" then break end
    local name, value = split_option(word)
    if valued[name] and word == name then
      value = argv[at] or words.UNKNOWN
      at = at + 1
    end
    local is_understood = flags[word] or (valued[name] and words.is_known(value))
    if not is_understood then return nil, values end
    values[name] = value
  end
  return at, values
end

--- Whether an argument is surely one NAME=VALUE, with a name that is known.
---@param argument string
---@return boolean
local function is_assignment(argument) return argument:find "^[^%z]*=" ~= nil and not words.may_split(argument) end

--- Puts in the arguments that xargs reads from its input: in place of the placeholder, and at the end.
---@param command string[]
---@param placeholder? string The value of -I.
local function add_xargs_input(command, placeholder)
  command[1] = command[1] or "echo"
  if placeholder then
    local placeholder_pattern = placeholder:gsub("%p", "%%%0")
    for i, word in ipairs(command) do
      command[i] = word:gsub(placeholder_pattern, words.UNKNOWN)
    end
  end
  table.insert(command, words.SEVERAL)
end

--- The command that a wrapper runs, and the variables that it sets. Nil if its arguments are not understood.
---@param name string A key of BY_NAME.
---@param argv string[]
---@return string[]? command
---@return string[]? assignments
function M.unwrap(name, argv)
  local wrapper = M.BY_NAME[name]
  local at, values = read_options(wrapper, argv)
  if not at then return nil end
  for _ = 1, wrapper.operands or 0 do
    if not (argv[at] and words.is_known(argv[at])) then return nil end
    at = at + 1
  end
  local assignments = {}
  while wrapper.takes_assignments and argv[at] and is_assignment(argv[at]) do
    table.insert(assignments, argv[at])
    at = at + 1
  end
  local command = table.move(argv, at, #argv, 1, {})
  if name == "xargs" then add_xargs_input(command, values["-I"]) end
  return command, assignments
end

--- A copy of a list without the items from `first` to `last`.
---@param list string[]
---@param first integer
---@param last integer
---@return string[]
local function without_range(list, first, last)
  local copy = table.move(list, 1, first - 1, 1, {})
  return table.move(list, last + 1, #list, first, copy)
end

--- A git command without its first -C or --no-pager. Nil if it has neither before its subcommand.
---@param argv string[]
---@return string[]? command
---@return string? folder The value of that -C.
function M.strip_git_option(argv)
  local at = 2
  while (argv[at] or ""):find "^%-" do
    if argv[at] == "-C" and argv[at + 1] then return without_range(argv, at, at + 1), argv[at + 1] end
    if argv[at] == "--no-pager" then return without_range(argv, at, at) end
    at = at + (argv[at] == "-c" and 2 or 1)
  end
  return nil
end

--- Where a shell, or `source`, gets its commands from.
---
--- - "text": the argument after -c.
--- - "file": a script file, so it is judged as any program is. The same goes for --version.
--- - "hidden": standard input or a device; or an argument or option is not understood.
---@param argv string[]
---@return "text"|"file"|"hidden" input
---@return integer index Of the argument that told.
function M.shell_input(argv)
  local at = 2
  local has_text = false
  while argv[at] and argv[at]:find "^[-+]" do
    local word = argv[at]
    if word == "--version" then return "file", at end
    local sets_pipefail = word:find "^%-[euxc]*o$" and argv[at + 1] == "pipefail"
    if not (sets_pipefail or word:find "^%-[euxlcn]+$") then return "hidden", at end
    if word:find "c" then has_text = true end
    at = at + (sets_pipefail and 2 or 1)
  end
  local operand = argv[at]
  if not (operand and words.is_known(operand)) then return "hidden", at end
  if has_text then return "text", at end
  if operand:find "^/dev/" or operand:find "^/proc/" then return "hidden", at end
  return "file", at
end

return M
