--- Sends a scripted reply over HTTP, with the fault that it asks for.
local json = require "luagent.base.json"
local replies = require "luagent.kit.mock.reply"
local tables = require "luagent.base.tables"
local task = require "luagent.task"

local M = {}

-- A reset discards what the client has not read yet, so the client gets this long to read.
local READ_SECONDS = 0.15

local OVERLOADED = 529

--- One HTTP exchange of the server's.
---@class luagent.MockExchange
---@field respond fun(status: integer, headers: table<string, string>, body?: string) Without a body, `send` follows.
---@field send fun(bytes: string)
---@field finish fun(how: "clean"|"reset")

---@param event table
---@return string
local function encode_event(event) return ("event: %s\ndata: "):format(event.type) .. json.encode(event) .. "\n\n" end

--- How many events come before a fault.
---@param events table[]
---@param after integer|string|nil
---@return integer
local function count_before(events, after)
  if type(after) ~= "string" then return math.min(math.tointeger(after) or 0, #events) end
  for position, event in ipairs(events) do
    if event.type == after then return position end
  end
  error(("the fault comes after %s, and the reply has no such event"):format(after), 0)
end

--- Sends the bytes that come before a fault, and then causes the fault.
---@param exchange luagent.MockExchange
---@param fault luagent.MockFault
---@param before string
---@param rest string
local function send_with_fault(exchange, fault, before, rest)
  exchange.send(before)
  if fault.kind == "stall" then
    task.sleep(fault.seconds or math.huge)
    exchange.send(rest)
  elseif fault.kind == "reset" then
    task.sleep(READ_SECONDS)
    return exchange.finish "reset"
  elseif fault.kind == "error" then
    exchange.send(encode_event(replies.error(fault.status or OVERLOADED)))
  end
  exchange.finish "clean"
end

---@param exchange luagent.MockExchange
---@param reply luagent.MockReply
---@param model string
local function send_stream(exchange, reply, model)
  local headers = tables.merge({ ["content-type"] = "text/event-stream" }, reply.headers)
  local events = replies.events(reply, model)
  local lines = tables.map(events, encode_event)
  if not reply.fault then return exchange.respond(200, headers, table.concat(lines)) end
  local count = count_before(events, reply.fault.after)
  exchange.respond(200, headers)
  send_with_fault(exchange, reply.fault, table.concat(lines, "", 1, count), table.concat(lines, "", count + 1))
end

---@param exchange luagent.MockExchange
---@param reply luagent.MockReply
---@param request luagent.MockRequest
function M.send(exchange, reply, request)
  local headers = tables.merge({ ["content-type"] = "application/json" }, reply.headers)
  local function send_json(status, value) exchange.respond(status, headers, json.encode(value)) end
  if reply.status then return send_json(reply.status, replies.error(reply.status, reply.message)) end
  if request.kind == "count_tokens" then return send_json(200, { input_tokens = #request.raw // 4 }) end
  if request.body.stream then return send_stream(exchange, reply, request.model) end

  -- An answer that is not streamed has no events, so its fault comes halfway through.
  local fault = reply.fault
  local message = replies.message(reply, request.model)
  if not fault then return send_json(200, message) end
  local status = fault.status or OVERLOADED
  if fault.kind == "error" then return send_json(status, replies.error(status)) end
  local body = json.encode(message)
  exchange.respond(200, headers)
  local half = #body // 2
  send_with_fault(exchange, fault, body:sub(1, half), body:sub(half + 1))
end

return M
