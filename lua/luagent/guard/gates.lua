--- The gates: the stages that judge a call's final input, after the hooks. They are the policy, the lists of tools that
--- no CLI enforces for us, and the dry run.
local builtin = require "luagent.claude.tools"
local errors = require "luagent.base.errors"
local lazy = require "luagent.base.lazy"
local pipeline = require "luagent.guard.pipeline"
local policies = require "luagent.policy"
local tables = require "luagent.base.tables"
local verdicts = require "luagent.claude.verdict"

local dry_run = lazy "luagent.guard.dry_run"
local presets = lazy "luagent.policy.presets"

local M = {}

--- Where the calls are made.
---@class luagent.GatePlace
---@field root string
---@field home? string
---@field remote boolean

--- The lists of tools in the options that need a gate, as the CLI would not enforce them.
---@class luagent.EnforcedLists
---@field allowed_tools? boolean Under bypassPermissions, deny what `allowed_tools` lacks.
---@field left_out_tools? boolean Deny what `tools` lacks, and what `disallowed_tools` has.

---@class luagent.Gates
---@field options luagent.Options
---@field place luagent.GatePlace
---@field stages luagent.Stage[]
---@field unprompted table<string, luagent.Policy> By permission mode: what the CLI runs without a prompt.
local Gates = {}
Gates.__index = Gates

--- Gives a decision and its reason, and whether the call could not be understood.
---@alias luagent.Judge fun(event: table, ctx: table): luagent.Decision, string?, boolean?

---@param name string
---@param judge luagent.Judge
---@return luagent.Stage
local function gate(name, judge)
  local function run(event, ctx, case)
    local decision, reason, is_unclear = judge(event, ctx)
    if is_unclear and case.prompt_is_over then decision = "deny" end
    if decision == "pass" then return nil end
    return verdicts.new { behavior = decision, message = reason }
  end
  return { name = name, title = "the " .. name, run = run, timeout = pipeline.DEFAULT_TIMEOUT }
end

---@param name string
---@param policy luagent.Policy
---@return luagent.Stage
local function policy_gate(name, policy)
  return gate(name, function(event, ctx) return policy:check(event.tool_name, event.tool_input, ctx) end)
end

--- The rules that the options give the CLI to run without a prompt.
---@param options luagent.Options
---@return string[]
local function preapproved(options)
  local rules = tables.join(options.allowed_tools)
  local skills = options.skills == "all" and { "*" } or options.skills or {}
  for _, name in
    ipairs(skills --[[@as string[] ]])
  do
    table.insert(rules, builtin.rule(builtin.SKILL, name))
  end
  return rules
end

--- Under bypassPermissions, denies what `allowed_tools` does not have.
---@param allowed luagent.Policy
---@return luagent.Stage
local function complete_list_gate(allowed)
  return gate("allowed_tools", function(event, ctx)
    if event.permission_mode ~= "bypassPermissions" then return "pass" end
    local decision, reason = allowed:check(event.tool_name, event.tool_input, ctx)
    if decision ~= "deny" then return "pass" end
    return "deny", "under bypassPermissions, allowed_tools is the complete list: " .. reason
  end)
end

--- Denies what `tools` leaves out and what `disallowed_tools` has, as a CLI of ours would itself.
---@param options luagent.Options
---@return luagent.Stage
local function left_out_gate(options)
  local denials = tables.join(options.disallowed_tools)
  if options.tools and not options.tools.preset then
    local is_offered = {}
    for _, name in ipairs(options.tools) do
      is_offered[builtin.aliases[name] or name] = true
    end
    table.insert(denials, function(name) return not is_offered[name] and not builtin.is_mcp(name) end)
  end
  return policy_gate("disallowed_tools", policies.new { deny = denials })
end

--- Rewrites a search so that it leaves out what the policy does not let the agent read.
---@param policy luagent.Policy
---@return luagent.Stage
local function search_stage(policy)
  return {
    name = "policy",
    title = "the policy",
    off_trail = true,
    timeout = pipeline.DEFAULT_TIMEOUT,
    applies = function(event) return event.tool_name == builtin.SEARCH end,
    run = function(event, ctx) return verdicts.new { updated_input = policy:narrow_search(event.tool_input, ctx) } end,
  }
end

---@param options luagent.Options
---@param place luagent.GatePlace
---@param enforce luagent.EnforcedLists
---@return luagent.Gates
function M.new(options, place, enforce)
  local policy = options.policy
  local allowed = enforce.allowed_tools and policies.new { allow = preapproved(options) }
  local needs_files = options.dry_run or policy and policy.has_paths or allowed and allowed.has_paths
  if place.remote and needs_files then
    errors.raise(
      "options",
      "dry_run and rules on paths need the files that the CLI sees, and `command` runs it elsewhere"
    )
  end

  local stages = {}
  if policy then table.insert(stages, policy_gate("policy", policy)) end
  if allowed then table.insert(stages, complete_list_gate(allowed)) end
  if enforce.left_out_tools then table.insert(stages, left_out_gate(options)) end
  if options.dry_run then
    table.insert(stages, gate("dry_run", function(event, ctx) return dry_run(event, ctx, options.on_dry_run) end))
  end
  if policy then table.insert(stages, search_stage(policy)) end
  return setmetatable({ options = options, place = place, stages = stages, unprompted = {} }, Gates)
end

--- The context in which a policy judges a call.
---@param event table
---@param ctx table
---@return table
function Gates:context(event, ctx)
  local caller =
    { cwd = event.cwd, session_id = event.session_id, agent_id = event.agent_id, agent_type = event.agent_type }
  return tables.merge(ctx, self.place, caller)
end

--- What the gates alone say of an input. It goes on the case's trail, but not into its verdict.
---@param case luagent.GuardCase
---@param judged { input: table, event?: table, prompt_is_over?: boolean } `event` takes the place of the case's.
---@return luagent.Verdict
function Gates:judge(case, judged)
  local event = judged.event or case.event
  return pipeline.run(self.stages, {
    event = event,
    ctx = self:context(event, case.ctx),
    report = case.report,
    trail = case.trail,
    verdict = verdicts.new {},
    input = judged.input ~= event.tool_input and judged.input or nil,
    prompt_is_over = judged.prompt_is_over,
  })
end

--- Whether the CLI would run a call without a prompt, had we not made it prompt for every call.
---@param event table
---@param input table
---@param ctx table
---@return boolean
function Gates:would_not_prompt(event, input, ctx)
  local mode = event.permission_mode or "default"
  if mode == "bypassPermissions" then return true end
  if not self.unprompted[mode] then
    local allow = tables.join(presets.read_only.allow, preapproved(self.options))
    if mode == "acceptEdits" then table.insert(allow, builtin.rule(builtin.EDIT, "**")) end
    self.unprompted[mode] = policies.new { allow = allow }
  end
  return self.unprompted[mode]:check(event.tool_name, input, self:context(event, ctx)) ~= "deny"
end

--- The CLI runs a skill's inline commands, and reads the files that text mentions, without a tool call. These settings
--- keep it from doing so behind the gates' back.
---@return table
function Gates:required_settings()
  local settings = { disableSkillShellExecution = true }
  local unreadable = self.options.policy and self.options.policy:unreadable(self.place) or {}
  if unreadable[1] then settings.permissions = { deny = unreadable } end
  return settings
end

--- Settings by which the CLI's sandbox enforces the policy's denials of editing.
---@return table
function Gates:sandbox_settings()
  local unwritable = self.options.policy and self.options.policy:unwritable(self.place) or {}
  if not unwritable[1] then return {} end
  return { sandbox = { filesystem = { denyWrite = unwritable } } }
end

return M
