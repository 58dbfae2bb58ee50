--- The git worktrees of a checkout. Each holds the same files, so what is denied in one is denied in all.
local files = require "luagent.system.files"
local paths = require "luagent.system.paths"
local uv = require "luv"

local M = {}

--- Where the CLI makes the worktrees that an agent enters, from the top of the checkout.
M.CLI_PATTERN = ".claude/worktrees/*"

--- Where the path in one of git's pointer files (.git, commondir or gitdir) leads. Nil if there is none to read.
---@param file string
---@return string?
local function path_in(file)
  local ok, text = pcall(files.read, file)
  if not ok then return nil end
  local first_line = text:match "^([^\n]+)"
  if not first_line then return nil end
  local path = first_line:gsub("^gitdir: ", "")
  return paths.real(files.absolute(path, files.parent(file)))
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
  if files.kind(dot_git) ~= "file" then return dot_git end
  return path_in(dot_git) or dot_git
end

--- The git folder that all of a checkout's worktrees share.
---@param top string
---@return string
local function shared_git_folder(top)
  local own = M.git_folder(top)
  if own == top .. "/.git" then return own end
  return path_in(own .. "/commondir") or own
end

--- The tops of a checkout's other worktrees, as they are at present.
---@param top string
---@return string[]
function M.others(top)
  local shared_git = shared_git_folder(top)
  local found = {}
  ---@param dot_git? string The .git of a worktree.
  local function add(dot_git)
    local other = dot_git and dot_git:match "^(.+)/%.git$"
    if other and other ~= top then table.insert(found, other) end
  end
  add(shared_git)
  for name in files.readable_entries(shared_git .. "/worktrees") do
    add(path_in(("%s/worktrees/%s/gitdir"):format(shared_git, name)))
  end
  return found
end

return M
