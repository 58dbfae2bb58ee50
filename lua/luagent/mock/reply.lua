--- A scripted reply, as the HTTP response of the Messages API.
local core = require "luagent.core"
local json = require "luagent.json"
local tables = require "luagent.tables"
local typecheck = require "luagent.typecheck"

local M = {}

---@class luagent.MockReply
---@field text? string|string[] A list is streamed piece by piece.
---@field thinking? string
---@field tool? string A tool to call, with `input`.
---@field input? table
---@field tools? { tool: string, input?: table }[] Several calls at once.
---@field status? integer An HTTP error, with `message` and `headers`.
---@field message? string
---@field headers? table<string, string>
---@field delay? number Seconds to wait first.
---@field usage? table<string, integer>
---@field stop_reason? string

typecheck.named["luagent.MockCall"] = { fields = { tool = "string", input = "table?" } }
local fields = {
  text = "string|string[]?",
  thinking = "string?",
  tool = "string?",
  input = "table?",
  tools = "luagent.MockCall[]?",
  status = "integer?",
  message = "string?",
  headers = "table<string, string>?",
  delay = "number?",
  usage = "table<string, integer>?",
  stop_reason = "string?",
}

---@param reply any
---@return luagent.MockReply
function M.check(reply)
  typecheck.check(reply, "string|table", "a scripted reply")
  return type(reply) == "string" and { text = reply } or typecheck.settings(reply, fields, "a scripted reply")
end

local error_types = {
  [400] = "invalid_request_error",
  [401] = "authentication_error",
  [403] = "permission_error",
  [404] = "not_found_error",
  [429] = "rate_limit_error",
  [529] = "overloaded_error",
}

---@param prefix string
---@return string
local function new_id(prefix) return prefix .. core.uuid():gsub("-", ""):sub(1, 24) end

--- Each block as it ends up, as it starts, and the deltas between.
---@param reply luagent.MockReply
---@return { whole: table, start: table, deltas: table[] }[]
local function content_of(reply)
  local content = {}
  local function add(whole, empty, deltas)
    content[#content + 1] = { whole = whole, start = tables.merge(whole, empty), deltas = deltas }
  end
  if reply.thinking then
    add(
      { type = "thinking", thinking = reply.thinking, signature = "scripted" },
      { thinking = "", signature = "" },
      { { type = "thinking_delta", thinking = reply.thinking }, { type = "signature_delta", signature = "scripted" } }
    )
  end
  if reply.text then
    local given = reply.text ---@type any
    local pieces = type(given) == "table" and given or { given }
    add(
      { type = "text", text = table.concat(pieces) },
      { text = "" },
      tables.map(pieces, function(piece) return { type = "text_delta", text = piece } end)
    )
  end
  for _, call in ipairs(tables.join({ reply.tool and reply }, reply.tools)) do
    add(
      { type = "tool_use", id = new_id "toolu_", name = call.tool, input = call.input or {} },
      { input = {} },
      { { type = "input_json_delta", partial_json = json.encode(call.input or {}) } }
    )
  end
  return content
end

---@param reply luagent.MockReply
---@param request luagent.MockRequest
---@return integer status, table<string, string> headers, string body
function M.render(reply, request)
  local headers = tables.merge({ ["content-type"] = "application/json" }, reply.headers)
  if reply.status then
    local detail = { type = error_types[reply.status] or "api_error", message = reply.message or "A scripted error" }
    return reply.status, headers, json.encode { type = "error", error = detail }
  end
  if request.kind == "count_tokens" then return 200, headers, json.encode { input_tokens = #request.raw // 4 } end

  local content = content_of(reply)
  local stop_reason = reply.stop_reason or (reply.tool or reply.tools) and "tool_use" or "end_turn"
  local usage = tables.merge({ input_tokens = 100, output_tokens = 20 }, reply.usage)
  local message = { id = new_id "msg_", type = "message", role = "assistant", model = request.model, usage = usage }
  if not request.body.stream then
    message.content, message.stop_reason =
      json.array(tables.map(content, function(block) return block.whole end)), stop_reason
    return 200, headers, json.encode(message)
  end

  local events = {}
  local function emit(name, event)
    event.type = name
    events[#events + 1] = ("event: %s\ndata: "):format(name) .. json.encode(event) .. "\n\n"
  end
  message.content, message.stop_reason = json.array(), json.null
  emit("message_start", { message = message })
  for i, block in ipairs(content) do
    emit("content_block_start", { index = i - 1, content_block = block.start })
    for _, delta in ipairs(block.deltas) do
      emit("content_block_delta", { index = i - 1, delta = delta })
    end
    emit("content_block_stop", { index = i - 1 })
  end
  emit("message_delta", { delta = { stop_reason = stop_reason }, usage = { output_tokens = usage.output_tokens } })
  emit("message_stop", {})
  headers["content-type"] = "text/event-stream"
  return 200, headers, table.concat(events)
end

return M
