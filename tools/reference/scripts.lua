-- The arguments of the bundled scripts.
local agent = require "luagent"
local args = require "luagent.kit.args"
local names = require "luagent.base.names"
local pages = require "reference.page"

return function()
  local page = pages.markdown("docs/reference/scripts.md", "The bundled scripts' arguments")
  page:add "[Bundled scripts](../scripts.md) says how each works."
  for _, name in ipairs(agent.bundled.names()) do
    local spec = agent.bundled.spec(name)
    page:add("\n## %s\n\n%s\n", name, spec.summary)
    page:header("argument", "meaning")
    for _, argument in ipairs(args.list(spec)) do
      local is_option = argument[1]:find "^%-"
      page:row(pages.code(is_option and argument[1] or names.snake(argument[1]):upper()), args.help(argument))
    end
  end
  return { page }
end
