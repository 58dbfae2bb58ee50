--- The git worktrees of a checkout. Each holds the same files, so what is denied in one is denied in all.
local files = require "luagent.system.files"
local paths = require "luagent.system.paths"
local uv = require "luv"

local M = {}

--- Where the CLI makes the worktrees that an agent enters, from the top of the checkout.
M.CLI_PATTERN = ".claude/worktrees/*"

--- The path that one of git's small files holds.
---@param file string
---@return string?
local function path_in(file)
  local ok, text = pcall(files.read, file)
  local path = ok and text:match "^([^\n]+)"
  return path and paths.real(files.absolute(path:gsub("^gitdir: ", ""), files.parent(file))) or nil
end

--- The top of the checkout that a folder is in.
---@param folder string
---@return string?
function M.top_of(folder)
  while not uv.fs_access(folder .. "/.git", "") do
    if folder == "/" then return nil end
    folder = files.parent(folder)
  end
  return folder
end

--- The folder in which git keeps a checkout's HEAD.
---@param top string
---@return string
function M.git_folder(top)
  local dot_git = top .. "/.git"
  return files.kind(dot_git) == "file" and path_in(dot_git) or dot_git
end

--- The tops of a checkout's other worktrees, as they are now.
---@param top string
---@return string[]
function M.others(top)
  local own_git = M.git_folder(top)
  local shared_git = own_git ~= top .. "/.git" and path_in(own_git .. "/commondir") or own_git
  local found = {}
  local function add(dot_git)
    local other = dot_git and dot_git:match "^(.+)/%.git$"
    if other and other ~= top then table.insert(found, other) end
  end
  add(shared_git)
  for name in files.entries(shared_git .. "/worktrees", true) do
    add(path_in(("%s/worktrees/%s/gitdir"):format(shared_git, name)))
  end
  return found
end

return M
