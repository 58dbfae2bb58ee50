/* luagent.native.redis: one connection to Redis, on hiredis. It never waits: Lua watches its descriptor. */
#include <errno.h>
#include <fcntl.h>
#include <hiredis.h>
#include <string.h>
#include <sys/socket.h>

#include "modules/module.h"

#define CLASS "luagent.redis"

struct client {
  redisContext *context;
  /* Temporaries. They are kept here while they are copied to Lua, so that they are freed if that raises. */
  redisReply *reply;
  char *command;
};

static int fail(lua_State *L, const char *why) {
  lua_pushnil(L);
  lua_pushstring(L, why);
  return 2;
}

static struct client *check_client(lua_State *L) {
  struct client *client = luaL_checkudata(L, 1, CLASS);
  if (!client->context) luaL_error(L, "the connection is closed");
  return client;
}

static void free_temporaries(struct client *client) {
  freeReplyObject(client->reply);
  redisFreeCommand(client->command);
  client->reply = NULL;
  client->command = NULL;
}

static int l_close(lua_State *L) {
  struct client *client = luaL_checkudata(L, 1, CLASS);
  free_temporaries(client);
  redisFree(client->context);
  client->context = NULL;
  return 0;
}

/* connect(address, port) returns the connection, which may not be made yet, and its descriptor. */
static int l_connect(lua_State *L) {
  const char *address = luaL_checkstring(L, 1);
  int port = (int)luaL_checkinteger(L, 2);
  struct client *client = lua_newuserdatauv(L, sizeof *client, 0);
  *client = (struct client){0};
  luaL_setmetatable(L, CLASS);
  client->context = redisConnectNonBlock(address, port);
  if (!client->context) return fail(L, "not enough memory");
  if (client->context->err) return fail(L, client->context->errstr);
  fcntl(client->context->fd, F_SETFD, FD_CLOEXEC);
  lua_pushinteger(L, client->context->fd);
  return 2;
}

/* format(words) returns a command as it is sent. */
static int l_format(lua_State *L) {
  struct client *client = check_client(L);
  size_t count = (size_t)luaL_len(L, 2);
  const char **words = lua_newuserdatauv(L, count * sizeof *words, 0);
  size_t *lengths = lua_newuserdatauv(L, count * sizeof *lengths, 0);
  luaL_checkstack(L, (int)count, "too many words");
  for (size_t i = 0; i < count; i++) {
    lua_geti(L, 2, (lua_Integer)i + 1);
    words[i] = luaL_checklstring(L, -1, &lengths[i]);
  }
  free_temporaries(client);
  long long len = redisFormatCommandArgv(&client->command, (int)count, words, lengths);
  if (len < 0) return luaL_error(L, "not enough memory");
  lua_pushlstring(L, client->command, (size_t)len);
  free_temporaries(client);
  return 1;
}

/* send(bytes, offset) returns the new offset. hiredis's own write would raise SIGPIPE in the host. */
static int l_send(lua_State *L) {
  size_t offset = (size_t)luaL_checkinteger(L, 3);
  size_t len = 0;
  const char *bytes = luaL_checklstring(L, 2, &len);
  luaL_argcheck(L, offset <= len, 3, "past the end");
  ssize_t sent = send(check_client(L)->context->fd, bytes + offset, len - offset, MSG_NOSIGNAL);
  if (sent < 0 && errno != EAGAIN && errno != EINTR) return fail(L, strerror(errno));
  lua_pushinteger(L, (lua_Integer)offset + (sent > 0 ? sent : 0));
  return 1;
}

static void push_reply(lua_State *L, const redisReply *reply) {
  luaL_checkstack(L, 2, "the reply is nested too deeply");
  if (reply->type == REDIS_REPLY_ARRAY) {
    lua_createtable(L, (int)reply->elements, 0);
    for (size_t i = 0; i < reply->elements; i++) {
      push_reply(L, reply->element[i]);
      lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
  } else if (reply->type == REDIS_REPLY_INTEGER) {
    lua_pushinteger(L, reply->integer);
  } else if (reply->str) {
    lua_pushlstring(L, reply->str, reply->len);
  } else {
    lua_pushboolean(L, 0);
  }
}

/* receive() returns "reply" or "error" and the value, with false for each nil of Redis; or "more" if the
 * reply has not all arrived. If the connection has failed, returns nil and the reason. */
static int l_receive(lua_State *L) {
  struct client *client = check_client(L);
  free_temporaries(client);
  redisContext *context = client->context;
  if (redisBufferRead(context) != REDIS_OK) return fail(L, context->errstr);
  if (redisGetReplyFromReader(context, (void **)&client->reply) != REDIS_OK) return fail(L, context->errstr);
  if (!client->reply) {
    lua_pushliteral(L, "more");
    return 1;
  }
  lua_pushstring(L, client->reply->type == REDIS_REPLY_ERROR ? "error" : "reply");
  push_reply(L, client->reply);
  free_temporaries(client);
  return 2;
}

MODULE_OPEN(redis) {
  static const luaL_Reg methods[] = {{"format", l_format}, {"send", l_send},  {"receive", l_receive},
                                     {"close", l_close},   {"__gc", l_close}, {NULL, NULL}};
  module_define_class(L, CLASS, methods);
  lua_pushcfunction(L, l_connect);
  return 1;
}
