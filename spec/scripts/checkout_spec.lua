-- review, fix and todos.
local h = require "spec.support.helpers"
local project = require "spec.support.project"

local ODD = 'a b/é "q"\t-x.c'

local function structured(output) return { tool = "StructuredOutput", input = output } end

local function finding(file, line, severity)
  return { file = file, line = line, severity = severity or "low", category = "bug", message = "Bad \27]0;x\7" }
end

describe("review", function()
  it("reports findings at real lines only, as text, JSON and SARIF, and fails a build", function()
    local p = project(function(request)
      if request.step == 1 then return h.bash "touch x" end
      return structured {
        findings = { finding("a.c", 2), finding(ODD, 1, "high"), finding("a.c", 99, "critical"), finding("ghost.c", 1) },
      }
    end, { ["a.c"] = "one\n" })
    p:write("a.c", "one\n++ two\n")
    p:write(ODD, "new\n")
    p:write(".env", "hunter2")
    local report = p:run { "review", "--json", "--fail-on", "critical" }
    assert.same(
      { 0, { finding(ODD, 1, "high"), finding("a.c", 2) }, 2, false, false },
      { report.code, report.json.findings, #report.json.unplaced, p:has "x", p.model:saw "hunter2" }
    )
    h.contains(
      p.model.requests[1].prompt,
      'File "a.c"\n    1  one\n    2 +++ two\n\nFile "a b/é \\"q\\"\\t-x.c"\n    1 +new'
    )

    local text = p:run { "review", "--fail-on", "high" }
    assert.equal(1, text.code)
    h.contains(text.stdout, "a.c:2: low (bug)\n  Bad \\u{1b}")
    local first = p:run({ "review", "--sarif" }).json.runs[1].results[1]
    assert.same(
      { "error", "a%20b/%C3%A9%20%22q%22%09-x.c" },
      { first.level, first.locations[1].physicalLocation.artifactLocation.uri }
    )
  end)

  it("takes what is staged, or a range, and checks lines against that version", function()
    local p = project(function() return structured { findings = { finding("a.c", 2) } } end, { ["a.c"] = "one\n" })
    p:write("a.c", "one\nSTAGED\n")
    p:git("add", ".")
    p:write("a.c", "LOOSE\n")
    assert.equal(1, #p:run({ "review", "--staged", "--json" }).json.findings)
    p:git("commit", "-m", "two")
    assert.equal(1, #p:run({ "review", "HEAD~1..HEAD", "--json" }).json.findings)
    assert.equal(1, #p:run({ "review", "HEAD^!", "--json" }).json.findings)
    assert.same({ true, false }, { p.model:saw "STAGED", p.model:saw "LOOSE" })
    p:fails(1, "does not know the range", { "review", "--", "--output=x" })
    assert.is_false(p:has "x")
  end)

  it("splits a huge diff, loses no line of it, and is not whole if a part fails", function()
    local p = project(
      function(request)
        return request.prompt:find "line 9000\n" and { status = 400 }
          or structured { findings = require("luagent").json.array() }
      end
    )
    local lines = {}
    for i = 1, 20000 do
      lines[i] = "line " .. i
    end
    p:write("big.txt", table.concat(lines, "\n") .. "\n")
    p:fails(1, "over 100 KB", { "review", "--max-size", "100" })
    assert.equal(0, #p.model.requests)
    p:fails(1, "not whole", { "review", "--jobs", "2" })
    local seen = {}
    for _, request in ipairs(p.model.requests) do
      h.contains(request.prompt, 'File "big.txt"')
      for number in request.prompt:gmatch "(%d+) %+line %1\n" do
        seen[tonumber(number)] = true
      end
    end
    assert.same({ 20000, true }, { #seen, #p.model.requests > 3 })
  end)

  it("keeps a tracked .env back, counts a finding on a deleted file, and names what it cannot show", function()
    local p = project(
      { structured { findings = { finding("gone.c", 7, "high") } } },
      { [".env"] = "hunter2\n", ["gone.c"] = "x\n", ["a.bin"] = "\0" }
    )
    p:write(".env", "hunter2\nmore\n")
    p:write("a.bin", "\0\0")
    p:git("rm", "gone.c")
    local ran = p:fails(1, "Not reviewed: .env may hold keys", { "review", "--fail-on", "high" })
    h.contains(ran.stderr, "Not reviewed: Binary files")
    h.contains(ran.stdout, "gone.c:1: high")
    assert.is_false(p.model:saw "hunter2")
  end)

  it("counts a finding on lines that are gone, and names or shows all that is untracked", function()
    local p = project({ structured { findings = { finding("a.c", 2, "high") } } }, { ["a.c"] = "one\ntwo\n" })
    p:write("a.c", "")
    p:write("new.c", "UNTRACKED\n" .. ("x"):rep(70000) .. "\n")
    p:write(".env.staging", "hunter2")
    p:git("init", "inner")
    local ran = p:fails(1, "Not reviewed: inner/ is another repository", { "review", "HEAD", "--fail-on", "high" })
    h.contains(ran.stdout, "a.c:1: high")
    h.contains(ran.stderr, "60 KB of a line of new.c")
    assert.same({ true, false }, { p.model:saw "UNTRACKED", p.model:saw "hunter2" })
  end)

  it("needs a repository, and asks nothing about an empty diff", function()
    project(nil, nil, true):fails(1, "not a git repository", { "review" })
    assert.same({}, project():fails(0, "nothing to review", { "review", "--json" }).json.findings)
  end)
end)

describe("fix", function()
  local CHECK = { "fix", "--json", "--", "sh", "-c", "cat n.txt; grep -q good n.txt" }
  local function edit(from, to)
    return { tool = "Edit", input = { file_path = "n.txt", old_string = from, new_string = to } }
  end
  local function write(path) return { tool = "Write", input = { file_path = path, content = "x" } } end

  it("goes on until the command passes, inside the project, and can take back its edits alone", function()
    local outside = h.folder() .. "/x"
    local p = project({
      { tools = { edit("bad", "poor"), write "new/deep/made.txt", write(outside) } },
      "It passes now.",
      edit("poor", "good"),
      "done",
    }, { ["n.txt"] = "old\n" })
    p:write("n.txt", "bad\n1\n2\n3\nmine before\n")
    local report = p:run(CHECK).json
    assert.same({ true, 2, false }, { report.passed, report.rounds, h.exists(outside) })
    p:write("n.txt", p:read "n.txt" .. "mine after\n")
    assert.is_true(p:run({ "fix", "--undo" }).ok)
    assert.same({ "bad\n1\n2\n3\nmine before\nmine after\n", false }, { p:read "n.txt", p:has "new" })
    p:fails(1, "nothing to undo", { "fix", "--undo" })
  end)

  it("leaves alone lines that the user has changed since", function()
    local p = project({ edit("bad", "good"), edit("end", "END"), "done" }, { ["n.txt"] = "bad\n1\n2\n3\nend\n" }, true)
    p:run(CHECK)
    p:write("n.txt", "good, and mine\n1\n2\n3\nEND\n")
    p:fails(1, "left alone", { "fix", "--undo" })
    assert.equal("good, and mine\n1\n2\n3\nEND\n", p:read "n.txt")
  end)

  it("has nothing to take back from a file that the user has restored", function()
    local p = project({ edit("bad", "poor"), edit("poor", "good"), "done" }, { ["n.txt"] = "bad\n" })
    p:run(CHECK)
    p:git("checkout", "n.txt")
    assert.same({ true, "bad\n" }, { p:run({ "fix", "--undo" }).ok, p:read "n.txt" })
  end)

  it("leaves alone a folder that the user has put in place of a file of its own", function()
    local p = project({ write "config", edit("bad", "good"), "done" }, { ["n.txt"] = "bad\n" })
    p:run(CHECK)
    os.remove(p.dir .. "/config")
    p:write("config/mine", "kept")
    p:fails(1, "left alone", { "fix", "--undo" })
    assert.equal("kept", p:read "config/mine")
  end)

  it("does not run beside another in the same project", function()
    local p = project()
    local first = p:start { "fix", "--", "sh", "-c", "touch begun; while [ ! -e end ]; do sleep 0.05; done" }
    h.eventually(function() return p:has "begun" end)
    p:fails(1, "another `luagent fix`", { "fix", "--undo" })
    p:write("end", "")
    assert.is_true(first:await().ok)
  end)

  it("believes the exit status, not the model", function()
    local stalled = project({ "All fixed!" }, { ["n.txt"] = "bad" }):run(CHECK)
    assert.same({ 1, false, "stalled" }, { stalled.code, stalled.json.passed, stalled.json.stopped })
    local tired = project({ edit("bad", "poor"), "done" }, { ["n.txt"] = "bad" }):run {
      "fix",
      "--rounds",
      "1",
      table.unpack(CHECK, 2),
    }
    assert.equal("out of rounds", tired.json.stopped)
    assert.equal(0, project():run({ "fix", "--json", "--", "true" }).json.rounds)
    project():fails(1, "not on PATH", { "fix", "--", "no-such-program" })
  end)
end)

it("todos finds comments, with or without git, and ranks them", function()
  local contents = {
    ["a.c"] = "// TODO: tidy\nint TODO;\n",
    [ODD] = "x\r\n# FIXME leaks\r\n",
    [".env"] = "K=1 # TODO rotate",
    [".gitignore"] = "built\n",
    built = "// TODO no",
  }
  local p = project({
    structured {
      todos = {
        { id = 2, priority = 4, reason = "r" },
        { id = 1, priority = 1, reason = "leak" },
        { id = 77, priority = 1, reason = "" },
      },
    },
  }, contents)
  assert.same({
    { file = ODD, line = 2, text = "# FIXME leaks", priority = 1, reason = "leak" },
    { file = "a.c", line = 1, text = "// TODO: tidy", priority = 4, reason = "r" },
  }, p:run({ "todos", "--json" }).json)
  assert.equal(2, #project(nil, contents, true):run({ "todos", "--no-rank", "--json" }).json)
  project():fails(0, "There are none", { "todos" })
  project():fails(1, "there is no nope", { "todos", "nope" })
  local odd = project(nil, { a = "/*\n TODO: x\n*/\n# caf\xE9 TODO\n" })
  assert.equal(2, #odd:run({ "todos", "--no-rank", "--json" }, { env = { LANG = "C.UTF-8" } }).json)
end)
