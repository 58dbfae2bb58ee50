--- The half of the shell's grammar in which commands nest: compound commands, expansions and here-documents.
--- grammar.lua has the other half, and a key to LPeg's notation.
---
--- An expansion is accepted only in forms that evaluate nothing: no subscripts, no arithmetic on variables, no
--- indirection and none of zsh's flags or modifiers. Each of those can run a command that is hidden in a value.
---
--- A here-document is read in two steps, as the shell reads it. `<<NAME` queues a redirect in the state of the match,
--- and the next newline reads the bodies of all that are queued. Such a redirect has a `target`, a word, if its body is
--- expanded; and a `body`, if that text reaches standard input just as it is written.
local lpeg = require "lpeg"
local syntax = require "luagent.shell.syntax"
local tables = require "luagent.base.tables"

local P, R, S, V = lpeg.P, lpeg.R, lpeg.S, lpeg.V
local C, Cc, Cg, Cmt, Cp, Ct, Carg = lpeg.C, lpeg.Cc, lpeg.Cg, lpeg.Cmt, lpeg.Cp, lpeg.Ct, lpeg.Carg
local expect = syntax.expect
local keyword = syntax.keyword
local node = syntax.node
local refuse = syntax.refuse

-- The whole grammar, starting at a script and at the body of a here-document. Both are set when the halves are joined.
local script_grammar
local document_grammar

--- Parses the text between backticks as a script.
---@param _ string
---@param at integer
---@param state luagent.ShellParseState
---@param text string
---@return integer at
---@return luagent.ShellNode
local function parse_backticks(_, at, state, text)
  -- The shell removes some backslashes before it parses this text.
  if text:find "\\" then syntax.abort "it has a backslash between backticks" end
  return at, script_grammar:match(text, 1, { depth = state.depth })
end

--- Queues a here-document, whose body starts on the next line.
---@param _ string
---@param at integer
---@param state luagent.ShellParseState
---@param descriptor string The digits before <<.
---@param dash string The "-" of <<-, or nothing.
---@param quote string The quote or backslash before the name, or nothing.
---@param name string
---@return integer at
---@return luagent.ShellNode redirect
local function open_document(_, at, state, descriptor, dash, quote, name)
  local redirect = {
    kind = "redirect",
    operator = "<<",
    name = name,
    strips_tabs = dash == "-",
    quoted = quote ~= "",
    verbatim = quote ~= "" and dash == "" and descriptor == "",
    depth = state.depth,
  }
  table.insert(state, redirect)
  return at, redirect
end

--- Whether shells may disagree on whether a line ends a here-document.
---@param line string
---@param redirect luagent.ShellNode
---@return boolean
local function is_unclear_end(line, redirect)
  -- bash joins continued lines before it looks for the end.
  if not redirect.quoted and line:sub(-1) == "\\" then return true end
  -- Inside $( ), bash ends at "NAME)" too.
  return redirect.depth > 0 and line:sub(1, #redirect.name) == redirect.name and line:find(")", 1, true) ~= nil
end

--- Reads the body of one here-document into its redirect.
---@param text string
---@param start integer
---@param redirect luagent.ShellNode
---@return integer after The position after the line that ends it.
local function read_document(text, start, redirect)
  local line_pattern = redirect.strips_tabs and "^\t*([^\n]*)\n?()" or "^([^\n]*)\n?()"
  local at = start
  local body_end
  repeat
    if at > #text then syntax.abort "a here-document does not end" end
    body_end = at - 1
    local line, next_line = text:match(line_pattern, at)
    if is_unclear_end(line, redirect) then syntax.abort "it is not clear where a here-document ends" end
    at = next_line
  until line == redirect.name
  if redirect.verbatim then redirect.body = text:sub(start, body_end) end
  if not redirect.quoted then
    redirect.target = document_grammar:match(text:sub(start, at - 1), 1, { depth = redirect.depth + 1 })
  end
  return at
end

--- At the end of a line, reads the bodies of the here-documents that it opened.
---@param text string
---@param at integer
---@param state luagent.ShellParseState
---@return integer after
local function read_documents(text, at, state)
  for i = 1, #state do
    local redirect = state[i]
    state[i] = nil
    if redirect.depth ~= state.depth then syntax.abort "a here-document crosses a substitution" end
    at = read_document(text, at, redirect)
  end
  return at
end

--- An LPeg pattern that matches no text, and changes the depth of substitutions.
---@param step integer
---@return any
local function change_depth(step)
  return Cmt(Carg(1), function(_, at, state)
    state.depth = state.depth + step
    return at
  end)
end

local rules = {}

local blank = V "blank"
local lines = V "lines"
local boundary = V "boundary"
local name = V "name"
local list = V "list"
local word = V "word"
local digit = R "09"
local close_parenthesis = expect(P ")", "a )")

-- Compound commands.

local refused_keyword = (P "function" + "coproc" + "select" + "!") * boundary
local loop_head = V "for_head" + (keyword "while" + keyword "until") * list

rules.compound = refused_keyword * refuse "it uses function, coproc, select or !"
  + "((" * refuse "it does arithmetic"
  + node("subshell", "(" * list * close_parenthesis * V "redirects")
  + node("group", keyword "{" * list * expect(keyword "}", "a }") * V "redirects")
  + node("branches", (V "conditional" + V "case") * V "redirects")
  + node("loop", loop_head * V "loop_body" * V "redirects")
  + node("simple", V "test" + V "wait_for_last")
rules.redirects = Cg(Ct(blank * (V "redirect" * blank) ^ 0), "redirects")

local other_branches = (keyword "elif" * V "branch") ^ 0 * (keyword "else" * list) ^ -1

rules.conditional = keyword "if" * V "branch" * other_branches * expect(keyword "fi", "fi")
rules.branch = list * expect(keyword "then", "then") * list

local arm_patterns = P "(" ^ -1 * blank * word * (blank * "|" * blank * word) ^ 0 * blank * close_parenthesis
local arm_end = ";;" * -P "&" * lines + #V "closer" + refuse "it lacks ;;"

rules.case = keyword "case"
  * expect(word * lines * keyword "in" * lines * V "arm" ^ 0 * keyword "esac", "a part of case")
rules.arm = -V "closer" * arm_patterns * list * arm_end

local loop_variable = expect(Cg(name, "variable") * blank * keyword "in", "NAME in")
local measured_list = Cg(Cp(), "body_start") * list * Cg(Cp(), "body_end")

rules.for_head = keyword "for" * loop_variable * (word * blank) ^ 0 * P ";" ^ -1 * lines
rules.loop_body = expect(keyword "do", "do") * measured_list * expect(keyword "done", "done")

-- [[ ... ]] becomes a simple command named [[, without its &&, || and parentheses.
local test_item = -keyword "]]" * (P "&&" + "||" + S "()" + word) * blank

rules.test = keyword "[[" * Cc { pattern = "\\[\\[" } * test_item ^ 0 * expect(keyword "]]", "]]")

-- `wait $!` becomes a bare wait, as $! is always a number.
local end_of_command = #S ";&|)\n" * -P "&>" + -1

rules.wait_for_last = keyword "wait" * (P "$!" + '"$!"') * blank * end_of_command * Cc { pattern = "wait" }

-- Here-documents. A name gives two captures: its quote, which may be empty, and its text.

local document_name = C((R("az", "AZ", "09") + S "_.-") ^ 1)
local delimiter = C "'" * document_name * "'" + C '"' * document_name * '"' + C(P "\\" ^ -1) * document_name
local dash_and_delimiter = expect(C(P "-" ^ -1) * blank * delimiter * boundary, "a plain name for its here-document")

rules.opens_document = Cmt(Carg(1) * C(digit ^ 0) * "<<" * -P "<" * dash_and_delimiter, open_document)
rules.newline = Cmt("\n" * Carg(1), read_documents)
-- Only the expansions of a body matter, so its text is not captured.
rules.document = Ct(((1 - S "\\$`") ^ 1 + "\\" * P(1) + Ct(V "expansion") + 1) ^ 0) / syntax.make_word

-- Expansions.

-- To zsh, letters beyond ASCII are part of a name.
local letter = R("az", "AZ", "__", "\128\255")
local parameter = letter * (letter + digit) ^ 0 + digit ^ 1 + S "@*#?$!-"
-- After a name without braces, zsh reads a subscript or modifiers, and evaluates what is in them.
local no_modifier = -(S "[" + "\\\n" + ":" * S "aAcefFghlpPqQrsStuwWx&")

-- $((1 + 2)), with numbers only.
local arithmetic = "$((" * ((digit + S " +-*/%") ^ 0 * "))" + refuse "it does arithmetic on variables")
local current_folder = "$(pwd)" * Cg(Cc "PWD", "variable")
-- $name or ${name}: the only forms whose value may be known.
local bare_variable = Cg(name, "variable") * -("\\" + letter) * no_modifier
local braced_variable = "{" * Cg(name, "variable") * "}" * -P "\\"
local pipe_status = "${PIPESTATUS[" * digit * "]}"
local backticks = "`" * Cmt(Carg(1) * C((1 - P "`") ^ 0) * expect(P "`", "a closing backtick"), parse_backticks)
-- $1, $@ and the like. To zsh, $#name is a length, and may have a subscript.
local bare_parameter = -("#" * (parameter + "{")) * parameter * no_modifier
-- ${#name}, ${name:-default}, ${name%suffix} and the like. The operand may hold only plain text and $name.
local operator = P ":" ^ -1 * S "-+?" + S "#%/^,"
local operand = (1 - S "{}$`'\"\\()<>\n" + "$" * name * -letter * no_modifier) ^ 0
local braced_parameter = "{" * (P "#" ^ -1 * name + parameter - "!") * (operator * operand) ^ -1 * "}" * -P "\\\n"
-- Whatever else bash or zsh would expand. A $ before any other character is plain text.
local other_expansion = "$" * (S "{[~=^+" + parameter + "\\\n")

rules.expansion = arithmetic
  + current_folder
  + "$" * V "substitution"
  + "$" * (bare_variable + braced_variable)
  + pipe_status
  + backticks
  + "$" * (bare_parameter + braced_parameter)
  + other_expansion * refuse "it has an expansion that could run a command; write a plain ${name}"
rules.substitution = "(" * change_depth(1) * list * close_parenthesis * change_depth(-1)

--- The whole grammar: the rules of grammar.lua, with these added or put in their place.
---@param plain_rules table
---@return any
return function(plain_rules)
  local all_rules = tables.merge(plain_rules, rules)
  script_grammar = P(all_rules)
  document_grammar = P(tables.merge(all_rules, { "document" }))
  return script_grammar
end
