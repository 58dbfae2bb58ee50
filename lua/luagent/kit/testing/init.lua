--- `luagent.testing`: for the specs of your own agents.
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local guards = require "luagent.guard"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local names = require "luagent.base.names"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local typecheck = require "luagent.base.typecheck"

local builtin = lazy "luagent.claude.tools"
local hook_events = lazy "luagent.claude.hook_events"
local mocks = lazy "luagent.kit.mock"
local option_rules = lazy "luagent.options"
local paths = lazy "luagent.system.paths"
local query = lazy "luagent.session.query"
local recordings = lazy "luagent.session.transport.recordings"
local store_checks = lazy "luagent.kit.testing.store"

---@class luagent.testing
local M = {}

local TOOL_USE_ID = "toolu_test"

--- Calls `fn` with a guard for the options. A callback that fails is raised, so that a spec does not take the
--- refusal that follows for the one that it was looking for.
---@generic T
---@param options luagent.Options
---@param fn fun(guard: luagent.Guard, event: table): T
---@return T
local function with_guard(options, fn)
  typecheck.check(options, "table", "the options")
  local failure
  local function on_error(failed)
    if not failure then failure = failed end
  end
  options = option_rules.resolve(tables.merge(options, { on_error = on_error }))
  options.audit = nil
  local event = {
    session_id = "test",
    tool_use_id = TOOL_USE_ID,
    cwd = files.absolute(options.cwd or "."),
    permission_mode = options.permission_mode,
  }
  local answer = task.attempt(fn, guards.standalone(options), event):await()
  if failure then error(("%s failed: %s\n%s"):format(failure.callback, failure.message, failure.traceback or ""), 3) end
  return answer
end

--- Runs the hooks of an event, with no CLI. Raises a plain error if a hook fails.
---@param options luagent.Options The agent's options.
---@param name string The event, such as "PreToolUse".
---@param fields? table The event's own fields.
---@return luagent.Verdict verdict What the hooks say together.
function M.hook(options, name, fields)
  if not hook_events[name] then
    errors.raise("options", "there is no hook event %s%s", name, names.suggest(name, hook_events))
  end
  return with_guard(
    options,
    function(guard, event) return guard:decide(tables.merge(event, fields, { hook_event_name = name }), {}) end
  )
end

--- A call as hooks get it from the CLI: under its tool's real name, with an absolute path.
---@param options luagent.Options
---@param tool_name string
---@param input table
---@return string tool_name
---@return table input
local function as_sent(options, tool_name, input)
  tool_name = (options.tool_aliases or {})[tool_name] or builtin.aliases[tool_name] or tool_name
  local known = builtin.tools[tool_name] or {}
  local field = not known.searches and (known.reads or known.writes)
  if not field or type(input[field]) ~= "string" then return tool_name, input end
  local path = paths.expand_home(input[field], (options.env or {}).HOME or os.getenv "HOME")
  path = files.absolute(path, files.absolute(options.cwd or "."))
  return tool_name, tables.merge(input, { [field] = paths.normal(path) })
end

--- Decides on a tool call, with no CLI: by the hooks, the policy and, after an ask, whatever answers prompts.
--- Raises a plain error if one of the agent's callbacks fails.
---@param options luagent.Options The agent's options.
---@param tool_name string
---@param input table The tool's input, as the model would give it.
---@return luagent.Decision|"defer" decision "pass" leaves it to the CLI's own rules.
---@return string? reason The message that came with the decision.
---@return table input As it would run, after any rewrite.
function M.decide(options, tool_name, input)
  typecheck.check(options, "table", "the options")
  tool_name, input = as_sent(options, tool_name, input or {})
  local verdict = M.hook(options, "PreToolUse", { tool_name = tool_name, tool_input = input })
  input = verdict.updated_input or input
  if verdict.behavior ~= "ask" then return verdict.behavior or "pass", verdict.message, input end

  local prompts_are_off = options.permission_prompts == "none" or options.permission_mode == "dontAsk"
  if prompts_are_off then return "deny", "This needs approval, and prompts are turned off.", input end
  local is_question = tool_name == builtin.QUESTION and options.on_question
  local answers_prompts = is_question or options.can_use_tool or (options.hooks or {}).PermissionRequest
  if answers_prompts then
    verdict = with_guard(options, function(guard, event)
      local request = tables.merge(event, { tool_name = tool_name, input = input })
      local _, answer = guard:on_permission(request, request)
      return answer
    end)
  end
  return verdict.behavior or "pass", verdict.message, verdict.updated_input or input
end

---@param content any A string, or a list of blocks.
---@return string
local function text_of(content)
  if type(content) == "string" then return content end
  local texts = {}
  for _, block in ipairs(content or {}) do
    if block.text ~= nil then table.insert(texts, block.text) end
  end
  return table.concat(texts, "\n")
end

---@param options table
---@param wanted string The tool's own name, or the one that the CLI knows it by.
---@return luagent.Tool
local function find_tool(options, wanted)
  for server_name, server in pairs(options.mcp_servers or {}) do
    local is_in_process = server.by_name
    for _, tool in ipairs(is_in_process and server.tools or {}) do
      if wanted == tool.name or wanted == builtin.mcp_name(server_name, tool.name) then return tool end
    end
  end
  error(errors.new("options", "the options have no tool " .. tostring(wanted)), 0)
end

--- What a tool answered.
---@class luagent.TestToolResult
---@field text string The text of its blocks, joined by newlines.
---@field is_error boolean Whether the model would be told that it failed.
---@field content table[] Its MCP content blocks.
---@field structured_content? table Its structured result, if it gave one.
---@field progress table[] The arguments of each call of `ctx.progress`.

---@param tool luagent.Tool
---@param args? table
---@param ctx_fields? table
---@return luagent.TestToolResult
local function call_tool(tool, args, ctx_fields)
  local progress = {}
  local function keep_progress(...) table.insert(progress, { ... }) end
  local function ignore_failure() end
  local ctx = tables.merge({ tool_use_id = TOOL_USE_ID, progress = keep_progress }, ctx_fields)
  -- The arguments go through JSON, as the model's do.
  local result = tool:call(json.decode(json.encode(args or {})), ctx, ignore_failure)
  return {
    text = text_of(result.content),
    is_error = result.isError == true,
    content = result.content,
    structured_content = result.structuredContent,
    progress = progress,
  }
end

--- Calls a tool as the model would: its arguments are checked, and an error is a result. Its two forms are
--- `tool(tool, args?, ctx?)` and `tool(options, name, args?, ctx?)`.
---@param tool luagent.Tool|luagent.Options The tool; or options that have it, and then its name comes next.
---@param ... any Its arguments as a table, and then a table of more fields for its `ctx`.
---@return luagent.TestToolResult result
function M.tool(tool, ...)
  if tool.handler then
    return call_tool(tool --[[@as luagent.Tool]], ...)
  end
  local name, args, ctx_fields = ...
  return call_tool(find_tool(tool, name), args, ctx_fields)
end

--- A tool call that the model made during a run.
---@class luagent.TestCall
---@field name string The tool's name.
---@field input table As the model gave it, before any rewrite.
---@field ran boolean Whether it was let through to its tool, which may still have failed.
---@field decision? table Its `permission_decision`.
---@field output? string What the model was told.
---@field is_error? boolean Whether the model was told that it failed.

--- What happened in a run.
---@class luagent.TestRun
---@field result luagent.Result The query's result.
---@field calls luagent.TestCall[] The tool calls, in order.
---@field messages luagent.Message[] All messages, in order.
---@field requests luagent.MockRequest[] What the scripted model was sent.
---@field files table<string, string> The working folder as the run left it: each file's content, by relative path.

local RUN_SETTINGS = typecheck.record("luagent.TestRunSettings", {
  { "options", "luagent.Options?", "The agent's options. Its `cwd` is replaced by a scratch folder.", check = "table" },
  { "prompt", "luagent.Prompt?", 'By default, "go".', check = "any" },
  { "model", "luagent.MockScript?", "The script of a model for the real CLI to talk to.", check = "table|function" },
  { "replay", "string?", "A recording to play in place of the CLI." },
  { "files", "table<string, string>?", "What the scratch folder starts with: each file's content, by relative path." },
})

---@param folder string
---@param contents table<string, string> By relative path.
local function write_tree(folder, contents)
  for name, content in pairs(contents) do
    local path = folder .. "/" .. name
    files.make_folder(files.parent(path))
    files.write(path, content)
  end
end

--- Adds the content of each file under a folder to `found`, by relative path. It skips .git.
---@param folder string
---@param prefix string The subfolder to read, with a slash at its end; or "".
---@param found table<string, string>
---@return table<string, string> found
local function read_tree(folder, prefix, found)
  for name, kind in files.entries(folder .. "/" .. prefix) do
    local relative = prefix .. name
    if kind == "file" then
      found[relative] = files.read(folder .. "/" .. relative)
    elseif kind == "directory" and name ~= ".git" then
      read_tree(folder, relative .. "/", found)
    end
  end
  return found
end

--- Reads a stream to its end, into a run's messages, calls and result.
---@param run luagent.TestRun
---@param stream luagent.Stream
local function collect(run, stream)
  local by_id = {}
  for msg in stream do
    table.insert(run.messages, msg)
    for _, use in ipairs(msg.tool_uses) do
      by_id[use.id] = { name = use.name, input = use.input, ran = false }
      table.insert(run.calls, by_id[use.id])
    end
    for _, result in ipairs(msg.tool_results) do
      local call = by_id[result.tool_use_id]
      if call then
        call.output = text_of(result.content)
        call.is_error = result.is_error == true
      end
    end
    for _, decision in ipairs(msg.permission_decisions) do
      local call = by_id[decision.tool_use_id]
      if call then
        call.decision = decision
        call.ran = decision.decision == "accept"
      end
    end
  end
  run.result = stream.result
end

--- Runs the query of a run. The current task owns its scripted model or its recording.
---@param run luagent.TestRun
---@param settings luagent.TestRunSettings
---@param folder string
---@param on_failure fun(failed: table) Is told of each callback that fails, tools aside.
local function run_query(run, settings, folder, on_failure)
  local options = tables.merge(settings.options, { cwd = folder, replay = settings.replay })
  local users_on_error = options.on_error
  function options.on_error(failed)
    local is_tool = failed.callback:find "^tool "
    if not is_tool then on_failure(failed) end
    if users_on_error then return users_on_error(failed) end
  end
  if settings.replay then recordings.hold(nil, settings.replay) end
  options.mock = nil
  if settings.model then
    options.mock = mocks.start(settings.model)
    run.requests = options.mock.requests
  end
  local stream = query.query(settings.prompt or "go", options)
  collect(run, stream)
end

--- Runs a whole agent in a scratch folder: on the real CLI with a scripted `model`, or on a recording to `replay`.
--- Raises whatever the query does, and a plain error if one of its guards fails.
---@param settings luagent.TestRunSettings
---@return luagent.TestRun run
function M.run(settings)
  typecheck.settings(settings or {}, RUN_SETTINGS.fields, "the run")
  if not (settings.model or settings.replay) then
    errors.raise("options", "a run needs a scripted model or a recording to replay")
  end
  local folder = files.scratch_folder "test"
  local _ <close> = task.defer(function() files.remove(folder) end)
  write_tree(folder, settings.files or {})

  local run = { calls = {}, messages = {}, requests = {} } ---@type any
  local failure
  local function on_failure(failed)
    if not failure then failure = failed end
  end
  task.attempt(run_query, run, settings, folder, on_failure):await()
  if failure then error(("%s failed: %s"):format(failure.callback, failure.message), 2) end
  run.files = read_tree(folder, "", {})
  return run
end

--- Checks that a session store behaves as luagent needs. Raises a plain error that names the first rule it breaks.
---@param store luagent.Store It must be empty, and is left so.
function M.check_store(store) store_checks(store) end

return M
