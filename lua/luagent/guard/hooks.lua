--- A script's hooks as stages. They run in order, where the CLI would run them side by side on the original input.
local errors = require "luagent.base.errors"
local events = require "luagent.claude.hook_events"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local names = require "luagent.base.names"
local pipeline = require "luagent.guard.pipeline"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"
local verdicts = require "luagent.claude.verdict"
local wire = require "luagent.claude.hook_wire"

local matchers = lazy "luagent.guard.matcher"
local tool_output = lazy "luagent.claude.tool_output"

local M = {}

local HOOK = typecheck.record("luagent.Hook", {
  { "run", "function", "Is given the event and a context, and returns nil or verdicts." },
  { "matcher", "string|function?", "Exact names, a regular expression, or a function of the event." },
  { "timeout", "luagent.Seconds?", "Then it is stopped, and has failed.", default = pipeline.DEFAULT_TIMEOUT },
  { "name", "string?", "For logs and the audit log." },
})

---@class luagent.HookStage: luagent.Stage
---@field timeout number
---@field names? string[] The only names that it matches, if that is known.

--- The hooks of one event.
---@class luagent.Chain
---@field stages luagent.HookStage[]
---@field timeout number The sum of their limits.
---@field names? string[] The only names that any of them matches, if that is known.

--- What a hook returned, as one value. Several values count as a list, so that no deny is lost behind another verdict.
---@param first any
---@param ... any
---@return any
local function one_answer(first, ...)
  if select("#", ...) == 0 then return first end
  local second = ...
  local is_nil_and_message = first == nil and second ~= nil and not verdicts.is(second)
  if is_nil_and_message then error(second, 0) end

  local all = { first }
  for position = 1, select("#", ...) do
    local more = select(position, ...)
    if type(more) == "table" then table.insert(all, more) end
  end
  if all[1] == nil then return nil end
  return all
end

--- After a tool has run, a replacement must be shaped like its output, and a deny can only replace that output.
---@param verdict luagent.Verdict
---@param event table As the CLI sent it.
---@return luagent.Verdict
local function with_fitted_output(verdict, event)
  local is_plain_deny = verdict.behavior == "deny" and not verdict.feedback
  if verdict.output == nil and not is_plain_deny then return verdict end
  local output = tool_output.fit(event.tool_name, event.tool_response, verdict.output or verdicts.reason(verdict))
  return verdicts.new(tables.merge(verdict, { output = output }))
end

---@param event_name string
---@param hook luagent.Hook
---@param path string Where it is in the options.
---@return luagent.HookStage
local function stage_of(event_name, hook, path)
  local stage = { name = hook.name or path, timeout = hook.timeout or HOOK.defaults.timeout }
  local run, matcher = hook.run, hook.matcher
  -- A matcher that is the script's own code runs as part of the hook, under its time limit.
  local own_test = type(matcher) == "function" and matcher or nil
  if not own_test then
    stage.applies, stage.names = matchers.compile(event_name, matcher --[[@as string?]])
  end

  function stage.run(event, ctx, case)
    if own_test and not own_test(event) then return nil end
    local answer = one_answer(run(event, ctx))
    if answer == nil then return nil end
    local verdict = wire.read(event_name, answer)
    if event_name == "PostToolUse" then return with_fitted_output(verdict, case.event) end
    return verdict
  end
  return stage
end

---@param given any
---@param path string
---@return luagent.Hook
local function checked_hook(given, path)
  if type(given) == "function" then return { run = given } end
  if type(given) == "table" and given.hooks then
    errors.raise("options", "%s has `hooks`; write { matcher = ..., run = FUNCTION } for each", path)
  end
  return typecheck.settings(given, HOOK.fields, path)
end

---@param event_name string
---@param hooks any One hook, or a list of them.
---@return luagent.Chain
local function chain_of(event_name, hooks)
  if not events[event_name] then
    errors.raise("options", "there is no hook event %s%s", event_name, names.suggest(event_name, events))
  end
  typecheck.check(hooks, "function|table", "hooks." .. event_name)
  if not json.is_list(hooks) then hooks = { hooks } end

  local chain = { stages = {}, timeout = 0, names = {} }
  local some_hook_takes_any_name = false
  for position, given in ipairs(hooks) do
    local path = ("hooks.%s[%d]"):format(event_name, position)
    local stage = stage_of(event_name, checked_hook(given, path), path)
    table.insert(chain.stages, stage)
    chain.timeout = chain.timeout + stage.timeout
    chain.names = tables.join(chain.names, stage.names)
    if not stage.names then some_hook_takes_any_name = true end
  end
  -- The names of FileChanged are the files that the CLI watches, so they are needed in any case.
  if some_hook_takes_any_name and event_name ~= "FileChanged" then chain.names = nil end
  return chain
end

--- The chain of each event that has hooks. Raises an `options` error for a hook that could never fire.
---@param hooks? table
---@return table<string, luagent.Chain>
function M.compile(hooks)
  local chains = {}
  for event_name, list in pairs(hooks or {}) do
    local chain = chain_of(event_name, list)
    if chain.stages[1] then chains[event_name] = chain end
  end
  return chains
end

return M
