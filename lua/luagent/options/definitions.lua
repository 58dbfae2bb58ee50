--- Every option. Validation, the launch, the annotations and the reference page all come from this table.
---
--- To add an option, add a row `{ NAME, TYPE, DOC, ... }` to a group, and run `./dev docs`. The row's `flag`, `unless`,
--- `init` or `env` says how the value reaches the CLI. An option with none of those is used by the runtime itself, or
--- has a builder in session/launch.lua.

---@class luagent.OptionSpec
---@field name string
---@field type string A type expression; see base/typecheck.lua and options/shapes.lua.
---@field doc string What the reference and the annotations say of it.
---@field group string The heading that it is under in the reference.
---@field default? any
---@field flag? string Passed as --flag=value, a list with commas; as --flag alone if true.
---@field each? boolean The flag is repeated for each item of the list.
---@field unless? string The flag to pass if the value is false.
---@field init? string Sent as this field of the initialize request.
---@field env? string Passed as this environment variable.
---@field peer? string What the TypeScript SDK calls it, if that is not its name in camelCase.
---@field own? boolean The TypeScript SDK has no such option.

---@type luagent.OptionSpec[]
local list = {}

--- Adds the options that go under one heading of the reference.
---@param title string
---@param rows table[] Each is { NAME, TYPE, DOC }, with any other fields of a luagent.OptionSpec.
local function group(title, rows)
  for _, row in ipairs(rows) do
    row.name = row[1]
    row.type = row[2]
    row.doc = row[3]
    row.group = title
    list[#list + 1] = row
  end
end

-- stylua: ignore start
group("Model", {
  { "model", "string", "An alias such as `sonnet`, or a full model id.", flag = "model" },
  { "fallback_model", "string", "The model to use when the first is overloaded.", flag = "fallback-model" },
  { "effort", "luagent.Effort", "How hard the model works.", flag = "effort" },
  { "thinking", "luagent.Thinking", "Whether the model thinks first, for how long, and what is shown of it." },
  { "betas", "string[]", "API betas to switch on.", flag = "betas" },
  { "system_prompt", "string|string[]|luagent.SystemPrompt",
    "Replaces Claude Code's own. `{ append = TEXT }` adds to it; `{ path = FILE }` reads one." },
  { "output_schema", "table", "A JSON Schema for the answer, which is then in `result.structured_output`.",
    own = true },
  { "output_format", "luagent.OutputFormat", "The long form of `output_schema`." },
})
group("Limits", {
  { "max_turns", "luagent.Count", "The most model calls for one prompt.", flag = "max-turns" },
  { "max_budget_usd", "luagent.Dollars", "The most that a conversation may cost, over all its resumes." },
  { "run_budget_usd", "luagent.Dollars", "The most that this query or session may add to its conversation's cost.",
    own = true },
  { "task_budget", "luagent.TaskBudget", "Tokens that the model is told to pace itself by." },
  { "timeout", "luagent.Seconds", "The longest that one query may take, time spent asking a person aside.",
    own = true },
  { "idle_timeout", "luagent.Seconds", "The longest that the CLI may stay silent while we wait for it.",
    default = 900, own = true },
  { "start_timeout", "luagent.Seconds", "The longest that the CLI may take to start.", default = 60, own = true },
  { "background_timeout", "number", "Seconds that a finished turn waits for its background shells: "
    .. "5 for a lone query, which then stops them, and 0 in a session.", own = true },
  { "max_buffer_size", "luagent.Count", "The longest line from the CLI, in bytes.", default = 128 << 20, own = true },
  { "max_queued_bytes", "luagent.Count", "The most unread output. All but a few megabytes of it wait on disk.",
    default = 1 << 30, own = true },
})
group("Tools and permissions", {
  { "tools", "string[]|luagent.ToolPreset", "Which built-in tools exist. `{}` is none." },
  { "allowed_tools", "string[]", "Rules for calls that need no approval. They restrict nothing, except under "
    .. "`bypassPermissions`, where they are the complete list." },
  { "disallowed_tools", "string[]", "Rules for tools that the model does not get, or calls that it may not make." },
  { "tool_aliases", "table<string, string>", "Sends calls of one tool name to another tool.", init = "toolAliases" },
  { "tool_config", "luagent.ToolConfig", "Settings of built-in tools." },
  { "permission_mode", "luagent.Mode", "What happens to calls that no rule decides.", flag = "permission-mode",
    default = "default" },
  { "allow_dangerously_skip_permissions", "boolean", "Lets a session switch to `bypassPermissions` later.",
    flag = "allow-dangerously-skip-permissions" },
  { "can_use_tool", "luagent.CanUseTool", "Decides each call that would prompt a person. Without it they are denied." },
  { "permission_prompt_tool_name", "string", "An MCP tool that decides those calls, in place of `can_use_tool`.",
    flag = "permission-prompt-tool" },
  { "permission_prompts", "'host'|'none'", "`none` denies whatever would prompt.", flag = "permission-prompts" },
  { "ask_when_auto_mode_cannot_check", "boolean", "Where auto mode's check is not available, asks `can_use_tool`, with "
    .. "`ctx.auto_mode_unchecked`, and does not refuse. From CLI 2.1.358.", init = "askWhenAutoModeCannotCheck" },
  { "plan_mode_instructions", "string", "Replaces the workflow that plan mode gives the model.",
    init = "planModeInstructions" },
  { "hooks", "luagent.Hooks", "Functions that run on the CLI's events." },
  { "policy", "luagent.Policy", "Rules that see every tool call, from `agent.policy`.", own = true },
  { "dry_run", "boolean", "Only what is known to be read-only runs; all else is blocked and shown.", own = true },
  { "on_dry_run", "luagent.OnDryRun", "Is given each blocked call and its preview, in place of the log.", own = true },
  { "audit", "string|luagent.OnAudit", "A file, or a function, that gets a record before and after each call.",
    own = true },
  { "sandbox", "luagent.Sandbox", "The CLI's sandbox for commands. If it is enabled and cannot run, the start fails." },
  { "add_dirs", "string[]", "More folders that count as the workspace.", flag = "add-dir", each = true,
    peer = "additionalDirectories" },
})
group("Asking a person", {
  { "on_question", "luagent.OnQuestion", "Answers each of the model's multiple-choice questions.", own = true },
  { "on_elicitation", "luagent.OnElicitation", "Answers an MCP server's request for input. Without it they are declined." },
  { "on_user_dialog", "luagent.OnDialog", "Answers the CLI's dialogs." },
  { "supported_dialog_kinds", "string[]", "The dialogs that `on_user_dialog` can show.", init = "supportedDialogKinds" },
})
group("MCP servers, subagents, skills and plugins", {
  { "mcp_servers", "table<string, luagent.McpServer>|string", "Servers by name, or the path of a file like `.mcp.json`." },
  { "strict_mcp_config", "boolean", "Ignores servers from any other source.", flag = "strict-mcp-config" },
  { "agents", "table<string, luagent.AgentDefinition>", "Subagents by name." },
  { "agent", "string", "Runs the main conversation as this agent.", flag = "agent" },
  { "forward_subagent_text", "boolean", "Streams subagents' text and thinking, not only their tool calls." },
  { "agent_progress_summaries", "boolean", "Adds a summary to subagents' progress messages.",
    init = "agentProgressSummaries" },
  { "per_task_stop_affordance", "boolean", "An interrupt leaves background subagents running.",
    init = "perTaskStopAffordance" },
  { "skills", "string[]|'all'", "The skills that the model may use." },
  { "plugins", "string[]|luagent.Plugin[]", "Folders of plugins to load." },
})
group("Conversations", {
  { "resume", "string", "The id of a stored conversation to go on with.", flag = "resume" },
  { "continue_conversation", "boolean", "Goes on with the latest one in `cwd`.", flag = "continue", peer = "continue" },
  { "fork_session", "boolean", "Goes on under a new id, leaving the original as it is.", flag = "fork-session" },
  { "resume_session_at", "string", "Drops what came after the message with this uuid.", flag = "resume-session-at" },
  { "resume_drops_turn", "string",
    "Refuses `resume_session_at` unless all that it drops is the turn of this prompt uuid.",
    flag = "resume-drops-turn" },
  { "session_id", "string", "The UUID of a new conversation.", flag = "session-id" },
  { "persist_session", "boolean", "`false` stores no transcript.", unless = "no-session-persistence" },
  { "session_store", "luagent.Store", "Keeps a copy of each transcript, which `resume` finds on any machine." },
  { "title", "string", "The conversation's title.", init = "title" },
  { "enable_file_checkpointing", "boolean", "Keeps what `session:rewind_files` needs.",
    env = "CLAUDE_CODE_ENABLE_SDK_FILE_CHECKPOINTING" },
})
group("Messages", {
  { "verbatim_prompts", "boolean", "Prompt text stays text: `@path` reads no file and `/name` runs no command.",
    default = true },
  { "include_partial_messages", "boolean", "Adds `stream_event` messages, with text as it is written.",
    flag = "include-partial-messages" },
  { "include_hook_events", "boolean", "Adds messages about the hooks in settings files.", flag = "include-hook-events" },
  { "prompt_suggestions", "boolean", "Has a `prompt_suggestion` follow a turn; see `session:next_message`.",
    init = "promptSuggestions" },
})
group("Settings", {
  { "setting_sources", "luagent.SettingSource[]", "Which settings files, and CLAUDE.md files, are loaded.",
    flag = "setting-sources", default = {} },
  { "settings", "luagent.Object|string",
    "Settings on top of those from `setting_sources`: a table, JSON text or a path." },
  { "managed_settings", "luagent.Object", "Restrictions with the rank of an administrator's." },
  { "project_config_root", "string", "Where the project's settings are, if not in `cwd`.", flag = "project-config-root" },
})
group("The process", {
  { "cwd", "string", "The working folder." },
  { "env", "table<string, string|false>", "Variables laid over the environment; `false` removes one." },
  { "cli_path", "string", "The CLI. Otherwise `$LUAGENT_CLI`, then `claude` on PATH or where it installs itself.",
    peer = "pathToClaudeCodeExecutable" },
  { "executable_args", "string[]", "Arguments that come before the CLI's flags." },
  { "extra_args", "table<string, string|number|boolean>", "More flags, by name without the dashes; `true` is a bare flag." },
  { "command", "luagent.Command", "Turns the launch into another command line, to run the CLI elsewhere.",
    peer = "spawnClaudeCodeProcess" },
  { "user", "string", "The account that the CLI runs as. The host must be root.", own = true },
  { "stderr", "luagent.OnLine", "Is given each line of the CLI's stderr." },
  { "debug", "boolean", "Has the CLI write its debug log.", flag = "debug" },
  { "debug_file", "string", "Has the CLI write its debug log to this file.", flag = "debug-file" },
  { "on_error", "luagent.OnError", "Is told of each callback that failed, in place of the log.", own = true },
  { "mock", "luagent.Mock", "A scripted model to talk to in place of Claude.", own = true },
  { "record", "string", "A file to record the conversation in.", own = true },
  { "replay", "string", "A recording to play in place of the CLI.", own = true },
})
-- stylua: ignore end

return list
