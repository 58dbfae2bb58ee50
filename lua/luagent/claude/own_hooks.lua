--- The callback ids of the hooks that the runtime registers for itself. The script's are named after their events.
local M = {}

--- After each batch of tool calls, which is before the next model call.
M.BUDGET = "luagent:budget"

--- After each call of an in-process tool.
M.DOCUMENTS = "luagent:documents"

--- Before the CLI takes structured output, if it has been given a looser schema than the script's.
M.OUTPUT = "luagent:output"

---@param callback_id any
---@return boolean
function M.has(callback_id) return tostring(callback_id):find "^luagent:" ~= nil end

return M
