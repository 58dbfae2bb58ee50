--- What is known about common programs: which files they read and write, and which options make them do more.
local scripts = require "luagent.shell.scripts"

--- Options are in strings, with spaces between.
---@class luagent.Program
---@field operands? "read"|"write"|"copy"|"move"|"none" What it does to them; unset if they may not be files.
---@field valued? string Its options that take a value, which is no file.
---@field pairs? string Those that take two.
---@field input? string Those whose value is a file that it reads.
---@field output? string Those whose value is a file that it writes.
---@field flags? string Those with no value. If this is set, the place of an operand matters, so no other is understood.
---@field skips? string The first operand is not a file, unless it has one of these options.
---@field script? fun(text: string): boolean Whether that operand, or the value of such an option, only prints.
---@field second? boolean It writes its second operand.
---@field recursive? string|true The options with which it goes into folders.
---@field follows? string|true Those with which it follows the links that it meets there.
---@field in_place? string Those with which it writes its operands, keeping a copy under a suffix that may be attached.
---@field risky? string Those with which it runs something, or touches files that are not named.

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
define("cat, tac, nl, od, hexdump, cmp, comm, paste, rev, stat, readlink, realpath, base32, base64, column,"
  .. " fold, df, md5sum, sha1sum, sha256sum, sha512sum, cksum", { operands = "read" })
define("ls", { operands = "read", follows = "-L --dereference" })
define("wc", { operands = "read", risky = "--files0-from" })
define("du", { operands = "read", risky = "--files0-from", follows = "-L --dereference" })
define("head, tail", { operands = "read", valued = "-n -c" })
define("cut", { operands = "read", valued = "-d -f -c -b" })
define("file", { operands = "read", risky = "-C --compile -f --files-from -m --magic-file" })
define("date", { valued = "-d", risky = "-s --set" })
define("tree", { operands = "read", valued = "-L -I -P", output = "-o", risky = "-R", follows = "-l" })
define("diff", { operands = "read", valued = "-U", recursive = true, follows = true, risky = "--from-file --to-file" })
define("sort", { operands = "read", valued = "-k -t", output = "-o --output",
  risky = "--compress-program --files0-from -T --temporary-directory" })
define("uniq", { operands = "read", second = true, valued = "-f -s -w", flags = short "cdDiuz" .. "--count --repeated --unique" })
define("xxd", { operands = "read", second = true, valued = "-l -s -c -g", flags = short "pribu" })
define("jq", { operands = "read", skips = "", script = scripts.jq, valued = "--indent", pairs = "--arg --argjson",
  flags = short "rcesnjaSRCM" .. "--raw-output --compact-output --exit-status --slurp --null-input --sort-keys --tab" })
define("grep, egrep, fgrep", { operands = "read", skips = "-e -f --regexp --file", input = "-f --file",
  valued = short "eABCm" .. "--regexp --include --exclude --exclude-dir --max-count --context --after-context --before-context",
  flags = short "EFGPivwxcLloqsbHhnZzaIrRU0123456789" .. "--color --colour --recursive --ignore-case --line-number --count"
    .. " --files-with-matches --files-without-match --invert-match --only-matching --extended-regexp --fixed-strings"
    .. " --word-regexp --quiet --line-buffered --no-filename --with-filename --binary-files=",
  recursive = "-r -R --recursive", follows = "-R" })
define("rg", { operands = "read", skips = "-e -f --regexp --file --files", input = "-f --file",
  valued = short "eABCmgtTMrj" .. "--regexp --glob --iglob --type --type-not --context --max-count --max-depth --sort --color",
  flags = short "isSwxvFPUnNHIlcoqauL.0" .. "--files --hidden --no-ignore --no-heading --heading --line-number --count --json"
    .. " --files-with-matches --ignore-case --smart-case --fixed-strings --word-regexp --only-matching --multiline --vimgrep",
  recursive = true, follows = "-L" })
define("sed", { operands = "read", skips = "-e --expression", script = scripts.sed, valued = "-e --expression",
  flags = short "nErsuz" .. "--quiet --regexp-extended", in_place = "-i --in-place" })
define("awk, gawk, mawk", { operands = "read", skips = "", script = scripts.awk, valued = "-F -v", flags = "" })
define("touch, tee, rmdir, unlink, shred", { operands = "write" })
define("mkdir", { operands = "write", valued = "-m" })
define("truncate", { operands = "write", valued = "-s" })
define("rm, git rm", { operands = "write", recursive = true })
define("gzip, gunzip, bzip2, xz", { operands = "write", recursive = "-r" })
define("chmod, chown, chgrp", { operands = "write", skips = "--reference -x -w -r", recursive = "-R --recursive", follows = "-L -H" })
define("cp, install", { operands = "copy", valued = "-t -m --target-directory", follows = "-L",
  flags = short "arRpfinuvdDPTL" .. "--recursive --archive --force --verbose --no-clobber --preserve=" })
define("mv, ln, git mv", { operands = "move", valued = "-t --target-directory", flags = short "finuvskT" .. "--force --verbose --symbolic" })
define("tar, zip, rsync", { recursive = true, risky = short "IFTe" .. "--to-command --use-compress-program --rsh"
  .. " --checkpoint-action --rsh-command --info-script --unzip-command" })
define("curl", { output = "-o --output -D --dump-header -c --cookie-jar" })
define("wget", { output = "-O -o --output-document --output-file" })
define("git blame, git shortlog", { output = "--output", risky = "--ext-diff" })
define("git diff, git log, git show, git rev-list",
  { output = "--output", risky = "--ext-diff --no-index", valued = "-S -G -n --grep" })
define("git grep", { risky = "-O --open-files-in-pager --no-index --untracked --no-exclude-standard", valued = "-e" })
define("git commit", { valued = "-m --message" })
define("git fetch, git pull, git push, git clone, git ls-remote", { risky = "--upload-pack --receive-pack --exec" })
define("git rebase", { risky = "-x --exec" })
-- stylua: ignore end

return programs
