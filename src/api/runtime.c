/* A runtime's life, the protected way into Lua, and the ways to drive its loop. */
#include "api/runtime.h"

#include <dlfcn.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "lua/core.h"
#include "lua/package.h"

static const char host_key = 0;

const char *luagent_version(void) {
  return LUAGENT_VERSION_TEXT;
}

void luagent_use_arena(void) {
  json_use_arena();
}

const char *luagent_error(const luagent *runtime) {
  return runtime->error;
}

struct lua_State *luagent_lua(luagent *runtime) {
  return runtime->L;
}

void luagent_on_log(luagent *runtime, luagent_log_fn callback, void *data) {
  runtime->log = callback;
  runtime->log_data = data;
}

luagent_status runtime_refuse(luagent *runtime, luagent_status status, const char *why) {
  snprintf(runtime->error, sizeof runtime->error, "%s", why);
  return status;
}

static void push_argv(lua_State *L, int argc, char *const *argv) {
  lua_createtable(L, argc, 1);
  for (int i = 0; i < argc; i++) {
    lua_pushstring(L, argv[i]);
    lua_rawseti(L, -2, i);
  }
}

static void push_fields(lua_State *L, luagent *runtime, const struct entry *entry) {
  lua_newtable(L);
  for (size_t i = 0; i < sizeof entry->texts / sizeof *entry->texts && entry->texts[i].name; i++) {
    lua_pushstring(L, entry->texts[i].text);
    lua_setfield(L, -2, entry->texts[i].name);
  }
  lua_pushinteger(L, entry->session);
  lua_setfield(L, -2, "session");
  lua_pushboolean(L, entry->wants_messages);
  lua_setfield(L, -2, "wants_messages");
  if (entry->argv) {
    push_argv(L, entry->argc, entry->argv);
    lua_setfield(L, -2, "argv");
  }
  if (entry->callback) {
    operation_push_function(L, runtime, entry->callback, entry->data);
    lua_setfield(L, -2, "callback");
  }
}

static int call_entry(lua_State *L) {
  luagent *runtime = lua_touserdata(L, 1);
  struct entry *entry = lua_touserdata(L, 2);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &host_key);
  lua_getfield(L, -1, entry->function);
  lua_pushinteger(L, entry->id);
  /* A step and a shutdown must work when memory has run out, so they get no table. */
  bool has_fields = entry->texts[0].name || entry->argv;
  if (has_fields) push_fields(L, runtime, entry);
  lua_call(L, has_fields ? 2 : 1, 1);
  entry->result = lua_tointeger(L, -1);
  return 0;
}

/* The message handler: whatever was raised becomes text while it is still safe to allocate. */
static int describe(lua_State *L) {
  luaL_tolstring(L, 1, NULL);
  return 1;
}

static luagent_status protect(luagent *runtime, lua_CFunction function, void *argument) {
  lua_State *L = runtime->L;
  if (!lua_checkstack(L, 4)) return runtime_refuse(runtime, LUAGENT_NO_MEMORY, "not enough memory");
  int top = lua_gettop(L);
  lua_pushcfunction(L, describe);
  lua_pushcfunction(L, function);
  lua_pushlightuserdata(L, runtime);
  lua_pushlightuserdata(L, argument);
  luagent_status status = LUAGENT_OK;
  if (lua_pcall(L, 2, 0, top + 1) != LUA_OK) {
    const char *why = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "unknown error";
    bool starved = strstr(why, "not enough memory") || strstr(why, "out of memory");
    status = runtime_refuse(runtime, starved ? LUAGENT_NO_MEMORY : LUAGENT_INVALID, why);
  }
  lua_settop(L, top);
  return status;
}

void runtime_leave(luagent *runtime) {
  if (!--runtime->depth && runtime->doomed) luagent_free(runtime);
}

luagent_status runtime_enter(luagent *runtime, struct entry *entry) {
  if (!runtime->L) return runtime_refuse(runtime, LUAGENT_CANCELLED, "the runtime is being freed");
  runtime->depth++;
  runtime->runnable = true;
  luagent_status status = protect(runtime, call_entry, entry);
  runtime_leave(runtime);
  return status;
}

static int report_stray_failure(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &host_key);
  lua_getfield(L, -1, "report_stray_failure");
  lua_pushvalue(L, 1);
  lua_call(L, 1, 0);
  return 0;
}

/* luv's own runner would print an error, or exit. */
static int run_luv_callback(lua_State *L, int nargs, int nresults, int flags) {
  (void)flags;
  int base = lua_gettop(L) - nargs, status = lua_pcall(L, nargs, nresults, 0);
  if (status == LUA_OK) return lua_gettop(L) - base + 1;
  lua_pushcfunction(L, report_stray_failure);
  lua_insert(L, -2);
  if (lua_pcall(L, 1, 0, 0) != LUA_OK) lua_pop(L, 1);
  return -status;
}

/* Lua's C modules look for its functions among the global symbols, and a host may have opened us privately.
 */
static void publish_lua_symbols(void) {
  Dl_info lua;
  void *library =
      dladdr(lua_ident, &lua) ? dlopen(lua.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL) : NULL;
  if (library) dlclose(library);
}

static int open_state(lua_State *L) {
  luagent *runtime = lua_touserdata(L, 1);
  lua_gc(L, LUA_GCSTOP); /* all that is made here is kept */
  luaL_openlibs(L);
  luv_set_loop(L, &runtime->loop);
  luv_set_callback(L, run_luv_callback);
  package_install(L);
  lua_getglobal(L, "require");
  lua_pushliteral(L, "luagent.host");
  lua_call(L, 1, 1);
  runtime->doorbell.data = core_find(L)->loop.handle_data;
  lua_getfield(L, -1, "attach");
  operation_push_callbacks(L, runtime);
  lua_call(L, 1, 0);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &host_key);
  lua_gc(L, LUA_GCRESTART);
  lua_gc(L, LUA_GCSTEP, -1024); /* a short script ends before its first collection */
  return 0;
}

static void close_stray(uv_handle_t *handle, void *unused) {
  (void)unused;
  if (!uv_is_closing(handle)) uv_close(handle, NULL);
}

static void destroy(luagent *runtime) {
  lua_State *L = runtime->L;
  runtime->L = NULL;
  if (L) lua_close(L);
  while (runtime->operations)
    operation_finish(runtime, runtime->operations->id, LUAGENT_CANCELLED,
                     "{\"kind\":\"cancelled\",\"message\":\"the runtime was freed\"}");
  uv_walk(&runtime->loop, close_stray, NULL);
  while (uv_loop_close(&runtime->loop)) uv_run(&runtime->loop, UV_RUN_ONCE);
  heap_free(&runtime->heap);
  free(runtime);
}

#ifdef LUAGENT_SANITIZED
/* A sanitizer must see each of Lua's blocks by itself. spec/native/heap.c puts the private heap under one. */
static void *resize_block(void *heap, void *block, size_t old_size, size_t size) {
  (void)heap;
  (void)old_size;
  if (size) return realloc(block, size);
  free(block);
  return NULL;
}
#else
#define resize_block heap_resize
#endif

luagent *luagent_new(void) {
  platform_reserve_stdio();
  luagent *runtime = calloc(1, sizeof *runtime);
  if (!runtime || uv_loop_init(&runtime->loop)) {
    free(runtime);
    return NULL;
  }
  publish_lua_symbols();
  runtime->runnable = true;
  if (!uv_async_init(&runtime->loop, &runtime->doorbell, NULL))
    runtime->L = lua_newstate(resize_block, &runtime->heap);
  if (runtime->L && protect(runtime, open_state, NULL) == LUAGENT_OK) return runtime;
  destroy(runtime);
  return NULL;
}

void luagent_free(luagent *runtime) {
  if (!runtime || runtime->freeing) return;
  runtime->doomed = true;
  if (runtime->depth) return;
  runtime->freeing = true;
  runtime->depth++;
  protect(runtime, call_entry, &(struct entry){.function = "shutdown"});
  destroy(runtime);
}

void luagent_wakeup(luagent *runtime) {
  atomic_store(&runtime->woken, true);
  uv_async_send(&runtime->doorbell);
}

void luagent_interrupt(luagent *runtime) {
  atomic_store(&runtime->interrupted, atomic_load(&runtime->last_id));
  uv_async_send(&runtime->doorbell);
}

/* One round of the scheduler. */
static luagent_status turn(luagent *runtime, bool block) {
  luagent_id interrupted = atomic_exchange(&runtime->interrupted, 0);
  struct entry entry = {.function = block ? "step_and_wait" : "step"};
  if (interrupted) entry = (struct entry){.function = "interrupt", .id = interrupted};
  luagent_status status = runtime_enter(runtime, &entry);
  runtime->runnable = interrupted || entry.result || atomic_load(&runtime->interrupted);
  return status;
}

enum until {
  UNTIL_IDLE,
  UNTIL_AWAITED,
  UNTIL_BUDGET
};

static bool unfinished(luagent *runtime, enum until until, uint64_t deadline) {
  switch (until) {
  case UNTIL_IDLE: return runtime->pending && !atomic_exchange(&runtime->woken, false);
  case UNTIL_AWAITED: return runtime->awaited != 0;
  default: return runtime->runnable && loop_now() < deadline;
  }
}

static int drive(luagent *runtime, enum until until, int budget_ms) {
  uint64_t deadline = loop_now() + (uint64_t)(budget_ms > 0 ? budget_ms : 0);
  runtime->depth++;
  int result = until == UNTIL_BUDGET ? turn(runtime, false) : LUAGENT_OK;
  while (result == LUAGENT_OK && !runtime->doomed && unfinished(runtime, until, deadline))
    result = turn(runtime, until != UNTIL_BUDGET);
  if (until == UNTIL_BUDGET) atomic_store(&runtime->woken, false);
  if (result == LUAGENT_OK && until != UNTIL_AWAITED)
    result = runtime->doomed ? LUAGENT_CANCELLED : runtime->pending;
  else if (result == LUAGENT_OK)
    result = runtime->awaited ? LUAGENT_CANCELLED : runtime->awaited_status;
  runtime->awaited = 0;
  runtime_leave(runtime);
  return result;
}

static luagent_status refuse_nested(luagent *runtime) {
  return runtime_refuse(runtime, LUAGENT_INVALID, "the loop cannot be run from inside a callback");
}

int luagent_run(luagent *runtime) {
  return runtime->depth ? refuse_nested(runtime) : drive(runtime, UNTIL_IDLE, 0);
}

int luagent_step(luagent *runtime, int budget_ms) {
  return runtime->depth ? refuse_nested(runtime) : drive(runtime, UNTIL_BUDGET, budget_ms);
}

luagent_status luagent_wait(luagent *runtime, luagent_id operation) {
  if (runtime->depth) return refuse_nested(runtime);
  if (operation < 0) return (luagent_status)operation;
  const struct operation *found = runtime->operations;
  while (found && found->id != operation) found = found->next;
  if (!found) return runtime_refuse(runtime, LUAGENT_INVALID, "no such operation is running");
  runtime->awaited = operation;
  return drive(runtime, UNTIL_AWAITED, 0);
}

int luagent_fd(const luagent *runtime) {
  return uv_backend_fd(&runtime->loop);
}

int luagent_timeout(luagent *runtime) {
  if (runtime->runnable || core_find(runtime->L)->loop.first) return 0;
  uv_update_time(&runtime->loop);
  return uv_backend_timeout(&runtime->loop);
}
