-- luagent doctor: checks what luagent depends on, and says what to do about each problem.
local agent = require "luagent"
local ui = require "luagent.ui"

local args = agent.args.parse {
  name = "doctor",
  summary = "Check the CLI, its version, the login, and settings that would defeat hooks.",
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

---@param version string
---@return string
local function sortable(version)
  return (version:gsub("%d+", function(number) return ("%08d"):format(number) end))
end

local function check_cli()
  local options = {
    tools = {},
    model = args.model,
    max_budget_usd = args.budget,
    persist_session = false,
    hooks = { PreToolUse = function() end },
  }
  local session <close> = agent.session(options)
  local version, account = session.info.claude_code_version or "0", session.info.account or {}
  if sortable(version) < sortable(agent.cli_version) then
    report("problem", "CLI", ("%s is older than %s"):format(version, agent.cli_version), "Run: claude update")
  else
    report("ok", "CLI", ("%s starts and takes hooks; luagent is tested with %s"):format(version, agent.cli_version))
  end
  local source = account.apiKeySource
    or account.email
    or account.tokenSource ~= "none" and account.tokenSource
    or account.apiProvider ~= "firstParty" and account.apiProvider
  if not source then
    return report("problem", "login", "there is none", "Run `claude auth login`, or set ANTHROPIC_API_KEY.")
  end
  report("ok", "login", source)
  if args.ping then report("ok", "model", "it answers, for " .. ui.dollars(session:run("Say OK.").cost_usd)) end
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
