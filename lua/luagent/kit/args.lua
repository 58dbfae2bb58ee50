--- `agent.args`: a script's command line, from one declaration that also gives its help, manual and completion.
local lazy = require "luagent.base.lazy"
local tables = require "luagent.base.tables"

local argparse = lazy "argparse"
local text = lazy "luagent.base.text"

---@class luagent.args
local M = {}

--- An argument is { NAME, HELP }; a flag, { "--name", HELP }; an option, { "--name VALUE", HELP }.
---@class luagent.ArgSpec
---@field [1] string
---@field [2] string
---@field args? string|integer How many words an argument takes, such as "?", "*" or "+".
---@field default? any
---@field choices? string[]
---@field number? "count"|"amount" A whole number above 0, or any number above 0.
---@field required? boolean
---@field many? boolean The option may be repeated.

---@class luagent.ArgsSpec
---@field name string
---@field summary string
---@field details? string
---@field agent? boolean|number It runs an agent, so it takes --model and --budget; a number is the default budget.
---@field [integer] luagent.ArgSpec

---@param kind "count"|"amount"
---@param flag string
local function number(kind, flag)
  return function(word)
    local value = tonumber(word)
    value = value and value > 0 and value < math.huge and (kind == "amount" and value or math.tointeger(value)) or nil
    return value,
      not value and ("%s takes a %snumber above 0, not '%s'"):format(flag, kind == "count" and "whole " or "", word)
        or nil
  end
end

--- A declaration's arguments, with those that every agent has.
---@param spec luagent.ArgsSpec
---@return luagent.ArgSpec[]
function M.list(spec)
  return tables.join(spec, spec.agent and {
    { "--model NAME", "The model: an alias such as sonnet, or a full id." },
    { "--budget USD", "Stop once this much has been spent.", number = "amount", default = tonumber(spec.agent) },
  } or nil)
end

---@param each luagent.ArgSpec
---@return string
function M.help(each)
  local choices = each.choices and (" One of: %s."):format(table.concat(each.choices, ", ")) or ""
  return each[2] .. choices .. (each.default ~= nil and (" Default: %s."):format(each.default) or "")
end

--- Declares a script's arguments on an argparse parser or command.
---@param parser any
---@param spec luagent.ArgsSpec
---@return any parser
function M.declare(parser, spec)
  parser:description(spec.summary):help_max_width(100)
  if spec.details then parser:epilog(spec.details) end
  for _, each in ipairs(M.list(spec)) do
    local flags, value = each[1]:match "^(%-.-) ?(%u*)$"
    local help = M.help(each)
    local element = not flags and parser:argument(each[1], help):args(each.args or 1):argname(each[1]:upper())
      or value == "" and parser:flag(flags, help)
      or parser:option(flags, help):argname(value):count(each.required and "1" or each.many and "*" or "0-1")
    if each.choices then element:choices(each.choices) end
    if each.number then element:convert(number(each.number, flags)) end
  end
  return parser
end

--- Ends the script with a usage error.
---@param spec luagent.ArgsSpec
---@param problem string
function M.refuse(spec, problem)
  io.stderr:write(("luagent %s: %s\nTry luagent %s --help.\n"):format(spec.name, text.printable(problem), spec.name))
  os.exit(2)
end

--- Reads the script's arguments. Each is under its name, with _ for -; `refuse(problem)` is a usage error.
---@param spec luagent.ArgsSpec
---@return table
function M.parse(spec)
  local parser = M.declare(argparse("luagent " .. spec.name), spec)
  local ok, values = parser:pparse(arg)
  if not ok then M.refuse(spec, values) end
  for _, each in ipairs(M.list(spec)) do
    local name = (each[1]:match "%-%-([%w-]+)" or each[1]):gsub("%-", "_")
    if values[name] == nil then values[name] = each.default end
  end
  function values.refuse(problem) M.refuse(spec, problem) end
  return values
end

return M
