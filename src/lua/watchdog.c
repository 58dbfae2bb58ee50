/* Stops a callback that computes past its time limit.
 *
 * A count hook slows every instruction, so only the coroutines of such callbacks have one. Once the limit has
 * passed it raises at every instruction, which no pcall can outlast. */
#include <string.h>

#include "lua/core.h"

enum {
  CHECK_EVERY = 10000 /* instructions */
};

/* How the chunk names of the package's own modules start: see cmake/embed.lua. */
static const char package_source[] = "=[luagent]/";

static void hook(lua_State *L, lua_Debug *frame) {
  uint64_t until = core_find(L)->watch_until;
  bool late = until && loop_now() >= until;
  /* A coroutine that a callback made inherits the hook, and may outlive the callback. So the hook
   * removes itself when there is no deadline. */
  lua_sethook(L, until ? hook : NULL, LUA_MASKCOUNT, late ? 1 : CHECK_EVERY);
  if (!late) return;
  /* The package's own code always returns to the script's, and must not be left half done. */
  lua_getinfo(L, "S", frame);
  bool in_package = strncmp(frame->source, package_source, sizeof package_source - 1) == 0;
  if (!in_package) luaL_error(L, "stopped at its time limit");
}

/* watch(when, coroutine): the code that runs next must end by `when`; nil for no limit. */
static int l_watch(lua_State *L) {
  core_get(L)->watch_until = core_milliseconds(lua_tonumber(L, 1));
  lua_State *coroutine = lua_tothread(L, 2);
  if (coroutine) lua_sethook(coroutine, hook, LUA_MASKCOUNT, CHECK_EVERY);
  return 0;
}

void core_open_watchdog(lua_State *L) {
  core_register(L, (const luaL_Reg[]){{"watch", l_watch}, {NULL, NULL}});
}
