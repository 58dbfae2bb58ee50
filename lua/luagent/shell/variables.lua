--- The variables whose value can be told without running anything, and the words that use them.
local escape = require("luagent.shell.grammar").escape
local tables = require "luagent.base.tables"

local M = {}

local MOST_FILLED = 1 << 18

-- bash or zsh sets these by itself, or ignores what they are set to.
local restless = tables.set [[
  _ argv status pipestatus match mbegin mend reply histchars prompt PROMPT PS1 REPLY MATCH MBEGIN MEND OPTARG PIPESTATUS
  FUNCNAME GROUPS DIRSTACK UID EUID GID EGID PPID USERNAME EPOCHSECONDS EPOCHREALTIME]]

--- Whether a variable keeps what it is given, until the command line itself gives it something else.
---@param name string
---@return boolean
function M.steady(name) return not restless[name] and not name:lower():find "path$" end

--- A word, with the values that are known put in.
---@param word luagent.ShellWord
---@param place luagent.ShellPlace
---@return luagent.ShellWord
function M.fill(word, place)
  local bare = word.pattern:gsub("\\.", "__")
  -- Braces are expanded first, and may lengthen a name. The rest, bash and zsh read differently.
  if bare:find "[{[~]" or bare:find "^=" or word.pattern:find "%z:" then return word end
  local count, splits = 0, nil
  local pattern = word.pattern:gsub("%z", function()
    count = count + 1
    local expansion = word.expansions[count]
    local name = expansion.variable or ""
    local value = name == "PWD" and place.cwd or place.variables[name]
    place.filled = (place.filled or 0) + #(value or "")
    if value and place.filled < MOST_FILLED and (not expansion.splits or value:find "^[^%s*?[\\]+$") then
      return escape(value)
    end
    splits = splits or expansion.splits
  end)
  return { pattern = pattern, splits = splits, assigns = word.assigns }
end

return M
