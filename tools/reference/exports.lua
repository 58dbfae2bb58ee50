-- The annotation of `require "luagent"`, which tells an editor where each export comes from.
local agent = require "luagent"
local exports = require "luagent.base.exports"
local lazy = require "luagent.base.lazy"
local pages = require "reference.page"

-- The exports that are tables which can be called too.
local CALLS = {
  policy = "fun(settings: luagent.PolicySettings): luagent.Policy",
  batch = "fun(settings: luagent.BatchSettings): luagent.BatchTally",
}

local function annotate(page, export)
  local name = export[1]
  local module = ('require("%s")'):format(lazy.name(export[2]))
  if not export.only then return page:add("agent.%s = %s%s", name, module, export[3] and "." .. export[3] or "") end
  page:add("\n---@class luagent.exports.%s", name)
  if export.call then page:add("---@overload %s", CALLS[name]) end
  page:add("agent.%s = {}", name)
  for member in export.only:gmatch "%S+" do
    page:add("agent.%s.%s = %s.%s", name, member, module, member)
  end
end

return function()
  local page = pages.annotations "lua/types/luagent.lua"
  page:add "\n---@class luagent\nlocal agent = {}\n"
  for _, export in ipairs(exports.lists[agent]) do
    annotate(page, export)
  end
  return { page }
end
