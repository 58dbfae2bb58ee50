-- Writes the C file that holds the package: lua cmake/embed.lua OUTPUT ROOT FILE...
-- Modules under lua/ are compiled to bytecode; any other file is kept as it is, under its path.
local output, root = ...

-- The layout of Lua 5.4 bytecode, as ldump.c writes it.
local HEADER_BYTES = 32 -- with the main function's count of upvalues
local INSTRUCTION_BYTES = 4
local UPVALUE_BYTES = 3
local NUMBER_BYTES = 8
local TYPE_NUMBER = 3
local TYPE_STRING = 4
local EMPTY_LIST = "\x80"

--- Reads through a chunk of bytecode.
---@class embed.Reader
---@field code string
---@field at integer The position of the next byte.
local Reader = {}
Reader.__index = Reader

---@param bytes integer
function Reader:skip(bytes) self.at = self.at + bytes end

---@return integer
function Reader:byte()
  self:skip(1)
  return self.code:byte(self.at - 1)
end

--- Reads a number of 7 bits a byte, whose last byte has its top bit set.
---@return integer
function Reader:varint()
  local value = 0
  repeat
    local byte = self:byte()
    value = (value << 7) | (byte & 0x7F)
  until byte >= 0x80
  return value
end

--- A string starts with its length plus one, or with 0 if there is none.
function Reader:skip_string() self:skip(math.max(self:varint() - 1, 0)) end

function Reader:skip_constant()
  local constant_type = self:byte() & 0x0F
  if constant_type == TYPE_NUMBER then self:skip(NUMBER_BYTES) end
  if constant_type == TYPE_STRING then self:skip_string() end
end

function Reader:skip_line_info()
  self:skip(self:varint()) -- a byte for each instruction
  for _ = 1, self:varint() do
    self:varint() -- an instruction
    self:varint() -- its absolute line
  end
end

--- Skips two lists: the names of the locals, and those of the upvalues.
function Reader:skip_names()
  for _ = 1, self:varint() do
    self:skip_string()
    self:varint() -- where the local's scope starts
    self:varint() -- and ends
  end
  for _ = 1, self:varint() do
    self:skip_string()
  end
end

--- Reads a function and those inside it.
---@param name_spans { first: integer, last: integer }[] Where each one's names are is added to this, in order.
function Reader:read_function(name_spans)
  self:skip_string() -- the source's name
  self:varint() -- the first line
  self:varint() -- the last line
  self:skip(3) -- the count of parameters, whether it takes varargs, and the size of its stack
  self:skip(self:varint() * INSTRUCTION_BYTES)
  for _ = 1, self:varint() do
    self:skip_constant()
  end
  self:skip(self:varint() * UPVALUE_BYTES)
  for _ = 1, self:varint() do
    self:read_function(name_spans)
  end
  self:skip_line_info()
  local first = self.at
  self:skip_names()
  table.insert(name_spans, { first = first, last = self.at - 1 })
end

--- Drops the names of locals and upvalues, which are slow to load, from bytecode. Unlike stripping, this keeps file
--- names and line numbers for tracebacks.
---@param code string
---@return string
local function without_names(code)
  local reader = setmetatable({ code = code, at = HEADER_BYTES + 1 }, Reader)
  local name_spans = {}
  reader:read_function(name_spans)

  local kept = {}
  local from = 1
  for _, span in ipairs(name_spans) do
    table.insert(kept, code:sub(from, span.first - 1) .. EMPTY_LIST .. EMPTY_LIST)
    from = span.last + 1
  end
  local shorter = table.concat(kept)
  assert(reader.at == #code + 1 and load(shorter), "this is not the bytecode of Lua 5.4")
  return shorter
end

---@param path string From the root.
---@return { name: string, data: string }
local function read_entry(path)
  local file <close> = assert(io.open(root .. "/" .. path, "rb"))
  local source = file:read "a"
  local module_path = path:match "^lua/(.*)%.lua$"
  if not module_path then return { name = path, data = source } end

  -- The watchdog knows the package's code by this name. A user's file cannot pass for it: its chunk name starts with @.
  local chunk_name = "=" .. module_path:gsub("^luagent", "[luagent]") .. ".lua"
  local bytecode = string.dump(assert(load(source, chunk_name)))
  local name = module_path:gsub("/init$", ""):gsub("/", ".")
  return { name = name, data = without_names(bytecode) }
end

local entries = {}
for i = 3, #arg do
  table.insert(entries, read_entry(arg[i]))
end
-- src/lua/package.c finds an entry by binary search.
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
