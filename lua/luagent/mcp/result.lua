--- Turns what a Lua tool returns into an MCP result, and adapts that result so that the CLI passes all of it on.
local core = require "luagent.core"
local json = require "luagent.base.json"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"

local M = {}

--- The member of a tool's `_meta` that says how long a result the CLI gives the model whole.
M.SIZE_KEY = "anthropic/maxResultSizeChars"

--- The highest value that the CLI takes for that member.
M.MOST_CHARACTERS = 500000

local BLOCK_TYPES = tables.set "text image document audio resource resource_link"
local RESULT_KEYS = tables.set "content is_error isError structured_content structuredContent _meta"
local PDF = "application/pdf"

--- Checks a value against a tool's output schema. It adds to `empty_lists` each empty table that should be a list.
---@alias luagent.OutputValidator fun(value: any, empty_lists?: table): boolean, string?

---@param value any Anything but a string is written as JSON.
---@return table
local function text_block(value)
  if type(value) ~= "string" then value = json.encode(value) end
  return { type = "text", text = core.scrub(value) }
end

--- A result that tells the model of an error.
---@param message string
---@return table
function M.failure(message) return { content = { text_block(message) }, isError = true } end

---@param value any
---@return boolean
local function is_block(value) return type(value) == "table" and BLOCK_TYPES[value.type] == true end

--- Whether a value is an image, a sound or a PDF, as `agent.content` or MCP writes one.
---@param value any
---@return boolean
local function is_media(value)
  if not is_block(value) then return false end
  if type(value.source) == "table" then return type(value.source.data) == "string" end
  return type(value.data) == "string" and (value.mimeType or value.mime_type) ~= nil
end

---@param list any
---@return boolean
local function has_media(list)
  if type(list) ~= "table" then return false end
  for _, item in ipairs(list) do
    if is_media(item) then return true end
  end
  return false
end

---@param list any
---@return boolean
local function is_block_list(list)
  if not json.is_list(list) then return false end
  for _, item in ipairs(list) do
    if not is_block(item) then return false end
  end
  return true
end

--- Whether a table is a result in MCP's own form, and not data that happens to have `content`.
---@param value any
---@return boolean
local function is_mcp_form(value)
  if type(value) ~= "table" or not value.content then return false end
  for key in pairs(value) do
    if not RESULT_KEYS[key] then return false end
  end
  return is_block_list(value.content)
end

--- The content blocks of a value that is one piece of media, or a list of media and text.
---@param value any
---@return table[]? blocks Nil for any other value.
local function media_blocks(value)
  if is_media(value) then return { value } end
  if not has_media(value) then return nil end
  local blocks = {}
  for position, item in ipairs(value) do
    blocks[position] = type(item) == "string" and text_block(item) or item
  end
  if not is_block_list(blocks) then return nil end
  return blocks
end

--- A block as MCP writes it, from one that may be written as `agent.content` does, or with `mime_type`.
---@param block table
---@return table
local function mcp_block(block)
  if block.type == "text" then return tables.merge(block, text_block(block.text or "")) end
  local source = block.source
  if block.type == "document" then
    if not is_media(block) then error("a document must be made with agent.content", 0) end
    local uri = "luagent://document/" .. core.hash(source.data)
    return { type = "resource", resource = { uri = uri, mimeType = source.media_type, blob = source.data } }
  end
  if source then return { type = block.type, data = source.data, mimeType = source.media_type } end
  local renamed = tables.merge(block, { mimeType = block.mime_type })
  renamed.mime_type = nil
  return renamed
end

--- A copy of a value, with each empty table marked as a list where the schema wants one. Raises if the value does not
--- match the schema.
---@param value any
---@param validate luagent.OutputValidator
---@return any
local function checked_output(value, validate)
  local copy = json.copy(value)
  local empty_lists = {}
  local valid, why = validate(copy, empty_lists)
  if not valid then error("its result does not match its output_schema: " .. why, 0) end
  for list in pairs(empty_lists) do
    json.array(list)
  end
  return copy
end

--- The result for plain data: its text, and also the data itself if the tool has an output schema.
---@param value any
---@param validate? luagent.OutputValidator
---@return table
local function from_data(value, validate)
  local result = { content = json.array() }
  if validate then
    value = checked_output(value, validate)
    result.structuredContent = value
  end
  if value ~= nil then result.content[1] = text_block(value) end
  return result
end

--- The result for a table in MCP's form, whose keys may be in snake_case.
---@param form table
---@param validate? luagent.OutputValidator
---@return table
local function from_mcp_form(form, validate)
  local is_error = form.is_error
  if is_error == nil and form.isError then is_error = form.isError end
  if is_error ~= nil then typecheck.check(is_error, "boolean", "is_error") end
  local structured = form.structured_content or form.structuredContent
  if validate and not is_error then structured = checked_output(structured, validate) end
  local result = {
    content = json.array(tables.map(form.content, mcp_block)),
    isError = is_error,
    structuredContent = structured,
    _meta = form._meta,
  }
  -- A result that cannot be encoded must raise here, where it counts as the tool's failure.
  json.encode(result)
  return result
end

--- The MCP result for what a tool returned. Raises if the value cannot be sent, or does not match the output schema.
---@param value any
---@param validate? luagent.OutputValidator Given if the tool has an output schema.
---@return table
function M.from_value(value, validate)
  if is_mcp_form(value) then return from_mcp_form(value, validate) end
  if validate then return from_data(value, validate) end
  local blocks = media_blocks(value)
  if blocks then return from_mcp_form { content = blocks } end
  return from_data(value)
end

--- The CLI drops the text of a result that has structured content. So if the text says more than the structured
--- content does, this returns a result that has both as text.
---@param result table
---@return table
local function with_text_kept(result)
  if result.structuredContent == nil then return result end
  local structured_as_text = text_block(result.structuredContent)
  local has_other_text = false
  local has_structured_text = false
  for _, block in ipairs(result.content) do
    if block.text == structured_as_text.text then
      has_structured_text = true
    elseif block.type == "text" then
      has_other_text = true
    end
  end
  if not has_other_text then return result end
  local content = tables.join(result.content)
  if not has_structured_text then table.insert(content, structured_as_text) end
  return { content = content, isError = result.isError, _meta = result._meta }
end

---@param block table
---@return boolean
local function is_pdf(block)
  if block.type ~= "resource" then return false end
  local resource = block.resource
  return type(resource) == "table" and resource.mimeType == PDF and resource.blob ~= nil
end

---@param blocks table[]
---@return boolean
local function has_pdf(blocks)
  for _, block in ipairs(blocks) do
    if is_pdf(block) then return true end
  end
  return false
end

---@param block_type "document"|"image"
---@param media_type string
---@param data string
---@return table
local function base64_block(block_type, media_type, data)
  return { type = block_type, source = { type = "base64", media_type = media_type, data = data } }
end

--- An MCP block as the Messages API writes it. Any block but text, an image or a PDF goes as JSON text.
---@param block table
---@return table
local function api_block(block)
  if is_pdf(block) then return base64_block("document", PDF, block.resource.blob) end
  if block.type == "image" then return base64_block("image", block.mimeType, block.data) end
  if block.type == "text" and block.text then return text_block(block.text) end
  return text_block(block)
end

--- A character of four bytes in UTF-8 is two units in UTF-16.
---@param text string
---@return integer
local function utf16_length(text)
  local _, four_byte_characters = text:gsub("[\xF0-\xF4]", "")
  return utf8.len(text) + four_byte_characters
end

--- The length of a result's text as the CLI counts it, in UTF-16 units. A block that is within its share of the limit
--- is counted in bytes, which is quicker and never too few.
---@param result table
---@return integer
local function text_length(result)
  local length = 0
  for _, block in ipairs(result.content) do
    local text = block.text or ""
    local is_within_share = #text * #result.content <= M.MOST_CHARACTERS
    length = length + (is_within_share and #text or utf16_length(text))
  end
  return length
end

--- Adapts a result for the CLI.
---@param result table
---@param client luagent.McpClient
---@return table result What to send to the CLI.
---@return table[]? documents Only if the result has a PDF: its whole content, as the model is to get it.
function M.for_cli(result, client)
  result = with_text_kept(result)
  if client.needs_whole_results and text_length(result) > M.MOST_CHARACTERS then
    local message = "The tool ran, but its result has %d characters, and at most %d can be passed on. Ask it for less."
    return M.failure(message:format(text_length(result), M.MOST_CHARACTERS))
  end
  if result.isError or not has_pdf(result.content) then return result end
  local documents = tables.map(result.content, api_block)
  if result.structuredContent then table.insert(documents, text_block(result.structuredContent)) end
  return result, documents
end

return M
