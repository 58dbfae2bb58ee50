local agent = require "luagent"
local h = require "spec.support.helpers"
local tables = require "luagent.base.tables"
local sessions = agent.sessions

local function echo(request) return "re: " .. request.prompt end

local function texts(messages)
  return tables.map(messages, function(msg) return msg.text ~= "" and msg.text or nil end)
end

-- A world with one stored conversation of two turns.
local function stored(script, options)
  local world = h.world(script or echo)
  local session <close> = world:session(options)
  local results = { session:run "one", session:run "two" }
  local where = { config_dir = world.model.home .. "/.claude" }
  local internals = require "luagent.store.sessions"
  local store = internals.local_store(where.config_dir)
  session:close()
  return world, session.id, where, results, store:path(internals.locate(store, session.id))
end

-- Evaluates an expression on the official SDK.
local function official(world, expression)
  local code = ('import * as sdk from "@anthropic-ai/claude-agent-sdk"; console.log(JSON.stringify(await (%s) ?? null))'):format(
    expression
  )
  local ran = agent.exec(
    { "node", "--input-type=module", "-e", code },
    { cwd = h.root .. "/tools", env = { HOME = world.model.home } }
  )
  return agent.json.decode(assert(ran.ok and ran.stdout, ran.stderr))
end

describe("a conversation", function()
  it("is continued, forked by the CLI, and cut back", function()
    local world, id, where, results = stored()
    assert.equal(id, world:run({ continue_conversation = true }, "three").session_id)
    local fork = world:run({ resume = id, fork_session = true }, "four").session_id
    assert.same({ 6, 8 }, { #sessions.messages(id, where), #sessions.messages(fork, where) })
    local messages = sessions.messages(id, where)
    h.raises(
      "execution",
      "",
      world.run,
      world,
      { resume = id, resume_session_at = messages[2].uuid, resume_drops_turn = results[2].prompt_uuid }
    )
    world:run({ resume = id, resume_session_at = messages[2].uuid }, "again")
    assert.same({ "one", "re: one", "again", "re: again" }, texts(sessions.messages(id, where)))
  end)

  it("takes an id and a title, or is not stored", function()
    local id = "11111111-1111-4111-8111-111111111111"
    local world, _, where = stored(nil, { session_id = id, title = "Mine" })
    world:run { persist_session = false }
    assert.same(
      { { id, "Mine" } },
      tables.map(sessions.list(where), function(info) return { info.session_id, info.summary } end)
    )
  end)
end)

describe("agent.sessions", function()
  it("lists and describes as the official SDK does", function()
    local world, id, where, results = stored()
    local odd = h.folder() .. "/" .. ("é😀 x"):rep(30) .. "/" .. ("y"):rep(60)
    require("luagent.system.files").make_folder(odd)
    local other = world:run({ cwd = odd }, ("long "):rep(50000)).session_id
    local ours, theirs = sessions.info(id, where), official(world, ("sdk.getSessionInfo(%q)"):format(id))
    assert.same(
      { theirs.summary, theirs.firstPrompt, theirs.cwd, theirs.fileSize },
      { ours.summary, ours.first_prompt, ours.cwd, ours.file_size }
    )
    assert.near(theirs.createdAt / 1000, ours.created_at, 2)
    assert.near(results[2].total_cost_usd, ours.cost_usd, 1e-12)
    local function ids(more)
      return tables.map(sessions.list(h.merge(where, more)), function(info) return info.session_id end)
    end
    assert.same(
      { { other, id }, { id }, { other }, { id } },
      { ids(), ids { dir = world.dir }, ids { dir = odd }, ids { offset = 1, limit = 5 } }
    )
    h.contains(sessions.info(other, where).first_prompt, "long long")
  end)

  it("reads parallel calls, subagents and what came before a summary", function()
    local world = h.world {
      { tools = { h.bash "echo a", h.bash "echo b" } },
      h.subagent "task",
      "first",
      "second",
      subagent = { "sub answer" },
    }
    local session, where = world:session(), { config_dir = world.model.home .. "/.claude" }
    session:run "one"
    session:command "/compact"
    session:run "two"
    session:close()
    local messages = sessions.messages(session.id, where)
    assert.equal(3, #tables.map(messages, function(msg) return msg.tool_results[1] end))
    assert.same({ "one", "second" }, { messages[1].text, messages[#messages].text })
    local fork = sessions.fork(session.id, where)
    assert.same(
      { "task", "sub answer" },
      texts(sessions.subagent_messages(fork, sessions.subagents(fork, where)[1], where))
    )
  end)

  it("renames, tags, forks and archives so that the official SDK and the CLI agree", function()
    local world, id, where = stored()
    sessions.rename(id, ' A "title" ', where)
    sessions.tag(id, "kept", where)
    sessions.archive(id, where)
    local theirs = official(world, ("sdk.getSessionInfo(%q)"):format(id))
    assert.same(
      { 'A "title"', "kept", true, true },
      { theirs.customTitle, theirs.tag, theirs.archived, sessions.info(id, where).archived }
    )

    local fork = sessions.fork(id, h.merge(where, { up_to = sessions.messages(id, where)[2].uuid }))
    assert.equal('A "title" (fork)', official(world, ("sdk.getSessionInfo(%q)"):format(fork)).summary)
    assert.equal(2, #official(world, ("sdk.getSessionMessages(%q)"):format(fork)))
    assert.equal(fork, world:run({ resume = fork }, "forked").session_id)
    h.contains(world.model.requests[3].raw, "re: one")
    h.lacks(world.model.requests[3].raw, "re: two")

    world:run({ resume = id }, ("more "):rep(40000))
    local info = sessions.info(id, where)
    assert.same({ 'A "title"', "kept", false }, { info.custom_title, info.tag, info.archived })
    sessions.tag(id, nil, where)
    sessions.archive(id, where)
    sessions.unarchive(id, where)
    assert.same({ nil, false }, { sessions.info(id, where).tag, sessions.info(id, where).archived })
  end)

  it("reads what the official SDK forked", function()
    local world, id, where = stored()
    local fork = official(world, ("sdk.forkSession(%q, { title: 'Theirs' })"):format(id)).sessionId
    assert.same(
      { "Theirs", { "one", "re: one", "two", "re: two" } },
      { sessions.info(fork, where).summary, texts(sessions.messages(fork, where)) }
    )
  end)

  it("opens a transcript whose last line is cut off, and only ever adds to it", function()
    local world, id, where, _, path = stored()
    local cut = h.read(path) .. '{"parentUuid":"x","type":"user","mess'
    h.write(path, cut)
    assert.equal(4, #sessions.messages(id, where))
    sessions.rename(id, "After", where)
    assert.same({ cut .. "\n", "After" }, { h.read(path):sub(1, #cut + 1), sessions.info(id, where).summary })
    world:run({ resume = id }, "three")
    h.contains(world.model.requests[3].raw, "re: two")
  end)

  it("deletes, and says what is not there", function()
    local _, id, where, _, path = stored { h.subagent "task", "one", "two" }
    h.raises("options", "no message nope", sessions.fork, id, h.merge(where, { up_to = "nope" }))
    sessions.delete(id, where)
    assert.same({ false, false, {} }, { h.exists(path), h.exists(path:sub(1, -7)), sessions.list(where) })
    assert.is_nil(sessions.info(id, where))
    h.raises("options", "no stored conversation", sessions.messages, id, where)
    h.raises("options", "not the id", sessions.delete, "../..", where)
  end)
end)
