--- Checks a script's options, and fills in the defaults.
local definitions = require "luagent.options.definitions"
local errors = require "luagent.base.errors"
local names = require "luagent.base.names"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"

require "luagent.options.shapes"

local M = {}

--- Options that every session gets unless it has its own: how `luagent --mock` reaches a script's queries.
---@type luagent.Options
M.ambient = {}

---@type table<string, luagent.OptionSpec>
M.by_name = {}
local defaults = {}
for _, option in ipairs(definitions) do
  M.by_name[option.name], defaults[option.name] = option, option.default
end

-- Names from other SDKs whose spelling gives no hint of ours.
local elsewhere = {
  additional_directories = "add_dirs",
  path_to_claude_code_executable = "cli_path",
  continue = "continue_conversation",
  max_thinking_tokens = "thinking",
  query_timeout = "idle_timeout",
  append_system_prompt = "system_prompt = { append = ... }",
}

--- Each is { option, other option, why they cannot both be given }.
local clashes = {
  { "output_schema", "output_format", "they say the same thing" },
  { "can_use_tool", "permission_prompt_tool_name", "only one can answer permission prompts" },
  { "on_question", "permission_prompt_tool_name", "only one can answer permission prompts" },
  { "policy", "permission_prompt_tool_name", "that tool could rewrite a call after the policy has judged it" },
  { "resume", "continue_conversation", "they name different conversations" },
  { "record", "replay", "a replay runs no CLI" },
  { "user", "command", "have the command change the user" },
}

--- Each is { option, the options of which it needs one }.
local needs = {
  { "supported_dialog_kinds", "on_user_dialog" },
  { "ask_when_auto_mode_cannot_check", "can_use_tool" },
  { "fork_session", "resume", "continue_conversation" },
  { "resume_session_at", "resume" },
  { "resume_drops_turn", "resume_session_at" },
}

---@param options table
local function check_together(options)
  for _, clash in ipairs(clashes) do
    if options[clash[1]] and options[clash[2]] then
      errors.raise("options", "%s and %s cannot both be given: %s", table.unpack(clash))
    end
  end
  for _, need in ipairs(needs) do
    if options[need[1]] and not (options[need[2]] or options[need[3]]) then
      errors.raise("options", "%s needs %s", need[1], table.concat(need, " or ", 2))
    end
  end
  if options.model and options.fallback_model == options.model then
    errors.raise("options", "fallback_model must differ from model")
  end
  if options.session_id and (options.resume or options.continue_conversation) and not options.fork_session then
    errors.raise("options", "session_id names a new conversation: to resume under it, add fork_session")
  end
end

--- A checked copy of the options, with the defaults.
---@param given? luagent.Options
---@return luagent.Options
function M.resolve(given)
  typecheck.check(given or {}, "table", "options")
  for name, value in pairs(given or {}) do
    local option = M.by_name[name]
    if not option then
      local ours = elsewhere[names.snake(tostring(name))]
      errors.raise(
        "options",
        "there is no option %s%s",
        name,
        ours and "; use " .. ours or names.suggest(name, M.by_name)
      )
    end
    if name == "mcp_servers" and type(value) == "table" and value[1] then
      errors.raise("options", "mcp_servers has each server under its name: write { NAME = server }")
    end
    typecheck.check(value, option.type, name)
  end
  local options = tables.merge(defaults, M.ambient, given)
  check_together(options)
  return options
end

return M
