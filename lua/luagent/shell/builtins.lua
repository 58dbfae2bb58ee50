--- The shell's variables and its own commands, several of which can be made to run text.
local tables = require "luagent.base.tables"
local words = require "luagent.shell.words"

local M = {}

-- Variables that change no program's idea of what to run.
local harmless = tables.set [[
  CI DEBUG VERBOSE LANG LANGUAGE TZ TERM NO_COLOR FORCE_COLOR CLICOLOR PORT NODE_ENV RAILS_ENV RACK_ENV
  APP_ENV LOG_LEVEL RUST_LOG RUST_BACKTRACE CARGO_TERM_COLOR PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED
  GOOS GOARCH CGO_ENABLED GO111MODULE]]

--- Assignments that only keep a program from waiting for a person.
M.quieting = tables.set "PAGER=cat GIT_PAGER=cat GIT_EDITOR=true GIT_TERMINAL_PROMPT=0"

-- Variables that the shell itself evaluates, or that change how it reads a command.
local magic = tables.set [[
  ENV PS4 PROMPT_COMMAND IFS HOME PWD OLDPWD CDPATH GLOBIGNORE SHELLOPTS POSIXLY_CORRECT ZDOTDIR RANDOM SRANDOM SECONDS
  OPTIND HISTCMD LINENO MAILCHECK COLUMNS LINES HISTSIZE SAVEHIST SHLVL]]

---@param name string
---@return "harmless"|"magic"|nil
function M.variable(name)
  if magic[name] or name:find "^BASH" or not name:find "^[%a_][%w_]*$" then return "magic" end
  local own = not name:find "%u" and not (name:find "proxy" or name:find "path$" or name:find "^npm_")
  return (own or harmless[name] or name:find "^LC_") and "harmless" or nil
end

local function always() return true end

-- zsh evaluates a number, and that can run a command.
local function counts(argv) return not argv[3] and (argv[2] or "0"):find "^%d+$" end

local function test(argv)
  for i = 2, #argv do
    local word, after = argv[i], argv[i + 1] or ""
    -- The operand of -v is evaluated, and in [[ so are those of a comparison of numbers.
    if word == "-v" or argv[1] ~= "[[" and (word:find "%z%z" or words.may_be_option(word) and after:find "[[%z]") then
      return false
    end
    if word == "-t" and not after:find "^%d+$" then return false end
    local compares = argv[1] == "[[" and word:find "^%-[nelg][eqt]$" and word ~= "-nt"
    if compares and not (argv[i - 1]:find "^%d+$" and after:find "^%d+$") then return false end
  end
  return true
end

--- Builtins that need no rule, each with the test of whether this use of it is understood.
---@type table<string, fun(argv: string[]): any>
M.inert = {
  [":"] = always,
  ["true"] = always,
  ["false"] = always,
  exit = counts,
  ["break"] = counts,
  continue = counts,
  test = test,
  ["["] = test,
  ["[["] = test,
  wait = counts,
  set = function(argv)
    return table.concat(argv, " "):gsub("o pipefail", ""):gsub(" [-+][eux]*", "") == "set" and argv[2]
  end,
}

---@param argv string[]
---@return boolean
local function prints_only(argv)
  local at = argv[2] == "--" and 3 or 2
  local format = argv[at] or ""
  local conversions = {}
  if at == 2 and format:find "^%-" or not words.known(format) then return false end
  for letter in format:gsub("%%%%", ""):gmatch "%%[-+ #%d.]*(.?)" do
    if not letter:find "[sqcbdiuxXofeg]" then return false end
    conversions[#conversions + 1] = letter
  end
  -- zsh evaluates a number, and that can set a variable or run a command.
  local numeric = table.concat(conversions):find "[^sqcb]"
  for i = at + 1, numeric and #argv or 0 do
    local as_text = conversions[(i - at - 1) % #conversions + 1]:find "[sqcb]" and not argv[i]:find "%z%z"
    if not (as_text or argv[i]:find "^%-?[%d.]+$") then return false end
  end
  return true
end

--- The NAME or NAME=VALUE arguments of a builtin that sets variables. Nil if it is not one; false if not understood.
---@param argv string[]
---@return string[]|false|nil
function M.assigned(argv)
  if argv[1] == "printf" and not prints_only(argv) then return false end
  if argv[1] ~= "export" and argv[1] ~= "unset" and argv[1] ~= "read" or not argv[2] and argv[1] ~= "read" then
    return nil
  end
  local names = {}
  for i = 2, #argv do
    if argv[i]:find "^%-" and argv[i] ~= "-r" or not words.known(argv[i]:match "^[^=]*") then return false end
    names[#names + 1] = argv[i] ~= "-r" and argv[i] or nil
  end
  return names
end

return M
