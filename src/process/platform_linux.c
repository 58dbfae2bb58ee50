#include "process/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/keeper.h"

/* MFD_EXEC, which Linux 6.3 added and older headers lack. */
#define MEMFD_EXECUTABLE 0x10U

enum {
  KEEPER_FDS = KEEPER_FD + 1
};

_Static_assert(KEEPER_GRACE_MS + KEEPER_KILL_MS < PLATFORM_TERMINATE_MS,
               "the keeper must have time to finish");

/* All that is needed to run the keeper. It is prepared before the fork, after which nothing may allocate. */
struct keeper_launch {
  const struct spawn_request *request;
  char **argv;
  int program;
  int fds[KEEPER_FDS]; /* what become its stdio and KEEPER_FD */
  pid_t host;
};

/* Returns a descriptor of the keeper program, above those that it is to be given. */
static int open_keeper_program(void) {
  int fd = memfd_create(KEEPER_NAME, MFD_CLOEXEC | MEMFD_EXECUTABLE);
  if (fd < 0 && errno == EINVAL) fd = memfd_create(KEEPER_NAME, MFD_CLOEXEC);
  if (fd < 0) return -errno;
  bool written = write(fd, keeper_program, keeper_program_size) == (ssize_t)keeper_program_size;
  int moved = written ? fcntl(fd, F_DUPFD_CLOEXEC, KEEPER_FDS) : -1;
  int error = written ? errno : ENOMEM;
  close(fd);
  return moved < 0 ? -error : moved;
}

static char **keeper_argv(const struct spawn_request *request) {
  size_t count = 0;
  while (request->argv[count]) count++;
  char **argv = calloc(count + 3, sizeof *argv);
  if (!argv) return NULL;
  argv[0] = KEEPER_NAME;
  argv[1] = (char *)request->file;
  memcpy(argv + 2, request->argv, count * sizeof *argv);
  return argv;
}

/* Runs between fork and exec, so it makes system calls only. Returns only on failure. `*report` follows the
 * socket to the host as it moves. */
static void become_keeper(const struct keeper_launch *launch, int *report) {
  const struct spawn_request *r = launch->request;
  int moved[KEEPER_FDS];
  for (int i = 0; i < KEEPER_FDS; i++)
    if ((moved[i] = fcntl(launch->fds[i], F_DUPFD_CLOEXEC, KEEPER_FDS)) < 0) return;
  *report = moved[KEEPER_FD];
  for (int i = 0; i < KEEPER_FDS; i++)
    if (dup2(moved[i], i) < 0) return;
  close_range(KEEPER_FDS, ~0U, CLOSE_RANGE_CLOEXEC);
  if (setsid() < 0) return;
  if (r->change_user && (syscall(SYS_setgroups, 1, &r->gid) || setgid(r->gid) || setuid(r->uid))) return;
  if (r->cwd && chdir(r->cwd)) return;
  /* After the change of user, which clears it. The host may have died before it was set. */
  if (prctl(PR_SET_PDEATHSIG, SIGTERM) || getppid() != launch->host) return;
  for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
  fexecve(launch->program, launch->argv, r->env);
}

static _Noreturn __attribute__((noinline)) void run_keeper(const struct keeper_launch *launch) {
  int report = launch->fds[KEEPER_FD];
  become_keeper(launch, &report);
  struct keeper_start failure = {.error = errno};
  _exit(write(report, &failure, sizeof failure) < 0 ? 126 : 127);
}

/* Returns the keeper's pid, or a negative errno value. It inherits a mask that blocks every signal. */
static pid_t fork_keeper(const struct keeper_launch *launch) {
  sigset_t all, outer;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &outer);
  /* vfork takes no longer for a large host. A child that changes its user must not share our memory. */
  /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
  pid_t pid = launch->request->change_user ? _Fork() : vfork();
  if (pid == 0) run_keeper(launch);
  /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
  int error = errno;
  pthread_sigmask(SIG_SETMASK, &outer, NULL);
  return pid < 0 ? -error : pid;
}

static bool await_readable(int fd, int timeout_ms) {
  int ready = 0;
  do ready = poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms);
  while (ready < 0 && errno == EINTR);
  return ready > 0;
}

static void collect_keeper(const struct child *child) {
  while (waitpid(child->keeper, NULL, 0) < 0 && errno == EINTR) continue;
}

/* Waits until the keeper says that the child has started, or why it has not. */
static int await_start(struct child *child) {
  struct keeper_start start = {.error = ECHILD};
  await_readable(child->exit_fd, -1);
  if (read(child->exit_fd, &start, sizeof start) < 0) start.error = errno;
  child->pid = start.pid;
  if (start.error) collect_keeper(child);
  return -start.error;
}

int platform_spawn(const struct spawn_request *request, const int stdio[3], struct child *child) {
  int link[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link)) return -errno;
  struct keeper_launch launch = {.request = request,
                                 .argv = keeper_argv(request),
                                 .program = open_keeper_program(),
                                 .fds = {stdio[0], stdio[1], stdio[2], link[1]},
                                 .host = getpid()};
  *child = (struct child){.exit_fd = link[0]};
  int error = launch.argv ? 0 : -ENOMEM;
  if (launch.program < 0) error = launch.program;
  if (!error) child->keeper = fork_keeper(&launch);
  if (child->keeper < 0) error = child->keeper;
  free(launch.argv);
  if (launch.program >= 0) close(launch.program);
  close(link[1]);

  if (!error) error = await_start(child);
  if (error) close(link[0]);
  return error;
}

void platform_reserve_stdio(void) {
  for (int fd = 0; fd <= STDERR_FILENO; fd++) {
    int taken = fcntl(fd, F_GETFD) < 0 ? open("/dev/null", O_RDONLY) : -1;
    if (taken > STDERR_FILENO) close(taken); /* another thread was quicker */
  }
}

bool platform_reap(const struct child *child, bool block, int *code, int *signal) {
  if (!await_readable(child->exit_fd, block ? -1 : 0)) return false;
  struct keeper_exit report;
  /* A keeper that was killed reports nothing. Its child then gets SIGTERM from the kernel. */
  if (read(child->exit_fd, &report, sizeof report) != sizeof report)
    report = (struct keeper_exit){-1, SIGKILL};
  collect_keeper(child);
  *code = report.code;
  *signal = report.signal;
  return true;
}

void platform_terminate(const struct child *child) {
  shutdown(child->exit_fd, SHUT_WR);
}

void platform_abandon(const struct child *child) {
  /* While its socket is silent the keeper lives, so the pid is still its own. */
  if (!await_readable(child->exit_fd, 0)) kill(child->keeper, SIGKILL);
}

int platform_scratch_file(bool in_memory) {
  const char *folder = getenv("TMPDIR");
  int fd = in_memory ? memfd_create("luagent", MFD_CLOEXEC)
                     : open(folder && *folder ? folder : "/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
  return fd < 0 ? -errno : fd;
}

size_t platform_resident(pid_t pid) {
  char path[64], pages[32] = "0";
  snprintf(path, sizeof path, "/proc/%d/statm", pid);
  FILE *file = fopen(path, "re");
  if (!file) return 0;
  bool known = fscanf(file, "%*s %31s", pages) == 1;
  fclose(file);
  return known ? strtoul(pages, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE) : 0;
}
