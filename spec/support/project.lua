-- A scratch git repository in which the built program runs, with the real CLI and a scripted model.
local agent = require "luagent"
local h = require "spec.support.helpers"

local Project = {}
Project.__index = Project

function Project:git(...)
  return agent.project.git({ "-c", "user.name=t", "-c", "user.email=t@example.test", ... }, { cwd = self.dir })
end

function Project:write(name, text) return h.write(self.dir .. "/" .. name, text) end

function Project:read(name) return h.read(self.dir .. "/" .. name) end

function Project:has(name) return h.exists(self.dir .. "/" .. name) end

-- The program's whole environment: the model's, so that it reaches nothing else.
function Project:env(more) return h.merge(self.model.env, { LUAGENT_CLI = os.getenv "LUAGENT_CLI" }, more) end

function Project:run(args, settings)
  local ran =
    h.program(args, h.merge({ cwd = self.dir, clear_env = true }, settings, { env = self:env((settings or {}).env) }))
  ran.json = agent.json.try_decode(ran.stdout)
  return ran
end

-- Asserts the exit code, and that stderr has this.
function Project:fails(code, part, args, settings)
  local ran = self:run(args, settings)
  h.contains(ran.stderr, part)
  h.lacks(ran.stderr, "stack traceback")
  assert(ran.code == code, ("exit %d: %s"):format(ran.code, ran.stderr))
  return ran
end

-- Starts the program as a task, with its `pid`.
function Project:start(args, settings)
  local pid
  local running = agent.spawn(
    self.run,
    self,
    args,
    h.merge({ timeout = 600, on_start = function(started) pid = started end }, settings)
  )
  h.eventually(function() return pid end)
  running.pid = pid
  return running
end

return function(script, contents, no_git)
  local self = setmetatable({ dir = h.folder(contents), model = require("luagent.mock").start(script or {}) }, Project)
  if no_git then return self end
  self:git "init"
  self:git("add", ".")
  self:git("commit", "--allow-empty", "-m", "start")
  return self
end
