-- luagent list: the bundled scripts.
local agent = require "luagent"
local ui = require "luagent.ui"

local args = agent.args.parse {
  name = "list",
  summary = "Name the bundled scripts.",
  { "--json", "Print them as JSON." },
}

local rows = {}
for i, name in ipairs(agent.bundled.names()) do
  local summary = agent.bundled.spec(name).summary
  rows[i] = args.json and { name = name, summary = summary } or { name, summary }
end
if args.json then
  ui.json(rows)
else
  ui.table(rows)
end
