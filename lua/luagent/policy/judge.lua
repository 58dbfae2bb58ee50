--- Judges one tool call: takes it apart into effects, and holds each against the rules.
local builtin = require "luagent.claude.tools"
local lazy = require "luagent.base.lazy"
local paths = require "luagent.system.paths"
local text = require "luagent.base.text"
local uv = require "luv"

local shell_effects = lazy "luagent.shell.effects"

local M = {}

---@class luagent.Case
---@field policy luagent.Policy
---@field tool string
---@field known luagent.Builtin
---@field root string
---@field home string
---@field session_id? string
---@field budget luagent.Budget
---@field searched table<string, table>
---@field sets table<luagent.Rules, table>
---@field links table<string, string|false>
---@field approved table<luagent.Effect, luagent.Rule>
local Case = {}
Case.__index = Case

local ACCESS = { read = "Read", name = "Read", enter = "Read", write = "Edit" }
local VERBS = { read = "reading", name = "using", enter = "entering", write = "writing" }
local OWN_OUTPUT = { text = "the CLI, whose output it is" }
local OUTPUT_FOLDERS = { ["tool-results"] = true, tasks = true, subagents = true }

---@param effect luagent.Effect
---@return string
local function show(effect)
  if effect.kind == "set" then return ("setting %s"):format(text.head(effect.argv[1]:match "^[^=]*", 200)) end
  if effect.argv then
    return ("`%s`"):format(
      text.head(
        table.concat(effect.argv, " ", 1, math.min(#effect.argv, 40)):gsub(" %./%z\1%d+", " {}"):gsub("%z+", "…"),
        200
      )
    )
  end
  return ("%s %s"):format(
    VERBS[effect.kind],
    effect.path and text.head(paths.normal(effect.path), 300) or "a path that is only known when it runs"
  )
end

--- The effects of a call. Commands have many; a tool that takes a path has one for each way to read that path.
---@param known luagent.Builtin
---@param input table
---@param place luagent.ShellPlace
---@return luagent.Effect[]
local function effects_of(known, input, place)
  if known.runs and input[known.runs] ~= nil then
    if known.foreign or type(input[known.runs]) ~= "string" then
      return { { kind = "unknown", why = "it is not a POSIX shell's" } }
    end
    return shell_effects(input[known.runs], place)
  end
  local effects = {}
  local function add(kind, path)
    path = type(path) == "string" and not path:find "%z" and paths.expand_home(text.trim(path), place.home)
    path = path and (path:find "^/" and path or place.cwd and place.cwd .. "/" .. path)
    effects[#effects + 1] = { kind = kind, path = path or false }
    effects[#effects + 1] = path and path:find("..", 1, true) and { kind = kind, path = paths.normal(path) } or nil
  end
  local field = known.reads or known.writes
  if field and (input[field] ~= nil or known.searches) then
    add(known.reads and "read" or "write", input[field] or ".")
  end
  local glob = known.globs and input[known.globs]
  if type(glob) == "string" and (glob:find "^[/~]" or glob:find("..", 1, true)) then
    local folder = glob:match "^[^*?[{]*$" or glob:match "^([^*?[{]*/)" or ""
    add(
      "read",
      not glob:find("..", #folder + 1, true)
        and (glob:find "^[/~]" and folder or tostring(input[field] or ".") .. "/" .. folder)
    )
  end
  -- The CLI reads the files that this text mentions, with no tool call.
  for at, mention in tostring(known.mentions and input[known.mentions] or ""):gmatch "%f[%S]@()(%S+)" do
    mention = input[known.mentions]:match('^"([^"]+)"', at) or mention
    add("read", mention)
    add("read", (mention:gsub("#.*", ""):gsub("%p+$", "")))
  end
  return effects
end

--- Looks through a folder once for each set of patterns, however often a line names it.
---@param set luagent.PathSet
---@param folder string
---@param wanted? luagent.Wanted
---@return any rule, string? found
function Case:match_under(set, folder, wanted)
  local key = ("%p %p %s"):format(set, wanted, folder)
  self.searched[key] = self.searched[key] or { set:match_under(folder, self.budget, wanted) }
  return self.searched[key][1], self.searched[key][2]
end

--- A list's sets of paths, worked out once for each call.
---@param rules luagent.Rules
---@return table<string, luagent.PathSet>
function Case:path_sets(rules)
  self.sets[rules] = self.sets[rules] or rules:paths(self.root, self.home)
  return self.sets[rules]
end

--- A rule of `rules` that forbids an effect, and what it is about; or nil, nil and a rule that might.
---@param rules luagent.Rules
---@param effect luagent.Effect
---@return luagent.Rule?, string?, luagent.Rule?
function Case:forbids(rules, effect)
  if effect.argv then
    local met, might = rules:commands(self.home):catching(effect.argv)
    return met, met and show(effect), might
  end
  local access = ACCESS[effect.kind]
  if not access then return nil end
  local bare = effect.kind ~= "name" and effect.kind ~= "enter" and rules.tools[access]
  if bare then return bare, show(effect) end
  if not rules.path_rules[1] then return nil end
  if effect.glances and effect.path and (uv.fs_stat(effect.path) or {}).type == "file" then return nil end
  local sets = self:path_sets(rules)
  -- Edit shows the model what is in the file, and so what may not be read may not be edited.
  for _, name in ipairs { access, access == "Edit" and "Read" or nil } do
    local real = sets[name] and effect.path and paths.real(effect.path, self.links)
    if sets[name] and not real then return nil, nil, rules.path_rules[1] end
    local written = real and paths.normal(effect.path --[[@as string]])
    for _, path in ipairs { real or nil, written ~= real and written or nil } do
      for _, set in ipairs { sets[name], not paths.inside(path, self.root) and sets["outside " .. name] or nil } do
        local rule, found = set:match(path), nil
        if not rule and effect.recursive and path == real and (name == access or effect.shows) then
          rule, found = self:match_under(set, path, effect.wanted)
        end
        if not rule and effect.from and name == "Edit" then
          rule, found = set:match_under(path, self.budget, nil, effect.from)
        end
        if rule == true then return nil, nil, rules.path_rules[1] end
        if rule then return rule, show(effect) .. (found and ", which takes in " .. found .. "," or "") end
      end
    end
  end
end

--- A write may replace a link and not its target, and mkdir makes each folder on the way.
---@param set luagent.PathSet
---@param path string
---@return boolean
function Case:stays_within(set, path)
  local climbed = path:match "^(.*)/%.%.%f[/%z]"
  local folder = paths.real(path:match "^(.*)/[^/]" or "/", self.links)
  if not folder or climbed and climbed ~= "" and not uv.fs_stat(climbed) then return false end
  return set:match(paths.normal(folder .. "/" .. paths.base(path))) ~= nil
end

--- Whether it is a file in which the CLI keeps this conversation's long outputs, or those of its background tasks.
---@param path string
---@return boolean
function Case:is_own_output(path)
  local owner, folder = path:match "/([%x-]+)/([%a-]+)/[^/]+$"
  return owner ~= nil and owner == self.session_id and OUTPUT_FOLDERS[folder]
end

--- The allow rule for a path, and whether there is any that limits this access to some paths.
---@param effect luagent.Effect
---@return luagent.Rule?, boolean limited
function Case:allows_path(effect)
  local allow, limited = self.policy.allow, false
  local real
  for _, name in ipairs { ACCESS[effect.kind], self.known.runs and effect.kind == "write" and "Write" or self.tool } do
    if allow.tools[name] and name ~= "Bash" and not (self.known.runs and name == self.tool) then
      return allow.tools[name], false
    end
    local sets = allow.accesses[name] and self:path_sets(allow) or {}
    real = real or sets[name] and effect.path and paths.real(effect.path, self.links)
    local rule = real and sets[name] and sets[name]:match(real)
    local whole = rule and (effect.recursive or self.tool == "Grep") and uv.fs_stat(effect.from or real)
    if whole and whole.type == "directory" then
      rule = sets[name]:match_whole(real --[[@as string]])
    end
    if
      rule
      and effect.kind == "write"
      and not self:stays_within(sets[name], effect.path --[[@as string]])
    then
      rule = nil
    end
    rule = rule or real and effect.kind ~= "write" and self:is_own_output(real) and OWN_OUTPUT
    if rule then return rule, true end
    limited = limited or sets[name] ~= nil
  end
  return nil, limited
end

--- The rule that approves one effect of a command; true if it needs none.
---@param effect luagent.Effect
---@param whole? luagent.Rule One that allows any command.
---@return luagent.Rule|boolean|nil
function Case:approves(effect, whole)
  local set, argv = self.policy.allow:commands(self.home), effect.argv
  if effect.kind == "set" and argv then
    return whole
      or set:covering(argv, " " .. argv[1]:match "^[^=]*=")
      or set:covering({ argv[1] }, " " .. argv[1]:match "^[^=]*=")
  end
  if argv then
    local rule, outer = set:covering(argv), effect.by
    while not rule and outer do -- as Bash(sudo apt update) does for apt, and Bash(sudo *) does not
      rule, outer = set:covering(outer.argv --[[@as string[] ]], " " .. argv[1] .. " "), outer.by
    end
    self.approved[effect] = rule
    return rule or whole or effect.inert
  end
  if effect.perhaps or (self.approved[effect.by or effect] or {}).exact then return true end
  local rule, limited = self:allows_path(effect)
  if rule then return true end
  if effect.kind == "read" or effect.kind == "write" then
    return not limited and (whole ~= nil or not effect.implied)
  end
  local real = effect.path and (limited or effect.kind == "enter") and paths.real(effect.path, self.links)
  if real and paths.inside(real, self.root) then return true end
  if effect.kind == "enter" then return not limited and (whole or self.approved[effect.by]) end
  if not (limited and real) or uv.fs_lstat(real) then return not limited end
  -- It is no file yet. If it could become one, the program may be about to write it.
  local folder = real:match "^(.+)/"
  if not (folder and uv.fs_stat(folder)) then return true end
  rule, limited = self:allows_path { kind = "write", path = real }
  return rule ~= nil or not limited
end

--- The names of the rules that approve a call; or nil, and the part that none does.
---@param effects luagent.Effect[]
---@param whole? luagent.Rule
---@param line? string
---@return string?, string?
function Case:approval(effects, whole, line)
  local known, used, names = self.known, {}, {}
  local spelled = line and self.policy.allow.lines[text.trim(line)]
  if spelled or whole and not line and not known.mentions then return (spelled or whole).text end
  if not (whole or line or known.writes or known.reads and known.looks) then return nil, self.tool end
  if not (whole or effects[1]) then return nil, self.tool end
  for _, effect in ipairs(effects) do
    local rule
    if line then
      rule = effect.kind == "unknown" or self:approves(effect, whole)
    else
      local found, limited = self:allows_path(effect)
      rule = found or whole and not limited
    end
    if not rule then return nil, show(effect) end
    if type(rule) == "table" and not used[rule] then
      used[rule], names[#names + 1] = true, #names < 8 and rule.text or nil
    end
  end
  if names[1] or whole then return names[1] and table.concat(names, ", ") or whole and whole.text end
  if self.policy.allow.has_commands then return "the shell's own commands" end
  return nil, self.tool
end

---@param rules luagent.Rules
---@param name string
---@param input table
---@param ctx table
---@param known luagent.Builtin
---@return luagent.Rule?
local function whole_rule(rules, name, input, ctx, known)
  local runs_here = known.runs and input[known.runs] ~= nil and (rules.strict or not known.foreign)
  return rules:whole(name, input, ctx) or runs_here and rules.tools.Bash or nil
end

---@param policy luagent.Policy
---@param tool string
---@param input table
---@param ctx table With `cwd`, `root` and `home`.
---@return luagent.Decision, string reason, boolean? unclear
function M.judge(policy, tool, input, ctx)
  local known = builtin.tools[tool] or {}
  local case = setmetatable({
    policy = policy,
    tool = tool,
    known = known,
    root = ctx.root,
    home = ctx.home,
    links = {},
    approved = {},
    sets = {},
  }, Case)
  case.session_id, case.budget, case.searched = ctx.session_id, paths.budget(), {}
  local line = known.runs and input[known.runs] ~= nil and tostring(input[known.runs]) or nil
  local effects = effects_of(known, input, { cwd = ctx.cwd, home = ctx.home, remote = ctx.remote, variables = {} })
  local doubt, asked

  for _, behavior in ipairs { "deny", "ask" } do
    local rules = policy[behavior] --[[@as luagent.Rules]]
    ---@type luagent.Rule?, string?
    local rule, what = not known.plumbing and whole_rule(rules, tool, input, ctx, known) or rules.tools[tool], tool
    rule = rule or line and rules.lines[text.trim(line)] or nil
    for _, effect in ipairs(effects) do
      if rule then break end
      local might
      rule, what, might = case:forbids(rules, effect)
      doubt = doubt or might and ("%s may turn out to meet the rule %s"):format(show(effect), might.text)
    end
    if rule and behavior == "deny" then return "deny", ("%s is denied by the rule %s"):format(what, rule.text) end
    asked = rule and ("%s needs approval by the rule %s"):format(what, rule.text)
  end
  if known.plumbing and not asked then return "pass", tool .. " is the CLI's own" end

  local whole = whole_rule(policy.allow, tool, input, ctx, known)
  local approval, missing = case:approval(effects, whole, line)
  -- With no rule that a command could break, there is nothing in it to understand.
  local matters = policy.restricts or not whole and (approval or policy.default ~= "pass")
  for _, effect in ipairs(matters and not (line and policy.allow.lines[text.trim(line)]) and effects or {}) do
    doubt = doubt or effect.why and "the command cannot be judged, as " .. effect.why
  end
  if doubt and policy.default == "deny" then return "deny", doubt end
  if doubt then return "ask", asked or doubt, true end
  if asked then return "ask", asked end
  if not approval then return policy.default, ("no rule allows %s"):format(missing) end
  if input.dangerouslyDisableSandbox then return "ask", "the command would leave the sandbox" end
  return "allow", "allowed by " .. approval
end

return M
