--- Sets of rules on commands, such as Bash(git diff *). An allow list asks a set for a rule `covering` a command, which
--- is strict. A deny list or an ask list asks for one `catching` it, which is loose.
---
--- In a command's words, a zero byte (%z) stands for text that is only known when it runs.
local lazy = require "luagent.base.lazy"
local paths = require "luagent.system.paths"
local spellings = require "luagent.policy.spellings"
local tables = require "luagent.base.tables"

local grammar = lazy "luagent.shell.grammar"

local M = {}

---@class luagent.CommandRule: luagent.Rule
---@field words string[]
---@field ends_in_star boolean Its last word is a lone *, which also matches no word at all.
---@field pieces? string[] The text between its stars, once it has been needed.

---@class luagent.CommandSet
---@field by_program table<string, luagent.CommandRule[]> Under ANY_PROGRAM, those whose first word has * or =.
local Set = {}
Set.__index = Set

local ANY_PROGRAM = "*"
local NONE = {}

-- Stands for a space inside a word, so that the word cannot pass for two.
local INNER_SPACE = "\1"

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
---@return string[] pieces The text between its stars.
local function pieces_of(glob)
  local pieces = {}
  for piece in (glob .. "*"):gmatch "([^*]*)%*" do
    pieces[#pieces + 1] = piece
  end
  return pieces
end

--- Whether a text is the pieces of a glob that has a star, in order, with anything between them.
---@param pieces string[]
---@param text string
---@return boolean
local function matches_pieces(pieces, text)
  local first = pieces[1]
  if text:sub(1, #first) ~= first then return false end
  local at = #first + 1
  for i = 2, #pieces - 1 do
    local from = text:find(pieces[i], at, true)
    if not from then return false end
    at = from + #pieces[i]
  end
  local last = pieces[#pieces]
  local last_at = #text - #last + 1
  return last_at >= at and text:sub(last_at) == last
end

--- Words as one text, in which only the spaces between them are spaces.
---@param argv string[]
---@param program? string In place of the first word.
---@return string
local function line_of(argv, program)
  local line = {}
  for i, word in ipairs(argv) do
    if i == 1 and program then word = program end
    line[i] = word:gsub(" ", INNER_SPACE)
  end
  return table.concat(line, " ")
end

--- The words of a rule, with a last :* as a star of its own. Nil if it is more than one plain command.
---@param text string
---@return string[]?
local function words_of(text)
  if text:sub(-2) == ":*" then text = text:sub(1, -3) .. " *" end
  local words = {}
  local needs_parser = text:find "[\"'\\$`;&|<>()\n]"
  if not needs_parser then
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

--- Whether a rule's text is one plain command, as `Set:add` requires.
---@param text string
---@return boolean
function M.is_plain(text)
  local words = words_of(text)
  return words ~= nil and words[1] ~= nil
end

--- Adds a rule, if it is one plain command.
---@param text string What is between its parentheses.
---@param given luagent.Rule
---@param home? string What ~ stands for. With none, ~ is taken literally.
---@return boolean is_added
function Set:add(text, given, home)
  local words = words_of(text)
  if not (words and words[1]) then return false end
  for i, word in ipairs(words) do
    words[i] = paths.expand_home(word, home)
  end
  local rule = {
    text = given.text,
    words = words,
    ends_in_star = #words > 1 and words[#words] == "*",
    exact = not text:find("*", 1, true),
  }
  local key = words[1]:find "[*=]" and ANY_PROGRAM or paths.base(words[1])
  self.by_program[key] = self.by_program[key] or {}
  table.insert(self.by_program[key], rule)
  -- Bash(npm run test:*) is also for test:unit. With a second star, the colon is read as part of the word.
  if #words > 2 and text:sub(-2) == ":*" then return self:add(text .. "*", given, home) end
  return true
end

--- Whether a command matches a rule as text.
---@param rule luagent.CommandRule
---@param line string From `line_of`.
---@return boolean
local function matches_line(rule, line)
  if not rule.pieces then rule.pieces = pieces_of(line_of(rule.words)) end
  if rule.exact then return line == rule.pieces[1] end
  if rule.ends_in_star then line = line .. " " end
  return matches_pieces(rule.pieces, line)
end

--- Whether the set has any rule that could be for a program.
---@param set luagent.CommandSet
---@param program string
---@return boolean
local function has_rules_for(set, program)
  return set.by_program[paths.base(program)] ~= nil or set.by_program[ANY_PROGRAM] ~= nil
end

--- The first rule that could be for a program, and passes a test.
---@param set luagent.CommandSet
---@param program string
---@param test fun(rule: luagent.CommandRule): boolean
---@return luagent.CommandRule?
local function find_rule(set, program, test)
  for _, key in ipairs { paths.base(program), ANY_PROGRAM } do
    for _, rule in ipairs(set.by_program[key] or NONE) do
      if test(rule) then return rule end
    end
  end
  return nil
end

--- Whether a rule's own words, with a space at each end, contain a text.
---@param rule luagent.CommandRule
---@param text string
---@return boolean
local function spells_out(rule, text)
  local written = " " .. table.concat(rule.words, " ") .. " "
  return written:find(text, 1, true) ~= nil
end

--- A rule that covers a command, whatever its unknown parts turn out to be. A program in /bin or /usr/bin also counts
--- by its name alone.
---@param argv string[]
---@param naming? string Only a rule that spells this out.
---@return luagent.Rule?
function Set:covering(argv, naming)
  local program = argv[1]
  local line = line_of(argv)
  local system_name = program:match "^/bin/([^/]+)$" or program:match "^/usr/bin/([^/]+)$"
  -- With "..", a path could leave the folder that a rule such as Bash(./scripts/*) is for.
  local climbs = program:find("..", 1, true)
  return find_rule(self, program, function(rule)
    if climbs and rule.words[1] ~= program then return false end
    if naming and not spells_out(rule, naming) then return false end
    if matches_line(rule, line) then return true end
    return system_name ~= nil and matches_line(rule, line_of(argv, system_name))
  end)
end

--- Whether one word matches one word of a rule. A folder is the same with a slash at its end.
---@param glob string
---@param word string
---@return boolean
local function matches_word(glob, word)
  if glob:find("*", 1, true) then return matches_pieces(pieces_of(glob), word) end
  return word == glob or word == glob .. "/" or word .. "/" == glob
end

--- Whether a command has an option that a rule names; for a cluster such as -rf, each of its letters.
---@param spelling luagent.Spelling
---@param word string The rule's.
---@return boolean
local function has_option(spelling, word)
  local is_cluster = word:find "^%-%w+%*?$"
  if is_cluster then
    for letter in word:gmatch "%w" do
      if not spelling.options["-" .. letter] then return false end
    end
    return true
  end
  if word:find("*", 1, true) then
    for option in pairs(spelling.options) do
      if matches_word(word, option) then return true end
    end
  end
  local without_star = word:gsub("%*$", "")
  return spelling:has(without_star)
end

---@param operand luagent.Operand
---@param word string The rule's.
---@return boolean
local function matches_operand(operand, word)
  for _, text in ipairs(operand.texts) do
    if matches_word(word, text) then return true end
  end
  return false
end

--- The position of the operand that matches a word of a rule. The search passes over an operand only if it may be an
--- option's value, or if the rule has a star before the word.
---@param operands luagent.Operand[]
---@param from integer
---@param rule luagent.CommandRule
---@param position integer Of the word, in the rule.
---@return integer?
local function find_operand(operands, from, rule, position)
  local follows_star = position > 2 and rule.words[position - 1] == "*"
  for at = from, #operands do
    if matches_operand(operands[at], rule.words[position]) then return at end
    if not (follows_star or operands[at].may_be_value) then return nil end
  end
  return nil
end

--- Whether a command is that of a rule, with its options in another order or spelling, or among others.
---@param rule luagent.CommandRule
---@param argv string[]
---@return boolean
local function matches_meaning(rule, argv)
  local program = paths.base(argv[1])
  if not matches_word(paths.base(rule.words[1]), program) then return false end
  local spelling = spellings.of(program, argv)
  local next_operand = 1
  for position = 2, #rule.words do
    local word = rule.words[position]
    if word:find "^%-" then
      if not has_option(spelling, word) then return false end
    elseif word ~= "*" then
      local at = find_operand(spelling.operands, next_operand, rule, position)
      if not at then return false end
      next_operand = at + 1
    end
  end
  local has_more_operands = spelling.operands[next_operand] ~= nil
  return not (rule.exact and has_more_operands)
end

--- A rule that a command meets, whatever folder its program is in, and however it is quoted or spelled.
---@param argv string[]
---@return luagent.Rule?
function Set:catching(argv)
  if not has_rules_for(self, argv[1]) then return nil end
  local as_written = line_of(argv)
  local without_folder = line_of(argv, paths.base(argv[1]))
  local without_quotes = without_folder:gsub(INNER_SPACE, " ")
  return find_rule(self, argv[1], function(rule)
    if matches_line(rule, as_written) or matches_line(rule, without_folder) then return true end
    return matches_line(rule, without_quotes) or matches_meaning(rule, argv)
  end)
end

--- Whether a program's name, or any of its arguments, is only known when it runs.
---@param argv string[]
---@return boolean
local function has_unknown_text(argv)
  for i = 2, #argv do
    if argv[i]:find "%z" then return true end
  end
  return paths.base(argv[1]):find "%z" ~= nil
end

--- The second of the words that are not options, if there is one and it is known.
---@param argv string[]
---@return string?
local function known_subcommand(argv)
  local count = 0
  for _, word in ipairs(argv) do
    if not word:find "^%-" then count = count + 1 end
    if count == 2 then
      if word:find "%z" then return nil end
      return word
    end
  end
  return nil
end

--- A rule that a command may turn out to meet, once its unknown parts are known. Options may come anywhere, so only a
--- subcommand that differs from the rule's excludes it.
---@param argv string[]
---@return luagent.Rule?
function Set:possibly_catching(argv)
  if not (has_rules_for(self, argv[1]) and has_unknown_text(argv)) then return nil end
  local subcommand = known_subcommand(argv)
  -- After an option, what looks like the subcommand may be the option's value.
  local could_be_any = subcommand == nil or argv[2]:find "^%-" ~= nil
  return find_rule(self, argv[1], function(rule)
    local wanted = rule.words[2]
    local names_subcommand = wanted and not wanted:find "^%-" and not wanted:find("*", 1, true)
    return could_be_any or not names_subcommand or wanted == subcommand
  end)
end

return M
