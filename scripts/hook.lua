-- luagent hook: an agent file's hooks and policy, guarding interactive Claude Code.
local agent = require "luagent"

-- Claude Code runs this before every tool call, so the plain form does not wait for an argument parser to load.
local is_plain_form = #arg == 1 and not arg[1]:find "^%-"
if is_plain_form then os.exit(agent.serve.hook(arg[1])) end

local args = agent.args.parse {
  name = "hook",
  summary = "Guard Claude Code with an agent file's hooks and policy.",
  details = "Reads one hook event on stdin and writes the answer. On an event that gates, any failure blocks.",
  { "file", "The agent file." },
  { "--install", "Add it to a settings file as a command hook, in place of answering an event." },
  { "--uninstall", "Take it out of the settings file." },
  { "--settings FILE", "The settings file for those.", default = ".claude/settings.local.json" },
  { "--timeout SECONDS", "The time for reading the event and loading the file.", number = "amount", default = 30 },
}

if args.uninstall then
  agent.serve.uninstall(args.file, args.settings)
  print(("%s does not run %s any more."):format(args.settings, args.file))
elseif args.install then
  local events = agent.serve.install(args.file, args.settings)
  print(("%s now runs %s on %s."):format(args.settings, args.file, table.concat(events, ", ")))
else
  os.exit(agent.serve.hook(args.file, { timeout = args.timeout }))
end
