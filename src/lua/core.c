/* The module itself, and the loop as the scheduler sees it. */
#include "lua/core.h"

#include <math.h>
#include <string.h>

static const char registry_key = 0;

struct core *core_find(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &registry_key);
  struct core *core = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return core;
}

void core_register(lua_State *L, const luaL_Reg *functions) {
  lua_pushvalue(L, 1);
  luaL_setfuncs(L, functions, 1);
}

void core_define_class(lua_State *L, const char *name, const luaL_Reg *methods) {
  luaL_newmetatable(L, name);
  core_register(L, methods);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");
  lua_getfield(L, -1, "free");
  lua_setfield(L, -2, "__gc");
  lua_pop(L, 1);
}

void core_set_callback(lua_State *L, struct ready *ready, int index) {
  lua_getiuservalue(L, CORE_INDEX, CORE_CALLBACKS);
  if (index)
    lua_pushvalue(L, index);
  else
    lua_pushnil(L);
  lua_rawsetp(L, -2, ready);
  lua_pop(L, 1);
}

lua_Number core_number_field(lua_State *L, int index, const char *key, lua_Number otherwise) {
  lua_Number value = lua_getfield(L, index, key) == LUA_TNUMBER ? lua_tonumber(L, -1) : otherwise;
  lua_pop(L, 1);
  return value;
}

bool core_boolean_field(lua_State *L, int index, const char *key) {
  lua_getfield(L, index, key);
  bool value = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return value;
}

uint64_t core_milliseconds(lua_Number seconds) {
  return seconds > 0 ? (uint64_t)ceil(fmin(seconds, 1e12) * 1000) : 0;
}

int core_push_failure(lua_State *L, int error) {
  char name[32];
  lua_pushnil(L);
  lua_pushstring(L, uv_strerror(error));
  lua_pushstring(L, uv_err_name_r(error, name, sizeof name));
  return 3;
}

static void on_alarm(uv_timer_t *timer) {
  struct core *core = CONTAINER_OF(timer, struct core, alarm);
  core->alarm_at = 0;
  loop_stop_waiting(&core->loop);
}

/* alarm(when): the loop wakes no later than `when`, a time from now(); nil for no such time. */
static int l_alarm(lua_State *L) {
  struct core *core = core_get(L);
  uint64_t when = lua_isnoneornil(L, 1) ? 0 : core_milliseconds(luaL_checknumber(L, 1));
  if (when == core->alarm_at || !core->open) return 0;
  core->alarm_at = when;
  if (when)
    loop_set_timer(&core->alarm, on_alarm, when);
  else
    uv_timer_stop(&core->alarm);
  return 0;
}

static bool has_ready(const struct core *core) {
  return core->loop.first != NULL;
}

/* poll(block) runs one iteration of the loop. Returns whether anything is left that could ever happen. */
static int l_poll(lua_State *L) {
  struct core *core = core_get(L);
  if (core->polling || !core->open) return luaL_error(L, "the loop is already running");
  core->polling = true;
  core->loop.blocking = lua_toboolean(L, 1) && !has_ready(core);
  int alive = uv_run(core->loop.uv, core->loop.blocking ? UV_RUN_ONCE : UV_RUN_NOWAIT);
  core->loop.blocking = false;
  core->polling = false;
  lua_pushboolean(L, alive || has_ready(core));
  return 1;
}

/* wake_loop() keeps the loop's current iteration from blocking, after a luv callback has woken a task. */
static int l_wake_loop(lua_State *L) {
  loop_stop_waiting(&core_get(L)->loop);
  return 0;
}

/* ready() returns the callback of the next object that is marked ready, or nothing. */
static int l_ready(lua_State *L) {
  const struct ready *ready = loop_take_ready(&core_get(L)->loop);
  if (!ready) return 0;
  lua_getiuservalue(L, CORE_INDEX, CORE_CALLBACKS);
  lua_rawgetp(L, -1, ready);
  return 1;
}

/* busy() says whether a luv callback is running, inside which the loop cannot be run. */
static int l_busy(lua_State *L) {
  bool in_luv_run = luv_context(L)->mode != -1; /* the script itself has called uv.run */
  lua_pushboolean(L, core_get(L)->polling || in_luv_run);
  return 1;
}

/* now() returns the seconds on a monotonic clock. */
static int l_now(lua_State *L) {
  lua_pushnumber(L, (lua_Number)uv_hrtime() / 1e9);
  return 1;
}

static void on_alarm_closed(uv_handle_t *timer) {
  CONTAINER_OF(timer, struct core, alarm)->loop.closing--;
}

/* Finalizers run newest first, so this runs after those of our objects, and before luv closes the loop. */
static int l_gc(lua_State *L) {
  struct core *core = lua_touserdata(L, 1);
  buffer_free(&core->scratch);
  if (!core->open) return 0;
  core->open = false;
  core->loop.closing++;
  uv_close((uv_handle_t *)&core->alarm, on_alarm_closed);
  while (core->loop.closing) uv_run(core->loop.uv, UV_RUN_NOWAIT);
  return 0;
}

static void push_core(lua_State *L) {
  struct core *core = lua_newuserdatauv(L, sizeof *core, CORE_VALUES);
  /* Zeroes all but the read buffer, the loop's last member, whose pages stay untouched until needed. */
  memset(core, 0, offsetof(struct loop, input));
  memset(&core->handle_data, 0, sizeof *core - offsetof(struct core, handle_data));
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, l_gc);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  core->handle_data =
      (luv_handle_t){.ref = LUA_NOREF, .callbacks = {LUA_NOREF, LUA_NOREF}, .ctx = luv_context(L)};
  core->loop.uv = luv_loop(L);
  core->loop.handle_data = &core->handle_data;
  uv_timer_init(core->loop.uv, &core->alarm);
  core->alarm.data = &core->handle_data;
  core->open = true;
  lua_newtable(L);
  lua_setiuservalue(L, -2, CORE_CALLBACKS);
}

int core_open(lua_State *L) {
  static const luaL_Reg functions[] = {{"alarm", l_alarm}, {"poll", l_poll},           {"ready", l_ready},
                                       {"busy", l_busy},   {"wake_loop", l_wake_loop}, {"now", l_now},
                                       {NULL, NULL}};
  lua_settop(L, 0);
  platform_reserve_stdio();
  luaL_requiref(L, "luv", luaopen_luv, 0);
  lua_pop(L, 1);
  push_core(L);
  lua_pushvalue(L, 1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &registry_key);
  lua_createtable(L, 0, 32);
  core_register(L, functions);
  core_open_json(L);
  core_open_connection(L);
  core_open_draft(L);
  core_open_exec(L);
  core_open_watchdog(L);
  core_open_text(L);
  core_open_skim(L);
  core_open_stdio(L);
  lua_pushliteral(L, LUAGENT_VERSION_TEXT);
  lua_setfield(L, -2, "version");
  return 1;
}
