--- A scripted model: a Messages API on loopback that the real CLI talks to, with no key and no network.
local refusals = require "luagent.kit.mock.refusals"
local delivery = require "luagent.kit.mock.delivery"
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local log = require "luagent.base.log"
local read_request = require "luagent.kit.mock.request"
local replies = require "luagent.kit.mock.reply"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local typecheck = require "luagent.base.typecheck"
local uv = require "luv"

local httpd = lazy "luagent.native.httpd"
local loader = lazy "luagent.system.loader"
local option_rules = lazy "luagent.options"
local sessions = lazy "luagent.session"

local M = {}

---@alias luagent.MockStep string|luagent.MockReply|fun(request: luagent.MockRequest): string|luagent.MockReply

--- Replies in order, with those for subagents under `subagent` and a function for the CLI's side requests under
--- `side`; or one function that is given the requests of the main agent and of subagents.
---@alias luagent.MockScript luagent.MockStep[]|table|fun(request: luagent.MockRequest): string|luagent.MockReply

---@class luagent.Mock
---@field requests luagent.MockRequest[] Those of the main agent and of subagents, in order.
---@field side_requests luagent.MockRequest[] Titles, summaries and the like.
---@field url string
---@field home string The CLI's throw-away home folder.
---@field env table<string, string> The CLI's whole environment.
---@field failure? string What the script raised. Every request fails from then on.
---@field script table
---@field settings table
---@field taken table<string, integer>
---@field answering table<luagent.Task, true>
---@field server any
---@field poll any
---@field disown fun()
local Mock = { __name = "luagent.Mock" }
Mock.__index = Mock

local side_answers =
  { title = '{"title":"A scripted conversation"}', compact = "<summary>A scripted summary.</summary>" }

-- All that the CLI gets of the caller's environment.
local inherited = { "PATH", "LANG", "LC_ALL", "TZ", "TERM", "SHELL" }

--- The error that a list of replies ends with, if it does. It is given again and again, as the CLI tries again.
---@param steps table
---@return luagent.MockReply?
local function final_error(steps)
  local last = steps[#steps]
  return type(last) == "table" and last.status and last or nil
end

--- A pool's probe takes no reply from the script. It fails if the script would give any request an HTTP error.
---@param self luagent.Mock
---@param request luagent.MockRequest
---@return luagent.MockReply?
local function probe_error(self, request)
  local main = self.script.main or self.script
  if type(main) == "table" then return (self.taken.main or 0) >= #main and final_error(main) or nil end
  local ok, reply = pcall(main, request)
  return ok and type(reply) == "table" and reply.status and reply or nil
end

---@param self luagent.Mock
---@param request luagent.MockRequest
---@return luagent.MockReply
local function choose(self, request)
  local kind = request.kind
  local scripted = kind == "main" or kind == "subagent"
  if self.settings.keep ~= false then table.insert(scripted and self.requests or self.side_requests, request) end
  request.refusal = refusals.request_problem(request.body)
  if request.refusal then return { status = 400, message = request.refusal } end
  if kind == "probe" then return replies.check(probe_error(self, request) or "OK") end
  if not scripted then
    return replies.check(self.script.side and self.script.side(request) or side_answers[kind] or "OK")
  end

  local step = self.script[kind] or kind == "main" and self.script or "Done."
  if type(step) == "table" then
    self.taken[kind] = (self.taken[kind] or 0) + 1
    step = step[self.taken[kind]] --[[@as any]]
      or final_error(step)
      or error(("it has only %d replies for the %s conversation"):format(#step, kind), 0)
  end
  if type(step) == "function" then step = step(request) end
  return replies.check(step)
end

---@param self luagent.Mock
---@param incoming table A request, from the HTTP server.
---@param exchange luagent.MockExchange
local function reply_to(self, incoming, exchange)
  if not incoming.path:find "^/v1/messages" then return exchange.respond(404, {}, "") end
  -- Or the CLI would try again, take the next reply, and hide a failed assertion.
  if self.failure then error(self.failure, 0) end
  local request = read_request(incoming)
  local reply = choose(self, request)
  if reply.delay then task.sleep(reply.delay) end
  delivery.send(exchange, reply, request)
end

local answer

--- Lets the server do its I/O, and starts a task for each request that has come.
---@param self luagent.Mock
local function run_server(self)
  for _, incoming in ipairs(self.server:run()) do
    local function on_done(done) self.answering[done] = nil end
    local answering = task.start({ on_done = on_done }, task.later, answer, self, incoming)
    self.answering[answering] = true
  end
end

---@param self luagent.Mock
---@param id integer
---@return luagent.MockExchange
local function exchange_of(self, id)
  local function bind(method)
    return function(...)
      self.server[method](self.server, id, ...)
      run_server(self)
    end
  end
  return { respond = bind "respond", send = bind "send", finish = bind "finish" }
end

---@param self luagent.Mock
---@param incoming table
function answer(self, incoming)
  local exchange = exchange_of(self, incoming.id)
  local attempt = task.attempt(reply_to, self, incoming, exchange)
  if attempt.ok then return end
  self.failure = errors.text(attempt.error)
  local message = "The scripted model failed: " .. self.failure
  log.debug("%s\n%s", message, attempt.traceback or "")
  delivery.send(exchange, { status = 400, message = message }, incoming)
end

--- Starts a scripted model. It is closed when the current task ends, unless it is `detached`.
---@param script luagent.MockScript
---@param settings? { home?: string, keep?: boolean, detached?: boolean } `home` outlasts it; `keep = false` keeps no requests.
---@return luagent.Mock
function M.start(script, settings)
  typecheck.check(script, "table|function", "a scripted model")
  settings =
    typecheck.settings(settings, { home = "string?", keep = "boolean?", detached = "boolean?" }, "the model's settings")
  if type(script) == "function" then script = { main = script, subagent = script } end
  for key, step in pairs(script) do
    if type(key) == "string" and not (key == "main" or key == "subagent" or key == "side") then
      errors.raise("options", "a scripted model is a list of replies; %s belongs inside one of them", key)
    end
    if type(key) == "number" and type(step) ~= "function" then replies.check(step) end
  end

  local self = setmetatable(
    { script = script, settings = settings, requests = {}, side_requests = {}, taken = {}, answering = {} },
    Mock
  )
  local server, port, fd = httpd()
  self.server, self.url = server, "http://127.0.0.1:" .. port
  self.home = settings.home and files.absolute(settings.home) or files.scratch_folder "home"
  files.make_folder(self.home .. "/tmp")
  self.env = {
    HOME = self.home,
    TMPDIR = self.home .. "/tmp",
    ANTHROPIC_BASE_URL = self.url,
    ANTHROPIC_API_KEY = "dummy",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC = "1",
  }
  for _, name in ipairs(inherited) do
    self.env[name] = os.getenv(name)
  end
  self.poll = uv.new_poll(fd)
  self.poll:start("r", function() run_server(self) end)
  self.disown = settings.detached and function() end or task.own(self)
  return self
end

--- A copy of some options that talks to this model.
---@param options? luagent.Options
---@return luagent.Options
function Mock:options(options) return tables.merge(options, { mock = self }) end

--- Whether any request to the model held this text.
---@param text string
---@return boolean
function Mock:saw(text)
  local encoded = json.encode(text):sub(2, -2)
  for _, request in ipairs(self.requests) do
    if request.raw:find(encoded, 1, true) then return true end
  end
  return false
end

--- Closes the sessions that use it, stops it and removes the home folder. May be called more than once.
function Mock:close()
  if not self.server then return end
  for session in pairs(tables.merge(sessions.open)) do
    if session.options.mock == self then session:close() end
  end
  for answering in pairs(self.answering) do
    answering:cancel()
  end
  self.disown()
  task.close_handle(self.poll)
  self.server:close()
  self.server = nil
  if not self.settings.home then pcall(files.remove, self.home) end
end
Mock.__close = Mock.close

-- Stock Lua has no task to close it.
function Mock:__gc() return self.server and not self.settings.home and pcall(files.remove, self.home) end

--- Has every query that names no model of its own use the one that a file returns. $LUAGENT_MOCK_HOME names a
--- home folder to keep.
---@param path string
---@return luagent.Mock
function M.install(path)
  local script = loader.run(path)
  if script == nil then errors.raise("options", "%s must return a list of replies, or a function", path) end
  local model = M.start(script, { home = os.getenv "LUAGENT_MOCK_HOME", keep = false })
  option_rules.ambient.mock = model
  return model
end

return M
