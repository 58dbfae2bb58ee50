--- Turns options into a command line, an environment and an initialize request.
--- Whatever may be long or secret goes in the request: a command line is public, and small.
local core = require "luagent.core"
local definitions = require "luagent.options.definitions"
local environment = require "luagent.system.environment"
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local names = require "luagent.base.names"
local own_hooks = require "luagent.claude.own_hooks"
local settings = require "luagent.options.settings"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"

local builtin = lazy "luagent.claude.tools"
local cli = lazy "luagent.options.cli"
local schema_for_cli = lazy "luagent.schema.for_cli"
local schemas = lazy "luagent.schema"
local tool_names = lazy "luagent.session.tool_names"

local M = {}

---@class luagent.Launch
---@field flags string[]
---@field vars luagent.Env What is laid over the environment.
---@field initialize table
---@field confirmations table<string, string> Fields of the reply that must be true, and the option behind each.
---@field servers table<string, luagent.Server>
---@field session_id? string Known unless the CLI picks the conversation.
---@field validate? fun(value: any): boolean, string? For structured output.
---@field needs_whole_results? boolean The model could not read the rest of a tool's result that the CLI had cut.
local Launch = {}
Launch.__index = Launch

---@param name string
---@param value any
function Launch:flag(name, value)
  if value == nil or value == false then return end
  if type(value) == "table" then value = table.concat(value, ",") end
  local flag = value == true and "--" .. name
    or ("--%s="):format(name) .. (type(value) == "number" and json.encode(value) or value)
  if flag:find("\0", 1, true) then errors.raise("options", "the value for --%s has a NUL byte", name) end
  self.flags[#self.flags + 1] = flag
end

--- Sends a field that the CLI ignores, and says so, unless it was told to wait for it.
---@param field string
---@param value any
---@param option string
function Launch:early(field, value, option)
  self.initialize[field] = value
  self.confirmations[names.snake(field) .. "_applied"] = option
end

--- Registers one of the runtime's own hooks.
---@param event string
---@param callback_id string
---@param matcher? string
function Launch:own_hook(event, callback_id, matcher)
  local hooks = self.initialize.hooks or {}
  hooks[event] = tables.join(hooks[event], { { hookCallbackIds = { callback_id }, matcher = matcher } })
  self.initialize.hooks = hooks
end

--- The CLI splits a list of rules at commas and spaces outside parentheses, which it does not count.
---@param option string
---@param rules string[]
---@return string[]
local function checked_rules(option, rules)
  if rules[1] then builtin.check_rules(rules, option) end
  for _, rule in ipairs(rules) do
    if (rule:match "%((.*)%)$" or ""):find "%)[^(]*[, ]" then
      errors.raise("options", "in %s, the CLI would not read %q as one rule", option, rule)
    end
  end
  return rules
end

--- The parts that take more than a route, by option.
---@type table<string, fun(launch: luagent.Launch, value: any, options: luagent.Options)>
local builders = {}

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
  prompt = json.type(prompt) == "object" and next(prompt) and names.camel_keys(prompt) or { prompt = prompt }
  local needed = prompt.type == "file" and "path" or prompt.type == "custom" and "prompt"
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
  if loosened then launch:own_hook("PreToolUse", own_hooks.OUTPUT, "StructuredOutput") end
end

function builders.output_format(launch, format, options) builders.output_schema(launch, format.schema, options) end

function builders.session_store(launch, _, options)
  if options.persist_session == false then
    errors.raise("options", "session_store copies the transcript, so it cannot go with persist_session = false")
  end
  launch:flag("session-mirror", true)
end

--- The CLI's own limit is on what one process spends.
local function budget_flag(launch, options)
  launch:flag("max-budget-usd", math.min(options.max_budget_usd or math.huge, options.run_budget_usd or math.huge))
end

function builders.max_budget_usd(launch, _, options) budget_flag(launch, options) end

function builders.run_budget_usd(launch, _, options)
  if not options.max_budget_usd then budget_flag(launch, options) end
end

function builders.task_budget(launch, budget) launch:flag("task-budget", budget.total) end

function builders.tools(launch, tools) launch:flag("tools", tools.preset and "default" or checked_rules("tools", tools)) end

function builders.allowed_tools(launch, rules)
  launch:flag("allowedTools", rules[1] and checked_rules("allowed_tools", rules))
end

function builders.tool_config(launch, config)
  launch.vars.CLAUDE_CODE_QUESTION_PREVIEW_FORMAT =
    names.camel_keys(names.camel_keys(config).askUserQuestion or {}).previewFormat
end

function builders.skills(launch, skills)
  if skills == "all" then return launch:flag("allowedTools", "Skill") end
  launch.initialize.skills = json.array(tables.join(skills))
  for _, skill in ipairs(skills) do
    if not skill:find "^[^%c%s(),*]+$" then errors.raise("options", "%q is not the name of a skill", skill) end
    launch:flag("allowedTools", ("Skill(%s)"):format(skill))
  end
end

function builders.plugins(launch, plugins)
  if not plugins[1] then return end
  local function wire(plugin)
    return tables.merge({ type = "local" }, names.camel_keys(type(plugin) == "string" and { path = plugin } or plugin))
  end
  launch:early("plugins", tables.map(plugins, wire), "plugins")
end

--- A record in the wire's spelling, with its empty lists marked.
---@param record table
---@return table
local function wire_record(record)
  local copy = names.camel_keys(record)
  for _, key in ipairs { "args", "tools", "disallowedTools", "skills", "mcpServers" } do
    copy[key] = copy[key] and json.array(tables.join(copy[key]))
  end
  return copy
end

function builders.agents(launch, agents)
  launch.initialize.agents = {}
  for name, definition in pairs(agents) do
    launch.initialize.agents[name] = wire_record(definition)
  end
end

--- The configurations that came from a file. They go to the CLI as they are, with any field that it may know.
local from_file = setmetatable({}, { __mode = "k" })

--- Splits servers into ours and the configurations of the others.
---@param servers table<string, luagent.McpServer>
---@return table<string, luagent.Server> ours, table<string, table> external
function M.split_servers(servers)
  local ours, external = {}, {}
  for name, server in
    pairs(servers --[[@as table<string, any>]])
  do
    if not server.answers then
      if (server.timeout or 1000) < 1000 and not from_file[server] then
        errors.raise(
          "options",
          "the timeout of the server %s is in milliseconds, as in .mcp.json, and at least 1000",
          name
        )
      end
      external[name] = from_file[server] and server or wire_record(server)
    elseif server.name == name then
      ours[name] = server
    else
      errors.raise(
        "options",
        "the server named %s is under mcp_servers.%s: the two must be the same",
        server.name,
        name
      )
    end
  end
  return ours, external
end

--- The fields of a server's configuration that luagent can check.
---@param server table
---@return table
local function known_fields(server)
  local shape = typecheck.named[typecheck.named["luagent.McpServer"].pick(server)]
  local known = {}
  for key, value in pairs(server) do
    known[key] = shape.fields[names.snake(tostring(key))] and value or nil
  end
  return known
end

--- The `mcp_servers` option as a table, if it names a file.
---@param servers any
---@param cwd? string
---@return table<string, luagent.McpServer>
function M.servers(servers, cwd)
  local is_file = type(servers) == "string"
  if is_file then
    local file = settings.table_or_file("mcp_servers", servers, cwd)
    servers = file.mcpServers or file
  end
  typecheck.check(servers, "table<string, table>", "mcp_servers")
  for name, server in pairs(servers) do
    from_file[server] = from_file[server] or is_file or nil
    local known = from_file[server] and known_fields(server) or server
    typecheck.check(known, "luagent.McpServer", "mcp_servers." .. name)
  end
  return servers
end

--- Whether every agent of a session can use Read on the files in which the CLI saves long results.
---@param options luagent.Options
---@return boolean
local function can_read_saved_results(options)
  local function lacks_read(tools, disallowed)
    local is_left_out = tools and not tools.preset and not tables.set(tools).Read
    return is_left_out or tables.set(disallowed or {}).Read
  end
  if lacks_read(options.tools, options.disallowed_tools) then return false end
  for _, definition in pairs(options.agents or {}) do
    if lacks_read(definition.tools, names.camel_keys(definition).disallowedTools) then return false end
  end
  if not options.policy then return true end
  local id = core.uuid()
  local saved = ("%s/projects/-/%s/tool-results/saved.txt"):format(M.config_folder(options), id)
  local ok, decision = pcall(options.policy.check, options.policy, "Read", { file_path = saved }, { session_id = id })
  return ok and (decision == "allow" or decision == "pass")
end

function builders.mcp_servers(launch, servers, options)
  local ours, external = M.split_servers(M.servers(servers, options.cwd))
  if next(external) then launch:early("mcpServers", external, "mcp_servers") end
  launch.servers = ours
  if not next(ours) then return end
  local request = launch.initialize
  launch.needs_whole_results = not can_read_saved_results(options)
  request.sdkMcpServers = tables.keys(ours)
  request.sdkMcpServerConfigs = {}
  request.sdkMcpServerManifests = {}
  for name, server in pairs(ours) do
    request.sdkMcpServerConfigs[name] = server:config()
    request.sdkMcpServerManifests[name] = server:manifest { needs_whole_results = launch.needs_whole_results }
  end
  launch:own_hook("PostToolUse", own_hooks.DOCUMENTS, ("^mcp__(%s)__"):format(table.concat(request.sdkMcpServers, "|")))
end

function builders.managed_settings(launch, managed)
  settings.check_rules(managed, "managed_settings")
  launch:flag("managed-settings-in-initialize", true)
  launch:early("managedSettings", settings.overlay({}, managed), "managed_settings")
end

function builders.extra_args(launch, flags)
  for _, name in ipairs(tables.keys(flags)) do
    if not name:find "^%w[%w-]*$" then
      errors.raise("options", "extra_args has %q: give a flag's name without its dashes", name)
    end
    launch:flag(name, flags[name])
  end
end

---@param launch luagent.Launch
---@param option luagent.OptionSpec
---@param value any
local function route(launch, option, value)
  if option.unless then launch:flag(option.unless, not value) end
  if option.env then launch.vars[option.env] = value and tostring(value) end
  if option.init then
    launch.initialize[option.init] = option.type:find "%[%]$" and json.array(tables.join(value)) or value
  end
  for _, item in ipairs(option.flag and (option.each and value or { value }) or {}) do
    launch:flag(option.flag, item)
  end
end

--- The environment that options start from.
---@param options luagent.Options
---@return table<string, string>
function M.base_environment(options)
  if options.mock then return options.mock.env end
  local env = environment.current()
  if options.user then
    env.HOME, env.USER, env.LOGNAME = select(3, core.user(options.user)), options.user, options.user
  end
  return env
end

--- Where the CLI of these options keeps its settings and transcripts.
---@param options luagent.Options
---@return string
function M.config_folder(options) return settings.config_folder(tables.merge(M.base_environment(options), options.env)) end

---@param options luagent.Options
---@param guard luagent.Guard
---@param needs { checks_budget?: any }
---@return luagent.Launch
function M.plan(options, guard, needs)
  local launch = setmetatable({
    flags = { "--output-format=stream-json", "--verbose", "--input-format=stream-json" },
    vars = {
      CLAUDE_CODE_ENTRYPOINT = "sdk-lua",
      CLAUDE_AGENT_SDK_VERSION = core.version,
      CLAUDE_CODE_SDK_READS_SESSION_STATE = "1",
      CLAUDECODE = false,
      LUAGENT_REDIS_PASSWORD = false,
      TRACEPARENT = os.getenv "TRACEPARENT",
      TRACESTATE = os.getenv "TRACESTATE",
    },
    -- Subagents' last replies are needed for their cost. The stream drops them unless they were asked for.
    initialize = { subtype = "initialize", hooks = guard:registration(), forwardSubagentText = true },
    confirmations = {},
    servers = {},
  }, Launch)
  if launch.initialize.hooks then launch.confirmations.hooks_applied = "hooks" end
  for _, option in ipairs(definitions) do
    local value = options[option.name]
    if value ~= nil then route(launch, option, value) end
    if value ~= nil and builders[option.name] then builders[option.name](launch, value, options) end
  end
  if next(launch.servers) then tool_names(options, guard.chains, launch.servers) end
  -- The CLI takes up a deferred call before it connects in-process servers, unless it is told of them this early.
  for name, server in pairs(guard.resuming and launch.servers or {}) do
    launch:early("mcpServers", tables.merge(launch.initialize.mcpServers, { [name] = server:entry() }), "mcp_servers")
  end
  for name, value in pairs(options.env or {}) do
    if not name:find "^[^=%z]+$" or (value or ""):find("\0", 1, true) then
      errors.raise("options", "env cannot hold %q with that value", name)
    end
    launch.vars[name] = value
  end

  local resumes = options.resume or options.continue_conversation
  launch.session_id = options.session_id or not options.fork_session and options.resume or nil
  if not launch.session_id and (not resumes or options.fork_session) then
    launch.session_id = core.uuid()
    launch:flag("session-id", launch.session_id)
  end
  launch:flag("permission-prompt-tool", guard:answers_prompts() and "stdio")
  if needs.checks_budget then launch:own_hook("PostToolBatch", own_hooks.BUDGET) end

  local merged = settings.build(options, tables.merge(M.base_environment(options), launch.vars), guard)
  local disallowed = checked_rules("disallowed_tools", options.disallowed_tools or {})
  launch:early("settings", merged, "settings")
  if disallowed[1] then launch:early("disallowedTools", disallowed, "disallowed_tools") end
  local fields = tables.map(
    { "settings", "disallowedTools" },
    function(field) return launch.initialize[field] and field end
  )
  launch:flag("await-initialize", next(launch.confirmations) ~= nil)
  launch:flag("initialize-fields", fields[1] and fields)
  return launch
end

--- What to start, for core.connect; `preamble` is a line to write first.
---@param options luagent.Options
---@return table
function Launch:process(options)
  local env, process = M.base_environment(options), {}
  if options.command then
    local argv = tables.join({ options.cli_path or "claude" }, options.executable_args, self.flags)
    local line = options.command { argv = argv, env = tables.merge(options.mock and env, self.vars), cwd = options.cwd }
    typecheck.check(type(line) == "table" and tables.join(line) or line, "string[]", "what `command` returned")
    process.argv, process.preamble = tables.join(line), line.stdin
    process.file = environment.which(line[1] or "", env.PATH)
    if not process.file then errors.raise("cli_not_found", "`command` runs %s, which is not on PATH", line[1]) end
    process.env = environment.list(env)
    return process
  end

  process.cwd = options.cwd and files.absolute(options.cwd)
  if process.cwd and files.kind(process.cwd) ~= "directory" then
    errors.raise("options", "cwd is %s, which is not a folder", options.cwd)
  end
  if options.user then
    process.uid, process.gid = core.user(options.user)
    if not process.uid then errors.raise("options", "there is no user %s", options.user) end
  end
  process.file = cli.find(options.cli_path)
  process.program = {
    argv = tables.join({ process.file }, options.executable_args),
    env = tables.merge(env, { PWD = process.cwd }, self.vars),
  }
  process.argv = tables.join(process.program.argv, self.flags)
  process.env = environment.list(process.program.env)
  return process
end

return M
