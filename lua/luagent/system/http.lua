--- `agent.http`: one HTTP request, while other tasks go on.
local core = require "luagent.core"
local curl = require "luagent.native.curl"
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local timers = require "luagent.task.timers"
local typecheck = require "luagent.base.typecheck"
local uv = require "luv"

---@class luagent.HttpResponse
---@field ok boolean Whether the status is 2xx.
---@field status integer
---@field headers table<string, string> With names in lower case.
---@field body string
---@field json? any The body, decoded, if it is JSON by its type.
---@field url string

local REQUEST = typecheck.record("luagent.HttpRequest", {
  { "url", "string", "If it is not the first argument." },
  { "method", "string?", "GET, or POST if there is a body." },
  { "query", "table<string, string|number|boolean>?", "Added to the URL, escaped." },
  { "headers", "table<string, string>?", "By name." },
  { "body", "string?", "Sent as it is." },
  { "json", "any?", "A body, sent as JSON." },
  { "timeout", "luagent.Seconds?", "Seconds for all of it; 30 by default." },
  { "max_size", "luagent.Count?", "Bytes of the response, unpacked; 16 MiB by default." },
  { "redirects", "luagent.Size?", "How many to follow; 5 by default." },
  { "ca_file", "string?", "Certificates to trust." },
})

local client, descriptor = table.unpack(curl)
local poll, timer = uv.new_poll(descriptor), nil

--- The transfers that are under way, each with the signal that it has ended.
---@type table<any, luagent.Signal>
local under_way = {}

local function pump()
  local seconds = client:run()
  if timer then timers.remove(timer) end
  timer = seconds and next(under_way) and timers.add(core.now() + seconds, pump)
  for transfer, ended in pairs(under_way) do
    if transfer:done() then task.notify(ended) end
  end
  if timer then core.stir() end
end

---@param url string
---@return string origin Without the parts that may be secret.
local function origin(url) return (url:match "^[^/]*//[^/?#]*" or ""):gsub("//.*@", "//"):lower() end

---@param request table
---@param deadline number
---@return integer status, string head, string body, string? location
local function transfer(request, deadline)
  local lines = tables.map(tables.keys(request.headers), function(name)
    local value = request.headers[name]
    if not name:find "^[%w!#$%%&'*+.^_`|~-]+$" or value:find "[%z\r\n]" then
      errors.raise("options", "the header %q has a character that a header cannot hold", name)
    end
    return value == "" and name .. ";" or name .. ": " .. value
  end)
  local running <close> =
    client:start(request.method, request.url, lines, request.body, request.max_size, request.ca_file)
  local _ <close> = task.defer(function()
    under_way[running] = nil
    if not next(under_way) then poll:stop() end
  end)
  under_way[running] = {}
  poll:start("r", pump)
  pump()
  while not running:done() do
    if core.now() >= deadline then
      errors.raise("timeout", "%s did not answer within %g s", origin(request.url), request.timeout)
    end
    task.wait(under_way[running], deadline)
  end
  local status, head, body, location = running:result()
  if not status and body then
    errors.raise("limit", "the response of %s is over max_size (%d bytes)", origin(request.url), request.max_size)
  end
  if not status then errors.raise("io", "the request to %s failed: %s", origin(request.url), head) end
  return status, head, body, location
end

---@param value any
---@return string
local function escape(value)
  return (tostring(value):gsub("[^%w._~-]", function(byte) return ("%%%02X"):format(byte:byte()) end))
end

--- Raises only if there is no response: a failing status is one.
---@param url string|luagent.HttpRequest
---@param settings? luagent.HttpRequest
---@return luagent.HttpResponse
return function(url, settings)
  local request = typecheck.settings(
    tables.merge(settings, type(url) == "table" and url or { url = url }),
    REQUEST.fields,
    "the request"
  )
  request = tables.merge(
    { timeout = 30, max_size = 16 << 20, redirects = 5 },
    request,
    { headers = {} },
    { given = request.headers }
  )
  request.body = request.json ~= nil and json.encode(request.json) or request.body
  request.method = (request.method or request.body and "POST" or "GET"):upper()
  request.body = request.body or request.method:find "^P" and "" -- POST, PUT and PATCH always say their length
  request.headers["content-type"] = request.json ~= nil and "application/json" or nil
  for name, value in pairs(request.given or {}) do
    request.headers[name:lower()] = value
  end
  if not request.url:lower():find "^https?://%C+$" or not request.method:find "^%u+$" then
    errors.raise("options", "a request needs a plain method and an http or https URL")
  end
  for _, name in ipairs(tables.keys(request.query or {})) do
    request.url = ("%s%s%s=%s"):format(
      request.url:match "^[^#]*",
      request.url:find "^[^#]*%?" and "&" or "?",
      escape(name),
      escape(request.query[name])
    )
  end

  local deadline = core.now() + request.timeout
  local status, head, body, location = transfer(request, deadline)
  for _ = 1, request.redirects do
    if not location then break end
    if status == 303 and request.method ~= "HEAD" or status < 303 and request.method == "POST" then
      request.method, request.body, request.headers["content-type"] = "GET", nil, nil
    end
    -- Any header may be a key, and a body is meant for the server that was named.
    if origin(location) ~= origin(request.url) then
      if request.body or origin(request.url):find "^https" and not origin(location):find "^https" then break end
      request.headers = { accept = request.headers.accept }
    elseif not location:find "^[^/]*//[^/?#]*@" then
      location = request.url:match "^[^/]*//[^/?#]*" .. location:match "^[^/]*//[^/?#]*(.*)$" -- with its user and password
    end
    request.url = location
    status, head, body, location = transfer(request, deadline)
  end

  local response = { ok = status // 100 == 2, status = status, body = body, headers = {}, url = request.url }
  for name, value in head:gmatch "\n([^:%s]+):[ \t]*([^\r\n]*)" do
    name = name:lower()
    response.headers[name] = response.headers[name] and response.headers[name] .. ", " .. value or value
  end
  response.json = (response.headers["content-type"] or ""):lower():find "[/+]json" and json.try_decode(body)
  return response
end
