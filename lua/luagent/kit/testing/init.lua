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

--- Calls `fn` with a guard for the options. A callback that fails is raised, so that a spec does not take the
--- refusal that follows for the one that it was looking for.
---@generic T
---@param options luagent.Options
---@param fn fun(guard: luagent.Guard, event: table): T
---@return T
local function with_guard(options, fn)
  typecheck.check(options, "table", "the options")
  local failure
  options = option_rules.resolve(tables.merge(options, { on_error = function(failed) failure = failure or failed end }))
  options.audit = nil
  local event = {
    session_id = "test",
    tool_use_id = "toolu_test",
    cwd = files.absolute(options.cwd or "."),
    permission_mode = options.permission_mode,
  }
  local answer = task.attempt(fn, guards.standalone(options), event):await()
  if failure then error(("%s failed: %s\n%s"):format(failure.callback, failure.message, failure.traceback or ""), 3) end
  return answer
end

--- Runs the hooks of an event, with no CLI, and returns what they say together.
---@param options luagent.Options
---@param name string
---@param fields? table The event's own fields.
---@return luagent.Verdict
function M.hook(options, name, fields)
  local events = hook_events
  if not events[name] then errors.raise("options", "there is no hook event %s%s", name, names.suggest(name, events)) end
  return with_guard(
    options,
    function(guard, event) return guard:decide(tables.merge(event, fields, { hook_event_name = name }), {}) end
  )
end

--- A call as hooks get it from the CLI: under its tool's real name, with an absolute path.
---@param options luagent.Options
---@param tool_name string
---@param input table
---@return string, table
local function as_sent(options, tool_name, input)
  tool_name = (options.tool_aliases or {})[tool_name] or builtin.aliases[tool_name] or tool_name
  local known = builtin.tools[tool_name] or {}
  local field = not known.searches and (known.reads or known.writes)
  if not field or type(input[field]) ~= "string" then return tool_name, input end
  local path = paths.expand_home(input[field], (options.env or {}).HOME or os.getenv "HOME")
  path = files.absolute(path, files.absolute(options.cwd or "."))
  return tool_name, tables.merge(input, { [field] = paths.normal(path) })
end

--- What hooks, the policy and, after an ask, those who answer prompts make of a tool call, with no CLI. "pass" leaves
--- it to the CLI's own rules.
---@param options luagent.Options
---@param tool_name string
---@param input table
---@return luagent.Decision|"defer" decision, string? reason, table input As it would run.
function M.decide(options, tool_name, input)
  typecheck.check(options, "table", "the options")
  tool_name, input = as_sent(options, tool_name, input or {})
  local verdict = M.hook(options, "PreToolUse", { tool_name = tool_name, tool_input = input })
  input = verdict.updated_input or input
  if verdict.behavior == "ask" and (options.permission_prompts == "none" or options.permission_mode == "dontAsk") then
    return "deny", "This needs approval, and prompts are turned off.", input
  end
  if verdict.behavior == "ask" and (options.can_use_tool or (options.hooks or {}).PermissionRequest) then
    verdict = with_guard(options, function(guard, event)
      local request = tables.merge(event, { tool_name = tool_name, input = input })
      return (select(2, guard:on_permission(request, request)))
    end)
  end
  return verdict.behavior or "pass", verdict.message, verdict.updated_input or input
end

---@param content any
---@return string
local function text_of(content)
  return type(content) == "string" and content
    or table.concat(tables.map(content or {}, function(block) return block.text end), "\n")
end

---@param options table
---@param wanted string
---@return luagent.Tool
local function find_tool(options, wanted)
  for name, server in pairs(options.mcp_servers or {}) do
    for _, each in ipairs(server.by_name and server.tools or {}) do
      if wanted == each.name or wanted == ("mcp__%s__%s"):format(name, each.name) then return each end
    end
  end
  error(errors.new("options", "the options have no tool " .. tostring(wanted)), 0)
end

--- Calls a tool as the model would: its arguments are checked, and an error is a result.
---@param tool luagent.Tool|luagent.Options The tool; or options, and then its name.
---@param ... any Its arguments, and more fields for its `ctx`.
---@return { text: string, is_error: boolean, content: table[], structured_content?: table, progress: table[] }
function M.tool(tool, ...)
  if not tool.handler then return M.tool(find_tool(tool, (...)), select(2, ...)) end
  local progress, args, ctx = {}, ...
  ctx = tables.merge({ tool_use_id = "toolu_test", progress = function(...) table.insert(progress, { ... }) end }, ctx)
  local result = (tool --[[@as luagent.Tool]]):call(json.decode(json.encode(args or {})), ctx, function() end)
  return {
    text = text_of(result.content),
    is_error = result.isError == true,
    content = result.content,
    structured_content = result.structuredContent,
    progress = progress,
  }
end

---@class luagent.TestCall
---@field name string
---@field input table As the model gave it, before any rewrite.
---@field ran boolean Whether it was let through to its tool, which may still have failed.
---@field decision? table Its `permission_decision`.
---@field output? string What the model was told.
---@field is_error? boolean

---@class luagent.TestRun
---@field result luagent.Result
---@field calls luagent.TestCall[]
---@field messages luagent.Message[]
---@field requests luagent.MockRequest[] What the scripted model was sent.
---@field files table<string, string> The working folder as the run left it.

local run_fields = {
  options = "table?",
  prompt = "any?",
  model = "table|function?",
  replay = "string?",
  files = "table<string, string>?",
}

---@param folder string
---@param prefix string
---@param found table<string, string>
---@return table<string, string>
local function read_tree(folder, prefix, found)
  for name, kind in files.entries(folder .. "/" .. prefix) do
    if kind == "directory" and name ~= ".git" then read_tree(folder, prefix .. name .. "/", found) end
    found[prefix .. name] = kind == "file" and files.read(folder .. "/" .. prefix .. name) or nil
  end
  return found
end

---@param run luagent.TestRun
---@param stream luagent.Stream
local function watch(run, stream)
  local by_id = {}
  for msg in stream do
    table.insert(run.messages, msg)
    for _, use in ipairs(msg.tool_uses) do
      by_id[use.id] = { name = use.name, input = use.input, ran = false }
      table.insert(run.calls, by_id[use.id])
    end
    for _, told in ipairs(msg.tool_results) do
      local call = by_id[told.tool_use_id] or {}
      call.output, call.is_error = text_of(told.content), told.is_error == true
    end
    for _, made in ipairs(msg.permission_decisions) do
      local call = by_id[made.tool_use_id] or {}
      call.decision, call.ran = made, made.decision == "accept"
    end
  end
  run.result = stream.result
end

--- Runs a whole agent in a scratch folder with these `files`: on the real CLI with a scripted `model`, or on a
--- recording to `replay`. Raises if the query fails, or one of its guards does.
---@param settings { options?: luagent.Options, prompt?: luagent.Prompt, model?: luagent.MockScript, replay?: string, files?: table<string, string> }
---@return luagent.TestRun
function M.run(settings)
  typecheck.settings(settings or {}, run_fields, "the run")
  if not (settings.model or settings.replay) then
    errors.raise("options", "a run needs a scripted model or a recording to replay")
  end
  local run, failure = { calls = {}, messages = {}, requests = {} }, nil ---@type any, any
  local folder = files.scratch_folder "test"
  local _ <close> = task.defer(function() files.remove(folder) end)
  for name, content in pairs(settings.files or {}) do
    files.make_folder(files.parent(folder .. "/" .. name))
    files.write(folder .. "/" .. name, content)
  end
  task
    .attempt(function()
      local options = tables.merge(settings.options, { cwd = folder, replay = settings.replay })
      local on_error = options.on_error
      function options.on_error(failed)
        failure = failure or not failed.callback:find "^tool " and failed or nil
        return on_error and on_error(failed)
      end
      if settings.replay then recordings.hold(nil, settings.replay) end
      options.mock = settings.model and mocks.start(settings.model)
      run.requests = options.mock and options.mock.requests or run.requests
      watch(run, (query.query(settings.prompt or "go", options)))
    end)
    :await()
  if failure then error(("%s failed: %s"):format(failure.callback, failure.message), 2) end
  run.files = read_tree(folder, "", {})
  return run
end

--- Raises unless a session store behaves as luagent needs. The store must be empty, and is left so.
---@param store luagent.Store
function M.check_store(store) store_checks(store) end

return M
