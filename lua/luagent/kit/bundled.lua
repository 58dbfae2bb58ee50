--- `agent.bundled`: the scripts that come with luagent, and the help, manual and completion that they declare.
local args = require "luagent.kit.args"
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local lazy = require "luagent.base.lazy"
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

local ENVIRONMENT = {
  { "LUAGENT_CLI", "The Claude Code CLI, if it is not claude on PATH." },
  { "LUAGENT_LOG", "debug, info, warn, error or off." },
  { "LUAGENT_MOCK_HOME", "A home folder that --mock keeps between runs." },
  { "LUAGENT_REDIS_PASSWORD", "The password, if a Redis URL has none." },
  { "NO_COLOR", "Turns colour off." },
}

local ROFF_ESCAPES = { ["\\"] = "\\e", ["-"] = "\\-" }

--- The names of the bundled scripts.
---@return string[] names
function M.names()
  local names = {}
  for _, path in ipairs(core.file()) do
    local name = path:match "^scripts/([%w-]+)%.lua$"
    if name then table.insert(names, name) end
  end
  return names
end

--- The Lua source of a bundled script.
---@param name string One of `names()`.
---@return string? source Nil if there is no such script.
function M.source(name) return core.file(("scripts/%s.lua"):format(name)) end

--- The arguments that a bundled script declares. The script is not run: its declaration is a table that uses nothing
--- but `agent.bundled` and the script's one-line constants, and is read from the source alone.
---@param name string One of `names()`.
---@return luagent.ArgsSpec spec What the script gives to `agent.args.parse`.
function M.spec(name)
  local before, declaration = (M.source(name) or ""):match "^(.-)agent%.args%.parse (%b{})"
  if not declaration then errors.raise("options", "there is no bundled script %s", name) end
  local lines = {}
  for constant in before:gmatch "\n(local [%u_]+ = [^\n]+)" do
    table.insert(lines, constant)
  end
  table.insert(lines, "return " .. declaration)
  local evaluate = assert(load(table.concat(lines, "\n"), "=" .. name, "t", { agent = { bundled = M } }))
  return evaluate()
end

--- The folder of the annotations, for an editor: beside the program in a build, or where they were installed.
---@return string? folder Nil if it is in neither place.
function M.annotations()
  local folder = uv.exepath():match "^(.*)/"
  return uv.fs_realpath(folder .. "/share/luagent/lua") or uv.fs_realpath(folder .. "/../share/luagent/lua")
end

--- The text of `luagent --help`.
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

--- A script that makes a shell complete luagent's command line.
---@param shell "bash"|"zsh"|"fish"
---@return string script For that shell to source.
function M.completion(shell)
  local parser = args.declare(argparse "luagent", PROGRAM)
  for _, name in ipairs(M.names()) do
    args.declare(parser:command(name), M.spec(name))
  end
  return parser[("get_%s_complete"):format(shell)](parser)
end

--- Adds a roff request to a manual page, and escaped text after it.
---@param lines string[]
---@param request string
---@param content string
local function add_text(lines, request, content)
  local escaped = content:gsub("[\\-]", ROFF_ESCAPES)
  table.insert(lines, request .. "\n\\&" .. escaped)
end

--- Adds a tagged paragraph to a manual page for each argument.
---@param lines string[]
---@param arguments luagent.ArgSpec[]
local function add_entries(lines, arguments)
  for _, argument in ipairs(arguments) do
    local name = argument[1]
    local is_positional = name:find "^%l"
    add_text(lines, ".TP\n.B", is_positional and name:upper() or name)
    add_text(lines, ".br", args.help(argument))
  end
end

--- The manual page of luagent and its bundled scripts.
---@return string roff For `man`.
function M.manual()
  local lines = {
    ('.TH LUAGENT 1 "" "luagent %s"'):format(core.version),
    ".SH NAME",
    "luagent \\- run Claude agents that are written in Lua",
    ".SH SYNOPSIS",
  }
  for _, form in ipairs(FORMS) do
    add_text(lines, ".br", form)
  end
  add_text(lines, ".SH DESCRIPTION", PROGRAM.summary .. " Answers go to stdout; progress and logs go to stderr.")
  table.insert(lines, ".SH OPTIONS")
  add_entries(lines, PROGRAM)
  table.insert(lines, ".SH BUNDLED SCRIPTS")
  for _, name in ipairs(M.names()) do
    local spec = M.spec(name)
    local description = spec.summary
    if spec.details then description = description .. " " .. spec.details end
    add_text(lines, ".SS luagent " .. name, description)
    add_entries(lines, args.list(spec))
  end
  table.insert(lines, ".SH ENVIRONMENT")
  add_entries(lines, ENVIRONMENT)
  add_text(lines, ".SH EXIT STATUS", "0 done, 1 failed, 2 usage, 130 interrupted.")
  return table.concat(lines, "\n") .. "\n"
end

return M
