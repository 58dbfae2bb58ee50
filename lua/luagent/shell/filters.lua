--- Which files grep or rg leaves out by its own options, so that `grep -r --include='*.c'` does not count as reading
--- a forbidden .env.
---
--- The filter may take more files than the program does, and never fewer. Only a simple glob is followed: a name, with
--- or without a star at either end. Any other glob includes every file, or excludes none. grep's --exclude excludes
--- nothing either: in the CLI's shell, a "!" line of a .gitignore overrides it.
local paths = require "luagent.system.paths"

--- Whether something in a folder is taken, and whether what is inside that is skipped.
---@alias luagent.Wanted fun(name: string, kind: string): boolean, boolean?

local ANY_NAME = ""

---@param name string
---@param patterns string[]
---@return boolean
local function matches_any(name, patterns)
  for _, pattern in ipairs(patterns) do
    if name:find(pattern) then return true end
  end
  return false
end

--- The Lua pattern for a glob, if the glob is simple.
---@param glob string
---@return string?
local function simple_pattern(glob)
  if not glob:find "^%*?[%w._-]+%*?$" then return nil end
  return paths.segment(glob)
end

---@param options luagent.ShellOption[]
---@return luagent.Wanted? wanted Nil if the options leave nothing out.
return function(options)
  local included = {}
  local excluded = {}
  local starts_with_exclude = false
  for _, option in ipairs(options) do
    local glob = option.value or ""
    local is_rg_glob = option.name == "-g" or option.name == "--glob"
    if is_rg_glob and glob:find "^!" then
      local pattern = simple_pattern(glob:sub(2))
      if pattern then table.insert(excluded, pattern) end
    elseif is_rg_glob or option.name == "--include" then
      table.insert(included, simple_pattern(glob) or ANY_NAME)
    elseif option.name == "--iglob" then
      table.insert(included, ANY_NAME)
    elseif option.name == "--exclude" and #included == 0 then
      starts_with_exclude = true
    end
  end
  if #included == 0 and #excluded == 0 then return nil end

  -- If an --exclude comes before the first --include, GNU grep also takes what matches neither.
  local takes_only_included = #included > 0 and not starts_with_exclude
  return function(name, kind)
    local is_included = matches_any(name, included)
    local is_excluded = not is_included and matches_any(name, excluded)
    if kind == "directory" then return false, is_excluded end
    return is_included or not (is_excluded or takes_only_included)
  end
end
