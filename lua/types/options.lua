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
---@field permission_prompt_tool_name? string An MCP tool that decides those calls, in place of `can_use_tool`.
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
---@field resume_drops_turn? string Refuses `resume_session_at` unless all that it drops is the turn of this prompt uuid.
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
---@field settings? luagent.Object|string Settings on top of those from `setting_sources`: a table, JSON text or a path.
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
---@field debug_file? string Has the CLI write its debug log to this file.
---@field on_error? luagent.OnError Is told of each callback that failed, in place of the log.
---@field mock? luagent.Mock A scripted model to talk to in place of Claude.
---@field record? string A file to record the conversation in.
---@field replay? string A recording to play in place of the CLI.

---@class luagent.AgentDefinition
---@field description string Tells the model when to use this agent.
---@field prompt string The agent's system prompt.
---@field tools? string[] The tools that it gets. If left out, it gets its parent's.
---@field disallowed_tools? string[] The tools that it does not get.
---@field model? string An alias, a full model id, or `inherit`.
---@field mcp_servers? any[] Its MCP servers, by name or as settings.
---@field skills? string[] The skills that are loaded into its context at the start.
---@field initial_prompt? string Its first prompt, if it runs the main conversation.
---@field max_turns? luagent.Count The most model calls that it may make.
---@field auto_compact_window? luagent.Count The number of tokens at which it compacts its conversation, as a subagent.
---@field background? boolean Runs it as a background task.
---@field omit_claude_md? boolean As a subagent, it does not get the CLAUDE.md files.
---@field memory? luagent.SettingSource Where its memory files are kept.
---@field effort? luagent.Effort|integer How hard its model works.
---@field permission_mode? luagent.Mode What happens to its calls that no rule decides.
---@field observer? string An agent that watches this one in the background.
---@field observer_message? string Text that is added to each digest which the observer gets.
---@field criticalSystemReminder_EXPERIMENTAL? string A reminder that is added to its system prompt.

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

--- A whole number above 0.
---@alias luagent.Count number

---@class luagent.Deferred
---@field session_id string The conversation.
---@field tool_use_id string The call.
---@field tool_name? string Its tool.
---@field input? table Its input.

--- An amount above 0.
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
---@field timeout? luagent.Seconds Then it is stopped, and has failed. Default: 30.
---@field name? string For logs and the audit log.

---@class luagent.HttpRequest
---@field url string If it is not the first argument.
---@field method? string GET, or POST if there is a body.
---@field query? table<string, string|number|boolean> Added to the URL, escaped.
---@field headers? table<string, string> By name.
---@field body? string Sent as it is.
---@field json? any A body, sent as JSON.
---@field timeout? luagent.Seconds Seconds for all of it; 30 by default. Default: 30.
---@field max_size? luagent.Count Bytes of the response, unpacked; 16 MiB by default. Default: 16777216.
---@field redirects? luagent.Size How many to follow; 5 by default. Default: 5.
---@field ca_file? string Certificates to trust.

---@class luagent.Job
---@field id? string|integer Its position, by default.
---@field prompt luagent.Prompt What to ask.
---@field data? any For callbacks, in `ctx.job.data`.
---@field schema? table An output schema for this job alone.

---@alias luagent.JsonType 'null'|'boolean'|'object'|'array'|'number'|'integer'|'string'

---@alias luagent.McpServer luagent.Server|luagent.StdioServer|luagent.RemoteServer

---@class luagent.MockCall
---@field tool string The name of the tool to call.
---@field input? table The tool's input; empty by default.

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

---@class luagent.MockSettings
---@field home? string A home folder for the CLI, which is kept afterwards. By default, a scratch folder.
---@field keep? boolean False leaves `requests` and `side_requests` empty.
---@field detached? boolean It stays open after the current task ends.

---@alias luagent.MockText string|string[]

---@alias luagent.Mode 'default'|'acceptEdits'|'bypassPermissions'|'dontAsk'|'plan'|'auto'|'manual'

--- A table with named members.
---@alias luagent.Object table

---@class luagent.OpenSettings
---@field detached? boolean It outlasts the task that made it.

---@class luagent.OutputFormat
---@field type 'json_schema' The only format.
---@field schema table A JSON Schema for the answer.

---@class luagent.Page
---@field dir? string Only the conversations of the project in this folder.
---@field config_dir? string Claude Code's folder, if it is not $CLAUDE_CONFIG_DIR or ~/.claude.
---@field store? luagent.Store A session store to use in its place.
---@field limit? luagent.Count The most to return.
---@field offset? integer How many to skip first.

---@class luagent.PermissionRule
---@field tool_name string The tool that the rule is about.
---@field rule_content? string What would be between the rule's parentheses, such as `git diff *`.

---@class luagent.PermissionUpdate
---@field type 'addRules'|'replaceRules'|'removeRules'|'setMode'|'addDirectories'|'removeDirectories' The kind of change.
---@field destination? 'session'|'localSettings'|'projectSettings'|'userSettings'|'cliArg' Where the change is kept. If left out, it lasts for the session.
---@field rules? luagent.PermissionRule[] The rules to add, replace or remove.
---@field behavior? 'allow'|'deny'|'ask' The list that those rules belong to.
---@field mode? string The permission mode, for `setMode`.
---@field directories? string[] The working folders to add or remove.

---@class luagent.Plugin
---@field type? 'local' The only kind of plugin.
---@field path string The plugin's folder.
---@field skip_mcp_discovery? boolean Loads the plugin without its MCP servers.

---@class luagent.PolicySettings
---@field allow? luagent.PolicyRule[] Calls that run without a prompt.
---@field ask? luagent.PolicyRule[] Calls that need approval, even if a rule allows them.
---@field deny? luagent.PolicyRule[] Calls that never run.
---@field default? 'deny'|'ask'|'pass' For a call that no rule decides: "deny" if there is an allow list, else "pass".
---@field root? string Where relative paths in rules start; by default, the folder that the run started in.

---@class luagent.PoolSettings
---@field size? luagent.Count How many jobs run at once. With a `queue`, how many are submitted ahead, and 1000 by default. Default: 4.
---@field budget? luagent.Dollars Dollars for all its jobs together. Once that is spent, no more model calls begin.
---@field retries? luagent.Size How often a job may be begun again. Default: 2.
---@field wait_for_reset? boolean At a subscription's usage limit, it waits until that resets, and does not stop.
---@field idle_timeout? luagent.Seconds Seconds until an unused process is stopped. Default: 60.
---@field max_memory_mb? luagent.Count A process that has grown past this is replaced. Default: 600.
---@field detached? boolean It outlasts the task that made it.
---@field queue? string A redis:// URL: workers run the jobs.
---@field batch? string With a `queue`: a name under which a later run finds the jobs that this one left unfinished.

--- A number above 0.
---@alias luagent.Positive number

---@class luagent.QuestionConfig
---@field preview_format? 'markdown'|'html' The format in which the model writes previews of the choices.

---@class luagent.RemoteServer
---@field type 'http'|'streamable-http'|'sse'|'ws' The transport.
---@field url string The server's address.
---@field headers? table<string, string> HTTP headers to send to it.
---@field headers_helper? string A command that prints more headers.
---@field oauth? luagent.Object How the CLI signs in to it with OAuth.
---@field description? string What the server is for.
---@field tools? table[] Permission policies for its tools.
---@field timeout? number The longest that one tool call may take, in milliseconds.
---@field always_load? boolean Its tools are always in the prompt, and never behind tool search.

---@class luagent.Resource
---@field uri string What a client asks for it by.
---@field name? string A name to show.
---@field description? string What it holds.
---@field mime_type? string Its media type.
---@field text? string Its contents, if they are fixed.
---@field read? (fun(ctx: luagent.ToolContext): string) Otherwise, what gives them. Bytes that are not text are fine.

---@class luagent.Sandbox
---@field enabled? boolean Runs shell commands in the sandbox.
---@field fail_if_unavailable? boolean Fails the start if the sandbox cannot run. The default is `enabled`.
---@field auto_allow_bash_if_sandboxed? boolean Commands that run in the sandbox need no approval.
---@field allow_unsandboxed_commands? boolean Lets the model ask to run a command outside the sandbox.
---@field excluded_commands? string[] Patterns of commands that run outside the sandbox.
---@field network? luagent.SandboxNetwork What commands may reach.
---@field filesystem? luagent.SandboxFiles What commands may read and write.
---@field credentials? table Files and variables with credentials, to hide from commands or to mask.
---@field ignore_violations? table For each pattern of commands, the paths whose violations are not reported.
---@field enable_weaker_nested_sandbox? boolean Linux only. Leaves the host's /proc readable, to run in a container.
---@field enable_weaker_network_isolation? boolean macOS only. Lets commands reach the service that verifies certificates.
---@field allow_nested_user_namespaces? boolean Linux only. Lets commands make user namespaces, which weakens the sandbox.
---@field allow_apple_events? boolean macOS only. Lets commands send Apple Events, and so start programs outside the sandbox.
---@field allow_new_repositories? boolean macOS only. Lets commands clone or create git repositories.
---@field allow_managed_excluded_commands_only? boolean In managed settings: only the exclusions given there count.
---@field limits? 'all'|'network' `network`, on macOS only, confines the network and leaves most files open.
---@field ripgrep? table The `command` and `args` of another ripgrep.
---@field bwrap_path? string Linux only, in managed settings: the path of bubblewrap.
---@field socat_path? string Linux only, in managed settings: the path of socat.

---@class luagent.SandboxFiles
---@field allow? any[] Paths that commands may write.
---@field ask? any[] Paths that are closed to commands until a person approves.
---@field deny? any[] Paths that commands may neither read nor write.
---@field allow_write? string[] More paths that commands may write.
---@field deny_write? string[] Paths that commands may not write.
---@field allow_read? string[] Paths under `deny_read` that commands may read all the same.
---@field deny_read? string[] Paths that commands may not read.
---@field allow_managed_read_paths_only? boolean In managed settings: only the `allow_read` given there counts.
---@field disabled? boolean Leaves files unconfined. The network is still confined.

---@class luagent.SandboxNetwork
---@field covers? 'commands'|'everything' macOS only. `everything` also holds tools such as WebFetch to these rules.
---@field allow? any[] Domains, or parts of them, that need no approval.
---@field ask? any[] Domains, or parts of them, that need approval.
---@field deny? any[] Domains, or parts of them, that are always refused.
---@field trust_git_over_ssh? string[] macOS only. Each `host:port` where git over SSH is judged by repository.
---@field allow_local_ports? integer[] macOS only. Ports of localhost that commands may connect to.
---@field allowed_domains? string[] Domains that need no approval, such as `*.example.com`.
---@field denied_domains? string[] Domains that are refused, even if they are also allowed.
---@field strict_allowlist? boolean Refuses any other domain, and does not ask.
---@field allow_managed_domains_only? boolean In managed settings: only the domains allowed there count.
---@field allow_unix_sockets? string[] macOS only. Paths of Unix sockets that commands may use.
---@field allow_all_unix_sockets? boolean Lets commands use any Unix socket.
---@field allow_local_binding? boolean macOS only. Lets commands listen on localhost.
---@field allow_mach_lookup? string[] macOS only. More Mach services that commands may look up.
---@field http_proxy_port? integer The local port of an HTTP proxy to use in place of the CLI's.
---@field socks_proxy_port? integer The local port of a SOCKS5 proxy to use in place of the CLI's.
---@field tls_terminate? table Has the CLI's proxy decrypt HTTPS, so that rules can see requests.

--- A number of seconds above 0.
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

--- A whole number, 0 or more.
---@alias luagent.Size number

---@class luagent.StdioServer
---@field type? 'stdio' The transport.
---@field command string The program to start.
---@field args? string[] Its arguments.
---@field env? table<string, string> More environment variables for it.
---@field description? string What the server is for.
---@field timeout? number The longest that one tool call may take, in milliseconds.
---@field always_load? boolean Its tools are always in the prompt, and never behind tool search.

---@class luagent.SteerSettings
---@field priority? 'now'|'next'|'later' `next`, the default, joins the turn after the running tool. `now` ends the turn there and begins its own. `later` waits for the turn to end.

---@class luagent.SystemPrompt
---@field type? 'preset'|'custom'|'file' Claude Code's own prompt, the text in `prompt`, or the file at `path`.
---@field preset? 'claude_code' The only preset, which is Claude Code's own prompt.
---@field append? string Text to add to the preset.
---@field prompt? string|string[] The text of a custom prompt.
---@field path? string The file that holds the prompt.
---@field exclude_dynamic_sections? boolean Leaves out what varies, such as the working folder, so that caches can be shared.
---@field snapshot? boolean Records the prompt once for the conversation, and reuses it on a resume.

---@class luagent.TaskBudget
---@field total luagent.Count The tokens for the whole task.

---@class luagent.TestRunSettings
---@field options? luagent.Options The agent's options. Its `cwd` is replaced by a scratch folder.
---@field prompt? luagent.Prompt By default, "go".
---@field model? luagent.MockScript The script of a model for the real CLI to talk to.
---@field replay? string A recording to play in place of the CLI.
---@field files? table<string, string> What the scratch folder starts with: each file's content, by relative path.

---@class luagent.Thinking
---@field type 'adaptive'|'enabled'|'disabled' `adaptive` lets the model decide, and so does `enabled` without a budget.
---@field budget_tokens? integer The most tokens to think with, for `enabled`.
---@field display? 'summarized'|'omitted' Whether messages hold a summary of the thinking.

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
---@field ask_user_question? luagent.QuestionConfig Settings of the AskUserQuestion tool.

---@class luagent.ToolPreset
---@field type 'preset' Marks the table as a preset.
---@field preset 'claude_code' The only preset, which is all of Claude Code's tools.

---@class luagent.Where
---@field dir? string Only the conversations of the project in this folder.
---@field config_dir? string Claude Code's folder, if it is not $CLAUDE_CONFIG_DIR or ~/.claude.
---@field store? luagent.Store A session store to use in its place.

---@class luagent.WorkerSettings
---@field queue string A redis:// URL.
---@field size? luagent.Count How many jobs run at once. Default: 4.
---@field budget? luagent.Dollars Dollars; once they are spent, it stops.
---@field retries? luagent.Size The most that it begins a job again, whatever the job allows. Default: 2.
---@field wait_for_reset? boolean At a subscription's usage limit, it waits until that resets, and does not stop.
---@field lease? luagent.Seconds Seconds of silence after which a worker is taken for dead. Default: 30.
---@field on_outcome? (fun(outcome: luagent.Outcome)) Is told how each job ended.
