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
    until not (skip "^%[:%a+:%]" or skip "^[^][\n\\]")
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
  while skip "^[%s;{}!,$%d]*" and at <= #script do
    local mark = script:match("^s([/|#,:@])", at)
    if mark then
      at = at + 2
      if not (delimited(mark, true) and delimited(mark) and skip "^[gpiI%d]*") then return false end
    elseif not (skip "^[pdqnN=]" or skip "^/" and delimited("/", true)) then
      return false
    end
  end
  return true
end

--- Pipes and redirects need a print or a getline before them.
---@param script string
---@return boolean
function M.awk(script)
  for _, pattern in ipairs { "%f[%a]system%f[%A]", "getline", "ARG[VC]", "SYMTAB", "@", "\\\r?\n" } do
    if script:find(pattern) then return false end
  end
  return not script:sub(script:find "print" or #script + 1):gsub("||", ""):find "[|>]"
end

---@param script string
---@return boolean
function M.jq(script)
  return not (script:find "%f[%w._]import%f[%W]" or script:find "%f[%w._]include%f[%W]" or script:find "modulemeta")
end

return M
