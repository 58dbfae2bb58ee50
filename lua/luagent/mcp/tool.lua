--- A Lua function as an MCP tool.
local api_rules = require "luagent.claude.api_rules"
local errors = require "luagent.base.errors"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local names = require "luagent.base.names"
local results = require "luagent.mcp.result"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local typecheck = require "luagent.base.typecheck"

local normalize = lazy "luagent.schema.normalize"
local schemas = lazy "luagent.schema"

local M = {}

---@class luagent.ToolContext
---@field tool_use_id? string
---@field session? luagent.Session
---@field job? luagent.Job
---@field progress fun(done: number, total?: number, message?: string)

---@class luagent.Tool
---@field name string
---@field description string
---@field handler fun(args: table, ctx: luagent.ToolContext): any, string?
---@field read_only boolean
---@field timeout? number
---@field always_load? boolean
---@field listing table
---@field validate fun(value: any): boolean, string?
---@field validate_output? fun(value: any, empty_lists?: table): boolean, string?
local Tool = { __name = "luagent.Tool" }
Tool.__index = Tool

typecheck.named["luagent.Tool"] =
  { says = "a tool from agent.tool", test = function(v) return getmetatable(v) == Tool end }

local ANNOTATIONS = typecheck.record("luagent.ToolAnnotations", {
  { "title", "string?", "A name to show to people." },
  { "read_only_hint", "boolean?", "It changes nothing: calls may run side by side." },
  { "destructive_hint", "boolean?", "It may destroy something." },
  { "idempotent_hint", "boolean?", "A second call with the same arguments changes nothing more." },
  { "open_world_hint", "boolean?", "It reaches beyond this machine." },
  { "always_load", "boolean?", "`false` hides it behind ToolSearch until the model looks for it." },
  { "search_hint", "string?", "Words that ToolSearch finds it by." },
  { "output_schema", "table?", "What it returns is checked against this, and sent as structured content too." },
  {
    "max_result_size_chars",
    "luagent.Count?",
    "The longest result that the model gets whole, and not as a file to read.",
  },
  { "timeout", "luagent.Seconds?", "Seconds; then the call is stopped and fails." },
})

---@param name any
---@param what string
function M.check_name(name, what)
  if type(name) ~= "string" or not name:find "^[%w_-]+$" then
    errors.raise("options", "%s must be letters, digits, _ and -, not %q", what, tostring(name))
  end
end

--- Writes a tuple of draft 7 as JSON Schema 2020-12 does, which is all that the API takes.
---@param part table
local function modernise(part)
  if json.type(part.items) ~= "array" then return end
  part.prefixItems = part.items
  part.items = part.additionalItems
  part.additionalItems = nil
end

---@param tool string
---@param schema table
---@return (fun(value: any): boolean, string?), table
local function object_schema(tool, schema)
  local ok, validate, normal = pcall(schemas.compile, schema)
  if not ok then errors.raise("options", "tool %s: %s", tool, errors.text(validate)) end
  if normal.type ~= "object" and (normal.type or next(normal) and not (normal.properties or normal["$ref"])) then
    errors.raise("options", "tool %s: the schema must have the type object; see agent.schema.object", tool)
  end
  return validate, tables.merge(normalize(normal, "schema", modernise), { type = "object" })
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
  typecheck.settings(notes, ANNOTATIONS.fields, "the annotations of tool " .. name)
  if (notes.max_result_size_chars or 0) > results.MOST_CHARACTERS then
    errors.raise("options", "tool %s: max_result_size_chars can be at most %d", name, results.MOST_CHARACTERS)
  end

  local listing = {
    name = name,
    description = description,
    _meta = { ["anthropic/searchHint"] = notes.search_hint, [results.SIZE_KEY] = notes.max_result_size_chars },
  }
  local tool = {
    name = name,
    description = description,
    handler = handler,
    listing = listing,
    read_only = notes.read_only_hint == true,
    timeout = notes.timeout,
    always_load = notes.always_load,
  }
  tool.validate, listing.inputSchema = object_schema(name, schema)
  local problem = api_rules.property_name_problem(listing.inputSchema)
  if problem then errors.raise("options", "tool %s would never be offered to the model: %s", name, problem) end
  if notes.output_schema then
    tool.validate_output, listing.outputSchema = object_schema(name, notes.output_schema)
  end
  local hints = {}
  for key, value in pairs(notes) do
    local is_mcp_annotation = key == "title" or key:find "_hint$" and key ~= "search_hint"
    if is_mcp_annotation then hints[names.camel(key)] = value end
  end
  listing.annotations = next(hints) and hints or nil
  return setmetatable(tool, Tool)
end

---@param tool luagent.Tool
---@param args table
---@param ctx luagent.ToolContext
---@return table
local function perform(tool, args, ctx)
  local value, problem = tool.handler(args, ctx)
  if not value and problem ~= nil then return results.failure(errors.text(problem)) end
  return results.from_value(value, tool.validate_output)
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
    return results.failure("Invalid arguments: " .. (why or "they must be an object"))
  end
  timeout = self.timeout or timeout
  local attempt = task.attempt_watched(timeout, perform, self, args, ctx)
  if attempt.ok then return attempt.value end
  report("tool " .. self.name, attempt.error, attempt.traceback)
  return results.failure(errors.text(attempt.error))
end

return M
