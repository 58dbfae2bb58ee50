--- `agent.bundled`: the scripts that come with luagent, and the help, manual and completion that they declare.
local args = require "luagent.kit.args"
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local lazy = require "luagent.base.lazy"
local tables = require "luagent.base.tables"
local uv = require "luv"

local argparse = lazy "argparse"

---@class luagent.bundled
local M = {}

---@type luagent.ArgsSpec
local PROGRAM = {
  name = "luagent",
  summary = "Runs a Claude agent that is written in Lua, or a bundled script.",
  { "--mock MODEL", "Talk to the scripted model in this Lua file, in place of Claude." },
  { "--record FILE", "Record every conversation." },
  { "--replay FILE", "Play a recording in place of the CLI." },
  { "-e CODE", "Run this code in place of a script." },
  { "-v --version", "Print the version." },
}

local FORMS = {
  "luagent [OPTION]... SCRIPT.lua [ARG]...",
  "luagent [OPTION]... NAME [ARG]...",
  "luagent [OPTION]... -e CODE [ARG]...",
}

---@return string[]
function M.names()
  return tables.map(core.file(), function(path) return path:match "^scripts/([%w-]+)%.lua$" end)
end

---@param name string
---@return string?
function M.source(name) return core.file(("scripts/%s.lua"):format(name)) end

--- The arguments that a bundled script declares. The script is not run: its declaration is a table that uses nothing
--- but `agent.bundled` and the script's one-line constants, and is read from the source alone.
---@param name string One of `names()`.
---@return luagent.ArgsSpec
function M.spec(name)
  local before, declaration = (M.source(name) or ""):match "^(.-)agent%.args%.parse (%b{})"
  if not declaration then errors.raise("options", "there is no bundled script %s", name) end
  local lines = {}
  for constant in before:gmatch "\n(local [%u_]+ = [^\n]+)" do
    table.insert(lines, constant)
  end
  table.insert(lines, "return " .. declaration)
  return assert(load(table.concat(lines, "\n"), "=" .. name, "t", { agent = { bundled = M } }))()
end

--- The folder of the annotations, for an editor: beside the program in a build, or where they were installed.
---@return string?
function M.annotations()
  local folder = uv.exepath():match "^(.*)/"
  return uv.fs_realpath(folder .. "/share/luagent/lua") or uv.fs_realpath(folder .. "/../share/luagent/lua")
end

---@return string
function M.usage()
  local lines = { "Usage: " .. table.concat(FORMS, "\n       "), "", PROGRAM.summary, "", "Options:" }
  for _, option in ipairs(PROGRAM) do
    lines[#lines + 1] = ("  %-15s %s"):format(option[1], option[2])
  end
  lines[#lines + 1] = "\nBundled scripts, each with a --help of its own:"
  for _, name in ipairs(M.names()) do
    lines[#lines + 1] = ("  %-15s %s"):format(name, M.spec(name).summary)
  end
  return table.concat(lines, "\n") .. "\n"
end

---@param shell "bash"|"zsh"|"fish"
---@return string
function M.completion(shell)
  local parser = args.declare(argparse "luagent", PROGRAM)
  for _, name in ipairs(M.names()) do
    args.declare(parser:command(name), M.spec(name))
  end
  return parser[("get_%s_complete"):format(shell)](parser)
end

---@return string roff
function M.manual()
  local lines = {
    ('.TH LUAGENT 1 "" "luagent %s"'):format(core.version),
    ".SH NAME",
    "luagent \\- run Claude agents that are written in Lua",
    ".SH SYNOPSIS",
  }
  local function add(request, content)
    lines[#lines + 1] = request .. "\n\\&" .. content:gsub("[\\-]", { ["\\"] = "\\e", ["-"] = "\\-" })
  end
  local function entries(list)
    for _, each in ipairs(list) do
      add(".TP\n.B", each[1]:find "^%l" and each[1]:upper() or each[1])
      add(".br", args.help(each))
    end
  end
  for _, form in ipairs(FORMS) do
    add(".br", form)
  end
  add(".SH DESCRIPTION", PROGRAM.summary .. " Answers go to stdout; progress and logs go to stderr.")
  lines[#lines + 1] = ".SH OPTIONS"
  entries(PROGRAM)
  lines[#lines + 1] = ".SH BUNDLED SCRIPTS"
  for _, name in ipairs(M.names()) do
    local spec = M.spec(name)
    add(".SS luagent " .. name, spec.summary .. (spec.details and " " .. spec.details or ""))
    entries(args.list(spec))
  end
  lines[#lines + 1] = ".SH ENVIRONMENT"
  entries {
    { "LUAGENT_CLI", "The Claude Code CLI, if it is not claude on PATH." },
    { "LUAGENT_LOG", "debug, info, warn, error or off." },
    { "LUAGENT_MOCK_HOME", "A home folder that --mock keeps between runs." },
    { "LUAGENT_REDIS_PASSWORD", "The password, if a Redis URL has none." },
    { "NO_COLOR", "Turns colour off." },
  }
  add(".SH EXIT STATUS", "0 done, 1 failed, 2 usage, 130 interrupted.")
  return table.concat(lines, "\n") .. "\n"
end

return M
