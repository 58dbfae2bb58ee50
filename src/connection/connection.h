/* One conversation with a CLI: the protocol joined to a process, with its queues and deadlines.
 *
 * Without a process, bytes come from connection_feed and leave as EVENT_WRITE. Beyond the protocol's events:
 *   EVENT_STDERR   text: bytes from the child's stderr
 *   EVENT_TIMEOUT  text: "turn" (the connection goes on), or "start", "idle" or "stop" (it is being ended)
 *   EVENT_EXIT     the last event */
#pragma once

#include "process/process.h"
#include "process/spool.h"
#include "protocol/protocol.h"

struct limits {
  size_t line, queued;                    /* bytes */
  uint64_t start, idle, turn, background; /* milliseconds; 0 is no limit, but for `background` no wait */
};

/* The messages of one turn, or (id 0) of none. */
struct inbox {
  struct inbox *next;
  uint32_t id;
  struct spool spool;
};

struct connection {
  struct ready ready;
  struct loop *loop;
  struct protocol protocol;
  struct process *process;
  struct limits limits;
  struct spool events;
  struct inbox inboxes;
  size_t queued;

  uv_timer_t timer;
  uint64_t timer_at, active_at, paused_at;
  uint64_t start_by, turn_by, stop_by, settle_by; /* 0 when not running */
  enum lingering linger;
  bool had_turn, has_mail;

  /* Kept outside the queue, so that reporting them cannot fail. */
  enum event_kind fault_kind;
  char fault[160];
  bool fault_told, exited, exit_told;
  int code, signal;
};

struct connection *connection_new(struct loop *loop, struct limits limits);
int connection_spawn(struct connection *c, struct spawn_request request);
void connection_feed(struct connection *c, const char *data, size_t len);
/* Call after using `c->protocol` directly. */
void connection_update(struct connection *c);
/* The CLI has answered initialize: the start deadline no longer applies. */
void connection_started(struct connection *c);
uint32_t connection_begin_turn(struct connection *c);
/* Drops a turn's messages, present and future. If it still runs, it has some seconds left to end. */
void connection_drop_turn(struct connection *c, uint32_t turn);
bool connection_next_event(struct connection *c, struct record *event);
bool connection_next_message(struct connection *c, uint32_t turn, struct record *message);
/* See process_stop. EVENT_EXIT follows. */
void connection_stop(struct connection *c, uint64_t grace_ms);
void connection_free(struct connection *c);
