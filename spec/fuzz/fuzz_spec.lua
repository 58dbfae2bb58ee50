-- libFuzzer on all that luagent parses itself: a short seeded run, or with --long $FUZZ_SECONDS each.
local agent = require "luagent"
local h = require "spec.support.helpers"

if h.sanitized then return pending "the fuzzers have a build of their own, and run in the plain build's turn" end

local function lines(...) return table.concat(agent.map({ ... }, agent.json.encode), "\n") .. "\n" end

local function request(id, fields) return { type = "control_request", request_id = id, request = fields } end

local CALL = { jsonrpc = "2.0", id = 1, method = "tools/call" }
local CANCEL = { method = "notifications/cancelled", params = { requestId = 1 } }

-- An input with which a fuzzer finds a fault goes here.
local seeds = {
  protocol = {
    "ab" .. lines(
      { type = "control_response", response = { request_id = "luagent-1" } },
      { type = "command_lifecycle", command_uuid = "U", state = "started" },
      request("a", { subtype = "can_use_tool" }),
      { type = "control_cancel_request", request_id = "a" },
      request("b", { subtype = "mcp_message", server_name = "u", message = CALL }),
      request("c", { subtype = "mcp_message", server_name = "u", message = CANCEL }),
      { type = "system", subtype = "background_tasks_changed", tasks = { { task_type = "local_agent" } } },
      { type = "result", user_message_uuids = { "U" } },
      { type = "system", subtype = "session_state_changed", state = "idle" }
    ),
    "mz" .. lines({ id = "\0", method = "initialize" }, CALL, CANCEL),
  },
  json = {
    ("9"):rep(400),
    '{"a":[1,null,-0.5e3,9007199254740993],"b":null,"c":"\\u0000\\ud83d\\ude00\\ud83d é","":{}}',
  },
  transcript = {
    lines(
      {
        type = "user",
        uuid = "a",
        parentUuid = 1,
        cwd = 1,
        timestamp = {},
        message = { content = { 1, { type = "text", text = {} } } },
      },
      { type = "assistant", uuid = "b", parentUuid = "a", message = 1 },
      { type = "custom-title", customTitle = 1 },
      { type = "cost-state", totalCostUSD = "1" },
      { type = "archived", mark = 1 }
    ),
    lines(
      {
        type = "user",
        uuid = "a",
        parentUuid = agent.json.null,
        cwd = "/",
        timestamp = "2027-01-01T00:00:00.000Z",
        message = { content = "hi" },
      },
      {
        type = "assistant",
        uuid = "b",
        parentUuid = "a",
        message = { id = "m", content = { { type = "text", text = "x" } } },
      },
      { type = "user", uuid = "c", parentUuid = "b", message = { content = { { type = "tool_result" } } } },
      { type = "custom-title", customTitle = "t" },
      { type = "cost-state", totalCostUSD = 1 },
      { type = "archived", mark = { archived = true, at = "x" } }
    ),
  },
  shell = {},
}
for _, group in ipairs(dofile "spec/data/everyday_commands.lua") do
  for line in group.commands:gmatch "%s*([^\n]*%S)" do
    table.insert(seeds.shell, (line:gsub("⏎", "\n")))
  end
end

for name, corpus in pairs(seeds) do
  it(name, function()
    local folder, long = h.folder(corpus), os.getenv "SPEC_LONG"
    local program = "build-fuzz/spec/native/fuzz_" .. (name == "protocol" and name or "lua")
    local length = long and "-max_total_time=" .. (os.getenv "FUZZ_SECONDS" or 600) or "-runs=4000"
    local argv = {
      program,
      folder,
      "-seed=1",
      length,
      "-max_len=2000",
      "-timeout=20",
      "-artifact_prefix=build-fuzz/" .. name .. "-",
    }
    local ran = agent.exec(argv, { env = { FUZZ_TARGET = name }, merge_stderr = true })
    assert(ran.ok, ran.stdout:sub(-5000))
    print(name, (ran.stdout:match "Done %d+ runs[^\n]*"))
  end)
end
