--- Finds the files among a program's arguments, from what is known of that program.
local lazy = require "luagent.base.lazy"
local paths = require "luagent.system.paths"
local programs = require "luagent.shell.programs"
local tables = require "luagent.base.tables"
local words = require "luagent.shell.words"

local filters = lazy "luagent.shell.filters"
local script_checks = lazy "luagent.shell.scripts"

--- Is told what a command does. `how` has the fields of an effect. See shell/walk.lua.
---@class luagent.ShellSink
---@field file fun(access: string, path: string, how?: table)
---@field kind fun(path: string): string? What is there now; "link" is not followed.
---@field holds_link fun(path: string, wanted?: luagent.Wanted): boolean
---@field among_many table<string, true> See luagent.ShellPlace.
---@field run? luagent.Effect The command itself.
---@field unknown fun(why: string)

---@alias luagent.ShellOption { name: string, value: string?, valued: any }

local MORE = " may do more than it shows"
local UNSEEN = "an argument is only known when it runs, and could be an option; write it out"

---@type table<any, table<string, true>>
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

--- Sorts arguments into options and operands; or says why that cannot be done.
---@param argv string[]
---@param at integer
---@param program luagent.Program
---@return luagent.ShellOption[], string[], string? problem
local function split(argv, at, program)
  local options, operands, ended, doubtful, problem = {}, {}, false, false, nil
  local watched = program.risky or program.output or program.flags
  --- Returns whether it has taken the rest of its word.
  local function add(name, attached, long)
    local count = sets[program.pairs][name] and 2
      or (sets[program.valued][name] or sets[program.input][name] or among(name, program.output)) and 1
      or 0
    local option = { name = name, value = attached, valued = count > 0 or sets[program.attached][name] }
    local listed = count > 0
      or sets[program.flags][name]
      or sets[program.in_place][name]
      or sets[program.attached][name]
      or name == "--help"
    if among(name, program.risky) or program.flags and not listed then problem = problem or name .. MORE end
    for _ = attached and 2 or 1, count do
      -- After an option that we do not know, this one may be its value, and the next word stand by itself.
      option.value, at = argv[at + 1], doubtful and at or at + 1
      if watched and (option.value or ""):find "%z%z" then problem = UNSEEN end
      -- git looks for some options before it knows which words are values.
      if sets[program.risky][option.value or ""] and option.value:find "^%-%-" then problem = option.value .. MORE end
    end
    options[#options + 1], doubtful = option, (not listed or doubtful and count > 0) and not (long and attached)
    return option.valued or sets[program.in_place][name]
  end
  while argv[at] do
    local word = argv[at]
    if watched and not ended and words.may_be_option(word) then problem = UNSEEN end
    if ended or not word:find "^%-." then
      operands[#operands + 1], doubtful, ended = word, false, ended or program.in_order == true
    elseif word == "--" then
      ended, doubtful = not (watched and doubtful), false -- it may be that option's value
    elseif word:find "^%-%-" then
      add(word:match "^[^=]*", word:match "=(.*)", true)
    elseif program.whole then
      local name, digits = word:match "^(%-%a)(%d+)$"
      add(name or word, digits)
    elseif #word > 4096 then
      problem = watched and "an option is too long" or problem
    else
      for i = 2, #word do
        if add("-" .. word:sub(i, i), i < #word and word:sub(i + 1) or nil) or i == 64 and not watched then break end
      end
    end
    at = at + 1
  end
  return options, operands, problem
end

--- An argument of a program that we do not know may name a file: whole, or after a prefix such as "@" or "HEAD:".
---@param text string
---@param sink luagent.ShellSink
---@param how? table
local function mention(text, sink, how)
  if #text > 4096 or text == "" then return end
  sink.file("name", text, how)
  for _, pattern in ipairs(text:find "^https?:" and {} or { "^[^=@]*[=@]+(.+)$", "^[^:]*:(.+)$", "^.*%z/(%Z+)$" }) do
    if text:find(pattern) then sink.file("name", text:match(pattern), how) end
  end
end

--- cp, mv and ln: each source lands in the destination, or becomes it.
---@param name string
---@param operands string[]
---@param given table<string, string|true> Its options.
---@param sink luagent.ShellSink
local function transfer(name, operands, given, sink)
  local folder = given["-t"] or given["--target-directory"]
  local destination = folder or operands[2] and table.remove(operands) or "."
  if destination == true then return end
  local into = not given["-T"] and (folder or operands[2] or sink.kind(destination .. "/.") == "directory")
  local symbolic = given["-s"] or given["--symbolic"]
  for _, source in ipairs(operands) do
    local inside = destination .. "/" .. paths.base(source)
    local target = into and inside or destination
    -- A link's text is read from where the link is.
    if name == "ln" and symbolic and not source:find "^/" then source = (target:match "^.*/" or "") .. source end
    local from = name ~= "ln" and source or nil
    local copies = programs[name].operands == "copy"
    sink.file(copies and "read" or "write", source, { recursive = true, removes = not copies and name ~= "ln" })
    sink.file("name", source, { recursive = true })
    local relinks = name == "ln" or sink.holds_link(source)
    sink.file("write", target, { recursive = true, relinks = relinks, removes = true, from = from })
    if not into then sink.file("write", inside, { perhaps = true, from = from }) end
    -- Copying into a folder that is there already writes through the links in it.
    local merges = name == "cp"
      and sink.kind(source .. "/.") == "directory"
      and sink.kind(target .. "/.") == "directory"
    if merges and sink.holds_link(target .. "/.") then sink.file("write", words.UNKNOWN) end
  end
end

--- Whether git diff may compare two paths as diff does, which it does when one is outside a repository.
---@param operands string[]
---@param sink luagent.ShellSink
---@return boolean
local function compares_folders(operands, sink)
  if #operands < 2 then return false end
  for _, operand in ipairs(operands) do
    if operand:find "^/" or ("/" .. operand .. "/"):find "/%.%./" then return true end
  end
  for up = 0, 32 do
    if sink.kind(("../"):rep(up) .. ".git") then return false end
  end
  return true
end

--- Reports the files that a command plainly names, and what about it cannot be judged.
---@param name string
---@param argv string[]
---@param sink luagent.ShellSink
return function(name, argv, sink)
  local first = 2
  while name == "git" and (argv[first] or ""):find "^%-" do
    first = first + (argv[first] == "-c" and 2 or 1)
  end
  local subcommand = name == "git" and programs["git " .. (argv[first] or "")]
  name, first = subcommand and "git " .. argv[first] or name, subcommand and first + 1 or 2
  local program = programs[name] or {}
  if program.operands == "none" or argv[2] == "--version" and not argv[3] then return end
  local options, operands, problem = split(argv, first, program)
  local wrapper = sink.run and sink.run.by and sink.run.by.argv[1]
  local at_most = program.at_most or (wrapper == "xargs" or wrapper == "find") and program.at_most_wrapped
  if problem and not at_most then return sink.unknown(("for %s, %s"):format(name, problem)) end
  if problem then sink.file("read", words.UNKNOWN) end
  if problem and at_most == "write" then sink.file("write", words.UNKNOWN, { implied = true }) end

  local access, skips, scripts, given, suffix = program.operands, program.skips, {}, {}, nil
  local how, follows = { recursive = program.recursive == true }, program.follows == true
  for _, option in ipairs(options) do
    given[option.name] = option.value or true
    how.recursive, follows =
      how.recursive or among(option.name, program.recursive), follows or among(option.name, program.follows)
    if sets[program.skips][option.name] then
      skips, scripts[#scripts + 1] = nil, option.value or words.UNKNOWN
    end
    if sets[program.in_place][option.name] then
      access, how.implied, suffix = "write", true, option.value
    elseif among(option.name, program.output) or sets[program.input][option.name] then
      local use = sets[program.input][option.name] and "read" or "write"
      sink.file(use, option.value or "", { implied = true, pours = true })
      sink.file(use, (option.value or ""):match "^=(.*)" or "", { implied = true }) -- as rg and ugrep read -f=FILE
    elseif option.value and not option.valued then
      mention(option.value, sink)
      if programs[name] and not words.known(option.value) then sink.file("read", option.value) end
    end
  end
  if (suffix or ""):find "[/*]" then return sink.unknown(name .. " would keep copies elsewhere") end
  local lists = name == "rg" and given["--files"]
  how.recursive = how.recursive and not lists or name == "git diff" and compares_folders(operands, sink)
  how.wanted = how.recursive and program.filters and filters(options) or nil
  how.glances, how.follows, how.removes, how.shows = program.glances, follows, program.removes, program.suffix ~= nil
  how.pours = name == "tee"
  skips = not lists and skips or nil

  local targeted = given["-t"] or given["--target-directory"]
  local shifting = table.concat(operands, " "):find "%z%z"
    or not targeted and sink.among_many[operands[program.second and 1 or #operands] or ""]
  if shifting and (program.second or access == "copy" or access == "move") then
    return sink.unknown(("it is not known which file %s writes"):format(name))
  end
  if skips and operands[1] then
    scripts[#scripts + 1] = operands[1]:find "%z%z" and operands[1] or table.remove(operands, 1)
  end
  for _, script in ipairs(program.script and scripts or {}) do
    if not (words.known(script) and script_checks[program.script](script)) then
      return sink.unknown(("the %s script may do more than print"):format(name))
    end
  end

  if (how.recursive or lists) and access == "read" and not table.concat(operands):find "[^-]" then
    table.insert(operands, ".")
  end
  for _, operand in ipairs(follows and (operands[1] and operands or { "." }) or {}) do
    if sink.holds_link(operand .. "/.") then sink.file(access == "write" and "write" or "read", words.UNKNOWN) end
  end
  if program.peeks and not how.recursive then
    how.recursive, how.wanted = true, function(_, kind) return kind ~= "directory", true end
  end
  if access == "copy" or access == "move" then return transfer(name, operands, given, sink) end
  for i, operand in ipairs(operands) do
    if program.second and i > 1 then
      sink.file("write", operand, { implied = true, pours = true })
    elseif access then
      -- git matches patterns itself, at any depth.
      local spec = name == "git rm" and (operand:find "^:" and words.UNKNOWN or operand:match "^([^*?[]*)[*?[]")
      sink.file(access, spec and (words.known(spec) and (spec:match "^.*/" or ".") or spec) or operand, how)
      if suffix then sink.file(access, operand .. suffix, how) end
      if program.suffix then
        sink.file("write", operand:match("^(.+)%" .. program.suffix .. "$") or operand .. program.suffix)
      end
    elseif name == "dd" and operand:find "^of=" then
      sink.file("write", operand:sub(4), { pours = true })
    elseif program.output == "--output" and not words.known(operand) then
      sink.file("read", operand)
    else
      mention(operand, sink, how)
    end
  end
end
