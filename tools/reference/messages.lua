-- The messages of a stream.
local agent = require "luagent"
local messages = require "reference.message_list"
local pages = require "reference.page"

--- One class has the fields of all messages, so that a script needs no cast to read any.
local function annotations()
  local types, subtypes, fields = {}, {}, {}
  for _, message in ipairs(messages) do
    local name, field_list = message[1], message[2]
    local main_type, subtype = name:match "^([^/]+)/?(.*)$"
    types["'" .. main_type .. "'"] = true
    subtypes[subtype ~= "" and "'" .. subtype .. "'" or "string"] = true
    for key, kind in pages.fields_in(field_list) do
      fields[key] = fields[key] or { type = kind, owners = {} }
      table.insert(fields[key].owners, name)
    end
  end

  local page = pages.annotations "lua/types/messages.lua"
  page:add "\n---@class luagent.Message: luagent.Derived"
  page:field("type", table.concat(agent.keys(types), "|") .. "|string")
  page:field("subtype", table.concat(agent.keys(subtypes), "|") .. "?")
  for _, key in ipairs(agent.keys(fields)) do
    page:field(key, fields[key].type .. "?", "Of " .. table.concat(fields[key].owners, ", ") .. ".")
  end
  return page
end

local function reference()
  local page = pages.markdown("docs/reference/messages.md", "Messages")
  page:add "A message has all the fields that the CLI sent; these are the main ones. A type that is not here is passed on as it is."
  page:add "The fields that luagent adds are in [Agents](../agents.md#read-the-result).\n"
  page:header("type/subtype", "fields", "what it is")
  for _, message in ipairs(messages) do
    page:row(pages.code(message[1]), pages.names_in(message[2]), message[3])
  end
  return page
end

return function() return { annotations(), reference() } end
