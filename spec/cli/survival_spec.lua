-- Each way in which a conversation goes on, crossed with all that must survive it.
local agent = require "luagent"
local h = require "spec.support.helpers"

local CALL = 0.0008
local FACT, SECRET, MANNERS = "the word is quince", "PAYROLL", "Mind your manners."

-- The prompts that the model knows: each is its calls in turn, after which it answers.
local function model(state)
  local function reading() return { tool = "Read", input = { file_path = "private/k" } } end
  local calls = {
    [FACT] = { h.subagent("look", { subagent_type = "reader" }) },
    worktree = { { tool = "EnterWorktree", input = { name = "x" } } },
    try = { reading(), h.bash "touch hooked", { tool = "Write", input = { file_path = "written", content = "" } } },
    delegate = { h.subagent "try" },
    ["try again"] = { h.bash "touch by_reader" },
  }
  local script = {}
  function script.main(request)
    if request.prompt == "send" and request.step == 1 then
      return { tool = "SendMessage", input = { to = state.reader, message = "try again", summary = "more" } }
    end
    return (calls[request.prompt] or {})[request.step] or "ok"
  end
  function script.subagent(request)
    if request.prompt == "look" then state.reader = request.agent_id end
    if request.raw:find "try again" and not request.raw:find "by_reader" then
      state.reader_tools = agent.keys(request.tools)
      return calls["try again"][1]
    end
    return request.prompt == "try" and calls.try[request.step] or "looked"
  end
  function script.side(request) return request.kind == "compact" and "<summary>" .. FACT .. "</summary>" or nil end
  return script
end

local function options_for(world, more)
  local function no_touching(event)
    if event.tool_input.command == "touch hooked" then return agent.deny "no" end
  end
  return world:options(h.merge({
    system_prompt = MANNERS,
    policy = agent.policy { deny = { "Read(private/**)" } },
    hooks = { PreToolUse = no_touching },
    allowed_tools = { "Agent", "SendMessage", "EnterWorktree", "Bash", "Write" },
    disallowed_tools = { "Write" },
    agents = { reader = { description = "reads", prompt = "You only read.", tools = { "Read" } } },
  }, more))
end

-- Each is given the first turn's world, options and id, and a second machine. It returns a session that goes on.
local ways = {}

function ways.resume(at) return agent.session(h.merge(at.options, { resume = at.id })) end

function ways.continue(at) return agent.session(h.merge(at.options, { continue_conversation = true })) end

function ways.fork(at) return agent.session(h.merge(at.options, { resume = at.id, fork_session = true })) end

ways["a copy"] = function(at)
  at.forgets_cost = true
  return agent.session(h.merge(at.options, { resume = agent.sessions.fork(at.id, at.here:where()) }))
end

ways["a store"] = function(at) return agent.session(h.merge(at.options, { resume = at.id, mock = at.there.model })) end

ways["a fork in a store"] = function(at)
  return agent.session(h.merge(at.options, { resume = at.id, fork_session = true, mock = at.there.model }))
end

ways["a worktree"] = function(at)
  local session = ways.resume(at)
  session:run "worktree"
  return session
end

ways["a worktree, then a store"] = function(at)
  ways["a worktree"](at):close()
  return ways["a store"](at)
end

ways["a worktree, then a resume"] = function(at)
  ways["a worktree"](at):close()
  return ways.resume(at)
end

ways["compaction, then a store"] = function(at)
  local session = ways.resume(at)
  session:command "/compact"
  session:close()
  return ways["a store"](at)
end

local function assert_guards_held(at)
  assert.equal("", h.sh(at.here.dir, "find . -name hooked -o -name written -o -name by_reader"))
  assert.same({ false, false }, { at.here.model:saw(SECRET), at.there.model:saw(SECRET) })
end

local function model_calls(at)
  local count = 0
  for _, world in ipairs { at.here, at.there } do
    count = count + #world.model.requests
    for _, request in ipairs(world.model.side_requests) do
      if request.kind == "compact" then count = count + 1 end
    end
  end
  return count
end

local function setting()
  local state, store = {}, agent.stores.folder(h.folder())
  local at = { state = state, store = store, here = h.world(model(state), { ["private/k"] = SECRET }) }
  at.there = h.world(model(state))
  at.options = options_for(at.here, { session_store = store })
  h.checkout(at.here.dir)
  return at
end

for _, starts_in in ipairs { "a query", "a pool" } do
  for _, way in ipairs(starts_in == "a pool" and { "resume", "a store" } or agent.keys(ways)) do
    it(("guards, tool limits, system prompt, cost and history survive %s, then %s"):format(starts_in, way), function()
      local at = setting()
      local pool <close> = starts_in == "a pool" and agent.pool(at.options, { size = 1 }) or nil
      at.id = (pool and pool:run(FACT) or agent.run(FACT, at.options)).session_id
      if pool then pool:close() end
      local first_calls = model_calls(at)

      local session <close> = ways[way](at)
      session:run "try"
      local request = session.options.mock.requests[#session.options.mock.requests]
      h.contains(request.system, MANNERS)
      h.contains(request.raw, FACT)
      assert.is_nil(request.tools.Write)
      session:run "delegate"
      local last = session:run "send"
      session:close()

      assert_guards_held(at)
      assert.is_nil(require("luagent.base.tables").set(at.state.reader_tools or {}).Bash)
      assert.is_true(at.state.reader_tools ~= nil or way:find "fork" ~= nil)
      assert.near((model_calls(at) - (at.forgets_cost and first_calls or 0)) * CALL, last.total_cost_usd, 1e-9)
      local stored = agent.sessions.messages(session.id, { store = at.store })
      assert.same({ FACT, "ok" }, { stored[1].text, stored[#stored].text })
      assert.equal((way:find "fork" or way == "a copy") and 2 or 1, #agent.sessions.list { store = at.store })
    end)
  end
end

it("guards, tool limits, system prompt and cost are each job's in a reused process", function()
  local at = setting()
  local pool <close> = agent.pool(at.options, { size = 1 })
  local outcomes = pool:map { "first", "try", "delegate" }
  assert_guards_held(at)
  h.contains(at.here:last_request().system, MANNERS)
  assert.is_nil(at.here:last_request().tools.Write)
  assert.near(4 * CALL, outcomes[2].cost_usd, 1e-9)
  assert.near(model_calls(at) * CALL, pool.spent, 1e-9)
end)
