--- The Messages API's rules for a tool. Tools and output schemas are checked against them when they are made.
local tables = require "luagent.base.tables"

local M = {}

local LONGEST_TOOL_NAME = 128
local LONGEST_PROPERTY_NAME = 64

--- The keywords that a tool's schema may not have at its top level.
M.COMBINATORS = { "allOf", "anyOf", "oneOf" }

--- Why the API would refuse a tool of this name, if it would.
---@param name any
---@return string? problem
function M.tool_name_problem(name)
  if type(name) == "string" and #name <= LONGEST_TOOL_NAME and name:find "^[A-Za-z0-9_-]+$" then return nil end
  return ("the name %s is not 1 to %d letters, digits, _ and -"):format(name, LONGEST_TOOL_NAME)
end

--- Why one of a schema's property names cannot be used, if one cannot. Only those at the top level are restricted.
---@param schema table
---@return string? problem
function M.property_name_problem(schema)
  for _, name in ipairs(tables.keys(schema.properties or {})) do
    local is_valid = #name <= LONGEST_PROPERTY_NAME and name:find "^[A-Za-z0-9_.-]+$"
    if name == "__proto__" then return "the property name __proto__ would be lost in the CLI's JavaScript" end
    if not is_valid then
      return ("the property name %q is not 1 to %d letters, digits, _, . and -"):format(name, LONGEST_PROPERTY_NAME)
    end
  end
end

return M
