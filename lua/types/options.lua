---@meta _
-- Written by ./dev docs.

---@class luagent.Options
---@field model? string An alias such as `sonnet`, or a full model id.
---@field fallback_model? string The model to use when the first is overloaded.
---@field effort? luagent.Effort How hard the model works.
---@field thinking? luagent.Thinking Whether the model thinks first, for how long, and what is shown of it.
---@field betas? string[] API betas to switch on.
---@field system_prompt? string|string[]|luagent.SystemPrompt Replaces Claude Code's own. `{ append = TEXT }` adds to it; `{ path = FILE }` reads one.
---@field output_schema? table A JSON Schema for the answer, which is then in `result.structured_output`.
---@field output_format? luagent.OutputFormat The long form of `output_schema`.
---@field max_turns? luagent.Count The most model calls for one prompt.
---@field max_budget_usd? luagent.Dollars The most that a conversation may cost, over all its resumes.
---@field run_budget_usd? luagent.Dollars The most that this query or session may add to its conversation's cost.
---@field task_budget? luagent.TaskBudget Tokens that the model is told to pace itself by.
---@field timeout? luagent.Seconds The longest that one query may take, time spent asking a person aside.
---@field idle_timeout? luagent.Seconds The longest that the CLI may stay silent while we wait for it.
---@field start_timeout? luagent.Seconds The longest that the CLI may take to start.
---@field background_timeout? number Seconds that a finished turn waits for its background shells: 5 for a lone query, which then stops them, and 0 in a session.
---@field max_buffer_size? luagent.Count The longest line from the CLI, in bytes.
---@field max_queued_bytes? luagent.Count The most unread output. All but a few megabytes of it wait on disk.
---@field tools? string[]|luagent.ToolPreset Which built-in tools exist. `{}` is none.
---@field allowed_tools? string[] Rules for calls that need no approval. They restrict nothing, except under `bypassPermissions`, where they are the complete list.
---@field disallowed_tools? string[] Rules for tools that the model does not get, or calls that it may not make.
---@field tool_aliases? table<string, string> Sends calls of one tool name to another tool.
---@field tool_config? luagent.ToolConfig Settings of built-in tools.
---@field permission_mode? luagent.Mode What happens to calls that no rule decides.
---@field allow_dangerously_skip_permissions? boolean Lets a session switch to `bypassPermissions` later.
---@field can_use_tool? luagent.CanUseTool Decides each call that would prompt a person. Without it they are denied.
---@field permission_prompt_tool_name? string An MCP tool that decides them instead.
---@field permission_prompts? 'host'|'none' `none` denies whatever would prompt.
---@field ask_when_auto_mode_cannot_check? boolean Where auto mode's check is not available, asks `can_use_tool`, with `ctx.auto_mode_unchecked`, and does not refuse. From CLI 2.1.358.
---@field plan_mode_instructions? string Replaces the workflow that plan mode gives the model.
---@field hooks? luagent.Hooks Functions that run on the CLI's events.
---@field policy? luagent.Policy Rules that see every tool call, from `agent.policy`.
---@field dry_run? boolean Only what is known to be read-only runs; all else is blocked and shown.
---@field on_dry_run? luagent.OnDryRun Is given each blocked call and its preview, in place of the log.
---@field audit? string|luagent.OnAudit A file, or a function, that gets a record before and after each call.
---@field sandbox? luagent.Sandbox The CLI's sandbox for commands. If it is enabled and cannot run, the start fails.
---@field add_dirs? string[] More folders that count as the workspace.
---@field on_question? luagent.OnQuestion Answers each of the model's multiple-choice questions.
---@field on_elicitation? luagent.OnElicitation Answers an MCP server's request for input. Without it they are declined.
---@field on_user_dialog? luagent.OnDialog Answers the CLI's dialogs.
---@field supported_dialog_kinds? string[] The dialogs that `on_user_dialog` can show.
---@field mcp_servers? table<string, luagent.McpServer>|string Servers by name, or the path of a file like `.mcp.json`.
---@field strict_mcp_config? boolean Ignores servers from any other source.
---@field agents? table<string, luagent.AgentDefinition> Subagents by name.
---@field agent? string Runs the main conversation as this agent.
---@field forward_subagent_text? boolean Streams subagents' text and thinking, not only their tool calls.
---@field agent_progress_summaries? boolean Adds a summary to subagents' progress messages.
---@field per_task_stop_affordance? boolean An interrupt leaves background subagents running.
---@field skills? string[]|'all' The skills that the model may use.
---@field plugins? string[]|luagent.Plugin[] Folders of plugins to load.
---@field resume? string The id of a stored conversation to go on with.
---@field continue_conversation? boolean Goes on with the latest one in `cwd`.
---@field fork_session? boolean Goes on under a new id, leaving the original as it is.
---@field resume_session_at? string Drops what came after the message with this uuid.
---@field resume_drops_turn? string Refuses that unless all that it drops is the turn of this prompt uuid.
---@field session_id? string The UUID of a new conversation.
---@field persist_session? boolean `false` stores no transcript.
---@field session_store? luagent.Store Keeps a copy of each transcript, which `resume` finds on any machine.
---@field title? string The conversation's title.
---@field enable_file_checkpointing? boolean Keeps what `session:rewind_files` needs.
---@field verbatim_prompts? boolean Prompt text stays text: `@path` reads no file and `/name` runs no command.
---@field include_partial_messages? boolean Adds `stream_event` messages, with text as it is written.
---@field include_hook_events? boolean Adds messages about the hooks in settings files.
---@field prompt_suggestions? boolean Has a `prompt_suggestion` follow a turn; see `session:next_message`.
---@field setting_sources? luagent.SettingSource[] Which settings files, and CLAUDE.md files, are loaded.
---@field settings? luagent.Object|string Settings on top of those: a table, JSON text or a path.
---@field managed_settings? luagent.Object Restrictions with the rank of an administrator's.
---@field project_config_root? string Where the project's settings are, if not in `cwd`.
---@field cwd? string The working folder.
---@field env? table<string, string|false> Variables laid over the environment; `false` removes one.
---@field cli_path? string The CLI. Otherwise `$LUAGENT_CLI`, then `claude` on PATH or where it installs itself.
---@field executable_args? string[] Arguments that come before the CLI's flags.
---@field extra_args? table<string, string|number|boolean> More flags, by name without the dashes; `true` is a bare flag.
---@field command? luagent.Command Turns the launch into another command line, to run the CLI elsewhere.
---@field user? string The account that the CLI runs as. The host must be root.
---@field stderr? luagent.OnLine Is given each line of the CLI's stderr.
---@field debug? boolean Has the CLI write its debug log.
---@field debug_file? string Has it write that to this file.
---@field on_error? luagent.OnError Is told of each callback that failed, in place of the log.
---@field mock? luagent.Mock A scripted model to talk to in place of Claude.
---@field record? string A file to record the conversation in.
---@field replay? string A recording to play in place of the CLI.

---@class luagent.AgentDefinition
---@field auto_compact_window? luagent.Count
---@field background? boolean
---@field criticalSystemReminder_EXPERIMENTAL? string
---@field description string
---@field disallowed_tools? string[]
---@field effort? luagent.Effort|integer
---@field initial_prompt? string
---@field max_turns? luagent.Count
---@field mcp_servers? any[]
---@field memory? luagent.SettingSource
---@field model? string
---@field observer? string
---@field observer_message? string
---@field omit_claude_md? boolean
---@field permission_mode? luagent.Mode
---@field prompt string
---@field skills? string[]
---@field tools? string[]

---@alias luagent.Count number

---@alias luagent.Dollars number

---@alias luagent.Effort 'low'|'medium'|'high'|'xhigh'|'max'

---@alias luagent.JsonType 'null'|'boolean'|'object'|'array'|'number'|'integer'|'string'

---@alias luagent.McpServer luagent.Server|luagent.StdioServer|luagent.RemoteServer

---@class luagent.MockCall
---@field input? table
---@field tool string

---@alias luagent.MockEvent 'message_start'|'content_block_start'|'content_block_delta'|'content_block_stop'|'message_delta'

---@alias luagent.Mode 'default'|'acceptEdits'|'bypassPermissions'|'dontAsk'|'plan'|'auto'|'manual'

---@alias luagent.Object table

---@class luagent.OutputFormat
---@field schema table
---@field type 'json_schema'

---@class luagent.PermissionRule
---@field rule_content? string
---@field tool_name string

---@class luagent.PermissionUpdate
---@field behavior? 'allow'|'deny'|'ask'
---@field destination? 'session'|'localSettings'|'projectSettings'|'userSettings'|'cliArg'
---@field directories? string[]
---@field mode? string
---@field rules? luagent.PermissionRule[]
---@field type 'addRules'|'replaceRules'|'removeRules'|'setMode'|'addDirectories'|'removeDirectories'

---@class luagent.Plugin
---@field path string
---@field skip_mcp_discovery? boolean
---@field type? 'local'

---@alias luagent.Positive number

---@class luagent.QuestionConfig
---@field preview_format? 'markdown'|'html'

---@class luagent.RemoteServer
---@field always_load? boolean
---@field description? string
---@field headers? table<string, string>
---@field headers_helper? string
---@field oauth? luagent.Object
---@field timeout? number
---@field tools? table[]
---@field type 'http'|'streamable-http'|'sse'|'ws'
---@field url string

---@class luagent.Sandbox
---@field allow_apple_events? boolean
---@field allow_managed_excluded_commands_only? boolean
---@field allow_nested_user_namespaces? boolean
---@field allow_new_repositories? boolean
---@field allow_unsandboxed_commands? boolean
---@field auto_allow_bash_if_sandboxed? boolean
---@field bwrap_path? string
---@field credentials? table
---@field enable_weaker_nested_sandbox? boolean
---@field enable_weaker_network_isolation? boolean
---@field enabled? boolean
---@field excluded_commands? string[]
---@field fail_if_unavailable? boolean
---@field filesystem? luagent.SandboxFiles
---@field ignore_violations? table
---@field limits? 'all'|'network'
---@field network? luagent.SandboxNetwork
---@field ripgrep? table
---@field socat_path? string

---@class luagent.SandboxFiles
---@field allow? any[]
---@field allow_managed_read_paths_only? boolean
---@field allow_read? string[]
---@field allow_write? string[]
---@field ask? any[]
---@field deny? any[]
---@field deny_read? string[]
---@field deny_write? string[]
---@field disabled? boolean

---@class luagent.SandboxNetwork
---@field allow? any[]
---@field allow_all_unix_sockets? boolean
---@field allow_local_binding? boolean
---@field allow_local_ports? integer[]
---@field allow_mach_lookup? string[]
---@field allow_managed_domains_only? boolean
---@field allow_unix_sockets? string[]
---@field allowed_domains? string[]
---@field ask? any[]
---@field covers? 'commands'|'everything'
---@field denied_domains? string[]
---@field deny? any[]
---@field http_proxy_port? integer
---@field socks_proxy_port? integer
---@field strict_allowlist? boolean
---@field tls_terminate? table
---@field trust_git_over_ssh? string[]

---@alias luagent.Seconds number

---@alias luagent.SettingSource 'user'|'project'|'local'

---@alias luagent.Size number

---@class luagent.StdioServer
---@field always_load? boolean
---@field args? string[]
---@field command string
---@field description? string
---@field env? table<string, string>
---@field timeout? number
---@field type? 'stdio'

---@class luagent.SystemPrompt
---@field append? string
---@field exclude_dynamic_sections? boolean
---@field path? string
---@field preset? 'claude_code'
---@field prompt? string|string[]
---@field snapshot? boolean
---@field type? 'preset'|'custom'|'file'

---@class luagent.TaskBudget
---@field total luagent.Count

---@class luagent.Thinking
---@field budget_tokens? integer
---@field display? 'summarized'|'omitted'
---@field type 'adaptive'|'enabled'|'disabled'

---@class luagent.ToolConfig
---@field ask_user_question? luagent.QuestionConfig

---@class luagent.ToolPreset
---@field preset 'claude_code'
---@field type 'preset'
