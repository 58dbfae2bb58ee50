--- A scripted model: a Messages API on loopback that the real CLI talks to, with no key and no network.
local delivery = require "luagent.kit.mock.delivery"
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local log = require "luagent.base.log"
local read_request = require "luagent.kit.mock.request"
local refusals = require "luagent.kit.mock.refusals"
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

--- A running scripted model. Give it to a query as the `mock` option.
---@class luagent.Mock
---@field requests luagent.MockRequest[] The requests of the main agent and of subagents, in order.
---@field side_requests luagent.MockRequest[] The CLI's own requests, for titles, summaries and the like.
---@field url string Where it listens, on loopback.
---@field home string The CLI's throw-away home folder.
---@field env table<string, string> The CLI's whole environment.
---@field failure? string What the script raised. Every request fails from then on.
---@field script table Internal. The script, as a table.
---@field settings luagent.MockSettings Internal.
---@field taken table<string, integer> Internal. How many replies each kind of request has taken from its list.
---@field answering table<luagent.Task, true> Internal. The tasks that are answering a request.
---@field server any Internal. The HTTP server; nil once it is closed.
---@field poll any Internal. Watches the server's descriptor.
---@field disown? fun() Internal. Releases it from the task that owns it, if one does.
local Mock = { __name = "luagent.Mock" }
Mock.__index = Mock

local SETTINGS = typecheck.record("luagent.MockSettings", {
  { "home", "string?", "A home folder for the CLI, which is kept afterwards. By default, a scratch folder." },
  { "keep", "boolean?", "False leaves `requests` and `side_requests` empty." },
  { "detached", "boolean?", "It stays open after the current task ends." },
})

local SCRIPT_KEYS = tables.set "main subagent side"

local DEFAULT_SIDE_REPLIES = {
  title = '{"title":"A scripted conversation"}',
  compact = "<summary>A scripted summary.</summary>",
}

-- The CLI gets only these variables of the caller's environment.
local INHERITED_VARIABLES = { "PATH", "LANG", "LC_ALL", "TZ", "TERM", "SHELL" }

---@param step any
---@return boolean
local function is_http_error(step)
  if type(step) == "table" and step.status then return true end
  return false
end

--- The HTTP error that a list of replies ends with, if any. It answers every later request too, since the CLI retries.
---@param steps table
---@return luagent.MockReply?
local function final_error(steps)
  local last = steps[#steps]
  if is_http_error(last) then return last end
  return nil
end

--- A pool's probe takes no reply from the script. It fails if the script would give any request an HTTP error.
---@param self luagent.Mock
---@param request luagent.MockRequest
---@return luagent.MockReply?
local function probe_error(self, request)
  local main = self.script.main or self.script
  if type(main) == "table" then
    local has_replies_left = (self.taken.main or 0) < #main
    if has_replies_left then return nil end
    return final_error(main)
  end
  local ok, reply = pcall(main, request)
  if ok and is_http_error(reply) then return reply end
  return nil
end

--- The reply to one of the CLI's own requests.
---@param self luagent.Mock
---@param request luagent.MockRequest
---@return string|luagent.MockReply
local function side_reply(self, request)
  if request.kind == "probe" then return probe_error(self, request) or "OK" end
  local reply
  if self.script.side then reply = self.script.side(request) end
  return reply or DEFAULT_SIDE_REPLIES[request.kind] or "OK"
end

--- Takes the script's next step for the main agent or for a subagent.
---@param self luagent.Mock
---@param kind string "main" or "subagent".
---@return luagent.MockStep
local function take_step(self, kind)
  local steps = self.script[kind]
  if not steps and kind == "main" then steps = self.script end
  if not steps then return "Done." end
  if type(steps) ~= "table" then return steps end

  self.taken[kind] = (self.taken[kind] or 0) + 1
  local step = steps[self.taken[kind]] or final_error(steps)
  if not step then error(("it has only %d replies for the %s conversation"):format(#steps, kind), 0) end
  return step
end

--- Records a request, and picks its reply.
---@param self luagent.Mock
---@param request luagent.MockRequest
---@return luagent.MockReply
local function choose_reply(self, request)
  local is_agent_request = request.kind == "main" or request.kind == "subagent"
  if self.settings.keep ~= false then
    table.insert(is_agent_request and self.requests or self.side_requests, request)
  end
  request.refusal = refusals.request_problem(request.body)
  if request.refusal then return { status = 400, message = request.refusal } end
  if not is_agent_request then return replies.check(side_reply(self, request)) end

  local step = take_step(self, request.kind)
  if type(step) == "function" then step = step(request) end
  return replies.check(step)
end

---@param self luagent.Mock
---@param incoming table A request, from the HTTP server.
---@param exchange luagent.MockExchange
local function reply_to(self, incoming, exchange)
  if not incoming.path:find "^/v1/messages" then return exchange.respond(404, {}, "") end
  -- A failure is permanent. Otherwise the CLI would retry, take the next reply, and hide a failed assertion.
  if self.failure then error(self.failure, 0) end
  local request = read_request(incoming)
  local reply = choose_reply(self, request)
  if reply.delay then task.sleep(reply.delay) end
  delivery.send(exchange, reply, request)
end

-- Declared ahead, since `answer` and `run_server` need each other.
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

--- Answers one request. If the script raises, the CLI gets a 400 with the error's text.
---@param self luagent.Mock
---@param incoming table A request, from the HTTP server.
function answer(self, incoming)
  local exchange = exchange_of(self, incoming.id)
  local attempt = task.attempt(reply_to, self, incoming, exchange)
  if attempt.ok then return end
  self.failure = errors.text(attempt.error)
  local message = "The scripted model failed: " .. self.failure
  log.debug("%s\n%s", message, attempt.traceback or "")
  delivery.send(exchange, { status = 400, message = message }, incoming)
end

--- Raises if a script has a key or a reply that is wrong.
---@param script table
local function check_script(script)
  for key, step in pairs(script) do
    if type(key) == "string" and not SCRIPT_KEYS[key] then
      errors.raise("options", "a scripted model is a list of replies; %s belongs inside one of them", key)
    end
    if type(key) == "number" and type(step) ~= "function" then replies.check(step) end
  end
end

--- The whole environment of a CLI that talks to a scripted model.
---@param home string
---@param url string
---@return table<string, string>
local function cli_environment(home, url)
  local env = {
    HOME = home,
    TMPDIR = home .. "/tmp",
    ANTHROPIC_BASE_URL = url,
    ANTHROPIC_API_KEY = "dummy",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC = "1",
  }
  for _, name in ipairs(INHERITED_VARIABLES) do
    env[name] = os.getenv(name)
  end
  return env
end

--- Starts a scripted model. It is closed when the current task ends, unless it is `detached`.
--- Raises an `io` error if the CLI's home folder cannot be made.
---@param script luagent.MockScript The replies to give.
---@param settings? luagent.MockSettings
---@return luagent.Mock model For the `mock` option.
function M.start(script, settings)
  typecheck.check(script, "table|function", "a scripted model")
  settings = typecheck.settings(settings, SETTINGS.fields, "the model's settings")
  if type(script) == "function" then script = { main = script, subagent = script } end
  check_script(script)

  local self = setmetatable({
    script = script,
    settings = settings,
    requests = {},
    side_requests = {},
    taken = {},
    answering = {},
  }, Mock)
  local server, port, fd = httpd()
  self.server = server
  self.url = "http://127.0.0.1:" .. port
  if settings.home then
    self.home = files.absolute(settings.home)
  else
    self.home = files.scratch_folder "home"
  end
  self.env = cli_environment(self.home, self.url)
  files.make_folder(self.env.TMPDIR)
  self.poll = uv.new_poll(fd)
  self.poll:start("r", function() run_server(self) end)
  if not settings.detached then self.disown = task.own(self) end
  return self
end

--- Copies some options, and sets the copy's `mock` to this model.
---@param options? luagent.Options Left unchanged.
---@return luagent.Options copy
function Mock:options(options) return tables.merge(options, { mock = self }) end

--- Whether any request to the model held this text.
---@param text string Plain text, not a pattern.
---@return boolean
function Mock:saw(text)
  local encoded = json.encode(text):sub(2, -2)
  for _, request in ipairs(self.requests) do
    if request.raw:find(encoded, 1, true) then return true end
  end
  return false
end

--- Closes the sessions that use the model, stops it, and removes its scratch home folder. May be called more than once.
function Mock:close()
  if not self.server then return end
  for session in pairs(tables.merge(sessions.open)) do
    if session.options.mock == self then session:close() end
  end
  for answering in pairs(self.answering) do
    answering:cancel()
  end
  if self.disown then self.disown() end
  task.close_handle(self.poll)
  self.server:close()
  self.server = nil
  if not self.settings.home then pcall(files.remove, self.home) end
end
Mock.__close = Mock.close

--- Removes the scratch home folder of a model that was never closed: under stock Lua, no task closes it.
---@nodoc
function Mock:__gc()
  if self.server and not self.settings.home then pcall(files.remove, self.home) end
end

--- Starts the scripted model that a file returns, and makes it the default for every query.
--- $LUAGENT_MOCK_HOME names a home folder to keep.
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
