-- A tour: a Lua tool, a hook that rewrites an input, and a permission callback that refuses rm.
local agent = require "luagent"
local S = agent.schema

local folder = agent.exec({ "mktemp", "-d" }).stdout:gsub("\n", "")
local _ <close> = setmetatable({}, { __close = function() os.execute("rm -r '" .. folder .. "'") end })
assert(io.open(folder .. "/notes.txt", "w")):write("Do not lose me.\n"):close()

local add = agent.tool("add", "Add two numbers", S.object { a = S.number(), b = S.number() }, function(args)
  print(("  Lua tool: %s + %s"):format(args.a, args.b))
  return args.a + args.b
end)

local result = agent.run("Add 2 and 3, write the sum to sum.txt with echo, then delete notes.txt.", {
  cwd = folder,
  mcp_servers = { maths = agent.create_sdk_mcp_server { name = "maths", tools = { add } } },
  allowed_tools = { "mcp__maths__add" },
  hooks = {
    PreToolUse = {
      matcher = "Bash",
      run = function(event)
        local command, changes = event.tool_input.command:gsub("sum%.txt", "answer.txt")
        if changes == 0 then return nil end
        print(("  hook: %s  becomes  %s"):format(event.tool_input.command, command))
        return agent.update_input { command = command }
      end,
    },
  },
  can_use_tool = function(tool_name, input)
    -- Looking for a word is easy to get past. For a real guard, see agent.policy.
    local refused = tool_name == "Bash" and input.command:find "%f[%w]rm%f[%W]"
    print(("  can_use_tool: %s %s"):format(refused and "refuses" or "allows", input.command or tool_name))
    return refused and agent.deny "Deleting is not allowed" or agent.allow()
  end,
})

print "\nPermission decisions:"
for _, made in ipairs(result.permission_decisions) do
  print(("  %-16s %-7s %s"):format(made.tool_name, made.decision, made.source))
end
print("\nThe agent says: " .. result.text)
print("The folder holds: " .. agent.exec({ "ls", folder }).stdout:gsub("\n", " "))
