-- Every export of the public modules, with the objects and records that they lead to.
-- All of it comes from the annotations in the source, and an export that has none is an error.
local agent = require "luagent"
local comments = require "reference.comments"
local exports = require "luagent.base.exports"
local lazy = require "luagent.base.lazy"
local pages = require "reference.page"

local OTHER_MODULES = { "ui", "testing", "mock" }

-- The types that have a page of their own.
local ELSEWHERE = {
  Options = "options.md",
  Message = "messages.md",
  SessionRequests = "requests.md",
  Hooks = "hooks.md",
}

-- Types that no signature names, but that users meet.
local ALSO_PUBLIC = {
  "Error",
  "Hook",
  "Context",
  "PermissionContext",
  "AuditRecord",
  "CanUseTool",
  "OnQuestion",
  "OnElicitation",
  "OnDialog",
  "OnDryRun",
  "OnAudit",
  "OnError",
  "OnLine",
}

local page = {}
local mentioned = {}

local function add(line) table.insert(page, line) end

--- A type as code, followed by links to the types that it names.
local function shown_type(text)
  local plain = text:gsub("luagent%.", "")
  local links = {}
  for name in text:gmatch "luagent%.([%w.]*%w)" do
    if not ELSEWHERE[name] then mentioned[name] = mentioned[name] or "waiting" end
    links[name] = ELSEWHERE[name] or "#" .. name:lower():gsub("%.", "")
  end
  local only_name = plain:match "^([%w.]+)[%[%]?]*$"
  if links[only_name] then return ("[`%s`](%s)"):format(plain, links[only_name]) end
  return "`" .. plain .. "`"
end

local function add_member(label, member)
  add(("- %s %s%s"):format(label, shown_type(member.type), member.words ~= "" and ". " .. member.words or ""))
end

local undocumented = {}

local function add_entry(heading, name, comment, value)
  if not (comment and comment.summary[1]) then return table.insert(undocumented, name) end
  local parameters = agent.map(comment.members, function(member) return member.name end)
  local declared = (comment.type or ""):match "^fun(%b())"
  local signature = declared and declared:gsub(":[^,)]*", "") or "(" .. table.concat(parameters, ", ") .. ")"
  add(("\n%s `%s%s`\n"):format(heading, name, type(value) == "function" and signature or ""))
  add(table.concat(comment.summary, "\n"))
  if comment.type or comment.members[1] or comment.results[1] then add "" end
  if comment.type then add("- Type: " .. shown_type(comment.type)) end
  for _, member in ipairs(comment.members) do
    add_member("`" .. member.name .. "`:", member)
  end
  -- What follows a nil is only for Lua's `for`.
  for _, result in ipairs(comment.results) do
    if result.type == "nil" then break end
    add_member(
      #comment.results > 1 and result.name ~= "" and ("Returns `%s`:"):format(result.name) or "Returns",
      result
    )
  end
end

local function add_export(export)
  local name, module = "agent." .. export[1], lazy.load(export[2])
  local path = comments.path_of(lazy.name(export[2]))
  if not export.only then
    local value = agent[export[1]]
    return add_entry("###", name, comments.of_member(path, (export[3] or "?"):match "[^.]*$", value), value)
  end
  if export.call then
    add_entry("###", name, comments.of_member(path, export.call, module[export.call]), module[export.call])
  end
  for member in export.only:gmatch "%S+" do
    add_entry("###", name .. "." .. member, comments.of_member(path, member, module[member]), module[member])
  end
end

local function add_methods(name, declared)
  local lines = comments.sources[declared.path]
  for number, line in ipairs(declared.variable and lines or {}) do
    local method = line:match("^function " .. declared.variable .. ":(%a[%w_]*)%(")
    local comment = method and comments.ending_at(lines, number - 1)
    local borrowed, from, original = line:match("^" .. declared.variable .. "%.(%a[%w_]*) = (%a+)%.([%w_]+)$")
    if borrowed then
      local module = table.concat(lines, "\n"):match("\nlocal " .. from .. ' = require "([^"]+)"')
      method, comment = borrowed, comments.of_member(comments.path_of(module), original)
      table.remove(comment.members, 1) -- it is `self`
    end
    local is_public = method and not (comment.nodoc or comment.private or comment.package)
    if is_public then add_entry("####", name:lower() .. ":" .. method, comment, print) end
  end
end

local function add_type(name)
  local declared = assert(comments.types[name], "there is no type " .. name)
  local comment = declared.comment
  add("\n### " .. name)
  if comment.summary[1] then add("\n" .. table.concat(comment.summary, "\n")) end
  if comment.alias then
    local meaning = comments.split_type(comment.alias:match "^%S+ ?(.*)$")
    return add("\nIt is " .. shown_type(meaning .. table.concat(comment.choices, "|")) .. ".")
  end

  local first_field = #page + 1
  for _, member in ipairs(comment.members) do
    local is_internal = member.words:find "^Internal%." or member.name:find "^private:"
    if not is_internal then add_member("`" .. member.name .. "`:", member) end
  end
  if page[first_field] then table.insert(page, first_field, "") end
  local parent = comment.class:match ": (luagent%.[%w.]+)"
  local parent_type = parent and comments.types[parent:sub(#"luagent." + 1)]
  local is_public_parent = parent_type and not parent_type.comment.nodoc
  if is_public_parent then add("\nIt also has all that " .. shown_type(parent) .. " has.") end
  add_methods(name, declared)
end

--- Adds each type that has been mentioned, and those that they mention, in alphabetical order.
local function add_types()
  local before = page
  local entries = {}
  repeat
    local found_more = false
    for _, name in ipairs(agent.keys(mentioned)) do
      if not entries[name] then
        page = {}
        add_type(name)
        entries[name] = table.concat(page, "\n")
        found_more = true
      end
    end
  until not found_more
  page = before
  for _, name in ipairs(agent.keys(entries)) do
    add(entries[name])
  end
end

local function add_contents()
  local sections = {}
  for _, export in ipairs(exports.lists[agent]) do
    table.insert(sections, export.section)
  end
  for _, name in ipairs(OTHER_MODULES) do
    table.insert(sections, "luagent." .. name)
  end
  table.insert(sections, "Types")
  for _, title in ipairs(sections) do
    add(("- [%s](#%s)"):format(title, (title:lower():gsub("[.,]", ""):gsub(" ", "-"))))
  end
end

return function()
  comments.read_sources()
  add "Every public function, value and type. A name that ends in `?` may be left out. An argument of the wrong type raises an error,"
  add "of the kind `options` or else Lua's own. A function that waits raises `cancelled` if its task is cancelled. An entry names"
  add "its other errors."
  add "[Errors](../agents.md#handle-errors) has the kinds that a query can raise."
  add '`agent` stands for `require "luagent"`.\n'
  add_contents()
  for _, export in ipairs(exports.lists[agent]) do
    if export.section then add("\n## " .. export.section) end
    add_export(export)
  end
  for _, name in ipairs(OTHER_MODULES) do
    local module = require("luagent." .. name)
    add(('\n## luagent.%s\n\n`local %s = require "luagent.%s"`'):format(name, name, name))
    local inner = table.concat(comments.sources[comments.path_of("luagent." .. name)], "\n"):match 'require "([^"]+)"'
    for _, member in ipairs(agent.keys(module)) do
      add_entry(
        "###",
        name .. "." .. member,
        comments.of_member(comments.path_of(inner), member, module[member]),
        module[member]
      )
    end
  end
  add "\n## Types"
  for _, name in ipairs(ALSO_PUBLIC) do
    mentioned[name] = "waiting"
  end
  add_types()
  assert(not undocumented[1], "these are public, and have no doc comment: " .. table.concat(undocumented, ", "))

  local result = pages.markdown("docs/reference/api.md", "API")
  result:add(table.concat(page, "\n"))
  return { result }
end
