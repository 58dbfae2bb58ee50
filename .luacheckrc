std = "lua54"
max_line_length = 120
max_comment_line_length = 160
files["spec"] = { std = "+busted" }
files["lua/types"] = { ignore = { "2" }, max_line_length = false, max_comment_line_length = false }
