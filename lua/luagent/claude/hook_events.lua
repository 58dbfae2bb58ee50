--- Every hook event of the CLI: when it comes, what a hook is given, and what a hook may answer. The checks of the
--- `hooks` option, the answers sent to the CLI, the annotations and docs/reference/hooks.md all come from this table.
---
--- To add an event:
---
--- 1. Add an entry under the CLI's name for the event. Only `when` and `input` are required.
---
---        PreExample = {
---          when = "before an example runs",
---          match = "example_name",
---          input = "example_name attempt:integer",
---          decision_form = "block",
---          accepts = "context",
---        },
---
--- 2. Run `./dev docs`, which writes its annotations and its row in the reference.
--- 3. Add a spec in which the event reaches a hook. spec/coverage_check.lua fails for an event that has none.
---
--- That is all for an event that only runs the script's hooks. If other guards must follow them, see AFTER_HOOKS in
--- guard/init.lua. If a query does not wait for it, add it to UNAWAITED in session/handlers.lua.

--- How the CLI expects an allow or a deny for an event. hook_wire.lua has a writer for each form.
---@alias luagent.HookDecisionForm
---| "permission" # as `hookSpecificOutput.permissionDecision`
---| "request" # as `hookSpecificOutput.decision`, shaped like an answer of `can_use_tool`
---| "block" # a deny is `decision = "block"`, and an allow sends nothing
---| "elicit" # as "block", and a deny also declines the MCP server's request

--- The columns of an entry.
---@class luagent.HookEventSpec
---@field when string For the manual: the words that complete "It comes ...".
---@field match? string The input field that a hook's `matcher` is compared with. If nil, only a function can match.
---@field input string Its fields beyond those of every event, between spaces: `name` for a string, or else `name:type`.
---@field since? string The first version of the CLI that has the event. If nil, every supported version has it.
---@field gate? boolean The event guards an action: a hook that fails or stops denies it, and a deny skips later hooks.
---@field decision_form? luagent.HookDecisionForm If nil, a hook cannot allow, deny or block.
---@field accepts? string What else a hook may answer, between spaces. The words are listed below.
---@field specific? table<string, string> The fields of `hookSpecificOutput` that no verdict sets, and their types.

-- The words of `accepts`, and the verdict that each one permits:
--
--     ask                   agent.ask_user
--     defer                 agent.defer
--     context               agent.add_context
--     output                agent.replace_output
--     updated_input         agent.update_input, or agent.allow { updated_input = ... }
--     updated_permissions   agent.allow { updated_permissions = ... }
--
-- Every event accepts agent.stop, agent.system_message and agent.suppress_output.

-- Values of `input` that several events share.
local TOOL_CALL = "tool_name tool_input:table tool_use_id mcp_server:table"
local MODEL_SWITCH = "from_model to_model requested_model source context_tokens:integer prompt_cache_warm:boolean"
  .. " cache_ttl estimated_cache_write_usd:number pricing"
local STOP = "stop_hook_active:boolean last_assistant_message background_tasks:table[] session_crons:table[]"
local TASK = "task_id task_subject task_description teammate_name"

-- Values of `specific` that several events share.
local ELICITATION_ANSWER = { action = "'accept'|'decline'|'cancel'", content = "table" }
local WATCH_PATHS = { watchPaths = "string[]" }

---@type table<string, luagent.HookEventSpec>
return {
  -- Tool calls
  PreToolUse = {
    when = "before a tool call is decided",
    match = "tool_name",
    input = TOOL_CALL,
    gate = true,
    decision_form = "permission",
    accepts = "ask defer updated_input context",
  },
  PostToolUse = {
    when = "after a tool has succeeded",
    match = "tool_name",
    input = TOOL_CALL .. " tool_response:any duration_ms:number",
    decision_form = "block",
    accepts = "context output",
    specific = { classifierContext = "string" },
  },
  PostToolUseFailure = {
    when = "after a tool has failed",
    match = "tool_name",
    input = TOOL_CALL .. " error is_interrupt:boolean duration_ms:number",
    accepts = "context",
  },
  PostToolBatch = {
    when = "after all the calls of one reply",
    input = "tool_calls:table[]",
    decision_form = "block",
    accepts = "context",
  },
  PermissionRequest = {
    when = "when a call would prompt a person",
    match = "tool_name",
    input = "tool_name tool_input:table permission_suggestions:table[] mcp_server:table",
    gate = true,
    decision_form = "request",
    accepts = "updated_input updated_permissions",
  },
  PermissionDenied = {
    when = "after auto mode has denied a call",
    match = "tool_name",
    input = TOOL_CALL .. " reason",
    specific = { retry = "boolean" },
  },

  -- Prompts and commands
  UserPromptSubmit = {
    when = "before the model gets a prompt",
    input = "prompt source session_title",
    gate = true,
    decision_form = "block",
    accepts = "context",
    specific = { sessionTitle = "string", suppressOriginalPrompt = "boolean" },
  },
  UserPromptExpansion = {
    when = "before a slash command expands",
    match = "command_name",
    input = "expansion_type command_name command_args command_source prompt",
    gate = true,
    decision_form = "block",
    accepts = "context",
    specific = { suppressOriginalPrompt = "boolean" },
  },
  PreSkillShellCommand = {
    when = "before a command in a skill's text runs",
    match = "tool_name",
    since = "2.1.358",
    input = "tool_name tool_input:table tool_use_id command_name command_source invoked_by",
    gate = true,
    decision_form = "permission",
  },
  Interrupt = {
    when = "when an interrupt has ended the turn",
    since = "2.1.358",
    input = "source reason via",
  },

  -- Sessions, turns and subagents
  SessionStart = {
    when = "at the start, and after /clear and /compact",
    match = "source",
    input = "source agent_type model session_title",
    accepts = "context",
    specific = {
      initialUserMessage = "string",
      sessionTitle = "string",
      watchPaths = "string[]",
      reloadSkills = "boolean",
    },
  },
  SessionEnd = {
    when = "at the close, and before /clear",
    match = "reason",
    input = "reason",
  },
  Stop = {
    when = "when the agent has finished",
    input = STOP,
    decision_form = "block",
    accepts = "context",
  },
  StopFailure = {
    when = "when an API error ends the turn",
    match = "error",
    input = "error error_details last_assistant_message",
  },
  SubagentStart = {
    when = "when a subagent starts",
    match = "agent_type",
    input = "",
    accepts = "context",
  },
  SubagentStop = {
    when = "when a subagent has finished",
    match = "agent_type",
    input = STOP .. " agent_transcript_path",
    decision_form = "block",
    accepts = "context",
  },

  -- Compaction and the model
  PreCompact = {
    when = "before the conversation is summarised",
    match = "trigger",
    input = "trigger custom_instructions",
    decision_form = "block",
  },
  PostCompact = {
    when = "after the conversation has been summarised",
    match = "trigger",
    input = "trigger compact_summary",
  },
  PreModelSwitch = {
    when = "before the model changes",
    match = "to_model",
    input = MODEL_SWITCH,
    gate = true,
    decision_form = "permission",
    accepts = "ask",
  },
  PostModelSwitch = {
    when = "after the model has changed",
    match = "to_model",
    input = MODEL_SWITCH,
    accepts = "context",
  },

  -- Notifications, setup, teammates and the task list
  Notification = {
    when = "when the CLI would notify a person",
    match = "notification_type",
    input = "message title notification_type",
    accepts = "context",
  },
  Setup = {
    when = "on --init and --maintenance",
    match = "trigger",
    input = "trigger",
    accepts = "context",
  },
  TeammateIdle = {
    when = "before a teammate goes idle",
    input = "teammate_name",
    decision_form = "block",
  },
  TaskCreated = {
    when = "when a task is added to the task list",
    input = TASK,
    decision_form = "block",
  },
  TaskCompleted = {
    when = "when a task is marked done",
    input = TASK,
    decision_form = "block",
  },

  -- MCP servers' requests for input
  Elicitation = {
    when = "when an MCP server asks for input",
    match = "mcp_server_name",
    input = "mcp_server_name message mode url elicitation_id requested_schema:table",
    decision_form = "elicit",
    specific = ELICITATION_ANSWER,
  },
  ElicitationResult = {
    when = "before the answer goes back to the MCP server that asked",
    match = "mcp_server_name",
    input = "mcp_server_name elicitation_id mode action content:table",
    decision_form = "elicit",
    specific = ELICITATION_ANSWER,
  },

  -- Settings, files and folders
  ConfigChange = {
    when = "before a changed settings file applies",
    match = "source",
    input = "source file_path",
    gate = true,
    decision_form = "block",
  },
  WorktreeCreate = {
    when = "to make a worktree, in place of git",
    input = "name",
    specific = { worktreePath = "string" },
  },
  WorktreeRemove = {
    when = "to remove a worktree that a WorktreeCreate hook made",
    input = "worktree_path",
  },
  InstructionsLoaded = {
    when = "when a CLAUDE.md or a rule file is loaded",
    match = "load_reason",
    input = "file_path memory_type load_reason globs:string[] trigger_file_path parent_file_path",
  },
  CwdChanged = {
    when = "when the shell changes folder",
    input = "old_cwd new_cwd",
    specific = WATCH_PATHS,
  },
  FileChanged = {
    when = "when a watched file changes; the matcher lists file names",
    match = "file_path",
    input = "file_path event",
    specific = WATCH_PATHS,
  },
  DirectoryAdded = {
    when = "when a working folder is added",
    match = "source",
    input = "directory source",
  },

  -- Display
  MessageDisplay = {
    when = "before the agent's text is shown",
    input = "turn_id message_id index:integer final:boolean delta",
    specific = { displayContent = "string" },
  },
}
