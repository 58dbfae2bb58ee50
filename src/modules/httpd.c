/* luagent.native.httpd: an HTTP server on loopback, for the scripted model. It owns no thread and no loop:
 * Lua watches fd(), calls run() and answers each request when it likes. */
#include <arpa/inet.h>
#include <microhttpd.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "modules/module.h"

#define CLASS "luagent.httpd"

struct exchange {
  struct exchange *next;
  struct MHD_Connection *connection;
  lua_Integer id;
  const char *method, *path; /* libmicrohttpd's */
  struct buffer body;
  bool waiting, told; /* it is suspended until respond(); Lua has had it */
};

struct server {
  struct MHD_Daemon *daemon;
  struct exchange *exchanges;
  lua_Integer last_id;
};

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_len, void **state) {
  (void)version;
  struct server *server = context;
  struct exchange *e = *state;
  if (!e) {
    if (!(e = *state = calloc(1, sizeof *e))) return MHD_NO;
    *e = (struct exchange){.connection = connection, .id = ++server->last_id, .method = method, .path = path};
    struct exchange **last = &server->exchanges;
    while (*last) last = &(*last)->next;
    *last = e;
  } else if (*upload_len) {
    buffer_append(&e->body, upload, *upload_len);
    *upload_len = 0;
  } else if (e->told) {
    return MHD_NO; /* resumed with no answer: hang up */
  } else {
    e->waiting = true;
    MHD_suspend_connection(connection);
  }
  return e->body.failed ? MHD_NO : MHD_YES;
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode why) {
  (void)connection;
  (void)why;
  struct exchange **link = &((struct server *)context)->exchanges, *e = *state;
  if (!e) return;
  while (*link != e) link = &(*link)->next;
  *link = e->next;
  buffer_free(&e->body);
  free(e);
}

static struct server *check(lua_State *L) {
  struct server *server = luaL_checkudata(L, 1, CLASS);
  if (!server->daemon) luaL_error(L, "the server is closed");
  return server;
}

static void resume(struct exchange *e) {
  e->waiting = false;
  e->told = true;
  MHD_resume_connection(e->connection);
}

static int l_close(lua_State *L) {
  struct server *server = luaL_checkudata(L, 1, CLASS);
  if (!server->daemon) return 0;
  for (struct exchange *e = server->exchanges; e; e = e->next)
    if (e->waiting) resume(e);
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
  server->daemon =
      MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, server,
                       MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_NOTIFY_COMPLETED, on_completed, server,
                       MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)256 * 1024, MHD_OPTION_END);
  if (!server->daemon) return luaL_error(L, "cannot listen on the loopback address");
  lua_pushinteger(L, MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_BIND_PORT)->port);
  lua_pushinteger(L, MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
  return 3;
}

static enum MHD_Result add_header(void *state, enum MHD_ValueKind kind, const char *name, const char *value) {
  (void)kind;
  lua_pushstring(state, value);
  lua_setfield(state, -2, name);
  return MHD_YES;
}

static void set_string(lua_State *L, const char *key, const char *value) {
  lua_pushstring(L, value);
  lua_setfield(L, -2, key);
}

/* run() returns the requests that have become complete: { id, method, path, headers, body }. */
static int l_run(lua_State *L) {
  struct server *server = check(L);
  MHD_UNSIGNED_LONG_LONG timeout = 0;
  do MHD_run(server->daemon);
  while (MHD_get_timeout(server->daemon, &timeout) == MHD_YES && !timeout);

  lua_Integer n = 0;
  lua_newtable(L);
  for (struct exchange *e = server->exchanges; e; e = e->next) {
    if (!e->waiting || e->told) continue;
    e->told = true;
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
    lua_rawseti(L, -2, ++n);
  }
  return 1;
}

/* respond(id, status, headers, body). Call run() afterwards. */
static int l_respond(lua_State *L) {
  struct exchange *e = check(L)->exchanges;
  lua_Integer id = luaL_checkinteger(L, 2), status = luaL_checkinteger(L, 3);
  size_t len = 0;
  const char *body = luaL_checklstring(L, 5, &len);
  luaL_checktype(L, 4, LUA_TTABLE);
  while (e && e->id != id) e = e->next;
  if (!e || !e->waiting) return 0;
  struct MHD_Response *response = MHD_create_response_from_buffer(len, (void *)body, MHD_RESPMEM_MUST_COPY);
  if (response) {
    for (lua_pushnil(L); lua_next(L, 4); lua_pop(L, 1))
      if (lua_type(L, -2) == LUA_TSTRING && lua_type(L, -1) == LUA_TSTRING)
        MHD_add_response_header(response, lua_tostring(L, -2), lua_tostring(L, -1));
    MHD_queue_response(e->connection, (unsigned)status, response);
    MHD_destroy_response(response);
  }
  resume(e);
  return 0;
}

MODULE_OPEN(httpd) {
  static const luaL_Reg methods[] = {
      {"run", l_run}, {"respond", l_respond}, {"close", l_close}, {"__gc", l_close}, {NULL, NULL}};
  module_define_class(L, CLASS, methods);
  lua_pushcfunction(L, l_listen);
  return 1;
}
