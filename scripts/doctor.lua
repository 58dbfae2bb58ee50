-- luagent doctor: checks what luagent depends on, and says what to do about each problem.
local agent = require "luagent"
local ui = require "luagent.ui"

local args = agent.args.parse {
  name = "doctor",
  summary = "Check the CLI, its version, the login, the way to the API, and installed hooks.",
  agent = 0.25,
  { "--ping", "Also send the model one short prompt, which shows that the login really works." },
  { "--json", "Print the findings as JSON." },
}

local checks = {}

---@param status "ok"|"warning"|"problem"
---@param name string
---@param found string
---@param advice? string
local function report(status, name, found, advice)
  table.insert(checks, { status = status, name = name, found = found, advice = advice })
end

--- Any answer shows that there is a way to the API. The request has no key, and calls no model.
---@param settings_env table<string, string>
local function check_route(settings_env)
  local url = settings_env.ANTHROPIC_BASE_URL or os.getenv "ANTHROPIC_BASE_URL" or "https://api.anthropic.com"
  if settings_env.HTTPS_PROXY or settings_env.https_proxy or os.getenv "NODE_EXTRA_CA_CERTS" then
    return report("warning", "model", "the way to the API has not been tried", "Run: luagent doctor --ping")
  end
  local reached, problem = pcall(
    function() return agent.http(url, { method = "HEAD", timeout = 10, redirects = 0 }) end
  )
  if reached then return report("ok", "model", "the API can be reached") end
  local found = agent.is_error(problem) and problem.message or tostring(problem)
  report("problem", "model", found, "Check the network, the proxy and ANTHROPIC_BASE_URL.")
end

local function check_cli()
  local options = {
    tools = {},
    model = args.model,
    max_budget_usd = args.budget,
    persist_session = false,
    env = { CLAUDE_CODE_MAX_RETRIES = "1" },
    hooks = { PreToolUse = function() end },
  }
  local session <close> = agent.session(options)
  local version, account = session.info.claude_code_version or "0", session.info.account or {}
  report("ok", "CLI", ("%s starts and takes hooks; luagent needs %s or later"):format(version, agent.cli_version))
  local source = account.apiKeySource
    or account.email
    or account.tokenSource ~= "none" and account.tokenSource
    or account.apiProvider ~= "firstParty" and account.apiProvider
  if not source then
    return report("problem", "login", "there is none", "Run `claude auth login`, or set ANTHROPIC_API_KEY.")
  end
  report("ok", "login", source)
  local provider = account.apiProvider or "firstParty"
  if args.ping then
    local answers, outcome = pcall(session.run, session, "Say OK.") ---@type boolean, any
    if answers then return report("ok", "model", "it answers, for " .. ui.dollars(outcome.cost_usd)) end
    report("problem", agent.is_error(outcome, "auth") and "login" or "model", outcome.message)
  elseif provider == "firstParty" then
    local mock = session.options.mock
    check_route(agent.merge(mock and mock.env, (session:get_settings().effective or {}).env))
  else
    report(
      "warning",
      "model",
      ("the credentials for %s have not been tried"):format(provider),
      "Run: luagent doctor --ping"
    )
  end
end

local function is_set(value) return value ~= nil and value ~= "" and value ~= "0" and value ~= "false" end

---@param path string
local function check_settings(path)
  local settings, before = agent.files.read_json(path), #checks
  if is_set((settings.env or {}).CLAUDE_CODE_SIMPLE) then
    report("problem", path, "CLAUDE_CODE_SIMPLE turns hooks off, `luagent hook` among them", "Remove it from env.")
  end
  if settings.disableAllHooks or settings.allowManagedHooksOnly then
    report(
      "problem",
      path,
      "command hooks are off, `luagent hook` among them",
      "Remove disableAllHooks or allowManagedHooksOnly."
    )
  end
  for _, group in ipairs((settings.hooks or {}).PreToolUse or {}) do
    for _, hook in ipairs(group.hooks or {}) do
      if hook.type == "command" and hook.onFailure ~= "block" then
        report(
          "warning",
          path,
          ("if the hook `%s` fails, the tool runs"):format(hook.command),
          'Add "onFailure": "block" to it.'
        )
      end
    end
  end
  local commands = {}
  for _, groups in pairs(settings.hooks or {}) do
    for _, group in ipairs(groups) do
      for _, hook in ipairs(group.hooks or {}) do
        if hook.type == "command" then commands[hook.command] = true end
      end
    end
  end
  for _, command in ipairs(agent.keys(commands)) do
    local problem = agent.serve.check(command, path)
    if problem then
      report("problem", path, "a hook does not work: " .. problem, "Run `luagent hook --install` again.")
    end
  end
  if #checks == before then report("ok", path, "nothing in it defeats hooks") end
end

local ok, problem = pcall(check_cli) ---@type boolean, any
if not ok then report("problem", agent.is_error(problem, "auth") and "login" or "CLI", problem.message or problem) end
if is_set(os.getenv "CLAUDE_CODE_SIMPLE") then
  report("problem", "environment", "CLAUDE_CODE_SIMPLE turns hooks off in interactive Claude Code", "Unset it.")
end

local root, own = agent.project.root(), os.getenv "CLAUDE_CONFIG_DIR" or (os.getenv "HOME" or "") .. "/.claude"
for _, path in ipairs {
  "/etc/claude-code/managed-settings.json",
  own .. "/settings.json",
  root .. "/.claude/settings.json",
  root .. "/.claude/settings.local.json",
} do
  ok, problem = pcall(function() return agent.files.kind(path) and check_settings(path) end)
  if not ok then
    report(
      "problem",
      path,
      agent.is_error(problem) and tostring(problem) or "its contents have the wrong shape",
      "Mend the file; until then its hooks and rules may not apply."
    )
  end
end

local healthy, styles = true, { ok = "green", warning = "yellow", problem = "red" }
for _, check in ipairs(checks) do
  healthy = healthy and check.status ~= "problem"
  if not args.json then
    ui.print(("%-8s %s: %s"):format(check.status, check.name, check.found), styles[check.status])
  end
  if not args.json and check.advice then ui.print("         " .. check.advice) end
end
if args.json then ui.json { ok = healthy, checks = checks } end
os.exit(healthy)
