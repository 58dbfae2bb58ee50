--- Finds the files that an ordinary program reads and writes, from its arguments and its entry in programs.lua.
---
--- The steps are: parse the arguments (options.lua); report the files that options name; check the script of sed, awk
--- or jq (scripts.lua); report the operands. If a step cannot be sure, it reports an unknown path or an "unknown"
--- effect.
---
--- Nothing is known of what a program without an entry does. Its arguments are reported as "name" effects, so that a
--- rule that denies a path still sees them, but it may touch files that it does not name.
local lazy = require "luagent.base.lazy"
local options = require "luagent.shell.options"
local programs = require "luagent.shell.programs"
local words = require "luagent.shell.words"

local filters = lazy "luagent.shell.filters"
local scripts = lazy "luagent.shell.scripts"
local report_transfers = lazy "luagent.shell.transfers"

--- One use of a program, and what its options have been found to mean.
---@class luagent.ProgramCall
---@field name string Its key in programs.lua, if it has one.
---@field program luagent.Program
---@field sink luagent.ShellSink
---@field options luagent.ShellOption[]
---@field operands string[]
---@field given table<string, string|true> The last value of each option; true if it has none.
---@field access? string What it does to its operands: the entry's `operands`, or "write" if it edits in place.
---@field how table The fields of each operand's effect. See luagent.Effect.
---@field scripts string[] The scripts or search patterns that it was given.
---@field script_is_operand boolean The first operand is a script, a pattern or a mode, and not a file.
---@field backup_suffix? string As in sed -i.bak.
---@field lists_names? boolean It is rg --files, which goes through folders but opens no file.

local NO_ENTRY = {}
local MOST_PARENT_FOLDERS = 32

-- Where a path may start in the middle of an argument.
local EMBEDDED_PATHS = {
  "^[^=@]*[=@]+(.+)$", -- key=FILE, @FILE, key=@FILE
  "^[^:]*:(.+)$", -- HEAD:FILE, host:FILE
  "^.*%z/(%Z+)$", -- $unknown/FILE
}

--- Reports an argument that may name a file: as a whole, or after a prefix.
---@param sink luagent.ShellSink
---@param argument string
---@param how? table
local function report_mention(sink, argument, how)
  if #argument > words.MOST_PATH_BYTES or argument == "" then return end
  sink:file("name", argument, how)
  if argument:find "^https?:" then return end
  for _, pattern in ipairs(EMBEDDED_PATHS) do
    local path = argument:match(pattern)
    if path then sink:file("name", path, how) end
  end
end

--- The key of a program's entry, which for git includes the subcommand.
---@param name string
---@param argv string[]
---@return string key
---@return integer first The index of the first argument after those.
local function identify(name, argv)
  if name ~= "git" then return name, 2 end
  local at = 2
  while (argv[at] or ""):find "^%-" do
    at = at + (argv[at] == "-c" and 2 or 1)
  end
  local key = "git " .. (argv[at] or "")
  if programs[key] then return key, at + 1 end
  return name, 2
end

--- The most that a program can do with options that are not understood. Nil if it could run something.
---@param program luagent.Program
---@param sink luagent.ShellSink
---@return "read"|"write"|nil
local function worst_access(program, sink)
  if program.at_most then return program.at_most end
  local wrapper = sink.run and sink.run.by and sink.run.by.argv[1]
  if wrapper == "xargs" or wrapper == "find" then return program.at_most_wrapped end
  return nil
end

--- Notes what an option means for the operands, and reports the file that it names.
---@param call luagent.ProgramCall
---@param option luagent.ShellOption
local function apply_option(call, option)
  local program = call.program
  local name = option.name
  call.given[name] = option.value or true
  if options.abbreviates(name, program.recursive) then call.how.recursive = true end
  if options.abbreviates(name, program.follows) then call.how.follows = true end
  if options.is_listed(name, program.script_options) then
    call.script_is_operand = false
    table.insert(call.scripts, option.value or words.UNKNOWN)
  end

  local is_input = options.is_listed(name, program.input)
  if options.is_listed(name, program.in_place) then
    call.access = "write"
    call.how.needs_path_rule = true
    call.backup_suffix = option.value
  elseif is_input or options.abbreviates(name, program.output) then
    local access = is_input and "read" or "write"
    local path = option.value or ""
    call.sink:file(access, path, { needs_path_rule = true, writes_through = true })
    -- rg and ugrep read -f=FILE as -f FILE.
    if path:find "^=" then call.sink:file(access, path:sub(2), { needs_path_rule = true }) end
  elseif option.value and not option.takes_value then
    report_mention(call.sink, option.value)
    if program ~= NO_ENTRY and not words.is_known(option.value) then call.sink:file("read", option.value) end
  end
end

--- Whether git diff may compare two paths as diff does, which it does when one is outside a repository.
---@param call luagent.ProgramCall
---@return boolean
local function may_compare_folders(call)
  if call.name ~= "git diff" or #call.operands < 2 then return false end
  for _, operand in ipairs(call.operands) do
    local may_be_outside = operand:find "^/" or ("/" .. operand .. "/"):find "/%.%./"
    if may_be_outside then return true end
  end
  for levels = 0, MOST_PARENT_FOLDERS do
    if call.sink:kind(("../"):rep(levels) .. ".git") then return false end
  end
  return true
end

--- Works out how far the program goes into folders, once all its options have been applied.
---@param call luagent.ProgramCall
local function settle_recursion(call)
  local how = call.how
  if call.name == "rg" and call.given["--files"] then
    call.lists_names = true
    call.script_is_operand = false
    how.recursive = false
  end
  if not how.recursive then how.recursive = may_compare_folders(call) end
  if how.recursive and call.program.has_filters then how.wanted = filters(call.options) end
end

--- Whether the program writes the operand at a certain position, and it is not known which one will be there.
---@param call luagent.ProgramCall
---@return boolean
local function has_unknown_destination(call)
  local writes_second = call.program.writes_second
  if not (writes_second or call.access == "copy" or call.access == "move") then return false end
  if words.may_split(table.concat(call.operands, " ")) then return true end
  if call.given["-t"] or call.given["--target-directory"] then return false end
  -- The order of a glob's matches depends on the locale.
  local deciding_operand = call.operands[writes_second and 1 or #call.operands]
  return call.sink.unordered_matches[deciding_operand or ""] == true
end

--- Moves the first operand to the scripts, if it is one.
---@param call luagent.ProgramCall
local function take_script_operand(call)
  local first = call.operands[1]
  if not (call.script_is_operand and first) then return end
  table.insert(call.scripts, first)
  -- A word that may split gives files as well as the script, so it stays among the operands too.
  if not words.may_split(first) then table.remove(call.operands, 1) end
end

---@param call luagent.ProgramCall
---@return boolean
local function scripts_only_print(call)
  local language = call.program.language
  if not language then return true end
  for _, script in ipairs(call.scripts) do
    if not (words.is_known(script) and scripts[language](script)) then return false end
  end
  return true
end

--- A search that names no file goes through the current folder. "-" is standard input, and so names none.
---@param call luagent.ProgramCall
local function add_default_folder(call)
  local searches = call.access == "read" and (call.how.recursive or call.lists_names)
  if searches and not table.concat(call.operands):find "[^-]" then table.insert(call.operands, ".") end
end

--- A program that follows the links in a folder may reach any file, if there is a link to follow.
---@param call luagent.ProgramCall
local function report_followed_links(call)
  local access = call.access == "write" and "write" or "read"
  local folders = call.operands[1] and call.operands or { "." }
  for _, folder in ipairs(folders) do
    if call.sink:holds_link(folder .. "/.") then call.sink:file(access, words.UNKNOWN) end
  end
end

---@type luagent.Wanted
local function top_level_files(_, kind) return kind ~= "directory", true end

--- The path that holds all that a git pathspec can match. git matches patterns itself, at any depth.
---@param pathspec string
---@return string
local function pathspec_root(pathspec)
  -- Magic such as ":/" or ":(exclude)" can mean anything in the repository.
  if pathspec:find "^:" then return words.UNKNOWN end
  local before_wildcard = pathspec:match "^([^*?[]*)[*?[]"
  if not before_wildcard then return pathspec end
  if not words.is_known(before_wildcard) then return before_wildcard end
  return before_wildcard:match "^.*/" or "."
end

--- Reports an operand that is known to be a file, and the files that the program makes beside it.
---@param call luagent.ProgramCall
---@param access string
---@param operand string
local function report_file_operand(call, access, operand)
  call.sink:file(access, call.name == "git rm" and pathspec_root(operand) or operand, call.how)
  if call.backup_suffix then call.sink:file(access, operand .. call.backup_suffix, call.how) end
  local suffix = call.program.suffix
  if suffix then
    local without_suffix = operand:match("^(.+)%" .. suffix .. "$")
    call.sink:file("write", without_suffix or operand .. suffix)
  end
end

---@param call luagent.ProgramCall
local function report_operands(call)
  local sink = call.sink
  for position, operand in ipairs(call.operands) do
    if call.program.writes_second and position > 1 then
      sink:file("write", operand, { needs_path_rule = true, writes_through = true })
    elseif call.access then
      report_file_operand(call, call.access, operand)
    elseif call.name == "dd" and operand:find "^of=" then
      sink:file("write", operand:sub(#"of=" + 1), { writes_through = true })
    elseif call.program.may_show_operands and not words.is_known(operand) then
      sink:file("read", operand)
    else
      report_mention(sink, operand, call.how)
    end
  end
end

--- Reports the files of a call whose arguments have been parsed.
---@param call luagent.ProgramCall
---@return string? problem Why the call cannot be judged.
local function report_call(call)
  for _, option in ipairs(call.options) do
    local changes_suffix = call.program.suffix and options.abbreviates(option.name, "-S --suffix")
    if changes_suffix then return ("it is not known which file %s writes"):format(call.name) end
    apply_option(call, option)
  end
  -- To sed, a suffix with "*" or "/" in it is a template for a whole path.
  if (call.backup_suffix or ""):find "[/*]" then return call.name .. " would keep copies elsewhere" end
  settle_recursion(call)
  if has_unknown_destination(call) then return ("it is not known which file %s writes"):format(call.name) end
  take_script_operand(call)
  if not scripts_only_print(call) then return ("the %s script may do more than print"):format(call.name) end

  add_default_folder(call)
  if call.how.follows then report_followed_links(call) end
  if call.program.reads_top_level and not call.how.recursive then
    call.how.recursive = true
    call.how.wanted = top_level_files
  end
  if call.access == "copy" or call.access == "move" then
    report_transfers(call)
  else
    report_operands(call)
  end
  return nil
end

--- The fields of each operand's effect, before any option is applied.
---@param name string
---@param program luagent.Program
---@return table
local function default_how(name, program)
  return {
    recursive = program.recursive == true,
    follows = program.follows == true,
    metadata_only = program.metadata_only,
    removes = program.removes,
    -- A compressor can print what it reads, with -c.
    also_reads = program.suffix ~= nil,
    writes_through = name == "tee",
  }
end

--- Reports the files that a command plainly names, and what about it cannot be judged.
---@param base_name string The program's name, without its folder.
---@param argv string[]
---@param sink luagent.ShellSink
return function(base_name, argv, sink)
  local name, first = identify(base_name, argv)
  local program = programs[name] or NO_ENTRY
  local prints_version = argv[2] == "--version" and not argv[3]
  if program.operands == "none" or prints_version then return end

  local parsed_options, operands, option_problem = options.parse(argv, first, program)
  if option_problem then
    local worst = worst_access(program, sink)
    if not worst then return sink:unknown(("for %s, %s"):format(name, option_problem)) end
    sink:file("read", words.UNKNOWN)
    if worst == "write" then sink:file("write", words.UNKNOWN, { needs_path_rule = true }) end
  end

  local problem = report_call {
    name = name,
    program = program,
    sink = sink,
    options = parsed_options,
    operands = operands,
    given = {},
    access = program.operands,
    how = default_how(name, program),
    scripts = {},
    script_is_operand = program.script_options ~= nil,
  }
  if problem then sink:unknown(problem) end
end
