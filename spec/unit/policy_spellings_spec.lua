-- A deny rule holds however a command, a rule or a link is written.
local agent = require "luagent"
local h = require "spec.support.helpers"
local support = require "spec.support.policy"
local uv = require "luv"

local commands = support.commands

local function denying(...) return agent.policy { allow = { "Bash" }, deny = { ... } } end

it("a deny rule catches the start of a long option", function()
  local policy =
    denying("Bash(rm -rf *)", "Bash(git reset --hard *)", "Bash(git clean -f *)", "Bash(git commit --no-verify*)")
  commands(
    policy,
    "deny",
    [[
    rm --rec --forc d
    rm --r -f d
    git reset --har
    git -C x reset --ha HEAD
    git clean --forc
    git commit -m x --no-veri
    git commit -nm x]]
  )
  commands(policy, "allow", "rm --rec d\n git reset --soft\n git clean -n\n git commit -m x\n git reset -- f")
end)

it("a deny rule catches what git's refspecs and shorthands amount to", function()
  commands(
    denying("Bash(git push --force *)", "Bash(git push --delete *)", "Bash(git branch -D *)"),
    "deny",
    [[
    git push origin +main
    git push origin +HEAD:main
    git push --mirror
    git push origin :old
    git push -d origin old
    git branch --delete --force old]]
  )
  commands(denying "Bash(git push * main)", "deny", "git push origin +main\n git push origin HEAD:refs/heads/main")
  commands(
    denying("Bash(git push -f *)", "Bash(git branch -D *)"),
    "allow",
    [[
    git push origin main
    git push --force-with-lease
    git branch -d old]]
  )
end)

it("a rule's escaped parentheses match as in the CLI", function()
  commands(denying [[Bash(python -c "print\(1\)")]], "deny", [[python -c "print(1)"]])
  commands(denying [[Bash(python -c "exec\(*")]], "deny", [[python -c "exec(x)"]])
  commands(denying [[Bash(find . \( *)]], "deny", [[find . \( -name a \)]])
  support.decides(denying [[Read(app/\(auth\)/**)]], "deny", "Read", { file_path = "app/(auth)/key" })
end)

it("a rule whose :* could never match is refused", function()
  for _, rule in ipairs { "Bash(curl :* )", "Bash(curl:* )", "Bash(git:* push)" } do
    h.raises("options", "very end", denying, rule)
  end
  h.raises(
    "options",
    "space beside",
    agent.run,
    "go",
    { cli_path = "/bin/false", disallowed_tools = { "Bash(curl :*)" } }
  )
end)

for _, others in ipairs { 0, 9 } do
  it(("a denied name's link is followed at each check, among %d other rules"):format(others), function()
    local root = h.folder { one = "", two = "" }
    local rules = { "Read(.env)" }
    for i = 1, others do
      table.insert(rules, ("Read(folder%d/**)"):format(i))
    end
    local policy = agent.policy { deny = rules }
    local function denied()
      local function is_denied(name) return policy:check("Read", { file_path = name }, { cwd = root }) == "deny" end
      return { is_denied "one", is_denied "two" }
    end
    assert.same({ false, false }, denied())
    if others > 0 then agent.sleep(2.1) end
    assert.same({ { false, false }, { false, false } }, { denied(), denied() })
    uv.fs_symlink("one", root .. "/.env")
    assert.same({ true, false }, denied())
    h.sh(root, "ln -sf two .env")
    assert.same({ false, true }, denied())
  end)
end

it("a denial holds in each worktree of the checkout, from any of them", function()
  local main, linked = h.folder { ["app/private/k"] = "" }, h.folder() .. "/linked"
  h.checkout(main)
  local policy = agent.policy { deny = { "Read(private/**)" } }
  local function decision(root, path) return (policy:check("Read", { file_path = path }, { cwd = root })) end
  assert.equal("pass", decision(main .. "/app", linked .. "/app/private/k"))
  h.sh(main, "git worktree add -q " .. linked)
  assert.equal("deny", decision(main .. "/app", linked .. "/app/private/k"))
  assert.equal("deny", decision(linked .. "/app", main .. "/app/private/k"))
  assert.equal("pass", decision(main .. "/app", linked .. "/private/k"))
end)
