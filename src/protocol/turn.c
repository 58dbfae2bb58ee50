/* Which turn a message belongs to, and where a turn ends.
 *
 * A result does not end a turn: background agents may still be working, and each that finishes makes the
 * CLI take another turn of its own. The turn ends when each of our messages has been answered and the CLI
 * says that it is idle. Until then the latest result is held back, so that exactly one comes, last. */
#include <string.h>

#include "protocol/internal.h"

uint32_t turn_begin(struct protocol *p, bool wait_for_shells) {
  if (p->ended || p->turn.id) return 0;
  p->turn.id = ++p->last_id;
  p->turn.started = true;
  p->turn.reported = p->turn.resumed = p->turn.hurried = p->turn.launched = p->turn.dropped = false;
  p->turn.wait_for_shells = wait_for_shells;
  p->idle = false;
  return p->turn.id;
}

void turn_expect(struct protocol *p, const char *uuid) {
  struct turn *t = &p->turn;
  if (!t->id) return;
  /* What comes before the CLI starts on our first message is the end of some earlier work. */
  if (!t->unanswered.len && !t->result.len) t->started = !p->reports_lifecycle;
  buffer_append(&t->unanswered, uuid, strlen(uuid) + 1);
  if (t->unanswered.failed) protocol_out_of_memory(p);
}

static char *find_unanswered(const struct turn *t, const char *uuid) {
  for (size_t at = 0; at < t->unanswered.len; at += strlen(t->unanswered.data + at) + 1)
    if (!strcmp(t->unanswered.data + at, uuid)) return t->unanswered.data + at;
  return NULL;
}

static bool strike(struct turn *t, const char *uuid) {
  char *found = find_unanswered(t, uuid);
  if (!found) return false;
  size_t size = strlen(found) + 1;
  t->unanswered.len -= size;
  memmove(found, found + size, t->unanswered.len - (size_t)(found - t->unanswered.data));
  return true;
}

void turn_settle(struct protocol *p) {
  struct turn *t = &p->turn;
  uint32_t id = t->id;
  if (!id) return;
  t->id = 0;
  if (t->result.len) protocol_emit(p, EVENT_RESULT, id, t->result.data, t->result.len);
  protocol_emit(p, EVENT_TURN_END, id, t->result.len ? t->result.data : "", t->result.len);
  buffer_reset(&t->result);
  buffer_reset(&t->unanswered);
}

static bool answered(const struct turn *t) {
  return t->id && t->result.len && !t->unanswered.len;
}

enum lingering turn_linger(const struct protocol *p) {
  if (!answered(&p->turn) || p->turn.resumed || p->agents) return LINGER_NONE;
  return p->shells && p->turn.wait_for_shells ? LINGER_FOR_SHELLS : LINGER_FOR_IDLE;
}

static void settle_if_done(struct protocol *p) {
  const struct turn *t = &p->turn;
  bool quiet = (p->reports_state ? p->idle : !p->agents) && !(p->shells && t->wait_for_shells);
  if ((answered(t) && !t->resumed && (quiet || t->hurried)) || (t->dropped && p->idle)) turn_settle(p);
}

void turn_hurry(struct protocol *p) {
  p->turn.hurried = true;
  settle_if_done(p);
}

static void report_interim(struct protocol *p) {
  struct turn *t = &p->turn;
  if (t->result.len && !t->reported) protocol_emit(p, EVENT_INTERIM, t->id, t->result.data, t->result.len);
  t->reported = true;
}

void turn_on_message(struct protocol *p, const char *line, size_t len) {
  protocol_emit(p, EVENT_MESSAGE, p->turn.started ? p->turn.id : 0, line, len);
}

/* Strikes off the messages that a result answers, and says whether it belongs to the open turn. */
static bool claim_result(struct turn *t, const cJSON *frame) {
  const char *first = json_get_string(frame, "user_message_uuid");
  const cJSON *all = json_get(frame, "user_message_uuids"), *uuid = NULL;
  bool ours = strike(t, first);
  cJSON_ArrayForEach(uuid, all) ours |= cJSON_IsString(uuid) && strike(t, uuid->valuestring);
  if (ours || !t->unanswered.len) return true;
  if (*first || (all && all->child) || json_get(frame, "origin")) return t->result.len > 0;
  buffer_reset(&t->unanswered); /* it names nothing and has no other cause: a failure to start, say */
  return true;
}

void turn_on_result(struct protocol *p, const cJSON *frame, const char *line, size_t len) {
  struct turn *t = &p->turn;
  if (!t->id || !claim_result(t, frame)) {
    bool inside = t->id && t->started;
    protocol_emit(p, inside ? EVENT_INTERIM : EVENT_MESSAGE, inside ? t->id : 0, line, len);
    if (!inside) protocol_emit(p, EVENT_TURN_END, 0, line, len);
    return;
  }
  report_interim(p);
  buffer_reset(&t->result);
  buffer_append(&t->result, line, len);
  t->started = true;
  t->reported = t->resumed = p->idle = false;
  if (t->result.failed)
    protocol_out_of_memory(p);
  else if ((p->agents && !t->hurried) || t->unanswered.len)
    report_interim(p);
  settle_if_done(p);
}

void turn_on_lifecycle(struct protocol *p, const cJSON *frame) {
  struct turn *t = &p->turn;
  const char *uuid = json_get_string(frame, "command_uuid"), *state = json_get_string(frame, "state");
  p->reports_lifecycle = true;
  if (!find_unanswered(t, uuid)) return;
  if (!strcmp(state, "started")) {
    t->started = t->launched = true;
  } else if (!strcmp(state, "cancelled")) {
    strike(t, uuid);
    t->dropped = !t->result.len && !t->unanswered.len;
    if (t->dropped && !t->launched)
      turn_settle(p);
    else
      settle_if_done(p);
  }
}

static void count_tasks(struct protocol *p, const cJSON *tasks) {
  const cJSON *task = NULL;
  p->agents = p->shells = 0;
  cJSON_ArrayForEach(task, tasks) {
    const char *type = json_get_string(task, "task_type");
    if (strstr(type, "agent") || strstr(type, "workflow"))
      p->agents++;
    else
      p->shells++;
    p->had_tasks = true;
  }
}

void turn_on_system(struct protocol *p, const cJSON *frame, const char *line, size_t len) {
  const char *subtype = json_get_string(frame, "subtype");
  if (!strcmp(subtype, "session_state_changed")) {
    p->reports_state = true;
    p->idle = !strcmp(json_get_string(frame, "state"), "idle");
    if (p->idle) p->turn.resumed = false;
    if (!cJSON_IsTrue(json_get(frame, "sdk_host_only"))) turn_on_message(p, line, len);
    settle_if_done(p);
    return;
  }
  if (!strcmp(subtype, "background_tasks_changed")) {
    count_tasks(p, json_get(frame, "tasks"));
  } else if (!strcmp(subtype, "api_retry")) {
    protocol_emit(p, EVENT_RETRY, 0, line, len);
  } else if (!strcmp(subtype, "init") && p->turn.result.len) {
    report_interim(p);
    p->turn.resumed = true;
  }
  turn_on_message(p, line, len);
}
