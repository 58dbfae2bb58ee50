/* The operations of luagent.h, and the calls that Lua makes back to the host. */
#include <stdlib.h>

#include "api/runtime.h"

static struct operation **find(luagent *runtime, luagent_id id) {
  struct operation **link = &runtime->operations;
  while (*link && (*link)->id != id) link = &(*link)->next;
  return link;
}

/* Removes an operation, leaving a copy. */
static bool take(luagent *runtime, luagent_id id, struct operation *copy) {
  struct operation **link = find(runtime, id), *operation = *link;
  if (!operation) return false;
  *copy = *operation;
  *link = operation->next;
  runtime->pending -= !operation->background;
  free(operation);
  return true;
}

void operation_finish(luagent *runtime, luagent_id id, luagent_status status, const char *json) {
  struct operation operation;
  if (!take(runtime, id, &operation)) return;
  if (runtime->awaited == id) {
    runtime->awaited = 0;
    runtime->awaited_status = status;
    if (status != LUAGENT_OK) runtime_refuse(runtime, status, json);
  }
  if (operation.done)
    operation.done(operation.data, status, json);
  else if (status == LUAGENT_FAILED && runtime->log)
    runtime->log(runtime->log_data, LUAGENT_LOG_ERROR, json);
}

static luagent_id start(luagent *runtime, struct entry entry, struct operation wanted) {
  if (runtime->doomed) return runtime_refuse(runtime, LUAGENT_CANCELLED, "the runtime is being freed");
  struct operation *operation = malloc(sizeof *operation);
  if (!operation) return runtime_refuse(runtime, LUAGENT_NO_MEMORY, "not enough memory");
  *operation = wanted;
  operation->id = entry.id = ++runtime->last_id;
  operation->next = runtime->operations;
  runtime->operations = operation;
  runtime->pending += !wanted.background;
  runtime->depth++;
  luagent_status status = runtime_enter(runtime, &entry);
  if (status != LUAGENT_OK && !take(runtime, entry.id, &wanted)) status = LUAGENT_OK; /* `done` has had it */
  runtime_leave(runtime);
  return status == LUAGENT_OK ? entry.id : status;
}

luagent_id luagent_load_file(luagent *runtime, const char *path, const char *name, luagent_done_fn done,
                             void *data) {
  return start(runtime, (struct entry){.function = "load_file", .texts = {{"path", path}, {"name", name}}},
               (struct operation){.done = done, .data = data});
}

luagent_id luagent_load_string(luagent *runtime, const char *code, const char *name, luagent_done_fn done,
                               void *data) {
  return start(runtime, (struct entry){.function = "load_string", .texts = {{"code", code}, {"name", name}}},
               (struct operation){.done = done, .data = data});
}

luagent_id luagent_call(luagent *runtime, const char *function, const char *arguments, luagent_done_fn done,
                        void *data) {
  return start(runtime,
               (struct entry){.function = "call", .texts = {{"path", function}, {"arguments", arguments}}},
               (struct operation){.done = done, .data = data});
}

luagent_id luagent_command(luagent *runtime, int argc, char *const *argv, luagent_done_fn done, void *data) {
  if (!argv) return runtime_refuse(runtime, LUAGENT_INVALID, "argv is NULL");
  return start(runtime, (struct entry){.function = "command", .argc = argc, .argv = argv},
               (struct operation){.done = done, .data = data});
}

luagent_id luagent_query(luagent *runtime, const char *prompt, const char *options,
                         luagent_message_fn on_message, luagent_done_fn done, void *data) {
  return start(runtime,
               (struct entry){.function = "query",
                              .texts = {{"prompt", prompt}, {"options", options}},
                              .wants_messages = on_message != NULL},
               (struct operation){.on_message = on_message, .done = done, .data = data});
}

luagent_id luagent_session(luagent *runtime, const char *options, luagent_done_fn done, void *data) {
  return start(runtime, (struct entry){.function = "session", .texts = {{"options", options}}},
               (struct operation){.background = true, .done = done, .data = data});
}

luagent_id luagent_session_query(luagent *runtime, luagent_id session, const char *prompt,
                                 luagent_message_fn on_message, luagent_done_fn done, void *data) {
  return start(runtime,
               (struct entry){.function = "session_query",
                              .texts = {{"prompt", prompt}},
                              .wants_messages = on_message != NULL,
                              .session = session},
               (struct operation){.on_message = on_message, .done = done, .data = data});
}

luagent_id luagent_session_call(luagent *runtime, luagent_id session, const char *method,
                                const char *arguments, luagent_done_fn done, void *data) {
  return start(runtime,
               (struct entry){.function = "session_call",
                              .texts = {{"method", method}, {"arguments", arguments}},
                              .session = session},
               (struct operation){.done = done, .data = data});
}

/* For what is over when it returns. The Lua function returns a status if an answer comes too late. */
static luagent_status perform(luagent *runtime, struct entry entry) {
  runtime->depth++;
  luagent_status status = runtime_enter(runtime, &entry);
  if (status == LUAGENT_OK && entry.result)
    status = runtime_refuse(runtime, (luagent_status)entry.result, "nobody is waiting for that call");
  runtime_leave(runtime);
  return status;
}

luagent_status luagent_cancel(luagent *runtime, luagent_id operation) {
  return perform(runtime, (struct entry){.function = "cancel", .id = operation});
}

luagent_status luagent_set_option(luagent *runtime, const char *name, const char *value) {
  return perform(runtime,
                 (struct entry){.function = "set_option", .texts = {{"name", name}, {"value", value}}});
}

luagent_status luagent_register(luagent *runtime, const char *name, luagent_function function, void *data) {
  return perform(
      runtime,
      (struct entry){.function = "register", .texts = {{"name", name}}, .callback = function, .data = data});
}

luagent_status luagent_register_tool(luagent *runtime, const char *name, const char *description,
                                     const char *schema, luagent_function function, void *data) {
  return perform(runtime,
                 (struct entry){.function = "register_tool",
                                .texts = {{"name", name}, {"description", description}, {"schema", schema}},
                                .callback = function,
                                .data = data});
}

luagent_status luagent_answer(luagent *runtime, luagent_id call, const char *json) {
  return perform(runtime, (struct entry){.function = "answer", .id = call, .texts = {{"json", json}}});
}

luagent_status luagent_fail(luagent *runtime, luagent_id call, const char *message) {
  return perform(
      runtime,
      (struct entry){.function = "answer", .id = call, .texts = {{"problem", message ? message : "failed"}}});
}

static luagent *upvalue_runtime(lua_State *L) {
  return lua_touserdata(L, lua_upvalueindex(1));
}

/* finish(id, status, json) */
static int l_finish(lua_State *L) {
  operation_finish(upvalue_runtime(L), luaL_checkinteger(L, 1), (luagent_status)luaL_checkinteger(L, 2),
                   luaL_checkstring(L, 3));
  return 0;
}

/* message(id, json) */
static int l_message(lua_State *L) {
  const struct operation *operation = *find(upvalue_runtime(L), luaL_checkinteger(L, 1));
  if (operation && operation->on_message) operation->on_message(operation->data, luaL_checkstring(L, 2));
  return 0;
}

/* log(level, text) */
static int l_log(lua_State *L) {
  static const char *const levels[] = {"debug", "info", "warn", "error", "print", NULL};
  const luagent *runtime = upvalue_runtime(L);
  luagent_level level = (luagent_level)luaL_checkoption(L, 1, NULL, levels);
  if (runtime->log) runtime->log(runtime->log_data, level, luaL_checkstring(L, 2));
  return 0;
}

static void set_status(lua_State *L, const char *name, luagent_status status) {
  lua_pushinteger(L, status);
  lua_setfield(L, -2, name);
}

void operation_push_callbacks(lua_State *L, luagent *runtime) {
  static const luaL_Reg functions[] = {
      {"finish", l_finish}, {"message", l_message}, {"log", l_log}, {NULL, NULL}};
  luaL_newlibtable(L, functions);
  lua_pushlightuserdata(L, runtime);
  luaL_setfuncs(L, functions, 1);
  set_status(L, "OK", LUAGENT_OK);
  set_status(L, "FAILED", LUAGENT_FAILED);
  set_status(L, "CANCELLED", LUAGENT_CANCELLED);
}

struct registered {
  luagent_function function;
  void *data;
};

/* function(call, json) */
static int l_invoke(lua_State *L) {
  const struct registered *r = lua_touserdata(L, lua_upvalueindex(2));
  r->function(r->data, upvalue_runtime(L), luaL_checkinteger(L, 1), luaL_checkstring(L, 2));
  return 0;
}

void operation_push_function(lua_State *L, luagent *runtime, luagent_function function, void *data) {
  lua_pushlightuserdata(L, runtime);
  *(struct registered *)lua_newuserdatauv(L, sizeof(struct registered), 0) =
      (struct registered){function, data};
  lua_pushcclosure(L, l_invoke, 2);
}
