/* JSON to Lua values and back, losing nothing. For functions that have the core as upvalue.
 *
 * An array's metatable says that it is one. An object's null members are not in the table; its metatable
 * names them. Such a metatable is a shape: a key and the shape that it extends, shared between all objects
 * that have the same null members. */
#pragma once

#include "lua/core.h"

/* Keys of a shape, by address. */
extern const char json_kind_key, json_null_key, json_parent_key, json_children_key;

/* Pushes the value and returns true, or pushes nothing. A `message` gets the derived fields of one. */
bool json_push(lua_State *L, const char *text, size_t len, bool message, size_t *error_at);
/* Returns the core's scratch buffer, holding the value as JSON, or raises an error that names the path. */
struct buffer *json_check(lua_State *L, int index);
