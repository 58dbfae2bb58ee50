/* The `luagent` program. It uses nothing but luagent.h. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "luagent.h"

static luagent *_Atomic runtime;
static volatile sig_atomic_t stopped_by;

/* The first signal asks for an orderly stop. After the second, the children follow by themselves. */
static void on_stop_signal(int number) {
  luagent *running = runtime;
  if (stopped_by || !running) _exit(128 + number);
  stopped_by = number;
  luagent_interrupt(running); /* NOLINT(bugprone-signal-handler): it is async-signal-safe */
}

/* Nobody reads the answer any more. Any other broken pipe is for its writer to deal with. */
static void on_broken_pipe(int number) {
  struct pollfd out = {.fd = STDOUT_FILENO};
  if (!stopped_by && poll(&out, 1, 0) > 0) on_stop_signal(number);
}

static void handle(int number, void (*handler)(int)) {
  struct sigaction inherited;
  sigaction(number, NULL, &inherited);
  if (number == SIGHUP && inherited.sa_handler == SIG_IGN) return; /* nohup */
  sigaction(number, &(struct sigaction){.sa_handler = handler}, NULL);
}

static void on_log(void *data, luagent_level level, const char *text) {
  static const char *const labels[] = {"debug: ", "", "warning: ", "error: ", ""};
  (void)data;
  fprintf(stderr, "luagent: %s%s\n", labels[level], text);
}

static void on_done(void *exit_code, luagent_status status, const char *json) {
  if (status == LUAGENT_OK) *(int *)exit_code = (int)strtol(json, NULL, 10);
}

int main(int argc, char **argv) {
  luagent_use_arena();
  luagent *made = luagent_new();
  if (!made) {
    fputs("luagent: cannot start: out of memory or descriptors\n", stderr);
    return 1;
  }
  runtime = made;
  handle(SIGINT, on_stop_signal);
  handle(SIGTERM, on_stop_signal);
  handle(SIGHUP, on_stop_signal);
  handle(SIGPIPE, on_broken_pipe);
  luagent_on_log(made, on_log, NULL);

  int exit_code = 1;
  luagent_id command = luagent_command(made, argc, argv, on_done, &exit_code);
  if (stopped_by) luagent_interrupt(made);
  luagent_status status = luagent_wait(made, command);
  if (status != LUAGENT_OK && status != LUAGENT_CANCELLED)
    on_log(NULL, LUAGENT_LOG_ERROR, luagent_error(made));
  /* Every tool call waits for a hook to exit, and it has nothing to tidy that exiting does not. */
  if (argc != 3 || strcmp(argv[1], "hook") != 0) {
    runtime = NULL;
    luagent_free(made);
  }
  return stopped_by ? 128 + stopped_by : exit_code;
}
