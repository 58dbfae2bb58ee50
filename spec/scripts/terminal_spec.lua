-- chat and the progress bar, in a real terminal.
local agent = require "luagent"
local h = require "spec.support.helpers"
local project = require "spec.support.project"

-- Runs the program in a tmux server of its own. libedit never frees its key bindings, so leaks do not count.
local function terminal(p, columns, args, env)
  local socket = p.model.home .. "/tmux"
  local function tmux(...)
    return agent.exec({ "tmux", "-u", "-S", socket, ... }, {
      cwd = p.dir,
      clear_env = true,
      env = p:env(h.merge({ LANG = "C.UTF-8", ASAN_OPTIONS = "detect_leaks=0" }, env)),
    }).stdout
  end
  tmux(
    "new-session",
    "-d",
    "-x",
    tostring(columns),
    "-y",
    "60",
    "sh",
    "-c",
    'trap : INT; "$@"; echo "exit $?"; stty -a | grep -o " .\\?icanon"; sleep 60',
    "sh",
    h.luagent,
    table.unpack(args)
  )
  local t = setmetatable({}, { __close = function() tmux "kill-server" end })
  function t.screen(...) return tmux("capture-pane", "-p", ...) end
  function t.press(...) tmux("send-keys", ...) end
  function t.sees(pattern)
    local ok = pcall(h.eventually, function() return t.screen():find(pattern) end)
    assert(ok, pattern .. " is not on:\n" .. t.screen())
    return t.screen()
  end
  return t
end

for _, columns in ipairs { 36, 120 } do
  it(("chat, %d columns wide"):format(columns), function()
    local question = {
      question = "Which?",
      header = "H",
      multiSelect = false,
      options = { { label = "Red", description = "warm" }, { label = "Blue", description = "cool" } },
    }
    local p = project({
      {
        text = { "I will ", "edit \27[31mit." },
        tool = "Edit",
        input = { file_path = "a.txt", old_string = "one", new_string = "two" },
      },
      { tool = "Edit", input = { file_path = "a.txt", old_string = "two", new_string = "three" } },
      h.bash "touch no",
      { tool = "AskUserQuestion", input = { questions = { question } } },
      "Finished.",
      { text = "never", delay = 30 },
      "Still here.",
    }, { ["a.txt"] = "one\n" })
    local t <close> = terminal(p, columns, { "chat" })
    t.sees "\n>%s*$"
    t.press("héllo 世x", "BSpace", "界", "Enter")
    h.contains(t.sees "%-one\n%+two\nonce, always or no %[n%]:%s*$", "I will edit \\u{1b}[31mit.")
    t.press("a", "Enter")
    t.sees "touch no\nonce, always or no %[n%]:%s*$"
    t.press "Enter"
    t.sees "2%. Blue  cool\nnumber, or your own answer:%s*$"
    t.press("2", "Enter")
    t.sees "Finished%.\n%$0%.0040\n\n>%s*$"
    assert.same({ "héllo 世界", "three\n", false }, { p.model.requests[1].prompt, p:read "a.txt", p:has "no" })
    h.contains(p.model.requests[5].tool_results[1].text, "Blue")

    t.press("Up", "Enter")
    h.eventually(function() return p.model.requests[6] end)
    t.sees "Working"
    t.press "C-c"
    t.sees "Stopped.*\n>%s*$"
    t.press "dropped"
    t.sees "> dropped"
    t.press "C-c"
    t.sees "dropped.*\n>%s*$"
    t.press("on", "Enter")
    t.sees "Still here.*\n>%s*$"
    t.press "C-d"
    local last = t.sees "exit 0\n icanon"
    assert.same({ "héllo 世界", "on" }, { p.model.requests[6].prompt, p.model.requests[7].prompt })
    h.lacks(last, "Working")
    if os.getenv "SPEC_LONG" then print(last) end
  end)

  it(("the progress bar, %d columns wide"):format(columns), function()
    local p = project(
      function(request) return { text = "ok", delay = request.prompt == "c" and 30 or 0 } end,
      { input = "a\nb\nc\nd\n" },
      true
    )
    local t <close> =
      terminal(p, columns, { "batch", "input", "--prompt", "{{line}}", "--output", "out", "--jobs", "1" })
    local bar = t.sees("2/4  %$0%.0016  %d+s left%s*$"):match "^[^\n]*"
    assert.matches("^█.*░  2/4", bar)
    assert.is_true(utf8.len(bar) < columns)
    t.press "C-c"
    h.lacks(t.sees "exit 130", "█")
  end)
end

it("chat takes pasted lines, with their tabs, as one message", function()
  local p = project({ "Got it." }, nil, true)
  local t <close> = terminal(p, 80, { "chat" })
  t.sees "\n>%s*$"
  t.press("-l", "a\tb\n\tc\n")
  t.sees "Got it"
  assert.equal("a\tb\n\tc", p.model.requests[1].prompt)
end)

it("colour is for a terminal, unless NO_COLOR is set; and no question is asked without one", function()
  local p, code = project(nil, nil, true), { "-e", 'require("luagent.ui").print("hi", "red")' }
  for expected, env in pairs { ["\27[31mhi"] = {}, hi = { NO_COLOR = "1" } } do
    local t <close> = terminal(project(nil, nil, true), 40, code, env)
    t.sees "exit 0"
    assert.equal(expected, t.screen("-e"):match "^.-hi")
  end
  assert.equal("hi\n", p:run(code).stdout)
  assert.equal(
    "false\tdeny\n",
    p:run(
      { "-e", 'local ui = require "luagent.ui" print(ui.confirm "ok?", ui.approve("Bash", {}).behavior)' },
      { stdin = "y\ny\n" }
    ).stdout
  )
  p:fails(2, "needs a terminal", { "chat" })
end)

it("questions come one at a time, while other tasks run", function()
  local t <close> = terminal(project(nil, nil, true), 80, {
    "-e",
    [[
    local agent, ui, ticks = require "luagent", require "luagent.ui", 0
    local ticker = agent.spawn(function() while true do agent.sleep(0.01) ticks = ticks + 1 end end)
    local answers = agent.map({ "First?", "Second?" }, ui.confirm)
    ticker:cancel()
    print(answers[1], answers[2], ticks > 5)]],
  })
  h.lacks(t.sees "First.*%]:", "Second")
  agent.sleep(0.2)
  t.press("y", "Enter")
  t.sees "Second.*%]:"
  t.press("n", "Enter")
  t.sees "true%s+false%s+true"
end)
