--- A Lua function as an MCP tool.
local core = require "luagent.core"
local errors = require "luagent.errors"
local json = require "luagent.json"
local names = require "luagent.names"
local tables = require "luagent.tables"
local task = require "luagent.task"
local typecheck = require "luagent.typecheck"

local M = {}

---@class luagent.ToolContext
---@field tool_use_id? string
---@field session? luagent.Session
---@field job? luagent.Job
---@field progress fun(done: number, total?: number, message?: string)

---@class luagent.ToolAnnotations
---@field title? string
---@field read_only_hint? boolean It changes nothing: calls may run side by side.
---@field destructive_hint? boolean
---@field idempotent_hint? boolean
---@field open_world_hint? boolean
---@field always_load? boolean `false` hides it behind ToolSearch until the model looks for it.
---@field search_hint? string Words that ToolSearch finds it by.
---@field output_schema? table What it returns is checked against this, and sent as structured content too.
---@field timeout? number Seconds; then the call is stopped and fails.

---@class luagent.Tool
---@field name string
---@field description string
---@field handler fun(args: table, ctx: luagent.ToolContext): any, string?
---@field read_only boolean
---@field timeout? number
---@field always_load? boolean
---@field listing table
---@field validate fun(value: any): boolean, string?
---@field validate_output? fun(value: any): boolean, string?
local Tool = { __name = "luagent.Tool" }
Tool.__index = Tool

typecheck.named["luagent.Tool"] =
  { says = "a tool from agent.tool", test = function(v) return getmetatable(v) == Tool end }

local annotation_fields = {
  title = "string?",
  read_only_hint = "boolean?",
  destructive_hint = "boolean?",
  idempotent_hint = "boolean?",
  open_world_hint = "boolean?",
  always_load = "boolean?",
  search_hint = "string?",
  output_schema = "table?",
  timeout = "luagent.Seconds?",
}

---@param name any
---@param what string
function M.check_name(name, what)
  if type(name) ~= "string" or not name:find "^[%w_-]+$" then
    errors.raise("options", "%s must be letters, digits, _ and -, not %q", what, tostring(name))
  end
end

---@param tool string
---@param schema table
---@return (fun(value: any): boolean, string?), table
local function object_schema(tool, schema)
  local ok, validate, normal = pcall(require("luagent.schema").compile, schema)
  if not ok then errors.raise("options", "tool %s: %s", tool, errors.text(validate)) end
  if normal.type ~= "object" and (normal.type or next(normal) and not (normal.properties or normal["$ref"])) then
    errors.raise("options", "tool %s: the schema must have the type object; see agent.schema.object", tool)
  end
  return validate, tables.merge(normal, { type = "object" })
end

--- Makes a tool. The handler's arguments have been checked against the schema.
---@param name string
---@param description string
---@param schema table
---@param handler fun(args: table, ctx: luagent.ToolContext): any, string?
---@param annotations? luagent.ToolAnnotations
---@return luagent.Tool
function M.new(name, description, schema, handler, annotations)
  M.check_name(name, "a tool's name")
  typecheck.check(description, "string", "the description of tool " .. name)
  typecheck.check(schema, "table", "the schema of tool " .. name)
  typecheck.check(handler, "function", "the handler of tool " .. name)
  local notes = {}
  for key, value in pairs(annotations or {}) do
    notes[names.snake(tostring(key))] = value
  end
  typecheck.settings(notes, annotation_fields, "the annotations of tool " .. name)

  local listing = { name = name, description = description, _meta = { ["anthropic/searchHint"] = notes.search_hint } }
  local tool = { name = name, description = description, handler = handler, listing = listing }
  tool.read_only, tool.timeout, tool.always_load = notes.read_only_hint == true, notes.timeout, notes.always_load
  tool.validate, listing.inputSchema = object_schema(name, schema)
  if notes.output_schema then
    tool.validate_output, listing.outputSchema = object_schema(name, notes.output_schema)
  end
  notes.always_load, notes.search_hint, notes.output_schema, notes.timeout = nil, nil, nil, nil
  listing.annotations = next(notes) and names.camel_keys(notes) or nil
  return setmetatable(tool, Tool)
end

---@param value any
---@return table
local function text_block(value)
  return { type = "text", text = core.scrub(type(value) == "string" and value or json.encode(value)) }
end

local block_types = tables.set "text image audio resource resource_link"
local result_keys = tables.set "content is_error isError structured_content structuredContent _meta"

--- Whether a table is a result in MCP's own form, and not data that happens to have `content`.
---@param value any
---@return boolean
local function is_mcp_form(value)
  if type(value) ~= "table" or not json.is_list(value.content) then return false end
  for key in pairs(value) do
    if not result_keys[key] then return false end
  end
  for _, block in ipairs(value.content) do
    if type(block) ~= "table" or not block_types[block.type] then return false end
  end
  return true
end

---@param block table
---@return table
local function wire_block(block)
  if block.type == "text" then return tables.merge(block, text_block(block.text or "")) end
  if block.source then return { type = block.type, data = block.source.data, mimeType = block.source.media_type } end
  block = tables.merge(block, { mimeType = block.mime_type })
  block.mime_type = nil
  return block
end

---@param tool luagent.Tool
---@param args table
---@param ctx luagent.ToolContext
---@return table
local function perform(tool, args, ctx)
  local value, problem = tool.handler(args, ctx)
  if not value and problem ~= nil then return { content = { text_block(errors.text(problem)) }, isError = true } end
  local result
  if is_mcp_form(value) then
    local failed = value.is_error == nil and value.isError or value.is_error
    if failed ~= nil then typecheck.check(failed, "boolean", "is_error") end
    local structured = value.structured_content or value.structuredContent
    result = {
      content = json.array(tables.map(value.content, wire_block)),
      isError = failed,
      structuredContent = structured,
      _meta = value._meta,
    }
    json.encode(result)
  else
    result = {
      content = json.array { value ~= nil and text_block(value) or nil },
      structuredContent = tool.validate_output and value,
    }
  end
  if tool.validate_output and not result.isError then
    local valid, why = tool.validate_output(result.structuredContent)
    if not valid then error("its result does not match its output_schema: " .. why, 0) end
  end
  return result
end

--- The MCP result of a call. Whatever goes wrong is an error result, which the model can react to.
---@param args any
---@param ctx luagent.ToolContext
---@param report luagent.Report
---@param timeout? number
---@return table
function Tool:call(args, ctx, report, timeout)
  args = args or json.object()
  local valid, why = self.validate(args)
  if not valid or json.type(args) ~= "object" then
    return { content = { text_block("Invalid arguments: " .. (why or "they must be an object")) }, isError = true }
  end
  timeout = self.timeout or timeout
  local attempt = task.attempt(timeout, timeout ~= nil, perform, self, args, ctx)
  if attempt.ok then return attempt.value end
  report("tool " .. self.name, attempt.error, attempt.traceback)
  return { content = { text_block(errors.text(attempt.error)) }, isError = true }
end

return M
