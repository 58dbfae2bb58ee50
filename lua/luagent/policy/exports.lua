--- A policy's denials, in the forms that the CLI can enforce where we cannot: globs for Grep, rules for its settings,
--- and paths for its sandbox.
local errors = require "luagent.base.errors"
local files = require "luagent.system.files"
local paths = require "luagent.system.paths"
local rules = require "luagent.policy.rules"
local tables = require "luagent.base.tables"
local text = require "luagent.base.text"
local worktrees = require "luagent.system.worktrees"

local M = {}

-- The presets deny these to the agent's own edits. git itself must be able to write them.
local WRITTEN_BY_GIT = tables.set ".git HEAD"

---@param path string
---@return string
local function escape_glob(path) return (path:gsub("[*?[%]\\]", "\\%0")) end

--- The globs by which Grep leaves out what a set matches. A leading slash ties one to the folder that is searched.
---@param set luagent.PathSet
---@param folder string
---@param globs table<string, true> Is added to.
local function add_exclusions(set, folder, globs)
  for _, glob in ipairs(set:globs_under(folder)) do
    local is_for_any_depth = glob:find "^%*%*"
    globs[is_for_any_depth and glob or "/" .. glob] = true
  end
end

--- The input of a Grep call, changed to leave out the files that may not be read; nil if there are none.
---@param policy luagent.Policy
---@param input table
---@param ctx table
---@return table?
function M.narrow_search(policy, input, ctx)
  local given = paths.expand_home(text.trim(tostring(input.path or ".")), ctx.home)
  local folder = paths.real(paths.normal(files.absolute(given, ctx.cwd))) or "/"
  if files.kind(folder) ~= "directory" then return nil end

  local globs = {}
  for _, list in ipairs { policy.deny, policy.ask } do
    local sets = list:paths(ctx.root, ctx.home)
    if sets.Read then add_exclusions(sets.Read, folder, globs) end
    local leaves_root = not paths.inside(folder, ctx.root)
    if leaves_root and sets["outside Read"] then add_exclusions(sets["outside Read"], folder, globs) end
  end
  if not next(globs) then return nil end
  -- The CLI splits at spaces and commas.
  local negated = tables.map(tables.keys(globs), function(glob) return "!" .. glob:gsub("[%s,{}]", "?") end)
  return tables.merge(input, { glob = table.concat(tables.join({ input.glob }, negated), " ") })
end

---@param pattern string
---@return string
local function read_rule(pattern) return ("Read(%s)"):format(pattern:gsub("([^/])/+", "%1/"):gsub("([^*])/%*%*$", "%1")) end

--- Its denials of reading, as rules for the CLI's settings.
---@param policy luagent.Policy
---@param ctx table With `in_any_project`, paths under the root are relative.
---@return string[]
function M.unreadable(policy, ctx)
  local found, top = {}, not ctx.remote and worktrees.top_of(ctx.root)
  for _, rule in ipairs(policy.deny.path_rules) do
    local folder, rest, floats = rules.anchor(rule.path, ctx.root, ctx.home, true)
    local is_relative = ctx.in_any_project and not policy.root and not rule.path:find "^~" and not rule.path:find "^//"
    if rule.access == "Read" and is_relative then
      table.insert(found, read_rule("." .. escape_glob(folder:sub(#ctx.root + 1)) .. "/" .. rest))
    elseif rule.access == "Read" then
      table.insert(found, read_rule("/" .. escape_glob(folder):gsub("/$", "") .. "/" .. rest))
      if top and paths.inside(folder, top) and not floats then
        local in_worktree = ("/%s/%s%s"):format(
          escape_glob(top),
          worktrees.CLI_PATTERN,
          escape_glob(folder:sub(#top + 1))
        )
        table.insert(found, read_rule(in_worktree .. "/" .. rest))
      end
    end
  end
  return found
end

--- Its denials of editing, as paths for the CLI's sandbox. On Linux that takes no patterns, so a pattern stands for
--- the files that match it now.
---@param policy luagent.Policy
---@param ctx table
---@return string[]
function M.unwritable(policy, ctx)
  local found = { [ctx.root] = policy.deny.tools.Edit and true or nil }
  local patterns, folders = paths.set(), {}
  for _, rule in ipairs(policy.deny.path_rules) do
    local folder, rest = rules.anchor(rule.path, ctx.root, ctx.home, true)
    if rule.access == "Edit" and not WRITTEN_BY_GIT[rule.path] then
      local bare_name = rest:match "^%*%*/([^*?[/\\]+)/%*%*$"
      if rest == "**" or rest == "/**" then
        found[folder] = true
      else
        patterns:add(folder, rest, rule)
        folders[folder] = true
      end
      if bare_name then found[folder .. "/" .. bare_name] = true end
    end
  end
  for folder in pairs(folders) do
    local matches = patterns:find_under(folder)
    if not matches then
      errors.raise("limit", "%s has too many files to find those that the sandbox must keep from being edited", folder)
    end
    found = tables.merge(found, tables.set(matches or {}))
  end
  return tables.keys(found)
end

return M
