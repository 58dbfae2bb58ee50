---@meta _
-- The types that no table in the source describes.

---@class luagent.Context
---@field session? luagent.Session
---@field job? luagent.Job In a pool.
---@field tool_use_id? string

---@class luagent.PermissionContext: luagent.Context
---@field permission_suggestions? luagent.PermissionUpdate[] What the CLI would offer as "always".
---@field decision_reason? string
---@field blocked_path? string
---@field auto_mode_unchecked? true Auto mode could not check the call.
---@field agent_id? string

---@class luagent.HookEvent
---@field hook_event_name string
---@field session_id string
---@field cwd string
---@field transcript_path? string
---@field permission_mode? luagent.Mode
---@field agent_id? string
---@field agent_type? string

---@alias luagent.HookAnswer luagent.Verdict|luagent.Verdict[]|table|nil

---@class luagent.Question
---@field question string
---@field header string
---@field multiSelect boolean
---@field options { label: string, description: string }[]

---@class luagent.CommandLaunch
---@field argv string[]
---@field env luagent.Env Only what luagent and the options add.
---@field cwd? string

---@alias luagent.CanUseTool fun(tool_name: string, input: table, ctx: luagent.PermissionContext): luagent.Verdict|table
---@alias luagent.OnQuestion fun(question: luagent.Question, ctx: luagent.Context): string|string[]|nil
---@alias luagent.OnElicitation fun(request: table, ctx: luagent.Context): { action: "accept"|"decline"|"cancel", content?: table }?
---@alias luagent.OnDialog fun(dialog: table, ctx: luagent.Context): { behavior: "completed"|"cancelled", result?: any }?
---@alias luagent.OnDryRun fun(tool_name: string, input: table, preview: string)
---@alias luagent.OnAudit fun(record: luagent.AuditRecord)
---@alias luagent.OnError fun(failure: { callback: string, message: string, error: any, traceback?: string })
---@alias luagent.OnLine fun(line: string)
---@alias luagent.Command fun(launch: luagent.CommandLaunch): table

---@class luagent.PermissionDecision
---@field tool_use_id string
---@field decision "accept"|"reject"
---@field source string
---@field reason_type? string
---@field tool_name? string In a result's list.

---@class luagent.Derived
---@field uuid string
---@field session_id string
---@field text? string Of an assistant message, a user message or a result.
---@field starts_answer? true The text before this message is not part of the answer.
---@field delta? string A stream event's text.
---@field tool_uses { id: string, name: string, input: table }[]
---@field tool_results { tool_use_id: string, content: any, is_error?: boolean }[]
---@field permission_decisions luagent.PermissionDecision[]
---@field [string] any

---@class luagent.SubagentUsage
---@field tool_use_id string
---@field agent_id? string
---@field agent_type? string
---@field description? string
---@field usage table<string, integer>
---@field cost_usd number

---@class luagent.Result: luagent.Message
---@field text string
---@field status "completed"|"interrupted"|"deferred"
---@field structured_output? any
---@field cost_usd number Of this query alone.
---@field subagents luagent.SubagentUsage[]
---@field prompt_uuid string For `session:rewind_files`.
---@field deferred? luagent.Deferred For `agent.resume_deferred`.
