--- Checks a script's options, and fills in the defaults.
local definitions = require "luagent.options.definitions"
local errors = require "luagent.base.errors"
local names = require "luagent.base.names"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"

require "luagent.options.shapes" -- declares the types that the definitions name

local M = {}

--- Options that every session gets unless it has its own: how `luagent --mock` reaches a script's queries.
---@type luagent.Options
M.ambient = {}

---@type table<string, luagent.OptionSpec>
M.by_name = {}

local defaults = {}
for _, option in ipairs(definitions) do
  M.by_name[option.name] = option
  defaults[option.name] = option.default
end

-- What to write in place of an option of another SDK, where its spelling gives no hint of ours.
local REPLACEMENTS = {
  additional_directories = "add_dirs",
  path_to_claude_code_executable = "cli_path",
  continue = "continue_conversation",
  max_thinking_tokens = "thinking",
  query_timeout = "idle_timeout",
  append_system_prompt = "system_prompt = { append = ... }",
}

-- The pairs of options that cannot both be given.
local CONFLICTS = {
  { "output_schema", "output_format", why = "they say the same thing" },
  { "can_use_tool", "permission_prompt_tool_name", why = "only one can answer permission prompts" },
  { "on_question", "permission_prompt_tool_name", why = "only one can answer permission prompts" },
  { "policy", "permission_prompt_tool_name", why = "that tool could rewrite a call after the policy has judged it" },
  { "resume", "continue_conversation", why = "they name different conversations" },
  { "record", "replay", why = "a replay runs no CLI" },
  { "user", "command", why = "have the command change the user" },
}

-- The options that mean nothing without another.
local DEPENDENCIES = {
  { option = "supported_dialog_kinds", needs_one_of = { "on_user_dialog" } },
  { option = "ask_when_auto_mode_cannot_check", needs_one_of = { "can_use_tool" } },
  { option = "fork_session", needs_one_of = { "resume", "continue_conversation" } },
  { option = "resume_session_at", needs_one_of = { "resume" } },
  { option = "resume_drops_turn", needs_one_of = { "resume_session_at" } },
}

--- The end of the error for an unknown option, which says what may have been meant.
---@param name any
---@return string
local function hint_for(name)
  local replacement = REPLACEMENTS[names.snake(tostring(name))]
  if replacement then return "; use " .. replacement end
  return names.suggest(name, M.by_name)
end

--- Raises `options` for an unknown name, or a value of the wrong type.
---@param name any
---@param value any
local function check_option(name, value)
  local option = M.by_name[name]
  if not option then errors.raise("options", "there is no option %s%s", name, hint_for(name)) end
  if name == "mcp_servers" and type(value) == "table" and value[1] then
    errors.raise("options", "mcp_servers has each server under its name: write { NAME = server }")
  end
  typecheck.check(value, option.type, name)
end

---@param options table
---@param option_names string[]
---@return boolean
local function has_any(options, option_names)
  for _, name in ipairs(option_names) do
    if options[name] then return true end
  end
  return false
end

--- Raises `options` for options that are each valid, but not together.
---@param options table
local function check_together(options)
  for _, conflict in ipairs(CONFLICTS) do
    local first, second = table.unpack(conflict)
    if options[first] and options[second] then
      errors.raise("options", "%s and %s cannot both be given: %s", first, second, conflict.why)
    end
  end
  for _, dependency in ipairs(DEPENDENCIES) do
    if options[dependency.option] and not has_any(options, dependency.needs_one_of) then
      errors.raise("options", "%s needs %s", dependency.option, table.concat(dependency.needs_one_of, " or "))
    end
  end
  if options.model and options.fallback_model == options.model then
    errors.raise("options", "fallback_model must differ from model")
  end
  local resumes = options.resume or options.continue_conversation
  if options.session_id and resumes and not options.fork_session then
    errors.raise("options", "session_id names a new conversation: to resume under it, add fork_session")
  end
end

--- A checked copy of the options, with the defaults.
---@param given? luagent.Options
---@return luagent.Options
function M.resolve(given)
  given = given or {}
  typecheck.check(given, "table", "options")
  for name, value in pairs(given) do
    check_option(name, value)
  end
  local options = tables.merge(defaults, M.ambient, given)
  check_together(options)
  return options
end

return M
