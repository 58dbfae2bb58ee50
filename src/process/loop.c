#include "process/loop.h"

void loop_stop_waiting(struct loop *loop) {
  if (loop->blocking) uv_stop(loop->uv);
}

void loop_mark_ready(struct loop *loop, struct ready *r) {
  if (r->queued) return;
  *r = (struct ready){.queued = true};
  *(loop->first ? &loop->last->next : &loop->first) = r;
  loop->last = r;
  loop_stop_waiting(loop);
}

struct ready *loop_take_ready(struct loop *loop) {
  struct ready *r = loop->first;
  if (r) {
    loop->first = r->next;
    r->queued = false;
  }
  return r;
}

void loop_forget(struct loop *loop, struct ready *r) {
  if (!r->queued) return;
  struct ready *before = NULL;
  for (struct ready *at = loop->first; at != r; at = at->next) before = at;
  *(before ? &before->next : &loop->first) = r->next;
  if (loop->last == r) loop->last = before;
  r->queued = false;
}

uint64_t loop_now(void) {
  return uv_hrtime() / 1000000;
}

void loop_set_timer(uv_timer_t *timer, uv_timer_cb callback, uint64_t when) {
  uv_update_time(timer->loop);
  uint64_t now = loop_now();
  /* Never 0: libuv would run a timer that restarts itself so again and again. */
  uv_timer_start(timer, callback, when > now ? when - now : 1, 0);
}
