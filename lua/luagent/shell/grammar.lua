--- The part of bash's grammar that can be judged without running anything. All else is refused, with a reason.
---
--- A word is kept as a pattern: what was quoted is escaped with a backslash, and what only the running shell
--- knows is a NUL byte. Nothing is parsed twice: after an opening token, a failure ends the whole match.
local lazy = require "luagent.base.lazy"
local lpeg = require "lpeg"

local nested_grammar = lazy "luagent.shell.nested"

local P, R, S, V = lpeg.P, lpeg.R, lpeg.S, lpeg.V
local C, Cc, Cg, Cs, Ct = lpeg.C, lpeg.Cc, lpeg.Cg, lpeg.Cs, lpeg.Ct

local M = {}

---@class luagent.ShellWord
---@field pattern string
---@field splits? boolean It may become any number of words.
---@field assigns? boolean It starts with NAME=, unquoted.
---@field expansions? { variable?: string, splits?: boolean }[] One for each NUL, if any is a plain variable.
---@field [integer] luagent.ShellNode The commands that are run to work it out.

---@class luagent.ShellNode
---@field kind "list"|"chain"|"pipeline"|"simple"|"subshell"|"group"|"branches"|"loop"|"redirect"
---@field [integer|string] any

---@param why string
local function refuse(why)
  return P(function() error({ why = why }, 0) end)
end

local function expect(pattern, what) return pattern + refuse("it lacks " .. what) end

local function node(kind, pattern) return Ct(Cg(Cc(kind), "kind") * pattern) end

---@param text string
---@return string
function M.escape(text) return (text:gsub("[\\*?%[%]{},~=]", "\\%0")) end

--- The simple command that is all of a list, if it is that.
---@param list? luagent.ShellNode
---@return luagent.ShellNode?
function M.only_command(list)
  local command = list and #list == 1 and #list[1] == 1 and #list[1][1] == 1 and list[1][1][1]
  return command and command.kind == "simple" and command or nil
end

--- What "$(cat <<'END' ...)" gives, which is how a message of many lines is written.
---@param piece table
---@return string?
local function spelled_out(piece)
  local command = not piece.splits and M.only_command(piece[1])
  local body = command and #command == 2 and command[1].pattern == "cat" and command[2].body
  return body and M.escape(body:match "^.*[^\n]" or "") or nil
end

---@param pieces (string|table)[] Text; or an expansion, with the command that it runs.
---@return luagent.ShellWord
local function word_of(pieces)
  local word, expansions = {}, nil
  for i, piece in ipairs(pieces) do
    if type(piece) == "table" then
      word[#word + 1], word.splits = piece[1], word.splits or piece.splits
      pieces[i] = piece.text or spelled_out(piece) or "\0"
      expansions = expansions or {}
      expansions[#expansions + 1] = pieces[i] == "\0" and piece or nil
      word.expansions = word.expansions or piece.variable and expansions
    end
  end
  local first = tostring(pieces[1])
  word.pattern, word.assigns = table.concat(pieces), first:find "^[%a_][%w_]*%+?=" and true
  -- Quotes leave no trace on most characters, but change what a bracket or a ~ beside them means.
  if pieces[2] and word.pattern:find "[[~]" then
    local bare = word.pattern:gsub("\\.", "__")
    word.splits = word.splits or bare:find "%[" ~= nil or bare:find "^~" and not first:find "^~/"
  end
  return word
end

-- What is used often is a rule, not a copy, which is quicker to build.
local blank, gap, lines, newline = V "blank", V "gap", V "lines", V "newline"
local boundary, closer, name = V "boundary", V "closer", V "name"
local function key(text) return text * V "after_key" end

-- A command hook builds its grammar for every call, and most lines nest nothing. So that half is added at first need.
local NESTED = {}
local nested = 1 * P(function() error(NESTED, 0) end)

local rules = {
  "script",
  blank = (S " \t" + "\\\n") ^ 0,
  gap = blank * ("#" * (1 - P "\n") ^ 0) ^ -1,
  newline = P "\n",
  lines = gap * (newline * gap) ^ 0,
  boundary = #S " \t\n;&|()<>" + -1,
  after_key = boundary * blank,
  closer = (P "then" + "elif" + "else" + "fi" + "done" + "do" + "esac" + "}") * boundary,
  name = R("az", "AZ", "__") * R("az", "AZ", "09", "__") ^ 0,

  script = V "list" * (-P(1) + refuse "it is not valid shell"),
  list = node(
    "list",
    lines * (V "chain" * (V "separator" * lines + gap * #(S ");" + closer + -1) + refuse "it is not valid shell")) ^ 0
  ),
  separator = gap * (";" * -S ";&" + newline + C "&" * -S "&>"),
  chain = node("chain", V "pipeline" * (C(P "&&" + "||") * lines * expect(V "pipeline", "a command")) ^ 0),
  pipeline = node(
    "pipeline",
    Cg(key "!" * Cc(true), "negated") ^ -1
      * V "command"
      * ((P "|&" + "|" * -P "|") * lines * expect(V "command", "a command")) ^ 0
  ),
  command = -closer
    * (
      #(S "({!" + "[[" + "if" + "case" + "for" + "while" + "until" + "wait" + "function" + "coproc" + "select")
        * V "compound"
      + node(
        "simple",
        ((V "redirect" + V "word") * blank) ^ 1 * ("(" * refuse "it defines a function or an array") ^ -1
      )
    ),

  redirect = "{" * name * "}" * S "<>" * refuse "it opens a descriptor by name"
    + "<" * R "09" ^ 0 * "-" * R "09" ^ 0 * ">" * refuse "zsh would read <-> as a pattern"
    + R "09" ^ 1 * "<" * -P "<" * refuse "it moves descriptors about"
    + #(R "09" ^ 0 * "<<" * -P "<") * V "opens_document"
    + node(
      "redirect",
      (
        R "09" ^ 0 * Cg(P "<<<" + ">>" + ">|" + ">&" + "<&" + "<>" + S "<>" * -P "(", "operator")
        + Cg(P "&>>" + "&>", "operator")
      ) * Cg(expect(-P "!" * blank * V "word", "a file to redirect"), "target")
    ),

  word = (P "$?" + '"$?"') * boundary * Cc { pattern = "0" } + -P "#" * Ct(V "piece" ^ 1) / word_of,
  piece = C((1 - S " \t\n;&|()<>'\"\\$`") ^ 1)
    + "\\\n" * (boundary + refuse "it continues a line in the middle of a word")
    + "\\" * C(1) / M.escape
    + "'" * C((1 - P "'") ^ 0) / M.escape * expect(P "'", "a closing quote")
    + '"' * Cc "" * V "quoted" ^ 0 * expect(P '"', "a closing quote")
    + "$'" * Cs(((1 - S "'\\") ^ 1 + P "\\n" / "\n" + P "\\t" / "\t") ^ 0) / M.escape * ("'" + refuse "it has escapes in $'...'")
    + '$"' * refuse 'it uses $"..."'
    + Ct(S "<>" * #P "(" * V "substitution" * Cg(Cc "/dev/null", "text"))
    + #S "$`" * Ct(V "expansion" * Cg(Cc(true), "splits"))
    + C "$",
  quoted = C((1 - S '"\\$`') ^ 1) / M.escape + "\\\n" + "\\" * C(S '$`"\\') / M.escape + #S "$`" * Ct(
    Cg((#(P "$@" + "${@") * Cc(true)) + Cc(nil), "splits") * V "expansion"
  ) + C(S "\\$") / M.escape,

  compound = nested,
  expansion = nested,
  substitution = nested,
  opens_document = nested,
}

local grammar = P(rules)

--- The tree of a command line; or nil, and why it cannot be understood.
---@param text string
---@return luagent.ShellNode?, string?
function M.parse(text)
  if text:find "[\0\1]" then return nil, "it has a control character" end
  local state = { depth = 0 }
  local ok, tree = pcall(grammar.match, grammar, text, 1, state)
  if tree == NESTED then
    local kit = { refuse = refuse, expect = expect, node = node, key = key, word_of = word_of }
    grammar = nested_grammar(rules, kit)
    return M.parse(text)
  end
  if not ok then return nil, type(tree) == "table" and tree.why or "it is nested too deeply" end
  if state[1] then return nil, "a here-document does not end" end
  return tree
end

return M
