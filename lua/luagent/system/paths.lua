--- Paths as the system would resolve them, and the globs that match one name. path_set.lua matches whole paths.
local lazy = require "luagent.base.lazy"
local links = require "luagent.system.links"
local tables = require "luagent.base.tables"
local uv = require "luv"

local files = lazy "luagent.system.files"

local M = {}

-- The most links that Linux follows in one path.
local MOST_LINKS = 40
local MOST_PATH_BYTES = 8192
local MOST_ENTRIES = 150000

--- Names that are not files, and are always fine to use.
M.streams = tables.set "/dev/null /dev/stdin /dev/stdout /dev/stderr /dev/zero /dev/urandom"

--- A path with the home folder in place of a leading `~`. Another user's `~name` is left as it is.
---@param path string
---@param home? string With none, the path is left as it is.
---@return string
function M.expand_home(path, home)
  local starts_at_home = path == "~" or path:sub(1, 2) == "~/"
  if not (starts_at_home and home) then return path end
  return home .. path:sub(2)
end

--- An absolute path without ".", ".." or doubled slashes, by its text alone.
---@param path string
---@return string
function M.normal(path)
  local may_change = path:find("/.", 1, true) or path:find("//", 1, true) or path:sub(-1) == "/"
  if not may_change then return path end
  local kept = {}
  for segment in path:gmatch "[^/]+" do
    if segment == ".." then
      kept[#kept] = nil
    elseif segment ~= "." then
      kept[#kept + 1] = segment
    end
  end
  return "/" .. table.concat(kept, "/")
end

--- Where an absolute path leads, through links, also if its end does not exist yet. Nil if that depends on the
--- process that opens it, or if it never ends.
---@param path string
---@param cache? table<string, string|false> What `links.read` has given for each name. Is added to.
---@param visit? fun(name: string, is_link: boolean) Is told each name on the way.
---@return string?
function M.real(path, cache, visit)
  cache = cache or {}
  local real = "" -- where the part of `path` before `at` leads
  local at = 1
  local links_followed = 0
  local missing_depth = 0 -- how many of the last names of `real` do not exist
  while #path <= MOST_PATH_BYTES do
    local segment, after = path:match("([^/]+)()", at)
    if not segment then return real == "" and "/" or real end
    at = after
    if segment == ".." then
      real = real:match "^(.*)/" or ""
      missing_depth = math.max(missing_depth - 1, 0)
    elseif segment ~= "." then
      local name = real .. "/" .. segment
      if missing_depth == 0 and cache[name] == nil then cache[name] = links.read(name) end
      if missing_depth > 0 or cache[name] == links.MISSING then missing_depth = missing_depth + 1 end
      local target = missing_depth == 0 and cache[name]
      if visit then visit(name, target ~= false) end
      if target then
        -- A link in /proc, such as /proc/self, leads somewhere else for each process.
        if links_followed == MOST_LINKS or name:find "^/proc/" then return nil end
        links_followed = links_followed + 1
        path = target .. "/" .. path:sub(at)
        at = 1
        if target:sub(1, 1) == "/" then real = "" end
      else
        real = name
      end
    end
  end
  return nil
end

--- How many more entries of folders may be looked at.
---@alias luagent.Budget { left: integer }

--- A full budget, for the searches that one decision needs.
---@return luagent.Budget
function M.budget() return { left = MOST_ENTRIES } end

--- Whether an entry of a folder counts as a link. Any kind but a file, a folder or a link does, to be safe.
---@param name string
---@param kind? string
---@param wanted? luagent.Wanted
---@return boolean
local function counts_as_link(name, kind, wanted)
  if kind == "file" or kind == "directory" then return false end
  if kind == "link" and wanted then return (wanted(name, "link")) end
  return true
end

--- Whether a path is a link, or a folder with one somewhere in it; or has too much in it to tell.
---@param path string
---@param budget luagent.Budget
---@param wanted? luagent.Wanted Which links count.
---@return boolean
function M.holds_link(path, budget, wanted)
  if budget.left < 0 then return true end
  local queue = { path }
  for _, folder in ipairs(queue) do
    for name, kind in files.readable_entries(folder) do
      budget.left = budget.left - 1
      if counts_as_link(name, kind, wanted) or budget.left < 0 then return true end
      if kind == "directory" then table.insert(queue, folder .. "/" .. name) end
    end
  end
  return uv.fs_readlink(path) ~= nil
end

--- The last name in a path. Slashes at its end do not count.
---@param path string
---@return string
function M.base(path)
  local trimmed = path:match "^.*[^/]" or ""
  return trimmed:match "^.*/(.*)$" or trimmed
end

--- Whether a path is a folder or is inside it.
---@param path string
---@param folder string
---@return boolean
function M.inside(path, folder) return folder == "/" or path == folder or path:sub(1, #folder + 1) == folder .. "/" end

--- Translates the item of a glob that starts at a position: a [class], stars, a ?, or a character, escaped or not.
---@param glob string
---@param at integer
---@return string pattern
---@return integer after Where the next item starts.
local function translate_item(glob, at)
  local negation, class, after_class = glob:match("^%[([!^]?)(%]?[^]]*)%]()", at)
  if class and class ~= "" then
    local members = class:gsub("\\(.)", "%1"):gsub("[%%%]^]", "%%%0")
    local opening = negation == "" and "[" or "[^"
    return opening .. members .. "]", after_class
  end
  local character = glob:sub(at, at)
  if character == "*" then return ".*", glob:match("^%*+()", at) end
  if character == "?" then return ".[\x80-\xBF]*", at + 1 end -- one character of UTF-8
  if character == "\\" then at = at + 1 end
  local literal = glob:sub(at, at):gsub("%p", "%%%0")
  return literal, at + 1
end

--- The Lua pattern for one segment of a glob.
---@param glob string
---@return string
function M.segment(glob)
  local parts = {}
  local at = 1
  while at <= #glob do
    local part, after = translate_item(glob, at)
    table.insert(parts, part)
    at = after
  end
  return "^" .. table.concat(parts) .. "$"
end

return M
