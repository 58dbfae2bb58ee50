---@meta _
-- Written by ./dev docs.

---@class luagent.SessionRequests
local Session = {}

--- Changes the model; nil goes back to the default.
---@param model string?
---@return any
function Session:set_model(model) end

--- Changes the permission mode.
---@param mode luagent.Mode
---@return any
function Session:set_permission_mode(mode) end

--- Changes the thinking budget of a model that has one; 0 turns thinking off.
---@param max_thinking_tokens integer?
---@param settings? { thinking_display?: 'summarized'|'omitted'|'highlights' }
---@return any
function Session:set_max_thinking_tokens(max_thinking_tokens, settings) end

--- Lays settings over those of the `settings` option.
---@param settings luagent.Object
---@return any
function Session:apply_flag_settings(settings) end

--- Writes to a settings file.
---@param source 'localSettings'|'userSettings'
---@param settings luagent.Object
---@return any
function Session:update_settings(source, settings) end

--- The settings in force, and where each came from.
---@return any
function Session:get_settings() end

--- The permission rules and workspace folders in force.
---@return any
function Session:list_permission_rules() end

--- The hooks that come from settings files and plugins.
---@return any
function Session:get_hooks_listing() end

--- What fills the context window.
---@param settings? { detail?: 'summary'|'full' }
---@return any
function Session:get_context_usage(settings) end

--- The conversation's cost and tokens, and the plan's limits.
---@param settings? { skip_behaviors?: boolean }
---@return any
function Session:get_usage(settings) end

--- The cost summary that /cost prints.
---@return any
function Session:get_session_cost() end

--- The models on offer.
---@return any
function Session:list_models() end

--- The CLI's version.
---@return any
function Session:get_binary_version() end

--- Sets the conversation's title.
---@param title string
---@return any
function Session:rename_session(title) end

--- Sets the conversation's colour. CLI 2.1.328 refuses it in this mode.
---@param color string
---@return any
function Session:set_color(color) end

--- Tells the CLI whether anyone is watching.
---@param has_subscribers boolean?
---@return any
function Session:set_has_subscribers(has_subscribers) end

--- Takes back a message from `steer` that has not started.
---@param message_uuid string
---@return any
function Session:cancel_async_message(message_uuid) end

--- Moves running commands and subagents to the background: all, or one.
---@param settings? { tool_use_id?: string }
---@return any
function Session:background_tasks(settings) end

--- Stops a background task.
---@param task_id string
---@return any
function Session:stop_task(task_id) end

--- The end of a background task's output.
---@param task_id string
---@return any
function Session:get_task_output(task_id) end

--- Puts the files that Edit and Write changed back as they were at a prompt; see `result.prompt_uuid`.
---@param user_message_id string
---@param settings? { dry_run?: boolean }
---@return any
function Session:rewind_files(user_message_id, settings) end

--- Reads a file where the CLI runs, under its permission rules.
---@param path string
---@param settings? { encoding?: 'utf-8'|'base64', max_bytes?: luagent.Count }
---@return any
function Session:read_file(path, settings) end

--- Counts a file as already read, as of this time in milliseconds.
---@param path string
---@param mtime number
---@return any
function Session:seed_read_state(path, mtime) end

--- Paths that match part of a name.
---@param query string
---@return any
function Session:file_suggestions(query) end

--- Adds a checkout under the working folder as a root.
---@param directory string
---@param settings? { reload_claude_md?: boolean, reload_plugins?: boolean, reload_skills?: boolean }
---@return any
function Session:register_repo_root(directory, settings) end

--- Loads plugins again.
---@param settings? { add_plugins?: table[], hold_on_cache_impact?: boolean, refuse_if_busy?: boolean }
---@return any
function Session:reload_plugins(settings) end

--- Loads skills again.
---@return any
function Session:reload_skills() end

--- Loads output styles again.
---@return any
function Session:reload_output_styles() end

--- Each MCP server's state and tools.
---@param settings? { liveReply?: boolean }
---@return any
function Session:mcp_status(settings) end

--- Connects to a server again.
---@param server_name string
---@return any
function Session:mcp_reconnect(server_name) end

--- Switches a server on or off.
---@param server_name string
---@param enabled boolean
---@return any
function Session:mcp_toggle(server_name, enabled) end

--- Replaces the servers of `mcp_servers`, in-process ones included.
---@param servers table
---@return any
function Session:mcp_set_servers(servers) end

--- Calls an external server's tool, with no model and no guards.
---@param tool string
---@param arguments luagent.Object
---@param settings? { check_permissions?: boolean, timeout_ms?: luagent.Count }
---@return any
function Session:mcp_call(tool, arguments, settings) end

--- Reads a `ui://` resource of an external server.
---@param server_name string
---@param uri string
---@return any
function Session:mcp_read_resource(server_name, uri) end

--- Makes one server's tools ask even when the session's mode would not; nil undoes it.
---@param server_name string
---@param mode 'default'|'auto'?
---@return any
function Session:set_mcp_permission_mode_override(server_name, mode) end
