--- Asking the person at the terminal, one question at a time, while other tasks go on.
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local screen = require "luagent.kit.terminal.screen"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local uv = require "luv"
local verdicts = require "luagent.claude.verdict"

local builtin = lazy "luagent.claude.tools"
local native_editor = lazy "luagent.native.editor"
local preview = lazy "luagent.claude.preview"

---@class luagent.ui.questions
local M = {}

local MAX_HISTORY_LINES = 1000
local MAX_LABEL_COLUMNS = 100

local DIFF_STYLES = { ["+"] = "green", ["-"] = "red", ["@"] = "cyan" }

local is_dialog_open = false

-- What tasks wait on for their turn to ask.
local dialog_closed = {}

---@alias luagent.LineEditor { native: any, poll: any }

--- The line editors, by history file. The one with no history is under "".
---@type table<string, luagent.LineEditor>
local editors = {}

--- The calls that the person has answered with "always", by session. Those with no session are under this module.
---@type table<table, table<string, true>>
local grants = setmetatable({}, { __mode = "k" })

--- Whether there is a person to ask: stdin and stderr are both terminals.
---@return boolean
function M.interactive() return uv.guess_handle(0) == "tty" and uv.guess_handle(2) == "tty" end

--- The entries of a history file, which has one JSON string a line. Other lines are skipped.
---@param path? string
---@return string[]
local function read_history(path)
  if not path or not files.kind(path) then return {} end
  local entries = {}
  for line in files.read(path):gmatch "[^\n]+" do
    local entry = json.try_decode(line)
    if type(entry) == "string" then table.insert(entries, entry) end
  end
  return entries
end

---@param path string
---@param entry string
local function append_history(path, entry)
  files.make_folder(files.parent(path), files.PRIVATE_FOLDER)
  local file <close> = files.appender(path)
  file:add(json.encode(entry) .. "\n")
end

---@param history? string
---@return luagent.LineEditor
local function editor_for(history)
  local key = history or ""
  if editors[key] then return editors[key] end
  local native, descriptor = native_editor()
  local entries = read_history(history)
  for i = math.max(#entries - MAX_HISTORY_LINES, 0) + 1, #entries do
    native:remember(entries[i])
  end
  editors[key] = { native = native, poll = uv.new_poll(descriptor) }
  return editors[key]
end

--- Reads one answer or, with a history file, one message of a conversation.
---@param label string
---@param history? string
---@return string? line Nil at the end of the input.
local function read_line(label, history)
  local editor = editor_for(history)
  local lines = {}
  local state = "typing" ---@type "typing"|"entered"|"end_of_input"
  local state_changed = {}
  local _ <close> = task.defer(function()
    editor.poll:stop()
    editor.native:finish()
    if state ~= "entered" then io.stderr:write "\n" end
  end)

  local prompt, prompt_width = screen.fit(label, MAX_LABEL_COLUMNS)
  -- What was typed ahead may start the next message, but must not answer a question that was not yet asked.
  local discards_typeahead = not history
  editor.native:begin(prompt, discards_typeahead)
  editor.poll:start("r", function()
    -- `line` is nil until a line is whole, and false at the end of the input.
    local line, is_more_waiting = editor.native:key()
    if line == nil then return end
    if line then table.insert(lines, line) end
    if line and is_more_waiting and history then
      -- Pasted lines are one message.
      editor.native:finish()
      editor.native:begin((" "):rep(prompt_width))
      return
    end
    state = line and "entered" or "end_of_input"
    editor.poll:stop()
    task.notify(state_changed)
  end)
  while state == "typing" do
    task.wait(state_changed)
  end
  if state == "end_of_input" then return nil end

  local entry = table.concat(lines, "\n")
  if history and entry:find "%S" then
    editor.native:remember(entry)
    append_history(history, entry)
  end
  return entry
end

--- Runs a dialog when no other is on the screen.
---@generic T
---@param dialog fun(): T
---@return T
local function in_turn(dialog)
  if not M.interactive() then errors.raise("io", "there is no terminal to ask at") end
  while is_dialog_open do
    task.wait(dialog_closed)
  end
  local release = screen.hold()
  local _ <close> = task.defer(function()
    is_dialog_open = false
    task.notify(dialog_closed)
    release()
  end)
  is_dialog_open = true
  return dialog()
end

--- Writes a line of a dialog. It goes straight to stderr, since `screen` holds back all output during one.
---@param style? "bold"|"dim"|"red"|"green"|"yellow"|"cyan"
---@param line string
local function show(style, line) io.stderr:write(screen.paint(style, line, "stderr"), "\n") end

--- Asks for a line of text, with editing. Raises an `io` error if there is no terminal.
---@param label string Shown before the cursor.
---@param settings? { history?: string } `history` is a file that keeps earlier lines.
---@return string? line Nil at the end of the input.
function M.prompt(label, settings)
  settings = settings or {}
  return in_turn(function() return read_line(label, settings.history) end)
end

--- Asks until the person types one of some words, or its first letter.
---@param label string
---@param words string[]
---@return string? word Nil for a blank line, or at the end of the input.
local function pick_word(label, words)
  while true do
    local line = read_line(label) or ""
    local typed = line:lower():match "%S+"
    if not typed then return nil end
    for _, word in ipairs(words) do
      if typed == word or typed == word:sub(1, 1) then return word end
    end
  end
end

--- Asks for a yes or a no.
---@param question string
---@return boolean yes False for anything but a yes, and if there is no terminal.
function M.confirm(question)
  if not M.interactive() then return false end
  return in_turn(function()
    show("bold", question)
    return pick_word("yes or no [n]: ", { "yes", "no" }) == "yes"
  end)
end

---@param number integer
---@param label string
---@param description? string
local function show_choice(number, label, description)
  local detail = ""
  if description then detail = screen.paint("dim", "  " .. description, "stderr") end
  io.stderr:write(("  %d. "):format(number), screen.paint(nil, label), detail, "\n")
end

--- The labels that a line picks by number. It picks none if it holds anything but numbers of the menu and commas.
---@param line string
---@param labels string[]
---@return string[]
local function picked_labels(line, labels)
  local picked = {}
  for word in line:gmatch "[^%s,]+" do
    local label = word:find "^%d+$" and labels[tonumber(word)]
    if not label then return {} end
    table.insert(picked, label)
  end
  return picked
end

--- Asks until a line is blank, or answers a menu.
---@param labels string[]
---@param settings { many?: boolean, other?: boolean }
---@return string[]? answers Just one, unless `many` is set. Nil for a blank line.
local function read_choices(labels, settings)
  local noun = settings.many and "numbers" or "number"
  local prompt = noun .. (settings.other and ", or your own answer: " or ": ")
  while true do
    local line = read_line(prompt) or ""
    if not line:find "%S" then return nil end
    local picked = picked_labels(line, labels)
    if #picked == 1 or (settings.many and #picked > 1) then return picked end
    local is_free_text = line:find "[^%d%s,]"
    if settings.other and is_free_text then return { line } end
  end
end

--- Shows numbered choices, and has the person pick. Raises an `io` error if there is no terminal.
---@param question string
---@param choices (string|{ label: string, description?: string })[] In the order to show.
---@param settings? { many?: boolean, other?: boolean } `many` gives a list; `other` takes any text as an answer too.
---@return string|string[]|nil picked The label, or with `many` the labels; nil for none.
function M.menu(question, choices, settings)
  settings = settings or {}
  local labels = tables.map(choices, function(choice) return choice.label or choice end)
  return in_turn(function()
    show("bold", question)
    for number, choice in ipairs(choices) do
      show_choice(number, labels[number], choice.description)
    end
    local answers = read_choices(labels, settings)
    if not answers or settings.many then return answers end
    return answers[1]
  end)
end

--- A ready `on_question`: shows the agent's question as a menu.
---@param question table As `on_question` is given it.
---@return string|string[]|nil answer Nil if the person gives none, or there is no terminal.
function M.question(question)
  if not M.interactive() then return nil end
  return M.menu(question.question, question.options, { many = question.multiSelect, other = true })
end

--- What "always" covers for a call: its command, file or URL, or else its whole tool. All tools that write count as one.
---@param tool_name string
---@param input table
---@return string
local function grant_key(tool_name, input)
  local known = builtin.tools[tool_name] or {}
  local target_field = known.runs or known.writes or known.reads or "url"
  local tool_group = known.writes and "Edit" or tool_name
  return json.encode { tool_group, input[target_field] or false, input.dangerouslyDisableSandbox or false }
end

--- Shows a call that needs approval.
---@param tool_name string
---@param input table
---@param ctx table
local function show_call(tool_name, input, ctx)
  local cwd = ctx.session and ctx.session.options.cwd or files.absolute "."
  local brief = preview.brief(tool_name, input)
  local details = preview.full(tool_name, input, cwd):sub(#brief + 1)
  local asker = ctx.agent_id and "A subagent" or "The agent"
  show("bold", asker .. " asks to use " .. brief)
  for line in details:gmatch "\n([^\n]*)" do
    show(DIFF_STYLES[line:sub(1, 1)], line)
  end
  if input.dangerouslyDisableSandbox then show("yellow", "It would run outside the sandbox.") end
end

--- A ready `can_use_tool`: shows the call, with a diff for an edit, and asks. "Always" lasts for the session, and is
--- for that one command, that one file, or else that tool.
---@param tool_name string
---@param input table The tool's input.
---@param ctx? table As `can_use_tool` is given it.
---@return luagent.Verdict verdict A denial if there is no terminal.
function M.approve(tool_name, input, ctx)
  if not M.interactive() then return verdicts.make.deny "This needs approval, and there is no terminal to ask at." end
  ctx = ctx or {}
  local key = grant_key(tool_name, input)
  local owner = ctx.session or M
  grants[owner] = grants[owner] or {}
  local granted = grants[owner]
  if granted[key] then return verdicts.make.allow() end

  return in_turn(function()
    -- The person may have granted it while this call waited for its turn.
    if granted[key] then return verdicts.make.allow() end
    show_call(tool_name, input, ctx)
    local answer = pick_word("once, always or no [n]: ", { "once", "yes", "always", "no" })
    if not answer or answer == "no" then return verdicts.make.deny "The user said no." end
    if answer == "always" then granted[key] = true end
    return verdicts.make.allow()
  end)
end

return M
