--- Calls and conversations for a host that speaks JSON text.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"

local host_functions = lazy "luagent.host.functions"
local queries = lazy "luagent.session.query"
local launches = lazy "luagent.session.launch"

local M = {}

---@param text string
---@param what string
---@return any
local function decode(text, what)
  local value, problem = json.try_decode(text)
  if value == nil then errors.raise("options", "%s: %s", what, problem) end
  return value
end

--- Follows "a.b.c" or "a.b:c". Returns the value and, after a colon, its owner.
---@param path string
---@param root? any
---@return any value, any owner
local function look_up(path, root)
  local value, owner = root or _G, nil
  for separator, name in path:gmatch "([.:]?)([^.:]+)" do
    owner, value = separator == ":" and value or nil, type(value) == "table" and value[name] or nil
  end
  return value, owner
end

---@param path string
---@param arguments? string
---@param root? any
---@return string
function M.call(path, arguments, root)
  local fn, owner = look_up(path, root)
  if type(fn) ~= "function" then errors.raise("options", "there is no function %s", path) end
  local args = arguments and decode(arguments, "the arguments") or {}
  typecheck.check(args, "any[]", "the arguments")
  args = tables.join({ owner }, args)
  local count = #args
  for i = 1, count do
    if args[i] == json.null then args[i] = nil end
  end
  return json.encode((fn(table.unpack(args, 1, count))))
end

---@param text? string
---@return luagent.Options
local function options_from(text)
  text = text or "{}"
  local options = text:find "^[%a_]" and look_up(text) or text:find "^%s*{" and decode(text, "the options")
  if type(options) ~= "table" then
    errors.raise("options", "the options are neither a JSON object nor the name of a Lua table")
  end
  local server = lazy.is_loaded(host_functions) and host_functions.server
  if not (server and server.tools[1]) then return options end
  local others = launches.servers(options.mcp_servers or {}, options.cwd)
  return tables.merge(options, { mcp_servers = tables.merge({ host = server }, others) })
end

--- Hands each message of a stream to the host, and returns the last.
---@param stream luagent.Stream
---@param on_message? fun(json: string)
---@return string
function M.relay(stream, on_message)
  local _ <close> = stream
  local text = "null"
  stream.relayed = on_message ~= nil
  for msg in stream do
    if on_message or msg.type == "result" then
      local is_unchanged = msg.type ~= "result" and not rawget(msg, "starts_answer")
      local line = is_unchanged and stream.line and core.scrub(stream.line)
      local derived = not rawget(msg, "text") and msg.text
      if not line then msg.text = msg.text end
      text = line and derived and '{"text":' .. json.encode(derived) .. "," .. line:sub(line:find "{" + 1)
        or line
        or json.encode(msg)
      if on_message then on_message(text) end
    end
  end
  return text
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
