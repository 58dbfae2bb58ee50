--- Finds the Claude Code CLI, and says if it is too old.
local environment = require "luagent.system.environment"
local errors = require "luagent.base.errors"
local lazy = require "luagent.base.lazy"
local tables = require "luagent.base.tables"

local exec = lazy "luagent.system.exec"

local M = {}

--- The oldest version of Claude Code that luagent works with.
---@type string
M.OLDEST = "2.1.328"

local VERSION_TIMEOUT_SECONDS = 20

--- How a CLI is started, apart from its flags.
---@class luagent.CliProgram
---@field argv string[] The program, and the arguments that come before the flags.
---@field env luagent.Env Its whole environment.

-- Where the CLI installs itself: under the home folder, or absolute.
local INSTALL_FOLDERS =
  { ".local/bin", ".claude/local", ".npm-global/bin", "node_modules/.bin", ".yarn/bin", "/usr/local/bin" }

local NOT_INSTALLED = "the Claude Code CLI is not installed: run `npm install -g @anthropic-ai/claude-code`,"
  .. " or say where it is with cli_path or $LUAGENT_CLI"

---@param name string A path, or a name to look for on PATH.
---@return string? path
local function find_program(name)
  local path = environment.which(name, os.getenv "PATH")
  if path and environment.is_program(path) then return path end
  return nil
end

--- The program that the user has named. Raises `cli_not_found` if there is none.
---@param name string
---@param source string Where it was named, for the error.
---@return string path
local function find_named(name, source)
  local path = find_program(name)
  if not path then errors.raise("cli_not_found", "%s is %s, which is not a program", source, name) end
  return path --[[@as string]]
end

---@return string? path
local function find_in_install_folders()
  local home = os.getenv "HOME" or ""
  for _, folder in ipairs(INSTALL_FOLDERS) do
    local is_absolute = folder:sub(1, 1) == "/"
    local path = ("%s/%s/claude"):format(is_absolute and "" or home, folder)
    if environment.is_program(path) then return path end
  end
  return nil
end

--- The CLI's absolute path: from `cli_path`, $LUAGENT_CLI, PATH or the install folders, in that order. Raises
--- `cli_not_found` if there is none.
---@param cli_path? string
---@return string
function M.find(cli_path)
  if cli_path then return find_named(cli_path, "cli_path") end
  local from_env = os.getenv "LUAGENT_CLI"
  if from_env and from_env ~= "" then return find_named(from_env, "$LUAGENT_CLI") end

  local path = find_program "claude" or find_in_install_folders()
  if not path then errors.raise("cli_not_found", "%s", NOT_INSTALLED) end
  return path --[[@as string]]
end

--- A version with its numbers padded with zeros, so that versions compare as strings.
---@param version string
---@return string
local function sortable(version)
  return (version:gsub("%d+", function(number) return ("%08d"):format(number) end))
end

--- Whether `version` is older than `other`.
---@param version string
---@param other string
---@return boolean
function M.is_older(version, other) return sortable(version) < sortable(other) end

--- Asks a CLI for its version.
---@param program luagent.CliProgram
---@return string? version Nil if it does not say.
function M.version_of(program)
  local argv = tables.join(program.argv, { "--version" })
  local ok, result = pcall(exec, argv, { env = program.env, clear_env = true, timeout = VERSION_TIMEOUT_SECONDS })
  if not ok then return nil end
  return result.stdout:match "%d+%.%d+%.%d+"
end

--- The error for a version that is too old.
---@param version? string
---@return luagent.Error? error Nil if the version is new enough, or not known.
function M.version_error(version)
  if not version or not M.is_older(version, M.OLDEST) then return nil end
  local message = "Claude Code is at version %s, and luagent needs %s or later; run `claude update`"
  return errors.new("process", message:format(version, M.OLDEST), { version = version })
end

return M
