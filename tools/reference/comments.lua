-- Reads the doc comments and annotations in lua/.
local agent = require "luagent"

local M = {}

--- The lines of each source file, by path.
local sources = {}
M.sources = sources

--- Each class and alias, by its name without "luagent.".
M.types = {}

--- The source file of a module.
function M.path_of(module)
  if module == "luagent.core" then return "lua/types/core.lua" end
  local stem = "lua/" .. module:gsub("%.", "/")
  return sources[stem .. ".lua"] and stem .. ".lua" or stem .. "/init.lua"
end

--- Splits the rest of an annotation into its type and the words after that.
function M.split_type(text)
  local depth = 0
  for position = 1, #text do
    local character = text:sub(position, position)
    if character:find "[({<]" then depth = depth + 1 end
    if character:find "[)}>]" then depth = depth - 1 end
    local before = text:sub(position - 1, position - 1)
    local continues = before == ":" or before == "," and text:find "^fun%("
    if character == " " and depth == 0 and not continues then
      return text:sub(1, position - 1), text:sub(position + 1)
    end
  end
  return text, ""
end

--- The results of one @return line, which may list several.
local function add_results(comment, text)
  while text ~= "" do
    local kind, rest = M.split_type(text)
    local name, words = "", ""
    if kind:find ",$" then
      kind, text = kind:sub(1, -2), rest
    else
      name, text = rest:match "^([%l_.]+), (.*)$"
      if not name then
        name, words = rest:match "^([%l_.]*) ?(.*)$"
      end
      text = text or ""
    end
    table.insert(comment.results, { name = name, type = kind, words = words })
  end
end

local function add_annotation(comment, tag, rest)
  if tag == "param" or tag == "field" then
    local name, after = rest:gsub("^private ", "private:"):match "^(%S+) ?(.*)$"
    local kind, words = M.split_type(after)
    table.insert(comment.members, { name = name, type = kind, words = words })
  elseif tag == "return" then
    add_results(comment, rest)
  else
    comment[tag] = rest
  end
end

--- Reads the block of doc comments that ends on a line.
function M.ending_at(lines, last)
  local first = last + 1
  while (lines[first - 1] or ""):find "^%-%-%-" do
    first = first - 1
  end
  local comment = { summary = {}, members = {}, results = {}, choices = {} }
  for number = first, last do
    local tag, rest = lines[number]:match "^%-%-%-@(%a+) ?(.*)$"
    if tag then
      add_annotation(comment, tag, rest)
    elseif lines[number]:find "^%-%-%-|" then
      table.insert(comment.choices, lines[number]:match "^%-%-%-| *(%S+)")
    else
      table.insert(comment.summary, lines[number]:sub(5))
    end
  end
  return comment
end

--- Notes the class or alias whose annotation is on a line. A class that is a table in the code has that `variable`.
local function note_type(path, number)
  local lines = sources[path]
  local name = lines[number]:match "^%-%-%-@class luagent%.([%w.]+)"
    or lines[number]:match "^%-%-%-@alias luagent%.([%w.]+)"
  if not name or M.types[name] then return end
  local last = number
  local next_line = lines[last + 1] or ""
  while next_line:find "^%-%-%-[@|]" and not next_line:find "^%-%-%-@alias" do
    last = last + 1
    next_line = lines[last + 1] or ""
  end
  M.types[name] = { comment = M.ending_at(lines, last), path = path, variable = next_line:match "^local (%a+) = " }
end

function M.read_sources()
  for path in agent.exec({ "find", "lua", "-name", "*.lua" }).stdout:gmatch "[^\n]+" do
    sources[path] = {}
    for line in io.lines(path) do
      table.insert(sources[path], line)
    end
  end
  for _, path in ipairs(agent.keys(sources)) do
    for number in ipairs(sources[path]) do
      note_type(path, number)
    end
  end
end

--- The comment on a member of a module. One that is only another name for a function has that function's.
function M.of_member(path, member, value)
  local lines = sources[path] or {}
  for number, line in ipairs(lines) do
    local defines = line:find("^function %a+%." .. member .. "%(") or line:find("^M%." .. member .. " =")
    local comment = defines and M.ending_at(lines, number - 1)
    if comment and comment.summary[1] then return comment end
  end
  local info = type(value) == "function" and debug.getinfo(value, "S")
  local file = info and info.source:match "^=%[luagent%]/(.*)$"
  if file then return M.ending_at(sources["lua/luagent/" .. file], info.linedefined - 1) end
end

return M
