-- Writes the C file that holds the package: lua cmake/embed.lua OUTPUT ROOT FILE...
-- Modules under lua/ are compiled to bytecode; any other file is kept as it is, under its path.
local output, root = ...
local entries = {}

for i = 3, #arg do
  local path = arg[i]
  local file = assert(io.open(root .. "/" .. path, "rb"))
  local entry = { name = path, data = file:read "a" }
  file:close()
  local module = path:match "^lua/(.*)%.lua$"
  if module then
    entry.name = module:gsub("/init$", ""):gsub("/", ".")
    entry.data = string.dump(assert(load(entry.data, "@" .. module .. ".lua")))
  end
  entries[#entries + 1] = entry
end
table.sort(entries, function(a, b) return a.name < b.name end)

local out = assert(io.open(output, "w"))
out:write '#include "bindings/package.h"\n'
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
