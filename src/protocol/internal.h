/* What the files of the protocol layer share. */
#pragma once

#include <string.h>

#include "protocol/protocol.h"

#define STARTS_WITH(line, len, prefix)                                                                       \
  ((size_t)(len) >= sizeof(prefix) - 1 && !memcmp(line, prefix, sizeof(prefix) - 1))

struct request {
  struct request *next;
  uint32_t id;
  bool asks_person;
  /* For the peer's requests, as JSON text in `text`; the last two are NULL unless it is an MCP call. */
  const char *wire_id, *rpc_id, *server;
  char text[];
};

static inline void protocol_emit(struct protocol *p, enum event_kind kind, uint32_t id, const char *text,
                                 size_t len) {
  p->sink(p->context, kind, id, text, len);
}

void protocol_fail(struct protocol *p, enum event_kind kind, const char *why);
void protocol_out_of_memory(struct protocol *p);
/* Sends `p->frame`. */
void protocol_flush(struct protocol *p);

/* Enters a request of the peer's in the table and hands it to the host. */
void request_serve(struct protocol *p, const cJSON *wire_id, const cJSON *rpc_id, const char *server,
                   bool asks_person, const char *line, size_t len);
void request_cancel_call(struct protocol *p, const char *server, const cJSON *rpc_id);
/* Serves a hook or a permission request without parsing it. False if the line does not plainly start as one.
 */
bool request_on_callback(struct protocol *p, const char *line, size_t len);
void request_on_request(struct protocol *p, const cJSON *frame, const char *line, size_t len);
void request_on_response(struct protocol *p, const cJSON *frame, const char *line, size_t len);
void request_on_cancel(struct protocol *p, const cJSON *frame);
void request_end_all(struct protocol *p);
/* Compose a control_response in `p->frame`: what is appended between the two is its body. */
void response_open(struct protocol *p, const char *wire_id, bool ok);
void response_send(struct protocol *p);

void turn_on_message(struct protocol *p, const char *line, size_t len);
void turn_on_result(struct protocol *p, const cJSON *frame, const char *line, size_t len);
void turn_on_system(struct protocol *p, const cJSON *frame, const char *line, size_t len);
void turn_on_lifecycle(struct protocol *p, const cJSON *frame);

/* `wire_id` is NULL for a plain MCP client. */
void mcp_on_message(struct protocol *p, const cJSON *wire_id, const char *server, const cJSON *message,
                    const char *line, size_t len);
/* `rpc_id` is NULL for a notification, which only the CLI needs acknowledged. */
void mcp_reply(struct protocol *p, const char *wire_id, const char *rpc_id, bool ok, const char *json,
               size_t len);
void mcp_on_junk(struct protocol *p);
void mcp_free(struct protocol *p);
