--- Programs that run another command, and how to find that command among their arguments.
local tables = require "luagent.tables"
local words = require "luagent.shell.words"

local M = {}

---@class luagent.Wrapper
---@field flags? string Its options without a value.
---@field valued? string Those with one.
---@field operands? integer How many arguments of its own follow them.
---@field sets? boolean NAME=VALUE arguments may follow.
---@field same_shell? boolean A `cd` inside it lasts.
---@field own? boolean It needs a rule of its own, as it changes what the command can do.

---@type table<string, luagent.Wrapper>
M.known = {
  command = { flags = "-p", same_shell = true },
  builtin = { same_shell = true },
  time = { flags = "-p -v", same_shell = true, sets = true },
  exec = {},
  nohup = {},
  setsid = { flags = "-f -w" },
  nice = { valued = "-n --adjustment" },
  ionice = { valued = "-c -n" },
  stdbuf = { valued = "-i -o -e" },
  timeout = { flags = "--foreground --preserve-status -v", valued = "-s -k --signal --kill-after", operands = 1 },
  env = { flags = "-i", valued = "-u --unset", sets = true },
  xargs = { flags = "-0 -r -t -x --null --no-run-if-empty", valued = "-n -P -L -I -d -s --max-args --max-procs" },
  sudo = { flags = "-n -E -H -k", valued = "-u -g", sets = true, own = true },
  doas = { flags = "-n", valued = "-u", own = true },
  busybox = { own = true },
}

M.shells = tables.set "sh bash dash zsh ksh"

--- Programs and builtins that run text, or change what later commands mean, in ways that we do not follow.
M.opaque = tables.set [[
  alias bind compgen complete declare enable fc getopts hash history jobs let local mapfile readarray readonly shopt trap
  shift return typeset setopt emulate zmodload autoload noglob nocorrect repeat su runuser chroot flock watch script strace ltrace
  nsenter unshare taskset chrt setpriv prlimit parallel fish csh tcsh coproc if while until for case function { ! ]]

--- The command that a wrapper runs, and the variables that it sets. Nil if its arguments are not understood.
---@param name string
---@param argv string[]
---@return string[]?, string[]?
function M.unwrap(name, argv)
  local wrapper, at, placeholder, variables = M.known[name], 2, nil, {}
  local flags, valued = tables.set(wrapper.flags or ""), tables.set(wrapper.valued or "")
  while argv[at] and argv[at]:find "^%-" do
    local word = argv[at]
    local option, value = word:match(word:find "^%-%-" and "^([^=]*)=?(.*)$" or "^(..?)(.*)$")
    at = at + 1
    if word == "--" then break end
    if valued[option] and word == option then
      value, at = argv[at] or words.UNKNOWN, at + 1
    end
    if not (flags[word] or valued[option] and words.known(value)) then return nil end
    placeholder = name == "xargs" and option == "-I" and value or placeholder
  end
  for _ = 1, wrapper.operands or 0 do
    if not words.known(argv[at] or words.UNKNOWN) then return nil end
    at = at + 1
  end
  while wrapper.sets and argv[at] and argv[at]:find "^[^%z]*=" and not argv[at]:find "%z%z" do
    variables[#variables + 1], at = argv[at], at + 1
  end
  local inner = table.move(argv, at, #argv, 1, {})
  if name ~= "xargs" then return inner, variables end
  inner[1] = inner[1] or "echo"
  for i = 1, placeholder and #inner or 0 do
    inner[i] = inner[i]:gsub(placeholder:gsub("%p", "%%%0"), words.UNKNOWN)
  end
  inner[#inner + 1] = words.SEVERAL
  return inner, variables
end

--- What a shell is told to run: the text after -c; true for a script file; nil if it cannot be known.
---@param argv string[]
---@return string|true|nil
function M.shell_text(argv)
  local at, inline = 2, false
  while argv[at] and argv[at]:find "^[-+]" do
    if argv[at] == "--version" then return true end
    local pipefail = argv[at]:find "^%-[euxc]*o$" and argv[at + 1] == "pipefail"
    if not (pipefail or argv[at]:find "^%-[euxlcn]+$") then return nil end
    inline, at = inline or argv[at]:find "c" ~= nil, at + (pipefail and 2 or 1)
  end
  if
    not argv[at]
    or not words.known(argv[at])
    or not inline and (argv[at]:find "^/dev/" or argv[at]:find "^/proc/")
  then
    return nil
  end
  return not inline or argv[at]
end

local find_runs, find_writes = tables.set "-exec -execdir -ok -okdir", tables.set "-fprint -fprint0 -fprintf -fls"
local find_valued = tables.set "-name -iname -path -ipath -wholename -regex -iregex -printf"

--- Reports what `find` touches, and returns the commands that it runs.
---@param argv string[]
---@param sink luagent.ShellSink
---@return { argv: string[], moves: boolean }[]
function M.find(argv, sink)
  local roots, commands, at = {}, {}, 2
  while argv[at] and argv[at]:find "^%-[HLP]$" do
    at = at + 1
  end
  while argv[at] and not argv[at]:find "^[-(!]" and not words.may_be_option(argv[at]) do
    roots[#roots + 1], at = argv[at], at + 1
  end
  local function touch(access, how)
    for _, root in ipairs(roots[1] and roots or { "." }) do
      sink.file(access, root, how)
    end
  end
  touch "read"
  if at > 2 and tables.set(argv)["-L"] or tables.set(argv)["-follow"] then sink.file("read", words.UNKNOWN) end
  while argv[at] do
    local word = argv[at]
    if words.may_be_option(word) or word == "-files0-from" or word == "--" or word:find "^%-[DO]" then
      sink.unknown "an argument of find could turn out to be an action"
    elseif word == "-delete" then
      touch("write", { recursive = true, implied = true })
    elseif find_writes[word] then
      sink.file("write", argv[at + 1] or "", { implied = true })
    elseif find_valued[word] and not (argv[at + 1] or ""):find "^%-" and not (argv[at + 1] or ""):find "%z%z" then
      at = at + 1
    elseif find_runs[word] then
      local inner = {}
      at = at + 1
      while argv[at] and argv[at] ~= ";" and not (argv[at] == "+" and argv[at - 1] == "{}") do
        if not words.known(argv[at]) then sink.unknown "an argument of find could end its command early" end
        inner[#inner + 1], at = argv[at]:gsub("{}", "./" .. words.UNKNOWN), at + 1
      end
      commands[#commands + 1] = { argv = inner, moves = word:find "dir$" ~= nil }
    end
    at = at + 1
  end
  return commands
end

return M
