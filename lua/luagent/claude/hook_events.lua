--- Every hook event: what its matcher is compared with, what it is given, and what it may answer.

---@class luagent.HookEventSpec
---@field when string
---@field match? string The input field that a matcher is compared with.
---@field input string Its own input fields, as "name:type"; the type is string if left out.
---@field since? string The first version of the CLI that has it, if the oldest that works does not.
---@field gate? boolean A hook that fails blocks.
---@field decides? "permission"|"request"|"block"|"elicit" How an allow or a deny is put on the wire.
---@field may? string The other verdicts that it takes.
---@field specific? table<string, string> Fields of hookSpecificOutput that no verdict stands for.

local TOOL = "tool_name tool_input:table tool_use_id mcp_server:table "
local SWITCH = "from_model to_model requested_model source context_tokens:integer prompt_cache_warm:boolean cache_ttl"
  .. " estimated_cache_write_usd:number pricing"
local STOP = "stop_hook_active:boolean last_assistant_message background_tasks:table[] session_crons:table[]"
local TASK = "task_id task_subject task_description teammate_name"
local ELICITED = { action = "'accept'|'decline'|'cancel'", content = "table" }
local WATCH = { watchPaths = "string[]" }

-- stylua: ignore
---@type table<string, luagent.HookEventSpec>
return {
  PreToolUse = { when = "before a tool call is decided", match = "tool_name", input = TOOL,
    gate = true, decides = "permission", may = "ask defer updated_input context" },
  PostToolUse = { when = "after a tool has succeeded", match = "tool_name",
    input = TOOL .. "tool_response:any duration_ms:number", decides = "block", may = "context output",
    specific = { classifierContext = "string" } },
  PostToolUseFailure = { when = "after a tool has failed", match = "tool_name",
    input = TOOL .. "error is_interrupt:boolean duration_ms:number", may = "context" },
  PostToolBatch = { when = "after all the calls of one reply", input = "tool_calls:table[]",
    decides = "block", may = "context" },
  PermissionRequest = { when = "when a call would prompt a person", match = "tool_name",
    input = "tool_name tool_input:table permission_suggestions:table[] mcp_server:table",
    gate = true, decides = "request", may = "updated_input updated_permissions" },
  PermissionDenied = { when = "after auto mode has denied a call", match = "tool_name", input = TOOL .. "reason",
    specific = { retry = "boolean" } },
  UserPromptSubmit = { when = "before the model gets a prompt", input = "prompt source session_title",
    gate = true, decides = "block", may = "context",
    specific = { sessionTitle = "string", suppressOriginalPrompt = "boolean" } },
  UserPromptExpansion = { when = "before a slash command expands", match = "command_name",
    input = "expansion_type command_name command_args command_source prompt",
    gate = true, decides = "block", may = "context", specific = { suppressOriginalPrompt = "boolean" } },
  PreSkillShellCommand = { when = "before a command in a skill's text runs", match = "tool_name", since = "2.1.358",
    input = "tool_name tool_input:table tool_use_id command_name command_source invoked_by",
    gate = true, decides = "permission" },
  Interrupt = { when = "when an interrupt has ended the turn", since = "2.1.358", input = "source reason via" },
  SessionStart = { when = "at the start, and after /clear and /compact", match = "source",
    input = "source agent_type model session_title", may = "context",
    specific = { initialUserMessage = "string", sessionTitle = "string", watchPaths = "string[]",
      reloadSkills = "boolean" } },
  SessionEnd = { when = "at the close, and before /clear", match = "reason", input = "reason" },
  Stop = { when = "when the agent has finished", input = STOP, decides = "block", may = "context" },
  StopFailure = { when = "when an API error ends the turn", match = "error",
    input = "error error_details last_assistant_message" },
  SubagentStart = { when = "when a subagent starts", match = "agent_type", input = "", may = "context" },
  SubagentStop = { when = "when a subagent has finished", match = "agent_type",
    input = STOP .. " agent_transcript_path", decides = "block", may = "context" },
  PreCompact = { when = "before the conversation is summarised", match = "trigger",
    input = "trigger custom_instructions", decides = "block" },
  PostCompact = { when = "after it has been", match = "trigger", input = "trigger compact_summary" },
  PreModelSwitch = { when = "before the model changes", match = "to_model", input = SWITCH,
    gate = true, decides = "permission", may = "ask" },
  PostModelSwitch = { when = "after it has", match = "to_model", input = SWITCH, may = "context" },
  Notification = { when = "when the CLI would notify a person", match = "notification_type",
    input = "message title notification_type", may = "context" },
  Setup = { when = "on --init and --maintenance", match = "trigger", input = "trigger", may = "context" },
  TeammateIdle = { when = "before a teammate goes idle", input = "teammate_name", decides = "block" },
  TaskCreated = { when = "when a task is added to the task list", input = TASK, decides = "block" },
  TaskCompleted = { when = "when one is marked done", input = TASK, decides = "block" },
  Elicitation = { when = "when an MCP server asks for input", match = "mcp_server_name",
    input = "mcp_server_name message mode url elicitation_id requested_schema:table",
    decides = "elicit", specific = ELICITED },
  ElicitationResult = { when = "before the answer goes back to it", match = "mcp_server_name",
    input = "mcp_server_name elicitation_id mode action content:table", decides = "elicit", specific = ELICITED },
  ConfigChange = { when = "before a changed settings file applies", match = "source", input = "source file_path",
    gate = true, decides = "block" },
  WorktreeCreate = { when = "to make a worktree, in place of git", input = "name",
    specific = { worktreePath = "string" } },
  WorktreeRemove = { when = "to remove such a worktree", input = "worktree_path" },
  InstructionsLoaded = { when = "when a CLAUDE.md or a rule file is loaded", match = "load_reason",
    input = "file_path memory_type load_reason globs:string[] trigger_file_path parent_file_path" },
  CwdChanged = { when = "when the shell changes folder", input = "old_cwd new_cwd", specific = WATCH },
  FileChanged = { when = "when a watched file changes; the matcher lists file names", match = "file_path",
    input = "file_path event", specific = WATCH },
  DirectoryAdded = { when = "when a working folder is added", match = "source", input = "directory source" },
  MessageDisplay = { when = "before the agent's text is shown",
    input = "turn_id message_id index:integer final:boolean delta", specific = { displayContent = "string" } },
}
