--- The named types that options are declared with.
local named = require("luagent.base.typecheck").named

local MODE = "'default'|'acceptEdits'|'bypassPermissions'|'dontAsk'|'plan'|'auto'|'manual'"
local EFFORT = "'low'|'medium'|'high'|'xhigh'|'max'"

---@param name string
---@param says string
local function class(name, says)
  named[name] = {
    says = says,
    test = function(value) return type(value) == "table" and (getmetatable(value) or {}).__name == name end,
  }
end

---@param name string
---@param fields table<string, string>
local function record(name, fields) named[name] = { fields = fields, camel = true } end

named["luagent.Mode"] = { is = MODE }
named["luagent.Effort"] = { is = EFFORT }
named["luagent.SettingSource"] = { is = "'user'|'project'|'local'" }
named["luagent.Hooks"] = { is = "table" }
for _, name in ipairs {
  "CanUseTool",
  "OnQuestion",
  "OnElicitation",
  "OnDialog",
  "OnDryRun",
  "OnAudit",
  "OnError",
  "OnLine",
  "Command",
} do
  named["luagent." .. name] = { is = "function" }
end

class("luagent.Server", "a server from agent.create_sdk_mcp_server")
class("luagent.Policy", "a policy from agent.policy")
named["luagent.Store"] = {
  says = "a store, with the methods append, load, list, subpaths and delete",
  test = function(store)
    return type(store) == "table" and store.append and store.load and store.list and store.subpaths and store.delete
  end,
}
class("luagent.Mock", "a model from mock.start")

record("luagent.Thinking", {
  type = "'adaptive'|'enabled'|'disabled'",
  budget_tokens = "integer?",
  display = "'summarized'|'omitted'?",
})
record("luagent.SystemPrompt", {
  type = "'preset'|'custom'|'file'?",
  preset = "'claude_code'?",
  append = "string?",
  prompt = "string|string[]?",
  path = "string?",
  exclude_dynamic_sections = "boolean?",
  snapshot = "boolean?",
})
record("luagent.OutputFormat", { type = "'json_schema'", schema = "table" })
record("luagent.TaskBudget", { total = "luagent.Count" })
record("luagent.ToolPreset", { type = "'preset'", preset = "'claude_code'" })
record("luagent.QuestionConfig", { preview_format = "'markdown'|'html'?" })
record("luagent.ToolConfig", { ask_user_question = "luagent.QuestionConfig?" })
record("luagent.Plugin", { type = "'local'?", path = "string", skip_mcp_discovery = "boolean?" })
record("luagent.SandboxNetwork", {
  covers = "'commands'|'everything'?",
  allow = "any[]?",
  ask = "any[]?",
  deny = "any[]?",
  trust_git_over_ssh = "string[]?",
  allow_local_ports = "integer[]?",
  allowed_domains = "string[]?",
  denied_domains = "string[]?",
  strict_allowlist = "boolean?",
  allow_managed_domains_only = "boolean?",
  allow_unix_sockets = "string[]?",
  allow_all_unix_sockets = "boolean?",
  allow_local_binding = "boolean?",
  allow_mach_lookup = "string[]?",
  http_proxy_port = "integer?",
  socks_proxy_port = "integer?",
  tls_terminate = "table?",
})
record("luagent.SandboxFiles", {
  allow = "any[]?",
  ask = "any[]?",
  deny = "any[]?",
  allow_write = "string[]?",
  deny_write = "string[]?",
  allow_read = "string[]?",
  deny_read = "string[]?",
  allow_managed_read_paths_only = "boolean?",
  disabled = "boolean?",
})
record("luagent.Sandbox", {
  enabled = "boolean?",
  fail_if_unavailable = "boolean?",
  auto_allow_bash_if_sandboxed = "boolean?",
  allow_unsandboxed_commands = "boolean?",
  excluded_commands = "string[]?",
  network = "luagent.SandboxNetwork?",
  filesystem = "luagent.SandboxFiles?",
  credentials = "table?",
  ignore_violations = "table?",
  enable_weaker_nested_sandbox = "boolean?",
  enable_weaker_network_isolation = "boolean?",
  allow_nested_user_namespaces = "boolean?",
  allow_apple_events = "boolean?",
  allow_new_repositories = "boolean?",
  allow_managed_excluded_commands_only = "boolean?",
  limits = "'all'|'network'?",
  ripgrep = "table?",
  bwrap_path = "string?",
  socat_path = "string?",
})
record("luagent.StdioServer", {
  type = "'stdio'?",
  command = "string",
  args = "string[]?",
  env = "table<string, string>?",
  description = "string?",
  timeout = "number?",
  always_load = "boolean?",
})
record("luagent.RemoteServer", {
  type = "'http'|'streamable-http'|'sse'|'ws'",
  url = "string",
  headers = "table<string, string>?",
  headers_helper = "string?",
  oauth = "luagent.Object?",
  description = "string?",
  tools = "table[]?",
  timeout = "number?",
  always_load = "boolean?",
})
named["luagent.McpServer"] = {
  is = "luagent.Server|luagent.StdioServer|luagent.RemoteServer",
  pick = function(value)
    if type(value) ~= "table" or getmetatable(value) and value.answers then return "luagent.Server" end
    return (value.url or value.type and value.type ~= "stdio") and "luagent.RemoteServer" or "luagent.StdioServer"
  end,
}
record("luagent.AgentDefinition", {
  description = "string",
  prompt = "string",
  tools = "string[]?",
  disallowed_tools = "string[]?",
  model = "string?",
  mcp_servers = "any[]?",
  skills = "string[]?",
  initial_prompt = "string?",
  max_turns = "luagent.Count?",
  auto_compact_window = "luagent.Count?",
  background = "boolean?",
  omit_claude_md = "boolean?",
  memory = "luagent.SettingSource?",
  effort = "luagent.Effort|integer?",
  permission_mode = "luagent.Mode?",
  observer = "string?",
  observer_message = "string?",
  criticalSystemReminder_EXPERIMENTAL = "string?",
})
