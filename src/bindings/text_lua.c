/* The module's functions on text. */
#include "base/utf8.h"
#include "bindings/core.h"

/* scrub(text) replaces each byte that is not part of strict UTF-8 with U+FFFD. */
static int l_scrub(lua_State *L) {
  size_t len = 0;
  const char *text = luaL_checklstring(L, 1, &len);
  size_t good = utf8_valid_prefix(text, len);
  lua_settop(L, 1);
  if (good == len) return 1;
  luaL_Buffer out;
  luaL_buffinit(L, &out);
  while (good < len) {
    luaL_addlstring(&out, text, good);
    luaL_addstring(&out, "\xEF\xBF\xBD");
    text += good + 1;
    len -= good + 1;
    good = utf8_valid_prefix(text, len);
  }
  luaL_addlstring(&out, text, len);
  luaL_pushresult(&out);
  return 1;
}

/* uuid() returns a random (version 4) UUID. */
static int l_uuid(lua_State *L) {
  static const char hex[] = "0123456789abcdef";
  char text[] = "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx";
  unsigned char random[sizeof text];
  int error = uv_random(NULL, NULL, random, sizeof random, 0, NULL);
  if (error) return luaL_error(L, "no random numbers: %s", uv_strerror(error));
  for (size_t i = 0; text[i]; i++) {
    if (text[i] == 'x') text[i] = hex[random[i] & 15];
    else if (text[i] == 'y') text[i] = hex[8 + (random[i] & 3)];
  }
  lua_pushstring(L, text);
  return 1;
}

void core_open_text(lua_State *L) {
  core_register(L, (const luaL_Reg[]){{"scrub", l_scrub}, {"uuid", l_uuid}, {NULL, NULL}});
}
