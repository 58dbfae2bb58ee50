local agent = require "luagent"
local h = require "spec.support.helpers"

local function collect(options, prompt)
  local messages = {}
  for msg in agent.query(prompt or "go", options) do
    table.insert(messages, msg)
  end
  return messages
end

describe("reading the stream", function()
  local LONG = [[
    cli.note("pid", tostring(require("luv").os_getpid() // 1 | 0))
    cli.prompt()
    cli.write('{"type":"assistant","message":{"content":"' .. ("x"):rep(20 << 20) .. '"}}\n')
    cli.result "done" cli.finish()]]

  it("takes a 20 MB line", function() assert.equal(20 << 20, #collect(h.fake(LONG), nil)[1].text) end)

  it("refuses it under a lower limit, and leaves no child", function()
    local options, folder = h.fake(LONG, { max_buffer_size = 1 << 20 })
    h.contains(h.raises("limit", "max_buffer_size (1048576)", collect, options).message, "a line of at least")
    assert.is_false(h.alive(tonumber(h.read(folder .. "/pid"))))
  end)

  it("passes on what it does not know, and refuses a request that it does not know", function()
    local messages = collect((h.fake [[
      cli.prompt()
      cli.send { type = "novelty", text = "own", deep = { 1, 2 } }
      cli.send { type = "assistant", message = { content = { { type = "hologram", depth = 3 }, { type = "text", text = "hi" } } } }
      cli.result(cli.ask({ subtype = "novelty" }).error) cli.finish()]]))
    assert.same({ type = "novelty", text = "own", deep = { 1, 2 } }, messages[1])
    assert.same({ { type = "hologram", depth = 3 }, "hi" }, { messages[2].message.content[1], messages[2].text })
    h.contains(messages[3].text, "Unsupported control request subtype: novelty")
  end)

  it("logs junk, and loses no good line", function()
    local messages
    local logged = h.logs(
      "warn",
      function()
        messages = collect(
          (
            h.fake [[cli.prompt() cli.say "a" cli.write '[debug] hello\n\n{\n42\n{"type":"user",\n' cli.say "b" cli.result "" cli.finish()]]
          )
        )
      end
    )
    assert.same({ "a", "b", 3 }, { messages[1].text, messages[2].text, #messages })
    h.contains(logged, "[debug] hello")
    h.contains(logged, ": {\n")
  end)

  it("gives the same text wherever a line is split", function()
    local text = "  a 漢字 😀 \u{2028} b  "
    local line = '{"type":"assistant","message":{"content":"' .. text .. '"}}\n'
    local connection = require("luagent.core").connect({ max_line = 1000, max_queued = 1000 }, function() end)
    for at = 0, #line do
      connection:feed(line:sub(1, at))
      connection:feed(line:sub(at + 1))
      assert.equal(text, connection:message(0).text)
      assert.is_nil((connection:message(0)))
    end
    connection:free()
  end)

  it("carries NUL and a lone surrogate through can_use_tool to the real tool", function()
    local odd, seen, got = "a\0b \xed\xa0\xbd", nil, nil
    h.call({ tool = "mcp__u__take", input = { text = odd } }, {
      mcp_servers = h.server("u", agent.tool("take", "", {}, function(args) got = args.text end)),
      can_use_tool = function(_, input)
        seen = input.text
        return agent.allow { updated_input = input }
      end,
    })
    -- From 2.1.358 the CLI itself replaces a lone surrogate in what it gives a tool.
    local given = h.cli_is_older_than "2.1.358" and odd or "a\0b \u{FFFD}"
    assert.same({ odd, given }, { seen, got })
  end)

  it("gives back an input as it came, and an empty one as an object", function()
    local input = '{"a":[],"b":{},"c":null,"d":[1,null,3],"e":9007199254740993}'
    local scenario = ([[
      cli.prompt()
      cli.write '{"type":"control_request","request_id":"r","request":{"subtype":"can_use_tool","tool_name":"T","input":%s}}\n'
      cli.result((select(2, cli.await "control_response"))) cli.finish()]]):format(input)
    local function answer(pick)
      return agent.run(
        "go",
        (h.fake(scenario, { can_use_tool = function(_, given) return agent.allow { updated_input = pick(given) } end }))
      ).text
    end
    h.contains(answer(function(given) return given end), '"updatedInput":' .. input)
    h.contains(answer(function() return {} end), '"updatedInput":{}')
  end)

  for _, subtype in ipairs { "can_use_tool", "hook_callback", "elicitation" } do
    it("ends the query when a request for " .. subtype .. " is not JSON, and asks no callback", function()
      local scenario = ([[
        cli.prompt()
        cli.write '{"type":"control_request","request_id":"r","request":{"subtype":"%s","input":{oops}}}\n'
        cli.await "control_response" cli.result "answered" cli.finish()]]):format(subtype)
      local asked = false
      local function callback() asked = true end
      local options = h.fake(scenario, { can_use_tool = callback, on_elicitation = callback })
      local _, err = pcall(agent.run, "go", options)
      assert.same(
        { "protocol", "the CLI sent a control frame that is not JSON", false },
        { err.kind, err.message, asked }
      )
    end)
  end

  it(
    "delivers all that a CLI wrote just before it exited",
    function()
      assert.equal(
        5001,
        #collect(
          (h.fake [[cli.prompt() local text = ("x"):rep(1000) for _ = 1, 5000 do cli.say(text) end cli.result "done"]])
        )
      )
    end
  )

  it("ends although a grandchild keeps stdout open", function()
    local options, folder =
      h.fake [[cli.prompt() os.execute 'sleep 600 & echo $! > $FAKE_FOLDER/pid' cli.result "done"]]
    assert.equal("done", agent.run("go", options).text)
    require("luv").kill(tonumber(h.read(folder .. "/pid")))
  end)
end)

describe("a CLI that fails", function()
  it("gives three different errors for three deaths", function()
    local exited = h.raises(
      "process",
      "exited with code 1: out of cheese",
      collect,
      (h.fake [[cli.prompt() io.stderr:write "out of cheese\n" os.exit(1)]])
    )
    local killed = h.raises(
      "process",
      "killed by signal 9: last words",
      collect,
      (h.fake [[cli.prompt() io.stderr:write "last words" os.execute "kill -9 $PPID"]])
    )
    local quit = h.raises("process", "without a result", collect, (h.fake [[cli.prompt() cli.say "partial"]]))
    assert.same({ 1, "out of cheese", 9, 0 }, { exited.exit_code, exited.stderr, killed.signal, quit.exit_code })
  end)

  it("cannot hold a call for ever", function()
    h.raises("timeout", "start_timeout", collect, (h.fake("cli.sleep(600)", { start_timeout = 0.3 })))
    h.raises("timeout", "idle_timeout", collect, (h.fake("cli.prompt() cli.sleep(600)", { idle_timeout = 0.3 })))
    h.raises(
      "timeout",
      "(timeout)",
      collect,
      (h.fake("cli.prompt() while true do cli.say 'x' cli.sleep(0.02) end", { timeout = 0.5 }))
    )
    assert.equal("done", agent.run("go", (h.fake "cli.prompt() cli.result 'done' cli.sleep(600)")).text)
  end)

  it("cannot hold a call by never saying that it is idle", function()
    local scenario =
      [[cli.prompt() cli.send { type = "system", subtype = "session_state_changed", state = "running" } cli.result "done" cli.finish()]]
    assert.equal("done", agent.run("go", (h.fake(scenario))).text)
  end)

  it("is not idle while our callback works, or while the script blocks", function()
    local options = h.fake(
      [[cli.prompt() cli.ask { subtype = "hook_callback", callback_id = "Stop", input = { a = 1 } } cli.say "a" cli.sleep(0.2) cli.result "done" cli.finish()]],
      { idle_timeout = 1, hooks = { Stop = function() agent.sleep(1.5) end } }
    )
    local last
    for msg in agent.query("go", options) do
      last = msg.text
      if last == "a" then os.execute "sleep 1.5" end
    end
    assert.equal("done", last)
  end)

  it(
    "cannot pass off an earlier result as the last",
    function()
      h.raises("process", "code 1", collect, (h.fake [[
      cli.prompt()
      cli.send { type = "system", subtype = "background_tasks_changed", tasks = { { task_id = "a", task_type = "local_agent" } } }
      cli.result "early" os.exit(1)]]))
    end
  )
end)

describe("no hang:", function()
  it("the CLI fills stdout and stderr before it reads a 1 MB prompt", function()
    local options = h.fake [[
      cli.greet()
      for _ = 1, 2000 do cli.say(("x"):rep(1000)) io.stderr:write(("y"):rep(1000)) end
      cli.result(tostring(#cli.prompt())) cli.finish()]]
    assert.equal("1048576", agent.run(("p"):rep(1 << 20), options).text)
  end)

  it("the script stops reading while the CLI streams on", function()
    local asked = false
    local options = h.fake(
      [[
      cli.prompt()
      local pad = ("x"):rep(10000)
      for i = 1, 10000 do cli.write('{"type":"stream_event","n":' .. i .. ',"pad":"' .. pad .. '"}\n') end
      cli.ask { subtype = "hook_callback", callback_id = "Stop", input = { a = 1 } }
      cli.result "done" cli.finish()]],
      { hooks = { Stop = function() asked = true end } }
    )
    local before, count = require("luv").resident_set_memory(), 0
    local stream = agent.query("go", options)
    h.eventually(function() return asked end, 60)
    if not h.sanitized then assert.is_true(require("luv").resident_set_memory() - before < 24 << 20) end
    for msg in stream do
      count = count + 1
      assert(msg.n == count or msg.text == "done")
    end
    assert.equal(10001, count)
  end)

  it("unread output passes its limit", function()
    local stream = agent.query(
      "go",
      (h.fake("cli.prompt() while true do cli.say(('x'):rep(10000)) end", { max_queued_bytes = 1 << 20 }))
    )
    h.eventually(function() return not h.alive(stream.session.pid) end)
    h.raises("limit", "max_queued_bytes", stream.wait, stream)
  end)

  it("the CLI cancels a running callback", function()
    local closed = false
    local options = h.fake(
      [[
      cli.prompt()
      local id = cli.request { subtype = "can_use_tool", tool_name = "T", input = { a = 1 } }
      cli.sleep(0.2)
      cli.send { type = "control_cancel_request", request_id = id }
      cli.sleep(0.2)
      cli.result(cli.ask({ subtype = "novelty" }).request_id) cli.finish()]],
      {
        can_use_tool = function()
          local _ <close> = setmetatable({}, { __close = function() closed = true end })
          pcall(agent.sleep, 60)
          return agent.allow()
        end,
      }
    )
    assert.same({ "fake-2", true }, { agent.run("go", options).text, closed })
  end)

  it("a hook calls set_model on the real CLI", function()
    local world =
      h.call(h.bash "ls", { hooks = { PreToolUse = function(_, ctx) ctx.session:set_model "claude-sonnet-4-5" end } })
    assert.same({ "claude-sonnet-4-5", {} }, { world.model.requests[2].model, world.failures })
  end)
end)
