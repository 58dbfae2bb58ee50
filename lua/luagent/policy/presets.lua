--- The rules of the ready-made policies.
local lazy = require "luagent.base.lazy"
local tables = require "luagent.base.tables"

local builtin = lazy "luagent.claude.tools"

local M = {}

---@param list string Commands, with commas between.
---@return string[]
local function commands(list)
  local found = {}
  for command in list:gmatch "%s*([^,]+)" do
    found[#found + 1] = ("Bash(%s)"):format(command)
  end
  return found
end

-- shell/programs.lua knows the options with which any of these would write or run something.
local looking = commands [[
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

local bookkeeping = { "TodoWrite", "TaskCreate", "TaskUpdate", "TaskGet", "TaskList", "TaskOutput", "TaskStop" }

-- The CLI puts a question or a plan to the person, whatever has approved the call.
local talking = { "AskUserQuestion", "EnterPlanMode", "ExitPlanMode" }

--- A subagent's calls meet the same policy; but one that is isolated makes a worktree, or runs elsewhere.
local function plain_subagent(tool, input) return tool == "Agent" and input.isolation == nil end

local base = tables.join(looking, bookkeeping, { plain_subagent })

M.read_only = { allow = tables.join({ "Read(**)" }, base, talking), deny = { "Edit" } }

M.confined = {
  allow = tables.join(
    { "Read(**)", "Edit(**)" },
    base,
    talking,
    commands "mkdir *, touch *, cp *, mv *, rm *, rmdir *, tee *"
  ),
  -- Whoever writes these can have git or Claude Code run anything. Any folder with a HEAD can pass for a repository.
  deny = { "Edit(.git)", "Edit(.claude)", "Edit(.mcp.json)", "Edit(HEAD)" },
}

--- All that is known to change nothing, anywhere.
M.changes_nothing = {
  allow = tables.join({ "Read" }, base, {
    function(tool) return tool ~= "Agent" and (builtin.tools[tool] or {}).looks end,
  }),
  deny = { "Edit" },
}

return M
