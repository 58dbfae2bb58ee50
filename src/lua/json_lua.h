/* JSON to Lua values and back, losing nothing. For functions that have the core as upvalue.
 *
 * An array's metatable says that it is one. An object's null members are not in the table; its metatable
 * names them. Such a metatable is a shape: a key and the shape that it extends, shared between all objects
 * that have the same null members. */
#pragma once

#include "lua/core.h"

/* Keys of these metatables. Only their addresses matter. */
extern const char json_is_array_key; /* true, in the metatable of arrays */
extern const char json_null_key;     /* in a shape: the name of the null member that it adds */
extern const char json_parent_key;   /* the shape that it extends */
extern const char json_children_key; /* the shapes that extend it, by name; held weakly */

/* Decodes the text, pushes the value and returns true; or sets `*error_at` and pushes nothing. With
 * `message`, the value gets the metatable that gives a message its derived fields. */
bool json_push(lua_State *L, const char *text, size_t len, bool message, size_t *error_at);
/* Returns the core's scratch buffer, holding the value as JSON, or raises an error that names the path. */
struct buffer *json_check(lua_State *L, int index);
