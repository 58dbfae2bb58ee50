--- What counts as the same, between a frame that a script sends and one in a recording.
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local own_hooks = require "luagent.claude.own_hooks"
local tables = require "luagent.base.tables"

local tool_results = lazy "luagent.mcp.result"

local M = {}

--- Where two values first differ. Returns nothing if they are equal.
---@param recorded any
---@param now any
---@param path string
---@return string? path, any recorded_part, any part_now
function M.difference(recorded, now, path)
  local are_alike_tables = type(recorded) == "table" and json.type(recorded) == json.type(now)
  if not are_alike_tables then
    if recorded == now then return nil end
    return path, recorded, now
  end
  for _, key in ipairs(tables.keys(tables.merge(recorded, now))) do
    local inner_path = (math.type(key) and "%s[%d]" or "%s.%s"):format(path, key)
    local found, old, new = M.difference(recorded[key], now[key], inner_path)
    if found then return found, old, new end
  end
end

--- The script's hooks, by event, without the time limits that the runtime works out for them.
---@param hooks? table
---@return table
local function scripts_hooks(hooks)
  local kept = {}
  for event, groups in pairs(hooks or {}) do
    local first = groups[1]
    if not own_hooks.has(first.hookCallbackIds[1]) then kept[event] = { matcher = first.matcher } end
  end
  return kept
end

--- What an initialize request says of the script. The rest is the runtime's choice, or holds the paths and the settings
--- of one machine.
---@param request table
---@return table
local function scripts_part(request)
  local part = json.copy(request)
  part.settings = nil
  part.systemPromptSnapshot = part.systemPromptSnapshot or nil
  part.hooks = scripts_hooks(part.hooks)
  for _, manifest in pairs(part.sdkMcpServerManifests or {}) do
    for _, tool in ipairs(manifest.toolsListResult.tools) do
      tool._meta[tool_results.SIZE_KEY] = nil
    end
  end
  return part
end

--- What tells a frame from the others that may be sent meanwhile, in words.
---@param frame table
---@return string
function M.identity(frame)
  if frame.type == "control_response" then return "the answer to " .. frame.response.request_id end
  if frame.type == "control_request" then return "the request " .. frame.request.subtype end
  if frame.type == "user" then return "the prompt" end
  return frame.type
end

--- The part of a frame that must be as it was recorded.
---@param frame table
---@return any
function M.content(frame)
  if frame.type == "control_response" then return frame.response.response or frame.response.error end
  if frame.type == "user" then return tables.merge(frame.message, { verbatim = frame.client_composed }) end
  if frame.type ~= "control_request" then return nil end
  if frame.request.subtype == "initialize" then return scripts_part(frame.request) end
  return frame.request
end

return M
