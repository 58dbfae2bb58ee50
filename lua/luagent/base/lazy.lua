--- The one way to load a module late. A file declares it at its top, beside its other requires:
---
---     local policies = lazy "luagent.policy"
---
--- The value stands in for the module, which is loaded when it is first indexed, called or iterated.

---@class luagent.lazy
---@overload fun(name: string): any
local M = {}

--- Loads a module now, and returns the module itself.
---@param stand_in any
---@return any
function M.load(stand_in)
  local behaviour = getmetatable(stand_in)
  if not behaviour.module then
    behaviour.module = require(behaviour.name)
    if type(behaviour.module) == "table" then behaviour.__index = behaviour.module end
  end
  return behaviour.module
end

---@param stand_in any
---@return string
function M.name(stand_in) return getmetatable(stand_in).name end

--- Whether anything has loaded a module yet.
---@param stand_in any
---@return boolean
function M.is_loaded(stand_in) return package.loaded[M.name(stand_in)] ~= nil end

local function index(stand_in, key) return M.load(stand_in)[key] end

local function assign(stand_in, key, value) M.load(stand_in)[key] = value end

local function call(stand_in, ...) return M.load(stand_in)(...) end

local function iterate(stand_in) return pairs(M.load(stand_in)) end

local function declare(_, name)
  return setmetatable({}, { name = name, __index = index, __newindex = assign, __call = call, __pairs = iterate })
end

return setmetatable(M --[[@as table]], { __call = declare })
