-- luagent fix: lets the agent edit the project until a command passes.
local agent = require "luagent"
local ui = require "luagent.ui"
local files, project = agent.files, agent.project

local args = agent.args.parse {
  name = "fix",
  summary = "Run a command, and let the agent edit the project until it passes.",
  details = "Put the command after --. The agent runs nothing itself, but the command runs whatever the agent has written.",
  agent = true,
  { "command", "The command and its arguments.", args = "*" },
  { "--rounds N", "The most rounds of edits.", number = "count", default = 5 },
  { "--timeout SECONDS", "The longest that the command may run.", number = "amount", default = 600 },
  { "--undo", "Take back the edits of the last run here, and keep your own." },
  { "--json", "Print the outcome as JSON." },
}
if (args.undo == nil) == (args.command[1] == nil) then
  args.refuse "give a command, as in: luagent fix -- make test; or --undo alone"
end

if args.command[1] and args.command[1]:find " " and not files.kind(args.command[1]) then
  args.refuse "the command is not run by a shell: leave out the quotes, or use sh -c"
end

local root = project.root()
local journal = project.state_folder("fix/" .. agent.hash(root))

local _ <close> = files.lock(journal .. ".lock") or ui.fail "another `luagent fix` is at work in this project"

---@param path string
---@return string?
local function contents(path) return files.kind(path) == "file" and files.read(path) or nil end

--- The journal has files for each edit: N.path, N.before unless the file was new, and N.after.
--- N.folder is the nearest folder that was there before.
---@param number integer
---@param part string
---@return string
local function entry(number, part) return ("%s/%d.%s"):format(journal, number, part) end

--- A file's contents without one edit: nil if there was no such file, false if later changes are in the way.
---@param number integer
---@param now string|false|nil
---@return string|false|nil
local function without(number, now)
  local before, after = contents(entry(number, "before")), contents(entry(number, "after"))
  if now == before or now == after then return before end
  if not (now and before and after) then return false end
  files.write(journal .. "/now", now)
  local merged =
    agent.exec { "git", "merge-file", "-p", journal .. "/now", entry(number, "after"), entry(number, "before") }
  return merged.ok and merged.stdout
end

local function undo()
  local numbers, undone, kept, emptied = {}, {}, {}, {}
  for name in files.entries(journal) do
    numbers[#numbers + 1] = tonumber(name:match "^(%d+)%.path$")
  end
  if not numbers[1] then ui.fail "there is nothing to undo here" end
  table.sort(numbers, function(a, b) return a > b end)
  for _, number in ipairs(numbers) do
    local path = files.read(entry(number, "path"))
    undone[path] = undone[path] or { text = contents(path) }
    if undone[path].text ~= false then undone[path].text = without(number, undone[path].text) end
    table.insert(undone[path], number)
  end
  for path, file in pairs(undone) do
    local original = contents(entry(file[#file], "before"))
    if contents(path) == original then file.text = original end
    if (files.kind(path) or "file") ~= "file" then file.text = false end
    if file.text then
      files.write(path, file.text)
    elseif file.text == nil then
      os.remove(path)
      emptied[path] = contents(entry(file[#file], "folder"))
    end
    if file.text == false then
      kept[path], undone[path] = true, nil
    end
    for _, number in ipairs(undone[path] or {}) do
      files.remove(entry(number, "path"))
    end
  end
  for path, old_folder in pairs(emptied) do
    repeat
      path = files.parent(path)
    until #path <= #old_folder or files.kind(path) and not os.remove(path)
  end
  if args.json then
    ui.json { undone = agent.json.array(agent.keys(undone)), kept = agent.json.array(agent.keys(kept)) }
  end
  for _, path in ipairs(args.json and {} or agent.keys(undone)) do
    ui.print("Undid the edits to " .. path)
  end
  if next(kept) then
    ui.fail("left alone, as you have changed the same or neighbouring lines: " .. table.concat(agent.keys(kept), ", "))
  end
end

if args.undo then return undo() end

--- The exit code, and as much of the output as is worth reading: its start and its end.
---@return integer, string
local function run_command()
  local _ <close> = ui.spinner(table.concat(args.command, " "))
  local head, tail = "", ""
  local function keep(text)
    local room = 6000 - #head
    head, tail = head .. text:sub(1, room), (tail .. text:sub(room + 1)):sub(-24000)
  end
  local ok, ran = pcall(agent.exec, args.command, { merge_stderr = true, timeout = args.timeout, on_output = keep })
  if not ok and not agent.is_error(ran, "timeout") then error(ran, 0) end
  return ok and ran.code or 124,
    head .. (#tail == 24000 and "\n[...]\n" or "") .. tail .. (ok and "" or "\n" .. tostring(ran))
end

local policy = agent.policy.confined(root, { deny = project.secrets })
local edits, edited, under_way = 0, {}, {}

local function before_edit(event)
  local path = files.absolute(event.tool_input.file_path, event.cwd)
  if policy:check(event.tool_name, event.tool_input, { cwd = event.cwd }) ~= "allow" then return end
  local folder = files.parent(path)
  while not files.kind(folder) do
    folder = files.parent(folder)
  end
  under_way[event.tool_use_id] = { path = path, folder = folder, before = contents(path) }
end

-- The last run's journal stays until this one has really changed something.
local function after_edit(event)
  local edit = under_way[event.tool_use_id]
  edit.after, under_way[event.tool_use_id] = contents(edit.path), nil
  if edit.after == edit.before then return end
  if edits == 0 then files.remove(journal) end
  files.make_folder(journal, files.PRIVATE_FOLDER)
  edits, edited[edit.path] = edits + 1, true
  for _, part in ipairs { "before", "after", "folder", "path" } do
    if edit[part] then files.write(entry(edits, part), edit[part]) end
  end
end

local report = { rounds = 0, cost_usd = 0 }
local code, output = run_command()
local session <close> = code ~= 0
    and agent.session(project.options({
      policy = policy,
      tools = { "Read", "Grep", "Glob", "Edit", "Write" },
      hooks = {
        PreToolUse = { matcher = "Edit|Write", run = before_edit },
        PostToolUse = { matcher = "Edit|Write", run = after_edit },
      },
    }, args))
  or nil

local repeats = 0
while session and code ~= 0 and not report.stopped do
  report.rounds = report.rounds + 1
  ui.note(("Round %d: the command exits with %d."):format(report.rounds, code), "bold")
  local prompt = (
    "The command %s exits with %d. Find the cause and mend it with the smallest right change. Do not weaken, skip or delete"
    .. " tests. You cannot run it; it is run again when you have finished.\n\n"
  ):format(agent.json.encode(args.command), code)
  local before, last = edits, output:gsub("%d+%.%d+", "")
  local ok, result = pcall(
    function() return ui.render(session:query(prompt .. project.quote("output", output)), { text = false }) end
  )
  report.cost_usd = report.cost_usd + ((ok and result or result.result or {}).cost_usd or 0)
  if ok then ui.note(result.text) end
  if edits > before then
    code, output = run_command()
  end
  repeats = output:gsub("%d+%.%d+", "") == last and repeats + 1 or 0
  report.stopped = code ~= 0
      and (not ok and tostring(result) or (edits == before or repeats == 2) and "stalled" or report.rounds == args.rounds and "out of rounds")
    or nil
end

report.passed, report.exit_code, report.edited = code == 0, code, agent.json.array(agent.keys(edited))
if args.json then
  ui.json(report)
elseif report.passed then
  ui.print(
    ("The command passes. Rounds: %d. Files changed: %d. Cost: %s."):format(
      report.rounds,
      #report.edited,
      ui.dollars(report.cost_usd)
    ),
    "green"
  )
else
  ui.note(output:sub(-2000), "dim")
  ui.print(
    ("The command still exits with %d: %s. Cost: %s."):format(code, report.stopped, ui.dollars(report.cost_usd)),
    "red"
  )
end
if report.edited[1] then ui.note("To take the edits back: luagent fix --undo", "dim") end
os.exit(report.passed)
