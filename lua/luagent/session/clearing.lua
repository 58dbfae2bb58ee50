--- Ends a session's conversation so that nothing of it, and no trace of its ending, is in the next request.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local format = require "luagent.store.format"
local prompts = require "luagent.claude.prompt"
local task = require "luagent.task"
local worktrees = require "luagent.system.worktrees"

local M = {}

-- How often, and how far apart in seconds, a new transcript is looked for.
local TRANSCRIPT_TRIES = 50
local TRANSCRIPT_PAUSE = 0.01

--- Takes a user message, and all after it, out of the conversation.
---@param session luagent.Session
---@param uuid string
---@return table reply
local function rewind(session, uuid)
  local reply = session:own_request("rewind_conversation", { target_message_uuid = uuid }) or {}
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
  if session.transport.is_repeatable and may_not_finish then return end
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
  if options.persist_session ~= false or session.transport.is_repeatable then return false end
  local has_tools = not options.tools or next(options.tools) or options.mcp_servers
  local loads_more = M.reads_project(session) or options.plugins or options.settings
  local has_hooks = session.guard:registration()
  -- Only /clear resets the CLI's count of what has been spent.
  local has_budget = options.max_budget_usd or options.run_budget_usd
  return not (has_tools or loads_more or has_hooks or has_budget)
end

--- Returns whether it worked.
---@param session luagent.Session
---@param prompt_uuid? string
---@return boolean
local function clear_by_rewinding(session, prompt_uuid)
  if not (prompt_uuid and has_only_messages(session)) then return false end
  local ok, reply = pcall(rewind, session, prompt_uuid)
  return ok and reply.rewound == true
end

---@param session luagent.Session
local function clear_by_command(session)
  local id_before = session.id
  local result = session:submit({ frame = prompts.frame "/clear", is_command = true }):wait()
  local was_cleared = result.local_command == "clear" and session.id ~= id_before and not session.has_lasting_change
  if not was_cleared then errors.raise("protocol", "the CLI was not cleared") end
  remove_trace_of_clear(session, result.prompt_uuid)
end

--- Ends the conversation and begins a new one. Raises if the process cannot be used again.
---@param session luagent.Session
---@param prompt_uuid? string Of the conversation's only prompt.
function M.clear(session, prompt_uuid)
  if clear_by_rewinding(session, prompt_uuid) then
    -- A rewind is quicker than /clear, but the CLI keeps its id.
    session.id_alias = core.uuid()
  else
    session.id_alias = nil
    clear_by_command(session)
  end
  repeat
    local left_over = session:next_message()
  until not left_over
end

return M
