/* The server side of MCP's JSON-RPC, for in-process servers and for a plain client alike. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/internal.h"

struct mcp_answer {
  struct mcp_answer *next;
  const char *method, *json;
  char server[];
};

/* The revision that has no handshake: each request names it in `_meta`. */
#define STATELESS_VERSION "2026-07-28"

/* The revisions that a client asks for in `initialize`, newest first. */
static const char *const versions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};

static struct mcp_answer **find(struct protocol *p, const char *server, const char *method) {
  struct mcp_answer **a = &p->answers;
  while (*a && (strcmp((*a)->server, server) != 0 || strcmp((*a)->method, method) != 0)) a = &(*a)->next;
  return a;
}

static void unlink_answer(struct mcp_answer **link) {
  struct mcp_answer *a = *link;
  *link = a->next;
  free(a);
}

void mcp_set_answer(struct protocol *p, const char *server, const char *method, const char *json) {
  struct mcp_answer **old = find(p, server, method);
  if (*old) unlink_answer(old);
  if (!json) return;
  struct mcp_answer *a = malloc(sizeof *a + strlen(server) + strlen(method) + strlen(json) + 3);
  if (!a) {
    protocol_out_of_memory(p);
    return;
  }
  char *at = stpcpy(a->server, server) + 1;
  a->method = at;
  at = stpcpy(at, method) + 1;
  a->json = at;
  stpcpy(at, json);
  a->next = p->answers;
  p->answers = a;
}

void mcp_free(struct protocol *p) {
  while (p->answers) unlink_answer(&p->answers);
}

void mcp_reply(struct protocol *p, const char *wire_id, const char *rpc_id, bool ok, const char *json,
               size_t len) {
  if (!wire_id && !rpc_id) return;
  if (wire_id) {
    response_open(p, wire_id, true);
    buffer_puts(&p->frame, "{\"mcp_response\":");
  }
  buffer_puts(&p->frame, "{\"jsonrpc\":\"2.0\",\"id\":");
  buffer_puts(&p->frame, rpc_id ? rpc_id : "0");
  buffer_puts(&p->frame, ok ? ",\"result\":" : ",\"error\":");
  buffer_append(&p->frame, json, len);
  buffer_puts(&p->frame, wire_id ? "}}" : "}");
  if (wire_id)
    response_send(p);
  else
    protocol_flush(p);
}

static void reply(struct protocol *p, const cJSON *wire_id, const cJSON *rpc_id, bool ok, const char *json) {
  struct buffer wire = {0}, rpc = {0};
  if (wire_id) json_print_scalar(&wire, wire_id);
  if (rpc_id) json_print_scalar(&rpc, rpc_id);
  if (wire.failed || rpc.failed || !json)
    protocol_out_of_memory(p);
  else
    mcp_reply(p, wire.data, rpc.data, ok, json, strlen(json));
  buffer_free(&wire);
  buffer_free(&rpc);
}

void mcp_on_junk(struct protocol *p) {
  reply(p, NULL, &(cJSON){.type = cJSON_NULL}, false, "{\"code\":-32700,\"message\":\"Parse error\"}");
}

/* The server's own answer, with the version that the client asked for if we speak it. */
static void greet(struct protocol *p, const cJSON *wire_id, const cJSON *message, const char *answer) {
  const char *wanted = json_get_string(json_get(message, "params"), "protocolVersion"),
             *version = versions[0];
  for (size_t i = 0; i < sizeof versions / sizeof *versions; i++)
    if (!strcmp(wanted, versions[i])) version = versions[i];
  struct buffer json = {0};
  buffer_puts(&json, "{\"protocolVersion\":\"");
  buffer_puts(&json, version);
  buffer_puts(&json, "\",");
  buffer_puts(&json, answer + 1);
  reply(p, wire_id, json_get(message, "id"), true, json.failed ? NULL : json.data);
  buffer_free(&json);
}

/* Refuses a request that names a stateless revision other than ours. Returns whether it did. */
static bool refuse_version(struct protocol *p, const cJSON *wire_id, const cJSON *message) {
  const cJSON *meta = json_get(json_get(message, "params"), "_meta");
  const cJSON *wanted = json_get(meta, "io.modelcontextprotocol/protocolVersion");
  if (!cJSON_IsString(wanted) || !strcmp(wanted->valuestring, STATELESS_VERSION)) return false;
  struct buffer json = {0};
  buffer_puts(&json, "{\"code\":-32022,\"message\":\"Unsupported protocol version\",");
  buffer_puts(&json, "\"data\":{\"supported\":[\"" STATELESS_VERSION "\"],\"requested\":");
  json_print_scalar(&json, wanted);
  buffer_puts(&json, "}}");
  reply(p, wire_id, json_get(message, "id"), false, json.failed ? NULL : json.data);
  buffer_free(&json);
  return true;
}

void mcp_on_message(struct protocol *p, const cJSON *wire_id, const char *server, const cJSON *message,
                    const char *line, size_t len) {
  const char *method = json_get_string(message, "method");
  const cJSON *id = json_get(message, "id");
  const struct mcp_answer *fixed = *find(p, server, method);
  bool is_reply = json_get(message, "result") || json_get(message, "error");

  if (!wire_id && !*method && !is_reply) {
    reply(p, NULL, id ? id : &(cJSON){.type = cJSON_NULL}, false,
          "{\"code\":-32600,\"message\":\"Invalid request: send one object with a method on each line\"}");
  } else if (!id || !*method) {
    if (!strcmp(method, "notifications/cancelled"))
      request_cancel_call(p, server, json_get(json_get(message, "params"), "requestId"));
    reply(p, wire_id, NULL, true, "{}");
  } else if (refuse_version(p, wire_id, message)) {
    return;
  } else if (!*find(p, server, "initialize")) {
    reply(p, wire_id, id, false, "{\"code\":-32601,\"message\":\"No such server\"}");
  } else if (fixed && !strcmp(method, "initialize")) {
    greet(p, wire_id, message, fixed->json);
  } else if (fixed || !strcmp(method, "ping")) {
    reply(p, wire_id, id, true, fixed ? fixed->json : "{}");
  } else if (!strcmp(method, "tools/call") || !strcmp(method, "resources/read")) {
    request_serve(p, wire_id, id, server, false, line, len);
  } else {
    reply(p, wire_id, id, false, "{\"code\":-32601,\"message\":\"Method not found\"}");
  }
}
