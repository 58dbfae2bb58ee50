--- `agent.remote`: values for the `command` option, which run the CLI somewhere else.
local errors = require "luagent.base.errors"
local tables = require "luagent.base.tables"
local text = require "luagent.base.text"
local typecheck = require "luagent.base.typecheck"

---@class luagent.remote
local M = {}

--- Quotes one word for a POSIX shell.
M.quote = text.quote

-- Reads one line, which is a script with its newlines and backslashes escaped, and runs it. The rest of the
-- input is then the CLI's. So no variable, which may be a key, is on any command line, here or there.
local BOOTSTRAP = [[IFS= read -r line && eval "$(printf %b "$line")"]]

---@param launch luagent.CommandLaunch
---@return string
local function script(launch)
  local steps = { launch.cwd and "cd -- " .. M.quote(launch.cwd) }
  for _, name in ipairs(tables.keys(launch.env)) do
    if not name:find "^[%a_][%w_]*$" then
      errors.raise("options", "a shell cannot pass on a variable named %q", name)
    end
    local value = launch.env[name]
    steps[#steps + 1] = value and ("export %s=%s"):format(name, M.quote(value)) or "unset " .. name
  end
  steps[#steps + 1] = "exec " .. table.concat(tables.map(launch.argv, M.quote), " ")
  return (table.concat(steps, " && "):gsub("[\\\n]", { ["\\"] = "\\\\", ["\n"] = "\\n" }))
end

--- Runs the CLI through a command that takes a program and its arguments, and passes stdin on, such as
--- `{ "docker", "exec", "-i", NAME }` or `{ "kubectl", "exec", "-i", POD, "--" }`.
---@param prefix string[]
---@return luagent.Command
function M.exec(prefix)
  typecheck.check(prefix, "string[]", "the command")
  return function(launch)
    return tables.merge(tables.join(prefix, { "sh", "-c", BOOTSTRAP }), { stdin = script(launch) })
  end
end

--- Runs the CLI on another machine. ssh must be able to connect without asking anything.
---@param destination string
---@param ssh_args? string[]
---@return luagent.Command
function M.ssh(destination, ssh_args)
  typecheck.check(destination, "string", "the destination")
  local argv = tables.join(
    { "ssh", "-T", "-o", "BatchMode=yes" },
    ssh_args,
    { "--", destination, "sh -c " .. M.quote(BOOTSTRAP) }
  )
  return function(launch) return tables.merge(argv, { stdin = script(launch) }) end
end

return M
