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
  ["README.md"] = "# TODO: write\n",
  ["Makefile"] = "test:\n\ttrue\n",
  ["reviews.csv"] = "text\ngood\n",
  ["chart.png"] = "\x89PNG\r\n\x1A\n",
  ["agent.lua"] = h.read "examples/agent.lua",
}

-- The snippets of a page. Around one there may be:
--   <!-- model: REPLIES -->   before it: the model's replies, as the items of a Lua list
--   a `text` block            after it: all that it prints on stdout
--   <!-- prints: A | B -->    after it: parts of what it prints, where the whole is long or varies
-- A Lua snippet whose first line is "-- NAME.lua" is only saved under that name, for a later one to use.
local function snippets_of(text)
  local snippets = {}
  for start, language, code, after in text:gmatch "\n()```(%a+)\n(.-)```()" do
    local before, following = text:sub(1, start - 1), text:sub(after)
    local last_comment = before:match "^.*(<!%-%-.-%-%->\n)$" or ""
    table.insert(snippets, {
      language = language,
      code = code,
      file = code:match "^%-%- (%S+%.lua)\n",
      replies = last_comment:match "^<!%-%- model: (.-) %-%->\n$",
      output = following:match "^\n\n```text\n(.-)```",
      parts = following:match "^\n<!%-%- prints: (.-) %-%->",
    })
  end
  return snippets
end

-- Lines that need a terminal, or that build and install, have specs of their own.
local function runnable_lines(code)
  local lines = {}
  for line in code:gmatch "[^\n]+" do
    if line:find "luagent worker" then
      table.insert(lines, "timeout --preserve-status 2 " .. line)
    elseif line:find "luagent " and not line:find "luagent chat" and not line:find "^%./dev" then
      table.insert(lines, line)
    end
  end
  return lines[1] and table.concat(lines, "\n")
end

local function command_for(snippet)
  if snippet.language == "lua" and not snippet.file then return "luagent snippet.lua" end
  if snippet.language == "sh" then return runnable_lines(snippet.code) end
  if snippet.language == "c" and not h.sanitized then
    return "cc snippet.c -I$INCLUDE -L$LIB -lluagent && LD_LIBRARY_PATH=$LIB ./a.out"
  end
end

local function check_output(snippet, ran)
  local shown = snippet.code .. "\n" .. ran.stdout .. ran.stderr
  assert(ran.ok, shown)
  if not snippet.parts then return assert(ran.stdout == (snippet.output or ""), shown) end
  for part in (snippet.parts .. " | "):gmatch "(.-) | " do
    h.contains(ran.stdout .. ran.stderr, part)
  end
end

for page in agent.exec({ "sh", "-c", "grep -l '^```' README.md docs/*.md" }).stdout:gmatch "[^\n]+" do
  it(page, function()
    local text, replies = h.read(page), {}
    local p = project(function(request) return table.remove(replies, 1) or model(request) end, FILES)
    local redis <close> = text:find "redis://" and require "spec.support.redis"(h.folder(), h.free_port()) or nil
    local _ <close> = redis and p:start { "worker", "--queue", redis.url, "--jobs", "1" }
    local env =
      p:env { PATH = h.build .. ":" .. os.getenv "PATH", LIB = h.build .. "/lib", INCLUDE = h.build .. "/include" }
    for _, snippet in ipairs(snippets_of(text)) do
      local code = snippet.code:gsub("redis://[%w./]+", function() return redis and redis.url end)
      snippet.code = code
      p:write(snippet.file or "snippet." .. snippet.language, code)
      replies = assert(load("return {" .. (snippet.replies or "") .. "}"))()
      local command = command_for(snippet)
      local settings = { cwd = p.dir, clear_env = true, env = env, timeout = 120 }
      if command then check_output(snippet, agent.exec({ "bash", "-ec", command }, settings)) end
      assert(not replies[1], "a reply is left over for " .. code)
    end
  end)
end

it("the README shows what the demo prints", function()
  local ran = h.program { "--mock", h.root .. "/examples/demo.model.lua", h.root .. "/examples/demo.lua" }
  h.contains(h.read "README.md", "```text\n" .. ran.stdout:gsub(" +\n", "\n") .. "```")
end)

local PAGES = {}
for page in agent.exec({ "find", "README.md", "CHANGELOG.md", "docs", "-name", "*.md" }).stdout:gmatch "[^\n]+" do
  table.insert(PAGES, page)
end

local function has_heading(page, anchor)
  for heading in ("\n" .. h.read(page)):gmatch "\n#+ ([^\n]+)" do
    if heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-") == anchor then return true end
  end
  return false
end

it("each link in the docs leads somewhere", function()
  for _, page in ipairs(PAGES) do
    for file, anchor in h.read(page):gmatch "%]%(([%w./_-]*)#?([%w_-]*)%)" do
      local target = file == "" and page or agent.files.parent(page) .. "/" .. file
      assert(h.exists(target), page .. " links to " .. file)
      assert(anchor == "" or has_heading(target, anchor), ("%s links to %s#%s"):format(page, file, anchor))
    end
  end
end)

describe("the API reference", function()
  local modules =
    { agent = agent, ui = require "luagent.ui", testing = require "luagent.testing", mock = require "luagent.mock" }
  local documented = {}
  for name in h.read("docs/reference/api.md"):gmatch "\n### `([%w_.]+)" do
    documented[name] = true
  end

  it("has exactly what the public modules export", function()
    local exported = {}
    for _, export in ipairs(require("luagent.base.exports").lists[agent]) do
      local name, value = "agent." .. export[1], agent[export[1]]
      assert.is_not_nil(value, name)
      if not export.only or export.call then exported[name] = true end
      for member in pairs(export.only and value or {}) do
        exported[name .. "." .. member] = true
      end
    end
    for _, module in ipairs { "ui", "testing", "mock" } do
      for member in pairs(modules[module]) do
        exported[module .. "." .. member] = true
      end
    end
    assert.same(exported, documented)
  end)

  it("has each name that a bundled script or an example uses", function()
    local PREFIXES =
      { agent = "agent", ui = "ui", files = "agent.files", project = "agent.project", S = "agent.schema" }
    for path in agent.exec({ "find", "scripts", "examples", "-name", "*.lua" }).stdout:gmatch "[^\n]+" do
      local code = h.read(path):gsub("%-%-[^\n]*", ""):gsub('"[^"\n]*"', '""')
      for variable, members in code:gmatch "[^%w_.:/](%a+)(%.[%w_.]*[%w_])" do
        local name = PREFIXES[variable] and PREFIXES[variable] .. members
        local is_namespace = variable == "agent" and type(agent[members:sub(2)]) == "table"
        local is_file_name = members == ".lua"
        assert(not name or documented[name] or is_namespace or is_file_name, ("%s uses %s"):format(path, name))
      end
    end
  end)
end)
