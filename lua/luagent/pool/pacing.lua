--- The pauses that hold back all of a pool's jobs: after a rate limit, and until a usage limit resets.
local core = require "luagent.core"
local log = require "luagent.base.log"
local task = require "luagent.task"

local M = {}

local LONGEST_BACK_OFF = 60

---@class luagent.Pacing
---@field paused_until number
---@field next_back_off number Seconds. It doubles with each failure, until a job succeeds.
---@field is_ended? boolean The pool has closed, so nobody waits any more.
local Pacing = {}
Pacing.__index = Pacing

---@return luagent.Pacing
function M.new() return setmetatable({ paused_until = 0, next_back_off = 1 }, Pacing) end

---@return boolean
function Pacing:is_paused() return core.now() < self.paused_until end

function Pacing:wait()
  while self:is_paused() and not self.is_ended do
    task.sleep(math.min(self.paused_until - core.now(), 1))
  end
end

---@param seconds number
function Pacing:back_off(seconds)
  self.paused_until = math.max(self.paused_until, core.now() + math.min(seconds, LONGEST_BACK_OFF))
end

--- A CLI says that it will try the API again. If that is for a rate limit, other jobs wait as long as it does.
---@param notice table
function Pacing:on_retry(notice)
  local is_rate_limit = notice.error_status == 429 or notice.error_status == 529
  if is_rate_limit then self:back_off((notice.retry_delay_ms or 1000) / 1000) end
end

--- A job has failed in a way that may pass. Jobs that fail during one pause count as one failure.
function Pacing:on_passing_failure()
  if self:is_paused() then return end
  self:back_off(self.next_back_off)
  self.next_back_off = self.next_back_off * 2
end

function Pacing:on_success() self.next_back_off = 1 end

--- Pauses until a subscription's usage limit has reset.
---@param err luagent.Error With `resets_at`.
function Pacing:pause_until_reset(err)
  local resumes_at = core.now() + math.max(err.resets_at - os.time(), 0) + 1
  local is_news = resumes_at > self.paused_until + 5
  if is_news then log.warn("the pool is waiting: %s", err.message) end
  self.paused_until = math.max(self.paused_until, resumes_at)
end

return M
