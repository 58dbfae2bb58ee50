--- What is known about the CLI's own tools. Everything that treats one tool unlike another looks here.
local errors = require "luagent.base.errors"
local names = require "luagent.base.names"
local typecheck = require "luagent.base.typecheck"

local M = {}

---@class luagent.Builtin
---@field plumbing? boolean The CLI needs it to work at all, and it does nothing by itself.
---@field reads? string The input field with the path that it reads.
---@field writes? string The input field with the path that it writes.
---@field searches? boolean It reads all that is under that path; the working directory if there is none.
---@field runs? string The input field with a shell command.
---@field foreign? boolean That command is not in the language of sh.
---@field globs? string The input field with a pattern of paths.
---@field mentions? string The input field with text in which the CLI expands @path.
---@field looks? boolean It changes nothing, on this machine or elsewhere.
---@field stateless? boolean It leaves nothing in the CLI process that /clear does not remove.

---@type table<string, luagent.Builtin>
M.tools = {
  ToolSearch = { plumbing = true, looks = true, stateless = true },
  StructuredOutput = { plumbing = true, looks = true, stateless = true },
  Read = { reads = "file_path", looks = true, stateless = true },
  Glob = { reads = "path", globs = "pattern", searches = true, looks = true, stateless = true },
  Grep = { reads = "path", searches = true, looks = true, stateless = true },
  LSP = { reads = "filePath", looks = true },
  Edit = { writes = "file_path", stateless = true },
  Write = { writes = "file_path", stateless = true },
  NotebookEdit = { writes = "notebook_path", stateless = true },
  Artifact = { reads = "file_path" },
  Projects = { reads = "local_path" },
  Workflow = { reads = "scriptPath" },
  Bash = { runs = "command" },
  Monitor = { runs = "command" },
  PowerShell = { runs = "command", foreign = true },
  Skill = { mentions = "args" },
  CronCreate = { mentions = "prompt" },
  ScheduleWakeup = { mentions = "prompt" },
  MultiEdit = { writes = "file_path" },
  ReadMcpResourceDirTool = { looks = true, stateless = true },
  WebFetch = { looks = true },
  WebSearch = { looks = true, stateless = true },
  ListMcpResourcesTool = { looks = true, stateless = true },
  ReadMcpResourceTool = { looks = true, stateless = true },
  AskUserQuestion = { looks = true, stateless = true },
  Agent = { looks = true },
  TodoWrite = { looks = true },
  TaskCreate = { looks = true, stateless = true },
  TaskUpdate = { looks = true, stateless = true },
  TaskGet = { looks = true, stateless = true },
  TaskList = { looks = true, stateless = true },
  CronList = { looks = true, stateless = true },
}
for name in
  ([[TaskStop TaskOutput CronDelete EnterPlanMode ExitPlanMode EnterWorktree
  ExitWorktree SendMessage ListAgents PushNotification RemoteTrigger ReportFindings]]):gmatch "%S+"
do
  M.tools[name] = {}
end

--- The tools that the runtime itself has a use for.
M.SHELL = "Bash"
M.READ = "Read"
M.EDIT = "Edit"
M.SEARCH = "Grep"
M.SKILL = "Skill"
M.QUESTION = "AskUserQuestion"
M.OUTPUT = "StructuredOutput"

--- Whether a tool is an MCP server's.
---@param name string
---@return boolean
function M.is_mcp(name) return name:find "^mcp__" ~= nil end

--- The name by which the CLI knows a tool of an MCP server.
---@param server string
---@param tool string
---@return string
function M.mcp_name(server, tool) return ("mcp__%s__%s"):format(server, tool) end

--- Reads a permission rule, such as `Read` or `Bash(git diff *)`. Returns nothing if the text is not one.
---@param rule string
---@return string? tool_name
---@return string? inside What is between its parentheses, if it has any.
function M.parse_rule(rule)
  local name, inside = rule:match "^([%w_.*-]+)%((.*)%)$"
  return name or rule:match "^[%w_.*-]+$", inside
end

--- Writes a permission rule.
---@param tool_name string
---@param inside string
---@return string
function M.rule(tool_name, inside) return ("%s(%s)"):format(tool_name, inside) end

--- Other names that the CLI knows a tool by.
M.aliases = { Task = "Agent", KillShell = "TaskStop" }

--- The alias that a regular expression in a hook's matcher is tried on too.
M.also_matched_as = { Agent = "Task" }

--- Why a name can never be that of a tool, if it is plainly a slip for one that is.
---@param name string
---@return string?
function M.slip(name)
  -- LS is gone, but many lists still have it.
  if M.tools[name] or M.aliases[name] or name == "LS" or name:find "^mcp__" then return nil end
  local meant = names.nearest(name, M.tools, 1)
  return meant and ("there is no tool %s; did you mean %s?"):format(name, meant)
end

--- Raises for a rule that the CLI would drop, or never match, without a word.
---@param rules any
---@param where string
function M.check_rules(rules, where)
  typecheck.check(rules, "string[]", where)
  for _, rule in ipairs(rules) do
    local name = M.parse_rule(rule)
    local problem
    if not name then
      problem = ("the CLI would not read %q as one rule, such as Read or Bash(git diff *)"):format(rule)
    elseif not name:find "%*" then
      problem = M.slip(name)
    end
    if rule:find ":%*%s+%)$" or rule:find "%s:%*%)$" then problem = ("%q has a space beside its :*"):format(rule) end
    if problem then errors.raise("options", "in %s, %s", where, problem) end
  end
end

return M
