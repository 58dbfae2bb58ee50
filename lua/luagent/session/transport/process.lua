--- The usual transport: a CLI process, on this machine or behind the `command` option. The connection does all the I/O.
local cli = require "luagent.options.cli"
local core = require "luagent.core"
local environment = require "luagent.system.environment"
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"

local M = {}

---@class luagent.ProcessTransport: luagent.Transport
---@field preamble? string A line that the command reads before the CLI starts.
local Process = {}
Process.__index = Process

---@param connection luagent.Connection
function Process:attach(connection)
  if self.preamble then connection.native:write(self.preamble) end
end

function Process.on_exit(_, exit) return exit end

function Process.on_line() end

function Process.on_timeout() end

function Process.leave_out() end

function Process.before_close() end

function Process.after_close() end

--- The `command` option says how to start the CLI.
---@param request luagent.TransportRequest
---@return table
local function by_command(request)
  local options, inherited = request.options, request.environment.inherited
  local line = options.command {
    argv = tables.join({ options.cli_path or "claude" }, options.executable_args, request.launch.flags),
    env = tables.merge(request.environment.forwarded, request.launch.vars),
    cwd = options.cwd,
  }
  local argv = type(line) == "table" and tables.join(line) or line
  typecheck.check(argv, "string[]", "what `command` returned")
  local file = environment.which(argv[1] or "", inherited.PATH)
  if not file then errors.raise("cli_not_found", "`command` runs %s, which is not on PATH", argv[1]) end
  return { settings = { file = file, argv = argv, env = environment.list(inherited) }, preamble = line.stdin }
end

---@param request luagent.TransportRequest
---@return table
local function on_this_machine(request)
  local options = request.options
  local settings = { cwd = options.cwd and files.absolute(options.cwd) }
  if settings.cwd and files.kind(settings.cwd) ~= "directory" then
    errors.raise("options", "cwd is %s, which is not a folder", options.cwd)
  end
  if options.user then
    local uid, gid = core.user(options.user)
    if not uid then errors.raise("options", "there is no user %s", options.user) end
    settings.uid = uid
    settings.gid = gid
  end
  settings.file = cli.find(options.cli_path)
  local program = {
    argv = tables.join({ settings.file }, options.executable_args),
    env = tables.merge(request.environment.inherited, { PWD = settings.cwd }, request.launch.vars),
  }
  settings.argv = tables.join(program.argv, request.launch.flags)
  settings.env = environment.list(program.env)
  return { settings = settings, program = program }
end

--- Raises if the CLI cannot be found.
---@param request luagent.TransportRequest
---@return luagent.ProcessTransport
function M.new(request)
  local self = request.options.command and by_command(request) or on_this_machine(request)
  self.has_cli = true
  self.is_repeatable = false
  return setmetatable(self, Process)
end

return M
