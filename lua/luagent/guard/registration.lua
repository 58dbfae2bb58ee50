--- What the CLI must be told so that a guard sees all that it needs to.
local events = require "luagent.claude.hook_events"
local pipeline = require "luagent.guard.pipeline"
local tables = require "luagent.base.tables"

local M = {}

-- The CLI's own limit on a hook is this much later than ours. It only matters if the host is stuck in a C function.
local BACKSTOP_SECONDS = 10

local LONGEST_TIMEOUT = 1000000

-- When the CLI's limit on a PostToolUse hook passes, it gives the model the output that the hook might have replaced.
-- So that hook gets the longest limit that the CLI takes.
local NO_LIMIT = 2000000

-- The CLI watches for these events only if a settings file has a hook for them.
local NEED_A_SETTINGS_HOOK = { "FileChanged", "CwdChanged" }

--- How one event must reach a guard.
---@class luagent.Need
---@field timeout integer
---@field matcher? string Unset if every name matters.

--- The events at which the guard has work of its own, beyond the script's hooks.
---@param guard luagent.Guard
---@return table<string, true>
local function own_events(guard)
  local own = {}
  -- What SessionStart hooks say reaches the CLI with the first prompt.
  if guard.chains.SessionStart then own.UserPromptSubmit = true end
  if guard.resuming or guard.gates or guard.audit then own.PreToolUse = true end
  return own
end

---@param event_name string
---@param chain? luagent.Chain
---@return string?
local function matcher_for(event_name, chain)
  -- A reused process reports /clear as SessionEnd and SessionStart. The CLI's matcher would miss them, so we match these
  -- events ourselves.
  if event_name:find "^Session" then return nil end
  if not (chain and chain.names and chain.names[1]) then return nil end
  return table.concat(chain.names, "|")
end

--- The events that must reach a guard.
---@param guard luagent.Guard
---@return table<string, luagent.Need>
function M.needs(guard)
  local own = own_events(guard)
  -- Each gate, the audit log and `on_error` may take the default time.
  local own_seconds = pipeline.DEFAULT_TIMEOUT * (2 + (guard.gates and #guard.gates.stages or 0))
  local needs = {}
  for name in pairs(tables.merge(guard.chains, own)) do
    local chain = guard.chains[name]
    local seconds = BACKSTOP_SECONDS + (chain and chain.timeout or 0) + (own[name] and own_seconds or 0)
    needs[name] = { timeout = math.ceil(math.min(seconds, LONGEST_TIMEOUT)) }
    if not own[name] then needs[name].matcher = matcher_for(name, chain) end
  end
  return needs
end

--- The `hooks` of the initialize request: one callback for each event. Nil if there are none.
---@param guard luagent.Guard
---@return table?
function M.hooks(guard)
  local hooks = {}
  for name, need in pairs(M.needs(guard)) do
    local entry = tables.merge(need, { hookCallbackIds = { name } })
    if name == "PostToolUse" then entry.timeout = NO_LIMIT end
    if events[name].gate then entry.onFailure = "block" end
    hooks[name] = { entry }
  end
  -- The CLI would race PermissionRequest hooks against can_use_tool, so we run them ourselves, before it.
  local gets_prompts = guard:answers_prompts() and guard.options.permission_prompts ~= "none"
  if gets_prompts then hooks.PermissionRequest = nil end
  return next(hooks) and hooks or nil
end

--- The settings without which the CLI could skip a guard.
---@param guard luagent.Guard
---@return table
function M.settings(guard)
  local settings = guard.gates and guard.gates:required_settings() or {}
  if M.hooks(guard) then settings.env = { CLAUDE_CODE_SIMPLE = "0" } end
  local needs = M.needs(guard)
  for _, name in ipairs(NEED_A_SETTINGS_HOOK) do
    if needs[name] then
      settings.hooks = settings.hooks or {}
      settings.hooks[name] = { { matcher = needs[name].matcher, hooks = { { type = "command", command = "true" } } } }
    end
  end
  return settings
end

return M
