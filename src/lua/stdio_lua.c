/* The standard streams, for scripts that are programs: a terminal, or the protocol of `hook` and `mcp`. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "lua/core.h"

#define CLASS "luagent.exit_timer"

/* claim(fd) returns a private copy of stdin or stdout, and leaves /dev/null or stderr in its place, so that
 * neither a script nor its children can touch the protocol. */
static int l_claim(lua_State *L) {
  int fd = (int)luaL_checkinteger(L, 1);
  int copy = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  int replacement = fd == STDIN_FILENO ? open("/dev/null", O_RDONLY | O_CLOEXEC) : dup(STDERR_FILENO);
  int error = 0;
  if (copy < 0 || replacement < 0 || dup2(replacement, fd) < 0) error = -errno;
  if (replacement >= 0) close(replacement);
  if (error) return core_push_failure(L, error);
  lua_pushinteger(L, copy);
  return 1;
}

/* columns(fd) returns the width of a terminal, or nil. */
static int l_columns(lua_State *L) {
  struct winsize size = {0};
  if (ioctl((int)luaL_checkinteger(L, 1), TIOCGWINSZ, &size) || !size.ws_col)
    lua_pushnil(L);
  else
    lua_pushinteger(L, size.ws_col);
  return 1;
}

struct exit_timer {
  timer_t id;
  bool created;
  int exit_code;
  int answer_fd;
  size_t answer_len;
  char answer[];
};

/* Runs on a thread of its own. */
static void on_expiry(union sigval context) {
  static const char why[] = "luagent: no answer in time\n";
  const struct exit_timer *timer = context.sival_ptr;
  ssize_t ignored = write(STDERR_FILENO, why, sizeof why - 1);
  (void)ignored;
  if (timer->answer_len) {
    ssize_t written = write(timer->answer_fd, timer->answer, timer->answer_len);
    if (written == (ssize_t)timer->answer_len) _exit(0);
  }
  _exit(timer->exit_code);
}

static int l_free(lua_State *L) {
  struct exit_timer *timer = luaL_checkudata(L, 1, CLASS);
  if (timer->created) timer_delete(timer->id);
  timer->created = false;
  return 0;
}

/* Returns 0 or a negative errno value. */
static int start_timer(struct exit_timer *timer, uint64_t ms) {
  struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_expiry};
  event.sigev_value.sival_ptr = timer;
  if (timer_create(CLOCK_MONOTONIC, &event, &timer->id)) return -errno;
  timer->created = true;
  struct itimerspec when = {
      .it_value = {.tv_sec = (time_t)(ms / 1000), .tv_nsec = (long)(ms % 1000) * 1000000}};
  if (timer_settime(timer->id, 0, &when, NULL)) return -errno;
  return 0;
}

/* exit_timer(seconds, code, fd, answer) returns an exit timer. Unless that is freed first, it ends the
 * process from another thread, wherever the process is stuck. If there is an answer, it writes that to `fd`
 * and exits with 0; otherwise it exits with `code`. */
static int l_exit_timer(lua_State *L) {
  uint64_t ms = core_milliseconds(luaL_checknumber(L, 1));
  int code = (int)luaL_checkinteger(L, 2);
  int fd = (int)luaL_optinteger(L, 3, -1);
  size_t len = 0;
  const char *answer = luaL_optlstring(L, 4, "", &len);
  struct exit_timer *timer = lua_newuserdatauv(L, sizeof *timer + len, 0);
  *timer = (struct exit_timer){.exit_code = code, .answer_fd = fd, .answer_len = len};
  memcpy(timer->answer, answer, len);
  luaL_setmetatable(L, CLASS);
  int error = start_timer(timer, ms);
  if (error) return core_push_failure(L, error);
  return 1;
}

void core_open_stdio(lua_State *L) {
  static const luaL_Reg methods[] = {{"free", l_free}, {NULL, NULL}};
  static const luaL_Reg functions[] = {
      {"claim", l_claim}, {"exit_timer", l_exit_timer}, {"columns", l_columns}, {NULL, NULL}};
  core_define_class(L, CLASS, methods);
  core_register(L, functions);
}
