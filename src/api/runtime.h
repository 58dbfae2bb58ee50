/* What stands behind a `luagent` handle. The operations themselves are Lua: see luagent/host/init.lua. */
#pragma once

#include <lauxlib.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <uv.h>

#include "api/luagent.h"
#include "base/heap.h"

struct operation {
  struct operation *next;
  luagent_id id;
  bool background; /* luagent_run does not wait for it */
  luagent_message_fn on_message;
  luagent_done_fn done;
  void *data;
};

struct luagent {
  lua_State *L;
  struct heap heap;
  uv_loop_t loop;
  uv_async_t doorbell;
  atomic_bool woken;
  _Atomic luagent_id last_id, interrupted; /* the operations up to that one are to be cancelled */

  struct operation *operations;
  int pending;
  luagent_id awaited; /* by luagent_wait; 0 once it has ended with `awaited_status` */
  luagent_status awaited_status;

  luagent_log_fn log;
  void *log_data;
  int depth;     /* of calls into Lua */
  bool runnable; /* Lua has work that waits for no event */
  bool doomed, freeing;
  char error[512];
};

/* A named argument of an entry. One whose text is NULL is nil in Lua. */
struct entry_text {
  const char *name, *text;
};

/* A call of a function of the host module. That is given `id` and, if there are `texts` or `argv`, a table
 * of the other members by name. */
struct entry {
  const char *function;
  luagent_id id;
  struct entry_text texts[3];
  luagent_id session;
  bool wants_messages;
  int argc;
  char *const *argv;
  luagent_function callback;
  void *data;         /* for `callback` */
  lua_Integer result; /* what it returned, if that is an integer */
};

/* The one way into Lua. The runtime may have been freed by the time it returns, unless `depth` is held. */
luagent_status runtime_enter(luagent *runtime, struct entry *entry);
luagent_status runtime_refuse(luagent *runtime, luagent_status status, const char *why);
/* Drops one level of `depth`, and carries out a luagent_free that was put off. */
void runtime_leave(luagent *runtime);

/* Calls an operation's `done`, if it has not been called. */
void operation_finish(luagent *runtime, luagent_id id, luagent_status status, const char *json);
/* Pushes a table of the functions through which the host module calls the host, and of the statuses. */
void operation_push_callbacks(lua_State *L, luagent *runtime);
/* Pushes a Lua function that calls a registered C function. */
void operation_push_function(lua_State *L, luagent *runtime, luagent_function function, void *data);
