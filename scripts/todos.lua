-- luagent todos: finds a codebase's TODO comments, and has the model rank them.
local agent = require "luagent"
local ui = require "luagent.ui"

local S = agent.schema
local project = agent.project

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
local UNRANKED = 6 -- sorts after every priority

-- A marker after the start of a comment, or one that begins a line, as in "NAME:" or "NAME(who):".
local COMMENT = [[(//|#|--|;|/\*|<!--|%|"""|^\s*\*).*\b(TODO|FIXME|HACK|XXX)\b|^\s*(TODO|FIXME|HACK|XXX)(\(.*\))?:]]

local INSTRUCTIONS = "Rank each of these comments by what it costs to leave it undone: 1 for a likely bug or a"
  .. " security hole, 5 for a nicety. Read the code around it where that helps.\n\n"

---@return string matches A line for each: the file, the line number and the text, with NULs between them.
local function grep()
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
    table.unpack(args.path),
  }
  local ran = agent.exec(argv, { env = { LC_ALL = "C" } })
  if ran.code > 1 then ui.fail(ran.stderr) end -- 1 means that nothing matched
  return ran.stdout
end

---@return table[] todos
local function find_todos()
  local todos = agent.json.array()
  for file, line, text in grep():gmatch "(%Z+)%z(%d+)%z([^\n]*)\n" do
    if not project.is_secret(file) then
      local trimmed = text:sub(1, 2000):match "^%s*(.-)%s*$"
      table.insert(todos, { file = file, line = tonumber(line), text = ui.fit(trimmed, 300) })
    end
  end
  return todos
end

--- One prompt for each PER_JOB comments. A comment's id is its position in `todos`.
---@param todos table[]
---@return string[]
local function make_jobs(todos)
  local jobs = {}
  for first = 1, #todos, PER_JOB do
    local lines = {}
    for id = first, math.min(first + PER_JOB - 1, #todos) do
      table.insert(lines, agent.json.encode(agent.merge(todos[id], { id = id })))
    end
    table.insert(jobs, INSTRUCTIONS .. project.quote("comments", table.concat(lines, "\n")))
  end
  return jobs
end

--- Has the model give each comment a priority and a reason.
---@param todos table[]
---@return luagent.Error? failure That of the first job that failed.
local function rank(todos)
  local jobs = make_jobs(todos)
  local ranking_schema = S.object {
    id = S.integer(),
    priority = S.integer { minimum = 1, maximum = 5 },
    reason = S.string "One short sentence.",
  }
  local options = agent.merge(project.read_only(), { output_schema = S.object { todos = S.array(ranking_schema) } })
  local pool <close> = agent.pool(project.options(options, args), { size = math.min(#jobs, 4), budget = args.budget })
  local bar <close> = ui.progress(#jobs)
  local failure
  for outcome in pool:each(jobs) do
    bar:advance(outcome.cost_usd)
    failure = failure or outcome.error
    local rankings = outcome.ok and outcome.result.structured_output.todos or {}
    for _, ranking in ipairs(rankings) do
      -- The model may give an id that it was not asked about.
      local todo = todos[ranking.id]
      local is_in_this_job = (ranking.id - 1) // PER_JOB + 1 == outcome.index
      if todo and is_in_this_job then
        todo.priority = ranking.priority
        todo.reason = ranking.reason
      end
    end
  end
  return failure
end

---@param a table
---@param b table
---@return boolean
local function most_urgent_first(a, b)
  if a.priority ~= b.priority then return (a.priority or UNRANKED) < (b.priority or UNRANKED) end
  if a.file ~= b.file then return a.file < b.file end
  return a.line < b.line
end

---@param todos table[]
local function print_todos(todos)
  for _, todo in ipairs(todos) do
    local priority = todo.priority and ("P%d "):format(todo.priority) or ""
    ui.print(ui.fit(("%s%s:%d: %s"):format(priority, todo.file, todo.line, todo.text)))
    if todo.reason then ui.print(ui.fit("   " .. todo.reason), "dim") end
  end
end

for _, path in ipairs(args.path) do
  local is_git_pattern = path:find "[*?[:]"
  if not (agent.files.kind(path) or is_git_pattern) then ui.fail("there is no " .. path) end
end

local todos = find_todos()
local failure
if #todos > 0 and not args.no_rank then
  if #todos > args.limit then ui.fail(("there are %d; name a path, or raise --limit"):format(#todos)) end
  failure = rank(todos)
  table.sort(todos, most_urgent_first)
end

if args.json then
  ui.json(todos)
else
  print_todos(todos)
end
if failure then ui.fail("not all of them are ranked: " .. failure.message) end
if #todos == 0 then ui.note "There are none." end
