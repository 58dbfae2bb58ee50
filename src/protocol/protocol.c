/* Routes each line to the part of the protocol that owns it. */
#include <stdio.h>
#include <string.h>

#include "protocol/internal.h"

#define CONTAINS(line, len, part) memmem(line, len, part, sizeof(part) - 1)

void protocol_init(struct protocol *p, size_t line_limit, protocol_sink *sink, void *context) {
  *p = (struct protocol){.sink = sink, .context = context, .framer.limit = line_limit};
}

void protocol_end(struct protocol *p) {
  if (p->ended) return;
  p->ended = true;
  request_end_all(p);
  /* A result is the turn's own only if nothing more was owed; otherwise the turn was cut short. */
  if (p->turn.unanswered.len || p->turn.state == TURN_RESUMED || p->agents) buffer_reset(&p->turn.result);
  turn_settle(p);
}

void protocol_free(struct protocol *p) {
  protocol_end(p);
  mcp_free(p);
  buffer_free(&p->framer.partial);
  buffer_free(&p->frame);
  buffer_free(&p->turn.unanswered);
  buffer_free(&p->turn.result);
}

void protocol_fail(struct protocol *p, enum event_kind kind, const char *why) {
  if (!p->ended) protocol_emit(p, kind, 0, why, strlen(why));
  protocol_end(p);
}

void protocol_out_of_memory(struct protocol *p) {
  protocol_fail(p, EVENT_LIMIT, "out of memory");
}

void protocol_flush(struct protocol *p) {
  buffer_puts(&p->frame, "\n");
  if (p->frame.failed) protocol_out_of_memory(p);
  if (!p->ended) protocol_emit(p, EVENT_WRITE, 0, p->frame.data, p->frame.len);
  buffer_reset(&p->frame);
}

void protocol_send(struct protocol *p, const char *json, size_t len) {
  buffer_append(&p->frame, json, len);
  protocol_flush(p);
}

static void route_user(struct protocol *p, const char *line, size_t len) {
  if (p->watch && CONTAINS(line, len, "\"tool_result\"")) protocol_emit(p, EVENT_OUTCOME, 0, line, len);
  turn_on_message(p, line, len);
}

static void route_assistant(struct protocol *p, const char *line, size_t len) {
  p->model_replied = true;
  turn_on_message(p, line, len);
}

static void route_frame(struct protocol *p, const cJSON *frame, const char *line, size_t len) {
  const char *type = json_get_string(frame, "type");
  if (p->mcp_only && cJSON_IsArray(frame) && frame->child)
    protocol_emit(p, EVENT_BATCH, 0, line, len);
  else if (p->mcp_only)
    mcp_on_message(p, NULL, "", frame, line, len);
  else if (!strcmp(type, "control_request"))
    request_on_request(p, frame, line, len);
  else if (!strcmp(type, "control_response"))
    request_on_response(p, frame, line, len);
  else if (!strcmp(type, "control_cancel_request"))
    request_on_cancel(p, frame);
  else if (!strcmp(type, "result"))
    turn_on_result(p, frame, line, len);
  else if (!strcmp(type, "system"))
    turn_on_system(p, frame, line, len);
  else if (!strcmp(type, "command_lifecycle"))
    turn_on_lifecycle(p, frame);
  else if (!strcmp(type, "user"))
    route_user(p, line, len);
  else if (!strcmp(type, "assistant"))
    route_assistant(p, line, len);
  else if (!strcmp(type, "transcript_mirror"))
    protocol_emit(p, EVENT_MIRROR, 0, line, len);
  else if (!*type)
    protocol_emit(p, EVENT_JUNK, 0, line, len);
  else if (strcmp(type, "keep_alive") != 0)
    turn_on_message(p, line, len);
}

bool protocol_reject(struct protocol *p, const char *line, size_t len) {
  if (p->mcp_only) return false;
  if (json_too_deep(line, len))
    protocol_fail(p, EVENT_LIMIT, PROTOCOL_TOO_DEEP);
  else if (STARTS_WITH(line, len, "{\"type\":\"control_") && line[len - 1] == '}')
    protocol_fail(p, EVENT_BROKEN, "the CLI sent a control frame that is not JSON");
  else
    return false;
  return true;
}

static void route_line(struct protocol *p, const char *line, size_t len) {
  if (p->trace) protocol_emit(p, EVENT_READ, 0, line, len);
  /* The bulk of the stream says what it is in its first bytes, and is parsed only by whoever reads it. */
  if (STARTS_WITH(line, len, "{\"type\":\"stream_event\",")) {
    turn_on_message(p, line, len);
    return;
  }
  if (STARTS_WITH(line, len, "{\"type\":\"assistant\",")) {
    route_assistant(p, line, len);
    return;
  }
  if (STARTS_WITH(line, len, "{\"type\":\"user\",")) {
    route_user(p, line, len);
    return;
  }
  if (!p->mcp_only && request_on_callback(p, line, len)) return;
  struct json_doc doc;
  if (json_parse(&doc, line, len, false)) {
    route_frame(p, doc.root, line, len);
    json_release(&doc);
  } else if (doc.out_of_memory) {
    protocol_out_of_memory(p);
  } else if (!protocol_reject(p, line, len)) {
    protocol_emit(p, EVENT_JUNK, 0, line, len);
    if (p->mcp_only && len > 1) mcp_on_junk(p);
  }
}

void protocol_feed(struct protocol *p, const char *data, size_t len) {
  const char *end = data + len, *line = NULL;
  char why[128];
  while (!p->ended) {
    switch (framer_next(&p->framer, &data, end, &line, &len)) {
    case FRAMER_LINE: route_line(p, line, len); break;
    case FRAMER_MORE: return;
    case FRAMER_NO_MEMORY: protocol_out_of_memory(p); break;
    case FRAMER_TOO_LONG:
      snprintf(why, sizeof why, "a line of at least %zu bytes is over max_buffer_size (%zu)",
               p->framer.overflow, p->framer.limit);
      protocol_fail(p, EVENT_LIMIT, why);
      break;
    }
  }
}
