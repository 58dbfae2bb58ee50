local agent = require "luagent"
local h = require "spec.support.helpers"

local function refuses(part, options)
  h.raises("options", part, agent.run, "go", h.merge(options, { cli_path = "/bin/false" }))
end

describe("options", function()
  it("suggest the nearest name", function()
    refuses("did you mean allowed_tools?", { allowedTools = {} })
    refuses("did you mean max_turns?", { max_turn = 1 })
    refuses("use add_dirs", { additionalDirectories = {} })
    refuses("did you mean acceptEdits?", { permission_mode = "accept_edits" })
    refuses(
      "agents.a has no field promt; did you mean prompt?",
      { agents = { a = { description = "d", promt = "p" } } }
    )
  end)

  it("name a wrong type", function()
    refuses('allowed_tools must be a list of string, not "Read"', { allowed_tools = "Read" })
    refuses("allowed_tools[2] must be string, not 3", { allowed_tools = { "Read", 3 } })
    refuses("max_turns must be a whole number above 0", { max_turns = 1.5 })
    refuses("mcp_servers.a needs command", { mcp_servers = { a = {} } })
    refuses("the two must be the same", { mcp_servers = { b = h.server("a").a } })
  end)

  it("refuse a restriction that is misspelled, and so would hold for nothing", function()
    refuses("in disallowed_tools, there is no tool bash; did you mean Bash?", { disallowed_tools = { "bash(rm *)" } })
    refuses("did you mean enabled?", { sandbox = { enable = true } })
    refuses("did you mean denied_domains?", { sandbox = { enabled = true, network = { denyDomains = { "a" } } } })
    refuses("managed_settings.permissions.deny must be", { managed_settings = { permissions = { deny = "Bash" } } })
    for _, rule in ipairs { "read(.env)", "Read(.env", "Read (.env)" } do
      refuses("in settings.permissions.deny", { settings = { permissions = { deny = { rule } } } })
    end
    refuses("in milliseconds", { mcp_servers = { a = { command = "a", timeout = 30 } } })
    refuses("system_prompt needs path", { system_prompt = { type = "file" } })
    local servers = h.server("u", agent.tool("add", "", {}, print))
    for _, more in ipairs {
      { allowed_tools = { "add" } },
      { policy = agent.policy { deny = { "add" } } },
      { hooks = { PreToolUse = { matcher = "Bash|add", run = print } } },
    } do
      refuses("did you mean mcp__u__add?", h.merge(more, { mcp_servers = servers }))
    end
    h.raises("options", "given twice", agent.run, { prompt = "go", options = {} }, { dry_run = true })
  end)

  it("say how to write what other SDKs write differently", function()
    refuses("{ NAME = server }", { mcp_servers = { h.server("u").u } })
    refuses("run = FUNCTION", { hooks = { PreToolUse = { { matcher = "Bash", hooks = { print } } } } })
  end)

  it("refuse what cannot go together", function()
    refuses("only one can answer", { can_use_tool = print, permission_prompt_tool_name = "mcp__a__b" })
    refuses("fork_session needs resume or continue_conversation", { fork_session = true })
    refuses("must differ", { model = "a", fallback_model = "a" })
  end)

  it("refuse a hook that could never fire", function()
    refuses("did you mean PreToolUse?", { hooks = { PreTooluse = print } })
    refuses("has no field matchers", { hooks = { PreToolUse = { { matchers = "Bash", run = print } } } })
    refuses("nothing to match", { hooks = { Stop = { matcher = "x", run = print } } })
    for matcher, why in pairs {
      ["("] = "missing closing parenthesis",
      ["^mcp__%w+"] = "not a Lua pattern",
      ["Write|bash"] = "did you mean Bash?",
      ["Bash(git *)"] = "only the tool's name",
      ["mcp__server"] = "mcp__server__.*",
    } do
      refuses(why, { hooks = { PreToolUse = { { matcher = matcher, run = print } } } })
    end
  end)

  it("refuse an empty prompt", function() h.raises("options", "empty", agent.run, " ") end)
end)

describe("permission", function()
  local coerce = agent.permission.coerce

  it("coerces verdicts and tables, and nothing else", function()
    local verdict = agent.deny "no"
    assert.equal(verdict, coerce(verdict))
    assert.same(agent.allow { updated_input = { a = 1 } }, coerce { behavior = "allow", updatedInput = { a = 1 } })
    assert.same(
      agent.deny { message = "no", interrupt = true },
      coerce { behavior = "deny", message = "no", interrupt = true }
    )
    for _, junk in ipairs { true, "allow", {}, { behavior = "ask" }, { behavior = "allow", updated_inptu = {} } } do
      assert.is_nil(coerce(junk))
    end
  end)

  it("names the seven modes", function()
    for _, mode in ipairs { "default", "acceptEdits", "bypassPermissions", "dontAsk", "plan", "auto", "manual" } do
      assert.equal(mode, agent.permission.modes[mode])
    end
    assert.equal("acceptEdits", agent.permission.modes.ACCEPT_EDITS)
  end)
end)
