-- A pool tells one job's failure from everyone's, and from one that passes.
local agent = require "luagent"
local h = require "spec.support.helpers"
local project = require "spec.support.project"
local uv = require "luv"

local BATCH = { "batch", "input", "--prompt", "{{line}}", "--output", "out", "--jobs", "1" }
local SUBSCRIBER = { ANTHROPIC_API_KEY = false, CLAUDE_CODE_OAUTH_TOKEN = "dummy" }

local function redis() return require "spec.support.redis"(h.folder(), h.free_port()) end

local function usage_limit(resets_at)
  local headers = {
    ["anthropic-ratelimit-unified-status"] = "rejected",
    ["anthropic-ratelimit-unified-reset"] = tostring(resets_at),
    ["anthropic-ratelimit-unified-representative-claim"] = "five_hour",
  }
  return { status = 429, headers = headers }
end

local function story(outcomes)
  return table.concat(
    agent.map(outcomes, function(each) return each.ok and each.result.text or each.error.kind end),
    " "
  )
end

describe("a refusal of some rows", function()
  local function filter(request) return request.prompt:find "bad" and { status = 403 } or "ok" end

  it("fails those rows of a batch, even side by side", function()
    local p = project(filter, { input = "bad1\nbad2\nthree\n" }, true)
    h.contains(p:run(BATCH).stderr, "3 of 3 rows are in out; 2 failed")
  end)

  it("ends no worker", function()
    local server <close> = redis()
    local worker = agent.worker(h.world(filter):options(), { queue = server.url, size = 1 })
    local _ <close> = agent.spawn(worker.run, worker)
    local pool <close> = agent.pool(nil, { queue = server.url })
    assert.equal("auth ok", story(pool:map { "bad", "good" }))
  end)
end)

describe("a failure of every request", function()
  for _, status in ipairs { 402, 403, 500 } do
    it(("with %d stops a batch, and fails no row"):format(status), function()
      local p = project(function() return { status = status } end, { input = "a\nb\nc\n" }, true)
      p:fails(
        1,
        "0 of 3 rows",
        { "batch", "--no-retries", table.unpack(BATCH, 2) },
        { env = { CLAUDE_CODE_MAX_RETRIES = "0" } }
      )
    end)
  end

  local closed_port = "http://127.0.0.1:" .. h.free_port()
  for cause, env in pairs {
    ["no route"] = { ANTHROPIC_BASE_URL = closed_port },
    ["no cloud credentials"] = {
      CLAUDE_CODE_USE_BEDROCK = "1",
      AWS_REGION = "us-east-1",
      AWS_EC2_METADATA_DISABLED = "true",
      AWS_ENDPOINT_URL = closed_port,
      ANTHROPIC_BEDROCK_BASE_URL = closed_port,
    },
  } do
    it("for " .. cause .. " has a worker give its jobs back and exit, and doctor not say ok", function()
      local server <close> = redis()
      local p, settings =
        project(function() return "ok" end, nil, true), { env = h.merge(env, { CLAUDE_CODE_MAX_RETRIES = "0" }) }
      local pool <close> = agent.pool(nil, { queue = server.url, retries = 0 })
      local waiting = agent.spawn(pool.map, pool, { "a", "b" })
      p:fails(1, "luagent: ", { "worker", "--queue", server.url, "--jobs", "1" }, settings)
      local _ <close> = p:start { "worker", "--queue", server.url, "--jobs", "1" }
      assert.equal("ok ok", story(waiting:await()))
      local model = p:run({ "doctor", "--json" }, settings).json.checks[3]
      assert.same({ "model", true }, { model.name, model.status ~= "ok" })
    end)
  end
end)

describe("a subscription's usage limit", function()
  it("stops a batch, which says when it resets and fails no row", function()
    local resets_at = os.time() + 3600
    local function limited(request) return request.prompt == "a" and "ok" or usage_limit(resets_at) end
    local p = project(limited, { input = "a\nb\nc\n" }, true)
    local ran = p:fails(1, os.date("!resets at %Y-%m-%d %H:%M UTC", resets_at), BATCH, { env = SUBSCRIBER })
    h.contains(ran.stderr, "1 of 3 rows are in out; 0 failed")
  end)

  it("is waited out on request, and a job that has used a tool goes on without using it again", function()
    local resets_at
    local world = h.world(function(request)
      if request.prompt == "tool" and request.step == 1 then return h.bash "echo x >> log" end
      resets_at = resets_at or os.time() + 3
      return os.time() < resets_at and usage_limit(resets_at) or "ok"
    end)
    local options = world:options { env = SUBSCRIBER, allowed_tools = { "Bash" } }
    local pool <close> = agent.pool(options, { size = 2, retries = 0, wait_for_reset = true })
    h.contains(
      h.logs("warn", function() assert.equal("ok ok ok", story(pool:map { "tool", "b", "c" })) end),
      "resets at"
    )
    assert.equal("x\n", world:read "log")
  end)
end)

it("a job with no tools is tried again when its CLI dies", function()
  local pid, killed
  local world = h.world(function()
    if killed then return "ok" end
    killed = uv.kill(pid, "sigkill")
    return "too late"
  end)
  local function note(_, ctx) pid = ctx.session.pid end
  local pool <close> = agent.pool(world:options { tools = {}, hooks = { UserPromptSubmit = note } }, { size = 1 })
  local outcome = pool:map({ "a" })[1]
  assert.same({ true, 2 }, { outcome.ok, outcome.attempts })
end)

it("outcomes come while the iterator waits, even for them", function()
  local pool <close> = agent.pool(h.world(function(request) return request.prompt .. "+" end):options(), { size = 2 })
  local todo, seen = { "a" }, {}
  local function next_job()
    while not todo[1] and #seen < 3 do
      agent.sleep(0.01)
    end
    return #seen < 3 and table.remove(todo) or nil
  end
  agent.timeout(60, function()
    for outcome in pool:each(next_job) do
      table.insert(seen, outcome.result.text)
      table.insert(todo, outcome.result.text)
    end
  end)
  assert.same({ "a+", "a++", "a+++" }, seen)
end)

it("two sessions whose tools query each other get an error", function()
  local open, arrived = {}, 0
  local other = agent.tool("other", "", {}, function(_, ctx)
    arrived = arrived + 1
    h.eventually(function() return arrived == 2 end)
    return open[ctx.session == open[1] and 2 or 1]:run("inner").text
  end)
  local world = h.world(function(request)
    if request.prompt == "outer" and request.step == 1 then return { tool = "mcp__u__other" } end
    return request.tool_results[1] and request.tool_results[1].text or "answered"
  end)
  local options = { mcp_servers = h.server("u", other), allowed_tools = { "mcp__u" } }
  local first <close> = world:session(options)
  local second <close> = world:session(options)
  open = { first, second }
  local said = agent.map(open, function(session) return session:run("outer").text end)
  table.sort(said)
  h.contains(said[1], "a callback cannot wait")
  assert.equal("answered", said[2])
end)
