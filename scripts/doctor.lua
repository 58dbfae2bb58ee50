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

local STYLES = { ok = "green", warning = "yellow", problem = "red" }
local PING_ADVICE = "Run: luagent doctor --ping"

local checks = {}

---@param status "ok"|"warning"|"problem"
---@param name string
---@param found string
---@param advice? string
local function report(status, name, found, advice)
  table.insert(checks, { status = status, name = name, found = found, advice = advice })
end

--- Checks that the API can be reached. Any answer will do: the request has no key, and calls no model.
---@param settings_env table<string, string> The variables that the CLI's settings add.
local function check_route(settings_env)
  local url = settings_env.ANTHROPIC_BASE_URL or os.getenv "ANTHROPIC_BASE_URL" or "https://api.anthropic.com"
  -- Our request would not use a proxy or certificates that only the CLI is given.
  local cli_has_own_route = settings_env.HTTPS_PROXY or settings_env.https_proxy or os.getenv "NODE_EXTRA_CA_CERTS"
  if cli_has_own_route then return report("warning", "model", "the way to the API has not been tried", PING_ADVICE) end
  local request = { method = "HEAD", timeout = 10, redirects = 0 }
  local reached, problem = pcall(function() return agent.http(url, request) end)
  if reached then return report("ok", "model", "the API can be reached") end
  local found = agent.is_error(problem) and problem.message or tostring(problem)
  report("problem", "model", found, "Check the network, the proxy and ANTHROPIC_BASE_URL.")
end

---@param session luagent.Session
local function ping(session)
  local answers, outcome = pcall(session.run, session, "Say OK.") ---@type boolean, any
  if answers then return report("ok", "model", "it answers, for " .. ui.dollars(outcome.cost_usd)) end
  report("problem", agent.is_error(outcome, "auth") and "login" or "model", outcome.message)
end

---@param account table
---@return string? source Where the CLI's credentials come from; nil if it has none.
local function login_source(account)
  if account.apiKeySource then return account.apiKeySource end
  if account.email then return account.email end
  if account.tokenSource and account.tokenSource ~= "none" then return account.tokenSource end
  if account.apiProvider ~= "firstParty" then return account.apiProvider end
  return nil
end

--- Checks the CLI, then the login, then the model. Raises if the CLI does not start.
local function check_cli()
  local session <close> = agent.session {
    tools = {},
    model = args.model,
    max_budget_usd = args.budget,
    persist_session = false,
    env = { CLAUDE_CODE_MAX_RETRIES = "1" },
    hooks = { PreToolUse = function() end }, -- to see that the CLI takes hooks
  }
  local version = session.info.claude_code_version or "0"
  report("ok", "CLI", ("%s starts and takes hooks; luagent needs %s or later"):format(version, agent.cli_version))

  local account = session.info.account or {}
  local source = login_source(account)
  if not source then
    return report("problem", "login", "there is none", "Run `claude auth login`, or set ANTHROPIC_API_KEY.")
  end
  report("ok", "login", source)

  local provider = account.apiProvider or "firstParty"
  if args.ping then
    ping(session)
  elseif provider == "firstParty" then
    local mock = session.options.mock
    local settings = session:get_settings().effective or {}
    check_route(agent.merge(mock and mock.env, settings.env))
  else
    report("warning", "model", ("the credentials for %s have not been tried"):format(provider), PING_ADVICE)
  end
end

--- Whether an environment variable's value turns its feature on.
---@param value any
---@return boolean
local function is_on(value) return value ~= nil and value ~= "" and value ~= "0" and value ~= "false" end

---@param groups table[] What a settings file lists under one hook event.
---@return table[] hooks Those that run a command.
local function command_hooks(groups)
  local hooks = {}
  for _, group in ipairs(groups) do
    for _, hook in ipairs(group.hooks or {}) do
      if hook.type == "command" then table.insert(hooks, hook) end
    end
  end
  return hooks
end

---@param path string The settings file.
---@param events table<string, table[]> Its `hooks`.
local function check_hooks(path, events)
  for _, hook in ipairs(command_hooks(events.PreToolUse or {})) do
    if hook.onFailure ~= "block" then
      local found = ("if the hook `%s` fails, the tool runs"):format(hook.command)
      report("warning", path, found, 'Add "onFailure": "block" to it.')
    end
  end

  local commands = {}
  for _, groups in pairs(events) do
    for _, hook in ipairs(command_hooks(groups)) do
      commands[hook.command] = true
    end
  end
  for _, command in ipairs(agent.keys(commands)) do
    local problem = agent.serve.check(command, path)
    if problem then
      report("problem", path, "a hook does not work: " .. problem, "Run `luagent hook --install` again.")
    end
  end
end

--- Checks a settings file, if it exists. Raises if it cannot be read, or has the wrong shape.
---@param path string
local function check_settings(path)
  if not agent.files.kind(path) then return end
  local settings = agent.files.read_json(path)
  local checks_before = #checks
  if is_on((settings.env or {}).CLAUDE_CODE_SIMPLE) then
    report("problem", path, "CLAUDE_CODE_SIMPLE turns hooks off, `luagent hook` among them", "Remove it from env.")
  end
  if settings.disableAllHooks or settings.allowManagedHooksOnly then
    local advice = "Remove disableAllHooks or allowManagedHooksOnly."
    report("problem", path, "command hooks are off, `luagent hook` among them", advice)
  end
  check_hooks(path, settings.hooks or {})
  if #checks == checks_before then report("ok", path, "nothing in it defeats hooks") end
end

local function check_settings_files()
  local root = agent.project.root()
  local user_folder = os.getenv "CLAUDE_CONFIG_DIR" or (os.getenv "HOME" or "") .. "/.claude"
  local paths = {
    "/etc/claude-code/managed-settings.json",
    user_folder .. "/settings.json",
    root .. "/.claude/settings.json",
    root .. "/.claude/settings.local.json",
  }
  for _, path in ipairs(paths) do
    local ok, problem = pcall(check_settings, path)
    if not ok then
      local found = agent.is_error(problem) and tostring(problem) or "its contents have the wrong shape"
      report("problem", path, found, "Mend the file; until then its hooks and rules may not apply.")
    end
  end
end

local ok, problem = pcall(check_cli) ---@type boolean, any
if not ok then report("problem", agent.is_error(problem, "auth") and "login" or "CLI", problem.message or problem) end
if is_on(os.getenv "CLAUDE_CODE_SIMPLE") then
  report("problem", "environment", "CLAUDE_CODE_SIMPLE turns hooks off in interactive Claude Code", "Unset it.")
end
check_settings_files()

local healthy = true
for _, check in ipairs(checks) do
  if check.status == "problem" then healthy = false end
end

if args.json then
  ui.json { ok = healthy, checks = checks }
else
  for _, check in ipairs(checks) do
    ui.print(("%-8s %s: %s"):format(check.status, check.name, check.found), STYLES[check.status])
    if check.advice then ui.print("         " .. check.advice) end
  end
end
os.exit(healthy)
