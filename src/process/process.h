/* A supervised child: its pipes, its exit and its shutdown. */
#pragma once

#include "base/buffer.h"
#include "process/loop.h"
#include "process/platform.h"

struct process;

/* Called from the loop and from process_read. They may write to the process or stop it, but not free it. */
struct process_events {
  void (*output)(void *context, int fd, const char *data, size_t len); /* fd is 1 or 2 */
  void (*exit)(void *context, int code, int signal);                   /* once, after all its output */
  void *context;
};

struct process_request {
  struct spawn_request spawn;
  bool duplex;       /* stdin stays open for process_write; otherwise it holds `input` */
  bool merge_stderr; /* stderr goes where stdout does */
  const char *input;
  size_t input_len;
};

/* Returns 0 or a negative errno value. */
int process_start(struct loop *loop, const struct process_request *request, struct process_events events,
                  struct process **out);
int process_pid(const struct process *p);
/* Never blocks. Returns false when out of memory; a child that has stopped reading shows by its exit. */
bool process_write(struct process *p, const char *data, size_t len);
/* Reads what is waiting, without a turn of the loop. */
void process_read(struct process *p);
/* Closes stdin once it is written, sends SIGTERM after `grace_ms`, and kills some seconds after that. */
void process_stop(struct process *p, uint64_t grace_ms);
/* Ends a child that still runs, blocking for a bounded time. Gives no more events. */
void process_free(struct process *p);
