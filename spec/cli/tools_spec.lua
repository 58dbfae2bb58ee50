local agent = require "luagent"
local h = require "spec.support.helpers"
local S = agent.schema

local PIXEL =
  require("mime").unb64 "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="

local function serving(...) return { mcp_servers = h.server("u", ...), allowed_tools = { "mcp__u" } } end

describe("a Lua tool", function()
  it("gives the model what it returns", function()
    local cycle = {}
    cycle.self = cycle
    local cases = {
      { function() return "text" end, "text" },
      { function() return 2.5 * 2 end, "5" },
      { function() return { b = { 1, 2 }, a = true } end, '{"a":true,"b":[1,2]}' },
      { function() return { content = "a page", title = "t" } end, '{"content":"a page","title":"t"}' },
      { function() return { content = { { type = "text", text = 42 } } } end, "42" },
      { function() return "caf\xe9 \xed\xa0\xbd" end, "caf\u{fffd} \u{fffd}\u{fffd}\u{fffd}" },
      { function() return { content = { { type = "text", text = "bad" } }, is_error = true } end, "bad", true },
      { function() return { content = {}, is_error = "yes" } end, "is_error must be boolean", true },
      { function() return nil, "not found" end, "not found", true },
      { function() error("boom", 0) end, "boom", true },
      { function() return { a = { 0 / 0 } } end, "$.a[1]", true },
      { function() return cycle end, "$.self", true },
      { function() return { [1] = 1, [3] = 3 } end, "$[2]", true },
      { function() return { f = print } end, "$.f", true },
    }
    local calls = {}
    for i in ipairs(cases) do
      calls[i] = { tool = "mcp__u__case", input = { n = i } }
    end
    local world = h.call(
      { tools = calls },
      serving(agent.tool("case", "", S.object { n = S.integer() }, function(args) return cases[args.n][1]() end))
    )
    for i, case in ipairs(cases) do
      local told = world.model.requests[2].tool_results[i]
      assert.equal(case[3] == true, told.is_error)
      if case[3] then
        h.contains(told.text, case[2])
      else
        assert.equal(case[2], told.text:match "[^\n]*")
      end
    end
    assert.equal("done", world.result.text)
  end)

  it("is not called with arguments that break its schema", function()
    local world = h.call(
      { tool = "mcp__u__add", input = { a = "one" } },
      serving(agent.tool("add", "", S.object { a = S.number() }, error))
    )
    h.contains(world:told().text, "$.a must be number, not string")
    assert.same({}, world.failures)
  end)

  it("has empty properties and required sent as an object and a list", function()
    local id
    local tool = agent.tool(
      "none",
      "",
      { type = "object", properties = {}, required = {} },
      function(_, ctx) id = ctx.tool_use_id end
    )
    local world = h.call({ tool = "mcp__u__none" }, serving(tool))
    assert.equal(
      '{"properties":{},"required":[],"type":"object"}',
      agent.json.encode(world.model.requests[1].tools.mcp__u__none.input_schema)
    )
    assert.equal(world:told().id, id)
  end)

  it("returns images", function()
    local world = h.call(
      { tool = "mcp__u__see" },
      serving(agent.tool("see", "", {}, function() return { content = { agent.content.bytes(PIXEL) } } end))
    )
    h.contains(world.model.requests[2].raw, '"media_type":"image/png"')
  end)

  it("returns structured content, checked against its schema", function()
    local tool = agent.tool(
      "count",
      "",
      { properties = { n = {} } },
      function(args) return { n = args.n } end,
      { output_schema = S.object { n = S.integer() } }
    )
    local world = h.call(
      { tools = { { tool = "mcp__u__count", input = { n = 1 } }, { tool = "mcp__u__count", input = { n = "x" } } } },
      serving(tool)
    )
    assert.same({ n = 1 }, world:find("user").tool_use_result.structuredContent)
    h.contains(world.model.requests[2].tool_results[2].text, "output_schema")
  end)

  it("runs beside others if it is read-only, and may wait for them", function()
    local arrived = 0
    local meet = agent.tool("meet", "", {}, function()
      arrived = arrived + 1
      h.eventually(function() return arrived == 2 end)
      return "met"
    end, { readOnlyHint = true })
    assert.equal(
      "met",
      h.call({ tools = { { tool = "mcp__u__meet" }, { tool = "mcp__u__meet" } } }, serving(meet)):told().text
    )
  end)

  it("can run a query of its own", function()
    local world = h.world { { tool = "mcp__u__nest" }, "inner", "outer" }
    world:run(serving(agent.tool("nest", "", {}, function() return agent.run("again", world:options()).text end)))
    assert.same({ "inner", "outer" }, { world:told(3).text, world.result.text })
  end)

  it("is stopped at its time limit", function()
    local world = h.call(
      { tool = "mcp__u__spin" },
      serving(agent.tool("spin", "", {}, function()
        repeat
        until false
      end, { timeout = 0.2 }))
    )
    h.contains(world:told().text, "time limit")
  end)

  it("is cancelled by an interrupt, and unwinds", function()
    local world, closed = h.world { { tool = "mcp__u__wait" } }, false
    world:run(serving(agent.tool("wait", "", {}, function(_, ctx)
      local _ <close> = setmetatable({}, { __close = function() closed = true end })
      ctx.session:interrupt()
      agent.sleep(60)
    end)))
    assert.same({ "interrupted", true }, { world.result.status, closed })
  end)

  it("reports progress", function()
    local logged = h.logs("debug", function()
      local world = h.call(
        { tool = "mcp__u__work" },
        serving(agent.tool("work", "", {}, function(_, ctx) return ctx.progress(1, 2, "half") or "ok" end))
      )
      assert.equal("ok", world:told().text)
    end)
    local id =
      logged:match '"notifications/progress"[^\n]*"message":"half","progress":1,"progressToken":%d+,"total":2[^\n]*"(luagent%-%d+)"'
    h.contains(logged, ('"request_id":"%s","subtype":"success"'):format(id))
  end)

  it("can be left for ToolSearch to find", function()
    local world = h.world { { tool = "ToolSearch", input = { query = "zebra" } }, "done" }
    world:run(serving(agent.tool("rare", "", {}, print, { always_load = false, search_hint = "zebra" })))
    assert.is_nil(world.model.requests[1].tools.mcp__u__rare)
    assert.is_table(world.model.requests[2].tools.mcp__u__rare)
  end)
end)

describe("an in-process server", function()
  it("serves three queries at once, each with its own answers", function()
    local arrived = 0
    local options = serving(agent.tool("echo", "", S.object { word = S.string() }, function(args)
      arrived = arrived + 1
      h.eventually(function() return arrived == 3 end, 60)
      return args.word
    end))
    local world = h.world(
      function(request)
        return request.step == 1 and { tool = "mcp__u__echo", input = { word = request.prompt } }
          or request.tool_results[1].text
      end
    )
    assert.same(
      { "a", "b", "c" },
      agent.map({ "a", "b", "c" }, function(word) return agent.run(word, world:options(options)).text end)
    )
  end)

  it("changes its tools while it runs", function()
    local world, options = h.world { "one", { tool = "mcp__u__new" }, "two" }, serving(agent.tool("old", "", {}, print))
    local session <close> = world:session(options)
    session:run "go"
    options.mcp_servers.u:set_tools { agent.tool("new", "", {}, function() return "fresh" end) }
    session:run "go on"
    assert.same({ "new" }, { session:mcp_status()[1].tools[1].name, session:mcp_status()[1].tools[2] })
    assert.equal("fresh", world:told(3).text)
    assert.same({ "mcp__u__new" }, options.mcp_servers.u:tool_names())
  end)

  it("serves resources and instructions", function()
    local server = agent.create_sdk_mcp_server {
      name = "u",
      instructions = "MIND-THE-GAP",
      resources = {
        { uri = "note://a", text = "fixed" },
        { uri = "note://b", read = function() return "computed" end },
      },
    }
    local world = h.world {
      { tool = "ListMcpResourcesTool" },
      { tool = "ReadMcpResourceTool", input = { server = "u", uri = "note://b" } },
      "done",
    }
    world:run { mcp_servers = { u = server } }
    h.contains(world:told().text, "note://a")
    h.contains(world:told(3).text, "computed")
    assert.is_true(world.model:saw "MIND-THE-GAP")
  end)
end)

describe("structured output", function()
  local options = { output_schema = S.object { n = S.number(), other = S.nullable(S.string()) } }
  local function giving(input) return { tool = "StructuredOutput", input = input } end

  it("is the model's value, after it has had a second try", function()
    local world = h.world { giving { n = "x" }, giving { n = 1, other = agent.json.null } }
    assert.same({ n = 1 }, world:run(options).structured_output)
  end)

  it("is an error when the model answers in prose", function()
    local world = h.world(function() return "Just words" end)
    assert.equal("Just words", h.raises("structured_output", "without", world.run, world, options).result.text)
  end)

  it("is an error when the model never gets it right", function()
    local world = h.world(function() return giving {} end)
    h.raises("structured_output", "", world.run, world, options)
  end)

  it("takes the long form, and a schema that names its draft", function()
    local schema =
      h.merge(S.object { n = S.number() }, { ["$schema"] = "https://json-schema.org/draft/2020-12/schema" })
    assert.same(
      { n = 2 },
      h.world({ giving { n = 2 } }):run({ output_format = { type = "json_schema", schema = schema } }).structured_output
    )
  end)

  it("refuses a broken schema before the start", function()
    h.raises("options", "schema.type", agent.run, "go", { cli_path = "/bin/false", output_schema = { type = "nope" } })
    h.raises("options", "type object", agent.run, "go", { cli_path = "/bin/false", output_schema = { type = "array" } })
  end)
end)
