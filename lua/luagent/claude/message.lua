--- The fields that luagent adds to the CLI's messages, such as `text`. Each is worked out when it is read, through the
--- metatable that the core gives every message. A field of the same name from the CLI wins.
local core = require "luagent.core"
local json = require "luagent.base.json"

local M = {}

local EMPTY = {}

--- All of a message's content blocks. Content that is a string counts as one text block.
---@param message table
---@return table[]
local function all_blocks(message)
  local body = rawget(message, "message")
  if type(body) ~= "table" then return EMPTY end
  local content = body.content
  if type(content) == "string" then return { { type = "text", text = content } } end
  if type(content) == "table" then return content end
  return EMPTY
end

--- The message's content blocks of one type.
---@param message table
---@param kind string
---@return table[]
function M.blocks(message, kind)
  local found = json.array()
  for _, block in ipairs(all_blocks(message)) do
    if type(block) == "table" and block.type == kind then found[#found + 1] = block end
  end
  return found
end

--- The function that works out each derived field.
---@type table<string, fun(message: table): any>
local derived = {}

---@param message table
---@return string? text Nil for a type of message that has no text.
function derived.text(message)
  local kind = message.type
  if kind == "result" or kind == "interim_result" then return message.result or "" end
  if kind ~= "assistant" and kind ~= "user" then return nil end
  local parts = M.blocks(message, "text") ---@type any[] Each block gives way to its text, which saves a table.
  for i, block in ipairs(parts) do
    parts[i] = type(block.text) == "string" and block.text or ""
  end
  return table.concat(parts)
end

---@param message table
---@return table[]
function derived.tool_uses(message) return M.blocks(message, "tool_use") end

---@param message table
---@return table[]
function derived.tool_results(message) return M.blocks(message, "tool_result") end

---@param message table
---@return table[]
function derived.permission_decisions(message)
  local decisions = json.array()
  for _, meta in ipairs(rawget(message, "tool_result_meta") or EMPTY) do
    local permission = meta.permission_decision
    if permission then
      decisions[#decisions + 1] = {
        tool_use_id = meta.id,
        decision = permission.decision,
        source = permission.source,
        reason_type = permission.reason_type,
      }
    end
  end
  return decisions
end

---@param message table
---@param key any
---@return any
function core.message_meta.__index(message, key)
  -- `delta` is read for every event of a stream, so it is worked out here, which saves a call.
  if key == "delta" then
    local event = message.event
    local delta = event and event.delta
    return delta and delta.text or nil
  end
  local derive = derived[key]
  if derive then return derive(message) end
  return nil
end

--- A copy of a table that has the derived fields, as if the CLI had sent it.
---@param fields table
---@return any
function M.new(fields)
  local as_message = true
  local message = core.decode(json.encode(fields), as_message)
  return message
end

return M
