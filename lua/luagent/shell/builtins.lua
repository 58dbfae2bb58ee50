--- Which variables are safe to set, and which uses of the shell's own commands are safe to run without a rule.
---
--- The main danger is arithmetic. Where bash or zsh wants a number or a variable's name, it evaluates the text, and a
--- subscript such as `a[$(command)]` then runs the command, even from inside single quotes. So a builtin is accepted
--- only if each argument that it would evaluate is a plain number.
local tables = require "luagent.base.tables"
local words = require "luagent.shell.words"

local M = {}

-- Variables that change no program's idea of what to run.
local HARMLESS_VARIABLES = tables.set [[
  CI DEBUG VERBOSE LANG LANGUAGE TZ TERM NO_COLOR FORCE_COLOR CLICOLOR PORT NODE_ENV RAILS_ENV RACK_ENV
  APP_ENV LOG_LEVEL RUST_LOG RUST_BACKTRACE CARGO_TERM_COLOR PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED
  GOOS GOARCH CGO_ENABLED GO111MODULE]]

-- Variables that the shell itself evaluates, or that change how it reads a command.
local SPECIAL_VARIABLES = tables.set [[
  ENV PS4 PROMPT_COMMAND IFS HOME PWD OLDPWD CDPATH GLOBIGNORE SHELLOPTS POSIXLY_CORRECT ZDOTDIR RANDOM SRANDOM SECONDS
  OPTIND HISTCMD LINENO MAILCHECK COLUMNS LINES HISTSIZE SAVEHIST SHLVL]]

--- Assignments that only keep a program from waiting for a person.
M.NON_INTERACTIVE_ASSIGNMENTS = tables.set "PAGER=cat GIT_PAGER=cat GIT_EDITOR=true GIT_TERMINAL_PROMPT=0"

--- Whether a name is one for a script's own use. Those are in lower case, but so are http_proxy, npm's settings, and
--- zsh's path and fpath.
---@param name string
---@return boolean
local function is_script_variable(name)
  return not (name:find "%u" or name:find "proxy" or name:find "path$" or name:find "^npm_")
end

--- What it takes to set a variable. A "harmless" one needs no rule. An "environment" one needs a rule, as a program
--- may act on it. A line that sets a "special" one cannot be judged.
---@param name string
---@return "harmless"|"environment"|"special"
function M.classify_variable(name)
  local is_plain_name = name:find "^[%a_][%w_]*$"
  if SPECIAL_VARIABLES[name] or name:find "^BASH" or not is_plain_name then return "special" end
  if is_script_variable(name) or HARMLESS_VARIABLES[name] or name:find "^LC_" then return "harmless" end
  return "environment"
end

---@param argument string
---@return boolean
local function is_number(argument) return argument:find "^%d+$" ~= nil end

---@return boolean
local function always() return true end

--- For exit, break, continue and wait, whose argument zsh evaluates.
---@param argv string[]
---@return boolean
local function has_at_most_a_number(argv) return #argv == 1 or (#argv == 2 and is_number(argv[2])) end

--- Whether an argument of test, [ or [[ may make the shell evaluate one beside it.
---@param argv string[]
---@param at integer
---@return boolean
local function may_evaluate_operand(argv, at)
  local word = argv[at]
  local following = argv[at + 1] or ""
  -- -v takes a variable's name, and -t takes a number.
  if word == "-v" then return true end
  if word == "-t" and not is_number(following) then return true end
  if argv[1] == "[[" then
    -- [[ evaluates both sides of -eq, -ne, -lt, -le, -gt and -ge. -nt compares files.
    local compares_numbers = word:find "^%-[nelg][eqt]$" ~= nil and word ~= "-nt"
    return compares_numbers and not (is_number(argv[at - 1]) and is_number(following))
  end
  -- test and [ find their operators after expansion, so an unknown word may turn out to be -v.
  local may_have_subscript = following:find "[[%z]" ~= nil
  return words.may_split(word) or (words.may_be_option(word) and may_have_subscript)
end

---@param argv string[]
---@return boolean
local function is_plain_test(argv)
  for at = 2, #argv do
    if may_evaluate_operand(argv, at) then return false end
  end
  return true
end

--- Whether `set` only switches -e, -u, -x and -o pipefail. With no argument, it prints every variable.
---@param argv string[]
---@return boolean
local function sets_only_error_options(argv)
  local rest = table.concat(argv, " "):gsub("o pipefail", ""):gsub(" [-+][eux]*", "")
  return rest == "set" and #argv > 1
end

--- Builtins that need no rule, each with the test of whether this use of it is understood.
---@type table<string, fun(argv: string[]): boolean>
local INERT_BUILTINS = {
  [":"] = always,
  ["true"] = always,
  ["false"] = always,
  exit = has_at_most_a_number,
  ["break"] = has_at_most_a_number,
  continue = has_at_most_a_number,
  wait = has_at_most_a_number,
  test = is_plain_test,
  ["["] = is_plain_test,
  ["[["] = is_plain_test,
  set = sets_only_error_options,
}

--- The letters of a printf format's conversions, in order. Nil if one is not a plain one: %n sets a variable.
---@param format string
---@return string[]?
local function conversions_of(format)
  local conversions = {}
  local without_percent_signs = format:gsub("%%%%", "")
  for letter in without_percent_signs:gmatch "%%[-+ #%d.]*(.?)" do
    if not letter:find "[sqcbdiuxXofeg]" then return nil end
    table.insert(conversions, letter)
  end
  return conversions
end

--- Whether printf does nothing but print. With -v it sets a variable, and zsh evaluates what it prints as a number.
---@param argv string[]
---@return boolean
local function printf_only_prints(argv)
  local format_index = argv[2] == "--" and 3 or 2
  local format = argv[format_index] or ""
  local has_option = format_index == 2 and format:find "^%-"
  if has_option or not words.is_known(format) then return false end
  local conversions = conversions_of(format)
  if not conversions then return false end
  local prints_numbers = table.concat(conversions):find "[^sqcb]"
  if not prints_numbers then return true end

  for i = format_index + 1, #argv do
    -- The format repeats until the arguments run out. One that splits would shift the rest to other conversions.
    local conversion = conversions[(i - format_index - 1) % #conversions + 1]
    local is_text = conversion:find "[sqcb]" and not words.may_split(argv[i])
    if not (is_text or argv[i]:find "^%-?[%d.]+$") then return false end
  end
  return true
end

--- Whether a command is a builtin that sets the variables that it names. A bare `export` prints them instead.
---@param argv string[]
---@return boolean
local function sets_variables(argv)
  if argv[1] == "read" then return true end
  return (argv[1] == "export" or argv[1] == "unset") and #argv > 1
end

--- Whether the names that export, unset or read is given are known, and it has no option but -r.
---@param argv string[]
---@return boolean
local function has_plain_names(argv)
  for i = 2, #argv do
    local is_other_option = argv[i]:find "^%-" and argv[i] ~= "-r"
    if is_other_option or not words.is_known(argv[i]:match "^[^=]*") then return false end
  end
  return true
end

--- "inert" for a builtin that needs no rule, "opaque" for a use of one that could run anything, and "program" for a
--- command that is judged as any program is.
---@param argv string[]
---@return "inert"|"opaque"|"program"
function M.classify_command(argv)
  if argv[1] == "printf" then return printf_only_prints(argv) and "program" or "opaque" end
  local is_understood = sets_variables(argv) and has_plain_names or INERT_BUILTINS[argv[1]]
  if not is_understood then return "program" end
  return is_understood(argv) and "inert" or "opaque"
end

--- The variables that an inert builtin sets, each as NAME or NAME=VALUE.
---@param argv string[]
---@return string[]
function M.assignments(argv)
  local assignments = {}
  if not sets_variables(argv) then return assignments end
  for i = 2, #argv do
    if argv[i] ~= "-r" then table.insert(assignments, argv[i]) end
  end
  return assignments
end

return M
