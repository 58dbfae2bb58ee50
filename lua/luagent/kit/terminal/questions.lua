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

local KEPT_LINES = 1000

local asking, turn_over = false, {}

--- By history file; under "" is the one with no history.
---@type table<string, { native: any, poll: any }>
local editors = {}

--- Whether there is a person to ask.
---@return boolean
function M.interactive() return uv.guess_handle(0) == "tty" and uv.guess_handle(2) == "tty" end

---@param history? string
local function editor_for(history)
  if editors[history or ""] then return editors[history or ""] end
  local native, descriptor = native_editor()
  local lines = {}
  for line in (history and files.kind(history) and files.read(history) or ""):gmatch "[^\n]+" do
    lines[#lines + 1] = type(json.try_decode(line)) == "string" and json.decode(line) or nil
  end
  for i = math.max(#lines - KEPT_LINES, 0) + 1, #lines do
    native:remember(lines[i])
  end
  editors[history or ""] = { native = native, poll = uv.new_poll(descriptor) }
  return editors[history or ""]
end

---@param label string
---@param history? string
---@return string?
local function read_line(label, history)
  local editor, typed, lines, ended = editor_for(history), {}, {}, nil
  local _ <close> = task.defer(function()
    editor.poll:stop()
    editor.native:finish()
    if not ended then io.stderr:write "\n" end
  end)
  -- What was typed ahead may start the next message, but must not answer a question that was not yet asked.
  editor.native:begin(screen.fit(label, 100), not history)
  editor.poll:start("r", function()
    local line, more = editor.native:key()
    lines[#lines + 1] = line or nil
    if line and more and history then -- pasted lines are one message
      editor.native:finish()
      editor.native:begin((" "):rep(select(2, screen.fit(label, 100))))
    elseif line ~= nil then
      ended = line ~= false
      editor.poll:stop()
      task.notify(typed)
    end
  end)
  while ended == nil do
    task.wait(typed)
  end
  local line = ended and table.concat(lines, "\n") or nil
  if history and line and line:find "%S" then
    editor.native:remember(line)
    files.make_folder(files.parent(history), files.PRIVATE_FOLDER)
    local file <close> = files.appender(history)
    file:add(json.encode(line) .. "\n")
  end
  return line
end

--- Runs a dialog when no other is on the screen.
---@generic T
---@param dialog fun(): T
---@return T
local function in_turn(dialog)
  if not M.interactive() then errors.raise("io", "there is no terminal to ask at") end
  while asking do
    task.wait(turn_over)
  end
  local release = screen.hold()
  local _ <close> = task.defer(function()
    asking = false
    task.notify(turn_over)
    release()
  end)
  asking = true
  return dialog()
end

local function show(style, line) io.stderr:write(screen.paint(style, line, "stderr"), "\n") end

--- A line of text, with editing; nil at the end of the input. Raises if there is no terminal.
---@param label string
---@param settings? { history?: string } A file that keeps earlier lines.
---@return string?
function M.prompt(label, settings)
  return in_turn(function() return read_line(label, (settings or {}).history) end)
end

---@param label string
---@param answers table<string, any> By the word; its first letter will do.
---@return any
local function pick_word(label, answers)
  while true do
    local word = (read_line(label) or ""):lower():match "%S+"
    if not word then return nil end
    for name, value in pairs(answers) do
      if word == name or word == name:sub(1, 1) then return value end
    end
  end
end

--- Yes or no. Anything but a yes is a no, and so is having no terminal.
---@param question string
---@return boolean
function M.confirm(question)
  return M.interactive()
    and in_turn(function()
      show("bold", question)
      return pick_word("yes or no [n]: ", { yes = true, no = false }) == true
    end)
end

--- The labels that the person picks by number; nil for none. Raises if there is no terminal.
---@param question string
---@param choices (string|{ label: string, description?: string })[]
---@param settings? { many?: boolean, other?: boolean } `many` gives a list; `other` takes any text as an answer too.
---@return string|string[]|nil
function M.menu(question, choices, settings)
  settings = settings or {}
  local labels = tables.map(choices, function(choice) return choice.label or choice end)
  return in_turn(function()
    show("bold", question)
    for i, choice in ipairs(choices) do
      io.stderr:write(
        ("  %d. "):format(i),
        screen.paint(nil, labels[i]),
        choice.description and screen.paint("dim", "  " .. choice.description, "stderr") or "",
        "\n"
      )
    end
    while true do
      local line, picked =
        read_line((settings.many and "numbers" or "number") .. (settings.other and ", or your own answer: " or ": "))
          or "",
        {}
      if not line:find "%S" then return nil end
      local rest = line:gsub("%d+", function(number)
        picked[#picked + 1] = labels[tonumber(number)]
        return labels[tonumber(number)] and ""
      end)
      if not rest:find "[^%s,]" and picked[1] and (settings.many or not picked[2]) then
        return settings.many and picked or picked[1]
      end
      if settings.other and line:find "[^%d%s,]" then return settings.many and { line } or line end
    end
  end)
end

--- A ready `on_question`.
---@param question table
---@return string|string[]|nil
function M.question(question)
  return M.interactive() and M.menu(question.question, question.options, { many = question.multiSelect, other = true })
    or nil
end

--- What "always" has granted, by session.
local granted = setmetatable({}, { __mode = "k" })

local diff_styles = { ["+"] = "green", ["-"] = "red", ["@"] = "cyan" }

--- A ready `can_use_tool`: shows the call, with a diff for an edit, and asks. "Always" lasts for the session, and is
--- for that one command, that one file, or else that tool.
---@param tool_name string
---@param input table
---@param ctx? table
---@return luagent.Verdict
function M.approve(tool_name, input, ctx)
  if not M.interactive() then return verdicts.make.deny "This needs approval, and there is no terminal to ask at." end
  local session, known = ctx and ctx.session, builtin.tools[tool_name] or {}
  local target = input[known.runs or known.writes or known.reads or "url"]
  local key = json.encode { known.writes and "Edit" or tool_name, target or false, input.dangerouslyDisableSandbox }
  local always = granted[session or M] or {}
  granted[session or M] = always
  return always[key] and verdicts.make.allow()
    or in_turn(function()
      if always[key] then return verdicts.make.allow() end
      local brief, shown =
        preview.brief(tool_name, input),
        preview.full(tool_name, input, session and session.options.cwd or files.absolute ".")
      show("bold", (ctx and ctx.agent_id and "A subagent asks to use " or "The agent asks to use ") .. brief)
      for line in shown:sub(#brief + 1):gmatch "\n([^\n]*)" do
        show(diff_styles[line:sub(1, 1)], line)
      end
      if input.dangerouslyDisableSandbox then show("yellow", "It would run outside the sandbox.") end
      local answer =
        pick_word("once, always or no [n]: ", { once = "once", yes = "once", always = "always", no = false })
      always[key] = answer == "always" or nil
      return answer and verdicts.make.allow() or verdicts.make.deny "The user said no."
    end)
end

return M
