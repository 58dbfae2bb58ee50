-- luagent todos: finds a codebase's TODO comments, and has the model rank them.
local agent = require "luagent"
local ui = require "luagent.ui"
local S, project = agent.schema, agent.project

local args = agent.args.parse {
  name = "todos",
  summary = "Find the TODO, FIXME, HACK and XXX comments, and rank them by how much they matter.",
  agent = true,
  { "path", "Only under these paths.", args = "*" },
  { "--no-rank", "Only list them, with no model." },
  { "--limit N", "Refuse to rank more than this.", number = "count", default = 1000 },
  { "--json", "Print them as JSON." },
}

local PER_JOB = 40
local COMMENT = [[(//|#|--|;|/\*|<!--|%|"""|^\s*\*).*\b(TODO|FIXME|HACK|XXX)\b|^\s*(TODO|FIXME|HACK|XXX)(\(.*\))?:]]

for _, path in ipairs(args.path) do
  if not (agent.files.kind(path) or path:find "[*?[:]") then ui.fail("there is no " .. path) end
end

local _, in_git = project.root()
local argv = {
  "git",
  "grep",
  "--no-color",
  "--no-column",
  "--no-full-name",
  in_git and "--untracked" or "--no-index",
  "--exclude-standard",
  "-nIzE",
  "-e",
  COMMENT,
  "--",
}
local found = agent.exec(table.move(args.path, 1, #args.path, #argv + 1, argv), { env = { LC_ALL = "C" } })
if found.code > 1 then ui.fail(found.stderr) end

local todos = agent.json.array()
for file, line, text in found.stdout:gmatch "(%Z+)%z(%d+)%z([^\n]*)\n" do
  todos[#todos + 1] = not project.is_secret(file)
      and { file = file, line = tonumber(line), text = ui.fit(text:sub(1, 2000):match "^%s*(.-)%s*$", 300) }
    or nil
end
if #todos > args.limit and not args.no_rank then
  ui.fail(("there are %d; name a path, or raise --limit"):format(#todos))
end

local failure
if todos[1] and not args.no_rank then
  local jobs = {}
  for first = 1, #todos, PER_JOB do
    local lines = {}
    for id = first, math.min(first + PER_JOB - 1, #todos) do
      lines[#lines + 1] = agent.json.encode(agent.merge(todos[id], { id = id }))
    end
    jobs[#jobs + 1] = "Rank each of these comments by what it costs to leave it undone: 1 for a likely bug or a security hole, 5 for"
      .. " a nicety. Read the code around it where that helps.\n\n"
      .. project.quote("comments", table.concat(lines, "\n"))
  end
  local ranked = S.object {
    id = S.integer(),
    priority = S.integer { minimum = 1, maximum = 5 },
    reason = S.string "One short sentence.",
  }
  local options = agent.merge(project.read_only(), { output_schema = S.object { todos = S.array(ranked) } })
  local pool <close> = agent.pool(project.options(options, args), { size = math.min(#jobs, 4), budget = args.budget })
  local bar <close> = ui.progress(#jobs)
  for outcome in pool:each(jobs) do
    bar:advance(outcome.cost_usd)
    failure = failure or outcome.error
    for _, each in ipairs(outcome.ok and outcome.result.structured_output.todos or {}) do
      local todo = (each.id - 1) // PER_JOB + 1 == outcome.index and todos[each.id] or {}
      todo.priority, todo.reason = each.priority, each.reason
    end
  end
  table.sort(todos, function(a, b)
    if a.priority ~= b.priority then return (a.priority or 6) < (b.priority or 6) end
    return a.file < b.file or a.file == b.file and a.line < b.line
  end)
end

if args.json then ui.json(todos) end
for _, todo in ipairs(args.json and {} or todos) do
  ui.print(
    ui.fit(
      ("%s%s:%d: %s"):format(todo.priority and ("P%d "):format(todo.priority) or "", todo.file, todo.line, todo.text)
    )
  )
  if todo.reason then ui.print(ui.fit("   " .. todo.reason), "dim") end
end
if failure then ui.fail("not all of them are ranked: " .. failure.message) end
if not todos[1] then ui.note "There are none." end
