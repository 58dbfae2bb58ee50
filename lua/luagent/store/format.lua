--- What the lines of a transcript mean. A line that does not parse, such as one that was cut off, is skipped.
local core = require "luagent.core"
local json = require "luagent.base.json"
local tables = require "luagent.base.tables"
local text = require "luagent.base.text"

local M = {}

--- Parses a line into an entry, which has the same derived fields as a live message.
---@param line string
---@return table? entry Nil if the line is not an entry.
local function entry_of(line)
  local entry = core.decode(line, true)
  if type(entry) ~= "table" or type(entry.type) ~= "string" then return nil end
  return entry
end
M.entry = entry_of

--- Whether an entry is a user or assistant message.
---@param entry table
---@return boolean
function M.is_message(entry) return entry.type == "user" or entry.type == "assistant" end

--- The uuids of the entries among some lines.
---@param lines string[]
---@return table<string, true>
function M.uuids(lines)
  local uuids = {}
  for _, line in ipairs(lines) do
    local entry = entry_of(line)
    if entry and entry.uuid then uuids[entry.uuid] = true end
  end
  return uuids
end

--- The last entry of a type.
---@param lines string[]
---@param entry_type string
---@return table?
function M.last_entry(lines, entry_type)
  for position = #lines, 1, -1 do
    local line = lines[position]
    local is_worth_parsing = line:find(entry_type, 1, true)
    local entry = is_worth_parsing and entry_of(line)
    if entry and entry.type == entry_type then return entry end
  end
  return nil
end

--- An entry as a line. The line starts with the same member as the CLI's own lines: `parentUuid`, or else `type`.
---@param entry table
---@return string
function M.line(entry)
  local members = tables.merge(entry)
  for name in pairs(json.nulls(entry) or {}) do
    members[name] = json.null
  end
  local first_name = members.parentUuid and "parentUuid" or "type"
  local head = ('{"%s":%s'):format(first_name, json.encode(members[first_name]))
  members[first_name] = nil
  local separator = next(members) and "," or ""
  local rest = json.encode(members):sub(2) -- without its opening brace
  return head .. separator .. rest
end

--- The line that gives a conversation a title.
---@param id string
---@param title string
---@return string
function M.title_line(id, title) return M.line { type = "custom-title", customTitle = text.trim(title), sessionId = id } end

-- From 1 March of the year 0 to 1 January 1970.
local DAYS_BEFORE_1970 = 719468

--- Years are counted from March here, so that a leap day is the last day of its year.
---@param year number
---@param month number
---@param day number
---@return number
local function days_since_1970(year, month, day)
  if month <= 2 then year = year - 1 end
  local months_since_march = (month + 9) % 12
  local leap_days = year // 4 - year // 100 + year // 400
  local day_of_year = (153 * months_since_march + 2) // 5 + day - 1
  return year * 365 + leap_days + day_of_year - DAYS_BEFORE_1970
end

--- A timestamp such as 2025-01-31T12:00:00.000Z, in seconds since 1970.
---@param timestamp any
---@return number? seconds Nil if it is not such a timestamp.
function M.seconds(timestamp)
  local year, month, day, hour, minute, second = tostring(timestamp):match "^(%d+)-(%d+)-(%d+)T(%d+):(%d+):([%d.]+)Z$"
  if not year or not tonumber(second) then return nil end
  local days = days_since_1970(tonumber(year) or 0, tonumber(month) or 0, tonumber(day) or 0)
  local hours = days * 24 + tonumber(hour)
  local minutes = hours * 60 + tonumber(minute)
  return minutes * 60 + tonumber(second)
end

--- The CLI stores a message that joined a running turn as an attachment. This turns it back into a user message.
---@param entry table
local function restore_steering(entry)
  if entry.type ~= "attachment" then return end
  local attachment = entry.attachment
  if type(attachment) ~= "table" or attachment.type ~= "queued_command" then return end
  local is_from_person = (attachment.commandMode or "prompt") == "prompt" and not attachment.isMeta
  if not is_from_person or not attachment.prompt then return end
  entry.type = "user"
  entry.message = { role = "user", content = attachment.prompt }
  entry.attachment = nil
  entry.rendered = nil
end

--- The id of the model's reply that an entry is a part of. The CLI stores each block of a reply as an entry.
---@param entry table
---@return string?
local function reply_id(entry)
  if entry.type ~= "assistant" or type(entry.message) ~= "table" then return nil end
  return entry.message.id
end

--- The entries that have a place in the tree of a transcript.
---@param lines string[]
---@param subpath? string
---@return table[] entries In the order written.
---@return table<string, integer> positions By uuid.
local function tree_of(lines, subpath)
  local entries = {}
  local positions = {}
  for _, line in ipairs(lines) do
    local entry = entry_of(line) or {}
    local is_node = type(entry.uuid) == "string" and line:find('"parentUuid"', 1, true)
    local belongs_here = subpath ~= nil or not entry.isSidechain
    if is_node and belongs_here and not positions[entry.uuid] then
      restore_steering(entry)
      table.insert(entries, entry)
      positions[entry.uuid] = #entries
    end
  end
  return entries, positions
end

--- Follows the parents from the last entry to the first, across summaries.
---@param entries table[]
---@param positions table<string, integer>
---@return table<string, true> uuids Of the entries on the way.
---@return table<string, true> reply_ids Of the replies that those are parts of.
local function main_branch(entries, positions)
  local uuids = {}
  local reply_ids = {}
  local position = #entries
  while position > 0 do
    local entry = entries[position]
    uuids[entry.uuid] = true
    local reply = reply_id(entry)
    if reply then reply_ids[reply] = true end

    local parent = entry.parentUuid or entry.logicalParentUuid
    if not parent and entry.subtype ~= "compact_boundary" then break end
    local parent_position = positions[parent]
    if parent_position and parent_position < position then
      position = parent_position
    else
      -- The parent is on a damaged line, or was written after the summary that names it. The entry before is then
      -- where the conversation stood.
      position = position - 1
    end
  end
  return uuids, reply_ids
end

--- The entries of the conversation as it stands, in order: its main branch, with the side branches that parallel tool
--- calls make. What was rewound is left out.
---@param lines string[]
---@param subpath? string Which transcript the lines are from. In the main one, subagents' entries are left out.
---@return table[]
function M.conversation(lines, subpath)
  local entries, positions = tree_of(lines, subpath)
  local kept, kept_replies = main_branch(entries, positions)
  local conversation = {}
  for _, entry in ipairs(entries) do
    local is_part_of_kept_reply = kept_replies[reply_id(entry)]
    local answers_kept_call = entry.tool_results[1] and kept[entry.parentUuid or ""]
    if is_part_of_kept_reply or answers_kept_call then kept[entry.uuid] = true end
    if kept[entry.uuid] then table.insert(conversation, entry) end
  end
  return conversation
end

--- The lines up to and including a message.
---@param lines string[]
---@param uuid string
---@return string[]? lines Nil if there is no such message.
function M.up_to(lines, uuid)
  for position, line in ipairs(lines) do
    local entry = entry_of(line)
    if entry and entry.uuid == uuid then return table.move(lines, 1, position, 1, {}) end
  end
  return nil
end

-- The types of entry that are about one conversation, and not part of it.
local NOT_FORKED = tables.set "custom-title ai-title tag last-prompt cost-state queue-operation archived"

--- The lines of a copy of a transcript under a new id.
---@param lines string[]
---@param old_id string
---@param new_id string
---@return string[]
function M.fork(lines, old_id, new_id)
  local old_id_member = '("sessionId": ?")' .. old_id:gsub("%-", "%%-")
  local copied = {}
  for _, line in ipairs(lines) do
    local entry = entry_of(line)
    if entry and not NOT_FORKED[entry.type] then copied[#copied + 1] = line:gsub(old_id_member, "%1" .. new_id) end
  end
  return copied
end

return M
