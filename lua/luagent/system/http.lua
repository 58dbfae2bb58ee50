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
---@field status integer The HTTP status, such as 200.
---@field headers table<string, string> With names in lower case. The values of a repeated header are joined by ", ".
---@field body string The body, unpacked if it was compressed.
---@field json? any The body, decoded, if its content type says that it is JSON.
---@field url string The URL that answered, after any redirects.

local REQUEST = typecheck.record("luagent.HttpRequest", {
  { "url", "string", "If it is not the first argument." },
  { "method", "string?", "GET, or POST if there is a body." },
  { "query", "table<string, string|number|boolean>?", "Added to the URL, escaped." },
  { "headers", "table<string, string>?", "By name." },
  { "body", "string?", "Sent as it is." },
  { "json", "any?", "A body, sent as JSON." },
  { "timeout", "luagent.Seconds?", "Seconds for all of it; 30 by default.", default = 30 },
  { "max_size", "luagent.Count?", "Bytes of the response, unpacked; 16 MiB by default.", default = 16 << 20 },
  { "redirects", "luagent.Size?", "How many to follow; 5 by default.", default = 5 },
  { "ca_file", "string?", "Certificates to trust." },
})

-- All transfers share one curl client. Its descriptor becomes readable when any of them has work to do.
local client, descriptor = table.unpack(curl)
local poll = uv.new_poll(descriptor)

--- Set for the time at which curl has asked to be run again.
---@type luagent.Timer?
local timer

--- The transfers that are under way, each with the signal that it has ended.
---@type table<any, luagent.Signal>
local under_way = {}

--- Lets curl do what it can now, and wakes the tasks whose transfers have ended.
local function run_curl()
  local run_again_in = client:run()
  if timer then timers.remove(timer) end
  timer = nil
  if run_again_in and next(under_way) then timer = timers.add(core.now() + run_again_in, run_curl) end
  for transfer, ended in pairs(under_way) do
    if transfer:done() then task.notify(ended) end
  end
  -- The loop may be about to block, and does not know of the new timer yet.
  if timer then core.wake_loop() end
end

--- Splits a URL after its authority, into "https://user:password@host:port" and the rest.
---@param url string
---@return string? start
---@return string? rest
local function split_url(url) return url:match "^([^/]*//[^/?#]*)(.*)$" end

--- The scheme, host and port of a URL, in lower case. It is fit for messages: the other parts may be secret.
---@param url string
---@return string
local function origin(url)
  local start = split_url(url) or ""
  return start:gsub("//.*@", "//"):lower()
end

--- Headers as curl takes them.
---@param headers table<string, string>
---@return string[]
local function header_lines(headers)
  local lines = {}
  for i, name in ipairs(tables.keys(headers)) do
    local value = headers[name]
    if not name:find "^[%w!#$%%&'*+.^_`|~-]+$" or value:find "[%z\r\n]" then
      errors.raise("options", "the header %q has a character that a header cannot hold", name)
    end
    if value == "" then
      lines[i] = name .. ";" -- curl's way to send an empty header: "name:" would remove it
    else
      lines[i] = name .. ": " .. value
    end
  end
  return lines
end

--- One response, as curl gives it.
---@class luagent.HttpReply
---@field status integer
---@field head string The status line and the headers.
---@field body string
---@field location? string The absolute URL that it redirects to.

--- Sends a request once, and waits for the whole response. Follows no redirect.
---@param request table From `prepare`.
---@param deadline number
---@return luagent.HttpReply
local function send(request, deadline)
  local lines = header_lines(request.headers)
  local transfer <close> =
    client:start(request.method, request.url, lines, request.body, request.max_size, request.ca_file)
  local _ <close> = task.defer(function()
    under_way[transfer] = nil
    if not next(under_way) then poll:stop() end
  end)
  under_way[transfer] = {}
  poll:start("r", run_curl)
  run_curl()
  while not transfer:done() do
    if core.now() >= deadline then
      errors.raise("timeout", "%s did not answer within %g s", origin(request.url), request.timeout)
    end
    task.wait(under_way[transfer], deadline)
  end

  local status, head, body, location = transfer:result()
  if not status then
    local problem, is_too_large = head, body -- what `result` returns in their place after a failure
    if is_too_large then
      errors.raise("limit", "the response of %s is over max_size (%d bytes)", origin(request.url), request.max_size)
    end
    errors.raise("io", "the request to %s failed: %s", origin(request.url), problem)
  end
  return { status = status, head = head, body = body, location = location }
end

---@param value any
---@return string
local function percent_encode(value)
  return (tostring(value):gsub("[^%w._~-]", function(char) return ("%%%02X"):format(char:byte()) end))
end

--- Adds parameters to a URL, sorted by name. If there are any, its fragment is dropped.
---@param url string
---@param query table<string, string|number|boolean>
---@return string
local function with_query(url, query)
  for _, name in ipairs(tables.keys(query)) do
    url = url:match "^[^#]*"
    local separator = url:find("?", 1, true) and "&" or "?"
    url = url .. separator .. percent_encode(name) .. "=" .. percent_encode(query[name])
  end
  return url
end

--- A copy of the caller's request, with the defaults filled in, and with `method`, `url`, `headers` and `body` as they
--- are to be sent.
---@param given table
---@return table
local function prepare(given)
  local request = tables.merge(REQUEST.defaults, given)
  request.headers = {}
  if given.json ~= nil then
    request.body = json.encode(given.json)
    request.headers["content-type"] = "application/json"
  end
  for name, value in pairs(given.headers or {}) do
    request.headers[name:lower()] = value
  end

  local default_method = request.body and "POST" or "GET"
  request.method = (given.method or default_method):upper()
  -- POST, PUT and PATCH always say their length, so they need a body, if only an empty one.
  if not request.body and request.method:find "^P" then request.body = "" end

  if not given.url:lower():find "^https?://%C+$" or not request.method:find "^%u+$" then
    errors.raise("options", "a request needs a plain method and an http or https URL")
  end
  request.url = with_query(given.url, given.query or {})
  return request
end

--- Changes a request into the one that a redirect asks for, unless that would be unsafe.
---@param request table From `prepare`.
---@param status integer
---@param location string
---@return boolean may_follow
local function redirect(request, status, location)
  local becomes_get = (status == 303 and request.method ~= "HEAD") or (status < 303 and request.method == "POST")
  if becomes_get then
    request.method = "GET"
    request.body = nil
    request.headers["content-type"] = nil
  end

  local old_origin = origin(request.url)
  local new_origin = origin(location)
  if new_origin ~= old_origin then
    -- A body is meant for the server that was named, and any header may hold a key.
    local loses_tls = old_origin:find "^https" and not new_origin:find "^https"
    if request.body or loses_tls then return false end
    request.headers = { accept = request.headers.accept }
    request.url = location
    return true
  end

  -- On the same server, the old URL's user and password are kept, unless the new one has its own.
  local old_start = split_url(request.url)
  local new_start, new_rest = split_url(location)
  local has_own_login = new_start and new_start:find("@", 1, true)
  request.url = has_own_login and location or old_start .. new_rest
  return true
end

---@param head string
---@return table<string, string>
local function parse_headers(head)
  local headers = {}
  for name, value in head:gmatch "\n([^:%s]+):[ \t]*([^\r\n]*)" do
    local key = name:lower()
    if headers[key] then
      headers[key] = headers[key] .. ", " .. value
    else
      headers[key] = value
    end
  end
  return headers
end

---@param reply luagent.HttpReply
---@param url string
---@return luagent.HttpResponse
local function make_response(reply, url)
  local response = {
    ok = reply.status // 100 == 2,
    status = reply.status,
    headers = parse_headers(reply.head),
    body = reply.body,
    url = url,
  }
  local content_type = response.headers["content-type"] or ""
  if content_type:lower():find "[/+]json" then response.json = json.try_decode(reply.body) end
  return response
end

--- Makes one HTTP request, and waits for the response while other tasks go on. A failing status is a response, not an
--- error. Raises `io` if the request fails with no response, `timeout` after `timeout`, and `limit` past `max_size`.
---@param url string|luagent.HttpRequest An http or https URL; or the whole request, with its `url`.
---@param settings? luagent.HttpRequest The rest of the request.
---@return luagent.HttpResponse response The last one, after any redirects that were followed.
local function http(url, settings)
  local given = tables.merge(settings, type(url) == "table" and url or { url = url })
  typecheck.settings(given, REQUEST.fields, "the request")
  local request = prepare(given)

  local deadline = core.now() + request.timeout
  local reply = send(request, deadline)
  for _ = 1, request.redirects do
    if not reply.location then break end
    local may_follow = redirect(request, reply.status, reply.location)
    if not may_follow then break end
    reply = send(request, deadline)
  end
  return make_response(reply, request.url)
end

return http
