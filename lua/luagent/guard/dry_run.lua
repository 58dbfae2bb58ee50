--- The dry run: what is not known to be read-only is blocked, and shown.
local files = require "luagent.system.files"
local log = require "luagent.base.log"
local preview = require "luagent.claude.preview"

local harmless = require("luagent.policy").new(require("luagent.policy.presets").changes_nothing)

---@param on_dry_run? luagent.OnDryRun
---@param tool_name string
---@param input table
---@param ctx table
---@return luagent.Decision, string?
return function(on_dry_run, tool_name, input, ctx)
  if harmless:check(tool_name, input, ctx) ~= "deny" and not input.dangerouslyDisableSandbox then return "pass" end
  local shown = preview.full(tool_name, input, ctx.cwd or files.absolute ".")
  if on_dry_run then
    on_dry_run(tool_name, input, shown)
  else
    log.warn("dry run: %s", shown)
  end
  return "deny", "This is a dry run, so the call was shown to the user and not carried out. Go on as if it had worked."
end
