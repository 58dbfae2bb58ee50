--- The derived fields of messages. Each is worked out when it is read, and a wire field of that name wins.
local core = require "luagent.core"
local json = require "luagent.base.json"

local M = {}

local NONE = {}

---@param message table
---@return table[]
local function blocks(message)
  local body = rawget(message, "message")
  local content = type(body) == "table" and body.content
  if type(content) == "string" then return { { type = "text", text = content } } end
  return type(content) == "table" and content or NONE
end

--- The message's content blocks of one type.
---@param message table
---@param kind string
---@return table[]
function M.blocks(message, kind)
  local found = json.array()
  for _, block in ipairs(blocks(message)) do
    if type(block) == "table" and block.type == kind then found[#found + 1] = block end
  end
  return found
end

---@type table<string, fun(message: table): any>
local derived = {}

function derived.text(message)
  local kind = message.type
  if kind == "result" or kind == "interim_result" then return message.result or "" end
  if kind ~= "assistant" and kind ~= "user" then return nil end
  local parts = M.blocks(message, "text") ---@type any[]
  for i, block in ipairs(parts) do
    parts[i] = type(block.text) == "string" and block.text or ""
  end
  return table.concat(parts)
end

function derived.tool_uses(message) return M.blocks(message, "tool_use") end

function derived.tool_results(message) return M.blocks(message, "tool_result") end

function derived.permission_decisions(message)
  local decisions = json.array()
  for _, meta in ipairs(rawget(message, "tool_result_meta") or NONE) do
    local made = meta.permission_decision
    if made then
      decisions[#decisions + 1] =
        { tool_use_id = meta.id, decision = made.decision, source = made.source, reason_type = made.reason_type }
    end
  end
  return decisions
end

function core.message_meta.__index(message, key)
  if key == "delta" then -- read for every event of a stream, so it takes no further call
    local event = message.event
    local delta = event and event.delta
    return delta and delta.text or nil
  end
  local derive = derived[key]
  if derive then return derive(message) end
end

--- Gives a table the derived fields of a message.
---@param fields table
---@return any
function M.new(fields) return (core.decode(json.encode(fields), true)) end

return M
