--- What is known about common programs: which files they read and write, and which options make them do more.

--- Options are in strings, with spaces between.
---@class luagent.Program
---@field operands? "read"|"write"|"copy"|"move"|"none" What it does to them; unset if they may not be files.
---@field valued? string Its options that take a value, which is no file.
---@field attached? string Those whose value, if they have one, is in the same word and is no file.
---@field pairs? string Those that take two.
---@field input? string Those whose value is a file that it reads.
---@field output? string Those whose value is a file that it writes.
---@field flags? string Those with no value. If this is set, the place of an operand matters, so no other is understood.
---@field whole? boolean Its options cannot be run together in one word.
---@field in_order? boolean Its options end at its first operand.
---@field removes? boolean It takes its operands away.
---@field skips? string The first operand is not a file, unless it has one of these options.
---@field script? "sed"|"awk"|"jq" The language of that operand, or of the value of such an option.
---@field second? boolean It writes its second operand.
---@field recursive? string|true The options with which it goes into folders.
---@field follows? string|true Those with which it follows the links that it meets there.
---@field in_place? string Those with which it writes its operands, keeping a copy under a suffix that may be attached.
---@field risky? string Those with which it runs something, or touches files that are not named.
---@field at_most? "read"|"write" It runs nothing, so with options that are not understood it does no more, to any file.
---@field at_most_wrapped? "read" The same, where it is not the function that the CLI puts in its place.
---@field glances? boolean It reads names, sizes and times, and no contents.
---@field peeks? boolean Given a folder, it reads the files that are directly in it.
---@field filters? boolean It has options that leave files out.
---@field suffix? string What it adds to the name of each operand, or takes from it, for a file that it writes.

--- By name; git's by "git SUBCOMMAND".
---@type table<string, luagent.Program>
local programs = {}

---@param names string With commas between.
---@param program luagent.Program
local function define(names, program)
  for name in names:gmatch "%s*([^,]+)" do
    programs[name] = program
  end
end

---@param letters string
---@return string
local function short(letters) return (letters:gsub(".", "-%0 ")) end

-- stylua: ignore start
define("echo, printf, tr, seq, sleep, basename, dirname, which, type, whoami, id, uname, pwd, expr, yes, kill, nproc",
  { operands = "none" })
define("cat, tac, nl, od, hexdump, cmp, comm, paste, rev, base32, base64, column,"
  .. " fold, md5sum, sha1sum, sha256sum, sha512sum, cksum", { operands = "read" })
define("stat, readlink, realpath, df", { operands = "read", glances = true })
define("ls", { operands = "read", glances = true, follows = "-L --dereference" })
define("wc", { operands = "read", risky = "--files0-from", at_most = "read" })
define("du", { operands = "read", glances = true, risky = "--files0-from", follows = "-L --dereference", at_most = "read" })
define("head, tail", { operands = "read", valued = "-n -c" })
define("cut", { operands = "read", valued = "-d -f -c -b" })
define("file", { operands = "read", risky = "-C --compile -f --files-from -m --magic-file" })
define("date", { valued = "-d --date", attached = "-I --iso-8601 --rfc-3339", input = "-f -r", flags = "-u -R --utc" })
define("tree", { operands = "read", valued = "-L -I -P", output = "-o", risky = "-R", follows = "-l", at_most = "write" })
define("diff", { operands = "read", valued = "-U", recursive = true, follows = true, risky = "--from-file --to-file",
  at_most = "read" })
define("sort", { operands = "read", valued = "-k -t", output = "-o --output",
  risky = "--compress-program --files0-from -T --temporary-directory" })
define("uniq", { operands = "read", second = true, valued = "-f -s -w", flags = short "cdDiuz" .. "--count --repeated --unique" })
define("xxd", { operands = "read", second = true, whole = true, in_order = true, valued = "-l -s -c -g",
  flags = short "pribu" .. "-ps" })
define("jq", { operands = "read", skips = "", script = "jq", valued = "--indent", pairs = "--arg --argjson",
  flags = short "rcesnjaSRCM" .. "--raw-output --compact-output --exit-status --slurp --null-input --sort-keys --tab" })
-- In the CLI's shell grep is ugrep, to which a digit is a depth.
define("grep, egrep, fgrep", { operands = "read", skips = "-e -f --regexp --file", input = "-f --file",
  valued = short "eABCm" .. "--regexp --include --exclude --exclude-dir --max-count --context --after-context --before-context"
    .. " --binary-files",
  flags = short "EFGPivwxcLloqsbHhnZzaIrRU0123456789" .. "--recursive --ignore-case --line-number --count"
    .. " --files-with-matches --files-without-match --invert-match --only-matching --extended-regexp --fixed-strings"
    .. " --word-regexp --quiet --line-buffered --no-filename --with-filename --text --null --perl-regexp --silent"
    .. " --line-regexp --no-messages --byte-offset",
  attached = "--color --colour", recursive = short "rR0123456789" .. "--recursive", follows = "-R", filters = true, peeks = true,
  at_most_wrapped = "read" })
define("rg", { operands = "read", skips = "-e -f --regexp --file", input = "-f --file",
  valued = short "eABCmgtTMrj" .. "--regexp --glob --iglob --type --type-not --context --max-count --max-depth --sort --color"
    .. " --after-context --before-context --max-columns --max-filesize --replace",
  flags = short "isSwxvFPUnNHIlcoqauL.0" .. "--files --hidden --no-ignore --no-heading --heading --line-number --count --json"
    .. " --files-with-matches --ignore-case --smart-case --fixed-strings --word-regexp --only-matching --multiline --vimgrep"
    .. " --no-filename --with-filename --count-matches --stats --pcre2 --multiline-dotall --invert-match --no-line-number"
    .. " --files-without-match --case-sensitive --no-messages --null --text --quiet --trim --column",
  recursive = true, follows = "-L", filters = true })
define("sed", { operands = "read", skips = "-e --expression", script = "sed", valued = "-e --expression",
  flags = short "nErsuz" .. "--quiet --regexp-extended", in_place = "-i --in-place" })
define("awk, gawk, mawk", { operands = "read", skips = "", script = "awk", valued = "-F -v", flags = "",
  in_order = true })
define("touch, tee", { operands = "write" })
define("rmdir, unlink, shred", { operands = "write", removes = true })
define("mkdir", { operands = "write", valued = "-m" })
define("truncate", { operands = "write", valued = "-s" })
define("rm, git rm", { operands = "write", recursive = true, removes = true })
define("gzip, gunzip", { operands = "write", recursive = "-r --recursive", suffix = ".gz" })
define("bzip2, bunzip2", { operands = "write", suffix = ".bz2" })
define("xz, unxz", { operands = "write", suffix = ".xz" })
define("chmod, chown, chgrp", { operands = "write", skips = "--reference -x -w -r", recursive = "-R --recursive", follows = "-L -H" })
define("cp, install", { operands = "copy", valued = "-t -m --target-directory", follows = "-L", attached = "--preserve",
  flags = short "arRpfinuvdDPTL" .. "--recursive --archive --force --verbose --no-clobber" })
define("mv, ln, git mv", { operands = "move", valued = "-t --target-directory", flags = short "finuvskT" .. "--force --verbose --symbolic" })
define("tar, zip, rsync", { recursive = true, risky = short "IFTe" .. "--to-command --use-compress-program --rsh"
  .. " --checkpoint-action --rsh-command --info-script --unzip-command" })
define("curl", { output = "-o --output -D --dump-header -c --cookie-jar" })
define("wget", { output = "-O -o --output-document --output-file" })
define("git blame, git shortlog", { output = "--output", risky = "--ext-diff" })
define("git diff, git log, git show, git rev-list, git diff-tree",
  { output = "--output", risky = "--ext-diff --no-index", valued = "-S -G -n --grep --since --until --after --before --author",
    attached = "--format --pretty --date" })
define("git archive, git format-patch", { output = "-o --output --output-directory", risky = "--exec" })
define("git grep", { risky = "-O --open-files-in-pager --no-index --untracked --no-exclude-standard", valued = "-e" })
define("git commit", { valued = "-m --message" })
define("git fetch, git pull, git push, git clone, git ls-remote", { risky = "--upload-pack --receive-pack --exec" })
define("git rebase", { risky = "-x --exec" })
-- stylua: ignore end

return programs
