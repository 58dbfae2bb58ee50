--- Asks the model the least that can be asked, in the way that a pool's jobs reach it. If that fails too, so would they.
local errors = require "luagent.base.errors"
local prompts = require "luagent.claude.prompt"
local queries = require "luagent.session.query"
local resolve = require("luagent.options").resolve
local settings = require "luagent.options.settings"
local tables = require "luagent.base.tables"
local PROMPT = require("luagent.claude.probe").PROMPT

local M = {}

local TIMEOUT = 90

-- The options that say how to reach the model.
local KEPT = tables.set [[model fallback_model betas cwd env cli_path executable_args command user mock start_timeout
  setting_sources managed_settings project_config_root]]

---@param options luagent.Options
---@return luagent.Options
local function probe_options(options)
  local kept = {}
  for name in pairs(KEPT) do
    kept[name] = options[name]
  end
  local own_settings = settings.table_or_file("settings", options.settings or {}, options.cwd)
  return resolve(tables.merge(kept, {
    settings = tables.merge(own_settings, { disableAllHooks = true }),
    env = tables.merge({ CLAUDE_CODE_MAX_RETRIES = "1" }, options.env),
    system_prompt = "Answer in one word.",
    tools = {},
    strict_mcp_config = true,
    persist_session = false,
    timeout = TIMEOUT,
  }))
end

--- Returns whether the API failed the probe.
---@param options luagent.Options The pool's.
---@param ledger luagent.Ledger Is charged for it.
---@return boolean
function M.fails(options, ledger)
  local session <close> = queries.start(probe_options(options), { ledger = ledger })
  local stream = session:submit { frame = prompts.frame(PROMPT) }
  local ok, err = pcall(stream.wait, stream)
  return not ok and (errors.is(err, "api") or errors.is(err, "auth") or errors.is(err, "timeout"))
end

return M
