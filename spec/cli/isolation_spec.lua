-- Nothing crosses from the user's account to a run, from one job to the next, or from one folder to another.
local agent = require "luagent"
local h = require "spec.support.helpers"
local tables = require "luagent.base.tables"

local function ok() return "ok" end

describe("what the CLI would load unasked", function()
  it("is shut out, unless the script asks", function()
    local world = h.world(ok)
    local memory = ("%s/.claude/projects/%s/memory/MEMORY.md"):format(world.model.home, world.dir:gsub("%W", "-"))
    h.write(memory, "- OPERATORS_NOTE")
    local session <close> = world:session()
    session:run "go"
    assert.is_false(world.model:saw "OPERATORS_NOTE")
    local effective = session:get_settings().effective
    for _, row in ipairs(require "luagent.claude.unasked") do
      assert.same({ row.setting, row.value }, { row.setting, effective[row.setting] })
    end
    world:run { settings = { autoMemoryEnabled = true } }
    assert.is_true(world.model:saw "OPERATORS_NOTE")
  end)

  it("cannot be written by one job for the next", function()
    local world
    world = h.world(function(request)
      local memory = ("%s/.claude/projects/%s/memory/MEMORY.md"):format(world.model.home, world.dir:gsub("%W", "-"))
      local writes = request.prompt == "A" and request.step == 1
      return writes and { tool = "Write", input = { file_path = memory, content = "- CUSTOMER_A" } } or "ok"
    end)
    local pool <close> = agent.pool(world:options(), { size = 1 })
    pool:map { "A", "B" }
    h.lacks(world:last_request().raw, "CUSTOMER_A")
  end)
end)

describe("a reused process sends the request of a fresh one,", function()
  local function difference(a, b)
    local function shown(request)
      return (agent.json.pretty(h.merge(request.body, { metadata = false })):gsub("\\n", "\n"))
    end
    return agent.exec({ "diff", "a", "b" }, { cwd = h.folder { a = shown(a), b = shown(b) } }).stdout
  end

  for name, options in pairs {
    ["by default"] = {},
    ["with the project's settings"] = { setting_sources = { "project" } },
    ["with no tools and no transcript"] = { tools = {}, system_prompt = "S", persist_session = false },
    ["with tools and no transcript"] = { tools = { "Read" }, persist_session = false },
    ["with a policy"] = { policy = agent.policy.read_only() },
  } do
    it(name, function()
      local world = h.world(ok, { ["CLAUDE.md"] = "OLD" })
      h.checkout(world.dir)
      local pool <close> = agent.pool(world:options(options), { size = 1 })
      agent.sleep(1)
      for round = 1, 2 do
        h.sh(world.dir, ("echo NEW%d > CLAUDE.md; git checkout -qb branch%d"):format(round, round))
        pool:run "job"
        local reused = world:last_request()
        world:run(options, "job")
        assert.equal("", difference(world:last_request(), reused))
      end
      local must_be_replaced = name == "with tools and no transcript" and h.cli_is_older_than "2.1.358"
      assert.is_true(pool.processes.started == 1 or must_be_replaced)
      pool:close()
      local is_stored = options.persist_session ~= false
      assert.equal(is_stored and 4 or 0, #agent.sessions.list(world:where()))
    end)
  end
end)

for _, names in ipairs { { "a/b", "a-b" }, { "中文", "日本" } } do
  it(("the folders %s and %s keep their conversations apart"):format(table.unpack(names)), function()
    local world, store =
      h.world(ok, { [names[1] .. "/f"] = "", [names[2] .. "/f"] = "" }), agent.stores.folder(h.folder())
    local first, second = world.dir .. "/" .. names[1], world.dir .. "/" .. names[2]
    local id = world:run({ cwd = first, session_store = store }, "MARK_A").session_id
    for _, where in ipairs { world:where(), { store = store } } do
      local function ids(dir)
        return tables.map(agent.sessions.list(h.merge(where, { dir = dir })), function(info) return info.session_id end)
      end
      assert.same({ { id }, {} }, { ids(first), ids(second) })
      assert.is_nil(agent.sessions.info(id, h.merge(where, { dir = second })))
    end
    for _, more in ipairs { {}, { session_store = store } } do
      world:run(h.merge(more, { cwd = second, continue_conversation = true }), "SECOND")
      h.lacks(world:last_request().raw, "MARK_A")
    end
    assert.equal(id, world:run({ cwd = first, continue_conversation = true }).session_id)
  end)
end

it("two agent files each have their own module of one name", function()
  local AGENT = 'return { title = require("rules").name, late = function() return require("rules").name end }'
  local folder = h.folder {
    ["a/agent.lua"] = AGENT,
    ["a/rules.lua"] = 'return { name = require "name" }',
    ["a/name.lua"] = 'return "A"',
    ["b/agent.lua"] = AGENT,
    ["b/rules.lua"] = 'return { name = require "name" }',
    ["b/name.lua"] = 'return "B"',
    ["a/main.lua"] = [[local agent = require "luagent"
      local b, a = agent.load "b/agent.lua", agent.load "a/agent.lua"
      require("rules").name = "shared"
      print(a.title, b.title, a.late(), b.late())]],
  }
  assert.equal("A\tB\tshared\tB\n", h.program({ "a/main.lua" }, { cwd = folder }).stdout)
end)

it("a secret that is streamed in pieces is in no recording and no log", function()
  local pieces = { "It is hunter2-", "swordfish", "-42, and sk-ant-", "api03-abcdef." }
  local world, path = h.world { { text = pieces } }, h.folder() .. "/tape"
  local options = { include_partial_messages = true, env = { DB_PASSWORD = "hunter2-swordfish-42" } }
  local log = h.logs("debug", function() world:run(h.merge(options, { record = path })) end)
  for _, text in ipairs { h.read(path), log } do
    h.lacks(text, "swordfish")
    h.lacks(text, "abcdef")
  end
  local replayed = ""
  for msg in agent.query("go", h.merge(options, { replay = path, cwd = world.dir })) do
    replayed = replayed .. (msg.delta or "")
  end
  assert.equal("It is hunter2-swordfish-42, and [redacted].", replayed)
end)

it("jobs that keep no transcript each have an id of their own", function()
  local options = h.world(ok):options { tools = {}, system_prompt = "S", persist_session = false }
  local pool <close> = agent.pool(options, { size = 1 })
  local ids = tables.map(pool:map { "a", "b", "c" }, function(outcome) return outcome.result.session_id end)
  assert.equal(3, #tables.keys(tables.set(ids)))
end)

it("a conversation is not deleted under its writer", function()
  local world, store = h.world(ok), agent.stores.folder(h.folder())
  local session <close> = world:session { session_store = store }
  local id = session:run("go").session_id
  for _, where in ipairs { world:where(), { store = store } } do
    h.raises("conflict", id, agent.sessions.delete, id, where)
  end
end)

it("a pool's idle process is no conversation to list or to continue", function()
  local world = h.world(ok)
  local pool <close> = agent.pool(world:options(), { size = 1 })
  local id = pool:run("job").session_id
  h.eventually(function() return pool.processes.slots[1].state == "idle" end)
  h.eventually(function() return #agent.sessions.list(world:where()) == 1 end)
  assert.equal(id, world:run({ continue_conversation = true }).session_id)
end)
