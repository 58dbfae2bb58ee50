/* Has cJSON parse a text, and converts its tree to Lua values. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "lua/json_lua.h"

/* The arguments of `convert`, which stay at these indexes throughout. Only a message has a ROOT_SHAPE. */
enum {
  DECODER = 1,
  ARRAY,
  OBJECT,
  JSON_NULL,
  ROOT_SHAPE
};

struct decoder {
  struct json_doc doc;
  bool is_message;
  bool long_integers; /* see json_parse */
  bool inexact;       /* a number may have lost digits in its double */
  bool infinite;      /* a number is too large for a double */
};

/* An integer that does not fit Lua's becomes a float. */
static void push_long_integer(lua_State *L, const char *digits) {
  errno = 0;
  long long integer = strtoll(digits, NULL, 10);
  if (!errno) {
    lua_pushinteger(L, integer);
    return;
  }
  bool pushed = lua_stringtonumber(L, digits) != 0;
  if (!pushed) lua_pushnumber(L, HUGE_VAL);
}

/* Pushes what a string of a marked document stands for: see base/json.h. */
static void push_marked(lua_State *L, const char *text) {
  if ((unsigned char)text[0] == JSON_MARK && text[1] == JSON_MARK_INTEGER) {
    push_long_integer(L, text + 2);
    return;
  }
  luaL_Buffer out;
  luaL_buffinit(L, &out);
  for (const char *mark = strchr(text, JSON_MARK); mark; mark = strchr(text, JSON_MARK)) {
    luaL_addlstring(&out, text, (size_t)(mark - text));
    luaL_addchar(&out, mark[1] == JSON_MARK_NUL ? '\0' : (char)JSON_MARK);
    text = mark + 2;
  }
  luaL_addstring(&out, text);
  luaL_pushresult(&out);
}

/* lua_pushstring caches strings by their address. That pays here: similar messages have their keys at the
 * same addresses in the arena. */
static void push_string(lua_State *L, const struct decoder *d, const char *text) {
  if (d->doc.marked)
    push_marked(L, text);
  else
    lua_pushstring(L, text);
}

static void push_number(lua_State *L, struct decoder *d, double number) {
  bool small = fabs(number) < 0x1p53;
  if (!small) d->inexact = true;
  if (isinf(number)) d->infinite = true;
  if (small && number == (double)(lua_Integer)number)
    lua_pushinteger(L, (lua_Integer)number);
  else
    lua_pushnumber(L, number);
}

/* Pushes the table of the shapes that extend the one at `shape`, and makes it if need be. */
static void push_children(lua_State *L, int shape) {
  if (lua_rawgetp(L, shape, &json_children_key) != LUA_TNIL) return;
  lua_pop(L, 1);
  lua_createtable(L, 0, 1);
  lua_createtable(L, 0, 1);
  lua_pushliteral(L, "v");
  lua_setfield(L, -2, "__mode");
  lua_setmetatable(L, -2);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, shape, &json_children_key);
}

static void push_new_shape(lua_State *L, int parent, int key) {
  lua_createtable(L, 0, 4);
  lua_pushvalue(L, parent);
  lua_rawsetp(L, -2, &json_parent_key);
  lua_pushvalue(L, key);
  lua_rawsetp(L, -2, &json_null_key);
  lua_getfield(L, parent, "__index");
  lua_setfield(L, -2, "__index");
}

/* Pops a key and the shape below it, and pushes the shape that has that key as one more null member. */
static void extend_shape(lua_State *L) {
  int key = lua_gettop(L);
  int shape = key - 1;
  int children = key + 1;
  push_children(L, shape);
  lua_pushvalue(L, key);
  if (lua_rawget(L, children) == LUA_TNIL) {
    lua_pop(L, 1);
    push_new_shape(L, shape, key);
    lua_pushvalue(L, key);
    lua_pushvalue(L, -2);
    lua_rawset(L, children);
  }
  lua_replace(L, shape);
  lua_settop(L, shape);
}

static int count_children(const cJSON *item) {
  int n = 0;
  for (item = item->child; item; item = item->next) n++;
  return n;
}

static void push_value(lua_State *L, struct decoder *d, const cJSON *item, int shape);

/* `shape` is the index of the metatable to start from. With 0, the object gets a metatable only if it is
 * empty or has null members. While members are added, the shape so far is on the stack above the table. */
static void push_object(lua_State *L, struct decoder *d, const cJSON *object, int shape) {
  lua_createtable(L, 0, count_children(object));
  int table = lua_gettop(L);
  if (!shape && !object->child) shape = OBJECT; /* so that it is not taken for an empty list */
  bool shaped = shape != 0;
  if (shaped) lua_pushvalue(L, shape);
  for (const cJSON *member = object->child; member; member = member->next) {
    bool is_null = member->type == cJSON_NULL;
    if (is_null && !shaped) {
      lua_pushvalue(L, OBJECT);
      shaped = true;
    }
    push_string(L, d, member->string);
    if (is_null) {
      lua_pushvalue(L, -1); /* of two members with one name, the last counts */
      lua_pushnil(L);
      lua_rawset(L, table);
      extend_shape(L);
    } else {
      push_value(L, d, member, 0);
      lua_rawset(L, table);
    }
  }
  if (shaped) lua_setmetatable(L, table);
}

static void push_array(lua_State *L, struct decoder *d, const cJSON *array) {
  lua_Integer n = 0;
  lua_createtable(L, count_children(array), 0);
  for (const cJSON *item = array->child; item; item = item->next) {
    push_value(L, d, item, 0);
    lua_rawseti(L, -2, ++n);
  }
  lua_pushvalue(L, ARRAY);
  lua_setmetatable(L, -2);
}

static void push_value(lua_State *L, struct decoder *d, const cJSON *item, int shape) {
  if (item->child) luaL_checkstack(L, 16, "JSON is nested too deeply");
  switch (item->type) {
  case cJSON_String:
    push_string(L, d, item->valuestring);
    /* A marked string may stand for an integer. */
    if (d->doc.marked && lua_type(L, -1) == LUA_TNUMBER && isinf(lua_tonumber(L, -1))) {
      d->inexact = true;
      d->infinite = true;
    }
    break;
  case cJSON_Number: push_number(L, d, item->valuedouble); break;
  case cJSON_Object: push_object(L, d, item, shape); break;
  case cJSON_Array: push_array(L, d, item); break;
  case cJSON_NULL: lua_pushvalue(L, JSON_NULL); break;
  default: lua_pushboolean(L, item->type == cJSON_True);
  }
}

static int convert(lua_State *L) {
  struct decoder *d = lua_touserdata(L, DECODER);
  push_value(L, d, d->doc.root, lua_gettop(L) == ROOT_SHAPE ? ROOT_SHAPE : 0);
  return 1;
}

/* Parses the text and pushes its value, or returns false. */
static bool decode(lua_State *L, struct decoder *d, const char *text, size_t len) {
  d->inexact = false;
  d->infinite = false;
  if (!json_parse(&d->doc, text, len, d->long_integers)) {
    if (d->doc.out_of_memory) luaL_error(L, "not enough memory");
    return false;
  }
  /* Protected, so that the document is released whatever Lua raises. */
  lua_pushcfunction(L, convert);
  lua_pushlightuserdata(L, d);
  lua_getiuservalue(L, CORE_INDEX, CORE_ARRAY);
  lua_getiuservalue(L, CORE_INDEX, CORE_OBJECT);
  lua_getiuservalue(L, CORE_INDEX, CORE_NULL);
  if (d->is_message) lua_getiuservalue(L, CORE_INDEX, CORE_MESSAGE);
  int argument_count = d->is_message ? ROOT_SHAPE : JSON_NULL;
  int status = lua_pcall(L, argument_count, 1, 0);
  json_release(&d->doc);
  if (status != LUA_OK) lua_error(L);
  return true;
}

bool json_push(lua_State *L, const char *text, size_t len, bool message, size_t *error_at) {
  struct decoder d; /* not zeroed: its arena is large */
  d.is_message = message;
  d.long_integers = false;
  bool parsed = decode(L, &d, text, len);
  if (parsed && d.inexact) {
    /* The rare text with a large number is decoded again, the slow way that keeps every digit. */
    lua_pop(L, 1);
    d.long_integers = true;
    parsed = decode(L, &d, text, len);
  }
  if (!parsed) {
    *error_at = d.doc.error_at;
    return false;
  }
  if (d.infinite) {
    lua_pop(L, 1);
    *error_at = len;
    return false;
  }
  return true;
}
