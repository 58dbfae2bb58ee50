#include "process/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
  MAX_TREE_DEPTH = 32
};

/* Runs between fork and exec, so it makes system calls only. Returns only on failure. */
static void become(const struct spawn_request *r, const int stdio[3], pid_t parent) {
  int moved[3];
  for (int i = 0; i < 3; i++)
    if ((moved[i] = fcntl(stdio[i], F_DUPFD_CLOEXEC, 3)) < 0) return;
  for (int i = 0; i < 3; i++)
    if (dup2(moved[i], i) < 0) return;
  close_range(3, ~0U, CLOSE_RANGE_CLOEXEC);
  if (setsid() < 0) return;
  if (r->change_user && (syscall(SYS_setgroups, 1, &r->gid) || setgid(r->gid) || setuid(r->uid))) return;
  if (r->cwd && chdir(r->cwd)) return;
  /* After the change of user, which clears it. The parent may have died before it was set. */
  if (prctl(PR_SET_PDEATHSIG, SIGTERM) || getppid() != parent) return;

  for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  execve(r->file, r->argv, r->env);
}

static _Noreturn __attribute__((noinline)) void run_child(const struct spawn_request *r, const int stdio[3],
                                                          pid_t parent, int report) {
  become(r, stdio, parent);
  int error = errno;
  _exit(write(report, &error, sizeof error) < 0 ? 126 : 127);
}

int platform_spawn(const struct spawn_request *request, const int stdio[3], struct child *child) {
  int report[2], error = 0;
  if (pipe2(report, O_CLOEXEC)) return -errno;
  sigset_t all, outer;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &outer);
  /* vfork takes no longer for a large host. A child that changes its user must not share our memory. */
  /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
  pid_t parent = getpid(), pid = request->change_user ? _Fork() : vfork();
  if (pid == 0) run_child(request, stdio, parent, report[1]);
  /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
  *child = (struct child){pid, pid < 0 ? -1 : (int)syscall(SYS_pidfd_open, pid, 0)};
  /* If the host ignores SIGCHLD, a quick child may be gone already. This stands for its exit. */
  bool gone = child->exit_fd < 0 && errno == ESRCH;
  if (gone) child->exit_fd = eventfd(1, EFD_CLOEXEC);
  if (child->exit_fd < 0) error = errno;
  close(report[1]);
  if (!error && read(report[0], &error, sizeof error) < 0) error = errno;
  pthread_sigmask(SIG_SETMASK, &outer, NULL);
  close(report[0]);

  if (error && pid > 0) {
    if (!gone) kill(pid, SIGKILL);
    if (!gone) waitpid(pid, NULL, 0);
    if (child->exit_fd >= 0) close(child->exit_fd);
  }
  return -error;
}

void platform_reserve_stdio(void) {
  for (int fd = 0; fd <= STDERR_FILENO; fd++) {
    int taken = fcntl(fd, F_GETFD) < 0 ? open("/dev/null", O_RDONLY) : -1;
    if (taken > STDERR_FILENO) close(taken); /* another thread was quicker */
  }
}

bool platform_reap(const struct child *child, bool block, int *code, int *signal) {
  siginfo_t info = {0};
  int failed = 0;
  do failed = waitid(P_PIDFD, (id_t)child->exit_fd, &info, WEXITED | (block ? 0 : WNOHANG));
  while (failed && errno == EINTR);
  if (!failed && !info.si_pid) return false;
  *code = !failed && info.si_code == CLD_EXITED ? info.si_status : -1;
  *signal = !failed && info.si_code != CLD_EXITED ? info.si_status : 0;
  return true;
}

/* A host that collects children itself may have freed the pid for another process. */
static bool still_ours(const struct child *child) {
  return syscall(SYS_pidfd_send_signal, child->exit_fd, 0, NULL, 0) == 0;
}

void platform_terminate(const struct child *child) {
  if (still_ours(child)) kill(-child->pid, SIGTERM);
}

static void kill_tree(pid_t pid, int depth) {
  char path[64], word[16];
  kill(pid, SIGSTOP); /* so that it neither starts nor collects children meanwhile */
  snprintf(path, sizeof path, "/proc/%d/task/%d/children", pid, pid);
  FILE *children = depth < MAX_TREE_DEPTH ? fopen(path, "re") : NULL;
  if (children) {
    while (fscanf(children, "%15s", word) == 1) {
      long descendant = strtol(word, NULL, 10);
      if (descendant > 1) kill_tree((pid_t)descendant, depth + 1);
    }
    fclose(children);
  }
  kill(-pid, SIGKILL);
  kill(pid, SIGKILL);
}

void platform_kill(const struct child *child) {
  if (still_ours(child)) kill_tree(child->pid, 0);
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
