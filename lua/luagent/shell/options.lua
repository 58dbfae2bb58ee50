--- Sorts a program's arguments into options and operands, much as getopt does, by its entry in programs.lua.
---
--- An entry seldom lists every option. An unlisted option may take a value, so the word after it is ambiguous: it may
--- be that value, or stand by itself. The parser takes the reading that hides no option from the checks.
---
--- A program is parsed strictly if its entry has `risky`, `output` or `flags`, since an option then decides what it
--- writes or runs. For such a program, a word that could turn into an option at run time is a problem.
local tables = require "luagent.base.tables"
local words = require "luagent.shell.words"

local M = {}

---@class luagent.ShellOption
---@field name string With its dashes.
---@field value? string For a letter in a cluster such as -abc, the rest of the word, even if it takes no value.
---@field takes_value boolean The program's entry says that it does.

---@class luagent.OptionParser
---@field argv string[]
---@field at integer The index of the last word that has been consumed.
---@field program luagent.Program
---@field strict boolean
---@field options luagent.ShellOption[]
---@field operands string[]
---@field options_ended boolean All further words are operands.
---@field ambiguous boolean The present word may be the value of an unlisted option before it.
---@field problem? string Why the arguments cannot be judged.

local MAY_DO_MORE = " may do more than it shows"
local COULD_BE_OPTION = "an argument is only known when it runs, and could be an option; write it out"

-- A program that is parsed strictly may have no longer cluster of short options.
local MOST_CLUSTER_BYTES = 4096

---@type table<string, table<string, true>>
local sets_by_list = {}

--- Whether an option is in a list, spelled in full.
---@param option string
---@param list string|true|nil A field of a program's entry. Only a string lists anything.
---@return boolean
function M.is_listed(option, list)
  if type(list) ~= "string" then return false end
  sets_by_list[list] = sets_by_list[list] or tables.set(list)
  return sets_by_list[list][option] == true
end

--- Whether an option is in a list, or is the start of one that is: getopt takes --out for --output.
---@param option string
---@param list string|true|nil
---@return boolean
function M.abbreviates(option, list)
  if type(list) ~= "string" then return false end
  if M.is_listed(option, list) then return true end
  return #option > 2 and (" " .. list):find(" " .. option, 1, true) ~= nil
end

local is_listed = M.is_listed

--- How many values an option must have.
---@param program luagent.Program
---@param name string
---@return integer
local function count_values(program, name)
  if is_listed(name, program.two_valued) then return 2 end
  if is_listed(name, program.valued) or is_listed(name, program.input) then return 1 end
  return M.abbreviates(name, program.output) and 1 or 0
end

--- Whether an option is known not to take the next word as its value.
---@param program luagent.Program
---@param name string
---@return boolean
local function stands_alone(program, name)
  return is_listed(name, program.flags)
    or is_listed(name, program.in_place)
    or is_listed(name, program.attached)
    or name == "--help"
end

--- Takes the next word as an option's value.
---@param parser luagent.OptionParser
---@return string?
local function take_value(parser)
  local value = parser.argv[parser.at + 1]
  -- An ambiguous option may itself be a value. The next word would then stand by itself, so it is parsed as well.
  if not parser.ambiguous then parser.at = parser.at + 1 end
  if not value then return nil end
  if parser.strict and words.may_split(value) then parser.problem = COULD_BE_OPTION end
  -- git looks for some options before it knows which words are values.
  if value:find "^%-%-" and is_listed(value, parser.program.risky) then parser.problem = value .. MAY_DO_MORE end
  return value
end

---@param parser luagent.OptionParser
---@param name string
---@param attached? string What follows the option in its own word.
---@return luagent.ShellOption
local function add_option(parser, name, attached)
  local program = parser.program
  local value_count = count_values(program, name)
  local is_known = value_count > 0 or stands_alone(program, name)
  local is_refused = M.abbreviates(name, program.risky) or (program.flags and not is_known)
  if is_refused and not parser.problem then parser.problem = name .. MAY_DO_MORE end

  local option = { name = name, value = attached, takes_value = value_count > 0 or is_listed(name, program.attached) }
  local missing_values = attached and value_count - 1 or value_count
  for _ = 1, missing_values do
    option.value = take_value(parser)
  end
  table.insert(parser.options, option)
  parser.ambiguous = not is_known or (parser.ambiguous and value_count > 0)
  return option
end

--- Adds --name or --name=value.
---@param parser luagent.OptionParser
---@param word string
local function add_long_option(parser, word)
  local attached = word:match "=(.*)"
  add_option(parser, word:match "^[^=]*", attached)
  -- An option that has its value does not take the next word, whether it is listed or not.
  if attached then parser.ambiguous = false end
end

--- Adds each letter of a word such as -rn5, up to the one that takes the rest as its value.
---@param parser luagent.OptionParser
---@param word string
local function add_cluster(parser, word)
  if parser.strict and #word > MOST_CLUSTER_BYTES then
    parser.problem = "an option is too long"
    return
  end
  -- A letter that is repeated says nothing new. Skipping it keeps a very long cluster cheap, and hides no later letter.
  local is_seen = {}
  for i = 2, #word do
    local letter = word:sub(i, i)
    if parser.strict or not is_seen[letter] then
      is_seen[letter] = true
      local rest = i < #word and word:sub(i + 1) or nil
      local option = add_option(parser, "-" .. letter, rest)
      if option.takes_value or is_listed(option.name, parser.program.in_place) then return end
    end
  end
end

---@param parser luagent.OptionParser
---@param word string
local function add_word(parser, word)
  if parser.strict and not parser.options_ended and words.may_be_option(word) then parser.problem = COULD_BE_OPTION end
  if parser.options_ended or not word:find "^%-." then
    table.insert(parser.operands, word)
    parser.ambiguous = false
    if parser.program.options_first then parser.options_ended = true end
  elseif word == "--" then
    -- An ambiguous "--" may be the value of the option before it, and then more options can follow.
    parser.options_ended = not (parser.strict and parser.ambiguous)
    parser.ambiguous = false
  elseif word:find "^%-%-" then
    add_long_option(parser, word)
  elseif parser.program.no_clusters then
    local letter, number = word:match "^(%-%a)(%d+)$"
    add_option(parser, letter or word, number)
  else
    add_cluster(parser, word)
  end
end

---@param argv string[]
---@param first integer The index of the first argument after the program's name and its subcommand.
---@param program luagent.Program
---@return luagent.ShellOption[] options
---@return string[] operands
---@return string? problem Why the two lists cannot be trusted.
function M.parse(argv, first, program)
  ---@type luagent.OptionParser
  local parser = {
    argv = argv,
    at = first,
    program = program,
    strict = (program.risky or program.output or program.flags) ~= nil,
    options = {},
    operands = {},
    options_ended = false,
    ambiguous = false,
  }
  while argv[parser.at] do
    add_word(parser, argv[parser.at])
    parser.at = parser.at + 1
  end
  return parser.options, parser.operands, parser.problem
end

return M
