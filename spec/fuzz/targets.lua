-- What must hold for any input. See spec/native/fuzz_lua.c.
local agent = require "luagent"
local files = require "luagent.system.files"
local json = agent.json

local targets = {}

-- What parses is printed as JSON that parses to the same.
function targets.json(input)
  assert(type(json.decode(json.encode(input))) == "string")
  local value = json.try_decode(input)
  if value == nil then return end
  local printed = json.encode(json.decode(json.encode(value)))
  assert(json.encode(json.decode(printed)) == printed)
end

local ID = "00000000-0000-4000-8000-000000000000"
local folder = os.getenv "TMPDIR" .. "/" .. require("luagent.core").uuid()

-- Any file opens as a transcript.
function targets.transcript(input)
  files.make_folder(folder .. "/projects/p")
  io.open(("%s/projects/p/%s.jsonl"):format(folder, ID), "wb"):write(input):close()
  local where = { config_dir = folder }
  for _, info in ipairs(agent.sessions.list(where)) do
    assert(type(info.summary) == "string" and type(info.cost_usd or 0) == "number")
  end
  for _, msg in ipairs(agent.sessions.messages(ID, where)) do
    assert(type(msg.text) == "string" and msg.tool_uses and msg.tool_results)
  end
end

local policy = agent.policy.confined(
  "/no/such",
  { allow = { "Bash(tar *)", "Bash(make * a)" }, deny = { "Bash(git push -f *)", "Read(.env)" } }
)

-- Any command gets a decision, and none that is approved still is with a program of no rule's in front.
function targets.shell(input)
  local decision, reason = policy:check("Bash", { command = input }, { cwd = "/no/such", home = "/no/such" })
  assert(type(reason) == "string")
  assert(decision ~= "allow" or policy:check("Bash", { command = "evil\n" .. input }, { cwd = "/no/such" }) == "deny")
end

return targets
