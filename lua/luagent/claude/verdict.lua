--- Verdicts: what a hook or `can_use_tool` answers. A verdict means the same wherever it is returned. hook_wire.lua
--- writes it in the form that each hook event expects.
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local names = require "luagent.base.names"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"

local M = {}

-- Verdicts are made and added for every tool call, and a local is faster than a global.
local getmetatable = getmetatable
local next = next
local setmetatable = setmetatable
local type = type

M.DEFAULT_STOP_REASON = "Stopped by a hook"

--- What a hook or `can_use_tool` answers. Make one with `agent.allow`, `agent.deny` and the like.
---@class luagent.Verdict
---@field behavior? "allow"|"deny"|"ask"|"defer" The decision, if the verdict makes one.
---@field message? string The reason, which the model is shown.
---@field interrupt? boolean The deny also ends the turn.
---@field feedback? boolean Internal. The deny came from `block`, so a finished tool's output is kept.
---@field updated_input? table The input that the tool gets in place of the model's.
---@field updated_permissions? table[] Changes to the permission rules, in the form that the CLI is sent.
---@field classification? string Whether a person allowed the call once or for good.
---@field stop? string Ends the turn, for this reason.
---@field context? string More text for the model to read.
---@field output? any What the model gets in place of the tool's output.
---@field system_message? string A notice for the person, which the model does not read.
---@field suppress_output? boolean Keeps the hook's own output out of the transcript.
---@field common? table Internal. Other top-level fields of the wire form.
---@field specific? table Internal. Other fields of the wire form's hookSpecificOutput.
local Verdict = {}

--- Makes a table a verdict, without checking it.
---@param fields table
---@return luagent.Verdict
function M.new(fields) return setmetatable(fields, Verdict) end

---@param value any
---@return boolean
function M.is(value) return getmetatable(value) == Verdict end

typecheck.record("luagent.PermissionUpdate", {
  {
    "type",
    "'addRules'|'replaceRules'|'removeRules'|'setMode'|'addDirectories'|'removeDirectories'",
    "The kind of change.",
  },
  {
    "destination",
    "'session'|'localSettings'|'projectSettings'|'userSettings'|'cliArg'?",
    "Where the change is kept. If left out, it lasts for the session.",
  },
  { "rules", "luagent.PermissionRule[]?", "The rules to add, replace or remove." },
  { "behavior", "'allow'|'deny'|'ask'?", "The list that those rules belong to." },
  { "mode", "string?", "The permission mode, for `setMode`." },
  { "directories", "string[]?", "The working folders to add or remove." },
})
typecheck.named["luagent.PermissionUpdate"].camel = true

typecheck.record("luagent.PermissionRule", {
  { "tool_name", "string", "The tool that the rule is about." },
  { "rule_content", "string?", "What would be between the rule's parentheses, such as `git diff *`." },
})
typecheck.named["luagent.PermissionRule"].camel = true

-- The details that each decision takes.
local DETAIL_FIELDS = {
  allow = {
    message = "string?",
    updated_input = "luagent.Object?",
    updated_permissions = "luagent.PermissionUpdate[]?",
    classification = "'user_temporary'|'user_permanent'?",
  },
  deny = { message = "string?", interrupt = "boolean?" },
  ask = { message = "string?" },
  defer = { message = "string?" },
}

--- A permission update in the form that the CLI is sent.
---@param update table
---@return table
local function to_wire_update(update)
  local wire = tables.merge({ destination = "session" }, update)
  if update.rules then wire.rules = json.array(tables.map(update.rules, names.camel_keys)) end
  return wire
end

---@param behavior "allow"|"deny"|"ask"|"defer"
---@param details any Nil, a message, or a table of DETAIL_FIELDS.
---@return luagent.Verdict
local function new_decision(behavior, details)
  if details == nil or type(details) == "string" then
    return setmetatable({ behavior = behavior, message = details }, Verdict)
  end
  typecheck.settings(details, DETAIL_FIELDS[behavior], "agent." .. behavior)
  local verdict = M.new(tables.merge(details, { behavior = behavior }))

  local updates = verdict.updated_permissions
  if updates and updates[1] then
    verdict.updated_permissions = tables.map(updates, to_wire_update)
  else
    verdict.updated_permissions = nil
  end
  return verdict
end

--- The constructors that the package exports.
---@class luagent.verdicts
local make = {}
M.make = make

--- Lets the tool run, with the input that the model gave unless `updated_input` replaces it. `updated_permissions`
--- changes the rules for later calls. `classification` tells the CLI whether a person allowed it once or for good.
---@param details? { updated_input?: table, updated_permissions?: luagent.PermissionUpdate[], classification?: "user_temporary"|"user_permanent" }
---@return luagent.Verdict
---@nodiscard
function make.allow(details) return new_decision("allow", details) end

--- Refuses a tool call, or whatever else the event is about. The model is shown the message. `interrupt` also ends
--- the turn.
---@param details? string|{ message?: string, interrupt?: boolean } The message alone, or in a table.
---@return luagent.Verdict
---@nodiscard
function make.deny(details) return new_decision("deny", details) end

--- Hands the decision to `can_use_tool`, even for a tool that is pre-approved.
---@param reason? string Why the call needs approval.
---@return luagent.Verdict
---@nodiscard
function make.ask_user(reason) return new_decision("ask", reason) end

--- Ends the turn with the call undecided. `agent.resume_deferred` decides it later.
---@param reason? string Why the call has to wait.
---@return luagent.Verdict
---@nodiscard
function make.defer(reason) return new_decision("defer", reason) end

--- Objects to what is about to happen: a prompt is dropped, a stopping agent goes on, a finished tool's
--- result gets the reason added.
---@param reason? string What is wrong, or what the agent still has to do.
---@return luagent.Verdict
---@nodiscard
function make.block(reason)
  local verdict = make.deny(reason)
  verdict.feedback = true
  return verdict
end

--- Replaces the tool's input, without allowing or denying the call.
---@param input table The whole new input, not only the fields that change.
---@return luagent.Verdict
---@nodiscard
function make.update_input(input)
  typecheck.check(input, "luagent.Object", "the argument of agent.update_input")
  return M.new { updated_input = input }
end

--- Ends the turn.
---@param reason? string Why it ends. The default is "Stopped by a hook".
---@return luagent.Verdict
---@nodiscard
function make.stop(reason)
  reason = reason or M.DEFAULT_STOP_REASON
  typecheck.check(reason, "string", "the argument of agent.stop")
  return M.new { stop = reason }
end

--- Adds text to the conversation for the model to read.
---@param text string
---@return luagent.Verdict
---@nodiscard
function make.add_context(text)
  typecheck.check(text, "string", "the argument of agent.add_context")
  return M.new { context = text }
end

--- Replaces what the model gets from a tool.
---@param output string|table Text, or a table shaped like `event.tool_response`.
---@return luagent.Verdict
---@nodiscard
function make.replace_output(output)
  typecheck.check(output, "string|table", "the argument of agent.replace_output")
  return M.new { output = output }
end

--- Adds a notice for the person, which the model does not read.
---@param text string
---@return luagent.Verdict
---@nodiscard
function make.system_message(text)
  typecheck.check(text, "string", "the argument of agent.system_message")
  return M.new { system_message = text }
end

--- Keeps the hook's own output out of the transcript.
---@return luagent.Verdict
---@nodiscard
function make.suppress_output() return M.new { suppress_output = true } end

-- Of two decisions, the one with the higher rank wins.
local RANKS = { allow = 1, ask = 2, defer = 3, deny = 4 }

-- The fields that belong to a decision. They are taken only from a verdict whose decision wins.
local DECISION_FIELDS = tables.set "behavior message feedback classification"

-- How a field is combined when two verdicts have it. For any other field, the later value replaces the earlier.
local COMBINERS = {
  context = function(earlier, later) return earlier .. "\n\n" .. later end,
  system_message = function(earlier, later) return earlier .. "\n" .. later end,
  updated_permissions = tables.join,
  common = tables.merge,
  specific = tables.merge,
}

--- Adds a verdict to those so far. Deny beats defer beats ask beats allow; a later input or output replaces
--- an earlier one; texts add up.
---@param total luagent.Verdict Is changed in place.
---@param verdict luagent.Verdict
function M.add(total, verdict)
  local wins = verdict.behavior and RANKS[verdict.behavior] > (RANKS[total.behavior] or 0)
  if wins then total.message = nil end
  for field, value in next, verdict do
    local combine = COMBINERS[field]
    if combine and total[field] then
      total[field] = combine(total[field], value)
    elseif wins or not DECISION_FIELDS[field] then
      total[field] = value
    end
  end
end

--- The details for `allow` or `deny` in a plain table, whose keys may be in snake_case or camelCase.
---@param answer table
---@return table
local function details_of(answer)
  local details = {}
  for key, value in pairs(answer) do
    details[names.snake(tostring(key))] = value
  end
  details.classification = details.decision_classification or details.classification
  details.decision_classification = nil
  details.behavior = nil
  details.tool_use_id = nil
  return details
end

--- Turns a plain table whose `behavior` is "allow" or "deny" into a verdict. Its keys may be in snake_case or
--- camelCase. A verdict is returned as it is.
---@param value any
---@return luagent.Verdict? verdict Nil for anything else, and for an allow with an unknown key, which may be a typo.
function M.coerce(value)
  if getmetatable(value) == Verdict then return value end
  if type(value) ~= "table" then return nil end

  if value.behavior == "deny" then
    local details = details_of(value)
    return make.deny {
      message = details.message and errors.text(details.message),
      interrupt = details.interrupt == true or nil,
    }
  end
  if value.behavior == "allow" then
    local ok, verdict = pcall(make.allow, details_of(value))
    if ok then return verdict end
  end
  return nil
end

--- The wire form of an allow or a deny, as `can_use_tool` and PermissionRequest give it.
---@param verdict luagent.Verdict
---@return table
function M.permission(verdict)
  if verdict.behavior ~= "allow" then
    return { behavior = "deny", message = M.reason(verdict), interrupt = verdict.interrupt }
  end
  return {
    behavior = "allow",
    updatedInput = verdict.updated_input,
    updatedPermissions = verdict.updated_permissions,
    decisionClassification = verdict.classification,
  }
end

--- The reason for a deny. It is never empty, since the CLI treats a deny without a reason as a broken answer.
---@param verdict luagent.Verdict
---@return string
function M.reason(verdict)
  local message = verdict.message
  if message and message ~= "" then return message end
  return "Permission denied"
end

return M
