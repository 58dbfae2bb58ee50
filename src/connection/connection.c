#include "connection/connection.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  SETTLE_MS = 5000,
  STOP_TURN_MS = 10000
};

static void set_fault(struct connection *c, enum event_kind kind, const char *text) {
  if (c->fault[0]) return;
  c->fault_kind = kind;
  snprintf(c->fault, sizeof c->fault, "%s", text);
  loop_mark_ready(c->loop, &c->ready);
}

static void set_system_fault(struct connection *c, int error) {
  char text[128];
  snprintf(text, sizeof text, "cannot queue the CLI's output: %s", uv_strerror(error));
  set_fault(c, EVENT_LIMIT, text);
}

static void enqueue(struct connection *c, struct spool *spool, struct record record) {
  int error = 0;
  if (c->queued + record.len > c->limits.queued) {
    char text[128];
    snprintf(text, sizeof text, "unread messages are over max_queued_bytes (%zu)", c->limits.queued);
    set_fault(c, EVENT_LIMIT, text);
  } else if ((error = spool_push(spool, record))) {
    set_system_fault(c, error);
  } else {
    c->queued += record.len;
  }
  loop_mark_ready(c->loop, &c->ready);
}

static bool dequeue(struct connection *c, struct spool *spool, struct record *record) {
  int got = spool_pop(spool, record);
  if (got > 0) c->queued -= record->len;
  if (got < 0) {
    set_system_fault(c, got);
    connection_update(c);
  }
  return got > 0;
}

static struct inbox *find_inbox(struct connection *c, uint32_t id) {
  struct inbox *inbox = &c->inboxes;
  while (inbox && inbox->id != id) inbox = inbox->next;
  return inbox;
}

static void on_protocol(void *context, enum event_kind kind, uint32_t id, const char *text, size_t len) {
  struct connection *c = context;
  struct record record = {kind, id, len, text};
  if (kind == EVENT_LIMIT || kind == EVENT_BROKEN) set_fault(c, kind, text);
  if (c->fault[0]) return; /* nothing may follow a gap */

  if (kind == EVENT_MESSAGE || kind == EVENT_INTERIM || kind == EVENT_RESULT) {
    struct inbox *inbox = find_inbox(c, id);
    if (inbox) enqueue(c, &inbox->spool, record);
    c->has_mail = true;
    return;
  }
  if (kind == EVENT_WRITE && c->process) {
    if (!process_write(c->process, text, len)) set_system_fault(c, UV_ENOMEM);
    if (!c->protocol.trace) return;
  }
  if (kind == EVENT_TURN_END && id) c->turn_by = c->stop_by = 0;
  enqueue(c, &c->events, record);
}

static uint64_t after(uint64_t now, uint64_t limit) {
  return limit ? now + limit : 0;
}

static uint64_t earlier(uint64_t a, uint64_t b) {
  return a && (!b || a < b) ? a : b;
}

/* Silence counts while we wait for the CLI, and not while it waits for us. */
static uint64_t idle_by(const struct connection *c) {
  const struct protocol *p = &c->protocol;
  bool waiting = (p->turn.id || p->asked) && !p->serving && !c->start_by && c->linger == LINGER_NONE;
  return waiting ? after(c->active_at, c->limits.idle) : 0;
}

static uint64_t turn_by(const struct connection *c) {
  return c->paused_at ? 0 : c->turn_by;
}

static void on_timer(uv_timer_t *timer);

static void update_deadlines(struct connection *c, uint64_t now) {
  const struct protocol *p = &c->protocol;
  if (p->people_asked && !c->paused_at) c->paused_at = now;
  if (!p->people_asked && c->paused_at) {
    if (c->turn_by) c->turn_by += now - c->paused_at;
    c->paused_at = 0;
  }
  enum lingering linger = p->serving ? LINGER_NONE : turn_linger(p);
  if (linger != c->linger)
    c->settle_by =
        linger == LINGER_NONE ? 0 : now + (linger == LINGER_FOR_IDLE ? SETTLE_MS : c->limits.background);
  c->linger = linger;

  /* A timer that is early only looks again, so the busy path seldom touches it. */
  uint64_t next =
      earlier(earlier(c->start_by, c->stop_by), earlier(c->settle_by, earlier(idle_by(c), turn_by(c))));
  if (next && earlier(next, c->timer_at) != c->timer_at)
    loop_set_timer(&c->timer, on_timer, c->timer_at = next);
}

static void update(struct connection *c, uint64_t now) {
  if (c->fault[0]) connection_stop(c, 0);
  if (c->protocol.ended)
    uv_timer_stop(&c->timer);
  else
    update_deadlines(c, now);
}

void connection_update(struct connection *c) {
  update(c, c->active_at = loop_now());
}

static bool due(uint64_t when, uint64_t now) {
  return when && when <= now;
}

static void on_timer(uv_timer_t *timer) {
  struct connection *c = CONTAINER_OF(timer, struct connection, timer);
  /* The script may have kept the loop waiting: what the CLI wrote meanwhile came in time. */
  if (c->process) process_read(c->process);
  uint64_t now = loop_now();
  c->timer_at = 0;
  if (due(c->settle_by, now)) turn_settle(&c->protocol);
  if (due(c->start_by, now)) set_fault(c, EVENT_TIMEOUT, "start");
  if (due(c->stop_by, now)) set_fault(c, EVENT_TIMEOUT, "stop");
  if (due(idle_by(c), now)) set_fault(c, EVENT_TIMEOUT, "idle");
  if (due(turn_by(c), now)) {
    c->turn_by = 0;
    enqueue(c, &c->events, (struct record){EVENT_TIMEOUT, c->protocol.turn.id, 4, "turn"});
  }
  update(c, now);
}

void connection_feed(struct connection *c, const char *data, size_t len) {
  protocol_feed(&c->protocol, data, len);
  connection_update(c);
}

static void on_output(void *context, int fd, const char *data, size_t len) {
  struct connection *c = context;
  if (fd == 1)
    connection_feed(c, data, len);
  else if (!c->fault[0])
    enqueue(c, &c->events, (struct record){EVENT_STDERR, 0, len, data});
}

static void on_child_exit(void *context, int code, int signal) {
  struct connection *c = context;
  if (c->protocol.framer.partial.len) protocol_feed(&c->protocol, "\n", 1);
  protocol_end(&c->protocol);
  uv_timer_stop(&c->timer);
  c->exited = true;
  c->code = code;
  c->signal = signal;
  loop_mark_ready(c->loop, &c->ready);
}

struct connection *connection_new(struct loop *loop, struct limits limits) {
  struct connection *c = calloc(1, sizeof *c);
  if (!c) return NULL;
  c->loop = loop;
  c->limits = limits;
  protocol_init(&c->protocol, limits.line, on_protocol, c);
  uv_timer_init(loop->uv, &c->timer);
  c->timer.data = loop->handle_data;
  c->start_by = after(loop_now(), limits.start);
  connection_update(c);
  return c;
}

int connection_spawn(struct connection *c, struct spawn_request request) {
  return process_start(c->loop, &(struct process_request){.spawn = request, .duplex = true},
                       (struct process_events){on_output, on_child_exit, c}, &c->process);
}

void connection_started(struct connection *c) {
  c->start_by = 0;
  connection_update(c);
}

uint32_t connection_begin_turn(struct connection *c) {
  struct inbox *inbox = calloc(1, sizeof *inbox);
  uint32_t id = inbox ? turn_begin(&c->protocol, c->limits.background > 0) : 0;
  if (id) {
    *inbox = (struct inbox){.next = c->inboxes.next, .id = id};
    c->inboxes.next = inbox;
    if (!c->had_turn) { /* what came during start-up belongs to the first turn */
      inbox->spool = c->inboxes.spool;
      c->inboxes.spool = (struct spool){0};
    }
    c->had_turn = true;
    c->turn_by = after(loop_now(), c->limits.turn);
  } else if (inbox) {
    free(inbox);
  } else {
    set_system_fault(c, UV_ENOMEM);
  }
  connection_update(c);
  return id;
}

static void free_inbox_after(struct connection *c, struct inbox *before) {
  struct inbox *inbox = before->next;
  struct record unread;
  before->next = inbox->next;
  while (spool_pop(&inbox->spool, &unread) > 0) c->queued -= unread.len;
  spool_free(&inbox->spool);
  free(inbox);
}

void connection_drop_turn(struct connection *c, uint32_t turn) {
  struct inbox *before = &c->inboxes;
  while (before->next && before->next->id != turn) before = before->next;
  if (!before->next) return;
  free_inbox_after(c, before);
  if (c->protocol.turn.id != turn) return;
  c->turn_by = 0;
  c->stop_by = loop_now() + STOP_TURN_MS;
  connection_update(c);
}

bool connection_next_event(struct connection *c, struct record *event) {
  if (dequeue(c, &c->events, event)) return true;
  if (c->fault[0] && !c->fault_told) {
    *event = (struct record){c->fault_kind, 0, strlen(c->fault), c->fault};
    return c->fault_told = true;
  }
  *event = (struct record){EVENT_EXIT, 0, 0, ""};
  if (!c->exited || c->exit_told) return false;
  return c->exit_told = true;
}

bool connection_next_message(struct connection *c, uint32_t turn, struct record *message) {
  struct inbox *inbox = find_inbox(c, turn);
  return inbox && dequeue(c, &inbox->spool, message);
}

void connection_stop(struct connection *c, uint64_t grace_ms) {
  protocol_end(&c->protocol);
  uv_timer_stop(&c->timer);
  if (c->process)
    process_stop(c->process, grace_ms);
  else if (!c->exited)
    on_child_exit(c, 0, 0);
}

static void on_closed(uv_handle_t *timer) {
  struct connection *c = CONTAINER_OF(timer, struct connection, timer);
  c->loop->closing--;
  free(c);
}

void connection_free(struct connection *c) {
  protocol_free(&c->protocol);
  if (c->process) process_free(c->process);
  while (c->inboxes.next) free_inbox_after(c, &c->inboxes);
  spool_free(&c->inboxes.spool);
  spool_free(&c->events);
  loop_forget(c->loop, &c->ready);
  c->loop->closing++;
  uv_close((uv_handle_t *)&c->timer, on_closed);
}
