--- What a tool call would do, as text for a person.
local builtin = require "luagent.claude.tools"
local files = require "luagent.system.files"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local text = require "luagent.base.text"
local uv = require "luv"

local exec = lazy "luagent.system.exec"

local M = {}

local MAX_DIFFED_BYTES = 8 << 20

--- The field of a tool's input that says most about a call.
---@param tool_name string
---@return string
local function main_field(tool_name)
  local tool = builtin.tools[tool_name] or {}
  if tool.runs then return tool.runs end
  if tool.writes then return tool.writes end
  if tool.searches then return "pattern" end
  return tool.reads or "url"
end

--- The main field of the input or, failing that, all of the input as JSON.
---@param tool_name string
---@param input table
---@return string
local function summarise_input(tool_name, input)
  local main = input[main_field(tool_name)]
  if not main and tool_name == "Agent" then main = input.description end
  if type(main) == "string" then return main end
  if next(input) then return json.encode(input) end
  return ""
end

--- The tool's name, and the part of its input that says most.
---@param tool_name string
---@param input table
---@return string
function M.brief(tool_name, input) return text.trim(tool_name .. " " .. summarise_input(tool_name, input)) end

---@param tool_name string
---@return boolean
local function writes_a_file(tool_name)
  local tool = builtin.tools[tool_name]
  return tool ~= nil and tool.writes ~= nil
end

--- A file's contents after an Edit.
---@param input table
---@param contents string
---@return string? edited Nil if the edit does not apply.
local function apply_edit(input, contents)
  local old = input.old_string
  local new = input.new_string
  if type(old) ~= "string" or type(new) ~= "string" then return nil end

  local needs_crlf = contents:find("\r\n", 1, true) and not old:find "\r"
  if needs_crlf then
    old = old:gsub("\n", "\r\n")
    new = new:gsub("\r?\n", "\r\n")
  end

  -- An empty old_string creates a file.
  if old == "" and contents == "" then return new end
  if old == "" then return nil end

  local found = contents:find(old, 1, true)
  if not found then return nil end
  local parts = {}
  local position = 1
  while found do
    parts[#parts + 1] = contents:sub(position, found - 1) .. new
    position = found + #old
    if not input.replace_all then break end
    found = contents:find(old, position, true)
  end
  return table.concat(parts) .. contents:sub(position)
end

--- A file's contents after a call.
---@param tool_name string
---@param input table
---@param contents string
---@return string? changed Nil if that cannot be worked out.
local function contents_after(tool_name, input, contents)
  if tool_name == "Edit" then return apply_edit(input, contents) end
  if tool_name == "Write" and type(input.content) == "string" then return input.content end
  return nil
end

---@param path string
---@param stat table
---@return boolean
local function is_diffable(path, stat)
  return stat.type == "file" and stat.size <= MAX_DIFFED_BYTES and uv.fs_access(path, "R") == true
end

--- A unified diff of what an Edit or a Write would change.
---@param tool_name string
---@param input table
---@param cwd string
---@return string? diff Nil if it cannot be worked out.
function M.diff(tool_name, input, cwd)
  if type(input.file_path) ~= "string" or not writes_a_file(tool_name) then return nil end
  local path = files.absolute(input.file_path, cwd)

  local old = { label = "/dev/null", path = "/dev/null", contents = "" }
  local stat = uv.fs_stat(path)
  if stat then
    if not is_diffable(path, stat) then return nil end
    old = { label = input.file_path, path = path, contents = files.read(path) }
  end
  local new_contents = contents_after(tool_name, input, old.contents)
  if not new_contents then return nil end

  local argv = { "diff", "-u", "-L", old.label, "-L", input.file_path, "--", old.path, "-" }
  local output = exec(argv, { stdin = new_contents }).stdout
  return (output:gsub("\n$", ""))
end

--- The brief form and, for a tool that writes a file, the change: as a diff, or else as the whole input.
---@param tool_name string
---@param input table
---@param cwd string
---@return string
function M.full(tool_name, input, cwd)
  local brief = M.brief(tool_name, input)
  local diff = M.diff(tool_name, input, cwd)
  if diff == "" then return brief .. "\n(no change)" end
  if diff then return brief .. "\n" .. diff end
  if writes_a_file(tool_name) then return brief .. "\n" .. json.encode(input) end
  return brief
end

return M
