/* The event loop, and the list of things on it that have news.
 *
 * libuv's callbacks only record what happened and mark its owner ready. Whoever runs the loop takes the
 * ready ones afterwards, outside uv_run. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <uv.h>

#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

struct ready {
  struct ready *next;
  bool queued;
};

struct loop {
  uv_loop_t *uv;
  void *handle_data; /* what `data` of each of our handles must be, for the sake of others on the loop */
  struct ready *first, *last;
  bool blocking;  /* the turn of the loop that is running may wait for events */
  size_t closing; /* handles whose close callback has not run yet */
  char input[128 * 1024];
};

/* Timers run before the poll, which must not wait once one of them has made work. */
void loop_stop_waiting(struct loop *loop);
void loop_mark_ready(struct loop *loop, struct ready *r);
struct ready *loop_take_ready(struct loop *loop);
void loop_forget(struct loop *loop, struct ready *r);
/* Milliseconds on a monotonic clock, read now. */
uint64_t loop_now(void);
/* Starts a timer that is due at `when` on that clock. */
void loop_set_timer(uv_timer_t *timer, uv_timer_cb callback, uint64_t when);
