--- Which files a search leaves out by its own options. Where that is not plain, it leaves out nothing.
local paths = require "luagent.system.paths"

--- Whether something in a folder is taken, and whether what is inside that is skipped.
---@alias luagent.Wanted fun(name: string, kind: string): boolean, boolean?

---@param patterns string[]
---@param name string
---@return boolean
local function any(patterns, name)
  for _, pattern in ipairs(patterns) do
    if name:find(pattern) then return true end
  end
  return false
end

--- grep's --exclude counts for nothing: in the CLI's shell, a "!" line of a .gitignore overrides it.
---@param options luagent.ShellOption[]
---@return luagent.Wanted?
return function(options)
  local keep, drop, only_kept = {}, {}, nil
  for _, option in ipairs(options) do
    local is_glob = option.name == "-g" or option.name == "--glob"
    local negated, glob = (option.value or ""):match(is_glob and "^(!?)(.*)$" or "^()(.*)$")
    local pattern = glob:find "^%*?[%w._-]+%*?$" and option.name ~= "--iglob" and paths.segment(glob) or nil
    if negated == "!" then
      drop[#drop + 1] = pattern
    elseif is_glob or option.name == "--include" or option.name == "--iglob" then
      keep[#keep + 1], only_kept = pattern or "", only_kept ~= false
    elseif option.name == "--exclude" then
      only_kept = only_kept or false -- if this comes first, GNU grep also takes what matches neither
    end
  end
  if not (keep[1] or drop[1]) then return nil end
  return function(name, kind)
    local dropped = any(drop, name) and not any(keep, name)
    if kind == "directory" then return false, dropped end
    return any(keep, name) or not (dropped or only_kept)
  end
end
