/* The JSON functions of the module. */
#include "lua/json_lua.h"

const char json_is_array_key = 0;
const char json_null_key = 0;
const char json_parent_key = 0;
const char json_children_key = 0;

/* decode(text, is_message) returns the value, or nil and the offset of the mistake. */
static int l_decode(lua_State *L) {
  size_t len = 0, error_at = 0;
  const char *text = luaL_checklstring(L, 1, &len);
  if (json_push(L, text, len, lua_toboolean(L, 2), &error_at)) return 1;
  lua_pushnil(L);
  lua_pushinteger(L, (lua_Integer)error_at);
  return 2;
}

/* encode(value) returns its JSON, or raises. */
static int l_encode(lua_State *L) {
  lua_settop(L, 1);
  struct buffer *json = json_check(L, 1);
  lua_pushlstring(L, json->data, json->len);
  buffer_reset(json);
  return 1;
}

/* nulls(object) returns the set of its null members, or nil if it never had any. */
static int l_nulls(lua_State *L) {
  enum {
    OBJECT = 1,
    NULLS,
    SHAPE,
    NAME
  };
  lua_settop(L, OBJECT);
  lua_pushnil(L);
  if (!lua_istable(L, OBJECT) || !lua_getmetatable(L, OBJECT)) return 1;
  while (lua_rawgetp(L, SHAPE, &json_null_key) == LUA_TSTRING) {
    if (lua_isnil(L, NULLS)) {
      lua_newtable(L);
      lua_replace(L, NULLS);
    }
    lua_pushvalue(L, NAME);
    bool still_null = lua_rawget(L, OBJECT) == LUA_TNIL;
    if (still_null) {
      lua_pushvalue(L, NAME);
      lua_pushboolean(L, true);
      lua_rawset(L, NULLS);
    }
    lua_rawgetp(L, SHAPE, &json_parent_key);
    lua_replace(L, SHAPE);
    lua_settop(L, SHAPE);
  }
  lua_settop(L, NULLS);
  return 1;
}

static int null_tostring(lua_State *L) {
  lua_pushliteral(L, "null");
  return 1;
}

/* Pops a value. Stores it as a field of the module, which is below it, and as a user value of the core. */
static void publish(lua_State *L, const char *name, int slot) {
  lua_pushvalue(L, -1);
  lua_setiuservalue(L, 1, slot);
  lua_setfield(L, -2, name);
}

/* Pushes a deep copy of the table at an absolute index. Each table is made at its full size, as a guard
 * copies every event. */
static void push_copy(lua_State *L, int table, int depth) {
  enum {
    DEEPEST = 2000
  };
  if (depth > DEEPEST) luaL_error(L, "a table is nested too deep to copy, or holds itself");
  luaL_checkstack(L, 5, NULL);
  int count = 0;
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) count++;
  int items = (int)lua_rawlen(L, table);
  if (items > count) items = count;
  lua_createtable(L, items, count - items);
  int copy = lua_gettop(L);
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
    int key = copy + 1, member = copy + 2;
    lua_pushvalue(L, key);
    if (lua_istable(L, member))
      push_copy(L, member, depth + 1);
    else
      lua_pushvalue(L, member);
    lua_rawset(L, copy);
  }
  if (lua_getmetatable(L, table)) lua_setmetatable(L, copy);
}

static int l_copy(lua_State *L) {
  lua_settop(L, 1);
  if (lua_istable(L, 1)) push_copy(L, 1, 0);
  return 1;
}

void core_open_json(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"decode", l_decode}, {"encode", l_encode}, {"copy", l_copy}, {"nulls", l_nulls}, {NULL, NULL}};
  core_register(L, functions);

  lua_newtable(L);
  lua_pushboolean(L, true);
  lua_rawsetp(L, -2, &json_is_array_key);
  publish(L, "array_meta", CORE_ARRAY);

  lua_newtable(L);
  publish(L, "object_meta", CORE_OBJECT);

  lua_newtable(L);
  publish(L, "message_meta", CORE_MESSAGE);

  lua_newuserdatauv(L, 0, 0);
  lua_newtable(L);
  lua_pushcfunction(L, null_tostring);
  lua_setfield(L, -2, "__tostring");
  lua_setmetatable(L, -2);
  publish(L, "null", CORE_NULL);
}
