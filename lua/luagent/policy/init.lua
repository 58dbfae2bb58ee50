--- `agent.policy`: rules that see every tool call.
local exports = require "luagent.policy.exports"
local files = require "luagent.system.files"
local judge = require("luagent.policy.judge").judge
local lazy = require "luagent.base.lazy"
local paths = require "luagent.system.paths"
local rules = require "luagent.policy.rules"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"

local builtin = lazy "luagent.claude.tools"
local presets = lazy "luagent.policy.presets"

---@alias luagent.Decision "allow"|"ask"|"deny"|"pass"
---@alias luagent.PolicyRule string|fun(tool_name: string, input: table, ctx: table): any

---@class luagent.Policy
---@field settings luagent.PolicySettings
---@field allow luagent.Rules
---@field ask luagent.Rules
---@field deny luagent.Rules
---@field default "deny"|"ask"|"pass"
---@field root? string
---@field has_paths boolean
---@field restricts boolean Some rule could be broken by a part of a command.
local Policy = { __name = "luagent.Policy" }
Policy.__index = Policy

local SETTINGS = typecheck.record("luagent.PolicySettings", {
  { "allow", "luagent.PolicyRule[]?", "Calls that run without a prompt.", check = "any[]" },
  { "ask", "luagent.PolicyRule[]?", "Calls that need approval, even if a rule allows them.", check = "any[]" },
  { "deny", "luagent.PolicyRule[]?", "Calls that never run.", check = "any[]" },
  {
    "default",
    "'deny'|'ask'|'pass'?",
    'For a call that no rule decides: "deny" if there is an allow list, else "pass".',
  },
  { "root", "string?", "Where relative paths in rules start; by default, the folder that the run started in." },
})

---@param settings luagent.PolicySettings
---@return luagent.Policy
local function new(settings)
  settings = typecheck.settings(settings, SETTINGS.fields, "the policy")
  local self = setmetatable({ settings = settings, root = settings.root and files.absolute(settings.root) }, Policy)
  self.default, self.has_paths, self.restricts = settings.default or settings.allow and "deny" or "pass", false, false
  for _, name in ipairs { "allow", "ask", "deny" } do
    local list = rules.compile(settings[name], name)
    self[name], self.has_paths = list, self.has_paths or list.path_rules[1] ~= nil
    self.restricts = self.restricts
      or self.has_paths
      or list.strict and (list.has_commands or list.tools.Edit or list.tools.Read) ~= nil
  end
  return self
end

---@param policy luagent.Policy
---@param ctx? table
---@return table
local function situate(policy, ctx)
  ctx = tables.merge(ctx)
  local root = files.absolute(policy.root or ctx.root or ctx.cwd or ".")
  ctx.cwd, ctx.home = paths.normal(files.absolute(ctx.cwd or root)), ctx.home or os.getenv "HOME" or "/"
  ctx.root = not ctx.remote and paths.real(root) or paths.normal(root)
  return ctx
end

--- What the policy says about a call, and why. It runs nothing.
---@param tool_name string
---@param input? table
---@param ctx? { cwd?: string, root?: string, home?: string } Functions in the policy get this too.
---@return luagent.Decision
---@return string reason
---@return boolean? unclear It asks because it cannot judge the call.
function Policy:check(tool_name, input, ctx)
  typecheck.check(tool_name, "string", "the tool's name")
  return judge(self, builtin.aliases[tool_name] or tool_name, input or {}, situate(self, ctx))
end

--- A new policy with more rules, or another default or root.
---@param more? luagent.PolicySettings
---@return luagent.Policy
function Policy:with(more)
  local settings =
    tables.merge(self.settings, { default = self.default }, typecheck.settings(more, SETTINGS.fields, "the policy"))
  for _, name in ipairs { "allow", "ask", "deny" } do
    settings[name] = tables.join(self.settings[name], (more or {})[name])
  end
  return new(settings)
end

--- The input of a Grep call, changed to leave out the files that may not be read; nil if there are none.
---@param input table
---@param ctx table
---@return table?
function Policy:narrow_search(input, ctx) return exports.narrow_search(self, input, situate(self, ctx)) end

--- Its denials of reading, as rules for the CLI's settings: the CLI also reads files without a tool call.
---@param ctx table
---@return string[]
function Policy:unreadable(ctx) return exports.unreadable(self, situate(self, ctx)) end

--- Its denials of editing, as paths for the CLI's sandbox.
---@param ctx table
---@return string[]
function Policy:unwritable(ctx) return exports.unwritable(self, situate(self, ctx)) end

local M = { new = new }

--- Lets an agent look and change nothing. It has no network, and reads only under the root. `more` may allow some edits.
---@param more? luagent.PolicySettings
---@return luagent.Policy
function M.read_only(more)
  local added = new(more or {}).allow
  local writes = false
  for name, tool in pairs(builtin.tools) do
    writes = writes or tool.writes ~= nil and (added.accesses[name] or added.tools[name]) ~= nil
  end
  return new({ allow = presets.read_only.allow, deny = (writes and presets.confined or presets.read_only).deny }):with(
    more
  )
end

--- Lets an agent read, edit and move files in one folder, and nowhere else.
---@param folder? string By default, the folder that the run started in.
---@param more? luagent.PolicySettings
---@return luagent.Policy
function M.confined(folder, more)
  typecheck.check(folder or ".", "string", "the folder")
  return new(presets.confined):with(tables.merge(more, { root = folder }))
end

return M
