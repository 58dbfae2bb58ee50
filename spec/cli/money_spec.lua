-- Cost is counted as each model call ends, and budgets hold.
local agent = require "luagent"
local h = require "spec.support.helpers"
local project = require "spec.support.project"
local uv = require "luv"

-- What the default model costs for a reply with this usage, on both CLIs.
local DEAR, CALL = { input_tokens = 25000, output_tokens = 5000 }, 0.2

local function dear(reply) return h.merge(reply, { usage = DEAR }) end

local function endless() return dear(h.bash "ls") end

describe("a pool's budget", function()
  it("is passed by at most one model call for each running job", function()
    local world = h.world(endless)
    local pool <close> = agent.pool(world:options(), { size = 3, budget = 1 })
    local outcomes, reported = pool:map { "a", "b", "c", "d" }, 0
    for _, outcome in ipairs(outcomes) do
      assert.equal("budget", outcome.error.kind)
      assert.equal(outcome.cost_usd, outcome.error.cost_usd or 0)
      reported = reported + outcome.cost_usd
    end
    assert.is_true(#world.model.requests <= 5 + 2)
    assert.near(#world.model.requests * CALL, pool.spent, 1e-9)
    assert.near(pool.spent, reported, 1e-9)
  end)

  it("counts the jobs whose CLI was killed", function()
    local pids = {}
    local world = h.world(function(request)
      if request.step == 3 then uv.kill(pids[request.prompt], "sigkill") end
      return endless()
    end)
    local function note(event, ctx) pids[event.prompt] = ctx.session.pid end
    local pool <close> = agent.pool(world:options { hooks = { UserPromptSubmit = note } }, { size = 1, budget = 0.7 })
    local outcomes = pool:map { "a", "b", "c" }
    assert.same({ "process", "budget", 0 }, { outcomes[1].error.kind, outcomes[2].error.kind, outcomes[3].attempts })
    assert.near(2 * CALL, outcomes[1].cost_usd, 1e-9)
    assert.near(4 * CALL, pool.spent, 1e-9)
  end)

  it("holds across workers too", function()
    local server <close> = require "spec.support.redis"(h.folder(), h.free_port())
    local world = h.world(endless)
    local worker = agent.worker(world:options(), { queue = server.url, size = 2 })
    local _ <close> = agent.spawn(worker.run, worker)
    local pool <close> = agent.pool(nil, { queue = server.url, budget = 1 })
    for _, outcome in ipairs(pool:map { "a", "b", "c" }) do
      assert.equal("budget", outcome.error.kind)
    end
    assert.is_true(#world.model.requests <= 5 + 1)
    assert.near(#world.model.requests * CALL, pool.spent, 1e-9)
  end)
end)

describe("max_budget_usd", function()
  it("is the conversation's, within a resumed query and before the next", function()
    local world = h.world(function(request) return request.prompt == "loop" and endless() or dear { text = "ok" } end)
    local options = { max_budget_usd = 0.7 }
    options.resume = world:run(options).session_id
    world:run(options)
    local err = h.raises("budget", "max_budget_usd is $0.7", world.run, world, options, "loop")
    assert.near(2 * CALL, err.cost_usd, 1e-9)
    h.raises("budget", "has cost $0.8", world.run, world, options)
    assert.equal(4, #world.model.requests)
  end)

  it("is not what a command's --budget sets", function()
    local p = project(function() return dear { text = "ok" } end, nil, true)
    local id = p:run({ "ask", "--json", "--budget", "0.3", "q" }).json.session_id
    for _ = 1, 2 do
      assert.is_true(p:run({ "ask", "--resume", id, "--budget", "0.3", "q" }).ok)
    end
    local world = h.world(endless)
    h.raises("budget", "", world.run, world, { run_budget_usd = 0.3, max_budget_usd = 9 })
    assert.equal(2, #world.model.requests)
  end)
end)

describe("an error has the conversation and the cost", function()
  it("at a time limit", function()
    local world = h.world { endless, { text = "late", delay = 30 } }
    local err = h.raises("timeout", "", world.run, world, { timeout = 3 })
    assert.same({ world.model.requests[1].session_id, CALL }, { err.session_id, err.cost_usd })
  end)

  it("when the CLI is killed, and so has the stored conversation", function()
    local world = h.world { dear(h.bash "sleep 9"), "ok" }
    local session = world:session()
    local stream = session:query "go"
    h.eventually(function() return stream.ledger.spent > 0 end)
    agent.sleep(0.5)
    uv.kill(session.pid, "sigkill")
    local err = h.raises("process", "", stream.wait, stream)
    session:close()
    assert.same({ session.id, CALL }, { err.session_id, err.cost_usd })
    assert.equal(CALL, agent.sessions.info(session.id, world:where()).cost_usd)
    h.raises("budget", "", world.run, world, { resume = session.id, max_budget_usd = 0.1 })
  end)
end)

it("a turn that belongs to no query has its own cost", function()
  local world =
    h.world { h.bash("sleep 0.5", { run_in_background = true }), "started", dear { text = "ended" }, "next" }
  local session <close> = world:session { allowed_tools = { "Bash" } }
  session:run "go"
  local msg
  repeat
    msg = session:next_message(20)
  until msg.type == "result"
  assert.near(CALL, msg.cost_usd, 1e-9)
  assert.near(0.0008, session:run("more").cost_usd, 1e-9)
end)

it("luagent sessions adds up to what was spent, forks and all", function()
  local p = project(function() return dear { text = "ok" } end, nil, true)
  local function run(options) return agent.run("q", h.merge(options, { mock = p.model, cwd = p.dir })).session_id end
  local parent = run()
  local fork = run { resume = parent, fork_session = true }
  run { resume = parent }
  run { resume = parent, fork_session = true }
  run { resume = fork, fork_session = true }
  run { resume = agent.sessions.fork(parent, { config_dir = p.model.home .. "/.claude" }) }
  h.contains(p:run({ "sessions" }).stderr, "Cost: $1.20.")
end)

it("run_budget_usd does not start again at /clear", function()
  local world = h.world(function(request) return request.prompt == "loop" and endless() or dear { text = "ok" } end)
  local session <close> = world:session { run_budget_usd = 2.5 * CALL }
  for _ = 1, 2 do
    session:run "go"
    session:command "/clear"
  end
  h.raises("budget", "", session.run, session, "loop")
  h.raises("budget", "", session.run, session, "go")
  assert.equal(3, #world.model.requests)
end)

it("an answer that passes max_budget_usd raises on a resume, as in a new conversation", function()
  local world = h.world(function() return dear { text = "ok" } end)
  h.raises("budget", "", world.run, world, { max_budget_usd = CALL / 2 })
  local id = world:run().session_id
  assert.equal("ok", h.raises("budget", "", world.run, world, { resume = id, max_budget_usd = 1.5 * CALL }).result.text)
end)
