local agent = require "luagent"
local h = require "spec.support.helpers"

local function echo(request) return "re: " .. request.prompt end

-- Runs `first` as one job's tool call, then a second job that looks around. Returns whether they shared a process.
local function after(first, options, look)
  local pids = {}
  local world = h.world(function(request)
    if request.kind == "subagent" then return { text = "late", delay = 0.5 } end
    if request.step > 1 or request.prompt ~= "JOB-ONE" and request.prompt ~= "JOB-TWO" then return "done" end
    return request.prompt == "JOB-ONE" and first or look or "done"
  end, { ["sub/a"] = "a" })
  local pool <close> = agent.pool(
    world:options(h.merge(options, {
      hooks = h.merge(
        (options or {}).hooks,
        { UserPromptSubmit = function(_, ctx) pids[ctx.job.id] = ctx.session.pid end }
      ),
    })),
    { size = 1 }
  )
  local outcomes = pool:map { "JOB-ONE", "JOB-TWO" }
  assert(outcomes[2].ok, tostring(outcomes[2].error))
  local last = world.model.requests[#world.model.requests]
  h.lacks(last.raw, "JOB-ONE")
  return pids[1] == pids[2], last, world, outcomes
end

describe("nothing of one job reaches the next:", function()
  it("text and cost, in a process that is used again", function()
    local shared, _, _, outcomes = after { tool = "Read", input = { file_path = "sub/a" } }
    assert.is_true(shared)
    assert.near(outcomes[1].cost_usd / 2, outcomes[2].result.cost_usd, 1e-9)
    assert.not_equal(outcomes[1].result.session_id, outcomes[2].result.session_id)
  end)

  it("the working directory and variables", function()
    local shared, last, world =
      after(h.bash "cd sub && export v=leak", { allowed_tools = { "Bash" } }, h.bash 'echo "${PWD}[$v]"')
    assert.same({ true, world.dir .. "[]" }, { shared, last.tool_results[1].text })
  end)

  it("a grant", function()
    local function can_use_tool(_, _, ctx)
      local grant = { type = "addRules", behavior = "allow", rules = { { tool_name = "Write" } } }
      return ctx.job.id == 1 and agent.allow { updated_permissions = { grant } } or agent.deny()
    end
    local function write(name) return { tool = "Write", input = { file_path = name, content = "" } } end
    local shared, _, world = after(write "one", { can_use_tool = can_use_tool }, write "two")
    assert.same({ false, true, false }, { shared, world:has "one", world:has "two" })
  end)

  it("the mode and the model", function()
    local function change(_, ctx)
      if ctx.job.id == 2 then return end
      ctx.session:set_permission_mode "acceptEdits"
      ctx.session:set_model "haiku"
    end
    local shared, last, world = after(
      "done",
      { hooks = { Stop = change } },
      { tool = "Write", input = { file_path = "x", content = "" } }
    )
    assert.same({ false, false, world.model.requests[1].model }, { shared, world:has "x", last.model })
  end)

  it("a cron job", function()
    local shared, last = after(
      { tool = "CronCreate", input = { cron = "0 0 1 1 *", prompt = "LEAK" } },
      { allowed_tools = { "CronCreate" } },
      { tool = "CronList" }
    )
    assert.is_false(shared)
    h.lacks(last.raw, "LEAK")
  end)

  it("the task list", function()
    local _, last, world = after(
      { tool = "TaskCreate", input = { subject = "LEAK", description = "d" } },
      { env = { CLAUDE_CODE_ENABLE_TASKS = "1", CLAUDE_CODE_ENABLE_TODO_TOOLS = "1" } },
      { tool = "TaskList" }
    )
    assert.is_false(world:told().is_error)
    h.lacks(last.raw, "LEAK")
  end)

  it("background work, and commands that may have left some", function()
    local options = { allowed_tools = { "Bash" }, background_timeout = 0 }
    assert.is_false((after(h.bash("sleep 30", { run_in_background = true }), options)))
    assert.is_false((after(h.bash "sleep 1 &", options)))
    assert.is_false((after(h.subagent("a", { run_in_background = true }))))
  end)
end)

describe("a pool", function()
  it("maps jobs in order, and one's failure leaves the others alone", function()
    local world = h.world(function(request) return request.prompt == "bad" and { status = 400 } or echo(request) end)
    local pool <close> = agent.pool(world:options(), { size = 2 })
    local outcomes =
      pool:map { "a", "bad", { id = "x", prompt = "c" }, "", { promt = "e" }, { { type = "text", text = "f" } } }
    local story = {}
    for i, outcome in ipairs(outcomes) do
      story[i] = outcome.id .. " " .. (outcome.ok and outcome.result.text or outcome.error.kind)
    end
    assert.same({ "1 re: a", "2 api", "x re: c", "4 options", "5 options", "6 re: f" }, story)
    assert.equal(2, pool.processes.started)
  end)

  it("streams, and replaces the process of a stream that was left", function()
    local world = h.world(
      function(request) return { text = echo(request), delay = request.prompt == "slow" and 20 or 0 } end
    )
    local pool <close> = agent.pool(world:options(), { size = 1 })
    for msg in pool:query "slow" do
      if msg.subtype == "init" then break end
    end
    assert.equal("re: b", pool:query("b"):wait().text)
    assert.equal(2, pool.processes.started)
  end)

  it("gives a job with a schema of its own a process with that schema", function()
    local world = h.world(
      function(request)
        return request.tools.StructuredOutput and { tool = "StructuredOutput", input = { n = 1 } } or "prose"
      end
    )
    local pool <close> = agent.pool(world:options(), { size = 1 })
    local outcomes =
      pool:map { "a", { prompt = "b", schema = agent.schema.object { n = agent.schema.integer() } }, "c" }
    assert.same(
      { "prose", 1, "prose" },
      { outcomes[1].result.text, outcomes[2].result.structured_output.n, outcomes[3].result.text }
    )
  end)

  it("backs off together on a rate limit, and begins again only a job that ran no tool", function()
    local times = {}
    local world = h.world(function(request)
      table.insert(times, agent.now())
      if request.prompt == "tool" and request.step == 1 then return h.bash "echo x >> log" end
      return (#times == 1 or request.prompt == "tool") and { status = 429 } or "fine"
    end)
    local pool <close> =
      agent.pool(world:options { allowed_tools = { "Bash" }, env = { CLAUDE_CODE_MAX_RETRIES = "0" } }, { size = 1 })
    local outcomes = pool:map { "a", "b", "tool" }
    assert.same({ true, 2, 1, "api", 1, "x\n" }, {
      outcomes[1].ok,
      outcomes[1].attempts,
      outcomes[2].attempts,
      outcomes[3].error.kind,
      outcomes[3].attempts,
      world:read "log",
    })
    assert.is_true(times[2] - times[1] >= 1)
  end)

  it("counts what a job cost before it timed out", function()
    local world = h.world(
      function(request) return request.step == 1 and h.bash "ls" or { text = "late", delay = 30 } end
    )
    local pool <close> = agent.pool(world:options { timeout = 2 }, { size = 1, budget = 0.001 })
    local outcomes = pool:map { "a", "b", "c" }
    assert.same({ "timeout", "budget" }, { outcomes[1].error.kind, outcomes[3].error.kind })
    assert.near(0.0008, outcomes[1].cost_usd, 1e-9)
  end)

  it("stops early for a schema that the CLI drops, and takes one with extensions", function()
    local world = h.world(function() return { tool = "StructuredOutput", input = { a = "a" } } end)
    local function with(keywords)
      return world:options { output_schema = agent.schema.object { a = agent.schema.string(keywords) } }
    end
    assert.equal("a", agent.run("go", with { ["x-note"] = 1 }).structured_output.a)
    local pool <close> = agent.pool(with { pattern = "(?i)a" }, { size = 1 })
    local outcomes = pool:map { "a", "b", "c" }
    assert.same({ "options", 0 }, { outcomes[1].error.kind, outcomes[3].attempts })
  end)

  it("gives no job's data to the SessionStart hook of the next", function()
    local world = h.world(echo)
    local pool <close> = agent.pool(
      world:options {
        hooks = {
          SessionStart = function(_, ctx) return agent.add_context("FOR " .. tostring(ctx.job and ctx.job.data)) end,
        },
      },
      { size = 1 }
    )
    pool:map { { prompt = "a", data = "alice" }, "b" }
    assert.same({ true, false }, { world.model:saw "FOR nil", world.model:saw "FOR alice" })
  end)

  it("gives each job the same start, whether its process is new or not", function()
    local function started(options, text)
      local world = h.world(echo)
      local pool <close> = agent.pool(world:options(options), { size = 1 })
      pool:map { "a", "b" }
      local last = world.model.requests[#world.model.requests]
      h.lacks(last.raw, "re: a")
      h.contains(last.raw, text)
    end
    local function rules() return agent.add_context "HOUSE_RULES" end
    started({ hooks = { SessionStart = { matcher = "startup", run = rules } } }, "HOUSE_RULES")
    started(
      { agent = "r", agents = { r = { description = "d", prompt = "p", initial_prompt = "OPENING" } } },
      "OPENING"
    )
  end)

  it("runs a job that is begun from within another, and then shrinks again", function()
    local pool
    local inner = agent.tool("t", "", {}, function() return pool:run("inner").text end)
    local world = h.world(function(request)
      if request.prompt == "outer" and request.step == 1 then return { tool = "mcp__u__t" } end
      return request.tool_results[1] and request.tool_results[1].text or echo(request)
    end)
    pool = agent.pool(world:options { mcp_servers = h.server("u", inner), allowed_tools = { "mcp__u" } }, { size = 1 })
    local _ <close> = pool
    agent.timeout(90, function()
      for _, outcome in ipairs(pool:map { "outer", "outer", "outer" }) do
        h.contains(outcome.result.text, "re: inner")
      end
      local a, b = pool:query "a", pool:query "b"
      assert.same({ "re: c", "re: b", "re: a" }, { pool:run("c").text, b:wait().text, a:wait().text })
    end)
    h.eventually(function() return #pool.processes.slots == 1 end)
    assert.equal(1, pool.processes.size)
  end)

  it("yields the jobs that are under way before it raises an iterator's error, and keeps a bad job's id", function()
    local pool <close> = agent.pool(h.world(echo):options(), { size = 2 })
    local given, ids = { "a", "b", { id = 77, data = "row" } }, {}
    local ok, err = pcall(function()
      for outcome in pool:each(function() return table.remove(given, 1) or error("row 4", 0) end) do
        ids[outcome.id] = outcome.ok or outcome.job.data
      end
    end)
    assert.same({ false, "row 4", { true, true, [77] = "row" } }, { ok, err, ids })
  end)

  it("stops early if there is no credit, or no such model", function()
    for _, reply in ipairs { { status = 400, message = "Your credit balance is too low" }, { status = 404 } } do
      local pool <close> = agent.pool(h.world(function() return reply end):options(), { size = 1 })
      local outcomes = pool:map { "a", "b", "c", "d" }
      assert.same({ "api", 1, 0 }, { outcomes[4].error.kind, outcomes[1].attempts, outcomes[4].attempts })
    end
  end)

  it("leaves no stored conversation but those of its jobs", function()
    for _, pause in ipairs { 0, 0.02, 1 } do
      local world, store = h.world(echo), agent.stores.folder(h.folder())
      local pool = agent.pool(world:options { session_store = store }, { size = 1 })
      local id = pool:run("a").session_id
      agent.sleep(pause)
      pool:close()
      for _, where in ipairs { { config_dir = world.model.home .. "/.claude" }, { store = store } } do
        assert.same({ id }, agent.map(agent.sessions.list(where), function(info) return info.session_id end))
      end
    end
  end)

  it("keeps a conversation that another query has continued from its empty one", function()
    local world = h.world(echo)
    local pool = agent.pool(world:options(), { size = 1 })
    local first, where = pool:run("a").session_id, { config_dir = world.model.home .. "/.claude" }
    local slot = pool.processes.slots[1]
    h.eventually(function() return slot.state == "idle" end)
    local empty = slot.session.session.id
    h.eventually(function() return pcall(agent.sessions.messages, empty, where) end)
    local id = world:run({ resume = empty }, "more").session_id
    pool:close()
    assert.same({ true, "re: more" }, { id ~= first, table.remove(agent.sessions.messages(id, where)).text })
  end)

  it("runs a job that is begun by way of another query of one of its jobs", function()
    local pool, options
    local tool = agent.tool(
      "t",
      "",
      {},
      function(_, ctx) return (ctx.job and agent.run("between", options) or pool:run "inner").text end
    )
    local world = h.world(function(request)
      if request.prompt ~= "inner" and request.step == 1 then return { tool = "mcp__u__t" } end
      return request.tool_results[1] and request.tool_results[1].text or echo(request)
    end)
    options = world:options { mcp_servers = h.server("u", tool), allowed_tools = { "mcp__u" } }
    pool = agent.pool(options, { size = 1 })
    local _ <close> = pool
    h.contains(pool:run("outer").text, "re: inner")
  end)

  it("runs a job that a hook begins, in a query that is asked while another job is being read", function()
    local world, inner = h.world(function(request) return request.step == 1 and h.bash "false" or echo(request) end), {}
    local options, pool = world:options { allowed_tools = { "Bash" } }, nil
    local function ask(_, ctx)
      if not ctx.job or ctx.job.prompt == "outer" then table.insert(inner, pool:run("inner").text) end
    end
    options.hooks = { PostToolUseFailure = ask }
    pool = agent.pool(options, { size = 1 })
    local _ <close> = pool
    pool:run "outer"
    local held <close> = pool:query "held"
    agent.run("beside", options)
    assert.same({ "re: inner", "re: inner", "re: held" }, { inner[1], inner[2], held:wait().text })
  end)

  it("stops at its budget", function()
    local world = h.world(echo)
    local pool <close> = agent.pool(world:options(), { size = 1, budget = 0.002 })
    local outcomes = pool:map { "a", "b", "c", "d", "e", "f", "g", "h" }
    assert.same(
      { 3, 8, "budget", 0 },
      { #world.model.requests, #outcomes, outcomes[8].error.kind, outcomes[8].attempts }
    )
    h.raises("budget", "$0.002", function()
      for _ in pool:each(function() return "again" end) do
        assert.equal(3, #world.model.requests)
      end
    end)
  end)

  it("replaces a process that has died or grown, and retires one that is idle", function()
    local world = h.world(echo)
    local pool <close> = agent.pool(world:options(), { size = 1, idle_timeout = 0.5 })
    local function pid() return pool.processes.slots[1] and pool.processes.slots[1].session.pid end
    pool:run "a"
    require("luv").kill(pid(), "sigkill")
    assert.equal("re: b", pool:run("b").text)
    local second = pid()
    h.eventually(function() return not h.alive(second) end)
    assert.equal("re: c", pool:run("c").text)

    local small <close> = agent.pool(world:options(), { size = 1, max_memory_mb = 10 })
    small:run "a"
    assert.equal(2, small.processes.started)
  end)

  it("takes few jobs ahead, and leaves no process when it is left", function()
    local options =
      h.fake [[while true do local text = cli.prompt() cli.result(text, text == "/clear" and { local_command = "clear", session_id = cli.uuid }) end]]
    local pool, taken, done = agent.pool(options, { size = 2 }), 0, 0
    for _ in
      pool:each(function()
        taken = taken + 1
        return "job"
      end)
    do
      done = done + 1
      assert.is_true(taken - done <= 4)
      if done == 500 then break end
    end
    local pid = pool.processes.slots[1].session.pid
    pool:close()
    assert.is_false(h.alive(pid))
    h.raises("cancelled", "closed", pool.run, pool, "late")
  end)

  it("says at once what is wrong with its options, or with the CLI", function()
    h.raises("options", "resume", agent.pool, { resume = "x" })
    h.raises("cli_not_found", "/no/such", agent.pool, { cli_path = "/no/such" })
    local pool <close> = agent.pool({ cli_path = "/bin/false" }, { size = 2 })
    assert.equal("process", pool:map({ "a", "b", "c", "d", "e", "f" })[6].error.kind)
  end)
end)
