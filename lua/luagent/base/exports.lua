--- Makes a public module from its list of exports. The annotations and the reference come from the same list.
local lazy = require "luagent.base.lazy"

local M = {}

--- A public name, the module that it comes from, and the member of that module; with no member, the module itself.
---@class luagent.Export
---@field [1] string
---@field [2] any From `lazy`.
---@field [3]? string Such as "run", or "make.allow".
---@field only? string The export is a table with these members of the module, and no others.
---@field section? string The section of the reference that begins with it.
---@field call? string The member that runs when that table is called.

--- The list that each public module was made from.
---@type table<table, luagent.Export[]>
M.lists = {}

---@param module table
---@param export luagent.Export
---@return table
local function namespace(module, export)
  local members = {}
  for name in export.only:gmatch "%S+" do
    members[name] = module[name]
  end
  if not export.call then return members end
  local main = module[export.call]
  return setmetatable(members, { __call = function(_, ...) return main(...) end })
end

---@param export luagent.Export
---@return any
local function value_of(export)
  local value = lazy.load(export[2])
  if export.only then return namespace(value, export) end
  for member in (export[3] or ""):gmatch "[^.]+" do
    value = value[member]
  end
  return value
end

--- A module that loads each export when it is first read.
---@param list luagent.Export[]
---@return any
function M.module(list)
  local function load_export(module, name)
    for _, export in ipairs(list) do
      if export[1] == name then
        module[name] = value_of(export)
        return module[name]
      end
    end
  end
  local module = setmetatable({}, { __index = load_export })
  M.lists[module] = list
  return module
end

return M
