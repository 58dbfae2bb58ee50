--- What stored conversations cost. The CLI writes a running total, in a cost-state line, each time that it exits.
local files = require "luagent.system.files"
local format = require "luagent.store.format"
local json = require "luagent.base.json"
local tables = require "luagent.base.tables"
local text = require "luagent.base.text"

local M = {}

-- How much of the end of a transcript is searched for a cost-state line.
local TAIL_BYTES = 64 << 10

--- The last cost-state line near the end of a transcript.
---@param path string
---@return string? line
---@return number total The line's total in dollars, or 0.
function M.last_state(path)
  local file <close> = files.must(io.open(path, "rb"))
  local size = file:seek "end"
  file:seek("set", math.max(size - TAIL_BYTES, 0))
  local tail = "\n" .. file:read "a"
  local line = tail:match '.*\n({"type":"cost%-state"[^\n]*)\n'
  if not line then return nil, 0 end
  local state = json.try_decode(line) or {}
  return line, state.totalCostUSD or 0
end

--- A cost-state line for a CLI that was killed before it wrote one.
---@param id string The conversation's id.
---@param spent { total: number, model_usage?: table }
---@param previous? string The previous cost-state line, whose other figures are carried over.
---@return string
function M.state_line(id, spent, previous)
  local defaults = {
    totalAPIDuration = 0,
    totalAPIDurationWithoutRetries = 0,
    totalToolDuration = 0,
    totalLinesAdded = 0,
    totalLinesRemoved = 0,
    totalDuration = 0,
    startTime = math.floor(format.seconds(text.timestamp()) * 1000),
  }
  local current = {
    type = "cost-state",
    sessionId = id,
    totalCostUSD = spent.total,
    modelUsage = spent.model_usage or {},
  }
  return format.line(tables.merge(defaults, json.try_decode(previous or ""), current))
end

--- A cost-state line, and its place in the transcript.
---@class luagent.CostState
---@field total number
---@field time number The time of the last message before it.
---@field messages_before integer

--- The messages and running totals of one transcript, in order.
---@class luagent.CostHistory
---@field messages { uuid: string, time: number }[]
---@field uuids table<string, true> The uuids of `messages`.
---@field states luagent.CostState[]

---@param lines string[]
---@return luagent.CostHistory
local function history_of(lines)
  local history = { messages = {}, uuids = {}, states = {} }
  local time = 0
  for _, line in ipairs(lines) do
    local entry = format.entry(line) or {}
    if format.is_message(entry) and entry.uuid then
      time = format.seconds(entry.timestamp) or time
      table.insert(history.messages, { uuid = entry.uuid, time = time })
      history.uuids[entry.uuid] = true
    elseif entry.type == "cost-state" and type(entry.totalCostUSD) == "number" then
      table.insert(history.states, { total = entry.totalCostUSD, time = time, messages_before = #history.messages })
    end
  end
  return history
end

--- How many of a conversation's first messages are also in another conversation.
---@param history luagent.CostHistory
---@param other luagent.CostHistory
---@return integer
local function count_shared(history, other)
  for position, message in ipairs(history.messages) do
    if not other.uuids[message.uuid] then return position - 1 end
  end
  return #history.messages
end

--- Where a fork left its parent.
---@class luagent.ForkPoint
---@field shared integer How many messages the fork copied.
---@field total number The parent's total at that time.

--- Returns nil if `fork` is not a fork of `parent`.
---@param fork luagent.CostHistory
---@param parent luagent.CostHistory
---@return luagent.ForkPoint?
local function fork_point(fork, parent)
  local shared = count_shared(fork, parent)
  local first_own_message = fork.messages[shared + 1]
  local first_state = fork.states[1]
  if not (first_own_message and first_state) then return nil end
  -- A fork has no cost-state line among the messages that it copied.
  if first_state.messages_before <= shared then return nil end

  local total
  for _, state in ipairs(parent.states) do
    if state.time <= first_own_message.time and state.total <= first_state.total then total = state.total end
  end
  if not total then return nil end
  return { shared = shared, total = total }
end

--- The parent of a fork is the conversation that shares most messages with it. A sibling shares as many as the parent
--- does, but has spent more since, so the lower total wins a tie.
---@param point luagent.ForkPoint
---@param best luagent.ForkPoint
---@return boolean
local function is_likelier_parent(point, best)
  if point.shared ~= best.shared then return point.shared > best.shared end
  return point.total < best.total
end

--- For each conversation, the part of its total that it took over from another of them when it was forked.
---@param transcripts string[][] The lines of conversations whose running totals began at the same time.
---@return number[] dollars In the same order.
function M.inherited(transcripts)
  local histories = tables.map(transcripts, history_of)
  local inherited = {}
  for position, history in ipairs(histories) do
    local best = { shared = 0, total = 0 }
    for _, other in ipairs(histories) do
      local point = fork_point(history, other)
      if point and is_likelier_parent(point, best) then best = point end
    end
    inherited[position] = best.total
  end
  return inherited
end

return M
