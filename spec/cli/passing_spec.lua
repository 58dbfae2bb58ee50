-- What a script passes takes effect, or is refused.
local agent = require "luagent"
local h = require "spec.support.helpers"
local S, json = agent.schema, agent.json

local PNG =
  require("mime").unb64 "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
local PDF = "%PDF-1.4\n1 0 obj<<>>endobj\n%%EOF"

-- Has the model call a tool once. Returns the content that the model gets back, and the world.
local function call(tool, options, input)
  local defaults = { tools = {}, mcp_servers = h.server("u", tool), allowed_tools = { "mcp__u" } }
  local world = h.call({ tool = "mcp__u__t", input = input }, h.merge(defaults, options))
  for _, message in ipairs(world.model.requests[2].body.messages) do
    local block = type(message.content) == "table" and message.content[1]
    if block and block.type == "tool_result" then return block.content, world end
  end
end

local function returning(value, annotations)
  return agent.tool("t", "", {}, function() return value end, annotations)
end

describe("a tool", function()
  it("that the model would never be offered is refused by name", function()
    for _, name in ipairs { "first name", "$top", "größe", "ids[]", "__proto__", ("p"):rep(65) } do
      h.raises("options", name, agent.tool, "t", "", S.object { [name] = S.string() }, print)
    end
    h.raises("options", "1 to 128", h.server, "u", agent.tool(("n"):rep(121), "", {}, print))
  end)

  it("with a tuple of draft 7 is offered, and checked", function()
    local pair = { type = "array", items = { S.string(), S.integer() }, additionalItems = false }
    local tool = agent.tool("t", "", S.object { pair = pair }, function() return "ran" end)
    local _, world = call(tool, nil, { pair = { "a", "b" } })
    assert.equal(2, #world.model.requests[1].tools.mcp__u__t.input_schema.properties.pair.prefixItems)
    h.contains(world:told().text, "$.pair[1] must be integer")
  end)

  it("has its text arrive beside its structured content", function()
    local _, world = call(returning { content = { { type = "text", text = "NOTE" } }, structured_content = { a = 1 } })
    assert.equal('NOTE\n{"a":1}', world:told().text)
  end)

  it("has an image or a PDF arrive as one, alone or among text", function()
    assert.equal("image", call(returning(agent.content.bytes(PNG)))[1].type)
    local pdf = agent.content.bytes(PDF)
    assert.same({ pdf }, (call(returning(pdf))))
    local function observe() end
    assert.same(
      { { type = "text", text = "Here:" }, pdf },
      (call(returning { "Here:", pdf }, { hooks = { PostToolUse = observe } }))
    )
  end)

  it("has no PDF arrive past a hook that replaces it", function()
    local function withhold() return agent.replace_output "withheld" end
    local _, world = call(returning(agent.content.bytes(PDF)), { hooks = { PostToolUse = withhold } })
    assert.same({ "withheld", false }, { world:told().text, world.model:saw(agent.content.bytes(PDF).source.data) })
  end)

  it("has an empty list go out as its output schema says", function()
    local shape = S.object { rows = S.array(S.string()), maybe = S.nullable(S.array(S.string())), more = S.object {} }
    local _, world = call(returning({ rows = {}, maybe = {}, more = {} }, { output_schema = shape }))
    assert.equal('{"maybe":[],"more":{},"rows":[]}', world:told().text)
  end)

  it("has a long result arrive whole, unless the model can read the rest", function()
    local long = ("row of text here\n"):rep(4000) .. "THE_END"
    local function arrives(annotations, options)
      return select(2, call(returning(long, annotations), options)).model:saw "THE_END"
    end
    assert.is_true(arrives())
    assert.is_true(arrives({ max_result_size_chars = 200000 }, { tools = { "Read" } }))
    assert.is_true(arrives(nil, { tools = { "Read" }, policy = agent.policy { allow = { "mcp__u" } } }))
    assert.is_false(arrives(nil, { tools = { "Read" } }))
    local _, world = call(returning(long:rep(8)))
    assert.is_true(world:told().is_error)
    h.contains(world:told().text, "at most 500000")
  end)
end)

describe("an output schema", function()
  local function answer(schema, ...)
    local script = agent.map({ ... }, function(value) return { tool = "StructuredOutput", input = value } end)
    local world = h.world(script)
    return world:run({ tools = {}, output_schema = json.decode(schema) }).structured_output, world
  end

  for keyword, case in pairs {
    prefixItems = { '{"type":"array","prefixItems":[{"type":"number"}],"items":false}', { "a" }, { 1 } },
    dependentRequired = { '{"dependentRequired":{"a":["b"]}}', { a = 1 }, { a = 1, b = 2 } },
    unevaluatedProperties = { '{"properties":{"a":{}},"unevaluatedProperties":false}', { b = 1 }, { a = 1 } },
    discriminator = { '{"oneOf":[{"const":"a"}],"discriminator":{"propertyName":"k"}}', "b", "a" },
    ["a format of its own"] = { '{"type":"string","format":"path"}', 1, "a" },
    ["tuples under oneOf"] = { '{"oneOf":[{"prefixItems":[{"const":1}]},{"prefixItems":[{"const":2}]}]}', { 3 }, { 2 } },
  } do
    it("works with " .. keyword .. ", and a wrong answer is tried again", function()
      local schema, wrong, right = table.unpack(case)
      local output, world = answer(
        ('{"type":"object","properties":{"v":%s}}'):format(schema),
        { v = wrong },
        { v = right }
      )
      assert.same({ { v = right }, true }, { output, world:told().is_error })
    end)
  end

  it("works with alternatives at its top, of which the model is told", function()
    local output, world = answer('{"anyOf":[{"required":["a"]},{"required":["b"]}]}', { c = 1 }, { b = 1 })
    assert.same({ b = 1 }, output)
    h.contains(world.model.requests[1].tools.StructuredOutput.input_schema.description, '"required":["b"]')
  end)

  it("fails its query if the model never gets it right", function()
    local world = h.world(function() return { tool = "StructuredOutput", input = { a = 1 } } end)
    h.raises("structured_output", "", world.run, world, { output_schema = { dependentRequired = { a = { "b" } } } })
  end)

  it(
    "is refused for a name that the API would refuse",
    function() h.raises("options", '"first name"', answer, '{"properties":{"first name":{}}}') end
  )
end)

it("a new system prompt is sent on a resume and on a fork", function()
  local world = h.world(function() return "ok" end)
  local id = world:run({ system_prompt = "FIRST" }).session_id
  for prompt, fork in pairs { SECOND = false, THIRD = true } do
    world:run { resume = id, fork_session = fork, system_prompt = prompt }
    h.contains(world:last_request().system, prompt)
    h.lacks(world:last_request().system, "FIRST")
  end
end)

it("a .mcp.json is taken with all that the CLI takes", function()
  local url = "http://127.0.0.1:" .. h.free_port()
  local server = { type = "http", url = url, headersHelper = "echo {}", oauth = { clientId = "x" }, description = "d" }
  local world = h.world(
    {},
    { [".mcp.json"] = json.encode { mcpServers = { a = h.merge(server, { later_field = 1 }) } } }
  )
  for _, servers in ipairs { ".mcp.json", { a = server } } do
    local session <close> = world:session { mcp_servers = servers }
    assert.equal("a", session:mcp_status()[1].name)
  end
end)

it("the user's helper for headers is not dropped in silence", function()
  local world = h.world(function() return "ok" end)
  world:user_settings { customHeadersHelper = [[echo '{"x-team":"blue"}']] }
  h.raises("options", 'setting_sources = { "user" }', world.run, world)
  world:run { env = { ANTHROPIC_CUSTOM_HEADERS = "x-team: red" } }
  assert.equal("red", world:last_request().headers["x-team"])
  if h.cli_is_older_than "2.1.358" then return end
  world:run { setting_sources = { "user" } }
  assert.equal("blue", world:last_request().headers["x-team"])
end)

it("the user's helper for a proxy is carried", function()
  local proxy, heard = require("luv").new_tcp(), ""
  finally(function() proxy:close() end)
  proxy:bind("127.0.0.1", 0)
  proxy:listen(8, function()
    local client = require("luv").new_tcp()
    proxy:accept(client)
    client:read_start(function(_, data)
      heard = heard .. (data or "")
      client:write "HTTP/1.1 400 Bad Request\r\ncontent-length: 0\r\n\r\n"
      client:close()
    end)
  end)
  local world = h.world { "ok" }
  world:user_settings { proxyAuthHelper = "echo Basic xyz" }
  local url = "http://127.0.0.1:" .. proxy:getsockname().port
  local env = { HTTP_PROXY = url, NO_PROXY = "", CLAUDE_CODE_ENABLE_PROXY_AUTH_HELPER = "1" }
  pcall(world.run, world, { env = env, timeout = 10 })
  h.contains(heard:lower(), "proxy-authorization: basic xyz")
end)

it("SessionStart and SessionEnd have the fields of the CLI's own events", function()
  local world = h.world(function() return "ok" end)
  for _, options in ipairs { {}, { continue_conversation = true }, { continue_conversation = true, fork_session = true } } do
    local seen = {}
    local function note(event) seen[event.hook_event_name] = { event.session_id, event.transcript_path, event.cwd } end
    world:run(h.merge(options, { hooks = { SessionStart = note, Stop = note, SessionEnd = note } }))
    assert.same({ seen.Stop, seen.Stop }, { seen.SessionStart, seen.SessionEnd })
  end
end)

it("a query that ended at its time limit can be replayed", function()
  local world, path = h.world { h.bash "ls", { text = "late", delay = 30 } }, h.folder() .. "/tape"
  h.raises("timeout", "", world.run, world, { timeout = 3, record = path })
  h.raises("timeout", "3 s", agent.run, "go", { timeout = 3, replay = path, cwd = world.dir })
end)
