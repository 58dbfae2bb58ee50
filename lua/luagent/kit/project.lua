--- `agent.project`: what scripts that work on a checkout have in common.
local core = require "luagent.core"
local errors = require "luagent.base.errors"
local exec = require "luagent.system.exec"
local files = require "luagent.system.files"
local lazy = require "luagent.base.lazy"
local log = require "luagent.base.log"
local paths = require "luagent.system.paths"
local tables = require "luagent.base.tables"
local task = require "luagent.task"
local text = require "luagent.base.text"
local uv = require "luv"

local policies = lazy "luagent.policy"
local readers = lazy "luagent.system.reader"
local transcripts = lazy "luagent.store.sessions"

---@class luagent.project
local M = {}

local LONGEST_INSTRUCTIONS = 200000

--- Rules for the files that usually hold a project's keys.
M.secrets = { "Read(.env)", "Read(.env.*)" }

local keeper ---@type luagent.Policy?

--- Whether one of those rules is about a file.
---@param path string
---@return boolean
function M.is_secret(path)
  keeper = keeper or policies.new { deny = M.secrets }
  return keeper:check("Read", { file_path = path }) == "deny"
end

--- The id of the one stored conversation whose id starts with this.
---@param prefix? string
---@param where? luagent.Where
---@return string?
function M.conversation(prefix, where)
  if not prefix or #prefix >= 36 then return prefix end
  local ids = tables.keys(
    tables.set(
      tables.map(
        transcripts.list(where --[[@as table]]),
        function(info) return info.session_id:sub(1, #prefix) == prefix and info.session_id or nil end
      )
    )
  )
  if #ids ~= 1 then
    errors.raise("options", "there is %s conversation %s", ids[1] and "more than one" or "no", prefix)
  end
  return ids[1]
end

--- Runs git, and returns its output. Raises with its message if it fails.
---@param args string[]
---@param settings? luagent.ExecSettings
---@return string
function M.git(args, settings)
  local ran = exec(tables.join({ "git", "-c", "core.quotePath=false", "-c", "core.fsmonitor=false" }, args), settings)
  if not ran.ok then errors.raise("io", "git %s: %s", args[1], text.trim(ran.stderr):match "[^\n]*") end
  return ran.stdout
end

--- The top of the checkout that the working directory is in, and true; or else the working directory.
---@return string, boolean
function M.root()
  local here = files.must(uv.cwd())
  local folder = here
  while not uv.fs_lstat(folder .. "/.git") do
    if folder == "/" then return here, false end
    folder = files.parent(folder)
  end
  return folder, true
end

--- The text of the CLAUDE.md files from the root down to the working directory. Nothing in them is run or followed.
---@return string?
function M.instructions()
  local root, found, folders = M.root(), {}, { uv.cwd() }
  while folders[1] ~= root do
    table.insert(folders, 1, files.parent(folders[1]))
  end
  for _, folder in ipairs(folders) do
    for _, name in ipairs { "CLAUDE.md", ".claude/CLAUDE.md" } do
      local real = uv.fs_realpath(folder .. "/" .. name)
      -- A checkout could link it to any file of the user's.
      if real and paths.inside(real, root) and real:find "%.md$" and files.kind(real) == "file" then
        found[#found + 1] = ("The project's instructions, from %s:\n\n"):format((folder .. "/" .. name):sub(#root + 2))
          .. text.head(files.read_text(real), LONGEST_INSTRUCTIONS)
      end
    end
  end
  return found[1] and table.concat(found, "\n\n")
end

--- Options with the --model and --budget of `agent.args`, and the project's instructions added to the system prompt.
---@param options luagent.Options
---@param args table
---@return luagent.Options
function M.options(options, args)
  options = tables.merge(options, { model = args.model, run_budget_usd = args.budget })
  local instructions, prompt = M.instructions(), options.system_prompt
  if not instructions then return options end
  prompt = (type(prompt) == "string" or prompt and prompt[1]) and { prompt = prompt } or tables.merge(prompt)
  options.system_prompt =
    tables.merge(prompt, { append = (prompt.append and prompt.append .. "\n\n" or "") .. instructions })
  return options
end

--- Options for an agent that may only look at the project.
---@return luagent.Options
function M.read_only()
  return {
    policy = policies.read_only { root = M.root(), deny = M.secrets },
    tools = { "Read", "Grep", "Glob", "Bash" },
  }
end

--- Text between tags that it cannot close, for a prompt.
---@param name string
---@param content string
---@return string
function M.quote(name, content)
  local tag = content:find("</" .. name, 1, true) and name .. "-" .. core.hash(content) or name
  return ("<%s>\n"):format(tag) .. content:gsub("\n$", "") .. ("\n</%s>"):format(tag)
end

--- All of stdin, or nil if that is a terminal or empty.
---@param most integer Bytes; past that, a `limit` error.
---@return string?
function M.stdin(most)
  if uv.guess_handle(0) == "tty" then return nil end
  local stdin <close> = readers(0)
  local _ <close> = task.spawn(function()
    task.sleep(3)
    log.warn "waiting for stdin to end; if nothing is meant to come, add </dev/null"
  end)
  local data = stdin:read_all(most)
  return data:find "%S" and files.as_text(data, "stdin") or nil
end

--- A private folder for what a script keeps between runs.
---@param name string
---@return string
function M.state_folder(name)
  local base = (os.getenv "XDG_STATE_HOME" or ""):match "^/.*" or uv.os_homedir() .. "/.local/state"
  files.make_folder(base .. "/luagent/" .. name, files.PRIVATE_FOLDER)
  return base .. "/luagent/" .. name
end

return M
