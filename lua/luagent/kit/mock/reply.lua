--- A scripted reply: its fields, and the message and events that the Messages API would send for it.
local core = require "luagent.core"
local json = require "luagent.base.json"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"

local M = {}

typecheck.record("luagent.MockCall", {
  { "tool", "string", "The name of the tool to call." },
  { "input", "table?", "The tool's input; empty by default." },
})
typecheck.named["luagent.MockText"] = { is = "string|string[]" }
typecheck.named["luagent.MockEvent"] = {
  is = "'message_start'|'content_block_start'|'content_block_delta'|'content_block_stop'|'message_delta'",
}
typecheck.record("luagent.MockFault", {
  {
    "kind",
    "'cut'|'reset'|'stall'|'error'",
    "The connection is closed, reset or left silent, or the stream ends in an error event.",
  },
  {
    "after",
    "luagent.Size|luagent.MockEvent?",
    "How many events come first, or the name of the last that does. None by default.",
  },
  { "seconds", "luagent.Seconds?", "How long a stall lasts; for ever by default." },
  { "status", "integer?", "The HTTP status that an error stands for; 529 by default." },
})
local REPLY = typecheck.record("luagent.MockReply", {
  { "text", "luagent.MockText?", "One text block. A list is streamed piece by piece.", check = "string|string[]" },
  { "texts", "luagent.MockText[]?", "Several text blocks." },
  { "thinking", "string?", "A thinking block, which comes first." },
  { "tool", "string?", "A tool to call, with `input`." },
  { "input", "table?", "The input of `tool`." },
  { "tools", "luagent.MockCall[]?", "Several calls at once." },
  { "status", "integer?", "An HTTP error, with `message` and `headers`." },
  { "message", "string?", "The text of the HTTP error." },
  { "headers", "table<string, string>?", "The headers of the HTTP error." },
  { "delay", "number?", "Seconds to wait first." },
  { "usage", "table<string, integer>?", "Token counts, as the API names them." },
  { "stop_reason", "string?", "In place of the one that fits the reply." },
  { "fault", "luagent.MockFault?", "What goes wrong while it is sent." },
})

--- Raises if a reply is wrong. Returns it as a table.
---@param reply any
---@return luagent.MockReply
function M.check(reply)
  typecheck.check(reply, "string|table", "a scripted reply")
  if type(reply) == "string" then return { text = reply } end
  return typecheck.settings(reply, REPLY.fields, "a scripted reply")
end

local ERROR_TYPES = {
  [400] = "invalid_request_error",
  [401] = "authentication_error",
  [402] = "billing_error",
  [403] = "permission_error",
  [404] = "not_found_error",
  [413] = "request_too_large",
  [429] = "rate_limit_error",
  [529] = "overloaded_error",
}

--- The body of an HTTP error, which is also the event for an error in mid-stream.
---@param status integer
---@param message? string
---@return table
function M.error(status, message)
  return {
    type = "error",
    error = { type = ERROR_TYPES[status] or "api_error", message = message or "A scripted error" },
  }
end

---@param prefix string
---@return string
local function new_id(prefix) return prefix .. core.uuid():gsub("-", ""):sub(1, 24) end

---@class luagent.MockBlock
---@field whole table The block as it ends up.
---@field empty table The members that differ when it starts.
---@field deltas table[]

---@param thought string
---@return luagent.MockBlock
local function thinking_block(thought)
  return {
    whole = { type = "thinking", thinking = thought, signature = "scripted" },
    empty = { thinking = "", signature = "" },
    deltas = { { type = "thinking_delta", thinking = thought }, { type = "signature_delta", signature = "scripted" } },
  }
end

---@param text luagent.MockText
---@return luagent.MockBlock
local function text_block(text)
  local pieces = type(text) == "table" and text or { text }
  return {
    whole = { type = "text", text = table.concat(pieces) },
    empty = { text = "" },
    deltas = tables.map(pieces, function(piece) return { type = "text_delta", text = piece } end),
  }
end

---@param call { tool: string, input?: table }
---@return luagent.MockBlock
local function tool_block(call)
  local input = call.input or {}
  return {
    whole = { type = "tool_use", id = new_id "toolu_", name = call.tool, input = input },
    empty = { input = {} },
    deltas = { { type = "input_json_delta", partial_json = json.encode(input) } },
  }
end

---@param reply luagent.MockReply
---@return luagent.MockBlock[]
local function blocks_of(reply)
  local blocks = {}
  if reply.thinking then table.insert(blocks, thinking_block(reply.thinking)) end
  if reply.text then table.insert(blocks, text_block(reply.text)) end
  for _, text in ipairs(reply.texts or {}) do
    table.insert(blocks, text_block(text))
  end
  if reply.tool then table.insert(blocks, tool_block { tool = reply.tool, input = reply.input }) end
  for _, call in ipairs(reply.tools or {}) do
    table.insert(blocks, tool_block(call))
  end
  return blocks
end

---@param reply luagent.MockReply
---@param model string
---@return table message Without its content.
local function envelope(reply, model)
  local calls_tools = reply.tool or reply.tools
  return {
    id = new_id "msg_",
    type = "message",
    role = "assistant",
    model = model,
    stop_reason = reply.stop_reason or (calls_tools and "tool_use" or "end_turn"),
    usage = tables.merge({ input_tokens = 100, output_tokens = 20 }, reply.usage),
  }
end

--- The answer to a request that is not streamed.
---@param reply luagent.MockReply
---@param model string
---@return table
function M.message(reply, model)
  local message = envelope(reply, model)
  message.content = json.array(tables.map(blocks_of(reply), function(block) return block.whole end))
  return message
end

--- The events of a streamed answer. As in the API, the count of output tokens is only known at the end.
---@param reply luagent.MockReply
---@param model string
---@return table[]
function M.events(reply, model)
  local message = envelope(reply, model)
  local opening = tables.merge(message, {
    content = json.array(),
    stop_reason = json.null,
    usage = tables.merge(message.usage, { output_tokens = 1 }),
  })
  local events = { { type = "message_start", message = opening } }
  for position, block in ipairs(blocks_of(reply)) do
    local index = position - 1
    local start = tables.merge(block.whole, block.empty)
    table.insert(events, { type = "content_block_start", index = index, content_block = start })
    for _, delta in ipairs(block.deltas) do
      table.insert(events, { type = "content_block_delta", index = index, delta = delta })
    end
    table.insert(events, { type = "content_block_stop", index = index })
  end
  local usage = { output_tokens = message.usage.output_tokens }
  table.insert(events, { type = "message_delta", delta = { stop_reason = message.stop_reason }, usage = usage })
  table.insert(events, { type = "message_stop" })
  return events
end

return M
