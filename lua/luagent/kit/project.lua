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

local builtin = lazy "luagent.claude.tools"
local policies = lazy "luagent.policy"
local readers = lazy "luagent.system.reader"
local transcripts = lazy "luagent.store.sessions"

---@class luagent.project
local M = {}

local MAX_INSTRUCTION_BYTES = 200000
local SESSION_ID_LENGTH = 36
local STDIN_WARNING_SECONDS = 3

--- The deny rules `Read(.env)` and `Read(.env.*)`. To have both these and your own, use `policy:with`.
---@type string[]
M.secrets = { "Read(.env)", "Read(.env.*)" }

local secrets_policy ---@type luagent.Policy?

--- Whether one of the rules in `secrets` denies reading a file.
---@param path string Absolute, or relative to the working directory.
---@return boolean
function M.is_secret(path)
  if not secrets_policy then secrets_policy = policies.new { deny = M.secrets } end
  return secrets_policy:check(builtin.READ, { file_path = path }) == "deny"
end

--- Finds a stored conversation by the start of its id. Raises an `options` error unless exactly one matches.
---@param prefix? string Nil and a whole id are returned as they are.
---@param where? luagent.Where Where the conversations are stored.
---@return string? session_id The whole id.
function M.conversation(prefix, where)
  if not prefix or #prefix >= SESSION_ID_LENGTH then return prefix end
  local matching = {}
  for _, info in
    ipairs(transcripts.list(where --[[@as table]]))
  do
    if info.session_id:sub(1, #prefix) == prefix then matching[info.session_id] = true end
  end
  local ids = tables.keys(matching)
  if #ids == 0 then errors.raise("options", "there is no conversation %s", prefix) end
  if #ids > 1 then errors.raise("options", "there is more than one conversation %s", prefix) end
  return ids[1]
end

--- Runs git, and returns its output. Raises an `io` error with git's message if it fails, and `timeout` or `limit`
--- as `agent.exec` does.
---@param args string[] The words after `git`.
---@param settings? luagent.ExecSettings
---@return string stdout
function M.git(args, settings)
  local argv = tables.join({ "git", "-c", "core.quotePath=false", "-c", "core.fsmonitor=false" }, args)
  local ran = exec(argv, settings)
  if not ran.ok then errors.raise("io", "git %s: %s", args[1], text.trim(ran.stderr):match "[^\n]*") end
  return ran.stdout
end

--- The top of the git checkout that the working directory is in. Raises an `io` error if that directory is gone.
---@return string root Outside a checkout, the working directory.
---@return boolean is_checkout Whether it is in one.
function M.root()
  local here = files.must(uv.cwd())
  local folder = here
  while not uv.fs_lstat(folder .. "/.git") do
    if folder == "/" then return here, false end
    folder = files.parent(folder)
  end
  return folder, true
end

--- The text of a file of instructions, if it is a Markdown file inside the project. A checkout could link it to any
--- other file of the user's.
---@param path string
---@param root string
---@return string?
local function read_instructions(path, root)
  local real = uv.fs_realpath(path)
  if not real or not paths.inside(real, root) then return nil end
  if not real:find "%.md$" or files.kind(real) ~= "file" then return nil end
  local heading = ("The project's instructions, from %s:\n\n"):format(path:sub(#root + 2))
  return heading .. text.head(files.read_text(real), MAX_INSTRUCTION_BYTES)
end

--- The text of the CLAUDE.md files from the root down to the working directory. Nothing in them is run or followed.
---@return string?
function M.instructions()
  local root = M.root()
  local folders = { uv.cwd() }
  while folders[1] ~= root do
    table.insert(folders, 1, files.parent(folders[1]))
  end
  local found = {}
  for _, folder in ipairs(folders) do
    for _, name in ipairs { "CLAUDE.md", ".claude/CLAUDE.md" } do
      local instructions = read_instructions(folder .. "/" .. name, root)
      if instructions then table.insert(found, instructions) end
    end
  end
  if #found == 0 then return nil end
  return table.concat(found, "\n\n")
end

--- A `system_prompt` of any form as a new table, with text added to its `append`.
---@param prompt any
---@param addition string
---@return table
local function append_to_prompt(prompt, addition)
  local is_text_or_list = type(prompt) == "string" or (prompt and prompt[1])
  if is_text_or_list then return { prompt = prompt, append = addition } end
  if prompt and prompt.append then addition = prompt.append .. "\n\n" .. addition end
  return tables.merge(prompt, { append = addition })
end

--- Copies some options, and adds the project's CLAUDE.md files to the system prompt. It sets `model` and `run_budget_usd`
--- from the --model and --budget of `agent.args`. In a pool that limits each job, so give `args.budget` as the pool's
--- `budget` too. Raises an `io` error if a CLAUDE.md cannot be read as text.
---@param options luagent.Options Left unchanged.
---@param args table What `agent.args.parse` returned.
---@return luagent.Options copy
function M.options(options, args)
  options = tables.merge(options, { model = args.model, run_budget_usd = args.budget })
  local instructions = M.instructions()
  if instructions then options.system_prompt = append_to_prompt(options.system_prompt, instructions) end
  return options
end

--- Options for an agent that may only look at the project, and not at its `secrets`.
---@return luagent.Options options With `policy` and `tools`.
function M.read_only()
  return {
    policy = policies.read_only { root = M.root(), deny = M.secrets },
    tools = { builtin.READ, builtin.SEARCH, "Glob", builtin.SHELL },
  }
end

--- Puts text between tags, for a prompt. If the text holds the closing tag, the tag gets a suffix.
---@param name string The tag's name.
---@param content string
---@return string quoted
function M.quote(name, content)
  local tag = name
  if content:find("</" .. name, 1, true) then tag = name .. "-" .. core.hash(content) end
  local body = content:gsub("\n$", "")
  return ("<%s>\n"):format(tag) .. body .. ("\n</%s>"):format(tag)
end

--- Reads all of stdin. Raises a `limit` error if it is too long, and an `io` error if it is not UTF-8 text.
---@param most integer The limit, in bytes.
---@return string? text Nil if stdin is a terminal, or blank.
function M.stdin(most)
  if uv.guess_handle(0) == "tty" then return nil end
  local stdin <close> = readers(0)
  local _ <close> = task.spawn(function()
    task.sleep(STDIN_WARNING_SECONDS)
    log.warn "waiting for stdin to end; if nothing is meant to come, add </dev/null"
  end)
  local data = stdin:read_all(most)
  if not data:find "%S" then return nil end
  return files.as_text(data, "stdin")
end

--- A private folder for what a script keeps between runs. Raises an `io` error if it cannot be made.
---@param name string Usually the script's name.
---@return string path Under $XDG_STATE_HOME, or ~/.local/state.
function M.state_folder(name)
  local base = os.getenv "XDG_STATE_HOME"
  local is_absolute = base and base:find "^/"
  if not is_absolute then base = uv.os_homedir() .. "/.local/state" end
  local folder = base .. "/luagent/" .. name
  files.make_folder(folder, files.PRIVATE_FOLDER)
  return folder
end

return M
