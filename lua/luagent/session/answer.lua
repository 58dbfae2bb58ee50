--- Assembles a query's answer from the main agent's messages, and keeps readers of `delta` in step with it.
---
--- The CLI's own result has only the last reply, or only that reply's last block. But when a reply is cut off, the
--- CLI keeps its finished blocks and sends the model a synthetic message, and the next reply goes on from there.
--- Text that was streamed for a block that never finished is not kept.
local core = require "luagent.core"
local message = require "luagent.claude.message"
local tables = require "luagent.base.tables"

local M = {}

---@class luagent.Answer
---@field blocks { uuid?: string, text: string }[] The finished text blocks.
---@field draft any The text of the block that is being streamed. The stream adds to it; see src/lua/draft_lua.c.
---@field notices table[] Messages of ours that the reader must get before the one just observed.
---@field streamed boolean Whether the reader gets deltas.
---@field structured boolean The answer is to be structured output, of which the CLI reminds a model that writes prose.
---@field reply_id? string|false The id of the model's latest reply.
---@field may_go_on boolean The latest reply ended in text, and nothing since has set the model to other work.
---@field goes_on boolean The CLI has told the model to go on from there.
local Answer = {}
Answer.__index = Answer

---@param settings { streamed?: boolean, structured: boolean }
---@return luagent.Answer
function M.new(settings)
  local answer = { blocks = {}, draft = core.draft(), notices = {}, may_go_on = false, goes_on = false }
  answer.streamed = settings.streamed == true
  answer.structured = settings.structured
  return setmetatable(answer, Answer)
end

---@return string
function Answer:text()
  return table.concat(tables.map(self.blocks, function(block) return block.text end))
end

--- The next reply will begin a new answer.
function Answer:close()
  self.may_go_on = false
  self.goes_on = false
end

---@param text string The end of what the reader has been given.
---@param cause table The message that shows this.
function Answer:withdraw(text, cause)
  if text == "" then return end
  table.insert(self.notices, message.new { type = "text_withdrawn", text = text, session_id = cause.session_id })
end

---@param cause table
function Answer:withdraw_draft(cause)
  self:withdraw(self.draft:text(), cause)
  self.draft:clear()
end

--- Notes that a reply has begun. Returns whether it begins a new answer.
---@param id? string
---@return boolean
function Answer:begin_reply(id)
  if id and id == self.reply_id then return false end
  self.reply_id = id or false
  -- A try that breaks off before any block is finished is made again, and must not end the answer.
  if self.goes_on then return false end
  self.blocks = {}
  self.may_go_on = false
  return true
end

--- Takes back the blocks that a message replaces, and all that was streamed after them.
---@param msg table
function Answer:drop_superseded(msg)
  local replaced = tables.set(msg.supersedes)
  local kept, dropped = {}, {}
  for _, block in ipairs(self.blocks) do
    if dropped[1] or replaced[block.uuid or ""] then
      table.insert(dropped, block.text)
    else
      table.insert(kept, block)
    end
  end
  if not dropped[1] then return end
  self:withdraw(table.concat(dropped) .. self.draft:text(), msg)
  self.blocks = kept
  self.draft:clear()
end

--- Gives a reader of deltas a finished block's text, unless they have had just that. A retry may not be streamed.
---@param text string
---@param msg table
function Answer:stream_whole(text, msg)
  if self.draft:text() == text then return end
  self:withdraw_draft(msg)
  local event = { type = "content_block_delta", index = 0, delta = { type = "text_delta", text = text } }
  local notice = message.new { type = "stream_event", event = event, session_id = msg.session_id }
  notice.starts_answer = msg.starts_answer
  msg.starts_answer = nil
  table.insert(self.notices, notice)
end

---@param msg table An assistant message.
function Answer:on_assistant(msg)
  local body = type(msg.message) == "table" and msg.message or {}
  if msg.error then return self:withdraw_draft(msg) end
  if self:begin_reply(body.id) then msg.starts_answer = true end
  if msg.supersedes then self:drop_superseded(msg) end
  for _, block in ipairs(type(body.content) == "table" and body.content or {}) do
    if block.type == "text" and type(block.text) == "string" then
      if self.streamed then self:stream_whole(block.text, msg) end
      table.insert(self.blocks, { uuid = msg.uuid, text = block.text })
      self.draft:clear()
      self.may_go_on = true
      self.goes_on = false
    elseif block.type == "tool_use" then
      self:close()
    end
  end
end

---@param msg table A stream event that is not a delta of text.
---@param event table
function Answer:on_event(msg, event)
  local ends_draft = event.type == "message_stop"
    or event.type == "message_start"
    or event.type == "content_block_start"
  if ends_draft then self:withdraw_draft(msg) end
  if event.type == "message_start" and self:begin_reply((event.message or {}).id) then msg.starts_answer = true end
end

---@param msg table A user message.
function Answer:on_user(msg)
  local asks_for_other_answer = msg.hook_feedback or msg.refused_message_id or not msg.isSynthetic
  if asks_for_other_answer or self.structured then return self:close() end
  self.goes_on = self.may_go_on
end

--- The last blocks of the answer that are together at least so long, or all of them.
---@param length integer
---@return string ending
---@return boolean is_all
function Answer:ending(length)
  local first = #self.blocks + 1
  local covered = 0
  while first > 1 and covered < length do
    first = first - 1
    covered = covered + #self.blocks[first].text
  end
  local texts = {}
  for position = first, #self.blocks do
    table.insert(texts, self.blocks[position].text)
  end
  return table.concat(texts), first == 1
end

--- Whether the CLI's own text for a result comes from the blocks of this answer, and is not something else.
---@param own string
---@return boolean
function Answer:is_source_of(own)
  -- The CLI sends no message for a block of white space, but may still take it for the result.
  if not own:find "%S" then return true end
  local last = self.blocks[#self.blocks]
  if last and last.text:find(own, 1, true) then return true end
  local ending, is_all = self:ending(#own)
  return ending:sub(-#own) == own or is_all and own:find(ending, 1, true) ~= nil
end

--- The text for a result.
---@param result table
---@return string
function Answer:text_of(result)
  local own = type(result.result) == "string" and result.result or ""
  local is_prose = result.structured_output == nil and not result.local_command
  if is_prose and self.may_go_on and self:is_source_of(own) then return self:text() end
  return own
end

return M
