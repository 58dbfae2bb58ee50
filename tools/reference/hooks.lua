-- The hook events.
local agent = require "luagent"
local events = require "luagent.claude.hook_events"
local pages = require "reference.page"
local wire = require "luagent.claude.hook_wire"

-- The function that makes each part of a verdict, where that has another name.
local MAKERS = { ask = "ask_user", updated_input = "update_input", context = "add_context", output = "replace_output" }

local function annotations()
  local page = pages.annotations "lua/types/hooks.lua"
  for _, name in ipairs(agent.keys(events)) do
    page:add("\n--- Comes %s.\n---@class luagent.%sEvent: luagent.HookEvent", events[name].when, name)
    for key, kind in pages.fields_in(events[name].input) do
      page:field(key, kind)
    end
    page:add(
      "\n---@alias luagent.%sRun fun(event: luagent.%sEvent, ctx: luagent.Context): luagent.HookAnswer",
      name,
      name
    )
    page:add("\n---@class luagent.%sHook: luagent.Hook\n---@field run luagent.%sRun", name, name)
  end
  page:add "\n---@class luagent.Hooks"
  for _, name in ipairs(agent.keys(events)) do
    local one_hook = ("luagent.%sRun|luagent.%sHook"):format(name, name)
    page:field(name, ("%s|(%s)[]?"):format(one_hook, one_hook), "Comes " .. events[name].when .. ".")
  end
  return page
end

local function verdicts_of(name)
  local makers = {}
  for _, part in ipairs(agent.keys(wire.takes[name])) do
    local is_detail_of_allow = part == "updated_permissions"
    if not is_detail_of_allow then table.insert(makers, MAKERS[part] or part) end
  end
  return table.concat(makers, " ")
end

local function reference()
  local page = pages.markdown("docs/reference/hooks.md", "Hook events")
  page:add "Every event has `hook_event_name`, `session_id` and `cwd`; in a subagent, `agent_id` and `agent_type` too. Every hook may"
  page:add "return nil, `stop`, `system_message` or `suppress_output`. Where `deny` is taken, so is `block`. An event in bold gates: if"
  page:add "its hook fails, it blocks. Setup, TeammateIdle and PermissionDenied cannot be provoked offline, so the specs check those"
  page:add "three on the wire.\n"
  page:header("event", "comes", "matcher sees", "fields", "verdicts", "in `hookSpecificOutput`")
  for _, name in ipairs(agent.keys(events)) do
    local event = events[name]
    page:row(
      event.gate and "**" .. name .. "**" or name,
      event.when,
      pages.code(event.match or ""),
      pages.names_in(event.input),
      pages.names_in(verdicts_of(name)),
      pages.names_in(table.concat(agent.keys(event.specific or {}), " "))
    )
  end
  return page
end

return function() return { annotations(), reference() } end
