-- Writes the annotations and the reference pages that come from the source. With --check, fails if any is stale.
local agent = require "luagent"
local core = require "luagent.core"

-- Each module of reference/ is a function that returns pages. The last reads the annotations that the others write.
local PARTS = { "options", "requests", "hooks", "messages", "scripts", "exports", "api" }

-- Records are declared by the modules that check them.
for _, name in ipairs(core.file()) do
  if name:find "^luagent%." then require(name) end
end

for _, part in ipairs(PARTS) do
  local make_pages = require("reference." .. part)
  for _, page in ipairs(make_pages()) do
    if arg[1] ~= "--check" then agent.files.write(page.path, page:text()) end
    assert(agent.files.read(page.path) == page:text(), page.path .. " is stale: run ./dev docs")
  end
end
