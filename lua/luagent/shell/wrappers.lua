--- Programs that run another command, and how to find that command among their arguments.
local tables = require "luagent.base.tables"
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
    inner[i] = inner[i]:gsub(tostring(placeholder):gsub("%p", "%%%0"), words.UNKNOWN)
  end
  inner[#inner + 1] = words.SEVERAL
  return inner, variables
end

--- A git command without its first -C or --no-pager, and the folder of that -C. Nil if it has neither.
---@param argv string[]
---@return string[]?, string?
function M.git(argv)
  local at = 2
  while (argv[at] or ""):find "^%-" do
    local folder = argv[at] == "-C" and argv[at + 1] or nil
    if folder or argv[at] == "--no-pager" then
      return table.move(argv, at + (folder and 2 or 1), #argv, at, table.move(argv, 1, at - 1, 1, {})), folder
    end
    at = at + (argv[at] == "-c" and 2 or 1)
  end
end

--- What a shell is told to run: the text after -c; true for a script file; nil if it cannot be known.
---@param argv string[]
---@return string|true|nil
---@return integer? rest Where the arguments for that text start.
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
  return not inline or argv[at], at + 1
end

return M
