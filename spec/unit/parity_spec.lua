-- Fails when the pinned official SDK has something that luagent neither supports nor leaves out for a reason.
local h = require "spec.support.helpers"
local names = require "luagent.base.names"
local tables = require "luagent.base.tables"

local source = h.read("tools/node_modules/@anthropic-ai/claude-agent-sdk/sdk.d.ts"):gsub("/%*.-%*/", "")

local left_out = {
  abortController = "tasks are cancelled, and streams closed",
  executable = "it names a JavaScript runtime",
  maxThinkingTokens = "deprecated for `thinking`",
  mcpServersDelivery = "they always go through initialize",
  settingsDelivery = "they always go through initialize",
  pluginDelivery = "they always go through initialize",
  sessionStoreFlush = "lines are always written as they come",
  loadTimeoutMs = "agent.timeout limits any call",
  ["system/mirror_error"] = "a failed write is raised as an error",
}

local function declaration(name)
  return assert(
    source:match("declare type " .. name .. " = [^;{]*(%b{})") or source:match("declare type " .. name .. " = (.-);"),
    name
  )
end

local function found(text, pattern)
  local list = {}
  for item in text:gmatch(pattern) do
    table.insert(list, item)
  end
  return list
end

local function assert_covered(theirs, ours, at_least)
  assert(#theirs >= at_least, "sdk.d.ts was not understood")
  assert.same({}, tables.map(theirs, function(name) return not (ours[name] or left_out[name]) and name or nil end))
end

local options, requests = require "luagent.options.definitions", require("luagent.session.requests").list
local events = require "luagent.claude.hook_events"

describe("all of the official SDK's", function()
  it("options", function()
    local ours = tables.set(tables.map(options, function(option) return option.peer or names.camel(option.name) end))
    assert_covered(found(declaration "Options", "\n    (%w+)%??:"), ours, 60)
  end)

  it("hook events", function() assert_covered(found(declaration "HookEvent", "'(%w+)'"), events, 33) end)

  it("requests", function()
    local ours = tables.merge(
      tables.set "initialize interrupt",
      require("luagent.session.handlers").handlers,
      tables.set(tables.map(requests, function(request) return request.name end))
    )
    assert_covered(
      tables.map(
        found(declaration "SDKControlRequestInner", "%w+"),
        function(name) return (assert(declaration(name):match "subtype: '(.-)'")) end
      ),
      ours,
      40
    )
  end)

  it("types of message", function()
    local theirs = tables.map(found(declaration "SDKMessage", "%w+"), function(name)
      local body = declaration(name == "SDKResultMessage" and "SDKResultSuccess" or name)
      local kind = assert(body:match "%f[%w]type: '(.-)'")
      return kind == "system" and "system/" .. body:match "subtype: '(.-)'" or kind
    end)
    assert_covered(
      theirs,
      tables.set(tables.map(dofile "tools/reference/message_list.lua", function(message) return message[1] end)),
      40
    )
  end)
end)

it("each kind of API error in the official SDK is sorted, and each field of its sandbox is taken", function()
  local scopes = require("luagent.claude.failures").SCOPE_BY_REASON
  assert_covered(found(declaration "SDKAssistantMessageError", "'([%w_]+)'"), scopes, 13)

  require "luagent.options.shapes"
  local sandbox = source:match("declare interface Settings %b{}"):match "\n    sandbox%?: (%b{})"
  local function assert_fields(body, indent, record, at_least)
    local theirs = tables.map(found(body, "\n" .. (" "):rep(indent) .. "(%w+)%?:"), names.snake)
    assert_covered(theirs, require("luagent.base.typecheck").named[record].fields, at_least)
  end
  assert_fields(sandbox, 8, "luagent.Sandbox", 15)
  assert_fields(sandbox:match "network%?: (%b{})", 12, "luagent.SandboxNetwork", 10)
  assert_fields(sandbox:match "filesystem%?: (%b{})", 12, "luagent.SandboxFiles", 5)
end)

it(
  "the generated annotations and reference pages are fresh",
  function() assert.equal("", h.program({ "tools/generate.lua", "--check" }).stderr) end
)
