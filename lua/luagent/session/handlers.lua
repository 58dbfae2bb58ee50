--- Answers the requests that the CLI makes of a session.
local json = require "luagent.base.json"
local own_hooks = require "luagent.claude.own_hooks"
local task = require "luagent.task"
local typecheck = require "luagent.base.typecheck"
local verdicts = require "luagent.claude.verdict"
local wire = require "luagent.claude.hook_wire"

-- After this many tries, structured output that is wrong goes through, and fails the query.
local MOST_OUTPUT_REFUSALS = 4

-- The hook events that a running query does not wait for.
local UNAWAITED = { FileChanged = true, CwdChanged = true, Notification = true, InstructionsLoaded = true }

---@type table<string, fun(session: luagent.Session, request: table, ctx: table): boolean, any>
local handlers = {}

--- Notes on the running query what its result will not say.
---@param session luagent.Session
---@param event string
---@param verdict luagent.Verdict
local function note(session, event, verdict)
  local stream = session.active
  if not stream then return end
  if verdict.interrupt or verdict.stop then stream.interrupted = true end
  if verdict.behavior == "deny" and event:find "^UserPrompt" then stream.blocked = verdict end
  if verdict.updated_permissions then session.altered = true end
end

--- The output of a Lua tool with its PDFs back in it, if it had any. MCP has no block for a PDF, but a hook's
--- replacement of the output may have one.
---@param session luagent.Session
---@param event table A PostToolUse event.
---@return table[]?
local function take_documents(session, event)
  local content = session.documents[event.tool_use_id or ""]
  session.documents[event.tool_use_id or ""] = nil
  return content
end

--- The answers to the runtime's own hooks, by callback id.
---@type table<string, fun(session: luagent.Session, event: table): table>
local own_answers = {}

own_answers[own_hooks.BUDGET] = function(session)
  local refusal = session:enforce_budget()
  return refusal and { continue = false, stopReason = refusal.message } or {}
end

own_answers[own_hooks.DOCUMENTS] = function(session, event)
  -- The CLI runs callbacks side by side, and this one must not undo what a hook of the script's takes out.
  if session.guard:is_called_for("PostToolUse", event.tool_name) then return {} end
  return wire.write("PostToolUse", verdicts.new { output = take_documents(session, event) })
end

own_answers[own_hooks.OUTPUT] = function(session, event)
  local stream = session.active
  local valid, why = session.validate(event.tool_input)
  if valid or not stream or stream.output_refusals == MOST_OUTPUT_REFUSALS then return {} end
  stream.output_refusals = (stream.output_refusals or 0) + 1
  return wire.write("PreToolUse", verdicts.make.deny("The output does not match its schema: " .. why))
end

function handlers.hook_callback(session, request, ctx)
  local event = request.input
  if own_answers[request.callback_id] then return true, own_answers[request.callback_id](session, event) end
  local documents = request.callback_id == "PostToolUse" and take_documents(session, event) or nil
  if documents then event.tool_response = documents end
  event.hook_event_name, ctx.tool_use_id = request.callback_id, event.tool_use_id
  if UNAWAITED[request.callback_id] then rawset(task.current(), "holds_up", nil) end
  -- In a pool, the conversation that starts is the next job's, and that is not known yet.
  if request.callback_id == "SessionStart" then ctx.job = nil end
  -- A job's hooks see the same, whether its process is new or has been cleared.
  if session.pooled and event.source == "clear" then event.source = "startup" end
  if session.pooled and event.reason == "clear" then event.reason = "other" end
  local output, verdict = session.guard:on_hook(event, ctx)
  note(session, request.callback_id, verdict)
  if documents and verdict.output == nil then
    verdict.output = documents
    output = wire.write("PostToolUse", verdict)
  end
  return true, output
end

function handlers.can_use_tool(session, request, ctx)
  request.session, request.job = ctx.session, ctx.job -- the request's own fields are the rest of the context
  local answer, verdict = session.guard:on_permission(request, request)
  note(session, "", verdict)
  return true, answer
end

function handlers.mcp_message(session, request, ctx)
  local attached = session.servers[request.server_name]
  local ok, answer, documents = attached.server:handle(request.message, attached.client, ctx, session.guard.report)
  if documents and ctx.tool_use_id then session.documents[ctx.tool_use_id] = documents end
  return ok, answer
end

--- A request that a callback of the script's answers. `shape` turns what it returns into the reply.
---@param option string
---@param otherwise table The reply if there is no callback, or it fails.
---@param shape fun(answer: any): table
local function callback(option, otherwise, shape)
  return function(session, request, ctx)
    if not session.options[option] then return true, otherwise end
    local attempt = task.attempt(function()
      local answer = session.options[option](request, ctx)
      return answer and json.decode(json.encode(shape(answer))) or otherwise
    end)
    if attempt.ok then return true, attempt.value end
    session.guard.report(option, attempt.error, attempt.traceback)
    return true, otherwise
  end
end

handlers.elicitation = callback(
  "on_elicitation",
  { action = "decline" },
  function(answer)
    return typecheck.settings(
      answer,
      { action = "'accept'|'decline'|'cancel'", content = "luagent.Object?" },
      "the answer"
    )
  end
)

handlers.request_user_dialog = callback(
  "on_user_dialog",
  { behavior = "cancelled" },
  function(answer)
    return typecheck.settings(answer, { behavior = "'completed'|'cancelled'", result = "any?" }, "the answer")
  end
)

---@param session luagent.Session
---@param frame table
---@return boolean ok, any answer
local function serve(session, frame)
  local request = type(frame.request) == "table" and frame.request or {}
  local handler = handlers[request.subtype or ""]
  if not handler then return false, "Unsupported control request subtype: " .. tostring(request.subtype) end
  return handler(session, request, { session = session, job = session.job, tool_use_id = nil, progress = nil })
end

return { serve = serve, handlers = handlers }
