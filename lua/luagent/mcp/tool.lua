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

--- What a tool's handler, or a resource's `read`, is told about the call.
---@class luagent.ToolContext
---@field tool_use_id? string The id of the model's call.
---@field session? luagent.Session The session in which the call was made.
---@field job? luagent.Job In a pool, the job in which the call was made.
---@field progress fun(done: number, total?: number, message?: string) Tells the client how far the call has got.

--- A Lua function that the model can call, as made by `agent.tool`.
---@class luagent.Tool
---@field name string Its name within its server.
---@field description string What the model is told about it.
---@field handler fun(args: table, ctx: luagent.ToolContext): any, string? The function that does its work.
---@field read_only boolean Whether it has the annotation `read_only_hint`.
---@field timeout? number Seconds that a call may take.
---@field always_load? boolean `false` if it is hidden behind ToolSearch.
---@field listing table Internal. Its entry in the answer to tools/list.
---@field validate fun(value: any): boolean, string? Internal. Checks its arguments.
---@field validate_output? luagent.OutputValidator Internal. Checks what it returns.
local Tool = { __name = "luagent.Tool" }
Tool.__index = Tool

typecheck.named["luagent.Tool"] = {
  says = "a tool from agent.tool",
  test = function(value) return getmetatable(value) == Tool end,
}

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

--- Raises unless a value can be the name of a tool or a server.
---@param name any
---@param what string What the error calls it.
function M.check_name(name, what)
  if type(name) ~= "string" or not name:find "^[%w_-]+$" then
    errors.raise("options", "%s must be letters, digits, _ and -, not %q", what, tostring(name))
  end
end

--- Rewrites a draft 7 tuple in the form of JSON Schema 2020-12, which is the only form that the API takes.
---@param subschema table
local function upgrade_tuple(subschema)
  if json.type(subschema.items) ~= "array" then return end
  subschema.prefixItems = subschema.items
  subschema.items = subschema.additionalItems
  subschema.additionalItems = nil
end

--- A schema without a type counts as an object's if it is empty, has properties, or is a reference.
---@param schema table
---@return boolean
local function describes_object(schema)
  if schema.type then return schema.type == "object" end
  if schema.properties or schema["$ref"] then return true end
  return next(schema) == nil
end

--- Compiles the schema of a tool's arguments or output. Raises if it is wrong, or is not an object's.
---@param tool_name string
---@param schema table
---@return function validate
---@return table listed The schema as the tool's listing has it.
local function compile_object_schema(tool_name, schema)
  local compiled, validate_or_error, normalized = pcall(schemas.compile, schema)
  if not compiled then errors.raise("options", "tool %s: %s", tool_name, errors.text(validate_or_error)) end
  if not describes_object(normalized) then
    errors.raise("options", "tool %s: the schema must have the type object; see agent.schema.object", tool_name)
  end
  local upgraded = normalize(normalized, "schema", upgrade_tuple)
  return validate_or_error, tables.merge(upgraded, { type = "object" })
end

--- A copy of a tool's annotations with its keys in snake_case. Raises if one is wrong.
---@param tool_name string
---@param given? table Its keys may be in camelCase.
---@return luagent.ToolAnnotations
local function checked_annotations(tool_name, given)
  local annotations = {}
  for key, value in pairs(given or {}) do
    annotations[names.snake(tostring(key))] = value
  end
  typecheck.settings(annotations, ANNOTATIONS.fields, "the annotations of tool " .. tool_name)
  if (annotations.max_result_size_chars or 0) > results.MOST_CHARACTERS then
    errors.raise("options", "tool %s: max_result_size_chars can be at most %d", tool_name, results.MOST_CHARACTERS)
  end
  return annotations
end

-- The annotations that MCP itself defines. The others are the CLI's or ours.
local MCP_ANNOTATIONS = tables.set "title read_only_hint destructive_hint idempotent_hint open_world_hint"

--- The `annotations` of a tool's listing.
---@param annotations luagent.ToolAnnotations
---@return table? listed Nil if there are none.
local function mcp_annotations(annotations)
  local listed = {}
  for key, value in pairs(annotations) do
    if MCP_ANNOTATIONS[key] then listed[names.camel(key)] = value end
  end
  if not next(listed) then return nil end
  return listed
end

--- Makes a tool from a Lua function, for `agent.create_sdk_mcp_server`. The handler gets arguments that have been
--- checked against the schema. If it raises, or returns nil and a reason, the model gets that as an error result.
---@param name string Letters, digits, _ and -.
---@param description string Tells the model what the tool does, and when to use it.
---@param schema table The schema of its arguments, which must be an object's.
---@param handler fun(args: table, ctx: luagent.ToolContext): any, string? Returns text, data, media from `agent.content`, or an MCP result.
---@param annotations? luagent.ToolAnnotations Hints and limits.
---@return luagent.Tool tool For a server's `tools`.
function M.new(name, description, schema, handler, annotations)
  M.check_name(name, "a tool's name")
  typecheck.check(description, "string", "the description of tool " .. name)
  typecheck.check(schema, "table", "the schema of tool " .. name)
  typecheck.check(handler, "function", "the handler of tool " .. name)
  annotations = checked_annotations(name, annotations)

  local validate, input_schema = compile_object_schema(name, schema)
  local problem = api_rules.property_name_problem(input_schema)
  if problem then errors.raise("options", "tool %s would never be offered to the model: %s", name, problem) end
  local validate_output, output_schema
  if annotations.output_schema then
    validate_output, output_schema = compile_object_schema(name, annotations.output_schema)
  end

  local listing = {
    name = name,
    description = description,
    inputSchema = input_schema,
    outputSchema = output_schema,
    annotations = mcp_annotations(annotations),
    _meta = {
      ["anthropic/searchHint"] = annotations.search_hint,
      [results.SIZE_KEY] = annotations.max_result_size_chars,
    },
  }
  return setmetatable({
    name = name,
    description = description,
    handler = handler,
    read_only = annotations.read_only_hint == true,
    timeout = annotations.timeout,
    always_load = annotations.always_load,
    listing = listing,
    validate = validate,
    validate_output = validate_output,
  }, Tool)
end

---@param tool luagent.Tool
---@param args table
---@param ctx luagent.ToolContext
---@return table result
local function run_handler(tool, args, ctx)
  local value, problem = tool.handler(args, ctx)
  if not value and problem ~= nil then return results.failure(errors.text(problem)) end
  return results.from_value(value, tool.validate_output)
end

--- The MCP result of a call. Whatever goes wrong is an error result, which the model can react to.
---@param args any
---@param ctx luagent.ToolContext
---@param report luagent.Report Is told of an error that the handler raises.
---@param default_timeout? number Seconds, for a tool that has no timeout of its own.
---@return table
---@nodoc
function Tool:call(args, ctx, report, default_timeout)
  args = args or json.object()
  local valid, why = self.validate(args)
  if not valid or json.type(args) ~= "object" then
    return results.failure("Invalid arguments: " .. (why or "they must be an object"))
  end
  local attempt = task.attempt_watched(self.timeout or default_timeout, run_handler, self, args, ctx)
  if attempt.ok then return attempt.value end
  report("tool " .. self.name, attempt.error, attempt.traceback)
  return results.failure(errors.text(attempt.error))
end

return M
