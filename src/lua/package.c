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
  if (!file) return 0;
  lua_pushlstring(L, (const char *)file->data, file->len);
  return 1;
}

static int open_core(lua_State *L) {
  core_open(L);
  lua_pushcfunction(L, l_file);
  lua_setfield(L, -2, "file");
  return 1;
}

/* Pushes the folder of the optional modules, as the build gives it from this library's own folder. Returns
 * false, and pushes nothing, if we cannot tell where this library is. */
static bool push_relative_module_folder(lua_State *L) {
  Dl_info self;
  if (!dladdr(native_prefix, &self)) return false;
  const char *slash = strrchr(self.dli_fname, '/');
  if (!slash) return false;
  lua_pushlstring(L, self.dli_fname, (size_t)(slash - self.dli_fname));
  lua_pushliteral(L, "/" LUAGENT_MODULE_DIR_FROM_HERE);
  lua_concat(L, 2);
  return true;
}

/* Pushes an optional module's opener and returns true, or pushes the reason why it cannot be loaded. */
static bool load_native(lua_State *L, const char *folder, const char *name) {
  lua_pushvalue(L, lua_upvalueindex(1)); /* package.loadlib */
  lua_pushfstring(L, "%s/%s.so", folder, name);
  lua_pushfstring(L, "luaopen_luagent_%s", name);
  lua_call(L, 2, 2);
  bool loaded = lua_isfunction(L, -2);
  lua_remove(L, loaded ? -1 : -2);
  return loaded;
}

/* An optional module is a shared object. It is looked for relative to this library, and then in the folder
 * where the build installs it. Pushes its opener, or a message with the reason of the first failure. */
static void search_native(lua_State *L, const char *name) {
  const char *reason = NULL;
  if (push_relative_module_folder(L)) {
    if (load_native(L, lua_tostring(L, -1), name)) return;
    reason = lua_tostring(L, -1);
  }
  if (load_native(L, LUAGENT_MODULE_DIR, name)) return;
  if (!reason) reason = lua_tostring(L, -1);
  lua_pushfstring(L, "luagent was built without its %s module: %s", name, reason);
}

/* Pushes the function that makes a module, or a message. Returns false if the name is not one of ours. */
static bool find_loader(lua_State *L, const char *name) {
  if (!strcmp(name, "luagent.core")) {
    lua_pushcfunction(L, open_core);
    return true;
  }
  size_t prefix_len = sizeof native_prefix - 1;
  if (!strncmp(name, native_prefix, prefix_len)) {
    search_native(L, name + prefix_len);
    return true;
  }
  const struct embedded *file = find(name);
  if (!file) return false;
  if (luaL_loadbufferx(L, (const char *)file->data, file->len, name, "b") != LUA_OK) lua_error(L);
  return true;
}

/* A module is made once for each state, even if busted takes it out of package.loaded between files. The
 * upvalue is the function that makes it. */
static int load_once(lua_State *L) {
  const char *name = luaL_checkstring(L, 1);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, "luagent.modules");
  int modules = lua_gettop(L);
  if (lua_getfield(L, modules, name) != LUA_TNIL) return 1;
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_call(L, 0, 1);
  lua_pushvalue(L, -1);
  lua_setfield(L, modules, name);
  return 1;
}

/* Our entry in package.searchers. Its upvalue is package.loadlib. */
static int search(lua_State *L) {
  if (!find_loader(L, luaL_checkstring(L, 1))) return 0;
  if (lua_isfunction(L, -1)) lua_pushcclosure(L, load_once, 1);
  return 1;
}

void package_install(lua_State *L) {
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  lua_getfield(L, -1, "package");
  lua_getfield(L, -1, "searchers");
  /* Ours goes second: after package.preload, and before the file system. */
  for (lua_Integer i = luaL_len(L, -1); i >= 2; i--) {
    lua_rawgeti(L, -1, i);
    lua_rawseti(L, -2, i + 1);
  }
  lua_getfield(L, -2, "loadlib");
  lua_pushcclosure(L, search, 1);
  lua_rawseti(L, -2, 2);
  lua_pop(L, 3);
}
