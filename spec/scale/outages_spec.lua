-- A queue goes on when Redis is full or fails over, and its errors name their cause.
local agent = require "luagent"
local h = require "spec.support.helpers"

local ECHO = [[while true do
  local text = cli.prompt()
  cli.result(text:sub(1, 9), text == "/clear" and { local_command = "clear", session_id = cli.uuid })
end]]

local function redis(...) return require "spec.support.redis"(h.folder(), h.free_port(), ...) end

local function start_worker(server)
  local worker = agent.worker(h.fake(ECHO), { queue = server.url, size = 2, lease = 1 })
  return agent.spawn(worker.run, worker)
end

local function assert_all_done(outcomes, count)
  assert.equal(count, #outcomes)
  for _, outcome in ipairs(outcomes) do
    assert(outcome.ok, outcome.error)
  end
end

it("jobs that do not fit into Redis at once all end, even if it is full before any worker starts", function()
  local server <close> = redis()
  local used = tonumber(server:call("INFO", "memory"):match "used_memory:(%d+)")
  server:call("CONFIG", "SET", "maxmemory", used + (2 << 20))
  local jobs = {}
  for i = 1, 40 do
    jobs[i] = i .. ("x"):rep(200000)
  end
  local pool <close> = agent.pool(nil, { queue = server.url })
  h.logs("warn", function()
    local running = agent.spawn(pool.map, pool, jobs)
    h.eventually(function() return server:call("INFO", "errorstats"):find "OOM" end)
    local _ <close> = start_worker(server)
    assert_all_done(agent.timeout(90, running.await, running), 40)
  end)
end)

it("a worker and a submitter go on after the server has been a replica", function()
  local server <close> = redis()
  local _ <close> = start_worker(server)
  local pool <close> = agent.pool(nil, { queue = server.url })
  local function connections() return tonumber(server:call("INFO", "stats"):match "total_connections_received:(%d+)") end
  local given = 0
  local function next_job()
    given = given + 1
    agent.sleep(0.2)
    return given <= 10 and "job" .. given or nil
  end
  h.logs("warn", function()
    local running = agent.spawn(pool.map, pool, next_job)
    h.eventually(function() return given == 3 end)
    local before = connections()
    server:call("REPLICAOF", "127.0.0.1", h.free_port())
    agent.sleep(1.5)
    -- They connect anew, as the name may lead to the new primary by now.
    assert.is_true(connections() > before + 6)
    server:call("REPLICAOF", "NO", "ONE")
    assert_all_done(agent.timeout(60, running.await, running), 10)
  end)
end)

describe("an error names its cause:", function()
  it("a database in place of a name", function()
    local server <close> = redis()
    h.raises("options", "write /NAME?db=3", agent.pool, nil, { queue = server.url:gsub("/q$", "/3") })
    agent.pool(nil, { queue = server.url:gsub("/q$", "/3?db=0") }):close()
  end)

  it("an ACL", function()
    local server <close> = redis()
    server:call("ACL", "SETUSER", "limited", "on", ">word", "~*", "+@all", "-xgroup")
    local worker = agent.worker(h.fake(ECHO), { queue = server.url:gsub("//.*@", "//limited:word@") })
    h.lacks(h.raises("io", "its ACL does not let", worker.run, worker).message, "NOGROUP")
  end)

  it("a cluster", function()
    local server <close> = redis { "--cluster-enabled", "yes", "--cluster-port", tostring(h.free_port()) }
    local pool <close> = agent.pool(nil, { queue = server.url })
    h.raises("io", "Redis Cluster", pool.run, pool, "job")
  end)
end)
