/* Picks the lines that describe a conversation from the two ends of its transcript. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lua/core.h"

enum {
  FIRST_HEAD = 8 << 10,
  LONGEST_HEAD = 64 << 20,
  TAIL = 64 << 10,
  LONGEST_NOTE = 16 << 10,
  PROMPTS = 12
};

static bool has(const char *line, size_t len, const char *part) {
  return memmem(line, len, part, strlen(part)) != NULL;
}

static bool starts(const char *line, size_t len, const char *prefix) {
  return len >= strlen(prefix) && !memcmp(line, prefix, strlen(prefix));
}

/* A title, a tag or the like: a line of its own that is not part of the conversation. */
static bool is_note(const char *line, size_t len) {
  static const char *const types[] = {"\"custom-title\"", "\"ai-title\"", "\"tag\"",      "\"last-prompt\"",
                                      "\"cost-state\"",   "\"summary\"",  "\"relocated\""};
  if (len > LONGEST_NOTE || starts(line, len, "{\"parentUuid\"")) return false;
  if (starts(line, len, "{\"type\":\"") && len > 32) len = 32;
  for (size_t i = 0; i < sizeof types / sizeof *types; i++)
    if (has(line, len, types[i])) return true;
  return false;
}

/* Appends the wanted whole lines of a window. In the head, says whether one was something that a person
 * wrote. */
static bool pick(struct buffer *out, const char *at, const char *end, bool head) {
  int prompts = 0;
  bool written = false;
  for (const char *stop = NULL; (stop = memchr(at, '\n', (size_t)(end - at))); at = stop + 1) {
    size_t len = (size_t)(stop - at);
    bool prompt =
        head && !written && prompts < PROMPTS && has(at, len, "\"user\"") && has(at, len, "\"parentUuid\"");
    if (prompt || is_note(at, len)) buffer_append(out, at, len + 1);
    prompts += prompt;
    written |= prompt && !has(at, len, "\"isMeta\"") && !has(at, len, "<command-name>") &&
               !has(at, len, "<local-command") && !has(at, len, "<ide_") && !has(at, len, "<bash-") &&
               !has(at, len, "<system-reminder>");
  }
  return written || prompts == PROMPTS;
}

/* Reads a window. The file's last line counts even if it has no newline. */
static int read_window(int fd, struct buffer *window, off_t from, size_t len, off_t size) {
  window->len = 0;
  if (!buffer_reserve(window, len + 1)) return -ENOMEM;
  ssize_t got = pread(fd, window->data, len, from);
  if (got < 0) return -errno;
  window->len = (size_t)got;
  if (from + got >= size) buffer_puts(window, "\n");
  return 0;
}

static int skim(int fd, off_t size, struct buffer *out, struct buffer *window) {
  for (size_t head = FIRST_HEAD;; head *= 4) {
    int error = read_window(fd, window, 0, head, size);
    if (error) return error;
    out->len = 0;
    bool found = pick(out, window->data, window->data + window->len, true);
    if ((off_t)head >= size) return 0;
    if (found || head >= LONGEST_HEAD) break;
  }
  /* The first line of this window may be the end of a longer one, which then fails to parse. */
  int error = read_window(fd, window, size > TAIL ? size - TAIL : 0, TAIL, size);
  if (!error) pick(out, window->data, window->data + window->len, false);
  return error;
}

/* skim(path) returns those lines as one text, the file's size, and when it was modified. */
static int l_skim(lua_State *L) {
  struct buffer *out = &core_get(L)->scratch, window = {0};
  struct stat info = {0};
  int fd = open(luaL_checkstring(L, 1), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  buffer_reset(out);
  int error = fd < 0 || fstat(fd, &info) ? -errno : skim(fd, info.st_size, out, &window);
  if (fd >= 0) close(fd);
  buffer_free(&window);
  if (error || out->failed) return core_push_failure(L, error ? error : -ENOMEM);
  lua_pushlstring(L, out->data, out->len);
  lua_pushinteger(L, info.st_size);
  lua_pushnumber(L, (lua_Number)info.st_mtim.tv_sec + (lua_Number)info.st_mtim.tv_nsec / 1e9);
  return 3;
}

void core_open_skim(lua_State *L) {
  core_register(L, (const luaL_Reg[]){{"skim", l_skim}, {NULL, NULL}});
}
