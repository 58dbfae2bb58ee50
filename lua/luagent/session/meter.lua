--- Counts what a CLI process spends, as each model call ends, and says when a budget forbids the next call.
---
--- The CLI prices each call and keeps a running total, which /clear resets and a resumed conversation brings along.
--- It reports that total unasked only with a result, so the meter asks for it after each reply of the model's.
local errors = require "luagent.base.errors"
local task = require "luagent.task"

local M = {}

-- A reply is priced at the end of its stream, which may be long after its first block. The meter asks again
-- until then, at intervals that grow between these.
local FIRST_PAUSE = 0.05
local LONGEST_PAUSE = 1

---@class luagent.Meter
---@field connection luagent.Connection
---@field charge fun(usd: number)
---@field total number The CLI's running total.
---@field model_usage? table The same, by model.
---@field session_id? string The conversation that the total is of.
---@field results integer How many have come. A reading from before one is out of date.
---@field watching boolean Whether it asks after each reply.
---@field watcher? luagent.Task
---@field reply_unpriced? boolean
local Meter = {}
Meter.__index = Meter

---@param settings { connection: luagent.Connection, charge: fun(usd: number), watching: boolean }
---@return luagent.Meter
function M.new(settings)
  local meter = setmetatable(settings, Meter) --[[@as luagent.Meter]]
  meter.total = 0
  meter.results = 0
  return meter
end

--- Takes the totals that a resumed conversation has brought along. They were charged when they were spent.
---@param usage { total_cost_usd?: number, model_usage?: table }
function Meter:begin_with(usage)
  self.total = usage.total_cost_usd or 0
  self.model_usage = usage.model_usage
end

---@param total number
---@param charge? fun(usd: number) In place of the usual one.
function Meter:advance_to(total, charge)
  if total <= self.total then return end
  local cost = total - self.total
  self.total = total
  charge = charge or self.charge
  charge(cost)
end

--- Asks the CLI for its total. Returns whether that has grown.
---@return boolean
function Meter:read()
  local before, results = self.total, self.results
  local reply = self.connection:request("get_usage", { skip_behaviors = true })
  -- On a subscription the CLI would fetch the plan's limits for each reading, and no money is at stake.
  if reply.rate_limits_available then self.watching = false end
  if self.results ~= results or not reply.session then return false end
  self.model_usage = reply.session.model_usage
  self:advance_to(reply.session.total_cost_usd or 0)
  return self.total > before
end

function Meter:watch()
  local pause = FIRST_PAUSE
  while self.reply_unpriced and self.watching do
    self.reply_unpriced = false
    local results = self.results
    local ok, grown = pcall(self.read, self)
    if not ok then return end
    if not grown and self.results == results then self.reply_unpriced = true end
    if self.reply_unpriced then task.sleep(pause) end
    pause = grown and FIRST_PAUSE or math.min(pause * 2, LONGEST_PAUSE)
  end
end

--- The model has sent a block of a reply, in a turn that goes on.
function Meter:on_reply()
  self.reply_unpriced = true
  local is_watched = self.watcher and not self.watcher.done
  if self.watching and not is_watched then self.watcher = task.start({}, self.watch, self) end
end

--- Returns what was spent since the last reading.
---@param result table
---@param charge? fun(usd: number) In place of the usual one.
---@return number
function Meter:on_result(result, charge)
  local is_new_conversation = self.session_id ~= nil and self.session_id ~= result.session_id
  if is_new_conversation or result.local_command == "clear" then self.total = 0 end
  local before = self.total
  self.session_id = result.session_id
  self.model_usage = result.modelUsage
  self.results = self.results + 1
  self.reply_unpriced = false
  self:advance_to(result.total_cost_usd or 0, charge)
  return self.total - before
end

--- The error for a conversation that has cost all that it may.
---@param limit? number
---@return luagent.Error?
function Meter:refusal(limit)
  if not limit or self.total < limit then return nil end
  return errors.new("budget", ("the conversation has cost $%g, and max_budget_usd is $%g"):format(self.total, limit))
end

function Meter:close()
  if self.watcher then self.watcher:cancel() end
end

return M
