---@meta _
-- Written by ./dev docs.

--- Comes before a changed settings file applies.
---@class luagent.ConfigChangeEvent: luagent.HookEvent
---@field source string
---@field file_path string

---@alias luagent.ConfigChangeRun fun(event: luagent.ConfigChangeEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.ConfigChangeHook: luagent.Hook
---@field run luagent.ConfigChangeRun

--- Comes when the shell changes folder.
---@class luagent.CwdChangedEvent: luagent.HookEvent
---@field old_cwd string
---@field new_cwd string

---@alias luagent.CwdChangedRun fun(event: luagent.CwdChangedEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.CwdChangedHook: luagent.Hook
---@field run luagent.CwdChangedRun

--- Comes when a working folder is added.
---@class luagent.DirectoryAddedEvent: luagent.HookEvent
---@field directory string
---@field source string

---@alias luagent.DirectoryAddedRun fun(event: luagent.DirectoryAddedEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.DirectoryAddedHook: luagent.Hook
---@field run luagent.DirectoryAddedRun

--- Comes when an MCP server asks for input.
---@class luagent.ElicitationEvent: luagent.HookEvent
---@field mcp_server_name string
---@field message string
---@field mode string
---@field url string
---@field elicitation_id string
---@field requested_schema table

---@alias luagent.ElicitationRun fun(event: luagent.ElicitationEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.ElicitationHook: luagent.Hook
---@field run luagent.ElicitationRun

--- Comes before the answer goes back to the MCP server that asked.
---@class luagent.ElicitationResultEvent: luagent.HookEvent
---@field mcp_server_name string
---@field elicitation_id string
---@field mode string
---@field action string
---@field content table

---@alias luagent.ElicitationResultRun fun(event: luagent.ElicitationResultEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.ElicitationResultHook: luagent.Hook
---@field run luagent.ElicitationResultRun

--- Comes when a watched file changes; the matcher lists file names.
---@class luagent.FileChangedEvent: luagent.HookEvent
---@field file_path string
---@field event string

---@alias luagent.FileChangedRun fun(event: luagent.FileChangedEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.FileChangedHook: luagent.Hook
---@field run luagent.FileChangedRun

--- Comes when a CLAUDE.md or a rule file is loaded.
---@class luagent.InstructionsLoadedEvent: luagent.HookEvent
---@field file_path string
---@field memory_type string
---@field load_reason string
---@field globs string[]
---@field trigger_file_path string
---@field parent_file_path string

---@alias luagent.InstructionsLoadedRun fun(event: luagent.InstructionsLoadedEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.InstructionsLoadedHook: luagent.Hook
---@field run luagent.InstructionsLoadedRun

--- Comes when an interrupt has ended the turn.
---@class luagent.InterruptEvent: luagent.HookEvent
---@field source string
---@field reason string
---@field via string

---@alias luagent.InterruptRun fun(event: luagent.InterruptEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.InterruptHook: luagent.Hook
---@field run luagent.InterruptRun

--- Comes before the agent's text is shown.
---@class luagent.MessageDisplayEvent: luagent.HookEvent
---@field turn_id string
---@field message_id string
---@field index integer
---@field final boolean
---@field delta string

---@alias luagent.MessageDisplayRun fun(event: luagent.MessageDisplayEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.MessageDisplayHook: luagent.Hook
---@field run luagent.MessageDisplayRun

--- Comes when the CLI would notify a person.
---@class luagent.NotificationEvent: luagent.HookEvent
---@field message string
---@field title string
---@field notification_type string

---@alias luagent.NotificationRun fun(event: luagent.NotificationEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.NotificationHook: luagent.Hook
---@field run luagent.NotificationRun

--- Comes after auto mode has denied a call.
---@class luagent.PermissionDeniedEvent: luagent.HookEvent
---@field tool_name string
---@field tool_input table
---@field tool_use_id string
---@field mcp_server table
---@field reason string

---@alias luagent.PermissionDeniedRun fun(event: luagent.PermissionDeniedEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.PermissionDeniedHook: luagent.Hook
---@field run luagent.PermissionDeniedRun

--- Comes when a call would prompt a person.
---@class luagent.PermissionRequestEvent: luagent.HookEvent
---@field tool_name string
---@field tool_input table
---@field permission_suggestions table[]
---@field mcp_server table

---@alias luagent.PermissionRequestRun fun(event: luagent.PermissionRequestEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.PermissionRequestHook: luagent.Hook
---@field run luagent.PermissionRequestRun

--- Comes after the conversation has been summarised.
---@class luagent.PostCompactEvent: luagent.HookEvent
---@field trigger string
---@field compact_summary string

---@alias luagent.PostCompactRun fun(event: luagent.PostCompactEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.PostCompactHook: luagent.Hook
---@field run luagent.PostCompactRun

--- Comes after the model has changed.
---@class luagent.PostModelSwitchEvent: luagent.HookEvent
---@field from_model string
---@field to_model string
---@field requested_model string
---@field source string
---@field context_tokens integer
---@field prompt_cache_warm boolean
---@field cache_ttl string
---@field estimated_cache_write_usd number
---@field pricing string

---@alias luagent.PostModelSwitchRun fun(event: luagent.PostModelSwitchEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.PostModelSwitchHook: luagent.Hook
---@field run luagent.PostModelSwitchRun

--- Comes after all the calls of one reply.
---@class luagent.PostToolBatchEvent: luagent.HookEvent
---@field tool_calls table[]

---@alias luagent.PostToolBatchRun fun(event: luagent.PostToolBatchEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.PostToolBatchHook: luagent.Hook
---@field run luagent.PostToolBatchRun

--- Comes after a tool has succeeded.
---@class luagent.PostToolUseEvent: luagent.HookEvent
---@field tool_name string
---@field tool_input table
---@field tool_use_id string
---@field mcp_server table
---@field tool_response any
---@field duration_ms number

---@alias luagent.PostToolUseRun fun(event: luagent.PostToolUseEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.PostToolUseHook: luagent.Hook
---@field run luagent.PostToolUseRun

--- Comes after a tool has failed.
---@class luagent.PostToolUseFailureEvent: luagent.HookEvent
---@field tool_name string
---@field tool_input table
---@field tool_use_id string
---@field mcp_server table
---@field error string
---@field is_interrupt boolean
---@field duration_ms number

---@alias luagent.PostToolUseFailureRun fun(event: luagent.PostToolUseFailureEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.PostToolUseFailureHook: luagent.Hook
---@field run luagent.PostToolUseFailureRun

--- Comes before the conversation is summarised.
---@class luagent.PreCompactEvent: luagent.HookEvent
---@field trigger string
---@field custom_instructions string

---@alias luagent.PreCompactRun fun(event: luagent.PreCompactEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.PreCompactHook: luagent.Hook
---@field run luagent.PreCompactRun

--- Comes before the model changes.
---@class luagent.PreModelSwitchEvent: luagent.HookEvent
---@field from_model string
---@field to_model string
---@field requested_model string
---@field source string
---@field context_tokens integer
---@field prompt_cache_warm boolean
---@field cache_ttl string
---@field estimated_cache_write_usd number
---@field pricing string

---@alias luagent.PreModelSwitchRun fun(event: luagent.PreModelSwitchEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.PreModelSwitchHook: luagent.Hook
---@field run luagent.PreModelSwitchRun

--- Comes before a command in a skill's text runs.
---@class luagent.PreSkillShellCommandEvent: luagent.HookEvent
---@field tool_name string
---@field tool_input table
---@field tool_use_id string
---@field command_name string
---@field command_source string
---@field invoked_by string

---@alias luagent.PreSkillShellCommandRun fun(event: luagent.PreSkillShellCommandEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.PreSkillShellCommandHook: luagent.Hook
---@field run luagent.PreSkillShellCommandRun

--- Comes before a tool call is decided.
---@class luagent.PreToolUseEvent: luagent.HookEvent
---@field tool_name string
---@field tool_input table
---@field tool_use_id string
---@field mcp_server table

---@alias luagent.PreToolUseRun fun(event: luagent.PreToolUseEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.PreToolUseHook: luagent.Hook
---@field run luagent.PreToolUseRun

--- Comes at the close, and before /clear.
---@class luagent.SessionEndEvent: luagent.HookEvent
---@field reason string

---@alias luagent.SessionEndRun fun(event: luagent.SessionEndEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.SessionEndHook: luagent.Hook
---@field run luagent.SessionEndRun

--- Comes at the start, and after /clear and /compact.
---@class luagent.SessionStartEvent: luagent.HookEvent
---@field source string
---@field agent_type string
---@field model string
---@field session_title string

---@alias luagent.SessionStartRun fun(event: luagent.SessionStartEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.SessionStartHook: luagent.Hook
---@field run luagent.SessionStartRun

--- Comes on --init and --maintenance.
---@class luagent.SetupEvent: luagent.HookEvent
---@field trigger string

---@alias luagent.SetupRun fun(event: luagent.SetupEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.SetupHook: luagent.Hook
---@field run luagent.SetupRun

--- Comes when the agent has finished.
---@class luagent.StopEvent: luagent.HookEvent
---@field stop_hook_active boolean
---@field last_assistant_message string
---@field background_tasks table[]
---@field session_crons table[]

---@alias luagent.StopRun fun(event: luagent.StopEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.StopHook: luagent.Hook
---@field run luagent.StopRun

--- Comes when an API error ends the turn.
---@class luagent.StopFailureEvent: luagent.HookEvent
---@field error string
---@field error_details string
---@field last_assistant_message string

---@alias luagent.StopFailureRun fun(event: luagent.StopFailureEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.StopFailureHook: luagent.Hook
---@field run luagent.StopFailureRun

--- Comes when a subagent starts.
---@class luagent.SubagentStartEvent: luagent.HookEvent

---@alias luagent.SubagentStartRun fun(event: luagent.SubagentStartEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.SubagentStartHook: luagent.Hook
---@field run luagent.SubagentStartRun

--- Comes when a subagent has finished.
---@class luagent.SubagentStopEvent: luagent.HookEvent
---@field stop_hook_active boolean
---@field last_assistant_message string
---@field background_tasks table[]
---@field session_crons table[]
---@field agent_transcript_path string

---@alias luagent.SubagentStopRun fun(event: luagent.SubagentStopEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.SubagentStopHook: luagent.Hook
---@field run luagent.SubagentStopRun

--- Comes when a task is marked done.
---@class luagent.TaskCompletedEvent: luagent.HookEvent
---@field task_id string
---@field task_subject string
---@field task_description string
---@field teammate_name string

---@alias luagent.TaskCompletedRun fun(event: luagent.TaskCompletedEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.TaskCompletedHook: luagent.Hook
---@field run luagent.TaskCompletedRun

--- Comes when a task is added to the task list.
---@class luagent.TaskCreatedEvent: luagent.HookEvent
---@field task_id string
---@field task_subject string
---@field task_description string
---@field teammate_name string

---@alias luagent.TaskCreatedRun fun(event: luagent.TaskCreatedEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.TaskCreatedHook: luagent.Hook
---@field run luagent.TaskCreatedRun

--- Comes before a teammate goes idle.
---@class luagent.TeammateIdleEvent: luagent.HookEvent
---@field teammate_name string

---@alias luagent.TeammateIdleRun fun(event: luagent.TeammateIdleEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.TeammateIdleHook: luagent.Hook
---@field run luagent.TeammateIdleRun

--- Comes before a slash command expands.
---@class luagent.UserPromptExpansionEvent: luagent.HookEvent
---@field expansion_type string
---@field command_name string
---@field command_args string
---@field command_source string
---@field prompt string

---@alias luagent.UserPromptExpansionRun fun(event: luagent.UserPromptExpansionEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.UserPromptExpansionHook: luagent.Hook
---@field run luagent.UserPromptExpansionRun

--- Comes before the model gets a prompt.
---@class luagent.UserPromptSubmitEvent: luagent.HookEvent
---@field prompt string
---@field source string
---@field session_title string

---@alias luagent.UserPromptSubmitRun fun(event: luagent.UserPromptSubmitEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.UserPromptSubmitHook: luagent.Hook
---@field run luagent.UserPromptSubmitRun

--- Comes to make a worktree, in place of git.
---@class luagent.WorktreeCreateEvent: luagent.HookEvent
---@field name string

---@alias luagent.WorktreeCreateRun fun(event: luagent.WorktreeCreateEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.WorktreeCreateHook: luagent.Hook
---@field run luagent.WorktreeCreateRun

--- Comes to remove a worktree that a WorktreeCreate hook made.
---@class luagent.WorktreeRemoveEvent: luagent.HookEvent
---@field worktree_path string

---@alias luagent.WorktreeRemoveRun fun(event: luagent.WorktreeRemoveEvent, ctx: luagent.Context): luagent.HookAnswer

---@class luagent.WorktreeRemoveHook: luagent.Hook
---@field run luagent.WorktreeRemoveRun

---@class luagent.Hooks
---@field ConfigChange? luagent.ConfigChangeRun|luagent.ConfigChangeHook|(luagent.ConfigChangeRun|luagent.ConfigChangeHook)[] Comes before a changed settings file applies.
---@field CwdChanged? luagent.CwdChangedRun|luagent.CwdChangedHook|(luagent.CwdChangedRun|luagent.CwdChangedHook)[] Comes when the shell changes folder.
---@field DirectoryAdded? luagent.DirectoryAddedRun|luagent.DirectoryAddedHook|(luagent.DirectoryAddedRun|luagent.DirectoryAddedHook)[] Comes when a working folder is added.
---@field Elicitation? luagent.ElicitationRun|luagent.ElicitationHook|(luagent.ElicitationRun|luagent.ElicitationHook)[] Comes when an MCP server asks for input.
---@field ElicitationResult? luagent.ElicitationResultRun|luagent.ElicitationResultHook|(luagent.ElicitationResultRun|luagent.ElicitationResultHook)[] Comes before the answer goes back to the MCP server that asked.
---@field FileChanged? luagent.FileChangedRun|luagent.FileChangedHook|(luagent.FileChangedRun|luagent.FileChangedHook)[] Comes when a watched file changes; the matcher lists file names.
---@field InstructionsLoaded? luagent.InstructionsLoadedRun|luagent.InstructionsLoadedHook|(luagent.InstructionsLoadedRun|luagent.InstructionsLoadedHook)[] Comes when a CLAUDE.md or a rule file is loaded.
---@field Interrupt? luagent.InterruptRun|luagent.InterruptHook|(luagent.InterruptRun|luagent.InterruptHook)[] Comes when an interrupt has ended the turn.
---@field MessageDisplay? luagent.MessageDisplayRun|luagent.MessageDisplayHook|(luagent.MessageDisplayRun|luagent.MessageDisplayHook)[] Comes before the agent's text is shown.
---@field Notification? luagent.NotificationRun|luagent.NotificationHook|(luagent.NotificationRun|luagent.NotificationHook)[] Comes when the CLI would notify a person.
---@field PermissionDenied? luagent.PermissionDeniedRun|luagent.PermissionDeniedHook|(luagent.PermissionDeniedRun|luagent.PermissionDeniedHook)[] Comes after auto mode has denied a call.
---@field PermissionRequest? luagent.PermissionRequestRun|luagent.PermissionRequestHook|(luagent.PermissionRequestRun|luagent.PermissionRequestHook)[] Comes when a call would prompt a person.
---@field PostCompact? luagent.PostCompactRun|luagent.PostCompactHook|(luagent.PostCompactRun|luagent.PostCompactHook)[] Comes after the conversation has been summarised.
---@field PostModelSwitch? luagent.PostModelSwitchRun|luagent.PostModelSwitchHook|(luagent.PostModelSwitchRun|luagent.PostModelSwitchHook)[] Comes after the model has changed.
---@field PostToolBatch? luagent.PostToolBatchRun|luagent.PostToolBatchHook|(luagent.PostToolBatchRun|luagent.PostToolBatchHook)[] Comes after all the calls of one reply.
---@field PostToolUse? luagent.PostToolUseRun|luagent.PostToolUseHook|(luagent.PostToolUseRun|luagent.PostToolUseHook)[] Comes after a tool has succeeded.
---@field PostToolUseFailure? luagent.PostToolUseFailureRun|luagent.PostToolUseFailureHook|(luagent.PostToolUseFailureRun|luagent.PostToolUseFailureHook)[] Comes after a tool has failed.
---@field PreCompact? luagent.PreCompactRun|luagent.PreCompactHook|(luagent.PreCompactRun|luagent.PreCompactHook)[] Comes before the conversation is summarised.
---@field PreModelSwitch? luagent.PreModelSwitchRun|luagent.PreModelSwitchHook|(luagent.PreModelSwitchRun|luagent.PreModelSwitchHook)[] Comes before the model changes.
---@field PreSkillShellCommand? luagent.PreSkillShellCommandRun|luagent.PreSkillShellCommandHook|(luagent.PreSkillShellCommandRun|luagent.PreSkillShellCommandHook)[] Comes before a command in a skill's text runs.
---@field PreToolUse? luagent.PreToolUseRun|luagent.PreToolUseHook|(luagent.PreToolUseRun|luagent.PreToolUseHook)[] Comes before a tool call is decided.
---@field SessionEnd? luagent.SessionEndRun|luagent.SessionEndHook|(luagent.SessionEndRun|luagent.SessionEndHook)[] Comes at the close, and before /clear.
---@field SessionStart? luagent.SessionStartRun|luagent.SessionStartHook|(luagent.SessionStartRun|luagent.SessionStartHook)[] Comes at the start, and after /clear and /compact.
---@field Setup? luagent.SetupRun|luagent.SetupHook|(luagent.SetupRun|luagent.SetupHook)[] Comes on --init and --maintenance.
---@field Stop? luagent.StopRun|luagent.StopHook|(luagent.StopRun|luagent.StopHook)[] Comes when the agent has finished.
---@field StopFailure? luagent.StopFailureRun|luagent.StopFailureHook|(luagent.StopFailureRun|luagent.StopFailureHook)[] Comes when an API error ends the turn.
---@field SubagentStart? luagent.SubagentStartRun|luagent.SubagentStartHook|(luagent.SubagentStartRun|luagent.SubagentStartHook)[] Comes when a subagent starts.
---@field SubagentStop? luagent.SubagentStopRun|luagent.SubagentStopHook|(luagent.SubagentStopRun|luagent.SubagentStopHook)[] Comes when a subagent has finished.
---@field TaskCompleted? luagent.TaskCompletedRun|luagent.TaskCompletedHook|(luagent.TaskCompletedRun|luagent.TaskCompletedHook)[] Comes when a task is marked done.
---@field TaskCreated? luagent.TaskCreatedRun|luagent.TaskCreatedHook|(luagent.TaskCreatedRun|luagent.TaskCreatedHook)[] Comes when a task is added to the task list.
---@field TeammateIdle? luagent.TeammateIdleRun|luagent.TeammateIdleHook|(luagent.TeammateIdleRun|luagent.TeammateIdleHook)[] Comes before a teammate goes idle.
---@field UserPromptExpansion? luagent.UserPromptExpansionRun|luagent.UserPromptExpansionHook|(luagent.UserPromptExpansionRun|luagent.UserPromptExpansionHook)[] Comes before a slash command expands.
---@field UserPromptSubmit? luagent.UserPromptSubmitRun|luagent.UserPromptSubmitHook|(luagent.UserPromptSubmitRun|luagent.UserPromptSubmitHook)[] Comes before the model gets a prompt.
---@field WorktreeCreate? luagent.WorktreeCreateRun|luagent.WorktreeCreateHook|(luagent.WorktreeCreateRun|luagent.WorktreeCreateHook)[] Comes to make a worktree, in place of git.
---@field WorktreeRemove? luagent.WorktreeRemoveRun|luagent.WorktreeRemoveHook|(luagent.WorktreeRemoveRun|luagent.WorktreeRemoveHook)[] Comes to remove a worktree that a WorktreeCreate hook made.
