--- What a tool call would do, as text for a person.
local builtin = require "luagent.claude.tools"
local files = require "luagent.system.files"
local json = require "luagent.base.json"
local lazy = require "luagent.base.lazy"
local text = require "luagent.base.text"
local uv = require "luv"

local exec = lazy "luagent.system.exec"

local M = {}

local LARGEST_FILE = 8 << 20

--- The tool, and the part of its input that says most.
---@param tool_name string
---@param input table
---@return string
function M.brief(tool_name, input)
  local known = builtin.tools[tool_name] or {}
  local main = input[known.runs or known.writes or known.searches and "pattern" or known.reads or "url"]
    or tool_name == "Agent" and input.description
  return text.trim(tool_name .. " " .. (type(main) == "string" and main or next(input) and json.encode(input) or ""))
end

---@param tool_name string
---@param input table
---@param old string
---@return string?
local function new_contents(tool_name, input, old)
  if tool_name == "Write" then return type(input.content) == "string" and input.content or nil end
  local from, to = input.old_string, input.new_string
  if tool_name ~= "Edit" or type(from) ~= "string" or type(to) ~= "string" then return nil end
  if old:find("\r\n", 1, true) and not from:find "\r" then
    from, to = from:gsub("\n", "\r\n"), to:gsub("\r?\n", "\r\n")
  end
  if from == "" then return old == "" and to or nil end
  local parts, at = {}, 1
  repeat
    local found = old:find(from, at, true)
    if found then
      parts[#parts + 1], at = old:sub(at, found - 1) .. to, found + #from
    end
  until not (found and input.replace_all)
  return parts[1] and table.concat(parts) .. old:sub(at)
end

--- A unified diff of what an Edit or a Write would change; nil if that cannot be worked out.
---@param tool_name string
---@param input table
---@param cwd string
---@return string?
function M.diff(tool_name, input, cwd)
  if type(input.file_path) ~= "string" or not (builtin.tools[tool_name] or {}).writes then return nil end
  local path = files.absolute(input.file_path, cwd)
  local stat = uv.fs_stat(path)
  if stat and (stat.type ~= "file" or stat.size > LARGEST_FILE or not uv.fs_access(path, "R")) then return nil end
  local new = new_contents(tool_name, input, stat and files.read(path) or "")
  local argv = {
    "diff",
    "-u",
    "-L",
    stat and input.file_path or "/dev/null",
    "-L",
    input.file_path,
    "--",
    stat and path or "/dev/null",
    "-",
  }
  return new and exec(argv, { stdin = new }).stdout:gsub("\n$", "") or nil
end

--- All of it: the whole command, or the change as a diff.
---@param tool_name string
---@param input table
---@param cwd string
---@return string
function M.full(tool_name, input, cwd)
  local brief, diff = M.brief(tool_name, input), M.diff(tool_name, input, cwd)
  if diff then return brief .. "\n" .. (diff == "" and "(no change)" or diff) end
  return (builtin.tools[tool_name] or {}).writes and brief .. "\n" .. json.encode(input) or brief
end

return M
