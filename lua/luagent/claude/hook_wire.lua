--- Reads what a hook returns as one verdict, and writes a verdict as the hook output that the CLI expects (the wire
--- form). A hook may return a verdict, a table in the wire form, or a list of those.
local events = require "luagent.claude.hook_events"
local json = require "luagent.base.json"
local names = require "luagent.base.names"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"
local verdicts = require "luagent.claude.verdict"

local M = {}

-- The top-level fields of the wire form, which are the same for every event.
local WIRE_FIELDS = {
  continue = "boolean?",
  stopReason = "string?",
  suppressOutput = "boolean?",
  decision = "'approve'|'block'?",
  reason = "string?",
  systemMessage = "string?",
  terminalSequence = "string?",
  hookSpecificOutput = "table?",
  async = "true?",
  asyncTimeout = "number?",
}

local BEHAVIOR_BY_DECISION = { approve = "allow", block = "deny" }

-- The fields of hookSpecificOutput that have a counterpart in a verdict: the verdict's field, and the type.
local VERDICT_FIELDS = {
  permissionDecision = { field = "behavior", type = "'allow'|'deny'|'ask'|'defer'" },
  permissionDecisionReason = { field = "message", type = "string" },
  updatedInput = { field = "updated_input", type = "luagent.Object" },
  additionalContext = { field = "context", type = "string" },
  updatedToolOutput = { field = "output", type = "any" },
  updatedMCPToolOutput = { field = "output", type = "any" },
}

-- The fields and behaviors of a verdict that only some events accept, and the constructor that an error names for each.
local CONSTRUCTOR_BY_PART = {
  updated_input = "update_input",
  updated_permissions = "allow { updated_permissions }",
  context = "add_context",
  output = "replace_output",
  ask = "ask_user",
  defer = "defer",
}

--- For each event, the set of the words in its `accepts`, with "allow" and "deny" if it has a decision. Each set is
--- made when it is first read.
---@type table<string, table<string, true>>
local takes = setmetatable({}, {
  __index = function(cache, event_name)
    local event = events[event_name]
    local parts = tables.set(event.accepts or "")
    if event.decision_form then
      parts.allow = true
      parts.deny = true
    end
    cache[event_name] = parts
    return parts
  end,
})
M.takes = takes

--- Raises a plain message, with no position in this file: the mistake is in the hook.
---@param format string
---@param ... any
local function refuse(format, ...) error(format:format(...), 0) end

--- Reads one field of hookSpecificOutput into `verdict`.
---@param event_name string
---@param key any
---@param value any
---@param verdict luagent.Verdict
local function read_specific_field(event_name, key, value, verdict)
  local event = events[event_name]
  local event_fields = event.specific or {}
  local counterpart = VERDICT_FIELDS[key]
  local path = "hookSpecificOutput." .. tostring(key)

  if key == "decision" and event.decision_form == "request" then
    local decision = verdicts.coerce(value)
    if not decision then return refuse("%s is neither an allow nor a deny", path) end
    verdicts.add(verdict, decision)
  elseif counterpart then
    typecheck.check(value, counterpart.type, path)
    local would_undo_deny = key == "permissionDecision" and verdict.behavior == "deny"
    if not would_undo_deny then verdict[counterpart.field] = value end
  elseif event_fields[key] then
    typecheck.check(value, event_fields[key], path)
    local wants_list = event_fields[key]:find("[", 1, true)
    if wants_list and json.is_list(value) then value = json.array(value) end
    verdict.specific = tables.merge(verdict.specific, { [key] = value })
  else
    local hint = names.suggest(key, tables.merge(VERDICT_FIELDS, event_fields))
    refuse("%s means nothing to %s%s", path, event_name, hint)
  end
end

--- Reads a hookSpecificOutput into `verdict`.
---@param event_name string
---@param specific table
---@param verdict luagent.Verdict
local function read_specific(event_name, specific, verdict)
  if specific.hookEventName ~= event_name then refuse("hookSpecificOutput.hookEventName must be %q", event_name) end
  for key, value in pairs(specific) do
    if key ~= "hookEventName" then read_specific_field(event_name, key, value, verdict) end
  end
end

---@param event_name string
---@param answer table
---@return luagent.Verdict
local function read_wire_form(event_name, answer)
  typecheck.settings(answer, WIRE_FIELDS, "the hook's answer")
  if answer.async and events[event_name].gate then refuse "a hook that guards cannot answer async" end

  local verdict = verdicts.new {
    behavior = BEHAVIOR_BY_DECISION[answer.decision],
    message = answer.reason,
    system_message = answer.systemMessage,
    suppress_output = answer.suppressOutput,
  }
  if answer.decision == "block" then verdict.feedback = true end
  if answer.continue == false then verdict.stop = answer.stopReason or verdicts.DEFAULT_STOP_REASON end
  if answer.terminalSequence then verdict.common = { terminalSequence = answer.terminalSequence } end
  if answer.hookSpecificOutput then read_specific(event_name, answer.hookSpecificOutput, verdict) end
  return verdict
end

--- Adds up a list of answers, which may have holes.
---@param event_name string
---@param answers table
---@return luagent.Verdict
local function read_list(event_name, answers)
  local total = verdicts.new {}
  for _, key in ipairs(tables.keys(answers)) do
    verdicts.add(total, M.read(event_name, answers[key]))
  end
  return total
end

---@param event_name string
---@param answer any
---@return luagent.Verdict
local function to_verdict(event_name, answer)
  if verdicts.is(answer) then return answer end
  if type(answer) ~= "table" then
    local shown = type(answer) == "string" and ("%q"):format(answer) or tostring(answer)
    refuse("it returned %s; return nil or a verdict such as agent.deny()", shown)
  end
  local first_key = next(answer)
  if type(first_key) == "number" then return read_list(event_name, answer) end
  return verdicts.coerce(answer) or read_wire_form(event_name, answer)
end

--- Raises if the verdict has a part that the event does not accept.
---@param event_name string
---@param verdict luagent.Verdict
local function check_accepted(event_name, verdict)
  for field, value in next, verdict do
    local part = field == "behavior" and value or field
    local constructor = CONSTRUCTOR_BY_PART[part]
    if constructor and not takes[event_name][part] then
      refuse("%s cannot be answered with agent.%s", event_name, constructor)
    end
  end
  if verdict.behavior and not events[event_name].decision_form then
    refuse("%s has nothing to allow or deny", event_name)
  end
end

--- Raises if the verdict holds a value that JSON cannot, so that the hook which gave it counts as failed.
---@param verdict luagent.Verdict
local function check_encodable(verdict)
  if verdict.updated_input or verdict.output or verdict.specific then
    json.encode { verdict.updated_input or false, verdict.output or false, verdict.specific }
  end
end

--- What a hook returned, as one verdict. Raises if it is anything that the event cannot be answered with.
---@param event_name string
---@param answer any
---@return luagent.Verdict
function M.read(event_name, answer)
  local verdict = to_verdict(event_name, answer)
  check_accepted(event_name, verdict)
  check_encodable(verdict)
  return verdict
end

--- For each luagent.HookDecisionForm, writes a verdict's decision into the wire form and its hookSpecificOutput.
---@type table<string, fun(verdict: luagent.Verdict, wire: table, specific: table)>
local write_decision = {}

function write_decision.permission(verdict, _, specific)
  specific.permissionDecision = verdict.behavior
  specific.permissionDecisionReason = verdict.behavior == "deny" and verdicts.reason(verdict) or verdict.message
end

function write_decision.request(verdict, _, specific)
  specific.decision = verdicts.permission(verdict)
  specific.decision.decisionClassification = nil
end

function write_decision.block(verdict, wire, _)
  if verdict.behavior ~= "deny" then return end
  wire.decision = "block"
  wire.reason = verdicts.reason(verdict)
end

function write_decision.elicit(verdict, wire, specific)
  if verdict.behavior ~= "deny" then return end
  specific.action = "decline"
  specific.content = nil
  write_decision.block(verdict, wire, specific)
end

--- A verdict in the wire form of an event.
---@param event_name string
---@param verdict luagent.Verdict
---@return table
function M.write(event_name, verdict)
  local first_field = next(verdict --[[@as table]])
  if first_field == nil then return {} end

  local wire = { systemMessage = verdict.system_message, suppressOutput = verdict.suppress_output }
  local specific = { additionalContext = verdict.context, updatedToolOutput = verdict.output }
  if verdict.common then wire = tables.merge(verdict.common, wire) end
  if verdict.specific then specific = tables.merge(verdict.specific, specific) end

  local form = events[event_name].decision_form
  if form == "permission" and verdict.behavior ~= "deny" then specific.updatedInput = verdict.updated_input end
  if verdict.behavior then write_decision[form](verdict, wire, specific) end

  -- The "request" form carries `interrupt` itself. Every other form has to stop the turn.
  if verdict.stop or (verdict.interrupt and form ~= "request") then
    wire.continue = false
    wire.stopReason = verdict.stop or verdicts.reason(verdict)
  end
  if next(specific) then
    specific.hookEventName = event_name
    wire.hookSpecificOutput = specific
  end
  return wire
end

return M
