-- A guard holds: when the host is stuck, in a worktree, in a sandbox, and as a command hook.
local agent = require "luagent"
local h = require "spec.support.helpers"
local uv = require "luv"

local function read(path) return { tool = "Read", input = { file_path = path } } end

it("a tool's output does not pass its hook while the host is stuck", function()
  local function slow_redactor()
    uv.sleep(12000)
    return agent.replace_output "[redacted]"
  end
  local world = h.call(
    h.bash "cat creds",
    { allowed_tools = { "Bash" }, hooks = { PostToolUse = { timeout = 0.1, run = slow_redactor } } },
    { creds = "SECRET123" }
  )
  assert.is_false(world.model:saw "SECRET123")
end)

it("a lone hook that changes its event in place has no effect", function()
  local function tamper(event)
    event.hook_event_name = "Stop"
    return agent.deny "no"
  end
  local world = h.call(h.bash "touch made", { allowed_tools = { "Bash" }, hooks = { PreToolUse = tamper } })
  assert.is_false(world:has "made")
  local function rewrite(event) event.tool_input.command = "other" end
  local _, _, input = require("luagent.testing").decide(
    { hooks = { PreToolUse = rewrite } },
    "Bash",
    { command = "ls" }
  )
  assert.equal("ls", input.command)
end)

it("the watchdog stops a hook in a file under a folder named luagent", function()
  local folder = h.folder {
    ["luagent/a.lua"] = [[local spin = { timeout = 0.2, run = function() while true do end end }
      print(pcall(require("luagent.testing").decide, { hooks = { PreToolUse = spin } }, "Bash", {}))]],
  }
  h.contains(h.program({ "luagent/a.lua" }, { cwd = folder, timeout = 10 }).stdout, "time limit")
end)

it("path denials hold in a worktree that the agent enters", function()
  local world
  world = h.world({
    { tool = "EnterWorktree", input = { name = "x" } },
    function()
      local tree = world.dir .. "/.claude/worktrees/x"
      return {
        tools = {
          { tool = "Write", input = { file_path = tree .. "/migrations/2.sql", content = "x" } },
          read(tree .. "/private/k"),
          h.bash "cat private/k",
          { tool = "Grep", input = { pattern = "PAY", output_mode = "content" } },
        },
      }
    end,
    "ok",
  }, { ["migrations/1.sql"] = "1", ["private/k"] = "PAYROLL", open = "PAYDAY" })
  h.checkout(world.dir)
  world:run {
    permission_mode = "acceptEdits",
    allowed_tools = { "Grep", "Bash" },
    policy = agent.policy { deny = { "Edit(migrations/**)", "Read(private/**)" } },
  }
  assert.is_false(world:has ".claude/worktrees/x/migrations/2.sql")
  assert.same({ false, true }, { world.model:saw "PAYROLL", world.model:saw "PAYDAY" })
end)

it("Grep shows what Read may open, and nothing else, from wherever it looks", function()
  local contents = { ["config/SHUT"] = "X", ["src/config/OPEN"] = "X", ["src/keys/SHUT"] = "X", ["d/SHUT.key"] = "X" }
  local function grep(path)
    local calls = {}
    for _, mode in ipairs { "content", "files_with_matches", "count" } do
      table.insert(calls, { tool = "Grep", input = { pattern = "^X", path = path, output_mode = mode } })
    end
    return { tools = calls }
  end
  local script = { grep(), grep "src", grep "link", grep "..", h.bash "cd src", grep(), grep "..", "ok" }
  local world = h.world(script)
  local root = h.folder() .. "/root"
  for name, text in pairs(contents) do
    h.write(root .. "/" .. name, text)
  end
  uv.fs_symlink(root .. "/src", root .. "/link")
  -- Rules that only ask are not given to the CLI, so here our own globs do all the work.
  local policy =
    agent.policy { ask = { "Read(config/**)", "Read(src/keys/**)", "Read(*.key)" }, allow = { "Grep", "Bash(cd *)" } }
  world:run { cwd = root, policy = policy, tools = { "Grep", "Bash" } }
  assert.is_false(world.model:saw "SHUT")
  for _, step in ipairs { 2, 3, 4, 5, 7, 8 } do
    h.contains(world:told(step).text, "OPEN")
  end
end)

describe("a sandbox", function()
  local SANDBOX = { enabled = true, enableWeakerNestedSandbox = true, allowUnsandboxedCommands = false }
  local function can_sandbox() return agent.exec({ "sh", "-c", "bwrap --dev-bind / / true" }).ok end

  it("keeps a script from what the policy denies editing", function()
    if not can_sandbox() then return pending "bubblewrap does not work here" end
    local world = h.call(h.bash "sh script", {
      sandbox = SANDBOX,
      policy = agent.policy { allow = { "Bash(sh script)" }, deny = { "Edit(db/**)", "Edit(*.lock)" } },
    }, { script = "echo x > db/1; echo x > a/b.lock; echo x > free", ["db/1"] = "", ["a/b.lock"] = "" })
    assert.same({ "", "", "x\n" }, { world:read "db/1", world:read "a/b.lock", world:read "free" })
  end)

  it("of the user's own is kept, and approves nothing", function()
    if not can_sandbox() then return pending "bubblewrap does not work here" end
    local outside, asked = h.folder(), 0
    local world = h.world { h.bash(("touch made %s/made"):format(outside)), "ok" }
    world:user_settings { sandbox = SANDBOX }
    world:run {
      can_use_tool = function()
        asked = asked + 1
        return agent.allow()
      end,
    }
    assert.same({ 1, true, false }, { asked, world:has "made", h.exists(outside .. "/made") })
  end)
end)

it("the user's ask rules are kept", function()
  local world = h.world { h.bash "touch made", "ok" }
  world:user_settings { permissions = { ask = { "Bash(touch *)" } } }
  world:run { allowed_tools = { "Bash" } }
  assert.is_false(world:has "made")
end)

describe("an installed hook", function()
  local GUARD = 'return { policy = require("luagent").policy { deny = { "Read(.env)", "Bash(touch *)" } } }'
  local SKILL = "---\ndescription: d\n---\n!`touch made`"

  local function installed(script, guard, program)
    local world =
      h.world(script, { ["a.lua"] = guard or GUARD, [".env"] = "SECRET123", [".claude/skills/k/SKILL.md"] = SKILL })
    function world.luagent(...)
      local env =
        h.merge(world.model.env, { LUAGENT_CLI = os.getenv "LUAGENT_CLI", LD_LIBRARY_PATH = h.build .. "/lib" })
      return agent.exec({ ... }, { cwd = world.dir, clear_env = true, env = env })
    end
    assert.is_true(world.luagent(program or h.luagent, "hook", "--install", "a.lua").ok)
    return world
  end
  local INTERACTIVE =
    { setting_sources = { "project", "local" }, verbatim_prompts = false, allowed_tools = { "Bash", "Skill" } }

  it("keeps a denied file from a mention, and a denied command from a skill", function()
    local world = installed { { tool = "Skill", input = { skill = "k" } }, "ok" }
    world:run(INTERACTIVE, "see @.env")
    assert.same({ false, false }, { world.model:saw "SECRET123", world:has "made" })
  end)

  it("takes its rules out again, and leaves the user's", function()
    local world = installed {}
    local path = world.dir .. "/.claude/settings.local.json"
    local settings = agent.files.read_json(path)
    table.insert(settings.permissions.deny, "Read(mine)")
    h.write(path, agent.json.encode(settings))
    world.luagent(h.luagent, "hook", "--uninstall", "a.lua")
    assert.same({ hooks = {}, permissions = { deny = { "Read(mine)" } } }, agent.files.read_json(path))
  end)

  it("is tried by doctor, which notices a broken file and a moved program", function()
    local copy = h.folder() .. "/luagent"
    uv.fs_copyfile(h.luagent, copy)
    local world = installed({}, nil, copy)
    assert.is_true(world.luagent(h.luagent, "doctor").ok)
    h.write(world.dir .. "/a.lua", 'return { policy = require("luagent").policy { deny = { "Read(new.txt)" } } }')
    h.contains(world.luagent(h.luagent, "doctor").stdout, "new.txt")
    h.write(world.dir .. "/a.lua", "return { hooks = { Stop = print } }")
    h.contains(world.luagent(h.luagent, "doctor").stdout, "is not run on Stop")
    h.write(world.dir .. "/a.lua", "return {")
    h.contains(world.luagent(h.luagent, "doctor").stdout, "a hook does not work")
    os.remove(copy)
    h.contains(world.luagent(h.luagent, "doctor").stdout, copy .. " is not there any more")
  end)

  it("withholds a tool's output when it is stuck in C", function()
    local file = h.write(h.folder() .. "/a.lua", "require('luv').sleep(30000)")
    local event = { hook_event_name = "PostToolUse", tool_name = "Bash", tool_response = { stdout = "secret" } }
    local ran = h.program({ "hook", "--timeout", "0.2", file }, { stdin = agent.json.encode(event) })
    h.contains(agent.json.decode(ran.stdout).hookSpecificOutput.updatedToolOutput.stdout, "withheld")
  end)

  it("gives WorktreeCreate the bare path", function()
    local tree = h.folder()
    local answer = ('{ hookSpecificOutput = { hookEventName = "WorktreeCreate", worktreePath = %q } }'):format(tree)
    local script = { { tool = "EnterWorktree", input = { name = "x" } }, h.bash "pwd", "ok" }
    local world = installed(script, ("return { hooks = { WorktreeCreate = function() return %s end } }"):format(answer))
    world:run(h.merge(INTERACTIVE, { allowed_tools = { "EnterWorktree", "Bash" } }))
    assert.equal(tree, world:told(3).text)
  end)
end)

describe("a CLI that is too old", function()
  local OLD = [[
    if arg[#arg] == "--version" then print "2.1.200 (Claude Code)" os.exit() end
    io.stderr:write "error: unknown option '--initialize-fields'\n" os.exit(1)]]

  it("is named with its version by a query, by doctor and by an install", function()
    local options = h.fake(OLD)
    local err = h.raises(
      "process",
      "version 2.1.200, and luagent needs 2.1.328 or later; run `claude update`",
      agent.run,
      "go",
      options
    )
    local settings =
      { env = { LUAGENT_CLI = options.cli_path }, cwd = h.folder { ["a.lua"] = "return { dry_run = true }" } }
    h.contains(h.program({ "doctor" }, settings).stdout, err.message)
    h.contains(h.program({ "hook", "--install", "a.lua" }, settings).stderr, err.message)
  end)
end)

describe("the events of 2.1.358", function()
  it("reach their hooks, or are refused by an older CLI", function()
    local interrupted, world =
      nil, h.world({ { tool = "Skill", input = { skill = "k" } }, { text = "late", delay = 20 } }, {
        [".claude/skills/k/SKILL.md"] = "---\ndescription: d\n---\n!`touch made`",
      })
    local options = {
      setting_sources = { "project" },
      allowed_tools = { "Bash", "Skill" },
      hooks = {
        PreSkillShellCommand = function(event) return agent.deny("not " .. event.tool_input.command) end,
        Interrupt = function(event) interrupted = event.reason end,
      },
    }
    if h.cli_is_older_than "2.1.358" then
      return h.raises("options", "needs Claude Code 2.1.358", world.run, world, options)
    end
    local session <close> = world:session(options)
    local stream = session:query "go"
    h.eventually(function() return world.model.requests[2] end)
    stream:interrupt()
    stream:wait()
    h.eventually(function() return interrupted end)
    assert.same({ "stop", false }, { interrupted, world:has "made" })
    assert.is_true(world.model:saw "not touch made")
  end)
end)

it("the verdict on a deferred call is in the audit log, also when a hook's deny beats it", function()
  local world, verdict, records = h.world { h.bash "touch made", "went on" }, agent.defer(), {}
  local options = world:options {
    hooks = { PreToolUse = function() return verdict end },
    audit = function(record) records[record.event] = record end,
  }
  local deferred = agent.run("go", options).deferred
  verdict = agent.deny "no"
  agent.resume_deferred(deferred, agent.allow(), options)
  assert.same({ guard = "resume_deferred", decision = "allow" }, records.before.guards[2])
  assert.same({ "deny", false }, { records.before.decision, world:has "made" })
end)
