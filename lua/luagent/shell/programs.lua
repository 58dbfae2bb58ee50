--- What is known about common programs: which files they read and write, and which options make them do more.
--- options.lua parses a command by its program's entry, and arguments.lua reports its files.
---
--- An entry allows nothing: a program still needs a rule. The entry tells the policy which paths to check, and when
--- to give up. It guards against dangerous options in one of two ways:
---
--- - With `flags`, it is an allow list. Any option that it does not list makes the command unclear.
--- - With `risky`, it is a deny list. The listed options, and their abbreviations, make the command unclear.
---
--- With neither, every option is accepted, and a value that is attached to one is reported as a name of a file.

--- A list of options is a string, with spaces between. Where a field may be `true`, that means "always".
---@class luagent.Program
---@field operands? "read"|"write"|"copy"|"move"|"none" What it does to its operands; unset if they may not be files.
---@field flags? string Options with no value. If this is set, even to "", no unlisted option is understood.
---@field valued? string Options that take a value, which is no file.
---@field two_valued? string Options that take two such values.
---@field attached? string Options whose value, if they have one, is in the same word and is no file.
---@field input? string Options whose value is a file that it reads.
---@field output? string Options whose value is a file that it writes.
---@field in_place? string Options with which it writes its operands. An attached value is the suffix of a backup.
---@field recursive? string|true Options with which it goes into folders.
---@field follows? string|true Options with which it follows the links that it meets there.
---@field risky? string Options with which it runs something, or touches files that are not named.
---@field script_options? string Options that give its script, pattern or mode. With none given, its first operand does.
---@field language? "sed"|"awk"|"jq" The check in scripts.lua that such a script must pass.
---@field no_clusters? boolean Its options cannot be run together in one word.
---@field options_first? boolean Its options end at its first operand.
---@field removes? boolean It takes its operands away.
---@field writes_second? boolean It writes its second operand.
---@field may_show_operands? boolean It prints an operand that is a file, so one that is not known counts as a read.
---@field at_most? "read"|"write" It runs nothing, so an unclear option counts as this access to any file.
---@field at_most_wrapped? "read" The same, but only under xargs or find, which bypass the CLI's function of that name.
---@field metadata_only? boolean It reads names, sizes and times, and no contents.
---@field reads_top_level? boolean Given a folder, it reads the files that are directly in it.
---@field has_filters? boolean It has options that leave files out. See filters.lua.
---@field suffix? string What it adds to the name of each operand, or takes from it, for a file that it writes.

--- By name; git's by "git SUBCOMMAND".
---@type table<string, luagent.Program>
local programs = {}

--- Gives one entry to several programs.
---@param names string With commas between.
---@param program luagent.Program
local function define(names, program)
  for name in names:gmatch "%s*([^,]+)" do
    programs[name] = program
  end
end

--- The list of options for some letters: "ab" gives "-a -b ".
---@param letters string
---@return string
local function short(letters) return (letters:gsub(".", "-%0 ")) end

-- Programs that open no file.

define(
  "echo, printf, tr, seq, sleep, basename, dirname, which, type, whoami, id, uname, pwd, expr, yes, kill, nproc",
  { operands = "none" }
)

-- Programs that read their operands.

define(
  "cat, tac, nl, od, hexdump, cmp, comm, paste, rev, base32, base64, column,"
    .. " fold, md5sum, sha1sum, sha256sum, sha512sum, cksum",
  { operands = "read" }
)

define("stat, readlink, realpath, df", { operands = "read", metadata_only = true })

define("ls", { operands = "read", metadata_only = true, follows = "-L --dereference" })

-- --files0-from takes the names of more files from a file.
define("wc", { operands = "read", risky = "--files0-from", at_most = "read" })

define("du", {
  operands = "read",
  metadata_only = true,
  risky = "--files0-from",
  follows = "-L --dereference",
  at_most = "read",
})

define("head, tail", { operands = "read", valued = "-n -c" })

define("cut", { operands = "read", valued = "-d -f -c -b" })

-- -C writes a compiled magic file; -f and -m name files in ways that are not followed.
define("file", { operands = "read", risky = "-C --compile -f --files-from -m --magic-file" })

define("date", {
  valued = "-d --date",
  attached = "-I --iso-8601 --rfc-3339",
  input = "-f -r",
  flags = "-u -R --utc",
})

-- -R writes a file in each folder.
define("tree", {
  operands = "read",
  valued = "-L -I -P",
  output = "-o",
  risky = "-R",
  follows = "-l",
  at_most = "write",
})

define("diff", {
  operands = "read",
  valued = "-U",
  recursive = true,
  follows = true,
  risky = "--from-file --to-file",
  at_most = "read",
})

-- --compress-program runs a program, and -T writes in a folder.
define("sort", {
  operands = "read",
  valued = "-k -t",
  output = "-o --output",
  risky = "--compress-program --files0-from -T --temporary-directory",
})

-- The second operand of uniq and of xxd is an output file.
define("uniq", {
  operands = "read",
  writes_second = true,
  valued = "-f -s -w",
  flags = short "cdDiuz" .. "--count --repeated --unique",
})

define("xxd", {
  operands = "read",
  writes_second = true,
  no_clusters = true,
  options_first = true,
  valued = "-l -s -c -g",
  flags = short "pribu" .. "-ps",
})

-- Programs whose first operand is a script or a pattern.

define("jq", {
  operands = "read",
  script_options = "",
  language = "jq",
  valued = "--indent",
  two_valued = "--arg --argjson",
  flags = short "rcesnjaSRCM" .. "--raw-output --compact-output --exit-status --slurp --null-input --sort-keys --tab",
})

-- In the CLI's shell grep is a function that runs ugrep. To that, a digit is a depth, and a folder is searched one
-- level deep even without -r. ugrep has options that run programs. xargs and find run the system's grep, which has
-- no such options.
define("grep, egrep, fgrep", {
  operands = "read",
  script_options = "-e -f --regexp --file",
  input = "-f --file",
  valued = short "eABCm"
    .. "--regexp --include --exclude --exclude-dir --max-count --context --after-context --before-context"
    .. " --binary-files",
  flags = short "EFGPivwxcLloqsbHhnZzaIrRU0123456789"
    .. "--recursive --ignore-case --line-number --count"
    .. " --files-with-matches --files-without-match --invert-match --only-matching --extended-regexp --fixed-strings"
    .. " --word-regexp --quiet --line-buffered --no-filename --with-filename --text --null --perl-regexp --silent"
    .. " --line-regexp --no-messages --byte-offset",
  attached = "--color --colour",
  recursive = short "rR0123456789" .. "--recursive",
  follows = "-R",
  has_filters = true,
  reads_top_level = true,
  at_most_wrapped = "read",
})

define("rg", {
  operands = "read",
  script_options = "-e -f --regexp --file",
  input = "-f --file",
  valued = short "eABCmgtTMrj"
    .. "--regexp --glob --iglob --type --type-not --context --max-count --max-depth --sort --color"
    .. " --after-context --before-context --max-columns --max-filesize --replace",
  flags = short "isSwxvFPUnNHIlcoqauL.0"
    .. "--files --hidden --no-ignore --no-heading --heading --line-number --count --json"
    .. " --files-with-matches --ignore-case --smart-case --fixed-strings"
    .. " --word-regexp --only-matching --multiline --vimgrep"
    .. " --no-filename --with-filename --count-matches --stats"
    .. " --pcre2 --multiline-dotall --invert-match --no-line-number"
    .. " --files-without-match --case-sensitive --no-messages --null --text --quiet --trim --column",
  recursive = true,
  follows = "-L",
  has_filters = true,
})

define("sed", {
  operands = "read",
  script_options = "-e --expression",
  language = "sed",
  valued = "-e --expression",
  flags = short "nErsuz" .. "--quiet --regexp-extended",
  in_place = "-i --in-place",
})

define("awk, gawk, mawk", {
  operands = "read",
  script_options = "",
  language = "awk",
  valued = "-F -v",
  flags = "",
  options_first = true,
})

-- Programs that write their operands.

define("touch, tee", { operands = "write" })

define("rmdir, unlink, shred", { operands = "write", removes = true })

define("mkdir", { operands = "write", valued = "-m" })

define("truncate", { operands = "write", valued = "-s" })

define("rm, git rm", { operands = "write", recursive = true, removes = true })

define("gzip, gunzip", { operands = "write", recursive = "-r --recursive", suffix = ".gz" })

define("bzip2, bunzip2", { operands = "write", suffix = ".bz2" })

define("xz, unxz", { operands = "write", suffix = ".xz" })

-- The first operand is a mode or an owner. In `chmod -x FILE`, the mode looks like an option.
define("chmod, chown, chgrp", {
  operands = "write",
  script_options = "--reference -x -w -r",
  recursive = "-R --recursive",
  follows = "-L -H",
})

define("cp, install", {
  operands = "copy",
  valued = "-t -m --target-directory",
  follows = "-L",
  attached = "--preserve",
  flags = short "arRpfinuvdDPTL" .. "--recursive --archive --force --verbose --no-clobber",
})

define(
  "mv, ln, git mv",
  { operands = "move", valued = "-t --target-directory", flags = short "finuvskT" .. "--force --verbose --symbolic" }
)

-- Programs whose operands may or may not be files.

-- -I, -F and -e name a program to run, as the long options do. tar's -T reads names from a file, and zip's runs a test.
define("tar, zip, rsync", {
  recursive = true,
  risky = short "IFTe"
    .. "--to-command --use-compress-program --rsh"
    .. " --checkpoint-action --rsh-command --info-script --unzip-command",
})

define("curl", { output = "-o --output -D --dump-header -c --cookie-jar" })

define("wget", { output = "-O -o --output-document --output-file" })

-- git. --ext-diff, --exec, -O and the -pack options run programs. --no-index and its like reach untracked files.

define("git blame, git shortlog", { output = "--output", may_show_operands = true, risky = "--ext-diff" })

define("git diff, git log, git show, git rev-list, git diff-tree", {
  output = "--output",
  may_show_operands = true,
  risky = "--ext-diff --no-index",
  valued = "-S -G -n --grep --since --until --after --before --author",
  attached = "--format --pretty --date",
})

define("git archive, git format-patch", { output = "-o --output --output-directory", risky = "--exec" })

define("git grep", { risky = "-O --open-files-in-pager --no-index --untracked --no-exclude-standard", valued = "-e" })

define("git commit", { valued = "-m --message" })

define("git fetch, git pull, git push, git clone, git ls-remote", { risky = "--upload-pack --receive-pack --exec" })

define("git rebase", { risky = "-x --exec" })

return programs
