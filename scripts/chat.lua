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

local EXIT_INTERRUPTED = 130

local defaults = {
  can_use_tool = ui.approve,
  on_question = ui.question,
  policy = agent.policy { ask = agent.project.secrets },
}
local agent_file = args.agent and agent.load(args.agent)
local options = agent.merge(defaults, agent_file, {
  resume = agent.project.conversation(args.resume),
  include_partial_messages = true,
})
local session <close> = agent.session(agent.project.options(options, args))
local history_path = agent.project.state_folder "chat" .. "/history"
local spent = 0

-- What the next Ctrl-C does. Each action runs once, so a second Ctrl-C exits if the first had no effect.
local on_interrupt
local _ <close> = agent.on_signal("sigint", function()
  local action = on_interrupt
  on_interrupt = nil
  if action then
    action()
  else
    os.exit(EXIT_INTERRUPTED)
  end
end)

---@return string? line Empty after Ctrl-C; nil after Ctrl-D.
local function read_line()
  local typing = agent.spawn(ui.prompt, "> ", { history = history_path })
  on_interrupt = function() typing:cancel() end
  local ok, outcome = pcall(typing.await, typing)
  if ok then return outcome end
  if agent.is_error(outcome, "cancelled") then return "" end
  error(outcome, 0)
end

---@param line string A prompt, or a slash command.
---@return luagent.Result
local function send(line)
  on_interrupt = function() session:interrupt() end
  local is_slash_command = line:find "^/[%w:_-]+%f[%s%z]"
  if not is_slash_command then return ui.render(session:query(line)) end
  local _ <close> = ui.spinner "Working"
  local result = session:command(line)
  if result.text ~= "" then ui.print(result.text) end
  return result
end

--- Whether the chat can go on after an error: the turn has a result, and the next one is not bound to fail too.
---@param problem any
---@return boolean
local function is_recoverable(problem)
  if not (agent.is_error(problem) and problem.result) then return false end
  return problem.kind ~= "auth" and problem.kind ~= "budget"
end

---@param line string
local function take_turn(line)
  local ok, outcome = pcall(send, line) ---@type boolean, any
  if not ok and not is_recoverable(outcome) then error(outcome, 0) end
  local result = ok and outcome or outcome.result
  spent = spent + result.cost_usd
  if not ok then ui.note(outcome.message, "red") end
  local prefix = result.status == "interrupted" and "Stopped. " or ""
  ui.note(prefix .. ui.dollars(spent) .. "\n", "dim")
end

ui.note("Ctrl-C stops a turn. Ctrl-D leaves.", "dim")
for line in read_line do
  if line:find "^/exit%s*$" or line:find "^/quit%s*$" then break end
  if line:find "%S" then take_turn(line) end
end
if spent > 0 then ui.note("luagent chat --resume " .. session.id, "dim") end
