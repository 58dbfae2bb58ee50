/* The Lua package and the bundled scripts, which are compiled into the library. */
#pragma once

#include <lua.h>
#include <stddef.h>

struct embedded {
  const char *name; /* a module's name; or a path, for a file that is kept as text */
  const unsigned char *data;
  size_t len;
};

/* Sorted by name. The build writes them. */
extern const struct embedded embedded_files[];
extern const size_t embedded_count;

/* Lets `require` find the package, luagent.core and the optional native modules. May raise. */
void package_install(lua_State *L);
