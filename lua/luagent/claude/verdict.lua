--- Verdicts: what a callback answers. They mean the same everywhere; hooks/wire.lua says it in each event's way.
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local names = require "luagent.base.names"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"

local M = {}

local getmetatable, setmetatable, next, type = getmetatable, setmetatable, next, type

---@class luagent.Verdict
---@field behavior? "allow"|"deny"|"ask"|"defer"
---@field message? string The reason, which the model is shown.
---@field interrupt? boolean
---@field feedback? boolean A deny that came from `block`.
---@field updated_input? table
---@field updated_permissions? table[]
---@field classification? string
---@field stop? string
---@field context? string
---@field output? any
---@field system_message? string
---@field suppress_output? boolean
---@field common? table Other fields of the wire form.
---@field specific? table Other fields of its hookSpecificOutput.
local Verdict = {}

---@param fields table
---@return luagent.Verdict
function M.new(fields) return setmetatable(fields, Verdict) end

---@param value any
---@return boolean
function M.is(value) return getmetatable(value) == Verdict end

typecheck.named["luagent.PermissionUpdate"] = {
  camel = true,
  fields = {
    type = "'addRules'|'replaceRules'|'removeRules'|'setMode'|'addDirectories'|'removeDirectories'",
    destination = "'session'|'localSettings'|'projectSettings'|'userSettings'|'cliArg'?",
    rules = "luagent.PermissionRule[]?",
    behavior = "'allow'|'deny'|'ask'?",
    mode = "string?",
    directories = "string[]?",
  },
}
typecheck.named["luagent.PermissionRule"] =
  { camel = true, fields = { tool_name = "string", rule_content = "string?" } }

local allow_fields = {
  message = "string?",
  updated_input = "luagent.Object?",
  updated_permissions = "luagent.PermissionUpdate[]?",
  classification = "'user_temporary'|'user_permanent'?",
}
local deny_fields = { message = "string?", interrupt = "boolean?" }

---@param update table
---@return table
local function wire_update(update)
  local rules = update.rules and json.array(tables.map(update.rules, names.camel_keys))
  return tables.merge({ destination = "session" }, update, { rules = rules })
end

---@param behavior string
---@param details any
---@param fields table<string, string>
---@return luagent.Verdict
local function decide(behavior, details, fields)
  if details == nil or type(details) == "string" then
    return setmetatable({ behavior = behavior, message = details }, Verdict)
  end
  local verdict =
    M.new(tables.merge(typecheck.settings(details, fields, "agent." .. behavior), { behavior = behavior }))
  local updates = verdict.updated_permissions
  verdict.updated_permissions = updates and updates[1] and tables.map(updates, wire_update)
  return verdict
end

--- The constructors that the package exports.
---@class luagent.verdicts
local make = {}
M.make = make

--- The tool may run: with the input it asked about, unless `updated_input` is given.
---@param details? { updated_input?: table, updated_permissions?: luagent.PermissionUpdate[], classification?: "user_temporary"|"user_permanent" }
---@return luagent.Verdict
---@nodiscard
function make.allow(details) return decide("allow", details, allow_fields) end

--- Refuses. The model is shown `message`; `interrupt` also ends the turn.
---@param details? string|{ message?: string, interrupt?: boolean }
---@return luagent.Verdict
---@nodiscard
function make.deny(details) return decide("deny", details, deny_fields) end

--- Hands the decision to `can_use_tool`, even for a tool that is pre-approved.
---@param reason? string
---@return luagent.Verdict
---@nodiscard
function make.ask_user(reason) return decide("ask", reason, { message = "string?" }) end

--- Ends the turn with the call undecided, for `agent.resume_deferred`.
---@param reason? string
---@return luagent.Verdict
---@nodiscard
function make.defer(reason) return decide("defer", reason, { message = "string?" }) end

--- Objects to what is about to happen: a prompt is dropped, a stopping agent goes on, a finished tool's
--- result gets the reason added.
---@param reason? string
---@return luagent.Verdict
---@nodiscard
function make.block(reason) return M.new(tables.merge(make.deny(reason), { feedback = true })) end

---@param field string
---@param expression string
---@param name string
---@param value any
---@return luagent.Verdict
local function single(field, expression, name, value)
  typecheck.check(value, expression, "the argument of agent." .. name)
  return M.new { [field] = value }
end

--- Replaces the tool's input, and decides nothing.
---@param input table
---@return luagent.Verdict
---@nodiscard
function make.update_input(input) return single("updated_input", "luagent.Object", "update_input", input) end

--- Ends the turn.
---@param reason? string
---@return luagent.Verdict
---@nodiscard
function make.stop(reason) return single("stop", "string", "stop", reason or "Stopped by a hook") end

--- Adds text that the model reads.
---@param text string
---@return luagent.Verdict
---@nodiscard
function make.add_context(text) return single("context", "string", "add_context", text) end

--- Replaces what the model gets from a tool: with text, or with a table shaped like `event.tool_response`.
---@param output string|table
---@return luagent.Verdict
---@nodiscard
function make.replace_output(output) return single("output", "string|table", "replace_output", output) end

--- Adds a notice for the person, which the model does not read.
---@param text string
---@return luagent.Verdict
---@nodiscard
function make.system_message(text) return single("system_message", "string", "system_message", text) end

--- Keeps the hook's own output out of the transcript.
---@return luagent.Verdict
---@nodiscard
function make.suppress_output() return M.new { suppress_output = true } end

local ranks = { allow = 1, ask = 2, defer = 3, deny = 4 }
local joins = {
  context = function(a, b) return a .. "\n\n" .. b end,
  system_message = function(a, b) return a .. "\n" .. b end,
  updated_permissions = tables.join,
  common = tables.merge,
  specific = tables.merge,
}
local of_decision = tables.set "behavior message feedback classification"

--- Adds a verdict to those so far. Deny beats defer beats ask beats allow; a later input or output replaces
--- an earlier one; texts add up.
---@param total luagent.Verdict
---@param verdict luagent.Verdict
function M.add(total, verdict)
  local wins = verdict.behavior and ranks[verdict.behavior] > (ranks[total.behavior] or 0)
  if wins then total.message = nil end
  for field, value in next, verdict do
    if wins or not of_decision[field] then
      total[field] = total[field] and joins[field] and joins[field](total[field], value) or value
    end
  end
end

--- A verdict as it is; one made from a table whose `behavior` is "allow" or "deny", with snake_case or
--- camelCase keys; otherwise nil. An allow with a key that means nothing, and may be a slip, is nil.
---@param value any
---@return luagent.Verdict?
function M.coerce(value)
  if getmetatable(value) == Verdict then return value end
  if type(value) ~= "table" or (value.behavior ~= "allow" and value.behavior ~= "deny") then return nil end
  local details = {}
  for key, member in pairs(value) do
    details[names.snake(tostring(key))] = member
  end
  details.classification = details.decision_classification
  details.behavior, details.tool_use_id, details.decision_classification = nil, nil, nil
  if value.behavior == "deny" then
    return make.deny {
      message = details.message and errors.text(details.message),
      interrupt = details.interrupt == true or nil,
    }
  end
  local ok, verdict = pcall(make.allow, details)
  return ok and verdict or nil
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

--- The reason of a refusal. The CLI takes one without a reason for a broken answer.
---@param verdict luagent.Verdict
---@return string
function M.reason(verdict) return verdict.message ~= "" and verdict.message or "Permission denied" end

return M
