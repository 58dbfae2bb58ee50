--- The half of the shell's grammar in which commands nest: compound commands, expansions and here-documents.
local lpeg = require "lpeg"
local tables = require "luagent.base.tables"

local P, R, S, V = lpeg.P, lpeg.R, lpeg.S, lpeg.V
local C, Cc, Cg, Cmt, Cp, Ct, Carg = lpeg.C, lpeg.Cc, lpeg.Cg, lpeg.Cmt, lpeg.Cp, lpeg.Ct, lpeg.Carg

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

local blank, lines, boundary, closer, name = V "blank", V "lines", V "boundary", V "closer", V "name"

-- To zsh, letters beyond ASCII are part of a name.
local letters = R("az", "AZ", "__", "\128\255")
local parameter = letters * (letters + R "09") ^ 0 + R "09" ^ 1 + S "@*#?$!-"
-- After a name without braces, zsh reads a subscript or modifiers, and evaluates what is in them.
local bare_end = -(S "[" + "\\\n" + ":" * S "aAcefFghlpPqQrsStuwWx&")
local operand = (1 - S "{}$`'\"\\()<>\n" + "$" * name * -letters * bare_end) ^ 0
local braced = "{" * (P "#" ^ -1 * name + parameter - "!") * ((P ":" ^ -1 * S "-+?" + S "#%/^,") * operand) ^ -1 * "}"

local function document_name(quote, allowed) return C(quote) * C(allowed ^ 1) * quote end
local letter = R("az", "AZ", "09") + S "_.-"

---@param kit table<string, function>
---@return table
local function rules_with(kit)
  local refuse, expect, node, key = kit.refuse, kit.expect, kit.node, kit.key
  return {
    newline = Cmt("\n" * Carg(1), read_documents),
    compound = (P "function" + "coproc" + "select" + "!") * boundary * refuse "it uses function, coproc, select or !"
      + "((" * refuse "it does arithmetic"
      + node("subshell", "(" * V "list" * expect(P ")", "a )") * V "redirects")
      + node("group", key "{" * V "list" * expect(key "}", "a }") * V "redirects")
      + node("branches", (V "conditional" + V "case") * V "redirects")
      + node("loop", (V "each" + (key "while" + key "until") * V "list") * V "body" * V "redirects")
      + node("simple", V "test" + V "wait"),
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
    test = key "[["
      * Cc { pattern = "\\[\\[" }
      * (-key "]]" * (P "&&" + "||" + S "()" + V "word") * blank) ^ 0
      * expect(key "]]", "]]"),
    wait = key "wait" * (P "$!" + '"$!"') * blank * (#S ";&|)\n" * -P "&>" + -1) * Cc { pattern = "wait" },

    redirects = Cg(Ct(blank * (V "redirect" * blank) ^ 0), "redirects"),
    opens_document = Cmt(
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
    ),

    expansion = "$((" * ((R "09" + S " +-*/%") ^ 0 * "))" + refuse "it does arithmetic on variables")
      + "$(pwd)" * Cg(Cc "PWD", "variable")
      + "$" * V "substitution"
      + "$" * (Cg(name, "variable") * -("\\" + letters) * bare_end + "{" * Cg(name, "variable") * "}" * -P "\\")
      + "${PIPESTATUS[" * R "09" * "]}"
      + "`" * Cmt(Carg(1) * C((1 - P "`") ^ 0) * expect(P "`", "a closing backtick"), in_backticks)
      + "$" * (-("#" * (parameter + "{")) * parameter * bare_end + braced * -P "\\\n")
      + "$"
        * (S "{[~=^+" + parameter + "\\\n")
        * refuse "it has an expansion that could run a command; write a plain ${name}",
    substitution = "(" * nest(1) * V "list" * expect(P ")", "a )") * nest(-1),
    document = Ct(((1 - S "\\$`") ^ 1 + "\\" * P(1) + Ct(V "expansion") + 1) ^ 0) / kit.word_of,
  }
end

--- The whole grammar, from the rules of the other half and the functions that those are written with.
---@param plain table
---@param kit table<string, function>
---@return any
return function(plain, kit)
  local rules = tables.merge(plain, rules_with(kit))
  grammar, document = P(rules), P(tables.merge(rules, { "document" }))
  return grammar
end
