--- The Lua side of luagent.h. Each function here is one entry from C, which is given an id and, if it has any, its named
--- fields. None may wait, except `shutdown`.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local lazy = require "luagent.base.lazy"
local loader = require "luagent.system.loader"
local log = require "luagent.base.log"
local operations = require "luagent.host.operations"
local scheduler = require "luagent.task.scheduler"
local task = require "luagent.task"
local timers = require "luagent.task.timers"
local uv = require "luv"

local bridge = lazy "luagent.host.bridge"
local host_functions = lazy "luagent.host.functions"
local json = lazy "luagent.base.json"
local mocks = lazy "luagent.kit.mock"
local run_command = lazy "luagent.host.command"
local sessions = lazy "luagent.session"

local M = {}

-- After this long, a shutdown gives up, and whatever is left is ended by its finalizer.
local SHUTDOWN_SECONDS = 45

local print_to_stdout = print

-- The id of the latest operation that was a command.
local command_id = 0

local function print_to_log(...)
  local parts = table.pack(...)
  for position = 1, parts.n do
    parts[position] = tostring(parts[position])
  end
  operations.native.log("print", table.concat(parts, "\t"))
end

--- Takes the place of os.exit: it ends the operation that the calling task works for, and not the host.
---@param code? integer|boolean
local function exit(code)
  local current = task.current()
  local reason = errors.new("cancelled", "the script called os.exit")
  if current.origin then
    local by_truth = code == false and 1 or 0
    operations.exit(current.origin, math.tointeger(code) or by_truth, reason)
    current:cancel(reason)
  end
  error(reason, 0)
end

--- Reports a failure outside any operation: in a luv callback, or in a task that one spawned. It ends a running
--- command, as a failure anywhere else in its script would.
---@param err any
---@param traceback? string
function M.report_stray_failure(err, traceback)
  log.error("%s%s", errors.text(err), traceback and "\n" .. traceback or "")
  local command = operations.running[command_id]
  if command and command.task then
    operations.exit(command, 1, errors.new("cancelled", "a callback of the script's failed"))
  end
end

--- luv takes the runtime's own handles for its own, and would give a script nil for each.
local function hide_own_handles()
  local walk = uv.walk
  function uv.walk(visit)
    walk(function(handle)
      if handle then visit(handle) end
    end)
  end
end

--- Called once, when the runtime is made.
---@param native luagent.NativeHost
function M.attach(native)
  operations.native = native
  log.sink = native.log
  task.on_stray_failure = M.report_stray_failure
  loader.distrust_working_directory()
  rawset(_G, "print", print_to_log)
  rawset(os, "exit", exit)
  hide_own_handles()
end

---@param value? string
---@param what string
local function refuse_null(value, what)
  if value == nil then error(what .. " is NULL", 0) end
end

--- Runs a chunk, and returns its value as JSON if it can be written so.
---@param chunk function
---@param global_name? string Where the value is kept.
---@return string?
local function run_chunk(chunk, global_name)
  local value = chunk()
  if global_name then _G[global_name] = value end
  local ok, text = pcall(json.encode, value)
  return ok and text or nil
end

---@param id integer
---@param fields { path: string, name?: string }
function M.load_file(id, fields)
  refuse_null(fields.path, "the path")
  operations.start(id, function() return run_chunk(loader.load_apart(fields.path), fields.name) end)
end

---@param id integer
---@param fields { code: string, name?: string }
function M.load_string(id, fields)
  refuse_null(fields.code, "the code")
  operations.start(id, function()
    local chunk = assert(load(fields.code, "=" .. (fields.name or "string"), "t"))
    return run_chunk(chunk, fields.name)
  end)
end

---@param id integer
---@param fields { argv: string[] }
function M.command(id, fields)
  if operations.running[command_id] then error("a command is running already", 0) end
  command_id = id
  local operation = operations.start(id, function()
    local hosts_print = print
    local _ <close> = task.defer(function() rawset(_G, "print", hosts_print) end)
    rawset(_G, "print", print_to_stdout)
    return tostring(run_command(fields.argv))
  end)
  operation.is_command = true
end

---@param id integer
---@param fields { path: string, arguments?: string }
function M.call(id, fields)
  refuse_null(fields.path, "the function")
  operations.start(id, function() return bridge.call(fields.path, fields.arguments) end)
end

--- What hands an operation's messages to the host, if that wants them.
---@param id integer
---@param fields { wants_messages: boolean }
---@return fun(json: string)?
local function message_sink(id, fields)
  if not fields.wants_messages then return nil end
  return function(text) operations.native.message(id, text) end
end

---@param id integer
---@param fields { prompt: string, options?: string, wants_messages: boolean }
function M.query(id, fields)
  refuse_null(fields.prompt, "the prompt")
  operations.start(id, function() return bridge.query(fields.prompt, fields.options, message_sink(id, fields)) end)
end

--- The operation lasts until it is cancelled, or its session fails.
---@param id integer
---@param fields { options?: string }
function M.session(id, fields)
  operations.start(id, function()
    local session = bridge.session(fields.options)
    operations.running[id].session = session
    task.notify(operations.running[id].changed)
    while not session:failure() do
      session:wait_for_news()
    end
    error(session:failure(), 0)
  end)
end

---@param id integer
---@param fields { session: integer, prompt: string, wants_messages: boolean }
function M.session_query(id, fields)
  refuse_null(fields.prompt, "the prompt")
  local function query(session) return bridge.relay(session:query(fields.prompt), message_sink(id, fields)) end
  operations.start_on_session(id, fields.session, query)
end

---@param id integer
---@param fields { session: integer, method: string, arguments?: string }
function M.session_call(id, fields)
  refuse_null(fields.method, "the method")
  if fields.method == "query" then error("use luagent_session_query", 0) end
  local function call(session) return bridge.call(":" .. fields.method, fields.arguments, session) end
  operations.start_on_session(id, fields.session, call)
end

---@param fields { name: string, callback: function }
function M.register(_, fields) host_functions.register(fields.name, fields.callback) end

---@param fields { name: string, description: string, schema?: string, callback: function }
function M.register_tool(_, fields) host_functions.register_tool(fields) end

---@param call_id integer
---@param fields { json?: string, problem?: string }
---@return integer status
function M.answer(call_id, fields)
  local was_awaited = host_functions.answer(call_id, fields)
  return was_awaited and operations.native.OK or operations.native.CANCELLED
end

---@param id integer
function M.cancel(id)
  local operation = operations.running[id]
  if not operation then error("no such operation is running", 0) end
  operation.task:cancel()
end

--- By option. Each returns whether it takes the value.
---@type table<string, fun(value?: string): any>
local setters = {}

function setters.print(value)
  local chosen = ({ stdout = print_to_stdout, log = print_to_log })[value]
  if chosen then rawset(_G, "print", chosen) end
  return chosen ~= nil
end

function setters.mock(path)
  if path then mocks.install(path) end
  return path ~= nil
end

setters.log_level = log.set_level

---@param fields { name: string, value?: string }
function M.set_option(_, fields)
  local set = setters[fields.name]
  if not set then error(("there is no option %s"):format(fields.name), 0) end
  if not set(fields.value) then error(("the option %s cannot be %s"):format(fields.name, fields.value), 0) end
end

--- One round of the scheduler. Returns 1 if there is more to do at once.
---@return integer
function M.step() return scheduler.step(false) and 1 or 0 end

--- The same, but it waits for an event if there is nothing to do.
---@return integer
function M.step_and_wait() return scheduler.step(true) and 1 or 0 end

--- Cancels every operation up to an id.
---@param last_id integer
function M.interrupt(last_id)
  for id, operation in pairs(operations.running) do
    if operation.task and id <= last_id then operation.task:cancel(errors.new("cancelled", "interrupted")) end
  end
end

--- Closes the sessions that no task owns, side by side.
local function close_sessions()
  if not lazy.is_loaded(sessions) then return end
  local closing = {}
  for session in pairs(sessions.open) do
    table.insert(closing, task.start({}, task.later, session.close, session))
  end
  for _, each in ipairs(closing) do
    each:join()
  end
end

function M.shutdown()
  timers.add(core.now() + SHUTDOWN_SECONDS, error, "the shutdown took too long")
  M.interrupt(math.maxinteger)
  if lazy.is_loaded(host_functions) then host_functions.abandon() end
  local root = task.current()
  -- From here on, a child's failure must not cut the waits short.
  root.shield = 1
  for child in pairs(root.children or {}) do
    child:cancel()
  end
  for _, operation in pairs(operations.running) do
    if operation.task then operation.task:join() end
  end
  close_sessions()
  task.close_owned(root)
  M.step()
end

return M
