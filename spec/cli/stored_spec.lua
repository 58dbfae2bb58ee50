-- No turn of a stored conversation is lost, hidden or misnamed.
local agent = require "luagent"
local h = require "spec.support.helpers"
local project = require "spec.support.project"
local tables = require "luagent.base.tables"
local json, sessions = agent.json, agent.sessions

local ID = "00000000-0000-4000-8000-000000000001"

local function ok() return "ok" end

local function texts(id, where)
  return tables.map(sessions.messages(id, where), function(msg) return msg.text ~= "" and msg.text or nil end)
end

-- A config folder with one transcript.
local function with_transcript(entries)
  local lines = table.concat(tables.map(entries, json.encode), "\n") .. "\n"
  return { config_dir = h.folder { ["projects/-p/" .. ID .. ".jsonl"] = lines } }
end

local function entry(kind, uuid, parent, content, more)
  local message = content and { id = uuid, role = kind, content = content }
  return h.merge({ type = kind, uuid = uuid, parentUuid = parent or json.null, message = message }, more)
end

it("a store that gets nothing, as the CLI cannot write, is an error", function()
  local world = h.world(ok)
  h.write(world.model.home .. "/.claude/projects", "not a folder")
  local err = h.raises("io", "lacks this turn", world.run, world, { session_store = agent.stores.folder(h.folder()) })
  assert.equal("ok", err.result.text)
end)

describe("a second writer is told, and no completed turn is lost,", function()
  local function without_holds(store)
    local plain = {}
    for _, name in ipairs { "append", "load", "list", "subpaths", "delete" } do
      plain[name] = function(_, ...) return store[name](store, ...) end
    end
    return plain
  end

  local function take_turns(store)
    local here = h.world(ok)
    local there = store and h.world(ok) or here
    local id = here:run({ session_store = store }, "FACT_0").session_id
    local options = { session_store = store, resume = id, cwd = here.dir }
    local session = here:session(options)
    local outcomes = { { pcall(session.run, session, "FACT_1") } }
    outcomes[2] = { pcall(there.run, there, options, "FACT_2") }
    outcomes[3] = { pcall(session.run, session, "FACT_3") }
    session:close()
    local told = 0
    for _, world in ipairs { here, there } do
      h.logs("warn", function() world:run(options, "Recall") end)
      for number, outcome in ipairs(outcomes) do
        if outcome[1] then h.contains(world:last_request().raw, "FACT_" .. number) end
        if not outcome[1] and outcome[2].kind == "conflict" then told = told + 1 end
      end
    end
    assert.equal(2, told)
  end

  it("on one machine", function() take_turns() end)

  it("in a folder", function() take_turns(agent.stores.folder(h.folder())) end)

  it("in a store with no holds", function() take_turns(without_holds(agent.stores.folder(h.folder()))) end)

  it("in Redis, where one that has lost its hold cannot write", function()
    local server <close> = require "spec.support.redis"(h.folder(), h.free_port())
    local store = agent.stores.redis(server.url)
    take_turns(store)
    local key = { project = "-p", session_id = ID }
    local stalled = store:hold(key)
    server:call("HSET", "luagent:{q}:store:1:hold:" .. ID, "lease_end", 0)
    local successor = store:hold(key)
    h.raises("conflict", ID, store.append, store, key, { "{}" }, stalled)
    store:append(key, { "{}" }, successor)
    stalled:close()
    assert.is_nil(store:hold(key))
    successor:close()
  end)

  it("while the first is still in its first conversation; but a fork is free", function()
    local world = h.world(ok)
    local session <close> = world:session()
    session:run "one"
    h.raises("conflict", session.id, world.run, world, { continue_conversation = true })
    assert.equal("ok", world:run({ resume = session.id, fork_session = true }).text)
  end)
end)

it("a conversation that went on both here and in the store keeps both ways", function()
  local here, there, store = h.world(ok), h.world(ok), agent.stores.folder(h.folder())
  local id = here:run({ session_store = store }, "start").session_id
  here:run({ resume = id }, "OFFLINE")
  there:run({ resume = id, session_store = store }, "STORED")
  local warning = h.logs("warn", function() here:run({ resume = id, session_store = store }, "end") end)
  assert.same({ "start", "ok", "STORED", "ok", "end", "ok" }, texts(id, { store = store }))
  assert.same({ "start", "ok", "OFFLINE", "ok" }, texts(warning:match "is now (%S+)", here:where()))
end)

it("messages, export and search have what was sent by steer", function()
  local p = project({ h.bash "sleep 1", "done" }, nil, true)
  local session = agent.session { mock = p.model, cwd = p.dir }
  for msg in session:query "go" do
    if msg.tool_uses[1] then session:steer "Use tabs" end
  end
  session:close()
  assert.same({ "go", "Use tabs", "done" }, texts(session.id, { config_dir = p.model.home .. "/.claude" }))
  h.contains(p:run({ "sessions", "export", session.id }).stdout, "Use tabs")
  assert.equal(1, #p:run({ "sessions", "search", "tabs", "--json" }).json)
end)

it("a summary hides nothing, wherever its logical parent is written", function()
  for _, logical_parent in ipairs { "a2", "u2", "missing", false } do
    local where = with_transcript {
      entry("user", "u1", nil, "one"),
      entry("assistant", "a1", "u1", "two"),
      entry("user", "u2", "a1", "three"),
      entry("system", "b", nil, nil, { subtype = "compact_boundary", logicalParentUuid = logical_parent or nil }),
      entry("user", "s", "b", "summary", { isCompactSummary = true }),
      entry("assistant", "a2", "s", "four"),
    }
    assert.same({ "one", "two", "three", "summary", "four" }, texts(ID, where))
  end
end)

it("a conversation is named by what the person typed", function()
  local function text(words) return { type = "text", text = words } end
  local opened = "<ide_opened_file>The user opened /p/a.c</ide_opened_file>"
  for typed, contents in pairs {
    ["Why?"] = { { text(opened), text "Why?" } },
    ["And this?"] = { opened .. "\nAnd this?" },
    ["Sort it"] = { { text "<system-reminder>\nAttached\n</system-reminder>", text "Sort it" } },
    ["/tidy src"] = {
      "<command-message>tidy</command-message>\n<command-name>/tidy</command-name>\n<command-args>src</command-args>",
    },
    ["After the model"] = {
      "<command-name>/model</command-name>",
      "<local-command-stdout>Set</local-command-stdout>",
      "After the model",
    },
    ["Later"] = { { text(opened) }, "Later" },
    ["<div>Is this valid?</div>"] = { "<div>Is this valid?</div>" },
  } do
    local entries = {}
    for position, content in ipairs(contents) do
      entries[position] = entry("user", "u" .. position, nil, content)
    end
    local info = sessions.info(ID, with_transcript(entries))
    assert.same({ typed, typed }, { info.first_prompt, info.summary })
  end
end)
