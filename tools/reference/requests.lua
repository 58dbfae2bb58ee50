-- The control requests that are methods of a session.
local agent = require "luagent"
local pages = require "reference.page"
local requests = require "luagent.session.requests"

--- A method's name and parameters. `settings` stands for its table of further fields, if it has one.
local function signature(request, settings)
  local parameters = {}
  for _, parameter in ipairs(request.args) do
    table.insert(parameters, parameter.name)
  end
  if request.settings then table.insert(parameters, settings) end
  return ("%s(%s)"):format(request.name, table.concat(parameters, ", "))
end

local function annotate(page, request)
  page:add("\n--- " .. request.doc)
  for _, parameter in ipairs(request.args) do
    page:add("---@param %s %s", parameter.name, parameter.type)
  end
  local fields = {}
  for _, key in ipairs(agent.keys(request.settings or {})) do
    table.insert(fields, ("%s?: %s"):format(key, (request.settings[key]:gsub("%?$", ""))))
  end
  if fields[1] then page:add("---@param settings? { %s }", table.concat(fields, ", ")) end
  page:add("---@return any\nfunction Session:%s end", signature(request, "settings"))
end

return function()
  local annotations = pages.annotations "lua/types/requests.lua"
  annotations:add "\n---@class luagent.SessionRequests\nlocal Session = {}"
  local page = pages.markdown("docs/reference/requests.md", "Control requests")
  page:add "Each is a method of a session, and returns the CLI's reply. `session:request(subtype, fields)` sends any other.\n"
  page:header("method", "what it does")
  for _, request in ipairs(requests.list) do
    annotate(annotations, request)
    local settings = ("{ %s }"):format(table.concat(agent.keys(request.settings or {}), ", "))
    local returns = request.pick and (" Returns the reply's `%s`."):format(request.pick) or ""
    page:row(pages.code(signature(request, settings)), request.doc .. returns)
  end
  return { annotations, page }
end
