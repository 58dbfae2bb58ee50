--- Runs a command, with no shell, while other tasks go on.
local core = require "luagent.core"
local environment = require "luagent.system.environment"
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local typecheck = require "luagent.base.typecheck"

---@class luagent.ExecResult
---@field ok boolean Whether it exited with 0.
---@field code integer The exit code; after a signal, 128 and its number.
---@field signal? integer
---@field stdout string
---@field stderr string

local SETTINGS = typecheck.record("luagent.ExecSettings", {
  { "cwd", "string?", "The folder to run it in." },
  { "env", "luagent.Env?", "Laid over the current environment.", check = "table<string, string|false>" },
  { "clear_env", "boolean?", "Start from an empty environment." },
  { "stdin", "string?", "Otherwise stdin is empty." },
  { "timeout", "luagent.Seconds?", "Seconds; then it is stopped, and a `timeout` error raised." },
  { "max_output", "luagent.Count?", "Bytes, 256 MiB by default; past that, a `limit` error." },
  { "merge_stderr", "boolean?", "Send stderr to stdout, in the order written." },
  { "on_output", "fun(text: string, stream: 'stdout'|'stderr')?", "Takes output as it comes, in place of the result." },
  { "on_start", "fun(pid: integer)?", "Is given the command's process id." },
})

---@param argv string[]
---@param settings luagent.ExecSettings
---@param on_ready fun()
local function start(argv, settings, on_ready)
  local env = tables.merge(not settings.clear_env and environment.current() or nil, settings.env)
  if settings.cwd and files.kind(settings.cwd) ~= "directory" then
    errors.raise("io", "cannot run %s: there is no folder %s", argv[1], settings.cwd)
  end
  local program = argv[1]:find "/" and files.absolute(argv[1], files.absolute(settings.cwd or ".")) or argv[1]
  local file = environment.which(program, env.PATH or os.getenv "PATH")
  if not file then errors.raise("io", "cannot run %s: it is not on PATH", argv[1]) end
  local command, problem = core.exec({
    file = file,
    argv = argv,
    env = environment.list(env),
    cwd = settings.cwd,
    input = settings.stdin,
    merge_stderr = settings.merge_stderr,
  }, on_ready)
  if not command then errors.raise("io", "cannot run %s: %s", argv[1], problem) end
  return command
end

--- Raises only if the command cannot start or passes a limit: a failing exit code is a result.
---@param argv string[]
---@param settings? luagent.ExecSettings
---@return luagent.ExecResult
local function exec(argv, settings)
  typecheck.check(argv, "string[]", "the command")
  if not argv[1] then errors.raise("options", "the command is empty") end
  settings = typecheck.settings(settings, SETTINGS.fields, "exec's settings")
  local changed, code, signal = {}, nil, nil
  local command = start(argv, settings, function() task.notify(changed) end)
  local _ <close> = task.defer(function()
    command:stop()
    while not select(3, command:take()) do
      task.shield(task.wait, changed)
    end
    command:free()
  end)
  if settings.on_start then settings.on_start(command:pid()) end

  local output, room = { stdout = {}, stderr = {} }, settings.max_output or (256 << 20)
  local deliver = settings.on_output
    or function(text, stream)
      room = room - #text
      if room < 0 then errors.raise("limit", "%s wrote more than max_output allows", argv[1]) end
      table.insert(output[stream], text)
    end
  local deadline = settings.timeout and core.now() + settings.timeout
  while not code do
    local out, err
    out, err, code, signal = command:take()
    if out ~= "" then deliver(out, "stdout") end
    if err ~= "" then deliver(err, "stderr") end
    if not code and deadline and core.now() >= deadline then
      errors.raise("timeout", "%s did not end within %g s", argv[1], settings.timeout)
    end
    if not code and out == "" and err == "" then task.wait(changed, deadline) end
  end
  return {
    ok = code == 0,
    code = signal ~= 0 and 128 + signal or code,
    signal = signal ~= 0 and signal or nil,
    stdout = table.concat(output.stdout),
    stderr = table.concat(output.stderr),
  }
end

return exec
