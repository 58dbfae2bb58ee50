--- A session that runs unrelated conversations, one after another. Each one's first request must be what a fresh process
--- would send, so this file knows what /clear undoes and what it leaves.
local builtin = require "luagent.claude.tools"
local clearing = require "luagent.session.clearing"
local core = require "luagent.core"
local environments = require "luagent.options.environment"
local errors = require "luagent.base.errors"
local lazy = require "luagent.base.lazy"
local sessions = require "luagent.session"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local uv = require "luv"
local worktrees = require "luagent.system.worktrees"

local policies = lazy "luagent.policy"
local presets = lazy "luagent.policy.presets"
local transcripts = lazy "luagent.store.sessions"

local M = {}

-- The CLI looks at HEAD once a second.
local BRANCH_POLL_SECONDS = 1.3

-- How long a close waits for a turn to end, and so to learn its cost and its conversation.
local CLOSE_SECONDS = 3

---@class luagent.ReusableSession
---@field pid? integer
---@field conversations integer How many it has finished.
---@field private session luagent.Session
---@field private last_id? string Of its latest conversation.
---@field private is_between boolean No conversation has begun since that one.
local Reusable = {}
Reusable.__index = Reusable

--- Starts the CLI and returns at once. Raises if the options cannot start one.
---@param options luagent.Options Already resolved.
---@param settings table Of a `luagent.SessionSettings`, but for the environment.
---@return luagent.ReusableSession
function M.start(options, settings)
  local session =
    sessions.start(options, tables.merge(settings, { reusable = true, environment = environments.of(options) }))
  return setmetatable({ session = session, pid = session.pid, conversations = 0, is_between = false }, Reusable)
end

function Reusable:wait_ready() self.session:wait_ready() end

---@return boolean
function Reusable:has_failed() return self.session:failure() ~= false end

--- Whether a task is one of its callbacks.
---@param some_task luagent.Task
---@return boolean
function Reusable:is_waiting_for(some_task) return self.session:is_waiting_for(some_task) end

---@return number
function Reusable:resident_mb() return self.pid and core.resident(self.pid) / (1 << 20) or 0 end

--- Begins a conversation.
---@param query luagent.Submission
---@return luagent.Stream
function Reusable:submit(query)
  local stream = self.session:submit(query)
  self.is_between = false
  return stream
end

--- Notes that the conversation is over.
function Reusable:end_conversation()
  self.conversations = self.conversations + 1
  self.last_id = self.session.id
  self.is_between = true
end

local read_only_policy ---@type luagent.Policy?

--- Whether a command changes nothing, and leaves nothing running.
---@param input table
---@param cwd? string
---@return boolean
local function is_harmless_command(input, cwd)
  local has_lone_ampersand = tostring(input.command):gsub("&&", ""):gsub(">&", ""):find("&", 1, true)
  if input.run_in_background or has_lone_ampersand then return false end
  read_only_policy = read_only_policy or policies.new(presets.changes_nothing)
  return read_only_policy:check(builtin.SHELL, input, { cwd = cwd, remote = true }) == "allow"
end

--- Whether /clear removes all that a tool call may have left in the process.
---@param session luagent.Session
---@param call { name: any, input?: any }
---@return boolean
local function leaves_nothing(session, call)
  local name = tostring(call.name)
  if session.servers:has_tool(name) then return true end
  if name ~= builtin.SHELL then return (builtin.tools[name] or {}).stateless == true end
  return is_harmless_command(type(call.input) == "table" and call.input or {}, session.options.cwd)
end

--- An agent's initial prompt goes only with the first prompt of a process.
---@param options luagent.Options
---@return boolean
local function has_initial_prompt(options)
  local main_agent = (options.agents or {})[options.agent] or {} ---@type any
  return (main_agent.initial_prompt or main_agent.initialPrompt) ~= nil
end

--- Whether a /clear after this query would leave the process as good as new.
---@param stream luagent.Stream
---@return boolean
function Reusable:can_be_cleared_after(stream)
  local session, result = self.session, stream.result
  local ended_plainly = result and not (stream.stop_requested or result.local_command or result.deferred)
  if not ended_plainly or self:has_failed() or not session.turns:is_idle() then return false end
  if session.has_lasting_change or session.connection:has_had_background_tasks() then return false end
  if session.has_start_hook or has_initial_prompt(session.options) then return false end
  for _, call in pairs(stream.calls) do
    if not leaves_nothing(session, call) then return false end
  end
  return true
end

--- Ends the conversation in the CLI. Raises if the process cannot be used again.
---@param prompt_uuid? string Of the conversation's only prompt.
function Reusable:clear(prompt_uuid)
  clearing.clear(self.session, prompt_uuid)
  self.session.job = nil
end

--- Has an idle CLI gather now what its next prompt needs. That calls no model.
function Reusable:warm_up()
  local session = self.session
  -- What it gathered from a project would be out of date by the time of that prompt.
  if session.transport.is_repeatable or session.is_closing or clearing.reads_project(session) then return end
  session.connection:send_request { subtype = "get_context_usage", detail = "summary" }
end

--- Waits until the CLI has seen a recent change of branch.
---@param session luagent.Session
local function wait_for_branch(session)
  local top = not session.options.command and worktrees.top_of(session.conversation:folder())
  local head = top and uv.fs_stat(worktrees.git_folder(top) .. "/HEAD")
  if not head then return end
  local seconds, microseconds = uv.gettimeofday()
  local age = (seconds + microseconds / 1e6) - (head.mtime.sec + head.mtime.nsec / 1e9)
  if age >= 0 and age < BRANCH_POLL_SECONDS then task.sleep(BRANCH_POLL_SECONDS - age) end
end

--- Makes a process that has been idle see the project as it is now, or else fail. The CLI reads the project when it
--- starts, and at the first prompt after a /clear.
function Reusable:refresh()
  local session = self.session
  if session.transport.is_repeatable or not clearing.reads_project(session) then return end
  local ok = pcall(function()
    wait_for_branch(session)
    if self.conversations == 0 then clearing.clear(session) end
  end)
  if not ok then session.connection:abort(errors.new("process", "the CLI could not read the project again")) end
end

---@param id string
---@param where luagent.Where
local function delete_if_empty(id, where)
  for _, msg in ipairs(transcripts.messages(id, where)) do
    local is_about_clear = msg.text:find "^<command%-name>/clear<" or msg.text:find "^<local%-command%-"
    -- Another query may have continued it meanwhile.
    if not is_about_clear then return end
  end
  transcripts.delete(id, where)
end

--- A /clear begins a transcript. If no conversation follows, that would be the newest one, which
--- `continue_conversation` takes.
---@param session luagent.Session
local function delete_unused_transcript(session)
  local options = session.options
  if options.persist_session == false or not session.transport.has_cli then return end
  pcall(
    delete_if_empty,
    session.id,
    { config_dir = session.settings.environment.config_folder, dir = options.cwd or "." }
  )
  if options.session_store then pcall(delete_if_empty, session.id, { store = options.session_store }) end
end

function Reusable:close()
  local session = self.session
  local was_between = self.is_between
  local deadline = core.now() + CLOSE_SECONDS
  while self.last_id and session.turns.running and not self:has_failed() and core.now() < deadline do
    session:wait_for_news(deadline)
  end
  session:close()
  if was_between and session.id ~= self.last_id then delete_unused_transcript(session) end
end

return M
