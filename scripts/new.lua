-- luagent new: the start of a project.
local agent = require "luagent"
local ui = require "luagent.ui"

local args = agent.args.parse {
  name = "new",
  summary = "Start a project: an agent file, a scripted model, a passing spec and editor settings.",
  { "folder", "Where to put it." },
}

if args.folder == "" then args.refuse "the folder's name is empty" end

-- The files to write, by their paths in the folder.
local contents = {}

contents["agent.lua"] = [[
-- An agent file: it returns options. ask, chat, batch, worker, hook and mcp all take it.
local agent = require "luagent"
local S = agent.schema

local count_words = agent.tool("count_words", "Count the words in a text", S.object { text = S.string() }, function(args)
  return select(2, args.text:gsub("%S+", ""))
end)

---@type luagent.Options
return {
  mcp_servers = { text = agent.create_sdk_mcp_server { name = "text", tools = { count_words } } },
  policy = agent.policy.read_only { allow = { "mcp__text" }, deny = { "Read(.env)" } },
}
]]

contents["model.lua"] = [[
-- A scripted model: each entry is one reply.
return {
  { tool = "mcp__text__count_words", input = { text = "one two three" } },
  function(request) return ("That is %s words."):format(request.tool_results[1].text) end,
}
]]

contents["spec/agent_spec.lua"] = [[
local agent = require "luagent"
local testing = require "luagent.testing"

local options = agent.load "agent.lua"

describe("the agent", function()
  it("has a tool that counts words", function()
    assert.equal("2", testing.tool(options, "count_words", { text = "a b" }).text)
  end)

  it("may look, but not delete", function()
    assert.equal("allow", (testing.decide(options, "Bash", { command = "ls" })))
    assert.equal("deny", (testing.decide(options, "Bash", { command = "ls; rm agent.lua" })))
  end)

  it("uses its tool on the real CLI", function()
    local run = testing.run { options = options, model = dofile "model.lua", prompt = "How many words?" }
    assert.is_true(run.calls[1].ran)
    assert.equal("That is 3 words.", run.result.text)
  end)
end)
]]

contents[".luarc.json"] = agent.json.pretty {
  ["runtime.version"] = "Lua 5.4",
  ["workspace.library"] = { agent.bundled.annotations() },
  ["workspace.ignoreDir"] = { "spec" },
} .. "\n"

for name in pairs(contents) do
  if agent.files.kind(args.folder .. "/" .. name) then
    ui.fail(("%s/%s is there already; nothing was written"):format(args.folder, name))
  end
end
agent.files.make_folder(args.folder .. "/spec")
for name, content in pairs(contents) do
  agent.files.write(args.folder .. "/" .. name, content)
end

ui.print(([[
The project is in %s. There, try:
  luagent test                                             its specs
  luagent --mock model.lua ask --agent agent.lua "Count"   with the scripted model
  luagent chat --agent agent.lua                           with Claude]]):format(args.folder))
