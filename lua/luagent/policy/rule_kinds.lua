--- The kinds of rule that a policy takes as text. Each has a function here that checks a rule and files it in a list:
---
---     Bash, mcp__github, mcp__a__get_*    add_tool_rule       matched by Rules:for_call
---     Agent(Explore), WebFetch(domain:x)  add_subject_rule    matched by Rules:for_call
---     Bash(git diff *)                    add_command_rule    matched by commands.lua, against each command of a line
---     Read(src/**)                        add_path_rule       matched by path_rules.lua's sets, against each file
---
--- For a rule on one more field of some tool's input, add a row to SUBJECTS. For a tool that reads, writes or runs
--- something, add a row to claude/tools.lua. For any other kind, add a function here and a branch in `M.add`; if it is
--- about a call's effects, forbidding.lua and allowing.lua must match it too, and `restricts_commands` in init.lua
--- must count it: otherwise a command line that cannot be analysed may pass it by.
local builtin = require "luagent.claude.tools"
local commands = require "luagent.policy.commands"

local M = {}

--- The Lua pattern for a text in which * stands for anything.
---@param text string
---@return string
local function wildcard_pattern(text)
  local escaped = text:gsub("%p", function(mark) return mark == "*" and ".*" or "%" .. mark end)
  return "^" .. escaped .. "$"
end

--- Adds a rule that is a tool's name, a name with stars, or an MCP server's name for all of its tools.
---@param rules luagent.Rules
---@param rule luagent.Rule
---@param name string
local function add_tool_rule(rules, rule, name)
  rules.tools[name] = rule
  local is_server = builtin.is_mcp(name) and not name:find "^mcp__.+__."
  local pattern
  if name:find "%*" then
    pattern = wildcard_pattern(name)
  elseif is_server then
    pattern = wildcard_pattern(name .. "__*")
  else
    return
  end
  table.insert(rules.tests, { rule = rule, test = function(tool_name) return tool_name:find(pattern) end })
end

--- The host of a URL, if every parser of URLs would agree on it.
---@param url any
---@return string?
local function host_of(url)
  if type(url) ~= "string" then return nil end
  local host = (url .. "/"):lower():match "^https?://([%w.-]+):?%d*[/?#]"
  if not host then return nil end
  return (host:gsub("%.+$", ""))
end

--- How the rules for one tool name something that is neither a path nor a command.
---@class luagent.RuleSubject
---@field of fun(input: table): any The text that a rule is matched against; nil if it cannot be told.
---@field form? string A Lua pattern that what is between a rule's parentheses must match.
---@field advice? string What to say if it does not.
---@field takes_prefix? boolean A rule that ends in ":*" or " *" is for all that starts with the rest.

---@type table<string, luagent.RuleSubject>
local SUBJECTS = {
  Agent = {
    of = function(input) return input.subagent_type or "general-purpose" end,
  },
  [builtin.SKILL] = {
    of = function(input)
      if type(input.skill) ~= "string" then return nil end
      return input.skill:match "^%s*/?(.-)%s*$"
    end,
    takes_prefix = true,
  },
  WebFetch = {
    of = function(input)
      local host = host_of(input.url)
      return host and "domain:" .. host
    end,
    form = "^domain:[%w.*-]+$",
    advice = "write WebFetch(domain:example.com)",
  },
}

--- Adds a rule for one of the tools in SUBJECTS. Case does not matter.
---@param rules luagent.Rules
---@param rule luagent.Rule
---@param name string The tool's.
---@param inside string
---@return string? problem
local function add_subject_rule(rules, rule, name, inside)
  local kind = SUBJECTS[name]
  if kind.form and not inside:find(kind.form) then return kind.advice end
  local glob = inside:lower()
  if kind.takes_prefix then glob = glob:gsub("[: ]%*$", "*") end
  local pattern = wildcard_pattern(glob)

  local function test(tool_name, input)
    if tool_name ~= name then return false end
    local subject = kind.of(input)
    -- A subject that cannot be told matches a rule that forbids, and none that allows.
    if not subject then return rules.forbids end
    return type(subject) == "string" and subject:lower():find(pattern) ~= nil
  end
  table.insert(rules.tests, { rule = rule, test = test })
  return nil
end

--- Adds one reading of a rule on commands.
---@param rules luagent.Rules
---@param rule luagent.Rule
---@param command string
---@return boolean can_match
local function add_command(rules, rule, command)
  local is_exact_line = not command:find("*", 1, true) and command:find "%S" ~= nil
  if is_exact_line then rules.lines[command] = rule end

  if command:find("$", 1, true) then
    command = command:gsub("%f[^%s%z]%${HOME}", "~"):gsub("%f[^%s%z]%$HOME%f[^%w_]", "~")
  end
  local names_home = command:find("~", 1, true)
  if names_home then table.insert(rules.home_commands, { text = command, rule = rule }) end

  -- As it is written, a rule with ~ would also allow what is in a folder of that name. So such a rule is only checked
  -- here, and Rules:commands adds it once the home folder is known.
  if names_home and not rules.forbids then return commands.is_plain(command) or is_exact_line end
  local is_plain = rules.command_set:add(command, rule)
  return is_plain or is_exact_line
end

--- Adds a rule on commands.
---@param rules luagent.Rules
---@param rule luagent.Rule
---@param inside string
---@return string? problem
local function add_command_rule(rules, rule, inside)
  local has_early_prefix_mark = inside:find ":%*%s+$" or inside:find "^%s*[%w_.-]+ ?:%*%s"
  if has_early_prefix_mark then return ":* only works at the very end of a rule" end
  rules.has_commands = true

  local can_match = add_command(rules, rule, inside)
  -- The CLI reads \( and \) in a rule as parentheses, so the rule holds in that reading too.
  if inside:find "\\[()]" then
    local unescaped = inside:gsub("\\([()\\])", "%1")
    if add_command(rules, rule, unescaped) then can_match = true end
  end
  if can_match then return nil end
  return "with a *, a rule is for one plain command; each part of a command line is judged alone"
end

--- Adds a rule on paths.
---@param rules luagent.Rules
---@param rule luagent.Rule
---@param name string The tool's.
---@param inside string
---@return string? problem
local function add_path_rule(rules, rule, name, inside)
  if inside:find "^%$" then return "variables are not expanded; write ~/ for the home folder" end
  local has_stray_marks = inside:find "^[!\"'%s]" or inside:find "%s$"
  local is_several = inside:find "{.*,.*}" or inside:find ", "
  if inside == "" or has_stray_marks or is_several then
    return "write one path pattern, with * and **, and no quotes or spaces around it"
  end

  -- A rule that forbids holds for every tool that reads, or every tool that writes, whichever one it names.
  local access = name
  if rules.forbids then access = builtin.tools[name].writes and "Edit" or "Read" end
  local pattern = inside:gsub("\\+([()])", "%1")
  table.insert(rules.path_rules, { text = rule.text, access = access, pattern = pattern, forbids = rules.forbids })
  rules.accesses[access] = true
  return nil
end

--- Reads a rule's text, and adds it to a list.
---@param rules luagent.Rules
---@param text string
---@return string? problem Why the rule could never match.
function M.add(rules, text)
  local name, inside = builtin.parse_rule(text)
  if not name then return "write a tool's name, or a rule such as Bash(git diff *)" end
  name = builtin.aliases[name] or name
  if not name:find "%*" then
    local misspelling = builtin.slip(name)
    if misspelling then return misspelling end
  end

  local rule = { text = text }
  local tool = builtin.tools[name] or {}
  local takes_path = tool.reads or tool.writes
  -- Bash(*) is the same as Bash, but in Read(*) the star is a pattern of paths.
  if not inside or (inside == "*" and not takes_path) then return add_tool_rule(rules, rule, name) end
  if tool.runs then return add_command_rule(rules, rule, inside) end
  if takes_path then return add_path_rule(rules, rule, name, inside) end
  if SUBJECTS[name] then return add_subject_rule(rules, rule, name, inside) end
  return "this tool's input can only be judged by a function"
end

return M
