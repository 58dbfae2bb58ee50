-- Notes each option that a session was started with, each request that the CLI answered, and each event that reached a
-- hook. After a whole run, spec/coverage_check.lua fails if any was never used.
local path = os.getenv "SPEC_COVERAGE"
if not path then return end

local options = require "luagent.options"
local pipeline = require "luagent.guard.pipeline"
local sessions = require "luagent.session"

local noted = {}

local function note(kind, name)
  local line = kind .. " " .. name .. "\n"
  if not noted[line] then assert(io.open(path, "a")):write(line):close() end
  noted[line] = true
end

local start = sessions.start
function sessions.start(given, settings)
  local names = {}
  for name, value in pairs(given) do
    local option = options.by_name[name]
    if option and value ~= option.default then table.insert(names, name) end
  end
  local session = start(given, settings)
  for _, name in ipairs(names) do
    note("option", name)
  end
  local request = session.request
  function session.request(self, subtype, fields)
    local ok, reply = pcall(request, self, subtype, fields)
    if ok or require("luagent").is_error(reply, "protocol") then note("request", tostring(subtype)) end
    return ok and reply or error(reply, 0)
  end
  return session
end

local run = pipeline.run
function pipeline.run(stages, case)
  local session, name = case.ctx.session, case.event.hook_event_name
  local chain = session and session.guard.chains[name]
  if chain and chain.stages == stages then note("event", name) end
  return run(stages, case)
end
