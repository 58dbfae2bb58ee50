--- The syntax tree of a command line, and the LPeg helpers with which grammar.lua and nested.lua build it.
---
--- A word's pattern is made here too: quoted text is escaped, and each expansion leaves a NUL byte.
local lpeg = require "lpeg"

local M = {}

---@class luagent.ShellWord
---@field pattern string See words.lua.
---@field splits? boolean It may become any number of arguments.
---@field assigns? boolean It starts with NAME=, unquoted.
---@field expansions? luagent.ShellExpansion[] One for each NUL in the pattern. Unset if none is a plain variable.
---@field [integer] luagent.ShellNode The commands that are run to work it out.

--- A part of a word that starts with $, a backtick, <( or >(.
---@class luagent.ShellExpansion
---@field variable? string Its name, if it is only $name or ${name}.
---@field splits? boolean It is outside quotes, or is "$@".
---@field text? string What it is taken to give, where that is fixed.
---@field [integer] luagent.ShellNode The command that it runs, if any.

--- A node of the syntax tree. Its items and fields depend on its kind:
---
---     list       chains, with "&" after each that runs in the background
---     chain      pipelines, with "&&" or "||" between
---     pipeline   commands; `negated`
---     simple     words and redirects, as they were written
---     subshell   one list
---     group      one list
---     branches   the lists and words of an `if` or a `case`
---     loop       a `for`'s words or a `while`'s condition, then the body; `variable`, `body_start`, `body_end`
---     redirect   `operator` and `target`, a word; nested.lua describes a here-document
---
--- A subshell, a group, branches and a loop also have `redirects`.
---@class luagent.ShellNode
---@field kind "list"|"chain"|"pipeline"|"simple"|"subshell"|"group"|"branches"|"loop"|"redirect"
---@field [integer|string] any

--- Ends the whole match. `grammar.parse` catches the error, and returns the reason.
---@param why string
function M.abort(why) error({ why = why }, 0) end

--- An LPeg pattern that ends the whole match when it is reached.
---@param why string
---@return any
function M.refuse(why)
  return lpeg.P(function() M.abort(why) end)
end

--- An LPeg pattern that must match here.
---@param pattern any
---@param what string What the line lacks if it does not.
---@return any
function M.expect(pattern, what) return pattern + M.refuse("it lacks " .. what) end

--- An LPeg pattern that gathers the captures of another into a node.
---@param kind string
---@param pattern any
---@return any
function M.node(kind, pattern) return lpeg.Ct(lpeg.Cg(lpeg.Cc(kind), "kind") * pattern) end

--- An LPeg pattern for a reserved word, and the blanks after it.
---@param text string
---@return any
function M.keyword(text) return text * lpeg.V "after_keyword" end

--- The pattern for literal text: each character that expansion would act on gets a backslash.
---@param text string
---@return string
function M.escape(text) return (text:gsub("[\\*?%[%]{},~=]", "\\%0")) end

--- A pattern with each escaped character hidden by "__". It keeps its length, so positions in it fit the pattern.
---@param pattern string
---@return string
function M.mask(pattern) return (pattern:gsub("\\.", "__")) end

--- The simple command that is all of a list, if it is that.
---@param list? luagent.ShellNode
---@return luagent.ShellNode?
function M.only_command(list)
  if not list or #list ~= 1 then return nil end
  local chain = list[1]
  local pipeline = chain[1]
  if #chain ~= 1 or #pipeline ~= 1 then return nil end
  local command = pipeline[1]
  return command.kind == "simple" and command or nil
end

--- The pattern for what "$(cat <<'END' ...)" gives, which is how a message of many lines is written.
---@param expansion luagent.ShellExpansion
---@return string?
local function quoted_document_text(expansion)
  if expansion.splits then return nil end
  local command = M.only_command(expansion[1])
  local is_cat = command and #command == 2 and command[1].pattern == "cat"
  local body = command and is_cat and command[2].body
  if not body then return nil end
  -- A substitution drops the newlines at its end.
  return M.escape(body:match "^.*[^\n]" or "")
end

--- Whether quotes may change what a bracket or a ~ in a word means. Quotes leave no trace on most characters, so
--- the pattern cannot tell ~"/x" from ~/x, or ["!"a] from [!a].
---@param pattern string
---@param first_piece string
---@return boolean
local function has_unclear_quoting(pattern, first_piece)
  if not pattern:find "[[~]" then return false end
  local masked = M.mask(pattern)
  if masked:find "%[" then return true end
  return masked:find "^~" ~= nil and not first_piece:find "^~/"
end

--- Joins the pieces of a word.
---@param pieces (string|luagent.ShellExpansion)[] Each expansion is replaced by its text.
---@return luagent.ShellWord
function M.make_word(pieces)
  local word = {}
  local unknown_parts
  for i, piece in ipairs(pieces) do
    if type(piece) == "table" then
      if piece[1] then table.insert(word, piece[1]) end
      if piece.splits then word.splits = true end
      local text = piece.text or quoted_document_text(piece)
      unknown_parts = unknown_parts or {}
      if not text then table.insert(unknown_parts, piece) end
      if piece.variable then word.expansions = unknown_parts end
      pieces[i] = text or "\0"
    end
  end
  local first_piece = tostring(pieces[1])
  word.pattern = table.concat(pieces)
  if first_piece:find "^[%a_][%w_]*%+?=" then word.assigns = true end
  if #pieces > 1 and has_unclear_quoting(word.pattern, first_piece) then word.splits = true end
  return word
end

return M
