-- What luagent 0.1.0 (commit 5bd38ca) stored still opens whole. It wrote the files in spec/data/v1, in the folder
-- /tmp/fixture/project.
local agent = require "luagent"
local h = require "spec.support.helpers"
local project = require "spec.support.project"
local tables = require "luagent.base.tables"

local V1 = h.root .. "/spec/data/v1"

local function echo(request) return "re: " .. request.prompt end

local function texts(id, where)
  return tables.map(agent.sessions.messages(id, where), function(msg) return msg.text ~= "" and msg.text or nil end)
end

local function redis_with_fixture()
  local server = require "spec.support.redis"(h.folder(), h.free_port())
  for line in io.lines(V1 .. "/redis.jsonl") do
    server:call(table.unpack(agent.json.decode(line)))
  end
  return server
end

describe("version 1 of", function()
  it("a recording is replayed", function()
    local ran = h.program({ "--replay", V1 .. "/recording.jsonl", V1 .. "/recorded.lua" }, { cwd = h.folder() })
    assert.same({ "re: add\nre: again\nre: one\nre: two\n", "" }, { ran.stdout, ran.stderr })
  end)

  it("an audit log is added to, with records of the same fields", function()
    local old = h.read(V1 .. "/audit.jsonl")
    local world = h.world({ h.bash "true", "ok" }, { audit = old })
    world:run { allowed_tools = { "Bash" }, audit = world.dir .. "/audit" }
    local fields = {}
    for line in world:read("audit"):gmatch "[^\n]+" do
      table.insert(fields, agent.keys(agent.json.decode(line)))
    end
    assert.same({ old, fields[1], fields[2] }, { world:read("audit"):sub(1, #old), fields[3], fields[4] })
  end)

  for _, name in ipairs { "batch.jsonl", "batch.csv" } do
    it(name .. " is resumed", function()
      local old = h.read(V1 .. "/" .. name)
      local p = project(echo, { input = "a\nb\nc\n", [name] = old }, true)
      assert.is_true(p:run({ "batch", "input", "--prompt", "{{line}}", "--output", name }).ok)
      assert.same({ 1, old }, { #p.model.requests, p:read(name):sub(1, #old) })
      h.contains(p:read(name), "re: c")
    end)
  end

  it("a folder store has one conversation where a worktree split it, and that goes on", function()
    local folder = h.folder()
    h.sh(folder, "cp -r " .. V1 .. "/store/. .; touch ./*worktrees*/*")
    local where = { store = agent.stores.folder(folder) }
    local listed = agent.sessions.list(where)
    local id = listed[1].session_id
    assert.same({ 1, "Remember quince", 1 }, { #listed, listed[1].first_prompt, #agent.sessions.subagents(id, where) })
    local said = { "Remember quince", "re: Remember quince", "Enter a worktree", "re: Enter a worktree" }
    assert.same(said, texts(id, where))
    local world = h.world(echo)
    world:run({ session_store = where.store, resume = id }, "more")
    assert.same({ true, true }, { world.model:saw(said[2]), world.model:saw(said[4]) })
    assert.same(tables.join(said, { "more", "re: more" }), texts(id, where))
  end)

  it("a Redis store is resumed", function()
    local server <close> = redis_with_fixture()
    local store, world = agent.stores.redis(server.url), h.world(echo)
    local id = agent.sessions.list({ store = store })[1].session_id
    world:run({ session_store = store, resume = id }, "more")
    assert.same({ "Remember medlar", "re: Remember medlar", "more", "re: more" }, texts(id, { store = store }))
  end)

  it("a queue has its waiting jobs run, and collected", function()
    local server <close> = redis_with_fixture()
    local batch = server:call("KEYS", "*:batch:*")[1]:match "%x+$"
    local world = h.world(echo)
    local worker = agent.worker(world:options { tools = {} }, { queue = server.url, size = 1 })
    local _ <close> = agent.spawn(worker.run, worker)
    h.eventually(function() return server:call("XLEN", "luagent:{q}:jobs") == 0 end, 60)
    local pool <close> = agent.pool(nil, { queue = server.url, batch = batch })
    local outcomes = pool:map { { prompt = "a", data = { line = "a" } }, { prompt = "b", data = { line = "b" } } }
    assert.same({ "re: a", "re: b", 2 }, { outcomes[1].result.text, outcomes[2].result.text, #world.model.requests })
  end)

  it("fix's journal is undone", function()
    local p = project({}, { ["a.txt"] = "mended\n" })
    local journal = ("%s/.local/state/luagent/fix/%s/"):format(p.model.home, agent.hash(p.dir))
    for name in agent.files.entries(V1 .. "/fix") do
      h.write(
        journal .. name,
        (h.read(V1 .. "/fix/" .. name):gsub("^/tmp/fixture/project", function() return p.dir end))
      )
    end
    assert.is_true(p:run({ "fix", "--undo" }).ok)
    assert.equal("broken\n", p:read "a.txt")
  end)
end)
