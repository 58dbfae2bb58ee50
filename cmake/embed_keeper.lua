-- Writes the C file that holds the keeper program: lua cmake/embed_keeper.lua OUTPUT PROGRAM
local output, program = ...
local bytes = assert(io.open(program, "rb")):read "a"
local numbers = bytes:gsub(".", function(byte) return byte:byte() .. "," end)

local out = assert(io.open(output, "w"))
out:write '#include "process/keeper.h"\n'
out:write("const unsigned char keeper_program[] = {", numbers, "};\n")
out:write "const size_t keeper_program_size = sizeof keeper_program;\n"
assert(out:close())
