/* Picks the lines that describe a conversation from the two ends of its transcript. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lua/core.h"

enum {
  FIRST_HEAD = 8 << 10, /* the bytes first read from the start; more are read until a prompt is found */
  LONGEST_HEAD = 64 << 20,
  TAIL = 64 << 10, /* the bytes read from the end */
  LONGEST_METADATA = 16 << 10,
  TYPE_BYTES = 32, /* if a line starts with its type, the type is within this many bytes */
  MOST_USER_MESSAGES = 12
};

static bool has(const char *line, size_t len, const char *part) {
  return memmem(line, len, part, strlen(part)) != NULL;
}

static bool starts(const char *line, size_t len, const char *prefix) {
  return len >= strlen(prefix) && !memcmp(line, prefix, strlen(prefix));
}

/* A title, a tag or the like: a line of its own that is not part of the conversation. */
static bool is_metadata(const char *line, size_t len) {
  static const char *const types[] = {"\"custom-title\"", "\"ai-title\"", "\"tag\"",      "\"last-prompt\"",
                                      "\"cost-state\"",   "\"summary\"",  "\"relocated\""};
  if (len > LONGEST_METADATA || starts(line, len, "{\"parentUuid\"")) return false;
  if (starts(line, len, "{\"type\":\"") && len > TYPE_BYTES) len = TYPE_BYTES;
  for (size_t i = 0; i < sizeof types / sizeof *types; i++)
    if (has(line, len, types[i])) return true;
  return false;
}

static bool is_user_message(const char *line, size_t len) {
  return has(line, len, "\"user\"") && has(line, len, "\"parentUuid\"");
}

/* Whether a user message is something that a person wrote, and not one that the CLI adds. */
static bool is_from_person(const char *line, size_t len) {
  static const char *const cli_marks[] = {"\"isMeta\"", "<command-name>", "<local-command",
                                          "<ide_",      "<bash-",         "<system-reminder>"};
  for (size_t i = 0; i < sizeof cli_marks / sizeof *cli_marks; i++)
    if (has(line, len, cli_marks[i])) return false;
  return true;
}

/* Appends whole lines of a window: the metadata, and at most `wanted` user messages, up to the first that a
 * person wrote. Returns whether no more user messages are wanted. */
static bool pick_lines(struct buffer *out, const struct buffer *window, int wanted) {
  const char *line = window->data;
  const char *end = window->data + window->len;
  const char *newline = NULL;
  while ((newline = memchr(line, '\n', (size_t)(end - line)))) {
    size_t len = (size_t)(newline - line);
    if (wanted > 0 && is_user_message(line, len)) {
      buffer_append(out, line, len + 1);
      wanted = is_from_person(line, len) ? 0 : wanted - 1;
    } else if (is_metadata(line, len)) {
      buffer_append(out, line, len + 1);
    }
    line = newline + 1;
  }
  return wanted == 0;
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
    bool found = pick_lines(out, window, MOST_USER_MESSAGES);
    if ((off_t)head >= size) return 0;
    if (found || head >= LONGEST_HEAD) break;
  }
  /* The first line of this window may be the end of a longer one, which then fails to parse. */
  int error = read_window(fd, window, size > TAIL ? size - TAIL : 0, TAIL, size);
  if (!error) pick_lines(out, window, 0);
  return error;
}

/* Returns 0 or a negative errno value. */
static int skim_file(const char *path, struct buffer *out, struct stat *info) {
  int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) return -errno;
  struct buffer window = {0};
  int error = fstat(fd, info) ? -errno : skim(fd, info->st_size, out, &window);
  close(fd);
  buffer_free(&window);
  if (!error && out->failed) return -ENOMEM;
  return error;
}

/* skim(path) returns the picked lines as one text, the file's size, and when it was modified. */
static int l_skim(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  struct buffer *out = &core_get(L)->scratch;
  buffer_reset(out);
  struct stat info = {0};
  int error = skim_file(path, out, &info);
  if (error) return core_push_failure(L, error);
  lua_pushlstring(L, out->data, out->len);
  lua_pushinteger(L, info.st_size);
  lua_pushnumber(L, (lua_Number)info.st_mtim.tv_sec + (lua_Number)info.st_mtim.tv_nsec / 1e9);
  return 3;
}

void core_open_skim(lua_State *L) {
  core_register(L, (const luaL_Reg[]){{"skim", l_skim}, {NULL, NULL}});
}
