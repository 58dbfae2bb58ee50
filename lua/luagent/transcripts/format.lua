--- What the lines of a transcript mean. A line that does not parse, such as one that was cut off, is skipped.
local core = require "luagent.core"
local json = require "luagent.json"
local tables = require "luagent.tables"
local text = require "luagent.text"

require "luagent.message" -- entries have the derived fields of messages

local M = {}

---@param line string
---@return table?
local function entry_of(line)
  local entry = core.decode(line, true)
  return type(entry) == "table" and type(entry.type) == "string" and entry or nil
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

--- What a person wrote in an entry, if anything.
---@param entry table
---@return string?
local function prompt_of(entry)
  if entry.type ~= "user" or entry.isMeta or entry.isCompactSummary then return nil end
  local ok, written = pcall(function() return entry.text end)
  if not ok or not written:find "%S" or written:find "^%s*<command%-" or written:find "^%s*<local%-command" then
    return nil
  end
  return written
end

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
    elseif entry and entry.type == "user" then
      if entry.isSidechain and not spoken then return nil end
      local prompt = prompt_of(entry)
      spoken, info.cwd, info.git_branch = true, info.cwd or entry.cwd, info.git_branch or entry.gitBranch
      info.created_at = info.created_at or M.seconds(entry.timestamp)
      info.first_prompt = info.first_prompt
        or prompt and text.head(text.trim(prompt:sub(1, 2000):gsub("%s+", " ")), 200)
      info.prompted_at = prompt and entry.timestamp or info.prompted_at
    end
  end
  info.custom_title = info.custom_title or info.ai_title
  info.summary = info.custom_title or info.last_prompt or info.summary or info.first_prompt
  info.ai_title, info.last_prompt = nil, nil
  if not (info.summary or spoken) then return nil end
  info.summary = info.summary or "(no prompt)"
  return info
end

--- The entries of the conversation as it stands, in order: the line of parents from its last entry, across
--- summaries, with the side branches that parallel tool calls make. What was rewound is left out.
---@param lines string[]
---@param sidechain boolean Whether this is a subagent's transcript.
---@return table[]
function M.conversation(lines, sidechain)
  local entries, by_uuid = {}, {}
  for _, line in ipairs(lines) do
    local entry = entry_of(line)
    if
      entry
      and type(entry.uuid) == "string"
      and line:find('"parentUuid"', 1, true)
      and not by_uuid[entry.uuid]
      and (sidechain or not entry.isSidechain)
    then
      entries[#entries + 1], by_uuid[entry.uuid], entry.position = entry, entry, #entries + 1
    end
  end
  local function reply_id(entry)
    return entry.type == "assistant" and type(entry.message) == "table" and entry.message.id
  end

  local kept, replies, at = {}, {}, entries[#entries]
  while at and not kept[at] do
    kept[at], replies[reply_id(at) or at] = true, true
    local parent = at.parentUuid or at.logicalParentUuid
    at = parent and (by_uuid[parent] or entries[at.position - 1]) -- past a damaged line, the one before is the best guess
  end
  return tables.map(entries, function(entry)
    entry.position = nil
    kept[entry] = kept[entry]
      or replies[reply_id(entry) or entry]
      or entry.tool_results[1] and kept[by_uuid[entry.parentUuid or ""] or entry]
    return kept[entry] and entry or nil
  end)
end

-- Entries that are about one conversation, not part of it.
local not_forked = tables.set "custom-title ai-title tag last-prompt cost-state queue-operation archived"

--- The lines of a copy under a new id. Nil if there is no message `up_to`.
---@param lines string[]
---@param from string
---@param to string
---@param up_to? string
---@return string[]?
function M.fork(lines, from, to, up_to)
  local copy, pattern = {}, '("sessionId": ?")' .. from:gsub("%-", "%%-")
  for _, line in ipairs(lines) do
    local entry = entry_of(line)
    if entry and not not_forked[entry.type] then copy[#copy + 1] = line:gsub(pattern, "%1" .. to) end
    if entry and up_to and entry.uuid == up_to then return copy end
  end
  return not up_to and copy or nil
end

return M
