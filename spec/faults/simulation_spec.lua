-- Seeded conversations through the protocol layer, with no process, and each kind of fault at each step.
local agent = require "luagent"
local connections = require "luagent.session.connection"
local serve = require("luagent.session.handlers").serve
local json = agent.json

-- How a guard behaves, by the name of the tool that it is asked about. Only the first two allow.
local behaviours = {
  allows = agent.allow,
  dawdles = function() return agent.sleep(0) or agent.allow() end,
  denies = agent.deny,
  raises = function() error "boom" end,
  babbles = function() return "allow" end,
  relapses = function() return agent.sleep(0) or error "boom" end,
  stalls = function() return agent.sleep(1e6) or agent.allow() end,
}
local names = agent.keys(behaviours)

local function conversation()
  local frames = {}
  for i = 1, 6 do
    local name = names[math.random(#names)]
    local hook = { subtype = "hook_callback", callback_id = "PreToolUse", input = { tool_name = name } }
    frames[i] = {
      type = "control_request",
      request_id = name .. i,
      request = math.random(2) == 1 and hook or { subtype = "can_use_tool", tool_name = name, input = {} },
    }
  end
  for _, frame in ipairs {
    { type = "control_response", response = { request_id = "luagent-1" } },
    { type = "assistant" },
    { type = "result", user_message_uuid = "U" },
  } do
    table.insert(frames, math.random(#frames + 1), frame)
  end
  return frames
end

local function simulate(frames, fault, at)
  local asked, answers, endings, ours = 0, {}, 0, { response = 0, turn_end = 0 }
  local session = {
    options = {},
    settings = {},
    turns = {},
    guard = require("luagent.guard").new {
      hooks = { PreToolUse = function(event) return behaviours[event.tool_name]() end },
      can_use_tool = function(name) return behaviours[name]() end,
      on_error = type,
    },
  }
  local events = {
    request = function() asked = asked + 1 end,
    cancel = function() endings = endings + 1 end,
    response = function() ours.response = ours.response + 1 end,
    turn_end = function(turn) ours.turn_end = ours.turn_end + math.min(turn, 1) end,
    write = function(_, line)
      local id = (json.decode(line).response or {}).request_id
      if not id then return end
      assert(not answers[id], "answered twice")
      answers[id], endings = line, endings + 1
    end,
  }
  local faulty
  for name, handler in pairs(events) do
    events[name] = function(...) faulty = faulty or select(2, pcall(handler, ...)) end
  end
  local connection = connections.open(
    { max_line = 1e6, max_queued = 1e6 },
    { events = events, refusal = tostring, serve = function(frame) return serve(session, frame) end }
  )
  local native = connection.native
  native:request { subtype = "x" }
  native:begin_turn()
  native:send({}, "U")

  for step, frame in ipairs(frames) do
    local line = json.encode(frame) .. "\n"
    local cut = step == at and (fault == "cut" or fault == "delay") and math.random(#line - 2) or #line
    native:feed(line:sub(1, cut))
    if step == at and fault == "cancel" then
      native:feed(
        json.encode { type = "control_cancel_request", request_id = frames[math.random(step)].request_id } .. "\n"
      )
    end
    if step == at and (fault == "cut" or fault == "kill") then native:stop(0) end
    for _ = 1, cut < #line and 3 or math.random(0, 2) do
      agent.sleep(0)
    end
    native:feed(line:sub(cut + 1))
  end
  connection:close(0)
  agent.sleep(0)
  agent.sleep(0)

  assert.same({ asked, { response = 1, turn_end = 1 }, {} }, { endings, ours, connection.calls, faulty })
  local allowed = 0
  for id, line in pairs(answers) do
    assert(line:find '"deny"' or id:find "^allows" or id:find "^dawdles", line)
    allowed = allowed + (line:find '"allow"' and 1 or 0)
  end
  return allowed
end

it("each request completes exactly once, and a guard that failed never yields an allow", function()
  math.randomseed(7)
  local runs, allowed = 0, 0
  for _ = 1, os.getenv "SPEC_LONG" and 3000 or 60 do
    local frames = conversation()
    for _, fault in ipairs { "cut", "delay", "kill", "cancel" } do
      for at = 1, #frames do
        runs, allowed = runs + 1, allowed + simulate(frames, fault, at)
      end
    end
  end
  print(runs .. " simulated conversations")
  assert.is_true(allowed > runs / 10)
end)
