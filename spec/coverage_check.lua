-- Run by spec/run.lua after all the specs, with what spec/support/coverage.lua has noted of them.
local agent = require "luagent"
local tables = require "luagent.base.tables"

local used = agent.files.read(os.getenv "SPEC_COVERAGE")

local function unused(kind, names)
  return tables.map(
    names,
    function(name) return not used:find(("%s %s\n"):format(kind, name), 1, true) and name or nil end
  )
end

local function names_of(list)
  return tables.map(list, function(each) return each.name end)
end

it(
  "each option was given to a session",
  function() assert.same({}, unused("option", names_of(require "luagent.options.definitions"))) end
)

it(
  "each request was answered by a CLI",
  function() assert.same({}, unused("request", names_of(require("luagent.session.requests").list))) end
)

it(
  "each hook event reached a hook",
  function() assert.same({}, unused("event", tables.keys(require "luagent.claude.hook_events"))) end
)
