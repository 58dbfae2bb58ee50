/* The tables of open control requests, ours and the peer's. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/internal.h"

/* The requests whose answer may be waiting for a person. */
static const char *const questions[] = {"can_use_tool", "elicitation", "request_user_dialog"};

static struct request *take(struct request **list, uint32_t id) {
  while (*list && (*list)->id != id) list = &(*list)->next;
  struct request *found = *list;
  if (found) *list = found->next;
  return found;
}

static struct request *take_served(struct protocol *p, uint32_t id) {
  struct request *r = take(&p->serving, id);
  if (r) {
    p->serving_count--;
    p->people_asked -= r->asks_person;
  }
  return r;
}

static void complete_asked(struct protocol *p, uint32_t id, const char *line, size_t len) {
  struct request *r = take(&p->asked, id);
  if (r) protocol_emit(p, EVENT_RESPONSE, id, line, len);
  free(r);
}

static void cancel_served(struct protocol *p, uint32_t id) {
  free(take_served(p, id));
  protocol_emit(p, EVENT_CANCEL, id, "", 0);
}

static void open_frame(struct protocol *p, const char *type, uint32_t id) {
  char head[96];
  snprintf(head, sizeof head, "{\"type\":\"%s\",\"request_id\":\"" PROTOCOL_ID_PREFIX "%u\"", type, id);
  buffer_puts(&p->frame, head);
}

uint32_t protocol_request(struct protocol *p, const char *json, size_t len) {
  struct request *r = p->ended ? NULL : calloc(1, sizeof *r);
  if (!r) {
    protocol_out_of_memory(p);
    return 0;
  }
  uint32_t id = r->id = ++p->last_id;
  r->next = p->asked;
  p->asked = r;
  open_frame(p, "control_request", id);
  buffer_puts(&p->frame, ",\"request\":");
  buffer_append(&p->frame, json, len);
  protocol_send(p, "}", 1);
  return id;
}

void protocol_withdraw(struct protocol *p, uint32_t id) {
  struct request *r = take(&p->asked, id);
  if (!r) return;
  free(r);
  protocol_emit(p, EVENT_RESPONSE, id, "", 0);
  open_frame(p, "control_cancel_request", id);
  protocol_send(p, "}", 1);
}

void request_on_response(struct protocol *p, const cJSON *frame, const char *line, size_t len) {
  const char *id = json_get_string(json_get(frame, "response"), "request_id");
  if (!strncmp(id, PROTOCOL_ID_PREFIX, strlen(PROTOCOL_ID_PREFIX)))
    complete_asked(p, (uint32_t)strtoul(id + strlen(PROTOCOL_ID_PREFIX), NULL, 10), line, len);
}

void response_open(struct protocol *p, const char *wire_id, bool ok) {
  buffer_puts(&p->frame, "{\"type\":\"control_response\",\"response\":{\"request_id\":");
  buffer_puts(&p->frame, wire_id);
  buffer_puts(&p->frame, ok ? ",\"subtype\":\"success\",\"response\":" : ",\"subtype\":\"error\",\"error\":");
}

void response_send(struct protocol *p) {
  protocol_send(p, "}}", 2);
}

void protocol_respond(struct protocol *p, uint32_t id, bool ok, const char *json, size_t len) {
  struct request *r = take_served(p, id);
  if (!r) return;
  if (r->rpc_id) {
    mcp_reply(p, p->mcp_only ? NULL : r->wire_id, r->rpc_id, ok, json, len);
  } else {
    response_open(p, r->wire_id, ok);
    buffer_append(&p->frame, json, len);
    response_send(p);
  }
  free(r);
}

void request_serve(struct protocol *p, const cJSON *wire_id, const cJSON *rpc_id, const char *server,
                   bool asks_person, const char *line, size_t len) {
  if (p->serving_count == PROTOCOL_MAX_SERVING) {
    protocol_fail(p, EVENT_LIMIT, "more than 4096 callbacks are in flight");
    return;
  }
  struct buffer *text = &p->frame;
  json_print_scalar(text, wire_id);
  size_t rpc_at = text->len + 1;
  buffer_append(text, "", 1);
  json_print_scalar(text, rpc_id);
  size_t server_at = text->len + 1;
  buffer_append(text, "", 1);
  buffer_puts(text, server ? server : "");

  struct request *r = text->failed ? NULL : malloc(sizeof *r + text->len + 1);
  if (r) {
    *r = (struct request){p->serving,
                          ++p->last_id,
                          asks_person,
                          r->text,
                          server ? r->text + rpc_at : NULL,
                          server ? r->text + server_at : NULL};
    memcpy(r->text, text->data, text->len + 1);
    p->serving = r;
    p->serving_count++;
    p->people_asked += asks_person;
  }
  buffer_reset(text);
  if (r)
    protocol_emit(p, EVENT_REQUEST, r->id, line, len);
  else
    protocol_out_of_memory(p);
}

bool request_on_callback(struct protocol *p, const char *line, size_t len) {
  static const char head[] = "{\"type\":\"control_request\",\"request_id\":\"";
  if (!STARTS_WITH(line, len, head) || line[len - 1] != '}') return false;
  const char *at = line + sizeof head - 1, *end = line + len;
  char id[64];
  size_t n = 0;
  while (n < sizeof id - 1 && *at > '"' && *at < '}' && *at != '\\') id[n++] = *at++;
  id[n] = '\0';
  bool asks = STARTS_WITH(at, end - at, "\",\"request\":{\"subtype\":\"can_use_tool\",");
  if (!asks && !STARTS_WITH(at, end - at, "\",\"request\":{\"subtype\":\"hook_callback\",")) return false;
  request_serve(p, &(cJSON){.type = cJSON_String, .valuestring = id}, NULL, NULL, asks, line, len);
  return true;
}

void request_on_request(struct protocol *p, const cJSON *frame, const char *line, size_t len) {
  const cJSON *wire_id = json_get(frame, "request_id"), *request = json_get(frame, "request");
  const char *subtype = json_get_string(request, "subtype");
  if (!wire_id) {
    protocol_emit(p, EVENT_JUNK, 0, line, len);
    return;
  }
  if (!strcmp(subtype, "mcp_message")) {
    mcp_on_message(p, wire_id, json_get_string(request, "server_name"), json_get(request, "message"), line,
                   len);
    return;
  }
  bool asks_person = false;
  for (size_t i = 0; i < sizeof questions / sizeof *questions; i++)
    asks_person |= !strcmp(subtype, questions[i]);
  request_serve(p, wire_id, NULL, NULL, asks_person, line, len);
}

/* Finds a request of the peer's by its JSON-RPC id if `server` is given, else by its id on the wire. */
static struct request *find_served(struct protocol *p, const char *server, const cJSON *id) {
  json_print_scalar(&p->frame, id);
  struct request *r = p->frame.failed ? NULL : p->serving;
  for (; r; r = r->next) {
    if (server && (!r->server || strcmp(r->server, server) != 0)) continue;
    if (!strcmp(server ? r->rpc_id : r->wire_id, p->frame.data)) break;
  }
  buffer_reset(&p->frame);
  return r;
}

void request_on_cancel(struct protocol *p, const cJSON *frame) {
  const struct request *r = find_served(p, NULL, json_get(frame, "request_id"));
  if (r) cancel_served(p, r->id);
}

void request_cancel_call(struct protocol *p, const char *server, const cJSON *rpc_id) {
  const struct request *r = find_served(p, server, rpc_id);
  if (r) cancel_served(p, r->id);
}

void request_end_all(struct protocol *p) {
  while (p->serving) cancel_served(p, p->serving->id);
  while (p->asked) complete_asked(p, p->asked->id, "", 0);
}
