--- The jobs of one `each` loop of a local pool, each in a task of its own.
local jobs = require "luagent.pool.jobs"
local ledgers = require "luagent.task.ledger"
local tables = require "luagent.base.tables"
local task = require "luagent.task"

local M = {}

---@class luagent.LocalRunner: luagent.Runner
---@field pool luagent.Pool
---@field reader luagent.Task The task that runs the loop.
---@field narrow? fun() Takes back the extra process of a loop that runs within one of the pool's jobs.
---@field running table<luagent.Task, true>
---@field outcomes luagent.Outcome[] Those that have not been taken.
---@field has_outcome luagent.Signal
---@field halted_by? luagent.Error
local Runner = {}
Runner.__index = Runner

---@param pool luagent.Pool
---@return luagent.LocalRunner
function M.new(pool)
  return setmetatable({
    room = pool.settings.size * 2,
    pool = pool,
    reader = task.current(),
    narrow = pool:widen_if_nested(),
    running = {},
    outcomes = {},
    has_outcome = {},
  }, Runner)
end

function Runner:settle(outcome)
  table.insert(self.outcomes, outcome)
  task.notify(self.has_outcome)
end

function Runner:add(job, index)
  local function on_done(ended)
    self.running[ended] = nil
    local outcome = ended.ok and ended.value or jobs.unstarted(job, index, ended.error)
    self:settle(tables.merge(outcome, { index = index }))
  end
  local run = {
    ledger = ledgers.new { parent = self.pool.ledger },
    nested = self.narrow ~= nil,
    halted = function() return self.halted_by end,
  }
  local fields = { origin = self.reader.origin, asker = self.reader, on_done = on_done }
  local started = task.start(fields, self.pool.attempt, self.pool, job, run)
  if not started.done then self.running[started] = true end
end

function Runner:take()
  while not self.outcomes[1] do
    task.wait(self.has_outcome)
  end
  return table.remove(self.outcomes, 1)
end

function Runner:halt(err) self.halted_by = err end

function Runner:close()
  for each in pairs(self.running) do
    each:cancel()
  end
  while next(self.running) do
    task.shield(task.wait, self.has_outcome)
  end
  if self.narrow then self.narrow() end
end

return M
