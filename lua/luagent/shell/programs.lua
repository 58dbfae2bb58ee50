--- What is known about common programs: which files they read and write, and which options make them do more.
local tables = require "luagent.tables"
local words = require "luagent.shell.words"

local M = {}

---@class luagent.Program
---@field operands? "read"|"write"|"none" What it does to the files that it is given; unset if they may not be files.
---@field valued? string Its options that take a value, which is not an operand.
---@field skips? string The first operand is not a file, unless it has one of these options.
---@field last? boolean It writes its last operand, and reads the others.
---@field recursive? string|true The options with which it goes into folders.
---@field output? string Options whose value is a file that it writes.
---@field in_place? string Options with which it writes its operands.
---@field risky? string Options with which it runs something, or touches files that are not named.
---@field script? fun(text: string): boolean Whether its first operand, or an -e, is a script that only prints.

---@type table<string, luagent.Program>
local programs = {}

---@param names string
---@param program luagent.Program
local function define(names, program)
  for name in names:gmatch "%S+" do
    programs[name] = program
  end
end

---@param script string
---@return boolean
local function sed_only_prints(script)
  local at = 1
  local function skip(pattern)
    local _, stop = script:find(pattern, at)
    at = stop and stop + 1 or at
    return stop ~= nil
  end
  local function delimited(mark)
    while not skip("^%" .. mark) do
      -- sed does not end a regular expression inside brackets.
      if not (skip "^\\[^\n]" or skip("^%[%^?[^]\n\\[%" .. mark .. "]+%]") or skip "^[^\n\\[]") then return false end
    end
    return true
  end
  while skip "^[%s;{}!,$%d]*" and at <= #script do
    local mark = script:match("^s([/|#,:@])", at)
    if mark then
      at = at + 2
      if not (delimited(mark) and delimited(mark) and skip "^[gpiI%d]*") then return false end
    elseif not (skip "^[pdqnN=]" or skip "^/" and delimited "/") then
      return false
    end
  end
  return true
end

local function awk_only_prints(script)
  return not (
    script:find "system"
    or script:find "getline"
    or script:find "ARG[VC]"
    or script:find "[@\\]%s*[\n%a]%a"
    or script:find "SYMTAB"
    or script:gsub("||", ""):find "|"
    or script:find(">", script:find "print" or #script + 1, true)
  )
end

define(
  "echo printf tr seq sleep basename dirname which type whoami id uname pwd expr yes kill nproc",
  { operands = "none" }
)
define(
  "cat tac nl od hexdump strings cmp comm paste rev stat readlink realpath base64 column fold ls df",
  { operands = "read" }
)
define("md5sum sha1sum sha256sum sha512sum cksum", { operands = "read" })
define("wc du", { operands = "read", risky = "--files0-from" })
define("head tail", { operands = "read", valued = "-n -c" })
define("cut", { operands = "read", valued = "-d -f -c -b" })
define("file", { operands = "read", risky = "-C --compile -f --files-from" })
define("date", { valued = "-d", risky = "-s --set" })
define("tree", { operands = "read", valued = "-L -I -P", output = "-o", risky = "-R" })
define("diff", { operands = "read", valued = "-U", recursive = true })
define("jq", { operands = "read", skips = "-f --from-file" })
define("sort", {
  operands = "read",
  valued = "-k -t",
  output = "-o --output",
  risky = "--compress-program --files0-from -T --temporary-directory",
})
define("uniq xxd", { operands = "read", valued = "-f -s -w -l", last = true })
define("grep egrep fgrep", {
  operands = "read",
  valued = "-e -A -B -C -m --regexp",
  skips = "-e -f --regexp --file",
  recursive = "-r -R -d --recursive --dereference-recursive --directories",
})
define("rg", {
  operands = "read",
  valued = "-e -A -B -C -m -g -t -T --regexp --glob --type",
  skips = "-e -f --regexp --file --files",
  recursive = true,
  risky = "--pre --hostname-bin -z --search-zip",
})
define("sed", {
  operands = "read",
  valued = "-e --expression",
  skips = "-e --expression",
  in_place = "-i --in-place",
  risky = "-f --file",
  script = sed_only_prints,
})
define("awk gawk mawk", {
  operands = "read",
  valued = "-F -v",
  skips = "",
  script = awk_only_prints,
  risky = "-f -e -i -l -E -W -d -D -o -p --file --source --include --load --exec --dump-variables --debug --pretty-print --profile",
})
define("touch tee rmdir unlink shred", { operands = "write" })
define("mkdir", { operands = "write", valued = "-m" })
define("truncate", { operands = "write", valued = "-s" })
define("rm mv ln", { operands = "write", recursive = true, output = "-t --target-directory" })
define("chmod chown chgrp", { operands = "write", skips = "--reference -x -w -r", recursive = "-R --recursive" })
define("cp install rsync", {
  operands = "read",
  last = true,
  recursive = true,
  output = "-t --target-directory",
  risky = "-e --rsh -l -s --link --symbolic-link",
})
define("tar zip", {
  recursive = true,
  risky = "-I -F -T --to-command --use-compress-program --checkpoint-action --rsh-command --info-script --unzip-command",
})
define("curl", { output = "-o --output -D --dump-header -c --cookie-jar" })
define("wget", { output = "-O -o --output-document --output-file" })

-- By subcommand.
---@type table<string, luagent.Program>
local git = { rm = programs.rm, mv = programs.rm, grep = { risky = "-O --open-files-in-pager --no-index --untracked" } }
for name in ("diff log show blame shortlog rev-list"):gmatch "%S+" do
  git[name] = { output = "--output", risky = "--ext-diff", valued = "-S -G -n --grep" }
end
git.commit = { valued = "-m --message" }
for name in ("fetch pull push clone ls-remote"):gmatch "%S+" do
  git[name] = { risky = "--upload-pack --receive-pack --exec" }
end
git.rebase = { risky = "-x --exec" }

---@type table<string|true|nil, table<string, true>>
local sets = setmetatable({}, {
  __index = function(cache, text)
    if type(text) ~= "string" then return {} end
    cache[text] = tables.set(text)
    return cache[text]
  end,
})

--- Whether an option is one of these. A long one may be cut short.
---@param option string
---@param names string|true|nil
---@return boolean
local function among(option, names)
  return sets[names][option]
    or #option > 2 and type(names) == "string" and (" " .. names):find(" " .. option, 1, true) ~= nil
end

--- Sorts arguments into options, each with its value if it has one, and operands.
---@param argv string[]
---@param first integer
---@param program luagent.Program
---@return { name: string, value: string?, valued: any }[], string[]
local function split(argv, first, program)
  local options, operands, at, ended = {}, {}, first, false
  local function add(name, value)
    local valued = sets[program.valued][name] or among(name, program.output)
    if valued and not value then
      at = at + 1
      value = argv[at]
    end
    options[#options + 1] = { name = name, value = value, valued = valued }
    return valued
  end
  while argv[at] do
    local word = argv[at]
    if ended or not word:find "^%-." then
      operands[#operands + 1] = word
    elseif word == "--" then
      ended = true
    elseif word:find "^%-%-" then
      add(word:match "^[^=]*", word:match "=(.*)")
    else
      for i = 2, math.min(#word, 64) do
        if add("-" .. word:sub(i, i), i < #word and word:sub(i + 1) or nil) then break end
      end
    end
    at = at + 1
  end
  return options, operands
end

--- Is told what a command does. See shell/effects.lua.
---@class luagent.ShellSink
---@field file fun(access: "read"|"write"|"name", path: string, how?: { recursive?: boolean, implied?: boolean, visible?: boolean, inside?: string })
---@field unknown fun(why: string)

--- An argument of a program that we do not know may name a file: whole, or after a prefix such as "@" or "HEAD:".
---@param text string
---@param sink luagent.ShellSink
---@param how? table
local function mention(text, sink, how)
  if #text > 4096 or text == "" then return end
  sink.file("name", text, how)
  local rest = text:match "^[^/]-[=@:]+([^=@:]+)$" or text:match "^file://(/.*)"
  if rest and not text:find "^https?:" then sink.file("name", rest, how) end
end

---@param name string
---@param argv string[]
---@return luagent.Program, integer first
local function look_up(name, argv)
  if name ~= "git" then return programs[name] or {}, 2 end
  local at = 2
  while argv[at] and argv[at]:find "^%-" do
    at = at + ((argv[at] == "-C" or argv[at] == "-c") and 2 or 1)
  end
  return git[argv[at] or ""] or {}, git[argv[at] or ""] and at + 1 or 2
end

--- Reports the files that a command plainly names, and what about it cannot be judged.
---@param name string
---@param argv string[]
---@param sink luagent.ShellSink
function M.describe(name, argv, sink)
  local program, first = look_up(name, argv)
  if program.operands == "none" then return end
  local options, operands = split(argv, first, program)
  local access, how, skips, scripts = program.operands, { recursive = program.recursive == true }, program.skips, {}
  how.visible = name == "rg"

  for i = first, (program.risky or program.output) and #argv or 0 do
    if argv[i] == "--" then break end
    local is_value = sets[program.valued][argv[i - 1]] and not argv[i]:find "%z%z"
    if words.may_be_option(argv[i]) and not is_value then
      return sink.unknown(("an argument of %s could turn out to be an option"):format(name))
    end
  end
  for _, option in ipairs(options) do
    if among(option.name, program.risky) then
      return sink.unknown(("%s %s can do more than it shows"):format(name, option.name))
    end
    if among(option.name, program.skips) then skips = nil end
    if among(option.name, program.in_place) then
      access, how.implied = "write", true
      if (option.value or ""):find "[/*]" then return sink.unknown(name .. " would keep copies elsewhere") end
    end
    how.recursive = how.recursive or among(option.name, program.recursive)
    how.visible = how.visible and not among(option.name, "-u -. -g --hidden --unrestricted --glob --iglob")
    if among(option.name, program.output) then
      sink.file("write", option.value or "", { implied = not program.recursive })
    elseif program.script and among(option.name, program.skips) then
      scripts[#scripts + 1] = option.value or words.UNKNOWN
    elseif option.value and not option.valued then
      mention(option.value, sink)
    end
  end

  scripts[#scripts + 1] = skips and operands[1] and not operands[1]:find "%z%z" and table.remove(operands, 1) or nil
  for _, script in ipairs(program.script and scripts or {}) do
    if not (words.known(script) and program.script(script)) then
      return sink.unknown(("the %s script may do more than print"):format(name))
    end
  end
  if how.recursive and access == "read" and not operands[1] then operands[1] = "." end
  for i, operand in ipairs(operands) do
    if program.last and i > 1 and (i == #operands or not program.recursive) then
      sink.file("write", operand, { implied = not program.recursive })
      for j = 1, program.recursive and i - 1 or 0 do
        sink.file("write", operand .. "/" .. operands[j]:match "([^/]*)/*$", { inside = operand })
      end
    elseif access then
      sink.file(access --[[@as "read"|"write"]], operand, how)
      if access == "write" and (how.recursive and name ~= "rm" or how.implied) then sink.file("name", operand, how) end
    elseif name == "dd" and operand:find "^of=" then
      sink.file("write", operand:sub(4))
    else
      mention(operand, sink, how)
    end
  end
end

return M
