--- `agent.serve`: an agent file at work outside our own runtime.
local lazy = require "luagent.base.lazy"

local command_hook = lazy "luagent.kit.serve.hook"
local installer = lazy "luagent.kit.serve.install"
local mcp_service = lazy "luagent.kit.serve.mcp"

---@class luagent.serve
local M = {}

--- Answers one event of Claude Code's, from stdin to stdout, as a command hook. Returns the exit code.
---@param path string An agent file.
---@param settings? { timeout?: number } Seconds for reading the event and the file; 30 by default.
---@return integer
function M.hook(path, settings)
  local ok, code = pcall(command_hook.run, path, (settings or {}).timeout)
  if ok then return code end
  -- It failed before it knew the event, or while it reported another failure. Only 2 blocks.
  io.stderr:write("luagent hook: ", tostring(code), "\n")
  return 2
end

--- Makes an agent file a command hook in a settings file. Returns the events that it is registered for.
---@param path string
---@param settings_path string
---@return string[]
function M.install(path, settings_path) return installer.install(path, settings_path) end

--- Takes an agent file out of a settings file again.
---@param path string
---@param settings_path string
function M.uninstall(path, settings_path) installer.uninstall(path, settings_path) end

--- What is wrong with a command hook in a settings file, if it is one that `install` wrote.
---@param command string
---@param settings_path string
---@return string?
function M.check(command, settings_path) return installer.check(command, settings_path) end

--- Serves an agent file's tools and resources to an MCP client on stdin and stdout, until the input ends.
---@param path string
---@param settings? { server?: string } Only this one of its servers.
function M.mcp(path, settings) mcp_service(path, (settings or {}).server) end

return M
