--- The rules of the ready-made policies.
local builtin = require "luagent.claude.tools"
local tables = require "luagent.base.tables"

local M = {}

--- A rule for each of some commands.
---@param list string Commands, with commas between.
---@return string[]
local function command_rules(list)
  local rules = {}
  for command in list:gmatch "%s*([^,]+)" do
    table.insert(rules, builtin.rule(builtin.SHELL, command))
  end
  return rules
end

-- shell/programs.lua knows the options with which any of these would write or run something.
local READING_COMMANDS = command_rules [[
  ls *, cat *, head *, tail *, wc *, nl *, tac *, cut *, tr *, sort *, uniq *, comm *, cmp *, diff *, paste *, column *,
  grep *, egrep *, fgrep *, rg *, find *, tree *, file *, stat *, du *, df *, jq *, sed *, awk *, od *, xxd *, hexdump *, rev *,
  md5sum *, sha1sum *, sha256sum *, basename *, dirname *, realpath *, readlink *, echo *, printf *, seq *, sleep *,
  pwd *, whoami, id *, uname *, nproc, date, date -u, date +*, date -u +*, date -Iseconds, which *, type *,
  git status *, git diff *, git log *, git show *, git blame *, git shortlog *, git grep *, git ls-files *, git ls-tree *,
  git rev-parse *, git rev-list *, git merge-base *, git describe *, git stash list, git tag, git remote, git remote -v,
  git branch, git branch -a, git branch -r, git branch -v, git branch -vv, git branch --show-current,
  git branch -av, git branch -avv, git branch --merged, git branch --no-merged, git tag -l, git tag --list, git reflog,
  git stash show, git stash show -p, git worktree list, git submodule status, git check-ignore *, git cat-file *,
  git for-each-ref *, git diff-tree *, git config --get user.name, git config --get user.email,
  git branch --list, git --version, git remote get-url *]]

local FILE_COMMANDS = command_rules "mkdir *, touch *, cp *, mv *, rm *, rmdir *, tee *"

local TASK_TOOLS = { "TodoWrite", "TaskCreate", "TaskUpdate", "TaskGet", "TaskList", "TaskOutput", "TaskStop" }

-- The CLI puts a question or a plan to the person, whatever has approved the call.
local QUESTION_TOOLS = { builtin.QUESTION, "EnterPlanMode", "ExitPlanMode" }

--- A subagent's calls meet the same policy; but one that is isolated makes a worktree, or runs elsewhere.
---@param tool_name string
---@param input table
---@return boolean
local function is_plain_subagent(tool_name, input) return tool_name == "Agent" and input.isolation == nil end

--- Whether a tool changes nothing, whatever its input. Agent is left to `is_plain_subagent`.
---@param tool_name string
---@return boolean
local function only_looks(tool_name)
  local tool = builtin.tools[tool_name]
  return tool_name ~= "Agent" and tool ~= nil and tool.looks == true
end

local ALWAYS_ALLOWED = tables.join(READING_COMMANDS, TASK_TOOLS, { is_plain_subagent })

--- For `agent.policy.read_only`.
M.read_only = {
  allow = tables.join({ "Read(**)" }, ALWAYS_ALLOWED, QUESTION_TOOLS),
  deny = { "Edit" },
}

--- For `agent.policy.confined`.
M.confined = {
  allow = tables.join({ "Read(**)", "Edit(**)" }, ALWAYS_ALLOWED, QUESTION_TOOLS, FILE_COMMANDS),
  -- Whoever writes these can have git or Claude Code run anything. Any folder with a HEAD can pass for a repository.
  deny = { "Edit(.git)", "Edit(.claude)", "Edit(.mcp.json)", "Edit(HEAD)" },
}

--- All that is known to change nothing, anywhere.
M.changes_nothing = {
  allow = tables.join({ builtin.READ }, ALWAYS_ALLOWED, { only_looks }),
  deny = { "Edit" },
}

return M
