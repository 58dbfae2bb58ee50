--- Decides a call that would prompt a person.
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local typecheck = require "luagent.base.typecheck"
local verdicts = require "luagent.claude.verdict"

---@param options luagent.Options
---@param input table
---@param ctx table
---@return luagent.Verdict
local function ask_questions(options, input, ctx)
  local answers = {}
  for _, question in ipairs(input.questions) do
    local answer = options.on_question(json.copy(question), ctx)
    if answer ~= nil then typecheck.check(answer, "string|string[]", "the answer of on_question") end
    answers[question.question] = type(answer) == "table" and table.concat(answer, ", ") or answer
  end
  return verdicts.make.allow { updated_input = tables.merge(input, { answers = answers }) }
end

---@param options luagent.Options
---@param tool_name string
---@param input table
---@param ctx table
---@return luagent.Verdict
local function ask_script(options, tool_name, input, ctx)
  if tool_name == "AskUserQuestion" and options.on_question then return ask_questions(options, input, ctx) end
  if not options.can_use_tool then
    return verdicts.make.deny(
      "This needs approval, and there is nobody to ask" .. (ctx.decision_reason and ": " .. ctx.decision_reason or ".")
    )
  end
  local answer = options.can_use_tool(tool_name, json.copy(input), ctx)
  local verdict = verdicts.coerce(answer)
  if not verdict or (verdict.behavior ~= "allow" and verdict.behavior ~= "deny") then
    error(
      ("it returned %s; return agent.allow() or agent.deny()"):format(
        type(answer) == "table" and "a table that decides nothing" or tostring(answer)
      ),
      0
    )
  end
  if verdict.updated_input then json.encode(verdict.updated_input) end
  return verdict
end

--- For a call that prompts only so that we see its final input: what would have been decided without a prompt.
---@param guard luagent.Guard
---@param asked table
---@param input table
---@param ctx table
---@param trail? table[]
---@return luagent.Verdict
local function decide_late(guard, asked, input, ctx, trail)
  local verdict = verdicts.new { behavior = asked.behavior }
  if json.encode(input) ~= json.encode(asked.input) then
    verdict = guard.gates:judge(asked.event, input, ctx, trail)
    if asked.behavior == "ask" and verdict.behavior ~= "deny" then verdict.behavior = "ask" end
  end
  if not verdict.behavior and guard.gates:would_not_ask(asked.event, input, ctx) then verdict.behavior = "allow" end
  -- The CLI asks about a question, or a plan, however it is approved.
  if verdict.behavior == "ask" or verdict.behavior == "allow" and ctx.requires_user_interaction then
    verdict.behavior = nil
  end
  return verdict
end

---@param guard luagent.Guard
---@param request table
---@param ctx table
---@return luagent.Verdict
return function(guard, request, ctx)
  local asked, trail = guard.asked[request.tool_use_id or ""], guard.audit and {}
  local verdict, event = verdicts.new {}, nil
  if guard.gates or guard.audit or guard.chains.PermissionRequest then
    event = tables.merge({ session_id = ctx.session and ctx.session.id }, asked and asked.event, request)
    event.hook_event_name, event.tool_input, event.subtype, event.input = "PermissionRequest", request.input, nil, nil
    event.session, event.job = nil, nil
  end
  if asked and asked.forced then verdict = decide_late(guard, asked, request.input, ctx, trail) end
  if not verdict.behavior and guard.chains.PermissionRequest then
    verdicts.add(verdict, guard:decide(event or {}, ctx, trail))
  end

  if not verdict.behavior then
    local attempt =
      task.attempt(ask_script, guard.options, request.tool_name, verdict.updated_input or request.input, ctx)
    local said = attempt.ok and attempt.value or verdicts.make.deny "Blocked, because can_use_tool failed."
    if not attempt.ok then guard.report("can_use_tool", attempt.error, attempt.traceback) end
    if trail then
      table.insert(
        trail,
        { guard = "can_use_tool", verdict = said, failure = not attempt.ok and errors.text(attempt.error) or nil }
      )
    end
    verdicts.add(verdict, said)
    if event then guard:recheck(event, ctx, verdict, trail) end
  end
  if event and trail then guard.audit:decided("prompt", event, ctx, verdict, trail) end
  return verdict
end
