-- Commands of everyday development, each group with the rules that one would write for it. ⏎ is a newline.
local function allow(programs, ...)
  local rules = { ... }
  for program in programs:gmatch "%s*([^,]+)" do
    table.insert(rules, ("Bash(%s *)"):format(program))
  end
  return rules
end

return {
  {
    allow = allow "git status, git diff, git log, git show, git add, git commit, git checkout, git stash, git branch, git fetch, git rebase, git blame, gh pr, head, cat, wc",
    commands = [[
      git status
      git status --short --branch
      git diff
      git diff --stat HEAD~3..HEAD -- src/
      git diff main...HEAD | head -200
      git log --oneline -n 20
      git log --pretty=format:'%h %an %s' --since="2 weeks ago"
      git log -S'needle' -- '*.c'
      git show HEAD:src/a.c | wc -l
      git show stash@{0}
      git add -A && git commit -m "Fix the parser's (rare) crash; add a test"
      git commit -m "$(cat <<'EOF'⏎Add a flag⏎⏎It's needed for `make` (and $HOME).⏎EOF⏎)"
      git checkout -b feature/x 2>&1
      git stash && git checkout main && git stash pop
      git branch --show-current
      git fetch origin && git rebase origin/main
      git blame -L 10,20 src/a.c
      GIT_PAGER=cat git log -1
      gh pr view 12 --json title,body --jq '.title'
      gh pr create --title "Add x" --body "$(cat docs/x.md)"
    ]],
  },
  {
    allow = allow "npm test, npm run, npm ci, npm install, npx tsc, npx eslint, npx prettier, node, yarn, pnpm, tail, head, grep",
    commands = [[
      npm test
      npm test -- --grep "parses a list"
      npm run build 2>&1 | tail -20
      npm ci && npm run lint
      npm install --save-dev @types/node@^20
      CI=true npm test
      NODE_ENV=production npm run build
      cd src && npm test
      npx tsc --noEmit
      npx eslint 'src/**/*.ts' --fix
      npx prettier --check .
      node -e 'console.log(1 + 1)'
      timeout 60 npm test
      npm run dev > /dev/null 2>&1 &
      yarn test --watchAll=false || true
      pnpm -r build | grep -i error
    ]],
  },
  {
    allow = allow "pytest, python3, ruff, mypy, pip install, uv run, cargo, go, tail, grep, source .venv/bin/activate",
    commands = [[
      pytest
      pytest -x -q tests/test_a.py::test_b
      pytest -k "not slow and parser" 2>&1 | tail -n 30
      python3 -m pytest --maxfail=1
      python3 -c "import sys; print(sys.version)"
      python3 - <<'PY'⏎print("a" > "b")⏎PY
      PYTHONUNBUFFERED=1 python3 manage.py migrate
      source .venv/bin/activate && pytest
      ruff check . && ruff format --check .
      mypy src/
      pip install -e '.[dev]'
      uv run pytest
      cargo build --release
      RUST_BACKTRACE=1 cargo test -- --nocapture
      cargo clippy --all-targets -- -D warnings
      cargo test 2>&1 | grep -E '^(test result|error)'
      go test ./...
      go vet ./... && go build -o /dev/null ./cmd/x
      CGO_ENABLED=0 GOOS=linux go build
    ]],
  },
  {
    allow = allow(
      "make, cmake, ctest, gcc, nproc, ./build/app, echo, tee, docker ps, docker compose, curl, jq, sleep, kubectl get",
      "Edit"
    ),
    commands = [[
      make
      make -j"$(nproc)" all
      make -j$(nproc) test 2>&1 | tee build.log
      make clean; make
      make -C src CFLAGS='-O2 -g'
      time make
      cmake -B build -DCMAKE_BUILD_TYPE=Debug && cmake --build build
      (cd src && ctest --output-on-failure)
      gcc -Wall -o app src/*.c \⏎  -lm
      ./build/app --help; echo "exit: $?"
      make || { echo failed >&2; exit 1; }
      set -euo pipefail⏎make⏎make install
      docker ps --format '{{.Names}}'
      docker compose up -d && sleep 5
      curl -s http://localhost:3000/health | jq .status
      curl -sS -X POST -H 'Content-Type: application/json' -d '{"a":1,"b":2}' localhost:8080/x
      kubectl get pods -o jsonpath='{.items[*].metadata.name}'
    ]],
  },
  {
    allow = allow(
      "ls, cat, head, tail, wc, grep, rg, find, sort, uniq, cut, tr, sed, awk, diff, echo, printf, pwd, which, du, tree, jq, mkdir, touch, cp, mv, rm, chmod, tar, date",
      "Read",
      "Edit(**)"
    ),
    commands = [=[
      ls -la
      ls src/*.c 2>/dev/null
      pwd && ls
      cat Makefile | head -50
      tail -n +5 src/a.c
      wc -l src/*.c | sort -n
      grep -rn "TODO" src/sub --include='*.c'
      grep -E '^\s*(int|void) ' src/a.c
      rg -n 'fn \w+\(' -g '!target' src/sub
      find . -name '*.c' -not -path './node_modules/*'
      find src -type f \( -name '*.c' -o -name '*.h' \) | wc -l
      find . -name '*.orig' -delete
      cut -d, -f2 docs/x.md | sort | uniq -c | sort -rn | head
      echo "$PATH" | tr ':' '\n'
      sed -n '10,20p' src/a.c
      sed -i 's/old_name/new_name/g' src/a.c
      sed -e '/^#/d' -e 's|a/b|c|' Makefile
      awk -F: '$3 > 5 { print $1 }' docs/x.md
      diff <(sort src/a.c) <(sort src/sub/b.c)
      which gcc || echo "no gcc"
      command -v node >/dev/null && echo yes
      du -sh * | sort -h
      tree -L 2 -I node_modules
      jq -r '.scripts | keys[]' package.json
      mkdir -p src/{core,util} && touch src/core/{a,b}.c
      cp Makefile Makefile.bak
      mv src/a.c src/main.c
      rm -rf build dist
      chmod +x src/a.c
      tar czf out.tgz docs
      echo 'build/' >> .gitignore
      printf '%s\n' a b > list.txt
      cat > notes.md <<'EOF'⏎# Notes $(not run)⏎EOF
      cat <<EOF > stamp⏎built $(date +%F)⏎EOF
      [ -f Makefile ] && echo yes || echo no
      if [[ -d src && -n "$CI" ]]; then ls src; else echo none; fi
      for name in a b c; do echo "$name"; done
      while IFS= read -r line; do echo "> $line"; done < Makefile
      echo $((6 * 7)) "${HOME:-/root}"
    ]=],
  },
}
