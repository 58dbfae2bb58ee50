-- The scripted model refuses what the API refuses, and breaks its streams where it is told to.
local agent = require "luagent"
local h = require "spec.support.helpers"
local mock = require "luagent.mock"

local function post(reply, body, settings)
  local model <close> = mock.start { reply }
  local defaults = { model = "m", max_tokens = 9, messages = { { role = "user", content = "hi" } } }
  return agent.http(model.url .. "/v1/messages", h.merge({ json = h.merge(defaults, body) }, settings))
end

local function tool(name, schema) return { name = name, input_schema = h.merge({ type = "object" }, schema) } end

local function marked(ttl) return { type = "text", text = "x", cache_control = { type = "ephemeral", ttl = ttl } } end

local CALL = { role = "assistant", content = { { type = "tool_use", id = "a", name = "t", input = {} } } }
local RESULT = { role = "user", content = { { type = "tool_result", tool_use_id = "a", content = "r" } } }
local WORDS = { role = "user", content = "hi" }

describe("a scripted model answers 400 to", function()
  for why, body in pairs {
    ["the name a b"] = { tools = { tool "a b" } },
    ["1 to 128"] = { tools = { tool(("n"):rep(129)) } },
    ["two tools"] = { tools = { tool "t", tool "t" } },
    ['"$top"'] = { tools = { tool("t", { properties = { ["$top"] = {} } }) } },
    ["anyOf at the top"] = { tools = { tool("t", { anyOf = { {} } }) } },
    ["prefixItems"] = { tools = { tool("t", { properties = { a = { items = { { type = "string" } } } } }) } },
    ["has no tool_result"] = { messages = { WORDS, CALL, WORDS } },
    ["follows no such tool_use"] = { messages = { RESULT } },
    ["must not be empty"] = { messages = { { role = "user", content = "" } } },
    ["at most 4"] = { system = { marked(), marked(), marked(), marked(), marked() } },
    ["for an hour"] = { system = { marked() }, messages = { { role = "user", content = { marked "1h" } } } },
  } do
    it(why, function()
      local response = post("ok", body)
      assert.equal(400, response.status)
      h.contains(response.json.error.message, why)
    end)
  end
end)

describe("a scripted model", function()
  it("takes a request that keeps the rules, and answers in several blocks", function()
    local body = { messages = { WORDS, CALL, RESULT }, system = { marked "1h", marked(), marked(), marked() } }
    local content = post({ texts = { "a", { "b", "c" } } }, body).json.content
    assert.same({ "a", "bc" }, { content[1].text, content[2].text })
  end)

  it("cuts, stalls, resets or fails a stream after any event", function()
    local function events(fault, settings)
      local names = {}
      for name in post({ text = "a", fault = fault }, { stream = true }, settings).body:gmatch "event: (%S+)" do
        table.insert(names, name)
      end
      return table.concat(names, " ")
    end
    assert.equal("message_start content_block_start", events { kind = "cut", after = 2 })
    assert.equal("message_start error", events { kind = "error", after = "message_start" })
    assert.equal(events(), events { kind = "stall", after = 3, seconds = 0.05 })
    h.raises("timeout", "", events, { kind = "stall", after = 3 }, { timeout = 0.3 })
    h.raises("io", "reset", events, { kind = "reset", after = 3 })
  end)
end)
