-- What specs share.
local agent = require "luagent"
local assert = require "luassert"
local files = require "luagent.system.files"
local mock = require "luagent.mock"
local tables = require "luagent.base.tables"
local uv = require "luv"

local h = { root = uv.cwd(), build = os.getenv "SPEC_BUILD", merge = tables.merge, read = files.read }
h.luagent = h.build .. "/luagent"
h.sanitized = h.build:find "san$" ~= nil
assert(os.getenv("LUAGENT_CLI"):find("/tools/node_modules/", 1, true), "specs run only the pinned CLI")

require "spec.support.coverage"

local cli_version

function h.cli_version()
  local cli = require "luagent.options.cli"
  cli_version = cli_version or cli.version_of { argv = { os.getenv "LUAGENT_CLI" }, env = { HOME = os.getenv "HOME" } }
  return cli_version
end

function h.cli_is_older_than(version) return require("luagent.options.cli").is_older(h.cli_version(), version) end

-- Runs a shell line in a folder, and returns its output.
function h.sh(folder, line)
  local env = { GIT_AUTHOR_NAME = "t", GIT_AUTHOR_EMAIL = "t@example.test" }
  env.GIT_COMMITTER_NAME, env.GIT_COMMITTER_EMAIL = env.GIT_AUTHOR_NAME, env.GIT_AUTHOR_EMAIL
  local ran = agent.exec({ "sh", "-ec", line }, { cwd = folder, env = env })
  assert(ran.ok, line .. ": " .. ran.stderr)
  return ran.stdout
end

-- Makes a folder a git checkout, with all that is in it committed.
function h.checkout(folder) h.sh(folder, "git init -q -b main; git add .; git commit -q --allow-empty -m start") end

function h.write(path, text)
  files.make_folder(files.parent(path))
  assert(io.open(path, "wb")):write(text):close()
  return path
end

-- A new folder with these files. The runner removes it.
function h.folder(contents)
  local folder = files.scratch_folder "case"
  for name, text in pairs(contents or {}) do
    h.write(folder .. "/" .. name, text)
  end
  return folder
end

function h.exists(path) return uv.fs_lstat(path) ~= nil end

function h.alive(pid)
  local ok, stat = pcall(files.read, ("/proc/%d/stat"):format(pid))
  return ok and not stat:find "%) Z"
end

function h.eventually(check, seconds)
  local deadline = agent.now() + (seconds or 20)
  while not check() do
    assert(agent.now() < deadline, "it did not happen in time")
    agent.sleep(0.02)
  end
end

function h.free_port()
  local socket = uv.new_tcp()
  socket:bind("127.0.0.1", 0)
  local port = socket:getsockname().port
  socket:close()
  return math.tointeger(port)
end

function h.contains(text, part)
  assert(tostring(text):find(part, 1, true), ("%q is not in: %s"):format(part, tostring(text):sub(1, 3000)))
end

function h.lacks(text, part)
  assert(not tostring(text):find(part, 1, true), ("%q is in: %s"):format(part, tostring(text):sub(1, 3000)))
end

-- Asserts that a call raises an error of this kind, with this in its message. Returns the error.
function h.raises(kind, part, fn, ...)
  local ok, err = pcall(fn, ...)
  assert(not ok, "nothing was raised")
  assert(agent.is_error(err, kind), ("wanted a %s error, got: %s"):format(kind, tostring(err)))
  h.contains(err.message, part)
  return err
end

function h.bash(command, more) return { tool = "Bash", input = tables.merge({ command = command }, more) } end

function h.subagent(prompt, more)
  return {
    tool = "Agent",
    input = tables.merge(
      { description = "help", prompt = prompt, subagent_type = "general-purpose", run_in_background = false },
      more
    ),
  }
end

function h.server(name, ...) return { [name] = agent.create_sdk_mcp_server { name = name, tools = { ... } } } end

-- A scratch folder, a scripted model, and options for the real CLI that use both.
local World = {}
World.__index = World

function h.world(script, contents, settings)
  return setmetatable({ dir = h.folder(contents), model = mock.start(script, settings), failures = {} }, World)
end

function World:options(options)
  local function on_error(failure) table.insert(self.failures, failure) end
  return tables.merge({ cwd = self.dir, mock = self.model, on_error = on_error, timeout = 45 }, options)
end

function World:run(options, prompt)
  self.messages = {}
  for msg in agent.query(prompt or "go", self:options(options)) do
    table.insert(self.messages, msg)
  end
  self.result = self.messages[#self.messages]
  return self.result
end

function World:session(options) return agent.session(self:options(options)) end

function World:has(name) return h.exists(self.dir .. "/" .. name) end

function World:read(name) return files.read(self.dir .. "/" .. name) end

-- The first tool result in the model's nth request; by default, the answer to its first call.
function World:told(n) return self.model.requests[n or 2].tool_results[1] end

function World:find(kind, subtype)
  for _, msg in ipairs(self.messages) do
    if msg.type == kind and (not subtype or msg.subtype == subtype) then return msg end
  end
end

function World:where() return { config_dir = self.model.home .. "/.claude" } end

function World:last_request() return self.model.requests[#self.model.requests] end

function World:user_settings(settings) h.write(self.model.home .. "/.claude/settings.json", agent.json.encode(settings)) end

-- Options that run the CLI as an ordinary user, which bypassPermissions needs.
function World:unprivileged(options)
  if uv.getuid() ~= 0 then return options end
  local cli = os.getenv "HOME" .. "/claude"
  if not h.exists(cli) then
    assert(uv.fs_link(os.getenv "LUAGENT_CLI", cli) or uv.fs_copyfile(os.getenv "LUAGENT_CLI", cli))
  end
  -- It fails if a CLI that is running removes a file meanwhile.
  h.eventually(function() return agent.exec({ "chown", "-R", "nobody", self.dir, self.model.home }).ok end)
  return tables.merge(options, { user = "nobody", cli_path = cli })
end

-- One tool call by the real CLI, and then "done".
function h.call(reply, options, contents)
  local world = h.world({ reply, "done" }, contents)
  world:run(options)
  return world
end

-- Options for a stand-in CLI that runs this Lua; see fake_cli.lua. Also returns the folder of its notes.
function h.fake(scenario, options)
  local folder = h.folder()
  local path = h.write(
    folder .. "/cli",
    ("#!/usr/bin/env lua5.4\nlocal cli = dofile %q\n%s\n"):format(h.root .. "/spec/support/fake_cli.lua", scenario)
  )
  uv.fs_chmod(path, tonumber("755", 8))
  return tables.merge(
    { cli_path = path, timeout = 45 },
    options,
    { env = tables.merge({ FAKE_FOLDER = folder }, (options or {}).env) }
  ),
    folder
end

-- Runs the built program. `model` is the source of a scripted model for --mock.
function h.program(args, settings, model)
  local mocked = model and { "--mock", h.write(h.folder() .. "/model.lua", model) }
  return agent.exec(tables.join({ h.luagent }, mocked, args), tables.merge({ timeout = 45 }, settings))
end

-- Collects what the runtime logs while a function runs.
function h.logs(level, fn)
  local log, lines = require "luagent.base.log", {}
  local sink = log.sink
  log.sink = function(_, text) table.insert(lines, text) end
  log.set_level(level)
  local ok, err = pcall(fn)
  log.sink = sink
  log.set_level "warn"
  if not ok then error(err, 0) end
  return table.concat(lines, "\n")
end

return h
