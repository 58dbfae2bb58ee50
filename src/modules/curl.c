/* luagent.native.curl: HTTP transfers on libcurl. It owns no loop: Lua watches one descriptor and a timer. */
#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/buffer.h"
#include "modules/module.h"

#define CLIENT "luagent.curl"
#define TRANSFER "luagent.transfer"

struct client {
  CURLM *multi;
  int epoll;
};

struct transfer {
  struct client *client;
  CURL *easy;
  struct curl_slist *headers;
  struct buffer head, body;
  size_t room;
  bool done, too_large;
  CURLcode code;
  char error[CURL_ERROR_SIZE];
};

static int on_socket(CURL *easy, curl_socket_t fd, int what, void *context, void *unused) {
  (void)easy, (void)unused;
  const struct client *c = context;
  struct epoll_event event = {(what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0),
                              {.fd = fd}};
  epoll_ctl(c->epoll, EPOLL_CTL_DEL, fd, NULL);
  return what == CURL_POLL_REMOVE ? 0 : epoll_ctl(c->epoll, EPOLL_CTL_ADD, fd, &event);
}

static size_t on_body(char *data, size_t one, size_t len, void *context) {
  struct transfer *t = context;
  t->too_large = one * len > t->room - t->body.len;
  if (!t->too_large) buffer_append(&t->body, data, len);
  return t->too_large || t->body.failed ? 0 : len;
}

static size_t on_header(char *line, size_t one, size_t len, void *context) {
  struct transfer *t = context;
  if (one * len > 5 && !memcmp(line, "HTTP/", 5)) t->head.len = 0; /* only the last response counts */
  buffer_append(&t->head, line, len);
  return t->head.failed || t->head.len > 1 << 20 ? 0 : len;
}

static int l_free_transfer(lua_State *L) {
  struct transfer *t = luaL_checkudata(L, 1, TRANSFER);
  if (t->easy && t->client->multi) curl_multi_remove_handle(t->client->multi, t->easy);
  curl_easy_cleanup(t->easy);
  curl_slist_free_all(t->headers);
  buffer_free(&t->head);
  buffer_free(&t->body);
  *t = (struct transfer){0};
  return 0;
}

/* start(method, url, header_lines, body, max_size, ca_file) */
static int l_start(lua_State *L) {
  struct client *c = luaL_checkudata(L, 1, CLIENT);
  const char *method = luaL_checkstring(L, 2), *url = luaL_checkstring(L, 3),
             *ca_file = luaL_optstring(L, 7, NULL);
  size_t len = 0, room = (size_t)luaL_checkinteger(L, 6);
  const char *body = luaL_optlstring(L, 5, NULL, &len);
  struct transfer *t = lua_newuserdatauv(L, sizeof *t, 0);
  *t = (struct transfer){.client = c, .room = room};
  luaL_setmetatable(L, TRANSFER);
  for (lua_Integer i = 1; lua_geti(L, 4, i) == LUA_TSTRING; i++, lua_pop(L, 1)) {
    struct curl_slist *longer = curl_slist_append(t->headers, lua_tostring(L, -1));
    if (!longer) return luaL_error(L, "not enough memory");
    t->headers = longer;
  }
  lua_pop(L, 1);

  CURL *easy = t->easy = curl_easy_init();
  bool failed = !easy || curl_easy_setopt(easy, CURLOPT_URL, url) ||
                curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https") ||
                curl_easy_setopt(easy, CURLOPT_PRIVATE, t) || curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) ||
                curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, t->error) ||
                curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "") ||
                curl_easy_setopt(easy, CURLOPT_USERAGENT, "luagent/" LUAGENT_VERSION_TEXT) ||
                curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body) ||
                curl_easy_setopt(easy, CURLOPT_WRITEDATA, t) ||
                curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header) ||
                curl_easy_setopt(easy, CURLOPT_HEADERDATA, t) ||
                curl_easy_setopt(easy, CURLOPT_HTTPHEADER, t->headers) ||
                curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method) ||
                curl_easy_setopt(easy, CURLOPT_NOBODY, (long)!strcmp(method, "HEAD")) ||
                (ca_file && curl_easy_setopt(easy, CURLOPT_CAINFO, ca_file)) ||
                (body && (curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)len) ||
                          curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, body)));
  if (failed || curl_multi_add_handle(c->multi, easy))
    return luaL_error(L, "libcurl cannot start the request");
  return 1;
}

/* run() does what can be done now. Returns the seconds until it must be called again, if there is such a
 * time. */
static int l_run(lua_State *L) {
  const struct client *c = luaL_checkudata(L, 1, CLIENT);
  struct epoll_event events[64];
  int left = 0, count = epoll_wait(c->epoll, events, 64, 0);
  for (int i = 0; i < count; i++) curl_multi_socket_action(c->multi, events[i].data.fd, 0, &left);
  curl_multi_socket_action(c->multi, CURL_SOCKET_TIMEOUT, 0, &left);
  for (const CURLMsg *news = NULL; (news = curl_multi_info_read(c->multi, &left));) {
    struct transfer *t = NULL;
    curl_easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, &t);
    t->done = true;
    t->code = news->data.result;
  }
  long ms = -1;
  curl_multi_timeout(c->multi, &ms);
  lua_pushnumber(L, (lua_Number)ms / 1000);
  return ms >= 0;
}

static int l_done(lua_State *L) {
  lua_pushboolean(L, ((const struct transfer *)luaL_checkudata(L, 1, TRANSFER))->done);
  return 1;
}

/* result() returns the status, the head, the body and where it redirects to; or nil, why, and whether for its
 * size. */
static int l_result(lua_State *L) {
  const struct transfer *t = luaL_checkudata(L, 1, TRANSFER);
  long status = 0;
  const char *location = NULL;
  if (t->code || !t->easy) {
    lua_pushnil(L);
    lua_pushstring(L, t->error[0] ? t->error : curl_easy_strerror(t->code));
    lua_pushboolean(L, t->too_large);
    return 3;
  }
  curl_easy_getinfo(t->easy, CURLINFO_RESPONSE_CODE, &status);
  curl_easy_getinfo(t->easy, CURLINFO_REDIRECT_URL, &location);
  lua_pushinteger(L, status);
  lua_pushlstring(L, t->head.data, t->head.len);
  lua_pushlstring(L, t->body.data, t->body.len);
  lua_pushstring(L, location);
  return 4;
}

static int l_free_client(lua_State *L) {
  struct client *c = lua_touserdata(L, 1);
  curl_multi_cleanup(c->multi);
  if (c->epoll >= 0) close(c->epoll);
  *c = (struct client){.epoll = -1};
  return 0;
}

/* The module is { client, descriptor }. */
MODULE_OPEN(curl) {
  module_define_class(
      L, CLIENT,
      (const luaL_Reg[]){{"start", l_start}, {"run", l_run}, {"__gc", l_free_client}, {NULL, NULL}});
  module_define_class(L, TRANSFER,
                      (const luaL_Reg[]){{"done", l_done},
                                         {"result", l_result},
                                         {"__close", l_free_transfer},
                                         {"__gc", l_free_transfer},
                                         {NULL, NULL}});
  lua_createtable(L, 2, 0);
  struct client *c = lua_newuserdatauv(L, sizeof *c, 0);
  *c = (struct client){.epoll = -1};
  luaL_setmetatable(L, CLIENT);
  *c = (struct client){curl_multi_init(), epoll_create1(EPOLL_CLOEXEC)};
  if (!c->multi || c->epoll < 0) return luaL_error(L, "cannot start libcurl");
  curl_multi_setopt(c->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
  curl_multi_setopt(c->multi, CURLMOPT_SOCKETDATA, c);
  lua_rawseti(L, -2, 1);
  lua_pushinteger(L, c->epoll);
  lua_rawseti(L, -2, 2);
  return 1;
}
