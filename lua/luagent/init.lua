--- luagent: Claude agents in Lua. Each part is loaded when a script first uses it.

---@class luagent: luagent.verdicts
---@field version string
---@field now fun(): number Seconds on a clock that never goes back.
---@field hash fun(text: string): string Sixteen hex digits; not for secrets.
local M = {}

--- For each name, its module and, unless it is the module itself, the member.
---@type table<string, [string, string?]>
local parts = {
  version = { "core", "version" },
  query = { "query", "query" },
  run = { "query", "run" },
  session = { "query", "session" },
  resume_deferred = { "query", "resume_deferred" },
  tool = { "mcp.tool", "new" },
  create_sdk_mcp_server = { "mcp.server", "new" },
  schema = { "schema" },
  json = { "json" },
  content = { "content" },
  sessions = { "transcripts" },
  remote = { "remote" },
  permission = { "permission" },
  is_error = { "errors", "is" },
  spawn = { "task", "spawn" },
  shield = { "task", "shield" },
  sleep = { "task", "sleep" },
  now = { "core", "now" },
  all = { "task.group", "all" },
  race = { "task.group", "race" },
  map = { "task.group", "map" },
  timeout = { "task.group", "timeout" },
  exec = { "exec" },
  http = { "http" },
  policy = { "policy" },
  pool = { "pool", "new" },
  worker = { "queue.worker" },
  on_signal = { "signal" },
  batch = { "batch" },
  stores = { "stores" },
  serve = { "serve" },
  args = { "args" },
  files = { "files" },
  project = { "project" },
  load = { "loader", "agent_file" },
  bundled = { "bundled" },
  cli_version = { "options.cli", "OLDEST" },
  hash = { "core", "hash" },
  keys = { "tables", "keys" },
  merge = { "tables", "merge" },
  host = { "host.functions", "by_name" },
  host_tools = { "host.functions", "server" },
}

require "luagent.task" -- first, so that the script's coroutines can wait

return setmetatable(M, {
  __index = function(_, name)
    local part = parts[name]
    local value
    if part then
      value = require("luagent." .. part[1])
      value = part[2] and value[part[2]] or value
    else
      value = require("luagent.verdict").make[name]
    end
    M[name] = value
    return value
  end,
})
