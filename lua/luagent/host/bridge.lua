--- Calls and conversations for a host that speaks JSON text.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"

local host_functions = lazy "luagent.host.functions"
local queries = lazy "luagent.session.query"
local mcp_servers = lazy "luagent.options.mcp_servers"

local M = {}

---@param text string
---@param what string
---@return any
local function decode(text, what)
  local value, problem = json.try_decode(text)
  if value == nil then errors.raise("options", "%s: %s", what, problem) end
  return value
end

--- Follows a path such as "a.b.c" or "a.b:c". Returns the value and, after a colon, its owner.
---@param path string
---@param root? any By default, the globals.
---@return any value, any owner
local function look_up(path, root)
  local value = root or _G
  local owner
  for separator, name in path:gmatch "([.:]?)([^.:]+)" do
    owner = separator == ":" and value or nil
    value = type(value) == "table" and value[name] or nil
  end
  return value, owner
end

--- Calls a Lua function, and returns its first result as JSON.
---@param path string
---@param arguments? string A JSON list.
---@param root? any
---@return string
function M.call(path, arguments, root)
  local fn, owner = look_up(path, root)
  if type(fn) ~= "function" then errors.raise("options", "there is no function %s", path) end
  local given = arguments and decode(arguments, "the arguments") or {}
  typecheck.check(given, "any[]", "the arguments")
  local values = tables.join({ owner }, given)
  local count = #values
  for position = 1, count do
    if values[position] == json.null then values[position] = nil end
  end
  local result = fn(table.unpack(values, 1, count))
  return json.encode(result)
end

--- The options of a query, with the host's tools if it has registered any.
---@param text? string A JSON object, or the name of a Lua table.
---@return luagent.Options
local function options_from(text)
  local options
  if not text then
    options = {}
  elseif text:find "^[%a_]" then
    options = look_up(text)
  elseif text:find "^%s*{" then
    options = decode(text, "the options")
  end
  if type(options) ~= "table" then
    errors.raise("options", "the options are neither a JSON object nor the name of a Lua table")
  end

  local has_tools = lazy.is_loaded(host_functions) and host_functions.server.tools[1]
  if not has_tools then return options end
  local others = mcp_servers.read(options.mcp_servers or {}, options.cwd)
  return tables.merge(options, { mcp_servers = tables.merge({ host = host_functions.server }, others) })
end

--- A message as JSON, with its `text`. The CLI's own line is used where it still says all, as that saves encoding.
---@param msg luagent.Message
---@param line? string
---@return string
local function as_json(msg, line)
  local has_changed = msg.type == "result" or rawget(msg, "starts_answer")
  if has_changed or not line then
    rawset(msg, "text", msg.text)
    return json.encode(msg)
  end
  line = core.scrub(line)
  local derived_text = not rawget(msg, "text") and msg.text
  if not derived_text then return line end
  local members = line:sub(line:find("{", 1, true) + 1)
  return '{"text":' .. json.encode(derived_text) .. "," .. members
end

--- Hands each message of a stream to the host, and returns the last.
---@param stream luagent.Stream
---@param on_message? fun(json: string)
---@return string
function M.relay(stream, on_message)
  local _ <close> = stream
  local last = "null"
  stream.keeps_lines = on_message ~= nil
  for msg in stream do
    if on_message or msg.type == "result" then last = as_json(msg, stream.line) end
    if on_message then on_message(last) end
  end
  return last
end

---@param prompt string
---@param options? string
---@param on_message? fun(json: string)
---@return string
function M.query(prompt, options, on_message) return M.relay(queries.query(prompt, options_from(options)), on_message) end

---@param options? string
---@return luagent.Session
function M.session(options) return queries.session(options_from(options)) end

return M
