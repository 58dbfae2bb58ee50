/* A command that runs to its end, as a Lua object. */
#include <errno.h>
#include <pwd.h>
#include <string.h>
#include <sys/file.h>

#include "lua/core.h"
#include "process/process.h"

#define CLASS "luagent.command"

struct command {
  struct ready ready;
  struct loop *loop;
  struct process *process;
  struct buffer output[2]; /* stdout and stderr, until take() */
  bool exited;
  int code, signal;
};

/* The string on top of the stack. */
static const char *check_c_string(lua_State *L, const char *what) {
  size_t len = 0;
  const char *text = lua_type(L, -1) == LUA_TSTRING ? lua_tolstring(L, -1, &len) : NULL;
  if (!text || strlen(text) != len) luaL_error(L, "%s must be text without NUL bytes", what);
  return text;
}

/* A field that is a list of strings, as an array that ends in NULL. Leaves both on the stack. */
static char *const *check_strings(lua_State *L, int index, const char *key) {
  if (lua_getfield(L, index, key) != LUA_TTABLE) luaL_error(L, "%s must be a list", key);
  size_t n = lua_rawlen(L, -1);
  const char **list = lua_newuserdatauv(L, (n + 1) * sizeof *list, 0);
  for (size_t i = 0; i < n; i++) {
    lua_rawgeti(L, -2, (lua_Integer)i + 1);
    list[i] = check_c_string(L, key);
    lua_pop(L, 1);
  }
  list[n] = NULL;
  return (char *const *)list;
}

struct spawn_request core_check_spawn(lua_State *L, int index) {
  struct spawn_request r = {0};
  r.argv = check_strings(L, index, "argv");
  r.env = check_strings(L, index, "env");
  lua_getfield(L, index, "file");
  r.file = check_c_string(L, "the program");
  if (lua_getfield(L, index, "cwd") != LUA_TNIL) r.cwd = check_c_string(L, "cwd");
  r.change_user = core_boolean_field(L, index, "uid");
  r.uid = (uid_t)core_number_field(L, index, "uid", 0);
  r.gid = (gid_t)core_number_field(L, index, "gid", 0);
  return r;
}

static void on_output(void *context, int fd, const char *data, size_t len) {
  struct command *c = context;
  buffer_append(&c->output[fd - 1], data, len);
  loop_mark_ready(c->loop, &c->ready);
}

static void on_child_exit(void *context, int code, int signal) {
  struct command *c = context;
  c->exited = true;
  c->code = code;
  c->signal = signal;
  loop_mark_ready(c->loop, &c->ready);
}

static int l_free(lua_State *L) {
  struct command *c = luaL_checkudata(L, 1, CLASS);
  if (c->process) process_free(c->process);
  c->process = NULL;
  buffer_free(&c->output[0]);
  buffer_free(&c->output[1]);
  loop_forget(c->loop, &c->ready);
  core_set_callback(L, &c->ready, 0);
  return 0;
}

/* exec(settings, on_ready). The callback must keep the object alive. */
static int l_exec(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  struct process_request request = {.spawn = core_check_spawn(L, 1)};
  request.merge_stderr = core_boolean_field(L, 1, "merge_stderr");
  lua_getfield(L, 1, "input");
  request.input = luaL_optlstring(L, -1, "", &request.input_len);
  struct command *c = lua_newuserdatauv(L, sizeof *c, 0);
  *c = (struct command){.loop = &core_get(L)->loop};
  luaL_setmetatable(L, CLASS);
  core_set_callback(L, &c->ready, 2);
  struct process_events events = {on_output, on_child_exit, c};
  int error = process_start(c->loop, &request, events, &c->process);
  if (!error) return 1;
  core_set_callback(L, &c->ready, 0);
  return core_push_failure(L, error);
}

/* take() returns the new stdout and stderr and, once it has exited, the code and the signal. */
static int l_take(lua_State *L) {
  struct command *c = luaL_checkudata(L, 1, CLASS);
  for (int i = 0; i < 2; i++) {
    if (c->output[i].failed) return luaL_error(L, "not enough memory");
    lua_pushlstring(L, c->output[i].data, c->output[i].len);
    buffer_reset(&c->output[i]);
  }
  if (!c->exited) return 2;
  lua_pushinteger(L, c->code);
  lua_pushinteger(L, c->signal);
  return 4;
}

/* stop() begins to end the command. Its exit is reported like any other. */
static int l_stop(lua_State *L) {
  struct command *c = luaL_checkudata(L, 1, CLASS);
  if (c->process) process_stop(c->process, 0);
  return 0;
}

static int l_pid(lua_State *L) {
  const struct command *c = luaL_checkudata(L, 1, CLASS);
  lua_pushinteger(L, c->process ? process_pid(c->process) : 0);
  return 1;
}

/* user(name) returns the uid, gid and home folder of an account. */
static int l_user(lua_State *L) {
  struct passwd entry;
  struct passwd *found = NULL;
  char strings[4096];
  int error = getpwnam_r(luaL_checkstring(L, 1), &entry, strings, sizeof strings, &found);
  if (error || !found) return 0;
  lua_pushinteger(L, entry.pw_uid);
  lua_pushinteger(L, entry.pw_gid);
  lua_pushstring(L, entry.pw_dir);
  return 3;
}

/* resident(pid) returns the bytes of memory that a process holds. */
static int l_resident(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)platform_resident((pid_t)luaL_checkinteger(L, 1)));
  return 1;
}

/* lock(fd) locks an open file for this process alone, until it is closed. Returns false only if another
 * process holds the lock: any other failure counts as success. */
static int l_lock(lua_State *L) {
  int fd = (int)luaL_checkinteger(L, 1);
  bool held_elsewhere = flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  lua_pushboolean(L, !held_elsewhere);
  return 1;
}

void core_open_exec(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"free", l_free}, {"take", l_take}, {"stop", l_stop}, {"pid", l_pid}, {NULL, NULL}};
  static const luaL_Reg functions[] = {
      {"exec", l_exec}, {"user", l_user}, {"resident", l_resident}, {"lock", l_lock}, {NULL, NULL}};
  core_define_class(L, CLASS, methods);
  core_register(L, functions);
}
