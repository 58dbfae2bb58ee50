-- A stand-in for the CLI, for faults and load. A spec's scenario runs in stock Lua with this table as `cli`.
local json = require "dkjson"
local uv = require "luv"

local cli = { json = json }

function cli.write(text)
  io.stdout:write(text)
  io.stdout:flush()
end

function cli.send(frame) cli.write(json.encode(frame, { keyorder = { "type" } }) .. "\n") end

function cli.sleep(seconds) uv.sleep(math.floor(seconds * 1000)) end

function cli.note(name, text) assert(io.open(os.getenv "FAKE_FOLDER" .. "/" .. name, "w")):write(text):close() end

-- The next frame from the host, and its text. Exits when the input ends.
function cli.read()
  local line = io.read "l" or os.exit(0)
  return json.decode(line), line
end

local function acknowledge(frame)
  local reply =
    { hooks_applied = true, settings_applied = true, mcp_servers_applied = true, disallowed_tools_applied = true }
  if frame.request.subtype == "initialize" then cli.initialize = frame.request end
  cli.send {
    type = "control_response",
    response = { subtype = "success", request_id = frame.request_id, response = reply },
  }
end

-- Grants the host's requests until a frame of this type comes.
function cli.await(kind)
  while true do
    local frame, line = cli.read()
    if frame.type == kind then return frame, line end
    if frame.type == "control_request" then acknowledge(frame) end
  end
end

function cli.greet() acknowledge((cli.await "control_request")) end

function cli.prompt()
  local frame = cli.await "user"
  cli.uuid = frame.uuid
  return frame.message.content
end

local requests = 0

function cli.request(request)
  requests = requests + 1
  cli.send { type = "control_request", request_id = "fake-" .. requests, request = request }
  return "fake-" .. requests
end

-- Makes a request of the host, and returns the reply and its text.
function cli.ask(request)
  cli.request(request)
  local frame, line = cli.await "control_response"
  return frame.response, line
end

function cli.say(text)
  cli.send { type = "assistant", message = { role = "assistant", content = { { type = "text", text = text } } } }
end

function cli.result(text, fields)
  local frame =
    { type = "result", subtype = "success", is_error = false, result = text, session_id = "fake", num_turns = 1 }
  frame.user_message_uuids = { cli.uuid }
  for key, value in pairs(fields or {}) do
    frame[key] = value
  end
  cli.send(frame)
end

function cli.finish() cli.await "nothing" end

return cli
