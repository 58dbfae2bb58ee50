--- The state of one pass over a command line: the effects so far, the variables that are relied on, and the limits.
---
--- effects.lua explains the analysis as a whole, and adds the method `node`, which goes through the syntax tree.
local Sink = require "luagent.shell.sink"
local builtins = require "luagent.shell.builtins"
local folder_sets = require "luagent.shell.folders"
local grammar = require "luagent.shell.grammar"
local lazy = require "luagent.base.lazy"
local paths = require "luagent.system.paths"
local tables = require "luagent.base.tables"
local words = require "luagent.shell.words"

local variables = lazy "luagent.shell.variables"

--- One thing that a command line may do. Its kind is one of:
---
--- - "run": it runs `argv`.
--- - "set": it sets a variable that may change what a program does.
--- - "read", "write": it reads or writes `path`.
--- - "name": it has an argument that may be the file `path`. What it does with that is not known.
--- - "enter": it makes `path` the current folder.
--- - "unknown": it cannot be judged, and `why` gives the reason.
---@class luagent.Effect
---@field kind "run"|"set"|"read"|"write"|"name"|"enter"|"unknown"
---@field argv? string[] What is run; for "set", the assignment and the command that it is for.
---@field needs_no_rule? boolean The command needs no rule, though one may forbid it.
---@field by? luagent.Effect The command that does this.
---@field position? integer See luagent.ShellPlace.
---@field depth? integer How many wrappers a command is inside.
---@field path? string|false Absolute; false if it is not known.
---@field recursive? boolean It applies to what is under the path too.
---@field needs_path_rule? boolean A write that allowing the program does not allow: a redirect, or an option's.
---@field may_not_happen? boolean A write that may not happen, and so needs no rule, though one may forbid it.
---@field makes_links? boolean It may put links at or under the path.
---@field writes_through? boolean It opens what is at the path and writes into it, and does not replace it.
---@field removes? boolean It may take away what is at the path.
---@field also_reads? boolean A write that reads the files too, and may show them.
---@field follows? boolean It would follow links under the path, where there are none now.
---@field metadata_only? boolean It reads names, sizes and times, and no contents.
---@field from? string The file or folder whose contents it puts at the path.
---@field wanted? luagent.Wanted What the recursion takes.
---@field why? string Words that complete "the command cannot be judged, as".

-- A line may parse text again through eval or sh -c. This bounds the work by the length of the line.
local WORK_PER_BYTE = 16
local BASE_WORK = 8192
local MOST_UNROLLED_BYTES = 1 << 17

-- Syntax of bash that a POSIX sh reads in another way. To sh, `a &>file b` runs b.
local BEYOND_POSIX = {
  "&>",
  "%[%[",
  "%$'",
  "|&",
  "<<<",
  "[<>]%(", -- process substitution
  "{[^%s}]*,", -- brace expansion
  "%+=",
  ">&%s*[^%s%d-]", -- >&FILE
}

---@class luagent.ShellWalk
---@field effects luagent.Effect[]
---@field place luagent.ShellPlace
---@field by? luagent.Effect The eval or shell whose text is being walked.
---@field posix? boolean That text is for sh.
---@field work_left integer Each byte that is parsed costs one, and so does each command.
---@field budget luagent.Budget
---@field unroll_bytes_left integer How much more text of loop bodies may be walked, once for each value.
---@field bound table<string, true> The variables whose value is being relied on.
---@field rebound? boolean One of them may have been given another value, so none can be relied on.
---@field unordered? boolean The line's parts may not run in the order in which they are written.
---@field pipeline_depth integer How many pipelines the present command is inside.
---@field found table<string|integer, luagent.Found> What each `{}` of find stands for, by its marker and as a list.
local Walk = {}
Walk.__index = Walk

---@param line string
---@param place luagent.ShellPlace It is copied.
---@return luagent.ShellWalk
function Walk.new(line, place)
  local local_home = not place.remote and place.home or nil
  local has_process_substitution = line:find "[<>]%(" ~= nil
  return setmetatable({
    effects = {},
    place = tables.merge(place, { variables = { HOME = local_home } }),
    work_left = WORK_PER_BYTE * #line + BASE_WORK,
    budget = paths.budget(),
    unroll_bytes_left = MOST_UNROLLED_BYTES,
    bound = {},
    pipeline_depth = 0,
    unordered = has_process_substitution,
    found = {},
  }, Walk)
end

---@param effect luagent.Effect
---@return luagent.Effect
function Walk:add(effect)
  effect.by = effect.by or self.by
  -- The commands of a pipeline run at the same time, so a removal may come before what is written ahead of it.
  if effect.removes and self.pipeline_depth > 0 then self.unordered = true end
  table.insert(self.effects, effect)
  return effect
end

--- Records that the line cannot be judged.
---@param why string
function Walk:unknown(why) self:add { kind = "unknown", why = why } end

--- Relies on the value of a variable from here on, until `restore_scope`.
---@param name string
---@param value string
function Walk:bind(name, value)
  if self.rebound or not (words.is_known(value) and variables.keeps_value(name)) then return end
  self.bound = tables.merge(self.bound, { [name] = true })
  self.place.variables = tables.merge(self.place.variables, { [name] = value })
end

--- The variables that are relied on now. `bind` replaces these tables and never changes them, so no copy is needed.
---@return table scope
function Walk:save_scope() return { bound = self.bound, variables = self.place.variables } end

---@param scope table From `save_scope`.
function Walk:restore_scope(scope)
  self.bound = scope.bound
  self.place.variables = scope.variables
end

--- Adds the effects of setting a variable.
---@param assignment string NAME or NAME=VALUE.
---@param argv? string[] The command that it is for.
---@param cwd string|false
function Walk:set(assignment, argv, cwd)
  local name, value = assignment:match "^([^=]*)=?(.*)$"
  if self.bound[name] then self.rebound = true end
  local is_ifs_for_read = name == "IFS" and argv and argv[1] == "read"
  if is_ifs_for_read or builtins.NON_INTERACTIVE_ASSIGNMENTS[assignment] then return end

  local class = builtins.classify_variable(name)
  local is_array = value:find "^%("
  -- If the shell evaluates a value such as a[$(command)] as a number, it runs that command.
  local has_command_in_subscript = class == "environment" and value:find "%[.*[$`]"
  if class == "special" or is_array or has_command_in_subscript then
    return self:unknown(("it sets %s, which changes how the shell works"):format(name))
  end
  if class == "environment" then self:add { kind = "set", argv = tables.join({ name .. "=" .. value }, argv) } end
  if #value <= words.MOST_PATH_BYTES and cwd then
    local without_unknown_end = value:gsub("%z$", "")
    Sink.new(self, cwd):file("name", without_unknown_end)
  end
end

---@param walk luagent.ShellWalk
---@param text string
---@return luagent.ShellNode? tree
---@return string? why
local function parse(walk, text)
  walk.work_left = walk.work_left - #text
  if walk.posix then
    for _, pattern in ipairs(BEYOND_POSIX) do
      if text:find(pattern) then return nil, "sh may read it differently from bash" end
    end
  end
  if walk.work_left < 0 then return nil, "it is nested too deeply" end
  return grammar.parse(text)
end

--- Parses shell text and adds its effects.
---@param text string
---@param cwd string|false
---@param by? luagent.Effect The eval or shell that runs it; nil for the line itself.
---@return luagent.Folders after Where the shell may be afterwards.
function Walk:text(text, cwd, by)
  local tree, why = parse(self, text)
  if not tree then
    self:unknown(why or "it is nested too deeply")
    return folder_sets.ANYWHERE
  end
  local outer_by = self.by
  local outer_variables = self.place.variables
  self.by = by
  -- Another shell does not have this one's variables, and a wrapper may have changed its environment.
  if by then self.place.variables = {} end
  local after = folder_sets.union(self:node(tree, { [cwd] = true }))
  self.by = outer_by
  self.place.variables = outer_variables
  return after
end

return Walk
