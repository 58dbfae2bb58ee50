--- The Lua side of luagent.h. Each function here is one entry from C, called as (id, text, text, text, extra).
--- None may wait, except `shutdown`: an operation is a task, which runs when the host turns the loop.
local errors = require "luagent.base.errors"
local lazy = require "luagent.base.lazy"
local loader = require "luagent.system.loader"
local log = require "luagent.base.log"
local scheduler = require "luagent.task.scheduler"
local task = require "luagent.task"
local uv = require "luv"

local core = lazy "luagent.core"
local host_functions = lazy "luagent.host.functions"
local json = lazy "luagent.base.json"
local json_bridge = lazy "luagent.host.bridge"
local mocks = lazy "luagent.kit.mock"
local sessions = lazy "luagent.session"
local run_command = lazy "luagent.host.command"
local timers = lazy "luagent.task.timers"

local M = {}

local OK, FAILED, CANCELLED = 0, -1, -2
local SHUTDOWN_SECONDS = 45
local NO_MEMORY = '{"kind":"limit","message":"not enough memory"}'

local native ---@type { finish: function, message: function, log: function }
local print_to_stdout = print

---@class luagent.Operation
---@field task luagent.Task
---@field exit_code? integer
---@field session? luagent.Session
---@field opened luagent.Signal

---@type table<integer, luagent.Operation>
local operations = {}
local last_command = 0

local function print_to_log(...)
  local parts = table.pack(...)
  for i = 1, parts.n do
    parts[i] = tostring(parts[i])
  end
  native.log("print", table.concat(parts, "\t"))
end

--- os.exit: ends the operation that the calling task works for, in an orderly way.
---@param code? integer|boolean
local function exit(code)
  local current = task.current()
  local operation = current.origin
  local reason = errors.new("cancelled", "the script called os.exit")
  if operation then
    operation.exit_code = operation.exit_code or math.tointeger(code) or (code == false and 1 or 0)
    operation.task:cancel(reason)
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
  local command = operations[last_command]
  if not (command and command.task) then return end
  command.exit_code = command.exit_code or 1
  command.task:cancel(errors.new("cancelled", "a callback of the script's failed"))
end

---@param callbacks table
function M.attach(callbacks)
  native = callbacks
  log.sink = native.log
  task.on_stray_failure = M.report_stray_failure
  loader.distrust_working_directory()
  rawset(_G, "print", print_to_log)
  rawset(os, "exit", exit)
  local walk = uv.walk
  function uv.walk(visit) -- the runtime's own handles are not luv's
    walk(function(handle) return handle and visit(handle) end)
  end
end

---@param operation luagent.Operation
---@param done luagent.Task
---@param exits? boolean Whether any exit code is its value, not a failure.
---@return integer status, string json
local function outcome(operation, done, exits)
  local code, value = operation.exit_code, done.ok and done.value
  if code and (exits or code == 0) then return OK, exits and tostring(code) or "null" end
  if done.ok then return OK, value or "null" end
  local failure = code and { kind = "script", message = "the script exited with " .. code, exit_code = code }
    or errors.data(done.error)
  failure.traceback = not code and done.traceback or nil
  return not code and (done.cancelled or errors.is(done.error, "cancelled")) and CANCELLED or FAILED,
    json.encode(failure)
end

--- Starts an operation. Its body returns JSON text.
---@param id integer
---@param body function
---@param exits? boolean
local function start(id, body, exits)
  local operation = { opened = {} }
  local function on_done(done)
    operations[id] = nil
    local ok, status, text = pcall(outcome, operation, done, exits)
    native.finish(id, ok and status or FAILED, ok and text or NO_MEMORY)
    task.notify(operation.opened)
  end
  operations[id] = operation
  operation.task = task.start({ origin = operation, on_done = on_done }, task.later, body)
end

---@param value any
---@param what string
local function require_text(value, what)
  if value == nil then error(what .. " is NULL", 0) end
end

---@param chunk function
---@param name? string
---@return string?
local function run_chunk(chunk, name)
  local value = chunk()
  if name then _G[name] = value end
  local ok, text = pcall(json.encode, value)
  return ok and text or nil
end

function M.load_file(id, path, name)
  require_text(path, "the path")
  start(id, function() return run_chunk(loader.load_apart(path), name) end)
end

function M.load_string(id, code, name)
  require_text(code, "the code")
  start(id, function() return run_chunk(assert(load(code, "=" .. (name or "string"), "t")), name) end)
end

function M.command(id, _, _, _, argv)
  if operations[last_command] then error("a command is running already", 0) end
  last_command = id
  start(id, function()
    local before = print
    local _ <close> = task.defer(function() rawset(_G, "print", before) end)
    rawset(_G, "print", print_to_stdout)
    return tostring(run_command(argv))
  end, true)
end

--- The bodies of the operations that take and give JSON, loaded when one is first used.
---@param name string
---@return function
local function bridge(name) return json_bridge[name] end

---@param id integer
---@param wanted? string
---@return fun(json: string)?
local function message_sink(id, wanted)
  return wanted and function(text) native.message(id, text) end
end

function M.call(id, path, arguments)
  require_text(path, "the function")
  start(id, function() return bridge "call"(path, arguments) end)
end

function M.query(id, prompt, options, messages)
  require_text(prompt, "the prompt")
  start(id, function() return bridge "query"(prompt, options, message_sink(id, messages)) end)
end

function M.session(id, options)
  start(id, function()
    operations[id].session = bridge "session"(options)
    task.notify(operations[id].opened)
    local connection = operations[id].session.connection
    while not connection.failure do
      task.wait(connection.changed)
    end
    error(connection.failure, 0)
  end)
end

--- Starts an operation on a session, which may still be opening.
---@param id integer
---@param session_id integer
---@param body fun(session: luagent.Session): string
local function start_on_session(id, session_id, body)
  local holder = operations[session_id] or error("no such session is open", 0)
  start(id, function()
    while not holder.session do
      if holder.task.done then error(holder.task.error or "that operation is not a session", 0) end
      task.wait(holder.opened)
    end
    return body(holder.session)
  end)
end

function M.session_query(id, prompt, messages, _, session_id)
  require_text(prompt, "the prompt")
  start_on_session(
    id,
    session_id,
    function(session) return bridge "relay"(session:query(prompt), message_sink(id, messages)) end
  )
end

function M.session_call(id, method, arguments, _, session_id)
  require_text(method, "the method")
  if method == "query" then error("use luagent_session_query", 0) end
  start_on_session(id, session_id, function(session) return bridge "call"(":" .. method, arguments, session) end)
end

function M.register(_, name, _, _, invoke) host_functions.register(name, invoke) end

function M.register_tool(_, name, description, schema, invoke)
  host_functions.register_tool(name, description, schema, invoke)
end

function M.answer(call, text, problem) return host_functions.answer(call, text, problem) and OK or CANCELLED end

function M.cancel(id) (operations[id] or error("no such operation is running", 0)).task:cancel() end

function M.set_option(_, name, value)
  if name == "print" and (value == "stdout" or value == "log") then
    rawset(_G, "print", value == "log" and print_to_log or print_to_stdout)
  elseif name == "mock" and value then
    mocks.install(value)
  elseif name ~= "print" and name ~= "mock" and name ~= "log_level" then
    error(("there is no option %s"):format(name), 0)
  elseif not (name == "log_level" and log.set_level(value)) then
    error(("the option %s cannot be %s"):format(name, value), 0)
  end
end

--- Returns 1 if there is more to do at once.
function M.step(block)
  local runnable = scheduler.step(block == 1)
  return runnable and 1 or 0
end

---@param last integer The last operation that had been started.
function M.interrupt(last)
  for id, operation in pairs(operations) do
    if operation.task and id <= last then operation.task:cancel(errors.new("cancelled", "interrupted")) end
  end
end

function M.shutdown()
  -- Past this, whatever is left is ended by its finalizer.
  timers.add(core.now() + SHUTDOWN_SECONDS, error, "the shutdown took too long")
  M.interrupt(math.maxinteger)
  if lazy.is_loaded(host_functions) then host_functions.abandon() end
  local root = task.current()
  root.shield = 1
  for child in pairs(root.children or {}) do
    child:cancel()
  end
  for _, operation in pairs(operations) do
    if operation.task then operation.task:join() end
  end
  local closing = {}
  for session in pairs(lazy.is_loaded(sessions) and sessions.open or {}) do
    closing[#closing + 1] = task.start({}, task.later, session.close, session)
  end
  for _, each in ipairs(closing) do
    each:join()
  end
  task.close_owned(root)
  scheduler.step(false)
end

return M
