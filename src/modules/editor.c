/* luagent.native.editor: line editing on libedit, a key at a time. Lua watches the terminal's descriptor. */
#include <histedit.h>
#include <locale.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "modules/module.h"

#define CLASS "luagent.editor"

enum {
  END_OF_INPUT = 4, /* Ctrl-D */
  KEPT_LINES = 1000
};

struct editor {
  FILE *terminal;
  EditLine *line;
  History *history;
  locale_t locale; /* UTF-8, in use only during calls to libedit, so the host's locale is left alone */
  char prompt[256];
};

static char *prompt_of(EditLine *line) {
  struct editor *e = NULL;
  el_get(line, EL_CLIENTDATA, &e);
  return e->prompt;
}

static struct editor *check_editor(lua_State *L) {
  struct editor *e = luaL_checkudata(L, 1, CLASS);
  if (!e->line) luaL_error(L, "the editor is closed");
  return e;
}

static int l_close(lua_State *L) {
  struct editor *e = luaL_checkudata(L, 1, CLASS);
  if (e->line) el_end(e->line);
  if (e->history) history_end(e->history);
  if (e->terminal) fclose(e->terminal);
  if (e->locale) freelocale(e->locale);
  *e = (struct editor){0};
  return 0;
}

static void configure(struct editor *e) {
  history(e->history, &(HistEvent){0}, H_SETSIZE, KEPT_LINES);
  el_set(e->line, EL_CLIENTDATA, e);
  el_set(e->line, EL_PROMPT, prompt_of);
  el_set(e->line, EL_EDITOR, "emacs");
  el_set(e->line, EL_HIST, history, e->history);
  el_set(e->line, EL_BIND, "^R", "em-inc-search-prev", NULL);
  el_set(e->line, EL_BIND, "^I", "ed-insert", NULL); /* Tab */
  el_set(e->line, EL_BIND, "^W", "ed-delete-prev-word", NULL);
  el_set(e->line, EL_BIND, "\\e[3~", "ed-delete-next-char", NULL); /* Delete */
}

/* open() returns an editor, and the descriptor that is readable when key() has work. */
static int l_open(lua_State *L) {
  struct editor *e = lua_newuserdatauv(L, sizeof *e, 0);
  *e = (struct editor){0};
  luaL_setmetatable(L, CLASS);
  e->terminal = fopen("/dev/tty", "re");
  e->history = history_init();
  e->locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
  locale_t outer = uselocale(e->locale);
  if (e->terminal && e->history) e->line = el_init("luagent", e->terminal, stderr, stderr);
  if (e->line) configure(e);
  uselocale(outer);
  if (!e->line) return luaL_error(L, "cannot open the terminal");
  lua_pushinteger(L, fileno(e->terminal));
  return 2;
}

/* begin(prompt, discard) starts a line. With `discard`, what was typed before does not count. */
static int l_begin(lua_State *L) {
  struct editor *e = check_editor(L);
  snprintf(e->prompt, sizeof e->prompt, "%s", luaL_checkstring(L, 2));
  if (lua_toboolean(L, 3)) tcflush(fileno(e->terminal), TCIFLUSH);
  locale_t outer = uselocale(e->locale);
  el_set(e->line, EL_UNBUFFERED, 1);
  uselocale(outer);
  return 0;
}

/* finish() gives the terminal back as it was. */
static int l_finish(lua_State *L) {
  el_set(check_editor(L)->line, EL_UNBUFFERED, 0);
  return 0;
}

/* key() reads one key. Once the line is complete, returns it and whether more input is waiting. Returns
 * false at the end of the input, and otherwise nothing. */
static int l_key(lua_State *L) {
  struct editor *e = check_editor(L);
  int count = 0;
  locale_t outer = uselocale(e->locale);
  const char *text = el_gets(e->line, &count);
  uselocale(outer);
  size_t len = text && count > 0 ? (size_t)count : 0;
  int waiting = 0;
  bool terminal_gone = ioctl(fileno(e->terminal), FIONREAD, &waiting) != 0;
  bool typed_end = len == 1 && text[0] == END_OF_INPUT;
  if (terminal_gone || count < 0 || typed_end) {
    lua_pushboolean(L, 0);
    return 1;
  }
  if (!len || text[len - 1] != '\n') return 0;
  lua_pushlstring(L, text, len - 1);
  lua_pushboolean(L, waiting > 0);
  return 2;
}

/* remember(line) adds to the history. */
static int l_remember(lua_State *L) {
  history(check_editor(L)->history, &(HistEvent){0}, H_ENTER, luaL_checkstring(L, 2));
  return 0;
}

MODULE_OPEN(editor) {
  static const luaL_Reg methods[] = {{"begin", l_begin},       {"finish", l_finish}, {"key", l_key},
                                     {"remember", l_remember}, {"__gc", l_close},    {NULL, NULL}};
  module_define_class(L, CLASS, methods);
  lua_pushcfunction(L, l_open);
  return 1;
}
