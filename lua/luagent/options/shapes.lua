--- Declares the named types that options/definitions.lua uses. The module returns nothing: requiring it is enough.
local typecheck = require "luagent.base.typecheck"

local named = typecheck.named

-- The types of callbacks. Only that each is a function is checked; the annotations give their signatures.
local CALLBACK_TYPES =
  { "CanUseTool", "OnQuestion", "OnElicitation", "OnDialog", "OnDryRun", "OnAudit", "OnError", "OnLine", "Command" }

--- Declares a type of object that is known by the `__name` of its metatable.
---@param name string
---@param says string What an error calls it.
local function class(name, says)
  named[name] = {
    says = says,
    test = function(value)
      if type(value) ~= "table" then return false end
      local metatable = getmetatable(value) or {}
      return metatable.__name == name
    end,
  }
end

--- Declares a record whose keys may also be spelled in camelCase, as the TypeScript SDK spells them.
---@param name string
---@param specs luagent.FieldSpec[]
local function record(name, specs)
  typecheck.record(name, specs)
  named[name].camel = true
end

---@param value any
---@return boolean
local function is_store(value)
  return type(value) == "table" and value.append and value.load and value.list and value.subpaths and value.delete
end

--- The type of MCP server that a value is meant to be, so that an error is about that type alone.
---@param value any
---@return string
local function intended_server_type(value)
  if type(value) ~= "table" then return "luagent.Server" end
  local is_in_process = getmetatable(value) and value.answers
  if is_in_process then return "luagent.Server" end
  local has_remote_transport = value.type and value.type ~= "stdio"
  if value.url or has_remote_transport then return "luagent.RemoteServer" end
  return "luagent.StdioServer"
end

named["luagent.Mode"] = { is = "'default'|'acceptEdits'|'bypassPermissions'|'dontAsk'|'plan'|'auto'|'manual'" }
named["luagent.Effort"] = { is = "'low'|'medium'|'high'|'xhigh'|'max'" }
named["luagent.SettingSource"] = { is = "'user'|'project'|'local'" }
named["luagent.Hooks"] = { is = "table" } -- guard/hooks.lua checks what is in it
for _, name in ipairs(CALLBACK_TYPES) do
  named["luagent." .. name] = { is = "function" }
end

class("luagent.Server", "a server from agent.create_sdk_mcp_server")
class("luagent.Policy", "a policy from agent.policy")
class("luagent.Mock", "a model from mock.start")
named["luagent.Store"] = { says = "a store, with the methods append, load, list, subpaths and delete", test = is_store }

record("luagent.Thinking", {
  {
    "type",
    "'adaptive'|'enabled'|'disabled'",
    "`adaptive` lets the model decide, and so does `enabled` without a budget.",
  },
  { "budget_tokens", "integer?", "The most tokens to think with, for `enabled`." },
  { "display", "'summarized'|'omitted'?", "Whether messages hold a summary of the thinking." },
})

record("luagent.SystemPrompt", {
  { "type", "'preset'|'custom'|'file'?", "Claude Code's own prompt, the text in `prompt`, or the file at `path`." },
  { "preset", "'claude_code'?", "The only preset, which is Claude Code's own prompt." },
  { "append", "string?", "Text to add to the preset." },
  { "prompt", "string|string[]?", "The text of a custom prompt." },
  { "path", "string?", "The file that holds the prompt." },
  {
    "exclude_dynamic_sections",
    "boolean?",
    "Leaves out what varies, such as the working folder, so that caches can be shared.",
  },
  { "snapshot", "boolean?", "Records the prompt once for the conversation, and reuses it on a resume." },
})

record("luagent.OutputFormat", {
  { "type", "'json_schema'", "The only format." },
  { "schema", "table", "A JSON Schema for the answer." },
})

record("luagent.TaskBudget", {
  { "total", "luagent.Count", "The tokens for the whole task." },
})

record("luagent.ToolPreset", {
  { "type", "'preset'", "Marks the table as a preset." },
  { "preset", "'claude_code'", "The only preset, which is all of Claude Code's tools." },
})

record("luagent.QuestionConfig", {
  { "preview_format", "'markdown'|'html'?", "The format in which the model writes previews of the choices." },
})

record("luagent.ToolConfig", {
  { "ask_user_question", "luagent.QuestionConfig?", "Settings of the AskUserQuestion tool." },
})

record("luagent.Plugin", {
  { "type", "'local'?", "The only kind of plugin." },
  { "path", "string", "The plugin's folder." },
  { "skip_mcp_discovery", "boolean?", "Loads the plugin without its MCP servers." },
})

record("luagent.SandboxNetwork", {
  {
    "covers",
    "'commands'|'everything'?",
    "macOS only. `everything` also holds tools such as WebFetch to these rules.",
  },
  { "allow", "any[]?", "Domains, or parts of them, that need no approval." },
  { "ask", "any[]?", "Domains, or parts of them, that need approval." },
  { "deny", "any[]?", "Domains, or parts of them, that are always refused." },
  { "trust_git_over_ssh", "string[]?", "macOS only. Each `host:port` where git over SSH is judged by repository." },
  { "allow_local_ports", "integer[]?", "macOS only. Ports of localhost that commands may connect to." },
  { "allowed_domains", "string[]?", "Domains that need no approval, such as `*.example.com`." },
  { "denied_domains", "string[]?", "Domains that are refused, even if they are also allowed." },
  { "strict_allowlist", "boolean?", "Refuses any other domain, and does not ask." },
  { "allow_managed_domains_only", "boolean?", "In managed settings: only the domains allowed there count." },
  { "allow_unix_sockets", "string[]?", "macOS only. Paths of Unix sockets that commands may use." },
  { "allow_all_unix_sockets", "boolean?", "Lets commands use any Unix socket." },
  { "allow_local_binding", "boolean?", "macOS only. Lets commands listen on localhost." },
  { "allow_mach_lookup", "string[]?", "macOS only. More Mach services that commands may look up." },
  { "http_proxy_port", "integer?", "The local port of an HTTP proxy to use in place of the CLI's." },
  { "socks_proxy_port", "integer?", "The local port of a SOCKS5 proxy to use in place of the CLI's." },
  { "tls_terminate", "table?", "Has the CLI's proxy decrypt HTTPS, so that rules can see requests." },
})

record("luagent.SandboxFiles", {
  { "allow", "any[]?", "Paths that commands may write." },
  { "ask", "any[]?", "Paths that are closed to commands until a person approves." },
  { "deny", "any[]?", "Paths that commands may neither read nor write." },
  { "allow_write", "string[]?", "More paths that commands may write." },
  { "deny_write", "string[]?", "Paths that commands may not write." },
  { "allow_read", "string[]?", "Paths under `deny_read` that commands may read all the same." },
  { "deny_read", "string[]?", "Paths that commands may not read." },
  { "allow_managed_read_paths_only", "boolean?", "In managed settings: only the `allow_read` given there counts." },
  { "disabled", "boolean?", "Leaves files unconfined. The network is still confined." },
})

record("luagent.Sandbox", {
  { "enabled", "boolean?", "Runs shell commands in the sandbox." },
  { "fail_if_unavailable", "boolean?", "Fails the start if the sandbox cannot run. The default is `enabled`." },
  { "auto_allow_bash_if_sandboxed", "boolean?", "Commands that run in the sandbox need no approval." },
  { "allow_unsandboxed_commands", "boolean?", "Lets the model ask to run a command outside the sandbox." },
  { "excluded_commands", "string[]?", "Patterns of commands that run outside the sandbox." },
  { "network", "luagent.SandboxNetwork?", "What commands may reach." },
  { "filesystem", "luagent.SandboxFiles?", "What commands may read and write." },
  { "credentials", "table?", "Files and variables with credentials, to hide from commands or to mask." },
  { "ignore_violations", "table?", "For each pattern of commands, the paths whose violations are not reported." },
  {
    "enable_weaker_nested_sandbox",
    "boolean?",
    "Linux only. Leaves the host's /proc readable, to run in a container.",
  },
  {
    "enable_weaker_network_isolation",
    "boolean?",
    "macOS only. Lets commands reach the service that verifies certificates.",
  },
  {
    "allow_nested_user_namespaces",
    "boolean?",
    "Linux only. Lets commands make user namespaces, which weakens the sandbox.",
  },
  {
    "allow_apple_events",
    "boolean?",
    "macOS only. Lets commands send Apple Events, and so start programs outside the sandbox.",
  },
  { "allow_new_repositories", "boolean?", "macOS only. Lets commands clone or create git repositories." },
  { "allow_managed_excluded_commands_only", "boolean?", "In managed settings: only the exclusions given there count." },
  { "limits", "'all'|'network'?", "`network`, on macOS only, confines the network and leaves most files open." },
  { "ripgrep", "table?", "The `command` and `args` of another ripgrep." },
  { "bwrap_path", "string?", "Linux only, in managed settings: the path of bubblewrap." },
  { "socat_path", "string?", "Linux only, in managed settings: the path of socat." },
})

record("luagent.StdioServer", {
  { "type", "'stdio'?", "The transport." },
  { "command", "string", "The program to start." },
  { "args", "string[]?", "Its arguments." },
  { "env", "table<string, string>?", "More environment variables for it." },
  { "description", "string?", "What the server is for." },
  { "timeout", "number?", "The longest that one tool call may take, in milliseconds." },
  { "always_load", "boolean?", "Its tools are always in the prompt, and never behind tool search." },
})

record("luagent.RemoteServer", {
  { "type", "'http'|'streamable-http'|'sse'|'ws'", "The transport." },
  { "url", "string", "The server's address." },
  { "headers", "table<string, string>?", "HTTP headers to send to it." },
  { "headers_helper", "string?", "A command that prints more headers." },
  { "oauth", "luagent.Object?", "How the CLI signs in to it with OAuth." },
  { "description", "string?", "What the server is for." },
  { "tools", "table[]?", "Permission policies for its tools." },
  { "timeout", "number?", "The longest that one tool call may take, in milliseconds." },
  { "always_load", "boolean?", "Its tools are always in the prompt, and never behind tool search." },
})

named["luagent.McpServer"] = {
  is = "luagent.Server|luagent.StdioServer|luagent.RemoteServer",
  pick = intended_server_type,
}

record("luagent.AgentDefinition", {
  { "description", "string", "Tells the model when to use this agent." },
  { "prompt", "string", "The agent's system prompt." },
  { "tools", "string[]?", "The tools that it gets. If left out, it gets its parent's." },
  { "disallowed_tools", "string[]?", "The tools that it does not get." },
  { "model", "string?", "An alias, a full model id, or `inherit`." },
  { "mcp_servers", "any[]?", "Its MCP servers, by name or as settings." },
  { "skills", "string[]?", "The skills that are loaded into its context at the start." },
  { "initial_prompt", "string?", "Its first prompt, if it runs the main conversation." },
  { "max_turns", "luagent.Count?", "The most model calls that it may make." },
  {
    "auto_compact_window",
    "luagent.Count?",
    "The number of tokens at which it compacts its conversation, as a subagent.",
  },
  { "background", "boolean?", "Runs it as a background task." },
  { "omit_claude_md", "boolean?", "As a subagent, it does not get the CLAUDE.md files." },
  { "memory", "luagent.SettingSource?", "Where its memory files are kept." },
  { "effort", "luagent.Effort|integer?", "How hard its model works." },
  { "permission_mode", "luagent.Mode?", "What happens to its calls that no rule decides." },
  { "observer", "string?", "An agent that watches this one in the background." },
  { "observer_message", "string?", "Text that is added to each digest which the observer gets." },
  { "criticalSystemReminder_EXPERIMENTAL", "string?", "A reminder that is added to its system prompt." },
})
