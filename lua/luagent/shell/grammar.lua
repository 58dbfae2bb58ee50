--- Parses the part of bash's grammar that can be judged without running anything. All else is refused, with a reason,
--- and so is syntax that zsh reads in another way. syntax.lua describes the tree, and words.lua the form of a word.
---
--- Nothing is parsed twice: after an opening token, a failure ends the whole match, so the time stays linear.
---
--- The grammar has two halves. This one has lists, pipelines, simple commands and quotes; nested.lua has all in which
--- commands nest. A command hook builds its grammar for every call, and most lines nest nothing, so that half is added
--- at first need.
---
--- In LPeg, `a * b` is a then b; `a + b` is a or else b; `a - b` is a where b does not match; `-a` and `#a` look ahead
--- for no a and for a; `a ^ 0` is any number, `a ^ 1` at least one and `a ^ -1` at most one; -1 is the end of the text.
local lazy = require "luagent.base.lazy"
local lpeg = require "lpeg"
local syntax = require "luagent.shell.syntax"

local with_nested_rules = lazy "luagent.shell.nested"

local P, R, S, V = lpeg.P, lpeg.R, lpeg.S, lpeg.V
local C, Cc, Cg, Cs, Ct = lpeg.C, lpeg.Cc, lpeg.Cg, lpeg.Cs, lpeg.Ct
local escape = syntax.escape
local expect = syntax.expect
local node = syntax.node
local refuse = syntax.refuse

local M = { only_command = syntax.only_command }

local rules = { "script" }

-- Spacing and tokens. What is used often is a rule and not a copy, which is quicker to build.

local blank = V "blank"
local gap = V "gap"
local lines = V "lines"
local boundary = V "boundary"
local digit = R "09"

rules.blank = (S " \t" + "\\\n") ^ 0
-- Blanks, then perhaps a comment.
rules.gap = blank * ("#" * (1 - P "\n") ^ 0) ^ -1
rules.newline = P "\n"
-- Any number of empty lines and comments.
rules.lines = gap * (V "newline" * gap) ^ 0
-- The end of a word.
rules.boundary = #S " \t\n;&|()<>" + -1
rules.after_keyword = boundary * blank
-- A reserved word that ends a list.
rules.closer = (P "then" + "elif" + "else" + "fi" + "done" + "do" + "esac" + "}") * boundary
rules.name = R("az", "AZ", "__") * R("az", "AZ", "09", "__") ^ 0

-- Lists and commands.

local invalid = refuse "it is not valid shell"
local end_of_list = gap * #(S ");" + V "closer" + -1)
local next_pipeline = C(P "&&" + "||") * lines * expect(V "pipeline", "a command")
local negation = Cg(syntax.keyword "!" * Cc(true), "negated")
local next_command = (P "|&" + "|" * -P "|") * lines * expect(V "command", "a command")
local compound_start = S "({!" + "[[" + "if" + "case" + "for" + "while" + "until"
local special_start = P "wait" + "function" + "coproc" + "select"
local definition = "(" * refuse "it defines a function or an array"
local simple_command = node("simple", ((V "redirect" + V "word") * blank) ^ 1 * definition ^ -1)

rules.script = V "list" * (-P(1) + invalid)
rules.list = node("list", lines * (V "chain" * (V "separator" * lines + end_of_list + invalid)) ^ 0)
-- Not ;; or ;& which end an arm of a case, nor && or &>.
rules.separator = gap * (";" * -S ";&" + V "newline" + C "&" * -S "&>")
rules.chain = node("chain", V "pipeline" * next_pipeline ^ 0)
rules.pipeline = node("pipeline", negation ^ -1 * V "command" * next_command ^ 0)
rules.command = -V "closer" * (#(compound_start + special_start) * V "compound" + simple_command)

-- Redirects.

local refused_redirect = "{" * V "name" * "}" * S "<>" * refuse "it opens a descriptor by name"
  + "<" * digit ^ 0 * "-" * digit ^ 0 * ">" * refuse "zsh would read <-> as a pattern"
  + digit ^ 1 * "<" * -P "<" * refuse "it moves descriptors about"
local here_document = #(digit ^ 0 * "<<" * -P "<") * V "opens_document"
-- <( and >( start a word, and no redirect.
local operator = digit ^ 0 * Cg(P "<<<" + ">>" + ">|" + ">&" + "<&" + "<>" + S "<>" * -P "(", "operator")
  + Cg(P "&>>" + "&>", "operator")
-- To zsh, >! is an operator of its own.
local target = Cg(expect(-P "!" * blank * V "word", "a file to redirect"), "target")

rules.redirect = refused_redirect + here_document + node("redirect", operator * target)

-- Words. Each piece gives text for the word's pattern, or a luagent.ShellExpansion.

-- $? is always a number, so any number can stand for it.
local exit_status = (P "$?" + '"$?"') * boundary * Cc { pattern = "0" }
local unquoted_text = C((1 - S " \t\n;&|()<>'\"\\$`") ^ 1)
local continued_line = "\\\n" * (boundary + refuse "it continues a line in the middle of a word")
local escaped_character = "\\" * C(1) / escape
local single_quoted = "'" * C((1 - P "'") ^ 0) / escape * expect(P "'", "a closing quote")
-- The empty capture makes "" a piece too.
local double_quoted = '"' * Cc "" * V "quoted" ^ 0 * expect(P '"', "a closing quote")
-- In $'...', only \n and \t are followed. Other escapes can spell any character.
local ansi_text = Cs(((1 - S "'\\") ^ 1 + P "\\n" / "\n" + P "\\t" / "\t") ^ 0)
local ansi_quoted = "$'" * ansi_text / escape * ("'" + refuse "it has escapes in $'...'")
local translated = '$"' * refuse 'it uses $"..."'
-- The program gets the name of a pipe, which is no more a file than /dev/null is.
local process_substitution = Ct(S "<>" * #P "(" * V "substitution" * Cg(Cc "/dev/null", "text"))
local unquoted_expansion = #S "$`" * Ct(V "expansion" * Cg(Cc(true), "splits"))

rules.word = exit_status + -P "#" * Ct(V "piece" ^ 1) / syntax.make_word
rules.piece = unquoted_text
  + continued_line
  + escaped_character
  + single_quoted
  + double_quoted
  + ansi_quoted
  + translated
  + process_substitution
  + unquoted_expansion
  + C "$"

-- Between double quotes, only "$@" splits, and a backslash escapes only four characters and a newline.
local splits_in_quotes = Cg((#(P "$@" + "${@") * Cc(true)) + Cc(nil), "splits")
local quoted_text = C((1 - S '"\\$`') ^ 1) / escape
local quoted_escape = "\\\n" + "\\" * C(S '$`"\\') / escape
local quoted_expansion = #S "$`" * Ct(splits_in_quotes * V "expansion")

rules.quoted = quoted_text + quoted_escape + quoted_expansion + C(S "\\$") / escape

-- The rules of the other half. To reach one of these stand-ins makes `parse` load that half and start again.

local NEEDS_NESTED_RULES = {}
local stand_in = 1 * P(function() error(NEEDS_NESTED_RULES, 0) end)

rules.compound = stand_in
rules.expansion = stand_in
rules.substitution = stand_in
rules.opens_document = stand_in

local grammar = P(rules)

--- What a match keeps beside the tree. Its items are the here-documents whose bodies have not been read yet.
---@class luagent.ShellParseState
---@field depth integer How many substitutions the match is inside.
---@field [integer] luagent.ShellNode

--- The tree of a command line; or nil, and why it cannot be understood.
---@param text string
---@return luagent.ShellNode? tree
---@return string? why
function M.parse(text)
  -- These two bytes mark unknown text (words.lua) and the {} of find (find.lua).
  if text:find "[\0\1]" then return nil, "it has a control character" end
  local state = { depth = 0 }
  local ok, result = pcall(grammar.match, grammar, text, 1, state)
  if result == NEEDS_NESTED_RULES then
    grammar = with_nested_rules(rules)
    return M.parse(text)
  end
  -- An error that is no refusal is the overflow of LPeg's stack, or of Lua's.
  if not ok then return nil, type(result) == "table" and result.why or "it is nested too deeply" end
  if state[1] then return nil, "a here-document does not end" end
  return result
end

return M
