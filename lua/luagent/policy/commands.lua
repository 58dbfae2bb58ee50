--- Sets of rules on commands, such as Bash(git diff *).
local lazy = require "luagent.base.lazy"
local paths = require "luagent.system.paths"
local spellings = require "luagent.policy.spellings"
local tables = require "luagent.base.tables"

local grammar = lazy "luagent.shell.grammar"

local M = {}

local base = paths.base

---@class luagent.CommandRule: luagent.Rule
---@field words string[]
---@field open boolean It ends in a * of its own, which also matches nothing.
---@field pieces? string[] The text between its stars, once it has been needed.

---@class luagent.CommandSet
---@field by_program table<string, luagent.CommandRule[]> Under "*", those whose first word has a star.
local Set = {}
Set.__index = Set

local NONE = {}

---@return luagent.CommandSet
function M.set() return setmetatable({ by_program = {} }, Set) end

---@return luagent.CommandSet
function Set:copy()
  local copy = M.set()
  for program, rules in pairs(self.by_program) do
    copy.by_program[program] = tables.join(rules)
  end
  return copy
end

---@param glob string
---@return string[] The text between its stars.
local function pieces_of(glob)
  local pieces = {}
  for piece in (glob .. "*"):gmatch "([^*]*)%*" do
    pieces[#pieces + 1] = piece
  end
  return pieces
end

--- Words as one text, in which only the spaces between them are spaces.
---@param argv string[]
---@param program? string In place of the first.
---@return string
local function line_of(argv, program)
  local line = {}
  for i, word in ipairs(argv) do
    line[i] = (i == 1 and program or word):gsub(" ", "\1")
  end
  return table.concat(line, " ")
end

--- The words of a rule. Nil if it is more than one plain command.
---@param text string
---@return string[]?
local function words_of(text)
  local words = {}
  if not text:find "[\"'\\$`;&|<>()\n]" then
    for word in text:gmatch "%S+" do
      words[#words + 1] = word
    end
    return words
  end
  local simple = grammar.only_command((grammar.parse(text)))
  if not simple then return nil end
  for i, word in ipairs(simple) do
    if not word.pattern or word.pattern:find "%z" then return nil end
    words[i] = word.pattern:gsub("\\(.)", "%1")
  end
  return words
end

--- Returns false for a rule that is not one plain command.
---@param text string
---@param given luagent.Rule
---@param home? string What ~ stands for.
---@return boolean
function Set:add(text, given, home)
  local prefix = text:sub(-2) == ":*"
  local words = words_of(prefix and text:sub(1, -3) .. " *" or text)
  if not (words and words[1]) then return false end
  for i = 1, home and #words or 0 do
    words[i] = paths.expand_home(words[i], home)
  end
  local open, exact = #words > 1 and words[#words] == "*", not text:find("*", 1, true)
  local rule = { text = given.text, words = words, open = open, exact = exact }
  local key = words[1]:find "[*=]" and "*" or base(words[1])
  self.by_program[key] = self.by_program[key] or {}
  table.insert(self.by_program[key], rule)
  -- Bash(npm run test:*) is also for test:unit.
  if #words > 2 and prefix then return self:add(text .. "*", given, home) end
  return true
end

---@param rule luagent.CommandRule
---@param line string
---@return boolean
local function fits(rule, line)
  local pieces = rule.pieces or pieces_of(line_of(rule.words))
  rule.pieces = pieces
  if rule.exact then return line == pieces[1] end
  if rule.open then line = line .. " " end
  if line:sub(1, #pieces[1]) ~= pieces[1] then return false end
  local at, last = #pieces[1] + 1, pieces[#pieces]
  for i = 2, #pieces - 1 do
    local from = line:find(pieces[i], at, true)
    if not from then return false end
    at = from + #pieces[i]
  end
  return #line - #last + 1 >= at and line:sub(#line - #last + 1) == last
end

---@param set luagent.CommandSet
---@param program string
---@param test fun(rule: luagent.CommandRule): any
---@return luagent.CommandRule?
local function first(set, program, test)
  for _, key in ipairs { base(program), "*" } do
    for _, rule in ipairs(set.by_program[key] or NONE) do
      if test(rule) then return rule end
    end
  end
end

--- A rule that covers a command, whatever its unknown parts turn out to be.
---@param argv string[]
---@param naming? string Only a rule that spells this out.
---@return luagent.Rule?
function Set:covering(argv, naming)
  local line, short = line_of(argv), argv[1]:match "^/bin/([^/]+)$" or argv[1]:match "^/usr/bin/([^/]+)$"
  return first(self, argv[1], function(rule)
    if argv[1]:find("..", 1, true) and rule.words[1] ~= argv[1] then return false end
    if naming and not (" " .. table.concat(rule.words, " ") .. " "):find(naming, 1, true) then return false end
    return fits(rule, line) or short and fits(rule, line_of(argv, short))
  end)
end

--- A folder is the same with a slash at its end.
---@param glob string
---@param word string
---@return boolean
local function like(glob, word)
  local rule = { pieces = pieces_of(glob), exact = not glob:find "%*" } ---@type any
  return fits(rule, word) or rule.exact and (word == glob .. "/" or word .. "/" == glob)
end

--- Whether a command has an option of a rule's, or each of a cluster of them.
---@param spelling luagent.Spelling
---@param word string
---@return boolean
local function has_option(spelling, word)
  if word:find "^%-%w+%*?$" then
    for letter in word:gmatch "%w" do
      if not spelling.options["-" .. letter] then return false end
    end
    return true
  end
  for option in pairs(word:find("*", 1, true) and spelling.options or NONE) do
    if like(word, option) then return true end
  end
  return spelling:has((word:gsub("%*$", "")))
end

---@param operand? luagent.Operand
---@param word string
---@return boolean
local function is_operand(operand, word)
  for _, text in ipairs(operand and operand.texts or NONE) do
    if like(word, text) then return true end
  end
  return false
end

--- Whether a command is that of a rule, with its options in another order or spelling, or among others.
---@param rule luagent.CommandRule
---@param argv string[]
---@return boolean
local function resembles(rule, argv)
  if not like(base(rule.words[1]), base(argv[1])) then return false end
  local spelling = spellings.of(base(argv[1]), argv)
  local operands, at, after_star = spelling.operands, 1, false
  for position = 2, #rule.words do
    local word = rule.words[position]
    if word:find "^%-" then
      if not has_option(spelling, word) then return false end
    elseif word ~= "*" then
      while operands[at] and not is_operand(operands[at], word) and (after_star or operands[at].may_be_value) do
        at = at + 1
      end
      if not is_operand(operands[at], word) then return false end
      at = at + 1
    end
    after_star = word == "*"
  end
  return not (rule.exact and operands[at])
end

--- A rule that a command meets, wherever its program is; or nil and one that it may turn out to meet.
---@param argv string[]
---@return luagent.Rule?, luagent.Rule?
function Set:catching(argv)
  if not (self.by_program[base(argv[1])] or self.by_program["*"]) then return nil end
  local line, short = line_of(argv), line_of(argv, base(argv[1]))
  local spaced = short:gsub("\1", " ")
  local met = first(
    self,
    argv[1],
    function(rule) return fits(rule, line) or fits(rule, short) or fits(rule, spaced) or resembles(rule, argv) end
  )
  local known = not met and short:match "^(%Z*)%z"
  if not known then return met end
  local operands = tables.map(argv, function(word) return not word:find "^%-" and word or nil end)
  return nil,
    first(self, argv[1], function(rule)
      -- Options may come anywhere, so only a subcommand that differs rules it out.
      local wanted, given = rule.words[2] or "*", operands[2] or "\0"
      return wanted:find "^%-" or wanted:find("*", 1, true) or given:find "%z" or given == wanted or argv[2]:find "^%-"
    end)
end

return M
