/* luagent.native.httpd: an HTTP server on loopback, for the scripted model. It owns no thread and no loop:
 * Lua watches its descriptor, calls run() and answers each request when it likes, whole or piece by piece. */
#include <arpa/inet.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "modules/module.h"

#define CLASS "luagent.httpd"

enum {
  PIECE_BYTES = 64 << 10,
  CONNECTION_BYTES = 256 << 10
};

/* What follows the bytes of a streamed response that are still to be sent. */
enum ending {
  ENDING_NOT_YET,
  ENDING_CLEAN,
  ENDING_RESET
};

/* One request and its response. Its connection is suspended whenever it waits for Lua. */
struct exchange {
  struct exchange *next;
  struct MHD_Connection *connection;
  lua_Integer id;
  const char *method, *path; /* owned by libmicrohttpd */
  struct buffer body;
  bool suspended;
  bool delivered; /* Lua has had the request */
  struct buffer unsent;
  enum ending ending;
};

struct server {
  struct MHD_Daemon *daemon;
  struct exchange *exchanges;
  lua_Integer last_id;
};

static void suspend(struct exchange *e) {
  e->suspended = true;
  MHD_suspend_connection(e->connection);
}

static void append_exchange(struct server *server, struct exchange *e) {
  struct exchange **last = &server->exchanges;
  while (*last) last = &(*last)->next;
  *last = e;
}

/* Called once for a request's head, once for each piece of its body, and once more when it is complete. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_len, void **state) {
  (void)version;
  struct server *server = context;
  struct exchange *e = *state;
  if (!e) {
    e = calloc(1, sizeof *e);
    if (!e) return MHD_NO;
    server->last_id++;
    *e = (struct exchange){.connection = connection, .id = server->last_id, .method = method, .path = path};
    append_exchange(server, e);
    *state = e;
  } else if (*upload_len) {
    buffer_append(&e->body, upload, *upload_len);
    *upload_len = 0;
  } else if (e->delivered) {
    return MHD_NO; /* resumed with no answer: hang up */
  } else {
    suspend(e);
  }
  return e->body.failed ? MHD_NO : MHD_YES;
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode why) {
  (void)connection;
  (void)why;
  struct server *server = context;
  struct exchange *e = *state;
  if (!e) return;
  struct exchange **link = &server->exchanges;
  while (*link != e) link = &(*link)->next;
  *link = e->next;
  buffer_free(&e->body);
  buffer_free(&e->unsent);
  free(e);
}

static struct server *check_server(lua_State *L) {
  struct server *server = luaL_checkudata(L, 1, CLASS);
  if (!server->daemon) luaL_error(L, "the server is closed");
  return server;
}

static void resume(struct exchange *e) {
  if (!e->suspended) return;
  e->suspended = false;
  e->delivered = true;
  MHD_resume_connection(e->connection);
}

static int l_close(lua_State *L) {
  struct server *server = luaL_checkudata(L, 1, CLASS);
  if (!server->daemon) return 0;
  for (struct exchange *e = server->exchanges; e; e = e->next) {
    e->ending = ENDING_RESET;
    resume(e);
  }
  MHD_stop_daemon(server->daemon);
  server->daemon = NULL;
  return 0;
}

/* listen() returns the server, its port, and the descriptor that is readable when run() has work. */
static int l_listen(lua_State *L) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  struct server *server = lua_newuserdatauv(L, sizeof *server, 0);
  *server = (struct server){0};
  luaL_setmetatable(L, CLASS);
  /* Without TURBO, libmicrohttpd would close each connection in good order, even one that is to be reset. */
  unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_TURBO;
  server->daemon = MHD_start_daemon(
      flags, 0, NULL, NULL, on_request, server, MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_NOTIFY_COMPLETED,
      on_completed, server, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES, MHD_OPTION_END);
  if (!server->daemon) return luaL_error(L, "cannot listen on the loopback address");
  lua_pushinteger(L, MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_BIND_PORT)->port);
  lua_pushinteger(L, MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
  return 3;
}

static void set_string(lua_State *L, const char *key, const char *value) {
  lua_pushstring(L, value);
  lua_setfield(L, -2, key);
}

static enum MHD_Result add_header(void *state, enum MHD_ValueKind kind, const char *name, const char *value) {
  (void)kind;
  set_string(state, name, value);
  return MHD_YES;
}

static void push_request(lua_State *L, const struct exchange *e) {
  lua_newtable(L);
  lua_pushinteger(L, e->id);
  lua_setfield(L, -2, "id");
  set_string(L, "method", e->method);
  set_string(L, "path", e->path);
  lua_pushlstring(L, e->body.data, e->body.len);
  lua_setfield(L, -2, "body");
  lua_newtable(L);
  MHD_get_connection_values(e->connection, MHD_HEADER_KIND, add_header, L);
  lua_setfield(L, -2, "headers");
}

/* Whether libmicrohttpd has work left that its descriptor will not signal. */
static bool must_run_again(struct MHD_Daemon *daemon) {
  MHD_UNSIGNED_LONG_LONG timeout = 0;
  return MHD_get_timeout(daemon, &timeout) == MHD_YES && timeout == 0;
}

/* run() returns the requests that have become complete: { id, method, path, headers, body }. */
static int l_run(lua_State *L) {
  struct server *server = check_server(L);
  do {
    MHD_run(server->daemon);
  } while (must_run_again(server->daemon));

  lua_Integer n = 0;
  lua_newtable(L);
  for (struct exchange *e = server->exchanges; e; e = e->next) {
    if (!e->suspended || e->delivered) continue;
    e->delivered = true;
    push_request(L, e);
    lua_rawseti(L, -2, ++n);
  }
  return 1;
}

/* The exchange whose id is the method's first argument; NULL if its client has gone. */
static struct exchange *find_exchange(lua_State *L) {
  struct exchange *e = check_server(L)->exchanges;
  lua_Integer id = luaL_checkinteger(L, 2);
  while (e && e->id != id) e = e->next;
  return e;
}

static void reset_on_close(const struct exchange *e) {
  int fd = MHD_get_connection_info(e->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
  struct linger at_once = {.l_onoff = 1, .l_linger = 0};
  setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

/* Gives libmicrohttpd the next bytes of a streamed response. */
static ssize_t read_piece(void *context, uint64_t position, char *out, size_t room) {
  (void)position;
  struct exchange *e = context;
  if (e->unsent.len) {
    size_t len = e->unsent.len < room ? e->unsent.len : room;
    memcpy(out, e->unsent.data, len);
    buffer_drop_front(&e->unsent, len);
    return (ssize_t)len;
  }
  if (e->ending == ENDING_CLEAN) return MHD_CONTENT_READER_END_OF_STREAM;
  if (e->ending == ENDING_RESET) return MHD_CONTENT_READER_END_WITH_ERROR;
  suspend(e);
  return 0;
}

static void add_response_headers(lua_State *L, int index, struct MHD_Response *response) {
  lua_pushnil(L);
  while (lua_next(L, index)) {
    if (lua_type(L, -2) == LUA_TSTRING && lua_type(L, -1) == LUA_TSTRING)
      MHD_add_response_header(response, lua_tostring(L, -2), lua_tostring(L, -1));
    lua_pop(L, 1);
  }
}

/* respond(id, status, headers, body). With no body, send() and finish() give it. Call run() after each. */
static int l_respond(lua_State *L) {
  struct exchange *e = find_exchange(L);
  lua_Integer status = luaL_checkinteger(L, 3);
  size_t len = 0;
  const char *body = luaL_optlstring(L, 5, NULL, &len);
  luaL_checktype(L, 4, LUA_TTABLE);
  if (!e || !e->suspended) return 0;
  struct MHD_Response *response =
      body ? MHD_create_response_from_buffer(len, (void *)body, MHD_RESPMEM_MUST_COPY)
           : MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, PIECE_BYTES, read_piece, e, NULL);
  if (response) {
    add_response_headers(L, 4, response);
    MHD_queue_response(e->connection, (unsigned)status, response);
    MHD_destroy_response(response);
  }
  resume(e);
  return 0;
}

/* send(id, bytes) adds to a response that has no fixed body. */
static int l_send(lua_State *L) {
  struct exchange *e = find_exchange(L);
  size_t len = 0;
  const char *bytes = luaL_checklstring(L, 3, &len);
  if (!e) return 0;
  buffer_append(&e->unsent, bytes, len);
  if (e->unsent.failed) return luaL_error(L, "not enough memory");
  resume(e);
  return 0;
}

/* finish(id, "clean" or "reset") ends such a response, once all of it has been sent. */
static int l_finish(lua_State *L) {
  static const char *const endings[] = {"clean", "reset", NULL};
  struct exchange *e = find_exchange(L);
  bool reset = luaL_checkoption(L, 3, NULL, endings) == 1;
  if (!e) return 0;
  e->ending = reset ? ENDING_RESET : ENDING_CLEAN;
  if (reset) reset_on_close(e);
  resume(e);
  return 0;
}

MODULE_OPEN(httpd) {
  static const luaL_Reg methods[] = {{"run", l_run},       {"respond", l_respond}, {"send", l_send},
                                     {"finish", l_finish}, {"close", l_close},     {"__gc", l_close},
                                     {NULL, NULL}};
  module_define_class(L, CLASS, methods);
  lua_pushcfunction(L, l_listen);
  return 1;
}
