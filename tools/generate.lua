-- Writes the annotations and reference pages that come from tables in the source. With --check, fails if any is stale.
local agent = require "luagent"
local events = require "luagent.claude.hook_events"
local messages = require "messages"
local named = require("luagent.base.typecheck").named
local names = require "luagent.base.names"
local options = require "luagent.options.definitions"
local requests = require("luagent.session.requests").list
local takes = require("luagent.claude.hook_wire").takes
local args = require "luagent.kit.args"
local lazy = require "luagent.base.lazy"
local exports = require "luagent.base.exports"

-- Records are declared by the modules that check them.
for _, name in ipairs(require("luagent.core").file()) do
  if name:find "^luagent%." then require(name) end
end

local pages, page = {}, nil

local function add(format, ...) table.insert(page, select("#", ...) > 0 and format:format(...) or format) end

local function start(path, title)
  page = {}
  pages[path] = page
  add(title and "<!-- Written by ./dev docs. -->\n# " .. title .. "\n" or "---@meta _\n-- Written by ./dev docs.")
end

local function row(...)
  add("| %s |", table.concat(agent.map({ ... }, function(cell) return (cell:gsub("|", "\\|")) end), " | "))
end

local function header(...)
  row(...)
  add("|" .. (" --- |"):rep(select("#", ...)))
end

local function code(text) return text ~= "" and "`" .. text:gsub("luagent%.", "") .. "`" or "" end

local function field(name, kind, doc)
  add("---@field %s%s %s%s", name, kind:find "%?$" and "?" or "", kind:gsub("%?$", ""), doc and " " .. doc or "")
end

local function each_field(text) return (text .. " "):gmatch "([%w_]+):?(%S*)" end

local function field_list(text) return (text:gsub(":%S+", ""):gsub("(%S+)", "`%1`")) end

local declared = {}
for name in
  agent.exec({ "grep", "-rhE", "--exclude=options.lua", "^---@(class|alias)", "lua" }).stdout:gmatch "@%a+ ([%w.]+)"
do
  declared[name] = true
end

start "lua/types/options.lua"
add "\n---@class luagent.Options"
for _, option in ipairs(options) do
  field(option.name, option.type .. "?", option.doc)
end
for _, name in ipairs(agent.keys(named)) do
  local shape = named[name]
  if name:find "^luagent%." and not declared[name] then
    local plain = shape.is or name == "luagent.Object" and "table" or not shape.fields and "number"
    add(shape.says and ("\n--- %s."):format(shape.says:gsub("^%l", string.upper)) or "")
    add(plain and "---@alias %s %s" or "---@class %s", name, plain)
    for _, spec in ipairs(shape.specs or {}) do
      local kind = spec[2]:gsub("^(fun%(.*)%?$", "(%1)?")
      local default = spec.default ~= nil and (" Default: %s."):format(spec.default) or ""
      field(spec[1], kind, spec[3] .. default)
    end
    for _, key in ipairs(agent.keys(not shape.specs and shape.fields or {})) do
      field(key, shape.fields[key])
    end
  end
end

start("docs/reference/options.md", "Options")
add "An unknown name or a wrong type is an error. Our own durations are in seconds. Against the real CLI, the specs show the"
add "effect of each option but four, which cannot be provoked offline and are checked on the wire: `prompt_suggestions`,"
add "`agent_progress_summaries`, `on_user_dialog` and `supported_dialog_kinds`."
for i, option in ipairs(options) do
  if option.group ~= (options[i - 1] or {}).group then
    add("\n## %s\n", option.group)
    header("option", "type", "meaning")
  end
  local default = option.default ~= nil and (" Default: `%s`."):format(agent.json.encode(option.default)) or ""
  row(code(option.name), code(option.type), option.doc .. default)
end
add "\n## What is shut out\n"
add "The CLI would load these whatever `setting_sources` says. To let one in, name its setting in `settings`.\n"
header("what", "setting", "value")
for _, each in ipairs(require "luagent.claude.unasked") do
  row(each.what, code(each.setting), code(agent.json.encode(each.value)))
end
add "\n## Types\n\nThe fields of these tables may also be spelled in camelCase. One with `?` may be left out.\n"
header("type", "is")
for _, name in ipairs(agent.keys(named)) do
  local shape = named[name]
  local members = shape.camel
    and agent.map(agent.keys(shape.fields), function(key) return code(key .. ": " .. shape.fields[key]) end)
  if members or (shape.is or ""):find "|" then
    row(code(name), members and table.concat(members, ", ") or code(shape.is))
  end
end

start "lua/types/requests.lua"
add "\n---@class luagent.SessionRequests\nlocal Session = {}"
local signatures = {}
for i, request in ipairs(requests) do
  local parameters = agent.map(request.args, function(each) return each.name end)
  add("\n--- " .. request.doc)
  for _, each in ipairs(request.args) do
    add("---@param %s %s", each.name, each.type)
  end
  local settings = request.settings and agent.keys(request.settings)
  if settings then
    local typed = agent.map(settings, function(key) return key .. "?: " .. request.settings[key]:sub(1, -2) end)
    add("---@param settings? { %s }", table.concat(typed, ", "))
  end
  local function signature(last)
    return ("%s(%s)"):format(request.name, table.concat(agent.merge(parameters, { [#parameters + 1] = last }), ", "))
  end
  add("---@return any\nfunction Session:%s end", signature(settings and "settings"))
  signatures[i] = signature(settings and ("{ %s }"):format(table.concat(settings, ", ")))
end

start("docs/reference/requests.md", "Control requests")
add "Each is a method of a session, and returns the CLI's reply. `session:request(subtype, fields)` sends any other.\n"
header("method", "what it does")
for i, request in ipairs(requests) do
  row(code(signatures[i]), request.doc .. (request.pick and (" Returns the reply's `%s`."):format(request.pick) or ""))
end

start "lua/types/hooks.lua"
for _, name in ipairs(agent.keys(events)) do
  add("\n--- Comes %s.\n---@class luagent.%sEvent: luagent.HookEvent", events[name].when, name)
  for key, kind in each_field(events[name].input) do
    field(key, kind == "" and "string" or kind)
  end
  add("\n---@alias luagent.%sRun fun(event: luagent.%sEvent, ctx: luagent.Context): luagent.HookAnswer", name, name)
  add("\n---@class luagent.%sHook: luagent.Hook\n---@field run luagent.%sRun", name, name)
end
add "\n---@class luagent.Hooks"
for _, name in ipairs(agent.keys(events)) do
  field(
    name,
    ("luagent.NRun|luagent.NHook|(luagent.NRun|luagent.NHook)[]?"):gsub("N", name),
    "Comes " .. events[name].when .. "."
  )
end

start("docs/reference/hooks.md", "Hook events")
add "Every event has `hook_event_name`, `session_id` and `cwd`; in a subagent, `agent_id` and `agent_type` too. Every hook may"
add "return nil, `stop`, `system_message` or `suppress_output`. Where `deny` is taken, so is `block`. An event in bold gates: if"
add "its hook fails, it blocks. Setup, TeammateIdle and PermissionDenied cannot be provoked offline, so the specs check those"
add "three on the wire.\n"
header("event", "comes", "matcher sees", "fields", "verdicts", "in `hookSpecificOutput`")
local constructors =
  { ask = "ask_user", updated_input = "update_input", context = "add_context", output = "replace_output" }
for _, name in ipairs(agent.keys(events)) do
  local event = events[name]
  local verdicts =
    table.concat(agent.keys(takes[name]), " "):gsub("[%w_]+", constructors):gsub(" ?updated_permissions", "")
  row(
    event.gate and "**" .. name .. "**" or name,
    event.when,
    code(event.match or ""),
    field_list(event.input),
    field_list(verdicts),
    field_list(table.concat(agent.keys(event.specific or {}), " "))
  )
end

start "lua/types/messages.lua"
local kinds, subtypes, fields = {}, {}, {}
for _, message in ipairs(messages) do
  local kind, subtype = message[1]:match "^([^/]+)/?(.*)$"
  kinds["'" .. kind .. "'"], subtypes[subtype ~= "" and "'" .. subtype .. "'" or "string"] = true, true
  for key, type in each_field(message[2]) do
    fields[key] = fields[key] or { type = type == "" and "string" or type }
    table.insert(fields[key], message[1])
  end
end
add "\n---@class luagent.Message: luagent.Derived"
field("type", table.concat(agent.keys(kinds), "|") .. "|string")
field("subtype", table.concat(agent.keys(subtypes), "|") .. "?")
for _, key in ipairs(agent.keys(fields)) do
  field(key, fields[key].type .. "?", "Of " .. table.concat(fields[key], ", ") .. ".")
end

start("docs/reference/messages.md", "Messages")
add "A message has all the fields that the CLI sent; these are the main ones. A type that is not here is passed on as it is."
add "The fields that luagent adds are in [Agents](../agents.md#read-the-result).\n"
header("type/subtype", "fields", "what it is")
for _, message in ipairs(messages) do
  row(code(message[1]), field_list(message[2]), message[3])
end

local CALLS = {
  policy = "fun(settings: luagent.PolicySettings): luagent.Policy",
  batch = "fun(settings: luagent.BatchSettings): luagent.BatchTally",
}

start "lua/types/luagent.lua"
add "\n---@class luagent\nlocal agent = {}\n"
for _, export in ipairs(exports.lists[agent]) do
  local name, module = export[1], ('require("%s")'):format(lazy.name(export[2]))
  if export.only then
    add("\n---@class luagent.exports.%s", name)
    if export.call then add("---@overload %s", CALLS[name]) end
    add("agent.%s = {}", name)
    for member in export.only:gmatch "%S+" do
      add("agent.%s.%s = %s.%s", name, member, module, member)
    end
  else
    add("agent.%s = %s%s", name, module, export[3] and "." .. export[3] or "")
  end
end

start("docs/reference/scripts.md", "The bundled scripts' arguments")
add "[Bundled scripts](../scripts.md) says how each works."
for _, name in ipairs(agent.bundled.names()) do
  local spec = agent.bundled.spec(name)
  add("\n## %s\n\n%s\n", name, spec.summary)
  header("argument", "meaning")
  for _, each in ipairs(args.list(spec)) do
    row(code(each[1]:find "^%-" and each[1] or names.snake(each[1]):upper()), args.help(each))
  end
end

local function write_pages()
  for path, lines in pairs(pages) do
    local text = table.concat(lines, "\n") .. "\n"
    if arg[1] ~= "--check" then agent.files.write(path, text) end
    assert(agent.files.read(path) == text, path .. " is stale: run ./dev docs")
  end
end

-- The API's page is made from all the annotations, so those above must be written first.
write_pages()
start("docs/reference/api.md", "API")
add(table.concat(dofile "tools/api_reference.lua", "\n"))
write_pages()
