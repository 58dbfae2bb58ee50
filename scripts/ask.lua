-- luagent ask: one question about the project, with the answer streamed.
local agent = require "luagent"
local ui = require "luagent.ui"

local args = agent.args.parse {
  name = "ask",
  summary = "Ask one question, and stream the answer.",
  details = "What is piped in becomes context. The agent may only read the project, unless --edit or --agent says otherwise.",
  agent = true,
  { "question", "The question.", args = "*" },
  { "--agent FILE", "An agent file, with the tools and guards to use." },
  { "--edit", "Let it change files in the project, and ask at the terminal for anything more." },
  { "--dry-run", "Show what it would change, and change nothing." },
  { "--schema FILE", "A JSON Schema; the answer is JSON that matches it." },
  { "--resume ID", "Go on with a stored conversation." },
  { "--json", "Print the answer, its cost and the conversation's id as JSON." },
}

local STDIN_BYTES = 8 << 20

--- The question, what is piped in, or both.
---@return string
local function read_prompt()
  local question = table.concat(args.question, " ")
  local input = agent.project.stdin(STDIN_BYTES)
  if not question:find "%S" then
    if not input then args.refuse "ask a question, or pipe one in" end
    return input --[[@as string]]
  end
  if not input then return question end
  return agent.project.quote("input", input) .. "\n\n" .. question
end

--- The tools and guards to use, unless the agent file decides on permissions itself.
---@param agent_file table The options in the agent file.
---@return table options
local function default_permissions(agent_file)
  local has_own = agent_file.policy or agent_file.can_use_tool or agent_file.allowed_tools or agent_file.permission_mode
  if has_own then return {} end

  local options = agent.project.read_only() ---@type table
  if args.edit or args.dry_run then
    options.policy = agent.policy.confined(agent.project.root(), { deny = agent.project.secrets, default = "ask" })
    options.tools = { "Read", "Grep", "Glob", "Bash", "Edit", "Write" }
    options.can_use_tool = ui.approve
  end
  if type(agent_file.mcp_servers) == "table" then
    for name in pairs(agent_file.mcp_servers) do
      options.policy = options.policy:with { allow = { "mcp__" .. name } }
    end
  end
  return options
end

---@param result luagent.Result
local function print_result_json(result)
  ui.json {
    text = result.text,
    output = result.structured_output,
    status = result.status,
    cost_usd = result.cost_usd,
    session_id = result.session_id,
  }
end

---@param problem any What the query raised. It has a result if the turn got as far as one.
local function print_error_json(problem)
  local result = agent.is_error(problem) and problem.result or {}
  ui.json {
    output = result.structured_output,
    status = result.status,
    error = { kind = problem.kind, message = problem.message or problem },
    cost_usd = result.cost_usd,
    session_id = result.session_id,
  }
end

local prompt = read_prompt()
local agent_file = args.agent and agent.load(args.agent) or {}
local options = agent.merge(default_permissions(agent_file), agent_file, {
  resume = agent.project.conversation(args.resume, { store = agent_file.session_store }),
  output_schema = args.schema and agent.files.read_json(args.schema),
  dry_run = args.dry_run,
  on_dry_run = function(_, _, preview) ui.note("Would do: " .. preview, "yellow") end,
})
local as_text = not (args.json or options.output_schema or options.output_format)
options.include_partial_messages = as_text

local ok, result = pcall(function()
  local stream = agent.query(prompt, agent.project.options(options, args))
  return ui.render(stream, { text = as_text })
end)
if not ok then
  if args.json then print_error_json(result) end
  error(result, 0)
end

if args.json then
  print_result_json(result)
elseif result.structured_output then
  ui.json(result.structured_output)
end
if result.status ~= "completed" then ui.fail("the answer is not whole: it was " .. result.status) end
local stderr_is_terminal = ui.columns "stderr"
if stderr_is_terminal then
  ui.note(("%s  --resume %s"):format(ui.dollars(result.cost_usd), result.session_id), "dim")
end
