/* A connection as a Lua object. */
#include "connection/connection.h"
#include "lua/json_lua.h"

#define CLASS "luagent.connection"

#define AS_NAME(constant, name) name,
static const char *const event_names[] = {PROTOCOL_EVENTS(AS_NAME)};

/* The userdata of a connection. `class` marks it as one, which is quicker to check than its metatable. */
struct box {
  const void *class;
  struct connection *connection;
};

static struct connection *check(lua_State *L) {
  struct box *box = lua_touserdata(L, 1);
  luaL_argexpected(L, box && lua_rawlen(L, 1) == sizeof *box && box->class == event_names, 1, CLASS);
  if (!box->connection) luaL_error(L, "the connection is closed");
  return box->connection;
}

static uint32_t check_id(lua_State *L, int index) {
  return (uint32_t)luaL_checkinteger(L, index);
}

static uint64_t limit_field(lua_State *L, const char *key) {
  return core_milliseconds(core_number_field(L, 1, key, 0));
}

/* connect(settings, on_ready). Starts a process if the settings have a `file`. */
static int l_connect(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  struct limits limits = {(size_t)core_number_field(L, 1, "max_line", 0),
                          (size_t)core_number_field(L, 1, "max_queued", 0),
                          limit_field(L, "start_timeout"),
                          limit_field(L, "idle_timeout"),
                          limit_field(L, "timeout"),
                          limit_field(L, "background_timeout")};
  struct spawn_request request =
      core_boolean_field(L, 1, "file") ? core_check_spawn(L, 1) : (struct spawn_request){0};
  struct box *box = lua_newuserdatauv(L, sizeof *box, 0);
  *box = (struct box){event_names, NULL};
  luaL_setmetatable(L, CLASS);
  struct connection *c = box->connection = connection_new(&core_get(L)->loop, limits);
  if (!c) return core_push_failure(L, UV_ENOMEM);
  c->protocol.trace = core_boolean_field(L, 1, "trace");
  c->protocol.watch = core_boolean_field(L, 1, "watch");
  c->protocol.mcp_only = core_boolean_field(L, 1, "mcp_only");
  core_set_callback(L, &c->ready, 2);
  int error = request.file ? connection_spawn(c, request) : 0;
  if (!error) return 1;
  core_set_callback(L, &c->ready, 0);
  connection_free(c);
  box->connection = NULL;
  return core_push_failure(L, error);
}

static int l_free(lua_State *L) {
  struct box *box = luaL_checkudata(L, 1, CLASS);
  struct connection *c = box->connection;
  if (!c) return 0;
  box->connection = NULL;
  connection_free(c);
  core_set_callback(L, &c->ready, 0);
  return 0;
}

/* event() returns its name, its id and its text, decoded if it is a frame; for "exit", the code and the
 * signal. After the last, it returns nil, whether any message has come since it last did, and whether one
 * of those was the model's. */
static int l_event(lua_State *L) {
  struct connection *c = check(L);
  struct record event;
  size_t error_at = 0;
  if (!connection_next_event(c, &event)) {
    lua_pushnil(L);
    lua_pushboolean(L, c->has_mail);
    lua_pushboolean(L, c->protocol.model_replied);
    c->has_mail = false;
    c->protocol.model_replied = false;
    return 3;
  }
  lua_pushstring(L, event_names[event.kind]);
  if (event.kind == EVENT_EXIT) {
    lua_pushinteger(L, c->code);
    lua_pushinteger(L, c->signal);
    return 3;
  }
  lua_pushinteger(L, event.id);
  bool frame = event.kind == EVENT_REQUEST || event.kind == EVENT_RESPONSE || event.kind == EVENT_RETRY ||
               event.kind == EVENT_OUTCOME || event.kind == EVENT_MIRROR || event.kind == EVENT_TURN_END ||
               event.kind == EVENT_BATCH;
  if (!frame) {
    lua_pushlstring(L, event.text, event.len);
  } else if (!json_push(L, event.text, event.len, false, &error_at)) {
    lua_pushnil(L);
    if (event.kind == EVENT_REQUEST && protocol_reject(&c->protocol, event.text, event.len))
      connection_update(c);
  }
  return 3;
}

/* message(turn, with_line) returns the next one, and its event's name or, for a plain one, nil and its line;
 * false and the line (and the limit that it passes) if that does not parse; nothing if there is none now. */
static int l_message(lua_State *L) {
  struct record message;
  bool with_line = lua_toboolean(L, 3);
  size_t error_at = 0;
  if (!connection_next_message(check(L), check_id(L, 2), &message)) return 0;
  if (!json_push(L, message.text, message.len, true, &error_at)) {
    bool too_deep = json_too_deep(message.text, message.len);
    lua_pushboolean(L, false);
    lua_pushlstring(L, message.text, message.len);
    lua_pushstring(L, too_deep ? PROTOCOL_TOO_DEEP : NULL);
    return 3;
  }
  if (message.kind == EVENT_MESSAGE && !with_line) return 1;
  if (message.kind == EVENT_MESSAGE) {
    lua_pushnil(L);
    lua_pushlstring(L, message.text, message.len);
    return 3;
  }
  lua_pushstring(L, event_names[message.kind]);
  return 2;
}

/* Ends a method that used the protocol, returning an id unless it is 0. */
static int finish_method(lua_State *L, struct connection *c, uint32_t id) {
  connection_update(c);
  buffer_reset(&core_get(L)->scratch);
  lua_pushinteger(L, id);
  return id != 0;
}

/* send(frame, uuid): with a uuid, the open turn lasts until that message is answered. */
static int l_send(lua_State *L) {
  struct connection *c = check(L);
  const char *uuid = luaL_optstring(L, 3, NULL);
  const struct buffer *json = json_check(L, 2);
  if (uuid) turn_expect(&c->protocol, uuid);
  protocol_send(&c->protocol, json->data, json->len);
  return finish_method(L, c, 0);
}

static int l_request(lua_State *L) {
  struct connection *c = check(L);
  const struct buffer *json = json_check(L, 2);
  return finish_method(L, c, protocol_request(&c->protocol, json->data, json->len));
}

static int l_withdraw(lua_State *L) {
  struct connection *c = check(L);
  protocol_withdraw(&c->protocol, check_id(L, 2));
  return finish_method(L, c, 0);
}

/* respond(id, ok, value) */
static int l_respond(lua_State *L) {
  struct connection *c = check(L);
  uint32_t id = check_id(L, 2);
  luaL_checkany(L, 4);
  const struct buffer *json = json_check(L, 4);
  protocol_respond(&c->protocol, id, lua_toboolean(L, 3), json->data, json->len);
  return finish_method(L, c, 0);
}

/* set_answer(server, method, result) */
static int l_set_answer(lua_State *L) {
  struct connection *c = check(L);
  const char *server = luaL_checkstring(L, 2), *method = luaL_checkstring(L, 3);
  mcp_set_answer(&c->protocol, server, method, lua_isnoneornil(L, 4) ? NULL : json_check(L, 4)->data);
  return finish_method(L, c, 0);
}

static int l_begin_turn(lua_State *L) {
  struct connection *c = check(L);
  return finish_method(L, c, connection_begin_turn(c));
}

static int l_drop_turn(lua_State *L) {
  connection_drop_turn(check(L), check_id(L, 2));
  return 0;
}

/* mark_interrupted() returns whether the open turn had not been marked so before. */
static int l_mark_interrupted(lua_State *L) {
  struct connection *c = check(L);
  bool is_first = turn_mark_interrupted(&c->protocol);
  connection_update(c);
  lua_pushboolean(L, is_first);
  return 1;
}

/* write(line) sends a line as it is. */
static int l_write(lua_State *L) {
  struct connection *c = check(L);
  size_t len = 0;
  const char *line = luaL_checklstring(L, 2, &len);
  protocol_send(&c->protocol, line, len);
  return finish_method(L, c, 0);
}

static int l_feed(lua_State *L) {
  size_t len = 0;
  const char *data = luaL_checklstring(L, 2, &len);
  connection_feed(check(L), data, len);
  return 0;
}

static int l_started(lua_State *L) {
  connection_started(check(L));
  return 0;
}

static int l_stop(lua_State *L) {
  connection_stop(check(L), core_milliseconds(luaL_checknumber(L, 2)));
  return 0;
}

/* background_tasks() returns how many run now. */
static int l_background_tasks(lua_State *L) {
  const struct protocol *p = &check(L)->protocol;
  lua_pushinteger(L, (lua_Integer)p->agents + (lua_Integer)p->shells);
  return 1;
}

static int l_had_background_tasks(lua_State *L) {
  lua_pushboolean(L, check(L)->protocol.had_tasks);
  return 1;
}

static int l_pid(lua_State *L) {
  const struct connection *c = check(L);
  lua_pushinteger(L, c->process ? process_pid(c->process) : 0);
  return c->process != NULL;
}

void core_open_connection(lua_State *L) {
  static const luaL_Reg methods[] = {{"free", l_free},
                                     {"event", l_event},
                                     {"message", l_message},
                                     {"send", l_send},
                                     {"request", l_request},
                                     {"withdraw", l_withdraw},
                                     {"respond", l_respond},
                                     {"set_answer", l_set_answer},
                                     {"begin_turn", l_begin_turn},
                                     {"drop_turn", l_drop_turn},
                                     {"mark_interrupted", l_mark_interrupted},
                                     {"write", l_write},
                                     {"feed", l_feed},
                                     {"started", l_started},
                                     {"stop", l_stop},
                                     {"background_tasks", l_background_tasks},
                                     {"had_background_tasks", l_had_background_tasks},
                                     {"pid", l_pid},
                                     {NULL, NULL}};
  core_define_class(L, CLASS, methods);
  core_register(L, (const luaL_Reg[]){{"connect", l_connect}, {NULL, NULL}});
  lua_pushliteral(L, PROTOCOL_ID_PREFIX);
  lua_setfield(L, -2, "request_prefix");
}
