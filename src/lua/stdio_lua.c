/* The standard streams, for scripts that are programs: a terminal, or the protocol of `hook` and `mcp`. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "lua/core.h"

#define CLASS "luagent.fuse"

/* claim(fd) returns a private copy of stdin or stdout, and leaves /dev/null or stderr in its place, so that
 * neither a script nor its children can touch the protocol. */
static int l_claim(lua_State *L) {
  int fd = (int)luaL_checkinteger(L, 1), copy = fcntl(fd, F_DUPFD_CLOEXEC, 3);
  int other = fd == STDIN_FILENO ? open("/dev/null", O_RDONLY | O_CLOEXEC) : dup(STDERR_FILENO);
  int error = copy < 0 || other < 0 || dup2(other, fd) < 0 ? -errno : 0;
  if (other >= 0) close(other);
  if (error) return core_push_failure(L, error);
  lua_pushinteger(L, copy);
  return 1;
}

/* columns(fd) returns the width of a terminal, or nothing. */
static int l_columns(lua_State *L) {
  struct winsize size = {0};
  if (ioctl((int)luaL_checkinteger(L, 1), TIOCGWINSZ, &size) || !size.ws_col)
    lua_pushnil(L);
  else
    lua_pushinteger(L, size.ws_col);
  return 1;
}

struct fuse {
  timer_t timer;
  bool lit;
  int code;
  int fd; /* where `answer` goes */
  size_t len;
  char answer[];
};

static void blow(union sigval context) {
  static const char why[] = "luagent: no answer in time\n";
  const struct fuse *fuse = context.sival_ptr;
  bool told = write(STDERR_FILENO, why, sizeof why - 1) > 0;
  bool answered = fuse->len && write(fuse->fd, fuse->answer, fuse->len) == (ssize_t)fuse->len;
  (void)told;
  _exit(answered ? 0 : fuse->code);
}

static int l_free(lua_State *L) {
  struct fuse *fuse = luaL_checkudata(L, 1, CLASS);
  if (fuse->lit) timer_delete(fuse->timer);
  fuse->lit = false;
  return 0;
}

/* fuse(seconds, code, fd, answer): unless it is freed first, ends the process from another thread, wherever
 * it is stuck. If there is an answer, it writes that and exits with 0. */
static int l_fuse(lua_State *L) {
  uint64_t ms = core_milliseconds(luaL_checknumber(L, 1));
  int code = (int)luaL_checkinteger(L, 2), fd = (int)luaL_optinteger(L, 3, -1);
  size_t len = 0;
  const char *answer = luaL_optlstring(L, 4, "", &len);
  struct fuse *fuse = lua_newuserdatauv(L, sizeof *fuse + len, 0);
  *fuse = (struct fuse){.code = code, .fd = fd, .len = len};
  memcpy(fuse->answer, answer, len);
  struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = blow};
  struct itimerspec when = {.it_value = {(time_t)(ms / 1000), (long)(ms % 1000) * 1000000}};
  event.sigev_value.sival_ptr = fuse;
  fuse->lit = !timer_create(CLOCK_MONOTONIC, &event, &fuse->timer);
  luaL_setmetatable(L, CLASS);
  return fuse->lit && !timer_settime(fuse->timer, 0, &when, NULL) ? 1 : core_push_failure(L, -errno);
}

void core_open_stdio(lua_State *L) {
  core_define_class(L, CLASS, (const luaL_Reg[]){{"free", l_free}, {NULL, NULL}});
  core_register(
      L, (const luaL_Reg[]){{"claim", l_claim}, {"fuse", l_fuse}, {"columns", l_columns}, {NULL, NULL}});
}
