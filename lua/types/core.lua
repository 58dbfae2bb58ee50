---@meta luagent.core
-- The functions of the C core that are public.

---@class luagent.core
---@field [string] any
local M = {}

--- The version of luagent.
---@type string
M.version = ""

--- Seconds on a clock that never goes back.
---@return number
function M.now() end

--- A short digest of some text. It is not for secrets.
---@param text string
---@return string digest Sixteen hex digits.
function M.hash(text) end

return M
