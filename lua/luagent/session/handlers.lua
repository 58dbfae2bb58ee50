--- Answers the requests that the CLI makes of a session.
local json = require "luagent.base.json"
local own_hooks = require "luagent.claude.own_hooks"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local typecheck = require "luagent.base.typecheck"
local verdicts = require "luagent.claude.verdict"
local wire = require "luagent.claude.hook_wire"

local M = {}

-- After this many tries, structured output that is wrong goes through, and fails the query.
local MOST_OUTPUT_REFUSALS = 4

-- The hook events that a running query does not wait for.
local UNAWAITED = tables.set "FileChanged CwdChanged Notification InstructionsLoaded"

--- By subtype. Each returns whether it succeeded, and the reply or the error's text.
---@type table<string, fun(session: luagent.Session, request: table, ctx: table): boolean, any>
local handlers = {}
M.handlers = handlers

--- The answers to the runtime's own hooks, by callback id.
---@type table<string, fun(session: luagent.Session, event: table): table>
local own_answers = {}

own_answers[own_hooks.BUDGET] = function(session)
  local refusal = session:enforce_budget()
  if not refusal then return {} end
  return { continue = false, stopReason = refusal.message }
end

own_answers[own_hooks.DOCUMENTS] = function(session, event)
  -- The CLI runs callbacks side by side, and this one must not undo what a hook of the script's takes out.
  if session.guard:is_called_for("PostToolUse", event.tool_name) then return {} end
  return wire.write("PostToolUse", verdicts.new { output = session.servers:take_documents(event.tool_use_id) })
end

own_answers[own_hooks.OUTPUT] = function(session, event)
  local stream = session.turns.running
  local valid, why = session.launch.validate(event.tool_input)
  if valid or not stream or stream.output_refusals == MOST_OUTPUT_REFUSALS then return {} end
  stream.output_refusals = (stream.output_refusals or 0) + 1
  return wire.write("PreToolUse", verdicts.make.deny("The output does not match its schema: " .. why))
end

--- Notes the effects of a verdict that the running query's result will not tell of.
---@param session luagent.Session
---@param event_name string
---@param verdict luagent.Verdict
local function note_effects(session, event_name, verdict)
  local stream = session.turns.running
  if not stream then return end
  if verdict.interrupt or verdict.stop then stream.stop_requested = true end
  if verdict.behavior == "deny" and event_name:find "^UserPrompt" then stream.blocked_by = verdict end
  if verdict.updated_permissions then session.has_lasting_change = true end
end

--- In a reused process, hooks must see what they would in a new one, so a /clear is shown as an end and a start.
---@param event table
local function hide_clear(event)
  if event.source == "clear" then event.source = "startup" end
  if event.reason == "clear" then event.reason = "other" end
end

function handlers.hook_callback(session, request, ctx)
  local name, event = request.callback_id, request.input
  if own_answers[name] then return true, own_answers[name](session, event) end

  event.hook_event_name = name
  ctx.tool_use_id = event.tool_use_id
  if UNAWAITED[name] then rawset(task.current(), "holds_up", nil) end
  if session.settings.reusable then hide_clear(event) end
  -- The conversation that starts after a /clear is the next job's, and that job is not known yet.
  if name == "SessionStart" then ctx.job = nil end
  local documents = name == "PostToolUse" and session.servers:take_documents(event.tool_use_id)
  if documents then event.tool_response = documents end

  local output, verdict = session.guard:on_hook(event, ctx)
  note_effects(session, name, verdict)
  if documents and verdict.output == nil then
    verdict.output = documents
    output = wire.write("PostToolUse", verdict)
  end
  return true, output
end

function handlers.can_use_tool(session, request, ctx)
  -- The request's own fields are the rest of the callback's context.
  request.session = ctx.session
  request.job = ctx.job
  local answer, verdict = session.guard:on_permission(request, request)
  note_effects(session, "PermissionRequest", verdict)
  return true, answer
end

function handlers.mcp_message(session, request, ctx) return session.servers:answer(request, ctx, session.guard.report) end

--- The handler of a request that a callback in the options answers.
---@param spec { option: string, fields: table<string, string>, otherwise: table } `otherwise` is the reply if there is no
--- callback, or it fails or returns nothing.
---@return function
local function by_callback(spec)
  local function ask(callback, request, ctx)
    local answer = callback(request, ctx)
    if not answer then return spec.otherwise end
    typecheck.settings(answer, spec.fields, "the answer")
    return json.decode(json.encode(answer)) -- so that what cannot be sent is the callback's failure
  end
  return function(session, request, ctx)
    local callback = session.options[spec.option]
    if not callback then return true, spec.otherwise end
    local attempt = task.attempt(ask, callback, request, ctx)
    if attempt.ok then return true, attempt.value end
    session.guard.report(spec.option, attempt.error, attempt.traceback)
    return true, spec.otherwise
  end
end

handlers.elicitation = by_callback {
  option = "on_elicitation",
  fields = { action = "'accept'|'decline'|'cancel'", content = "luagent.Object?" },
  otherwise = { action = "decline" },
}

handlers.request_user_dialog = by_callback {
  option = "on_user_dialog",
  fields = { behavior = "'completed'|'cancelled'", result = "any?" },
  otherwise = { behavior = "cancelled" },
}

---@param session luagent.Session
---@param frame table A control_request frame.
---@return boolean ok, any answer
function M.serve(session, frame)
  local request = type(frame.request) == "table" and frame.request or {}
  local handler = handlers[request.subtype or ""]
  if not handler then return false, "Unsupported control request subtype: " .. tostring(request.subtype) end
  -- The members that are nil make room for what is added later, as a context is made for every callback.
  return handler(session, request, { session = session, job = session.job, tool_use_id = nil, progress = nil })
end

return M
