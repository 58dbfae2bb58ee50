/* What `require "luagent"` loads in a stock interpreter. */
#include <lauxlib.h>

#include "lua/package.h"

__attribute__((visibility("default"))) int luaopen_luagent(lua_State *L);

/* Installs the package's searcher, and requires the module through it. */
static int open_named(lua_State *L, const char *name) {
  package_install(L);
  lua_getglobal(L, "require");
  lua_pushstring(L, name);
  lua_call(L, 1, 1);
  return 1;
}

int luaopen_luagent(lua_State *L) {
  return open_named(L, "luagent");
}

/* A program may require luagent.NAME before luagent. Lua's fourth searcher, the all-in-one loader, then looks
 * for that module's opener in this library. */
#define PUBLIC_MODULE(name)                                                                                  \
  __attribute__((visibility("default"))) int luaopen_luagent_##name(lua_State *L);                           \
  int luaopen_luagent_##name(lua_State *L) {                                                                 \
    return open_named(L, "luagent." #name);                                                                  \
  }

PUBLIC_MODULE(mock)
PUBLIC_MODULE(testing)
PUBLIC_MODULE(ui)
