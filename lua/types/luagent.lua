---@meta _
-- Written by ./dev docs.

---@class luagent
local agent = {}

agent.run = require("luagent.session.query").run
agent.query = require("luagent.session.query").query
agent.session = require("luagent.session.query").session
agent.resume_deferred = require("luagent.session.query").resume_deferred
agent.load = require("luagent.system.loader").agent_file
agent.is_error = require("luagent.base.errors").is

---@class luagent.exports.content
agent.content = {}
agent.content.file = require("luagent.claude.content").file
agent.content.bytes = require("luagent.claude.content").bytes

---@class luagent.exports.remote
agent.remote = {}
agent.remote.ssh = require("luagent.system.remote").ssh
agent.remote.exec = require("luagent.system.remote").exec
agent.remote.quote = require("luagent.system.remote").quote
agent.tool = require("luagent.mcp.tool").new
agent.create_sdk_mcp_server = require("luagent.mcp.server").new

---@class luagent.exports.schema
agent.schema = {}
agent.schema.string = require("luagent.schema").string
agent.schema.number = require("luagent.schema").number
agent.schema.integer = require("luagent.schema").integer
agent.schema.boolean = require("luagent.schema").boolean
agent.schema.enum = require("luagent.schema").enum
agent.schema.array = require("luagent.schema").array
agent.schema.object = require("luagent.schema").object
agent.schema.optional = require("luagent.schema").optional
agent.schema.nullable = require("luagent.schema").nullable
agent.schema.validate = require("luagent.schema").validate
agent.allow = require("luagent.claude.verdict").make.allow
agent.deny = require("luagent.claude.verdict").make.deny
agent.ask_user = require("luagent.claude.verdict").make.ask_user
agent.defer = require("luagent.claude.verdict").make.defer
agent.block = require("luagent.claude.verdict").make.block
agent.stop = require("luagent.claude.verdict").make.stop
agent.update_input = require("luagent.claude.verdict").make.update_input
agent.replace_output = require("luagent.claude.verdict").make.replace_output
agent.add_context = require("luagent.claude.verdict").make.add_context
agent.system_message = require("luagent.claude.verdict").make.system_message
agent.suppress_output = require("luagent.claude.verdict").make.suppress_output

---@class luagent.exports.permission
agent.permission = {}
agent.permission.coerce = require("luagent.options.permission").coerce
agent.permission.modes = require("luagent.options.permission").modes

---@class luagent.exports.policy
---@overload fun(settings: luagent.PolicySettings): luagent.Policy
agent.policy = {}
agent.policy.read_only = require("luagent.policy").read_only
agent.policy.confined = require("luagent.policy").confined

---@class luagent.exports.sessions
agent.sessions = {}
agent.sessions.list = require("luagent.store.sessions").list
agent.sessions.info = require("luagent.store.sessions").info
agent.sessions.messages = require("luagent.store.sessions").messages
agent.sessions.subagents = require("luagent.store.sessions").subagents
agent.sessions.subagent_messages = require("luagent.store.sessions").subagent_messages
agent.sessions.rename = require("luagent.store.sessions").rename
agent.sessions.tag = require("luagent.store.sessions").tag
agent.sessions.fork = require("luagent.store.sessions").fork
agent.sessions.archive = require("luagent.store.sessions").archive
agent.sessions.unarchive = require("luagent.store.sessions").unarchive
agent.sessions.delete = require("luagent.store.sessions").delete

---@class luagent.exports.stores
agent.stores = {}
agent.stores.folder = require("luagent.store").folder
agent.stores.redis = require("luagent.store").redis
agent.pool = require("luagent.pool").new
agent.worker = require("luagent.pool.queue.worker")

---@class luagent.exports.batch
---@overload fun(settings: luagent.BatchSettings): luagent.BatchTally
agent.batch = {}
agent.batch.plain = require("luagent.kit.batch").plain
agent.spawn = require("luagent.task").spawn
agent.all = require("luagent.task.group").all
agent.race = require("luagent.task.group").race
agent.map = require("luagent.task.group").map
agent.timeout = require("luagent.task.group").timeout
agent.shield = require("luagent.task").shield
agent.sleep = require("luagent.task").sleep
agent.now = require("luagent.core").now
agent.exec = require("luagent.system.exec")
agent.http = require("luagent.system.http")
agent.on_signal = require("luagent.system.signals")

---@class luagent.exports.files
agent.files = {}
agent.files.read = require("luagent.system.files").read
agent.files.read_text = require("luagent.system.files").read_text
agent.files.read_json = require("luagent.system.files").read_json
agent.files.write = require("luagent.system.files").write
agent.files.kind = require("luagent.system.files").kind
agent.files.absolute = require("luagent.system.files").absolute
agent.files.parent = require("luagent.system.files").parent
agent.files.entries = require("luagent.system.files").entries
agent.files.make_folder = require("luagent.system.files").make_folder
agent.files.remove = require("luagent.system.files").remove
agent.files.lock = require("luagent.system.files").lock
agent.files.PRIVATE_FOLDER = require("luagent.system.files").PRIVATE_FOLDER

---@class luagent.exports.json
agent.json = {}
agent.json.encode = require("luagent.base.json").encode
agent.json.decode = require("luagent.base.json").decode
agent.json.try_decode = require("luagent.base.json").try_decode
agent.json.pretty = require("luagent.base.json").pretty
agent.json.null = require("luagent.base.json").null
agent.json.array = require("luagent.base.json").array
agent.json.object = require("luagent.base.json").object
agent.merge = require("luagent.base.tables").merge
agent.keys = require("luagent.base.tables").keys
agent.hash = require("luagent.core").hash

---@class luagent.exports.args
agent.args = {}
agent.args.parse = require("luagent.kit.args").parse

---@class luagent.exports.project
agent.project = {}
agent.project.root = require("luagent.kit.project").root
agent.project.git = require("luagent.kit.project").git
agent.project.options = require("luagent.kit.project").options
agent.project.read_only = require("luagent.kit.project").read_only
agent.project.stdin = require("luagent.kit.project").stdin
agent.project.quote = require("luagent.kit.project").quote
agent.project.state_folder = require("luagent.kit.project").state_folder
agent.project.secrets = require("luagent.kit.project").secrets
agent.project.is_secret = require("luagent.kit.project").is_secret
agent.project.conversation = require("luagent.kit.project").conversation

---@class luagent.exports.serve
agent.serve = {}
agent.serve.hook = require("luagent.kit.serve").hook
agent.serve.install = require("luagent.kit.serve").install
agent.serve.uninstall = require("luagent.kit.serve").uninstall
agent.serve.check = require("luagent.kit.serve").check
agent.serve.mcp = require("luagent.kit.serve").mcp

---@class luagent.exports.bundled
agent.bundled = {}
agent.bundled.names = require("luagent.kit.bundled").names
agent.bundled.source = require("luagent.kit.bundled").source
agent.bundled.spec = require("luagent.kit.bundled").spec
agent.bundled.annotations = require("luagent.kit.bundled").annotations
agent.bundled.completion = require("luagent.kit.bundled").completion
agent.bundled.manual = require("luagent.kit.bundled").manual
agent.host = require("luagent.host.functions").by_name
agent.host_tools = require("luagent.host.functions").server
agent.version = require("luagent.core").version
agent.cli_version = require("luagent.options.cli").OLDEST
