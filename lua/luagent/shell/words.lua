--- What a word becomes before a program gets it: braces, the home folder and file patterns are expanded.
local files = require "luagent.system.files"
local lazy = require "luagent.base.lazy"
local paths = require "luagent.system.paths"
local uv = require "luv"

local grammar = lazy "luagent.shell.grammar"
local variables = lazy "luagent.shell.variables"

local M = {}

--- In an argument, this stands for any text, and SEVERAL for any text that may also be more arguments.
M.UNKNOWN, M.SEVERAL = "\0", "\0\0"

local MOST_WORDS, MOST_ENTRIES = 256, 20000

---@class luagent.ShellPlace
---@field cwd string|false False if it is not known.
---@field home? string
---@field remote? boolean The files are on another machine.
---@field variables table<string, string> Those whose value is known.
---@field filled? integer How much text has been put in their place.
---@field entries_read? integer
---@field among_many? table<string, true> What the present command's patterns gave, where the order is not sure.
---@field position? integer How many effects come before the present command; unset for the words of a loop.
---@field matched? { path: string, position: integer }[] What the patterns of commands gave.
---@field scanned? table<string, table<string, string>> By folder, the globs that were matched there, as patterns.

---@param argument string
---@return boolean
function M.known(argument) return not argument:find("\0", 1, true) end

--- Whether the running shell might make an option of it.
---@param argument string
---@return boolean
function M.may_be_option(argument)
  return argument:find "^%-?[^/=]*%z" ~= nil and argument:find "^[-%z]" ~= nil or argument:find "%z%z" ~= nil
end

---@param pattern string
---@return string
local function plain(pattern) return (pattern:gsub("\\(.)", "%1")) end

---@param pattern string
---@return string masked The same length, with what is escaped hidden.
local function bare(pattern) return (pattern:gsub("\\.", "__")) end

---@param pattern string
---@param out string[]
---@return boolean understood
local function expand_braces(pattern, out)
  local masked = bare(pattern)
  local enclosed = masked:match "^[^{]*{(.*)}" or ""
  if not (enclosed:find(",", 1, true) or enclosed:find("..", 1, true)) then
    out[#out + 1] = pattern
    return #out <= MOST_WORDS
  end
  local open, close = masked:match "^[^{}]*(){[^{},]*,[^{}]*}()" ---@type any, any
  if not open or #pattern > 4096 then return false end
  local inside = masked:sub(1, close - 2) ---@type any
  for from, to in inside:gmatch("[{,]()[^,]*()", open) do
    if not expand_braces(pattern:sub(1, open - 1) .. pattern:sub(from, to - 1) .. pattern:sub(close), out) then
      return false
    end
  end
  return true
end

---@param pattern string
---@param place luagent.ShellPlace
---@return string[]? matches Nil if they cannot be known.
local function expand_glob(pattern, place)
  local absolute = pattern:sub(1, 1) == "/"
  if
    place.remote
    or not (absolute or place.cwd)
    or not M.known(pattern)
    or pattern:find "%[[:=.]"
    or #pattern > 4096
  then
    return nil
  end
  place.entries_read, place.scanned = place.entries_read or 0, place.scanned or {}
  local found, base, globbed = { "" }, absolute and "" or place.cwd .. "/", false
  local function watch(folder, key, matches)
    folder = paths.real(folder) or ""
    place.scanned[folder] = place.scanned[folder] or {}
    place.scanned[folder][key] = matches
  end
  for slashes, segment in pattern:gmatch "(/*)([^/]*)" do
    local matches, deeper = bare(segment):find "[*?[]" and paths.segment(segment), {}
    if segment:find "^%*%*" and #found > 0 and not pattern:find "%*%*[^/]*$" then return nil end -- zsh goes to any depth
    if select(2, segment:gsub("%*+", "")) > 3 then return nil end -- matching could take very long
    for _, prefix in ipairs(found) do
      local folder = prefix .. slashes
      if matches then
        watch(base .. folder, plain(segment), matches)
        -- dash, and bash before 5.2, match this too.
        deeper[#deeper + 1] = segment:find "^%." and (".."):find(matches) and folder .. ".." or nil
      elseif not globbed or uv.fs_lstat(base .. folder .. plain(segment)) then
        deeper[#deeper + 1] = folder .. plain(segment)
      else
        watch(base .. folder, "/" .. segment, paths.segment(segment))
      end
      for name in files.entries(matches and base .. folder or "", true) do
        place.entries_read = place.entries_read + 1
        if place.entries_read > MOST_ENTRIES then return nil end
        local visible = name:sub(1, 1) ~= "." or segment:sub(1, 1) == "."
        deeper[#deeper + 1] = visible and name:find(matches --[[@as string]]) and folder .. name or nil
      end
    end
    found, globbed = deeper, globbed or matches ~= nil
  end
  place.among_many, place.matched = place.among_many or {}, place.matched or {}
  for _, match in ipairs(place.position and found or {}) do
    place.among_many[match] = found[2] and true
    table.insert(place.matched, { path = base .. match, position = place.position })
  end
  return found
end

---@param word luagent.ShellWord
---@param place luagent.ShellPlace
---@return luagent.ShellWord
local function filled(word, place) return word.expansions and variables.fill(word, place) or word end

--- Adds the arguments that a word becomes.
---@param word luagent.ShellWord
---@param place luagent.ShellPlace
---@param out string[]
function M.expand(word, place, out)
  local patterns = {}
  word = filled(word, place)
  if not word.pattern:find "[\\{~*?[%z]" and not word.pattern:find "^=[^=~]" then
    out[#out + 1] = word.pattern
  elseif word.splits or not expand_braces(word.pattern, patterns) then
    out[#out + 1] = plain(word.pattern:match "^[^{*?[~%z]*") .. M.SEVERAL
  else
    for _, pattern in ipairs(patterns) do
      local home = place.home and grammar.escape(place.home) or M.UNKNOWN
      pattern = pattern
        :gsub("%z+", M.UNKNOWN)
        :gsub("^~([^/]*)", function(user) return user == "" and home or M.UNKNOWN end)
        :gsub("^([%a_][%w_]*=)~%f[/%z]", function(name) return word.assigns and name .. home end)
      pattern = pattern:find "^=[^=~]" and M.UNKNOWN or pattern -- zsh looks up the program of that name
      local matches = not bare(pattern):find "[*?[]" and {} or expand_glob(pattern, place)
      if not matches then
        out[#out + 1] = plain(pattern:match "^[^*?[%z]*") .. (pattern:find "^[*?[]" and M.SEVERAL or M.UNKNOWN)
      elseif matches[1] then
        table.move(matches, 1, #matches, #out + 1, out)
      else
        out[#out + 1] = (pattern ~= "" or not patterns[2]) and plain(pattern) or nil
      end
    end
  end
end

--- Whether a file that is not there yet would be matched by a pattern that has been expanded.
---@param place luagent.ShellPlace
---@param path string
---@return boolean
function M.would_match(place, path)
  if not place.scanned or files.kind(path) then return false end
  local folder = ""
  for name in (paths.real(path) or ""):gmatch "[^/]+" do
    local globs = place.scanned[folder == "" and "/" or folder]
    folder = folder .. "/" .. name
    for glob, pattern in pairs(globs and not files.kind(folder) and globs or {}) do
      if name ~= glob and #name <= 255 and name:find(pattern) then return true end
    end
  end
  return false
end

--- The name and the value, if the word sets a variable.
---@param word luagent.ShellWord
---@param place luagent.ShellPlace
---@return string?, string?
function M.assignment(word, place)
  if not word.assigns then return nil end
  local name, adds = word.pattern:match "^([%w_]+)(%+?)="
  local value = filled(word, place).pattern:match "=(.*)$"
  value = value:gsub("^~%f[/%z]", function() return grammar.escape(place.home or M.UNKNOWN) end)
  local unsure = adds ~= "" or bare(value):find "~" or value:find "^="
  return name, plain(value) .. (unsure and M.UNKNOWN or "")
end

return M
