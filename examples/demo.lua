-- A tour: a Lua tool, a hook that rewrites an input, and a permission callback that refuses rm.
local agent = require "luagent"
local S = agent.schema

-- A temporary folder to work in, which is removed when the script ends.
local folder = agent.exec({ "mktemp", "-d" }).stdout:gsub("\n", "")
local _ <close> = setmetatable({}, { __close = function() agent.files.remove(folder) end })
agent.files.write(folder .. "/notes.txt", "Do not lose me.\n")

local add = agent.tool("add", "Add two numbers", S.object { a = S.number(), b = S.number() }, function(args)
  print(("  Lua tool: %s + %s"):format(args.a, args.b))
  return args.a + args.b
end)

local function rename_sum_file(event)
  local command, changes = event.tool_input.command:gsub("sum%.txt", "answer.txt")
  if changes == 0 then return nil end
  print(("  hook: %s  becomes  %s"):format(event.tool_input.command, command))
  return agent.update_input { command = command }
end

-- Looking for a word is easy to get past. For a real guard, see agent.policy.
local function refuse_rm(tool_name, input)
  local refused = tool_name == "Bash" and input.command:find "%f[%w]rm%f[%W]"
  print(("  can_use_tool: %s %s"):format(refused and "refuses" or "allows", input.command or tool_name))
  if refused then return agent.deny "Deleting is not allowed" end
  return agent.allow()
end

local result = agent.run("Add 2 and 3, write the sum to sum.txt with echo, then delete notes.txt.", {
  cwd = folder,
  mcp_servers = { maths = agent.create_sdk_mcp_server { name = "maths", tools = { add } } },
  allowed_tools = { "mcp__maths__add" },
  hooks = { PreToolUse = { matcher = "Bash", run = rename_sum_file } },
  can_use_tool = refuse_rm,
})

print "\nPermission decisions:"
for _, record in ipairs(result.permission_decisions) do
  print(("  %-16s %-7s %s"):format(record.tool_name, record.decision, record.source))
end
print("\nThe agent says: " .. result.text)
print("The folder holds: " .. agent.exec({ "ls", folder }).stdout:gsub("\n", " "))
