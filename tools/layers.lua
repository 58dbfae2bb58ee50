-- Fails on a require or an include that goes against the layers, and on a require that is not declared at the top of its
-- file. Usage: luagent tools/layers.lua FILE...
local agent = require "luagent"

-- A folder may use itself and those before it. "" stands for the files that are in no folder.
local LUA_LAYERS = [[base task system claude schema shell mcp policy options store guard session pool service kit host]]
local C_LAYERS = [[base process protocol connection lua modules api]]

-- The protocol does no I/O, so it may not use the layer that does.
local FORBIDDEN_INCLUDES = { protocol = { process = true } }

-- These C layers know nothing of Lua.
local WITHOUT_LUA = { base = true, process = true, protocol = true, connection = true }

-- The two files whose job is to call `require`: for late loading, and for the modules of users' own files.
local LOADERS = { ["lua/luagent/base/lazy.lua"] = true, ["lua/luagent/system/loader.lua"] = true }

local function ranks_of(layers)
  local ranks = { [""] = math.huge }
  local count = 0
  for name in layers:gmatch "%S+" do
    count = count + 1
    ranks[name] = count
  end
  return ranks
end

local lua_ranks = ranks_of(LUA_LAYERS)
local c_ranks = ranks_of(C_LAYERS)

--- What is wrong with a line of a Lua file in a layer, if anything.
local function lua_problem(line, layer, path)
  local code = line:gsub("%-%-.*", "")
  local module = code:match '%f[%w_]require ?%(?"([%w_.]+)"' or code:match '%f[%w_]lazy "([%w_.]+)"'
  local is_declaration = code:find '^local [%w_]+ = require ?%(?"'
    or code:find '^local [%w_]+ = lazy "'
    or code:find '^require "'
  local calls_require = code:gsub('"[^"]*"', '""'):find '%f[%w_.]require ?[("]'
  if (module or calls_require) and not is_declaration and not LOADERS[path] then
    return "a module is declared at the top of its file, with `require` or `lazy`"
  end
  if not module or not module:find "^luagent" then return nil end
  local used = module:match "^luagent%.([%w_]+)" or ""
  local is_native = used == "core" or used == "native"
  local goes_up = (lua_ranks[used] or math.huge) > lua_ranks[layer]
  if goes_up and not is_native then return ("%s/ may not use %s"):format(layer, module) end
end

--- What is wrong with a line of a C file in a layer, if anything.
local function c_problem(line, layer)
  local includes_lua = line:find "^#include <lua" or line:find "^#include <lauxlib"
  if includes_lua and WITHOUT_LUA[layer] then return layer .. "/ may not use Lua" end
  local used = line:match '^#include "([%w_]+)/'
  if not used then return nil end
  local goes_up = (c_ranks[used] or math.huge) > c_ranks[layer]
  local is_forbidden = (FORBIDDEN_INCLUDES[layer] or {})[used]
  if goes_up or is_forbidden then return ("%s/ may not use %s/"):format(layer, used) end
end

local problems = 0
local function complain(place, problem)
  io.stderr:write(place, ": ", problem, "\n")
  problems = problems + 1
end

local PUBLIC_MODULES = { init = true, ui = true, testing = true, mock = true }

for _, path in ipairs(arg) do
  local is_lua = path:find "%.lua$"
  local layer = path:match "^lua/luagent/([^/]+)/" or path:match "^src/([^/]+)/" or ""
  local is_stray = is_lua and layer == "" and not PUBLIC_MODULES[path:match "([^/]+)%.lua$"]
  if is_stray or not (is_lua and lua_ranks or c_ranks)[layer] then
    complain(path, "it is in no layer")
  else
    local number = 0
    for line in agent.files.read(path):gmatch "([^\n]*)\n" do
      number = number + 1
      local problem = (is_lua and lua_problem or c_problem)(line, layer, path)
      if problem then complain(path .. ":" .. number, problem) end
    end
  end
end
os.exit(problems == 0)
