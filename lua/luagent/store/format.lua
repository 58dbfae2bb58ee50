--- What the lines of a transcript mean. A line that does not parse, such as one that was cut off, is skipped.
local core = require "luagent.core"
local json = require "luagent.base.json"
local message = require "luagent.claude.message"
local tables = require "luagent.base.tables"
local text = require "luagent.base.text"

local M = {}

---@param line string
---@return table?
local function entry_of(line)
  local entry = core.decode(line, true)
  return type(entry) == "table" and type(entry.type) == "string" and entry or nil
end
M.entry = entry_of

--- The uuids of the entries among some lines.
---@param lines string[]
---@return table<string, true>
function M.uuids(lines)
  return tables.set(tables.map(lines, function(line) return (entry_of(line) or {}).uuid end))
end

---@param lines string[]
---@param kind string
---@return table?
function M.last_entry(lines, kind)
  for position = #lines, 1, -1 do
    local entry = lines[position]:find(kind, 1, true) and entry_of(lines[position])
    if entry and entry.type == kind then return entry end
  end
end

--- An entry as a line, which starts with the member that the CLI's own lines start with.
---@param entry table
---@return string
function M.line(entry)
  local members = tables.merge(entry)
  for name in pairs(json.nulls(entry) or {}) do
    members[name] = json.null
  end
  local first = members.parentUuid and "parentUuid" or "type"
  local head = ('{"%s":%s'):format(first, json.encode(members[first]))
  members[first] = nil
  return head .. (next(members) and "," or "") .. json.encode(members):sub(2)
end

---@param id string
---@param title string
---@return string
function M.title_line(id, title) return M.line { type = "custom-title", customTitle = text.trim(title), sessionId = id } end

--- Seconds since 1970.
---@param timestamp any
---@return number?
function M.seconds(timestamp)
  local y, m, d, hour, minute, second = tostring(timestamp):match "^(%d+)-(%d+)-(%d+)T(%d+):(%d+):([%d.]+)Z$"
  if not y or not tonumber(second) then return nil end
  local year, month = y - (tonumber(m) <= 2 and 1 or 0), (m + 9) % 12
  local days = year * 365 + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + d - 719469
  return ((days * 24 + hour) * 60 + minute) * 60 + second
end

--- Text without the elements that an editor or the CLI puts before what the person typed. Their names have a - or a _.
---@param written string
---@return string
local function without_preamble(written)
  local at = 1
  while true do
    local name, inside = written:match("^%s*<(%l+[_-][%l_-]+)[^>]*>()", at)
    local _, closed = written:find(("</%s>"):format(name), inside, true)
    if not (name and closed) then return written:sub(at) end
    at = closed + 1
  end
end

--- What a person typed in an entry, if anything, and whether that is a slash command.
---@param entry table
---@return string?, boolean?
local function prompt_of(entry)
  if entry.type ~= "user" or entry.isMeta or entry.isCompactSummary then return nil end
  for _, block in ipairs(message.blocks(entry, "text")) do
    local written = type(block.text) == "string" and block.text or ""
    local command = written:find "^%s*<command%-" and written:match "<command%-name>(.-)</command%-name>"
    if command then return command .. " " .. (written:match "<command%-args>(.-)</command%-args>" or ""), true end
    local shell_line = written:match "^%s*<bash%-input>(.-)</bash%-input>"
    if shell_line then return "! " .. shell_line, true end
    local typed = without_preamble(written)
    if typed:find "%S" and not typed:find "^%[Request interrupted by user" then return typed, false end
  end
end

--- The start of a prompt, on one line.
---@param prompt string
---@return string
local function one_line(prompt) return text.head(text.trim(prompt:sub(1, 2000):gsub("%s+", " ")), 200) end

-- For each type of entry that sets a field of the description: { that field, the entry's member, its type if not text }.
local notes = {
  ["custom-title"] = { "custom_title", "customTitle" },
  ["ai-title"] = { "ai_title", "aiTitle" },
  ["last-prompt"] = { "last_prompt", "lastPrompt" },
  ["cost-state"] = { "cost_usd", "totalCostUSD", "number" },
  archived = { "archive_mark", "mark", "table" },
  relocated = { "cwd", "relocatedCwd" },
  summary = { "summary", "summary" },
  tag = { "tag", "tag" },
}

---@param info table
---@param entry table
local function note_user_entry(info, entry)
  info.cwd = info.cwd or entry.cwd
  info.first_cwd = info.first_cwd or entry.cwd
  info.git_branch = info.git_branch or entry.gitBranch
  info.created_at = info.created_at or M.seconds(entry.timestamp)
  local prompt, is_command = prompt_of(entry)
  if not prompt then return end
  if is_command then
    info.first_command = info.first_command or one_line(prompt)
  else
    info.first_prompt = info.first_prompt or one_line(prompt)
    info.prompted_at = entry.timestamp or info.prompted_at
  end
end

--- Describes a conversation from some or all of its lines. Nil if they are not a main conversation's.
---@param lines string[]
---@return table?
function M.describe(lines)
  local info, spoken = {}, false
  for _, line in ipairs(lines) do
    local entry = entry_of(line)
    local note = entry and notes[entry.type]
    if entry and note then
      local value = entry[note[2]]
      if type(value) == (note[3] or "string") then info[note[1]] = value ~= "" and value or nil end
      if entry.type == "cost-state" then info.cost_origin = entry.startTime end
    elseif entry and entry.type == "user" then
      if entry.isSidechain and not spoken then return nil end
      spoken = true
      note_user_entry(info, entry)
    end
  end
  info.first_prompt = info.first_prompt or info.first_command
  info.first_command = nil
  local last_prompt = without_preamble(info.last_prompt or "")
  local is_typed = last_prompt:find "%S" and not last_prompt:find "^%s*<%l+[_-]"
  info.custom_title = info.custom_title or info.ai_title
  info.summary = info.custom_title or is_typed and text.trim(last_prompt) or info.summary or info.first_prompt
  info.ai_title, info.last_prompt = nil, nil
  if not (info.summary or spoken) then return nil end
  info.summary = info.summary or "(no prompt)"
  return info
end

--- A message that joined a running turn is stored as an attachment. This makes it the user message that it was.
---@param entry table
local function restore_steering(entry)
  local attachment = entry.type == "attachment" and entry.attachment
  if type(attachment) ~= "table" or attachment.type ~= "queued_command" then return end
  local is_from_person = (attachment.commandMode or "prompt") == "prompt" and not attachment.isMeta
  if not is_from_person or not attachment.prompt then return end
  entry.type = "user"
  entry.message = { role = "user", content = attachment.prompt }
  entry.attachment = nil
  entry.rendered = nil
end

---@param entry table
---@return string?
local function reply_id(entry)
  return entry.type == "assistant" and type(entry.message) == "table" and entry.message.id or nil
end

--- The entries that have a place in the tree of a transcript, in the order written, and the position of each uuid.
---@param lines string[]
---@param sidechain boolean
---@return table[], table<string, integer>
local function tree_of(lines, sidechain)
  local entries, positions = {}, {}
  for _, line in ipairs(lines) do
    local entry = entry_of(line)
    local is_node = entry and type(entry.uuid) == "string" and line:find('"parentUuid"', 1, true)
    if entry and is_node and not positions[entry.uuid] and (sidechain or not entry.isSidechain) then
      restore_steering(entry)
      table.insert(entries, entry)
      positions[entry.uuid] = #entries
    end
  end
  return entries, positions
end

--- The entries of the conversation as it stands, in order: the line of parents from its last entry, across
--- summaries, with the side branches that parallel tool calls make. What was rewound is left out.
---@param lines string[]
---@param sidechain boolean Whether this is a subagent's transcript.
---@return table[]
function M.conversation(lines, sidechain)
  local entries, positions = tree_of(lines, sidechain)
  local kept, replies = {}, {}
  local at = #entries
  while at > 0 do
    local entry = entries[at]
    kept[entry.uuid] = true
    replies[reply_id(entry) or entry] = true
    local parent = entry.parentUuid or entry.logicalParentUuid
    if not parent and entry.subtype ~= "compact_boundary" then break end
    -- A parent may be on a damaged line, or be written after the summary that names it. The entry before is then
    -- where the conversation stood.
    local parent_at = positions[parent] or at
    at = parent_at < at and parent_at or at - 1
  end
  return tables.map(entries, function(entry)
    local is_of_kept_reply = replies[reply_id(entry) or entry]
    local answers_kept_call = entry.tool_results[1] and kept[entry.parentUuid or ""]
    if is_of_kept_reply or answers_kept_call then kept[entry.uuid] = true end
    return kept[entry.uuid] and entry or nil
  end)
end

-- Entries that are about one conversation, not part of it.
local not_forked = tables.set "custom-title ai-title tag last-prompt cost-state queue-operation archived"

--- The lines up to and with a message. Nil if there is no such message.
---@param lines string[]
---@param uuid string
---@return string[]?
function M.up_to(lines, uuid)
  for position, line in ipairs(lines) do
    if (entry_of(line) or {}).uuid == uuid then return table.move(lines, 1, position, 1, {}) end
  end
end

--- The lines of a copy under a new id.
---@param lines string[]
---@param from string
---@param to string
---@return string[]
function M.fork(lines, from, to)
  local pattern = '("sessionId": ?")' .. from:gsub("%-", "%%-")
  return tables.map(lines, function(line)
    local entry = entry_of(line)
    if not entry or not_forked[entry.type] then return nil end
    return (line:gsub(pattern, "%1" .. to))
  end)
end

return M
