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

local question, context = table.concat(args.question, " "), agent.project.stdin(8 << 20)
if not (question:find "%S" or context) then args.refuse "ask a question, or pipe one in" end
local prompt = not question:find "%S" and context
  or context and agent.project.quote("input", context) .. "\n\n" .. question
  or question

local own = args.agent and agent.load(args.agent) or {}
local options = agent.project.read_only()
if own.policy or own.can_use_tool or own.allowed_tools or own.permission_mode then
  options = {}
elseif args.edit or args.dry_run then
  options.policy = agent.policy.confined(agent.project.root(), { deny = agent.project.secrets, default = "ask" })
  options.tools, options.can_use_tool = { "Read", "Grep", "Glob", "Bash", "Edit", "Write" }, ui.approve
end
local servers = own.mcp_servers ---@type any
for name in pairs(options.policy and type(servers) == "table" and servers or {}) do
  options.policy = options.policy:with { allow = { "mcp__" .. name } }
end

options = agent.merge(options, own, {
  resume = agent.project.conversation(args.resume, { store = own.session_store }),
  output_schema = args.schema and agent.files.read_json(args.schema),
  dry_run = args.dry_run,
  on_dry_run = function(_, _, preview) ui.note("Would do: " .. preview, "yellow") end,
})
local as_text = not (args.json or options.output_schema or options.output_format)
options.include_partial_messages = as_text

---@type boolean, any
local ok, outcome = pcall(
  function() return ui.render(agent.query(prompt, agent.project.options(options, args)), { text = as_text }) end
)
local result = ok and outcome or agent.is_error(outcome) and outcome.result or {}
if args.json then
  local failure = not ok and { kind = outcome.kind, message = outcome.message or outcome } or nil
  ui.json {
    text = ok and result.text or nil,
    output = result.structured_output,
    status = result.status,
    error = failure,
    cost_usd = result.cost_usd,
    session_id = result.session_id,
  }
elseif ok and result.structured_output then
  ui.json(result.structured_output)
end
if not ok then error(outcome, 0) end
if result.status ~= "completed" then ui.fail("the answer is not whole: it was " .. result.status) end
if ui.columns "stderr" then
  ui.note(("%s  --resume %s"):format(ui.dollars(result.cost_usd), result.session_id), "dim")
end
