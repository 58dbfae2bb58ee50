--- luagent: Claude agents in Lua. This file lists all that `require "luagent"` gives. Each part is loaded when a script
--- first uses it.
local exports = require "luagent.base.exports"
local lazy = require "luagent.base.lazy"

require "luagent.task" -- at once, so that the script's own coroutines can wait

local args = lazy "luagent.kit.args"
local batch = lazy "luagent.kit.batch"
local bundled = lazy "luagent.kit.bundled"
local cli = lazy "luagent.options.cli"
local content = lazy "luagent.claude.content"
local core = lazy "luagent.core"
local errors = lazy "luagent.base.errors"
local exec = lazy "luagent.system.exec"
local files = lazy "luagent.system.files"
local groups = lazy "luagent.task.group"
local host_functions = lazy "luagent.host.functions"
local http = lazy "luagent.system.http"
local json = lazy "luagent.base.json"
local loader = lazy "luagent.system.loader"
local on_signal = lazy "luagent.system.signals"
local permission = lazy "luagent.options.permission"
local policy = lazy "luagent.policy"
local pools = lazy "luagent.pool"
local project = lazy "luagent.kit.project"
local queries = lazy "luagent.session.query"
local remote = lazy "luagent.system.remote"
local schema = lazy "luagent.schema"
local serve = lazy "luagent.kit.serve"
local servers = lazy "luagent.mcp.server"
local sessions = lazy "luagent.store.sessions"
local stores = lazy "luagent.store"
local tables = lazy "luagent.base.tables"
local task = lazy "luagent.task"
local tools = lazy "luagent.mcp.tool"
local verdicts = lazy "luagent.claude.verdict"
local worker = lazy "luagent.pool.queue.worker"

---@type luagent
return exports.module {
  { "run", queries, "run", section = "Queries" },
  { "query", queries, "query" },
  { "session", queries, "session" },
  { "resume_deferred", queries, "resume_deferred" },
  { "load", loader, "agent_file" },
  { "is_error", errors, "is" },
  { "content", content, only = "file bytes" },
  { "remote", remote, only = "ssh exec quote" },

  { "tool", tools, "new", section = "Tools and schemas" },
  { "create_sdk_mcp_server", servers, "new" },
  { "schema", schema, only = "string number integer boolean enum array object optional nullable validate" },

  { "allow", verdicts, "make.allow", section = "Guards" },
  { "deny", verdicts, "make.deny" },
  { "ask_user", verdicts, "make.ask_user" },
  { "defer", verdicts, "make.defer" },
  { "block", verdicts, "make.block" },
  { "stop", verdicts, "make.stop" },
  { "update_input", verdicts, "make.update_input" },
  { "replace_output", verdicts, "make.replace_output" },
  { "add_context", verdicts, "make.add_context" },
  { "system_message", verdicts, "make.system_message" },
  { "suppress_output", verdicts, "make.suppress_output" },
  { "permission", permission, only = "coerce modes" },
  { "policy", policy, only = "read_only confined", call = "new" },

  {
    "sessions",
    sessions,
    only = "list info messages subagents subagent_messages rename tag fork archive unarchive delete",
    section = "Stored conversations",
  },
  { "stores", stores, only = "folder redis" },

  { "pool", pools, "new", section = "Pools and batches" },
  { "worker", worker },
  { "batch", batch, only = "plain", call = "run" },

  { "spawn", task, "spawn", section = "Tasks" },
  { "all", groups, "all" },
  { "race", groups, "race" },
  { "map", groups, "map" },
  { "timeout", groups, "timeout" },
  { "shield", task, "shield" },
  { "sleep", task, "sleep" },
  { "now", core, "now" },

  { "exec", exec, section = "Commands, files and JSON" },
  { "http", http },
  { "on_signal", on_signal },
  {
    "files",
    files,
    only = "read read_text read_json write kind absolute parent entries make_folder remove lock PRIVATE_FOLDER",
  },
  { "json", json, only = "encode decode try_decode pretty null array object" },
  { "merge", tables, "merge" },
  { "keys", tables, "keys" },
  { "hash", core, "hash" },

  { "args", args, only = "parse", section = "Command-line scripts" },
  {
    "project",
    project,
    only = "root git options read_only stdin quote state_folder secrets is_secret conversation",
  },
  { "serve", serve, only = "hook install uninstall check mcp" },
  { "bundled", bundled, only = "names source spec annotations completion manual" },

  { "host", host_functions, "by_name", section = "The runtime" },
  { "host_tools", host_functions, "server" },
  { "version", core, "version" },
  { "cli_version", cli, "OLDEST" },
}
