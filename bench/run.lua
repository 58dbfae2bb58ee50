-- ./dev bench [NAME]...: prints the tables of docs/performance.md.
local benchmarks = require "peers"
benchmarks.sizes = require "sizes"

print "| measure | peer | luagent | ratio |\n| --- | --- | --- | --- |"
for _, name in
  ipairs(
    arg[1] and arg or { "batch", "warm", "cold", "start", "stream", "callbacks", "list", "hook", "workers", "sizes" }
  )
do
  assert(benchmarks[name], "there is no benchmark " .. name)()
end
