--- The hooks of one event, run in order. The CLI would run them side by side on the original input.
local errors = require "luagent.base.errors"
local events = require "luagent.claude.hook_events"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local names = require "luagent.base.names"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local typecheck = require "luagent.base.typecheck"
local verdicts = require "luagent.claude.verdict"
local wire = require "luagent.claude.hook_wire"

local matchers = lazy "luagent.guard.matcher"
local tool_output = lazy "luagent.claude.tool_output"

local M = {}

M.DEFAULT_TIMEOUT = 30

local WITHHELD = "[The output was withheld because a hook failed.]"
local HOOK = typecheck.record("luagent.Hook", {
  { "run", "function", "Is given the event and a context, and returns nil or verdicts." },
  { "matcher", "string|function?", "Exact names, a regular expression, or a function of the event." },
  { "timeout", "luagent.Seconds?", "Then it is stopped, and has failed.", default = M.DEFAULT_TIMEOUT },
  { "name", "string?", "For logs and the audit log." },
})

---@class luagent.ChainLink
---@field name string
---@field run function
---@field timeout number
---@field matches? fun(event: table): any
---@field names? string[] The only names that it matches, if that is known.
---@field scripted boolean The matcher is the script's own code.

---@class luagent.Chain
---@field event string
---@field links luagent.ChainLink[]
---@field timeout number The sum of its hooks' limits.
---@field names? string[] The only names that it fires for, if that is known.

--- Told of each callback that failed.
---@alias luagent.Report fun(who: string, err: any, traceback: string?)

---@param event string
---@param hooks any
---@return luagent.Chain
local function compile_event(event, hooks)
  if not events[event] then
    errors.raise("options", "there is no hook event %s%s", event, names.suggest(event, events))
  end
  typecheck.check(hooks, "function|table", "hooks." .. event)
  if not json.is_list(hooks) then hooks = { hooks } end
  local chain = { event = event, links = {}, timeout = 0, names = {} }
  for i, hook in ipairs(hooks) do
    local path = ("hooks.%s[%d]"):format(event, i)
    if type(hook) == "table" and hook.hooks then
      errors.raise("options", "%s has `hooks`; write { matcher = ..., run = FUNCTION } for each", path)
    end
    hook = typecheck.settings(type(hook) == "function" and { run = hook } or hook, HOOK.fields, path)
    local matches, only = matchers.compile(event, hook.matcher)
    local timeout = hook.timeout or M.DEFAULT_TIMEOUT
    chain.links[i] = {
      name = hook.name or path,
      run = hook.run,
      timeout = timeout,
      matches = matches,
      names = only,
      scripted = matches == hook.matcher,
    }
    chain.timeout = chain.timeout + timeout
    chain.names = (event == "FileChanged" or chain.names and only) and tables.join(chain.names, only) or nil
  end
  return chain
end

--- Raises an `options` error for a hook that could never fire.
---@param hooks? table
---@return table<string, luagent.Chain>
function M.compile(hooks)
  local chains = {}
  for event, list in pairs(hooks or {}) do
    local chain = compile_event(event, list)
    chains[event] = chain.links[1] and chain
  end
  return chains
end

--- Several values count as a list of them, so that no deny is lost behind another verdict.
---@param first any
---@return any
local function one_answer(first, ...)
  if select("#", ...) == 0 then return first end
  if first == nil and ... ~= nil and not verdicts.is(...) then error(..., 0) end
  local all = { first }
  for i = 1, select("#", ...) do
    local more = select(i, ...)
    all[#all + 1] = type(more) == "table" and more or nil
  end
  return all[1] ~= nil and all or nil
end

---@param link luagent.ChainLink
---@param name string
---@param event table
---@param ctx table
---@param original any The tool's output as the CLI gave it.
---@return luagent.Verdict?
local function call(link, name, event, ctx, original)
  if link.matches and link.scripted and not link.matches(event) then return nil end
  local answer = one_answer(link.run(event, ctx))
  if answer == nil then return nil end
  local verdict = wire.read(name, answer)
  if name == "PostToolUse" and (verdict.output ~= nil or verdict.behavior == "deny" and not verdict.feedback) then
    local output = tool_output.fit(event.tool_name, original, verdict.output or verdicts.reason(verdict))
    return verdicts.new(tables.merge(verdict, { output = output }))
  end
  return verdict
end

--- What stands in for the answer of something that failed.
---@param name string
---@param event table
---@param who string
---@return luagent.Verdict?
function M.fallback(name, event, who)
  if events[name].gate then return verdicts.make.deny(("Blocked, because %s failed."):format(who)) end
  if name ~= "PostToolUse" then return nil end
  return verdicts.new { output = tool_output.as_text(event.tool_name, event.tool_response, WITHHELD) }
end

--- Runs the hooks that match, each on its own copy of the event as rewritten so far.
---@param chain luagent.Chain
---@param event table
---@param ctx table
---@param report luagent.Report
---@param trail? table[] Is told what each hook said.
---@return luagent.Verdict
function M.run(chain, event, ctx, report, trail)
  local name, links, total = chain.event, chain.links, verdicts.new { behavior = nil, message = nil }
  for i = 1, #links do
    local link = links[i]
    if link.scripted or not link.matches or link.matches(event) then
      local own = json.copy(event)
      if total.updated_input then own.tool_input = json.copy(total.updated_input) end
      if total.output then own.tool_response = json.copy(total.output) end
      local attempt = task.attempt_watched(link.timeout, call, link, name, own, ctx, event.tool_response)
      local verdict = attempt.ok and attempt.value or nil
      if not attempt.ok then
        report(link.name, attempt.error, attempt.traceback)
        verdict = M.fallback(name, event, link.name)
      end
      if trail then
        trail[#trail + 1] =
          { guard = link.name, verdict = verdict, failure = not attempt.ok and errors.text(attempt.error) or nil }
      end
      if verdict then verdicts.add(total, verdict) end
      if total.stop and events[name].gate then verdicts.add(total, verdicts.make.deny(total.stop)) end
      if total.behavior == "deny" and events[name].gate then break end
    end
  end
  return total
end

return M
