--- `agent.args`: a script's command line, from one declaration that also gives its help, manual and completion.
local lazy = require "luagent.base.lazy"
local tables = require "luagent.base.tables"

local argparse = lazy "argparse"
local text = lazy "luagent.base.text"

---@class luagent.args
local M = {}

--- An argument is { NAME, HELP }; a flag, { "--name", HELP }; an option, { "--name VALUE", HELP }.
---@class luagent.ArgSpec
---@field [1] string Its name, as it is typed.
---@field [2] string Its help text.
---@field args? string|integer How many words an argument takes, such as "?", "*" or "+".
---@field default? any Its value if it is left out.
---@field choices? string[] The only values that it may have.
---@field number? "count"|"amount" A whole number above 0, or any number above 0.
---@field required? boolean The option must be given.
---@field many? boolean The option may be repeated.

--- The declaration of a script's command line.
---@class luagent.ArgsSpec
---@field name string The script's name, for its help and its errors.
---@field summary string One line on what it does.
---@field details? string More text, for the end of its help.
---@field agent? boolean|number It runs an agent, so it takes --model and --budget; a number is the default budget.
---@field [integer] luagent.ArgSpec Its arguments, flags and options.

---@param word string
---@param kind "count"|"amount"
---@return number?
local function positive_number(word, kind)
  local value = tonumber(word)
  local is_in_range = value and value > 0 and value < math.huge
  if not is_in_range then return nil end
  if kind == "amount" then return value end
  return math.tointeger(value)
end

--- An argparse converter for a number above 0.
---@param kind "count"|"amount"
---@param flag string
---@return fun(word: string): number?, string?
local function number_converter(kind, flag)
  local noun = kind == "count" and "whole number" or "number"
  return function(word)
    local value = positive_number(word, kind)
    if value then return value end
    return nil, ("%s takes a %s above 0, not '%s'"):format(flag, noun, word)
  end
end

--- A declaration's arguments, with those that every agent has.
---@param spec luagent.ArgsSpec
---@return luagent.ArgSpec[]
function M.list(spec)
  if not spec.agent then return tables.join(spec) end
  return tables.join(spec, {
    { "--model NAME", "The model: an alias such as sonnet, or a full id." },
    { "--budget USD", "Stop once this much has been spent.", number = "amount", default = tonumber(spec.agent) },
  })
end

--- An argument's help text, with its choices and its default.
---@param argument luagent.ArgSpec
---@return string
function M.help(argument)
  local help = argument[2]
  if argument.choices then help = help .. (" One of: %s."):format(table.concat(argument.choices, ", ")) end
  if argument.default ~= nil then help = help .. (" Default: %s."):format(argument.default) end
  return help
end

--- How often an option may be given, in argparse's notation.
---@param option luagent.ArgSpec
---@return string
local function allowed_count(option)
  if option.required then return "1" end
  if option.many then return "*" end
  return "0-1"
end

---@param parser any
---@param argument luagent.ArgSpec
local function declare_argument(parser, argument)
  local name = argument[1]
  local flags, value_name = name:match "^(%-.-) ?(%u*)$"
  local help = M.help(argument)
  local element
  if not flags then
    element = parser:argument(name, help):args(argument.args or 1):argname(name:upper())
  elseif value_name == "" then
    element = parser:flag(flags, help)
  else
    element = parser:option(flags, help):argname(value_name):count(allowed_count(argument))
  end
  if argument.choices then element:choices(argument.choices) end
  if argument.number then element:convert(number_converter(argument.number, flags)) end
end

--- Declares a script's arguments on an argparse parser or command.
---@param parser any
---@param spec luagent.ArgsSpec
---@return any parser
function M.declare(parser, spec)
  parser:description(spec.summary):help_max_width(100)
  if spec.details then parser:epilog(spec.details) end
  for _, argument in ipairs(M.list(spec)) do
    declare_argument(parser, argument)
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

--- Reads the script's command line. A wrong one ends the script with a usage error and exit code 2.
---@param spec luagent.ArgsSpec What the script takes.
---@return table values Each under its name, with _ for -. Its `refuse(problem)` ends the script with a usage error.
function M.parse(spec)
  local parser = M.declare(argparse("luagent " .. spec.name), spec)
  local ok, values = parser:pparse(arg)
  if not ok then M.refuse(spec, values) end
  for _, argument in ipairs(M.list(spec)) do
    local name = argument[1]:match "%-%-([%w-]+)" or argument[1]
    local key = name:gsub("%-", "_")
    if values[key] == nil then values[key] = argument.default end
  end
  function values.refuse(problem) M.refuse(spec, problem) end
  return values
end

return M
