--- The control requests that are methods of a session. The methods, their annotations and their reference
--- all come from this table.
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local names = require "luagent.base.names"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"

local mcp_servers = lazy "luagent.options.mcp_servers"
local settings = lazy "luagent.options.settings"

local M = {}

---@class luagent.RequestSpec
---@field name string The method, and the subtype.
---@field doc string
---@field args { name: string, wire: string, type: string }[] In order.
---@field settings? table<string, string> Further fields, which come in a table after the arguments.
---@field pick? string The member of the reply that is returned, if not all of it.
---@field harmless? boolean It changes nothing in the process.

-- { subtype, "argument:type ...", doc }. Arguments are spelled as on the wire. One that may be left out ends in
-- "?"; if it is, it is sent as null.
-- stylua: ignore
local rows = {
  { "set_model", "model:string?", "Changes the model; nil goes back to the default." },
  { "set_permission_mode", "mode:luagent.Mode", "Changes the permission mode." },
  { "set_max_thinking_tokens", "max_thinking_tokens:integer?",
    "Changes the thinking budget of a model that has one; 0 turns thinking off.",
    settings = { thinking_display = "'summarized'|'omitted'|'highlights'?" } },
  { "apply_flag_settings", "settings:luagent.Object", "Lays settings over those of the `settings` option." },
  { "update_settings", "source:'localSettings'|'userSettings' settings:luagent.Object", "Writes to a settings file." },
  { "get_settings", "", "The settings in force, and where each came from.", harmless = true },
  { "list_permission_rules", "", "The permission rules and workspace folders in force.", pick = "state",
    harmless = true },
  { "get_hooks_listing", "", "The hooks that come from settings files and plugins.", harmless = true },
  { "get_context_usage", "", "What fills the context window.", settings = { detail = "'summary'|'full'?" },
    harmless = true },
  { "get_usage", "", "The conversation's cost and tokens, and the plan's limits.",
    settings = { skip_behaviors = "boolean?" }, harmless = true },
  { "get_session_cost", "", "The cost summary that /cost prints.", harmless = true },
  { "list_models", "", "The models on offer.", pick = "models", harmless = true },
  { "get_binary_version", "", "The CLI's version.", harmless = true },
  { "rename_session", "title:string", "Sets the conversation's title." },
  { "set_color", "color:string", "Sets the conversation's colour. CLI 2.1.328 refuses it in this mode." },
  { "set_has_subscribers", "has_subscribers:boolean?", "Tells the CLI whether anyone is watching." },
  { "cancel_async_message", "message_uuid:string", "Takes back a message from `steer` that has not started.",
    pick = "cancelled" },
  { "background_tasks", "", "Moves running commands and subagents to the background: all, or one.",
    settings = { tool_use_id = "string?" } },
  { "stop_task", "task_id:string", "Stops a background task." },
  { "get_task_output", "task_id:string", "The end of a background task's output.", harmless = true },
  { "rewind_files", "user_message_id:string",
    "Puts the files that Edit and Write changed back as they were at a prompt; see `result.prompt_uuid`.",
    settings = { dry_run = "boolean?" } },
  { "read_file", "path:string", "Reads a file where the CLI runs, under its permission rules.",
    settings = { max_bytes = "luagent.Count?", encoding = "'utf-8'|'base64'?" }, harmless = true },
  { "seed_read_state", "path:string mtime:number", "Counts a file as already read, as of this time in milliseconds." },
  { "file_suggestions", "query:string", "Paths that match part of a name.", pick = "suggestions", harmless = true },
  { "register_repo_root", "directory:string", "Adds a checkout under the working folder as a root.",
    settings = { reload_claude_md = "boolean?", reload_plugins = "boolean?", reload_skills = "boolean?" } },
  { "reload_plugins", "", "Loads plugins again.",
    settings = { hold_on_cache_impact = "boolean?", add_plugins = "table[]?", refuse_if_busy = "boolean?" } },
  { "reload_skills", "", "Loads skills again." },
  { "reload_output_styles", "", "Loads output styles again." },
  { "mcp_status", "", "Each MCP server's state and tools.", pick = "mcpServers", settings = { liveReply = "boolean?" },
    harmless = true },
  { "mcp_reconnect", "serverName:string", "Connects to a server again." },
  { "mcp_toggle", "serverName:string enabled:boolean", "Switches a server on or off." },
  { "mcp_set_servers", "servers:table", "Replaces the servers of `mcp_servers`, in-process ones included." },
  { "mcp_call", "tool:string arguments:luagent.Object", "Calls an external server's tool, with no model and no guards.",
    settings = { timeout_ms = "luagent.Count?", check_permissions = "boolean?" } },
  { "mcp_read_resource", "serverName:string uri:string", "Reads a `ui://` resource of an external server.",
    harmless = true },
  { "set_mcp_permission_mode_override", "serverName:string mode:'default'|'auto'?",
    "Makes one server's tools ask even when the session's mode would not; nil undoes it." },
}

---@type luagent.RequestSpec[]
M.list = {}

--- By subtype.
---@type table<string, boolean>
M.harmless = {}

for i, row in ipairs(rows) do
  local args = {}
  for wire, kind in row[2]:gmatch "([%w_]+):(%S+)" do
    args[#args + 1] = { name = names.snake(wire), wire = wire, type = kind }
  end
  M.list[i] = { name = row[1], doc = row[3], args = args, settings = row.settings, pick = row.pick }
  M.harmless[row[1]] = row.harmless
end

--- Requests for which the host has something to do as well. Each may change the fields before they are sent.
---@type table<string, fun(session: luagent.Session, fields: table)>
local before = {}

function before.mcp_set_servers(session, fields)
  typecheck.check(fields.servers, "table<string, luagent.McpServer>", "servers")
  local ours, configs = mcp_servers.split(fields.servers)
  session:wait_ready()
  session.servers:replace(ours)
  for name, server in pairs(ours) do
    configs[name] = server:entry()
  end
  fields.servers = configs
end

-- A new `env` would replace the one that keeps hooks switched on.
function before.apply_flag_settings(session, fields)
  settings.check_rules(fields.settings, "settings")
  fields.settings = json.copy(fields.settings)
  for key, value in pairs(fields.settings) do
    if json.type(value) == "object" then fields.settings[key] = settings.overlay({}, value) end
  end
  for key, required in pairs(session.guard:required_settings()) do
    local given = fields.settings[key]
    if given ~= nil or (json.nulls(fields.settings) or {})[key] then
      local kept = settings.overlay({ [key] = given }, { [key] = required })
      fields.settings = tables.merge(fields.settings, kept)
    end
  end
end

--- The fields of a request, from the arguments of its method.
---@param spec luagent.RequestSpec
---@param arguments table
---@return table
local function fields_of(spec, arguments)
  local given_settings = arguments[#spec.args + 1]
  local fields = tables.merge(typecheck.settings(given_settings, spec.settings or {}, spec.name .. "'s settings"))
  for position, parameter in ipairs(spec.args) do
    local value = arguments[position]
    local is_left_out = value == nil and parameter.type:find "%?$"
    if is_left_out then
      value = json.null
    else
      typecheck.check(value, (parameter.type:gsub("%?$", "")), ("%s of %s"):format(parameter.name, spec.name))
    end
    fields[parameter.wire] = value
  end
  return fields
end

--- Gives a class a method for each request.
---@param class table
function M.install(class)
  for _, spec in ipairs(M.list) do
    class[spec.name] = function(session, ...)
      local fields = fields_of(spec, { ... })
      if before[spec.name] then before[spec.name](session, fields) end
      local reply = session:request(spec.name, fields)
      if spec.pick then return reply[spec.pick] end
      return reply
    end
  end
end

return M
