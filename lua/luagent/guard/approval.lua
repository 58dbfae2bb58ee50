--- The approval stage: `can_use_tool` or `on_question` answers a call that would prompt a person.
local builtin = require "luagent.claude.tools"
local json = require "luagent.base.json"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"
local verdicts = require "luagent.claude.verdict"

local M = {}

---@param on_question luagent.OnQuestion
---@param input table
---@param ctx table
---@return luagent.Verdict
local function answer_questions(on_question, input, ctx)
  local answers = {}
  for _, question in ipairs(input.questions) do
    -- The questions go back to the CLI with the answers, so the callback must not be able to change them.
    local answer = on_question(json.copy(question), ctx)
    if answer ~= nil then typecheck.check(answer, "string|string[]", "the answer of on_question") end
    if type(answer) == "table" then answer = table.concat(answer, ", ") end
    answers[question.question] = answer
  end
  return verdicts.make.allow { updated_input = tables.merge(input, { answers = answers }) }
end

--- Raises unless what `can_use_tool` returned is an allow or a deny that can be sent.
---@param answer any
---@return luagent.Verdict
local function checked_answer(answer)
  local verdict = verdicts.coerce(answer)
  if verdict and (verdict.behavior == "allow" or verdict.behavior == "deny") then
    if verdict.updated_input then json.encode(verdict.updated_input) end
    return verdict
  end
  local shown = type(answer) == "table" and "a table that decides nothing" or tostring(answer)
  error(("it returned %s; return agent.allow() or agent.deny()"):format(shown), 0)
end

---@param ctx table
---@return luagent.Verdict
local function nobody_to_ask(ctx)
  local ending = ctx.decision_reason and ": " .. ctx.decision_reason or "."
  return verdicts.make.deny("This needs approval, and there is nobody to ask" .. ending)
end

--- It has no time limit, since it may be waiting for a person.
---@param options luagent.Options
---@return luagent.Stage
function M.stage(options)
  local function run(event, ctx)
    if event.tool_name == builtin.QUESTION and options.on_question then
      return answer_questions(options.on_question, event.tool_input, ctx)
    end
    if not options.can_use_tool then return nobody_to_ask(ctx) end
    return checked_answer(options.can_use_tool(event.tool_name, event.tool_input, ctx))
  end
  return { name = "can_use_tool", run = run }
end

return M
