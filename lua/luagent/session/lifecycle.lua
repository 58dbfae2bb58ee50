--- The start and the end of a session.
local cli = require "luagent.options.cli"
local errors = require "luagent.base.errors"
local events = require "luagent.claude.hook_events"
local log = require "luagent.base.log"
local names = require "luagent.base.names"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local verdicts = require "luagent.claude.verdict"

local M = {}

--- Runs the hooks of an event that the CLI does not send at a start or a close.
---@param session luagent.Session
---@param event table
---@return luagent.Verdict?
local function fire(session, event)
  if not session.guard.chains[event.hook_event_name] then return nil end
  event.session_id = session.id
  event.cwd = session.conversation:folder()
  event.transcript_path = session.conversation:transcript_path(session.id)
  event.permission_mode = session.info.current_permission_mode or session.options.permission_mode
  return (select(2, session.guard:on_hook(event, { session = session, job = session.job })))
end

--- The test of whether a PreToolUse hook from a settings file, a plugin or a skill may run beside ours.
---@param session luagent.Session
---@param listing table
---@return fun(event: table): boolean
local function rivalry(session, listing)
  local changeable = session.options.setting_sources[1] or session.options.plugins
  return function(event)
    if changeable or session.altered then listing = session:request "get_hooks_listing" end
    changeable = changeable or event.tool_name == "Skill"
    for _, hook in ipairs(listing.hooks or {}) do
      if hook.event == "PreToolUse" then return true end
    end
    return false
  end
end

--- For one mistake in some settings, the CLI drops them all, with the deny rules and what the guards need.
---@param problems? { file?: string, path?: string, message: string }[]
local function check_settings(problems)
  for _, problem in ipairs(problems or {}) do
    local ours = not problem.file or problem.file:find "/claude%-settings%-%x+%.json$"
    local what = ("%s: %s"):format((problem.path or "") ~= "" and problem.path or "the whole", problem.message)
    if ours then
      errors.raise(
        "options",
        "the CLI refuses its settings, which are `settings`, `sandbox` and some of your own: %s",
        what
      )
    end
    if problem.file:find "/settings[.%l]*%.json$" then
      errors.raise("options", "the CLI would ignore %s, with its deny rules: %s", problem.file, what)
    end
    log.warn("the CLI cannot use all of %s: %s", problem.file, what)
  end
end

--- With a name that it does not know, the CLI runs its default agent, which has every tool.
---@param name? string
---@param agents? { name: string }[]
local function check_agent(name, agents)
  if not (name and agents and agents[1]) then return end
  local known = tables.set(tables.map(agents, function(each) return each.name end))
  for each in pairs(known) do
    if each == name or each:match "[^:]*$" == name then return end
  end
  errors.raise("options", "there is no agent %s%s", name, names.suggest(name, known))
end

--- Raises if the CLI is too old, for luagent or for a hook that guards.
---@param session luagent.Session
---@param version? string
local function check_version(session, version)
  local too_old = cli.version_error(version)
  if too_old then error(too_old, 0) end
  for name in pairs(version and session.guard.chains or {}) do
    local since = events[name].since
    if since and cli.is_older(version or "", since) then
      local message = "the %s hook could never fire: it needs Claude Code %s, and this is %s; run `claude update`"
      errors.raise("options", message, name, since, version)
    end
  end
end

---@param session luagent.Session
local function handshake(session)
  local connection, launch, options = session.connection, session.launch, session.options
  local resumes = options.resume or options.continue_conversation
  session:attach_servers(launch.servers)
  local initialize = connection:send_request(launch.initialize, true)
  local may_have_start_hook = session.pooled and not session.deck and (options.setting_sources[1] or options.plugins)
  local listing = (session.guard:registration() or may_have_start_hook)
    and connection:send_request({ subtype = "get_hooks_listing" }, true)
  local settings = connection:send_request({ subtype = "get_settings" }, true)
  local usage = resumes and connection:send_request({ subtype = "get_usage", skip_behaviors = true }, true)

  local info = connection:reply(initialize, "initialize")
  if not options.replay then check_version(session, info.claude_code_version) end
  for field, option in pairs(launch.confirmations) do
    if not options.replay and (info[field] == false or info[field] == nil and option ~= "hooks") then
      errors.raise(
        "protocol",
        "the CLI (version %s) did not apply %s; it may need an update",
        info.claude_code_version or "unknown",
        option
      )
    end
  end
  check_settings(connection:reply(settings, "get_settings").errors)
  check_agent(options.agent, info.agents)
  local hooks = listing and connection:reply(listing, "get_hooks_listing") or {}
  if hooks.bareMode and session.guard:registration() then
    errors.raise("options", "the CLI is in bare mode, which skips every hook; remove --bare or CLAUDE_CODE_SIMPLE")
  end
  for _, hook in ipairs(hooks.hooks or {}) do
    if may_have_start_hook and hook.event == "SessionStart" then session.has_start_hook = true end
  end
  if session.guard.gates then session.guard.contested = rivalry(session, hooks) end
  if usage then session.meter:begin_with(connection:reply(usage, "get_usage").session or {}) end
  if connection.failure then return end
  connection.native:started()

  session.info = info
  local opening = fire(
    session,
    { hook_event_name = "SessionStart", source = resumes and "resume" or "startup", model = options.model }
  )
  session.guard.opening = opening
    and verdicts.new(tables.merge(opening, { specific = { sessionTitle = (opening.specific or {}).sessionTitle } }))
end

--- Greets the CLI, checks that it took what it was given, and lets the first prompt through.
---@param session luagent.Session
function M.begin(session)
  local connection = session.connection
  local ok, err = pcall(handshake, session)
  if ok then
    session.ready = not connection.failure
    session:send_next()
  elseif not connection.failure then
    connection:fail(errors.is(err) and err or errors.new("options", errors.text(err)))
    connection.native:stop(0)
  end
  task.notify(connection.changed)
end

--- What comes before the CLI's input is closed. Left alone, it would finish its work with nobody to guard it.
---@param session luagent.Session
function M.finish(session)
  local connection = session.connection
  if session.options.replay then session.deck:finish() end
  if session.active then session:interrupt_stream(session.active) end
  if session.ready then fire(session, { hook_event_name = "SessionEnd", reason = "other" }) end
  if not connection.failure and (session.active or select(2, connection.native:background())) then
    connection:send_request { subtype = "end_session" }
  end
end

return M
