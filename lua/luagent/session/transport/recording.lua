--- The transport that records: a CLI process whose lines are written to a recording, with credentials left out.
local core = require "luagent.core"
local json = require "luagent.base.json"
local process = require "luagent.session.transport.process"
local recordings = require "luagent.session.transport.recordings"
local tables = require "luagent.base.tables"

local M = {}

-- The members of a delta that hold a piece of text.
local PIECES = { "text", "partial_json", "thinking" }

---@class luagent.Recorder: luagent.Transport
---@field process luagent.ProcessTransport
---@field write fun(entry: table)
---@field redactor luagent.Redactor
---@field left_out table<string, true> By request id.
---@field held table[] Entries that wait until no block is being streamed, as a credential may be split between deltas.
---@field blocks table<string, table[]> The deltas of each block that is being streamed, by its agent.
local Recorder = {}
Recorder.__index = Recorder

--- If a block's deltas hold a credential between them, puts all their text into the first, redacted.
---@param deltas table[]
function Recorder:redact_together(deltas)
  for _, member in ipairs(PIECES) do
    local carriers, pieces = {}, {}
    for _, delta in ipairs(deltas) do
      if type(delta[member]) == "string" then
        table.insert(carriers, delta)
        table.insert(pieces, delta[member])
      end
    end
    local text = table.concat(pieces)
    local redacted = self.redactor:unfinished_text(text)
    if redacted ~= text then
      for position, delta in ipairs(carriers) do
        delta[member] = position == 1 and redacted or ""
      end
    end
  end
end

--- Writes all that has been held back.
function Recorder:flush()
  for _, deltas in pairs(self.blocks) do
    self:redact_together(deltas)
  end
  for _, entry in ipairs(self.held) do
    self.write(self.redactor:strings(entry))
  end
  self.blocks = {}
  self.held = {}
end

--- Notes how a frame begins, adds to or ends a streamed block.
---@param frame table
function Recorder:follow_blocks(frame)
  local event = frame.type == "stream_event" and frame.event
  local agent = frame.parent_tool_use_id or ""
  local is_delta = type(event) == "table" and event.type == "content_block_delta"
  local ends_block = event and event.type ~= "ping" or frame.type == "result"
  if is_delta then
    self.blocks[agent] = self.blocks[agent] or {}
    table.insert(self.blocks[agent], frame.event.delta)
  elseif self.blocks[agent] and ends_block then
    self:redact_together(self.blocks[agent])
    self.blocks[agent] = nil
  end
end

function Recorder:attach(connection) self.process:attach(connection) end

function Recorder:on_line(line, direction)
  local frame = json.try_decode(line)
  if type(frame) ~= "table" then return end
  local request_id = frame.request_id or type(frame.response) == "table" and frame.response.request_id
  if self.left_out[request_id or ""] then return end
  -- Redacted alone, a delta with the start of a key would no longer show that the next has its end.
  if frame.type ~= "stream_event" then frame = json.decode(self.redactor:line(line, direction)) end
  self:follow_blocks(frame)
  table.insert(self.held, { [direction] = frame })
  if not next(self.blocks) then self:flush() end
end

function Recorder:on_timeout(which)
  self:flush()
  self.write { timeout = which }
end

function Recorder:on_exit(exit)
  self:flush()
  self.write { exit = tables.merge(exit, { stderr = self.redactor:text(exit.stderr) }) }
  return exit
end

function Recorder:leave_out(request_id) self.left_out[core.request_prefix .. request_id] = true end

function Recorder.before_close() end

function Recorder:after_close() self:flush() end

---@param request luagent.TransportRequest
---@return luagent.Recorder
function M.new(request)
  local cli = process.new(request)
  return setmetatable({
    settings = tables.merge(cli.settings, { trace = true }),
    has_cli = true,
    is_repeatable = true,
    program = cli.program,
    process = cli,
    write = recordings.begin_process(request),
    redactor = request.redactor(),
    left_out = {},
    held = {},
    blocks = {},
  }, Recorder)
end

return M
