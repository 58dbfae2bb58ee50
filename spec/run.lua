-- Runs each spec file in a process of its own, under each build: luagent spec/run.lua BUILD[,BUILD] [--long] [FILTER]...
local agent = require "luagent"
local files = require "luagent.system.files"
local uv = require "luv"

local root, filters, long = uv.cwd(), {}, nil
for i = 2, #arg do
  if arg[i] == "--long" then
    long = "1"
  else
    filters[#filters + 1] = arg[i]
  end
end

local function wanted(path)
  for _, filter in ipairs(filters) do
    if path:find(filter, 1, true) then return true end
  end
  return not filters[1]
end

local builds, jobs = {}, {}
for build in arg[1]:gmatch "[^,]+" do
  table.insert(builds, build)
end

-- A full run has more than one build. It also runs spec/cli on the oldest CLI that works.
local oldest_cli = os.getenv "SPEC_OLDEST_CLI"
for path in agent.exec({ "find", "spec", "-name", "*_spec.lua" }).stdout:gmatch "[^\n]+" do
  local function add(label, build, cli)
    table.insert(jobs, { label = label, build = build, cli = cli, path = path, size = uv.fs_stat(path).size })
  end
  if wanted(path) then
    for _, build in ipairs(builds) do
      add(build, build, os.getenv "LUAGENT_CLI")
    end
    if builds[2] and path:find "^spec/cli/" then add("oldest CLI", builds[1], oldest_cli) end
  end
end
table.sort(jobs, function(a, b) return a.size > b.size end)

local coverage = files.scratch_folder "coverage"
local totals = { passed = 0, failed = 0, skipped = 0 }

-- Nothing of the caller's reaches a spec, or the CLI that it starts, but these.
local function run(job)
  local home, started = files.scratch_folder "spec", agent.now()
  uv.fs_chmod(home, tonumber("755", 8))
  local env = {
    HOME = home,
    TMPDIR = home,
    LANG = "C.UTF-8",
    PATH = os.getenv "PATH",
    LUAGENT_CLI = job.cli,
    SPEC_OLDEST_CLI = oldest_cli,
    LUAGENT_CONFORMANCE = os.getenv "LUAGENT_CONFORMANCE",
    SPEC_BUILD = root .. "/" .. job.build,
    SPEC_COVERAGE = coverage .. "/used",
    SPEC_LONG = long,
    FUZZ_SECONDS = os.getenv "FUZZ_SECONDS",
  }
  local argv = {
    env.SPEC_BUILD .. "/luagent",
    "test",
    job.path,
    "--output=plainTerminal",
    "--lpath=./?.lua",
    "--no-auto-insulate",
  }
  local ok, ran = pcall(agent.exec, argv, {
    env = env,
    clear_env = true,
    merge_stderr = true,
    timeout = long and 7200 or tonumber(os.getenv "SPEC_TIMEOUT" or 900),
  })
  pcall(files.remove, home)

  local output = ok and ran.stdout or tostring(ran)
  local passed, failed, errors, skipped =
    output:match "(%d+) success%a* / (%d+) failures? / (%d+) errors? / (%d+) pending"
  local failures = math.max(tonumber(failed or 1) + tonumber(errors or 0), ok and ran.ok and 0 or 1)
  totals.passed, totals.failed = totals.passed + tonumber(passed or 0), totals.failed + failures
  totals.skipped = totals.skipped + tonumber(skipped or 0)
  print(
    ("%-4s %-10s %-44s %3s in %.1f s"):format(
      failures > 0 and "FAIL" or "ok",
      job.label,
      job.path,
      passed or 0,
      agent.now() - started
    )
  )
  if failures > 0 or long then print(output) end
  io.stdout:flush()
end

agent.map(jobs, run, { limit = math.min(#uv.cpu_info() + 1, 8) })
local ran_everything = not filters[1] and oldest_cli
if ran_everything then run { label = "all", build = builds[1], path = "spec/coverage_check.lua" } end
files.remove(coverage)
print(
  ("%d passed, %d failed%s"):format(
    totals.passed,
    totals.failed,
    totals.skipped > 0 and (", %d skipped"):format(totals.skipped) or ""
  )
)
os.exit(totals.failed == 0 and totals.passed > 0)
