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

enum {
  MAX_HEAD_BYTES = 1 << 20,
  MAX_EVENTS = 64
};

struct client {
  CURLM *multi;
  int epoll; /* holds all of libcurl's sockets; the one descriptor that Lua watches */
};

struct transfer {
  struct client *client;
  CURL *easy;
  struct curl_slist *headers;
  struct buffer head, body;
  size_t max_size; /* of the body */
  bool done, too_large;
  CURLcode code;
  char error[CURL_ERROR_SIZE];
};

static int on_socket(CURL *easy, curl_socket_t fd, int what, void *context, void *unused) {
  (void)easy;
  (void)unused;
  const struct client *c = context;
  epoll_ctl(c->epoll, EPOLL_CTL_DEL, fd, NULL);
  if (what == CURL_POLL_REMOVE) return 0;
  struct epoll_event event = {.data.fd = fd};
  if (what & CURL_POLL_IN) event.events |= EPOLLIN;
  if (what & CURL_POLL_OUT) event.events |= EPOLLOUT;
  return epoll_ctl(c->epoll, EPOLL_CTL_ADD, fd, &event);
}

/* Here and in on_header, `item_size` is always 1, and returning 0 fails the transfer. */
static size_t on_body(char *data, size_t item_size, size_t len, void *context) {
  (void)item_size;
  struct transfer *t = context;
  t->too_large = len > t->max_size - t->body.len;
  if (t->too_large) return 0;
  buffer_append(&t->body, data, len);
  return t->body.failed ? 0 : len;
}

static size_t on_header(char *line, size_t item_size, size_t len, void *context) {
  (void)item_size;
  struct transfer *t = context;
  bool is_status_line = len > 5 && !memcmp(line, "HTTP/", 5);
  if (is_status_line) t->head.len = 0; /* only the last response counts */
  buffer_append(&t->head, line, len);
  if (t->head.failed || t->head.len > MAX_HEAD_BYTES) return 0;
  return len;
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

struct request {
  const char *method;
  const char *url;
  const char *body; /* NULL for none */
  size_t body_len;
  const char *ca_file; /* NULL for the system's certificates */
};

/* Sets the options that every transfer has. Here and below, false means that libcurl refused one. */
static bool set_common_options(struct transfer *t) {
  CURL *easy = t->easy;
  if (curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https")) return false;
  if (curl_easy_setopt(easy, CURLOPT_PRIVATE, t)) return false;
  if (curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L)) return false;
  if (curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, t->error)) return false;
  if (curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "")) return false; /* all that libcurl can decode */
  if (curl_easy_setopt(easy, CURLOPT_USERAGENT, "luagent/" LUAGENT_VERSION_TEXT)) return false;
  if (curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body)) return false;
  if (curl_easy_setopt(easy, CURLOPT_WRITEDATA, t)) return false;
  if (curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header)) return false;
  if (curl_easy_setopt(easy, CURLOPT_HEADERDATA, t)) return false;
  return true;
}

static bool set_request_options(const struct transfer *t, const struct request *request) {
  CURL *easy = t->easy;
  long is_head = strcmp(request->method, "HEAD") == 0;
  if (curl_easy_setopt(easy, CURLOPT_URL, request->url)) return false;
  if (curl_easy_setopt(easy, CURLOPT_HTTPHEADER, t->headers)) return false;
  if (curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method)) return false;
  if (curl_easy_setopt(easy, CURLOPT_NOBODY, is_head)) return false;
  if (request->ca_file && curl_easy_setopt(easy, CURLOPT_CAINFO, request->ca_file)) return false;
  if (!request->body) return true;
  /* The size must come first, or the copy would stop at a NUL byte. */
  if (curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_len)) return false;
  return curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, request->body) == CURLE_OK;
}

static void read_header_lines(lua_State *L, int index, struct transfer *t) {
  for (lua_Integer i = 1; lua_geti(L, index, i) == LUA_TSTRING; i++) {
    struct curl_slist *longer = curl_slist_append(t->headers, lua_tostring(L, -1));
    if (!longer) luaL_error(L, "not enough memory");
    t->headers = longer;
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
}

/* client:start(method, url, header_lines, body, max_size, ca_file) returns a transfer. */
static int l_start(lua_State *L) {
  struct client *c = luaL_checkudata(L, 1, CLIENT);
  struct request request = {0};
  request.method = luaL_checkstring(L, 2);
  request.url = luaL_checkstring(L, 3);
  request.ca_file = luaL_optstring(L, 7, NULL);
  size_t max_size = (size_t)luaL_checkinteger(L, 6);
  request.body = luaL_optlstring(L, 5, NULL, &request.body_len);

  struct transfer *t = lua_newuserdatauv(L, sizeof *t, 0);
  *t = (struct transfer){.client = c, .max_size = max_size};
  luaL_setmetatable(L, TRANSFER);
  read_header_lines(L, 4, t);

  t->easy = curl_easy_init();
  bool ready = t->easy && set_common_options(t) && set_request_options(t, &request);
  if (!ready || curl_multi_add_handle(c->multi, t->easy) != CURLM_OK)
    return luaL_error(L, "libcurl cannot start the request");
  return 1;
}

static void mark_finished_transfers(const struct client *c) {
  int queued = 0;
  const CURLMsg *message = NULL;
  while ((message = curl_multi_info_read(c->multi, &queued))) {
    struct transfer *t = NULL;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &t);
    t->done = true;
    t->code = message->data.result;
  }
}

/* client:run() does what can be done without waiting. Returns the seconds until it must be called again, or
 * nothing if libcurl has no timeout. */
static int l_run(lua_State *L) {
  const struct client *c = luaL_checkudata(L, 1, CLIENT);
  struct epoll_event events[MAX_EVENTS];
  int count = epoll_wait(c->epoll, events, MAX_EVENTS, 0);
  int running = 0;
  for (int i = 0; i < count; i++) curl_multi_socket_action(c->multi, events[i].data.fd, 0, &running);
  curl_multi_socket_action(c->multi, CURL_SOCKET_TIMEOUT, 0, &running);
  mark_finished_transfers(c);

  long ms = -1;
  curl_multi_timeout(c->multi, &ms);
  if (ms < 0) return 0;
  lua_pushnumber(L, (lua_Number)ms / 1000);
  return 1;
}

/* transfer:done() says whether it has succeeded or failed. */
static int l_done(lua_State *L) {
  const struct transfer *t = luaL_checkudata(L, 1, TRANSFER);
  lua_pushboolean(L, t->done);
  return 1;
}

/* transfer:result() returns the status, the head, the body and the URL that it redirects to. After a failure
 * it returns nil, the reason, and whether the body was too large. */
static int l_result(lua_State *L) {
  const struct transfer *t = luaL_checkudata(L, 1, TRANSFER);
  if (t->code || !t->easy) {
    lua_pushnil(L);
    lua_pushstring(L, t->error[0] ? t->error : curl_easy_strerror(t->code));
    lua_pushboolean(L, t->too_large);
    return 3;
  }
  long status = 0;
  const char *location = NULL;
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
  static const luaL_Reg client_methods[] = {
      {"start", l_start}, {"run", l_run}, {"__gc", l_free_client}, {NULL, NULL}};
  static const luaL_Reg transfer_methods[] = {{"done", l_done},
                                              {"result", l_result},
                                              {"__close", l_free_transfer},
                                              {"__gc", l_free_transfer},
                                              {NULL, NULL}};
  module_define_class(L, CLIENT, client_methods);
  module_define_class(L, TRANSFER, transfer_methods);

  lua_createtable(L, 2, 0);
  struct client *c = lua_newuserdatauv(L, sizeof *c, 0);
  *c = (struct client){.epoll = -1};
  luaL_setmetatable(L, CLIENT);
  c->multi = curl_multi_init();
  c->epoll = epoll_create1(EPOLL_CLOEXEC);
  if (!c->multi || c->epoll < 0) return luaL_error(L, "cannot start libcurl");
  curl_multi_setopt(c->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
  curl_multi_setopt(c->multi, CURLMOPT_SOCKETDATA, c);
  lua_rawseti(L, -2, 1);
  lua_pushinteger(L, c->epoll);
  lua_rawseti(L, -2, 2);
  return 1;
}
