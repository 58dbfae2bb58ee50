--- Finds the Claude Code CLI.
local environment = require "luagent.environment"
local errors = require "luagent.errors"

local M = {}

--- The version that the specs run against, and the oldest that luagent works with.
M.TESTED = "2.1.328"

-- Under the home folder, or absolute.
local usual = { ".local/bin", ".claude/local", ".npm-global/bin", "node_modules/.bin", ".yarn/bin", "/usr/local/bin" }

--- Its absolute path, or a `cli_not_found` error.
---@param cli_path? string
---@return string
function M.find(cli_path)
  local from_env = os.getenv "LUAGENT_CLI" ~= "" and os.getenv "LUAGENT_CLI" or nil
  local named = cli_path or from_env
  local found = environment.which(named or "claude", os.getenv "PATH")
  if found and environment.is_program(found) then return found end
  if named then
    errors.raise("cli_not_found", "%s is %s, which is not a program", cli_path and "cli_path" or "$LUAGENT_CLI", named)
  end
  for _, folder in ipairs(usual) do
    found = ("%s/%s/claude"):format(folder:sub(1, 1) == "/" and "" or os.getenv "HOME" or "", folder)
    if environment.is_program(found) then return found end
  end
  error(
    errors.new(
      "cli_not_found",
      "the Claude Code CLI is not installed: run `npm install -g @anthropic-ai/claude-code`,"
        .. " or say where it is with cli_path or $LUAGENT_CLI"
    ),
    0
  )
end

return M
