--- What a word becomes before a program gets it: variables, braces, the home folder and globs are expanded, in order.
---
--- Two forms of text are used throughout this folder:
---
--- - A pattern is a word as grammar.lua gives it. What was quoted has a backslash before it, so `"*"` is `\*`.
--- - An argument is what the program gets, and has no such escapes.
---
--- In both, a NUL byte (UNKNOWN) stands for text that is only known at run time: `"src/$name"` is `src/\0`. In an
--- argument, two NUL bytes (SEVERAL) stand for text that may also split into more arguments, as an unquoted `$name`
--- does. A real command cannot hold a NUL. In Lua patterns, `%z` matches one.
local lazy = require "luagent.base.lazy"
local syntax = require "luagent.shell.syntax"

local globs = lazy "luagent.shell.globs"
local variables = lazy "luagent.shell.variables"

local M = {}

M.UNKNOWN = "\0"
M.SEVERAL = "\0\0"

--- Longer text is not taken for a path.
M.MOST_PATH_BYTES = 4096

local MOST_BRACE_WORDS = 256

-- zsh replaces =NAME with the path of the program of that name.
local ZSH_PROGRAM_LOOKUP = "^=[^=~]"

--- Where a line runs, and what the expansion of its words has learnt so far.
---@class luagent.ShellPlace
---@field cwd string|false False if it is not known.
---@field home? string
---@field remote? boolean The files are on another machine.
---@field variables table<string, string> Those whose value is known.
---@field substituted_bytes? integer How much text has been put in the place of variables.
---@field entries_read? integer How many entries of folders the globs have gone through.
---@field unordered_matches? table<string, true> The matches of the present command's globs that had several.
---@field position? integer How many effects come before the present command; unset for the words of a loop.
---@field matched? { path: string, position: integer }[] What the globs of commands gave.
---@field scanned? table<string, table<string, string>> By folder, the globs that were matched there, as Lua patterns.

--- Whether all of an argument is known before the line runs.
---@param argument string
---@return boolean
function M.is_known(argument) return not argument:find(M.UNKNOWN, 1, true) end

--- Whether an argument may turn out to be any number of arguments.
---@param argument string
---@return boolean
function M.may_split(argument) return argument:find(M.SEVERAL, 1, true) ~= nil end

--- Whether an argument may turn out to be an option whose name cannot be seen: `$x` or `--$x`, but not `--out=$x`.
---@param argument string
---@return boolean
function M.may_be_option(argument)
  if M.may_split(argument) then return true end
  local may_start_with_dash = argument:find "^[-%z]" ~= nil
  return may_start_with_dash and argument:find "^%-?[^/=]*%z" ~= nil
end

--- The absolute path that an argument names; false if that is not known.
---@param argument string
---@param cwd string|false
---@return string|false
function M.absolute(argument, cwd)
  if not M.is_known(argument) then return false end
  if argument:sub(1, 1) == "/" then return argument end
  return cwd and cwd .. "/" .. argument
end

--- The text of a pattern, taken literally.
---@param pattern string
---@return string
function M.unescape(pattern) return (pattern:gsub("\\(.)", "%1")) end

--- Whether a pattern has an unquoted *, ? or [.
---@param pattern string
---@return boolean
function M.has_wildcard(pattern) return syntax.mask(pattern):find "[*?[]" ~= nil end

--- Adds the patterns that a{b,c} stands for. Nested braces and ranges such as {1..9} are not followed.
---@param pattern string
---@param out string[]
---@return boolean understood
local function expand_braces(pattern, out)
  local masked = syntax.mask(pattern)
  local enclosed = masked:match "^[^{]*{(.*)}" or ""
  local may_expand = enclosed:find(",", 1, true) or enclosed:find("..", 1, true)
  if not may_expand then
    table.insert(out, pattern)
    return #out <= MOST_BRACE_WORDS
  end
  -- The first braces of the word must hold a comma and no other braces.
  local open, after_close = masked:match "^[^{}]*(){[^{},]*,[^{}]*}()" ---@type any, any
  if not open or #pattern > M.MOST_PATH_BYTES then return false end
  local prefix = pattern:sub(1, open - 1)
  local suffix = pattern:sub(after_close)
  local before_close = masked:sub(1, after_close - 2) ---@type any
  for start, after in before_close:gmatch("[{,]()[^,]*()", open) do
    if not expand_braces(prefix .. pattern:sub(start, after - 1) .. suffix, out) then return false end
  end
  return true
end

--- Expands the ~ at the start of a pattern, or after the = of NAME=~/x. Another user's home folder is not known.
---@param pattern string
---@param word luagent.ShellWord The word that the pattern came from.
---@param place luagent.ShellPlace
---@return string
local function expand_tilde(pattern, word, place)
  local home = place.home and syntax.escape(place.home) or M.UNKNOWN
  pattern = pattern:gsub("^~([^/]*)", function(user) return user == "" and home or M.UNKNOWN end)
  if word.assigns then pattern = pattern:gsub("^([%a_][%w_]*=)~%f[/%z]", function(name) return name .. home end) end
  return pattern
end

--- Adds what a glob matches. With no match, the shell passes the glob itself.
---@param pattern string
---@param place luagent.ShellPlace
---@param out string[]
local function add_glob(pattern, place, out)
  local matches = globs.expand(pattern, place)
  if not matches then
    local known_start = M.unescape(pattern:match "^[^*?[%z]*")
    -- With a wildcard at the very start, any of the matches could be an option.
    table.insert(out, known_start .. (pattern:find "^[*?[]" and M.SEVERAL or M.UNKNOWN))
  elseif matches[1] then
    table.move(matches, 1, #matches, #out + 1, out)
  else
    table.insert(out, M.unescape(pattern))
  end
end

---@param word luagent.ShellWord
---@param place luagent.ShellPlace
---@return luagent.ShellWord
local function with_known_variables(word, place)
  if not word.expansions then return word end
  return variables.substitute(word, place)
end

--- Adds the arguments that a word becomes.
---@param word luagent.ShellWord
---@param place luagent.ShellPlace
---@param out string[]
function M.expand(word, place, out)
  word = with_known_variables(word, place)
  local is_literal = not word.pattern:find "[\\{~*?[%z]" and not word.pattern:find(ZSH_PROGRAM_LOOKUP)
  if is_literal then
    table.insert(out, word.pattern)
    return
  end
  local alternatives = {}
  if word.splits or not expand_braces(word.pattern, alternatives) then
    local known_start = M.unescape(word.pattern:match "^[^{*?[~%z]*")
    table.insert(out, known_start .. M.SEVERAL)
    return
  end
  for _, alternative in ipairs(alternatives) do
    -- This word does not split, so two unknown parts side by side must not look like SEVERAL.
    local pattern = expand_tilde(alternative:gsub("%z+", M.UNKNOWN), word, place)
    if pattern:find(ZSH_PROGRAM_LOOKUP) then pattern = M.UNKNOWN end
    -- The empty alternative of {a,} gives no argument.
    local is_dropped = pattern == "" and #alternatives > 1
    if M.has_wildcard(pattern) then
      add_glob(pattern, place, out)
    elseif not is_dropped then
      table.insert(out, M.unescape(pattern))
    end
  end
end

--- The variable that a word sets, if it sets one. A value that is not sure ends with UNKNOWN.
---@param word luagent.ShellWord
---@param place luagent.ShellPlace
---@return string? name
---@return string? value
function M.assignment(word, place)
  if not word.assigns then return nil end
  local name, plus = word.pattern:match "^([%w_]+)(%+?)="
  local value = with_known_variables(word, place).pattern:match "=(.*)$"
  value = value:gsub("^~%f[/%z]", function() return syntax.escape(place.home or M.UNKNOWN) end)
  -- += keeps the old value too. The shell expands ~user and a ~ after a colon, and zsh expands =NAME.
  local is_unsure = plus ~= "" or syntax.mask(value):find "~" or value:find "^="
  return name, M.unescape(value) .. (is_unsure and M.UNKNOWN or "")
end

return M
