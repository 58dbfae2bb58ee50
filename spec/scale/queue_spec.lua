local agent = require "luagent"
local h = require "spec.support.helpers"
local project = require "spec.support.project"
local uv = require "luv"

local function redis() return require "spec.support.redis"(h.folder(), h.free_port()) end

local function worker(p, server, ...)
  return p:start { "worker", "--queue", server.url, "--lease", "2", "--jobs", "1", "--json", ... }
end

local function stop(running, signal)
  uv.kill(running.pid, signal)
  return running:await()
end

it("200 jobs give 200 results, each once, though a worker, Redis and the submitter are all killed", function()
  local server <close> = redis()
  local lines, stuck = {}, nil
  for i = 1, 200 do
    lines[i] = "job " .. i
  end
  local p = project(function(request)
    if request.system:find "VICTIM" and #lines > 0 and request.prompt:find "%d%d" then stuck = request.prompt end
    return { text = "re: " .. request.prompt, delay = request.system:find "VICTIM" and stuck and 60 or 0 }
  end, { input = table.concat(lines, "\n"), ["victim.lua"] = 'return { tools = {}, system_prompt = "VICTIM" }' }, true)
  local victim, a, b = worker(p, server, "--agent", "victim.lua"), worker(p, server), worker(p, server)
  local args = { "batch", "input", "--prompt", "{{line}}", "--output", "out", "--queue", server.url }
  local function written() return p:has "out" and select(2, p:read("out"):gsub("\n", "")) or 0 end

  local submitter = p:start(args)
  h.eventually(function() return stuck end, 90)
  stop(victim, "sigkill")
  h.eventually(function() return written() >= 60 end, 90)
  server:kill()
  agent.sleep(1)
  server:start()
  h.eventually(function() return written() >= 110 end, 90)
  stop(submitter, "sigkill")
  local before = written()
  agent.sleep(1)
  local last = p:start(args):await()

  local rows, said = {}, last.stderr
  for line in p:read("out"):gmatch "[^\n]+" do
    local record = agent.json.decode(line)
    assert.same({ nil, "re: job " .. record.row }, { rows[record.row], record.text })
    rows[record.row] = record
  end
  assert.same(
    { true, 0, 200, 200, 2 },
    { before < 200, last.code, #rows, written(), rows[tonumber(stuck:match "%d+")].attempts }
  )
  for _, running in ipairs { a, b } do
    local ran = stop(running, "sigterm")
    assert.equal(0, ran.code)
    said = said .. ran.stderr
  end
  h.lacks(said, "hunter2")
  assert.is_true(#p.model.requests <= 204)
  assert.equal(0, server:call("XLEN", "luagent:{q}:jobs"))
  for _, key in ipairs(server:call("KEYS", "*:batch:*")) do
    assert.is_true(server:call("TTL", key) > 0)
  end
end)

describe("a queue", function()
  it("leaves a long job with its worker, which finishes it after SIGTERM", function()
    local server <close> = redis()
    local p = project({ { text = "slow", delay = 6 } }, nil, true)
    local workers = { worker(p, server), worker(p, server) }
    local pool <close> = agent.pool(nil, { queue = server.url })
    local running = agent.spawn(pool.map, pool, { "go" })
    h.eventually(function() return p.model.requests[1] end)
    agent.sleep(4.5)
    for _, ran in ipairs(agent.map(workers, function(each) return stop(each, "sigterm") end)) do
      assert.equal(0, ran.code)
    end
    local outcome = running:await()[1]
    assert.same({ "slow", 1, 1 }, { outcome.result.text, outcome.attempts, #p.model.requests })
  end)

  it("carries data and a schema, and nothing that could change the worker", function()
    local server <close> = redis()
    local p = project(function(request)
      if request.tools.StructuredOutput then return { tool = "StructuredOutput", input = { n = 1 } } end
      return request.step == 1
          and { tools = { { tool = "mcp__u__data" }, h.bash 'echo "[$LUAGENT_REDIS_PASSWORD]"', h.bash "touch x" } }
        or request.tool_results[1].text .. request.tool_results[2].text
    end, {
      ["a.lua"] = [[local agent = require "luagent"
      local tool = agent.tool("data", "", {}, function(_, ctx) return ctx.job.id .. ctx.job.data.k end)
      return { mcp_servers = { u = agent.create_sdk_mcp_server { name = "u", tools = { tool } } }, policy = agent.policy { allow = { "mcp__u", "Bash(echo *)" } } }]],
    }, true)
    server:call("XADD", "luagent:{q}:jobs", "*", "job", "junk")
    local _ <close> = p:start(
      { "worker", "--queue", server.url:gsub("//.*@", "//"), "--jobs", "1", "--agent", "a.lua" },
      { env = { LUAGENT_REDIS_PASSWORD = "p@ss hunter2" } }
    )
    local pool <close> = agent.pool(nil, { queue = server.url })
    local outcomes = pool:map {
      { id = "a", prompt = "go", data = { k = "v" } },
      { prompt = "go", schema = { type = "object" } },
      { prompt = "go", policy = {} },
    }
    assert.same(
      { "av[]", { n = 1 }, "options", false },
      { outcomes[1].result.text, outcomes[2].result.structured_output, outcomes[3].error.kind, p:has "x" }
    )
    for msg in pool:query { id = "b", prompt = "go", data = { k = "w" } } do
      assert.equal("bw[]", msg.text)
    end
    h.raises("options", "workers' own", agent.pool, { model = "x" }, { queue = server.url })
  end)

  it("ends a job that keeps failing as a failed row, and can be told not to retry", function()
    local server <close> = redis()
    local options = h.fake "cli.prompt() os.exit(9)"
    local working = agent.worker(options, { queue = server.url, size = 1 })
    local _ <close> = agent.spawn(working.run, working)
    for retries, attempts in pairs { [0] = 1, [2] = 3, [9] = 3 } do
      local pool <close> = agent.pool(nil, { queue = server.url, retries = retries })
      local outcome = pool:map({ "go" })[1]
      assert.same(
        { false, "process", 9, attempts },
        { outcome.ok, outcome.error.kind, outcome.error.exit_code, outcome.attempts }
      )
    end
  end)

  it("gets back the jobs of a worker that cannot sign in, and those of a submitter that gives up", function()
    local server <close> = redis()
    local p = project(function() return "fine" end, nil, true)
    local pool <close> = agent.pool(nil, { queue = server.url, retries = 0 })
    h.raises("timeout", "", agent.timeout, 0.3, pool.map, pool, { "a", "b" })
    assert.equal(0, server:call("XLEN", "luagent:{q}:jobs"))
    local running = agent.spawn(pool.run, pool, "go")
    p:fails(
      1,
      "claude auth login",
      { "worker", "--queue", server.url, "--jobs", "1" },
      { env = { ANTHROPIC_API_KEY = false } }
    )
    local _ <close> = worker(p, server)
    assert.equal("fine", running:await().text)
  end)

  it("keeps to a budget while its submitter dawdles, and does not repeat a failed job's tools", function()
    local server <close> = redis()
    local world = h.world(function(request)
      if request.prompt ~= "tool" then return "fine" end
      return request.step == 1 and h.bash "echo x >> log" or { status = 500 }
    end)
    local working = agent.worker(
      world:options { allowed_tools = { "Bash" }, env = { CLAUDE_CODE_MAX_RETRIES = "0" } },
      { queue = server.url, size = 1 }
    )
    local _ <close> = agent.spawn(working.run, working)
    local pool <close> = agent.pool(nil, { queue = server.url, budget = 0.002 })
    local kinds = {}
    for outcome in pool:each { "a", "b", "c", "d", "e", "f" } do
      if not kinds[1] then agent.sleep(1.5) end
      table.insert(kinds, outcome.ok or outcome.error.kind)
    end
    assert.same({ true, true, true, "budget", "budget", "budget" }, kinds)
    assert.same({ 1, "x\n" }, { agent.pool(nil, { queue = server.url }):map({ "tool" })[1].attempts, world:read "log" })
  end)

  it("counts an attempt once if its reply was lost, and ends a wait when it is closed", function()
    local server <close> = redis()
    local pool, queue = agent.pool(nil, { queue = server.url }), require("luagent.pool.queue").open(server.url, 1)
    local waiting = agent.spawn(pcall, pool.run, pool, "go")
    local taken = queue:read("w", 1)[1]
    local function begin(token)
      return queue:change("begin", taken.job.batch, taken.job.field, taken.entry, token, "", "")
    end
    assert.same({ 1, 1, 2 }, { begin "a", begin "a", begin "b" })
    pool:close()
    assert.equal("cancelled", select(2, waiting:await()).kind)
  end)

  it("says what is wrong with its URL, and never the password", function()
    local server <close> = redis()
    for url, why in pairs {
      [server.url:gsub("p%%40", "x")] = "WRONGPASS",
      [server.url:gsub(server.port, h.free_port())] = "cannot reach",
      [server.url:gsub("/q", "")] = "must look like",
      [server.url:gsub("^redis", "rediss")] = "TLS tunnel",
    } do
      h.lacks(h.raises(nil, why, agent.pool, nil, { queue = url }).message, "hunter2")
    end
  end)
end)

it("a batch whose output was deleted takes no answer of the earlier run", function()
  local server <close> = redis()
  local age = "OLD"
  local p = project(function() return age end, { input = "a\nb\n" }, true)
  local args = { "batch", "input", "--prompt", "{{line}}", "--output", "out", "--queue", server.url }
  local submitter = p:start(args)
  h.eventually(function() return server:call("KEYS", "*:jobs")[1] end)
  local stream = server:call("KEYS", "*:jobs")[1]
  h.eventually(function() return server:call("XLEN", stream) == 2 end)
  stop(submitter, "sigkill")
  local running = worker(p, server)
  h.eventually(function() return server:call("XLEN", stream) == 0 end, 60)
  age = "NEW"
  os.remove(p.dir .. "/out")
  assert.is_true(p:run(args).ok)
  assert.equal(2, select(2, p:read("out"):gsub("NEW", "")))
  stop(running, "sigterm")
end)
