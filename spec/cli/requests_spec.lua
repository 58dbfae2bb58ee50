local agent = require "luagent"
local h = require "spec.support.helpers"

local OLD_MODEL, TOUCH = "claude-sonnet-4-5", h.bash "touch made"

local function open(script, options, contents)
  local world = h.world(script, contents)
  return world:session(options), world
end

local function done() return "done" end

describe("a session", function()
  it("describes itself", function()
    local session <close> = open(
      { "done" },
      { allowed_tools = { "Bash(ls *)" }, settings = { model = OLD_MODEL } },
      { ["notes.txt"] = "text" }
    )
    assert.is_true(#session.info.commands > 0 and #session.info.agents > 0 and #session:list_models() > 0)
    assert.equal(h.cli_version(), session:get_binary_version().version)
    assert.equal(OLD_MODEL, session:get_settings().effective.model)
    assert.equal("Bash(ls *)", session:list_permission_rules().rules[1].rule)
    assert.same({}, session:get_hooks_listing().hooks)
    assert.equal("text", session:read_file("notes.txt").contents)
    h.eventually(function() return (session:file_suggestions("notes")[1] or {}).path == "notes.txt" end)
    local cost = session:run("go").cost_usd
    assert.equal(cost, session:get_usage({ skip_behaviors = true }).session.total_cost_usd)
    h.contains(session:get_session_cost().text, "$")
    assert.is_true(session:get_context_usage({ detail = "summary" }).totalTokens > 0)
  end)

  it("checks the arguments of its methods", function()
    local session <close> = open {}
    h.raises("options", "mode of set_permission_mode", session.set_permission_mode, session, "yolo")
    h.raises("options", "did you mean dry_run?", session.rewind_files, session, "id", { dryRun = true })
  end)

  it("changes its model and its thinking", function()
    local session <close>, world = open(done)
    session:set_model(OLD_MODEL)
    session:set_max_thinking_tokens(3000)
    session:run "one"
    session:set_model()
    session:run "two"
    assert.same(
      { OLD_MODEL, 3000 },
      { world.model.requests[1].model, world.model.requests[1].body.thinking.budget_tokens }
    )
    assert.not_equal(OLD_MODEL, world.model.requests[2].model)
  end)

  for name, change in pairs {
    mode = function(session) session:set_permission_mode "acceptEdits" end,
    settings = function(session) session:apply_flag_settings { permissions = { allow = { "Bash(touch *)" } } } end,
  } do
    it("changes its " .. name, function()
      local session <close>, world = open { TOUCH, "done" }
      change(session)
      session:run "go"
      assert.is_true(world:has "made")
    end)
  end

  it("writes a settings file", function()
    local session <close>, world = open({}, { setting_sources = { "local" } })
    session:update_settings("localSettings", { outputStyle = "Explanatory" })
    h.contains(world:read ".claude/settings.local.json", "Explanatory")
  end)

  it("takes a title, a colour and word of who is watching", function()
    local session <close>, world = open(done)
    session:run "go"
    session:rename_session "Renamed"
    h.raises("protocol", "Unsupported control request subtype: set_color", session.set_color, session, "blue")
    session:set_has_subscribers(true)
    session:close()
    local where = { config_dir = world.model.home .. "/.claude" }
    assert.equal("Renamed", agent.sessions.info(session.id, where).custom_title)
  end)

  it("loads skills, output styles, plugins and a repository again", function()
    local session <close>, world = open(done, { setting_sources = { "project" } })
    h.write(world.dir .. "/.claude/skills/late/SKILL.md", "---\ndescription: d\n---\nx")
    h.write(world.dir .. "/.claude/output-styles/pirate.md", "---\nname: pirate\ndescription: d\n---\nx")
    h.write(world.dir .. "/repo/CLAUDE.md", "REPO-RULES")
    h.contains(agent.json.encode(session:reload_skills()), '"late"')
    h.contains(agent.json.encode(session:reload_output_styles()), '"pirate"')
    h.contains(
      agent.json.encode(session:reload_plugins {
        add_plugins = { { type = "local", path = h.folder { [".claude-plugin/plugin.json"] = '{"name":"plug"}' } } },
      }),
      '"plug"'
    )
    session:register_repo_root(world.dir .. "/repo", { reload_claude_md = true })
    h.contains(agent.json.encode(session:list_permission_rules()), "/repo")
  end)

  it("rewinds files", function()
    local session <close>, world = open(
      { { tool = "Write", input = { file_path = "new.txt", content = "x" } }, "done" },
      { enable_file_checkpointing = true, permission_mode = "acceptEdits" }
    )
    local result = session:run "go"
    assert.same(
      { 1, true },
      { #session:rewind_files(result.prompt_uuid, { dry_run = true }).filesChanged, world:has "new.txt" }
    )
    session:rewind_files(result.prompt_uuid)
    assert.is_false(world:has "new.txt")
  end)

  it("counts a file as read", function()
    local edit = { tool = "Edit", input = { file_path = "a.txt", old_string = "old", new_string = "new" } }
    local session <close>, world = open(
      { edit, "refused", edit, "done" },
      { model = OLD_MODEL, permission_mode = "acceptEdits" },
      { ["a.txt"] = "old" }
    )
    session:run "go"
    assert.equal("old", world:read "a.txt")
    session:seed_read_state(world.dir .. "/a.txt", (os.time() + 1) * 1000)
    session:run "again"
    assert.equal("new", world:read "a.txt")
  end)

  it("runs commands, and counts each turn's cost alone", function()
    local costs = { 100, 300, 500 }
    local session <close>, world = open(
      function() return { text = "done", usage = { input_tokens = table.remove(costs, 1) or 100, output_tokens = 0 } } end
    )
    local first, second, id = session:run "one", session:run "two", session.id
    assert.equal(0, session:command("/clear").cost_usd)
    local third = session:run "three"
    assert.near(3, second.cost_usd / first.cost_usd, 1e-9)
    assert.near(5, third.cost_usd / first.cost_usd, 1e-9)
    assert.not_equal(id, session.id)
    h.lacks(world.model.requests[3].raw, '"two"')
    session:close()
    local resumed = world:run { resume = id }
    assert.near(first.cost_usd, resumed.cost_usd, 1e-12)
  end)
end)

describe("steering", function()
  local function steered(priority, script, after)
    local world = h.world(script)
    local session <close> = world:session { allowed_tools = { "Bash" } }
    local stream = session:query "go"
    h.eventually(function() return world:has "running" end)
    local uuid = session:steer("STEERED", { priority = priority })
    if after then after(session, uuid) end
    h.write(world.dir .. "/release", "")
    local types = {}
    for msg in stream do
      table.insert(types, msg.type:find "result" and msg.type .. " " .. msg.text or nil)
    end
    return types, world
  end
  local WAIT = h.bash "touch running; until [ -e release ]; do sleep 0.1; done; sleep 0.3"

  it("joins the turn after the running tool", function()
    local types, world = steered(nil, { WAIT, "done" })
    assert.same({ { "result done" }, true }, { types, world.model:saw "STEERED" })
  end)

  it("waits for the turn, or aborts its tool, and the query lasts until it is answered", function()
    assert.same({ "interim_result first", "result second" }, (steered("later", { WAIT, "first", "second" })))
    local types = steered("now", { WAIT, "second" })
    assert.equal("result second", types[#types])
  end)

  it("can be taken back", function()
    local types, world = steered(
      "later",
      { WAIT, "done" },
      function(session, uuid) assert.is_true(session:cancel_async_message(uuid)) end
    )
    assert.same({ { "result done" }, false }, { types, world.model:saw "STEERED" })
  end)
end)

it("a running command is moved to the background, read and stopped", function()
  local session <close>, world = open(
    { h.bash "echo $$ > pid; echo OUTPUT; tail -f /dev/null", "done" },
    { allowed_tools = { "Bash" } }
  )
  local task_id
  for msg in session:query "go" do
    if msg.subtype == "task_started" then
      task_id = msg.task_id
      session:background_tasks()
    end
  end
  h.contains(agent.json.encode(session:get_task_output(task_id)), "OUTPUT")
  session:stop_task(task_id)
  h.eventually(function() return not h.alive(tonumber(world:read "pid")) end)
end)

describe("the CLI's own requests:", function()
  it("the model's questions", function()
    local function question(text, many)
      return {
        question = text,
        header = "H",
        multiSelect = many,
        options = { { label = "A", description = "a" }, { label = "B", description = "b" } },
      }
    end
    local world = h.call(
      { tool = "AskUserQuestion", input = { questions = { question("One?", false), question("Many?", true) } } },
      {
        on_question = function(asked) return asked.multiSelect and { "A", "B" } or asked.options[2].label end,
      }
    )
    h.contains(world:told().text, '"One?"="B"')
    h.contains(world:told().text, '"Many?"="A, B"')
  end)

  it("dialogs, on the wire", function()
    local scenario =
      [[cli.prompt() cli.result(cli.initialize.supportedDialogKinds[1] .. cli.json.encode(cli.ask { subtype = "request_user_dialog", dialog_kind = "k", payload = { x = 1 } }.response, { keyorder = { "behavior" } })) cli.finish()]]
    local function answered(callback)
      return agent.run(
        "go",
        (h.fake(scenario, { supported_dialog_kinds = { "k" }, on_user_dialog = callback, on_error = type }))
      ).text
    end
    assert.equal(
      'k{"behavior":"completed","result":2}',
      answered(function(dialog) return { behavior = "completed", result = dialog.payload.x + 1 } end)
    )
    assert.equal('k{"behavior":"cancelled"}', answered(function() error "boom" end))
  end)
end)

describe("a deferred call", function()
  local options = { hooks = { PreToolUse = function() return agent.defer() end } }

  it("is approved later, by another process", function()
    local world = h.world { TOUCH }
    local result = world:run(options)
    assert.same({ "deferred", "touch made", false }, { result.status, result.deferred.input.command, world:has "made" })
    local code = [[local agent = require "luagent"
      print(agent.resume_deferred(agent.json.decode(...), agent.allow(), { hooks = { PreToolUse = function() return agent.defer() end } }).text)]]
    local ran = h.program(
      { "-e", code, agent.json.encode(result.deferred) },
      { cwd = world.dir, env = { LUAGENT_MOCK_HOME = world.model.home } },
      "return { 'approved' }"
    )
    assert.same({ "approved\n", true }, { ran.stdout .. ran.stderr, world:has "made" })
  end)

  it("is refused later, and then is no longer there", function()
    local world = h.world { TOUCH, "sorry" }
    local deferred = world:run(options).deferred
    assert.equal("sorry", agent.resume_deferred(deferred, agent.deny "NOT-THAT", world:options(options)).text)
    h.contains(world:told().text, "NOT-THAT")
    h.raises("execution", "no deferred call", agent.resume_deferred, deferred, agent.allow(), world:options(options))
    assert.is_false(world:has "made")
  end)
end)

describe("subagents", function()
  it("follow their definitions, and have messages and cost attributed to them", function()
    local world = h.world {
      { tools = { h.subagent("a", { subagent_type = "cheap" }), h.subagent("b", { subagent_type = "dear" }) } },
      "done",
      subagent = function(request)
        if request.step == 1 then return { tool = "mcp__u__who" } end
        return { text = "I am " .. request.prompt, usage = { output_tokens = request.prompt == "b" and 1000 or 20 } }
      end,
    }
    local callers = {}
    local result = world:run {
      agents = {
        cheap = { description = "d", prompt = "CHEAP", model = OLD_MODEL, tools = { "mcp__u__who" }, max_turns = 5 },
        dear = { description = "d", prompt = "DEAR", disallowedTools = { "Bash" } },
      },
      forward_subagent_text = true,
      allowed_tools = { "mcp__u" },
      mcp_servers = h.server("u", agent.tool("who", "", {}, function() return "me" end)),
      hooks = { PostToolUse = { matcher = "mcp__u__who", run = function(event) callers[event.agent_type] = true end } },
    }
    assert.same({ cheap = true, dear = true }, callers)
    local said, spent, main = {}, {}, 2 * (100 * 4 + 20 * 20) / 1e6
    for _, msg in ipairs(world.messages) do
      if msg.type == "assistant" and msg.text:find "^I am" then said[msg.subagent_type] = msg.text end
    end
    for _, each in ipairs(result.subagents) do
      spent[each.agent_type] = each
    end
    assert.same({ cheap = "I am a", dear = "I am b" }, said)
    assert.equal(1020, spent.dear.usage.output_tokens)
    assert.near(result.modelUsage[OLD_MODEL].costUSD, spent.cheap.cost_usd, 1e-9)
    assert.near(result.cost_usd - main, spent.cheap.cost_usd + spent.dear.cost_usd, 1e-9)
  end)

  it("have all their cost attributed without forward_subagent_text too", function()
    local world = h.world { h.subagent "a", "done", subagent = { h.bash "ls", "finished" } }
    local result = world:run()
    assert.near(result.cost_usd / 2, result.subagents[1].cost_usd, 1e-9)
    for _, msg in ipairs(world.messages) do
      assert.not_equal("finished", msg.type == "assistant" and msg.text)
    end
  end)

  for _, survives in ipairs { false, true } do
    it((survives and "survive" or "are stopped by") .. " an interrupt", function()
      local session <close>, world = open({
        h.subagent("a", { run_in_background = true }),
        "first",
        "noticed",
        subagent = { h.merge(TOUCH, { delay = 1.5 }), "finished" },
      }, { allowed_tools = { "Bash" }, per_task_stop_affordance = survives })
      local stream = session:query "go"
      repeat
      until stream:next().type == "interim_result"
      stream:interrupt()
      assert.equal("interrupted", stream:wait().status)
      if survives then
        h.eventually(function() return world:has "made" end)
      else
        agent.sleep(2.5)
      end
      assert.equal(survives, world:has "made")
    end)
  end
end)
