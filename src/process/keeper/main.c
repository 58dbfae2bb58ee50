/* The keeper program; see keeper.h. It is a subreaper: a descendant whose parent dies becomes its child, even
 * one in a session of its own, as each of the CLI's commands is. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "process/keeper.h"

enum {
  MAX_TREE_DEPTH = 32,
  KILL_ROUND_MS = 5
};

struct keeper {
  pid_t child;
  int signals; /* a signalfd for SIGCHLD and SIGTERM */
  bool child_exited, has_descendants, told_to_stop;
  struct keeper_exit exit;
};

static long long now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static _Noreturn void run_child(char **argv, pid_t parent, int report) {
  sigset_t none;
  sigemptyset(&none);
  if (setsid() >= 0 && !prctl(PR_SET_PDEATHSIG, SIGTERM) && getppid() == parent) {
    sigprocmask(SIG_SETMASK, &none, NULL);
    execv(argv[0], argv + 1);
  }
  int error = errno;
  _exit(write(report, &error, sizeof error) < 0 ? 126 : 127);
}

/* `argv` is the file to run, and then its arguments. */
static struct keeper_start start_child(char **argv) {
  int report[2];
  if (pipe2(report, O_CLOEXEC)) return (struct keeper_start){.error = errno};
  pid_t self = getpid();
  struct keeper_start start = {.pid = fork()};
  if (start.pid == 0) run_child(argv, self, report[1]);
  if (start.pid < 0) start.error = errno;
  close(report[1]);
  if (!start.error && read(report[0], &start.error, sizeof start.error) < 0) start.error = errno;
  close(report[0]);
  if (start.error && start.pid > 0) waitpid(start.pid, NULL, 0);
  return start;
}

static void reap(struct keeper *k) {
  int status = 0;
  pid_t pid = 0;
  while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
    if (pid != k->child) continue;
    k->child_exited = true;
    k->exit.code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    k->exit.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  }
  k->has_descendants = pid == 0;
}

/* Waits for a signal or the end of the host's socket. A negative `timeout_ms` is no limit. */
static void await_news(struct keeper *k, long long timeout_ms) {
  struct pollfd watched[] = {{.fd = k->signals, .events = POLLIN},
                             {.fd = k->told_to_stop ? -1 : KEEPER_FD, .events = POLLIN}};
  poll(watched, 2, (int)timeout_ms);
  if (watched[1].revents) k->told_to_stop = true;
  struct signalfd_siginfo signal;
  while (read(k->signals, &signal, sizeof signal) > 0)
    if (signal.ssi_signo == SIGTERM) k->told_to_stop = true;
  reap(k);
}

/* Signals the process group that `pid` leads, or else the process. One that is stopped is woken to take it.
 */
static void send_signal(pid_t pid, int number) {
  pid_t target = getpgid(pid) == pid ? -pid : pid;
  kill(target, number);
  kill(target, SIGCONT);
}

static void signal_descendants(pid_t parent, int number, int depth) {
  char path[64], word[16];
  snprintf(path, sizeof path, "/proc/%d/task/%d/children", parent, parent);
  FILE *children = depth < MAX_TREE_DEPTH ? fopen(path, "re") : NULL;
  if (!children) return;
  while (fscanf(children, "%15s", word) == 1) {
    pid_t child = (pid_t)strtol(word, NULL, 10);
    if (child <= 1) continue;
    signal_descendants(child, number, depth + 1);
    send_signal(child, number);
  }
  fclose(children);
}

/* The child gets SIGTERM first, so that it can end its own children in order. */
static void end_everything(struct keeper *k) {
  long long kill_at = now_ms() + KEEPER_GRACE_MS, left = 0;
  if (!k->child_exited) send_signal(k->child, SIGTERM);
  while (!k->child_exited && (left = kill_at - now_ms()) > 0) await_news(k, left);

  if (k->child_exited) signal_descendants(getpid(), SIGTERM, 0);
  while (k->has_descendants && (left = kill_at - now_ms()) > 0) await_news(k, left);

  while (k->has_descendants && now_ms() < kill_at + KEEPER_KILL_MS) {
    signal_descendants(getpid(), SIGKILL, 0);
    if (!k->child_exited) send_signal(k->child, SIGKILL);
    await_news(k, KILL_ROUND_MS);
  }
}

static int open_signals(void) {
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGCHLD);
  sigaddset(&wanted, SIGTERM);
  return signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
}

int main(int argc, char **argv) {
  if (argc < 3) return 2;
  prctl(PR_SET_NAME, KEEPER_NAME);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  fcntl(KEEPER_FD, F_SETFD, FD_CLOEXEC);
  struct keeper k = {.signals = open_signals(), .has_descendants = true, .exit = {-1, SIGKILL}};
  struct keeper_start start = k.signals < 0 ? (struct keeper_start){.error = errno} : start_child(argv + 1);
  k.child = start.pid;

  /* Whoever kills the child by its command line must not kill the keeper too. */
  for (int i = 1; i < argc; i++) memset(argv[i], 0, strlen(argv[i]));
  for (int fd = 0; fd < KEEPER_FD; fd++) close(fd);
  send(KEEPER_FD, &start, sizeof start, MSG_NOSIGNAL);
  if (start.error) return 1;

  while (!k.child_exited && !k.told_to_stop) await_news(&k, -1);
  /* A child that exits by itself has had its chance to tidy up, so what it leaves running is meant to stay.
   */
  if (k.told_to_stop || k.exit.signal) end_everything(&k);
  send(KEEPER_FD, &k.exit, sizeof k.exit, MSG_NOSIGNAL);
  return 0;
}
