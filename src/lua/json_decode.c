#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "lua/json_lua.h"

/* The stack of the protected call. */
enum {
  DECODER = 1,
  ARRAY,
  OBJECT,
  JSON_NULL,
  ROOT_SHAPE
};

struct decoder {
  struct json_doc doc;
  bool inexact; /* a number may have lost digits in its double */
  bool infinite;
};

static void push_marked(lua_State *L, const char *text) {
  if ((unsigned char)text[0] == JSON_MARK && text[1] == JSON_MARK_INTEGER) {
    errno = 0;
    long long integer = strtoll(text + 2, NULL, 10);
    if (!errno)
      lua_pushinteger(L, integer);
    else if (!lua_stringtonumber(L, text + 2))
      lua_pushnumber(L, HUGE_VAL);
    return;
  }
  luaL_Buffer out;
  luaL_buffinit(L, &out);
  for (const char *mark = NULL; (mark = strchr(text, JSON_MARK)); text = mark + 2) {
    luaL_addlstring(&out, text, (size_t)(mark - text));
    luaL_addchar(&out, mark[1] == JSON_MARK_NUL ? '\0' : (char)JSON_MARK);
  }
  luaL_addstring(&out, text);
  luaL_pushresult(&out);
}

static void push_string(lua_State *L, const struct decoder *d, const char *text) {
  if (d->doc.marked)
    push_marked(L, text);
  else
    lua_pushstring(L, text); /* its cache goes by address, and like messages lie alike in the arena */
}

static void push_number(lua_State *L, struct decoder *d, double number) {
  bool small = fabs(number) < 0x1p53;
  d->inexact |= !small;
  d->infinite |= isinf(number) != 0;
  if (small && number == (double)(lua_Integer)number)
    lua_pushinteger(L, (lua_Integer)number);
  else
    lua_pushnumber(L, number);
}

/* Pushes the shape that extends the one below the top with the key on top, and pops both. */
static void extend_shape(lua_State *L) {
  int shape = lua_gettop(L) - 1, key = shape + 1, children = shape + 2;
  if (lua_rawgetp(L, shape, &json_children_key) == LUA_TNIL) {
    lua_pop(L, 1);
    lua_createtable(L, 0, 1);
    lua_createtable(L, 0, 1);
    lua_pushliteral(L, "v");
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, shape, &json_children_key);
  }
  lua_pushvalue(L, key);
  if (lua_rawget(L, children) == LUA_TNIL) {
    lua_pop(L, 1);
    lua_createtable(L, 0, 4);
    lua_pushvalue(L, shape);
    lua_rawsetp(L, -2, &json_parent_key);
    lua_pushvalue(L, key);
    lua_rawsetp(L, -2, &json_null_key);
    lua_getfield(L, shape, "__index");
    lua_setfield(L, -2, "__index");
    lua_pushvalue(L, key);
    lua_pushvalue(L, -2);
    lua_rawset(L, children);
  }
  lua_replace(L, shape);
  lua_settop(L, shape);
}

static int count(const cJSON *item) {
  int n = 0;
  for (item = item->child; item; item = item->next) n++;
  return n;
}

static void push_value(lua_State *L, struct decoder *d, const cJSON *item, int shape);

/* `shape` is where the metatable to start from is, or 0 if it needs none but for its nulls. */
static void push_object(lua_State *L, struct decoder *d, const cJSON *object, int shape) {
  lua_createtable(L, 0, count(object));
  int table = lua_gettop(L);
  if (!shape && !object->child) shape = OBJECT; /* so that it is not taken for an empty list */
  bool shaped = shape != 0;
  if (shaped) lua_pushvalue(L, shape);
  for (const cJSON *member = object->child; member; member = member->next) {
    bool null = member->type == cJSON_NULL;
    if (null && !shaped) lua_pushvalue(L, OBJECT);
    shaped |= null;
    push_string(L, d, member->string);
    if (null) {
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
  lua_createtable(L, count(array), 0);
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
    if (d->doc.marked && lua_type(L, -1) == LUA_TNUMBER && isinf(lua_tonumber(L, -1)))
      d->inexact = d->infinite = true;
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

bool json_push(lua_State *L, const char *text, size_t len, bool message, size_t *error_at) {
  struct decoder d;
  for (int attempt = 0;; attempt++) {
    d.inexact = d.infinite = false;
    if (!json_parse(&d.doc, text, len, attempt > 0)) {
      if (d.doc.starved) luaL_error(L, "not enough memory");
      *error_at = d.doc.error_at;
      return false;
    }
    /* Protected, so that the document is released whatever Lua raises. */
    lua_pushcfunction(L, convert);
    lua_pushlightuserdata(L, &d);
    lua_getiuservalue(L, CORE_INDEX, CORE_ARRAY);
    lua_getiuservalue(L, CORE_INDEX, CORE_OBJECT);
    lua_getiuservalue(L, CORE_INDEX, CORE_NULL);
    if (message) lua_getiuservalue(L, CORE_INDEX, CORE_MESSAGE);
    int status = lua_pcall(L, message ? ROOT_SHAPE : JSON_NULL, 1, 0);
    json_release(&d.doc);
    if (status != LUA_OK) lua_error(L);
    if (!d.inexact || (attempt > 0 && !d.infinite)) return true;
    lua_pop(L, 1);
    *error_at = len;
    if (attempt > 0) return false;
  }
}
