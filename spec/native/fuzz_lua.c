/* Gives each input to the function $FUZZ_TARGET of spec/fuzz/targets.lua, which raises if it finds a fault.
 * libFuzzer is guided by the lines of Lua that run, as well as by the C. */
#include <lauxlib.h>

#include "check.h"

__attribute__((section("__libfuzzer_extra_counters"))) static uint8_t lines[1 << 16];

static void on_line(lua_State *L, lua_Debug *frame) {
  lua_getinfo(L, "S", frame);
  lines[(frame->srclen * 7919 + (size_t)frame->linedefined * 131 + (size_t)frame->currentline) %
        sizeof lines]++;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static luagent *runtime;
  if (!runtime) {
    runtime = luagent_new();
    CHECK(luagent_wait(runtime, luagent_load_file(runtime, "spec/fuzz/targets.lua", "targets", NULL, NULL)) ==
          LUAGENT_OK);
    lua_sethook(luagent_lua(runtime), on_line, LUA_MASKLINE, 0);
  }
  lua_State *L = luagent_lua(runtime);
  lua_getglobal(L, "targets");
  lua_getfield(L, -1, getenv("FUZZ_TARGET"));
  lua_pushlstring(L, (const char *)data, size);
  int failed = lua_pcall(L, 1, 0, 0);
  if (failed) fprintf(stderr, "%s\n", luaL_tolstring(L, -1, NULL));
  CHECK(!failed);
  lua_settop(L, 0);
  return 0;
}
