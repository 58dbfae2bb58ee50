-- A generated file: a page of Markdown, or of annotations.
local M = {}

local Page = {}
Page.__index = Page

function M.markdown(path, title)
  return setmetatable({ path = path, lines = { "<!-- Written by ./dev docs. -->", "# " .. title, "" } }, Page)
end

function M.annotations(path)
  return setmetatable({ path = path, lines = { "---@meta _", "-- Written by ./dev docs." } }, Page)
end

--- A name or a type as Markdown code.
function M.code(text)
  if text == "" then return "" end
  return "`" .. text:gsub("luagent%.", "") .. "`"
end

--- Yields each name and type in a list such as "name count:integer". The type is "string" if there is none.
function M.fields_in(list)
  local next_field = list:gmatch "([%w_]+):?(%S*)"
  return function()
    local name, kind = next_field()
    return name, kind ~= "" and kind or "string"
  end
end

--- The names in such a list, as Markdown code.
function M.names_in(list)
  local names = {}
  for name in M.fields_in(list) do
    table.insert(names, M.code(name))
  end
  return table.concat(names, " ")
end

--- Adds a line. With more arguments, it is a format.
function Page:add(line, ...)
  if select("#", ...) > 0 then line = line:format(...) end
  table.insert(self.lines, line)
end

function Page:row(...)
  local cells = {}
  for position, cell in ipairs { ... } do
    cells[position] = cell:gsub("|", "\\|")
  end
  self:add("| %s |", table.concat(cells, " | "))
end

function Page:header(...)
  self:row(...)
  self:add("|" .. (" --- |"):rep(select("#", ...)))
end

--- Adds a field to the annotation of a class. A type that ends in "?" makes it optional.
function Page:field(name, kind, words)
  local required_kind, mark = kind:match "^(.-)(%??)$"
  self:add("---@field %s%s %s%s", name, mark, required_kind, words and " " .. words or "")
end

function Page:text() return table.concat(self.lines, "\n") .. "\n" end

return M
