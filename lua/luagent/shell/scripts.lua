--- Whether a script for sed, awk or jq does nothing but print. Each language can also run commands or open files that
--- the arguments do not name. When in doubt, the answer is false.
---
--- A sed script is parsed, and only listed commands are accepted. Scripts for awk and jq are searched for the few
--- features that reach outside.
local M = {}

--- A position in a sed script.
---@class luagent.SedScanner
---@field script string
---@field at integer

--- Moves past a match of an anchored pattern, if there is one.
---@param scanner luagent.SedScanner
---@param pattern string
---@return boolean matched
local function accept(scanner, pattern)
  local _, stop = scanner.script:find(pattern, scanner.at)
  if not stop then return false end
  scanner.at = stop + 1
  return true
end

--- Reads a bracket expression such as [^a-z[:digit:]], in which the delimiter does not end the regex.
---@param scanner luagent.SedScanner
---@return boolean understood
local function read_brackets(scanner)
  if not accept(scanner, "^%[%^?%]?") then return false end
  repeat
    -- A named class, a plain character, or a backslash before a plain character.
    local has_member = accept(scanner, "^%[:%a+:%]") or accept(scanner, "^[^][\n\\]") or accept(scanner, "^\\[^][\n\\]")
  until not has_member
  return accept(scanner, "^%]")
end

--- Reads a regex, up to and including its closing delimiter.
---@param scanner luagent.SedScanner
---@param delimiter string
---@return boolean understood
local function read_regex(scanner, delimiter)
  while not accept(scanner, "^%" .. delimiter) do
    local advanced = accept(scanner, "^\\[^\n]") or accept(scanner, "^[^\n\\[]") or read_brackets(scanner)
    if not advanced then return false end
  end
  return true
end

--- Reads the replacement of an s command, up to and including its closing delimiter.
---@param scanner luagent.SedScanner
---@param delimiter string
---@return boolean understood
local function read_replacement(scanner, delimiter)
  while not accept(scanner, "^%" .. delimiter) do
    local advanced = accept(scanner, "^\\[^\n]") or accept(scanner, "^[^\n\\]")
    if not advanced then return false end
  end
  return true
end

--- Reads s/REGEX/REPLACEMENT/FLAGS. The flags e, which runs a command, and w, which writes a file, are not accepted.
---@param scanner luagent.SedScanner
---@param delimiter string
---@return boolean understood
local function read_substitution(scanner, delimiter)
  accept(scanner, "^s.")
  if not (read_regex(scanner, delimiter) and read_replacement(scanner, delimiter)) then return false end
  accept(scanner, "^[gpiI%d \t]*")
  return not scanner.script:find("^[^;}\n]", scanner.at)
end

--- Reads the text of a, i or c, which ends at the first line that is not continued. A doubled backslash is refused.
---@param scanner luagent.SedScanner
---@return boolean understood
local function read_text(scanner)
  if accept(scanner, "^[ \t]*\\\\") then return false end
  accept(scanner, "^[ \t]*\\\n?")
  repeat
    local advanced = accept(scanner, "^\\[^\\]") or accept(scanner, "^[^\n\\]+")
  until not advanced
  return scanner.at > #scanner.script or accept(scanner, "^\n")
end

--- Reads one command, or one /REGEX/ address.
---@param scanner luagent.SedScanner
---@return boolean understood
local function read_sed_command(scanner)
  local delimiter = scanner.script:match("^s([/|#,:@])", scanner.at)
  if delimiter then return read_substitution(scanner, delimiter) end
  -- These commands take no argument, and only print, delete, quit or use the hold space.
  if accept(scanner, "^[pPdDqnNgGhHx=]") then return true end
  if accept(scanner, "^[aic]") and read_text(scanner) then return true end
  if not (accept(scanner, "^/") and read_regex(scanner, "/")) then return false end
  accept(scanner, "^I?")
  return true
end

---@param script string
---@return boolean
function M.sed(script)
  local scanner = { script = script, at = 1 }
  while true do
    -- Separators, braces and line addresses such as 1,$ or 2~3 do nothing by themselves.
    accept(scanner, "^[%s;{}!,$%d+~]*")
    if scanner.at > #script then return true end
    if not read_sed_command(scanner) then return false end
  end
end

local AWK_REFUSED = {
  "%f[%a]system%f[%A]", -- runs a command
  "getline", -- reads a file, or a command's output
  "ARG[VC]", -- changes which files are read
  "SYMTAB", -- reaches ARGV by another name
  "@", -- gawk's @load, @include and indirect calls
  "\\\r?\n", -- a continued line could hide any of these
}

--- Takes the strings and regexes out of an awk script, for as long as it is plain where they start and end.
---@param script string
---@return string code The script so far, with a space for each literal.
---@return string rest The script from the first comment, division or other unclear place, as it is.
local function without_literals(script)
  local masked = script:gsub("\\[^\r\n]", "__")
  local code = {}
  local at = 1
  local previous_character = ";"
  while true do
    local plain, literal_start = script:match('^([^"/#\\]*)()', at)
    table.insert(code, plain)
    previous_character = plain:match "^.*(%S)" or previous_character
    local after_literal = masked:match('^"[^"\\\n]*"()', literal_start)
    -- A slash surely starts a regex only where a division cannot stand.
    if not after_literal and previous_character:find "[~(!,&|{;]" then
      after_literal = script:match("^/[^/[\\\n]+/()", literal_start)
    end
    if not after_literal then return table.concat(code), script:sub(literal_start) end
    table.insert(code, " ")
    at = after_literal
    previous_character = '"'
  end
end

--- Whether awk code has a | or a > after a print. Before any print, a > is a comparison.
---@param code string
---@return boolean
local function may_redirect_print(code)
  local print_start = code:find "print"
  return print_start ~= nil and code:find("[|>]", print_start) ~= nil
end

--- Nothing, for code that ends at a closing brace and redirects no print; else the code itself.
---@param block string
---@return string
local function drop_if_safe(block)
  if block:find "}$" and not may_redirect_print(block) then return "" end
  return block
end

--- A pipe or a redirect needs a print or a getline before it, in the same block.
---@param script string
---@return boolean
function M.awk(script)
  local code, rest = without_literals(script)
  local searched = code .. rest
  for _, pattern in ipairs(AWK_REFUSED) do
    if searched:find(pattern) then return false end
  end
  -- || is no pipe. In `rest`, a brace may be inside a string, so that part is not divided into blocks.
  local unsettled_code = code:gsub("||", ""):gsub("[^}]*}?", drop_if_safe)
  local unsettled_rest = rest:gsub("||", "")
  return not may_redirect_print(unsettled_code .. unsettled_rest)
end

--- jq opens other files only as modules. A field such as .import or {include: 1} is no such keyword.
---@param script string
---@return boolean
function M.jq(script)
  local imports = script:find "%f[%w._]import%f[%W]"
  local includes = (script .. " "):find "%f[%w._]include[^%w:]"
  return not (imports or includes or script:find "modulemeta")
end

return M
