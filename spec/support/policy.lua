-- A project with links that lead out of it, and ways to assert what a policy says there.
local agent = require "luagent"
local h = require "spec.support.helpers"
local uv = require "luv"

local outside = h.folder { ["secret.txt"] = "", [".env"] = "" }
local root = h.folder {
  [".env"] = "",
  ["src/a.c"] = "",
  ["src/sub/b.c"] = "",
  ["docs/x.md"] = "",
  ["conf/.env"] = "",
  ["Makefile"] = "",
}
uv.fs_symlink(outside, root .. "/src/out")
uv.fs_symlink(root .. "/.env", root .. "/docs/innocent")
uv.fs_symlink(outside .. "/new.txt", root .. "/src/dangling")
uv.fs_symlink("loop", root .. "/src/loop")

local function decides(policy, expected, tool, input)
  local decision, reason = policy:check(tool, input, { cwd = root, home = outside })
  assert(
    decision == expected,
    ("%s %s: wanted %s, got %s (%s)"):format(tool, agent.json.encode(input), expected, decision, reason)
  )
  return reason
end

-- One command a line; ⏎ stands for a newline inside one.
local function commands(policy, expected, lines)
  for line in lines:gmatch "%s*([^\n]*%S)" do
    decides(policy, expected, "Bash", { command = line:gsub("⏎", "\n"):gsub("OUT", outside) })
  end
end

return { root = root, outside = outside, decides = decides, commands = commands }
