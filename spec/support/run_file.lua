-- busted, inside luagent: so a sanitized build checks every spec.
table.insert(arg, "--output=plainTerminal")
table.insert(arg, "--no-auto-insulate")
table.insert(arg, "--lpath=./?.lua")
require "busted.runner" { standalone = false }
