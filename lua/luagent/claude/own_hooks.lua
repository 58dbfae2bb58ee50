--- The callback ids of the hooks that the runtime registers for itself. A script's hooks have their
--- event's name as their id.
local M = {}

--- Checks the budget after each batch of tool calls, which is before the next model call.
M.BUDGET = "luagent:budget"

--- Runs after each call of an in-process tool, to put its PDFs back into its output. MCP has no block for a PDF.
M.DOCUMENTS = "luagent:documents"

--- Validates structured output before the CLI takes it, if the CLI was given a looser schema than the script's.
M.OUTPUT = "luagent:output"

--- Whether a callback id is one of these.
---@param callback_id any
---@return boolean
function M.has(callback_id) return tostring(callback_id):find "^luagent:" ~= nil end

return M
