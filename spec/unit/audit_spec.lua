local agent = require "luagent"
local h = require "spec.support.helpers"

local function record(audit, size) audit:ran { tool_use_id = ("x"):rep(size or 1) } end

describe("an audit log", function()
  it("is made again, private, when it has been rotated or deleted", function()
    local path = h.folder() .. "/audit"
    local audit = require("luagent.guard.audit").open(path)
    record(audit)
    os.rename(path, path .. ".1")
    record(audit)
    os.remove(path)
    record(audit)
    assert.same({ 1, 1 }, { select(2, h.read(path):gsub("\n", "")), select(2, h.read(path .. ".1"):gsub("\n", "")) })
    assert.equal(tonumber("600", 8), require("luv").fs_stat(path).mode & 511)
  end)

  it("has one line for each large record of several processes", function()
    local path = h.folder() .. "/audit"
    local code = [[local audit = require("luagent.guard.audit").open(...)
      for _ = 1, 150 do audit:ran { tool_use_id = ("x"):rep(100000) } end]]
    agent.map({ 1, 2, 3, 4 }, function() assert(h.program({ "-e", code, path }).ok) end)
    local count = 0
    for line in io.lines(path) do
      count = count + 1
      assert.equal("after", agent.json.decode(line).event)
    end
    assert.equal(600, count)
  end)
end)
