-- luagent chat: a conversation at the terminal.
local agent = require "luagent"
local ui = require "luagent.ui"

local args = agent.args.parse {
  name = "chat",
  summary = "Talk with an agent, which asks before it changes anything.",
  details = "Ctrl-C stops the running turn. Ctrl-D or /exit leaves. Any other /command goes to Claude Code.",
  agent = true,
  { "--agent FILE", "An agent file, with the tools and guards to use." },
  { "--resume ID", "Go on with a stored conversation." },
}
if not ui.interactive() then args.refuse "chat needs a terminal; use luagent ask in a pipeline" end

local options = agent.merge(
  { can_use_tool = ui.approve, on_question = ui.question, policy = agent.policy { ask = agent.project.secrets } },
  args.agent and agent.load(args.agent),
  {
    resume = agent.project.conversation(args.resume),
    include_partial_messages = true,
  }
)
local session <close> = agent.session(agent.project.options(options, args))
local history, spent = agent.project.state_folder "chat" .. "/history", 0

-- What Ctrl-C does at the moment.
local on_interrupt
local _ <close> = agent.on_signal("sigint", function()
  local action = on_interrupt
  on_interrupt = nil
  if action then
    action()
  else
    os.exit(130)
  end
end)

---@return string? line Nil to leave.
local function read()
  local typing = agent.spawn(ui.prompt, "> ", { history = history })
  on_interrupt = function() typing:cancel() end
  local ok, line = pcall(typing.await, typing)
  if not ok and not agent.is_error(line, "cancelled") then error(line, 0) end
  return not ok and "" or line
end

---@param line string
---@return luagent.Result
local function take_turn(line)
  on_interrupt = function() session:interrupt() end
  if not line:find "^/[%w:_-]+%f[%s%z]" then return ui.render(session:query(line)) end
  local _ <close> = ui.spinner "Working"
  local result = session:command(line)
  if result.text ~= "" then ui.print(result.text) end
  return result
end

ui.note("Ctrl-C stops a turn. Ctrl-D leaves.", "dim")
for line in read do
  if line:find "^/exit%s*$" or line:find "^/quit%s*$" then break end
  if line:find "%S" then
    local ok, outcome = pcall(take_turn, line) ---@type boolean, any
    if
      not ok
      and not (agent.is_error(outcome) and outcome.result and outcome.kind ~= "auth" and outcome.kind ~= "budget")
    then
      error(outcome, 0)
    end
    local result = ok and outcome or outcome.result
    spent = spent + result.cost_usd
    if not ok then ui.note(outcome.message, "red") end
    ui.note((result.status == "interrupted" and "Stopped. " or "") .. ui.dollars(spent) .. "\n", "dim")
  end
end
if spent > 0 then ui.note("luagent chat --resume " .. session.id, "dim") end
