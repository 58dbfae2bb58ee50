--- The other ways in which a command can say what a deny rule says.

local M = {}

-- Options that mean the same to nearly every program that has both.
local COMMON = { { "-f", "--force" }, { "-r", "-R", "--recursive" } }

--- What is known of the options of one command.
---@class luagent.CommandSpellings
---@field same string[][] Groups of options that have one meaning.
---@field implies? table<string, string[]> For an option, the two others that it amounts to.
---@field has_refspecs? boolean Its operands are git's refspecs.

local DELETE = { "-d", "--delete" }

--- By program and subcommand.
---@type table<string, luagent.CommandSpellings>
local BY_COMMAND = {
  ["git push"] = { same = { DELETE }, implies = { ["--mirror"] = { "-f", "-d" } }, has_refspecs = true },
  ["git branch"] = { same = { DELETE }, implies = { ["-D"] = { "-d", "-f" } } },
  ["git tag"] = { same = { DELETE } },
  ["git commit"] = { same = { { "-n", "--no-verify" } } },
}

---@class luagent.Operand
---@field texts string[] As it is written, and what else it stands for.
---@field may_be_value boolean It follows an option, whose value it may be.

--- What a command says, whatever the order and the spelling.
---@class luagent.Spelling
---@field options table<string, true>
---@field operands luagent.Operand[]
local Spelling = {}
Spelling.__index = Spelling

--- Whether the command has an option. git and GNU's programs take any start of a long one that is not ambiguous.
---@param name string
---@return boolean
function Spelling:has(name)
  if self.options[name] then return true end
  local long, value = name:match "^(%-%-[^=]+)(.*)$"
  if not long then return false end
  for length = #"--x", #long - 1 do
    if self.options[long:sub(1, length) .. value] then return true end
  end
  return false
end

---@param names string[]
---@return boolean
function Spelling:has_any(names)
  for _, name in ipairs(names) do
    if self:has(name) then return true end
  end
  return false
end

---@param names string[]
function Spelling:add_options(names)
  for _, name in ipairs(names) do
    self.options[name] = true
  end
end

--- Gives the command all the options of each group of which it has one.
---@param groups string[][]
function Spelling:add_synonyms(groups)
  for _, names in ipairs(groups) do
    if self:has_any(names) then self:add_options(names) end
  end
end

--- In a refspec, a leading + forces, an empty source deletes, and the part after the colon is the branch.
---@param operand luagent.Operand
function Spelling:read_refspec(operand)
  local forced, refspec = operand.texts[1]:match "^(%+?)(.*)$"
  if forced ~= "" then self.options["-f"] = true end
  if refspec:find "^:." then self.options["-d"] = true end
  table.insert(operand.texts, refspec)
  local branch = refspec:match("[^:]*$"):gsub("^refs/heads/", "")
  table.insert(operand.texts, branch)
end

--- Adds the options that the command's own options and operands amount to.
---@param known luagent.CommandSpellings
function Spelling:add_implied(known)
  if known.has_refspecs then
    for _, operand in ipairs(self.operands) do
      self:read_refspec(operand)
    end
  end
  self:add_synonyms(COMMON)
  self:add_synonyms(known.same)
  for name, meanings in pairs(known.implies or {}) do
    if self:has(name) then self:add_options(meanings) end
    -- A short option such as -D is no more than its meanings, so together they amount to it.
    local is_shorthand = not name:find "^%-%-"
    if is_shorthand and self:has(meanings[1]) and self:has(meanings[2]) then self.options[name] = true end
  end
  -- The options that were implied have synonyms too.
  self:add_synonyms(known.same)
end

--- Adds an option as it is written, without its =value, and as each letter if it is a cluster such as -rf.
---@param word string
function Spelling:read_option(word)
  self.options[word] = true
  self.options[word:match "^[^=]*"] = true
  local letters = word:match "^%-(%w+)$" or ""
  for letter in letters:gmatch "." do
    self.options["-" .. letter] = true
  end
end

--- Reads a command into its options, in all their spellings, and its operands.
---@param program string Without its folder.
---@param argv string[]
---@return luagent.Spelling
function M.of(program, argv)
  local self = setmetatable({ options = {}, operands = {} }, Spelling)
  local known
  for position = 2, #argv do
    local word = argv[position]
    if word:find "^%-" then
      self:read_option(word)
    else
      local follows_option = argv[position - 1]:find "^%-[^=]*$" ~= nil
      table.insert(self.operands, { texts = { word }, may_be_value = follows_option })
      known = known or BY_COMMAND[program .. " " .. word]
    end
  end
  if known then self:add_implied(known) end
  self:add_synonyms(COMMON)
  return self
end

return M
