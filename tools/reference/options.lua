-- The options, and every record that `typecheck` knows by name.
local agent = require "luagent"
local definitions = require "luagent.options.definitions"
local pages = require "reference.page"
local typecheck = require "luagent.base.typecheck"
local unasked = require "luagent.claude.unasked"

local code = pages.code

--- The types whose annotation is written by hand.
local function annotated_by_hand()
  local lines = agent.exec({ "grep", "-rhE", "--exclude=options.lua", "^---@(class|alias)", "lua" }).stdout
  local names = {}
  for name in lines:gmatch "@%a+ ([%w.]+)" do
    names[name] = true
  end
  return names
end

local function words_of(spec)
  if spec.default == nil then return spec[3] end
  return ("%s Default: %s."):format(spec[3], spec.default)
end

local function annotate_record(page, name, record)
  page:add("---@class %s", name)
  for _, spec in ipairs(record.specs or {}) do
    local kind = spec[2]:gsub("^(fun%(.*)%?$", "(%1)?")
    page:field(spec[1], kind, words_of(spec))
  end
  if record.specs then return end
  for _, key in ipairs(agent.keys(record.fields)) do
    page:field(key, record.fields[key])
  end
end

local function annotate_type(page, name, named)
  page:add ""
  if named.says then page:add("--- %s.", (named.says:gsub("^%l", string.upper))) end
  if named.fields then return annotate_record(page, name, named) end
  -- A type that is only a test is one of the kinds of number, or an object.
  local tested = name == "luagent.Object" and "table" or "number"
  page:add("---@alias %s %s", name, named.is or tested)
end

local function annotations()
  local page = pages.annotations "lua/types/options.lua"
  page:add "\n---@class luagent.Options"
  for _, option in ipairs(definitions) do
    page:field(option.name, option.type .. "?", option.doc)
  end
  local by_hand = annotated_by_hand()
  for _, name in ipairs(agent.keys(typecheck.named)) do
    if name:find "^luagent%." and not by_hand[name] then annotate_type(page, name, typecheck.named[name]) end
  end
  return page
end

local function list_options(page)
  local group
  for _, option in ipairs(definitions) do
    if option.group ~= group then
      group = option.group
      page:add("\n## %s\n", group)
      page:header("option", "type", "meaning")
    end
    local default = option.default ~= nil and (" Default: `%s`."):format(agent.json.encode(option.default)) or ""
    page:row(code(option.name), code(option.type), option.doc .. default)
  end
end

local function list_types(page)
  page:add "\n## Types\n"
  page:header("type", "is")
  for _, name in ipairs(agent.keys(typecheck.named)) do
    local alternatives = typecheck.named[name].is or ""
    if alternatives:find "|" then page:row(code(name), code(alternatives)) end
  end
  page:add "\nThe fields of the tables below may also be spelled in camelCase. One whose type ends in `?` may be left out."
  for _, name in ipairs(agent.keys(typecheck.named)) do
    local record = typecheck.named[name]
    if record.camel and record.specs then
      page:add("\n### %s\n", (name:gsub("^luagent%.", "")))
      page:header("field", "type", "meaning")
      for _, spec in ipairs(record.specs) do
        page:row(code(spec[1]), code(spec[2]), words_of(spec))
      end
    end
  end
end

local function reference()
  local page = pages.markdown("docs/reference/options.md", "Options")
  page:add "An unknown name or a wrong type is an error. Our own durations are in seconds. Against the real CLI, the specs show the"
  page:add "effect of each option but four, which cannot be provoked offline and are checked on the wire: `prompt_suggestions`,"
  page:add "`agent_progress_summaries`, `on_user_dialog` and `supported_dialog_kinds`."
  list_options(page)
  page:add "\n## What is shut out\n"
  page:add "The CLI would load these whatever `setting_sources` says. To let one in, name its setting in `settings`.\n"
  page:header("what", "setting", "value")
  for _, each in ipairs(unasked) do
    page:row(each.what, code(each.setting), code(agent.json.encode(each.value)))
  end
  list_types(page)
  return page
end

return function() return { annotations(), reference() } end
