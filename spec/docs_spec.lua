-- Runs each example, and each snippet of the docs, on the real CLI.
local agent = require "luagent"
local h = require "spec.support.helpers"
local project = require "spec.support.project"

local prints = {
  streaming = "Small and quick.\nCost: $0.0008",
  session = "7, says claude-haiku",
  tools = "8 nuts.",
  structured = "cross about delivery",
  hooks = "It says [card]",
  policy = "deny: no rule allows `rm -r nothing-here`",
  deferred = "Waiting: echo deployed\nIt is deployed",
  subagents = "scout cost $0.000",
  mcp = " UTC",
  stored = "Cat names (fork) has 4 messages",
  pool = "1: one\n2: two\n3: three",
}

for name in agent.files.entries "examples/models" do
  it("examples/" .. name, function()
    local ran = h.program(
      { "--mock", h.root .. "/examples/models/" .. name, h.root .. "/examples/" .. name },
      { cwd = h.folder() }
    )
    h.contains(ran.stdout .. ran.stderr, prints[name:sub(1, -5)])
    assert.is_true(ran.ok)
  end)
end

local function sample(schema)
  local value = schema.properties and agent.json.object()
  for name, member in pairs(schema.properties or {}) do
    value[name] = sample(member)
  end
  return value
    or (schema.enum or {})[1]
    or ({ array = agent.json.array(), string = "text", boolean = true })[schema.type]
    or 1
end

local function model(request)
  local wanted = request.tools.StructuredOutput
  return wanted and { tool = "StructuredOutput", input = sample(wanted.input_schema) } or "Done."
end

local FILES = {
  ["README.md"] = "# TODO: write",
  ["Makefile"] = "test:\n\ttrue\n",
  ["reviews.csv"] = "text\ngood\n",
  ["chart.png"] = "\x89PNG\r\n\x1A\n",
  ["agent.lua"] = h.read "examples/agent.lua",
}

-- A Lua snippet whose first line is "-- NAME.lua" is saved under that name too. Shell lines that need a terminal,
-- or that build and install, have specs of their own.
for page in agent.exec({ "sh", "-c", "grep -l '^```' README.md docs/*.md" }).stdout:gmatch "[^\n]+" do
  it(page, function()
    local text, p = h.read(page), project(model, FILES)
    local redis <close> = text:find "redis://" and require "spec.support.redis"(h.folder(), h.free_port()) or nil
    local _ <close> = redis and p:start { "worker", "--queue", redis.url, "--jobs", "1" }
    local env =
      p:env { PATH = h.build .. ":" .. os.getenv "PATH", LIB = h.build .. "/lib", INCLUDE = h.build .. "/include" }
    for language, snippet in text:gmatch "\n```(%a+)\n(.-)```" do
      snippet = snippet:gsub("redis://[%w./]+", function() return redis and redis.url end)
      local name = snippet:match "^%-%- (%S+%.lua)\n" or "snippet." .. language
      p:write(name, snippet)
      local script = language == "lua" and (name:find "_spec" and "luagent test " or "luagent ") .. name
        or language == "c" and not h.sanitized and "cc snippet.c -I$INCLUDE -L$LIB -lluagent && LD_LIBRARY_PATH=$LIB ./a.out"
        or language == "sh"
          and ("\n" .. snippet):gsub("\n[^\n]*", function(line)
            if line:find "luagent worker" then return "\ntimeout --preserve-status 2 " .. line:sub(2) end
            return not (line:find "luagent " and not line:find "luagent chat" and not line:find "^\ncc ") and ""
          end)
      local ran = agent.exec(
        { "bash", "-ec", script or "" },
        { cwd = p.dir, clear_env = true, env = env, merge_stderr = true, timeout = 120 }
      )
      assert(ran.ok, snippet .. ran.stdout)
    end
  end)
end

it("each link in the docs leads somewhere", function()
  for page in agent.exec({ "find", "README.md", "docs", "-name", "*.md" }).stdout:gmatch "[^\n]+" do
    for target in h.read(page):gmatch "%]%(([%w./_-]+)[#)]" do
      assert(h.exists(agent.files.parent(page) .. "/" .. target), page .. " links to " .. target)
    end
  end
end)
