--- A tool call that is being judged, taken apart into its effects: what it would run, read and write.
local builtin = require "luagent.claude.tools"
local lazy = require "luagent.base.lazy"
local paths = require "luagent.system.paths"
local text = require "luagent.base.text"

local shell_effects = lazy "luagent.shell.effects"

local M = {}

--- For each kind of effect on a file, the rules that govern it: those written Read(...), or those written Edit(...).
M.ACCESS = { read = "Read", name = "Read", enter = "Read", write = "Edit" }

local VERBS = { read = "reading", name = "using", enter = "entering", write = "writing" }

-- How much of an effect a reason quotes.
local MOST_WORDS = 40
local MOST_COMMAND_BYTES = 200
local MOST_PATH_BYTES = 300

--- A call, and what has been learnt of the file system while judging it. It lasts for one decision.
---@class luagent.JudgedCall
---@field tool_name string
---@field tool luagent.Builtin Empty if the tool is not one of the CLI's own.
---@field input table
---@field place luagent.RulePlace
---@field ctx luagent.PolicyPlace For the functions in the policy.
---@field line? string The command line, if the call has one.
---@field effects luagent.Effect[]
---@field private budget luagent.Budget Shared by all searches of folders.
---@field private links table<string, string|false> The cache of `paths.real`.
---@field private sets table<luagent.Rules, luagent.PathSets>
---@field private searches table<string, luagent.PathSearch>
local Call = {}
Call.__index = Call

--- An effect, in words for a reason.
---@param effect luagent.Effect
---@return string
function M.describe(effect)
  if effect.kind == "set" then
    local variable = effect.argv[1]:match "^[^=]*"
    return "setting " .. text.head(variable, MOST_COMMAND_BYTES)
  end
  if effect.argv then
    local command = table.concat(effect.argv, " ", 1, math.min(#effect.argv, MOST_WORDS))
    -- A zero byte stands for text that is only known when it runs. With \1 and a number, it is a file that find finds.
    command = command:gsub(" %./%z\1%d+", " {}"):gsub("%z+", "…")
    return ("`%s`"):format(text.head(command, MOST_COMMAND_BYTES))
  end
  local verb = VERBS[effect.kind]
  if not effect.path then return ("%s a path that is only known when it runs"):format(verb) end
  return ("%s %s"):format(verb, text.head(paths.normal(effect.path), MOST_PATH_BYTES))
end

--- Adds the effects of using a path from a tool's input.
---@param effects luagent.Effect[]
---@param kind "read"|"write"
---@param given any What is not a valid path counts as a path that is not known.
---@param ctx luagent.PolicyPlace
local function add_path(effects, kind, given, ctx)
  if type(given) ~= "string" or given:find "%z" then
    table.insert(effects, { kind = kind, path = false })
    return
  end
  local path = paths.expand_home(text.trim(given), ctx.home)
  if not path:find "^/" then path = ctx.cwd .. "/" .. path end
  table.insert(effects, { kind = kind, path = path })
  -- After a link, ".." leads to one place if the system resolves it, and to another if it is removed from the text.
  if path:find("..", 1, true) then table.insert(effects, { kind = kind, path = paths.normal(path) }) end
end

--- Adds the read of the folder in which a glob starts, if that may be outside the folder that is searched.
---@param effects luagent.Effect[]
---@param glob string
---@param searched string
---@param ctx luagent.PolicyPlace
local function add_glob(effects, glob, searched, ctx)
  local is_absolute = glob:find "^[/~]"
  if not (is_absolute or glob:find("..", 1, true)) then return end
  local literal_start = glob:match "^[^*?[{]*$" or glob:match "^([^*?[{]*/)" or ""
  local climbs_after_wildcard = glob:find("..", #literal_start + 1, true)
  if climbs_after_wildcard then
    table.insert(effects, { kind = "read", path = false })
  elseif is_absolute then
    add_path(effects, "read", literal_start, ctx)
  else
    add_path(effects, "read", searched .. "/" .. literal_start, ctx)
  end
end

--- Adds a read for each @path or @"path" in a text. The CLI reads those files with no tool call.
---@param effects luagent.Effect[]
---@param prompt string
---@param ctx luagent.PolicyPlace
local function add_mentions(effects, prompt, ctx)
  for position, word in prompt:gmatch "%f[^%s%z]@()(%S+)" do
    local mention = prompt:match('^"([^"]+)"', position --[[@as integer]]) or word
    local without_suffix = mention:gsub("#.*", ""):gsub("%p+$", "") -- such as #L10, or a full stop
    add_path(effects, "read", mention, ctx)
    add_path(effects, "read", without_suffix, ctx)
  end
end

--- The effects of a call that has no command line.
---@param tool luagent.Builtin
---@param input table
---@param ctx luagent.PolicyPlace
---@return luagent.Effect[]
local function file_effects(tool, input, ctx)
  local effects = {}
  local field = tool.reads or tool.writes
  if field and (input[field] ~= nil or tool.searches) then
    add_path(effects, tool.reads and "read" or "write", input[field] or ".", ctx)
  end
  if tool.globs and type(input[tool.globs]) == "string" then
    add_glob(effects, input[tool.globs], tostring(input[field] or "."), ctx)
  end
  if tool.mentions and input[tool.mentions] then add_mentions(effects, tostring(input[tool.mentions]), ctx) end
  return effects
end

--- The effects of a command line.
---@param tool luagent.Builtin
---@param command any
---@param ctx luagent.PolicyPlace
---@return luagent.Effect[]
local function command_effects(tool, command, ctx)
  if tool.foreign or type(command) ~= "string" then
    return { { kind = "unknown", why = "it is not a POSIX shell's" } }
  end
  return shell_effects(command, { cwd = ctx.cwd, home = ctx.home, remote = ctx.remote, variables = {} })
end

---@param tool_name string
---@param input table
---@param ctx luagent.PolicyPlace
---@return luagent.JudgedCall
function M.new(tool_name, input, ctx)
  local tool = builtin.tools[tool_name] or {}
  local line, effects
  if tool.runs and input[tool.runs] ~= nil then
    line = tostring(input[tool.runs])
    effects = command_effects(tool, input[tool.runs], ctx)
  else
    effects = file_effects(tool, input, ctx)
  end
  return setmetatable({
    tool_name = tool_name,
    tool = tool,
    input = input,
    -- A copy, since the functions in a policy get `ctx` and could change it.
    place = { root = ctx.root, home = ctx.home, session_id = ctx.session_id },
    ctx = ctx,
    line = line,
    effects = effects,
    budget = paths.budget(),
    links = {},
    sets = {},
    searches = {},
  }, Call)
end

--- Where a path leads, through links. Nil if the path, or where it leads, is not known.
---@param path? string|false
---@return string?
function Call:real_path(path)
  if not path then return nil end
  return paths.real(path, self.links)
end

--- A list's sets of paths, worked out once for each call.
---@param rules luagent.Rules
---@return luagent.PathSets
function Call:path_sets(rules)
  if not self.sets[rules] then self.sets[rules] = rules:path_sets(self.place) end
  return self.sets[rules]
end

--- Searches a folder for what a set matches. It looks once, however often a command line names the folder.
---@param set luagent.PathSet
---@param folder string
---@param wanted? luagent.Wanted Which entries count.
---@return luagent.PathSearch
function Call:search(set, folder, wanted)
  local key = ("%p %p %s"):format(set, wanted, folder)
  if not self.searches[key] then self.searches[key] = set:search(folder, { budget = self.budget, wanted = wanted }) end
  return self.searches[key]
end

--- Searches for what a set would match in a folder, once the contents of `source` have been put there.
---@param set luagent.PathSet
---@param folder string
---@param source string
---@return luagent.PathSearch
function Call:search_copy(set, folder, source) return set:search(folder, { budget = self.budget, from = source }) end

return M
