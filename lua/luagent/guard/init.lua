--- Answers the CLI's hook and permission requests from a script's options. It knows no session, so the same
--- object serves a script, a command hook and a spec.
local chains = require "luagent.guard.hooks"
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local events = require "luagent.claude.hook_events"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local log = require "luagent.base.log"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local verdicts = require "luagent.claude.verdict"
local wire = require "luagent.claude.hook_wire"

local approval = lazy "luagent.guard.approval"
local audit_logs = lazy "luagent.guard.audit"
local builtin = lazy "luagent.claude.tools"
local files = lazy "luagent.system.files"
local gates = lazy "luagent.guard.gates"
local messages = lazy "luagent.claude.message"
local policies = lazy "luagent.policy"

local M = {}

local approve ---@type function? Loaded when it is first needed.

-- The CLI's own limit is only a backstop, for a hook that is stuck inside a C function.
local BACKSTOP_SECONDS = 10

-- The longest limit that the CLI takes. When its limit on a PostToolUse hook passes, it gives the model the output
-- that the hook might have replaced; so that limit must never pass, however long the host is stuck or stopped.
local NO_LIMIT = 2000000

---@class luagent.Need
---@field timeout integer
---@field matcher? string

---@class luagent.Guard
---@field options luagent.Options
---@field chains table<string, luagent.Chain>
---@field gates? luagent.Gates
---@field audit? luagent.Audit
---@field report luagent.Report
---@field contested? fun(event: table): boolean Whether hooks that are not ours may rewrite a call after we have judged it.
---@field asked table<string, { event: table, input: table, behavior?: string, forced?: boolean }> Calls that may prompt, by id.
---@field opening? luagent.Verdict What SessionStart hooks said at the start, which goes with the first prompt.
---@field resuming? { tool_use_id: string, verdict: luagent.Verdict, seen?: boolean } The answer to a deferred call.
local Guard = {}
Guard.__index = Guard

---@param options luagent.Options
---@return luagent.Report
function M.reporter(options)
  return function(who, err, traceback)
    local failure = { callback = who, message = errors.text(err), error = err, traceback = traceback }
    if options.on_error and task.attempt_watched(chains.DEFAULT_TIMEOUT, options.on_error, failure).ok then return end
    log.error("%s failed: %s%s", who, failure.message, traceback and "\n" .. traceback or "")
  end
end

---@param options luagent.Options Already resolved.
---@param gated? boolean Whether it needs gates even if the options ask for none.
---@return luagent.Guard
function M.new(options, gated)
  local self = setmetatable(
    { options = options, chains = chains.compile(options.hooks), report = M.reporter(options), asked = {} },
    Guard
  )
  local complete = options.allowed_tools
    and (options.permission_mode == "bypassPermissions" or options.allow_dangerously_skip_permissions)
  if options.policy or options.dry_run or complete or gated then
    local home = (options.env or {}).HOME
      or options.mock and options.mock.home
      or options.user and select(3, core.user(options.user))
      or nil
    local place = { root = files.absolute(options.cwd or "."), home = home, remote = options.command ~= nil }
    self.gates = gates.new(options, self.report, place, complete)
  end
  self.audit = options.audit and audit_logs.open(options.audit)
  return self
end

--- A guard that also refuses what `tools` and `disallowed_tools` leave out, for where no CLI of ours does that.
---@param options luagent.Options Already resolved.
---@return luagent.Guard
function M.standalone(options)
  local listed = options.tools and not options.tools.preset and options.tools --[[@as string[] ]]
  local self = M.new(options, (options.disallowed_tools or listed) and true)
  if not (options.disallowed_tools or listed) then return self end
  local aliases = builtin.aliases
  local exists = listed and tables.set(tables.map(listed, function(name) return aliases[name] or name end))
  local function left_out(tool) return exists and not exists[tool] and not tool:find "^mcp__" end
  local policy = policies.new { deny = tables.join(options.disallowed_tools, { left_out }) }
  self.gates:add("disallowed_tools", function(event, input, ctx) return policy:check(event.tool_name, input, ctx) end)
  return self
end

--- The events that must reach it, each with its time limit and, if only some names matter, those.
---@return table<string, luagent.Need>
function Guard:needs()
  local needed = { UserPromptSubmit = self.chains.SessionStart, PreToolUse = self.resuming or self.gates or self.audit }
  local needs = {}
  for name in pairs(tables.merge(self.chains, needed)) do
    local chain = self.chains[name] or { timeout = 0 }
    local ours = needed[name] and chains.DEFAULT_TIMEOUT * (2 + #(self.gates and self.gates.list or {})) or 0
    needs[name] = {
      -- A pool tells of a /clear as of a start and an end, so those are matched here.
      matcher = not needed[name] and not name:find "^Session" and chain.names and chain.names[1] and table.concat(
        chain.names,
        "|"
      ) or nil,
      timeout = math.ceil(math.min(chain.timeout + ours + BACKSTOP_SECONDS, 1e6)),
    }
  end
  return needs
end

--- The `hooks` of the initialize request: one callback for each event, which runs that event's chain.
---@return table?
function Guard:registration()
  local registration = {}
  for name, need in pairs(self:needs()) do
    if name == "PostToolUse" then need.timeout = NO_LIMIT end
    registration[name] =
      { tables.merge(need, { hookCallbackIds = { name }, onFailure = events[name].gate and "block" or nil }) }
  end
  -- The CLI would race this hook against can_use_tool, so `on_permission` runs it first.
  if self:answers_prompts() and self.options.permission_prompts ~= "none" then registration.PermissionRequest = nil end
  return next(registration) and registration or nil
end

--- Whether the CLI calls the script's hooks of an event for a tool.
---@param name string
---@param tool_name string
---@return boolean
function Guard:is_called_for(name, tool_name)
  local chain = self.chains[name]
  if not chain then return false end
  return not (chain.names and chain.names[1]) or tables.set(chain.names)[tool_name] == true
end

--- Whether the CLI should send us what would prompt a person.
---@return boolean
function Guard:answers_prompts()
  local options = self.options
  return not options.permission_prompt_tool_name
    and (options.can_use_tool or options.on_question or self.chains.PermissionRequest or self.gates) ~= nil
end

--- A script that counts on `can_use_tool` is told if commands or edits would never reach it.
function Guard:warn_if_unasked()
  local options = self.options
  if not options.can_use_tool or options.policy or options.dry_run or self.chains.PreToolUse then return end
  local why = options.permission_mode == "bypassPermissions" and "any tool under bypassPermissions" or nil
  for _, name in ipairs(options.allowed_tools or {}) do
    local known = builtin.tools[name] or {}
    why = why or (known.runs or known.writes) and name .. ", which allowed_tools approves" or nil
  end
  if why then log.warn("can_use_tool is not asked about %s; a PreToolUse hook or a policy sees every call", why) end
end

--- Settings without which the CLI could skip the guards.
---@return table
function Guard:required_settings()
  local needed = self.gates and self.gates:required_settings() or {}
  needed.env = self:registration() and { CLAUDE_CODE_SIMPLE = "0" }
  -- The CLI watches for these two only if a settings file has a hook for them.
  for _, name in ipairs { "FileChanged", "CwdChanged" } do
    local need = self:needs()[name]
    if need then
      needed.hooks = tables.merge(
        needed.hooks,
        { [name] = { { matcher = need.matcher, hooks = { { type = "command", command = "true" } } } } }
      )
    end
  end
  return needed
end

--- Settings by which the CLI's sandbox holds the policy's denials of editing.
---@return table
function Guard:sandbox_settings()
  local unwritable = self.options.policy and self.options.policy:unwritable(self.gates.place) or {}
  return { sandbox = unwritable[1] and { filesystem = { denyWrite = unwritable } } }
end

--- A command in a skill's text is judged as a call of its tool would be. Nobody can be asked about it.
---@param event table
---@param ctx table
---@param verdict luagent.Verdict
---@param trail? table[]
function Guard:decide_skill_command(event, ctx, verdict, trail)
  local call = tables.merge(event, { hook_event_name = "PreToolUse" })
  local judged = verdict.behavior ~= "deny" and self:decide(call, ctx, trail) or verdicts.new {}
  if judged.behavior == "deny" then
    verdicts.add(verdict, verdicts.make.deny(judged.message))
  elseif judged.behavior == "ask" or judged.behavior == "defer" or judged.updated_input then
    verdicts.add(verdict, verdicts.make.deny "A command in a skill's text cannot wait for approval, or be rewritten.")
  end
end

--- What follows the PreToolUse hooks.
---@param event table
---@param ctx table
---@param verdict luagent.Verdict
---@param trail? table[]
function Guard:decide_call(event, ctx, verdict, trail)
  local resuming = self.resuming and self.resuming.tool_use_id == ctx.tool_use_id and self.resuming
  if resuming then
    if verdict.behavior ~= "deny" then verdict.behavior = nil end
    verdicts.add(verdict, resuming.verdict)
    resuming.seen = true
    if trail then table.insert(trail, { guard = "resume_deferred", verdict = resuming.verdict }) end
  elseif self.resuming and not self.resuming.seen and verdict.behavior ~= "deny" then
    verdict.behavior = "defer" -- the verdict is for another call, so this one goes on waiting
  end
  if self.gates and verdict.behavior ~= "deny" then
    local judged = self.gates:judge(event, verdict.updated_input or event.tool_input, ctx, trail)
    if resuming and judged.behavior == "ask" then judged.behavior = nil end
    verdicts.add(verdict, judged)
  end
  if self.audit then self.audit:decided("before", event, ctx, verdict, trail or {}) end
  if not (self.gates or self.audit) or verdict.behavior == "deny" or verdict.behavior == "defer" then return end

  -- Only the permission prompt sees the input that other hooks leave, so then every call is decided there.
  local forced = self.gates and self.contested and self.contested(event)
  if forced or verdict.behavior ~= "allow" or event.tool_name == "AskUserQuestion" then
    self.asked[event.tool_use_id or ""] =
      { event = event, input = verdict.updated_input or event.tool_input, behavior = verdict.behavior, forced = forced }
  end
  if forced then verdict.behavior = "ask" end
end

--- A rewritten input meets the gates' denials again.
---@param event table
---@param ctx table
---@param verdict luagent.Verdict
---@param trail? table[]
function Guard:recheck(event, ctx, verdict, trail)
  if not (self.gates and verdict.updated_input and verdict.behavior == "allow") then return end
  local encode = json.encode
  local changed = encode(verdict.updated_input) ~= encode(event.tool_input)
  local judged = self.gates:judge(event, verdict.updated_input, ctx, trail, changed)
  verdicts.add(verdict, judged.behavior == "deny" and judged or verdicts.new { updated_input = judged.updated_input })
end

--- Runs an event's hooks, and all that follows them.
---@param event table
---@param ctx table
---@param trail? table[]
---@return luagent.Verdict
function Guard:decide(event, ctx, trail)
  local name = event.hook_event_name
  local chain = self.chains[name]
  trail = trail or self.audit and {}
  local verdict = chain and chains.run(chain, event, ctx, self.report, trail) or verdicts.new {}
  if name == "PreToolUse" then
    self:decide_call(event, ctx, verdict, trail)
  elseif name == "PreSkillShellCommand" then
    self:decide_skill_command(event, ctx, verdict, trail)
  elseif name == "PermissionRequest" then
    self:recheck(event, ctx, verdict, trail)
  elseif name == "UserPromptSubmit" and self.opening and verdict.behavior ~= "deny" then
    local opening = verdicts.new(tables.merge(self.opening))
    verdicts.add(opening, verdict)
    verdict, self.opening = opening, nil
  end
  return verdict
end

---@param name string
---@param event table
---@param fn function
---@return luagent.Verdict
function Guard:fail_closed(name, event, fn, ...)
  local ok, verdict = pcall(fn, ...)
  if ok then return verdict end
  if task.current().cancelled then error(verdict, 0) end
  self.report("the " .. name .. " guard", verdict)
  return chains.fallback(name, event, "a guard") or verdicts.new {}
end

--- The hook output for an event, whatever goes wrong.
---@param event table
---@param ctx table
---@return table output, luagent.Verdict verdict
function Guard:on_hook(event, ctx)
  local verdict = self:fail_closed(event.hook_event_name, event, self.decide, self, event, ctx)
  return wire.write(event.hook_event_name, verdict), verdict
end

--- The answer to a `can_use_tool` request, whatever goes wrong.
---@param request table
---@param ctx table
---@return table answer, luagent.Verdict verdict
function Guard:on_permission(request, ctx)
  approve = approve or approval
  local verdict = self:fail_closed("PermissionRequest", request, approve, self, request, ctx)
  verdict.interrupt = verdict.interrupt or verdict.stop ~= nil or nil
  return verdicts.permission(verdict), verdict
end

--- Is given each message with the results of tools.
---@param msg table
---@param ctx table
function Guard:on_outcome(msg, ctx)
  for _, result in ipairs(messages.blocks(msg, "tool_result")) do
    self.asked[result.tool_use_id or ""] = nil
  end
  if not self.audit then return end
  local ok, err = pcall(self.audit.finished, self.audit, msg, ctx)
  if not ok then self.report("audit", err) end
end

function Guard:close()
  local ok, err = pcall(function() return self.audit and self.audit:close() end)
  if not ok then self.report("audit", err) end
end

return M
