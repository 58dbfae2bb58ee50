--- The options that take more than a flag, a variable or a field to pass to the CLI. The others are routed by their rows in
--- options/definitions.lua.
local builtin = require "luagent.claude.tools"
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local names = require "luagent.base.names"
local own_hooks = require "luagent.claude.own_hooks"
local settings = require "luagent.options.settings"
local tables = require "luagent.base.tables"

local mcp_servers = lazy "luagent.options.mcp_servers"
local schema_for_cli = lazy "luagent.schema.for_cli"
local schemas = lazy "luagent.schema"

local M = {}

-- By the type of a system prompt: the field that it must have.
local SYSTEM_PROMPT_NEEDS = { file = "path", custom = "prompt" }

-- The members of an agent's definition that are lists, even when empty.
local AGENT_LISTS = { "tools", "disallowedTools", "skills", "mcpServers" }

--- Raises for a rule that the CLI would misread. It splits a list of rules at commas and spaces outside parentheses, and
--- does not count how deep those are.
---@param option string
---@param rules string[]
---@return string[] rules
function M.checked_rules(option, rules)
  builtin.check_rules(rules, option)
  for _, rule in ipairs(rules) do
    local _, inside = builtin.parse_rule(rule)
    local would_be_split = inside and inside:find "%)[^(]*[, ]"
    if would_be_split then errors.raise("options", "in %s, the CLI would not read %q as one rule", option, rule) end
  end
  return rules
end

--- By option.
---@type table<string, fun(launch: luagent.Launch, value: any, options: luagent.Options)>
local builders = {}
M.by_option = builders

function builders.thinking(launch, thinking)
  thinking = names.camel_keys(thinking)
  if thinking.type == "enabled" and thinking.budgetTokens then
    launch:flag("max-thinking-tokens", thinking.budgetTokens)
  else
    launch:flag("thinking", thinking.type == "disabled" and "disabled" or "adaptive")
  end
  launch:flag("thinking-display", thinking.type ~= "disabled" and thinking.display)
end

function builders.system_prompt(launch, prompt, options)
  local is_record = json.type(prompt) == "object" and next(prompt) ~= nil
  prompt = is_record and names.camel_keys(prompt) or { prompt = prompt }
  local needed = SYSTEM_PROMPT_NEEDS[prompt.type]
  if needed and not prompt[needed] then errors.raise("options", "system_prompt needs %s", needed) end
  ---@type any
  local text = prompt.path and files.read_text(files.absolute(prompt.path, options.cwd)) or prompt.prompt
  local request = launch.initialize
  request.systemPrompt = text and json.array(type(text) == "string" and { text } or tables.join(text))
  request.appendSystemPrompt = prompt.append
  request.systemPromptSnapshot = prompt.snapshot
  -- By default the CLI sends the system prompt that a conversation began with, whatever it is given later.
  local resumes = options.resume or options.continue_conversation
  if resumes and prompt.snapshot == nil then request.systemPromptSnapshot = false end
  request.excludeDynamicSections = prompt.excludeDynamicSections
end

function builders.output_schema(launch, schema)
  local validate, normal = schemas.compile(schema)
  local sent, loosened = schema_for_cli.for_cli(normal)
  launch.validate = validate
  launch.initialize.jsonSchema = sent
  if loosened then launch:own_hook("PreToolUse", own_hooks.OUTPUT, builtin.OUTPUT) end
end

function builders.output_format(launch, format, options) builders.output_schema(launch, format.schema, options) end

function builders.session_store(launch, _, options)
  if options.persist_session == false then
    errors.raise("options", "session_store copies the transcript, so it cannot go with persist_session = false")
  end
  launch:flag("session-mirror", true)
end

--- The CLI's own limit is on what one process spends.
---@param launch luagent.Launch
---@param options luagent.Options
local function budget_flag(launch, options)
  launch:flag("max-budget-usd", math.min(options.max_budget_usd or math.huge, options.run_budget_usd or math.huge))
end

function builders.max_budget_usd(launch, _, options) budget_flag(launch, options) end

function builders.run_budget_usd(launch, _, options)
  if not options.max_budget_usd then budget_flag(launch, options) end
end

function builders.task_budget(launch, budget) launch:flag("task-budget", budget.total) end

function builders.tools(launch, tools)
  launch:flag("tools", tools.preset and "default" or M.checked_rules("tools", tools))
end

function builders.allowed_tools(launch, rules)
  launch:flag("allowedTools", rules[1] and M.checked_rules("allowed_tools", rules))
end

function builders.tool_config(launch, config)
  launch.vars.CLAUDE_CODE_QUESTION_PREVIEW_FORMAT =
    names.camel_keys(names.camel_keys(config).askUserQuestion or {}).previewFormat
end

function builders.skills(launch, skills)
  if skills == "all" then return launch:flag("allowedTools", builtin.SKILL) end
  launch.initialize.skills = json.array(tables.join(skills))
  for _, skill in ipairs(skills) do
    if not skill:find "^[^%c%s(),*]+$" then errors.raise("options", "%q is not the name of a skill", skill) end
    launch:flag("allowedTools", builtin.rule(builtin.SKILL, skill))
  end
end

function builders.plugins(launch, plugins)
  if not plugins[1] then return end
  local function wire(plugin)
    return tables.merge({ type = "local" }, names.camel_keys(type(plugin) == "string" and { path = plugin } or plugin))
  end
  launch:send_confirmed("plugins", tables.map(plugins, wire), "plugins")
end

function builders.agents(launch, agents)
  launch.initialize.agents = {}
  for name, given in pairs(agents) do
    local definition = names.camel_keys(given)
    for _, key in ipairs(AGENT_LISTS) do
      definition[key] = definition[key] and json.array(tables.join(definition[key]))
    end
    launch.initialize.agents[name] = definition
  end
end

---@param tools? table
---@param disallowed? string[]
---@return boolean
local function lacks_read(tools, disallowed)
  local is_left_out = tools and not tools.preset and not tables.set(tools)[builtin.READ]
  return is_left_out or tables.set(disallowed or {})[builtin.READ] == true
end

--- Whether every agent of a session can use Read on the files in which the CLI saves long results.
---@param options luagent.Options
---@param config_folder string
---@return boolean
local function can_read_saved_results(options, config_folder)
  if lacks_read(options.tools, options.disallowed_tools) then return false end
  for _, definition in pairs(options.agents or {}) do
    if lacks_read(definition.tools, names.camel_keys(definition).disallowedTools) then return false end
  end
  local policy = options.policy
  if not policy then return true end
  local id = core.uuid()
  local saved = ("%s/projects/-/%s/tool-results/saved.txt"):format(config_folder, id)
  local ok, decision = pcall(policy.check, policy, builtin.READ, { file_path = saved }, { session_id = id })
  return ok and (decision == "allow" or decision == "pass")
end

function builders.mcp_servers(launch, servers, options)
  local ours, external = mcp_servers.split(mcp_servers.read(servers, options.cwd))
  if next(external) then launch:send_confirmed("mcpServers", external, "mcp_servers") end
  launch.servers = ours
  if not next(ours) then return end
  local request = launch.initialize
  launch.needs_whole_results = not can_read_saved_results(options, launch.environment.config_folder)
  request.sdkMcpServers = tables.keys(ours)
  request.sdkMcpServerConfigs = {}
  request.sdkMcpServerManifests = {}
  for name, server in pairs(ours) do
    request.sdkMcpServerConfigs[name] = server:config()
    request.sdkMcpServerManifests[name] = server:manifest { needs_whole_results = launch.needs_whole_results }
  end
  local any_of_ours = ("(%s)"):format(table.concat(request.sdkMcpServers, "|"))
  launch:own_hook("PostToolUse", own_hooks.DOCUMENTS, "^" .. builtin.mcp_name(any_of_ours, ""))
end

function builders.managed_settings(launch, managed)
  settings.check_rules(managed, "managed_settings")
  launch:flag("managed-settings-in-initialize", true)
  launch:send_confirmed("managedSettings", settings.overlay({}, managed), "managed_settings")
end

function builders.extra_args(launch, flags)
  for _, name in ipairs(tables.keys(flags)) do
    if not name:find "^%w[%w-]*$" then
      errors.raise("options", "extra_args has %q: give a flag's name without its dashes", name)
    end
    launch:flag(name, flags[name])
  end
end

return M
