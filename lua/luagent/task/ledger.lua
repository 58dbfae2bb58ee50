--- The ledger of cost. Each query has one, and its charges also go to the ledgers above it, such as its pool's.
local errors = require "luagent.base.errors"

local M = {}

---@class luagent.LedgerSettings
---@field parent? luagent.Ledger
---@field limit? number Dollars.
---@field owner? string Whose limit that is, for the error.
---@field sync? fun(ledger: luagent.Ledger): number For a limit that other machines share: what all have spent. It may wait.

---@class luagent.Ledger: luagent.LedgerSettings
---@field spent number Dollars.
---@field on_charge? fun(spent: number) Is given the new total after each charge.
local Ledger = {}
Ledger.__index = Ledger

---@param settings? luagent.LedgerSettings This table itself becomes the ledger.
---@return luagent.Ledger
function M.new(settings)
  local ledger = setmetatable(settings or {}, Ledger) --[[@as luagent.Ledger]]
  ledger.spent = 0
  return ledger
end

--- Adds a cost to this ledger, and to each above it.
---@param usd number
function Ledger:charge(usd)
  self.spent = self.spent + usd
  if self.on_charge then self.on_charge(self.spent) end
  if self.parent then self.parent:charge(usd) end
end

--- Whether this ledger, or one above it, has a limit.
---@return boolean
function Ledger:is_limited()
  if self.limit then return true end
  return self.parent ~= nil and self.parent:is_limited()
end

--- The error for a limit that has been reached, here or above; nil if a model call may begin.
---@return luagent.Error?
function Ledger:refusal()
  local spent = self.sync and self:sync() or self.spent
  if self.limit and spent >= self.limit then
    local message = ("%s has spent its budget of $%g"):format(self.owner, self.limit)
    return errors.new("budget", message, { owner = self.owner })
  end
  return self.parent and self.parent:refusal()
end

return M
