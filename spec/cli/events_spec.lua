-- Each hook event, provoked in the real CLI where that can be done offline.
local agent = require "luagent"
local h = require "spec.support.helpers"

local function done() return "done" end

-- Hooks that keep their events, and answer with what `answers` has for them.
local function recording(answers)
  local hooks, seen = {}, {}
  for name, answer in pairs(answers) do
    seen[name] = {}
    hooks[name] = function(event)
      table.insert(seen[name], event)
      if type(answer) == "function" then return answer(event, #seen[name]) end
      return answer or nil
    end
  end
  return hooks, seen
end

local function specific(name, fields) return { hookSpecificOutput = h.merge(fields, { hookEventName = name }) } end

describe("hook events", function()
  it("add context", function()
    local answers = {}
    for _, name in ipairs {
      "SessionStart",
      "UserPromptSubmit",
      "PreToolUse",
      "PostToolUse",
      "PostToolUseFailure",
      "PostToolBatch",
      "SubagentStart",
    } do
      answers[name] = agent.add_context("FROM-" .. name .. ".")
    end
    local hooks, seen = recording(answers)
    local world = h.world { h.bash "ls no-such-file", h.subagent "go", "done" }
    world:run { hooks = hooks }
    for name in pairs(answers) do
      assert(world.model:saw("FROM-" .. name .. "."), name)
    end
    assert.same(
      { "startup", world.result.session_id, "go" },
      { seen.SessionStart[1].source, seen.SessionStart[1].session_id, seen.UserPromptSubmit[1].prompt }
    )
    h.contains(seen.PostToolUseFailure[1].error, "no-such-file")
  end)

  it("Stop and SubagentStop send the agent back to work", function()
    local function once(_, count) return count == 1 and agent.block "KEEP-GOING" or nil end
    local world = h.world { h.subagent "go", "early", "late", subagent = { "early", "thorough" } }
    assert.equal("late", world:run({ hooks = recording { Stop = once, SubagentStop = once } }).text)
    h.contains(world:told(4).text, "thorough")
  end)

  it("UserPromptSubmit refuses a prompt, or gives a title and a notice", function()
    local world = h.world(done)
    local session <close> = world:session {
      hooks = {
        UserPromptSubmit = function(event)
          if event.prompt == "bad" then return agent.block "Not that" end
          return { agent.system_message "NOTICE", specific("UserPromptSubmit", { sessionTitle = "Titled" }) }
        end,
      },
    }
    assert.equal("Not that", h.raises("blocked", "", session.run, session, "bad").message)
    local all = {}
    for msg in session:query "good" do
      table.insert(all, msg)
    end
    session:close()
    h.contains(agent.json.encode(all), "NOTICE")
    assert.same({ 1, "Titled" }, {
      #world.model.requests,
      agent.sessions.info(session.id, { config_dir = world.model.home .. "/.claude" }).summary,
    })
  end)

  it("a hook in a settings file that refuses a prompt is a blocked error too", function()
    local world = h.world(done)
    h.raises("blocked", "NO", world.run, world, {
      settings = {
        hooks = { UserPromptSubmit = { { hooks = { { type = "command", command = "echo NO >&2; exit 2" } } } } },
      },
    })
  end)

  it("UserPromptExpansion refuses a command", function()
    local world = h.world(done, { [".claude/commands/greet.md"] = "Greet $ARGUMENTS" })
    local hooks = recording {
      UserPromptExpansion = function(event) return event.command_args == "bad" and agent.deny "no" or nil end,
    }
    local session <close> = world:session { setting_sources = { "project" }, hooks = hooks }
    h.raises("blocked", "no", session.command, session, "/greet bad")
    session:command "/greet good"
    assert.same({ false, true }, { world.model:saw "Greet bad", world.model:saw "Greet good" })
  end)

  it("SessionStart and SessionEnd come at the start, around /clear and at the close", function()
    local log = {}
    local function note(event) table.insert(log, event.hook_event_name .. " " .. (event.source or event.reason)) end
    local session = h.world(done):session { hooks = { SessionStart = note, SessionEnd = note } }
    session:command "/clear"
    session:close()
    assert.same({ "SessionStart startup", "SessionEnd clear", "SessionStart clear", "SessionEnd other" }, log)
  end)

  it("PreCompact and PostCompact surround a summary, and the first can prevent it", function()
    local hooks, seen = recording {
      PreCompact = function(_, count) return count == 1 and agent.block "not yet" or nil end,
      PostCompact = false,
    }
    local session <close> = h.world(done):session { hooks = hooks }
    session:run "go"
    pcall(session.command, session, "/compact")
    assert.equal(0, #seen.PostCompact)
    session:command "/compact"
    h.contains(seen.PostCompact[1].compact_summary, "A scripted summary")
  end)

  it("PreModelSwitch refuses a model, and PostModelSwitch hears of one", function()
    local hooks, seen = recording {
      PreModelSwitch = function(event) return event.to_model:find "haiku" and agent.deny "too small" or nil end,
      PostModelSwitch = false,
    }
    local world = h.world(done)
    local session <close> = world:session { hooks = hooks }
    session:set_model "claude-sonnet-4-5"
    h.raises("protocol", "too small", session.set_model, session, "haiku")
    session:run "go"
    assert.same(
      { "claude-sonnet-4-5", "claude-sonnet-4-5" },
      { world.model.requests[1].model, seen.PostModelSwitch[1].to_model }
    )
  end)

  it("PermissionRequest allows with another input", function()
    local hooks = recording { PermissionRequest = agent.allow { updated_input = { command = "touch other" } } }
    local world = h.call(h.bash "touch made", { hooks = hooks })
    assert.same({ false, true }, { world:has "made", world:has "other" })
  end)

  it("StopFailure hears of an API error", function()
    local hooks, seen = recording { StopFailure = false }
    local session <close> = h.world({ { status = 400 } }):session { hooks = hooks }
    h.raises("api", "", session.run, session, "go")
    h.eventually(function() return seen.StopFailure[1] end)
  end)

  it("Notification hears of a prompt that waits", function()
    local hooks, seen = recording { Notification = false }
    h.call(h.bash "touch made", {
      hooks = hooks,
      can_use_tool = function()
        h.eventually(function() return seen.Notification[1] end)
        return agent.deny()
      end,
    })
    assert.equal("permission_prompt", seen.Notification[1].notification_type)
  end)

  it("TaskCreated and TaskCompleted watch the task list", function()
    local hooks, seen = recording { TaskCreated = false, TaskCompleted = agent.block "NOT-DONE" }
    local world = h.world {
      { tool = "TaskCreate", input = { subject = "s", description = "d" } },
      { tool = "TaskUpdate", input = { taskId = "1", status = "completed" } },
      "done",
    }
    world:run { hooks = hooks, tools = { "TaskCreate", "TaskUpdate" }, env = { CLAUDE_CODE_ENABLE_TASKS = "1" } }
    assert.equal("s", seen.TaskCreated[1].task_subject)
    h.contains(world:told(3).text, "NOT-DONE")
  end)

  it("ConfigChange keeps a changed settings file from applying", function()
    local hooks, seen = recording { ConfigChange = agent.deny() }
    local world = h.world({ h.bash 'echo "[$CHANGED]"', "done" }, { [".claude/settings.json"] = "{}" })
    local session <close> = world:session { hooks = hooks, setting_sources = { "project" }, allowed_tools = { "Bash" } }
    agent.sleep(1.5)
    h.write(world.dir .. "/.claude/settings.json", '{"env":{"CHANGED":"yes"}}')
    h.eventually(function() return seen.ConfigChange[1] end)
    session:run "go"
    assert.same({ "project_settings", "[]" }, { seen.ConfigChange[1].source, world:told().text })
  end)

  it("WorktreeCreate and WorktreeRemove stand in for git", function()
    local tree = h.folder()
    local hooks, seen =
      recording { WorktreeCreate = specific("WorktreeCreate", { worktreePath = tree }), WorktreeRemove = false }
    local world = h.world {
      { tool = "EnterWorktree", input = { name = "w" } },
      h.bash "pwd",
      { tool = "ExitWorktree", input = { action = "remove", discard_changes = true } },
      "done",
    }
    world:run { hooks = hooks, can_use_tool = function() return agent.allow() end }
    assert.same({ tree, tree }, { world:told(3).text, seen.WorktreeRemove[1].worktree_path })
  end)

  it("InstructionsLoaded, CwdChanged and DirectoryAdded follow the agent about", function()
    local hooks, seen = recording { InstructionsLoaded = false, CwdChanged = false, DirectoryAdded = false }
    local world = h.world(
      { { tool = "Read", input = { file_path = "sub/a.txt" } }, h.bash "cd sub", "done" },
      { ["sub/CLAUDE.md"] = "rules", ["sub/a.txt"] = "a", ["repo/a"] = "" }
    )
    local session <close> = world:session { hooks = hooks, setting_sources = { "project" } }
    session:register_repo_root(world.dir .. "/repo")
    session:run "go"
    h.eventually(function() return seen.InstructionsLoaded[1] and seen.DirectoryAdded[1] and seen.CwdChanged[1] end, 5)
    assert.same(
      { world.dir .. "/sub/CLAUDE.md", world.dir .. "/repo", world.dir .. "/sub" },
      { seen.InstructionsLoaded[1].file_path, seen.DirectoryAdded[1].directory, seen.CwdChanged[1].new_cwd }
    )
  end)

  it("FileChanged hears of a watched file", function()
    local changed
    local world = h.world(done, { [".env"] = "a" })
    local session <close> = world:session {
      hooks = { FileChanged = { matcher = ".env", run = function(event) changed = event.file_path end } },
    }
    session:run "go"
    h.eventually(
      function() return h.write(world.dir .. "/.env", tostring(agent.now())) and (agent.sleep(0.8) or changed) end,
      6
    )
    assert.equal(world.dir .. "/.env", changed)
  end)

  it("MessageDisplay changes what is shown", function()
    local world = h.world { "plain" }
    world:run { hooks = recording { MessageDisplay = specific("MessageDisplay", { displayContent = "FANCY" }) } }
    assert.equal("FANCY", world:find("assistant").text)
  end)

  for name, case in pairs {
    Setup = { agent.add_context "x", { hookSpecificOutput = { hookEventName = "Setup", additionalContext = "x" } } },
    TeammateIdle = { agent.block "work", { decision = "block", reason = "work" } },
    PermissionDenied = {
      specific("PermissionDenied", { retry = true }),
      specific("PermissionDenied", { retry = true }),
    },
  } do
    it(name .. " is registered and answered, on the wire", function()
      local scenario = ([[cli.prompt() cli.result(cli.json.encode(cli.ask { subtype = "hook_callback", callback_id = cli.initialize.hooks.%s[1].hookCallbackIds[1], input = { a = 1 } }.response)) cli.finish()]]):format(
        name
      )
      assert.same(
        case[2],
        agent.json.decode(agent.run("go", (h.fake(scenario, { hooks = recording { [name] = case[1] } }))).text)
      )
    end)
  end
end)
