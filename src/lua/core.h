/* `luagent.core`, the native module under the Lua package. It lives in a borrowed lua_State and runs on
 * that state's luv loop. Each of its functions has the `struct core` as first upvalue. */
#pragma once

#include <lauxlib.h>
#include <luv/luv.h>
/* after luv.h, which it needs */
#include <luv/lhandle.h>

#include "base/buffer.h"
#include "process/loop.h"
#include "process/platform.h"

/* The user values of the core. */
enum {
  CORE_CALLBACKS = 1, /* the callback of each `struct ready`, by its address */
  CORE_ARRAY,         /* the metatables of JSON arrays, objects and messages */
  CORE_OBJECT,
  CORE_MESSAGE,
  CORE_NULL, /* json.null */
  CORE_VALUES = CORE_NULL
};

#define CORE_INDEX lua_upvalueindex(1)

struct core {
  struct loop loop;
  luv_handle_t handle_data; /* a dummy: luv takes the data of every handle on its loop for one of these */
  uv_timer_t alarm;         /* wakes the loop for the scheduler's next deadline */
  uint64_t alarm_at;        /* in milliseconds; 0 for none */
  bool open;                /* false once the core has been finalized */
  bool polling;             /* poll() is running the loop */
  uint64_t watch_until;     /* the running callback's deadline; 0 for none */
  struct buffer scratch;    /* for a result on its way to Lua; kept here, it cannot leak if Lua raises */
};

static inline struct core *core_get(lua_State *L) {
  return lua_touserdata(L, CORE_INDEX);
}

/* The core of a state, for code that has no upvalue. NULL if it has not been opened. */
struct core *core_find(lua_State *L);
/* Adds functions to the table on top of the stack. The core is at index 1. */
void core_register(lua_State *L, const luaL_Reg *functions);
/* Makes a class of userdata with methods, of which one named "free" is also its finalizer. */
void core_define_class(lua_State *L, const char *name, const luaL_Reg *methods);
/* Has core.ready return the function at `index` whenever `ready` is marked; 0 forgets it. */
void core_set_callback(lua_State *L, struct ready *ready, int index);

/* Reads `file`, `argv`, `env`, `cwd`, `uid` and `gid` of a table. The result points into values that this
 * leaves on the stack. */
struct spawn_request core_check_spawn(lua_State *L, int index);
/* Returns nil, a message and the name of a negative errno value. */
int core_push_failure(lua_State *L, int error);
/* A field of the table at `index`, or `otherwise` if it is not a number. */
lua_Number core_number_field(lua_State *L, int index, const char *key, lua_Number otherwise);
bool core_boolean_field(lua_State *L, int index, const char *key);
/* Rounds up, and caps what would overflow. Anything that is not positive gives 0. */
uint64_t core_milliseconds(lua_Number seconds);

/* Each adds its part to the module on top of the stack. */
void core_open_json(lua_State *L);
void core_open_connection(lua_State *L);
void core_open_draft(lua_State *L);
void core_open_exec(lua_State *L);
void core_open_watchdog(lua_State *L);
void core_open_skim(lua_State *L);
void core_open_stdio(lua_State *L);
void core_open_text(lua_State *L);

/* Pushes the module. */
int core_open(lua_State *L);
