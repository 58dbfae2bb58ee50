/* The keeper: a small program that stands between the host and each child, and sees to it that what the child
 * started does not outlive a kill of either of them. The library holds the program's bytes.
 *
 * It is run as `luagent-keeper FILE ARGV0 ARG...`, with every signal blocked and a socket to the host at
 * KEEPER_FD. It writes one keeper_start and, if the child did start, one keeper_exit. The end of the host's
 * side of the socket, or SIGTERM, tells it to stop the child. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#define KEEPER_NAME "luagent-keeper"

enum {
  KEEPER_FD = 3,
  KEEPER_GRACE_MS = 3000, /* from SIGTERM to SIGKILL */
  KEEPER_KILL_MS = 1000   /* how long it goes on killing */
};

struct keeper_start {
  pid_t pid;
  int error; /* an errno value, or 0 */
};

struct keeper_exit {
  int code; /* -1 after a signal */
  int signal;
};

extern const unsigned char keeper_program[];
extern const size_t keeper_program_size;
