--- Finds the Claude Code CLI, and says if it is too old.
local environment = require "luagent.system.environment"
local errors = require "luagent.base.errors"
local lazy = require "luagent.base.lazy"
local tables = require "luagent.base.tables"

local exec = lazy "luagent.system.exec"

local M = {}

--- The oldest version that luagent works with.
M.OLDEST = "2.1.328"

local VERSION_SECONDS = 20

--- How a CLI is started, short of its flags.
---@class luagent.CliProgram
---@field argv string[]
---@field env luagent.Env Its whole environment.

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

---@param version string
---@param other string
---@return boolean
function M.is_older(version, other)
  local function sortable(dotted)
    return (dotted:gsub("%d+", function(number) return ("%08d"):format(number) end))
  end
  return sortable(version) < sortable(other)
end

--- Nil if the program does not say.
---@param program luagent.CliProgram
---@return string?
function M.version_of(program)
  local argv = tables.join(program.argv, { "--version" })
  local ok, ran = pcall(exec, argv, { env = program.env, clear_env = true, timeout = VERSION_SECONDS })
  return ok and ran.stdout:match "%d+%.%d+%.%d+" or nil
end

--- The error for a version that is too old.
---@param version? string
---@return luagent.Error?
function M.version_error(version)
  if not (version and M.is_older(version, M.OLDEST)) then return nil end
  local message = "Claude Code is at version %s, and luagent needs %s or later; run `claude update`"
  return errors.new("process", message:format(version, M.OLDEST), { version = version })
end

return M
