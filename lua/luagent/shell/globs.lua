--- Expands a glob against the files as they are now, one segment of the path at a time.
---
--- The shell expands it later, when earlier parts of the line may have changed those files. So each folder that is
--- scanned and each match is recorded in the place, and changes.lua holds the line's writes against that record.
local files = require "luagent.system.files"
local paths = require "luagent.system.paths"
local uv = require "luv"
local words = require "luagent.shell.words"

local M = {}

local MOST_ENTRIES = 20000
local MOST_NAME_BYTES = 255

-- A Lua pattern backtracks, so a segment with more stars than this could take very long to match.
local MOST_STARS = 3

--- The expansion of one glob.
---@class luagent.GlobSearch
---@field place luagent.ShellPlace
---@field base string What makes a match absolute: the current folder and a slash, or nothing.
---@field after_wildcard boolean An earlier segment had a wildcard.

---@param pattern string
---@param place luagent.ShellPlace
---@return boolean
local function can_expand(pattern, place)
  if place.remote or not words.is_known(pattern) or #pattern > words.MOST_PATH_BYTES then return false end
  -- Classes such as [:alpha:], [=a=] and [.a.] depend on the locale.
  if pattern:find "%[[:=.]" then return false end
  return pattern:sub(1, 1) == "/" or not not place.cwd
end

--- Records that a new name in a folder would change the glob's result, if it fits a Lua pattern.
---@param search luagent.GlobSearch
---@param folder string
---@param key string A new file of exactly this name changes nothing, as the shell passes on a glob with no match.
---@param name_pattern string
local function record_scan(search, folder, key, name_pattern)
  local scanned = search.place.scanned --[[@as table]]
  local real = paths.real(search.base .. folder) or ""
  scanned[real] = scanned[real] or {}
  scanned[real][key] = name_pattern
end

--- Adds the entries of a folder that match a segment with a wildcard.
---@param search luagent.GlobSearch
---@param folder string
---@param segment string
---@param name_pattern string The segment as a Lua pattern.
---@param out string[]
---@return boolean within_limit
local function add_matching_entries(search, folder, segment, name_pattern, out)
  local place = search.place
  record_scan(search, folder, words.unescape(segment), name_pattern)
  local takes_hidden = segment:sub(1, 1) == "."
  -- In dash, and in bash before 5.2, .* matches ".." too.
  if takes_hidden and (".."):find(name_pattern) then table.insert(out, folder .. "..") end
  for name in files.readable_entries(search.base .. folder) do
    place.entries_read = place.entries_read + 1
    if place.entries_read > MOST_ENTRIES then return false end
    local is_visible = takes_hidden or name:sub(1, 1) ~= "."
    if is_visible and name:find(name_pattern) then table.insert(out, folder .. name) end
  end
  return true
end

--- Adds the path for a segment with no wildcard. After a wildcard, only a path that exists is a match.
---@param search luagent.GlobSearch
---@param folder string
---@param segment string
---@param out string[]
local function add_literal_entry(search, folder, segment, out)
  local path = folder .. words.unescape(segment)
  if not search.after_wildcard or uv.fs_lstat(search.base .. path) then
    table.insert(out, path)
  else
    -- No file's name has a slash, so with this key every new file that fits counts.
    record_scan(search, folder, "/" .. segment, paths.segment(segment))
  end
end

--- Takes each of the paths so far one segment deeper.
---@param search luagent.GlobSearch
---@param prefixes string[]
---@param slashes string
---@param segment string
---@return string[]? deeper Nil if that is too much work.
local function match_segment(search, prefixes, slashes, segment)
  local _, stars = segment:gsub("%*+", "")
  if stars > MOST_STARS then return nil end
  local name_pattern = words.has_wildcard(segment) and paths.segment(segment)
  local deeper = {}
  for _, prefix in ipairs(prefixes) do
    if not name_pattern then
      add_literal_entry(search, prefix .. slashes, segment, deeper)
    elseif not add_matching_entries(search, prefix .. slashes, segment, name_pattern, deeper) then
      return nil
    end
  end
  if name_pattern then search.after_wildcard = true end
  return deeper
end

---@param search luagent.GlobSearch
---@param matches string[]
local function record_matches(search, matches)
  local place = search.place
  place.unordered_matches = place.unordered_matches or {}
  place.matched = place.matched or {}
  if not place.position then return end
  for _, match in ipairs(matches) do
    place.unordered_matches[match] = #matches > 1 or nil
    table.insert(place.matched, { path = search.base .. match, position = place.position })
  end
end

---@param pattern string
---@param place luagent.ShellPlace
---@return string[]? matches Nil if they cannot be known.
function M.expand(pattern, place)
  if not can_expand(pattern, place) then return nil end
  place.entries_read = place.entries_read or 0
  place.scanned = place.scanned or {}
  local base = pattern:sub(1, 1) == "/" and "" or place.cwd .. "/"
  local search = { place = place, base = base, after_wildcard = false }
  local matches = { "" }
  for slashes, segment in pattern:gmatch "(/*)([^/]*)" do
    -- To zsh, a ** that is not in the last segment goes to any depth.
    local is_recursive = segment:find "^%*%*" and not pattern:find "%*%*[^/]*$"
    if is_recursive and #matches > 0 then return nil end
    local deeper = match_segment(search, matches, slashes, segment)
    if not deeper then return nil end
    matches = deeper
  end
  record_matches(search, matches)
  return matches
end

--- Whether a file that is not there yet, or a new folder on the way to it, would match a glob that has been expanded.
---@param place luagent.ShellPlace
---@param path string
---@return boolean
function M.would_match(place, path)
  if not place.scanned or files.kind(path) then return false end
  local prefix = ""
  for name in (paths.real(path) or ""):gmatch "[^/]+" do
    local scans = place.scanned[prefix == "" and "/" or prefix]
    prefix = prefix .. "/" .. name
    if scans and not files.kind(prefix) then
      for key, name_pattern in pairs(scans) do
        if name ~= key and #name <= MOST_NAME_BYTES and name:find(name_pattern) then return true end
      end
    end
  end
  return false
end

return M
