--- Between what a hook returns and what the CLI is sent, by way of one verdict.
local events = require "luagent.claude.hook_events"
local json = require "luagent.base.json"
local names = require "luagent.base.names"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"
local verdicts = require "luagent.claude.verdict"

local M = {}

local common_fields = {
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

-- Fields of hookSpecificOutput that a verdict stands for: { its field, their type }.
local as_verdict = {
  permissionDecision = { "behavior", "'allow'|'deny'|'ask'|'defer'" },
  permissionDecisionReason = { "message", "string" },
  updatedInput = { "updated_input", "luagent.Object" },
  additionalContext = { "context", "string" },
  updatedToolOutput = { "output", "any" },
  updatedMCPToolOutput = { "output", "any" },
}

-- The parts of a verdict that only some events take, and the constructor that makes each.
local restricted = {
  updated_input = "update_input",
  updated_permissions = "allow { updated_permissions }",
  context = "add_context",
  output = "replace_output",
  ask = "ask_user",
  defer = "defer",
}

---@type table<string, table<string, true>>
local takes = setmetatable({}, {
  __index = function(cache, name)
    cache[name] = tables.set((events[name].may or "") .. (events[name].decides and " allow deny" or ""))
    return cache[name]
  end,
})
M.takes = takes

---@param name string
---@param specific table
---@param verdict luagent.Verdict
local function read_specific(name, specific, verdict)
  local own = events[name].specific or {}
  if specific.hookEventName ~= name then error(("hookSpecificOutput.hookEventName must be %q"):format(name), 0) end
  for key, value in pairs(specific) do
    local path = "hookSpecificOutput." .. tostring(key)
    if key == "decision" and events[name].decides == "request" then
      verdicts.add(verdict, verdicts.coerce(value) or error(path .. " is neither an allow nor a deny", 0))
    elseif as_verdict[key] then
      typecheck.check(value, as_verdict[key][2], path)
      if key ~= "permissionDecision" or verdict.behavior ~= "deny" then verdict[as_verdict[key][1]] = value end
    elseif own[key] then
      typecheck.check(value, own[key], path)
      verdict.specific = tables.merge(
        verdict.specific,
        { [key] = json.is_list(value) and own[key]:find "%[" and json.array(value) or value }
      )
    elseif key ~= "hookEventName" then
      error(("%s means nothing to %s%s"):format(path, name, names.suggest(key, tables.merge(as_verdict, own))), 0)
    end
  end
end

---@param name string
---@param answer table
---@return luagent.Verdict
local function read_wire_form(name, answer)
  typecheck.settings(answer, common_fields, "the hook's answer")
  if answer.async and events[name].gate then error("a hook that guards cannot answer async", 0) end
  local verdict = verdicts.new {
    behavior = answer.decision and (answer.decision == "block" and "deny" or "allow"),
    feedback = answer.decision == "block" or nil,
    message = answer.reason,
    stop = answer.continue == false and (answer.stopReason or "Stopped by a hook") or nil,
    system_message = answer.systemMessage,
    suppress_output = answer.suppressOutput,
    common = answer.terminalSequence and { terminalSequence = answer.terminalSequence },
  }
  if answer.hookSpecificOutput then read_specific(name, answer.hookSpecificOutput, verdict) end
  return verdict
end

--- A hook's answer that is not a verdict yet, as one.
---@param name string
---@param answer any
---@return luagent.Verdict
local function convert(name, answer)
  if type(answer) ~= "table" then
    error(
      ("it returned %s; return nil or a verdict such as agent.deny()"):format(
        type(answer) == "string" and ("%q"):format(answer) or tostring(answer)
      ),
      0
    )
  end
  if type((next(answer))) ~= "number" then return verdicts.coerce(answer) or read_wire_form(name, answer) end
  local total = verdicts.new {}
  for _, key in ipairs(tables.keys(answer)) do
    verdicts.add(total, M.read(name, answer[key]))
  end
  return total
end

--- What a hook returned, as one verdict. Raises if it is anything that the event cannot be answered with.
---@param name string
---@param answer any
---@return luagent.Verdict
function M.read(name, answer)
  local verdict = verdicts.is(answer) and answer or convert(name, answer)
  for field, value in next, verdict do
    local part = field == "behavior" and value or field
    if restricted[part] and not takes[name][part] then
      error(("%s cannot be answered with agent.%s"):format(name, restricted[part]), 0)
    end
  end
  if verdict.behavior and not events[name].decides then error(name .. " has nothing to allow or deny", 0) end
  if verdict.updated_input or verdict.output or verdict.specific then
    json.encode { verdict.updated_input or false, verdict.output or false, verdict.specific }
  end
  return verdict
end

---@type table<string, fun(verdict: luagent.Verdict, wire: table, specific: table)>
local decisions = {
  permission = function(verdict, _, specific)
    specific.permissionDecision = verdict.behavior
    specific.permissionDecisionReason = verdict.behavior == "deny" and verdicts.reason(verdict) or verdict.message
  end,
  request = function(verdict, _, specific)
    specific.decision = verdicts.permission(verdict)
    specific.decision.decisionClassification = nil
  end,
  block = function(verdict, wire)
    if verdict.behavior == "deny" then
      wire.decision, wire.reason = "block", verdicts.reason(verdict)
    end
  end,
  elicit = function(verdict, wire, specific)
    if verdict.behavior == "deny" then
      specific.action, specific.content = "decline", nil
      wire.decision, wire.reason = "block", verdicts.reason(verdict)
    end
  end,
}

--- The hook output that says a verdict for an event.
---@param name string
---@param verdict luagent.Verdict
---@return table
function M.write(name, verdict)
  if
    next(verdict --[[@as table]]) == nil
  then
    return {}
  end
  local decides = events[name].decides
  local wire = { systemMessage = verdict.system_message, suppressOutput = verdict.suppress_output }
  local specific = { additionalContext = verdict.context, updatedToolOutput = verdict.output }
  if verdict.common then wire = tables.merge(verdict.common, wire) end
  if verdict.specific then specific = tables.merge(verdict.specific, specific) end
  if decides == "permission" and verdict.behavior ~= "deny" then specific.updatedInput = verdict.updated_input end
  if verdict.behavior then decisions[decides](verdict, wire, specific) end
  if verdict.stop or (verdict.interrupt and decides ~= "request") then
    wire.continue, wire.stopReason = false, verdict.stop or verdicts.reason(verdict)
  end
  if next(specific) then
    specific.hookEventName, wire.hookSpecificOutput = name, specific
  end
  return wire
end

return M
