--- Finds the requests that the Messages API refuses with a 400, so that the scripted model refuses them too.
local api_rules = require "luagent.claude.api_rules"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"

local normalize = lazy "luagent.schema.normalize"

local M = {}

local MOST_CACHE_MARKS = 4

--- Whether a schema has a tuple in the form that came before JSON Schema 2020-12: a list under `items`.
---@param schema table
---@return boolean
local function has_old_tuple(schema)
  -- The search of the text spares most schemas the walk.
  if not json.encode(schema):find('"items":[', 1, true) then return false end
  local found = false
  local function visit(part)
    if json.type(part.items) == "array" then found = true end
  end
  pcall(normalize, schema, "schema", visit)
  return found
end

---@param schema any
---@return string? problem
local function schema_problem(schema)
  if type(schema) ~= "table" or schema.type ~= "object" then return "its schema must have the type object" end
  for _, keyword in ipairs(api_rules.COMBINATORS) do
    if schema[keyword] then return ("its schema cannot have %s at the top level"):format(keyword) end
  end
  if has_old_tuple(schema) then return "its schema is not JSON Schema 2020-12, where a tuple has prefixItems" end
  return api_rules.property_name_problem(schema)
end

---@param body table
---@return string? problem
local function tools_problem(body)
  local seen = {}
  for index, tool in ipairs(body.tools or {}) do
    local runs_on_server = tool.type ~= nil and tool.type ~= "custom"
    local problem = api_rules.tool_name_problem(tool.name)
    if not problem and seen[tool.name] then problem = "two tools have the name " .. tool.name end
    if not problem and not runs_on_server then problem = schema_problem(tool.input_schema) end
    if problem then return ("tools.%d: %s"):format(index - 1, problem) end
    seen[tool.name] = true
  end
end

--- The blocks of a system prompt, a message or a tool's result.
---@param content any
---@return table[]
function M.blocks(content)
  if type(content) == "string" then return { { type = "text", text = content } } end
  return content or {}
end

--- Each tool call needs its result in the user's next turn, and each result needs its call in the turn before.
---@param body table
---@return string? problem
local function pairing_problem(body)
  local unanswered = {}
  local previous_role
  for index, message in ipairs(body.messages or {}) do
    local model_speaks_again = message.role == "assistant" and previous_role == "user"
    if model_speaks_again and next(unanswered) then break end
    for _, block in ipairs(M.blocks(message.content)) do
      if block.type == "tool_use" then
        unanswered[block.id] = true
      elseif block.type == "tool_result" then
        if not unanswered[block.tool_use_id] then
          return ("messages.%d: the tool_result for %s follows no such tool_use"):format(index - 1, block.tool_use_id)
        end
        unanswered[block.tool_use_id] = nil
      end
    end
    if message.role ~= "system" then previous_role = message.role end
  end
  local id = next(unanswered)
  if id then return ("messages: the tool_use %s has no tool_result right after it"):format(id) end
end

---@param body table
---@return string? problem
local function empty_text_problem(body)
  for index, message in ipairs(body.messages or {}) do
    for _, block in ipairs(M.blocks(message.content)) do
      if block.type == "text" and block.text == "" then
        return ("messages.%d: text content blocks must not be empty"):format(index - 1)
      end
    end
  end
end

--- A request's cache marks, in the order in which the API reads them.
---@param body table
---@return table[]
local function cache_marks(body)
  local marks = {}
  local function collect(blocks)
    for _, block in ipairs(blocks) do
      if block.type == "tool_result" then collect(M.blocks(block.content)) end
      if block.cache_control then table.insert(marks, block.cache_control) end
    end
  end
  collect(body.tools or {})
  collect(M.blocks(body.system))
  for _, message in ipairs(body.messages or {}) do
    collect(M.blocks(message.content))
  end
  return marks
end

---@param body table
---@return string? problem
local function cache_problem(body)
  local marks = cache_marks(body)
  if #marks > MOST_CACHE_MARKS then
    return ("at most %d blocks may have cache_control, and %d do"):format(MOST_CACHE_MARKS, #marks)
  end
  for index = 2, #marks do
    if marks[index].ttl == "1h" and marks[index - 1].ttl ~= "1h" then
      return "a cache_control for an hour must not come after one for five minutes"
    end
  end
end

--- Why the API would refuse a request, if it would.
---@param body table
---@return string? problem
function M.request_problem(body)
  return tools_problem(body) or pairing_problem(body) or empty_text_problem(body) or cache_problem(body)
end

return M
