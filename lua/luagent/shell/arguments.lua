--- Finds the files among a program's arguments, from what is known of that program.
local paths = require "luagent.policy.paths"
local programs = require "luagent.shell.programs"
local tables = require "luagent.tables"
local words = require "luagent.shell.words"

--- Is told what a command does. `how` has the fields of an effect. See shell/effects.lua.
---@class luagent.ShellSink
---@field file fun(access: string, path: string, how?: table)
---@field kind fun(path: string): string? What is there now; "link" is not followed.
---@field holds_link fun(path: string): boolean
---@field unknown fun(why: string)

---@alias luagent.ShellOption { name: string, value: string?, valued: any }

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
    local option = { name = name, value = attached, valued = count > 0 }
    local listed = count > 0
      or sets[program.flags][name]
      or sets[program.in_place][name]
      or attached and sets[program.flags][name .. "="]
    if among(name, program.risky) or program.flags and not listed then
      problem = problem or name .. " may do more than it shows"
    end
    for _ = attached and 2 or 1, count do
      -- After an option that we do not know, this one may be its value, and the next word stand by itself.
      option.value, at = argv[at + 1], doubtful and at or at + 1
      if watched and (option.value or ""):find "%z%z" then problem = "an argument could turn out to be an option" end
    end
    options[#options + 1], doubtful = option, (not listed or doubtful and count > 0) and not (long and attached)
    return count > 0 or sets[program.in_place][name]
  end
  while argv[at] do
    local word = argv[at]
    if watched and not ended and words.may_be_option(word) then
      problem = "an argument could turn out to be an option"
    end
    if ended or not word:find "^%-." then
      operands[#operands + 1], doubtful = word, false
    elseif word == "--" then
      ended, doubtful = not (watched and doubtful), false -- it may be that option's value
    elseif word:find "^%-%-" then
      add(word:match "^[^=]*", word:match "=(.*)", true)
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
  for _, source in ipairs(operands) do
    local inside = destination .. "/" .. paths.base(source)
    local how = { recursive = true, relinks = name == "ln" or sink.holds_link(source) }
    sink.file(programs[name].operands == "copy" and "read" or "write", source, { recursive = true })
    sink.file("name", source, { recursive = true })
    sink.file("write", into and inside or destination, how)
    if not into then sink.file("write", inside, { perhaps = true }) end
  end
end

--- The names of the files that grep would look in, as patterns to keep or to drop, if it is plain which.
---@param options luagent.ShellOption[]
---@param given table
---@return (fun(name: string): boolean)?
local function file_filter(options, given)
  local keeps = given["--include"] ~= nil
  if keeps == (given["--exclude"] ~= nil) then return nil end
  local patterns = tables.map(options, function(option)
    local glob = option.name == (keeps and "--include" or "--exclude") and (option.value or "")
    return glob and (glob:find "^%*?[%w._-]*%*?$" and paths.segment(glob) or keeps and "" or "^$") or nil
  end)
  return function(name)
    for _, pattern in ipairs(patterns) do
      if name:find(pattern) then return keeps end
    end
    return not keeps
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
    first = first + ((argv[first] == "-C" or argv[first] == "-c") and 2 or 1)
  end
  local subcommand = name == "git" and programs["git " .. (argv[first] or "")]
  name, first = subcommand and "git " .. argv[first] or name, subcommand and first + 1 or 2
  local program = programs[name] or {}
  if program.operands == "none" then return end
  local options, operands, problem = split(argv, first, program)
  if problem then return sink.unknown(("for %s, %s"):format(name, problem)) end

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
      sink.file(sets[program.input][option.name] and "read" or "write", option.value or "", { implied = true })
    elseif option.value and not option.valued then
      mention(option.value, sink)
    end
  end
  if (suffix or ""):find "[/*]" then return sink.unknown(name .. " would keep copies elsewhere") end
  how.wanted = program.skips and file_filter(options, given)
  how.recursive = how.recursive or name == "git diff" and compares_folders(operands, sink)

  local shifting = table.concat(operands, " "):find "%z%z"
  if shifting and (program.second or access == "copy" or access == "move") then
    return sink.unknown(("it is not known which file %s writes"):format(name))
  end
  if skips and operands[1] then
    scripts[#scripts + 1] = operands[1]:find "%z%z" and operands[1] or table.remove(operands, 1)
  end
  for _, script in ipairs(program.script and scripts or {}) do
    if not (words.known(script) and program.script(script)) then
      return sink.unknown(("the %s script may do more than print"):format(name))
    end
  end

  if how.recursive and access == "read" and not operands[1] then operands[1] = "." end
  for _, operand in ipairs(follows and (operands[1] and operands or { "." }) or {}) do
    if sink.holds_link(operand .. "/.") then sink.file(access == "write" and "write" or "read", words.UNKNOWN) end
  end
  if access == "copy" or access == "move" then return transfer(name, operands, given, sink) end
  for i, operand in ipairs(operands) do
    if program.second and i > 1 then
      sink.file("write", operand, { implied = true })
    elseif access then
      sink.file(access, operand, how)
      if suffix then sink.file(access, operand .. suffix, how) end
    elseif name == "dd" and operand:find "^of=" then
      sink.file("write", operand:sub(4))
    elseif program.output == "--output" and not words.known(operand) then
      sink.file("read", operand)
    else
      mention(operand, sink, how)
    end
  end
end
