--- Writes one process's lines to a recording, with credentials left out.
local json = require "luagent.base.json"

local M = {}

-- The members of a delta that hold a piece of text.
local PIECES = { "text", "partial_json", "thinking" }

---@class luagent.Recorder: luagent.Deck
---@field keep fun(entry: table)
---@field redactor luagent.Redactor
---@field omitted table<string, true> By request id.
---@field held table[] Entries that wait until no block is being streamed, as a credential may be split between deltas.
---@field blocks table<string, table[]> The deltas of each block that is being streamed, by its agent.
local Recorder = {}
Recorder.__index = Recorder

---@param keep fun(entry: table)
---@param redactor luagent.Redactor
---@return luagent.Recorder
function M.new(keep, redactor)
  return setmetatable({ keep = keep, redactor = redactor, omitted = {}, held = {}, blocks = {} }, Recorder)
end

function Recorder:omit(request_id) self.omitted["luagent-" .. request_id] = true end

--- If a block's deltas hold a credential between them, puts all their text into the first, redacted.
---@param deltas table[]
function Recorder:redact_together(deltas)
  for _, member in ipairs(PIECES) do
    local carriers, whole = {}, {}
    for _, delta in ipairs(deltas) do
      if type(delta[member]) == "string" then
        table.insert(carriers, delta)
        table.insert(whole, delta[member])
      end
    end
    local text = table.concat(whole)
    local redacted = self.redactor:unfinished_text(text)
    for position, delta in ipairs(redacted ~= text and carriers or {}) do
      delta[member] = position == 1 and redacted or ""
    end
  end
end

--- Keeps all that has been held back.
function Recorder:finish()
  for _, deltas in pairs(self.blocks) do
    self:redact_together(deltas)
  end
  for _, entry in ipairs(self.held) do
    self.keep(self.redactor:strings(entry))
  end
  self.blocks = {}
  self.held = {}
end

--- Notes how a frame begins, adds to or ends a streamed block.
---@param frame table
function Recorder:follow_blocks(frame)
  local event, agent = frame.type == "stream_event" and frame.event, frame.parent_tool_use_id or ""
  if type(event) == "table" and event.type == "content_block_delta" then
    self.blocks[agent] = self.blocks[agent] or {}
    table.insert(self.blocks[agent], event.delta)
  elseif self.blocks[agent] and (event and event.type ~= "ping" or frame.type == "result") then
    self:redact_together(self.blocks[agent])
    self.blocks[agent] = nil
  end
end

function Recorder:line(line, outgoing)
  local frame = json.try_decode(line)
  if type(frame) ~= "table" then return end
  local request_id = frame.request_id or type(frame.response) == "table" and frame.response.request_id
  if self.omitted[request_id or ""] then return end
  -- Redacted alone, a delta with the start of a key would no longer show that the next has its end.
  if frame.type ~= "stream_event" then frame = json.decode(self.redactor:line(line, outgoing)) end
  self:follow_blocks(frame)
  table.insert(self.held, { [outgoing and "sent" or "read"] = frame })
  if not next(self.blocks) then self:finish() end
end

function Recorder:exited(code, signal, stderr)
  self:finish()
  self.keep { exit = { code = code, signal = signal, stderr = self.redactor:text(stderr) } }
end

function Recorder:timed_out(which)
  self:finish()
  self.keep { timeout = which }
end

return M
