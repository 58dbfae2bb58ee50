--- `agent.serve`: runs an agent file for another program, as a command hook of Claude Code or as an MCP server.
local lazy = require "luagent.base.lazy"

local command_hook = lazy "luagent.kit.serve.hook"
local installer = lazy "luagent.kit.serve.install"
local mcp_service = lazy "luagent.kit.serve.mcp"

---@class luagent.serve
local M = {}

--- Answers one event of Claude Code's, from stdin to stdout, as a command hook. A failure is written to stderr.
---@param path string An agent file.
---@param settings? { timeout?: number } Seconds for reading the event and the file; 30 by default.
---@return integer exit_code To exit with: 0 if it answered, 2 to block, and 1 for a failure that need not block.
function M.hook(path, settings)
  settings = settings or {}
  local ok, outcome = pcall(command_hook.run, path, settings.timeout)
  if ok then return outcome end
  -- The hook failed before it knew the event, or while it reported another failure, so it must block.
  io.stderr:write("luagent hook: ", tostring(outcome), "\n")
  return command_hook.BLOCK
end

--- Makes an agent file a command hook in a settings file. Raises an `options` error if the agent file or the settings
--- rule that out, `process` if Claude Code is too old, and `io` if the hook fails a trial run or a file cannot be used.
---@param path string An agent file.
---@param settings_path string A settings file of Claude Code, which is made if need be.
---@return string[] events The hook events that it is registered for.
function M.install(path, settings_path) return installer.install(path, settings_path) end

--- Takes out of a settings file what `install` added. Raises an `io` error if that file cannot be read or written.
---@param path string An agent file.
---@param settings_path string A settings file of Claude Code.
function M.uninstall(path, settings_path) installer.uninstall(path, settings_path) end

--- Checks a command hook in a settings file, if it is one that `install` wrote. Raises as `install` does.
---@param command string The hook's command.
---@param settings_path string The settings file that has it.
---@return string? problem Nil if nothing is wrong, or the hook is not ours.
function M.check(command, settings_path) return installer.check(command, settings_path) end

--- Serves an agent file's tools and resources to an MCP client on stdin and stdout, until the input ends.
--- Raises an `options` error if the file has no such server, and the connection's error if that fails.
---@param path string An agent file.
---@param settings? { server?: string } Serve only this one of its servers.
function M.mcp(path, settings)
  settings = settings or {}
  mcp_service(path, settings.server)
end

return M
