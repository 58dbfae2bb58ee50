#!/usr/bin/env lua5.4
-- Stands in for the CLI. For each prompt it waits $WAIT_MS, sends the line in the file $LINE $TIMES times (a request
-- after the answer to the last), and then a result.
local times, wait = tonumber(os.getenv "TIMES" or 0), tonumber(os.getenv "WAIT_MS")
local line = os.getenv "LINE" and io.open(os.getenv "LINE"):read "L" or ""
local GRANTED = '{"hooks_applied":true,"settings_applied":true,"commands":[],"models":[],"agents":[]}'

local function say(format, ...) io.write(format:format(...), "\n"):flush() end

local callback
local function read()
  local frame = io.read() or os.exit()
  if frame:find '"type":"control_request"' then
    callback = frame:match '"PreToolUse":%[{.-"hookCallbackIds":%["(.-)"' or callback
    say(
      '{"type":"control_response","response":{"subtype":"success","request_id":"%s","response":%s}}',
      frame:match '"request_id":"(.-)"',
      GRANTED
    )
  end
  return frame
end

local function send_all()
  local head, tail = line:match '^({"type":"control_request","request_id":").-(".*)'
  tail = tail and tail:gsub('"callback_id":".-"', ('"callback_id":"%s"'):format(callback))
  local batch = math.max(1, math.min(times, 65536 // math.max(#line, 1)))
  local block = not head and line:rep(batch)
  for sent = 0, times - 1, head and 1 or batch do
    if head then
      io.write(head, sent, tail):flush()
      repeat
      until read():find '"type":"control_response"'
    else
      io.write(sent + batch <= times and block or line:rep(times - sent))
    end
  end
end

while true do
  local frame = read()
  if frame:find '"type":"user"' then
    local uuid, clear = frame:match '"uuid":"(.-)"' or "", frame:find '"/clear"'
    if wait and not clear then require("luv").sleep(wait) end
    if not clear then send_all() end
    say(
      '{"type":"result","subtype":"success","is_error":false,"result":"ok","num_turns":1,"user_message_uuid":"%s","session_id":"%s"%s}',
      uuid,
      uuid,
      clear and ',"local_command":"clear"' or ""
    )
  end
end
