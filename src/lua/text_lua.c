/* The module's functions on text. */
#include <locale.h>
#include <stdlib.h>
#include <wchar.h>

#include "base/utf8.h"
#include "lua/core.h"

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

static bool controls_terminal(uint32_t point) {
  return (point < ' ' && point != '\t' && point != '\n') || (point >= 0x7F && point < 0xA0) ||
         (point >= 0x202A && point <= 0x202E) || (point >= 0x2066 && point <= 0x2069);
}

/* printable(text): see text.lua. */
static int l_printable(lua_State *L) {
  l_scrub(L);
  size_t len = 0, kept = 0;
  const char *text = lua_tolstring(L, -1, &len);
  luaL_Buffer out;
  luaL_buffinit(L, &out);
  for (size_t at = 0, width = 0; at < len; at += width) {
    uint32_t point = (unsigned char)text[at];
    width = point < 0x80 ? 1 : utf8_decode(text + at, len - at, &point);
    if (!controls_terminal(point)) continue;
    char escape[16] = "";
    if (point != '\r' || text[at + 1] != '\n') snprintf(escape, sizeof escape, "\\u{%x}", point);
    luaL_addlstring(&out, text + kept, at - kept);
    luaL_addstring(&out, escape);
    kept = at + width;
  }
  luaL_addlstring(&out, text + kept, len - kept);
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
    if (text[i] == 'x')
      text[i] = hex[random[i] & 15];
    else if (text[i] == 'y')
      text[i] = hex[8 + (random[i] & 3)];
  }
  lua_pushstring(L, text);
  return 1;
}

/* hash(text) returns 16 hex digits (FNV-1a), which tell texts apart that nobody has made to collide. */
static int l_hash(lua_State *L) {
  size_t len = 0;
  const char *text = luaL_checklstring(L, 1, &len);
  unsigned long long hash = 0xcbf29ce484222325;
  for (size_t i = 0; i < len; i++) hash = (hash ^ (unsigned char)text[i]) * 0x100000001b3;
  char digits[17];
  snprintf(digits, sizeof digits, "%016llx", hash);
  lua_pushstring(L, digits);
  return 1;
}

/* fit(text, columns) returns as much of the start as fits a terminal that wide, and the columns that it
 * takes. */
static int l_fit(lua_State *L) {
  size_t len = 0, at = 0;
  const char *text = luaL_checklstring(L, 1, &len);
  lua_Integer room = luaL_checkinteger(L, 2), used = 0;
  locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), outer = uselocale(unicode);
  while (at < len) {
    uint32_t point = UTF8_REPLACEMENT;
    size_t bytes = utf8_decode(text + at, len - at, &point);
    int width = abs(wcwidth((wchar_t)point));
    if (used + width > room) break;
    used += width;
    at += bytes ? bytes : 1;
  }
  uselocale(outer);
  if (unicode) freelocale(unicode);
  lua_pushlstring(L, text, at);
  lua_pushinteger(L, used);
  return 2;
}

void core_open_text(lua_State *L) {
  core_register(L, (const luaL_Reg[]){{"printable", l_printable},
                                      {"fit", l_fit},
                                      {"hash", l_hash},
                                      {"scrub", l_scrub},
                                      {"uuid", l_uuid},
                                      {NULL, NULL}});
}
