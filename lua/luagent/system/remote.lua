--- `agent.remote`: values for the `command` option, which run the CLI somewhere else.
local errors = require "luagent.base.errors"
local tables = require "luagent.base.tables"
local text = require "luagent.base.text"
local typecheck = require "luagent.base.typecheck"

---@class luagent.remote
local M = {}

--- Quotes one word for a POSIX shell.
---@type fun(word: string): string
M.quote = text.quote

-- Reads one line, which is a script with its newlines and backslashes escaped, and runs it. The rest of the
-- input is then the CLI's. So no variable, which may be a key, is on any command line, here or there.
local BOOTSTRAP = [[IFS= read -r line && eval "$(printf %b "$line")"]]

--- The line that BOOTSTRAP reads: a script that changes folder, sets the environment and runs the CLI.
---@param launch luagent.CommandLaunch
---@return string
local function launch_script(launch)
  local steps = {}
  if launch.cwd then steps[1] = "cd -- " .. M.quote(launch.cwd) end
  for _, name in ipairs(tables.keys(launch.env)) do
    if not name:find "^[%a_][%w_]*$" then
      errors.raise("options", "a shell cannot pass on a variable named %q", name)
    end
    local value = launch.env[name]
    if value then
      steps[#steps + 1] = ("export %s=%s"):format(name, M.quote(value))
    else
      steps[#steps + 1] = "unset " .. name
    end
  end
  steps[#steps + 1] = "exec " .. table.concat(tables.map(launch.argv, M.quote), " ")
  local script = table.concat(steps, " && ")
  return (script:gsub("[\\\n]", { ["\\"] = "\\\\", ["\n"] = "\\n" }))
end

--- Runs the CLI through a command that takes a program and its arguments, and passes stdin on, such as
--- `{ "docker", "exec", "-i", NAME }` or `{ "kubectl", "exec", "-i", POD, "--" }`.
---@param prefix string[] That command, up to where the program goes.
---@return luagent.Command command A value for the `command` option.
function M.exec(prefix)
  typecheck.check(prefix, "string[]", "the command")
  return function(launch)
    local argv = tables.join(prefix, { "sh", "-c", BOOTSTRAP })
    return tables.merge(argv, { stdin = launch_script(launch) })
  end
end

--- Runs the CLI on another machine. ssh must be able to connect without asking anything.
---@param destination string As ssh takes it, such as "user@host".
---@param ssh_args? string[] More options for ssh, such as `{ "-p", "2222" }`.
---@return luagent.Command command A value for the `command` option.
function M.ssh(destination, ssh_args)
  typecheck.check(destination, "string", "the destination")
  local argv = tables.join(
    { "ssh", "-T", "-o", "BatchMode=yes" },
    ssh_args,
    { "--", destination, "sh -c " .. M.quote(BOOTSTRAP) }
  )
  return function(launch) return tables.merge(argv, { stdin = launch_script(launch) }) end
end

return M
