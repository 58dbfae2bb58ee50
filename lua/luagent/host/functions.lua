--- The C functions that a host has registered, as Lua functions and as tools.
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local task = require "luagent.task"
local tool = require "luagent.mcp.tool"

local servers = lazy "luagent.mcp.server"

local M = {}

--- The C functions that an embedding host has registered, by name. Each takes and gives a JSON-able value.
---@type table<string, fun(value?: any): any>
M.by_name = {}

--- The server with the tools that an embedding host has registered, for `mcp_servers = { host = agent.host_tools }`.
---@type luagent.Server
M.server = servers.new { name = "host" }

---@type table<integer, { answered: luagent.Signal, done?: boolean, value?: any, problem?: string }>
local calls = {}
local last_call = 0
local abandoned ---@type string?

---@param name string
---@param invoke fun(call: integer, json: string)
function M.register(name, invoke)
  tool.check_name(name, "a function's name")
  if type(invoke) ~= "function" then error("the function is NULL", 0) end
  M.by_name[name] = function(value)
    if abandoned then error(abandoned, 0) end
    last_call = last_call + 1
    local id, call = last_call, { answered = {} }
    local _ <close> = task.defer(function() calls[id] = nil end)
    calls[id] = call
    invoke(id, json.encode(value))
    while not call.done do
      task.wait(call.answered)
    end
    if call.problem then error(call.problem, 0) end
    return call.value
  end
end

---@param given { name: string, description: string, schema?: string, callback: fun(call: integer, json: string) }
function M.register_tool(given)
  local name = given.name
  local function run(args) return M.by_name[name](args) end
  local made = tool.new(name, given.description, json.decode(given.schema or "{}"), run)
  M.register(name, given.callback)
  M.server:remove_tool(name)
  M.server:add_tool(made)
end

--- Returns whether anyone was waiting. An answer that is not JSON fails the call, and raises here too.
---@param id integer
---@param answer { json?: string, problem?: string }
---@return boolean
function M.answer(id, answer)
  local call = calls[id]
  if not call or call.done then return false end
  local value, invalid = json.try_decode(answer.json or "null")
  call.problem = answer.problem or invalid and "the host's answer is " .. invalid
  if value ~= json.null then call.value = value end
  call.done = true
  task.notify(call.answered)
  if invalid then error(call.problem, 0) end
  return true
end

--- Fails every call, now and later: a host that is freeing the runtime answers none.
function M.abandon()
  abandoned = "the runtime is being freed"
  for id in pairs(calls) do
    M.answer(id, { problem = abandoned })
  end
end

return M
