--- The stored conversation that a session writes: which one it is, the hold that makes the session its only writer,
--- and its copy in a session store.
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local lazy = require "luagent.base.lazy"
local uv = require "luv"

local folder_stores = lazy "luagent.store.folder"
local mirrors = lazy "luagent.session.mirror"
local stored_cost = lazy "luagent.store.cost"
local transcripts = lazy "luagent.store.sessions"

local M = {}

---@class luagent.Conversation
---@field options luagent.Options
---@field exclusive boolean Whether it takes holds. A conversation that is new, and ends with its only query, needs none.
---@field config_folder string The CLI's.
---@field is_local boolean Whether the CLI keeps its transcript on this machine.
---@field mirror? luagent.Mirror
---@field hold? luagent.Hold On the CLI's own transcript.
---@field held_id? string
---@field cli_store? luagent.FolderStore
---@field is_latest? boolean Whether it was chosen as the latest one, and not by its id.
---@field closed? boolean
local Conversation = {}
Conversation.__index = Conversation

---@param options luagent.Options Already resolved.
---@param settings { exclusive: boolean, config_folder: string }
---@return luagent.Conversation
function M.new(options, settings)
  local self = setmetatable({ options = options, exclusive = settings.exclusive }, Conversation)
  self.config_folder = settings.config_folder
  self.is_local = not (options.command or options.replay)
  if options.session_store and not options.replay then self.mirror = mirrors.new(options.session_store, settings) end
  return self
end

--- The working folder, as the CLI names it.
---@return string
function Conversation:folder()
  local folder = self.options.cwd or "."
  return not self.options.command and uv.fs_realpath(folder) or files.absolute(folder)
end

--- The CLI's own transcripts.
---@return luagent.FolderStore
function Conversation:local_store()
  if not self.cli_store then
    local config_folder = files.absolute(self.config_folder, self:folder())
    self.cli_store = folder_stores.new(config_folder .. "/projects")
  end
  return self.cli_store
end

--- Where the CLI keeps a conversation, or would. One that has entered a worktree is under that folder's name.
---@param id string
---@return luagent.StoreKey
function Conversation:local_key(id)
  local store = self:local_store()
  local key = { project = folder_stores.project_of(self:folder()), session_id = id }
  if files.kind(store:path(key)) then return key end
  local ok, found = pcall(transcripts.locate, store, id)
  return ok and found and { project = found.project, session_id = id } or key
end

---@param id? string
---@return string?
function Conversation:transcript_path(id)
  if not id or self.options.command then return nil end
  return self:local_store():path(self:local_key(id))
end

--- Takes the hold on the CLI's transcript, if there is one yet. Returns false if another writer has it.
---@param id? string
---@return boolean
function Conversation:hold_transcript(id)
  local needs_hold = self.exclusive and self.is_local and self.options.persist_session ~= false
  if not id or not needs_hold or self.held_id == id or self.closed then return true end
  local key = self:local_key(id)
  if not files.kind(self:local_store():path(key)) then return true end
  local can_write, hold = pcall(self:local_store().hold, self:local_store(), key)
  if not can_write then return true end
  if not hold then return false end
  if self.hold then self.hold:close() end
  self.hold = hold
  self.held_id = id
  return true
end

--- Turns `continue_conversation` into `resume`. The CLI would also take the conversation of another folder whose
--- name it spells alike.
function Conversation:pick_latest()
  local options = self.options
  local where = { store = options.session_store, dir = self:folder(), limit = 1 }
  local latest = options.session_store and transcripts.list(where)[1]
  if not latest then
    where.store = self:local_store()
    latest = transcripts.list(where)[1]
  end
  -- A recording has the flag as the script gave it, and with nothing stored the CLI cannot choose wrongly.
  local project = folder_stores.project_of(self:folder())
  if options.record and not latest and not self:local_store():list(project)[1] then return end
  options.continue_conversation = nil
  options.resume = latest and latest.session_id
  options.fork_session = latest and options.fork_session
  self.is_latest = true
end

--- Settles which conversation the options go on with, takes it, and puts it where the CLI will look for it.
--- Raises a `conflict` error if it has another writer.
function Conversation:open()
  local options = self.options
  if not (options.resume or options.continue_conversation) then return end
  if self.mirror and options.command then
    errors.raise("options", "a conversation cannot be brought from session_store to a CLI that `command` runs")
  end
  if not self.is_local then return end
  if options.continue_conversation then self:pick_latest() end
  local id = options.resume
  if not id or not id:find "^%x+%-%x+%-%x+%-%x+%-%x+$" then return end

  local writes_it = not options.fork_session
  if writes_it and not self:hold_transcript(id) then error(errors.conflict(id), 0) end
  if not self.mirror then return end
  self.mirror:restore(self:local_store(), self:local_key(id), { writes_it = writes_it })
  if writes_it then self:hold_transcript(id) end
end

---@param frame table A transcript_mirror frame.
function Conversation:on_mirror_frame(frame)
  if self.mirror then self.mirror:add(frame) end
end

--- Waits until the store has a turn that has ended. If it has not, returns why.
---@param id? string
---@param last_uuid? string The turn's last message, if it was completed.
---@return luagent.Error?
function Conversation:save_turn(id, last_uuid)
  self:hold_transcript(id)
  return self.mirror and self.mirror:finish_turn(last_uuid)
end

--- Gives up the holds.
function Conversation:release()
  self.closed = true
  if self.hold then self.hold:close() end
  self.hold = nil
  if self.mirror then self.mirror:release() end
end

--- The CLI writes a conversation's cost as it exits, unless it is killed, and sends no frame for that line.
---@param id string
---@param meter luagent.Meter
function Conversation:save_cost(id, meter)
  local costs = stored_cost
  local store, key = self:local_store(), self:local_key(id)
  if not files.kind(store:path(key)) then return end
  local line, total = costs.last_state(store:path(key))
  if total + 1e-9 < meter.total then
    line = costs.state_line(id, meter, line)
    store:append(key, { line })
  end
  if line and self.mirror then self.mirror:add_line(id, line) end
end

--- What is left to do once the CLI has gone. Returns why the store is not up to date, if it is not.
---@param id? string
---@param meter luagent.Meter
---@return luagent.Error?
function Conversation:close(id, meter)
  if self.closed then return nil end
  self.closed = true
  local is_stored = id and self.is_local and self.options.persist_session ~= false
  -- A transcript that cannot be written has been reported already, or is of no interest to the script.
  if is_stored and meter.total > 0 then pcall(self.save_cost, self, id, meter) end
  local unstored = self.mirror and self.mirror:flush()
  self:release()
  return unstored
end

return M
