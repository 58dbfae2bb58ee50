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
---@field code integer The exit code; after a signal, 128 plus the signal's number.
---@field signal? integer The signal that ended it, if one did.
---@field stdout string What it wrote to stdout; empty if `on_output` took that.
---@field stderr string What it wrote to stderr; empty with `on_output` or `merge_stderr`.

local DEFAULT_MAX_OUTPUT = 256 << 20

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

--- Starts a command, or raises an `io` error.
---@param argv string[]
---@param settings luagent.ExecSettings
---@param on_ready fun() Is called when the command has written something, or has ended.
---@return any command From `core.exec`.
local function start(argv, settings, on_ready)
  local inherited = settings.clear_env and {} or environment.current()
  local env = tables.merge(inherited, settings.env)
  if settings.cwd and files.kind(settings.cwd) ~= "directory" then
    errors.raise("io", "cannot run %s: there is no folder %s", argv[1], settings.cwd)
  end
  local program = argv[1]
  -- A relative path starts from the folder that the command runs in.
  if program:find "/" then program = files.absolute(program, files.absolute(settings.cwd or ".")) end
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

--- Stops a command if it still runs, waits for it to end, and frees it. This works in a cancelled task too.
---@param command any
---@param changed luagent.Signal
local function stop_and_free(command, changed)
  command:stop()
  while true do
    local _, _, code = command:take()
    if code then break end
    task.shield(task.wait, changed)
  end
  command:free()
end

--- Makes the `on_output` that is used by default. It keeps the output, and raises a `limit` error past a size.
---@param output { stdout: string[], stderr: string[] } Where the pieces go.
---@param program string For the error.
---@param max_bytes integer
---@return fun(text: string, stream: "stdout"|"stderr")
local function collector(output, program, max_bytes)
  local size = 0
  return function(text, stream)
    size = size + #text
    if size > max_bytes then errors.raise("limit", "%s wrote more than max_output allows", program) end
    table.insert(output[stream], text)
  end
end

--- Passes a command's output on until it ends.
---@param command any
---@param changed luagent.Signal
---@param on_output fun(text: string, stream: "stdout"|"stderr")
---@param deadline? number
---@return integer? code Nil if the deadline came first.
---@return integer? signal 0 if no signal ended it.
local function read_until_exit(command, changed, on_output, deadline)
  while true do
    local stdout, stderr, code, signal = command:take()
    if stdout ~= "" then on_output(stdout, "stdout") end
    if stderr ~= "" then on_output(stderr, "stderr") end
    if code then return code, signal end
    if deadline and core.now() >= deadline then return nil end
    -- If `on_output` ran, it may have waited and so missed a notification: look again first.
    if stdout == "" and stderr == "" then task.wait(changed, deadline) end
  end
end

--- Runs a command, with no shell, and waits for it to end while other tasks go on. A failing exit code is a result,
--- not an error. Raises `io` if the command cannot start, `timeout` after `timeout`, and `limit` past `max_output`.
---@param argv string[] The program and its arguments. A program with no slash is looked for on PATH.
---@param settings? luagent.ExecSettings
---@return luagent.ExecResult result How it ended, and what it wrote.
local function exec(argv, settings)
  typecheck.check(argv, "string[]", "the command")
  if not argv[1] then errors.raise("options", "the command is empty") end
  settings = typecheck.settings(settings, SETTINGS.fields, "exec's settings")

  local changed = {} ---@type luagent.Signal
  local command = start(argv, settings, function() task.notify(changed) end)
  local _ <close> = task.defer(function() stop_and_free(command, changed) end)
  if settings.on_start then settings.on_start(command:pid()) end

  local output = { stdout = {}, stderr = {} }
  local on_output = settings.on_output or collector(output, argv[1], settings.max_output or DEFAULT_MAX_OUTPUT)
  local deadline = settings.timeout and core.now() + settings.timeout
  local code, signal = read_until_exit(command, changed, on_output, deadline)
  if not code then errors.raise("timeout", "%s did not end within %g s", argv[1], settings.timeout) end

  local result = {
    ok = code == 0,
    code = code,
    stdout = table.concat(output.stdout),
    stderr = table.concat(output.stderr),
  }
  if signal ~= 0 then
    result.code = 128 + signal
    result.signal = signal
  end
  return result
end

return exec
