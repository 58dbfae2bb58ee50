--- What stored conversations cost. The CLI writes a running total, in a cost-state line, each time that it exits.
local files = require "luagent.system.files"
local format = require "luagent.store.format"
local json = require "luagent.base.json"
local tables = require "luagent.base.tables"
local text = require "luagent.base.text"

local M = {}

local TAIL_BYTES = 64 << 10

--- The last cost-state line near the end of a transcript, and its total.
---@param path string
---@return string?, number
function M.last_state(path)
  local file <close> = files.must(io.open(path, "rb"))
  file:seek("set", math.max(file:seek "end" - TAIL_BYTES, 0))
  local line = ("\n" .. file:read "a"):match '.*\n({"type":"cost%-state"[^\n]*)\n'
  return line, (json.try_decode(line or "") or {}).totalCostUSD or 0
end

--- A cost-state line for a CLI that was killed before it wrote one.
---@param id string
---@param spent { total: number, model_usage?: table }
---@param previous? string The one before it.
---@return string
function M.state_line(id, spent, previous)
  local blank = {
    totalAPIDuration = 0,
    totalAPIDurationWithoutRetries = 0,
    totalToolDuration = 0,
    totalLinesAdded = 0,
    totalLinesRemoved = 0,
    totalDuration = 0,
    startTime = math.floor(format.seconds(text.timestamp()) * 1000),
  }
  local now = { type = "cost-state", sessionId = id, totalCostUSD = spent.total, modelUsage = spent.model_usage or {} }
  return format.line(tables.merge(blank, json.try_decode(previous or ""), now))
end

---@class luagent.CostHistory
---@field messages { uuid: string, time: number }[]
---@field has table<string, true> Their uuids.
---@field states { total: number, time: number, messages: integer }[] Each with when it came, and after how many messages.

---@param lines string[]
---@return luagent.CostHistory
local function history_of(lines)
  local history = { messages = {}, has = {}, states = {} }
  local time = 0
  for _, line in ipairs(lines) do
    local entry = format.entry(line) or {}
    if (entry.type == "user" or entry.type == "assistant") and entry.uuid then
      time = format.seconds(entry.timestamp) or time
      table.insert(history.messages, { uuid = entry.uuid, time = time })
      history.has[entry.uuid] = true
    elseif entry.type == "cost-state" and type(entry.totalCostUSD) == "number" then
      table.insert(history.states, { total = entry.totalCostUSD, time = time, messages = #history.messages })
    end
  end
  return history
end

--- How many messages a conversation has from another, and that one's total when they parted. Nothing if it is no
--- fork of the other: a fork has no cost-state among the messages that it copied.
---@param fork luagent.CostHistory
---@param parent luagent.CostHistory
---@return integer?, number?
local function parting(fork, parent)
  local shared = 0
  while fork.messages[shared + 1] and parent.has[fork.messages[shared + 1].uuid] do
    shared = shared + 1
  end
  local first_own, first_state = fork.messages[shared + 1], fork.states[1]
  if not (first_own and first_state) or first_state.messages <= shared then return nil end
  local total
  for _, state in ipairs(parent.states) do
    if state.time <= first_own.time and state.total <= first_state.total then total = state.total end
  end
  return total and shared, total
end

--- For each of some conversations whose totals have one origin, the part of its total that it took over from another.
---@param transcripts string[][]
---@return number[]
function M.inherited(transcripts)
  local histories = tables.map(transcripts, history_of)
  return tables.map(histories, function(fork)
    local most_shared, inherited = 0, 0
    for _, other in ipairs(histories) do
      local shared, total = parting(fork, other)
      -- A sibling shares as much as the parent does, but has spent more since.
      local is_closer = shared and (shared > most_shared or shared == most_shared and total < inherited)
      if is_closer then
        most_shared = shared --[[@as integer]]
        inherited = total --[[@as number]]
      end
    end
    return inherited
  end)
end

return M
