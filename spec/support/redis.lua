-- A real redis-server on loopback, with a password and the persistence that the docs ask for.
local agent = require "luagent"

local Server = {}
Server.__index = Server

function Server:start()
  local argv = {
    "redis-server",
    "--bind",
    "127.0.0.1",
    "--port",
    tostring(self.port),
    "--requirepass",
    "p@ss hunter2",
    "--save",
    "",
    "--appendonly",
    "yes",
    "--appendfsync",
    "always",
    table.unpack(self.more),
  }
  local ready
  self.task = agent.spawn(agent.exec, argv, {
    cwd = self.dir,
    on_start = function(pid) self.pid = pid end,
    on_output = function(text) ready = ready or text:find "Ready to accept" end,
  })
  for _ = 1, 1000 do
    if ready then return end
    agent.sleep(0.02)
  end
  error "redis-server did not start"
end

function Server:kill()
  require("luv").kill(self.pid, "sigkill")
  self.task:await()
end
Server.__close = Server.kill

function Server:call(...)
  local client = require("luagent.system.redis").open(self.url, 5)
  local reply = client:call { ... }
  client:close()
  return reply
end

-- `more` are further arguments for the server.
return function(dir, port, more)
  local url = ("redis://:p%%40ss%%20hunter2@127.0.0.1:%d/q"):format(port)
  local self = setmetatable({ dir = dir, port = port, url = url, more = more or {} }, Server)
  self:start()
  return self
end
