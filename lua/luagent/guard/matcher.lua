--- Matchers, by the CLI's rule: plain names are exact, anything else is a regular expression.
local builtin = require "luagent.claude.tools"
local errors = require "luagent.base.errors"
local events = require "luagent.claude.hook_events"
local lazy = require "luagent.base.lazy"
local tables = require "luagent.base.tables"

local regex = lazy "luagent.system.regex"

local M = {}

---@param matcher string
---@param names string[]?
---@return string? problem
local function tool_slip(matcher, names)
  local tool = matcher:match "^(%a+)%(.*%)$"
  if tool and builtin.tools[tool] then
    return ("a matcher sees only the tool's name; match %s and look at event.tool_input, or use a policy"):format(tool)
  end
  for _, name in ipairs(names or {}) do
    if name:find "^mcp__" and not name:find "^mcp__.+__." then
      return ("for all of a server's tools, write %s__.*"):format(name)
    end
    local slip = builtin.slip(name)
    if slip then return slip end
  end
end

--- Returns the test for an event (nil for one that always passes), and the names that it matches, if only some.
---@param event_name string
---@param matcher string|function|nil
---@return (fun(event: table): any)?, string[]?
function M.compile(event_name, matcher)
  if type(matcher) == "function" then return matcher end
  if matcher == nil or matcher == "" or matcher == "*" then return nil end
  local field = events[event_name].match
  local function refuse(why) errors.raise("options", "the %s matcher %q could never fire: %s", event_name, matcher, why) end
  if not field then refuse "this event has nothing to match; use a function" end

  local names
  if matcher:find "^[%w_|, -]+$" or event_name == "FileChanged" then
    names = {}
    for name in matcher:gmatch(event_name == "FileChanged" and "[^|]+" or "[^|, ]+") do
      names[#names + 1] = builtin.aliases[name] and field == "tool_name" and builtin.aliases[name] or name
    end
  end
  local slip = field == "tool_name" and tool_slip(matcher, names)
  if slip then refuse(slip) end
  if names then
    local set = tables.set(names)
    if event_name == "FileChanged" then
      return function(event) return set[event.file_path:match "[^/]*$"] end, names
    end
    return function(event) return set[event[field]] end, names
  end

  if matcher:find "%%" then refuse "it is a regular expression, not a Lua pattern; write \\ for %" end
  local matches, problem = regex.compile(matcher)
  if not matches then return refuse(problem) end
  return function(event) return matches(event[field] or "") or event[field] == "Agent" and matches "Task" end
end

return M
