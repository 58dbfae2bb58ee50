--- A sink is told which files one command touches, by the names in its arguments, and adds the effects to the walk.
---
--- It makes each name absolute, drops the names that are not files (such as /dev/null), and puts the searched folder
--- in place of the `{}` of `find -exec`. A path that is not known until run time becomes `false`.
local paths = require "luagent.system.paths"
local tables = require "luagent.base.tables"
local uv = require "luv"
local words = require "luagent.shell.words"

local EMPTY = {}

---@class luagent.ShellSink
---@field walk luagent.ShellWalk
---@field cwd string|false
---@field run? luagent.Effect The command. Redirects and assignments have none.
---@field unordered_matches table<string, true> See luagent.ShellPlace.
local Sink = {}
Sink.__index = Sink

---@param walk luagent.ShellWalk
---@param cwd string|false
---@param run? luagent.Effect
---@return luagent.ShellSink
function Sink.new(walk, cwd, run)
  local sink = { walk = walk, cwd = cwd, run = run, unordered_matches = walk.place.unordered_matches or EMPTY }
  return setmetatable(sink, Sink)
end

--- Reports that the command cannot be judged.
---@param why string
function Sink:unknown(why) self.walk:unknown(why) end

--- What is at a path now: "file", "directory", "link" and so on. Nil if nothing is, or the path is not known.
---@param name string
---@return string?
function Sink:kind(name)
  local path = words.absolute(name, self.cwd)
  local stat = path and uv.fs_lstat(path)
  return stat and stat.type or nil
end

--- Whether a path leads to a folder now, through any links.
---@param name string
---@return boolean
function Sink:is_folder(name) return self:kind(name .. "/.") == "directory" end

--- Whether a path may be a link, or have one under it.
---@param name string
---@param wanted? luagent.Wanted Which links count.
---@return boolean
function Sink:holds_link(name, wanted)
  local path = words.absolute(name, self.cwd)
  if not path then return true end
  return paths.holds_link(path, self.walk.budget, wanted)
end

--- Turns an access to find's `{}` into a recursive access to the folder that find searches.
---@param sink luagent.ShellSink
---@param found luagent.Found
---@param how table
---@return string name
---@return table how
local function widen_to_search_root(sink, found, how)
  local widened = tables.merge(how, { recursive = true, follows = true })
  if how.recursive then
    -- A program that goes into folders itself takes all that is in one that was found, whatever find's tests are.
    widened.wanted = nil
  else
    widened.wanted = found.wanted
    widened.also_reads = true
  end
  if found.may_be_link == nil then found.may_be_link = sink:holds_link(found.root, found.wanted) end
  return found.may_be_link and words.UNKNOWN or found.root, widened
end

--- Whether an access is only to a stream such as /dev/null. To remove or replace one is a write like any other.
---@param access string
---@param path string|false
---@param how table
---@return boolean
local function uses_stream(access, path, how)
  if not paths.streams[path] then return false end
  if access ~= "write" then return true end
  -- Opening /dev/stdin again to write would write the file that the command reads.
  return how.writes_through == true and path ~= "/dev/stdin"
end

--- Whether a command takes "-" for standard input or output, and not for a file of that name.
---@param sink luagent.ShellSink
---@param access string
---@return boolean
local function dash_is_stream(sink, access)
  if not sink.run then return false end
  local program = sink.run.argv[1]
  if program == "curl" or program == "wget" then return true end
  return access ~= "write" and not sink:kind "-"
end

--- Reports an access to a file.
---@param access string "read", "write" or "name".
---@param name string As the command has it.
---@param how? table More fields for the effect. See luagent.Effect.
function Sink:file(access, name, how)
  how = how or EMPTY
  local found = self.walk.found[name]
  if found then
    name, how = widen_to_search_root(self, found, how)
  end
  local path = words.absolute(name, self.cwd)
  if name == "" or uses_stream(access, path, how) then return end
  if name == "-" and dash_is_stream(self, access) then return end
  if access == "name" and not words.is_known(name) then return end

  local effect = self.walk:add(tables.merge(how, { kind = access, path = path, by = self.run }))
  if effect.from then effect.from = words.absolute(effect.from, self.cwd) or nil end
  -- Many programs expand a ~ that the shell has left alone.
  local home = self.walk.place.home
  if access == "name" and name:find "^~/" and home then self:file(access, paths.expand_home(name, home), how) end
end

return Sink
