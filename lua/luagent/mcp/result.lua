--- What a Lua tool returns, as an MCP result; and that result in the form in which the CLI passes all of it on.
local core = require "luagent.core"
local json = require "luagent.base.json"
local tables = require "luagent.base.tables"
local typecheck = require "luagent.base.typecheck"

local M = {}

--- The member of a tool's `_meta` that says how long a result the CLI gives the model whole, and the most that it takes.
M.SIZE_KEY = "anthropic/maxResultSizeChars"
M.MOST_CHARACTERS = 500000

local BLOCK_TYPES = tables.set "text image document audio resource resource_link"
local RESULT_KEYS = tables.set "content is_error isError structured_content structuredContent _meta"
local PDF = "application/pdf"

---@param value any
---@return table
local function text_block(value)
  return { type = "text", text = core.scrub(type(value) == "string" and value or json.encode(value)) }
end

---@param message string
---@return table
function M.failure(message) return { content = { text_block(message) }, isError = true } end

--- Whether a value is an image, a sound or a PDF, as `agent.content` or MCP writes one.
---@param value any
---@return boolean
local function is_media(value)
  if type(value) ~= "table" or not BLOCK_TYPES[value.type] then return false end
  if type(value.source) == "table" then return type(value.source.data) == "string" end
  return type(value.data) == "string" and (value.mimeType or value.mime_type) ~= nil
end

---@param list any
---@return boolean
local function is_block_list(list)
  if not json.is_list(list) then return false end
  for _, block in ipairs(list) do
    if not (type(block) == "table" and BLOCK_TYPES[block.type]) then return false end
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

--- A value in MCP's form, if it is one piece of media, or a list of media and text.
---@param value any
---@return table?
local function media_result(value)
  if is_media(value) then return { content = { value } } end
  if type(value) ~= "table" or not tables.map(value, function(item) return is_media(item) or nil end)[1] then
    return nil
  end
  local blocks = tables.map(value, function(item) return type(item) == "string" and text_block(item) or item end)
  return is_block_list(blocks) and { content = blocks } or nil
end

---@param block table
---@return table
local function mcp_block(block)
  if block.type == "text" then return tables.merge(block, text_block(block.text or "")) end
  if block.type == "document" then
    if not is_media(block) then error("a document must be made with agent.content", 0) end
    local uri = "luagent://document/" .. core.hash(block.source.data)
    return { type = "resource", resource = { uri = uri, mimeType = block.source.media_type, blob = block.source.data } }
  end
  if block.source then return { type = block.type, data = block.source.data, mimeType = block.source.media_type } end
  block = tables.merge(block, { mimeType = block.mime_type })
  block.mime_type = nil
  return block
end

--- A copy of a value that matches its schema, with each empty table marked as a list where the schema wants one.
---@param value any
---@param validate fun(value: any, empty_lists?: table): boolean, string?
---@return any
local function checked_output(value, validate)
  local copy, empty_lists = json.copy(value), {}
  local valid, why = validate(copy, empty_lists)
  if not valid then error("its result does not match its output_schema: " .. why, 0) end
  for list in pairs(empty_lists) do
    json.array(list)
  end
  return copy
end

--- Raises if the value cannot be sent, or does not match the tool's output schema.
---@param value any What the tool returned.
---@param validate? fun(value: any, empty_lists?: table): boolean, string?
---@return table
function M.from_value(value, validate)
  local form = is_mcp_form(value) and value or not validate and media_result(value)
  if not form then
    if validate then value = checked_output(value, validate) end
    return { content = json.array { value ~= nil and text_block(value) or nil }, structuredContent = validate and value }
  end
  local failed = form.is_error == nil and form.isError or form.is_error
  if failed ~= nil then typecheck.check(failed, "boolean", "is_error") end
  local structured = form.structured_content or form.structuredContent
  if validate and not failed then structured = checked_output(structured, validate) end
  local result = {
    content = json.array(tables.map(form.content, mcp_block)),
    isError = failed,
    structuredContent = structured,
    _meta = form._meta,
  }
  json.encode(result) -- raises here, where the failure is the tool's
  return result
end

--- Where a result has structured content, the CLI drops its text. So where the text says more, both go as text.
---@param result table
---@return table
local function keeping_text(result)
  if result.structuredContent == nil then return result end
  local as_text = text_block(result.structuredContent)
  local says_more, has_copy = false, false
  for _, block in ipairs(result.content) do
    if block.type == "text" and block.text ~= as_text.text then says_more = true end
    if block.text == as_text.text then has_copy = true end
  end
  if not says_more then return result end
  local content = tables.join(result.content, { not has_copy and as_text or nil })
  return { content = content, isError = result.isError, _meta = result._meta }
end

---@param block table
---@return boolean
local function is_pdf(block)
  local resource = block.type == "resource" and block.resource
  return type(resource) == "table" and resource.mimeType == PDF and resource.blob ~= nil
end

--- A block of MCP's as one of the Messages API's.
---@param block table
---@return table
local function api_block(block)
  local function base64(kind, media_type, data)
    return { type = kind, source = { type = "base64", media_type = media_type, data = data } }
  end
  if is_pdf(block) then return base64("document", PDF, block.resource.blob) end
  if block.type == "image" then return base64("image", block.mimeType, block.data) end
  return text_block(block.type == "text" and block.text or block)
end

--- The length of a result's text as the CLI counts it, in UTF-16 units.
---@param result table
---@return integer
local function length_of(result)
  local length = 0
  for _, block in ipairs(result.content) do
    local text = block.text or ""
    local is_short = #text * #result.content <= M.MOST_CHARACTERS
    length = length + (is_short and #text or utf8.len(text) + select(2, text:gsub("[\xF0-\xF4]", "")))
  end
  return length
end

--- The result to send to the CLI. If it has a PDF, also its content as the model is to get it.
---@param result table
---@param client luagent.McpClient
---@return table result, table[]? documents
function M.for_cli(result, client)
  result = keeping_text(result)
  if client.needs_whole_results and length_of(result) > M.MOST_CHARACTERS then
    local message = "The tool ran, but its result has %d characters, and at most %d can be passed on. Ask it for less."
    return M.failure(message:format(length_of(result), M.MOST_CHARACTERS))
  end
  for _, block in ipairs(result.isError and {} or result.content) do
    if is_pdf(block) then
      local structured = result.structuredContent and { text_block(result.structuredContent) }
      return result, tables.map(tables.join(result.content, structured), api_block)
    end
  end
  return result
end

return M
