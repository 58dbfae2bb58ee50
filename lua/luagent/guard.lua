--- Answers the CLI's hook and permission requests from a script's options. It knows no session, so the same
--- object serves a script, a command hook and a spec.
local chains = require "luagent.hooks.chain"
local errors = require "luagent.errors"
local events = require "luagent.hooks.events"
local json = require "luagent.json"
local log = require "luagent.log"
local tables = require "luagent.tables"
local task = require "luagent.task"
local verdicts = require "luagent.verdict"
local wire = require "luagent.hooks.wire"

local M = {}

-- The CLI's own limit is only a backstop, for a hook that is stuck inside a C function.
local BACKSTOP_SECONDS = 10

---@class luagent.Guard
---@field options luagent.Options
---@field chains table<string, luagent.Chain>
---@field report luagent.Report
---@field opening? luagent.Verdict What SessionStart hooks said at the start, which goes with the first prompt.
---@field resuming? { tool_use_id: string, verdict: luagent.Verdict, seen?: boolean } The answer to a deferred call.
local Guard = {}
Guard.__index = Guard

---@param options luagent.Options
---@return luagent.Report
local function reporter(options)
  return function(who, err, traceback)
    local failure = { callback = who, message = errors.text(err), error = err, traceback = traceback }
    if options.on_error and task.attempt(chains.DEFAULT_TIMEOUT, true, options.on_error, failure).ok then return end
    log.error("%s failed: %s%s", who, failure.message, traceback and "\n" .. traceback or "")
  end
end

---@param options luagent.Options Already resolved.
---@return luagent.Guard
function M.new(options)
  return setmetatable({ options = options, chains = chains.compile(options.hooks), report = reporter(options) }, Guard)
end

--- The `hooks` of the initialize request: one callback for each event, which runs that event's chain.
---@return table?
function Guard:registration()
  local needed = { UserPromptSubmit = self.chains.SessionStart, PreToolUse = self.resuming }
  local registration = {}
  for name in pairs(tables.merge(self.chains, needed)) do
    local chain = self.chains[name] or { timeout = 0 }
    registration[name] = { {
      hookCallbackIds = { name },
      matcher = not needed[name] and chain.names and chain.names[1] and table.concat(chain.names, "|") or nil,
      timeout = math.ceil(math.min(chain.timeout + BACKSTOP_SECONDS, 1e6)),
      onFailure = events[name].gate and "block" or nil,
    } }
  end
  -- The CLI would race this hook against can_use_tool, so `on_permission` runs it first.
  if self:answers_prompts() and self.options.permission_prompts ~= "none" then registration.PermissionRequest = nil end
  return next(registration) and registration or nil
end

--- Whether the CLI should send us what would prompt a person.
---@return boolean
function Guard:answers_prompts()
  local options = self.options
  return not options.permission_prompt_tool_name and (options.can_use_tool or options.on_question or self.chains.PermissionRequest) ~= nil
end

--- Settings without which the CLI could skip the guards.
---@return table
function Guard:required_settings() return self:registration() and { env = { CLAUDE_CODE_SIMPLE = "0" } } or {} end

--- Runs an event's hooks.
---@param event table
---@param ctx table
---@return luagent.Verdict
function Guard:decide(event, ctx)
  local name = event.hook_event_name
  local chain, resuming = self.chains[name], self.resuming
  local verdict = chain and chains.run(chain, event, ctx, self.report) or verdicts.new {}
  if name == "UserPromptSubmit" and self.opening and verdict.behavior ~= "deny" then
    verdicts.add(self.opening, verdict)
    verdict, self.opening = self.opening, nil
  elseif name == "PreToolUse" and resuming and resuming.tool_use_id == event.tool_use_id then
    if verdict.behavior ~= "deny" then verdict.behavior = nil end
    verdicts.add(verdict, resuming.verdict)
    resuming.seen = true
  end
  return verdict
end

--- The hook output for an event, whatever goes wrong.
---@param event table
---@param ctx table
---@return table output, luagent.Verdict verdict
function Guard:on_hook(event, ctx)
  local name = event.hook_event_name
  local ok, verdict = pcall(self.decide, self, event, ctx)
  if not ok then
    if task.current().cancelled then error(verdict, 0) end
    self.report("the " .. name .. " guard", verdict)
    verdict = chains.fallback(name, event, "a guard") or verdicts.new {}
  end
  return wire.write(name, verdict), verdict
end

---@param options luagent.Options
---@param input table
---@param ctx table
---@return luagent.Verdict
local function ask_questions(options, input, ctx)
  local answers = {}
  for _, question in ipairs(input.questions) do
    local answer = options.on_question(json.copy(question), ctx)
    if answer ~= nil then require("luagent.typecheck").check(answer, "string|string[]", "the answer of on_question") end
    answers[question.question] = type(answer) == "table" and table.concat(answer, ", ") or answer
  end
  return verdicts.make.allow { updated_input = tables.merge(input, { answers = answers }) }
end

---@param options luagent.Options
---@param request table
---@param ctx table
---@return luagent.Verdict
local function ask_script(options, request, ctx)
  if request.tool_name == "AskUserQuestion" and options.on_question then return ask_questions(options, request.input, ctx) end
  if not options.can_use_tool then return verdicts.make.deny "This needs approval, and there is nobody to ask." end
  local answer = options.can_use_tool(request.tool_name, json.copy(request.input), ctx)
  local verdict = verdicts.coerce(answer)
  if not verdict or (verdict.behavior ~= "allow" and verdict.behavior ~= "deny") then
    error(("it returned %s; return agent.allow() or agent.deny()"):format(type(answer) == "table" and "a table that decides nothing" or tostring(answer)), 0)
  end
  json.encode(verdict.updated_input)
  return verdict
end

--- The answer to a `can_use_tool` request, whatever goes wrong.
---@param request table
---@param ctx table
---@return table answer, luagent.Verdict verdict
function Guard:on_permission(request, ctx)
  local verdict = verdicts.new {}
  if self.chains.PermissionRequest then
    local event = tables.merge(request, { hook_event_name = "PermissionRequest", tool_input = request.input })
    event.session_id, event.subtype, event.input = ctx.session and ctx.session.id, nil, nil
    verdict = select(2, self:on_hook(event, ctx))
  end
  if not verdict.behavior then
    request = tables.merge(request, { input = verdict.updated_input })
    local attempt = task.attempt(nil, false, ask_script, self.options, request, ctx)
    if not attempt.ok then self.report("can_use_tool", attempt.error, attempt.traceback) end
    verdicts.add(verdict, attempt.ok and attempt.values[1] or verdicts.make.deny "Blocked, because can_use_tool failed.")
  end
  verdict.interrupt = verdict.interrupt or verdict.stop ~= nil or nil
  return verdicts.permission(verdict), verdict
end

return M
