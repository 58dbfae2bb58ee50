---@meta _
-- Written by ./dev docs.

---@class luagent
local agent = {}

agent.query = require("luagent.query").query
agent.run = require("luagent.query").run
agent.session = require("luagent.query").session
agent.resume_deferred = require("luagent.query").resume_deferred
agent.tool = require("luagent.mcp.tool").new
agent.create_sdk_mcp_server = require("luagent.mcp.server").new
agent.schema = require "luagent.schema"
agent.json = require "luagent.json"
agent.content = require "luagent.content"
agent.sessions = require "luagent.transcripts"
agent.remote = require "luagent.remote"
agent.permission = require "luagent.permission"
agent.is_error = require("luagent.errors").is
agent.spawn = require("luagent.task").spawn
agent.shield = require("luagent.task").shield
agent.sleep = require("luagent.task").sleep
agent.all = require("luagent.task.group").all
agent.race = require("luagent.task.group").race
agent.map = require("luagent.task.group").map
agent.timeout = require("luagent.task.group").timeout
agent.exec = require "luagent.exec"
agent.http = require "luagent.http"
agent.policy = require "luagent.policy"
agent.pool = require("luagent.pool").new
agent.worker = require "luagent.queue.worker"
agent.on_signal = require "luagent.signal"
agent.batch = require "luagent.batch"
agent.stores = require "luagent.stores"
agent.serve = require "luagent.serve"
agent.args = require "luagent.args"
agent.files = require "luagent.files"
agent.project = require "luagent.project"
agent.load = require("luagent.loader").agent_file
agent.bundled = require "luagent.bundled"
agent.cli_version = require("luagent.options.cli").OLDEST
agent.keys = require("luagent.tables").keys
agent.merge = require("luagent.tables").merge
agent.host = require("luagent.host.functions").by_name
agent.host_tools = require("luagent.host.functions").server
