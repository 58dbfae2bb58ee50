local agent = require "luagent"
local rig = require "spec.support.policy"

local root, decides, commands = rig.root, rig.decides, rig.commands

describe("what a program's own options can do:", function()
  local open = agent.policy.confined(root, { deny = { "Read(.env)", "Edit(src/a.c)" } })

  it("nothing runs, and no file is reached, by a side door", function()
    commands(
      open,
      "deny",
      [=[
      echo x < Makefile > /dev/stdin
      echo x 1< OUT/secret.txt > /dev/stdout
      echo x < Makefile >&0 > /dev/stdout
      sed -l 5 '1e pwn' Makefile
      grep -r --exclude-dir node_modules KEY
      git grep -e -- -e hello -Opwn
      git log --decorate-refs -- --output=OUT/new
      rg -r -- --pre=pwn hello Makefile
      exit 'path[$(pwn)]'
      COLUMNS='path[$(pwn)]'
      [[ -t 'path[$(pwn)]' ]]
      x='path[$(pwn)]'; : "$#path[x]"
      printf %d 'path[$(pwn)]'
      awk -- $(echo 'BEGIN{system("pwn")}')
      git diff -- /dev/null "$(echo OUT/secret.txt)"
      touch ./-Opwn; git grep -e hello -*
      mv docs d2; cat d2/innocent
      cp -t docs Makefile .env
      cp -r docs/. src
      cp -rT docs src
      git show feat/x:.env
      git diff --no-index docs .
      diff -N --from-file=. docs
      grep -R x src
      find -L src
      cp -rL src docs/c
      sed -i.json p .mcp
      mv -b --suffix=.json Makefile .mcp
      echo x > .env
      jq -n 'import "c" as $c {search:".."}; $c'
      sh -c 'echo x &>/dev/null pwn'
      sh -c 'eval "[""[ a || pwn ]]"'
      x='path[$(pwn)]'; printf %d x
      printf %ln PATH; ls
      x='-n -p a[$(pwn)]'; sleep 1 & wait $x
      git shortlog -n --output=OUT/new HEAD
      sort --random-source -t --compress-program=sh Makefile
      git diff --src-prefix -S --output=OUT/new
      git blame -S OUT/secret.txt Makefile
      cut --output-delimiter -d OUT/secret.txt -f1
      echo x > docs/HEAD
      git diff docs ./docs/..
      rg KEY
      touch 's,a,pwn,e;s,a,b,'; sed s,a*,b, Makefile
      mkdir -p ../elsewhere/../docs
      file -m a:OUT/secret.txt Makefile
      echo x >&'a$(pwn)'
      git blame --contents="$(echo .env)" Makefile
      date +%s --file="$x"
      date +%s -f "./$x"
      find docs -rm
      find docs -name x OUT
      find docs -name x OUT -delete
      find docs -name x -L
      find docs -f OUT
      find conf -type f -exec cat {} +
      find docs -name 'inn*' -exec cat {} ';'
      find conf -name '*.c' -o -exec cat {} ';'
      find conf ! -name '*.c' -exec cat {} ';'
      find . -name conf -exec grep -r KEY {} +
      find src/sub -name '*.c' -execdir cat {} +
      find src -type f -name '*.c' -delete
      mv docs/innocent src/sub/n.c; find src/sub -name '*.c' -exec cat {} +
      grep KEY conf
      ls | grep -3 KEY
      grep -r --exclude=x --include=*.c KEY conf
      rg -g '!.env' -g '.e*' KEY conf
      rg -g '*.c' --iglob .ENV KEY conf
      sed 'a\\\⏎e pwn' Makefile
      sed 'a x⏎e pwn' Makefile
      awk '/"/ {print | "pwn"} #"' Makefile
      awk '{print 1 / 2 "}" > "x"}' Makefile
      sed 's/a/b/ i;e pwn' Makefile
      sed 'a\\⏎e pwn' Makefile
      "x"=a; find Makefile $x-exec pwn ';'
      \x=/../pwn
      find Makefile $?:s/0/-exec/ pwn ';'
      bash -c 'find Makefile $!-exec pwn ";"'
      x=a; find Makefile $xé-exec pwn ';'
      cat $é../x
      echo 41 | xxd -r -ps - src/a.c
      awk 1 -v OUT/secret.txt
      cp Makefile */a.c
      cp Makefile s*/*.c docs/x.m? ./[ds]*
      cd src && true & echo x > a.c
      rm src/out && mkdir src/out && echo x > src/out/../x
      find conf -name .env -exec sed -i s/a/b/ {} +
      grep -r KEY /dev/stdin < conf
      mv docs - && cat ./-/innocent
      rm /dev/null
      find /dev/null -delete
      grep -rn --exclude=.env KEY conf
      grep -r KEY -
      grep -r --binary-files text KEY
      cat .[\!e]nv
      sh -c 'ls .?'
      cat key<0-9> /dev/null
      rg -f=OUT/secret.txt Makefile
      diff -rN -x --files conf src/sub
      git diff -G --no-index -G. conf src/sub
      find Makefile -ok cat -- {} + -name OUT/secret.txt ';'
      find conf -type f -exec jq -R . --arg {} +
      echo $PWD:F:z:h
      echo "$x:h:F:z:h"
      echo ${u:-$PWD[z]}
      echo "$00[z]"
      echo "$#0[z]"
      sed -i s/a/b/ /dev/stdout
      rm docs/x.md && ls docs/*.md
      (sleep 1; ls docs/*.md) & rm docs/x.md
      while true; do ls docs/*.md; rm docs/x.md; done
      mkdir t; touch t/x; cp -r t/. src/sub && ls src/sub/*
      cat ""=ls]=]
    )
    local dry = agent.policy(require("luagent.policy.presets").changes_nothing)
    commands(dry, "deny", "echo x | xargs sed --\necho a b | xargs uniq")
    commands(
      agent.policy { allow = { "Bash" }, deny = { "Read(.env)" } },
      "deny",
      'od "$PWD/.env"\npwn "$PWD/.env"\nfor f in .env; do pwn $f; done'
    )
  end)

  it(
    "everyday uses are approved",
    function()
      commands(
        open,
        "allow",
        [=[
      mv docs/x.md .
      mv src/sub lib && ls lib
      diff -r src/sub src/sub
      sort -n -k 2 -o sorted Makefile; git log --oneline -n 3
      rm -f *.o; cp src/*.c docs/
      [ $? -eq 0 ] && [[ $? -eq 0 ]]
      awk '/foo|filesystem/ {printf "%s\tok\n", $1}' Makefile
      sed -e 's/[[:space:]]*$//' -e 's/[^/]*$//' Makefile
      git --no-pager log -3 --stat -- src; git -C src status
      jq --arg p /api '.x' Makefile
      printf '%d of %s\n' 3 four
      grep -rn --include=*.c hello .
      grep -rn --include=*.md --exclude-dir=conf --text hello .
      sleep 1 & wait $!; echo "it gave $?" | tee /dev/null; xxd -ps Makefile
      grep hello src/sub docs/*.md
      rg -g '*.c' hello; rg -g '!.env' --count-matches hello; rg --files; rg --version
      find src/sub -name '*.c' -exec grep -l hello {} +
      find . -type f -name '*.md' -exec wc -l {} ';'
      find . -mtime -7 -name '*.pyc' -delete
      sed -n -e 's/[ \t]*$//' -e '/a/I,+3p' -e '$a the end' Makefile
      awk '/@app/ {printf "%s | %s\n", $1, $2} NR>50 {exit}' Makefile
      jq '{include: .include}' Makefile
      git log @{u}..HEAD --since="$when"; date -Iseconds; echo "${PIPESTATUS[0]}"
      ls -la .env*
      cat docs/*.md | wc -l; rm docs/*.md
      for f in docs/*.md; do xxd -l64 "$f"; sort "$f" > t && mv t "$f"; done
      wc -l src/sub/* src/*.c M*; cp Makefile src/sub/b.c; echo "$PWD:/x ${x}:latest" | /usr/bin/tee /dev/stderr
      rm -rf docs/old; mkdir docs/old; cat - Makefile]=]
      )
    end
  )

  it("a deny rule of any shape ignores the order of options", function()
    for rule, command in pairs {
      ["rm -rf /"] = "rm -fr /",
      ["rm -rf /*"] = "rm -fr /x",
      ["git push --force*"] = "git push origin --force",
      ["git push * --force"] = "git push --force origin",
      ["git push --force *"] = "git push -f",
      ["rm -rf *"] = "rm --force -R x",
      ["rm -rf ~"] = "rm -fr ~/",
      ["rm -rf ~/*"] = 'rm -rf "$HOME/.ssh"',
      ["cat $HOME/.ssh/*"] = "cat ~/.ssh/id",
      ["npm run deploy:*"] = "npm run deploy:prod",
    } do
      commands(agent.policy { deny = { ("Bash(%s)"):format(rule) } }, "deny", command)
    end
    commands(agent.policy { deny = { "Bash(rm -rf /)" } }, "pass", "rm -rf build")
  end)

  it("a folder that is copied or moved meets the rules with all that is in it", function()
    local policy =
      agent.policy { allow = { "Bash", "Read", "Edit(**)" }, deny = { "Edit(new/sub/**)", "Edit(docs/b.c)" } }
    commands(
      policy,
      "deny",
      [[
      cp -r src new
      cp -r src/sub/. docs
      mv src new
      mkdir -p t/sub && echo x > t/sub/f && mv t new
      mv src t && mv t new
      mkdir t; cp -r . t/all && cp -r t/all/src new
      cp -r conf/. docs]]
    )
    commands(policy, "allow", "cp -r docs new\nmkdir t && echo x > t/f && mv t new\nln -s ../Makefile docs/m")
  end)

  it("a file is written by another name than the one that is given", function()
    commands(
      agent.policy { allow = { "Bash", "Read", "Edit(**)" }, deny = { "Edit(docs/x.md)" } },
      "deny",
      [[
      git -c a.b=c -C docs rm x.md
      git rm '*.md'
      gunzip -f docs/x.md.gz
      git archive -o docs/x.md HEAD
      dd if=Makefile of=~/new]]
    )
    local confined = agent.policy.confined(root, { allow = { "Bash(cc *)", "Bash(curl *)" } })
    commands(confined, "deny", "cc -o OUT/new src/a.c")
    commands(confined, "allow", "cc -o new src/a.c\ncurl --request-target /api/users x")
  end)

  it("an allow rule is for no more than it says", function()
    local policy = agent.policy { allow = { "Read(src/*)", "Bash(grep *)", "Bash(~/bin/tool *)" } }
    commands(policy, "allow", "grep x src/a.c\n~/bin/tool x")
    commands(policy, "deny", "grep -r x src/sub\n'~'/bin/tool x\n''~/bin/tool x")
    decides(policy, "deny", "Grep", { path = "src/sub" })
    commands(agent.policy { allow = { "Read", "Edit(docs/*)", "Bash(cp *)" } }, "deny", "cp -r src/sub docs/new")
    commands(
      agent.policy { allow = { "Read", "Edit(**)", "Bash(gzip *)" }, deny = { "Read(.env)" } },
      "deny",
      "gzip -rc conf\ngzip --recursive -c conf"
    )
  end)

  it("what can only touch files is no matter for rules on commands", function()
    local policy = agent.policy { deny = { "Bash(rm *)", "Bash(git commit --no-verify *)" } }
    commands(policy, "pass", "ls | xargs wc -l\nls | xargs grep x\ngit commit -m \"$(cat <<'E'⏎A fix⏎E⏎)\"")
    commands(policy, "ask", "ls | xargs sed p\ngrep x $(ls)")
    commands(policy, "deny", "git commit \"$(cat <<'E'⏎--no-verify⏎E⏎)\"")
  end)

  it("a line that would be judged again and again is refused", function()
    local command = "true"
    for _ = 1, 10 do
      command = "cd /a||cd /b||cd /c||cd /d||cd /e; eval " .. (#command < 2000 and agent.remote.quote(command) or "x")
    end
    decides(open, "deny", "Bash", { command = command })
    commands(open, "deny", ("find a b c d e f g h -exec "):rep(12) .. "true")
    local doubling = "a=xxxxxxxx"
    for letter in ("bcdefghijklmn"):gmatch "." do
      doubling = ("%s; %s=%s"):format(doubling, letter, ("$" .. string.char(letter:byte() - 1)):rep(8))
    end
    commands(open, "deny", doubling .. '; cat "$n"')
  end)
end)

it("no option hides at the end of a long cluster, and a compressor's own suffix is not guessed", function()
  local policy = agent.policy {
    allow = { "Bash(chmod *)", "Bash(gzip *)", "Edit(**)", "Read(**)" },
    deny = { "Edit(src/a.c)" },
  }
  for _, count in ipairs { 1, 63, 5000 } do
    commands(policy, "deny", ("chmod -%sR 000 src"):format(("v"):rep(count)))
    commands(policy, "allow", ("chmod -%s 000 Makefile"):format(("v"):rep(count)))
  end
  commands(policy, "deny", "gzip -S .c src/a\ngzip -vS.c src/a\ngzip --suf=.c src/a")
  commands(policy, "allow", "gzip Makefile")
end)
