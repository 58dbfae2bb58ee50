/* What the optional modules share. Each uses its host's Lua, and nothing of the core. */
#pragma once

#include <lauxlib.h>

/* Starts the definition of the one function that luagent.native.NAME exports. */
#define MODULE_OPEN(name)                                                                                    \
  __attribute__((visibility("default"))) int luaopen_luagent_##name(lua_State *L);                           \
  int luaopen_luagent_##name(lua_State *L)

/* Registers a metatable that is its own __index. */
static inline void module_define_class(lua_State *L, const char *name, const luaL_Reg *methods) {
  luaL_newmetatable(L, name);
  luaL_setfuncs(L, methods, 0);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");
  lua_pop(L, 1);
}
