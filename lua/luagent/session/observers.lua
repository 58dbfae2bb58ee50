--- What a query notes of each message as it is read, for its result.
local builtin = require "luagent.claude.tools"
local checks = require "luagent.session.start_checks"
local errors = require "luagent.base.errors"
local lazy = require "luagent.base.lazy"
local log = require "luagent.base.log"
local messages = require "luagent.claude.message"
local tables = require "luagent.base.tables"

local tallies = lazy "luagent.session.tally"

--- By the message's type. One returns true if the script is not to see the message.
---@type table<string, fun(stream: luagent.Stream, msg: table): boolean?>
local observers = {}

---@param stream luagent.Stream
---@return luagent.Tally
local function tally_of(stream)
  stream.tally = stream.tally or tallies.new()
  return stream.tally
end

--- The main agent's pieces of text never get here: the stream adds them to the answer's draft.
function observers.stream_event(stream, msg)
  local event = msg.event
  if type(event) ~= "table" or msg.parent_tool_use_id then return end
  -- The text of a reply that the script cut short stays as it is, and is not withdrawn.
  local ends_interrupted_reply = stream.stop_requested and event.type == "message_stop"
  if not ends_interrupted_reply then stream.answer:on_event(msg, event) end
end

function observers.assistant(stream, msg)
  local calls = messages.blocks(msg, "tool_use")
  for _, call in ipairs(calls) do
    stream.calls[call.id or ""] = { name = call.name, input = call.name == builtin.SHELL and call.input or nil }
  end
  if msg.parent_tool_use_id then
    tally_of(stream):count(msg)
    return not calls[1] and not stream.session.options.forward_subagent_text
  end

  stream.error_report = msg.error and msg or nil
  if not msg.error then
    stream.last_uuid = msg.uuid
    stream.main_model = type(msg.message) == "table" and msg.message.model or nil
  end
  stream.answer:on_assistant(msg)
end

---@param stream luagent.Stream
---@param init table
local function observe_init(stream, init)
  local session = stream.session
  if not session.has_warned then checks.warn_of_failed_parts(init) end
  session.has_warned = true
  stream.may_use_tools = true
  if type(init.tools) ~= "table" then return end

  local tools = tables.set(init.tools)
  local wants_output = session.launch.validate and not stream.is_command
  if wants_output and not tools[builtin.OUTPUT] then
    local hint = "look for a pattern that is not JavaScript's"
    stream:raise(errors.new("options", "the CLI does not take this output schema: " .. hint))
  end
  tools[builtin.OUTPUT] = nil
  stream.may_use_tools = next(tools) ~= nil
end

function observers.system(stream, msg)
  if msg.subtype == "init" then
    observe_init(stream, msg)
  elseif msg.key == "stop-hook-error" then
    -- On CLI 2.1.328, only this tells a Stop hook's objection from a request to go on.
    stream.answer:close()
  elseif msg.subtype == "model_refusal_fallback" then
    -- The process may stay with the other model.
    stream.session.has_lasting_change = true
  elseif msg.subtype == "session_writes_lost" then
    log.warn("the CLI could not write its transcript (%s), so a resume will lack part of it", msg.error_code)
  end
end

function observers.user(stream, msg)
  if not msg.parent_tool_use_id then stream.answer:on_user(msg) end
  if not msg.tool_result_meta then return end
  for _, decision in ipairs(msg.permission_decisions) do
    decision.tool_name = (stream.calls[decision.tool_use_id] or {}).name
    table.insert(stream.decisions, decision)
  end
end

function observers.interim_result(stream, msg)
  tally_of(stream):count_result(msg)
  msg.text = stream.answer:text_of(msg)
  stream.answer:close()
end

return observers
