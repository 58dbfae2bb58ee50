std = "lua54"
max_line_length = false -- stylua wraps code, and cannot wrap a long string
files["spec"] = { std = "+busted" }
files["lua/types"] = { ignore = { "2" } }
