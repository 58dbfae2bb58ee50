/* The text of a block that is being streamed. It is kept outside Lua's heap, where it would slow each
 * collection, and is added to here because that happens for every piece of text. */
#include "lua/core.h"

#define CLASS "luagent.draft"

/* `class` marks the userdata as a draft, which is quicker to check than its metatable. */
struct draft {
  const void *class;
  struct buffer text;
};

static const char draft_class = 0;

static struct buffer *check_text(lua_State *L) {
  struct draft *draft = lua_touserdata(L, 1);
  luaL_argexpected(L, draft && lua_rawlen(L, 1) == sizeof *draft && draft->class == &draft_class, 1, CLASS);
  return &draft->text;
}

/* Pushes a member of the table at an absolute index, without its metatable. Returns the member's type. */
static int push_member(lua_State *L, int table, const char *name) {
  lua_pushstring(L, name);
  return lua_rawget(L, table);
}

/* add_delta(message) adds the text of a stream event of the main agent's. Returns false for any other
 * message. */
static int l_add_delta(lua_State *L) {
  enum {
    MESSAGE = 2,
    EVENT,
    DELTA,
    TEXT
  };
  struct buffer *text = check_text(L);
  lua_settop(L, MESSAGE);
  bool has_text = lua_istable(L, MESSAGE) && push_member(L, MESSAGE, "event") == LUA_TTABLE &&
                  push_member(L, EVENT, "delta") == LUA_TTABLE &&
                  push_member(L, DELTA, "text") == LUA_TSTRING;
  bool is_added = has_text && push_member(L, MESSAGE, "parent_tool_use_id") == LUA_TNIL;
  if (is_added) {
    size_t len = 0;
    const char *piece = lua_tolstring(L, TEXT, &len);
    buffer_append(text, piece, len);
    if (text->failed) return luaL_error(L, "not enough memory");
  }
  lua_pushboolean(L, is_added);
  return 1;
}

static int l_text(lua_State *L) {
  const struct buffer *text = check_text(L);
  lua_pushlstring(L, text->len ? text->data : "", text->len);
  return 1;
}

/* free() empties it. It can be used again. */
static int l_free(lua_State *L) {
  struct buffer *text = check_text(L);
  buffer_free(text);
  *text = (struct buffer){0};
  return 0;
}

static int l_draft(lua_State *L) {
  struct draft *draft = lua_newuserdatauv(L, sizeof *draft, 0);
  *draft = (struct draft){.class = &draft_class};
  luaL_setmetatable(L, CLASS);
  return 1;
}

void core_open_draft(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"add_delta", l_add_delta}, {"text", l_text}, {"clear", l_free}, {"free", l_free}, {NULL, NULL}};
  core_define_class(L, CLASS, methods);
  core_register(L, (const luaL_Reg[]){{"draft", l_draft}, {NULL, NULL}});
}
