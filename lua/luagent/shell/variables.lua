--- Puts the values of variables into words, where they can be told without running anything.
---
--- The known variables are HOME, PWD, the variable of an unrolled `for` loop, and one that the line has plainly
--- assigned (see `Walk:bind`). Any other expansion stays a NUL byte in the word's pattern.
local syntax = require "luagent.shell.syntax"
local tables = require "luagent.base.tables"

local M = {}

-- `a=$a$a` doubles a value, so the text that one line may substitute is limited.
local MOST_SUBSTITUTED_BYTES = 1 << 18

-- bash or zsh sets these by itself, or ignores what they are set to.
local SET_BY_SHELL = tables.set [[
  _ argv status pipestatus match mbegin mend reply histchars prompt PROMPT PS1 REPLY MATCH MBEGIN MEND OPTARG PIPESTATUS
  FUNCNAME GROUPS DIRSTACK UID EUID GID EGID PPID USERNAME EPOCHSECONDS EPOCHREALTIME]]

--- Whether a variable keeps what it is given, until the command line itself gives it something else.
---@param name string
---@return boolean
function M.keeps_value(name)
  -- zsh ties pairs such as PATH and path, so that setting one changes the other.
  return not SET_BY_SHELL[name] and not name:lower():find "path$"
end

--- Whether putting values into a word now gives what the shell would get.
---@param pattern string
---@return boolean
local function can_substitute(pattern)
  local masked = syntax.mask(pattern)
  -- Braces are expanded first, and may lengthen a variable's name: $a{b,c} is $ab $ac.
  if masked:find "{" then return false end
  -- bash and zsh differ on brackets, on ~, on a leading = and on a colon after a variable.
  return not (masked:find "[[~]" or masked:find "^=" or pattern:find "%z:")
end

--- The text that an expansion gives, if that is known and stays within one argument.
---@param expansion luagent.ShellExpansion
---@param place luagent.ShellPlace
---@return string?
local function value_of(expansion, place)
  local value = place.variables[expansion.variable or ""]
  if expansion.variable == "PWD" and place.cwd then
    value = place.cwd --[[@as string]]
  end
  if not value then return nil end
  place.substituted_bytes = (place.substituted_bytes or 0) + #value
  if place.substituted_bytes >= MOST_SUBSTITUTED_BYTES then return nil end
  -- Outside quotes, an empty value vanishes, and bash splits one at spaces and expands its wildcards.
  if expansion.splits and not value:find "^[^%s*?[\\]+$" then return nil end
  return value
end

--- A word, with the values that are known put in.
---@param word luagent.ShellWord
---@param place luagent.ShellPlace
---@return luagent.ShellWord
function M.substitute(word, place)
  if not can_substitute(word.pattern) then return word end
  local index = 0
  local splits
  local pattern = word.pattern:gsub("%z", function(unknown)
    index = index + 1
    local expansion = word.expansions[index]
    local value = value_of(expansion, place)
    if value then return syntax.escape(value) end
    if expansion.splits then splits = true end
    return unknown
  end)
  return { pattern = pattern, splits = splits, assigns = word.assigns }
end

return M
