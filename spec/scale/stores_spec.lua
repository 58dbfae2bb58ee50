local agent = require "luagent"
local h = require "spec.support.helpers"
local testing = require "luagent.testing"

local server
setup(function() server = require "spec.support.redis"(h.folder(), h.free_port()) end)
teardown(function() server:kill() end)

for kind, make in pairs {
  folder = function() return agent.stores.folder(h.folder()) end,
  Redis = function() return server:call "FLUSHALL" and agent.stores.redis(server.url) end,
} do
  describe("the " .. kind .. " store", function()
    it("conforms", function() testing.check_store(make()) end)

    it("takes a conversation from one home folder to another, and back", function()
      local store = make()
      local here, there = h.world { h.subagent "a", "ALPHA", "GAMMA" }, h.world { "BETA", "FORKED", "CONTINUED" }
      local id = here:run({ session_store = store }, "one").session_id
      assert.equal(id, there:run({ session_store = store, resume = id }, "two").session_id)
      assert.is_true(there.model:saw "ALPHA")
      here:run({ session_store = store, continue_conversation = true }, "three")
      assert.is_true(here.model:saw "BETA")

      local where = { store = store }
      agent.sessions.rename(id, "Named", where)
      local listed, messages = agent.sessions.list(where), agent.sessions.messages(id, where)
      assert.same(
        { 1, "Named", 8, "GAMMA", 1 },
        { #listed, listed[1].summary, #messages, messages[8].text, #agent.sessions.subagents(id, where) }
      )

      assert.equal(here.result.total_cost_usd, listed[1].cost_usd)

      local fork = there:run({ session_store = store, resume = id, fork_session = true }, "four").session_id
      assert.equal(10, #agent.sessions.messages(fork, where))
      agent.sessions.delete(id, where)
      assert.equal(1, #agent.sessions.list(where))
    end)
  end)
end

describe("a store of the script's own", function()
  local function flaky(state)
    local store = agent.stores.folder(h.folder())
    local append = store.append
    function store.append(...) return state.down and error "disk full" or append(...) end
    return store
  end

  it("has a failed write reported, and the lines written once it is back", function()
    local state, world = { down = true }, h.world { "one", "two" }
    local store = flaky(state)
    local session <close> = world:session { session_store = store }
    assert.equal("one", h.raises("io", "disk full", session.run, session, "a").result.text)
    state.down = false
    session:run "b"
    assert.equal(4, #agent.sessions.messages(session.id, { store = store }))
  end)

  it("is told which rule it breaks", function()
    local store = flaky {}
    function store.delete() end
    assert.error_matches(function() testing.check_store(store) end, "delete removes")
    h.raises("options", "append, load", agent.run, "go", { session_store = {} })
  end)
end)
