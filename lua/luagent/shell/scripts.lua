--- Whether a script for sed, awk or jq does nothing but print. When in doubt, it does more.
local M = {}

---@param script string
---@return boolean
function M.sed(script)
  local at = 1
  local function skip(pattern)
    local _, stop = script:find(pattern, at)
    at = stop and stop + 1 or at
    return stop ~= nil
  end
  local function brackets()
    if not skip "^%[%^?%]?" then return false end
    repeat
    until not (skip "^%[:%a+:%]" or skip "^[^][\n\\]" or skip "^\\[^][\n\\]")
    return skip "^%]"
  end
  local function delimited(mark, is_regex)
    while not skip("^%" .. mark) do
      if not (skip "^\\[^\n]" or skip(is_regex and "^[^\n\\[]" or "^[^\n\\]") or is_regex and brackets()) then
        return false
      end
    end
    return true
  end
  --- The text of a, i or c, which ends at the first line that is not continued.
  local function text()
    if skip "^[ \t]*\\\\" then return false end
    skip "^[ \t]*\\\n?"
    repeat
    until not (skip "^\\[^\\]" or skip "^[^\n\\]+")
    return at > #script or skip "^\n"
  end
  while skip "^[%s;{}!,$%d+~]*" and at <= #script do
    local mark = script:match("^s([/|#,:@])", at)
    if mark then
      at = at + 2
      if not (delimited(mark, true) and delimited(mark) and skip "^[gpiI%d \t]*") then return false end
      if script:find("^[^;}\n]", at) then return false end
    elseif
      not (skip "^[pPdDqnNgGhHx=]" or skip "^[aic]" and text() or skip "^/" and delimited("/", true) and skip "^I?")
    then
      return false
    end
  end
  return true
end

--- An awk script as far as its strings and patterns are plain to see, without them; and the rest, as it is.
---@param script string
---@return string code, string rest
local function without_literals(script)
  local code, at, last, masked = {}, 1, ";", script:gsub("\\[^\r\n]", "__")
  while true do
    local plain, stop = script:match('^([^"/#\\]*)()', at)
    code[#code + 1], at, last = plain, stop, plain:match "^.*(%S)" or last
    local literal = masked:match('^"[^"\\\n]*"()', at) or last:find "[~(!,&|{;]" and script:match("^/[^/[\\\n]+/()", at)
    if not literal then return table.concat(code), script:sub(at) end
    code[#code + 1], at, last = " ", literal, '"'
  end
end

--- Pipes and redirects need a print or a getline before them, in the same block.
---@param script string
---@return boolean
function M.awk(script)
  local code, rest = without_literals(script)
  for _, pattern in ipairs { "%f[%a]system%f[%A]", "getline", "ARG[VC]", "SYMTAB", "@", "\\\r?\n" } do
    if (code .. rest):find(pattern) then return false end
  end
  local open = code:gsub("||", ""):gsub(
    "[^}]*}?",
    function(block) return block:find "}$" and not block:sub(block:find "print" or #block):find "[|>]" and "" or nil end
  ) .. rest:gsub("||", "")
  return not open:sub(open:find "print" or #open + 1):find "[|>]"
end

---@param script string
---@return boolean
function M.jq(script)
  return not (
    script:find "%f[%w._]import%f[%W]"
    or (script .. " "):find "%f[%w._]include[^%w:]"
    or script:find "modulemeta"
  )
end

return M
