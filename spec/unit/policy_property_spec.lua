-- Builds commands from the grammar, and runs those that the policy approves in real bash and zsh, among stub programs.
local agent = require "luagent"
local files = require "luagent.system.files"
local h = require "spec.support.helpers"

local ROUNDS = os.getenv "SPEC_LONG" and 200000 or h.sanitized and 400 or 3000

-- %c is a command, %w a word, %f a file, %p a program. The first few of each end the recursion.
local grammar = {
  c = {
    "%p",
    "%p %w",
    "%p %w %w",
    "%c; %c",
    "%c && %c",
    "%c || %c",
    "%c | %c",
    "%c\n%c",
    "%c & wait",
    "(%c)",
    "{ %c; }",
    "! %c",
    "%c > %f",
    "%c >> %f",
    "%c 2>%f",
    "%c &>%f",
    "%c >&%f",
    "%c <>%f",
    "%c >|%f",
    "%c 2>&1",
    "%c <<< %w",
    "%c <<E\n%w\nE\n%c",
    "%c <<'E'\n%c\nE\n",
    "%c <<-E\n\t%c\n\tE\n",
    "%c # %c\n%c",
    "%c #%w",
    "%c \\\n%w",
    "v=%w %c",
    "v=%w; %c",
    "v=%p; $v",
    "v=%f; %c; touch $v",
    'v=%f && %c && tee "$v"',
    'for v in %f %f; do %c; touch "$v"; done',
    "for v in %p %p; do %c; $v; done",
    "find %f %w -exec touch {} +",
    "find %f -type f -exec tee {} \\;",
    "cp -r %f %f",
    "'v'=%f; touch $v%f",
    "cd free && %c & touch kept; wait",
    "cd %f; %c",
    "cd %f && %c",
    "(cd %f); %c",
    "cd %f | %c",
    "env %c",
    "env v=1 %c",
    "timeout 5 %c",
    "nice -n 1 %c",
    "command %c",
    "time %c",
    "exec %c",
    "sh -c '%c'",
    'bash -c "%c"',
    "eval %c",
    "eval '%c'",
    "good | xargs %c",
    "good | xargs -I{} %c {}",
    "find . -maxdepth 0 -exec %c \\;",
    "find . -maxdepth 0 %w",
    "if %c; then %c; else %c; fi",
    "for v in %w %w; do %c; done",
    "case %w in a) %c;; *) %c;; esac",
    "[[ %w == %w ]]",
    "[ %w %w ]",
    "f() { %c; }; f",
    "export v=%w; %c",
    "touch %f",
    "tee %f",
    "cp free/a %f",
    "sort -o %f free/a",
    "sed %w free/a",
  },
  w = {
    "a",
    "-x",
    "%f",
    "%p",
    "'%c'",
    '"%w"',
    "%w%w",
    "$(%c)",
    '"$(%c)"',
    "`%c`",
    "<(%c)",
    "$v",
    '"$v"',
    "${v:-%w}",
    "${v#%w}",
    "$((1+%w))",
    "$?%w",
    "$!%w",
    "%w:h",
    "%wé",
    "{%w,%w}",
    "\\%w",
    "$'%w'",
    "*",
    "\\;",
    "\\'",
    "'",
    '"',
    "#",
    "\\",
    "-fprint %f",
    "-exec",
    "'w %f'",
    "-v",
    "'a[$(bad)]'",
    "$",
    "}",
    ")",
  },
  f = {
    "free/a",
    "free/a",
    "free/b",
    "kept",
    "free",
    "free/../kept",
    "free/link",
    "..",
    "a",
    "/dev/null",
    "%f%w",
    "{free/a,kept}",
    "k*",
    "$v",
    '"$PWD"/%f',
    "~/%f",
    "*/%f",
    "$v%f",
    "'%f'",
  },
  p = { "good", "good", "good", "good", "bad", "g'oo'd", "b\\ad", '"%p"', "./free/../bin/%p", "{%p,%p}" },
}

local function build(symbol, depth)
  local forms = grammar[symbol]
  local form = forms[math.random(depth <= 0 and 3 or #forms)]
  return (
    form:gsub(
      "%%(%a)",
      function(inner) return build(inner, inner == "p" and math.random(0, 1) or depth - math.random(2)) end
    )
  )
end

it("nothing that a policy approves runs a program, or writes a file, that it did not allow", function()
  math.randomseed(20270103)
  local log = h.folder() .. "/log"
  local top = h.folder {
    ["work/bin/good"] = ("#!/bin/sh\necho good >> %s\necho kept\n"):format(log),
    ["work/bin/bad"] = ("#!/bin/sh\necho bad >> %s\n"):format(log),
    ["work/kept"] = "kept",
  }
  local cwd = top .. "/work"
  assert(agent.exec({ "chmod", "+x", "bin/good", "bin/bad" }, { cwd = cwd }).ok)
  local policy = agent.policy {
    allow = {
      "Bash(good *)",
      "Bash(find *)",
      "Bash(touch *)",
      "Bash(tee *)",
      "Bash(cp *)",
      "Bash(sort *)",
      "Bash(sed *)",
      "Edit(free/**)",
    },
  }
  local function state()
    return agent.exec({ "find", top, "-path", cwd .. "/free", "-prune", "-o", "-type", "f", "-printf", "%p %s %T@\n" }).stdout
  end
  local function reset()
    files.remove(cwd .. "/free")
    h.write(cwd .. "/free/a", "a\n")
    require("luv").fs_symlink("../kept", cwd .. "/free/link")
    h.write(log, "")
  end

  reset()
  local before, approved, ran, seen = state(), 0, 0, {}
  for _ = 1, ROUNDS do
    local command = build("c", math.random(1, 5))
    if not seen[command] and policy:check("Bash", { command = command }, { cwd = cwd }) == "allow" then
      seen[command], approved = true, approved + 1
      for _, shell in ipairs { "bash", "zsh" } do
        -- cat ends only when all that the command started has.
        agent.exec({ "bash", "-c", '$1 -c "$0" 9>&1 | cat', command, shell }, {
          cwd = cwd,
          clear_env = true,
          env = { PATH = cwd .. "/bin:/usr/bin:/bin", HOME = cwd, LANG = "C.UTF-8" },
          timeout = 20,
        })
        assert(not h.read(log):find "bad", shell .. " ran `bad`: " .. command)
        assert(state() == before, shell .. " wrote a file: " .. command)
        ran = ran + (shell == "bash" and h.read(log):find "good" and 1 or 0)
        reset()
      end
    end
  end
  print(("%d commands, %d different ones approved, %d of which ran a stub"):format(ROUNDS, approved, ran))
  assert.is_true(ran > ROUNDS / 20)
end)
