--- Decides one tool call. The first of these that applies is the decision:
---
--- 1. A deny rule matches the call, or any of its effects: "deny".
--- 2. The CLI needs the tool to work at all, and no ask rule names it: "pass".
--- 3. It cannot be told whether the call keeps to the rules: "deny" if that is the policy's default, else "ask".
--- 4. An ask rule matches the call, or any of its effects: "ask".
--- 5. The allow rules do not cover every effect: the policy's default.
--- 6. The command would leave the sandbox: "ask".
--- 7. Otherwise: "allow".
local allowing = require "luagent.policy.allowing"
local calls = require "luagent.policy.calls"
local forbidding = require "luagent.policy.forbidding"

local M = {}

--- Why the call's command line cannot be understood, if it cannot.
---@param call luagent.JudgedCall
---@return string?
local function why_not_understood(call)
  for _, effect in ipairs(call.effects) do
    if effect.why then return "the command cannot be judged, as " .. effect.why end
  end
  return nil
end

--- Whether a command line that cannot be analysed is in doubt. It is not if a rule spells out that exact line. Otherwise
--- it is, unless no rule restricts commands and the line is either allowed whatever it is, or left to the CLI.
---@param policy luagent.Policy
---@param allowance luagent.Allowance
---@return boolean
local function must_understand(policy, allowance)
  if allowance.is_for_exact_line then return false end
  if policy.restricts_commands then return true end
  if allowance.is_for_any_input then return false end
  return allowance.allowed_by ~= nil or policy.default ~= "pass"
end

---@param policy luagent.Policy
---@param tool_name string
---@param input table
---@param ctx luagent.PolicyPlace
---@return luagent.Decision decision
---@return string reason
---@return boolean? unclear It asks because it cannot judge the call.
function M.judge(policy, tool_name, input, ctx)
  local call = calls.new(tool_name, input, ctx)

  local denied, may_be_denied = forbidding.check(policy.deny, call)
  if denied then return "deny", ("%s is denied by the rule %s"):format(denied.subject, denied.rule.text) end

  local asked, may_be_asked = forbidding.check(policy.ask, call)
  if call.tool.plumbing and not asked then return "pass", tool_name .. " is the CLI's own" end
  local why_ask = asked and ("%s needs approval by the rule %s"):format(asked.subject, asked.rule.text)

  local allowance = allowing.check(policy.allow, call)

  local possible = may_be_denied or may_be_asked
  local doubt
  if possible then
    doubt = ("%s may turn out to meet the rule %s"):format(possible.subject, possible.rule.text)
  elseif must_understand(policy, allowance) then
    doubt = why_not_understood(call)
  end
  if doubt and policy.default == "deny" then return "deny", doubt end
  if doubt then return "ask", why_ask or doubt, true end

  if why_ask then return "ask", why_ask end
  if not allowance.allowed_by then return policy.default, ("no rule allows %s"):format(allowance.uncovered) end
  if input.dangerouslyDisableSandbox then return "ask", "the command would leave the sandbox" end
  return "allow", "allowed by " .. allowance.allowed_by
end

return M
