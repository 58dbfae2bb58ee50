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
  bool c0_control = point < ' ' && point != '\t' && point != '\n';
  bool delete_or_c1_control = point >= 0x7F && point < 0xA0;
  bool sets_direction = (point >= 0x202A && point <= 0x202E) || (point >= 0x2066 && point <= 0x2069);
  return c0_control || delete_or_c1_control || sets_direction;
}

/* printable(text) scrubs it, and writes each character that could control a terminal as \u{HEX}. A CRLF
 * becomes a newline. */
static int l_printable(lua_State *L) {
  l_scrub(L);
  size_t len = 0;
  const char *text = lua_tolstring(L, -1, &len);
  luaL_Buffer out;
  luaL_buffinit(L, &out);
  size_t copied = 0; /* the text before this offset is in `out` */
  for (size_t at = 0, width = 0; at < len; at += width) {
    uint32_t point = (unsigned char)text[at];
    width = point < 0x80 ? 1 : utf8_decode(text + at, len - at, &point);
    if (!controls_terminal(point)) continue;
    luaL_addlstring(&out, text + copied, at - copied);
    copied = at + width;
    bool starts_crlf = point == '\r' && text[at + 1] == '\n';
    if (starts_crlf) continue;
    char escape[16];
    snprintf(escape, sizeof escape, "\\u{%x}", point);
    luaL_addstring(&out, escape);
  }
  luaL_addlstring(&out, text + copied, len - copied);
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

/* hash(text) returns 16 hex digits (FNV-1a). It is not cryptographic: collisions can be made on purpose. */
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

/* fit(text, columns) returns the longest start of the text that fits in so many columns of a terminal, and
 * the columns that it takes. */
static int l_fit(lua_State *L) {
  size_t len = 0;
  const char *text = luaL_checklstring(L, 1, &len);
  lua_Integer room = luaL_checkinteger(L, 2);
  locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
  locale_t outer = uselocale(unicode);
  size_t at = 0;
  lua_Integer used = 0;
  while (at < len) {
    uint32_t point = UTF8_REPLACEMENT;
    size_t bytes = utf8_decode(text + at, len - at, &point);
    int width = abs(wcwidth((wchar_t)point)); /* an unprintable character gives -1, and counts as 1 */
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
  static const luaL_Reg functions[] = {{"printable", l_printable}, {"fit", l_fit},   {"hash", l_hash},
                                       {"scrub", l_scrub},         {"uuid", l_uuid}, {NULL, NULL}};
  core_register(L, functions);
}
