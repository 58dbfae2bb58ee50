--- Which files a search leaves out by its own options. Where that is not plain, it leaves out nothing.
local paths = require "luagent.policy.paths"

--- Whether something in a folder is taken, and whether what is inside that is skipped.
---@alias luagent.Wanted fun(name: string, kind: string): boolean, boolean?

local lists = {
  ["--include"] = "keep",
  ["--exclude"] = "drop",
  ["--exclude-dir"] = "prune",
  ["-g"] = "glob",
  ["--glob"] = "glob",
  ["--iglob"] = "keep any",
}

---@param patterns string[]
---@param name string
---@return boolean
local function any(patterns, name)
  for _, pattern in ipairs(patterns) do
    if name:find(pattern) then return true end
  end
  return false
end

---@param options luagent.ShellOption[]
---@return luagent.Wanted?
return function(options)
  local globs, first = { keep = {}, drop = {}, prune = {} }, nil
  for _, option in ipairs(options) do
    local list, glob = lists[option.name], option.value or ""
    if list == "glob" then
      list, glob = glob:find "^!" and "drop" or "keep", glob:gsub("^!", "")
    end
    local pattern = list ~= "keep any" and glob:find "^%*?[%w._-]*%*?$" and glob ~= "" and paths.segment(glob)
    if list == "keep" or list == "keep any" then
      table.insert(globs.keep, pattern or "")
    elseif list and pattern then
      table.insert(globs[list], pattern)
      if lists[option.name] == "glob" then table.insert(globs.prune, pattern) end
    end
    first = first or list ~= "prune" and list
  end
  if not (first or globs.prune[1]) then return nil end
  return function(name, kind)
    if kind == "directory" then return false, any(globs.prune, name) and not any(globs.keep, name) end
    return any(globs.keep, name) or not any(globs.drop, name) and first ~= "keep"
  end
end
