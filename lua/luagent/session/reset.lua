--- Makes a session's next request equal that of a fresh process.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local format = require "luagent.store.format"
local prompts = require "luagent.claude.prompt"
local task = require "luagent.task"
local uv = require "luv"
local worktrees = require "luagent.system.worktrees"

local M = {}

-- How often, and how far apart in seconds, a new transcript is looked for.
local TRANSCRIPT_TRIES, TRANSCRIPT_PAUSE = 50, 0.01

local BRANCH_POLL_SECONDS = 1.3

--- Takes a user message, and all after it, out of the conversation.
---@param session luagent.Session
---@param uuid string
---@return table reply
local function rewind(session, uuid)
  local reply = session:housekeep("rewind_conversation", { target_message_uuid = uuid }) or {}
  if reply.rewound == false then errors.raise("protocol", "the CLI did not rewind its conversation") end
  return reply
end

--- The uuid of the note that the CLI puts before a command, for a CLI whose rewind does not say.
---@param session luagent.Session
---@return string?
local function caveat_in_transcript(session)
  local conversation = session.conversation
  if not conversation.is_local or session.options.persist_session == false then return nil end
  for _ = 1, TRANSCRIPT_TRIES do
    for _, line in ipairs(conversation:local_store():load(conversation:local_key(session.id)) or {}) do
      local entry = format.entry(line) or {}
      if entry.type == "user" and entry.isMeta then return entry.uuid end
    end
    task.sleep(TRANSCRIPT_PAUSE)
  end
end

--- /clear begins the new conversation with a note and the command itself, which the model would be sent.
---@param session luagent.Session
---@param command_uuid string
local function remove_trace_of_clear(session, command_uuid)
  -- A recording must have the same processes whatever the CLI, and one rewind alone is worse than none.
  local may_not_finish = session.options.persist_session == false or not session.conversation.is_local
  if session.deck and may_not_finish then return end
  local reply = rewind(session, command_uuid)
  if not reply.rewound then return end
  local kept = reply.lastKeptUuids
  local caveat = kept and kept[#kept] or caveat_in_transcript(session)
  if not caveat then error(errors.new("protocol", "the CLI does not say how to rewind past /clear"), 0) end
  rewind(session, caveat)
end

--- Whether the CLI's requests hold what it reads from the project: CLAUDE.md, or the state of git.
---@param session luagent.Session
---@return boolean
function M.reads_project(session)
  local options = session.options
  if options.setting_sources[1] then return true end
  if session.launch.initialize.systemPrompt then return false end
  return options.command ~= nil or worktrees.top_of(session.conversation:folder()) ~= nil
end

--- Whether a conversation is nothing but its messages, so that to take those out is enough.
---@param session luagent.Session
---@return boolean
local function has_only_messages(session)
  local options = session.options
  local has_tools = not options.tools or next(options.tools) or options.mcp_servers
  local loads_more = M.reads_project(session) or options.plugins or options.settings
  local counts_cost = options.max_budget_usd or options.run_budget_usd -- the CLI resets its count only at /clear
  return options.persist_session == false
    and not (has_tools or loads_more or counts_cost or session.guard:registration() or session.deck)
end

--- Ends the conversation and begins a new one. Raises if the process cannot be used again.
---@param session luagent.Session
---@param prompt_uuid? string Of the conversation's only prompt.
function M.clear(session, prompt_uuid)
  local was_rewound = has_only_messages(session) and select(2, pcall(rewind, session, prompt_uuid)).rewound
  session.job_alias = was_rewound and core.uuid() or nil
  if not was_rewound then
    local before = session.id
    local result = session:enqueue({ frame = prompts.frame "/clear", is_command = true }):wait()
    if result.local_command ~= "clear" or session.id == before or session.altered then
      errors.raise("protocol", "the CLI was not cleared")
    end
    remove_trace_of_clear(session, result.prompt_uuid)
  end
  repeat
  until not session:next_message()
end

--- Waits until the CLI has seen a change of branch, which it looks for once a second.
---@param session luagent.Session
local function await_branch(session)
  local top = not session.options.command and worktrees.top_of(session.conversation:folder())
  local head = top and uv.fs_stat(worktrees.git_folder(top) .. "/HEAD")
  if not head then return end
  local seconds, microseconds = uv.gettimeofday()
  local age = (seconds + microseconds / 1e6) - (head.mtime.sec + head.mtime.nsec / 1e9)
  if age >= 0 and age < BRANCH_POLL_SECONDS then task.sleep(BRANCH_POLL_SECONDS - age) end
end

--- Makes a process that has been idle see the project as it is now. The CLI reads it when it starts, and at the first
--- prompt after /clear.
---@param session luagent.Session
---@param was_cleared boolean
function M.refresh(session, was_cleared)
  if session.deck or not M.reads_project(session) then return end
  await_branch(session)
  if not was_cleared then M.clear(session) end
end

return M
