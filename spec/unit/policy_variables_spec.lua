local agent = require "luagent"
local rig = require "spec.support.policy"

local commands = rig.commands

describe("a variable in a command", function()
  local policy = agent.policy.confined(rig.root, { allow = { "Bash(source env.sh)" }, deny = { "Read(.env)" } })

  it("is judged by its value, where the line shows that", function()
    commands(
      policy,
      "allow",
      [[
      ls "$PWD" $(pwd)/src; cat "${PWD}/Makefile"
      for f in src/*.c docs/x.md; do echo "== $f"; wc -l "$f" $f; done
      for d in src docs; do for f in a b; do touch $d/$f.txt; done; done; for d in a; do mkdir $d; done
      f=src/a.c; head "$f" && g=$f && tail "$f"
      f='a b' && cat "$f"]]
    )
    commands(
      agent.policy { deny = { "Read(~/secret.txt)", "Bash(git push *)" } },
      "deny",
      [[
      pwn "$HOME/secret.txt"
      pwn if=~/secret.txt --key=x
      pwn --key=~/secret.txt
      key=~/secret.txt; pwn $key
      sh -c 'pwn "$1"' _ ~/secret.txt
      for a in pull push; do git $a; done]]
    )
  end)

  it(
    "is not relied on where bash or zsh could give it another",
    function()
      commands(
        policy,
        "deny",
        [[
      for f in .en; do cat "$f"v; done
      for f in $(ls); do cat "$f"; done
      for f in a b; do cat "$f"; read f; done
      for f in a; do true; done; cat "$f"
      f=a; while true; do cat "$f"; f=$(ls); done
      f=a; eval 'f=$(ls)'; cat "$f"
      f=a; source env.sh; cat "$f"
      f=a; sh -c 'cat "$f"'
      f=a & cat "$f"
      f=a | true; cat "$f"
      f=a true; cat "$f"
      f+=a; cat "$f"
      false && f=a; cat "$f"
      (f=a); cat "$f"
      if false; then f=a; fi; cat "$f"
      f='a .en?'; cat $f
      f=; cat $f{a,b}
      f=.env.x; cat "$f:r"
      for _ in a; do cat "$_"; done
      env -u HOME sh -c 'cat "$HOME"/x'
      cd "$x"; cat "$PWD/a"]]
      )
    end
  )

  it("in loops within loops costs a bounded time", function()
    local command = "cat $v1"
    for depth = 1, 12 do
      command = ("for v%d in 1 2 3 4 5 6 7 8 9; do %s; done"):format(depth, command)
    end
    commands(policy, "deny", command)
  end)
end)
