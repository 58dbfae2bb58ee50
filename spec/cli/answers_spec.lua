-- An answer is whole, or an error: whatever happens to the model's stream, and by whichever way it is asked for.
local agent = require "luagent"
local h = require "spec.support.helpers"
local project = require "spec.support.project"

local PARTS = { { "The lease ", "says " }, { "rent is due ", "on the 3rd." } }
local WHOLE = "The lease says rent is due on the 3rd."

-- The events of a reply with both parts: its start, four for each block, and two at its end.
local EVENTS = 11
local KINDS = { "cut", "reset", "error", "stall" }

-- A model that, like Claude, goes on from the text that the request already has of its answer. The first request of
-- each conversation meets the fault that its prompt names, as in "reset 4".
local function unreliable()
  local tried = {}
  return function(request)
    local kept = request.raw:find("The lease says ", 1, true) and 1 or 0
    kept = kept + (request.raw:find("on the 3rd.", 1, true) and 1 or 0)
    local kind, after = request.raw:match "FAULT (%l+) (%d+)"
    local fault = not tried[kind .. after] and { kind = kind, after = tonumber(after), seconds = 0.05 } or nil
    tried[kind .. after] = true
    return { texts = table.move(PARTS, kept + 1, #PARTS, 1, {}), fault = fault }
  end
end

-- Each event with one kind of fault, by a seed; with --long, with every kind.
local function faults(seed)
  math.randomseed(seed)
  local list = {}
  for after = 0, EVENTS do
    for _, kind in ipairs(os.getenv "SPEC_LONG" and KINDS or { KINDS[math.random(#KINDS)] }) do
      table.insert(list, ("FAULT %s %d"):format(kind, after))
    end
  end
  return list
end

local function assert_whole(seed, ask)
  agent.map(faults(seed), function(prompt) assert.same({ prompt, WHOLE }, { prompt, ask(prompt) }) end, { limit = 2 })
end

-- What a reader of deltas has at the end.
local function read_deltas(stream)
  local text = ""
  for msg in stream do
    if msg.starts_answer then text = "" end
    if msg.delta then text = text .. msg.delta end
    if msg.type == "text_withdrawn" then
      assert.equal(msg.text, text:sub(-#msg.text))
      text = text:sub(1, -#msg.text - 1)
    end
  end
  assert.equal(stream.result.text, text)
  return text
end

describe("a fault at each event of a stream leaves the whole answer in", function()
  it("run", function()
    local world = h.world(unreliable())
    assert_whole(1, function(prompt) return agent.run(prompt, world:options { tools = {} }).text end)
  end)

  it("the deltas of a query", function()
    local options = h.world(unreliable()):options { tools = {}, include_partial_messages = true }
    assert_whole(2, function(prompt) return read_deltas((agent.query(prompt, options))) end)
  end)

  it("what ask pipes", function()
    local p = project(unreliable(), nil, true)
    assert_whole(3, function(prompt) return p:run({ "ask", prompt }).stdout:match "^(.*)\n$" end)
  end)

  it("each row of a batch", function()
    local p = project(unreliable(), { input = table.concat(faults(4), "\n") }, true)
    assert.is_true(p:run({ "batch", "input", "--prompt", "{{line}}", "--output", "out", "--jobs", "2" }).ok)
    for line in p:read("out"):gmatch "[^\n]+" do
      assert.equal(WHOLE, agent.json.decode(line).text)
    end
  end)

  it("the C API", function()
    local p = project(unreliable(), nil, true)
    assert_whole(5, function(prompt)
      local ran = agent.exec(
        { h.build .. "/examples/smallest", prompt },
        { env = p:env(), clear_env = true, cwd = p.dir }
      )
      return agent.json.decode(ran.stdout:match "([^\n]*)\n$").text
    end)
  end)
end)

describe("an answer", function()
  local function texts(script, options)
    local world = h.world(script)
    return read_deltas((agent.query("go", world:options(h.merge(options, { include_partial_messages = true })))))
  end

  it("is an error when the stream keeps failing, or stalls for good", function()
    local world = h.world(function() return { text = "x", fault = { kind = "cut", after = "content_block_stop" } } end)
    h.raises("api", "", world.run, world)
    world = h.world { { text = "x", fault = { kind = "stall", after = "content_block_delta" } } }
    h.raises("timeout", "", world.run, world, { timeout = 3 })
  end)

  it("goes on in mid-word at the output limit, with no newline where it is piped", function()
    local script = { { text = "hal", stop_reason = "max_tokens" }, { thinking = "more", text = "f" } }
    assert.equal("half", texts(script))
    assert.equal("half\n", project(script, nil, true):run({ "ask", "q" }).stdout)
  end)

  it("has nothing of what came before a tool call, a Stop hook's objection or a refusal", function()
    assert.equal("b", texts { h.merge(h.bash "ls", { text = "a" }), "b" })
    local function object(event) return not event.stop_hook_active and agent.block "again" or nil end
    assert.equal("b", texts({ "a", "b" }, { hooks = { Stop = object } }))
    assert.equal("b", texts { { text = "a", stop_reason = "refusal" }, "b" })
    assert.equal("b", texts { { text = "a", stop_reason = "tool_use" }, "b" })
  end)

  it("is an error if the model paused in it", function()
    local world = h.world { { text = "a", stop_reason = "pause_turn" } }
    h.raises("execution", "not whole", world.run, world)
  end)

  it("is plain data", function()
    local result = h.world({ "done" }):run()
    assert.same({ "done", "done" }, { agent.merge(result).text, agent.json.decode(agent.json.encode(result)).text })
  end)

  for _, mode in ipairs { "auto", "plan" } do
    it("comes with the denials when " .. mode .. " mode cannot check a call", function()
      local world = h.world { h.bash 'python3 -c \'open("made", "w")\'', "done" }
      local result = world:run { permission_mode = mode }
      assert.same({ "done", "Bash", false }, { result.text, result.permission_denials[1].tool_name, world:has "made" })
    end)
  end

  it("can wait for a person where auto mode cannot check", function()
    if h.cli_is_older_than "2.1.358" then return pending "this CLI does not have it" end
    local world = h.call(h.bash "sh -c 'touch made' | python3 -", {
      permission_mode = "auto",
      ask_when_auto_mode_cannot_check = true,
      can_use_tool = function(_, _, ctx) return ctx.auto_mode_unchecked and agent.allow() or agent.deny() end,
    })
    assert.is_true(world:has "made")
  end)
end)

it("a batch row with no answer is a failed row that says why", function()
  local replies = { stopped = h.bash "true", deferred = h.bash "ls", empty = {} }
  local world = h.world(function(request) return replies[request.raw:match "ROW (%l+)"] end, {
    input = "stopped\ndeferred\nempty\n",
  })
  local function stop(event)
    return event.tool_input.command == "ls" and agent.defer() or agent.deny { message = "no", interrupt = true }
  end
  local said = {}
  local tally = agent.batch {
    input = world.dir .. "/input",
    output = world.dir .. "/out",
    prompt = "ROW {{line}}",
    options = world:options { hooks = { PreToolUse = stop } },
    on_progress = function(_, record)
      if record then said[record.input.line] = record.error.message end
    end,
  }
  assert.equal(3, tally.failed)
  for row, message in pairs(said) do
    h.contains(message, row)
  end
end)
