-- luagent fix: lets the agent edit the project until a command passes.
local agent = require "luagent"
local ui = require "luagent.ui"

local files = agent.files
local project = agent.project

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
local program = args.command[1]
if (args.undo == nil) == (program == nil) then
  args.refuse "give a command, as in: luagent fix -- make test; or --undo alone"
end
if program and program:find " " and not files.kind(program) then
  args.refuse "the command is not run by a shell: leave out the quotes, or use sh -c"
end

-- The model is shown this much of the start and of the end of the command's output.
local HEAD_BYTES = 6000
local TAIL_BYTES = 24000
local EXIT_TIMED_OUT = 124 -- as timeout(1) has it
local MOST_REPEATS = 2 -- rounds in a row that leave the output as it was

local INSTRUCTIONS = "The command %s exits with %d. Find the cause and mend it with the smallest right change."
  .. " Do not weaken, skip or delete tests. You cannot run it; it is run again when you have finished.\n\n"

local root = project.root()

-- The journal is a folder that records the last run's edits, for --undo. Edit number N has these files:
--   N.path    the path of the edited file
--   N.before  its contents before the edit, unless it was new
--   N.after   its contents after the edit
--   N.folder  the nearest folder above it that was there before
local journal = project.state_folder("fix/" .. agent.hash(root))

local lock <close> = files.lock(journal .. ".lock")
if not lock then ui.fail "another `luagent fix` is at work in this project" end

---@param number integer
---@param part "path"|"before"|"after"|"folder"
---@return string
local function journal_file(number, part) return ("%s/%d.%s"):format(journal, number, part) end

---@param path string
---@return string? contents Nil if there is no such file.
local function contents(path)
  if files.kind(path) ~= "file" then return nil end
  return files.read(path)
end

-- Undoing the last run

---@return integer[] numbers The newest first.
local function journal_numbers()
  local numbers = {}
  for name in files.entries(journal) do
    local number = name:match "^(%d+)%.path$"
    if number then table.insert(numbers, tonumber(number)) end
  end
  table.sort(numbers, function(a, b) return a > b end)
  return numbers
end

--- Takes one edit out of a file's contents. Nil contents stand for a file that does not exist.
---@param number integer
---@param current string?
---@return boolean ok False if later changes conflict with it.
---@return string? reverted
local function revert_edit(number, current)
  local before_file = journal_file(number, "before")
  local after_file = journal_file(number, "after")
  local before = contents(before_file)
  local after = contents(after_file)
  if current == before or current == after then return true, before end
  if not (current and before and after) then return false end

  local current_file = journal .. "/now"
  files.write(current_file, current)
  local merged = agent.exec { "git", "merge-file", "-p", current_file, after_file, before_file }
  if not merged.ok then return false end
  return true, merged.stdout
end

--- How one file is to be undone.
---@class fix.Revert
---@field numbers integer[] Its edits, the newest first.
---@field ok boolean False if later changes conflict with one of them.
---@field text string? Its contents without them; nil if it did not exist.

---@param numbers integer[] The newest first.
---@return table<string, fix.Revert> reverts By path.
local function plan_reverts(numbers)
  local reverts = {}
  for _, number in ipairs(numbers) do
    local path = files.read(journal_file(number, "path"))
    local revert = reverts[path] or { numbers = {}, ok = true, text = contents(path) }
    reverts[path] = revert
    table.insert(revert.numbers, number)
    if revert.ok then
      revert.ok, revert.text = revert_edit(number, revert.text)
    end
  end
  return reverts
end

--- Writes or removes a file, and takes its edits out of the journal.
---@param path string
---@param revert fix.Revert
---@return boolean done False if the file was left alone.
---@return string? old_folder If the file was removed: the nearest folder that was there before it.
local function apply_revert(path, revert)
  local kind = files.kind(path)
  if kind and kind ~= "file" then return false end

  local first_edit = revert.numbers[#revert.numbers]
  local original = contents(journal_file(first_edit, "before"))
  local text = revert.text
  if contents(path) == original then
    text = original -- the user has put it back already
  elseif not revert.ok then
    return false
  end

  local old_folder
  if text then
    files.write(path, text)
  else
    os.remove(path)
    old_folder = contents(journal_file(first_edit, "folder"))
  end
  for _, number in ipairs(revert.numbers) do
    files.remove(journal_file(number, "path"))
  end
  return true, old_folder
end

--- Removes the folders that were made for a new file, as far as they are empty.
---@param path string
---@param old_folder string The nearest folder that was there before.
local function remove_new_folders(path, old_folder)
  local folder = files.parent(path)
  while #folder > #old_folder do
    if files.kind(folder) and not os.remove(folder) then return end
    folder = files.parent(folder)
  end
end

---@param set table<string, true>
---@return string[] list Sorted, and an array in JSON even if it is empty.
local function sorted(set) return agent.json.array(agent.keys(set)) end

local function undo()
  local numbers = journal_numbers()
  if #numbers == 0 then ui.fail "there is nothing to undo here" end

  local undone = {}
  local kept = {}
  local old_folders = {}
  for path, revert in pairs(plan_reverts(numbers)) do
    local done, old_folder = apply_revert(path, revert)
    if done then
      undone[path] = true
      old_folders[path] = old_folder
    else
      kept[path] = true
    end
  end
  for path, old_folder in pairs(old_folders) do
    remove_new_folders(path, old_folder)
  end

  if args.json then
    ui.json { undone = sorted(undone), kept = sorted(kept) }
  else
    for _, path in ipairs(sorted(undone)) do
      ui.print("Undid the edits to " .. path)
    end
  end
  if next(kept) then
    ui.fail("left alone, as you have changed the same or neighbouring lines: " .. table.concat(sorted(kept), ", "))
  end
end

if args.undo then return undo() end

-- Recording this run's edits

local policy = agent.policy.confined(root, { deny = project.secrets })
local edit_count = 0
local edited_paths = {}
local pending_edits = {} -- by the id of the tool call

---@param event table
local function before_edit(event)
  local path = files.absolute(event.tool_input.file_path, event.cwd)
  if policy:check(event.tool_name, event.tool_input, { cwd = event.cwd }) ~= "allow" then return end
  local folder = files.parent(path)
  while not files.kind(folder) do
    folder = files.parent(folder)
  end
  pending_edits[event.tool_use_id] = { path = path, folder = folder, before = contents(path) }
end

---@param event table
local function after_edit(event)
  local edit = pending_edits[event.tool_use_id]
  pending_edits[event.tool_use_id] = nil
  edit.after = contents(edit.path)
  if edit.after == edit.before then return end

  -- The last run's journal stays until this one has really changed something.
  if edit_count == 0 then files.remove(journal) end
  files.make_folder(journal, files.PRIVATE_FOLDER)
  edit_count = edit_count + 1
  edited_paths[edit.path] = true
  -- The path goes last, because --undo finds an edit by that file.
  for _, part in ipairs { "before", "after", "folder", "path" } do
    if edit[part] then files.write(journal_file(edit_count, part), edit[part]) end
  end
end

-- The rounds

local report = { rounds = 0, cost_usd = 0 }

---@return integer code
---@return string output As much as is worth reading: its start and its end.
local function run_command()
  local _ <close> = ui.spinner(table.concat(args.command, " "))
  local head = ""
  local tail = ""
  ---@param text string
  local function keep(text)
    local room = HEAD_BYTES - #head
    head = head .. text:sub(1, room)
    tail = (tail .. text:sub(room + 1)):sub(-TAIL_BYTES)
  end
  local ok, outcome = pcall(agent.exec, args.command, { merge_stderr = true, timeout = args.timeout, on_output = keep })
  local gap = #tail == TAIL_BYTES and "\n[...]\n" or ""
  local output = head .. gap .. tail
  if ok then return outcome.code, output end
  if not agent.is_error(outcome, "timeout") then error(outcome, 0) end
  return EXIT_TIMED_OUT, output .. "\n" .. tostring(outcome)
end

--- The output without its decimal numbers. Those are mostly timings, which differ in every run.
---@param output string
---@return string
local function without_timings(output) return (output:gsub("%d+%.%d+", "")) end

---@return luagent.Session
local function start_session()
  local options = {
    policy = policy,
    tools = { "Read", "Grep", "Glob", "Edit", "Write" },
    hooks = {
      PreToolUse = { matcher = "Edit|Write", run = before_edit },
      PostToolUse = { matcher = "Edit|Write", run = after_edit },
    },
  }
  return agent.session(project.options(options, args))
end

--- Shows the agent how the command failed, and lets it edit for one turn.
---@param session luagent.Session
---@param code integer
---@param output string
---@return string? failure Why the turn failed, if it did.
local function request_fix(session, code, output)
  local prompt = INSTRUCTIONS:format(agent.json.encode(args.command), code) .. project.quote("output", output)
  ---@type boolean, any
  local ok, outcome = pcall(function() return ui.render(session:query(prompt), { text = false }) end)
  local result = ok and outcome or outcome.result
  if result and result.cost_usd then report.cost_usd = report.cost_usd + result.cost_usd end
  if not ok then return tostring(outcome) end
  ui.note(result.text)
  return nil
end

local code, output = run_command()
local session <close> = code ~= 0 and start_session() or nil

local repeats = 0
while session and not report.stopped do
  report.rounds = report.rounds + 1
  ui.note(("Round %d: the command exits with %d."):format(report.rounds, code), "bold")
  local edits_before = edit_count
  local output_before = output
  local failure = request_fix(session, code, output)
  local has_edited = edit_count > edits_before
  if has_edited then
    code, output = run_command()
  end
  if code == 0 then break end

  local same_output = without_timings(output) == without_timings(output_before)
  repeats = same_output and repeats + 1 or 0
  if failure then
    report.stopped = failure
  elseif not has_edited or repeats == MOST_REPEATS then
    report.stopped = "stalled"
  elseif report.rounds == args.rounds then
    report.stopped = "out of rounds"
  end
end

report.passed = code == 0
report.exit_code = code
report.edited = sorted(edited_paths)

local cost = ui.dollars(report.cost_usd)
if args.json then
  ui.json(report)
elseif report.passed then
  local summary = "The command passes. Rounds: %d. Files changed: %d. Cost: %s."
  ui.print(summary:format(report.rounds, #report.edited, cost), "green")
else
  ui.note(output:sub(-2000), "dim")
  ui.print(("The command still exits with %d: %s. Cost: %s."):format(code, report.stopped, cost), "red")
end
if #report.edited > 0 then ui.note("To take the edits back: luagent fix --undo", "dim") end
os.exit(report.passed)
