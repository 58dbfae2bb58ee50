#include "lua/package.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "lua/core.h"

static const char native_prefix[] = "luagent.native.";

static int by_name(const void *name, const void *file) {
  return strcmp(name, ((const struct embedded *)file)->name);
}

static const struct embedded *find(const char *name) {
  return bsearch(name, embedded_files, embedded_count, sizeof *embedded_files, by_name);
}

/* file(path) returns an embedded text; file() lists the names of all that is embedded. */
static int l_file(lua_State *L) {
  if (lua_isnoneornil(L, 1)) {
    lua_newtable(L);
    for (size_t i = 0; i < embedded_count; i++) {
      lua_pushstring(L, embedded_files[i].name);
      lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
  }
  const struct embedded *file = find(luaL_checkstring(L, 1));
  if (file) lua_pushlstring(L, (const char *)file->data, file->len);
  return file != NULL;
}

static int open_core(lua_State *L) {
  core_open(L);
  lua_pushcfunction(L, l_file);
  lua_setfield(L, -2, "file");
  return 1;
}

/* An optional module is a shared object in a folder whose place, from this library's, the build knows.
 * The first upvalue is package.loadlib. */
static int search_native(lua_State *L, const char *name) {
  Dl_info self;
  const char *slash = dladdr(native_prefix, &self) ? strrchr(self.dli_fname, '/') : NULL;
  for (int installed = !slash; installed < 2; installed++) {
    lua_pushvalue(L, lua_upvalueindex(1));
    if (installed)
      lua_pushliteral(L, "");
    else
      lua_pushlstring(L, self.dli_fname, (size_t)(slash - self.dli_fname));
    lua_pushfstring(L, "%s/%s.so", installed ? LUAGENT_MODULE_DIR : "/" LUAGENT_MODULE_DIR_FROM_HERE, name);
    lua_concat(L, 2);
    lua_pushfstring(L, "luaopen_luagent_%s", name);
    lua_call(L, 2, 2);
    if (lua_isfunction(L, -2)) return 2;
  }
  lua_pushfstring(L, "luagent was built without its %s module: %s", name, lua_tostring(L, 3));
  return 1;
}

/* Pushes the function that makes a module, or a message; or returns 0 if the name is not one of ours. */
static int find_loader(lua_State *L, const char *name) {
  if (!strcmp(name, "luagent.core")) {
    lua_pushcfunction(L, open_core);
    return 1;
  }
  if (!strncmp(name, native_prefix, sizeof native_prefix - 1))
    return search_native(L, name + sizeof native_prefix - 1);
  const struct embedded *file = find(name);
  if (!file) return 0;
  if (luaL_loadbufferx(L, (const char *)file->data, file->len, name, "b") != LUA_OK) return lua_error(L);
  return 1;
}

/* A module is made once for each state, also if busted takes it out of package.loaded between files. */
static int load_once(lua_State *L) {
  const char *name = luaL_checkstring(L, 1);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, "luagent.modules");
  if (lua_getfield(L, -1, name) != LUA_TNIL) return 1;
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_call(L, 0, 1);
  lua_pushvalue(L, -1);
  lua_setfield(L, -4, name);
  return 1;
}

static int search(lua_State *L) {
  lua_settop(L, 1);
  int count = find_loader(L, luaL_checkstring(L, 1));
  if (!count || !lua_isfunction(L, -count)) return count;
  lua_pop(L, count - 1);
  lua_pushcclosure(L, load_once, 1);
  return 1;
}

void package_install(lua_State *L) {
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  lua_getfield(L, -1, "package");
  lua_getfield(L, -1, "searchers");
  for (lua_Integer i = luaL_len(L, -1); i >= 2; i--) { /* second: after preload, before the file system */
    lua_rawgeti(L, -1, i);
    lua_rawseti(L, -2, i + 1);
  }
  lua_getfield(L, -2, "loadlib");
  lua_pushcclosure(L, search, 1);
  lua_rawseti(L, -2, 2);
  lua_pop(L, 3);
}
