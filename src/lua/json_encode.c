/* Builds a cJSON tree that points into the Lua value, and has cJSON print it. Nothing here raises until the
 * tree is gone. Members are sorted by name, so that equal values give equal text. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "lua/json_lua.h"

struct ancestor {
  const void *table;
  const struct ancestor *parent;
};

struct encoder {
  lua_State *L;
  const void *null;
  size_t size; /* at most this much will be printed */
  int depth;
  const char *problem;
  char path[256];
  struct arena arena;
};

static bool fail(struct encoder *e, const char *problem) {
  e->problem = problem;
  return false;
}

/* The path is put together on the way out. Only its outer part is kept if it is long. */
static bool fail_inside(struct encoder *e, const char *name, lua_Integer position) {
  char inner[sizeof e->path];
  memcpy(inner, e->path, sizeof inner);
  if (name)
    snprintf(e->path, sizeof e->path, ".%.60s%.190s", name, inner);
  else
    snprintf(e->path, sizeof e->path, "[%lld]%.190s", position, inner);
  return false;
}

static void *allocate(struct encoder *e, size_t size) {
  void *block = arena_alloc(&e->arena, size);
  if (!block) fail(e, "out of memory");
  return block;
}

static char *printable(struct encoder *e, int index) {
  size_t len = 0;
  const char *text = lua_tolstring(e->L, index, &len);
  text = json_printable(&e->arena, text, len, &e->size);
  if (!text) fail(e, "out of memory");
  return (char *)text;
}

static bool build_number(struct encoder *e, cJSON *node) {
  if (!isfinite(lua_tonumber(e->L, -1))) return fail(e, "NaN and infinity are not JSON");
  node->type = cJSON_Raw;
  if (!(node->valuestring = allocate(e, 32))) return false;
  if (lua_isinteger(e->L, -1))
    snprintf(node->valuestring, 32, "%lld", lua_tointeger(e->L, -1));
  else
    json_format_number(node->valuestring, lua_tonumber(e->L, -1));
  e->size += 32;
  return true;
}

static bool build(struct encoder *e, cJSON *node, const struct ancestor *parent);

static bool build_items(struct encoder *e, cJSON *items, size_t n, const struct ancestor *self) {
  for (size_t i = 0; i < n; i++) {
    items[i] = (cJSON){0};
    if (lua_rawgeti(e->L, -1, (lua_Integer)i + 1) == LUA_TNIL)
      fail(e, "a hole in a list (write json.null for a null)");
    if (e->problem || !build(e, &items[i], self)) return fail_inside(e, NULL, (lua_Integer)i + 1);
    lua_pop(e->L, 1);
  }
  return true;
}

/* Counts the null members that the table's shape names, and fills `members` if it is given. */
static size_t list_nulls(struct encoder *e, cJSON *members) {
  lua_State *L = e->L;
  int table = lua_gettop(L);
  size_t n = 0;
  if (!lua_getmetatable(L, table)) return 0;
  while (lua_rawgetp(L, -1, &json_null_key) == LUA_TSTRING) {
    lua_pushvalue(L, -1);
    bool unset = lua_rawget(L, table) == LUA_TNIL;
    if (unset && members) members[n] = (cJSON){.type = cJSON_NULL, .string = printable(e, -2)};
    n += unset;
    lua_rawgetp(L, table + 1, &json_parent_key);
    lua_replace(L, table + 1);
    lua_settop(L, table + 1);
  }
  lua_settop(L, table);
  return n;
}

static int by_name(const void *a, const void *b) {
  return strcmp(((const cJSON *)a)->string, ((const cJSON *)b)->string);
}

static bool build_members(struct encoder *e, cJSON *members, size_t total, const struct ancestor *self) {
  cJSON *member = members + list_nulls(e, members);
  for (lua_pushnil(e->L); !e->problem && lua_next(e->L, -2); lua_pop(e->L, 1), member++) {
    *member = (cJSON){.string = printable(e, -2)};
    if (e->problem || !build(e, member, self)) return fail_inside(e, member->string, 0);
  }
  if (!e->problem) qsort(members, total, sizeof *members, by_name);
  return !e->problem;
}

static bool is_marked_array(lua_State *L) {
  if (!lua_getmetatable(L, -1)) return false;
  bool marked = lua_rawgetp(L, -1, &json_kind_key) != LUA_TNIL;
  lua_pop(L, 2);
  return marked;
}

static bool build_table(struct encoder *e, cJSON *node, const struct ancestor *parent) {
  lua_State *L = e->L;
  const struct ancestor self = {lua_topointer(L, -1), parent};
  for (; parent; parent = parent->parent)
    if (parent->table == self.table) return fail(e, "a table that contains itself");
  if (e->depth == CJSON_NESTING_LIMIT || !lua_checkstack(L, 8)) return fail(e, "nested over 1000 deep");

  size_t names = 0, positions = 0;
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
    if (lua_type(L, -2) == LUA_TSTRING)
      names++;
    else if (lua_isinteger(L, -2) && lua_tointeger(L, -2) > 0)
      positions++;
    else
      return fail(e, "a key that is neither a string nor a list position");
  }
  bool array = positions || is_marked_array(L);
  if (array && names) return fail(e, "a table that is both a list and an object");

  size_t n = array ? positions : names + list_nulls(e, NULL);
  node->type = array ? cJSON_Array : cJSON_Object;
  e->size += n * 6;
  if (!n) return true;
  cJSON *children = node->child = allocate(e, n * sizeof *children);
  e->depth++;
  if (!children || !(array ? build_items : build_members)(e, children, n, &self)) return false;
  e->depth--;
  cJSON *last = children;
  for (size_t i = 1; i < n; i++) /* a repeated null member is named twice by its shape */
    if (array || children[i].type != cJSON_NULL || by_name(last, &children[i]))
      last = last->next = &children[i];
  return true;
}

/* Builds the value on top of the stack. After a failure the stack is left as it then was. */
static bool build(struct encoder *e, cJSON *node, const struct ancestor *parent) {
  e->size += 6;
  node->type = cJSON_NULL;
  switch (lua_type(e->L, -1)) {
  case LUA_TNIL: return true;
  case LUA_TBOOLEAN: node->type = lua_toboolean(e->L, -1) ? cJSON_True : cJSON_False; return true;
  case LUA_TNUMBER: return build_number(e, node);
  case LUA_TSTRING: node->type = cJSON_String; return (node->valuestring = printable(e, -1)) != NULL;
  case LUA_TTABLE: return build_table(e, node, parent);
  case LUA_TFUNCTION: return fail(e, "a function");
  case LUA_TTHREAD: return fail(e, "a coroutine");
  default: return lua_touserdata(e->L, -1) == e->null || fail(e, "a userdata");
  }
}

struct buffer *json_check(lua_State *L, int index) {
  struct buffer *out = &core_get(L)->scratch;
  struct encoder e;
  cJSON root = {0};
  int top = lua_gettop(L);
  lua_getiuservalue(L, CORE_INDEX, CORE_NULL);
  e.L = L;
  e.null = lua_touserdata(L, -1);
  e.size = 0;
  e.depth = 0;
  e.problem = NULL;
  e.path[0] = '\0';
  arena_init(&e.arena);
  buffer_reset(out);
  lua_pushvalue(L, index);
  if (build(&e, &root, NULL)) json_print(out, &root, e.size);
  arena_free(&e.arena);
  lua_settop(L, top);
  if (e.problem || out->failed) {
    lua_pushfstring(L, "cannot encode $%s as JSON: %s", e.path, e.problem ? e.problem : "out of memory");
    lua_error(L);
  }
  return out;
}
