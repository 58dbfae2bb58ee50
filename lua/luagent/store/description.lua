--- Describes a conversation from the lines of its transcript: its title, its first prompt, its folder and so on.
local format = require "luagent.store.format"
local message = require "luagent.claude.message"
local text = require "luagent.base.text"

local M = {}

--- The summary of a conversation in which nobody typed anything.
M.NO_PROMPT = "(no prompt)"

-- How much of a prompt a description shows, and how much of it is read to get that.
local SHOWN_LENGTH = 200
local READ_BYTES = 2000

--- Text without the elements that an editor or the CLI puts before what the person typed. The name of such an element
--- has a - or a _ in it.
---@param written string
---@return string
local function without_preamble(written)
  local start = 1
  while true do
    local name, content_start = written:match("^%s*<(%l+[_-][%l_-]+)[^>]*>()", start)
    if not name then break end
    local _, element_end = written:find(("</%s>"):format(name), content_start, true)
    if not element_end then break end
    start = element_end + 1
  end
  return written:sub(start)
end

--- The slash command or `!` shell command that a text records, as the person typed it.
---@param written string
---@return string?
local function command_in(written)
  if written:find "^%s*<command%-" then
    local name = written:match "<command%-name>(.-)</command%-name>"
    local arguments = written:match "<command%-args>(.-)</command%-args>" or ""
    if name then return name .. " " .. arguments end
  end
  local shell_line = written:match "^%s*<bash%-input>(.-)</bash%-input>"
  if shell_line then return "! " .. shell_line end
  return nil
end

--- What a person typed in a user entry, if anything.
---@param entry table
---@return string? typed
---@return "command"|"prompt"|nil kind
local function typed_in(entry)
  if entry.isMeta or entry.isCompactSummary then return nil end
  for _, block in ipairs(message.blocks(entry, "text")) do
    local written = type(block.text) == "string" and block.text or ""
    local command = command_in(written)
    if command then return command, "command" end
    local prompt = without_preamble(written)
    if prompt:find "%S" and not prompt:find "^%[Request interrupted by user" then return prompt, "prompt" end
  end
  return nil
end

--- The start of a prompt, on one line.
---@param prompt string
---@return string
local function one_line(prompt)
  local flattened = prompt:sub(1, READ_BYTES):gsub("%s+", " ")
  return text.head(text.trim(flattened), SHOWN_LENGTH)
end

--- How an entry that is not a message sets a field of the description. The last such entry wins.
---@class luagent.FieldSource
---@field field string The field of the description.
---@field member string The member of the entry that has its value.
---@field type string A value of any other type is ignored.

--- By the type of the entry.
---@type table<string, luagent.FieldSource>
local FIELD_SOURCES = {
  ["custom-title"] = { field = "custom_title", member = "customTitle", type = "string" },
  ["ai-title"] = { field = "ai_title", member = "aiTitle", type = "string" },
  ["last-prompt"] = { field = "last_prompt", member = "lastPrompt", type = "string" },
  ["cost-state"] = { field = "cost_usd", member = "totalCostUSD", type = "number" },
  archived = { field = "archive_mark", member = "mark", type = "table" },
  relocated = { field = "cwd", member = "relocatedCwd", type = "string" },
  summary = { field = "summary", member = "summary", type = "string" },
  tag = { field = "tag", member = "tag", type = "string" },
}

--- An empty string removes the field.
---@param info table
---@param entry table
---@param source luagent.FieldSource
local function note_field(info, entry, source)
  if entry.type == "cost-state" then info.cost_origin = entry.startTime end
  local value = entry[source.member]
  if type(value) ~= source.type then return end
  if value == "" then value = nil end
  info[source.field] = value
end

---@param info table
---@param entry table
local function note_user_entry(info, entry)
  info.cwd = info.cwd or entry.cwd
  info.first_cwd = info.first_cwd or entry.cwd
  info.git_branch = info.git_branch or entry.gitBranch
  info.created_at = info.created_at or format.seconds(entry.timestamp)
  local typed, kind = typed_in(entry)
  if not typed then return end
  if kind == "command" then
    info.first_command = info.first_command or one_line(typed)
  else
    info.first_prompt = info.first_prompt or one_line(typed)
    info.prompted_at = entry.timestamp or info.prompted_at
  end
end

--- The title; or else the latest prompt, the CLI's summary, or the first prompt.
---@param info table
---@return string?
local function best_summary(info)
  if info.custom_title then return info.custom_title end
  local last_prompt = without_preamble(info.last_prompt or "")
  local is_typed = last_prompt:find "%S" and not last_prompt:find "^%s*<%l+[_-]"
  if is_typed then return text.trim(last_prompt) end
  return info.summary or info.first_prompt
end

--- Describes a conversation from some or all of its lines. The description has those fields of a luagent.SessionInfo
--- that lines can tell, and these:
---
--- - `first_cwd`: the folder in which the conversation began.
--- - `prompted_at`: the timestamp of its latest prompt.
--- - `cost_origin`: when its running total of cost began.
--- - `archive_mark`: its archive mark, in a store that keeps that as a line.
---@param lines string[]
---@return table? info Nil if the lines are not a main conversation's.
function M.from_lines(lines)
  local info = {}
  local has_user_entry = false
  local is_rewound_to_nothing = false
  for _, line in ipairs(lines) do
    local entry = format.entry(line) or {}
    local source = FIELD_SOURCES[entry.type]
    if entry.type == "last-prompt" then is_rewound_to_nothing = entry.rewound == true and not entry.leafUuid end
    if source then
      note_field(info, entry, source)
    elseif entry.type == "user" then
      local is_subagent_transcript = entry.isSidechain and not has_user_entry
      if is_subagent_transcript then return nil end
      has_user_entry = true
      is_rewound_to_nothing = false
      note_user_entry(info, entry)
    end
  end

  -- A pool's idle process has such a transcript. It becomes a conversation only when a job comes.
  local is_only_cleared = is_rewound_to_nothing and info.first_command == "/clear" and not info.first_prompt
  if is_only_cleared then return nil end

  info.first_prompt = info.first_prompt or info.first_command
  info.custom_title = info.custom_title or info.ai_title
  local summary = best_summary(info)
  if not (summary or has_user_entry) then return nil end
  info.summary = summary or M.NO_PROMPT
  info.first_command = nil
  info.ai_title = nil
  info.last_prompt = nil
  return info
end

--- A title for a copy of a conversation: the start of its summary, and a remark in parentheses.
---@param lines string[]
---@param remark string
---@return string
function M.title_for_copy(lines, remark)
  local info = M.from_lines(lines)
  local summary = info and info.summary or "Conversation"
  return ("%s (%s)"):format(text.head(summary, SHOWN_LENGTH), remark)
end

return M
