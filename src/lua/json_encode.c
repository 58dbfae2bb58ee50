/* Builds a cJSON tree that points into the Lua value, and has cJSON print it. Nothing here raises until the
 * tree is gone. Members are sorted by name, so that equal values give equal text. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "lua/json_lua.h"

enum {
  NODE_BYTES = 6 /* covers "false", or the brackets, commas and colons that one value needs */
};

/* The tables that are being built, innermost first, to detect a cycle. */
struct ancestor {
  const void *table;
  const struct ancestor *parent;
};

struct encoder {
  lua_State *L;
  const void *null; /* json.null */
  size_t size;      /* at most this much will be printed */
  int depth;
  const char *problem;
  char path[256]; /* where the problem is */
  struct arena arena;
};

static bool fail(struct encoder *e, const char *problem) {
  e->problem = problem;
  return false;
}

/* Puts a member's name, or else an item's position, before the path of a problem as the recursion unwinds.
 * Only the outer part of a long path is kept. */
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
  node->valuestring = allocate(e, JSON_NUMBER_SIZE);
  if (!node->valuestring) return false;
  if (lua_isinteger(e->L, -1))
    snprintf(node->valuestring, JSON_NUMBER_SIZE, "%lld", lua_tointeger(e->L, -1));
  else
    json_format_number(node->valuestring, lua_tonumber(e->L, -1));
  e->size += JSON_NUMBER_SIZE;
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

/* Counts the null members that the table's shape names and that have not been set since. Fills `members`
 * if it is given. */
static size_t list_nulls(struct encoder *e, cJSON *members) {
  lua_State *L = e->L;
  int table = lua_gettop(L);
  int shape = table + 1;
  size_t n = 0;
  if (!lua_getmetatable(L, table)) return 0;
  while (lua_rawgetp(L, shape, &json_null_key) == LUA_TSTRING) {
    lua_pushvalue(L, -1);
    bool still_null = lua_rawget(L, table) == LUA_TNIL;
    if (still_null) {
      if (members) members[n] = (cJSON){.type = cJSON_NULL, .string = printable(e, -2)};
      n++;
    }
    lua_rawgetp(L, shape, &json_parent_key);
    lua_replace(L, shape);
    lua_settop(L, shape);
  }
  lua_settop(L, table);
  return n;
}

static int by_name(const void *a, const void *b) {
  return strcmp(((const cJSON *)a)->string, ((const cJSON *)b)->string);
}

static bool build_members(struct encoder *e, cJSON *members, size_t total, const struct ancestor *self) {
  cJSON *member = members + list_nulls(e, members);
  if (e->problem) return false;
  lua_pushnil(e->L);
  while (lua_next(e->L, -2)) {
    *member = (cJSON){.string = printable(e, -2)};
    if (e->problem || !build(e, member, self)) return fail_inside(e, member->string, 0);
    lua_pop(e->L, 1);
    member++;
  }
  qsort(members, total, sizeof *members, by_name);
  return true;
}

static bool is_marked_array(lua_State *L) {
  if (!lua_getmetatable(L, -1)) return false;
  bool marked = lua_rawgetp(L, -1, &json_is_array_key) != LUA_TNIL;
  lua_pop(L, 2);
  return marked;
}

struct key_counts {
  size_t names, positions;
};

static bool count_keys(struct encoder *e, struct key_counts *counts) {
  lua_State *L = e->L;
  lua_pushnil(L);
  while (lua_next(L, -2)) {
    if (lua_type(L, -2) == LUA_TSTRING)
      counts->names++;
    else if (lua_isinteger(L, -2) && lua_tointeger(L, -2) > 0)
      counts->positions++;
    else
      return fail(e, "a key that is neither a string nor a list position");
    lua_pop(L, 1);
  }
  return true;
}

/* Chains a node's `n` children, which lie side by side. If the decoded text had a null member twice, its
 * shape names it twice; the second is left out. */
static void link_children(const cJSON *node, size_t n) {
  cJSON *last = node->child;
  for (size_t i = 1; i < n; i++) {
    cJSON *child = &node->child[i];
    bool repeated = node->type == cJSON_Object && child->type == cJSON_NULL && by_name(last, child) == 0;
    if (repeated) continue;
    last->next = child;
    last = child;
  }
}

static bool build_table(struct encoder *e, cJSON *node, const struct ancestor *parent) {
  lua_State *L = e->L;
  const struct ancestor self = {.table = lua_topointer(L, -1), .parent = parent};
  for (const struct ancestor *outer = parent; outer; outer = outer->parent)
    if (outer->table == self.table) return fail(e, "a table that contains itself");
  if (e->depth == CJSON_NESTING_LIMIT || !lua_checkstack(L, 8)) return fail(e, "nested over 1000 deep");

  struct key_counts keys = {0};
  if (!count_keys(e, &keys)) return false;
  bool array = keys.positions || is_marked_array(L);
  if (array && keys.names) return fail(e, "a table that is both a list and an object");

  size_t n = array ? keys.positions : keys.names + list_nulls(e, NULL);
  node->type = array ? cJSON_Array : cJSON_Object;
  e->size += n * NODE_BYTES;
  if (!n) return true;
  node->child = allocate(e, n * sizeof *node->child);
  if (!node->child) return false;

  e->depth++;
  bool built = array ? build_items(e, node->child, n, &self) : build_members(e, node->child, n, &self);
  e->depth--;
  if (built) link_children(node, n);
  return built;
}

/* Builds the value on top of the stack. After a failure the stack is left as it then was. */
static bool build(struct encoder *e, cJSON *node, const struct ancestor *parent) {
  e->size += NODE_BYTES;
  node->type = cJSON_NULL;
  switch (lua_type(e->L, -1)) {
  case LUA_TNIL: return true;
  case LUA_TBOOLEAN: node->type = lua_toboolean(e->L, -1) ? cJSON_True : cJSON_False; return true;
  case LUA_TNUMBER: return build_number(e, node);
  case LUA_TSTRING:
    node->type = cJSON_String;
    node->valuestring = printable(e, -1);
    return node->valuestring != NULL;
  case LUA_TTABLE: return build_table(e, node, parent);
  case LUA_TFUNCTION: return fail(e, "a function");
  case LUA_TTHREAD: return fail(e, "a coroutine");
  default:
    if (lua_touserdata(e->L, -1) == e->null) return true;
    return fail(e, "a userdata");
  }
}

struct buffer *json_check(lua_State *L, int index) {
  struct buffer *out = &core_get(L)->scratch;
  struct encoder e; /* not zeroed: its arena is large */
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
