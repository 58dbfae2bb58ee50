--- The other ways in which a command can say what a deny rule says.
local tables = require "luagent.base.tables"

local M = {}

-- Options that mean the same to nearly every program that has both.
local COMMON = { { "-f", "--force" }, { "-r", "-R", "--recursive" } }

-- By program and subcommand. `same` are options with one meaning; `implies` says what an option amounts to.
local DELETE = { "-d", "--delete" }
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
  for length = 3, long and #long - 1 or 0 do
    if self.options[long:sub(1, length) .. value] then return true end
  end
  return false
end

---@param groups string[][]
function Spelling:add_synonyms(groups)
  for _, names in ipairs(groups) do
    local present = tables.map(names, function(name) return self:has(name) or nil end)
    for _, name in ipairs(present[1] and names or {}) do
      self.options[name] = true
    end
  end
end

--- In a refspec, a leading + forces, an empty source deletes, and the part after the colon is the branch.
---@param operand luagent.Operand
function Spelling:read_refspec(operand)
  local forced, refspec = operand.texts[1]:match "^(%+?)(.*)$"
  if forced ~= "" then self.options["-f"] = true end
  if refspec:find "^:." then self.options["-d"] = true end
  table.insert(operand.texts, refspec)
  table.insert(operand.texts, (refspec:match("[^:]*$"):gsub("^refs/heads/", "")))
end

---@param known table A row of BY_COMMAND.
function Spelling:add_what_command_means(known)
  for _, operand in ipairs(known.has_refspecs and self.operands or {}) do
    self:read_refspec(operand)
  end
  self:add_synonyms(COMMON)
  self:add_synonyms(known.same)
  for name, meanings in pairs(known.implies or {}) do
    if self:has(name) then self.options = tables.merge(self.options, tables.set(meanings)) end
    local is_shorthand = not name:find "^%-%-"
    if is_shorthand and self:has(meanings[1]) and self:has(meanings[2]) then self.options[name] = true end
  end
  self:add_synonyms(known.same)
end

---@param program string Without its folder.
---@param argv string[]
---@return luagent.Spelling
function M.of(program, argv)
  local self = setmetatable({ options = {}, operands = {} }, Spelling)
  local known
  for position = 2, #argv do
    local word = argv[position]
    if word:find "^%-" then
      self.options[word] = true
      self.options[word:match "^[^=]*"] = true
    else
      table.insert(self.operands, { texts = { word }, may_be_value = argv[position - 1]:find "^%-[^=]*$" ~= nil })
      known = known or BY_COMMAND[program .. " " .. word]
    end
    for letter in (word:match "^%-(%w+)$" or ""):gmatch "." do
      self.options["-" .. letter] = true
    end
  end
  if known then self:add_what_command_means(known) end
  self:add_synonyms(COMMON)
  return self
end

return M
