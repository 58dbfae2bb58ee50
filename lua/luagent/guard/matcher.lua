--- A hook's matcher, which is exact names or a regular expression. One that could never fire is refused.
local builtin = require "luagent.claude.tools"
local errors = require "luagent.base.errors"
local events = require "luagent.claude.hook_events"
local lazy = require "luagent.base.lazy"
local tables = require "luagent.base.tables"

local regex = lazy "luagent.system.regex"

local M = {}

---@param event_name string
---@param matcher string
---@param why any
local function refuse(event_name, matcher, why)
  errors.raise("options", "the %s matcher %q could never fire: %s", event_name, matcher, why)
end

--- The names in a matcher, unless it is a regular expression.
---@param event_name string
---@param matcher string
---@return string[]?
local function names_in(event_name, matcher)
  local names_files = event_name == "FileChanged"
  if not names_files and not matcher:find "^[%w_|, -]+$" then return nil end
  local aliases = events[event_name].match == "tool_name" and builtin.aliases or {}
  local names = {}
  for name in matcher:gmatch(names_files and "[^|]+" or "[^|, ]+") do
    table.insert(names, aliases[name] or name)
  end
  return names
end

--- Why a matcher on tools' names could match no tool.
---@param matcher string
---@param names? string[]
---@return string?
local function tool_problem(matcher, names)
  local tool, inside = builtin.parse_rule(matcher)
  if inside and builtin.tools[tool] then
    return ("a matcher sees only the tool's name; match %s and look at event.tool_input, or use a policy"):format(tool)
  end
  for _, name in ipairs(names or {}) do
    local names_only_a_server = builtin.is_mcp(name) and not name:find "__.+__."
    if names_only_a_server then return ("for all of a server's tools, write %s__.*"):format(name) end
    local slip = builtin.slip(name)
    if slip then return slip end
  end
end

---@param event_name string
---@param matcher string
---@return fun(event: table): any
local function regex_test(event_name, matcher)
  if matcher:find "%%" then
    refuse(event_name, matcher, "it is a regular expression, not a Lua pattern; write \\ for %")
  end
  local matches, problem = regex.compile(matcher)
  if not matches then refuse(event_name, matcher, problem) end
  ---@cast matches function
  local field = events[event_name].match
  return function(event)
    local name = event[field] or ""
    local other_name = builtin.also_matched_as[name]
    return matches(name) or other_name and matches(other_name)
  end
end

---@param event_name string
---@param matcher? string
---@return (fun(event: table): any)? test None if every event matches.
---@return string[]? names The only names that match, if it is a list of names.
function M.compile(event_name, matcher)
  if matcher == nil or matcher == "" or matcher == "*" then return nil end
  local field = events[event_name].match
  if not field then refuse(event_name, matcher, "this event has nothing to match; use a function") end

  local names = names_in(event_name, matcher)
  local problem = field == "tool_name" and tool_problem(matcher, names)
  if problem then refuse(event_name, matcher, problem) end
  if not names then return regex_test(event_name, matcher) end

  local is_named = tables.set(names)
  if event_name == "FileChanged" then
    return function(event) return is_named[event.file_path:match "[^/]*$"] end, names
  end
  return function(event) return is_named[event[field]] end, names
end

return M
