local agent = require "luagent"
local h = require "spec.support.helpers"

local function failing(kind, part, reply, options)
  local world = h.world(function() return reply end)
  return h.raises(kind, part, world.run, world, options), world
end

describe("an error names its cause:", function()
  for status, retryable in pairs { [400] = false, [429] = true, [529] = true } do
    it("HTTP " .. status, function()
      local err = failing(
        "api",
        "",
        { status = status, message = "scripted" },
        { env = { CLAUDE_CODE_MAX_RETRIES = "0" } }
      )
      assert.same({ status, retryable, true }, { err.status, err.retryable, err.result.is_error })
    end)
  end

  it("a bad key, without the minutes of retries", function()
    local _, world = failing("auth", "ANTHROPIC_API_KEY", { status = 401 })
    assert.is_true(#world.model.requests <= 3)
  end)

  it("no login", function()
    local _, world = failing("auth", "claude auth login", "never", { env = { ANTHROPIC_API_KEY = false } })
    assert.equal(0, #world.model.requests)
  end)

  it("too many turns", function() failing("max_turns", "", h.bash "ls", { max_turns = 2 }) end)

  it("a spent budget", function() failing("budget", "", h.bash "ls", { max_budget_usd = 0.001 }) end)

  it(
    "a conversation that does not exist",
    function()
      failing("execution", "No conversation found", "never", { resume = "11111111-1111-4111-8111-111111111111" })
    end
  )

  it("a missing folder, a missing CLI and an unknown flag", function()
    failing("options", "/no/such, which is not a folder", "never", { cwd = "/no/such" })
    failing("cli_not_found", "/no/such", "never", { cli_path = "/no/such" })
    assert.equal(1, failing("process", "no-such-flag", "never", { extra_args = { ["no-such-flag"] = true } }).exit_code)
  end)

  it("a scripted model that has run out", function()
    local world = h.world {}
    h.raises("api", "only 0 replies", world.run, world)
  end)

  it("a request that the CLI refuses", function()
    local session <close> = h.world({}):session()
    h.raises("protocol", "Unsupported control request", session.request, session, "zzz")
  end)
end)

it("is no error when the CLI's retry works", function()
  local world = h.world { { status = 429, headers = { ["retry-after"] = "0" } }, "done" }
  assert.equal("done", world:run().text)
  assert.equal(429, world:find("system", "api_retry").error_status)
end)

it("reads well as text", function()
  local _, err = pcall(agent.run, "go", { cli_path = "/no/such" })
  assert.equal("cli_not_found: cli_path is /no/such, which is not a program", tostring(err))
end)
