--- The guards that judge a call's final input, after the hooks: the policy, the complete list of tools under
--- bypassPermissions, and the dry run.
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local new_policy = require("luagent.policy").new
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local verdicts = require "luagent.claude.verdict"

local dry_run = lazy "luagent.guard.dry_run"
local presets = lazy "luagent.policy.presets"

local M = {}

M.TIMEOUT = 30

---@class luagent.Gates
---@field options luagent.Options
---@field report luagent.Report
---@field place { root: string, home?: string, remote?: boolean }
---@field list { name: string, judge: fun(event: table, input: table, ctx: table): luagent.Decision, string?, boolean? }[]
---@field unasked? table<string, luagent.Policy> By mode.
local Gates = {}
Gates.__index = Gates

---@param options luagent.Options
---@return string[]
local function preapproved(options)
  local skills = type(options.skills) == "table" and options.skills or options.skills and { "*" } or {}
  return tables.join(
    options.allowed_tools,
    tables.map(skills --[[@as string[] ]], function(name) return ("Skill(%s)"):format(name) end)
  )
end

---@param options luagent.Options
---@param report luagent.Report
---@param place table
---@param complete? boolean Whether `allowed_tools` may become the complete list.
---@return luagent.Gates
function M.new(options, report, place, complete)
  local self = setmetatable({ options = options, report = report, place = place, list = {} }, Gates)
  local listed = complete and new_policy { allow = preapproved(options) }
  if
    options.command and (options.dry_run or options.policy and options.policy.has_paths or listed and listed.has_paths)
  then
    errors.raise(
      "options",
      "dry_run and rules on paths need the files that the CLI sees, and `command` runs it elsewhere"
    )
  end
  if options.policy then
    self:add("policy", function(event, input, ctx) return options.policy:check(event.tool_name, input, ctx) end)
  end
  if listed then
    self:add("allowed_tools", function(event, input, ctx)
      if event.permission_mode ~= "bypassPermissions" then return "pass" end
      local decision, reason = listed:check(event.tool_name, input, ctx)
      return decision == "deny" and "deny" or "pass",
        "under bypassPermissions, allowed_tools is the complete list: " .. reason
    end)
  end
  return self
end

---@param name string
---@param judge fun(event: table, input: table, ctx: table): luagent.Decision, string?, boolean?
function Gates:add(name, judge) table.insert(self.list, { name = name, judge = judge }) end

---@param event table
---@param ctx table
---@return table
function Gates:context(event, ctx)
  local called =
    { cwd = event.cwd, session_id = event.session_id, agent_id = event.agent_id, agent_type = event.agent_type }
  return tables.merge(ctx, self.place, called)
end

--- Judges an input. Whatever fails denies.
---@param event table A PreToolUse event.
---@param input table
---@param ctx table
---@param trail? table[]
---@param answered? boolean The prompt is over, so what cannot be judged cannot be asked about.
---@return luagent.Verdict
function Gates:judge(event, input, ctx, trail, answered)
  local total = verdicts.new {}
  local function consult(name, judge)
    local attempt = task.attempt_watched(M.TIMEOUT, judge, event, json.copy(input), ctx)
    local decision, reason = "deny", ("Blocked, because the %s failed."):format(name)
    if attempt.ok then
      local unclear
      decision, reason, unclear = attempt:await()
      if unclear and answered then decision = "deny" end
    else
      self.report(name, attempt.error, attempt.traceback)
    end
    local verdict = decision ~= "pass" and verdicts.new { behavior = decision, message = reason } or nil
    if trail then
      table.insert(
        trail,
        { guard = name, verdict = verdict, failure = not attempt.ok and errors.text(attempt.error) or nil }
      )
    end
    if verdict then verdicts.add(total, verdict) end
  end
  ctx = self:context(event, ctx)
  for _, gate in ipairs(self.list) do
    if total.behavior ~= "deny" then consult(gate.name, gate.judge) end
  end
  if self.options.dry_run and total.behavior ~= "deny" then
    consult("dry_run", function() return dry_run(self.options.on_dry_run, event.tool_name, json.copy(input), ctx) end)
  end
  if event.tool_name == "Grep" and self.options.policy and total.behavior ~= "deny" then
    total.updated_input = self.options.policy:narrow_search(input, ctx)
  end
  return total
end

--- Whether the CLI would have let a call run without asking, for when we have made it ask about every call.
---@param event table
---@param input table
---@param ctx table
---@return boolean
function Gates:would_not_ask(event, input, ctx)
  local mode = event.permission_mode or "default"
  if mode == "bypassPermissions" then return true end
  self.unasked = self.unasked or {}
  self.unasked[mode] = self.unasked[mode]
    or new_policy {
      allow = tables.join(
        presets.read_only.allow,
        preapproved(self.options),
        { mode == "acceptEdits" and "Edit(**)" or nil }
      ),
    }
  return self.unasked[mode]:check(event.tool_name, input, self:context(event, ctx)) ~= "deny"
end

--- The CLI runs a skill's inline commands, and reads the files that text mentions, without a tool call.
---@return table
function Gates:required_settings()
  local unreadable = self.options.policy and self.options.policy:unreadable(self.place) or {}
  return { disableSkillShellExecution = true, permissions = unreadable[1] and { deny = unreadable } }
end

return M
