-- Writes the C file that holds the package: lua cmake/embed.lua OUTPUT ROOT FILE...
-- Modules under lua/ are compiled to bytecode; any other file is kept as it is, under its path.
local output, root = ...
-- Drops the names of locals and upvalues from Lua 5.4 bytecode, which are slow to load. Unlike
-- stripping, this keeps file names and line numbers for tracebacks.
local function without_names(code)
  local at, from, kept = 33, 1, {}
  local function size()
    local value = 0
    repeat
      value, at = value << 7 | code:byte(at) & 0x7F, at + 1
    until code:byte(at - 1) >= 0x80
    return value
  end
  local function skip(bytes) at = at + bytes end
  local function text() skip(math.max(size() - 1, 0)) end
  local function each(...)
    for _ = 1, size() do
      for _, read in ipairs { ... } do
        read()
      end
    end
  end
  local function constant()
    local tag = code:byte(at)
    skip(tag & 15 == 3 and 9 or 1)
    if tag & 15 == 4 then text() end
  end
  local function prototype()
    text()
    size()
    size()
    skip(3)
    skip(size() * 4)
    each(constant)
    skip(size() * 3)
    each(prototype)
    skip(size())
    each(size, size)
    kept[#kept + 1] = code:sub(from, at - 1) .. "\x80\x80"
    each(text, size, size)
    each(text)
    from = at
  end
  prototype()
  assert(at == #code + 1 and load(table.concat(kept)), "this is not the bytecode of Lua 5.4")
  return table.concat(kept)
end

local entries = {}

for i = 3, #arg do
  local path = arg[i]
  local file = assert(io.open(root .. "/" .. path, "rb"))
  local entry = { name = path, data = file:read "a" }
  file:close()
  local module = path:match "^lua/(.*)%.lua$"
  if module then
    -- The name of a chunk from a file starts with @, so the watchdog takes no user's file for one of these.
    entry.name = module:gsub("/init$", ""):gsub("/", ".")
    entry.data =
      without_names(string.dump(assert(load(entry.data, "=" .. module:gsub("^luagent", "[luagent]") .. ".lua"))))
  end
  entries[#entries + 1] = entry
end
table.sort(entries, function(a, b) return a.name < b.name end)

local out = assert(io.open(output, "w"))
out:write '#include "lua/package.h"\n'
for i, entry in ipairs(entries) do
  local bytes = entry.data:gsub(".", function(byte) return byte:byte() .. "," end)
  out:write(("static const unsigned char file_%d[] = {%s0};\n"):format(i, bytes))
end
out:write "const struct embedded embedded_files[] = {\n"
for i, entry in ipairs(entries) do
  out:write(('  {"%s", file_%d, %d},\n'):format(entry.name, i, #entry.data))
end
out:write(("};\nconst size_t embedded_count = %d;\n"):format(#entries))
assert(out:close())
