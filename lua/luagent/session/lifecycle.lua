--- The start and the end of a session.
local checks = require "luagent.session.start_checks"
local errors = require "luagent.base.errors"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local verdicts = require "luagent.claude.verdict"

local builtin = require "luagent.claude.tools"

local M = {}

--- Runs the hooks of SessionStart or SessionEnd, which the CLI does not call at a start or a close.
---@param session luagent.Session
---@param event table
---@return luagent.Verdict?
local function run_session_hooks(session, event)
  if not session.guard.chains[event.hook_event_name] then return nil end
  event.session_id = session.id
  event.cwd = session.conversation:folder()
  event.transcript_path = session.conversation:transcript_path(session.id)
  event.permission_mode = session.info.current_permission_mode or session.options.permission_mode
  local _, verdict = session.guard:on_hook(event, { session = session, job = session.job })
  return verdict
end

---@param listing table A reply to get_hooks_listing.
---@param event_name string
---@return boolean
local function has_hook(listing, event_name)
  for _, hook in ipairs(listing.hooks or {}) do
    if hook.event == event_name then return true end
  end
  return false
end

---@param options luagent.Options
---@return boolean
local function loads_hooks(options) return options.setting_sources[1] ~= nil or options.plugins ~= nil end

--- The test of whether a PreToolUse hook from a settings file, a plugin or a skill may run beside ours.
---@param session luagent.Session
---@param listing table The hooks at the start.
---@return fun(event: table): boolean
local function other_hooks_test(session, listing)
  local may_change = loads_hooks(session.options)
  return function(event)
    if may_change or session.has_lasting_change then listing = session:request "get_hooks_listing" end
    -- A skill can bring hooks along.
    if event.tool_name == builtin.SKILL then may_change = true end
    return has_hook(listing, "PreToolUse")
  end
end

--- Runs the SessionStart hooks. Only their context and their title can reach the CLI, with the first prompt.
---@param session luagent.Session
---@param source "startup"|"resume"
local function open_conversation(session, source)
  local verdict =
    run_session_hooks(session, { hook_event_name = "SessionStart", source = source, model = session.options.model })
  if not verdict then return end
  local specific = { sessionTitle = (verdict.specific or {}).sessionTitle }
  session.guard.opening = verdicts.new(tables.merge(verdict, { specific = specific }))
end

--- Sends all its requests before it waits for any reply, so that they cost one round trip.
---@param session luagent.Session
local function handshake(session)
  local connection, guard, options = session.connection, session.guard, session.options
  local resumes = options.resume or options.continue_conversation
  local has_callbacks = guard:registration() ~= nil
  local looks_for_start_hook = session.settings.reusable
    and loads_hooks(options)
    and not session.transport.is_repeatable

  session.servers:replace(session.launch.servers)
  local initialize_id = connection:ask(session.launch.initialize)
  local listing_id = (has_callbacks or looks_for_start_hook) and connection:ask { subtype = "get_hooks_listing" }
  local settings_id = connection:ask { subtype = "get_settings" }
  local usage_id = resumes and connection:ask { subtype = "get_usage", skip_behaviors = true }

  local info = connection:reply(initialize_id, "initialize")
  if session.transport.has_cli then
    checks.version(info.claude_code_version, guard.chains)
    checks.confirmations(info, session.launch.confirmations)
  end
  checks.settings(connection:reply(settings_id, "get_settings").errors)
  checks.agent(options.agent, info.agents)
  local listing = listing_id and connection:reply(listing_id, "get_hooks_listing") or {}
  if listing.bareMode and has_callbacks then
    errors.raise("options", "the CLI is in bare mode, which skips every hook; remove --bare or CLAUDE_CODE_SIMPLE")
  end

  session.has_start_hook = looks_for_start_hook and has_hook(listing, "SessionStart")
  if guard.gates then guard.has_other_hooks = other_hooks_test(session, listing) end
  if usage_id then session.meter:begin_with(connection:reply(usage_id, "get_usage").session or {}) end
  if connection.failure then return end
  connection.native:started()
  session.info = info
  open_conversation(session, resumes and "resume" or "startup")
end

--- Greets the CLI, checks that it took what it was given, and lets the first prompt through.
---@param session luagent.Session
function M.begin(session)
  local connection = session.connection
  local ok, err = pcall(handshake, session)
  if connection.failure then return end
  if ok then
    session.turns:open()
  else
    connection:fail(errors.is(err) and err or errors.new("options", errors.text(err)))
    connection.native:stop(0)
  end
  task.notify(connection.changed)
end

--- Stops the CLI's work before its input is closed. Left alone, it would finish that work with nobody to guard it.
---@param session luagent.Session
function M.finish(session)
  local connection, turns = session.connection, session.turns
  session.transport:before_close()
  if turns.running then turns:interrupt(turns.running) end
  if session:is_ready() then run_session_hooks(session, { hook_event_name = "SessionEnd", reason = "other" }) end
  if connection.failure then return end
  if turns.running or connection:has_had_background_tasks() then connection:send_request { subtype = "end_session" } end
end

return M
