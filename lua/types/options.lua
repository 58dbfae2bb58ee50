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

---@class luagent.BatchSettings
---@field input string A file, or "-" for stdin.
---@field output string A file of JSON Lines or, if its name ends in .csv, of CSV.
---@field prompt string With {{field}} for each row's values.
---@field format? 'lines'|'jsonl'|'csv' By default, what the input's name says.
---@field schema? table An output schema for every row.
---@field options? luagent.Options For every row's query.
---@field pool? luagent.PoolSettings For the pool that runs the rows.
---@field retry_failed? boolean Rows that an earlier run wrote as failed are run again.
---@field on_progress? (fun(tally: luagent.BatchTally, record?: luagent.BatchRecord)) At the start, and after each row.

---@alias luagent.Count number

---@alias luagent.Dollars number

---@alias luagent.Effort 'low'|'medium'|'high'|'xhigh'|'max'

---@class luagent.ExecSettings
---@field cwd? string The folder to run it in.
---@field env? luagent.Env Laid over the current environment.
---@field clear_env? boolean Start from an empty environment.
---@field stdin? string Otherwise stdin is empty.
---@field timeout? luagent.Seconds Seconds; then it is stopped, and a `timeout` error raised.
---@field max_output? luagent.Count Bytes, 256 MiB by default; past that, a `limit` error.
---@field merge_stderr? boolean Send stderr to stdout, in the order written.
---@field on_output? (fun(text: string, stream: 'stdout'|'stderr')) Takes output as it comes, in place of the result.
---@field on_start? (fun(pid: integer)) Is given the command's process id.

---@class luagent.Hook
---@field run function Is given the event and a context, and returns nil or verdicts.
---@field matcher? string|function Exact names, a regular expression, or a function of the event.
---@field timeout? luagent.Seconds Then it is stopped, and has failed.
---@field name? string For logs and the audit log.

---@class luagent.HttpRequest
---@field url string If it is not the first argument.
---@field method? string GET, or POST if there is a body.
---@field query? table<string, string|number|boolean> Added to the URL, escaped.
---@field headers? table<string, string> By name.
---@field body? string Sent as it is.
---@field json? any A body, sent as JSON.
---@field timeout? luagent.Seconds Seconds for all of it; 30 by default.
---@field max_size? luagent.Count Bytes of the response, unpacked; 16 MiB by default.
---@field redirects? luagent.Size How many to follow; 5 by default.
---@field ca_file? string Certificates to trust.

---@class luagent.Job
---@field id? string|integer Its position, by default.
---@field prompt luagent.Prompt What to ask.
---@field data? any For callbacks, in `ctx.job.data`.
---@field schema? table An output schema for this job alone.

---@alias luagent.JsonType 'null'|'boolean'|'object'|'array'|'number'|'integer'|'string'

---@alias luagent.McpServer luagent.Server|luagent.StdioServer|luagent.RemoteServer

---@class luagent.MockCall
---@field input? table
---@field tool string

---@alias luagent.MockEvent 'message_start'|'content_block_start'|'content_block_delta'|'content_block_stop'|'message_delta'

---@class luagent.MockFault
---@field kind 'cut'|'reset'|'stall'|'error' The connection is closed, reset or left silent, or the stream ends in an error event.
---@field after? luagent.Size|luagent.MockEvent How many events come first, or the name of the last that does. None by default.
---@field seconds? luagent.Seconds How long a stall lasts; for ever by default.
---@field status? integer The HTTP status that an error stands for; 529 by default.

---@class luagent.MockReply
---@field text? luagent.MockText One text block. A list is streamed piece by piece.
---@field texts? luagent.MockText[] Several text blocks.
---@field thinking? string A thinking block, which comes first.
---@field tool? string A tool to call, with `input`.
---@field input? table The input of `tool`.
---@field tools? luagent.MockCall[] Several calls at once.
---@field status? integer An HTTP error, with `message` and `headers`.
---@field message? string The text of the HTTP error.
---@field headers? table<string, string> The headers of the HTTP error.
---@field delay? number Seconds to wait first.
---@field usage? table<string, integer> Token counts, as the API names them.
---@field stop_reason? string In place of the one that fits the reply.
---@field fault? luagent.MockFault What goes wrong while it is sent.

---@alias luagent.MockText string|string[]

---@alias luagent.Mode 'default'|'acceptEdits'|'bypassPermissions'|'dontAsk'|'plan'|'auto'|'manual'

---@alias luagent.Object table

---@class luagent.OutputFormat
---@field schema table
---@field type 'json_schema'

---@class luagent.Page
---@field dir? string Only the conversations of the project in this folder.
---@field config_dir? string Claude Code's folder, if it is not $CLAUDE_CONFIG_DIR or ~/.claude.
---@field store? luagent.Store A session store to use in its place.
---@field limit? luagent.Count The most to return.
---@field offset? integer How many to skip first.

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

---@class luagent.PolicySettings
---@field allow? luagent.PolicyRule[] Calls that run without a prompt.
---@field ask? luagent.PolicyRule[] Calls that need approval, even if a rule allows them.
---@field deny? luagent.PolicyRule[] Calls that never run.
---@field default? 'deny'|'ask'|'pass' For a call that no rule decides: "deny" if there is an allow list, else "pass".
---@field root? string Where relative paths in rules start; by default, the folder that the run started in.

---@class luagent.PoolSettings
---@field size? luagent.Count How many jobs run at once. With a `queue`, how many are submitted ahead, and 1000 by default.
---@field budget? luagent.Dollars Dollars for all its jobs together. Once that is spent, no more model calls begin.
---@field retries? luagent.Size How often a job may be begun again.
---@field wait_for_reset? boolean At a subscription's usage limit, it waits until that resets, and does not stop.
---@field idle_timeout? luagent.Seconds Seconds until an unused process is stopped.
---@field max_memory_mb? luagent.Count A process that has grown past this is replaced.
---@field detached? boolean It outlasts the task that made it.
---@field queue? string A redis:// URL: workers run the jobs.
---@field batch? string With a `queue`: a name under which a later run finds the jobs that this one left unfinished.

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

---@class luagent.Resource
---@field uri string What a client asks for it by.
---@field name? string A name to show.
---@field description? string What it holds.
---@field mime_type? string Its media type.
---@field text? string Its contents, if they are fixed.
---@field read? (fun(ctx: luagent.ToolContext): string) Otherwise, what gives them. Bytes that are not text are fine.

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

---@class luagent.ServerSettings
---@field name string The same as its key in `mcp_servers`.
---@field tools? luagent.Tool[] From `agent.tool`.
---@field resources? luagent.Resource[] What a client may read.
---@field version? string 1.0.0 by default.
---@field instructions? string Told to the model.
---@field timeout? luagent.Seconds Seconds that each call may take.
---@field always_load? boolean `false` hides its tools behind ToolSearch.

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

---@class luagent.ToolAnnotations
---@field title? string A name to show to people.
---@field read_only_hint? boolean It changes nothing: calls may run side by side.
---@field destructive_hint? boolean It may destroy something.
---@field idempotent_hint? boolean A second call with the same arguments changes nothing more.
---@field open_world_hint? boolean It reaches beyond this machine.
---@field always_load? boolean `false` hides it behind ToolSearch until the model looks for it.
---@field search_hint? string Words that ToolSearch finds it by.
---@field output_schema? table What it returns is checked against this, and sent as structured content too.
---@field max_result_size_chars? luagent.Count The longest result that the model gets whole, and not as a file to read.
---@field timeout? luagent.Seconds Seconds; then the call is stopped and fails.

---@class luagent.ToolConfig
---@field ask_user_question? luagent.QuestionConfig

---@class luagent.ToolPreset
---@field preset 'claude_code'
---@field type 'preset'

---@class luagent.Where
---@field dir? string Only the conversations of the project in this folder.
---@field config_dir? string Claude Code's folder, if it is not $CLAUDE_CONFIG_DIR or ~/.claude.
---@field store? luagent.Store A session store to use in its place.

---@class luagent.WorkerSettings
---@field queue string A redis:// URL.
---@field size? luagent.Count How many jobs run at once.
---@field budget? luagent.Dollars Dollars; once they are spent, it stops.
---@field retries? luagent.Size The most that it begins a job again, whatever the job allows.
---@field wait_for_reset? boolean At a subscription's usage limit, it waits until that resets, and does not stop.
---@field lease? luagent.Seconds Seconds of silence after which a worker is taken for dead.
---@field on_outcome? (fun(outcome: luagent.Outcome)) Is told how each job ended.
