/* Which turn a message belongs to, and where a turn ends.
 *
 * A result does not end a turn: background agents may still be working, and each that finishes makes the
 * CLI take another turn of its own. The turn ends when each of our messages has been answered and the CLI
 * says that it is idle. Until then the latest result is held back, so that exactly one comes, last.
 *
 *   CLOSED   -> OPEN       turn_begin
 *   OPEN     -> QUEUED     its first message is sent, to a CLI that says when it begins one
 *   QUEUED, OPEN -> RUNNING   the CLI says so
 *   RUNNING  -> DROPPED    the CLI cancels the last of our messages; before RUNNING, that closes the turn
 *   any      -> ANSWERED   a result of this turn's
 *   ANSWERED -> RESUMED    the CLI begins a turn of its own; and back when it is idle
 *   any      -> CLOSED     turn_settle */
#include <string.h>

#include "protocol/internal.h"

static bool has_result(const struct turn *t) {
  return t->state == TURN_ANSWERED || t->state == TURN_RESUMED;
}

/* Whether the messages that come now belong to the turn. */
static bool owns_messages(const struct turn *t) {
  return t->state != TURN_CLOSED && t->state != TURN_QUEUED;
}

uint32_t turn_begin(struct protocol *p, bool wait_for_shells) {
  struct turn *t = &p->turn;
  if (p->ended || t->state != TURN_CLOSED) return 0;
  t->state = TURN_OPEN;
  t->id = ++p->last_id;
  t->wait_for_shells = wait_for_shells;
  t->interrupted = false;
  t->result_reported = false;
  p->idle = false;
  return t->id;
}

void turn_expect(struct protocol *p, const char *uuid) {
  struct turn *t = &p->turn;
  if (t->state == TURN_CLOSED) return;
  bool is_only_message = !t->unanswered.len && !has_result(t);
  if (is_only_message) t->state = p->reports_lifecycle ? TURN_QUEUED : TURN_OPEN;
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
  if (t->state == TURN_CLOSED) return;
  t->state = TURN_CLOSED;
  t->id = 0;
  if (t->result.len) protocol_emit(p, EVENT_RESULT, id, t->result.data, t->result.len);
  protocol_emit(p, EVENT_TURN_END, id, t->result.len ? t->result.data : "", t->result.len);
  buffer_reset(&t->result);
  buffer_reset(&t->unanswered);
}

/* Whether it has a result, and the CLI owes us no other. */
static bool is_answered(const struct turn *t) {
  return t->state == TURN_ANSWERED && !t->unanswered.len;
}

enum lingering turn_linger(const struct protocol *p) {
  if (!is_answered(&p->turn) || p->agents) return LINGER_NONE;
  return p->shells && p->turn.wait_for_shells ? LINGER_FOR_SHELLS : LINGER_FOR_IDLE;
}

static void settle_if_done(struct protocol *p) {
  const struct turn *t = &p->turn;
  bool cli_is_idle = p->reports_state ? p->idle : !p->agents;
  bool is_quiet = cli_is_idle && !(p->shells && t->wait_for_shells);
  bool has_last_result = is_answered(t) && (is_quiet || t->interrupted);
  bool gets_no_result = t->state == TURN_DROPPED && p->idle;
  if (has_last_result || gets_no_result) turn_settle(p);
}

bool turn_mark_interrupted(struct protocol *p) {
  bool is_first = !p->turn.interrupted;
  p->turn.interrupted = true;
  settle_if_done(p);
  return is_first;
}

static void report_interim(struct protocol *p) {
  struct turn *t = &p->turn;
  if (has_result(t) && !t->result_reported)
    protocol_emit(p, EVENT_INTERIM, t->id, t->result.data, t->result.len);
  t->result_reported = true;
}

void turn_on_message(struct protocol *p, const char *line, size_t len) {
  protocol_emit(p, EVENT_MESSAGE, owns_messages(&p->turn) ? p->turn.id : 0, line, len);
}

/* Strikes off the messages that a result answers, and says whether it belongs to the open turn. */
static bool claim_result(struct turn *t, const cJSON *frame) {
  const char *first = json_get_string(frame, "user_message_uuid");
  const cJSON *all = json_get(frame, "user_message_uuids"), *uuid = NULL;
  bool ours = strike(t, first);
  cJSON_ArrayForEach(uuid, all) ours |= cJSON_IsString(uuid) && strike(t, uuid->valuestring);
  if (ours || !t->unanswered.len) return true;
  if (*first || (all && all->child) || json_get(frame, "origin")) return has_result(t);
  buffer_reset(&t->unanswered); /* it names nothing and has no other cause: a failure to start, say */
  return true;
}

void turn_on_result(struct protocol *p, const cJSON *frame, const char *line, size_t len) {
  struct turn *t = &p->turn;
  if (t->state == TURN_CLOSED || !claim_result(t, frame)) {
    bool inside = owns_messages(t);
    protocol_emit(p, inside ? EVENT_INTERIM : EVENT_MESSAGE, inside ? t->id : 0, line, len);
    if (!inside) protocol_emit(p, EVENT_TURN_END, 0, line, len);
    return;
  }
  report_interim(p);
  buffer_reset(&t->result);
  buffer_append(&t->result, line, len);
  t->state = TURN_ANSWERED;
  t->result_reported = false;
  p->idle = false;
  if (t->result.failed)
    protocol_out_of_memory(p);
  else if ((p->agents && !t->interrupted) || t->unanswered.len)
    report_interim(p);
  settle_if_done(p);
}

static void on_cancelled(struct protocol *p, const char *uuid) {
  struct turn *t = &p->turn;
  strike(t, uuid);
  bool nothing_is_left = !has_result(t) && !t->unanswered.len;
  if (nothing_is_left && t->state != TURN_RUNNING) {
    turn_settle(p);
    return;
  }
  if (nothing_is_left) t->state = TURN_DROPPED;
  settle_if_done(p);
}

void turn_on_lifecycle(struct protocol *p, const cJSON *frame) {
  struct turn *t = &p->turn;
  const char *uuid = json_get_string(frame, "command_uuid"), *state = json_get_string(frame, "state");
  p->reports_lifecycle = true;
  if (!find_unanswered(t, uuid)) return;
  if (!strcmp(state, "started") && !has_result(t)) t->state = TURN_RUNNING;
  if (!strcmp(state, "cancelled")) on_cancelled(p, uuid);
}

static void count_tasks(struct protocol *p, const cJSON *tasks) {
  const cJSON *task = NULL;
  p->agents = 0;
  p->shells = 0;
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
    if (p->idle && p->turn.state == TURN_RESUMED) p->turn.state = TURN_ANSWERED;
    if (!cJSON_IsTrue(json_get(frame, "sdk_host_only"))) turn_on_message(p, line, len);
    settle_if_done(p);
    return;
  }
  if (!strcmp(subtype, "background_tasks_changed")) {
    count_tasks(p, json_get(frame, "tasks"));
  } else if (!strcmp(subtype, "api_retry")) {
    protocol_emit(p, EVENT_RETRY, 0, line, len);
  } else if (!strcmp(subtype, "init") && has_result(&p->turn)) {
    report_interim(p);
    p->turn.state = TURN_RESUMED;
  }
  turn_on_message(p, line, len);
}
