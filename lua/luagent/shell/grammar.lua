--- The part of bash's grammar that can be judged without running anything. All else is refused, with a reason.
---
--- A word is kept as a pattern: what was quoted is escaped with a backslash, and what only the running shell
--- knows is a NUL byte. Nothing is parsed twice: after an opening token, a failure ends the whole match.
local lpeg = require "lpeg"

local P, R, S, V = lpeg.P, lpeg.R, lpeg.S, lpeg.V
local C, Cc, Cg, Cmt, Cp, Cs, Ct, Carg = lpeg.C, lpeg.Cc, lpeg.Cg, lpeg.Cmt, lpeg.Cp, lpeg.Cs, lpeg.Ct, lpeg.Carg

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

local grammar, document

local function in_backticks(_, at, state, text)
  if text:find "\\" then error({ why = "it has a backslash between backticks" }, 0) end
  return at, grammar:match(text, 1, { depth = state.depth })
end

local function open_document(_, at, state, descriptor, strip, quote, name)
  local redirect =
    { kind = "redirect", operator = "<<", strip = strip, quoted = quote ~= "", name = name, depth = state.depth }
  redirect.verbatim = redirect.quoted and strip == "" and descriptor == ""
  state[#state + 1] = redirect
  return at, redirect
end

--- At the end of a line, reads the bodies of the here-documents that it opened.
local function read_documents(text, at, state)
  for i = 1, #state do
    local redirect, from = state[i], at
    local line, last
    state[i] = nil
    if redirect.depth ~= state.depth then error({ why = "a here-document crosses a substitution" }, 0) end
    repeat
      if at > #text then error({ why = "a here-document does not end" }, 0) end
      last = at - 1
      line, at = text:match(redirect.strip == "-" and "^\t*([^\n]*)\n?()" or "^([^\n]*)\n?()", at)
      -- bash joins continued lines before it looks for the end, and inside $( ) ends at "NAME)" too.
      local unclear = not redirect.quoted and line:sub(-1) == "\\"
        or state.depth > 0 and line:sub(1, #redirect.name) == redirect.name and line:find(")", 1, true)
      if unclear then error({ why = "it is not clear where a here-document ends" }, 0) end
    until line == redirect.name
    redirect.body = redirect.verbatim and text:sub(from, last)
    redirect.target = not redirect.quoted and document:match(text:sub(from, at - 1), 1, { depth = state.depth + 1 })
      or nil
  end
  return at
end

local function nest(step)
  return Cmt(Carg(1), function(_, at, state)
    state.depth = state.depth + step
    return at
  end)
end

-- What is used often is a rule, not a copy: a command hook builds this grammar for every call.
local blank, gap, lines, newline = V "blank", V "gap", V "lines", V "newline"
local boundary, closer, name = V "boundary", V "closer", V "name"
local function key(text) return text * V "after_key" end

-- To zsh, letters beyond ASCII are part of a name.
local letters = R("az", "AZ", "__", "\128\255")
local parameter = letters * (letters + R "09") ^ 0 + S "0123456789@*#?$!-"
local operand = (1 - S "{}$`'\"\\()<>\n" + "$" * name) ^ 0
local braced = "{" * (P "#" ^ -1 * name + parameter - "!") * ((P ":" ^ -1 * S "-+?" + S "#%/^,") * operand) ^ -1 * "}"

local function document_name(quote, allowed) return C(quote) * C(allowed ^ 1) * quote end
local letter = R("az", "AZ", "09") + S "_.-"

local rules = {
  blank = (S " \t" + "\\\n") ^ 0,
  gap = blank * ("#" * (1 - P "\n") ^ 0) ^ -1,
  newline = Cmt("\n" * Carg(1), read_documents),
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
      (P "function" + "coproc" + "select" + "!") * boundary * refuse "it uses function, coproc, select or !"
      + "((" * refuse "it does arithmetic"
      + node("subshell", "(" * V "list" * expect(P ")", "a )") * V "redirects")
      + node("group", key "{" * V "list" * expect(key "}", "a }") * V "redirects")
      + node("branches", (V "conditional" + V "case") * V "redirects")
      + node("loop", (V "each" + (key "while" + key "until") * V "list") * V "body" * V "redirects")
      + node(
        "simple",
        V "test"
          + V "wait"
          + ((V "redirect" + V "word") * blank) ^ 1 * ("(" * refuse "it defines a function or an array") ^ -1
      )
    ),
  conditional = key "if" * V "branch" * (key "elif" * V "branch") ^ 0 * (key "else" * V "list") ^ -1 * expect(
    key "fi",
    "fi"
  ),
  branch = V "list" * expect(key "then", "then") * V "list",
  case = key "case" * expect(V "word" * lines * key "in" * lines * V "arm" ^ 0 * key "esac", "a part of case"),
  arm = -closer
    * P "(" ^ -1
    * blank
    * V "word"
    * (blank * "|" * blank * V "word") ^ 0
    * blank
    * expect(P ")", "a )")
    * V "list"
    * (";;" * -P "&" * lines + #closer + refuse "it lacks ;;"),
  each = key "for"
    * expect(Cg(name, "variable") * blank * key "in", "NAME in")
    * (V "word" * blank) ^ 0
    * P ";" ^ -1
    * lines,
  body = expect(key "do", "do") * Cg(Cp(), "from") * V "list" * Cg(Cp(), "to") * expect(key "done", "done"),
  test = key "[[" * Cc { pattern = "\\[\\[" } * (-key "]]" * (P "&&" + "||" + S "()" + V "word") * blank) ^ 0 * expect(
    key "]]",
    "]]"
  ),
  wait = key "wait" * (P "$!" + '"$!"') * blank * (#S ";&|)\n" * -P "&>" + -1) * Cc { pattern = "wait" },

  redirects = Cg(Ct(blank * (V "redirect" * blank) ^ 0), "redirects"),
  redirect = "{" * name * "}" * S "<>" * refuse "it opens a descriptor by name"
    + "<" * R "09" ^ 0 * "-" * R "09" ^ 0 * ">" * refuse "zsh would read <-> as a pattern"
    + R "09" ^ 1 * "<" * -P "<" * refuse "it moves descriptors about"
    + Cmt(
      Carg(1)
        * C(R "09" ^ 0)
        * "<<"
        * -P "<"
        * expect(
          C(P "-" ^ -1)
            * blank
            * (document_name(P "'", letter) + document_name(P '"', letter) + C(P "\\" ^ -1) * C(letter ^ 1))
            * boundary,
          "a plain name for its here-document"
        ),
      open_document
    )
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
    + Ct(S "<>" * V "substitution" * Cg(Cc "/dev/null", "text"))
    + Ct(V "expansion" * Cg(Cc(true), "splits"))
    + C "$",
  quoted = C((1 - S '"\\$`') ^ 1) / M.escape + "\\\n" + "\\" * C(S '$`"\\') / M.escape + Ct(
    #(P "$@" + "${@") * Cg(Cc(true), "splits") * V "expansion"
  ) + Ct(V "expansion") + C(S "\\$") / M.escape,
  expansion = "$((" * ((R "09" + S " +-*/%") ^ 0 * "))" + refuse "it does arithmetic on variables")
    + "$(pwd)" * Cg(Cc "PWD", "variable")
    + "$" * V "substitution"
    + "$" * (Cg(name, "variable") * -(S "[\\" + letters) + "{" * Cg(name, "variable") * "}" * -P "\\")
    + "${PIPESTATUS[" * R "09" * "]}"
    + "`" * Cmt(Carg(1) * C((1 - P "`") ^ 0) * expect(P "`", "a closing backtick"), in_backticks)
    + "$" * (-("#" * (name + S "@*{")) * parameter * -P "[" + braced) * -P "\\\n"
    + "$" * (S "{[~=^+" + parameter + "\\\n") * refuse "it has an expansion that could run a command",
  substitution = "(" * nest(1) * V "list" * expect(P ")", "a )") * nest(-1),
}

rules[1] = "script"
grammar = P(rules)

-- The body of a here-document. Few commands have one, so it is built on first use.
document = {
  match = function(_, ...)
    rules[1], rules.document = "document", Ct(((1 - S "\\$`") ^ 1 + "\\" * P(1) + Ct(V "expansion") + 1) ^ 0) / word_of
    document = P(rules)
    return document:match(...)
  end,
}

--- The tree of a command line; or nil, and why it cannot be understood.
---@param text string
---@return luagent.ShellNode?, string?
function M.parse(text)
  if text:find "[\0\1]" then return nil, "it has a control character" end
  local state = { depth = 0 }
  local ok, tree = pcall(grammar.match, grammar, text, 1, state)
  if not ok then return nil, type(tree) == "table" and tree.why or "it is nested too deeply" end
  if state[1] then return nil, "a here-document does not end" end
  return tree
end

return M
