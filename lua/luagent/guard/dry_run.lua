--- The dry run: a call that is not known to be read-only is shown, and blocked.
local files = require "luagent.system.files"
local log = require "luagent.base.log"
local policies = require "luagent.policy"
local presets = require "luagent.policy.presets"
local preview = require "luagent.claude.preview"

local BLOCKED = "This is a dry run, so the call was shown to the user and not carried out. Go on as if it had worked."

local changes_nothing = policies.new(presets.changes_nothing)

---@param event table
---@param ctx table
---@param on_dry_run? luagent.OnDryRun
---@return luagent.Decision, string?
return function(event, ctx, on_dry_run)
  local tool_name, input = event.tool_name, event.tool_input
  local is_harmless = changes_nothing:check(tool_name, input, ctx) ~= "deny" and not input.dangerouslyDisableSandbox
  if is_harmless then return "pass" end

  local shown = preview.full(tool_name, input, ctx.cwd or files.absolute ".")
  if on_dry_run then
    on_dry_run(tool_name, input, shown)
  else
    log.warn("dry run: %s", shown)
  end
  return "deny", BLOCKED
end
